"""Counters that are kept by hand, and the checks that their bounds make needless."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random


def flattened(x, first, step):
    out, k = np.zeros(2 * x.size), first
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[k] = x[i, j]
            k += step
    return out, k


def test_a_counter_may_stand_still_run_backwards_or_run_off_the_end():
    x, kernel = random((5, 9)), sarjit.jit(flattened)
    for first, step in (0, 1), (1, 2), (7, 0), (-1, -2), (20, -1):
        agrees(kernel, x, first, step)
    assert "index 90 " in str(raises_alike(kernel, x, 2, 2))


def test_a_counter_still_overflows():
    def last(x, k):
        for i in range(len(x)):
            x[i] = k % 7
            k += 1 << 56

    with pytest.raises(OverflowError):
        agrees(last, random(40), 0)(random(40), 100 << 56)


def counted_up(x, limit):
    out, i = np.zeros(len(x)), 0
    while i < limit:
        out[i] = 2 * x[i]
        i += 1
    return out, i


def counted_by_threes(x, limit):
    out, i = np.zeros(len(x)), -5
    while i + 1 <= min(max(limit, -99), 99):
        out[i] += x[i - 1]
        i += 3
    return out, i


def closing_in(x, limit):
    i, j = 0, limit % 64
    while j > i:
        x[i], x[j] = x[j], x[i]
        i, j = i + 1, j - 2
    return i, j


@pytest.mark.parametrize("function", [counted_up, counted_by_threes, closing_in])
def test_a_while_that_counts(function):
    x, kernel = random(40), sarjit.jit(function)
    for limit in -(2**63), -64, 0, 1, 2, 3, 37, 38, 39:
        agrees(kernel, x, limit)
    for limit in 50, 2**63 - 1:
        raises_alike(kernel, x, limit)


def test_loops_with_counters_become_one_sweep():
    def doubled(x):
        out, k, i = np.empty(len(x) // 2), 0, 1
        while i < len(x):
            out[k] = 2 * x[i]
            k, i = k + 1, i + 2
        return out

    x = random(300)
    plan = str(agrees(doubled, x).explain(x))
    assert "in a loop" not in plan
    assert "in order" not in plan


@pytest.mark.parametrize("reach", [0, 1])
def test_an_index_that_a_limit_just_keeps_in_range(reach):
    def lagged(x):
        out = np.zeros(20)
        for lag in range(20):
            for j in range(len(x) - lag + reach):
                out[lag] += x[j + lag] * x[lag - j]
        return out

    (raises_alike if reach else agrees)(lagged, random(50, int))


@pytest.mark.parametrize("gap", [0, 1])
def test_a_row_may_be_among_those_that_it_changes(gap):
    def eliminate(a):
        for k in range(len(a)):
            for i in range(k + gap, len(a)):
                a[i, 1:] -= a[k, :-1] % 5

    agrees(eliminate, random((20, 40), int))


def test_a_number_that_no_bin_takes_is_still_converted():
    def histogram(x):
        counts = np.zeros((4, 4), int)
        for k in range(1, len(x)):
            a, b = int(x[k - 1]), int(2 * x[k])
            if 0 <= a < 4 and 0 <= b < 4:
                counts[a, b] += 1
        return counts

    x = 2 * random(60)
    kernel = agrees(histogram, x)
    for x[0], x[1] in (np.nan, np.inf), (np.inf, np.nan), (9, np.nan), (1, -np.inf):
        raises_alike(kernel, x)


def test_rows_whose_last_vector_has_each_number_of_lanes(level):
    def triangle(a):
        for k in range(1, 10):
            for i in range(k + 1, 11):
                factor = a[k + 2, i - 1] % 3
                for j in range(k + 1, 11):
                    a[i, j] -= factor * a[i, j] % 5

    def ends(a):
        for k in range(1, 10):
            a[k % 2, :k] += a[1 - k % 2, 1 : k + 1] % 3
        return [a[0, :k] + 1 for k in range(1, 10)]

    agrees(triangle, random((12, 12), int))
    agrees(ends, random((2, 12), "i2"))


@pytest.mark.parametrize("count", [0, 1, 38, 39])
def test_a_sign_or_a_side_that_flips_in_each_iteration(count):
    def alternating(x, sign, count):
        out, side, mask = np.zeros((2, len(x))), 0, 5
        for k in range(count):
            out[side, k] = x[k] * sign + mask
            sign, side, mask = -sign, 1 - side, mask ^ 6
        return out, sign, side, mask

    agrees(alternating, random(40), 2.5, count)
