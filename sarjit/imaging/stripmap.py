"""Stripmap focusing.

Rasters are [azimuth, range]. At delay t, a target at range R returns
exp(-4j pi R / wavelength) * exp(1j pi chirp_rate (t - 2R/c - pulse_length/2)**2).

Each chain gives a complex image of the same shape and precision. A target at the middle range lands
on the line, and the column, where its echo is centred as it crosses the centre of the beam. `pad`
adds lines and samples of zeros while focusing; without it, partial apertures wrap round the edges.
"""

from typing import NamedTuple

import numpy as np

from sarjit.dispatcher import jit
from sarjit.signal import interp1d, stolt_interp
from sarjit.signal.primitives import Array
from sarjit.signal.resampling import SPEED_OF_LIGHT as C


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


def coupled_chirp_rate(doppler: Array | float, r: Array | float, p: Radar) -> Array:
    """The rate of the range chirp at this Doppler, for a target at the range `r`."""
    coupling = C * r * doppler**2 / (2 * p.velocity**2 * p.carrier**3 * migration(doppler, p) ** 3)
    return np.asarray(p.chirp_rate / (1 - p.chirp_rate * coupling))


class _Axes(NamedTuple):
    """The coordinates of a padded raster, and of the middle of its echoes."""

    fa: Array  # Hz, absolute Doppler, as a column
    fr: Array  # Hz, range frequency
    t: Array  # s, delay
    r: Array  # m, range of closest approach
    r_ref: Array
    d_ref: Array
    beam_phase: Array  # rad, for each row: moves a target to where it crosses the beam's centre


def _padded(raw: Array, p: Radar, pad: tuple[int, int]) -> tuple[Array, _Axes]:
    padded = np.pad(raw, ((0, pad[0]), (0, pad[1])))
    lines, samples = padded.shape
    fa = doppler_frequencies(lines, p)[:, None]
    t = chirp_centre_delays(samples, p)
    d_ref = migration(p.doppler, p)
    r = t * C / 2 * d_ref
    r_ref = r[raw.shape[1] // 2]
    beam_delay = -C * r_ref * p.doppler / (2 * p.carrier * p.velocity**2 * d_ref)
    fr = np.fft.fftfreq(samples, 1 / p.sample_rate)
    return padded, _Axes(fa, fr, t, r, r_ref, d_ref, -2 * np.pi * fa * beam_delay)


def _image(s: Array, raw: Array) -> Array:
    """The range-Doppler raster `s` as an image, without its padding."""
    return np.fft.ifft(s, axis=0)[: raw.shape[0], : raw.shape[1]].copy()


@jit
def chirp_scaling(raw: Array, p: Radar, pad: tuple[int, int] = (0, 0)) -> Array:
    """Focus with phase multiplies alone, which makes this the quickest chain."""
    s, (fa, fr, t, r, r_ref, d_ref, beam_phase) = _padded(raw, p, pad)
    d, km = migration(fa, p), coupled_chirp_rate(fa, r_ref, p)

    # Give every range the migration of the reference range.
    s = np.fft.fft(s, axis=0)
    s *= np.exp(1j * np.pi * km * (d_ref / d - 1) * (t - 2 * r_ref / (C * d)) ** 2)

    # Compress in range, and remove that common migration.
    s = np.fft.fft(s, axis=1)
    s *= np.exp(
        1j * (np.pi * d / (km * d_ref) * fr + 4 * np.pi / C * (1 / d - 1 / d_ref) * r_ref) * fr
    )
    s = np.fft.ifft(s, axis=1)

    # Compress in azimuth, and remove the phase that the scaling left.
    residual = 4 * np.pi * km / (C * d) ** 2 * (1 - d / d_ref) * (r - r_ref) ** 2
    s *= np.exp(1j * (4 * np.pi * p.carrier / C * r * d - residual + beam_phase))
    return _image(s, raw)


@jit
def range_doppler(raw: Array, p: Radar, pad: tuple[int, int] = (0, 0), taps: int = 8) -> Array:
    """Focus by resampling each Doppler bin in range, with a sinc of `taps` taps."""
    s, (fa, fr, t, r, r_ref, _, beam_phase) = _padded(raw, p, pad)
    d = migration(fa, p)

    s = np.fft.fft(np.fft.fft(s, axis=0), axis=1)
    s *= np.exp(1j * np.pi * fr**2 / coupled_chirp_rate(p.doppler, r_ref, p))
    s = np.fft.ifft(s, axis=1)
    s = interp1d(s, 2 * p.sample_rate / (C * d) * r - t[0] * p.sample_rate, taps=taps)
    s *= np.exp(1j * (4 * np.pi * p.carrier / C * r * d + beam_phase))
    return _image(s, raw)


@jit
def omega_k(raw: Array, p: Radar, pad: tuple[int, int] = (0, 0), taps: int = 8) -> Array:
    """Focus by Stolt's mapping, with a sinc of `taps` taps. It holds at any squint."""
    s, (fa, fr, t, _, r_ref, _, beam_phase) = _padded(raw, p, pad)
    fr = np.fft.fftshift(fr)
    along_track = C * fa / (2 * p.velocity)

    s = np.fft.fftshift(np.fft.fft2(s), axes=1)
    bulk = 4 * np.pi * r_ref / C * np.sqrt((p.carrier + fr) ** 2 - along_track**2)
    chirp = np.pi * fr**2 / p.chirp_rate - 2 * np.pi * fr * t[0]
    s *= np.exp(1j * (bulk + chirp + beam_phase))
    s = stolt_interp(s, fa, fr, p.carrier, p.velocity, p.doppler, taps)
    s = np.fft.ifft(np.fft.ifftshift(s, axes=1), axis=1)
    return _image(np.roll(s, raw.shape[1] // 2, axis=1), raw)
