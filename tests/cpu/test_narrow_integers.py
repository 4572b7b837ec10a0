"""Integers that are computed in fewer bits than they have, at the ends of their ranges."""

import math

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2"])
def test_sums_of_extreme_values_are_exact(dtype):
    ends = (False, True) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    rows = [np.array([ends] * n, dtype).T.copy() for n in (127, 255, 256, 32767, 32768, 65536)]
    agrees(lambda rows: [(x.sum(1), x.sum()) for x in rows], rows)


def quantised(x, out):
    for k in range(len(x)):
        out[k] = max(-100, min(int(x[k]), 127))
    return out


def stored(x, out):
    for k in range(len(x)):
        out[k] = x[k].item()
    return out


def floored(x, out):
    for k in range(len(x)):
        out[k] = math.floor(x[k])
    return out


@pytest.mark.parametrize("real", ["f4", "f8"])
def test_a_quantiser_clamps_any_number(real):
    x = np.resize(np.array([-4e18, -100.9, -99.9, -0.5, 126.9, 127.9, 128, 3e9], real), 100)
    kernel = agrees(quantised, x, np.zeros(100, np.int8))
    x[70] = np.nan
    raises_alike(kernel, x, np.zeros(100, np.int8))


@pytest.mark.parametrize(("real", "whole"), [("f4", "u1"), ("f4", "i4"), ("f8", "i4")])
@pytest.mark.parametrize("function", [stored, floored])
def test_a_float_is_stored_as_far_as_it_fits(function, real, whole):
    kernel, out, limits = sarjit.jit(function), np.zeros(70, whole), np.iinfo(whole)
    for end in np.array([limits.min - 1, limits.min, limits.max, limits.max + 1], real):
        for value in np.nextafter(end, -np.inf), end, np.nextafter(end, np.inf):
            fits = limits.min <= (int if function is stored else math.floor)(value) <= limits.max
            (agrees if fits else raises_alike)(kernel, np.where(np.arange(70) == 9, value, 1), out)


FORMULAS = [
    "(a + b + 1) >> 1",
    "(a * 9 + b * 248) // 257 % 251",
    "max(a, b) - min(a, 100) * (a > b)",
    "abs(a - b) // (abs(b) + 1) + (a << 8 | b) % -7",
    "((a << 40) + b - (a << 40)) ^ (a >> 17)",
    "(a * b * b if a < 0 else -a) & 0xFFFF",
]


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2"])
def test_arithmetic_on_small_integers_is_exact(level, written, dtype):
    function = written(
        [
            "def f(x, y):",
            f"    out = np.empty(({len(FORMULAS)}, len(x)), np.int64)",
            *(
                line
                for number, formula in enumerate(FORMULAS)
                for line in (
                    "    for k in range(len(x)):",
                    "        a, b = int(x[k]), int(y[k])",
                    f"        out[{number}, k] = {formula}",
                )
            ),
            "    return out",
        ]
    )
    limits = np.iinfo(dtype)
    ends = np.array([0, 1, 2, 99, 127]) + np.array([[limits.min], [0], [limits.max - 127]])
    agrees(function, *(grid.ravel().astype(dtype) for grid in np.meshgrid(ends, ends)))
