"""SciPy's `PPoly`, which its cubic splines are: a polynomial for each interval between knots."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    Array,
    CompileError,
    Extension,
    Index,
    Number,
    as_array,
    axis_of,
    call,
    check,
    constant,
    declare,
    generate,
    one_line,
    require_option,
    select,
)
from sarjit.lowering.families.interval_guesses import guesser
from sarjit.lowering.families.searching import interval

# SciPy's Akima spline takes a bend for none if it is under this share of the greatest.
STRAIGHT = 1e-9


class Pieces(Extension):
    """`c[:, k]` has the terms, in falling powers of the distance from `x[k]`, as SciPy's has."""

    def __init__(self, c: Array, x: Array, axis: int, extrapolate: bool) -> None:
        super().__init__()
        self.c, self.x, self.axis, self.extrapolate = c, x, axis, extrapolate

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        remedy = "Only call, differentiate or integrate the spline, or make it outside the kernel."
        raise CompileError(f"the attribute {name!r} of a spline is not supported", remedy)

    def derivative(self, nu: Any = 1) -> "Pieces":
        if (nu := constant(nu)) < 0:
            return self.antiderivative(-nu)
        powers = range(self.c.shape[0] - 1, -1, -1)
        terms = [self.c[k] * math.perm(power, nu) for k, power in enumerate(powers)]
        c = call("numpy.stack", terms[: max(len(terms) - nu, 1)])
        return Pieces(c, self.x, self.axis, self.extrapolate)

    def antiderivative(self, nu: Any = 1) -> "Pieces":
        if (nu := constant(nu)) < 0:
            return self.derivative(-nu)
        c = self.c
        for _ in range(nu):
            c = call("sarjit.integrated_pieces", c, self.x)
        return Pieces(c, self.x, self.axis, self.extrapolate)

    def integrate(self, a: Any, b: Any) -> Array:
        integral = self.antiderivative()
        return as_array(integral(b) - integral(a))

    def __call__(self, x: Any, nu: Any = 0) -> Array:
        check(nu >= 0, ValueError, "Order of derivative cannot be negative")
        c, knots = self.derivative(nu).c if constant(nu) else self.c, self.x
        places, axis = as_array(x).copy(FLOAT64), self.axis
        guess = guesser(knots, places.size)

        def element(index: Index) -> Number:
            place = places.load(index[axis : axis + places.ndim])
            k = interval(knots, place, "right", guess(place))
            line = index[:axis] + index[axis + places.ndim :]
            value = c.load((0, k, *line))
            for term in range(1, c.shape[0]):
                value = value * (place - knots.load([k])) + c.load((term, k, *line))
            inside = (place >= knots.load([0])) & (place <= knots.load([knots.size - 1]))
            return select(place == place if self.extrapolate else inside, value, math.nan)

        shape = (*c.shape[2 : 2 + axis], *places.shape, *c.shape[2 + axis :])
        return generate(shape, c.dtype, element)


@declare("sarjit.integrated_pieces", composed=True, spelling="")
def _integrated_pieces(c: Any, x: Any) -> Any:
    """Each piece starts where the one before it ends."""
    terms = c / np.arange(len(c), 0, -1).reshape(-1, *[1] * (c.ndim - 1))
    gaps, rises = np.diff(x).reshape(-1, *[1] * (c.ndim - 2)), np.zeros_like(c[0])
    for term in terms:
        rises = (rises + term) * gaps
    starts = np.cumulative_sum(rises, axis=0, include_initial=True)[:-1]
    return np.concatenate([terms, starts[None]])


@declare("sarjit.pieces", spelling="")
def _pieces(c: Any, x: Any, axis: Any, extrapolate: Any) -> Pieces:
    return Pieces(c, x, constant(axis), bool(extrapolate))


@declare("scipy.interpolate.PPoly.__call__", composed=True, spelling="")
def call_pieces(spline: Any, x: Any, nu: Any = 0) -> Any:
    """Any `CubicSpline`, `PchipInterpolator` or the like that the caller or set-up has made."""
    if isinstance(spline.extrapolate, str) or spline.x[0] > spline.x[-1]:
        raise ValueError("in a kernel, a spline must not be periodic, and its knots must rise")
    return _pieces(spline.c, spline.x, spline.axis, spline.extrapolate)(x, nu)


