"""The z-transform along a spiral, as one convolution with a chirp (Bluestein, 1970)."""

from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare


def _counts(lines: Any, m: Any) -> tuple[Any, Any, Any]:
    """Of samples and of points, and half the square of each index that either has."""
    n = lines.shape[-1]
    m = n if m is None else constant(m)
    if n < 1 or m < 1 or m != int(m):
        raise ValueError("the numbers of samples and of points must be positive integers")
    return n, m, np.arange(max(n, m)) ** 2 / 2


def _convolved(lines: Any, start: Any, chirp: Any, m: Any) -> Any:
    from scipy.fft import next_fast_len

    n = lines.shape[-1]
    length = next_fast_len(n + m - 1)
    response = np.fft.fft(1 / chirp[abs(np.arange(1 - n, m))], length)
    spectrum = np.fft.fft(lines * (start * chirp[:n]), length)
    return np.fft.ifft(spectrum * response)[..., n - 1 : n - 1 + m] * chirp[:m]


@declare("scipy.signal.czt", composed=True)
def czt(x: Any, m: Any = None, w: Any = None, a: Any = 1 + 0j, *, axis: Any = -1) -> Any:
    lines = np.moveaxis(np.asarray(x), axis, -1)
    n, m, exponents = _counts(lines, m)
    chirp = np.exp(-2j * np.pi * (exponents % m / m)) if w is None else w**exponents
    start = (1.0 * a) ** -np.arange(n)
    return np.moveaxis(_convolved(lines, start, chirp, m), -1, axis)


@declare("scipy.signal.zoom_fft", composed=True)
def zoom_fft(
    x: Any, fn: Any, m: Any = None, *, fs: Any = 2, endpoint: Any = False, axis: Any = -1
) -> Any:
    lines = np.moveaxis(np.asarray(x), axis, -1)
    n, m, exponents = _counts(lines, m)
    if np.size(fn) not in (1, 2):
        raise ValueError("fn must be a scalar or 2-length sequence")
    low, high = fn if np.size(fn) == 2 else (0.0, np.ravel(fn)[0])
    step = (high - low) / (fs * (m - 1 if endpoint else m))
    start = np.exp(-2j * np.pi * low / fs * np.arange(n))
    return np.moveaxis(
        _convolved(lines, start, np.exp(-2j * np.pi * step * exponents), m), -1, axis
    )
