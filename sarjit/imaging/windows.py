"""Weights across an occupied band."""

from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.signal import interp1d, taylor
from sarjit.typing import Array

Window = str | tuple[Any, ...] | list[Any] | None

# Reading linearly between this many points is within 1e-5 of any of the windows.
TABLE_POINTS = 1024
# A window falls to zero over this part of its band. A step would give its filter tails that outlast
# any padding, or the overlap of blocks.
EDGE = 1 / 64


def table_positions() -> Array:
    """Where in the band each point of a table is, from -1/2 to 1/2."""
    return (np.arange(TABLE_POINTS) + 0.5) / TABLE_POINTS - 0.5


def window_table(window: Window) -> Array:
    """The window at `table_positions`. It is 1 in the middle."""
    x = table_positions()
    match [window] if isinstance(window, str) else window:
        case ["uniform"]:
            return np.ones(TABLE_POINTS)
        case ["hann"]:
            return np.asarray(0.5 + 0.5 * np.cos(2 * np.pi * x))
        case ["hamming"]:
            return np.asarray(0.54 + 0.46 * np.cos(2 * np.pi * x))
        case ["kaiser", int() | float() as beta] if 0 <= beta <= 100:
            return np.asarray(np.i0(beta * np.sqrt(1 - 4 * x**2)) / np.i0(beta))
        case ["taylor"]:
            return np.asarray(taylor(TABLE_POINTS))
        case ["taylor", int() as nbar, int() | float() as level] if 0 < nbar <= 50 and level > 0:
            return np.asarray(taylor(TABLE_POINTS, nbar, level))
    raise InputError(
        "window must be 'uniform', 'hann', 'hamming', ('kaiser', beta), 'taylor' or "
        f"('taylor', nbar, sidelobe_level), not {window!r}"
    )


def weights(table: Array, offset: Array, band: float, skirt: float) -> Any:
    """The window at each `offset` from the middle of a band, held for a `skirt` beyond it."""
    positions = offset * (TABLE_POINTS / band) + (TABLE_POINTS - 1) / 2
    line = table[None] if offset.ndim == 2 else table
    inside = interp1d(line, positions, kernel="linear", boundary="edge")
    return inside * np.clip((band / 2 + skirt - abs(offset)) / (EDGE * band) + 0.5, 0, 1).astype(
        table.dtype
    )
