"""Array code that has nothing to do with radar, beside NumPy and Numba's parallel mode."""

import numba
import numpy as np
import pytest
from numba import prange  # which is `range` outside Numba

import sarjit
from bench.signals import error
from tests.signals import noise


def polynomial(x):
    return (x * x + np.float32(3)) * x - np.float32(1)


def decibels(x):
    return np.float32(10) * np.log10(x * x + np.float32(1))


def ripple(x):
    return np.sin(x) * np.exp(-x * x)


def threshold(x):
    return np.where(x > 0.5, x, np.float32(0))


def total(x):
    return np.sum(x * x)


def column_sums(x):
    return np.sum(x, axis=0)


def row_sums(x):
    return np.sum(x, axis=1)


def largest(x):
    return np.max(x)


def laplacian(x):
    return x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:] - np.float32(4) * x[1:-1, 1:-1]


def with_range(rows):
    """Scalar loops, over `rows`: sarjit gets `range`, and Numba `prange`."""

    def peaks(x):
        found = np.zeros(x.shape, np.float32)
        for i in rows(1, x.shape[0] - 1):
            for j in range(1, x.shape[1] - 1):
                if x[i, j] > x[i - 1, j] and x[i, j] > x[i + 1, j]:
                    found[i, j] = x[i, j] - x[i, j - 1]
        return found

    def energy(x):
        sum_of_squares = 0.0
        for i in rows(x.shape[0]):
            for j in range(x.shape[1]):
                sum_of_squares += float(x[i, j]) ** 2
        return sum_of_squares

    def smooth(x):
        y = np.empty_like(x)
        for i in rows(x.shape[0]):
            state = x[i, 0]
            for j in range(x.shape[1]):
                state = np.float32(0.9) * state + x[i, j]
                y[i, j] = state
        return y

    def background(x):
        y = np.zeros_like(x)
        for i in rows(x.shape[0]):
            for j in range(20, x.shape[1] - 20):
                for k in range(4, 21):
                    y[i, j] += x[i, j - k] + x[i, j + k]
        return y

    def brightest(x):
        most = x[0, 0]
        for i in rows(x.shape[0]):
            for j in range(x.shape[1]):
                most = max(most, x[i, j])
        return most

    return peaks, energy, smooth, background, brightest


def with_integers(rows):
    """The same, for loops whose integers Python checks for range and overflow. Numba does not."""

    def peak_places(x):
        places = np.zeros(x.shape[0], np.int64)
        for i in rows(x.shape[0]):
            best = 0
            for j in range(x.shape[1]):
                if x[i, j] > x[i, best]:
                    best = j
            places[i] = best
        return places

    def escapes(x):
        steps = np.zeros(x.shape, np.int32)
        for i in rows(x.shape[0]):
            for j in range(x.shape[1]):
                z, n = x[i, j], 0
                while n < 20 and z < 2:
                    z, n = z * z + x[i, j], n + 1
                steps[i, j] = n
        return steps

    def histogram(x):
        counts = np.zeros(64, np.int64)
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                counts[min(int(abs(x[i, j]) * 8), 63)] += 1
        return counts

    def whole_sum(x):
        total = 0
        for i in rows(x.shape[0]):
            for j in range(x.shape[1]):
                total += int(x[i, j] * 64)
        return total

    return peak_places, escapes, histogram, whole_sum


def with_dependences(rows):
    """Loops that end early, or whose iterations need earlier ones."""

    def first_crossings(x):
        places = np.full(x.shape[0], -1)
        for i in rows(x.shape[0]):
            for j in range(x.shape[1]):
                if x[i, j] > 3:
                    places[i] = j
                    break
        return places

    def detections(x):
        found, count = np.empty((x.size, 2), np.int64), 0
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                if x[i, j] > 2.5:
                    found[count, 0], found[count, 1] = i, j
                    count += 1
        return found[:count]

    def cheapest_paths(x):
        cost, last = x.copy(), x.shape[1] - 1
        for i in range(1, x.shape[0]):
            for j in range(last + 1):
                cost[i, j] += min(cost[i - 1, max(j - 1, 0)], cost[i - 1, min(j + 1, last)])
        return cost

    def hailstones(x):
        steps = np.zeros(x.size // 64, np.int64)
        for i in rows(len(steps)):
            n, count = int(i) + 1, 0
            while n != 1:
                n, count = n // 2 if n % 2 == 0 else 3 * n + 1, count + 1
            steps[i] = count
        return steps

    return first_crossings, detections, cheapest_paths, hailstones


def sorted_rows(x):
    return np.sort(x)


def median(x):
    return np.median(x)


def product(x):
    return x[:512, :45] @ x[:45]


def covariance(x):
    return x[:512] @ x[:512].T


ARRAYS = polynomial, decibels, ripple, threshold, total, column_sums, row_sums, largest, laplacian
LIBRARY_CALLS = sorted_rows, median, product, covariance
CASES = [
    *((function, function, name) for function in LIBRARY_CALLS for name in ("sarjit", "numpy")),
    *((function, function, name) for function in ARRAYS for name in ("sarjit", "numba", "numpy")),
    *(
        (*pair, name)
        for loops in (with_range, with_integers, with_dependences)
        for pair in zip(loops(range), loops(prange), strict=True)
        for name in ("sarjit", "numba")
    ),
]


@pytest.mark.filterwarnings("ignore::numba.core.errors.NumbaPerformanceWarning")
@pytest.mark.parametrize("shape", [(45, 50), (333, 500), (3000, 4099)], ids=str)
@pytest.mark.parametrize(
    ("function", "parallel", "name"), CASES, ids=[f"{f.__name__}-{name}" for f, _, name in CASES]
)
def test_general(function, parallel, name, shape, measure):
    x = noise(shape, np.float32)
    runners = {
        "sarjit": sarjit.jit(function),
        "numba": numba.njit(parallel=True)(parallel),
        "numpy": function,
    }
    result = measure(f"{function.__name__} {shape[0]}x{shape[1]}", name, lambda: runners[name](x))
    reference = function if function is parallel else numba.njit(function)
    # Numba adds single-precision terms one after another.
    assert error(np.asarray(result), np.asarray(reference(x))) < (1e-2 if name == "numba" else 1e-5)
