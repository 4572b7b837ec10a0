"""Loops over samples that lie interleaved, as I and Q or colours do."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, random


def rotated(x):
    v, out = x.ravel(), np.empty(x.size // 2 * 2, x.dtype)
    for k in range(len(v) // 2):
        out[2 * k + 1] = v[2 * k] * 2 + v[2 * k + 1]
        out[2 * k] = v[2 * k] - v[2 * k + 1] * 2
    return out


def exchanged_in_place(x):
    for row in x:
        for k in range(len(row) // 3):
            row[3 * k], row[3 * k + 1], row[3 * k + 2] = row[3 * k + 2], row[3 * k], row[3 * k + 1]
    return x


def coloured(x):
    out = np.empty((*x.shape, 3), x.dtype)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j, 2], out[i, j, 0], out[i, j, 1] = x[i, j] * 2, -x[i, j], x[i, j - 1]
    return out


def shifted_pairs(x):
    out = np.zeros((len(x), 2 * x.shape[1] + 1), x.dtype)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, 2 * j + 1], out[i, 2 * j + 2] = x[i, j], x[i, j] * 3
    return out


def overlapping_pairs(x):
    v, out = x.ravel(), np.zeros(2 * x.size + 2, x.dtype)
    for k in range(len(v)):
        out[2 * k] += v[k]
        out[2 * k + 2] = v[k] * 3
    return out


def strided_reads(x):
    n = x.shape[1] // 4 * 4
    quarters = x[:, 0:n:4] * x[:, 1:n:4] + x[:, 3:n:4], x[:, 1:n:4] - x[:, 2:n:4]
    return *quarters, x[:, 0:-2:2] + x[:, 1:-1:2] * x[:, 2::2], x[:, 2:-3:3] - x[:, 4:-1:3]


LOOPS = [rotated, exchanged_in_place, coloured, shifted_pairs, overlapping_pairs, strided_reads]


@pytest.mark.parametrize("dtype", ["i2", "f4", "c8"])
@pytest.mark.parametrize("function", LOOPS)
def test_interleaved_samples_agree(function, dtype):
    agrees(function, (50 * random((5, 263), "c16" if dtype == "c8" else "f8")).astype(dtype))


@pytest.mark.parametrize("function", [rotated, coloured])
def test_the_columns_are_written_in_one_sweep(function):
    plan = sarjit.jit(function).explain(random((50, 263)))
    assert "loop" not in plan
    assert plan.startswith("1 sweep")
