import dataclasses
import enum
import functools
import itertools
import types
from typing import NamedTuple

import numpy as np
import pytest
import scipy.signal
import scipy.special
from numpy import pi
from numpy.fft import fft as forward

import sarjit

from .agreement import agrees, random


class Pulse(NamedTuple):
    rate: float
    length: int = 4

    @property
    def bandwidth(self):
        return self.rate * self.length


@dataclasses.dataclass
class Scene:
    image: np.ndarray
    gain: float = 2.0

    def __post_init__(self):
        self.peak = self.image.max()

    def scaled(self, offset=0):
        return self.image * self.gain + offset


class Window(enum.Enum):
    NONE = 0
    RAMP = 1


def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments, **keywords):
        return function(*arguments, **keywords) + 1

    return wrapper


@logged
def weighted(x, /, scale=2.0, *, shift=0, **unused):
    return x * scale + shift


def test_helpers_closures_and_arguments():
    inner = sarjit.jit(lambda x: x - 1)
    tripled = functools.partial(weighted, scale=3.0)

    def compose(x, *rest, power=2):
        calls = 0

        def counted(y, k=power):
            nonlocal calls
            calls += 1
            return y**k

        def factorial(n):
            return 1 if n < 2 else n * factorial(n - 1)

        first, *others = rest
        results = [f(x) for f in (counted, np.abs, tripled, lambda y: counted(y, 3))]
        return results, calls, weighted(x, shift=first, spare=others), factorial(5), sum(others)

    agrees(compose, random(3), 1, 2, 3.5, power=4)
    x = random(3)
    np.testing.assert_array_equal(sarjit.jit(lambda x: inner(x) * 2)(x), (x - 1) * 2)
    agrees(lambda x, y: inner(x, out=y) * 2, x, np.zeros(3))


def test_parameter_objects():
    def use(pulse, scene, options, plain, window):
        scene.image += pulse.bandwidth
        options["sum"][0] = plain.offsets[1] + options.get("missing", 5) + len(options)
        x = scene.scaled(plain.level)
        if window is Window.RAMP or window == Window.NONE:
            x = x * np.arange(pulse.length)
        rate, _ = pulse
        made = Scene(x, gain=rate)
        made.gain += 1
        keys = {key: value for key, value in options.items() if key != "sum"}
        return Pulse(made.peak), pulse._replace(rate=1.0), made, keys, isinstance(pulse, Pulse)

    plain = types.SimpleNamespace(level=0.5, offsets=[1, 2.5])
    options = {"sum": np.zeros(2), "mode": "fast", "taps": (1, 2)}
    agrees(use, Pulse(3.0), Scene(random(4)), options, plain, Window.RAMP)


def test_lists_dicts_and_builtins():
    def containers(x, k, weights):
        parts = [x, x * 2]
        parts.append(parts.pop(0) + 1)
        parts += [x[::-1]]
        parts[0] = parts[0] - k
        table = dict(a=1, b=k)  # noqa: C408
        table["c"] = table.pop("a") + (10, 20, 30)[k]
        pairs = [i * j for i, j in itertools.product(range(2), range(3))]
        total = sum(w * weights[i] for i, w in enumerate(weights))
        return (
            *(parts[1:], table, pairs, total, list(map(abs, (k, -2))), x.shape[::-1] + x.shape),
            *(k in (1, 2), any(v > 0 for v in x), max(pairs), np.array(weights), x.tolist()),
        )

    agrees(containers, random(3), 1, [0.5 * k for k in range(100)])


def test_an_iterator_in_a_variable_can_be_walked_once():
    def walk(x, rounds):
        pairs, positive = zip(x, -x, strict=True), (v for v in x if v > 0)
        first, total = next(positive), 0.0
        for _ in range(rounds[0]):
            for a, b in pairs:
                total += a * b
        return first, total, sum(positive)

    with pytest.raises(sarjit.CompileError, match="used up"):
        sarjit.jit(walk)(random(20), np.array([2]))
    agrees(lambda x: walk(x, [1]), random(20))


def test_data_may_choose_an_iterator_or_the_time_to_walk_it():
    def walk(x):
        if x[0] > 0:  # noqa: SIM108
            chosen = (v for v in x[:3])
        else:
            chosen = (-v for v in x[3:6])
        pairs, total = zip(x, -x, strict=True), 0.0
        for value in x:
            if value > 0:
                total = sum(a * b for a, b in pairs)
                break
        return sum(chosen), total

    agrees(walk, np.arange(20.0) - 4)
    agrees(walk, np.arange(20.0) + 4)


