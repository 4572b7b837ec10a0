"""Checks of data that run in the pass which computes on it."""

import math

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random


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


def warped(shifts, x):
    out = np.zeros_like(x)
    for i in range(1, len(x)):
        for j in range(2, x.shape[1] - 3):
            place = j + shifts[i, j]
            k = int(place)
            out[i, j] = x[i, k] * (k + 1 - place) + x[i - 1, k + 1] * (place - k)
    return out


def looked_up_and_turned(shifts, x):
    out = np.empty_like(x)
    for i in range(len(x)):
        for j in range(x.shape[1]):
            out[i, j] = x[round(shifts[i, j]), round(2 * shifts[j, i])]
    return out.T[::-1] * 2


def projected(shifts, x):
    image = np.zeros((len(x), 40))
    for pulse in range(x.shape[1]):
        for i in range(len(x)):
            for j in range(40):
                image[i, j] += x[pulse, math.floor(math.sqrt(j + 4 + shifts[pulse, i]))]
    return image


@pytest.mark.parametrize("function", [warped, looked_up_and_turned, projected])
def test_a_look_up_is_safe_before_its_index_is_checked(level, function):
    shifts, x = random((48, 48)).clip(-3, 1.9), random((48, 48), seed=1)
    kernel = agrees(function, shifts, x)
    faults = np.nan, 1e15, -np.inf, -1e15, 1e4
    for first, second in zip(faults, np.roll(faults, 1), strict=True):
        shifts[7, 30], shifts[31, 8:] = first, second
        raises_alike(kernel, shifts, x)


def read_from_slice(x, lengths, shift):
    out = np.empty_like(x)
    for i in range(len(x)):
        out[i] = x[: lengths[i]][i * 2**40] + x[i] * lengths[i]
    return out


def stored_to_slice(x, lengths, shift):
    out = np.zeros_like(x)
    for i in range(len(x)):
        out[: lengths[i]][i * 2**40] = x[i] * lengths[i]
    return out


def chosen_beside_a_check(x, lengths, shift):
    out = np.empty_like(x)
    for i in range(len(x)):
        assert x[i] > -9
        if i % 3:
            _, k = int(x[i]), i + shift
        else:
            k = i - shift
        out[i] = x[k] + x[i]
    return out


@pytest.mark.parametrize("function", [read_from_slice, stored_to_slice, chosen_beside_a_check])
def test_a_check_of_data_may_guard_an_index_that_is_not_data(function):
    raises_alike(function, random(100), np.full(100, 100), 2**30)


def test_a_resampling_loop_is_one_sweep():
    assert sarjit.jit(warped).explain(*random((2, 48, 48))).startswith("1 sweep\n")


def test_a_label_that_does_not_fit_raises_only_if_it_is_stored():
    def labelled(x, level, label):
        out = np.zeros(x.shape, np.int8)
        for i in range(len(x)):
            if x[i] > level:
                out[i] = label
        return out

    x, kernel = random(300), sarjit.jit(labelled)
    agrees(kernel, x, 1.0, 100)
    agrees(kernel, x, 9.0, 200)
    raises_alike(kernel, x, 1.0, 200)
