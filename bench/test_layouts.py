"""A 3x3 matrix for each pixel, as in polarimetry, and updates of part of an array or of a view."""

import numba
import numpy as np
import pytest

import sarjit
from bench.signals import error
from tests.signals import noise

SHAPES = [(44, 50), (600, 700)]


def squares(c):
    return c * c


def total(c):
    return c.sum()


def mean_row(c):
    return c.mean(axis=0)


def rolled(c):
    return np.roll(c, 5, axis=0)


def weighted(c):
    return c * c[0, 0, 0]


def pairs(c):
    return np.stack([c.real, c.imag], axis=-1)


def padded(c):
    return np.pad(c, 1, mode="edge")


def running_total(c):
    return np.cumsum(c[:, 1:4])


def in_loops(rows):
    def multilooked(c):
        out = np.zeros((c.shape[0] // 4, c.shape[1] // 2, 3, 3), c.dtype)
        for i in rows(out.shape[0]):
            for j in range(out.shape[1]):
                for down in range(4):
                    for across in range(2):
                        for p in range(3):
                            for q in range(3):
                                out[i, j, p, q] += c[4 * i + down, 2 * j + across, p, q]
        return out

    def matrix_squares(c):
        out = np.zeros_like(c)
        for i in rows(c.shape[0]):
            for j in range(c.shape[1]):
                for p in range(3):
                    for q in range(3):
                        for k in range(3):
                            out[i, j, p, q] += c[i, j, p, k] * c[i, j, k, q]
        return out

    return multilooked, matrix_squares


def alternate_rows(x):
    x[::2] *= -1


def alternate_columns(x):
    x[:, ::2] *= -1


def blank_far_range(x):
    x[:, -x.shape[1] // 4 :] = 0


def repeat_half(x):
    x[: len(x) // 2] = x[len(x) // 2 :]


ARRAYS = squares, total, mean_row, rolled, weighted, pairs, padded, running_total
PEERS = {function: function for function in ARRAYS} | {
    function: numba.njit(parallel=True)(parallel)
    for function, parallel in zip(in_loops(range), in_loops(numba.prange), strict=True)
}


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("function", PEERS)
def test_small_matrices(function, is_ours, shape, measure):
    c, peer = noise((*shape, 3, 3), np.complex64), PEERS[function]
    runner = sarjit.jit(function) if is_ours else peer
    name = "sarjit" if is_ours else "numpy" if peer is function else "numba"
    result = measure(f"{function.__name__} {shape[0]}x{shape[1]}x3x3", name, lambda: runner(c))
    assert error(np.asarray(result), np.asarray(peer(c.astype(np.complex128)))) < 1e-5


@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("name", ["sarjit", "numpy"])
@pytest.mark.parametrize("margin", [0, 3])
@pytest.mark.parametrize(
    "function", [alternate_rows, alternate_columns, blank_far_range, repeat_half]
)
def test_updates(function, margin, name, shape, measure):
    x = noise(shape, np.complex64)[:, margin:]
    runner, expected = sarjit.jit(function) if name == "sarjit" else function, x.copy()
    runner(x)
    function(expected)
    assert np.array_equal(x, expected)
    group = f"{function.__name__} {shape[0]}x{shape[1]}" + " view" * bool(margin)
    measure(group, name, lambda: runner(x))
