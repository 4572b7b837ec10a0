"""Echoes from uneven pulse times, put on an even grid.

A changed PRF, a dithered one and missing pulses are one case: each even line is the best linear
estimate from the pulses nearest to it, for a band about the absolute Doppler centroid.
"""

from typing import Any

import numpy as np

from sarjit.dispatcher import jit
from sarjit.errors import InputError
from sarjit.imaging import geometry
from sarjit.imaging.estimation import pulse_pairs
from sarjit.imaging.geometry import Radar
from sarjit.typing import Array

# Pulses count as even if none is further from its place than turns the band's edge by this, in rad.
HARMLESS_PHASE = 0.01
TAPS = 16
# The band that is kept, as a part of the local PRF, and the noise that is assumed beside it. More
# band or less noise would be more exact between even pulses, and would amplify noise in a gap.
OCCUPANCY, NOISE = 0.85, 1e-3
# The even grid may have this many times more, or fewer, lines than there are pulses.
MOST_STRETCH = 4.0
# Centroids up to this many PRFs from zero are tried, at this many to each PRF.
MOST_AMBIGUITIES, TRIALS_PER_PRF = 32, 32


def elapsed(pulse_times: Any, lines: int, p: Radar) -> Array:
    """The times from the first pulse, once they are known to suit the radar."""
    times = np.asarray(pulse_times, float)
    if times.shape != (lines,) or not np.isfinite(times).all():
        raise InputError(f"pulse_times must be one finite time for each of the {lines} lines")
    times = times - times[0]
    if (backward := np.flatnonzero(np.diff(times) <= 0)).size:
        raise InputError(f"pulse_times must increase, but do not at line {backward[0] + 1}")
    rate = (lines - 1) / times[-1]
    if not 1 / MOST_STRETCH <= rate / p.prf <= MOST_STRETCH:
        raise InputError(
            f"pulse_times give {rate:g} pulses a second, but prf is {p.prf:g} Hz: "
            "they are in other units than seconds, or hold a gap at which to split the echoes"
        )
    return np.asarray(times)


def are_even(times: Array, p: Radar) -> bool:
    highest = abs(p.doppler or 0.0) + p.prf / 2
    error = abs(times - np.arange(len(times)) / p.prf).max()
    return bool(2 * np.pi * highest * error <= HARMLESS_PHASE)


def uneven_doppler(raw: Any, times: Array, p: Radar, near: float | None = None) -> float:
    """The centroid that best explains the phase from each pulse to the next.

    It is within half a PRF of `near`. Without that, uneven intervals tell something of the PRF
    ambiguity, and where they tell little, it matters little to the resampling.
    """
    lines, products, _ = pulse_pairs(raw)
    intervals = np.diff(times)[lines]
    reach = min(MOST_AMBIGUITIES * p.prf, geometry.greatest_doppler(p) / 2)
    best, reach = (0.0, reach) if near is None else (near, p.prf / 2)
    step = p.prf / TRIALS_PER_PRF
    for _ in range(2):
        trials = best + np.arange(-reach, reach + step / 2, step)
        best = max(trials, key=lambda f: (products @ np.exp(-2j * np.pi * f * intervals)).real)
        reach, step = step, step / TRIALS_PER_PRF
    return float(best)


@jit
def _mix(raw: Array, first: Array, weights: Array, offset: Array) -> Array:
    out = weights[:, :1] * raw[first] - offset[:, None]
    for k in range(1, weights.shape[1]):
        out += weights[:, k : k + 1] * raw[first + k]
    return np.asarray(out)


def resample_pulses(
    raw: Array, pulse_times: Any, radar: Radar, bias: complex = 0j, gain: Array | None = None
) -> Array:
    """The echoes that pulses sent evenly at `radar.prf`, from the first pulse's time, would give.

    `radar.doppler` must be the absolute centroid. `bias` is first taken from each sample, and each
    line then multiplied by its `gain`. Lines within a long gap are zero.
    """
    p = geometry.checked(raw.shape, radar)
    times = elapsed(pulse_times, raw.shape[0], p)
    wanted = np.arange(int(times[-1] * p.prf + 1e-3) + 1) / p.prf
    taps = min(TAPS, len(times))
    first = np.clip(np.searchsorted(times, wanted) - taps // 2, 0, len(times) - taps)
    pulses = first[:, None] + np.arange(taps)
    lags = times[pulses] - wanted[:, None]
    # Intervals that skip a pulse leave the band as it was.
    intervals = np.diff(lags)
    usual = intervals < 1.5 * np.median(intervals, axis=1, keepdims=True)
    local = 1 / np.mean(intervals, axis=1, where=usual, keepdims=True)
    band, kept = OCCUPANCY * local, np.minimum(OCCUPANCY * local, p.prf)
    between = np.sinc(band[..., None] * (lags[:, :, None] - lags[:, None])) + NOISE * np.eye(taps)
    # Where the pulses are faster than the grid, what it would alias is left out.
    towards = kept / band * np.sinc(kept * lags)
    weights = np.linalg.solve(between, towards[..., None])[..., 0]
    # A line that is at a pulse's time is that pulse.
    hit = (abs(lags) * p.prf < 1e-6) & (kept == band)
    weights = np.where(hit.any(axis=1, keepdims=True), hit, weights)
    weights = weights * (abs(lags).min(axis=1, keepdims=True) * local < taps / 2)
    weights = weights * np.exp(-2j * np.pi * p.doppler * lags)
    if gain is not None:
        weights *= gain[pulses]
    dtype = np.result_type(raw.dtype, np.complex64)
    return _mix(raw, first, weights.astype(dtype), (bias * weights.sum(axis=1)).astype(dtype))
