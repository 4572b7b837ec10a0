"""Loops whose limits, strides and windows are only known as they run, beside plain Numba."""

import math

import numba
import numpy as np
import pytest

import sarjit
from bench.signals import error
from tests.signals import noise


def overlap_add(x, rows, columns):
    frames, hop, out = x.ravel(), columns // 4, np.zeros(x.size)
    for i in range(rows):
        for j in range(columns):
            out[i * hop + j] += frames[i * columns + j]
    return out


def flat_decibels(x, rows, columns):
    samples, out = x.ravel(), np.zeros(x.size)
    for i in range(rows):
        for j in range(columns):
            out[i * columns + j] = 20 * math.log10(abs(samples[i * columns + j]) + 1e-6)
    return out


def flat_bytes(x, rows, columns):
    samples, out = x.ravel(), np.zeros(x.size, np.uint8)
    for i in range(rows):
        for j in range(columns):
            out[i * columns + j] = min(255, int(abs(samples[i * columns + j]) * 80))
    return out


def centroid(x, rows, columns):
    total = down = across = 0.0
    for i in range(rows // 8, rows):
        for j in range(columns // 8, columns):
            power = x[i, j] ** 2
            total, down, across = total + power, down + power * i, across + power * j
    return down / total, across / total


def peak_of_box(x, rows, columns):
    peak, row, column = -1.0, 0, 0
    for i in range(rows // 8, rows):
        for j in range(columns // 8, columns):
            if abs(x[i, j]) > peak:
                peak, row, column = abs(x[i, j]), i, j
    return row, column


def all_pole_filter(x, rows, columns):
    samples, order, out = x.ravel(), 2 + rows // 200, np.zeros(x.size)
    for n in range(order, x.size):
        total = samples[n]
        for k in range(1, order + 1):
            total -= samples[k] / 16 * out[n - k]
        out[n] = total
    return out


def structure_function(x, rows, columns):
    samples, out = x.ravel(), np.zeros(32)
    for lag in range(1, min(rows, 32)):
        out[lag] = np.mean((samples[lag:] - samples[:-lag]) ** 2)
    return out


def clipped_contrast(x, rows, columns):
    out = np.zeros_like(x)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            window = x[max(i - 2, 0) : i + 3, max(j - 2, 0) : j + 3]
            out[i, j] = np.abs(window).max() / window.std()
    return out


CASES = [overlap_add, flat_decibels, flat_bytes, centroid, peak_of_box, all_pole_filter]
CASES += [structure_function, clipped_contrast]


@pytest.mark.parametrize("shape", [(45, 50), (600, 1000)], ids=str)
@pytest.mark.parametrize("name", ["sarjit", "numba"])
@pytest.mark.parametrize("function", CASES)
def test_open_loops(function, name, shape, measure):
    x = noise(shape, np.float64)
    runner = (sarjit.jit if name == "sarjit" else numba.njit)(function)
    result = measure(f"{function.__name__} {shape[0]}x{shape[1]}", name, lambda: runner(x, *shape))
    expected = numba.njit(function)(x, *shape)
    assert error(np.asarray(result, float), np.asarray(expected, float)) < 1e-12
