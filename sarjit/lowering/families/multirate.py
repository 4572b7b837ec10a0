"""The functions of `scipy.signal` that design a filter, as set-up code, and then apply it."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option
from sarjit.lowering.families.line_filters import edge_length, extended, sosfilt


def _polyphase(x: Any, taps: Any, up: Any, down: Any, centred: Any = True) -> Any:
    """Filter along the last axis, as if `up - 1` zeros followed each sample."""
    each = -(-len(taps) // up)
    phases = np.pad(taps, (0, each * up - len(taps))).reshape(each, up)
    delay, tail = ((len(taps) - 1) // 2, 0) if centred else (0, len(taps) - up)
    count = -(-(x.shape[-1] * up + tail) // down)
    # Each `up` results take the same taps as the last `up` did, `down` samples further on.
    times, moves = np.arange(up) * down + delay, np.arange(-(-count // up)) * down
    padded = np.pad(x, [(0, 0)] * (x.ndim - 1) + [(each, each + down)])
    samples = padded[..., (times // up + each)[:, None, None] + moves[:, None] - np.arange(each)]
    results = np.sum(samples * phases.T[times % up, None], axis=-1)
    return results.mT.reshape(*x.shape[:-1], up * len(moves))[..., :count].copy()


@declare("scipy.signal.upfirdn", composed=True)
def upfirdn(h: Any, x: Any, up: Any = 1, down: Any = 1, axis: Any = -1) -> Any:
    taps, lines = np.asarray(h), np.moveaxis(np.asarray(x), axis, -1)
    up, down = int(constant(up)), int(constant(down))
    if taps.ndim != 1 or taps.size == 0 or min(up, down) < 1:
        raise ValueError("h must be 1-D with non-zero length, and up and down at least 1")
    taps = taps.astype(np.result_type(taps, lines, np.float32))
    return np.moveaxis(_polyphase(lines, taps, up, down, centred=False), -1, axis)


@declare("scipy.signal.firwin", composed=True)
def low_pass(numtaps: Any, cutoff: Any, *, window: Any = "hamming", fs: Any = None) -> Any:
    """A low-pass filter, whose cutoff may be data. Any other design is set-up."""
    from scipy.signal import get_window

    require_option("np.ndim(cutoff)", np.ndim(cutoff), 0)
    edge = np.float64(cutoff) / (1 if fs is None else fs / 2)
    if edge <= 0 or edge >= 1:
        raise ValueError("the cutoff frequency must be greater than 0 and less than fs/2")
    taps = np.sinc(edge * (np.arange(numtaps) - (numtaps - 1) / 2))
    taps = taps * get_window(window, numtaps, fftbins=False)
    return taps / taps.sum()


@declare("scipy.signal.resample_poly", composed=True)
def resample_poly(x: Any, up: Any, down: Any, axis: Any = 0, window: Any = ("kaiser", 5.0)) -> Any:
    from scipy.signal import firwin

    x, up, down = np.asarray(x), constant(up), constant(down)
    if up != int(up) or down != int(down) or min(up, down) < 1:
        raise ValueError("up and down must be integers of at least 1")
    common = math.gcd(int(up), int(down))
    up, down = int(up) // common, int(down) // common
    if up == down:
        return x.copy()
    if isinstance(window, (list, np.ndarray)):
        taps = np.asarray(window)
    else:
        taps = firwin(20 * max(up, down) + 1, 1 / max(up, down), window=window)
        taps = taps.astype(np.result_type(x.real, 1.0))
    return np.moveaxis(_polyphase(np.moveaxis(x, axis, -1), taps * up, up, down), -1, axis)


@declare("scipy.signal.sosfiltfilt", composed=True)
def sosfiltfilt(sos: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None) -> Any:
    """It runs on one thread."""
    sos, lines = np.atleast_2d(sos), np.moveaxis(np.asarray(x), axis, -1)
    edge = 3 * (2 * len(sos) + 1 - int(min(np.sum(sos[:, 2] == 0), np.sum(sos[:, 5] == 0))))
    gain, n = np.prod(sos[:, :3].sum(1) / sos[:, 3:].sum(1)), lines.shape[-1]
    edge = edge_length(padtype, padlen, edge)
    lines = extended(lines, edge, padtype).astype(np.result_type(lines, gain))
    for _ in range(2):
        # As if the first sample had always been there.
        level = lines[..., :1]
        lines = (sosfilt(sos, lines - level) + gain * level)[..., ::-1]
    return np.moveaxis(lines[..., edge : edge + n], -1, axis)


@declare("scipy.signal.decimate", composed=True)
def decimate(
    x: Any, q: Any, n: Any = None, ftype: Any = "iir", axis: Any = -1, zero_phase: Any = True
) -> Any:
    """Only with zero phase."""
    from scipy.signal import cheby1, firwin

    require_option("zero_phase", zero_phase, True)
    lines, q = np.moveaxis(np.asarray(x), axis, -1), constant(q)
    dtype = np.result_type(lines, 1.0)
    if require_option("ftype", ftype, "iir", "fir") == "fir":
        taps = firwin((20 * q if n is None else n) + 1, 1 / q, window="hamming")
        lines = _polyphase(lines, taps.astype(dtype), 1, q)
    else:
        sos = cheby1(8 if n is None else n, 0.05, 0.8 / q, output="sos")
        lines = sosfiltfilt(sos.astype(dtype), lines)[..., ::q]
    return np.moveaxis(lines, -1, axis)


@declare("scipy.signal.savgol_filter", composed=True)
def savgol_filter(
    x: Any,
    window_length: Any,
    polyorder: Any,
    deriv: Any = 0,
    delta: Any = 1.0,
    axis: Any = -1,
    mode: Any = "interp",
    cval: Any = 0.0,
) -> Any:
    """The mode "interp" needs an odd window."""
    from scipy.ndimage import convolve1d
    from scipy.signal import savgol_coeffs

    lines, width = np.moveaxis(np.asarray(x), axis, -1), constant(window_length)
    half, dtype = width // 2, np.float32 if lines.dtype == np.float32 else np.float64
    if mode not in ("interp", "mirror", "constant", "nearest", "wrap"):
        raise ValueError("mode must be 'mirror', 'constant', 'nearest' 'wrap' or 'interp'.")
    if mode != "interp":
        taps = savgol_coeffs(width, polyorder, deriv) / delta**deriv
        return convolve1d(np.asarray(x, dtype), taps, axis, None, mode, cval)
    require_option("window_length % 2", width % 2, 1)
    if width > lines.shape[-1]:
        raise ValueError("window_length must be less than or equal to the size of x")
    lines = lines.astype(np.float64)
    windows = np.lib.stride_tricks.sliding_window_view(lines, width, axis=-1)
    middle = windows @ (savgol_coeffs(width, polyorder, deriv, use="dot") / delta**deriv)
    powers = np.vander(np.linspace(-1, 1, width), polyorder + 1)
    terms = np.linalg.pinv(powers)
    for _ in range(constant(deriv)):
        slopes = terms * np.arange(polyorder, -1, -1)[:, None] / (max(half, 1) * delta)
        terms = np.roll(slopes, 1, axis=0)
    fitted = powers @ terms
    ends = lines[..., :width] @ fitted[:half].T, lines[..., -width:] @ fitted[half + 1 :].T
    return np.moveaxis(np.concatenate([ends[0], middle, ends[1]], axis=-1), -1, axis).astype(dtype)
