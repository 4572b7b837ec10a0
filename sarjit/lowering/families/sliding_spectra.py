"""The methods of SciPy's `ShortTimeFFT`. Slice `p` has its middle at the sample `p * hop`."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option
from sarjit.lowering.families.reductions import squared_magnitude
from sarjit.lowering.families.spectra import overlap_added

_PADDINGS: dict[str, Any] = {"zeros": "constant", "edge": "edge", "even": "reflect"}


def _turn(transform: Any) -> Any:
    """How far a slice is rolled back before its FFT."""
    shift = transform.phase_shift
    return 0 if shift is None else constant((shift + transform.m_num_mid) % transform.m_num)


def _gains(transform: Any) -> Any:
    """Of the bins of half a spectrum."""
    bins, mfft = np.arange(transform.mfft // 2 + 1), transform.mfft
    gain = math.sqrt(2) if transform.scaling == "psd" else 2.0
    return np.where((bins > 0) & (2 * bins < mfft), gain, 1)


@declare("scipy.signal.ShortTimeFFT.stft", composed=True, spelling="")
def stft(
    transform: Any, x: Any, p0: Any = None, p1: Any = None, *, padding: Any = "zeros",
    axis: Any = -1,
) -> Any:  # fmt: skip
    """Of a transform that the caller or set-up has made. Not the padding "odd"."""
    lines, mode = np.moveaxis(np.asarray(x), axis, -1), transform.fft_mode
    n, length, hop = lines.shape[-1], len(transform.win), constant(transform.hop)
    if mode.startswith("onesided") and np.iscomplexobj(lines):
        raise ValueError("complex samples need the fft_mode 'twosided' or 'centered'")
    first, end = transform.p_range(n, p0, p1)
    # As in SciPy, a hop more is taken than the slices need, which a reflection can bring in.
    start = constant(first) * hop - length // 2
    stop = start + constant(end - first) * hop + length
    widths = [(0, 0)] * (lines.ndim - 1) + [(max(-start, 0), max(stop - n, 0))]
    padding = _PADDINGS[require_option("padding", padding, *_PADDINGS)]
    lines = np.pad(lines[..., max(start, 0) : stop], widths, padding)
    slices = np.lib.stride_tricks.sliding_window_view(lines, length, axis=-1)[..., :-1:hop, :]
    widths = [(0, 0)] * lines.ndim + [(0, transform.mfft - length)]
    slices = np.roll(np.pad(slices * transform.win.conj(), widths), -_turn(transform), -1)
    spectra = np.fft.rfft(slices) if mode.startswith("onesided") else np.fft.fft(slices)
    if mode == "centered":
        spectra = np.fft.fftshift(spectra, -1)
    if mode == "onesided2X":
        spectra = spectra * _gains(transform)
    return np.moveaxis(spectra.astype(complex), -1, axis % lines.ndim)


@declare("scipy.signal.ShortTimeFFT.spectrogram", composed=True, spelling="")
def spectrogram(
    transform: Any, x: Any, y: Any = None, *, p0: Any = None, p1: Any = None,
    padding: Any = "zeros", axis: Any = -1,
) -> Any:  # fmt: skip
    spectra = stft(transform, x, p0, p1, padding=padding, axis=axis)
    if y is None:
        return squared_magnitude(spectra)
    return spectra * stft(transform, y, p0, p1, padding=padding, axis=axis).conj()


@declare("scipy.signal.ShortTimeFFT.istft", composed=True, spelling="")
def istft(transform: Any, S: Any, k0: Any = 0, k1: Any = None) -> Any:
    """Frequency and time are the last two axes."""
    spectra, mode, length = np.asarray(S).mT, transform.fft_mode, len(transform.win)
    if spectra.shape[-1] != transform.f_pts:
        raise ValueError("S must have a row for each frequency")
    if mode == "centered":
        spectra = np.fft.ifftshift(spectra, -1)
    if mode == "onesided2X":
        spectra = spectra / _gains(transform)
    slices = (np.fft.irfft if mode.startswith("onesided") else np.fft.ifft)(spectra, transform.mfft)
    slices = np.roll(slices, _turn(transform), -1)[..., :length] * transform.dual_win
    x, origin = overlap_added(slices, constant(transform.hop)), transform.k_min
    stop = x.shape[-1] if k1 is None else k1 - origin
    if not (0 <= k0 - origin <= stop - (length + 1) // 2 and stop <= x.shape[-1]):
        raise ValueError("k0 and k1 must lie within the slices, and half a window apart")
    return x[..., k0 - origin : stop]
