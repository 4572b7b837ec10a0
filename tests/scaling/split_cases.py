"""Kernels of the forms that can be split, each with its arguments after the raster."""

import numpy as np
import scipy.signal

import sarjit
from sarjit.imaging import Radar
from tests.signals import noise

SHAPE = 150, 200
RADAR = Radar(5.3e9, 32e6, 1256.0, -7.2e12, 2e-6, 990e3, 7062.0, -6900.0)


def raster(shape=SHAPE, seed=0):
    return noise(shape, seed=seed)


def padded_and_cropped(x, rate):
    s = np.fft.fft(np.pad(x, ((7, 30), (9, 11))), axis=0)
    s = np.fft.fft(s, axis=1) * np.exp(1j * rate * np.arange(len(s)))[:, None].astype(x.dtype)
    return np.fft.ifft(s, axis=0)[5:-40, 3:-9].copy()


def shifted(x, by):
    return np.roll(np.fft.fftshift(np.fft.fft(x[::-1], axis=1)), (by, 3 * by), (0, 1))


def centred(x):
    return (x - x.mean(axis=0)) / abs(x).max(), x.sum()


def several(x, other, weights):
    product = x * other.conj() * weights[:, None]
    return {"sum": product + x[0] - x[:, 7:8], "bright": (abs(product) > 1).T}


def filtered(x):
    return sarjit.multilook(
        scipy.signal.convolve2d(x, np.ones((4, 3), "f4"), "same", "symm"), (3, 2)
    )


def stored_into(x):
    y = np.fft.fft(x, axis=0)
    y[0] = 0
    y[10:90:3, ::-2] *= 2
    y[5, 6] = 1j
    return y[1:] - y[:-1]


def gathered_then_transformed(x, order):
    return np.fft.fft(np.take_along_axis(x, order, axis=1), axis=0)


def iterated(x, rounds):
    for k in range(rounds):
        x = np.fft.fft(x, axis=0) / 12 if k % 2 else np.fft.fft(x, axis=1) / 14
    while abs(x).max() > 1:
        x = x / 2
    return x


def line_by_line(x):
    y, level = np.zeros(x.shape, np.float32), np.float32(0)
    for i in range(1, len(x) - 1):
        for j in range(1, x.shape[1]):
            y[i, j] = 0.5 * y[i, j - 1] + x[i - 1, j].real + level
        level = 0.1 * y[i, -1]
    return y, level


def round_the_peak(x):
    i, j = np.unravel_index(np.argmax(abs(x[4:-4, 4:-4])), (len(x) - 8, x.shape[1] - 8))
    return x[i + np.arange(9)[:, None], j + np.arange(9)] / x[i + 4, j + 4]


def one_long_line(x):
    line = x.real.ravel()
    return np.diff(line), (line > 0).astype(np.uint8) * 200


def scrambled(x, rows, columns):
    y = x * 2
    return y[rows, columns]


CASES = {
    function.__name__: (function, arguments)
    for function, *arguments in [
        (padded_and_cropped, 0.25),
        (shifted, 17),
        (centred,),
        (several, raster(seed=1), np.linspace(0, 1, SHAPE[0], dtype=np.float32)),
        (filtered,),
        (stored_into,),
        (gathered_then_transformed, np.random.default_rng(2).integers(0, SHAPE[1], SHAPE)),
        (iterated, 3),
        (line_by_line,),
        (round_the_peak,),
        (one_long_line,),
    ]
}


def assert_matches(result, expected):
    if isinstance(expected, dict):
        assert result.keys() == expected.keys()
        result, expected = tuple(result.values()), tuple(expected.values())
    if isinstance(expected, tuple):
        for pair in zip(result, expected, strict=True):
            assert_matches(*pair)
        return
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    error = abs(np.asarray(result, complex) - expected).max()
    assert error <= 2e-6 * abs(np.asarray(expected, complex)).max()
