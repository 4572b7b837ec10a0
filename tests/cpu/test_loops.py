"""Which loops become sweeps or get threads, and that they still mean what they did."""

import numpy as np
import pytest
import scipy.signal

import sarjit
from tests.signals import noise


def filter_columns(x):
    y = np.empty(x.shape, complex)
    for j in range(x.shape[1]):
        y[:, j] = np.fft.fft(x[:, j] - x[:, j].mean())
    return np.fft.ifft(y * 2, axis=0)


def threshold(x):
    found = np.zeros(x.shape, np.int32)
    for i in range(1, x.shape[0] - 1):
        for j in range(x.shape[1]):
            if x[i, j] > x[i - 1, j] + x[i + 1, j]:
                found[i, j] = 1
    return found


def product(x):
    c = np.zeros((20, 30))
    for i in range(20):
        for j in range(30):
            for k in range(x.shape[0]):
                c[i, j] += x[k, i] * x[k, j]
    return c


def smooth_rows(x):
    y = np.empty_like(x)
    for i in range(x.shape[0]):
        state = x[i, 0]
        for j in range(x.shape[1]):
            state = 0.9 * state + x[i, j]
            y[i, j] = state
    return y


def strongest_of_each_row(x):
    means = np.zeros(len(x))
    for i in range(len(x)):
        strong = x[i][x[i] > 2]
        if len(strong):
            means[i] = strong.mean()
    return means


def smooth_columns(x):
    y = x.copy()
    for i in range(1, len(x)):
        y[i] += 0.9 * y[i - 1]
    return y


def extremes(x):
    most, least = x[0, 0], 0.0
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            most = max(most, x[i, j])
            if least >= x[i, j] + 1:
                least = x[i, j] + 1
    return np.array([most, least])


def peak(x):
    most, row, column = -np.inf, -1, -1
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            if x[i, j] > most:
                most, row, column = x[i, j], i, j
    return np.array([most, row, column])


def troughs(x):
    """The last of equal ones by their value, and the first by their index."""
    found = np.empty((len(x), 3))
    for i in range(len(x)):
        least, last, first = np.inf, -7, 0
        for j in range(1, x.shape[1]):
            if x[i, j] <= least:
                least, last = x[i, j], 2 * j
            if x[i, j] < x[i, first]:
                first = j
        found[i, 0], found[i, 1], found[i, 2] = least, last, first
    return found


def forces(x):
    total = np.zeros((60, 3))
    for i in range(60):
        for j in range(len(x)):
            if i != j:
                total[i, 0] += x[j, 0] - x[i, 0]
                total[i, 2] -= x[j, 2] * x[i, 2]
            else:
                total[i, 1] += x[j, 1]
    return total


def triangle(x):
    total = 0.0
    for i in range(x.shape[1]):
        for j in range(i):
            total += x[i, j] * x[j, i]
    return total


def escapes(x):
    steps = np.zeros((2, *x.shape), np.int32)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            z = w = x[i, j]
            for n in range(20):  # noqa: B007 (read after the loop)
                z = z * z + x[i, j]
                if z > 2:
                    break
            m = 0
            while m < 20 and abs(w) < 2:
                w, m = w * w - 0.5, m + 1
            steps[0, i, j], steps[1, i, j] = n, m
    return steps


def whole_sum(x):
    total = 5
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            total += int(x[i, j] * 4)
    return total


@pytest.mark.parametrize(
    ("function", "loops"),
    [
        (filter_columns, []),
        (threshold, []),
        (product, []),
        (extremes, []),
        (peak, []),
        (troughs, []),
        (forces, []),
        (triangle, []),
        (escapes, []),
        (whole_sum, []),
        (smooth_rows, ["loop, shared among threads"]),
        (strongest_of_each_row, ["loop, shared among threads"]),
        (smooth_columns, ["loop, in order"]),
    ],
)
def test_loop(function, loops):
    x, kernel = noise((500, 300), float), sarjit.jit(function)
    lines = kernel.explain(x).splitlines()
    assert [line.partition(":")[0] for line in lines if line.startswith("loop")] == loops
    np.testing.assert_allclose(kernel(x), function(x), rtol=0, atol=1e-11)
    np.testing.assert_array_equal(kernel(x), sarjit.jit(function, threads=1)(x))


@pytest.mark.parametrize("place", [(0, 0), (0, 1), (7, 0), (19, 36)])
def test_a_running_maximum_keeps_a_nan_only_if_it_starts_with_one(place):
    x = noise((20, 37), float)
    x[place] = np.nan
    np.testing.assert_array_equal(sarjit.jit(extremes)(x), extremes(x))


@pytest.mark.parametrize("function", [peak, troughs])
def test_the_place_of_an_extreme_among_ties_and_nans(function):
    x, kernel = noise((20, 37), float).round(), sarjit.jit(function)
    x[0, 0] = x[3] = x[5, 9] = np.nan
    x[7] = np.inf
    for case in x, -x, np.full_like(x, np.nan), np.full_like(x, -np.inf):
        np.testing.assert_array_equal(kernel(case), function(case))


