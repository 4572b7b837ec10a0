"""What can be asked of spotlight focusing. Pairs are (cross-range, range)."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging.windows import Window, window_table
from sarjit.typing import Array

POLAR_FORMAT, BACKPROJECTION = "polar-format", "backprojection"

Pair = tuple[float, float]
Point = tuple[float, float, float]


class SpotlightOptions(NamedTuple):
    """The choices of `focus_spotlight`. The data decides those that are None."""

    size: int | tuple[int, int] | None = None  # pixels
    spacing: float | Pair | None = None  # m
    centre: Pair | Point = (0.0, 0.0, 0.0)  # m: the position of the pixel `size // 2`
    heading: float | None = None  # rad from x towards y: the direction along a row
    window: Window = None
    apodise: bool = False
    autofocus: bool = False
    heights: Array | None = None  # m: the z of each pixel


def checked(options: dict[str, Any]) -> SpotlightOptions:
    """The options in one form: pairs, three coordinates and a named window."""
    if unknown := sorted(set(options) - set(SpotlightOptions._fields)):
        known = ", ".join(SpotlightOptions._fields)
        raise InputError(f"{unknown[0]} is no option of spotlight focusing, which has {known}")
    given = SpotlightOptions(**{key: value for key, value in options.items() if value is not None})
    for name in "apodise", "autofocus":
        if not isinstance(getattr(given, name), bool | np.bool_):
            raise InputError(f"{name} must be true or false, not {getattr(given, name)!r}")
    window = given.window or ("uniform" if given.apodise else "taylor")
    window_table(window)  # refuses an unknown one
    if given.apodise and window != "uniform":
        raise InputError(f"apodise needs the uniform window, not {window}")

    size, spacing, heading, heights = given.size, given.spacing, given.heading, given.heights
    centre: Any = (*_numbers("centre", given.centre, (2, 3), "[x, y] or [x, y, z]"), 0.0)[:3]
    if heading is not None:
        heading = _numbers("heading", heading, (1,), "one number")[0]
        if abs(heading) > 2 * np.pi:
            raise InputError(f"heading must be in radians, within a turn of 0, not {heading:g}")
    if spacing is not None:
        spacing = _positive_pair("spacing", spacing)
    if size is not None:
        rows, columns = _positive_pair("size", size)
        if rows % 1 or columns % 1:
            raise InputError(f"size must be in whole pixels, not {size!r}")
        size = int(rows), int(columns)
    if heights is not None:
        heights = np.asarray(heights)
        if heights.ndim != 2 or heights.dtype.kind not in "fiu" or not heights.size:
            raise InputError("heights must be a real array [row, column]")
        if not np.isfinite(heights).all():
            raise InputError("heights must be finite: fill the voids of the map")
        if spacing is None or size not in (None, heights.shape):
            raise InputError("heights needs its spacing, and any size must be its shape")
        size, heading = (len(heights), heights.shape[1]), heading or 0.0
    return SpotlightOptions(
        size, spacing, centre, heading, window, bool(given.apodise), bool(given.autofocus), heights
    )


def _numbers(name: str, value: Any, counts: tuple[int, ...], form: str) -> list[float]:
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    real = all(isinstance(item, Real) and not isinstance(item, bool) for item in items)
    if not real or len(items) not in counts or not all(abs(item) < 1e15 for item in items):
        raise InputError(f"{name} must be {form}, and finite, not {value!r}")
    return [float(item) for item in items]


def _positive_pair(name: str, value: Any) -> Pair:
    items = _numbers(name, value, (1, 2), "one number or two")
    if min(items) <= 0:
        raise InputError(f"{name} must be positive, not {value!r}")
    return items[0], items[-1]
