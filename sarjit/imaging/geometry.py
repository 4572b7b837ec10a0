"""The stripmap radar, the grid of its image, and how far a target's echoes reach from its pixel.

Rasters are [azimuth, range]. At delay t, a target at range R returns
exp(-4j pi R / wavelength) * exp(1j pi chirp_rate (t - 2R/c - pulse_length/2)**2).
"""

import math
import numbers
from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

Shape = tuple[int, ...]

# Below these, in Hz, a value was surely given in MHz or GHz.
LOWEST_CARRIER, LOWEST_SAMPLE_RATE = 1e6, 1e4
# A slow platform has Doppler bins that no target can reach. Their sines are held to this.
WIDEST_SINE = 0.99


class Radar(NamedTuple):
    carrier: float  # Hz
    sample_rate: float  # Hz
    prf: float  # Hz
    chirp_rate: float  # Hz/s, signed
    pulse_length: float  # s
    near_range: float  # m, c/2 times the delay of the first sample
    velocity: float  # m/s, effective
    doppler: Any = None  # Hz, absolute centroid; None until it has been estimated


class Grid(NamedTuple):
    """Where the pixels of a stripmap image are, by a target's closest approach."""

    first_time: float  # s after the first pulse, of line 0
    line_interval: float  # s
    first_range: float  # m, of column 0
    range_spacing: float  # m
    azimuth_spacing: float  # m, at the effective velocity
    squint: float  # rad, positive when the beam looks ahead
    valid_lines: tuple[int, int]  # start and stop of the pixels whose whole echo was recorded
    valid_columns: tuple[int, int]

    @property
    def valid(self) -> tuple[slice, slice]:
        """The index of the fully focused region, which may be empty."""
        return slice(*self.valid_lines), slice(*self.valid_columns)

    def position(self, line: Any, column: Any) -> tuple[Any, Any]:
        """The time and the range of closest approach of a pixel."""
        time = self.first_time + line * self.line_interval
        return time, self.first_range + column * self.range_spacing

    def pixel(self, time: Any, distance: Any) -> tuple[Any, Any]:
        """The line and the column of a target that is closest at this time and range."""
        line = (time - self.first_time) / self.line_interval
        return line, (distance - self.first_range) / self.range_spacing


def fields(p: Radar) -> tuple[Any, ...]:
    """The values of a `Radar`, or of any record with its attributes."""
    pulse = p.chirp_rate, p.pulse_length
    return (p.carrier, p.sample_rate, p.prf, *pulse, p.near_range, p.velocity, p.doppler)


def check_radar(radar: Radar) -> None:
    """Raise an InputError that names any value which no radar can have. `doppler` may be None."""
    for name, value in zip(Radar._fields, fields(radar), strict=True):
        if name == "doppler" and value is None:
            continue
        if not (isinstance(np.asarray(value)[()], numbers.Real) and math.isfinite(value)):
            raise InputError(f"{name} must be a finite number, not {value!r}")
        if value <= 0 and name not in ("chirp_rate", "doppler"):
            raise InputError(f"{name} must be positive, not {value:g}")
    p = Radar(*(float(value or 0) for value in fields(radar)))
    band, greatest = range_bandwidth(p), greatest_doppler(p)
    pulse = f"chirp_rate {p.chirp_rate:g} Hz/s and pulse_length {p.pulse_length:g} s"
    if p.carrier < LOWEST_CARRIER:
        fault = f"carrier {p.carrier:g} Hz is too low for a radar"
    elif p.sample_rate < max(LOWEST_SAMPLE_RATE, p.prf):
        fault = f"sample_rate {p.sample_rate:g} Hz is too low for a prf of {p.prf:g} Hz"
    elif p.pulse_length * p.prf > 1:
        fault = f"pulse_length {p.pulse_length:g} s does not fit in a pulse at prf {p.prf:g} Hz"
    elif band * p.pulse_length < 1:
        fault = f"{pulse} make no chirp: their time-bandwidth product is below 1"
    elif band > p.sample_rate * (1 + 1e-6):
        fault = f"{pulse} sweep {band:g} Hz, which is more than sample_rate {p.sample_rate:g} Hz"
    elif p.sample_rate >= 2 * p.carrier:
        fault = f"sample_rate {p.sample_rate:g} Hz is more than twice the carrier {p.carrier:g} Hz"
    elif p.velocity >= C:
        fault = f"velocity {p.velocity:g} m/s is not below the speed of light"
    elif abs(p.doppler) >= WIDEST_SINE * greatest:
        fault = (
            f"doppler {p.doppler:g} Hz is impossible: at velocity {p.velocity:g} m/s, "
            f"a target straight ahead has {greatest:g} Hz"
        )
    elif p.velocity * greatest > p.near_range * p.prf**2:
        fault = (
            f"near_range {p.near_range:g} m, velocity {p.velocity:g} m/s and prf {p.prf:g} Hz "
            "leave less than one pulse in the aperture"
        )
    else:
        return
    raise InputError(f"{fault} (units are SI)")


