"""Raw echoes of point targets, pulse by pulse in the time domain.

Only the range to each target and the transmitted chirp are used, so the chains are tested against
something that shares none of their approximations.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging.geometry import Radar, Shape, checked, greatest_doppler
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

# The part of the PRF that a beam fills by default, as most satellites' do.
DOPPLER_OCCUPANCY = 0.8


def simulate(
    shape: Shape,
    radar: Radar,
    targets: Iterable[Sequence[Any]],
    doppler_bandwidth: float | None = None,
    pulse_times: Array | None = None,
    dtype: Any = np.complex64,
) -> Array:
    """The echoes [pulse, sample] that a radar on a straight track records.

    Each target is (time, range) of its closest approach, and optionally a complex amplitude.
    `Grid.position` gives such a pair for a pixel. The beam is uniform, and lights a target while
    its Doppler is within `doppler_bandwidth` about the centroid: by default 0.8 of the PRF. Pulses
    are sent at `pulse_times`, by default evenly from 0.
    """
    p = checked(shape, radar, doppler_bandwidth)
    band = doppler_bandwidth or DOPPLER_OCCUPANCY * p.prf
    times = np.arange(shape[0]) / p.prf if pulse_times is None else np.asarray(pulse_times, float)
    if times.shape != (shape[0],):
        raise InputError(f"pulse_times must have one time for each of the {shape[0]} lines")
    delays = 2 * p.near_range / C + np.arange(shape[1]) / p.sample_rate
    raw = np.zeros(shape, dtype)
    for time, closest, *amplitude in targets:
        ahead = p.velocity * (time - times)
        distance = np.hypot(closest, ahead)
        lit = np.flatnonzero(abs(greatest_doppler(p) * ahead / distance - p.doppler) <= band / 2)
        if len(lit):
            arrival = 2 * distance[lit, None] / C
            span = arrival.min(), arrival.max() + p.pulse_length
            columns = slice(*np.searchsorted(delays, span))
            offset = delays[columns] - arrival - p.pulse_length / 2
            turns = p.chirp_rate / 2 * offset**2 - p.carrier * arrival
            echo = _phasor(turns, raw.dtype) * (abs(offset) <= p.pulse_length / 2)
            raw[lit, columns] += echo * amplitude[0] if amplitude else echo
    return raw


def _phasor(turns: Array, dtype: Any) -> Any:
    angle = (2 * np.pi * (turns - np.rint(turns))).astype(np.finfo(dtype).dtype)
    return np.cos(angle) + 1j * np.sin(angle)
