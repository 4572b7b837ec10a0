"""The spectra of overlapping segments in `scipy.signal`, and the way back from them."""

from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option
from sarjit.lowering.families.reductions import squared_magnitude

_PADDINGS: dict[str, Any] = {"zeros": "constant", "even": "reflect", "constant": "edge"}


def _taper(window: Any, length: Any, longest: Any) -> Any:
    from scipy.signal import get_window

    if length is not None and length < 1:
        raise ValueError("nperseg must be a positive integer")
    if isinstance(window, (str, tuple)):
        return get_window(window, min(256 if length is None else int(length), longest))
    taper = np.asarray(window)
    if taper.ndim != 1 or len(taper) > longest or (length is not None and length != len(taper)):
        raise ValueError("the window must be a vector of nperseg, and no longer than the signal")
    return taper


def _hop(length: Any, overlap: Any) -> Any:
    overlap = length // 2 if overlap is None else int(constant(overlap))
    if overlap >= length:
        raise ValueError("noverlap must be less than nperseg.")
    return length - overlap


def _gain(taper: Any, fs: Any, scaling: Any, density: str) -> Any:
    """What a spectrum is divided by. `density` is the caller's name for that scaling."""
    if scaling not in ("spectrum", density):
        raise ValueError(f"scaling must be 'spectrum' or '{density}'")
    return abs(taper.sum()) if scaling == "spectrum" else np.sqrt(fs * np.sum(taper * taper))


def _spectra(lines: Any, taper: Any, hop: Any, nfft: Any, trend: Any, onesided: Any) -> Any:
    """The frequencies in cycles per sample, and a row for each segment."""
    from scipy.signal import detrend

    nfft = len(taper) if nfft is None else int(constant(nfft))
    if nfft < len(taper):
        raise ValueError("nfft must be greater than or equal to nperseg.")
    lines = lines.astype(np.result_type(lines, np.float32))
    segments = np.lib.stride_tricks.sliding_window_view(lines, len(taper), axis=-1)[..., ::hop, :]
    require_option("callable(detrend)", callable(trend), False)
    segments = (detrend(segments, type=trend) if trend else segments) * taper.astype(
        lines.real.dtype
    )
    if constant(onesided) and not np.iscomplexobj(lines):
        return np.fft.rfftfreq(nfft), np.fft.rfft(segments, nfft)
    return np.fft.fftfreq(nfft), np.fft.fft(segments, nfft)


def _sides(frequencies: Any, dtype: Any) -> Any:
    """Half a spectrum, which has no negative frequencies, counts the bins that it lacks too."""
    doubled = (frequencies > 0) & ~np.isclose(frequencies, 0.5, 1e-12, 0) & (frequencies[-1] > 0)
    return (1 + doubled).astype(dtype)


def _power(frequencies: Any, spectra: Any) -> Any:
    return squared_magnitude(spectra) * _sides(frequencies, spectra.real.dtype)


def _by_time(spectra: Any, axis: Any) -> Any:
    """Frequency in place of the signal's axis, and time last."""
    return np.moveaxis(spectra, -1, axis % (spectra.ndim - 1))


