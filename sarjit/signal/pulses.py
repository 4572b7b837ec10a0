"""Pulse compression and its weighting."""

from typing import Any

import numpy as np

from sarjit.signal.primitives import blockwise, fast_length, zero_padded
from sarjit.typing import Array


def matched_filter(data: Any, replica: Any, axis: int = -1, circular: bool = False) -> Any:
    """Correlate each line with a pulse: y[k] is the sum of data[k + m] * conj(replica[m]).

    An echo peaks at the sample where it starts. Beyond the end the samples are zero, unless
    `circular`, which wraps them round and needs no padding. The result is complex, in the shape
    and the precision of `data`.
    """
    lines, replica = np.moveaxis(np.asarray(data), axis, -1), np.asarray(replica)
    n = lines.shape[-1]
    if replica.ndim != 1 or len(replica) == 0:
        raise ValueError("replica must be one line of samples")
    if circular and len(replica) > n:
        raise ValueError("a circular filter needs a replica no longer than the line")
    length = n if circular else fast_length(n + min(len(replica), n) - 1)
    response = np.fft.fft(replica[:n].astype(np.complex128), length).conj() * length

    def filtered(lines: Array) -> Any:
        # NumPy's FFT is vectorised, and in single precision, only if it scales and need not pad.
        padded = zero_padded(lines, [(0, 0)] * (lines.ndim - 1) + [(0, length - n)])
        spectrum = np.fft.fft(padded, norm="forward")
        spectrum *= response.astype(spectrum.dtype)
        return np.fft.ifft(spectrum)[..., :n]

    return np.moveaxis(blockwise(filtered, lines) if lines.ndim > 1 else filtered(lines), -1, axis)


def dechirp(
    data: Any, chirp_rate: float, sample_rate: float, axis: int = -1, centre: float | None = None
) -> Any:
    """Multiply each line by exp(-j pi chirp_rate t**2), which turns an echo into a tone.

    `chirp_rate` is in Hz/s and signed. t is zero at the sample `centre`, by default n // 2. An
    echo centred a time T later comes out at the frequency -chirp_rate * T.
    """
    lines = np.moveaxis(np.asarray(data), axis, -1)
    n = lines.shape[-1]
    t = (np.arange(n) - (n // 2 if centre is None else centre)) / sample_rate
    reference = np.exp(-1j * np.pi * chirp_rate * t**2).astype(np.result_type(lines, 1j))
    return np.moveaxis(lines * reference, -1, axis)


def taylor(n: int, nbar: int = 4, sidelobe_level: float = 30.0) -> Any:
    """A symmetric Taylor window of `n` samples, scaled to 1 at its centre.

    About `nbar` sidelobes next to the main lobe lie `sidelobe_level` dB below it.
    """
    if n < 0 or nbar < 1 or not sidelobe_level > 0:
        raise ValueError("taylor needs n >= 0, nbar >= 1 and a positive sidelobe_level in dB")
    spread = (np.arccosh(10 ** (sidelobe_level / 20)) / np.pi) ** 2
    m = np.arange(1.0, nbar)
    squared_zeros = nbar**2 * (spread + (m - 0.5) ** 2) / (spread + (nbar - 0.5) ** 2)
    harmonic = m[:, None]
    uniform = np.where(harmonic == m, 1.0, 1 - harmonic**2 / m**2)
    # Twice the pattern at each whole bin, whose zeros are moved from those of a uniform aperture.
    amplitudes = (2 * (m % 2) - 1) * np.prod((1 - harmonic**2 / squared_zeros) / uniform, axis=1)
    x = (np.arange(n) - (n - 1) / 2) / max(n, 1)
    window = 1 + np.sum(amplitudes[:, None] * np.cos(2 * np.pi * harmonic * x), axis=0)
    return window / (1 + np.sum(amplitudes))
