"""Polar format, backprojection, autofocus and whole jobs, on simulated targets and on GOTCHA."""

import numpy as np
import pytest

from bench.signals import error
from sarjit import imaging
from sarjit.signal.resampling import SPEED_OF_LIGHT as C

TARGET = np.array([31.0, -17.0, 0.0])  # m
PIXELS, SPACING = 1024, 0.1
JOBS = {
    "backprojection": {"algorithm": "backprojection"},
    "polar-format": {"algorithm": "polar-format"},
    "polar-format autofocus": {"algorithm": "polar-format", "autofocus": True},
}


def collection(samples, dtype):
    """One target, seen from orbit over 3 degrees with 5% of bandwidth."""
    angles = np.radians(np.linspace(-1.5, 1.5, samples))
    antenna = 600e3 * np.stack([np.cos(angles), np.sin(angles), np.ones(samples)], axis=1)
    frequencies = np.linspace(9.35e9, 9.85e9, samples)
    ranges = np.linalg.norm(antenna - TARGET, axis=1) - np.linalg.norm(antenna, axis=1)
    return (
        np.exp(-4j * np.pi / C * ranges[:, None] * frequencies).astype(dtype),
        frequencies,
        antenna,
    )


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("samples", [1024, 4096])
@pytest.mark.parametrize("name", ["sarjit", "numpy"])
def test_polar_format(name, samples, dtype, measure, relate, pytestconfig):
    if name == "numpy" and samples > 1024 and not pytestconfig.getoption("slow_peers"):
        pytest.skip("takes minutes; --slow-peers runs it")
    form = imaging.polar_format if name == "sarjit" else imaging.polar_format.py_func
    group, data = f"polar_format {samples} to {2 * samples} {dtype}", collection(samples, dtype)
    pixels, steps = measure(group, name, lambda: form(*data, apodise=True))
    peak = np.unravel_index(abs(pixels).argmax(), pixels.shape)
    assert np.linalg.norm((np.array(peak) - samples) @ steps - TARGET[:2]) < np.linalg.norm(steps)
    assert abs(pixels[peak]) > 0.7 * samples**2
    if name == "sarjit" and samples == 4096:
        chirp_scaling = f"chirp_scaling 16384 {dtype}"
        relate(f"{group} / {chirp_scaling}", (group, name), (chirp_scaling, name))


def exact_pixels(history, frequencies, antenna, x, y):
    """The matched filter itself, with no interpolation."""
    ranges = np.linalg.norm(antenna - np.stack([x, y, 0 * x], axis=-1)[:, None], axis=-1)
    ranges -= np.linalg.norm(antenna, axis=1)
    even = np.linspace(frequencies[0], frequencies[-1], len(frequencies))
    return np.array([np.sum(history * np.exp(4j * np.pi / C * r[:, None] * even)) for r in ranges])


@pytest.mark.parametrize("name", ["sarjit", "fastsar"])
@pytest.mark.parametrize("degrees", [0, 45])
def test_backproject(name, degrees, measure, workload, note):
    """The track is turned about the vertical. As it was flown, it looks nearly along x."""
    history, frequencies, antenna = workload("real_data").gotcha()
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    antenna = antenna @ [[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]
    group = f"backproject GOTCHA {PIXELS}, turned by {degrees}"
    if name == "sarjit":
        image = measure(
            group,
            name,
            lambda: imaging.backproject(history, frequencies, antenna, PIXELS, SPACING),
        )
        image = image * (8 * len(frequencies))
    else:
        from fastsar import ExactFormer

        band = frequencies[0], np.diff(frequencies).mean(), len(frequencies)
        grid = PIXELS, PIXELS, SPACING, SPACING
        former = ExactFormer(antenna, *band, *grid, backend="cpu", interp="linear", window=False)
        image = measure(group, name, lambda: former(history)).T
    rows, columns = np.random.default_rng(0).integers(0, PIXELS, (2, 200))
    x, y = (columns - PIXELS // 2) * SPACING, (rows - PIXELS // 2) * SPACING
    # A few pixels say little of an image's error, but enough to vouch for a much finer one.
    fine = imaging.backproject(history, frequencies, antenna, PIXELS, SPACING, 128)
    fine *= 128 * len(frequencies)
    assert error(fine[rows, columns], exact_pixels(history, frequencies, antenna, x, y)) < 1e-4
    difference, rms = error(image, fine), np.linalg.norm(image - fine) / np.linalg.norm(fine)
    note(f"{group}: {name} is within {difference:.1e} of the peak, and {rms:.1e} in RMS")
    assert difference < 1e-2


@pytest.mark.parametrize("job", JOBS)
def test_gotcha(job, measure, workload):
    data = workload("real_data")
    history = imaging.PhaseHistory(*data.gotcha())
    call = lambda: imaging.focus_spotlight(history, **JOBS[job])  # noqa: E731
    assert data.contrast(measure(f"focus_spotlight GOTCHA {job}", "sarjit", call).pixels) > 30


@pytest.mark.parametrize("pixels", [None, 512])
def test_a_large_history(pixels, measure):
    history = imaging.PhaseHistory(*collection(4096, "complex64"))
    group = f"focus_spotlight 4096 polar-format to {pixels or 'the scene'}"
    result = measure(
        group, "sarjit", lambda: imaging.focus_spotlight(history, "polar-format", size=pixels)
    )
    peak = np.unravel_index(abs(result.pixels).argmax(), result.pixels.shape)
    assert result.grid.position(*peak) == pytest.approx(TARGET, abs=max(result.options.spacing))


@pytest.mark.parametrize("name", ["sarjit", "numpy"])
def test_autofocus(name, measure, workload, note):
    data, autofocus = workload("real_data"), imaging.phase_gradient_autofocus
    sharp = workload("spotlight").polar_format(*data.gotcha(), 1024, 0.2)[256:768, 256:768]
    blurred, run = data.blurred(sharp), autofocus if name == "sarjit" else autofocus.py_func
    image = measure("phase_gradient_autofocus GOTCHA 512", name, lambda: run(blurred)).image
    restored = data.contrast(image) / data.contrast(sharp)
    note(f"phase_gradient_autofocus: {name} restores {restored:.1%} of the contrast")
    assert restored >= 0.98
