"""Work that shares a pass over memory: several results, checks, and a state for each column."""

import math
import re

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random


def several_results(x):
    step = x[1:] - x[:-1]
    return step * step, step > 0, x.min(), x.argmax(), x.sum(0), (x * x).sum(0), x.max(1), x.std(1)


def exchanged(x):
    a, b = x + 1, x - 1
    for _ in range(3):
        a, b = np.maximum(a, b[:, ::-1]), a - b
    a[:, 1:] = b[:, :-1] + a[:, :-1]
    return a, b


@pytest.mark.parametrize("function", [several_results, exchanged])
def test_results_of_one_input_agree(function):
    agrees(function, random((37, 301)))


def quantised(x):
    out = np.empty(x.shape, np.int16)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = int(x[i, j] * 40)
    return out


def whole_sum(x):
    total = 0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            total += int(x[i, j] * 40)
    return total


@pytest.mark.parametrize("function", [quantised, whole_sum])
def test_the_first_bad_sample_decides_the_exception(function):
    x = random((200, 333))
    kernel = agrees(function, x)
    for first, second in (np.nan, np.inf), (np.inf, np.nan):
        x[150, 7], x[151:, :2] = first, second
        raises_alike(kernel, x)


@pytest.mark.parametrize("order", "CF")
def test_rows_that_are_summed_side_by_side_fail_in_order(order):
    def whole_parts(x):
        sums = np.zeros(len(x), np.int64)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                sums[i] += int(x[i, j])
        return sums

    x = np.zeros((300, 33), order=order)
    x[1, -1], x[2, 0] = np.nan, np.inf
    raises_alike(whole_parts, x)


def test_a_loop_down_the_columns_fails_in_its_own_order():
    @sarjit.jit
    def by_columns(x, out):
        for j in range(x.shape[1]):
            for i in range(x.shape[0]):
                out[i, j] = int(x[i, j])

    x = np.zeros((40, 50))
    for x[9, 2], x[3, 4] in (np.nan, np.inf), (np.inf, np.nan):
        raises_alike(by_columns, x, np.zeros(x.shape, np.int64))


def test_a_check_fails_before_a_later_sum_overflows():
    def row_totals(counts):
        for i in range(counts.shape[0]):
            for j in range(counts.shape[1]):
                if counts[i, j] < 0:
                    raise ValueError("a count is negative")
        totals = np.zeros(len(counts), np.int64)
        for i in range(counts.shape[0]):
            total = 0
            for j in range(counts.shape[1]):
                total += int(counts[i, j])
            totals[i] = total
        return totals

    counts = np.ones((900, 100), np.int64)
    counts[0, :2], counts[-1, 5] = 2**62, -1
    raises_alike(row_totals, counts)


def test_a_check_of_a_root_shares_its_pass():
    def legs(x, y):
        out = np.empty_like(x)
        for i in range(len(x)):
            out[i] = math.sqrt(x[i] - y[i])
        return out

    x, y = 9 + random(40000), random(40000, seed=1)
    kernel = agrees(legs, x, y)
    assert kernel.explain(x, y).startswith("1 sweep\n")
    y[-3] = 99
    raises_alike(kernel, x, y)


def test_a_checked_sample_is_not_used_as_an_index():
    def looked_up(x, table):
        out = np.empty(x.shape)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                out[i, j] = table[int(x[i, j]) % 8] + x[i, j]
        return out

    x = 9 * random((20, 100))
    kernel = agrees(looked_up, x, np.arange(8.0))
    x[3, 3] = np.nan
    raises_alike(kernel, x, np.arange(8.0))


def test_arrays_of_zeros_are_filled_only_when_needed():
    def peaks(columns):
        total = 0.0
        for step in 1, 2, 3, 4, 5, 6, 7, 8:
            plane = np.zeros((1024, 1024))
            for i in range(1, 100):
                plane[i * step, columns[i]] = plane[i - 1, 0] + total
            total += np.sort(plane, axis=0)[-1].sum()
        return total

    plan = sarjit.jit(peaks).explain(np.arange(100))
    assert int(re.search(r"(\d+) MiB of temporaries", plan)[1]) <= 3 * 8 + 1


def two_largest(x):
    first, second = np.full(x.shape[1], -np.inf), np.full(x.shape[1], -np.inf)
    for row in x:
        wins = row > first
        first, second = np.where(wins, row, first), np.where(wins, first, np.maximum(second, row))
    return first, second


def tracked(x):
    place, speed, out, gain = np.zeros(x.shape[1]), np.zeros(x.shape[1]), np.empty(x.shape), 1.0
    for i in range(len(x)):
        miss = x[i] - place - speed
        place += speed + gain * miss
        speed += 0.1 * miss
        out[i], gain = place, 0.9 * gain + 0.05
    return out, speed


def leaking(x):
    state = np.zeros(x.shape[1])
    for row in x:
        state = np.maximum(np.roll(state, 1) - 0.01, row)
    return state


def levelled(x):
    state = np.zeros(x.shape[1])
    for row in x:
        state[:] = np.maximum(state, row) - 0.1 * state[-1]
    return state


@pytest.mark.parametrize("shape", [(300, 701), (70, 2101), (40, 4500)])
@pytest.mark.parametrize("function", [two_largest, tracked, leaking, levelled])
def test_a_state_for_each_column_agrees(function, shape):
    agrees(function, random(shape))


def guarded_extremes(x, level):
    top, left, weakest, place = -1, x.shape[1], np.float64(np.inf), -1
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            if x[i, j] > level:
                top, left = max(top, i), min(left, j)
            if x[i, j] > level and x[i, j] < weakest:
                weakest, place = x[i, j], j
    return top, left, weakest, place


def test_only_wanted_samples_enter_an_extreme():
    x, kernel = random((23, 70)).round(1), sarjit.jit(guarded_extremes)
    x[4, 5], x[22, 0] = np.nan, np.inf
    for level in -9.0, 1.0, 9.0, np.inf:
        agrees(kernel, x, level)
    assert "loop, in order" not in kernel.explain(x, 1.0)
