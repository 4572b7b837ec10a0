"""Phase-gradient autofocus, after Wahl, Eichel, Ghiglia and Jakowatz (1994)."""

from typing import Any, NamedTuple

import numpy as np

from sarjit.dispatcher import jit
from sarjit.typing import Array

# Each round narrows the window by this. Nearer 1 follows a worse blur, in more rounds.
NARROWING = 0.7
# Pixels in the narrowest window. Fewer shut out more clutter, and see only slower errors.
NARROWEST = 16


class Autofocused(NamedTuple):
    image: Array
    error: Array  # the phase taken from each bin of np.fft.ifft(image, axis=axis), in radians
    rounds: int


@jit
def phase_gradient_autofocus(
    image: Array, axis: int = 0, tolerance: float = 0.02, limit: int = 30
) -> Autofocused:
    """Remove a phase error that all the lines along `axis` share, and leave the image in place.

    It stops when a round with the narrowest window changes the phase by less than `tolerance`
    radians rms, or after `limit` rounds. The sharpest image met is the result, which may be the
    one given.
    """
    if image.ndim != 2 or image.dtype.kind != "c":
        raise ValueError("autofocus needs a complex image with two axes")
    lines = np.moveaxis(image, axis, 1)
    n = lines.shape[1]
    peak = np.maximum(abs(lines).max(), np.finfo(image.dtype).tiny)
    if not np.isfinite(peak):
        raise ValueError("autofocus needs an image that is finite")
    spectrum = np.fft.ifft(lines * (1 / peak))  # so that no power overflows or vanishes
    power = _power(spectrum).astype(np.float64).sum(axis=0)
    # The band may lie anywhere. Bins are taken in the order that keeps it in one piece.
    centre = np.angle(np.sum(power * np.exp(2j * np.pi / n * np.arange(n)))) * n / (2 * np.pi)
    first = int(np.rint(centre)) - n // 2
    order, places = (np.arange(n) + first) % n, (np.arange(n) - first) % n
    weights = power[order] / max(power.sum(), 1e-300)

    error, best_error, best = np.zeros(n), np.zeros(n), 0.0
    width, rounds, settled = float(n), 0, False
    while True:
        trial = _corrected(spectrum, error)
        sharpness = float((_power(trial).astype(np.float64) ** 2).sum())
        if sharpness > best:
            best, best_error = sharpness, error.copy()
        if settled or rounds >= limit:
            break
        change = _detrended(np.cumsum(_phase_steps(trial, width)[order]), weights)
        error = error + change[places]
        settled = width <= NARROWEST and bool(np.sum(weights * change**2) < tolerance**2)
        width, rounds = max(width * NARROWING, float(NARROWEST)), rounds + 1
    sharpest = _corrected(spectrum, best_error) * peak
    return Autofocused(np.moveaxis(sharpest, 1, axis), best_error, rounds)


def _power(values: Array) -> Any:
    return values.real**2 + values.imag**2


def _corrected(spectrum: Array, error: Array) -> Array:
    return np.fft.fft(spectrum * np.exp(-1j * error).astype(spectrum.dtype))


def _phase_steps(lines: Array, width: float) -> Any:
    """From each bin's predecessor to it, as the brightest scatterers of the lines agree."""
    n = lines.shape[1]
    offsets = (np.arange(n) + n // 2) % n - n // 2
    brightest = _power(lines).argmax(axis=1)
    centred = np.take_along_axis(lines, (brightest[:, None] + offsets) % n, axis=1)
    spectra = np.fft.ifft(np.where(abs(offsets) <= width / 2, centred, 0))
    return np.angle((spectra * np.roll(spectra, 1, axis=1).conj()).sum(axis=0)).astype(np.float64)


def _detrended(phase: Array, weights: Array) -> Any:
    """Less its best straight line, which would only move the image."""
    bins = np.arange(len(phase)) - np.sum(weights * np.arange(len(phase)))
    level = phase - np.sum(weights * phase)
    return level - bins * (np.sum(weights * bins * level) / max(np.sum(weights * bins**2), 1e-300))