def test_a_second_walk_is_refused_under_another_name_and_past_a_handler():
    def renamed(x):
        first, second = (v for v in x[:2]), (v for v in x[2:4])
        if x[0] > 0:
            second = first
        return sum(second) + sum(first)

    def handled(x):
        values = (v for v in x[:2])
        total = sum(values) if x[0] > 0 else 0.0
        try:
            return total + sum(values)
        except Exception:
            return -1.0

    for function in renamed, handled:
        with pytest.raises(sarjit.CompileError, match="used up"):
            sarjit.jit(function)(np.ones(4))


def test_import_spellings():
    def spelled(x):
        from math import sqrt as root

        import numpy.fft

        with np.errstate(divide="ignore"):
            x = x / np.iinfo(np.int16).max
            return forward(x) * pi + numpy.fft.ifft(x) * root(2) + np.finfo(x.dtype).eps

    agrees(spelled, random(4))


def test_set_up_calls_run_in_python():
    def design(x, cutoff):
        window = scipy.signal.windows.chebwin(len(x), 60)
        window *= 2
        b, a = scipy.signal.butter(2, cutoff / 2)
        size = int(np.ceil(np.log2(np.prod(x.shape))))
        return x * window, b + a, scipy.special.j0(np.arange(size) * cutoff), np.zeros(2**size)

    kernel = agrees(design, random(6), 0.5)
    agrees(kernel, random(6), 0.25)
    assert len(kernel.signatures) == 1


class Accumulator:
    leak = 0.5

    def __init__(self, size):
        self.total = np.zeros(size)
        self.count = 0

    def __call__(self, row):
        self.total = self.total * self.leak + row
        self.count += 1


def test_an_object_made_in_the_kernel_keeps_its_state_through_a_loop():
    def integrate(x):
        accumulator = Accumulator(x.shape[1])
        for row in x:
            if row[0] > 0:
                accumulator(row)
        return accumulator.total / accumulator.count

    agrees(integrate, random((30, 2)))


def test_sorting_and_applying():
    def apply(x):
        ranked = sorted([(v > 0, -v) for v in x[0]], reverse=True)
        doubled = [1.0, 2.0, 3.0]
        for k, value in enumerate(doubled):
            doubled[(k + 1) % 3] += value
        return (
            *(ranked, doubled, list(zip(*np.where(x > 1), strict=True)), x[x > 0].tolist()),
            *(np.apply_along_axis(np.cumsum, 0, x), np.vectorize(max)(x, 0.0), np.resize(x, 9)),
            *(np.piecewise(x, [x < 0], [np.abs, 1]), np.block([[x, x]]), np.geomspace(1, 9, 4)),
            np.lib.stride_tricks.as_strided(x, (3, 2), (2 * x.strides[1], x.strides[1])) + 0,
        )

    agrees(apply, random((20, 3)))


class Gain:
    def __init__(self, level):
        self.level = level

    def __add__(self, other):
        return Gain(self.level + other.level) if isinstance(other, Gain) else NotImplemented

    def __radd__(self, other):
        return Gain(self.level + other)

    def __iadd__(self, other):
        self.level = self.level + other.level
        return self

    def __gt__(self, other):
        return self.level > other.level

    def __matmul__(self, other):
        return self.level * other


class Gate(Gain):
    def __bool__(self):
        return bool(self.level > 0)

    def __contains__(self, sample):
        return sample < self.level

    def __iter__(self):
        return iter((0, 1))

    def __reversed__(self):
        return iter((7, 8))


class Muted(Gain):
    def __len__(self):
        return 0

    def __radd__(self, other):
        return Gain(0.0)


def test_operators_of_a_class_in_place_and_from_the_right():
    def combined(x):
        total = alias = Gain(x[0])
        total += Gain(x[1])
        sums = sum([Gain(x), Gain(x)]), np.float32(x[2] > 0) + Gain(0.5), total + Muted(1.0)
        return alias.level, [each.level for each in sums], Gain(0) < total, total @ x

    agrees(combined, random(3))


def test_a_class_decides_its_own_truth_members_and_reverse():
    def asked(x, gate):
        tests = [(1 if Gate(v) else 0, v in Gate(0.5), v in gate) for v in x]
        return tests, not Muted(1), list(reversed(gate))

    agrees(asked, np.array([-1, 0.25, 1, np.nan]), Gate(0))


class Decibels(float):
    def __mul__(self, other):
        return float(self) + other


def test_a_subclass_of_float_keeps_its_operators():
    agrees(lambda x, level: (level * x, level + x), random(3), Decibels(3))