def test_a_sum_of_python_ints_is_exact_or_raises():
    x, kernel = np.zeros((20, 37)), sarjit.jit(whole_sum)
    x[4, :5] = 2.0**60, 2.0**59, -(2.0**60), 0.75, 2.0**58
    assert kernel(x) == whole_sum(x)
    for places in np.s_[4, 9:13], np.s_[9:13, 4]:
        wrapping = x.copy()
        wrapping[places] = 2.0**60
        with pytest.raises(OverflowError):
            kernel(wrapping)


@pytest.mark.parametrize("rows", [16, 19, 503])
def test_interleaved_recurrences_are_exact(rows):
    x = noise((rows, 300), float)
    np.testing.assert_array_equal(sarjit.jit(smooth_rows)(x), smooth_rows(x))


def test_a_loop_over_the_interior_shares_a_sweep_with_the_border():
    assert sarjit.jit(threshold).explain(noise((500, 300), float)).startswith("1 sweep\n")


def test_a_loop_over_columns_shares_its_neighbours_sweep():
    assert sarjit.jit(filter_columns).explain(noise((500, 300), float)).startswith("1 sweep\n")


def test_a_threaded_loop_reports_its_lowest_failing_iteration():
    @sarjit.jit
    def follow(links):
        ends = np.empty_like(links)
        for i in range(links.shape[0]):
            at = 0
            for j in range(links.shape[1]):
                at = links[i, at]
                ends[i, j] = at
        return ends

    links = np.zeros((600, 400), np.int64)
    links[[310, 311, 590], 0] = 1000, 2000, 3000
    assert "shared among threads" in follow.explain(links)
    with pytest.raises(IndexError, match="1000"):
        follow(links)


def test_one_element_of_a_repeated_stencil_does_not_grow_with_each_step():
    def smoothed(x):
        for _ in range(16):
            x = x[1:] + x[:-1]
            x = x[1:] - x[:-1]
        return x[3]

    x = np.arange(40) ** 3 % 11
    assert sarjit.jit(smoothed)(x) == smoothed(x)


def test_a_sum_that_runs_on_through_many_loops():
    def counted(x, count):
        for i in range(16):
            for j in range(i, 17):
                count += int(x[i, j]) - j
                for s in range(6):
                    if s > x[i, j]:
                        break
                count += s
        return count

    x = np.arange(16.0 * 17).reshape(16, 17) % 7
    assert sarjit.jit(counted)(x, 3) == counted(x, 3)


def cheapest_paths(x):
    cost, last = x.copy(), x.shape[1] - 1
    for i in range(1, len(x)):
        for j in range(last + 1):
            cost[i, j] += min(cost[i - 1, max(j - 1, 0)], cost[i - 1, min(j + 1, last)])
    return cost


def test_a_row_that_reads_only_the_row_before():
    x, kernel = noise((20, 70), np.float64), sarjit.jit(cheapest_paths)
    np.testing.assert_array_equal(kernel(x), cheapest_paths(x))


def escape_times(x, most):
    bounded, open_ended = np.empty(len(x), np.int32), np.empty(len(x))
    for i in range(len(x)):
        z, n = x[i], 0
        while n < 20 and z < 2:
            z, n = z * z + x[i], n + 1
        bounded[i] = n
    for i in range(len(x)):
        z, n = x[i], most
        while n > 0 and z < 2:
            z, n = z * z + x[i], n - 3
        open_ended[i] = n + z
    return bounded, open_ended


def test_lanes_leave_a_while_with_their_own_counts(level):
    x = np.linspace(-0.5, 2.5, 101, dtype=np.float32)
    np.testing.assert_equal(sarjit.jit(escape_times)(x, 50), escape_times(x, 50))


def hailstone_steps(first):
    steps = 0
    while first != 1:
        first = first // 2 if first % 2 == 0 else 3 * first + 1
        steps += 1
    return steps


def test_only_the_side_that_is_taken_can_overflow():
    kernel = sarjit.jit(hailstone_steps)
    assert kernel(27) == 111
    assert kernel(2**62) == 62
    with pytest.raises(OverflowError):
        kernel(2**62 + 1)


def pair_sums(points):
    energy, close = 1.0, 0
    for i in range(len(points)):
        for j in range(i + 1, len(points)):
            gap = abs(float(points[i] - points[j]))
            energy += 1 / gap
            close += gap < 0.1
    return energy, close


def test_a_sum_over_pairs_gets_threads():
    points, kernel = noise((400,), np.float64), sarjit.jit(pair_sums)
    assert "shared among threads" in kernel.explain(points)
    assert kernel(points) == pytest.approx(pair_sums(points), rel=1e-12)
    assert kernel(points) == sarjit.jit(pair_sums, threads=1)(points)
    points[390] = points[300]
    with pytest.raises(ZeroDivisionError):
        kernel(points)


def test_the_counter_of_a_sum_does_not_hide_which_way_a_window_moves():
    kernel = sarjit.jit(lambda x, taps: scipy.signal.convolve2d(x, taps, "valid"))
    plan = kernel.explain(noise((304, 505), np.float32), noise((9, 9), np.float32))
    assert "296 rows of 497" in plan
