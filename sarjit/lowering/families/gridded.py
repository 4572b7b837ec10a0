"""SciPy's other interpolators, as functions over those of `interpolators`."""

import itertools
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.objects import HostObject
from sarjit.lowering.api import constant, declare, raw, require_option
from sarjit.lowering.families.b_splines import basis, de_boor, through, values_along
from sarjit.lowering.families.interpolators import cubic_spline, interp1d, spline_slopes

# Those of FITPACK. The degrees 1 and 3 have forms that are quicker to evaluate.
DEGREES = 1, 2, 3, 4, 5


def _cell(knots: Any, places: Any) -> Any:
    """For rising or falling knots: the interval of each place, and how far along that it lies."""
    falls = knots[0] > knots[-1]
    rising = np.where(falls, knots[::-1], knots)
    if not np.all(np.diff(rising) > 0):
        raise ValueError("The points in each dimension must be strictly ascending or descending")
    k = np.clip(np.searchsorted(rising, places, "right") - 1, 0, len(knots) - 2)
    share = (places - rising[k]) / (rising[k + 1] - rising[k])
    ends = [np.where(falls, len(knots) - 1 - end, end) for end in (k, k + 1)]
    return ends, share, (places < rising[0]) | (places > rising[-1])


def _on_grid(grid: Any, values: Any, places: Any, method: Any) -> Any:
    cells = [_cell(grid[axis], places[axis]) for axis in range(len(grid))]
    outside, trailing = cells[0][2], (..., *[None] * (values.ndim - len(grid)))
    for cell in cells[1:]:
        outside = outside | cell[2]
    if method == "nearest":
        nearest = values[tuple([np.where(share <= 0.5, *ends) for ends, share, _ in cells])]
        return np.where(np.isnan(sum(places))[trailing], np.nan, nearest), outside[trailing]
    total = 0
    for corner in itertools.product((0, 1), repeat=len(grid)):
        pairs = list(zip(corner, cells, strict=True))
        weight: Any = math.prod([cell[1] if side else 1 - cell[1] for side, cell in pairs])
        total = total + values[tuple([cell[0][side] for side, cell in pairs])] * weight[trailing]
    return total, outside[trailing]


@declare("scipy.interpolate.RegularGridInterpolator", composed=True, spelling="")
def regular_grid(
    points: Any,
    values: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = math.nan,
) -> Any:
    """The methods "linear" and "nearest". It copies its samples."""
    method = require_option("method", method, "linear", "nearest")
    grid = [np.array(knots, np.float64) for knots in points]
    values = np.array(values, np.result_type(np.asarray(values), 1.0))
    if tuple([len(knots) for knots in grid]) != values.shape[: len(grid)]:
        raise ValueError("There must be a point for each value in each dimension")

    def evaluate(xi: Any) -> Any:
        if isinstance(xi, tuple) and len(xi) == len(grid) > 1:
            places = np.broadcast_arrays(*[np.asarray(each, np.float64) for each in xi])
        else:
            xi = np.asarray(xi[0] if isinstance(xi, tuple) and len(xi) == 1 else xi, np.float64)
            xi = xi.reshape(-1, len(grid)) if xi.ndim == 1 else xi
            if xi.shape[-1] != len(grid):
                raise ValueError("The requested sample points have the wrong dimension")
            places = tuple([xi[..., axis] for axis in range(len(grid))])
        result, outside = _on_grid(grid, values, [np.atleast_1d(each) for each in places], method)
        if bounds_error:
            if np.any(outside) or np.any(np.isnan(sum(places))):
                raise ValueError("One of the requested xi is out of bounds")
        elif fill_value is not None:
            result = np.where(outside, result.dtype.type(fill_value), result)
        return result.reshape(places[0].shape + values.shape[len(grid) :])

    return evaluate


@declare("scipy.interpolate.interpn", composed=True)
def interpn(
    points: Any,
    values: Any,
    xi: Any,
    method: Any = "linear",
    bounds_error: Any = True,
    fill_value: Any = math.nan,
) -> Any:
    if isinstance(xi, tuple) and len(xi) > 1:
        xi = np.stack(np.broadcast_arrays(*xi), axis=-1)
    return regular_grid(points, values, method, bounds_error, fill_value)(np.asarray(xi))


