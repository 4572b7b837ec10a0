"""Chirp scaling of a square complex64 raster: its time beside the expert's, and its memory."""

import math
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import sarjit
from bench import expert
from sarjit import imaging

MIB = 2**20


def noise(size):
    return np.random.default_rng(0).standard_normal((size, 2 * size), np.float32).view(np.complex64)


def fold(raster):
    """Sum segments of a few lines, which keeps just those Doppler bins that a segment has.

    A chain treats each bin alone, so the fold of its image is its image of the folded echoes. That
    checks a sum of every pixel, at a size that NumPy focuses at once.
    """
    lines = math.gcd(len(raster), 64)
    return raster.reshape(-1, lines, raster.shape[1]).sum(axis=0, dtype=np.complex128)


def error(actual, expected):
    return abs(actual - expected).max() / abs(expected).max()


def folded_error(kernel, raw, image):
    return error(fold(image), kernel.py_func(fold(raw), expert.RADAR))


@pytest.fixture(scope="module")
def raw(size):
    return noise(size)


@pytest.mark.parametrize("source", ["workload", "library"])
def test_sarjit(source, raw, measure, request):
    kernel = imaging.chirp_scaling
    if source == "workload":
        kernel = sarjit.jit(request.getfixturevalue("workload")("stripmap").chirp_scaling)
    image = measure(f"sarjit ({source})", lambda: kernel(raw, expert.RADAR))
    assert image.dtype == np.complex64
    assert folded_error(kernel, raw, image) < 2e-6


@pytest.mark.parametrize("library", expert.LIBRARIES)
def test_expert(library, raw, size, measure):
    chain = expert.Expert(library, size)
    image = measure(f"{library}+numba", lambda: chain(raw))
    assert error(fold(chain.plane), chain.reference(fold(raw))) < 2e-6
    assert error(image[::61], abs(chain.plane[::61])) < 2e-6


def focus_twice(size):
    """The peak resident memory of a new process that focuses two rasters, and its error."""
    raw = noise(size)
    imaging.chirp_scaling(raw, expert.RADAR)
    image = imaging.chirp_scaling(raw, expert.RADAR)
    # Unlike ru_maxrss, this figure does not start from the parent's.
    kibibytes = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return int(kibibytes) * 1024, folded_error(imaging.chirp_scaling, raw, image)


def test_peak_memory(size, note):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        peak, difference = pool.submit(focus_twice, size).result()
    plane = size * size * np.dtype(np.complex64).itemsize
    note(f"peak memory {peak / MIB:.0f} MiB, of which input and output are {2 * plane / MIB:.0f}")
    assert difference < 2e-6
    assert peak <= 3 * plane + 512 * MIB
