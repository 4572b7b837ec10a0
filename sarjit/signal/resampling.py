"""Values between samples.

Every kernel is a polynomial for each tap, so a weight costs a few multiply-adds in the precision
of the data. The data is padded and the position is limited once, so that no tap tests its index.
"""

from typing import Any

import numpy as np

from sarjit.signal.primitives import (
    Polynomial,
    blockwise,
    known_within,
    limited,
    multiply_add,
    neighbours,
    tap_polynomials,
    zero_padded,
)
from sarjit.typing import Array

SPEED_OF_LIGHT = 299792458.0  # m/s


def interp1d(
    data: Any,
    positions: Any,
    axis: int = -1,
    kernel: str = "sinc",
    taps: int = 8,
    boundary: str = "zero",
    window: Any = "hann",
) -> Any:
    """The lines of `data` along `axis`, at `positions` in samples.

    `positions` is one line for all, or has the axes of `data` and broadcasts against it on the
    others. `kernel` is "nearest", "linear", "cubic" or "sinc". A sinc has `taps` taps under a
    `window`: "hann", "hamming" or ("kaiser", beta). Beyond the ends the samples are "zero", repeat
    the "edge", or "reflect" about it.
    """
    data, positions = _inexact(data), np.asarray(positions)
    if positions.ndim == 1:
        positions = np.moveaxis(positions[(..., *[None] * (data.ndim - 1))], 0, axis)
    if positions.ndim != data.ndim:
        raise ValueError("positions must have one axis, or as many as data")
    for k, (n, m) in enumerate(zip(data.shape, positions.shape, strict=True)):
        if k != axis % data.ndim and n != m and 1 not in (n, m):
            raise ValueError("positions must broadcast against data on the other axes")
    polynomials = tap_polynomials(kernel, taps, window, data.real.itemsize)
    padded = _padded(data, (axis,), len(polynomials), boundary)

    def resampled(positions: Array, lines: Array = padded) -> Any:
        first, weights = _stencil(data, axis, positions, polynomials, boundary)
        return _weighted(neighbours(lines, first, len(weights), axis), weights)

    if data.ndim == 1:
        return blockwise(resampled, positions)
    return blockwise(resampled, positions, padded, axis=0 if axis % data.ndim else 1)


def gather2d(
    data: Any,
    rows: Any,
    columns: Any,
    kernel: str = "linear",
    taps: int = 8,
    boundary: str = "zero",
    window: Any = "hann",
) -> Any:
    """An image at the positions (`rows`, `columns`), which broadcast. Options are `interp1d`'s."""
    data = _inexact(data)
    if data.ndim != 2:
        raise ValueError("data must have two axes")
    polynomials = tap_polynomials(kernel, taps, window, data.real.itemsize)
    padded = _padded(data, (0, 1), len(polynomials), boundary)

    def resampled(rows: Array, columns: Array) -> Any:
        top, down = _stencil(data, 0, rows, polynomials, boundary)
        left, across = _stencil(data, 1, columns, polynomials, boundary)
        lefts = [left + j for j, _ in enumerate(across)]
        tops = [top + i for i, _ in enumerate(down)]
        return _weighted([_weighted([padded[i, j] for j in lefts], across) for i in tops], down)

    return blockwise(resampled, np.asarray(rows), np.asarray(columns))


def stolt_interp(
    spectrum: Any,
    azimuth_frequency: Any,
    range_frequency: Any,
    carrier: float,
    velocity: float,
    doppler: float = 0.0,
    taps: int = 8,
) -> Any:
    """The Stolt mapping of a spectrum [azimuth, range], onto the same range frequencies.

    Frequencies are in Hz: absolute Doppler for each row, and evenly spaced baseband for each
    column, as `fftshift` leaves them. With D the cosine of the squint at the centroid `doppler`,
    column f of the result holds the wavenumber of the frequency carrier * D + f / D.
    """
    per_hertz = SPEED_OF_LIGHT / (2 * velocity)
    along_track = per_hertz * np.reshape(azimuth_frequency, (-1, 1)).astype(np.float64)
    baseband = np.ravel(range_frequency).astype(np.float64)
    if spectrum.shape != (len(along_track), len(baseband)) or len(baseband) < 2:
        raise ValueError("spectrum needs a frequency for each row, and for two or more columns")
    cosine = np.sqrt(1 - (per_hertz * doppler / carrier) ** 2)
    source = np.sqrt((carrier * cosine + baseband / cosine) ** 2 + along_track**2)
    per_bin = (len(baseband) - 1) / (baseband[-1] - baseband[0])
    return interp1d(spectrum, (source - (carrier + baseband[0])) * per_bin, taps=taps)


def _inexact(data: Any) -> Array:
    array = np.asarray(data)
    return array if array.dtype.kind in "fc" else array.astype(np.float64)


def _padded(data: Array, axes: tuple[int, ...], taps: int, boundary: str) -> Any:
    if boundary not in ("zero", "edge", "reflect"):
        raise ValueError("boundary must be 'zero', 'edge' or 'reflect'")
    widths = [(0, 0)] * data.ndim
    for axis in axes:
        widths[axis] = (taps, taps)
    mode: Any = boundary
    return zero_padded(data, widths) if boundary == "zero" else np.pad(data, widths, mode)


def _stencil(
    data: Array, axis: int, positions: Any, polynomials: tuple[Polynomial, ...], boundary: str
) -> tuple[Any, list[Any]]:
    """The index of the first tap in the padded line, and the weight of each."""
    if positions.dtype.kind == "c":
        raise TypeError("positions must be real")
    n, taps = data.shape[axis], len(polynomials)
    positions = np.asarray(positions, np.float64)
    if boundary == "reflect":
        positions = _reflected(positions, n)
    # At these whole positions every tap is in the padding. A NaN goes to the first.
    positions = limited(positions, -(taps // 2) - 1.0, n + (taps - 1) // 2)
    if taps % 2:
        positions = positions + 0.5
    whole = np.floor(positions)
    first = known_within(whole.astype(np.int64) + (taps // 2 + 1), 0, n + taps)
    fraction = (positions - whole - 0.5).astype(data.real.dtype)
    return first, _weights(polynomials, fraction)


def _reflected(positions: Any, n: int) -> Any:
    period = max(2 * n - 2, 1)
    finite = np.where(np.isfinite(positions), positions, 0.0)
    return np.minimum(np.abs(finite - period * np.rint(finite / period)), n - 1)


def _weights(polynomials: tuple[Polynomial, ...], fraction: Any) -> list[Any]:
    """Taps that mirror each other share the even and the odd part of one polynomial."""
    square = fraction * fraction
    left, right = [], []
    for polynomial in polynomials[: len(polynomials) // 2]:
        even, odd = _horner(polynomial[::2], square), _horner(polynomial[1::2], square)
        left.append(multiply_add(odd, fraction, even))
        right.append(multiply_add(odd, -fraction, even))
    if len(polynomials) % 2:
        left.append(_horner(polynomials[len(polynomials) // 2][::2], square))
    return left + right[::-1]


def _horner(polynomial: Polynomial, x: Any) -> Any:
    value: Any = polynomial[-1]
    for coefficient in polynomial[-2::-1]:
        value = multiply_add(value, x, coefficient)
    return value


def _weighted(samples: list[Any], weights: list[Any]) -> Any:
    if len(samples) == 1:
        return samples[0]
    total = samples[0] * weights[0]
    for sample, weight in zip(samples[1:], weights[1:], strict=True):
        total = multiply_add(sample, weight, total)
    return total
