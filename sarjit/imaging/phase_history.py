"""The samples of a spotlight collection, with its geometry.

A phase history is [pulse, frequency]. A target at q returns

    exp(-4j pi f (|antenna - q| - reference) / c)

where `reference` is the range to the origin, unless it is given. Frequencies are evenly spaced and
in Hz. Positions are in metres, in a right-handed frame with z up.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from sarjit.dispatcher import jit
from sarjit.errors import InputError
from sarjit.signal import interp1d
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

# A frequency may be this many steps off its place: a phase of 1.8 degrees at the edge of the scene.
FREQUENCY_TOLERANCE = 0.01
LOWEST_FREQUENCY = 1e6  # Hz. Anything lower was given in another unit
# Enough to resample a pulse whose echoes fill five sixths of its range window.
BAND_TAPS = 32


class Acquisition(NamedTuple):
    """Where on Earth a phase history was collected, when, and by what."""

    origin: Array  # of the scene, in WGS 84 Earth-fixed metres
    axes: Array  # the scene's x, y and z as rows, in that frame
    start: datetime
    times: Array  # of each pulse, in seconds from `start`
    collector: str
    name: str
    mode: str
    classification: str
    channel: str
    polarisation: tuple[str, str]  # transmitted and received


@dataclass(frozen=True, eq=False)
class PhaseHistory:
    """Samples that can be focused. Others raise `InputError`."""

    samples: Array  # [pulse, frequency]
    frequencies: Array
    antenna: Array  # [pulse, xyz]
    reference: Array | None = None  # [pulse]
    acquisition: Acquisition | None = None

    def __post_init__(self) -> None:
        for name in "samples", "frequencies", "antenna", "reference":
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, np.asarray(values))
        shape = self.samples.shape
        if len(shape) != 2 or min(shape) < 2 or self.samples.dtype.kind != "c":
            raise InputError(
                "a phase history is complex and [pulse, frequency], with at least two of each, "
                f"not {self.samples.dtype} {shape}"
            )
        shapes = {"frequencies": shape[1:], "antenna": (shape[0], 3), "reference": shape[:1]}
        for name, expected in {"samples": shape, **shapes}.items():
            values = getattr(self, name)
            if values is not None and values.shape != expected:
                raise InputError(f"{name} must have the shape {expected}, not {values.shape}")
            if values is not None and not np.isfinite(_parts(values)).all():
                place = np.argwhere(~np.isfinite(values))[0].tolist()
                raise InputError(f"{name}{place} is not finite")
        if not any(pulse.any() for pulse in self.samples):
            raise InputError("the samples are all zero")
        even_frequencies(self.frequencies)
        if not np.hypot(self.antenna[:, 0], self.antenna[:, 1]).all():
            raise InputError("impossible geometry: the antenna is at or straight above the origin")
        if np.ptp(azimuths(self.antenna)) < 1e-9:
            raise InputError("impossible geometry: the antenna does not move round the scene")

    @property
    def wavenumbers(self) -> Array:
        """4 pi f / c of each column, in rad/m."""
        return 4 * np.pi / C * even_frequencies(self.frequencies)

    @property
    def reference_ranges(self) -> Array:
        ranges = np.linalg.norm(self.antenna.astype(np.float64), axis=1)
        return ranges if self.reference is None else self.reference.astype(np.float64)

    def summary(self) -> dict[str, Any]:
        """Plain values that describe the collection, in SI units."""
        ranges = np.linalg.norm(self.antenna, axis=1)
        facts = {
            "pulses": len(self.samples),
            "frequencies": len(self.frequencies),
            "carrier": float(even_frequencies(self.frequencies).mean()),
            "bandwidth": float(np.ptp(self.frequencies)),
            "range": float(ranges.mean()),
            "aperture_angle": float(np.ptp(azimuths(self.antenna))),
            "grazing_angle": float(np.arcsin(self.antenna[:, 2] / ranges).mean()),
        }
        if (known := self.acquisition) is None:
            return facts
        names = {"collector": known.collector, "mode": known.mode, "channel": known.channel}
        return facts | names | {"start": known.start.isoformat()}


def _parts(values: Array) -> Array:
    """As reals, which NumPy tests twice as fast as complex numbers."""
    return values[..., np.newaxis].view(values.real.dtype)


def check_shapes(history: Array, frequencies: Array, antenna: Array) -> None:
    """For the kernels, which take plain arrays."""
    if history.ndim != 2 or history.shape[1] < 2:
        raise ValueError("history must be [pulse, frequency], with two or more frequencies")
    if frequencies.shape != history.shape[1:] or antenna.shape != (len(history), 3):
        raise ValueError("history needs a frequency for each column, and an xyz for each row")


def even_frequencies(frequencies: Array) -> Array:
    """The float64 raster that `frequencies` was rounded from."""
    even: Array = np.linspace(float(frequencies[0]), float(frequencies[-1]), len(frequencies))
    if not even.min() >= LOWEST_FREQUENCY:
        raise InputError(f"frequencies must be in Hz, and {even.min():g} is too low for a radar")
    step = abs(even[1] - even[0])
    allowed = FREQUENCY_TOLERANCE * step + np.spacing(frequencies.max())
    if step == 0 or not abs(frequencies - even).max() <= allowed:
        raise InputError("frequencies must be evenly spaced")
    return even


def azimuths(antenna: Array) -> Array:
    """The angle of each pulse from x towards y, with no jump of 2 pi inside the aperture."""
    angles = np.arctan2(antenna[:, 1], antenna[:, 0], dtype=np.float64)
    ordered = np.sort(angles)
    start = ordered[np.diff(ordered, prepend=ordered[-1] - 2 * np.pi).argmax()]
    return np.where(angles < start, angles + 2 * np.pi, angles)


def onto_common_band(
    samples: Array, starts: Array, steps: Array, lowest: Array, highest: Array
) -> tuple[Array, Array]:
    """Samples and frequencies on one raster, from pulses that each have their own.

    A pulse's frequencies are `start + step * n`, and hold signal from `lowest` to `highest`.
    """
    ends = starts + steps * (samples.shape[1] - 1)
    lowest = np.maximum(lowest, np.minimum(starts, ends))
    highest = np.minimum(highest, np.maximum(starts, ends))
    step, slack = abs(steps).min(), FREQUENCY_TOLERANCE
    if not step > 0 or not lowest.max() < highest.min():
        raise InputError("the pulses have no band of frequencies in common")
    first = int(np.ceil((lowest.min() - starts[0]) / step - slack))
    stop = int(np.floor((highest.max() - starts[0]) / step + slack)) + 1
    if stop - first > 4 * samples.shape[1]:
        raise InputError("the pulses' frequency steps differ too much to be joined")
    frequencies = starts[0] + step * np.arange(first, stop)
    if steps[0] > 0 and max(np.ptp(starts), np.ptp(ends)) < slack * step / 10:
        samples = samples[:, first:stop]
    else:
        samples = _resampled(samples, starts, steps, frequencies)
    if max(np.ptp(lowest), np.ptp(highest)) > slack * step:
        above, below = lowest[:, None] - slack * step, highest[:, None] + slack * step
        samples = samples * ((frequencies >= above) & (frequencies <= below))
    return samples, frequencies


@jit
def _resampled(samples: Array, starts: Array, steps: Array, frequencies: Array) -> Any:
    return interp1d(samples, (frequencies - starts[:, None]) / steps[:, None], taps=BAND_TAPS)
