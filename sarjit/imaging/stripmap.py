"""Stripmap focusing: three chains that give one image.

The image has the shape and the precision of the echoes, and lies on `image_grid`. At its true
position a target has the phase -4 pi R0 / wavelength, where R0 is its range of closest approach.

`pad` is the lines and samples of zeros that are added while focusing. By default there are enough
that nothing wraps round. `window` weights the chirp's band, and `doppler_bandwidth` Hz about the
centroid. That is the band that is focused, and by default the PRF.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from sarjit.dispatcher import Kernel, jit
from sarjit.errors import InputError
from sarjit.imaging import geometry
from sarjit.imaging.geometry import Radar, Shape, lead_time, migration, range_bandwidth, sine
from sarjit.imaging.windows import Window, band_weights, table_positions, window_table
from sarjit.signal import interp1d
from sarjit.signal.primitives import fast_length, set_up
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

Pad = tuple[int, int] | None

# At 93% occupancy of the range band, 8 taps broaden a target by up to 4%, and 16 by 1%. It takes
# 24 to keep the low sidelobes of a window to within 0.5 dB.
TAPS, WEIGHTED_TAPS = 16, 24
# The Doppler band fades out over this part of it at each edge. A sudden edge would give the
# filter tails that outlast any padding, and a wider one costs resolution.
FADE = 1 / 64
# A chirp that stops short spills past its band by about the root of its rate. Cutting that off
# raises the sidelobes, so a window keeps this many such roots. Beyond the range band there is only
# noise, but the beam may be wider than the Doppler band, and then a skirt widens the window.
RANGE_SKIRT, DOPPLER_SKIRT = 2.0, 0.2
# Padding for the tails of the azimuth and the range filters, in resolution cells.
TAIL_LINES, TAIL_SAMPLES = 64, 16
# Padding stops at this many times the echoes' own size. A longer filter is cut short instead.
MOST_PADDING = 2
# Under a Hann window, a sinc of n taps is flat to 1% over 1 - TRANSITION / n of its band.
TRANSITION = 3.2
# Padded lengths are multiples of this, which fills vectors and a streaming FFT's lanes.
LENGTH_UNIT = 64


def _half_band(band: float, r: float, p: Radar) -> Any:
    """How far from the centroid the filter reaches. The centroid grows with range frequency."""
    skew = abs(p.doppler) * range_bandwidth(p) / (2 * p.carrier)
    skirt = DOPPLER_SKIRT * np.sqrt(geometry.doppler_rate(r, p))
    return np.minimum(band * (0.5 + FADE) + skew + skirt, p.prf / 2)


def _filter_band(samples: int, p: Radar, band: float) -> Any:
    return 2 * _half_band(band, geometry.closest_range(samples // 2, p), p)


def filter_reach(samples: int, p: Radar, band: float) -> float:
    """How many lines from a pixel the azimuth filter takes echoes from."""
    lines = geometry.line_reach(samples, (0, samples), _filter_band(samples, p, band), p)
    return max(lines) + TAIL_LINES * p.prf / band


@functools.lru_cache(maxsize=256)
def round_length(n: int) -> int:
    """The least length from `n` up that the FFT is quick at."""
    return LENGTH_UNIT * fast_length(math.ceil(n / LENGTH_UNIT))


def _padding(
    shape: Shape, values: tuple[Any, ...], band: float | None, pad: Pad, stolt_taps: int
) -> tuple[int, int]:
    p = geometry.checked(shape, Radar(*values), band)
    if pad is not None:
        if len(pad) != 2 or min(pad) < 0:
            raise InputError(f"pad must be (lines, samples), neither below 0, not {pad}")
        return pad[0], pad[1]
    lines, samples = shape
    band = band or p.prf
    reach, down = _filter_band(samples, p, band), filter_reach(samples, p, band)
    # The range filter sweeps the whole sampled band, so it is somewhat longer than the pulse.
    half_filter = p.sample_rate * min(p.sample_rate / abs(2 * p.chirp_rate), p.pulse_length)
    walk = min(max(geometry.migration_reach(samples, reach, p)), MOST_PADDING * samples)
    across = samples + half_filter + walk + TAIL_SAMPLES
    if stolt_taps:
        # Stolt's mapping interpolates the spectrum, so its passband must hold the swath.
        across = max(across, samples / max(1 - TRANSITION / stolt_taps, 0.5))
    down = lines + min(down, MOST_PADDING * lines)
    return round_length(math.ceil(down)) - lines, round_length(math.ceil(across)) - samples


class _Frame(NamedTuple):
    """The coordinates of a padded raster. What depends on Doppler is a column."""

    p: Radar
    shape: Shape  # of the echoes
    band: float  # Hz, of Doppler
    window: Array | None
    fa: Array  # Hz, absolute Doppler
    fr: Array  # Hz, range frequency
    t: Array  # s, delay
    d: Array  # the migration factor at each Doppler
    d_ref: float  # and at the centroid
    r: Array  # m, range of closest approach, of each column of the image
    r_ref: float  # and of the middle one


def _to_doppler(
    raw: Array, radar: Radar, pad: Pad, window: Window, band: float | None, stolt_taps: int = 0
) -> tuple[Array, _Frame]:
    """The padded echoes as [Doppler, range]."""
    values = geometry.fields(radar)
    pad = set_up(_padding, (raw.shape, values, band, pad, stolt_taps), pad)
    if pad is None:
        raise InputError("pad must be given where the radar depends on the contents of an array")
    s = np.pad(np.fft.fft(raw, len(raw) + pad[0], axis=0), ((0, 0), (0, pad[1])))
    p, (lines, samples) = Radar(*[float(value) for value in values]), s.shape
    fa = geometry.doppler_frequencies(lines, p)[:, None]
    return s, _Frame(
        p,
        raw.shape,
        band=p.prf if band is None else band,
        window=None if window is None else set_up(window_table, (window,)).astype(s.real.dtype),
        fa=fa,
        fr=np.fft.fftfreq(samples, 1 / p.sample_rate),
        t=geometry.chirp_centre_delay(np.arange(samples), p),
        d=migration(fa, p),
        d_ref=migration(p.doppler, p),
        r=geometry.closest_range(np.arange(raw.shape[1]), p),
        r_ref=geometry.closest_range(raw.shape[1] // 2, p),
    )


def _weight(spectrum: Array, fr: Array, f: _Frame) -> None:
    """Apply the window to [Doppler, range frequency], in which a squinted band is skewed."""
    if f.window is not None:
        p, rate = f.p, geometry.doppler_rate(f.r_ref, f.p)
        skirt = RANGE_SKIRT * np.sqrt(abs(p.chirp_rate))
        spectrum *= band_weights(f.window, fr, range_bandwidth(p), skirt)
        offset = f.fa - p.doppler * (1 + fr / p.carrier)
        spectrum *= band_weights(f.window, offset, f.band, DOPPLER_SKIRT * np.sqrt(rate))


def _coupling(f: _Frame) -> Array:
    """What each metre of range takes from the inverse of the chirp rate, in s/Hz."""
    return np.asarray(2 * sine(f.fa, f.p) ** 2 / (C * f.p.carrier * f.d**3))


def _common_migration(f: _Frame) -> Any:
    """How much later than in the centre of the beam an echo from the middle range comes, in s."""
    return 2 * f.r_ref / C * (1 / f.d - 1 / f.d_ref)


def _range_phase(shift: Array, inverse_rate: Array, f: _Frame) -> Any:
    """Compresses a chirp `shift` s early, with the middle range's coupling to the fourth order."""
    cubic = np.pi * f.r_ref * _coupling(f) / (f.p.carrier * f.d**2)
    quartic = -cubic * (5 - f.d**2) / (4 * f.p.carrier * f.d**2)
    linear = 2 * np.pi * shift
    return (((quartic * f.fr + cubic) * f.fr + np.pi * inverse_rate) * f.fr + linear) * f.fr


