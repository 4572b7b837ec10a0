"""Raw stripmap echoes as a reader gives them: samples still on disk, and what is known of them."""

import dataclasses
import datetime
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.errors import InputError
from sarjit.scaling.stores import assign
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

# Samples decoded at a time: more leave the cache, and fewer cost calls.
BLOCK_SAMPLES = 2**20
# In samples. A smaller offset between the receive windows of two parts is taken as none.
NEGLIGIBLE_SHIFT = 1e-3


@dataclasses.dataclass(frozen=True)
class Lines:
    """A complex raster, [pulse, sample], that is read only when sliced: `lines[first:stop]`.

    Lines that are stored by columns, as MATLAB's are, may come that way: kernels take any layout.
    """

    shape: tuple[int, int]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Array]
    # How many lines the file stores as one unit. None if `read` costs nothing, as for a memory map.
    chunk: int | None = 1
    # Whether `read` gives a new array that the caller may keep, with no larger temporaries.
    is_direct: bool = False

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def ndim(self) -> int:
        return 2

    @property
    def chunks(self) -> tuple[int, int]:
        return self.chunk or 1, self.shape[1]

    def __getitem__(self, index: slice | tuple[slice, ...]) -> Array:
        rows, columns = (
            (*index, slice(None))[:2] if isinstance(index, tuple) else (index, slice(None))
        )
        if not (isinstance(rows, slice) and isinstance(columns, slice)):
            raise TypeError("lines are read by slices, as in lines[:] or lines[5:6, :100]")
        lines = range(len(self))[rows]
        if lines.step < 0:
            raise IndexError("lines are read forwards")
        if self.chunk is None:
            return self.read(lines.start, lines.stop)[:: lines.step, columns]
        if self.is_direct and lines and lines.step == 1 and columns == slice(None):
            return self.read(lines.start, lines.stop)
        block = self.chunk * math.ceil(BLOCK_SAMPLES / (self.chunk * self.shape[1]))
        # Lines that lie further apart than a chunk are read one by one.
        count = 1 if lines.step > self.chunk else block // lines.step
        result = allocate((len(lines), len(range(self.shape[1])[columns])), self.dtype)
        for k in range(0, len(lines), count):
            run = lines[k : k + count]
            assign(result[k : k + count], self.read(run[0], run[-1] + 1)[:: run.step, columns])
        return result


class Orbit(NamedTuple):
    """State vectors in Earth-fixed coordinates, on the clock of the pulses."""

    times: Array  # s
    positions: Array  # m, [vector, 3]
    velocities: Array  # m/s, [vector, 3]


@dataclasses.dataclass(frozen=True)
class Echoes:
    lines: Lines
    # The parameters that the file settles, such as fields of `Radar`, under their usual keys.
    parameters: dict[str, Any] = dataclasses.field(default_factory=dict)
    # What the file says of itself: the mission, the mode, the side that it looks to.
    product: dict[str, Any] = dataclasses.field(default_factory=dict)
    times: Array | None = None  # s after `epoch`, for each pulse
    epoch: datetime.datetime | None = None
    attenuation: Array | None = None  # dB that the receiver took from each pulse
    orbit: Orbit | None = None

    def cut(self, first: int, stop: int) -> "Echoes":
        """These pulses, with their times and attenuations."""
        read = functools.partial(_read_from, self.lines.read, first)
        shape = stop - first, self.lines.shape[1]
        return dataclasses.replace(
            self,
            lines=dataclasses.replace(self.lines, shape=shape, read=read),
            times=None if self.times is None else self.times[first:stop],
            attenuation=None if self.attenuation is None else self.attenuation[first:stop],
        )


