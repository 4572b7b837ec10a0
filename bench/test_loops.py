"""Scalar loops as a radar engineer would write them, beside Numba, which checks no index."""

import math

import numba
import numpy as np
import pytest
from numba import prange  # which is `range` outside Numba

import sarjit
from bench.signals import error
from tests.signals import noise


def direct_form_iir(x):
    v, b, a = x.ravel(), x[0, :5], x[1, :5] / 10
    y = np.zeros(len(v))
    for n in range(len(v)):
        total = 0.0
        for k in range(5):
            if n - k >= 0:
                total += b[k] * v[n - k]
        for k in range(1, 5):
            if n - k >= 0:
                total -= a[k] * y[n - k]
        y[n] = total
    return y


def joint_histogram(x):
    counts = np.zeros((32, 32), np.int64)
    for i in range(x.shape[0]):
        for j in range(x.shape[1] - 1):
            a, b = int((x[i, j] + 4) * 4), int((x[i, j + 1] + 4) * 4)
            if 0 <= a < 32 and 0 <= b < 32:
                counts[a, b] += 1
    return counts


def gridding(x):
    grid = np.zeros(1030)
    for value in x.ravel():
        place = min(abs(value) * 200, 1020.0)
        k = int(place)
        grid[k] += 1 - (place - k)
        grid[k + 1] += place - k
    return grid


def sieve(x):
    is_prime, count = np.ones(x.size, np.bool_), 0
    for i in range(2, x.size):
        if is_prime[i]:
            count += 1
            for j in range(i * i, x.size, i):
                is_prime[j] = False
    return count


def congruential(x):
    state, out = 12345, np.empty(x.size)
    for i in range(x.size):
        state = (state * 1103515245 + 12345) % 2147483648
        out[i] = state / 2147483648
    return out


def shift_register(x):
    state, chips = 1, np.empty(x.size, np.int8)
    for k in range(x.size):
        bit = (state >> 9 ^ state >> 2) & 1
        state, chips[k] = (state << 1 | bit) & 1023, 1 - 2 * bit
    return chips


def positive_samples(x):
    kept, count = np.empty(x.size), 0
    for value in x.ravel():
        if value > 0:
            kept[count] = value
            count += 1
    return kept[:count]


def run_lengths(x):
    v, runs = x.ravel(), np.empty((x.size, 2), np.int32)
    count, length = 0, 1
    for k in range(1, len(v)):
        if (v[k] > 1) == (v[k - 1] > 1):
            length += 1
        else:
            runs[count, 0], runs[count, 1] = k, length
            count, length = count + 1, 1
    return runs[:count]


def oscillator(x):
    v, phase = x.ravel(), 0.0
    out = np.empty(len(v))
    for k in range(len(v)):
        phase += 0.1 * v[k]
        out[k] = math.cos(phase)
    return out


def column_peaks(x):
    places, tops = np.zeros(x.shape[1], np.int64), x[0].copy()
    for i in range(1, x.shape[0]):
        for j in range(x.shape[1]):
            if x[i, j] > tops[j]:
                tops[j], places[j] = x[i, j], i
    return places


def blanker(x):
    v, left = x.ravel().copy(), 0
    for k in range(len(v)):
        if abs(v[k]) > 3:
            left = 4
        if left > 0:
            v[k], left = 0, left - 1
    return v


def pulse_widths(x):
    v, widths = x.ravel(), np.empty(x.size, np.int64)
    count, start, is_within = 0, 0, False
    for k in range(len(v)):
        if not is_within:
            if v[k] > 2.5:
                start, is_within = k, True
        elif v[k] < -1:
            widths[count] = k - start
            count, is_within = count + 1, False
    return widths[:count]


def rotated_columns(x):
    a = x.copy()
    for k in range(a.shape[1] - 1):
        c, s = math.cos(a[0, k]), math.sin(a[0, k])
        for j in range(len(a)):
            a[j, k], a[j, k + 1] = c * a[j, k] + s * a[j, k + 1], c * a[j, k + 1] - s * a[j, k]
    return a


def with_range(rows):
    """Loops over `rows`: sarjit gets `range`, and Numba `prange`."""

    def table_look_up(x):
        table, out = np.sin(np.arange(1025) * 0.01), np.empty_like(x)
        for i in rows(x.shape[0]):
            for j in range(x.shape[1]):
                place = min(abs(x[i, j]) * 200, 1023)
                k = int(place)
                out[i, j] = table[k] + (place - k) * (table[k + 1] - table[k])
        return out

    def local_maxima(x):
        found = np.zeros(x.shape, np.bool_)
        for i in rows(1, x.shape[0] - 1):
            for j in range(1, x.shape[1] - 1):
                is_peak = True
                for a in range(-1, 2):
                    for b in range(-1, 2):
                        if x[i + a, j + b] > x[i, j]:
                            is_peak = False
                            break
                    if not is_peak:
                        break
                found[i, j] = is_peak
        return found

    def autocorrelation(x):
        out = np.zeros((x.shape[0], 20))
        for i in rows(x.shape[0]):
            for lag in range(20):
                for j in range(x.shape[1] - lag):
                    out[i, lag] += x[i, j] * x[i, j + lag]
        return out

    def close_pairs(x):
        count = 0
        for i in rows(x.shape[0]):
            for j in range(i + 1, x.shape[0]):
                if math.sqrt((x[i, 0] - x[j, 0]) ** 2 + (x[i, 1] - x[j, 1]) ** 2) < 0.5:
                    count += 1
        return count

    return table_look_up, local_maxima, autocorrelation, close_pairs


SERIAL = [direct_form_iir, joint_histogram, gridding, sieve, congruential, shift_register]
SERIAL += [positive_samples, run_lengths, oscillator, column_peaks, blanker, pulse_widths]
SERIAL += [rotated_columns]
CASES = [
    *zip(SERIAL, SERIAL, strict=True),
    *zip(with_range(range), with_range(prange), strict=True),
]


@pytest.mark.parametrize("shape", [(45, 50), (600, 1000)], ids=str)
@pytest.mark.parametrize("name", ["sarjit", "numba"])
@pytest.mark.parametrize(("function", "peer"), CASES, ids=[f.__name__ for f, _ in CASES])
def test_loops(function, peer, name, shape, measure):
    x = noise(shape, np.float64)
    # Without `prange`, the parallel mode would only start threads to clear small arrays.
    runner = (
        sarjit.jit(function)
        if name == "sarjit"
        else numba.njit(parallel=peer is not function)(peer)
    )
    result = measure(f"{function.__name__} {shape[0]}x{shape[1]}", name, lambda: runner(x))
    assert error(np.asarray(result, float), np.asarray(numba.njit(function)(x), float)) < 1e-12