def _spline(x: Any, y: Any, degree: Any, axis: Any = 0) -> Any:
    x, y = np.asarray(x, np.float64), np.asarray(y, np.float64)
    degree = require_option("a spline's degree", degree, *DEGREES)
    if degree == 3:
        return cubic_spline(x, y, axis)
    axis = constant(axis)
    if degree > 1:
        if not np.isfinite(y).all():
            raise ValueError("y must be finite")
        knots, terms = through(x, y, degree, axis)
    else:
        if not np.all(np.diff(x) > 0):
            raise ValueError("x must be strictly increasing")
        lines = interp1d(x, y, axis=axis, fill_value="extrapolate", assume_sorted=True)
        knots, terms = np.pad(x, 1, "edge"), np.moveaxis(y, axis, 0).copy()

    def values(places: Any, nu: Any = 0) -> Any:
        if degree == 1 and constant(nu) == 0:
            return lines(places)
        return values_along(places, knots, terms, degree, constant(nu), axis % y.ndim)

    return values


def _check_order(der: Any, degree: Any) -> None:
    """FITPACK refuses it, where a `BSpline` gives 0."""
    if der > degree:
        raise ValueError("the order of a derivative must not exceed the degree")


class _Fitted:
    def __init__(self, x: Any, y: Any, degree: Any) -> None:
        self._spline, self._degree = _spline(x, y, degree), constant(degree)

    def __call__(self, x: Any, nu: Any = 0) -> Any:
        _check_order(nu, self._degree)
        return self._spline(x, nu)

    def derivative(self, n: Any = 1) -> Any:
        _check_order(n, self._degree)
        return lambda x, nu=0: self(x, n + nu)


@declare("scipy.interpolate.InterpolatedUnivariateSpline", composed=True, spelling="")
def interpolated_spline(x: Any, y: Any, *, k: Any = 3) -> Any:
    """Values of the degrees 1 to 5."""
    require_option("np.ndim(y)", np.ndim(y), 1)
    return _Fitted(x, y, k)


@declare("scipy.interpolate.UnivariateSpline", composed=True, set_up_first=True)
def unsmoothed_spline(x: Any, y: Any, *, k: Any = 3, s: Any = None) -> Any:
    """Values of the degrees 1 to 5, with `s=0`."""
    require_option("s", s, 0)
    return interpolated_spline(x, y, k=k)


@declare("scipy.interpolate.splrep", composed=True, set_up_first=True)
def spline_representation(x: Any, y: Any, *, k: Any = 3, s: Any = None) -> Any:
    """Of the degrees 1 to 5, with no smoothing. One made from data can only go to `splev`."""
    require_option("s", s, None, 0)
    return interpolated_spline(x, y, k=k)


@raw("sarjit.is_host_object")
def _is_host_object(value: Any) -> bool:
    return isinstance(value, HostObject)


@declare("scipy.interpolate.splev", composed=True, set_up_first=True)
def spline_values(x: Any, tck: Any, der: Any = 0) -> Any:
    places, der = np.asarray(x, np.float64), constant(der)
    if callable(tck) and not _is_host_object(tck):
        return np.asarray(tck(places, der))
    knots, terms, degree = tck.tck if callable(tck) else tck
    require_option("np.ndim(tck[1])", np.ndim(terms), 1)
    if not callable(tck):
        _check_order(der, degree)
    return de_boor(places, np.asarray(knots), np.asarray(terms), constant(degree), der)


@declare("scipy.interpolate.UnivariateSpline.__call__", composed=True, spelling="")
def call_fitted(spline: Any, x: Any, nu: Any = 0) -> Any:
    """One that the caller or set-up has made, with any smoothing. It must extrapolate."""
    require_option("ext", spline.ext, 0)
    return spline_values(x, spline._eval_args, nu)


@declare("scipy.interpolate.BSpline.__call__", composed=True, spelling="")
def call_b_spline(spline: Any, x: Any, nu: Any = 0) -> Any:
    """One that the caller or set-up has made."""
    if isinstance(spline.extrapolate, str):
        raise ValueError("in a kernel, a spline must not be periodic")
    places, knots, degree = np.asarray(x, np.float64), spline.t, constant(spline.k)
    if not spline.extrapolate:
        places = np.where((places < knots[degree]) | (places > knots[-degree - 1]), np.nan, places)
    return values_along(places, knots, spline.c, degree, constant(nu), constant(spline.axis))


