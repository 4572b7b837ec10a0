"""The geometric transforms of `scipy.ndimage`."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Index,
    Int,
    Number,
    as_array,
    call,
    cast,
    check,
    clamp,
    constant,
    declare,
    generate,
    least,
    real_dtype,
    select,
)
from sarjit.lowering.families.image_filters import for_each

# The coefficients of a cubic B-spline are its samples under a response that decays by this ratio.
POLE = math.sqrt(3) - 2
# Beyond this many samples, that response is below the rounding of a double.
REACH = 29
# How many copies of each edge SciPy adds before it fits a spline in the mode "nearest".
MARGIN = 12


@declare("scipy.ndimage.map_coordinates")
def map_coordinates(
    input: Any,
    coordinates: Any,
    *,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Array:
    """Orders 0, 1 and 3 of floats, in the modes "constant" and "nearest". In order 3 a NaN spreads
    over some 30 samples each way, where SciPy spreads it everywhere."""
    a, places, order = as_array(input), as_array(coordinates), constant(order)
    if order not in (0, 1, 3) or mode not in ("constant", "nearest") or a.dtype.kind not in "fc":
        raise CompileError(
            f"resampling of {a.dtype} with order={order} and mode={mode!r} is not supported",
            "Use floats, order 0, 1 or 3, and the mode 'constant' or 'nearest'.",
        )
    fits = places.ndim > 1 and places.shape[0] == a.ndim
    check(fits & (a.size > 0), ValueError, "there must be samples, and coordinates for each axis")
    table, margin = _spline(a, mode) if order == 3 and constant(prefilter) else (a, 0)
    # A cubic still changes for a sample beyond the edge.
    overhang = int(order == 3 and mode == "nearest")

    def element(index: Index) -> Number:
        inside, limited = True, []
        for axis, n in enumerate(table.shape):
            place = cast(places.load((axis, *index)), FLOAT64) + margin
            low, high = -overhang, n - 1 + overhang
            inside = inside & (place >= low) & (place <= high)
            limited.append(select(place > low, select(place < high, place, high), low))
        taps = [_taps(p, n, order, mode) for p, n in zip(limited, table.shape, strict=True)]
        value = _weighted(table, taps, ())
        return value if mode == "nearest" else select(inside, value, cast(cval, table.dtype))

    return generate(places.shape[1:], a.dtype, element)


def _spline(a: Array, mode: str) -> tuple[Array, int]:
    """The coefficients of the cubic through `a`, and how many come before its first sample."""
    margin, edge = (MARGIN, "reflect") if mode == "nearest" else (0, "mirror")
    table = call("numpy.pad", a.copy(np.result_type(a.dtype, FLOAT64)), margin, "edge")
    response = math.sqrt(3) * POLE ** abs(call("numpy.arange", -REACH, REACH + 1))
    for axis in range(a.ndim):
        table = call("scipy.ndimage.correlate1d", table, response, axis, None, edge)
    return table, margin


def _taps(place: Number, n: Int, order: int, mode: str) -> list[tuple[Int, Number]]:
    """The samples of one axis that reach a place, each with its weight."""
    if order == 0:
        return [(cast(place + 0.5, INT64), 1)]
    if order == 1:
        k = cast(place, INT64)
        return [(k, 1 - (place - k)), (least(k + 1, n - 1), place - k)]
    k = cast(call("numpy.floor", place), INT64)
    t, u = place - k, 1 - (place - k)
    weights = u * u * u, t * t * (t - 2) * 3 + 4, u * u * (u - 2) * 3 + 4, t * t * t
    near = [k + offset for offset in range(-1, 3)]
    if mode == "constant":
        near = [abs(least(j, 2 * (n - 1) - j)) for j in near]
    return [(clamp(j, 0, n - 1), w / 6) for j, w in zip(near, weights, strict=True)]


def _weighted(a: Array, taps: list[list[tuple[Int, Number]]], chosen: Index) -> Number:
    if len(chosen) == a.ndim:
        return a.load(chosen)
    first, *others = (
        _weighted(a, taps, (*chosen, k)) * cast(weight, real_dtype(a.dtype))
        for k, weight in taps[len(chosen)]
    )
    return sum(others, first)


def _on_grid(a: Array, lines: list[Array], **options: Any) -> Any:
    places = call("numpy.meshgrid", *lines, indexing="ij")
    return call("scipy.ndimage.map_coordinates", a, places, **options)


@declare("scipy.ndimage.shift")
def shift(input: Any, shift: Any, **options: Any) -> Any:
    """Takes the options of `map_coordinates`."""
    a = as_array(input)
    pairs = zip(a.shape, for_each(shift, a.ndim), strict=True)
    return _on_grid(a, [call("numpy.arange", n, dtype=float) - by for n, by in pairs], **options)


@declare("scipy.ndimage.zoom")
def zoom(input: Any, zoom: Any, **options: Any) -> Any:
    """Takes the options of `map_coordinates`."""
    a, lines = as_array(input), []
    for n, factor in zip(a.shape, for_each(zoom, a.ndim), strict=True):
        count = call("builtins.round", n * factor)
        step = (n - 1) / select(count > 1, count - 1, 1)
        lines.append(call("numpy.arange", count) * step)
    return _on_grid(a, lines, **options)
