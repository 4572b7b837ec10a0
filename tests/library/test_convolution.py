"""Convolutions that are long enough to run as blocks of FFTs, or as products of matrices."""

import numpy as np
import pytest
from scipy import ndimage, signal

import sarjit
from tests.language.agreement import agrees, random


@pytest.mark.parametrize(
    ("first", "second", "mode", "axes"),
    [
        ((1500, "f4"), (20, "f4"), "same", None),
        ((70, "c16"), (4096, "f8"), "valid", None),
        (((3, 700), "i2"), ((1, 8), "f8"), "full", 1),
        (((2100, 9), "f8"), ((5, 4), "c16"), "same", None),
        (((1, 6), "f8"), ((4, 513), "f8"), "same", 1),
    ],
)
def test_blocks_join_up(first, second, mode, axes):
    a, b = random(*first), random(*second, seed=1)
    agrees(lambda a, b: signal.fftconvolve(a, b, mode, axes), a, b)


def test_a_nan_spoils_its_whole_line_or_only_nearby_blocks():
    def both(x, taps):
        return signal.fftconvolve(x, taps, axes=1), signal.oaconvolve(x, taps, axes=1)

    x, taps = random((2, 3000)), random((1, 9))
    x[1, 100] = np.nan
    (whole, blocks), (spread, local) = sarjit.jit(both)(x, taps), both(x, taps)
    np.testing.assert_allclose(whole, spread, atol=1e-13)
    np.testing.assert_allclose(blocks[:, 1000:], local[:, 1000:], atol=1e-13, equal_nan=False)
    assert np.isnan(blocks[1, 100:109]).all()


@pytest.mark.parametrize(
    ("function", "first", "second"),
    [
        (lambda a, b: np.convolve(a, b, "same"), (333, "f4"), (65, "f4")),
        (lambda a, b: np.convolve(a, np.ones(len(b)) / 9), (300, "f8"), (80, "f8")),
        (lambda a, b: np.correlate(a, b, "full"), (70, "c16"), (200, "i2")),
        (lambda a, b: signal.lfilter(b, 2, a, 0), ((50, 7), "c16"), (64, "f8")),
        (lambda a, b: signal.convolve2d(a, b, "valid"), ((9, 120), "f8"), ((1, 70), "f8")),
        (lambda a, b: ndimage.convolve1d(a.T, b, 1, origin=9), ((3, 20, 5), "f4"), (77, "f8")),
    ],
)
def test_long_windows(function, first, second):
    agrees(function, random(*first), random(*second, seed=1))


def test_a_long_window_spreads_what_is_not_finite_no_further_than_itself():
    def both(x, taps):
        return np.convolve(x, taps), ndimage.correlate(x, taps, mode="constant", cval=2)

    x, taps = random(400), random(64)
    x[[100, 300]], taps[5] = (np.nan, np.inf), 0
    kernel = agrees(both, x, taps)
    taps[-1] = np.inf
    agrees(kernel, x, taps)


def test_sizes_from_data_choose_between_sums_and_ffts_as_it_runs():
    def found(x, pulse, level):
        return signal.correlate(x[x > -1], pulse[pulse > level], "same")

    kernel = sarjit.jit(found)
    for level in -9.0, 0.0, 2.0:
        agrees(kernel, random(700), random(300, seed=1), level)


def test_long_codes_of_integers_correlate_exactly_at_any_size():
    kernel = sarjit.jit(lambda x, code: signal.correlate(x[x != 0], code, "same"))
    for scale in 1, 2**26, 2**48:
        x, code = random(900, "i8") * scale | 1, random(300, "i2", 1)
        np.testing.assert_array_equal(kernel(x, code), np.correlate(x, code, "same"), strict=True)


def test_the_delays_of_a_long_filter_without_feedback():
    def filtered(x, taps, delays):
        return signal.lfilter(taps, 2, x, 0, delays), signal.filtfilt(taps, 1, x.T)

    agrees(filtered, random((300, 2), "c8"), random(9, seed=1), random((8, 1), seed=2))
