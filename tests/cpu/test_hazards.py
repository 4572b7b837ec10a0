"""Programs in which moving or widening an operation would change what happens."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees

HASH = 6364136223846793005


def guarded_remainder(x):
    period, out = np.arange(30) % 2, np.zeros(30)
    for i in range(30):
        if period[i] > 0:
            out[i] = x[i % period[i]]
    return out


def remainder_by_an_empty_count(x):
    large, out = x[x > 99], np.zeros(30)
    for i in range(30):
        if len(large) > 0:
            out[i] = large[i % len(large)] + 7 % len(large)
    return out


def running_sum_over_its_own_input(x):
    y = x * x
    y[:] = np.cumsum(y[::-1])
    y[::-2] = np.cumsum(x[::2].astype(np.float32))
    return y


def sum_of_one_term(x):
    column = x[x > 5][:, None]
    return column @ np.ones((1, 3)) + column.max(axis=1, keepdims=True)


def running_sums_of_overlapping_patches(x):
    image = np.outer(x, x % 7)
    for corner in range(0, 40, 13):
        patch = image[corner : corner + 19, corner + 1 : corner + 22]
        image[corner + 2 : corner + 21, corner : corner + 21] = patch.cumsum(axis=1) % 11
    return image


def wrapping_choice(x):
    i = np.arange(64)
    return x[np.where(i * HASH > 0, i, 0)]


def wrapping_conversion(x):
    return x + np.arange(64) * HASH


def large_conversion(x):
    return (np.arange(64) * 100 + 2**60 + 127).astype(np.float64)


def select_of_arrays(x):
    doubled, flipped = x + x, (x * x)[::-1].copy()
    chosen = doubled if x[3] > 1 else flipped
    return chosen[x > 5] + x[x > 5] * 3


@pytest.mark.parametrize(
    "function",
    [
        *(guarded_remainder, remainder_by_an_empty_count, wrapping_choice, wrapping_conversion),
        *(large_conversion, select_of_arrays, running_sum_over_its_own_input),
        *(sum_of_one_term, running_sums_of_overlapping_patches),
    ],
)
def test_result(level, function):
    x = np.arange(64.0)
    np.testing.assert_array_equal(sarjit.jit(function)(x), function(x), strict=True)


def test_a_last_lane_of_narrowed_integers_writes_only_itself(level):
    def store(target, source):
        shifted = np.fft.fftshift(source)
        target[1:] = shifted[:-1]
        return shifted

    target = np.full((33, 48), 99, np.int8, order="F")
    sarjit.jit(store)(target, np.ones((33, 48)))
    assert (target[0] == 99).all()
    assert (target[1:] == 1).all()


def test_lines_are_picked_only_after_their_indices_are_checked():
    @sarjit.jit
    def pick(x, k):
        spectra, out = np.fft.fft(x), np.zeros((40, 32), np.complex64)
        for i in range(40):
            out[i] = spectra[i + k]
        return out

    with pytest.raises(IndexError):
        pick(np.ones((64, 32), np.complex64), 10**9)


def test_an_exception_before_the_first_store_leaves_an_argument_alone():
    @sarjit.jit
    def amplify(a, floor):
        spectrum = np.fft.fft(a)
        if np.abs(spectrum).max() < floor:
            raise ValueError("no signal")
        a[:] = np.fft.ifft(spectrum * 2)

    a = np.ones((8, 64), np.complex64)
    with pytest.raises(ValueError, match="no signal"):
        amplify(a, 1e9)
    assert (a == 1).all()


def test_a_loop_of_unknown_length_keeps_one_iteration_at_a_time():
    @sarjit.jit
    def integrate(x, count):
        total = np.zeros(x.shape)
        for i in range(count):
            total += np.abs(np.fft.fft2(x * i))
        return total

    assert "loop, in order" in integrate.explain(np.ones((32, 32)), 60_000)


def test_a_bad_count_stops_at_the_first_bad_index():
    @sarjit.jit
    def totals(x, counts):
        out = np.zeros(len(counts))
        for i in range(len(counts)):
            total = 0.0
            for j in range(counts[i]):
                total += x[j]
            out[i] = total
        return out

    with pytest.raises(IndexError):
        totals(np.ones(50), np.full(40, 10**12))


def test_indices_are_checked_even_if_they_select_nothing():
    with pytest.raises(IndexError):
        sarjit.jit(lambda x, rows: x[rows])(np.ones((2, 0)), np.array([0, 5]))


def test_take_ignores_its_indices_if_it_takes_from_no_lines():
    taken = sarjit.jit(lambda x, places: np.take(x, places, 1))(np.ones((0, 2)), np.array([5]))
    assert taken.shape == np.take(np.ones((0, 2)), [5], 1).shape


def test_a_mask_over_an_axis_that_data_can_only_leave_empty():
    @sarjit.jit
    def picked(x, counts):
        first = np.stack([np.ones((counts[0], 4)), x], 1)[:1]
        return first[first > 9]

    assert picked(np.ones((0, 4)), np.array([0])).shape == (0,)


def test_nothing_is_picked_from_an_empty_array_by_data():
    def picked(x, n):
        rows = x.T.reshape(0, 4, 6)[n[0] :]
        return rows[rows > 1], np.tile(rows, 2), np.repeat(rows, 2), x.reshape(0, 6)[n[: n[1]]]

    kernel = agrees(picked, np.ones((6, 4, 0)), np.array([1, 0]))
    with pytest.raises(IndexError):
        kernel(np.ones((6, 4, 0)), np.array([1, 1]))


def test_a_long_chain_of_choices_in_a_short_loop_compiles(run_script):
    source = """
        import numpy as np, sarjit

        @sarjit.jit
        def last_quiet_row(x):
            last = 0
            for i in range(48):
                for j in range(5):
                    for m in range(2):
                        for n in range(7):
                            if x[i, j, m, n] > 1:
                                continue
                            last = max(last, i)
            return last

        print(last_quiet_row(np.zeros((48, 5, 2, 7), np.float32)))
    """
    assert run_script(source, SARJIT_ISA="avx2") == "47"


@pytest.mark.parametrize("length", [512, 523, 4099, 300_001])
def test_a_chain_in_stages_keeps_each_element_with_its_own(level, length):
    def chain(x, y):
        x[:] = y / (np.sqrt(1 / (np.sqrt(np.roll(y, 3) + x) + 1)) + x)
        return 1 / np.sqrt(1 / np.sqrt(x[x > 0.3][::-1]) + 2) / 3

    ours = np.random.default_rng(0).random((2, length), np.float32)
    theirs = ours.copy()
    np.testing.assert_array_equal(sarjit.jit(chain)(*ours), chain(*theirs))
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2"])
def test_narrow_integers_are_compared_exactly_with_any_python_integer(dtype):
    def compared(x, k):
        return x < k, x <= k, x == k, x != k, x >= k, x > k, k < x[::-1], x[1:] > 100

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x, kernel = np.linspace(low, high, 256).astype(dtype), sarjit.jit(compared)
    for k in low - 1, low, -1, 0, 127, 128, high, high + 1, 2**16 + 1, -(2**40):
        for actual, expected in zip(kernel(x, k), compared(x, k), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_size_of_a_freed_array_is_not_read_from_it(run_script):
    source = """
        import numpy as np, sarjit

        @sarjit.jit
        def f(a, keep):
            a = a[keep] * 2
            turned = a.T if len(a) < 2 else a
            ordered = np.sort(np.cumsum(turned[::-1], 0)[:, ::-1], 1)
            return np.cumsum(np.cumsum(ordered[::-1], 0)[:, ::-1], 1).sum()

        a = np.arange(60.0).reshape(30, 2)
        print(all(f(a, a[:, 0] < k) == f.py_func(a, a[:, 0] < k) for k in range(4, 60, 2)))
    """
    overwrites_freed = {"MALLOC_PERTURB_": "165", "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    assert run_script(source, **overwrites_freed) == "True"
