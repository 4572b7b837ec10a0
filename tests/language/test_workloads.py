"""Chains that were written for NumPy, unchanged, on measured echoes."""

import pytest

import sarjit
from tests.images import error

# Enough of the scene for an aperture, while NumPy still takes about a second.
LINES = 768


def assert_matches(function, *arguments, of_peak=2e-6):
    actual, expected = sarjit.jit(function)(*arguments), function(*arguments)
    if isinstance(expected, tuple):
        assert actual[-1] == expected[-1]
        actual, expected = actual[0], expected[0]
    assert error(actual, expected) <= of_peak


@pytest.mark.parametrize("name", ["range_doppler", "omega_k", "range_doppler_in_loops"])
def test_stripmap(workload, name):
    raw, radar = workload("real_data").radarsat()
    radar = radar._asdict() if name.endswith("loops") else radar
    assert_matches(getattr(workload("stripmap"), name), raw[:LINES], radar)


def test_backprojection(workload):
    assert_matches(workload("spotlight").backproject, *workload("real_data").gotcha(), 128, 0.8)


def test_polar_format_and_autofocus(workload):
    spotlight, real_data = workload("spotlight"), workload("real_data")
    scene = *real_data.gotcha(), 512, 0.4
    assert_matches(spotlight.polar_format, *scene)
    blurred = real_data.blurred(spotlight.polar_format(*scene)[128:384, 128:384])
    assert_matches(spotlight.phase_gradient_autofocus, blurred, of_peak=1e-3)
