"""Spotlight focusing.

A phase history is [pulse, frequency], referenced to the centre of the scene, which is the origin. A
target at q returns exp(-4j pi f (|antenna - q| - |antenna|) / c). Frequencies are evenly spaced and
in Hz, `antenna` is [pulse, xyz] in metres, and images lie in the plane z = 0.
"""

from typing import Any, NamedTuple

import numpy as np

from sarjit.dispatcher import jit
from sarjit.signal import interp1d
from sarjit.signal.primitives import Array, multiply_add
from sarjit.signal.resampling import SPEED_OF_LIGHT as C

# Pixels along each side of a tile. Ranges within one are small enough for single precision.
TILE = 32


class PolarImage(NamedTuple):
    """The origin is at the pixel `shape // 2`."""

    pixels: Array  # [cross-range, range]
    steps: Array  # the (x, y) in metres from one row to the next, and from one column to the next


@jit
def backproject(
    history: Array, frequencies: Array, antenna: Array, size: int, spacing: float, upsample: int = 8
) -> Array:
    """A square image [y, x] with the origin at pixel `size // 2`, for any track.

    Each pulse is upsampled in range, and read between samples linearly.
    """
    count = history.shape[1]
    bins = count * upsample
    step = (np.float64(frequencies[-1]) - frequencies[0]) / (count - 1)
    bins_per_metre = 2 * step * bins / C
    radians_per_bin = 2 * np.pi * (frequencies[0] / step + count // 2) / bins
    padded = np.roll(np.pad(history, ((0, 0), (0, bins - count))), -(count // 2), axis=1)
    profiles = np.pad(np.fft.fftshift(np.fft.ifft(padded), axes=1), ((0, 0), (2, 2)))
    parts = np.stack([profiles.real, profiles.imag], axis=1)

    # Neighbouring pixels read neighbouring bins if the last axis lies across the line of sight.
    looks_along_x = abs(antenna[:, 0].mean()) > abs(antenna[:, 1].mean())
    track = antenna.astype(np.float64) * bins_per_metre
    slow, fast = (np.where(looks_along_x, track[:, k], track[:, 1 - k]) for k in (0, 1))
    tiles = -(-size // TILE)
    grid = (np.arange(tiles * TILE).reshape(tiles, TILE) - size // 2) * spacing * bins_per_metre

    # Lengths are in bins, and arrays are [tile, pixel, tile, pulse, pixel].
    slow_squares = (grid[:, :, None, None, None] - slow[:, None]) ** 2
    fast_squares = (grid[:, None] - fast[:, None]) ** 2
    slow_centre, fast_centre = slow_squares[:, TILE // 2, None], fast_squares[..., TILE // 2, None]
    ranges = np.sqrt(slow_centre + fast_centre + track[:, 2:] ** 2)
    delays = ranges - np.sqrt((track**2).sum(axis=1, keepdims=True))
    rests = slow_squares - slow_centre, fast_squares - fast_centre
    image = _sum_pulses(parts, ranges, delays, rests, radians_per_bin)
    image = image.reshape(tiles * TILE, tiles * TILE)[:size, :size]
    return np.where(looks_along_x, image.T, image).copy()


def _sum_pulses(
    parts: Array, ranges: Array, delays: Array, rests: tuple[Array, Array], radians_per_bin: Any
) -> Array:
    """A pixel's squared range is that of its tile's centre, plus a rest for each axis."""
    real, bins = parts.dtype, parts.shape[2]
    slow, fast = (rest.astype(real) for rest in rests)
    whole = np.floor(delays)
    centre_bins = np.clip(whole + bins // 2, -(2**30), 2**30).astype(np.int32)
    fractions = (delays - whole).astype(real)
    turns = whole * (radians_per_bin / (2 * np.pi))
    phases = (2 * np.pi * (turns - np.rint(turns))).astype(real)
    squares, ranges = (ranges**2).astype(real), ranges.astype(real)

    image = np.zeros((len(slow), TILE, len(fast), TILE), np.result_type(real, np.complex64))
    for i in range(len(parts)):
        pulse = np.s_[..., i, :]
        rest = slow[pulse] + fast[pulse]
        beyond = rest / (np.sqrt(squares[pulse] + rest) + ranges[pulse]) + fractions[pulse]
        steps = np.floor(beyond)
        index = np.clip(steps.astype(np.int64) + centre_bins[pulse], 0, bins - 2)
        re, im = (
            multiply_add(part[index + 1] - part[index], beyond - steps, part[index])
            for part in (parts[i, 0], parts[i, 1])
        )
        phase = multiply_add(beyond, real.type(radians_per_bin), phases[pulse])
        image += (re + 1j * im) * np.exp(1j * phase)
    return image


@jit
def polar_format(
    history: Array,
    frequencies: Array,
    antenna: Array,
    oversample: int = 2,
    taps: int = 8,
    apodise: bool = False,
) -> PolarImage:
    """An image `oversample` times the shape of `history`, from the largest rectangle of its band.

    Range runs towards the middle of the aperture. `taps` is the length of the two sinc
    interpolators. `apodise` removes sidelobes by spatially variant apodisation.
    """
    pulses, count = history.shape
    look = antenna[:, :2] / np.sqrt((antenna.astype(np.float64) ** 2).sum(axis=1))[:, None]
    middle = look[0] / np.hypot(*look[0]) + look[-1] / np.hypot(*look[-1])
    ahead = middle / np.hypot(*middle)
    aside = np.array([-ahead[1], ahead[0]])
    along, across = (look * ahead).sum(axis=1), (look * aside).sum(axis=1)
    aside = aside * np.sign(across[-1])
    slopes = across * np.sign(across[-1]) / along

    first, last = (4 * np.pi / C * np.float64(frequencies[k]) for k in (0, -1))
    k_range = np.linspace(first * along.max(), last * along.min(), count)
    k_cross = np.linspace(k_range[0] * slopes[0], k_range[0] * slopes[-1], pulses)
    per_sample = (count - 1) / (last - first)
    keystone = interp1d(history, (k_range * (1 / along[:, None]) - first) * per_sample, taps=taps)
    pulse = np.interp(k_cross[:, None] * (1 / k_range), slopes, np.arange(pulses))
    spectrum = interp1d(keystone, pulse, axis=0, taps=taps)

    pixels = _centred_transform(_centred_transform(spectrum, 0, oversample), 1, oversample)
    if apodise:
        pixels = _apodised(_apodised(pixels, 1, oversample), 0, oversample)
    row, column = k_cross[1] - k_cross[0], k_range[1] - k_range[0]
    steps = 2 * np.pi / oversample * np.stack([aside / (row * pulses), ahead / (column * count)])
    return PolarImage(pixels, steps)


def _centred_transform(spectrum: Array, axis: int, oversample: int) -> Array:
    n = spectrum.shape[axis]
    widths = [(0, 0), (0, 0)]
    widths[axis] = (0, (oversample - 1) * n)
    padded = np.roll(np.pad(spectrum, widths), -(n // 2), axis)
    return np.fft.fftshift(np.fft.fft(padded, axis=axis), axis)


def _apodised(image: Array, axis: int, cell: int) -> Array:
    """Each part of a pixel gets the raised-cosine weighting, up to Hann's, that makes it least."""
    hann = image + (np.roll(image, cell, axis) + np.roll(image, -cell, axis)) * 0.5
    re, im = (
        np.minimum(np.maximum(np.minimum(plain, weighted), 0), np.maximum(plain, weighted))
        for plain, weighted in ((image.real, hann.real), (image.imag, hann.imag))
    )
    return np.asarray(re + 1j * im)
