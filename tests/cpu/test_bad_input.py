"""Bad indices and sizes give what NumPy gives, from a threaded sweep too, and never a signal."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random

LEAST, GREATEST = -(2**63), 2**63 - 1
X = random((300, 512))
WILD = [np.nan, np.inf, -np.inf, 1e300, -1e300, 2.0**63, -(2.0**63), 2.0**31, -(2.0**31) - 1]


def scattered(x, index):
    x[np.arange(300)[:, None], index] = 1


def added_at(x, index):
    np.add.at(x[0], index, 1)


def stored_in_loops(x, index):
    for i in range(300):
        for j in range(512):
            x[i, index[i, j]] = j


@pytest.mark.parametrize(
    "function",
    [
        lambda x, index: np.take_along_axis(np.fft.fft(x), index, 1),
        lambda x, index: np.fft.fft(x[0][index], axis=0),
        *(scattered, added_at, stored_in_loops),
    ],
)
def test_a_bad_index_touches_nothing_outside_the_array(function):
    kernel, memory = sarjit.jit(function, threads=3), np.zeros((302, 512))
    for bad in 512, -513, 2**32, LEAST, GREATEST:
        index = np.zeros(X.shape, np.int64)
        index[[0, -1], 77] = bad
        with pytest.raises(IndexError):
            kernel(memory[1:-1], index)
        assert not memory[[0, -1]].any()


@pytest.mark.parametrize(
    "function",
    [
        lambda n: np.zeros(n[0]).sum(),
        lambda n: np.ones((n[0], n[0], 4)),
        lambda n: np.repeat(n, n[0]),
        lambda n: np.tile(n, n[0]),
        lambda n: np.pad(n, n[0]),
        lambda n: np.fft.fft(n, n[0]),
        lambda n: np.bincount(n),
        lambda n: np.ones((n[0], 4)).ravel(),
        lambda n: np.concatenate([np.ones(n[0])] * 4),
        lambda n: np.linspace(0, 1, n[0]),
        lambda n: np.eye(n[0]),
    ],
)
@pytest.mark.parametrize("by_data", [True, False])
def test_a_size_that_cannot_be_had(function, by_data):
    kernel = sarjit.jit(function)
    for size, error in (
        (-3, ValueError),
        (2**50, (MemoryError, ValueError)),
        (2**62 + 1, ValueError),
    ):
        with pytest.raises(error):
            kernel(np.full(4, size) if by_data else (size,) * 4)


def test_the_greatest_unsigned_index_does_not_count_from_the_end():
    raises_alike(lambda x, k: x[k[0]], X, np.array([2**64 - 1], np.uint64))


def test_a_result_too_large_for_memory():
    line = np.broadcast_to(1.0, 2**23)
    raises_alike(lambda x: x[:, None] * x, line)
    raises_alike(lambda x: np.fft.fft2(x[:, None] * x)[0, 0], line)


@pytest.mark.parametrize("dtype", ["i1", "i4", "i8", "u8"])
def test_integer_division_by_zero_and_of_the_least_integer(dtype):
    a, b = random((2, 300, 512), dtype)
    a[::3] = np.iinfo(dtype).min
    agrees(lambda a, b: (a // b, a % b, np.fmod(a, b), a[0, 0] // (b[0, 0] * 0)), a, b)


def test_a_python_integer_divided_by_zero_in_a_threaded_loop():
    raises_alike(lambda a: [7 // int(item) for item in a], np.arange(200_000) - 150_000)


@pytest.mark.parametrize("kernel", ["nearest", "linear", "cubic", "sinc"])
@pytest.mark.parametrize("axis", [0, 1])
def test_wild_interpolation_positions(kernel, axis):
    positions = np.indices(X.shape)[axis] + 0.3
    positions.flat[:: X.size // 90] = np.resize(WILD, 91)
    agrees(lambda x, at: sarjit.interp1d(x, at, axis, kernel), X, positions)


def test_wild_positions_in_other_interpolators():
    at = np.resize([*WILD, 3.5, 4.25], X.shape)
    agrees(lambda x, at: (np.interp(at, np.arange(512), x[0]), sarjit.gather2d(x, at, at)), X, at)


def test_subnormals_and_nan_survive_and_the_float_modes_are_untouched():
    tiny = np.resize([5e-324, np.nan, 1e-310], X.shape)
    doubled, missing = sarjit.jit(lambda x: (x + x, np.isnan(x * 2)), threads=3)(tiny)
    np.testing.assert_array_equal(doubled.view(np.int64)[~missing], 2 * tiny.view(int)[~missing])
    np.testing.assert_array_equal(missing, np.isnan(tiny))
    assert (tiny[0, :1] * 2).view(np.int64) == 2
