import dataclasses
import enum
import functools
import itertools
import types
from typing import NamedTuple

import numpy as np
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


def test_import_spellings():
    def spelled(x):
        from math import sqrt as root

        import numpy.fft

        with np.errstate(divide="ignore"):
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
