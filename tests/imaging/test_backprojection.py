"""Backprojection against the matched filter that it approximates."""

import numpy as np
import pytest

from sarjit.imaging import backproject
from sarjit.signal.resampling import SPEED_OF_LIGHT as C


@pytest.mark.parametrize(("shape", "heading"), [((40, 40), 10), ((40, 40), 100), ((20, 45), 200)])
def test_a_height_map_is_the_matched_filter_at_each_point(shape, heading):
    rng = np.random.default_rng(0)
    angles = np.radians(heading + np.linspace(-2, 2, 12))
    antenna = 3e3 * np.c_[np.cos(angles), np.sin(angles), np.full(12, 0.7)]
    antenna += rng.normal(0, 5, antenna.shape)
    reference = np.linalg.norm(antenna, axis=1) + rng.normal(0, 1, 12)
    frequencies = np.linspace(9.7e9, 9.6e9, 32)
    history = rng.normal(size=(12, 64)).astype(np.float32).view(np.complex64)
    heights = rng.uniform(-4, 4, shape)
    y, x = np.indices(shape) - np.array(shape)[:, None, None] // 2
    points = np.stack([x * 0.3, y * 0.5, heights], axis=-1)
    ranges = np.linalg.norm(antenna - points[:, :, None], axis=-1) - reference
    exact = (history * np.exp(4j * np.pi / C * ranges[..., None] * frequencies)).sum(axis=(2, 3))
    image = backproject(history, frequencies, antenna, shape, (0.5, 0.3), 32, heights, reference)
    assert abs(image * (32 * 32) - exact).max() < 1e-3 * abs(exact).max()


@pytest.mark.parametrize("distance", [20, 800, 1500, 8e5])
def test_a_plane_is_the_matched_filter_from_near_and_far(distance):
    """Ranges come from a series beyond about 1.3 km, and from a root nearer."""
    rng = np.random.default_rng(0)
    angles = np.radians(45 + np.linspace(-2, 2, 12))
    antenna = distance * np.c_[np.cos(angles), np.sin(angles), np.full(12, 0.7)]
    frequencies = np.linspace(9.6e9, 9.7e9, 32)
    history = rng.normal(size=(12, 64)).astype(np.float32).view(np.complex64)
    y, x = (np.indices((40, 40)) - 20) * 0.4
    ranges = np.linalg.norm(antenna - np.stack([x, y, 0 * x], axis=-1)[:, :, None], axis=-1)
    ranges -= np.linalg.norm(antenna, axis=1)
    exact = (history * np.exp(4j * np.pi / C * ranges[..., None] * frequencies)).sum(axis=(2, 3))
    image = backproject(history, frequencies, antenna, 40, 0.4, 32)
    assert abs(image * (32 * 32) - exact).max() < 1e-3 * abs(exact).max()


def test_interpolation_keeps_the_gain_of_a_target():
    angles = np.radians(np.linspace(-20, 20, 400))
    antenna = 3e3 * np.c_[np.cos(angles), np.sin(angles), np.full(400, 0.7)]
    frequencies = np.linspace(9.3e9, 9.9e9, 256)
    ranges = np.linalg.norm(antenna - [3, 6, 0], axis=1) - np.linalg.norm(antenna, axis=1)
    history = np.exp(-4j * np.pi / C * ranges[:, None] * frequencies)
    image = backproject(history, frequencies, antenna, 32, 0.5)
    assert image[16 + 12, 16 + 6] * 8 / 400 == pytest.approx(1, abs=5e-4)