@declare("sarjit.hermite_pieces", composed=True, spelling="")
def _hermite_pieces(x: Any, y: Any, slopes: Any, axis: int) -> Any:
    dtype = np.result_type(y, slopes, np.float64)
    y, slopes = [np.moveaxis(each, axis, 0).astype(dtype) for each in (y, slopes)]
    gaps = np.diff(x).reshape(-1, *[1] * (y.ndim - 1))
    if len(x) < 2 or not np.all(gaps > 0) or y.shape != slopes.shape or len(y) != len(x):
        raise ValueError("x must rise, and have a value and a slope for each of two or more points")
    if not (np.isfinite(x).all() and np.isfinite(y).all() and np.isfinite(slopes).all()):
        raise ValueError("the points, values and slopes must be finite")
    chords = np.diff(y, axis=0) / gaps
    bends = (slopes[:-1] + slopes[1:] - 2 * chords) / gaps
    return np.stack([bends / gaps, (chords - slopes[:-1]) / gaps - bends, slopes[:-1], y[:-1]])


@declare("scipy.interpolate.CubicHermiteSpline")
def hermite_spline(x: Any, y: Any, dydx: Any, axis: Any = 0, extrapolate: Any = None) -> Pieces:
    """Values, derivatives and integrals."""
    if isinstance(extrapolate, str):
        raise CompileError("a periodic spline is not supported", "Wrap the points yourself.")
    knots, axis = one_line(x).copy(FLOAT64), axis_of(axis, as_array(y).ndim)
    pieces = call("sarjit.hermite_pieces", knots, as_array(y), as_array(dydx), axis)
    return Pieces(pieces, knots, axis, extrapolate is None or bool(extrapolate))


def _real_chords(x: Any, y: Any, axis: Any) -> Any:
    """The gaps between the points and the slopes across them, along the first axis."""
    values = np.moveaxis(np.asarray(y), axis, 0)
    if np.iscomplexobj(values):
        raise ValueError("this interpolator only works with real values for `y`")
    gaps = np.diff(np.asarray(x, float)).reshape(-1, *[1] * (values.ndim - 1))
    return gaps, np.diff(values.astype(float), axis=0) / gaps


def _end_slope(gaps: Any, chords: Any) -> Any:
    """From three points, and limited so as to keep the shape."""
    slope = ((2 * gaps[0] + gaps[1]) * chords[0] - gaps[0] * chords[1]) / (gaps[0] + gaps[1])
    overshoots = (np.sign(chords[0]) != np.sign(chords[1])) & (abs(slope) > 3 * abs(chords[0]))
    limited = np.where(overshoots, 3 * chords[0], slope)
    return np.where(np.sign(slope) != np.sign(chords[0]), 0, limited)[None]


@declare("scipy.interpolate.PchipInterpolator", composed=True, set_up_first=True)
def monotonic_spline(x: Any, y: Any, axis: Any = 0, extrapolate: Any = None) -> Any:
    """Values, derivatives and integrals."""
    gaps, chords = _real_chords(x, y, axis)
    slopes = np.concatenate([chords[:1], chords])
    if len(chords) > 1:
        # Fritsch and Butland's harmonic mean, in Brodlie's form for uneven gaps.
        left, right = 2 * gaps[1:] + gaps[:-1], gaps[1:] + 2 * gaps[:-1]
        mean = (left + right) / (left / chords[:-1] + right / chords[1:])
        slopes[1:-1] = np.where(np.sign(chords[1:]) * np.sign(chords[:-1]) > 0, mean, 0)
        slopes[:1], slopes[-1:] = _end_slope(gaps, chords), _end_slope(gaps[::-1], chords[::-1])
    return hermite_spline(x, y, np.moveaxis(slopes, 0, axis), axis, extrapolate)


@declare("scipy.interpolate.Akima1DInterpolator", composed=True, set_up_first=True)
def akima_spline(
    x: Any, y: Any, axis: Any = 0, *, method: Any = "akima", extrapolate: Any = None
) -> Any:
    """Values, derivatives and integrals."""
    method = require_option("method", method, "akima", "makima")
    _, chords = _real_chords(x, y, axis)
    slopes = np.concatenate([chords[:1], chords])
    if len(chords) > 1:
        for _ in range(2):
            ends = 2 * chords[:1] - chords[1:2], 2 * chords[-1:] - chords[-2:-1]
            chords = np.concatenate([ends[0], chords, ends[1]])
        bends = abs(np.diff(chords, axis=0))
        if method == "makima":
            bends += abs(chords[1:] + chords[:-1]) / 2
        # The chord on each side of a point counts by how much those on the other side bend.
        weights = bends[2:] + bends[:-2]
        mean = (bends[2:] * chords[1:-2] + bends[:-2] * chords[2:-1]) / weights
        is_bent = weights > STRAIGHT * weights.max(initial=0)
        slopes = np.where(is_bent, mean, (chords[3:] + chords[:-3]) / 2)
    return hermite_spline(x, y, np.moveaxis(slopes, 0, axis), axis, extrapolate or False)
