import numpy as np
import pytest

from .native_runtime import LEVELS, VECTOR_BYTES, Call, Fenced

pytestmark = pytest.mark.parametrize("level", LEVELS)

# Each is made from a generator, a length and the limits of the keys.
PATTERNS = [
    lambda rng, n, of: rng.integers(of.min, of.max, n, endpoint=True),
    lambda rng, n, of: rng.integers(-2, 3, n),
    lambda rng, n, of: rng.choice([of.min, -1, 0, of.max], n),
    lambda rng, n, of: np.full(n, of.max),
    lambda rng, n, of: (rng.integers(-2, 2, n) << of.bits - 2) + rng.integers(0, 300, n),
    lambda rng, n, of: np.arange(n),
    lambda rng, n, of: -np.arange(n),
    lambda rng, n, of: np.minimum(np.arange(n), np.arange(n)[::-1]),
    lambda rng, n, of: np.arange(n) % 97,
]
LENGTHS = [*range(10), *(2**k + d for k in range(4, 14) for d in (-1, 0, 1)), 700, 3000, 70_000]
KERNELS = [("sort", "i2"), ("sort", "i4"), ("sort", "i8"), ("argsort", "i8")]


def lines(dtype, lengths):
    for n in lengths:
        for pattern in PATTERNS:
            yield pattern(np.random.default_rng(n), n, np.iinfo(dtype)).astype(dtype)


def along(name, level, original, window, threads=1):
    n = len(original)
    keys, work = Fenced(n, original.dtype), Fenced(8 * n * (name == "argsort"), np.uint8)
    keys.array[:] = original
    with Call(threads) as call:
        call.invoke(
            f"{name}_along_i{8 * original.itemsize}_{level}", keys.array, n, *window, work.array
        )
    assert keys.intact() and work.intact()
    return keys.array


@pytest.mark.parametrize(("name", "dtype"), KERNELS)
def test_a_line_matches_numpy(level, name, dtype):
    for line in lines(dtype, LENGTHS):
        expected = getattr(np, name)(line, kind="stable")
        assert np.array_equal(along(name, level, line, (0, len(line))), expected), line


@pytest.mark.parametrize(("name", "dtype"), KERNELS)
def test_a_window_is_in_place_whatever_the_threads(level, name, dtype):
    for line in lines(dtype, [300, 1500, 70_000]):
        n, expected = len(line), np.sort(line)
        for first, last in (0, 0), (n - 1, n + 5), (n // 2, n // 2 + 1), (n // 9, n - 99):
            result = along(name, level, line, (first, last))
            assert np.array_equal(along(name, level, line, (first, last), threads=3), result)
            if name == "argsort":
                assert np.array_equal(np.sort(result), np.arange(n))
                result = line[result]
            result[:first].sort()
            result[last + 1 :].sort()
            assert np.array_equal(result, expected), (line, first, last)


@pytest.mark.parametrize(("name", "dtype"), KERNELS[1:])
def test_lines_side_by_side_match_numpy(level, name, dtype):
    size = np.dtype(dtype).itemsize
    width = VECTOR_BYTES[level] // size
    for n in [*range(1, 35), 48, 4200]:
        original = np.resize(np.concatenate([*lines(dtype, [n])]), (width, n)).T
        for count in width, 1:
            keys = Fenced((n, width), dtype)
            work = Fenced(width * (n + 32), dtype)
            keys.array[:] = original
            with Call(threads=2) as call:
                function = f"{name}_across_i{8 * size}_{level}"
                call.invoke(function, keys.array, n, 0, n, work.array, count)
            expected = getattr(np, name)(original, 0, kind="stable")
            assert np.array_equal(keys.array[:, :count], expected[:, :count]), (n, count)
            assert keys.intact() and work.intact()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_stopped_call_leaves_a_long_line_unfinished_but_whole(level, threads):
    keys = np.random.default_rng(0).permutation(100_000)
    with Call(threads, callback=lambda *_: 1) as call:
        call.callback(1, keys)
        call.invoke(f"sort_along_i64_{level}", keys, len(keys), 0, len(keys))
    assert (np.diff(keys) < 0).any() and np.array_equal(np.sort(keys), np.arange(len(keys)))
