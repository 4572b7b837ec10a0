"""Programs in other people's styles compile as they stand, and do what NumPy does."""

import copy
import re
import warnings

import numpy as np
import pytest

import sarjit

from ..language.agreement import random
from . import detection, estimation, fmcw, interferometry, matlab_ports


def speckle(shape, seed=0):
    return random(shape, complex, seed)


def intensity(shape):
    return np.abs(speckle(shape)) ** 2


def tone(count, cycles):
    return np.exp(2j * np.pi * cycles * np.arange(count) / count)


def defocused(rate):
    frequency = np.fft.fftfreq(64, 1 / 100.0)[:, None]
    scene = 0.05 * speckle((64, 6)) + np.eye(64, 6, -30)
    return np.fft.ifft(np.fft.fft(scene, axis=0) * np.exp(1j * np.pi * frequency**2 / rate), axis=0)


RADAR = {"fc": 1e7, "Tr": 2e-6, "Br": 1e7, "V": 150, "R0": 2e3, "PRF": 40.0, "Ta": 0.77}

CASES = [
    (matlab_ports.point_target_rda, np.array([[0, 0, 1], [30, 10, 0.5]]), RADAR),
    (matlab_ports.impulse_response, np.sinc(0.8 * (np.arange(32) - 15.3)) + 0j),
    (matlab_ports.stack_profiles, speckle((40, 8)), 100.0),
    (fmcw.process_frame, fmcw.Processor(bandwidth=4e9, range_bins=32), speckle((2, 8, 24))),
    (fmcw.unpack_adc, random(96, np.int16), 3, 4),
    (fmcw.beamform, speckle((4, 20)), "Capon", 0.01),
    (fmcw.micro_doppler, speckle(300)),
    (detection.ca_cfar, intensity(200), 10, 2, 0.05),
    (detection.os_cfar_2d, intensity((12, 14)) ** 2),
    (detection.greatest_of, intensity(60), 1, 4, 2.0),
    (detection.group_peaks, intensity((9, 11)), 3.0),
    (interferometry.coherence, speckle((12, 14)), speckle((12, 14), 1), 4),
    (interferometry.goldstein, random((32, 40))),
    (interferometry.residues, 2 * random((9, 10))),
    (interferometry.lee_filter, intensity((10, 12)).astype(np.float32)),
    (interferometry.diffuse, random((10, 12), np.uint8), 40, 5.0),
    (
        estimation.doppler_centroid,
        speckle((32, 18)) + tone(32, 5)[:, None],
        {"pri": 1e-3, "f0": 5e9},
    ),
    (estimation.map_drift, defocused(400.0), 500.0, 100.0),
    (estimation.minimum_entropy, defocused(400.0), np.linspace(-20, 20, 21)),
    (estimation.align_ranges, speckle((20, 16))),
]


def assert_alike(actual, expected):
    """The same structure and dtypes, and values within the rounding of a long chain."""
    if isinstance(expected, fmcw.Processor):
        assert_alike(vars(actual), vars(expected))
    elif isinstance(expected, dict):
        assert list(actual) == list(expected)
        assert_alike(list(actual.values()), list(expected.values()))
    elif isinstance(expected, tuple | list):
        assert type(actual) is type(expected)
        for pair in zip(actual, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, np.ndarray | np.inexact | float):
        tolerance = 2e-6 if np.result_type(expected) in (np.float32, np.complex64) else 1e-11
        peak = np.abs(expected).max()
        np.testing.assert_allclose(actual, expected, 0, tolerance * peak, strict=True)
    else:
        assert (type(actual), actual) == (type(expected), expected)


def outcome(function, arguments, capsys):
    arguments = copy.deepcopy(arguments)
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = function(*arguments)
    printed = [re.sub(r"[\d.]+ s\b", "some time", text) for text in capsys.readouterr()]
    return result, arguments, printed, [str(warning.message) for warning in caught]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case, capsys):
    function, *arguments = case
    expected = outcome(function, arguments, capsys)
    assert_alike(outcome(sarjit.jit(function), arguments, capsys), expected)