def _coupling_phase(f: _Frame) -> Any:
    """The mean phase, for each metre from the middle range, that `_range_phase` leaves."""
    spread: Any = 1 / 12
    if f.window is not None:
        spread = np.sum(f.window * table_positions() ** 2) / np.sum(f.window.astype(np.float64))
    return np.pi * _coupling(f) * spread * range_bandwidth(f.p) ** 2


def _image(s: Array, left_over: Any, f: _Frame) -> Array:
    """Compress [Doppler, range] in azimuth, and remove the phase that a chain has `left_over`."""
    p, lines = f.p, f.shape[0]
    first_time = lead_time(p.doppler, f.r_ref, p)
    # The spectrum of a chirp has a phase of 45 degrees, with the sign of its rate.
    start = 2 * np.pi * f.fa * first_time + np.pi / 4 * (1 - np.sign(p.chirp_rate))
    s = s[:, : f.shape[1]]
    s *= np.exp(1j * (4 * np.pi * p.carrier / C * (f.d - 1) * f.r + start - left_over))

    inside = (_half_band(f.band, f.r_ref, p) - abs(f.fa - p.doppler)) / (FADE * f.band)
    gain = np.sin(np.pi / 2 * np.clip(inside, 0, 1)) ** 2
    if len(s) >= (1 + MOST_PADDING) * lines:
        # The filter may outlast the padding. That part of it joins no echo to any pixel.
        reach = abs(lead_time(f.fa, f.r, p) - first_time) * p.prf
        gain = gain * np.clip((len(s) - lines - reach) * (2 / lines), 0, 1)
    s *= gain.astype(s.real.dtype)
    return np.fft.ifft(s, axis=0)[:lines].copy()