def join(parts: Sequence[Echoes], names: Sequence[object]) -> Echoes:
    """The parts as one strip: in order of time if they have times, or else as they are given."""
    if len(parts) == 1:
        return parts[0]
    for part, name in zip(parts, names, strict=True):
        if difference := _difference(parts[0], part):
            raise InputError(f"{names[0]} and {name} cannot be joined: they differ in {difference}")
    if parts[0].times is not None:
        parts = _in_order(parts)
    first = parts[0]
    parameters, shifts = first.parameters, [0.0] * len(parts)
    if "near_range" in parameters:
        ranges = [part.parameters["near_range"] for part in parts]
        shifts = [(r - min(ranges)) * 2 / C * parameters["sample_rate"] for r in ranges]
        parameters = parameters | {"near_range": min(ranges)}
    placed = [(part.lines, shift) for part, shift in zip(parts, shifts, strict=True)]
    samples = max(round(shift) + lines.shape[1] for lines, shift in placed)
    dtype = np.result_type(*(lines.dtype for lines, _ in placed))
    read = functools.partial(_read_placed, placed, samples, dtype)
    chunk = max(lines.chunk or 1 for lines, _ in placed)
    shape = sum(len(lines) for lines, _ in placed), samples
    is_aligned = all(abs(shift - round(shift)) < NEGLIGIBLE_SHIFT for shift in shifts)
    is_direct = is_aligned and all(lines.is_direct or lines.chunk is None for lines, _ in placed)
    return dataclasses.replace(
        first,
        lines=Lines(shape, dtype, read, chunk, is_direct),
        parameters=parameters,
        times=_concatenated([part.times for part in parts]),
        attenuation=_concatenated([part.attenuation for part in parts]),
        orbit=merged_orbit([part.orbit for part in parts]),
    )


def merged_orbit(orbits: Sequence[Orbit | None]) -> Orbit | None:
    """Every vector once, in order of time."""
    if not (known := [orbit for orbit in orbits if orbit is not None]):
        return None
    fields = [np.concatenate(field) for field in zip(*known, strict=True)]
    _, order = np.unique(fields[0].round(6), return_index=True)
    return Orbit(*(field[order] for field in fields))


def _difference(a: Echoes, b: Echoes) -> str | None:
    if "near_range" not in a.parameters and a.lines.shape[1] != b.lines.shape[1]:
        return f"samples to a line ({a.lines.shape[1]} and {b.lines.shape[1]})"
    for key in sorted((a.parameters.keys() & b.parameters.keys()) - {"near_range"}):
        x, y = a.parameters[key], b.parameters[key]
        if not (math.isclose(x, y, rel_tol=1e-9) if isinstance(x, float) else x == y):
            return f"{key} ({x} and {y})"
    return None


def _in_order(parts: Sequence[Echoes]) -> list[Echoes]:
    """On one clock. Where neighbours overlap, each pulse is kept once."""
    timed = []
    for part in parts:
        assert part.times is not None and part.epoch and parts[0].epoch
        offset = (part.epoch - parts[0].epoch).total_seconds()
        orbit = part.orbit and part.orbit._replace(times=part.orbit.times + offset)
        times = part.times + offset
        timed.append(
            (times, dataclasses.replace(part, times=times, epoch=parts[0].epoch, orbit=orbit))
        )
    ordered, last = [], -np.inf
    for times, part in sorted(timed, key=lambda pair: pair[0][0]):
        # A microsecond is more than the rounding of a time, and less than any pulse interval.
        if (first := int(np.searchsorted(times, last + 1e-6))) < len(times):
            ordered.append(part.cut(first, len(times)))
            last = times[-1]
    return ordered


def _concatenated(arrays: Sequence[Any]) -> Array | None:
    return None if arrays[0] is None else np.concatenate(arrays)


def _read_from(read: Callable[[int, int], Array], offset: int, first: int, stop: int) -> Array:
    return read(offset + first, offset + stop)


def _read_placed(
    placed: Sequence[tuple[Lines, float]], samples: int, dtype: Any, first: int, stop: int
) -> Array:
    """Each part lies under the last, and starts `shift` samples into the line."""
    result = np.zeros((stop - first, samples), dtype)
    top = 0
    for lines, shift in placed:
        start, end = max(first, top), min(stop, top + len(lines))
        if start < end:
            block = _delayed(lines.read(start - top, end - top), shift - round(shift))
            assign(result[start - first : end - first, round(shift) :][:, : lines.shape[1]], block)
        top += len(lines)
    return result


def _delayed(block: Array, fraction: float) -> Array:
    if abs(fraction) < NEGLIGIBLE_SHIFT:
        return block
    length = 1 << block.shape[1].bit_length()
    spectrum = np.fft.fft(block, length)
    spectrum *= np.exp(-2j * np.pi * np.fft.fftfreq(length) * fraction)
    return np.fft.ifft(spectrum)[:, : block.shape[1]]
