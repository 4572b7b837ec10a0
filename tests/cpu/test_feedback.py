"""Recursive filters, whose terms the compiler adds in another order, beside SciPy's."""

import numpy as np
import pytest
from scipy.signal import lfilter

import sarjit
from tests.language.agreement import agrees, assert_same, random


def with_guards(b, a, x):
    y = np.zeros_like(x)
    for n in range(len(x)):
        total = b[0] * x[n]
        for k in range(1, 4):
            if n - k >= 0:
                total -= a[k] * y[n - k]
            if n >= k:
                total += b[k] * x[n - k]
        y[n] = total
    return y


def with_state(b, a, x):
    y = np.zeros_like(x)
    w1 = w2 = w3 = y[0]
    for n in range(len(x)):
        w = -(a[1] * w1) - a[2] * w2 - w3 * a[3] + x[n]
        y[n] = b[1] * w1 + b[0] * w + b[2] * w2 + b[3] * w3
        w1, w2, w3 = w, w1, w2
    return y


def backwards(b, a, x):
    y, x = np.zeros(len(x) + 3, x.dtype), np.convolve(x, b)[len(x) - 1 :: -1]
    for n in range(len(x) - 1, -1, -1):
        y[n] = x[n] - a[1] * y[n + 1] - a[2] * y[n + 2] - a[3] * y[n + 3]
    return y[len(x) - 1 :: -1]


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("function", [with_guards, with_state, backwards])
def test_filters_agree_with_scipy(function, dtype):
    b, a, x = random(4, dtype), np.poly([0.9, -0.5, 0.3]), random(200, dtype)
    assert_same(sarjit.jit(function)(b, a, x), lfilter(b, a, x))


def test_terms_that_are_meant_to_cancel_keep_their_order():
    def timed(fractions, epoch, rate):
        out, time, level, older = np.zeros((2, len(fractions))), epoch, 0.0, 0.0
        for n in range(len(fractions)):
            out[0, n] = time * rate - epoch * rate + fractions[n] * rate
            level, older = 0.5 * level + 0.25 * older + 9 * fractions[n] + 2.0**52 - 2.0**52, level
            out[1, n], time = level, time + 1
        return out

    agrees(timed, np.linspace(0.1, 0.9, 40), 2.0**40, 1024.0, pointwise=True)
