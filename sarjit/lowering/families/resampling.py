"""The geometric transforms of `scipy.ndimage`."""

import math
import operator
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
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
    greatest,
    is_static,
    least,
    real_dtype,
    require_option,
    select,
    table,
)
from sarjit.lowering.families.image_filters import for_each, given, output_type, scipy_fault
from sarjit.lowering.families.layout import folded

# For each order of spline: the samples past which the response of its prefilter is below rounding.
REACHES = {2: 22, 3: 29, 4: 37, 5: 45}
# How many samples SciPy adds beyond each edge before it fits a spline in the modes "nearest" and
# "grid-constant".
MARGIN = 12
# For each of SciPy's modes: how a spline's coefficients go on past an edge, as `np.pad` names it.
_EXTENSIONS = {
    **{"constant": "reflect", "nearest": "edge", "mirror": "reflect", "wrap": "reflect"},
    **{"reflect": "symmetric", "grid-mirror": "symmetric", "grid-wrap": "wrap"},
    "grid-constant": "reflect",
}


@declare("scipy.ndimage.map_coordinates")
def map_coordinates(
    input: Any,
    coordinates: Any,
    output: Any = None,
    order: Any = 3,
    mode: Any = "constant",
    cval: Any = 0.0,
    prefilter: Any = True,
) -> Any:
    """From order 2 a NaN spreads over some 30 samples each way, where SciPy spreads it everywhere.
    An integer result may round a half the other way. In the mode "reflect", SciPy's spline is
    inexact on an axis of under 20 samples, and this one is not."""
    a, places, order = as_array(input), as_array(coordinates), constant(order)
    if order not in range(6):
        raise scipy_fault("spline order not supported")
    require_option("mode", mode, *_EXTENSIONS)
    dtype = output_type(a.dtype, output)
    if dtype.kind == "b":
        require_option("the order for a result of bools", order, 0)
    fits = places.ndim > 1 and places.shape[0] == a.ndim
    check(fits & (a.size > 0), ValueError, "there must be samples, and coordinates for each axis")
    if a.dtype != dtype or dtype.kind not in "fc":
        a = a.copy(np.result_type(a.dtype, FLOAT64))
    table, margin = _spline(a, order, mode, cval) if order > 1 and constant(prefilter) else (a, 0)
    if mode == "grid-constant":
        table = call("numpy.pad", table, order + 1, constant_values=cval)
        mode, margin = "nearest", margin + order + 1

    def element(index: Index) -> Number:
        inside, taps = True, []
        for axis, n in enumerate(table.shape):
            place = cast(places.load((axis, *index)), FLOAT64) + margin
            is_within = (place >= 0) & (place <= n - 1)
            inside = inside & (is_within if mode == "constant" else abs(place) < math.inf)
            taps.append(_taps(_brought_near(place, n, order, mode), n, order, mode))
        value = _weighted(table, taps, ())
        if mode != "nearest":
            value = select(inside, value, cast(cval, table.dtype))
        elif order and dtype.kind in "fc":
            value = select(inside, value, cast(math.nan, table.dtype))
        if dtype.kind == "b":
            return abs(value) >= 1  # SciPy truncates it to a byte
        return _rounded(value, dtype) if dtype.kind in "iu" else value

    return given(generate(places.shape[1:], dtype, element), dtype, output)


def _rounded(value: Number, dtype: np.dtype[Any]) -> Number:
    limits = np.iinfo(dtype)
    highest = np.nextafter(limits.max + 1.0, 0)
    return clamp(value + select(value > 0, 0.5, -0.5), float(limits.min), highest)