@jit
def chirp_scaling(
    raw: Array,
    p: Radar,
    pad: Pad = None,
    window: Window = None,
    doppler_bandwidth: float | None = None,
) -> Array:
    """Focus with phase multiplies alone, which makes this the quickest chain."""
    s, f = _to_doppler(raw, p, pad, window, doppler_bandwidth)
    km = 1 / (1 / f.p.chirp_rate - f.r_ref * _coupling(f))
    stretch = f.d_ref / f.d

    # Give every range the migration of the middle range.
    s *= np.exp(1j * (np.pi * km * (stretch - 1) * (f.t - 2 * f.r_ref / (C * f.d)) ** 2))

    # Compress in range, and remove that common migration.
    s = np.fft.fft(s, axis=1)
    s *= np.exp(1j * _range_phase(_common_migration(f), 1 / (km * stretch), f))
    _weight(s, f.fr, f)
    s = np.fft.ifft(s, axis=1)

    beyond = f.r - f.r_ref
    scaling = 4 * np.pi * km / (C * f.d) ** 2 * (1 - 1 / stretch)
    return _image(s, (scaling * beyond + _coupling_phase(f)) * beyond, f)


@jit
def range_doppler(
    raw: Array,
    p: Radar,
    pad: Pad = None,
    taps: int | None = None,
    window: Window = None,
    doppler_bandwidth: float | None = None,
) -> Array:
    """Focus by resampling each Doppler bin in range, with a sinc of `taps` taps."""
    s, f = _to_doppler(raw, p, pad, window, doppler_bandwidth)
    if taps is None:
        taps = TAPS if window is None else WEIGHTED_TAPS
    # Half of the padding goes first, for the echoes that migrate from before the first sample.
    lead = (s.shape[1] - raw.shape[1]) // 2

    # Compress in range, and remove the migration of the middle range, which a phase does exactly.
    s = np.fft.fft(s, axis=1)
    shift = _common_migration(f) - lead / f.p.sample_rate
    s *= np.exp(1j * _range_phase(shift, 1 / f.p.chirp_rate - f.r_ref * _coupling(f), f))
    _weight(s, f.fr, f)
    s = np.fft.ifft(s, axis=1)

    middle = raw.shape[1] // 2
    columns = np.arange(raw.shape[1], dtype=np.float64) - middle
    s = interp1d(s, f.d_ref / f.d * columns + (middle + lead), taps=taps)
    return _image(s, _coupling_phase(f) * (f.r - f.r_ref), f)


@jit
def omega_k(
    raw: Array,
    p: Radar,
    pad: Pad = None,
    taps: int = TAPS,
    window: Window = None,
    doppler_bandwidth: float | None = None,
) -> Array:
    """Focus by Stolt's mapping, with a sinc of `taps` taps. It holds at any squint."""
    s, f = _to_doppler(raw, p, pad, window, doppler_bandwidth, taps)
    carrier, fr = f.p.carrier, np.fft.fftshift(f.fr)
    along = (carrier * sine(f.fa, f.p)) ** 2

    # Focus the middle range exactly.
    s = np.fft.fftshift(np.fft.fft(s, axis=1), axes=1)
    across = np.sqrt(np.maximum((carrier + fr) ** 2 - along, 0)) - carrier * f.d
    chirp = np.pi * fr**2 / f.p.chirp_rate - 2 * np.pi * fr * f.t[0]
    s *= np.exp(1j * (4 * np.pi * f.r_ref / C * across + chirp))
    _weight(s, fr, f)

    # Each Doppler bin is mapped about its own middle, so a wide beam stays in the sampled band.
    source = np.sqrt((carrier * f.d + fr / f.d_ref) ** 2 + along) - (carrier + fr[0])
    s = interp1d(s, source * (len(fr) / f.p.sample_rate), taps=taps)
    s = np.fft.ifft(np.fft.ifftshift(s, axes=1), axis=1)
    return _image(np.roll(s, raw.shape[1] // 2, axis=1), 0.0, f)


def default_pad(
    chain: Kernel[..., Array], shape: Shape, p: Radar, band: float | None
) -> tuple[int, int]:
    return _padding(shape, geometry.fields(p), band, None, TAPS if chain is omega_k else 0)


STRIPMAP_CHAINS: dict[str, Kernel[..., Array]] = {
    "chirp-scaling": chirp_scaling,
    "range-doppler": range_doppler,
    "omega-k": omega_k,
}
