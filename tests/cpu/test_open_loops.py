"""Loops whose limits and strides are arguments, so that their indices are checked as they run."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random


@pytest.mark.parametrize(
    "walk",
    [(0, 7, 1, 40), (59, 3, -1, 40), (-9, 2, 1, 40), (5, 1, -2, 40), (3, 0, 0, 40), (500, 1, 1, 0)],
)
def test_flat_indices_may_step_either_way_and_cross_zero(walk):
    def added(x, first, hop, stride, count):
        out = np.zeros(99)
        for frame in range(8):
            for k in range(count):
                out[first + frame * hop + k * stride] += x[k]
                out[first + k - frame] *= 0.5
        return out

    agrees(added, random(40), *walk)


# The last step brings the index round to 0, with all between out of range.
@pytest.mark.parametrize("walk", [(70, 1, 40), (-90, -1, 40), (0, 1 << 62, 5)])
def test_an_index_that_leaves_the_array_raises_after_the_stores_before_it(walk):
    def running(out, first, stride, count):
        for k in range(count):
            out[first + k * stride] += out[0] + 1

    expected, found = np.zeros(99), np.zeros(99)
    for function, out in (running, expected), (sarjit.jit(running), found):
        with pytest.raises(IndexError):
            function(out, *walk)
    np.testing.assert_array_equal(found, expected)


def test_a_start_that_the_loop_itself_changes_is_read_again():
    def hopping(places, count):
        for k in range(count):
            places[places[0] + k] = k
            places[0] += 1
        return places

    agrees(hopping, np.ones(99, int), 30)
    raises_alike(hopping, np.ones(99, int), 60)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_a_recursive_filter_of_any_order(dtype):
    def filtered(x, a, order):
        y, spread = np.zeros_like(x), np.zeros_like(x)
        for n in range(40):
            total = x[n]
            for k in range(order):
                total -= a[k] * y[n - k - 1]
            y[n] = total
            for k in range(order):
                spread[n + k] += total * a[k]
        return y, spread

    for order in 0, 1, 6, 7, 24, 25, 40:
        agrees(filtered, random(80, dtype), random(40, dtype) / 9, order)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
def test_lags_are_summed_in_their_own_elements(dtype):
    def correlated(x, lags):
        out = np.zeros(9, x.dtype)
        for lag in range(lags):
            for n in range(len(x) - lag):
                out[lag] += x[n] * np.conj(x[n + lag])
        return out

    agrees(correlated, random(100, dtype), 7)
    raises_alike(correlated, random(100, dtype), 10)


def test_a_compensated_sum_keeps_its_order_beside_a_plain_one():
    def summed(x, first, end):
        plain = total = lost = 0.0
        for n in range(first, end):
            plain += abs(x[n])
            term = x[n] - lost
            lost = (total + term) - total - term
            total += term
        return plain, total, lost

    x = random(300) * 10.0 ** random(300, int)
    assert agrees(summed, x, 3, 290)(x, 3, 290)[1:] == summed(x, 3, 290)[1:]


BOXES = [(1, 9, 3, 190), (2, 5, 7, 11), (-3, 2, -40, 170), (-9, 9, 0, 200), (4, 4, 0, 300)]


def test_a_box_that_reaches_a_pixel_twice_changes_it_twice():
    def compressed(x, top, bottom, left, right):
        for i in range(top, bottom):
            for j in range(left, right):
                x[i, j] = np.log1p(abs(x[i, j]))

    for box in BOXES:
        agrees(compressed, random((9, 200)), *box)
    raises_alike(compressed, random((9, 200)), 0, 10, 0, 200)
    plan = sarjit.jit(compressed).explain(random((9, 200)), *BOXES[0])
    assert "loop, without sweeps if" in plan and "loop, in order" not in plan


def test_the_peak_and_the_whole_sum_of_a_box():
    def measured(x, top, bottom, left, right):
        peak, row, column, total = -9.0, 0, 0, 0
        for i in range(top, bottom):
            for j in range(left, right):
                total += int(x[i, j] * 8)
                if x[i, j] > peak:
                    peak, row, column = float(x[i, j]), i, j
        return peak, row, column, total

    x = random((9, 200))
    for box in BOXES:
        agrees(measured, x, *box)
    x[4, 150] = np.nan
    raises_alike(measured, x, *BOXES[0])


def test_an_index_that_overflows_in_the_last_iteration_raises():
    def turned(x, first, rows, columns):
        out = np.zeros(len(x))
        for i in range(rows):
            for j in range(columns):
                place = (first + i) * columns + j
                out[j] = out[j - 1] + x[j] * place
        return out

    kernel = agrees(turned, random(40), 5, 3, 40)
    with pytest.raises(OverflowError):
        kernel(random(40), (2**63 - 1) // 40, 1, 40)


def test_long_slices_that_shrink_get_one_sweep():
    def differences(x, lags):
        out = np.zeros(9)
        for lag in range(1, lags):
            out[lag] = np.mean((x[lag:] - x[:-lag]) ** 2)
        return out

    x = random(3000)
    assert "reduce add" in agrees(differences, x, 9).explain(x, 9)


def test_slices_of_other_lengths_still_broadcast_or_raise():
    def paired(x, trims):
        a, b = trims[0] % 256, trims[1] % 256
        return x[a + 1 :] * x[: -1 - b], x[a + 1 :] + x[: -1 - a]

    for trims in (3, 3), (98, 5), (5, 98), (120, 98):
        agrees(paired, random(100), np.array(trims))
    raises_alike(paired, random(100), np.array([2, 5]))


def test_arithmetic_on_a_clipped_window_runs_in_the_lanes_of_its_pixels():
    def contrast(x):
        out = np.zeros_like(x)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                window = x[max(i - 2, 0) : i + 3, max(j - 2, 0) : j + 3]
                out[i, j] = np.abs(window).max() / window.std()
        return out

    x = random((9, 40))
    assert "loop," not in agrees(contrast, x).explain(x)


def test_a_window_is_computed_before_its_pixels_are_overwritten():
    def cleared(x, places):
        total = 0.0
        for place in places:
            power = x[max(place - 2, 0) : place + 3] ** 2
            x[place] = 0
            total += power.sum()
        return total

    agrees(cleared, random(30), np.array([0, 29, 7, 8]))


@pytest.mark.parametrize("limits", [(0, 3, 1, 20), np.array([1, 4, 0, 19])], ids=["given", "data"])
def test_a_sum_over_a_box_of_three_axes(limits):
    def summed(x, limits):
        a, b, c, d = limits
        total = 0.0
        for i in range(a, b):
            for j in range(a, b):
                for k in range(c, d):
                    total += np.exp(x[i, j, k])
        return total

    agrees(summed, random((4, 4, 20)), limits)


def own_rows(x, out, rows, columns):
    for i in range(1, rows):
        level = 0
        for j in range(1, columns - 1):
            level = (3 * level + x[i * columns + j]) % 1001
            out[j + columns * i] += level


def rows_that_overlap_by_one(x, out, rows, columns):
    for i in range(rows):
        for j in range(columns + 1):
            out[i * columns + j] = 3 * out[i * columns + j] + x[i]


def rows_that_read_the_one_before(x, out, rows, columns):
    for i in range(1, rows):
        for j in range(columns):
            out[i * columns + j] = out[(i - 1) * columns + j] + x[j]


def rows_of_another_pitch(x, out, rows, columns):
    for i in range(rows):
        for j in range(columns):
            out[i * (columns // 2) + j] = 3 * out[i * (columns // 2) + j] + x[i]


@pytest.mark.parametrize(
    "function",
    [own_rows, rows_that_overlap_by_one, rows_that_read_the_one_before, rows_of_another_pitch],
)
def test_flat_rows_are_shared_only_if_they_are_apart(function):
    kernel, x = sarjit.jit(function), np.arange(30_000) % 97
    for rows, columns in (9000, 3), (130, 201), (4, 0), (3, -5):
        agrees(kernel, x, x[::-1].copy(), rows, columns)
    raises_alike(kernel, x, x.copy(), 400, 201)


def test_a_moving_sum_whose_window_may_be_empty_or_off_the_end():
    def summed(x, first, last, count):
        out = np.zeros(len(x))
        for j in range(first, last):
            for back in range(count):
                out[j] += x[j - back]
        return out

    x, kernel = random(300), sarjit.jit(summed)
    for walk in (5, 300, 5), (0, 300, 3), (-9, 40, 2), (7, 9000, 0), (-9000, 9, -1), (9, 9, 4):
        agrees(kernel, x, *walk)
    assert "index 300 " in str(raises_alike(kernel, x, 5, 301, 2))


def test_what_is_the_same_for_each_row_is_read_from_a_table():
    def stretched(x, factor):
        out = np.empty_like(x)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                out[i, j] = x[i, j // factor] * np.cos(j / 7) + np.sin(i * j / 9)
        return out

    x, kernel = random((12, 50)), sarjit.jit(stretched)
    for factor in 3, 50, -2:
        agrees(kernel, x, factor)
    raises_alike(kernel, x, 0)
