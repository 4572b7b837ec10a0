"""Measures of focus on patches of the echoes, for a trial Doppler centroid or velocity.

As a rule patches are focused without padding: a target that wraps round is as sharp as any, and no
echo is lost.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sarjit.dispatcher import jit
from sarjit.imaging import geometry
from sarjit.imaging.geometry import Radar
from sarjit.imaging.stripmap import chirp_scaling, round_length
from sarjit.scaling.rasters import fetch
from sarjit.signal.primitives import fast_length
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

# The lines of a patch, and its samples beyond one pulse. More would see fainter scenes, slowly.
PATCH_LINES, PATCH_SAMPLES = 2048, 1024
MOST_PATCHES = 4
# Lines that are compressed in range to find the patches with the most structure.
SURVEY_LINES = 128
# Looks further apart than this are not compared. They add precision, but little certainty.
MOST_LAGS = 6
# Two looks would do, but each would be smeared by twice the walk.
FEWEST_LOOKS = 4
# Bins over which the spectrum of a look is smoothed before it is whitened.
SMOOTHING = 9
# Keeps a patch that is all zeros from dividing by zero.
TINY = 1e-100


class Patch(NamedTuple):
    echoes: Array
    radar: Radar  # with the patch's own near range

    def aperture(self) -> float:
        """The lines in which a target sweeps the whole PRF."""
        middle = geometry.closest_range(self.echoes.shape[1] // 2, self.radar)
        return float(self.radar.prf**2 / geometry.doppler_rate(middle, self.radar))


def compressed_contrast(lines: Array, p: Radar) -> float:
    """The deviation over the mean of the power along a line, once it is compressed in range."""
    frequencies = np.fft.fftfreq(lines.shape[1], 1 / p.sample_rate)
    chirp = np.exp(1j * np.pi * frequencies**2 / p.chirp_rate).astype(np.complex64)
    power = abs(np.fft.ifft(np.fft.fft(lines, norm="ortho") * chirp)).astype(float) ** 2
    # Each line is on its own scale, since the receiver's gain may step between them.
    return float(np.mean(power.std(axis=1) / (power.mean(axis=1) + TINY)))


def best_patches(raw: Any, p: Radar, bias: complex) -> Iterator[Patch]:
    """A few parts of the echoes, with the most structure first. Each is read when it is needed."""
    pulse = math.ceil(p.pulse_length * p.sample_rate)
    size = np.minimum(raw.shape, (PATCH_LINES, round_length(pulse + PATCH_SAMPLES)))
    tops, lefts = (
        np.linspace(0, n - m, math.ceil(n / m)).astype(int).tolist()
        for n, m in zip(raw.shape, size, strict=True)
    )
    corners = [(top, left) for top in tops for left in lefts]
    if len(corners) > 1:
        step = max(min(raw.shape[0] // SURVEY_LINES, size[0] // 4), 1)

        def structure(corner: tuple[int, int]) -> float:
            top, left = corner
            lines = fetch(raw, np.s_[top : top + size[0] : step, left : left + size[1]])
            return compressed_contrast(lines - bias, p)

        corners.sort(key=structure, reverse=True)
    # The middle of a patch must be in front of the radar, as that of the whole raster is.
    corners = [c for c in corners if geometry.closest_range(c[1] + size[1] // 2, p) > 0]
    for top, left in corners[:MOST_PATCHES]:
        echoes = fetch(raw, np.s_[top : top + size[0], left : left + size[1]])
        echoes = np.subtract(echoes, bias, dtype=np.complex64)
        # Scores take fourth powers, in single precision.
        parts = echoes.ravel("K").view(np.float32)
        parts /= max(parts.max(), -parts.min(), np.finfo(np.float32).tiny)
        near_range = p.near_range + left * C / (2 * p.sample_rate)
        yield Patch(echoes, p._replace(near_range=near_range))


@jit
def _moments(raw: Array, p: Radar, pad: int) -> tuple[Array, Array, Array]:
    image = chirp_scaling(raw, p, (pad, 0))
    power = (image.real**2 + image.imag**2).astype(np.float64)
    return np.sqrt(power).sum(axis=0), power.sum(axis=0), (power * power).sum(axis=0)


def sharpness(patch: Patch, **trial: float) -> tuple[Array, float]:
    """Two measures that grow as the image, with these fields of the radar changed, comes to focus.

    The first is each column's part in the negated mean amplitude, which bright targets do not
    rule. The second is the mean fourth power, which finds the faintest. The mean power is 1.
    """
    lines = len(patch.echoes)
    # Of a short patch, so many apertures would wrap round that they hid each other.
    pad = round_length(3 * lines) - lines if patch.aperture() > 2 * lines else 0
    first, second, fourth = _moments(patch.echoes, patch.radar._replace(**trial), pad)
    size, energy = patch.echoes.size, second.sum() + TINY
    return -first / np.sqrt(energy * size), float(fourth.sum() * size / energy**2)


@jit
def _look_spectra(
    raw: Array, p: Radar, first_bin: int, looks: int, lags: int
) -> tuple[Array, Array, Array]:
    """Along range: the power spectrum of the looks' amplitudes, and for each lag between two looks
    their cross spectrum and the variance that it would have if they were unrelated."""
    spectrum = np.fft.fft(chirp_scaling(raw, p, (0, 0)), axis=0)
    spectrum = spectrum[(np.arange(len(raw)) + first_bin) % len(raw)]
    amplitude = abs(np.fft.ifft(spectrum.reshape(looks, -1, raw.shape[1]), axis=1))
    # What is the same all along a column is the instrument's, and does not walk.
    amplitude -= amplitude.mean(axis=1, keepdims=True)
    parts = np.fft.rfft(amplitude.reshape(raw.shape))
    power = parts.real**2 + parts.imag**2
    later = np.arange(1, lags + 1)[:, None] * amplitude.shape[1] + np.arange(len(raw))

    def correlated(lines: Array) -> Any:
        return (np.pad(lines, ((0, len(raw)), (0, 0)))[later] * lines.conj()).sum(axis=1)

    return power.mean(axis=0), correlated(parts), correlated(power)


def walk_scores(patch: Patch, doppler: float, errors: Array) -> Array:
    """How well the scene lines up if its centroid is each of `errors` PRFs above `doppler`.

    A look is the image made from one slice of the Doppler band. Looks share the scene and not its
    speckle, and for each PRF of error it walks half a wavelength in range at each pulse. Unrelated
    looks score 0, with a standard error of 1.
    """
    (lines, samples), p = patch.echoes.shape, patch.radar
    walk = p.sample_rate / p.carrier
    # A look lasts while the walk is about a sample. Each trial has as many, so none recompiles.
    looks = min(fast_length(max(round(patch.aperture() * walk), FEWEST_LOOKS)), lines // 2)
    lines -= lines % looks
    lags = max(min(looks - 1, int(looks * lines / patch.aperture()), MOST_LAGS), 1)
    trial = Patch(patch.echoes[:lines], p._replace(doppler=doppler))
    first_bin = round((doppler / p.prf - 0.5) * lines) % lines
    power, cross, variance = _look_spectra(*trial, first_bin, looks, lags)

    k, band = np.fft.rfftfreq(samples), min(geometry.range_bandwidth(p) / p.sample_rate, 0.5)
    smooth = np.convolve(np.pad(power, SMOOTHING // 2, "edge"), np.ones(SMOOTHING), "valid")
    # Whitening sharpens the peak. The taper leaves out what sampling an amplitude aliases.
    weight = np.cos(np.pi / 2 * np.minimum(k / band, 1)) ** 2 * (k > 0) / (smooth + TINY)
    cross = (cross * weight).ravel() / (np.sqrt(np.sum(variance * weight**2) / 2) + TINY)
    step = walk * trial.aperture() / looks
    rates = 2 * np.pi * step * np.outer(np.arange(1, lags + 1), k)
    turns, cross = np.outer(np.float32(errors), np.float32(rates)), cross.astype(np.complex64)
    scores = np.vecdot(np.cos(turns), cross.real) - np.vecdot(np.sin(turns), cross.imag)
    return np.asarray(scores, float)
