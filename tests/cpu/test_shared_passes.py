"""Work that shares a pass over memory: several results, and a state for each column."""

import re

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, random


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


def rotated_whole(a, b):
    a[:], b[:] = 3 * a + b, b - 2 * a


def rotated_in_loops(a, b):
    for i in range(1, len(a)):
        for j in range(1, a.shape[1]):
            a[i, j], b[i, j] = 3 * a[i, j] + b[i, j], b[i, j] - 2 * a[i, j]


def shifted_rows(x, _):
    x[:, 1:] = x[:, :-1]


def previous_frame(previous, x):
    change = x - previous
    previous[:] = x
    return change


def delayed(older, x):
    older[:] = x
    x[:] = 1


def clipped_and_counted(x, _):
    count = (x > 5).sum(1)
    x[x > 5] = 5
    return count


@pytest.mark.parametrize(
    "function",
    [rotated_whole, rotated_in_loops, shifted_rows, previous_frame, delayed, clipped_and_counted],
)
def test_an_argument_is_replaced_after_it_has_been_read_with_no_copy(function):
    a, b = random((70, 300), int), random((70, 300), int, seed=1)
    assert " 0 B of temporaries" in agrees(function, a, b).explain(a, b)


def test_a_long_line_that_waits_to_be_shifted_counts_as_a_temporary():
    def delay(x):
        x[1:] = x[:-1]

    x = random(1 << 18)
    assert " 2 MiB of temporaries" in agrees(delay, x).explain(x)