@declare("scipy.interpolate.make_interp_spline", composed=True, set_up_first=True)
def interpolating_spline(x: Any, y: Any, k: Any = 3, *, axis: Any = 0) -> Any:
    """Values of the degrees 1 to 5."""
    if np.iscomplexobj(y):
        real, imag = _spline(x, np.real(y), k, axis), _spline(x, np.imag(y), k, axis)
        return lambda places, nu=0: real(places, nu) + 1j * imag(places, nu)
    return _spline(x, y, k, axis)


def _corner_weights(knots: Any, places: Any, degree: Any) -> Any:
    """For each place: the knots around it, each with the weights of its value and of any slope."""
    ends, share, _ = _cell(knots, np.clip(places, knots[0], knots[-1]))
    if degree == 1:
        return [(ends[0], 0, 1 - share), (ends[1], 0, share)]
    rise, bulge = share**2 * (3 - 2 * share), share * (1 - share) * np.diff(knots)[ends[0]]
    values = [(ends[0], 0, 1 - rise), (ends[1], 0, rise)]
    return [*values, (ends[0], 1, bulge * (1 - share)), (ends[1], 1, -bulge * share)]


class _Surface:
    def __init__(self, x: Any, y: Any, z: Any, kx: Any, ky: Any) -> None:
        self._rows, self._columns = np.array(x, np.float64), np.array(y, np.float64)
        self._z, self._kx, self._ky = np.array(z, np.float64), constant(kx), constant(ky)
        self._down = _spline(x, z, kx)

    def __call__(self, x: Any, y: Any, *, grid: Any = True) -> Any:
        if not constant(grid):
            return self.ev(x, y)
        x, y, rows, columns = np.atleast_1d(x), np.atleast_1d(y), self._rows, self._columns
        if x.ndim > 1 or y.ndim > 1 or np.any(np.diff(x) < 0) or np.any(np.diff(y) < 0):
            raise ValueError("x and y must be increasing vectors when `grid` is True")
        across = _spline(columns, self._down(np.clip(x, rows[0], rows[-1])), self._ky, 1)
        return across(np.clip(y, columns[0], columns[-1]))

    def ev(self, xi: Any, yi: Any) -> Any:
        xi, yi = np.broadcast_arrays(np.asarray(xi, np.float64), np.asarray(yi, np.float64))
        require_option("a spline's degree", self._ky, *DEGREES)
        if self._kx in (1, 3) and self._ky in (1, 3):
            return np.asarray(sum(self._from_slopes(xi, yi)))
        return np.asarray(sum(self._from_terms(xi, yi)))

    def _from_terms(self, xi: Any, yi: Any) -> Any:
        rows, terms = through(self._rows, self._z, self._kx, 0)
        columns, terms = through(self._columns, terms, self._ky, 1)
        down = basis(np.clip(xi, rows[0], rows[-1]), rows, self._kx)
        across = basis(np.clip(yi, columns[0], columns[-1]), columns, self._ky)
        return [terms[j, i] * u * v for i, u in down for j, v in across]

    def _from_slopes(self, xi: Any, yi: Any) -> Any:
        # By the order of the derivative down the columns, and then along the rows.
        tables = [[self._z]]
        if self._kx == 3:
            tables.append([spline_slopes(self._rows, self._z)])
        if self._ky == 3:
            tables = [[each, spline_slopes(self._columns, each.T).T] for (each,) in tables]
        down = _corner_weights(self._rows, xi, self._kx)
        across = _corner_weights(self._columns, yi, self._ky)
        return [tables[m][n][i, j] * u * v for i, m, u in down for j, n, v in across]


@declare("scipy.interpolate.RectBivariateSpline", composed=True, spelling="")
def bivariate_spline(x: Any, y: Any, z: Any, *, kx: Any = 3, ky: Any = 3) -> Any:
    """Values, on a grid or by `ev`, of the degrees 1 to 5."""
    return _Surface(x, y, z, kx, ky)
