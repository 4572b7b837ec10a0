"""The one-dimensional interpolators of `scipy.interpolate`."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Extension,
    Index,
    Int,
    Number,
    as_array,
    axis_of,
    broadcast_to,
    call,
    cast,
    check,
    constant,
    declare,
    generate,
    inexact,
    is_static,
    negate,
    one_line,
    replaced,
    require_option,
    result_type,
    same,
    select,
)
from sarjit.lowering.families.interval_guesses import Finder, guesser
from sarjit.lowering.families.piecewise_polynomials import Pieces
from sarjit.lowering.families.searching import interval

_SPLINES = {"zero": 0, "slinear": 1, "quadratic": 2, "cubic": 3}
_OTHER_KINDS = "linear", "nearest", "nearest-up", "previous", "next"


@declare("sarjit.spline_slopes", composed=True, spelling="")
def spline_slopes(x: Any, y: Any, ends: Any = "not-a-knot") -> Any:
    """The slopes, along the first axis, of the cubic spline through 4 or more points."""
    n, gaps = len(x), np.diff(x)
    if not np.all(gaps > 0):
        raise ValueError("x must be finite and have no duplicates")
    h = gaps.reshape(-1, *[1] * (y.ndim - 1))
    chords = np.diff(y, axis=0) / h
    first, last = _end_equation(h, chords, 0, 1), _end_equation(h, chords, -1, -2)
    slopes = np.concatenate([first, 3 * (h[1:] * chords[:-1] + h[:-1] * chords[1:]), last])
    diagonal = np.concatenate([gaps[1:2], 2 * (gaps[:-1] + gaps[1:]), gaps[-2:-1]])
    above = np.concatenate([gaps[:1] + gaps[1], gaps[:-1]])
    below = np.concatenate([gaps[1:], gaps[-1:] + gaps[-2]])
    if ends != "not-a-knot":
        # A natural end has no curvature, and a clamped one no slope.
        is_natural = int(ends == "natural")
        slopes[0], slopes[-1] = 3 * is_natural * chords[0], 3 * is_natural * chords[-1]
        diagonal[0], diagonal[-1], above[0], below[-1] = 2, 2, is_natural, is_natural
    for k in range(1, n):
        factor = below[k - 1] / diagonal[k - 1]
        diagonal[k] -= factor * above[k - 1]
        slopes[k] -= factor * slopes[k - 1]
    slopes[n - 1] /= diagonal[n - 1]
    for k in range(n - 2, -1, -1):
        slopes[k] = (slopes[k] - above[k] * slopes[k + 1]) / diagonal[k]
    return slopes


def _end_equation(h: Any, chords: Any, outer: int, inner: int) -> Any:
    """The right side that makes the third derivative continuous at the second point from an end."""
    a, b = h[outer], h[inner]
    return np.expand_dims(
        ((3 * a + 2 * b) * b * chords[outer] + a * a * chords[inner]) / (a + b), 0
    )


class Interpolator(Extension):
    """Samples `y` along `axis` at the rising points `x`. Beyond them it extrapolates."""

    def __init__(self, x: Array, y: Array, axis: int, kind: str, ends: str = "not-a-knot") -> None:
        super().__init__()
        self.x, self.y, self.axis, self._kind = x, y, axis, kind
        if kind == "cubic":
            self._knots = x.copy(FLOAT64)
            values = call("numpy.moveaxis", y, axis, 0).copy(np.result_type(y.dtype, FLOAT64))
            slopes = call("sarjit.spline_slopes", self._knots, values, ends)
            self._slopes: Array = call("numpy.moveaxis", slopes, 0, axis)
        if kind in ("previous", "next"):
            # As in SciPy, a step lies one float beyond its point, in the precision of the points.
            beyond = math.inf if kind == "next" else -math.inf
            self._knots = call("numpy.nextafter", x.copy(inexact(x.dtype)), beyond)
        if kind == "quadratic":
            self._b_spline = call("sarjit.b_spline_through", x, y, 2, axis)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in vars(Pieces) and getattr(self, "_kind", None) == "cubic":
            c = call("sarjit.hermite_pieces", self._knots, self.y, self._slopes, self.axis)
            return getattr(Pieces(c, self._knots, self.axis, type(self) is Interpolator), name)
        remedy = "Only call the interpolator, or make it outside the kernel."
        raise CompileError(f"the attribute {name!r} of an interpolator is not supported", remedy)

    def __call__(self, x: Any, nu: Any = 0) -> Any:
        if constant(nu):
            return self.derivative(nu)(x)
        new = as_array(x)
        new = new.copy(inexact(new.dtype))
        if new.dtype.kind == "c":
            raise TypeError("the points to interpolate at must be real")
        axis, dtype = self.axis, self.y.dtype
        if self._kind in ("linear", *_SPLINES):
            others = [self.x, new] if self._kind == "linear" else [np.float64()]
            dtype = result_type(self.y, *others)

        known = as_array(call("numpy.interp", new, self.x, self.y)) if self._uses_numpy() else None
        if self._kind == "quadratic":
            known = as_array(call("sarjit.b_spline_values", new, *self._b_spline, 2, 0, axis))

        guess = guesser(self.x, new.size)

        def element(index: Index) -> Number:
            point = new.load(index[axis : axis + new.ndim])
            line = (*index[:axis], 0, *index[axis + new.ndim :])
            value = self._value(point, line, guess) if known is None else known.load(index)
            return self._limited(point, line, cast(value, dtype))

        return generate(replaced(self.y.shape, axis, *new.shape), dtype, element)

    def _uses_numpy(self) -> bool:
        return False

    def _limited(self, point: Number, line: Index, value: Number) -> Number:
        return value

    def _value(self, point: Number, line: Index, guess: Finder) -> Number:
        def at(array: Array, k: Int) -> Number:
            return array.load(replaced(line, self.axis, k))

        if same(self.x.size, 1):
            return math.nan if self._kind == "linear" else at(self.y, 0)
        x = self._knots if self._kind in ("previous", "next") else self.x
        side = "right" if self._kind in (*_SPLINES, "next") else "left"
        k = interval(x, point, side, guess(point))
        start, end = x.load([k]), x.load([k + 1])
        first, second = at(self.y, k), at(self.y, k + 1)
        if self._kind in ("linear", "slinear"):
            return (second - first) / (end - start) * (point - start) + first
        if self._kind == "zero":
            return select(point < end, first, select(point == point, second, math.nan))
        if self._kind in ("previous", "next"):
            return select(point < start if self._kind == "next" else point <= end, first, second)
        if self._kind != "cubic":
            middle = start / 2.0 + end / 2.0
            return select(
                point <= middle if self._kind == "nearest" else point < middle, first, second
            )
        start = self._knots.load([k])
        gap = self._knots.load([k + 1]) - start
        share, first = (point - start) / gap, cast(first, self._slopes.dtype)
        rise = second - first
        left, right = at(self._slopes, k) * gap - rise, rise - at(self._slopes, k + 1) * gap
        return first + (rise + (left * (1 - share) + right * share) * (1 - share)) * share


class Bounded(Interpolator):
    """Beyond its points it gives `fills`, below and above, or fails if there are none."""

    def __init__(self, x: Array, y: Array, axis: int, kind: str, fills: Any, *ends: str) -> None:
        super().__init__(x, y, axis, kind, *ends)
        self._fills = fills

    def _uses_numpy(self) -> bool:
        """Where SciPy calls `np.interp`, which differs on a repeated point and beside a NaN."""
        is_double = self.x.dtype in (FLOAT64, INT64) and self.y.dtype == FLOAT64
        return self._kind == "linear" and is_double and self.y.ndim == 1

    def _limited(self, point: Number, line: Index, value: Number) -> Number:
        sides = point < self.x.load([0]), point > self.x.load([self.x.size - 1])
        for k, is_beyond in enumerate(sides):
            if self._fills is None:
                message = f"A value in x_new is {('below', 'above')[k]} the interpolation range"
                check(negate(is_beyond), ValueError, message)
            else:
                fill = self._fills[k].load(replaced(line, self.axis))
                value = select(is_beyond, cast(fill, value.dtype), value)
        return value


def _samples(x: Any, y: Any, axis: Any) -> tuple[Array, Array, int]:
    x, y = one_line(x), as_array(y)
    if not y.ndim or x.dtype.kind == "c":
        raise ValueError("x must be real, and y must have at least one dimension")
    axis = axis_of(axis, y.ndim)
    check(x.size == y.shape[axis], ValueError, "x and y arrays must be equal in length along axis")
    return x.copy(), y.copy(inexact(y.dtype)), axis


@declare("scipy.interpolate.interp1d")
def interp1d(
    x: Any,
    y: Any,
    kind: Any = "linear",
    axis: Any = -1,
    copy: Any = True,
    bounds_error: Any = None,
    fill_value: Any = math.nan,
    assume_sorted: Any = False,
) -> Interpolator:
    """Up to the degree 3. It always copies its samples."""
    kind = dict(enumerate(_SPLINES)).get(constant(kind), kind)
    kind = require_option("kind", kind, *_OTHER_KINDS, *_SPLINES)
    x, y, axis = _samples(x, y, axis)
    fewest = max(_SPLINES.get(kind, 0) + 1, 1 if is_static(x.shape) else 2)
    check(x.size >= fewest, ValueError, f"x and y arrays must have at least {fewest} entries")
    if not constant(assume_sorted):
        order = call("numpy.argsort", x)
        x, y = x[order], call("numpy.take", y, order, axis)
    if kind in ("zero", "slinear"):
        x, y = x.copy(FLOAT64), y.copy(np.result_type(y.dtype, FLOAT64))
        check(call("numpy.all", x[1:] > x[:-1]), ValueError, "x must have no duplicates")
    if isinstance(fill_value, str):
        if fill_value != "extrapolate" or constant(bounds_error):
            raise ValueError("fill_value must be numbers, or 'extrapolate' without bounds_error")
        if kind not in ("previous", "next"):
            return Interpolator(x, y, axis, kind)
        first, last = (call("numpy.take", y, k, axis) for k in (0, -1))
        fill_value = (math.nan, last) if kind == "previous" else (first, math.nan)
        bounds_error = False
    pair = (
        fill_value if isinstance(fill_value, tuple) and len(fill_value) == 2 else [fill_value] * 2
    )
    fills = [broadcast_to(as_array(each).copy(), replaced(y.shape, axis)) for each in pair]
    return Bounded(x, y, axis, kind, fills if constant(bounds_error) in (False, 0) else None)


@declare("scipy.interpolate.CubicSpline")
def cubic_spline(
    x: Any, y: Any, axis: Any = 0, bc_type: Any = "not-a-knot", extrapolate: Any = None
) -> Interpolator:
    """Values, derivatives and integrals, through four or more points. The ends are "not-a-knot",
    "natural" or "clamped"."""
    x, y, axis = _samples(x, y, axis)
    check(x.size >= 2, ValueError, "`x` must contain at least 2 elements.")
    ends = require_option("bc_type", bc_type, "not-a-knot", "natural", "clamped")
    if isinstance(extrapolate, str) or (is_static(x.shape) and x.size < 4):
        raise CompileError(
            "CubicSpline is supported with no period and four or more points",
            "Evaluate the spline outside the kernel.",
        )
    check(x.size >= 4, ValueError, "in a kernel, a spline needs at least 4 points")
    check(call("numpy.all", call("numpy.isfinite", y)), ValueError, "y must be finite")
    if constant(extrapolate) in (None, True):
        return Interpolator(x, y, axis, "cubic", ends)
    fill = broadcast_to(as_array(math.nan), replaced(y.shape, axis))
    return Bounded(x, y, axis, "cubic", [fill, fill], ends)


class Lagrange(Extension):
    def __init__(self, x: Array, y: Array, axis: int) -> None:
        super().__init__()
        self.xi, self._y, self._axis = x, y, axis

    def __call__(self, x: Any) -> Any:
        return call("scipy.interpolate.barycentric_interpolate", self.xi, self._y, x, self._axis)

    __getattr__ = Interpolator.__getattr__


@declare("scipy.interpolate.BarycentricInterpolator", spelling="")
def barycentric(xi: Any, yi: Any, axis: Any = 0) -> Lagrange:
    """Values only. A NaN sample spreads to all of them. Repeated points raise when it is called."""
    return Lagrange(*_samples(xi, yi, axis))


@declare("scipy.interpolate.barycentric_interpolate", composed=True, spelling="")
def barycentric_values(xi: Any, yi: Any, x: Any, axis: Any = 0) -> Any:
    nodes, values, x = np.asarray(xi, float), np.moveaxis(np.asarray(yi), axis, 0), np.asarray(x)
    if nodes.shape != values.shape[:1]:
        raise ValueError("x and y arrays must be equal in length along axis")
    # In quarters of the span, the products of the gaps stay near 1.
    gaps = (nodes[:, None] - nodes) * (4 / np.ptp(nodes))
    products = np.where(np.eye(len(nodes), dtype=bool), 1, gaps).prod(1)
    if np.any(products == 0):
        raise ValueError("Interpolation points xi must be distinct.")
    offsets = np.ravel(x) - nodes[:, None]
    weights = np.where((offsets == 0).any(0), offsets == 0, 1 / (products[:, None] * offsets))
    found = np.tensordot(weights / weights.sum(0), values, (0, 0))
    found, axis = np.moveaxis(found, 0, axis), axis % values.ndim
    return found.reshape(found.shape[:axis] + x.shape + found.shape[axis + 1 :])
