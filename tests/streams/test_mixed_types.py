"""State that is one of NumPy's numbers on some paths, and one of Python's on others."""

import random

import numpy as np
import pytest

import sarjit
from sarjit.stateful import design_of, scan_python, scans
from tests.streams.helpers import RANDOM_CLASSES, in_blocks, noise, random_class


class Mixed:
    def __init__(self, kind=lambda number: number):
        self.g, self.place = kind(0), 0
        self.pole, self.limit, self.line = 0.93, 0.7, [kind(0)] * 3

    def feeds_back(self, x):
        self.g = self.g * 0.93 + 0.01
        if x > 1:
            self.g = 0.7
        elif x < -1:
            self.g = x
        return self.g * x

    def is_limited(self, x):
        self.g = max(-1, min(self.limit, self.g * self.pole * self.pole + x))
        return np.float64(self.g) + (self.g >= self.limit)

    def is_local(self, x):
        g = 0.7 if x > 0 else x
        return g * 0.3 * 0.9 + x, g

    def widens(self, x):
        self.g = 0.7 if x > 0 else x
        return np.sqrt(abs(self.g)) + np.float64(x)

    def delays(self, x):
        self.line = [0.7 if x > 0 else x, *self.line[:-1]]
        return self.line[2] * 0.3 * self.line[1] + x

    def rings(self, x):
        if x > 0:
            self.line[self.place] = x
        else:
            self.line[self.place] = 0.7
        self.place = (self.place + 1) % 3
        return self.line[self.place] * 0.3 * 0.9 + x

    def loops(self, x):
        total = 0
        for k in range(40):
            total += x * k
        g = x
        for k in range(40):
            g = 0.7 if x * k > 20 else g * 0.99
        return np.array([total, x]) * any(g * h * 0.9 > 0.189 for h in (0.3, 0.1)) + g

    def wraps(self, x):
        y = self.g * 300 // 7
        self.g = 20000 if x > 0 else x
        return int(y)

    def counts(self, x):
        self.g = x if x > 2000 else 30000 if x < -2000 else self.g + 1000
        return int(self.g)

    def clamps(self, x):
        self.g = self.pole * self.g + x
        if self.g > 1:
            self.g = 1.0
        return self.g

    def clamps_typed(self, x):
        self.g = self.pole * self.g + x
        if self.g > 1:
            self.g = np.float32(1)
        return self.g

    def dumps(self, x):
        self.g = self.g - (self.g >> 3) + x
        if self.g > 4000:
            self.g = 0
        return self.g

    def dumps_typed(self, x):
        self.g = self.g - (self.g >> 3) + x
        if self.g > 4000:
            self.g = np.int16(0)
        return self.g

    def packs(self, x):
        return np.array([0.7 if x > 0 else x, x]) * x


FLOATS = ["feeds_back", "is_limited", "is_local", "widens", "delays", "rings", "loops", "clamps"]
CASES = dict.fromkeys(FLOATS, np.float32) | dict.fromkeys(["wraps", "counts", "dumps"], np.int16)


@pytest.mark.parametrize("name", CASES)
@np.errstate(all="ignore")
def test_bits_and_types_are_pythons(name):
    items, plain, fast = noise(CASES[name]), Mixed(), Mixed()
    expected, results = (
        scan_python(getattr(plain, name), items),
        in_blocks(getattr(fast, name), items),
    )
    assert results.dtype == expected.dtype and results.tobytes() == expected.tobytes()
    for block in np.split(items[:60], 30):
        expected = scan_python(getattr(plain, name), block).astype(results.dtype)
        assert np.array_equal(sarjit.scan(getattr(fast, name), block), expected)
        assert repr(vars(fast)) == repr(vars(plain))


@pytest.mark.parametrize("name", ["clamps", "dumps"])
def test_a_type_that_cannot_show_costs_no_hardware_and_keeps_the_replay(name):
    def hardware(method):
        (firing,) = design_of(method, items).stages.values()
        return len(firing.registers), sorted((v.name, v.dtype.name) for v in firing.values)

    items, mixed = noise(CASES[name]), Mixed()
    assert hardware(getattr(mixed, name)) == hardware(getattr(Mixed(CASES[name]), f"{name}_typed"))
    sarjit.scan(getattr(mixed, name), items)
    binding = scans.HISTORIES[id(mixed)].binding
    in_blocks(getattr(mixed, name), items, cuts=100)
    assert binding and scans.HISTORIES[id(mixed)].binding is binding


def test_an_array_whose_dtype_data_decides_is_refused():
    with pytest.raises(sarjit.CompileError, match=r"(?s)float or float32.*np.float32\(0.7\)"):
        sarjit.scan(Mixed().packs, noise(np.float32))


def random_source(rng, constants, operators):
    def expression(depth):
        if not depth:
            return rng.choice(["x", "s.a", "s.b", "u", *rng.sample(constants, 2)])
        a, b = expression(depth - 1), expression(rng.randrange(depth))
        forms = [f"{a} {operator} {b}" for operator in operators]
        return f"({rng.choice([*forms, f'abs({a})', f'min({a}, {b})', f'-{a}'])})"

    lines = ["u = x"]
    for _ in range(rng.randrange(3, 7)):
        target, value = rng.choice(["s.a", "s.b", "u"]), expression(rng.randrange(3))
        lines.append(f"if {expression(1)} > x: {target} = max(-99, min(99, {value}))")
    body = "; ".join(["s.a = x if x > 1 else s.a", "return float(s.a), float(s.b), float(u)"])
    step = "".join(f"        {line}\n" for line in [*lines, body])
    return f"class Random:\n    a = b = 0\n    def step(s, x):\n{step}"


@pytest.mark.parametrize("seed", range(RANDOM_CLASSES))
@np.errstate(all="ignore")
def test_a_random_class_agrees_with_python(seed, tmp_path):
    floats = np.float32, ["0", "1.0", "0.7", "-0.3", "2"], "+-*"
    dtype, *parts = floats if seed % 2 else (np.int16, ["0", "1", "7", "-30"], "+-*&")
    kind = random_class(random_source(random.Random(seed), *parts), tmp_path)
    plain, fast = kind(), kind()
    for block in np.split(noise(dtype), 20):
        assert sarjit.scan(fast.step, block).tolist() == scan_python(plain.step, block).tolist()
        assert repr((fast.a, fast.b)) == repr((plain.a, plain.b))
