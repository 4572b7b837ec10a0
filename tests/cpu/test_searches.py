"""Scalar loops whose idle iterations are skipped in lanes."""

import numpy as np
import pytest

import sarjit


def first_above(x, count):
    for i in range(count):
        if x[i] > 1:
            return i
    return -1


def last_counter(x, count):
    for i in range(len(x)):
        if i >= count or x[i] > 1:
            break
    return i


def first_in_each_half(x, count):
    halves, places = x.reshape(2, -1), np.full(2, count)
    for i in range(2):
        for j in range(halves.shape[1]):
            if halves[i, j] > 1:
                places[i] = j
                break
    return places


def detections(x, count):
    found, total = np.empty(len(x), np.int64), 0
    for i in range(len(x)):
        if x[i] > 1:
            found[total] = i
            total += 1
    return found[:total]


def records(x, count):
    best, total = 0.0, count
    for i in range(len(x)):
        if x[i] > best:
            best, total = x[i], total * 3 % 1001 + i
    return total


def spreading(x, count):
    """Each event makes a later iteration one too."""
    y = x.copy()
    for i in range(len(y) - 3):
        if y[i] > 1:
            y[i + 3] = y[i] - 0.25
    return y


def listed(x, count):
    found = []
    for i in range(len(x)):
        if x[i] > 1:
            found.append(i + x[i])
    return np.array(found)


def blanked(x, count):
    y, left = x + 1, count // 8
    for i in range(len(y)):
        if y[i] > 2:
            left = count // 16
        if left > 0:
            y[i], left = -1, left - 1
    return y


def pulses(x, count):
    widths, total, start, is_within = np.zeros(len(x), np.int64), 0, -1, count == 48
    for i in range(len(x)):
        if not is_within:
            if x[i] > 1:
                is_within, start = True, i
        elif x[i] < 3:
            widths[total], total, is_within = i - start, total + 1, False
    return np.append(widths, start)


def looking_back(x, count):
    """Only the branch keeps the index from wrapping, and only a flag that is set stays idle."""
    marks, is_armed, last = np.zeros(len(x)), count > 0, -1
    for i in range(len(x)):
        if is_armed:
            if i >= 40:  # noqa: SIM102
                if x[i - 40] > 1:
                    is_armed, last = False, i
        else:
            marks[i], is_armed = last, i % 7 == 0
    return marks


def spaced_peaks(x, count):
    """Only a part of the test can be made ahead, and idle iterations still count."""
    gaps, last, idle = np.zeros(len(x)), -9, 0
    for i in range(2, count):
        if x[i] > 1 and x[i] >= x[i - 1] and i - last > 3:
            gaps[i], last, idle = idle, i, 0
        else:
            idle -= 2
    gaps[0] = idle
    return gaps


def debounced(x, count):
    marks, last = np.zeros(len(x)), count
    for i in range(len(x)):
        if x[i] > 1 and i - last > 5:
            marks[i], last = marks[last % 150] + 1, i
    return marks


SEARCHES = first_above, last_counter, first_in_each_half, detections, records, spreading


@pytest.mark.parametrize(
    "search", [*SEARCHES, listed, blanked, pulses, looking_back, spaced_peaks, debounced]
)
def test_an_event_anywhere(level, search):
    kernel = sarjit.jit(search)
    for places in [], *([k] for k in range(150)), [3, 4, 40, 149], range(20, 130):
        x = np.zeros(150)
        x[list(places)] = 2 + np.arange(len(places)) % 5
        for count in 0, 48, 150:
            np.testing.assert_array_equal(kernel(x, count), search(x, count))


def test_a_block_that_passes_the_test_is_not_counted_as_idle():
    def misses(x):
        floor, total = 0.0, 0
        for i in range(len(x)):
            if not (x[i] > 0 and x[i] > floor):
                total += 1
            if x[i] > 100:
                floor = x[i] / 100
        return total

    x = np.repeat([1.0, -1, 200, 1, 3], 150)
    assert sarjit.jit(misses)(x) == misses(x)


def test_a_search_still_fails_where_it_runs_off_the_end():
    with pytest.raises(IndexError, match="150"):
        sarjit.jit(first_above)(np.zeros(150), 400)


def test_a_search_finds_the_value_of_a_function_again():
    @sarjit.jit
    def find(x, k):
        wanted = np.exp(x[k])
        for i in range(len(x)):
            if np.exp(x[i]) == wanted:
                return i
        return -1

    x = np.linspace(-3, 3, 300)
    assert [find(x, k) for k in range(300)] == list(range(300))


@pytest.mark.parametrize("shape", [(3, 64), (2, 1100)])
def test_the_first_true_or_false_element(level, shape):
    def places(flags, x):
        whole = flags.argmax(), (~flags).argmin(), (x > 0).argmax(), flags.T.argmax()
        return *whole, flags.argmax(1), (x <= 0).argmin(1), flags.argmax(0), flags[::-1].argmax()

    kernel, size = sarjit.jit(places), shape[0] * shape[1]
    for hits in [], [0], [63, 64], [size - 1], [100, 130], range(size // 2 + 17, size):
        x = np.zeros(shape, np.float32)
        x.flat[list(hits)] = 1
        np.testing.assert_equal(kernel(x > 0, x), places(x > 0, x))


def test_a_least_place_that_is_not_the_first():
    def least(flags):
        places = np.arange(len(flags))
        return np.where(flags, places, 20).min(), np.where(flags, places[::-1], 999).min()

    flags = np.arange(99) % 40 == 30
    assert sarjit.jit(least)(flags) == least(flags)