@declare("scipy.signal.stft", composed=True)
def stft(
    x: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = 256,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = False,
    return_onesided: Any = True,
    boundary: Any = "zeros",
    padded: Any = True,
    axis: Any = -1,
    scaling: Any = "spectrum",
) -> Any:
    """Not the boundary "odd"."""
    lines = np.moveaxis(np.asarray(x), axis, -1)
    taper, others = _taper(window, nperseg, lines.shape[-1]), [(0, 0)] * (lines.ndim - 1)
    length, hop = len(taper), _hop(len(taper), noverlap)
    if boundary not in (None, "odd", *_PADDINGS):
        raise ValueError("Unknown boundary option")
    if require_option("boundary", boundary, None, *_PADDINGS):
        lines = np.pad(lines, [*others, (length // 2, length // 2)], _PADDINGS[boundary])
    if constant(padded):
        lines = np.pad(lines, [*others, (0, (length - lines.shape[-1]) % hop % length)])
    taper = taper / _gain(taper, fs, scaling, "psd")
    frequencies, spectra = _spectra(lines, taper, hop, nfft, detrend, return_onesided)
    times = np.arange(spectra.shape[-2]) * hop + (0 if boundary else length / 2)
    return frequencies * fs, times / fs, _by_time(spectra, axis)


@declare("scipy.signal.spectrogram", composed=True)
def spectrogram(
    x: Any,
    fs: Any = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
    mode: Any = "psd",
) -> Any:
    """Not the mode "phase"."""
    if mode not in ("psd", "complex", "magnitude", "angle", "phase"):
        raise ValueError("unknown value for mode")
    lines = np.moveaxis(np.asarray(x), axis, -1)
    taper = _taper(window, nperseg, lines.shape[-1])
    hop = _hop(len(taper), len(taper) // 8 if noverlap is None else noverlap)
    taper = taper / _gain(taper, fs, scaling, "density")
    frequencies, spectra = _spectra(lines, taper, hop, nfft, detrend, return_onesided)
    if require_option("mode", mode, "psd", "complex", "magnitude", "angle") == "psd":
        spectra = _power(frequencies, spectra)
    elif mode != "complex":
        spectra = abs(spectra) if mode == "magnitude" else np.angle(spectra)
    times = np.arange(spectra.shape[-2]) * hop + len(taper) / 2
    return frequencies * fs, times / fs, _by_time(spectra, axis)


@declare("scipy.signal.welch", composed=True)
def welch(
    x: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
    average: Any = "mean",
) -> Any:
    lines = np.moveaxis(np.asarray(x), axis, -1)
    taper = _taper(window, nperseg, lines.shape[-1])
    taper, hop = taper / _gain(taper, fs, scaling, "density"), _hop(len(taper), noverlap)
    frequencies, spectra = _spectra(lines, taper, hop, nfft, detrend, return_onesided)
    powers = _power(frequencies, spectra)
    if require_option("average", average, "mean", "median") == "mean":
        return frequencies * fs, np.moveaxis(powers.mean(axis=-2), -1, axis)
    # The median of so many exponential samples, over their mean.
    half = (powers.shape[-2] + 1) // 2
    bias = np.sum(1 / np.arange(half, 2 * half))
    return frequencies * fs, np.moveaxis(np.median(powers, -2) / float(bias), -1, axis)


@declare("scipy.signal.csd", composed=True, set_up_first=True)
def csd(
    x: Any,
    y: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    detrend: Any = "constant",
    return_onesided: Any = True,
    scaling: Any = "density",
    axis: Any = -1,
) -> Any:
    """Of signals of one shape."""
    require_option("np.shape(y)", np.shape(y), np.shape(x))
    lines = np.moveaxis(np.stack([x, y]), axis % np.ndim(x) + 1, -1)
    taper = _taper(window, nperseg, lines.shape[-1])
    taper, hop = taper / _gain(taper, fs, scaling, "density"), _hop(len(taper), noverlap)
    frequencies, (a, b) = _spectra(lines, taper, hop, nfft, detrend, return_onesided)
    products = np.mean(a.conj() * b, axis=-2) * _sides(frequencies, a.real.dtype)
    return frequencies * fs, np.moveaxis(products, -1, axis)


@declare("scipy.signal.periodogram", composed=True)
def periodogram(
    x: Any, fs: Any = 1.0, window: Any = "boxcar", nfft: Any = None, *rest: Any, **options: Any
) -> Any:
    """Takes the options of `welch` from `detrend` on."""
    axis = rest[3] if len(rest) > 3 else options.get("axis", -1)
    x = np.moveaxis(np.moveaxis(np.asarray(x), axis, 0)[:nfft], 0, axis)
    return welch(
        x, fs, "boxcar" if window is None else window, x.shape[axis], 0, nfft, *rest, **options
    )


def overlap_added(segments: Any, hop: Any) -> Any:
    *others, count, length = segments.shape
    parts = -(-length // hop)
    rows = np.zeros((*others, count + parts - 1, hop), segments.dtype)
    segments = np.pad(segments, [(0, 0)] * (len(others) + 1) + [(0, -length % hop)])
    pieces = segments.reshape(*others, count, parts, hop)
    for k in range(parts):
        rows[..., k : k + count, :] += pieces[..., k, :]
    return rows.reshape(*others, -1)[..., : length + (count - 1) * hop]


@declare("scipy.signal.istft", composed=True)
def istft(
    Zxx: Any,
    fs: Any = 1.0,
    window: Any = "hann",
    nperseg: Any = None,
    noverlap: Any = None,
    nfft: Any = None,
    input_onesided: Any = True,
    boundary: Any = True,
    *,
    scaling: Any = "spectrum",
) -> Any:
    """Frequency and time are the last two axes."""
    spectra, onesided = np.asarray(Zxx).mT + 0j, constant(input_onesided)
    whole = 2 * (spectra.shape[-1] - 1) if onesided else spectra.shape[-1]
    length = whole if nperseg is None else int(constant(nperseg))
    if nfft is None:
        nfft = length if onesided and length == whole + 1 else whole
    taper, hop = _taper(window, length, length), _hop(length, noverlap)
    if nfft < length:
        raise ValueError("nfft must be greater than or equal to nperseg.")
    segments = (np.fft.irfft if onesided else np.fft.ifft)(spectra, nfft)[..., :length]
    real = segments.real.dtype
    x = overlap_added(segments * (taper * _gain(taper, fs, scaling, "psd")).astype(real), hop)
    cover = overlap_added(np.broadcast_to((taper**2).astype(real), segments.shape[-2:]), hop)
    x = x / np.where(cover > 1e-10, cover, 1)
    x = x[..., length // 2 : -(length // 2)] if constant(boundary) else x
    return np.arange(len(x)) / fs, x