def _spline(a: Array, order: int, mode: str, cval: Any) -> tuple[Array, int]:
    """The coefficients of the spline through `a`, and how many come before its first sample."""
    margin = MARGIN if mode in ("nearest", "grid-constant") else 0
    edge = {"reflect": "mirror", "wrap": "wrap"}.get(_EXTENSIONS[mode], "reflect")
    beyond = {"constant_values": cval} if mode == "grid-constant" else {"mode": "edge"}
    terms = call("numpy.pad", a.copy(np.result_type(a.dtype, FLOAT64)), margin, **beyond)
    # The samples of a B-spline are a filter, whose inverse decays as the powers of its inner roots.
    samples = np.array(_b_spline(0.5 * (1 - order % 2), order)[: order + 1 - order % 2])
    lags = np.abs(np.arange(-REACHES[order], REACHES[order] + 1))
    poles = [pole for pole in np.roots(samples) if abs(pole) < 1]
    response = sum(p ** (lags + order // 2 - 1) / np.polyval(np.polyder(samples), p) for p in poles)
    for axis in range(a.ndim):
        terms = call("scipy.ndimage.correlate1d", terms, table(response), axis, None, edge)
    return terms, margin


def _brought_near(place: Number, n: Int, order: int, mode: str) -> Number:
    """The place at or near the samples that stands for this one. It is finite."""
    # A spline still changes for some samples beyond the edge.
    overhang = order // 2 if mode == "nearest" else 0
    if mode not in ("constant", "nearest"):
        periods = {"mirror": 2 * n - 2, "wrap": n - 1, "grid-wrap": n}
        period, overhang = greatest(periods.get(mode, 2 * n), 1), 1
        phase = place - period * call("numpy.floor", place / period)
        if mode == "mirror":
            phase = select(phase < select(place < 0, n - 1, n), phase, period - phase)
        elif mode == "wrap":
            phase = select((place < 0) & (phase == 0), period, phase)
        elif mode not in periods:
            phase = select(phase < n, phase, period - 1 - phase)
        place = select((place >= 0) & (place <= n - 1), place, phase)
    low, high = -overhang, n - 1 + overhang
    return select(place > low, select(place < high, place, high), low)


def _b_spline(t: Number, order: int) -> list[Number]:
    """The weights of `order + 1` neighbours, at `t` of the way across the middle of their span."""
    if order == 3:
        u = 1 - t
        cubic = u * u * u, t * t * (t - 2) * 3 + 4, u * u * (u - 2) * 3 + 4, t * t * t
        return [each / 6 for each in cubic]
    weights: list[Number] = [1 - t, t]
    for degree in range(2, order + 1):
        rising = [w * (t + (degree - 1 - k)) for k, w in enumerate(weights)]
        falling = [w * (k + 1 - t) for k, w in enumerate(weights)]
        weights = [falling[0], *map(operator.add, rising, falling[1:]), rising[-1]]
    return [each / math.factorial(order) for each in weights] if order > 1 else weights


def _taps(place: Number, n: Int, order: int, mode: str) -> list[tuple[Int, Number]]:
    """The samples of one axis that reach a place, each with its weight."""
    is_clamped = mode in ("constant", "nearest")
    place = place if order % 2 else place + 0.5
    k = cast(place if is_clamped and order < 2 else call("numpy.floor", place), INT64)
    weights = _b_spline(place - k, order) if order else [1]
    near = [k + offset - order // 2 for offset in range(order + 1)]
    if is_clamped and order < 2:
        near[1:] = [least(j, n - 1) for j in near[1:]]
    elif mode == "constant" and order < 4:
        near = [clamp(abs(least(j, 2 * (n - 1) - j)), 0, n - 1) for j in near]
    else:
        near = [_within(j, n, _EXTENSIONS[mode]) for j in near]
    return list(zip(near, weights, strict=True))


def _within(j: Int, n: Int, extension: str) -> Int:
    """As `folded`, for a sample that is at most three beyond an edge. Division is dear."""
    if extension == "edge" or not is_static([n]) or n < 5:
        return folded(extension, j, n)
    if extension == "wrap":
        return select(j < 0, j + n, select(j < n, j, j - n))
    repeats = int(extension == "symmetric")
    return select(j < 0, -j - repeats, least(j, 2 * (n - 1) + repeats - j))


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
def zoom(input: Any, zoom: Any, *, grid_mode: Any = False, **options: Any) -> Any:
    """Takes the options of `map_coordinates`."""
    a, lines = as_array(input), []
    for n, factor in zip(a.shape, for_each(zoom, a.ndim), strict=True):
        count = call("builtins.round", n * factor)
        if constant(grid_mode):
            lines.append((call("numpy.arange", count) + 0.5) * (n / greatest(count, 1)) - 0.5)
        else:
            lines.append(call("numpy.arange", count) * ((n - 1) / greatest(count - 1, 1)))
    return _on_grid(a, lines, **options)


@declare("scipy.ndimage.affine_transform", composed=True)
def affine_transform(
    input: Any, matrix: Any, offset: Any = 0.0, output_shape: Any = None, **options: Any
) -> Any:
    """Takes the options of `map_coordinates`."""
    a, matrix = np.asarray(input), np.asarray(matrix, np.float64)
    matrix = np.diag(matrix) if matrix.ndim == 1 else matrix
    output = options.get("output")
    shape = output.shape if isinstance(output, np.ndarray) else a.shape
    grid: Any = np.indices(shape if output_shape is None else output_shape, np.float64, sparse=True)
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
    """Of one image. Takes the options of `map_coordinates`."""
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