def checked(shape: Shape, radar: Radar, doppler_bandwidth: float | None = None) -> Radar:
    """The radar in Python floats, once it is known that it can focus a raster of this shape."""
    if len(shape) != 2 or min(shape) < 2:
        raise InputError(f"echoes must be [lines, samples], at least 2 of each, not {shape}")
    check_radar(radar)
    if radar.doppler is None:
        raise InputError("doppler is missing: estimate_doppler or focus_stripmap can find it")
    p = Radar(*map(float, fields(radar)))
    if doppler_bandwidth is not None and not 0 < doppler_bandwidth <= p.prf:
        raise InputError(
            f"doppler_bandwidth must be above 0 and at most the prf, {p.prf:g} Hz, "
            f"not {doppler_bandwidth:g}"
        )
    if closest_range(shape[1] // 2, p) <= 0:
        raise InputError(
            f"near_range {p.near_range:g} m is impossible for pulse_length {p.pulse_length:g} s: "
            "the middle of the swath would be at a negative range (units are SI)"
        )
    return p


def range_bandwidth(p: Radar) -> float:
    return abs(p.chirp_rate) * p.pulse_length


def greatest_doppler(p: Radar) -> float:
    """That of a target straight ahead."""
    return 2 * p.velocity * p.carrier / C


def sine(doppler: Any, p: Radar) -> Any:
    """Of the squint at which a target has this Doppler."""
    return np.minimum(np.maximum(doppler / greatest_doppler(p), -WIDEST_SINE), WIDEST_SINE)


def migration(doppler: Any, p: Radar) -> Any:
    """The range of closest approach over the range at which a target has this Doppler."""
    return np.sqrt(1 - sine(doppler, p) ** 2)


def lead_time(doppler: Any, r: Any, p: Radar) -> Any:
    """How long before its closest approach, at the range `r`, a target has this Doppler."""
    return sine(doppler, p) / (migration(doppler, p) * p.velocity) * r


def doppler_rate(r: Any, p: Radar) -> Any:
    """How fast the Doppler of a target at the range `r` falls at the centroid, in Hz/s."""
    return greatest_doppler(p) * p.velocity * migration(p.doppler, p) ** 3 / r


def doppler_frequencies(lines: int, p: Radar) -> Array:
    """The absolute frequency of each azimuth bin: its alias nearest to the centroid."""
    offset = (np.fft.fftfreq(lines, 1 / p.prf) - p.doppler + p.prf / 2) % p.prf - p.prf / 2
    return np.asarray(p.doppler + offset)


def chirp_centre_delay(column: Any, p: Radar) -> Any:
    """The two-way delay of a target whose chirp is centred on this column."""
    return 2 * p.near_range / C - p.pulse_length / 2 + column / p.sample_rate


def closest_range(column: Any, p: Radar) -> Any:
    """That of the targets in this column of the image."""
    return chirp_centre_delay(column, p) * (C / 2 * migration(p.doppler, p))


def line_reach(samples: int, columns: tuple[int, int], band: float, p: Radar) -> tuple[int, int]:
    """The most lines before and after its own in which a target in these columns has an echo."""
    edges = p.doppler + np.array([[-band], [band]]) / 2
    middle = lead_time(p.doppler, closest_range(samples // 2, p), p)
    offsets = p.prf * (middle - lead_time(edges, closest_range(np.array(columns), p), p))
    return math.ceil(-offsets.min()), math.ceil(offsets.max())


def migration_reach(samples: int, band: float, p: Radar) -> tuple[int, int]:
    """The most columns by which the centre of a chirp is nearer, and further, than its pixel."""
    least, most = max(abs(p.doppler) - band / 2, 0), abs(p.doppler) + band / 2
    stretch = migration(p.doppler, p) / migration(np.array([least, most]), p) - 1
    nearer, further = stretch * chirp_centre_delay(samples, p) * p.sample_rate
    return math.ceil(-nearer), math.ceil(further)


def image_grid(shape: Shape, radar: Radar, doppler_bandwidth: float | None = None) -> Grid:
    """The grid on which every stripmap chain puts its image of echoes of this shape.

    The valid region is that of an aperture of `doppler_bandwidth` Hz, by default the PRF.
    """
    p = checked(shape, radar, doppler_bandwidth)
    lines, samples = shape
    band, half_pulse = doppler_bandwidth or p.prf, math.ceil(p.pulse_length * p.sample_rate / 2)
    nearer, further = migration_reach(samples, band, p)
    columns = _inner(samples, half_pulse + nearer, half_pulse + further)
    return Grid(
        first_time=float(lead_time(p.doppler, closest_range(samples // 2, p), p)),
        line_interval=1 / p.prf,
        first_range=float(closest_range(0, p)),
        range_spacing=float(C / (2 * p.sample_rate) * migration(p.doppler, p)),
        azimuth_spacing=p.velocity / p.prf,
        squint=math.asin(sine(p.doppler, p)),
        valid_lines=_inner(lines, *line_reach(samples, columns, band, p)),
        valid_columns=columns,
    )


def _inner(length: int, before: int, after: int) -> tuple[int, int]:
    return (before, length - after) if before + after < length else (length // 2, length // 2)
