"""Weights across an occupied band."""

from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.signal import interp1d, taylor
from sarjit.signal.primitives import taper
from sarjit.typing import Array

Window = str | tuple[Any, ...] | list[Any] | None

# Reading linearly between this many points is within 1e-5 of any of the windows.
TABLE_POINTS = 1024
# A window falls to zero over this part of its band. A step would give its filter tails that outlast
# any padding, or the overlap of blocks.
EDGE = 1 / 64


def table_positions(count: int = TABLE_POINTS) -> Array:
    """Where in the band each point of a table is, from -1/2 to 1/2."""
    return (np.arange(count) + 0.5) / count - 0.5


def window_table(window: Window) -> Array:
    """The window at `table_positions`. It is 1 in the middle."""
    match [window] if isinstance(window, str) else window:
        case ["uniform"]:
            return np.ones(TABLE_POINTS)
        case ["hann" | "hamming" as name]:
            return np.asarray(taper(name, 2 * table_positions()))
        case ["kaiser", int() | float() as beta] if 0 <= beta <= 100:
            return np.asarray(taper(("kaiser", beta), 2 * table_positions()))
        case ["taylor"]:
            return np.asarray(taylor(TABLE_POINTS))
        case ["taylor", int() as nbar, int() | float() as level] if 0 < nbar <= 50 and level > 0:
            return np.asarray(taylor(TABLE_POINTS, nbar, level))
    raise InputError(
        "window must be 'uniform', 'hann', 'hamming', ('kaiser', beta), 'taylor' or "
        f"('taylor', nbar, sidelobe_level), not {window!r}"
    )


def band_weights(table: Array, offset: Array, band: float, skirt: float) -> Any:
    """The window at each `offset` from the middle of a band, held for a `skirt` beyond it."""
    positions = offset * (TABLE_POINTS / band) + (TABLE_POINTS - 1) / 2
    line = table[None] if offset.ndim == 2 else table
    inside = interp1d(line, positions, kernel="linear", boundary="edge")
    fade = np.clip((band / 2 + skirt - abs(offset)) / (EDGE * band) + 0.5, 0, 1)
    return inside * fade.astype(table.dtype)


def unit_weights(window: Window, count: int) -> Array:
    """A window of `count` samples whose sum is 1."""
    values = np.interp(table_positions(count), table_positions(), window_table(window))
    return np.asarray(values / values.sum())


def half_power_width(window: Window) -> float:
    """Of a point target, in resolution cells."""
    count = upsample = 256
    response = abs(np.fft.rfft(unit_weights(window, count), count * upsample))
    beyond = np.argmax(response < 0.5**0.5)
    ends = [beyond, beyond - 1]
    return 2 * float(np.interp(0.5**0.5, response[ends], ends)) / upsample
