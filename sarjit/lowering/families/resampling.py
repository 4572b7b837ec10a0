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
    require_option,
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


@declare("scipy.ndimage.affine_transform", composed=True)
def affine_transform(
    input: Any, matrix: Any, offset: Any = 0.0, output_shape: Any = None, **options: Any
) -> Any:
    """Takes the options of `map_coordinates`. The matrix has two axes."""
    a, matrix = np.asarray(input), np.asarray(matrix, np.float64)
    require_option("matrix.ndim", matrix.ndim, 2)
    require_option("output", options.pop("output", None), None)
    grid = np.indices(a.shape if output_shape is None else output_shape, np.float64, sparse=True)
    if matrix.shape in ((a.ndim, a.ndim + 1), (a.ndim + 1, a.ndim + 1)):
        if len(matrix) > a.ndim and np.any(matrix[-1] != np.eye(a.ndim + 1)[-1]):
            raise ValueError("the bottom row of a homogeneous matrix must be zeros and then a one")
        matrix, offset = matrix[: a.ndim, :-1], matrix[: a.ndim, -1]
    places = [
        sum([step * line for step, line in zip(for_each(row, len(grid)), grid, strict=True)], start)
        for row, start in zip(for_each(matrix, a.ndim), for_each(offset, a.ndim), strict=True)
    ]
    return map_coordinates(a, places, **options)


@declare("scipy.ndimage.rotate", composed=True)
def rotate(input: Any, angle: Any, axes: Any = (1, 0), reshape: Any = True, **options: Any) -> Any:
    """Of one image, by an angle that is not data. Takes the options of `map_coordinates`."""
    from scipy.special import cosdg, sindg

    a = np.asarray(input)
    require_option("input.ndim", a.ndim, 2)
    require_option("axes", tuple([axis + 2 * (axis < 0) for axis in axes]), (1, 0), (0, 1))
    (rows, columns), cosine, sine = a.shape, cosdg(angle), sindg(angle)
    shape = a.shape
    if reshape:
        along, across = abs(cosine), abs(sine)
        shape = (
            int(along * rows + across * columns + 0.5),
            int(across * rows + along * columns + 0.5),
        )
    turn = np.array([[cosine, sine], [-sine, cosine]])
    offset = (np.array(a.shape) - 1) / 2 - turn @ ((np.array(shape) - 1) / 2)
    return affine_transform(a, turn, offset, shape, **options)


@declare("scipy.ndimage.fourier_shift", composed=True)
def fourier_shift(input: Any, shift: Any) -> Any:
    """Of a full spectrum, not that of `rfft`."""
    a = np.asarray(input)
    shifts = for_each(shift, a.ndim)
    frequencies = np.ix_(*[np.fft.fftfreq(n) for n in a.shape])
    ramp: Any = np.complex128(1)
    for axis, frequency in enumerate(frequencies):
        ramp = ramp * np.exp(-2j * np.pi * np.float64(shifts[axis]) * frequency)
    return (a * ramp).astype(a.dtype if a.dtype.kind == "c" else np.complex128)
