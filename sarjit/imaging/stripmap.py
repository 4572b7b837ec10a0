"""Stripmap focusing.

Rasters are [azimuth, range]. At delay t, a target at range R returns
exp(-4j pi R / wavelength) * exp(1j pi chirp_rate (t - 2R/c - pulse_length/2)**2).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sarjit.dispatcher import jit

C = 299792458.0  # m/s

Array = NDArray[Any]


class Radar(NamedTuple):
    carrier: float  # Hz
    sample_rate: float  # Hz
    prf: float  # Hz
    chirp_rate: float  # Hz/s, signed
    pulse_length: float  # s
    near_range: float  # m, c/2 times the delay of the first sample
    velocity: float  # m/s, effective
    doppler: float  # Hz, absolute centroid


def doppler_frequencies(lines: int, p: Radar) -> Array:
    """The absolute frequency of each azimuth bin: its alias nearest to the centroid."""
    return (
        p.doppler + (np.fft.fftfreq(lines, 1 / p.prf) - p.doppler + p.prf / 2) % p.prf - p.prf / 2
    )


def chirp_centre_delays(samples: int, p: Radar) -> Array:
    """For each column, the two-way delay of a target whose chirp is centred there."""
    return 2 * p.near_range / C - p.pulse_length / 2 + np.arange(samples) / p.sample_rate


def migration(doppler: Array | float, p: Radar) -> Array:
    """The range of closest approach over the range at which a target has this Doppler."""
    return np.sqrt(1 - (C * doppler / (2 * p.velocity * p.carrier)) ** 2)


@jit
def chirp_scaling(raw: Array, p: Radar) -> Array:
    """Focus echoes into a complex image of the same shape and precision.

    A target at the middle range lands on the line, and the column, where its echo is centred as it
    crosses the centre of the beam. Nothing is padded or weighted, so partial apertures wrap around
    the edges.
    """
    lines, samples = raw.shape
    fa = doppler_frequencies(lines, p)[:, None]
    fr = np.fft.fftfreq(samples, 1 / p.sample_rate)
    t = chirp_centre_delays(samples, p)
    d, d_ref = migration(fa, p), migration(p.doppler, p)
    r = t * C / 2 * d_ref
    r_ref = r[samples // 2]
    coupling = C * r_ref * fa**2 / (2 * p.velocity**2 * p.carrier**3 * d**3)
    km = p.chirp_rate / (1 - p.chirp_rate * coupling)

    # Give every range the migration of the reference range.
    s = np.fft.fft(raw, axis=0)
    s *= np.exp(1j * np.pi * km * (d_ref / d - 1) * (t - 2 * r_ref / (C * d)) ** 2)

    # Compress in range, and remove that common migration.
    s = np.fft.fft(s, axis=1)
    s *= np.exp(1j * np.pi * (d / (km * d_ref) * fr**2 + 4 / C * (1 / d - 1 / d_ref) * r_ref * fr))
    s = np.fft.ifft(s, axis=1)

    # Compress in azimuth, and remove the phase that the scaling left.
    residual = 4 * np.pi * km / C**2 * (1 - d / d_ref) * ((r - r_ref) / d) ** 2
    beam_delay = -C * r_ref * p.doppler / (2 * p.carrier * p.velocity**2 * d_ref)
    s *= np.exp(1j * (4 * np.pi * p.carrier / C * r * d - residual - 2 * np.pi * fa * beam_delay))
    return np.fft.ifft(s, axis=0)
