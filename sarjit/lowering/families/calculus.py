"""Differences, integrals and phase unwrapping."""

from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    Array,
    Index,
    Int,
    Number,
    as_array,
    axes_of,
    axis_of,
    branch,
    call,
    check,
    constant,
    declare,
    generate,
    inexact,
    replaced,
    scalarised,
    storage_order,
)
from sarjit.lowering.families.layout import cut


@declare("numpy.diff")
def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None, append: Any = None) -> Any:
    a, n = as_array(a), constant(n)
    if n == 0:
        return a
    if n < 0 or not a.ndim:
        raise ValueError("diff needs an order that is not negative, and at least one axis")
    axis = axis_of(axis, a.ndim)
    pieces = [as_array(piece) for piece in (prepend, a, append) if piece is not None]
    if len(pieces) > 1:
        end = replaced(a.shape, axis, 1)
        pieces = [p if p.ndim else call("numpy.broadcast_to", p, end) for p in pieces]
        a = call("numpy.concatenate", pieces, axis)
    difference = "numpy.not_equal" if a.dtype.kind == "b" else "numpy.subtract"
    for _ in range(n):
        a = call(difference, cut(a, axis, 1, None), cut(a, axis, None, -1))
    return a


@declare("numpy.ediff1d", composed=True)
def ediff1d(ary: Any, to_end: Any = None, to_begin: Any = None) -> Any:
    flat = np.ravel(ary)
    pieces = [to_begin, flat[1:] - flat[:-1], to_end]
    given = [np.ravel(piece) for piece in pieces if piece is not None]
    return np.concatenate([piece.astype(flat.dtype, casting="same_kind") for piece in given])


@declare("numpy.gradient")
def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f, edge_order = as_array(f), constant(edge_order)
    axes = axes_of(axis, f.ndim)
    spacings = [scalarised(each) if isinstance(each, Array) else each for each in varargs or [1.0]]
    if len(spacings) == 1 and not call("numpy.ndim", spacings[0]):
        spacings *= len(axes)
    if len(spacings) != len(axes) or f.dtype.kind == "b":
        raise TypeError("gradient needs numbers, and one spacing for all axes or for each")
    if edge_order > 2:
        raise ValueError("'edge_order' greater than 2 not supported")
    f = f.copy(inexact(f.dtype))
    for each in axes:
        message = "at least (edge_order + 1) elements are required for a numerical gradient"
        check(f.shape[each] > edge_order, ValueError, message)
    slopes = [_derivative(f, *pair, edge_order == 1) for pair in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _derivative(f: Array, axis: int, spacing: Any, has_straight_ends: bool) -> Array:
    last, steps = f.shape[axis] - 1, None
    if call("numpy.ndim", spacing):
        points = as_array(spacing)
        fits = points.ndim == 1 and points.size == f.shape[axis]
        check(fits, ValueError, "distances must be scalars, or match the length of their axis")
        steps = diff(points.copy(FLOAT64) if points.dtype.kind in "iu" else points)
        is_even = call("numpy.all", steps == steps[0])

    def element(index: Index) -> Number:
        i = index[axis]

        def value(k: Int) -> Number:
            return f.load(replaced(index, axis, k))

        def step(k: Int) -> Number:
            return spacing if steps is None else steps.load([k])

        def inner() -> Number:
            centred = (value(i + 1) - value(i - 1)) / (2.0 * step(i))
            if steps is None:
                return centred
            a, b = step(i - 1), step(i)
            weights = -b / (a * (a + b)), (b - a) / (a * b), a / (b * (a + b))
            parabola = sum(w * value(i + k) for k, w in enumerate(weights, -1))
            return branch(is_even, lambda: centred, lambda: parabola)

        def end(k: Int, inward: int) -> Number:
            a = inward * step(k - (inward < 0))
            if has_straight_ends:
                return (value(k + inward) - value(k)) / a
            b = inward * step(k + inward - (inward < 0))
            weights = -(2 * a + b) / (a * (a + b)), (a + b) / (a * b), -a / (b * (a + b))
            return sum(w * value(k + inward * j) for j, w in enumerate(weights))

        def ends() -> Number:
            return branch(i == 0, lambda: end(0, 1), lambda: end(last, -1))

        return branch((i > 0) & (i < last), inner, ends)

    return generate(f.shape, f.dtype, element, storage_order(f))


@declare("numpy.unwrap", composed=True)
def unwrap(p: Any, discont: Any = None, axis: Any = -1, *, period: Any = 2 * np.pi) -> Any:
    p = np.asarray(p)
    steps = np.diff(p, axis=axis)
    dtype = np.result_type(steps, period)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = (steps + half) % period - half
    # A step of exactly half a period keeps its sign.
    wrapped = np.where((wrapped == -period / 2) & (steps > 0), half, wrapped)
    is_smooth = np.abs(steps) < (period / 2 if discont is None else discont)
    turns = np.cumsum(np.where(is_smooth, 0, wrapped - steps), axis)
    return np.concatenate([cut(p, axis, None, 1), cut(p, axis, 1, None) + turns], axis, dtype=dtype)


def _strips(y: Any, x: Any, dx: Any, axis: Any) -> Any:
    y = np.asarray(y)
    if x is not None and np.ndim(x) == 1:
        dx = np.moveaxis(np.array(np.diff(x), ndmin=y.ndim), -1, axis)
    elif x is not None:
        dx = np.diff(x, axis=axis)
    return dx * (cut(y, axis, 1, None) + cut(y, axis, None, -1)) / 2.0


@declare("numpy.trapezoid", "scipy.integrate.trapezoid", composed=True)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1) -> Any:
    return _strips(y, x, dx, axis).sum(axis)


@declare("scipy.integrate.cumulative_trapezoid", composed=True)
def cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None
) -> Any:
    if np.shape(y)[axis] == 0 or (initial is not None and initial != 0):
        raise ValueError("at least one point is required, and `initial` must be None or 0")
    totals = np.cumsum(_strips(y, x, dx, axis), axis)
    widths = [(0, 0)] * totals.ndim
    widths[axis] = (1, 0)
    return totals if initial is None else np.pad(totals, widths)
