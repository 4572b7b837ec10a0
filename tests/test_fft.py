"""Compiled transforms of every short length and some long ones, against NumPy in complex128."""

import numpy as np
import pytest

import sarjit
from sarjit.backends.cpu.levels import host_levels
from tests.signals import noise

TOLERANCES = {np.complex64: 2e-6, np.complex128: 1e-12}
# Powers of two, smooth lengths, a prime's square, primes, and lengths with a large prime factor.
LONG = [512, 1000, 1009, 2209, 3072, 4096, 7001, 9288, 16384, 19432]
# Lengths up to four of the widest vectors leave each remainder of a tile, so run at every level.
EVERY_LEVEL = 64
LINES = 19  # a whole block and part of another, at the widest level


def transforms(forward, inverse, axis):
    spectra = [np.fft.fft(x, axis=axis) for x in forward]
    return spectra + [np.fft.ifft(x, axis=axis) for x in inverse]


def check(shapes, axis, dtype):
    rasters = [noise(shape, dtype, seed=shape) for shape in shapes]
    forward, inverse = rasters[: len(rasters) // 2], rasters[len(rasters) // 2 :]
    results = sarjit.jit(transforms)(forward, inverse, axis)
    exact = transforms(*([x.astype(complex) for x in group] for group in (forward, inverse)), axis)
    for actual, expected in zip(results, exact, strict=True):
        assert (actual.shape, actual.dtype) == (expected.shape, dtype)
        assert abs(actual - expected).max() <= TOLERANCES[dtype] * abs(expected).max(), actual.shape


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("axis", [0, 1])
def test_every_length_on_each_axis(level, axis, dtype):
    # A short length goes one way, in one precision, and the seed varies which. The levels share
    # out the longer ones, of which tests/runtime has every combination.
    levels = host_levels()
    shared = np.random.default_rng(axis).permutation(range(EVERY_LEVEL + 1, 301))
    lengths = [*range(1, EVERY_LEVEL + 1), *shared[levels.index(level) :: len(levels)]]
    generator = np.random.default_rng([axis, level.vector_bytes])
    short = generator.permutation(lengths)[int(dtype is np.complex64) :: 2]
    for batch in np.array_split(generator.permutation([*short, *LONG]), 3):
        check([(LINES, n) if axis else (n, LINES) for n in batch.tolist()], axis, dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_one_line(level, dtype):
    check([(n,) for n in (1, 2, 60, 257, 4096, 7001, 2**18, 3, 100_003, 3072)], 0, dtype)


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("shape", "axis"), [((LINES, 512), 1), ((1030, LINES), 0), ((70_000,), 0)])
def test_long_real_lines(shape, axis, dtype):
    def real_transforms(x, z):
        n = x.shape[axis]
        return (
            *(np.fft.rfft(x, axis=axis), np.fft.ihfft(x, n + 6, axis, "ortho")),
            *(np.fft.irfft(z, axis=axis), np.fft.hfft(z, n + 2, axis)),
        )

    z = noise(shape, dtype)
    results = sarjit.jit(real_transforms)(z.real, z)
    exact = real_transforms(z.real.astype(float), z.astype(complex))
    for actual, expected, like in zip(results, exact, real_transforms(z.real, z), strict=True):
        assert (actual.shape, actual.dtype) == (like.shape, like.dtype)
        assert abs(actual - expected).max() <= TOLERANCES[dtype] * abs(expected).max()
    assert not results[0].take([0, -1], axis).imag.any()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_cube(level, axis):
    check([(6, 35, 17), (33, 4, 50)], axis, np.complex64)


def test_transforms_and_sums_are_the_same_bits_for_any_number_of_threads(level):
    def spectrum(x):
        y = np.fft.fft2(x)
        return y, y.sum(axis=0), y.sum(axis=1), y.sum()

    x = noise((601, 750), np.complex64)
    results = [sarjit.jit(spectrum, threads=n)(x) for n in (1, 2, 5)]
    assert len({b"".join(part.tobytes() for part in result) for result in results}) == 1
