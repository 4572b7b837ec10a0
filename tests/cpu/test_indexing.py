"""Reads whose indices are near one another, which the vectoriser guesses and then checks."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, random

# Still, creeping, even, stretched to the edge of each window and past it, and backwards.
SLOPES = np.array([0, 0.03, 0.22, 0.5, 1, 1.01, 1.99, 2.07, 2.2, 9, -0.4, -1, -2.05])
DTYPES = ["?", "i2", "i4", "f4", "f8", "c8", "c16"]


def two_taps(x, positions, axis):
    first = np.floor(positions).astype(np.int64)
    return [np.take_along_axis(x, np.clip(first + k, 0, x.shape[axis] - 1), axis) for k in (0, 1)]


@pytest.mark.parametrize("dtype", DTYPES)
def test_resampling_along_rows_and_down_columns(level, dtype):
    def resample(x, y, along, across):
        return *two_taps(x, along, 1), *two_taps(y, across, 0)

    positions = 150 + SLOPES[:, None] * (np.arange(301) - 140.3)
    positions[4, 37] -= 9
    arguments = random((13, 300), dtype), random((300, 301), dtype), positions, positions
    for actual, expected in zip(
        sarjit.jit(resample)(*arguments), resample(*arguments), strict=True
    ):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_resampling_a_spectrum_in_scrambled_order(level):
    def resample(x, positions):
        return two_taps(np.fft.fft(x, axis=0), positions, 0)[0]

    x, positions = random((96, 80), "c8"), 40 + SLOPES[:, None] * np.arange(80)
    expected = resample(x, positions)
    assert abs(sarjit.jit(resample)(x, positions) - expected).max() < 1e-6 * abs(expected).max()


def test_shifts_that_wrap_within_a_vector(level):
    def shifts(x, k):
        ramp = np.arange(len(x)) + k
        return np.roll(x, k), x[ramp % len(x)], x[np.clip(ramp, 0, 199)], np.pad(x, 21, "reflect")

    kernel, x = sarjit.jit(shifts), np.arange(200.0)
    for k in (0, 1, -1, 15, 16, 77, -199, 200, 1003, -(2**62)):
        for actual, expected in zip(kernel(x, k), shifts(x, k), strict=True):
            np.testing.assert_array_equal(actual, expected)


def test_windows_and_strides_read_nothing_past_the_ends(level, run_script):
    source = """
        import ctypes, mmap
        import numpy as np, sarjit

        page = mmap.PAGESIZE
        memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
        for guard in (0, 2 * page):
            address = ctypes.c_void_p(memory.ctypes.data + guard)
            assert not ctypes.CDLL(None).mprotect(address, page, 0)

        @sarjit.jit
        def stretch(x, step):
            return x[(np.arange(4 * len(x)) * step).astype(np.int64)]

        @sarjit.jit
        def to_the_ends(x):
            return [np.repeat(x, 2), np.repeat(x, 3)] + [
                x[start::step].copy() for start, step in ((1, 2), (3, 4), (-2, -2), (-4, -4))
            ]

        for dtype in "?", "i2", "f4", "c8", "c16":
            x = memory[page : 2 * page].view(dtype)
            x[:] = np.arange(len(x))
            pairs = zip(to_the_ends(x), to_the_ends.py_func(x))
            same = [np.array_equal(*pair) for pair in pairs]
            print(np.array_equal(stretch(x, 0.25), np.repeat(x, 4)) and all(same))
    """
    assert run_script(source).split() == ["True"] * 5


@pytest.mark.parametrize("dtype", ["?", "i2", "f4", "c16"])
def test_short_rows_are_interleaved(level, dtype):
    def interleaved(x, y, rows):
        rows[:] = rows[:, ::-1] * rows[:, :1]
        stacks = [np.stack([x, y, x * y, x + y, y][:count], -1) for count in (2, 3, 5)]
        return stacks, x.T.copy(), np.repeat(x, 4, 1)[:, 1:]

    agrees(interleaved, *(random((7, 101), dtype, seed) for seed in (0, 1)), random((77, 3), dtype))


@pytest.mark.parametrize("columns", [slice(0, 6, 2), slice(1, 4)])
def test_short_rows_with_gaps_keep_them(columns):
    def reverse(rows):
        rows[:] = rows[:, ::-1] + 1

    actual, expected = random((2, 48, 6), "i2")[[0, 0]]
    sarjit.jit(reverse)(actual[:, columns])
    reverse(expected[:, columns])
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize("length", [64, 45])
def test_shifts_in_a_row_add_up(length):
    def shifted(x):
        once = np.fft.fftshift(x)
        twice = np.roll(np.roll(x, 7, 1), -20, 1), np.roll(np.roll(x, 7, 1)[:, :40], 9, 1)
        return np.fft.fftshift(once), np.fft.ifftshift(once), twice

    agrees(shifted, random((6, length)))


def test_a_filter_between_centred_ffts_takes_three_sweeps():
    def filtered(x, along, across):
        spectrum = np.fft.fftshift(np.fft.fft2(np.fft.ifftshift(x)))
        spectrum *= np.exp(1j * along * across)
        return np.fft.fftshift(np.fft.ifft2(np.fft.ifftshift(spectrum)))

    arguments = random((45, 64), "c16"), random((45, 1)), random(64)
    assert agrees(filtered, *arguments).explain(*arguments).startswith("3 sweeps")


def test_indices_that_are_divided_by_a_constant(level):
    def divided(x, shift):
        i = np.arange(len(x))
        periods = 2, 3, 4, 7, 16, 20, 64, 100, 256
        picked = [x[i // k] + x[(i + shift) % k] + x[(i - shift) // k] for k in periods]
        return *picked, x[:1000].reshape(10, 100)[1:, 3:].ravel()

    for dtype in "i2", "c8":
        x, kernel = np.arange(1111, dtype=dtype), sarjit.jit(divided)
        for shift in -45, 70:
            np.testing.assert_equal(kernel(x, shift), divided(x, shift))


def test_the_first_bad_index_is_the_one_reported(level):
    kernel = sarjit.jit(lambda x, index: x[index])
    index = np.arange(300_000) // 3
    index[[123_457, 123_459, 290_000]] = 100_001, 100_002, -200_000
    with pytest.raises(IndexError, match="100001"):
        kernel(np.zeros(100_000), index)


@pytest.mark.parametrize("length", [2, 3, 7])
def test_short_rows_whose_inputs_lie_otherwise(level, length):
    def mixed(x, planes):
        stacked = np.stack([plane * 2 for plane in planes], axis=-1)
        return x * x[0, 1] + x[..., :1], stacked, x[:, ::-1, ::-1] + np.arange(x.shape[2])

    x = np.arange(5 * 61 * length, dtype="f4").reshape(5, 61, length)
    planes = x.transpose(2, 0, 1).astype("c8", order="C")
    np.testing.assert_equal(sarjit.jit(mixed)(x, planes), mixed(x, planes))


@pytest.mark.parametrize("dtype", ["i2", "i4", "f4", "f8", "c8", "c16"])
def test_neighbours_in_a_table(level, dtype):
    """A wrap or a clamp parts some of them."""

    def taps(table, positions):
        k, last = positions.astype(np.int32), len(table) - 1
        wide, inside = k.astype(np.int64), np.clip(k, 0, last - 1).astype(np.int64)
        wrapped = sum(table[wide + tap] * 3**tap for tap in (2, 0, 1, 4, 3, 5))
        clamped = table[np.clip(wide, 0, last)] - 2 * table[np.clip(wide + 1, 0, last)]
        masked = np.where(k % 3 == 0, table[wide + 1] - table[wide], 0)
        return wrapped, clamped, masked, table[inside] - 2 * table[inside + 1]

    generator = np.random.default_rng(0)
    table = (random(300, dtype) * 9).round() if dtype[0] != "i" else np.arange(300, dtype=dtype)
    positions = np.concatenate([generator.uniform(-290, 290, 700), np.arange(-20, 290, 0.3)])
    np.testing.assert_equal(sarjit.jit(taps)(table, positions), taps(table, positions))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_floats_beyond_32_bits_become_the_least_integer(level, dtype):
    x = np.resize(np.array([np.nan, 2.0**31, -3e9, np.inf, -7.9, 2e9, 0.5], dtype), 100)
    expected = np.resize([-(2**31)] * 4 + [-7, 2 * 10**9, 0], 100)
    np.testing.assert_array_equal(sarjit.jit(lambda x: x.astype(np.int32))(x), expected)


@pytest.mark.parametrize("dtype", ["?", "i1", "u2"])
def test_narrow_rasters_are_turned_in_tiles(level, dtype):
    def turned(x, y):
        return x.T.copy(), x.T * y, np.maximum.accumulate(x, 1), x[1:, 3:].T.astype("f8", order="C")

    values = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 2**16, (2, 37 * 101))
    agrees(
        turned, values[0].reshape(37, 101).astype(dtype), values[1].reshape(101, 37).astype(dtype)
    )


def test_reshapes_with_short_periods(level):
    def rearranged(x):
        blocks = x.reshape(3, 10, 12, 10).transpose(0, 2, 1, 3)
        below_zero = (np.arange(30)[:, None] * -120 + np.arange(120)) // 10
        return (
            *(blocks.reshape(30, 120), blocks.reshape(-1, 100), x[:, 3:19].ravel()[:-5]),
            *(np.tile(x[:, :9], 7), np.repeat(x, 11, 1).sum(axis=1), x[:, :29].ravel().argmax()),
            x.ravel()[below_zero],
        )

    agrees(rearranged, random((30, 120), np.float32))


def test_a_hash_of_positions_wraps_before_it_is_divided():
    def shifted(x):
        return x + ((np.arange(40)[:, None] * 2**60 + np.arange(5000)) >> 8)

    def reduced(x):
        return x + (np.arange(40)[:, None] * 10**18 + np.arange(5000)) % 1000

    x = np.zeros((40, 5000), np.int64)
    for function in shifted, reduced:
        np.testing.assert_array_equal(sarjit.jit(function)(x), function(x))
