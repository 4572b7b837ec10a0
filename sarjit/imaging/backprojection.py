"""Backprojection of a phase history, under the conventions of `phase_history`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.dispatcher import jit
from sarjit.imaging.phase_history import check_shapes
from sarjit.signal.primitives import multiply_add, rotated
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

# Pixels along each side of a tile. Ranges within one are small enough for single precision.
TILE = 32

# For an index of one pulse: how much farther each pixel is than its tile's centre, plus an offset.
Excess = Callable[[Any, Array], Array]


@jit
def backproject(
    history: Array,
    frequencies: Array,
    antenna: Array,
    size: int | tuple[int, int],
    spacing: float | tuple[float, float],
    upsample: int = 8,
    heights: Array | None = None,
    reference: Array | None = None,
) -> Array:
    """An image [y, x] with the origin at pixel `shape // 2`, for any track.

    `size` and `spacing` are one number, or one for each axis. `heights` is the z of each pixel.
    `reference` is the range at which each pulse has zero phase, by default that of the origin.
    Each pulse is upsampled in range, and read between samples linearly.
    """
    rows, columns = (size[0], size[1]) if isinstance(size, tuple | list) else (size, size)
    dy, dx = (spacing[0], spacing[1]) if isinstance(spacing, tuple | list) else (spacing, spacing)
    if heights is not None and heights.shape != (rows, columns):
        raise ValueError("heights must have the shape of the image")
    check_shapes(history, frequencies, antenna)
    history, lowest, highest = _ascending(history, frequencies)
    count = history.shape[1]
    bins = count * upsample
    step = (highest - lowest) / (count - 1)
    bins_per_metre = 2 * step * bins / C
    turns_per_bin = (lowest / step + count // 2) / bins
    # Reading linearly weakens the edges of the band, which is most of its error.
    droop = np.sinc((np.arange(count) - count // 2) / bins) ** 2
    history = history * (1 / droop).astype(np.result_type(history.real, 1.0))
    padded = np.roll(np.pad(history, ((0, 0), (0, bins - count))), -(count // 2), axis=1)
    profiles = np.pad(np.fft.fftshift(np.fft.ifft(padded), axes=1), ((0, 0), (2, 2)))

    # Neighbouring pixels read closer bins if the last axis lies across the line of sight.
    # Data cannot decide a shape, so only a square image has the choice.
    looks_along_x = rows != columns or abs(antenna[:, 0].mean()) > abs(antenna[:, 1].mean())
    track = antenna.astype(np.float64) * bins_per_metre
    slow, fast = (np.where(looks_along_x, track[:, k], track[:, 1 - k]) for k in (0, 1))
    slow_grid = _tiled_axis(columns) * np.where(looks_along_x, dx, dy) * bins_per_metre
    fast_grid = _tiled_axis(rows) * np.where(looks_along_x, dy, dx) * bins_per_metre
    below, relief = -track[:, 2:], None
    if heights is not None:
        ground = _tiled(np.where(looks_along_x, heights.T, heights.reshape(columns, rows)))
        ground = ground.astype(np.float64) * bins_per_metre
        centres = ground[:, TILE // 2, None, :, TILE // 2, None]
        below = below + centres[..., None]
        relief = ground - centres, 2 * below

    # Lengths are in bins, and arrays are [tile, pixel, tile, pulse, pixel].
    slow_squares = (slow_grid[:, :, None, None, None] - slow[:, None]) ** 2
    fast_squares = (fast_grid[:, None] - fast[:, None]) ** 2
    slow_centre, fast_centre = slow_squares[:, TILE // 2, None], fast_squares[..., TILE // 2, None]
    ranges = np.sqrt(slow_centre + fast_centre + below**2)
    origin = np.sqrt((track**2).sum(axis=1)) if reference is None else reference * bins_per_metre
    delays = ranges - origin[:, None]
    real = profiles.real.dtype
    rests = slow_squares - slow_centre, fast_squares - fast_centre
    if relief is None and _is_far(ranges, rests, real):
        image = _sum_pulses(profiles, delays, turns_per_bin, _by_series(ranges, rests, real))
    else:
        image = _sum_pulses(profiles, delays, turns_per_bin, _by_roots(ranges, rests, relief, real))
    image = image.reshape(slow_grid.size, fast_grid.size)[:columns, :rows]
    return np.where(looks_along_x, image.T, image.reshape(rows, columns)).copy()


def _ascending(history: Array, frequencies: Array) -> tuple[Array, Any, Any]:
    """The history from its lowest frequency to its highest, and those two."""
    first, last = np.float64(frequencies[0]), np.float64(frequencies[-1])
    ordered = np.where(first < last, history, history[:, ::-1])
    return ordered, np.minimum(first, last), np.maximum(first, last)


def _tiled_axis(size: int) -> Array:
    """Pixels from the origin, as [tile, pixel]."""
    return np.arange(size + -size % TILE).reshape(-1, TILE) - size // 2


def _tiled(plane: Array) -> Array:
    whole = np.pad(plane, ((0, -plane.shape[0] % TILE), (0, -plane.shape[1] % TILE)), "edge")
    return whole.reshape(len(whole) // TILE, TILE, -1, TILE)


def _by_roots(
    ranges: Array, rests: tuple[Array, Array], relief: tuple[Array, Array] | None, real: Any
) -> Excess:
    """A pixel's squared range is that of its tile's centre, plus a rest for each axis.

    `relief` is a pixel's height above that centre, and twice the centre's above the antenna.
    """
    slow, fast = (rest.astype(real) for rest in rests)
    rise_and_below = [part.astype(real) for part in relief or ()]
    squares, centres = (ranges**2).astype(real), ranges.astype(real)

    def excess(pulse: Any, offset: Array) -> Any:
        rest = slow[pulse] + fast[pulse]
        if relief is not None:
            rise, below = rise_and_below
            rest = multiply_add(rise, rise + below[pulse], rest)
        return rest / (np.sqrt(squares[pulse] + rest) + centres[pulse]) + offset

    return excess


def _is_far(ranges: Array, rests: tuple[Array, Array], real: Any) -> Any:
    """Whether the first term that `_by_series` leaves out would be lost in rounding."""
    reach = abs(rests[0]).max(initial=0) + abs(rests[1]).max(initial=0)
    return reach < (64 / 5 * np.finfo(real).eps / 2) ** (1 / 3) * ranges.min(initial=np.inf) ** 2


def _by_series(ranges: Array, rests: tuple[Array, Array], real: Any) -> Excess:
    """Three terms of the same root. Rests are scaled, so that no coefficient is subnormal."""
    unit = ranges.min(initial=np.inf)
    slow, fast = ((rest / unit).astype(real) for rest in rests)
    share = unit / ranges**2
    first, second, third = (
        (factor * ranges * share**power).astype(real)
        for power, factor in ((1, 1 / 2), (2, -1 / 8), (3, 1 / 16))
    )

    def excess(pulse: Any, offset: Array) -> Any:
        rest = slow[pulse] + fast[pulse]
        slope = multiply_add(multiply_add(third[pulse], rest, second[pulse]), rest, first[pulse])
        return multiply_add(slope, rest, offset)

    return excess


def _sum_pulses(profiles: Array, delays: Array, turns_per_bin: Any, excess: Excess) -> Array:
    real, bins = profiles.real.dtype, profiles.shape[1]
    whole = np.floor(delays)
    centre_bins = np.clip(whole + bins // 2, -(2**30), 2**30).astype(np.int32)
    fractions = (delays - whole).astype(real)
    turns = whole * turns_per_bin
    half_turns = (2 * (turns - np.rint(turns))).astype(real)

    image = np.zeros((len(delays), TILE, delays.shape[2], TILE), profiles.dtype)
    for i in range(len(profiles)):
        pulse = np.s_[..., i, :]
        beyond = excess(pulse, fractions[pulse])
        steps = np.floor(beyond)
        # Unsigned, a bin beyond either end is read from the zeros at the far one.
        index = (steps.astype(np.int32) + centre_bins[pulse]).astype(np.uint32)
        index = np.minimum(index, bins - 2).astype(np.int64)
        low, high = profiles[i][index], profiles[i][index + 1]
        re = multiply_add(high.real - low.real, beyond - steps, low.real)
        im = multiply_add(high.imag - low.imag, beyond - steps, low.imag)
        phase = multiply_add(beyond, real.type(2 * turns_per_bin), half_turns[pulse])
        image += rotated(re, im, phase)
    return image
