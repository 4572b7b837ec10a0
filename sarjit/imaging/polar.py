"""Polar format. `phase_history` states the conventions.

With k = 4 pi f / c towards the antenna, a target at q returns nearly exp(j k . q). So the samples
are the spectrum of the scene on a polar raster, which two interpolations make rectangular.
"""

from typing import Any, NamedTuple

import numpy as np

from sarjit.dispatcher import jit
from sarjit.imaging.phase_history import check_shapes
from sarjit.signal import interp1d
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array


class PolarImage(NamedTuple):
    """The origin is at the pixel `shape // 2`."""

    pixels: Array  # [cross-range, range]
    steps: Array  # the (x, y) in metres from one row to the next, and from one column to the next


class PolarRaster(NamedTuple):
    """Where the samples lie in the ground plane's spectrum."""

    first: Any  # the wavenumber of the first column, in rad/m
    last: Any
    along: Array  # for each pulse, the range wavenumber of a unit wavenumber
    slopes: Array  # for each pulse, cross-range over range wavenumber. They ascend

    def range_band(self) -> tuple[Any, Any]:
        """The range wavenumbers that every pulse has."""
        lowest, highest = np.minimum(self.first, self.last), np.maximum(self.first, self.last)
        return lowest * self.along.max(), highest * self.along.min()


class Axis(NamedTuple):
    """How one axis of the rectangular spectrum becomes one of the image."""

    wavenumbers: Array  # evenly spaced, in rad/m
    weights: Array
    length: int  # of the transform
    size: int  # the pixels kept, from its middle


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

    Range runs towards the middle of the aperture, and cross-range with the flight. `taps` is the
    length of the two sinc interpolators. `apodise` removes sidelobes by spatially variant
    apodisation.
    """
    check_shapes(history, frequencies, antenna)
    pulses, count = history.shape
    look = antenna[:, :2] / np.sqrt((antenna.astype(np.float64) ** 2).sum(axis=1))[:, None]
    middle = look[0] / np.hypot(*look[0]) + look[-1] / np.hypot(*look[-1])
    ahead = middle / np.hypot(*middle)
    aside = np.array([-ahead[1], ahead[0]])
    along, across = (look * ahead).sum(axis=1), (look * aside).sum(axis=1)
    aside = aside * np.sign(across[-1])
    slopes = across * np.sign(across[-1]) / along

    first, last = (4 * np.pi / C * np.float64(frequencies[k]) for k in (0, -1))
    raster = PolarRaster(first, last, along, slopes)
    lowest, highest = raster.range_band()
    if not lowest < highest:
        raise ValueError("the aperture is too wide for polar format at this bandwidth")
    k_range = np.linspace(lowest, highest, count)
    k_cross = np.linspace(lowest * slopes[0], lowest * slopes[-1], pulses)
    keystone = _keystone(history, raster, k_range, taps)
    spectrum = _rectangle(keystone, slopes, k_cross[:, None] * (1 / k_range), taps)

    pixels = _transform(_transform(spectrum, 0, oversample * pulses), 1, oversample * count)
    if apodise:
        pixels = _apodised(_apodised(pixels, 1, oversample), 0, oversample)
    row, column = k_cross[1] - k_cross[0], k_range[1] - k_range[0]
    steps = 2 * np.pi / oversample * np.stack([aside / (row * pulses), ahead / (column * count)])
    return PolarImage(pixels, steps)


@jit
def polar_format_onto(
    history: Array,
    raster: PolarRaster,
    delays: Array,
    phases: Array,
    rows: Axis,
    columns: Axis,
    prefilter: int | None,
    taps: int,
    apodise: bool,
) -> Array:
    """Polar format onto a chosen grid, after a delay in metres and a phase for each pulse.

    `prefilter` is the number of range pixels to which each pulse is filtered and decimated before
    the second interpolation. Both transforms span the whole scene, so a small image never aliases.
    """
    k, real = np.linspace(raster.first, raster.last, history.shape[1]), history.real.dtype
    history = history * np.exp(1j * (phases[:, None] - k * delays[:, None])).astype(history.dtype)
    k_range, length = columns.wavenumbers, columns.length
    keystone = _keystone(history, raster, k_range, taps) * columns.weights.astype(real)
    if prefilter is not None:
        profiles = _middle(_transform(keystone, 1, length), 1, prefilter)
        keystone = np.fft.fftshift(np.fft.ifft(np.fft.ifftshift(profiles, 1)), 1)
        step = (k_range[1] - k_range[0]) * length / prefilter
        k_range = k_range[len(k_range) // 2] + (np.arange(prefilter) - prefilter // 2) * step
        length = prefilter

    wanted = rows.wavenumbers[:, None] * (1 / k_range)
    spectrum = (
        _rectangle(keystone, raster.slopes, wanted, taps) * rows.weights.astype(real)[:, None]
    )
    cells = (rows.length // len(rows.weights), columns.length // len(columns.weights))
    # Apodisation reads one cell beyond the image.
    lines = min(rows.size + 2 * cells[0], rows.length) if apodise else rows.size
    pixels = _transform(_middle(_transform(spectrum, 0, rows.length), 0, lines), 1, length)
    if apodise:
        pixels = _apodised(_apodised(pixels, 1, cells[1]), 0, cells[0])
    return np.ascontiguousarray(_middle(_middle(pixels, 0, rows.size), 1, columns.size))


def _keystone(history: Array, raster: PolarRaster, k_range: Array, taps: int) -> Any:
    """Each pulse at the same range wavenumbers."""
    per_sample = (history.shape[1] - 1) / (raster.last - raster.first)
    positions = (k_range * (1 / raster.along[:, None]) - raster.first) * per_sample
    return interp1d(history, positions, taps=taps)


def _rectangle(keystone: Array, slopes: Array, wanted: Array, taps: int) -> Any:
    """Each column at its `wanted` slopes."""
    return interp1d(keystone, np.interp(wanted, slopes, np.arange(len(slopes))), axis=0, taps=taps)


def _transform(spectrum: Array, axis: int, length: int) -> Array:
    """A padded transform that has its origin in the middle, on both sides."""
    n = spectrum.shape[axis]
    widths = [(0, 0), (0, 0)]
    widths[axis] = (0, length - n)
    padded = np.roll(np.pad(spectrum, widths), -(n // 2), axis)
    return np.fft.fftshift(np.fft.fft(padded, axis=axis), axis)


def _middle(image: Array, axis: int, size: int) -> Array:
    start = image.shape[axis] // 2 - size // 2
    return image[:, start : start + size] if axis else image[start : start + size]


def _apodised(image: Array, axis: int, cell: int) -> Array:
    """Each part of a pixel gets the raised-cosine weighting, up to Hann's, that makes it least."""
    hann = image + (np.roll(image, cell, axis) + np.roll(image, -cell, axis)) * 0.5
    re, im = (
        np.minimum(np.maximum(np.minimum(plain, weighted), 0), np.maximum(plain, weighted))
        for plain, weighted in ((image.real, hann.real), (image.imag, hann.imag))
    )
    return np.asarray(re + 1j * im)
