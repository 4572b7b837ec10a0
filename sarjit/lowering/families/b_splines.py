"""Splines of any degree, as knots and the terms of their basis functions."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare


def _span(places: Any, knots: Any, degree: int) -> Any:
    return np.clip(np.searchsorted(knots, places, "right") - 1, degree, len(knots) - degree - 2)


def basis(places: Any, knots: Any, degree: int) -> Any:
    """For each place: the terms that reach it, each with its weight."""
    span, weights = _span(places, knots, degree), [1.0]
    for width in range(1, degree + 1):
        wider = [0.0]
        for j in range(width):
            start, end = knots[span - width + j + 1], knots[span + j + 1]
            share = weights[j] / (end - start)
            wider[j:] = [wider[j] + (end - places) * share, (places - start) * share]
        weights = wider
    return [(span - degree + j, weights[j]) for j in range(degree + 1)]


def de_boor(places: Any, knots: Any, terms: Any, degree: int, der: int) -> Any:
    if der < 0:
        raise ValueError("the order of a derivative must not be negative")
    span = _span(places, knots, degree)
    trailing = (..., *[None] * (terms.ndim - 1))
    # De Boor's triangle, whose first `der` rows take differences.
    row = [terms[span - degree + j] for j in range(degree + 1)]
    for width in range(degree, 0, -1):
        for j in range(width):
            start, end = knots[span - width + j + 1], knots[span + j + 1]
            slope = (row[j + 1] - row[j]) / (end - start)[trailing]
            is_difference = width > degree - der
            row[j] = slope * width if is_difference else row[j] + slope * (places - start)[trailing]
    # Only a span at an end can be chosen though it is empty. No basis function reaches it.
    is_zero = (der > degree) | (knots[span] == knots[span + 1])
    return np.where(is_zero[trailing], 0, row[0])


@declare("sarjit.b_spline_values", composed=True, spelling="")
def values_along(x: Any, knots: Any, terms: Any, degree: int, der: int, axis: int) -> Any:
    """The axes of `x` take the place of `axis`, which is the first of `terms`."""
    places = np.asarray(x, np.float64)
    values = de_boor(places, knots, terms, degree, der)
    values = np.where(np.isnan(places)[(..., *[None] * (terms.ndim - 1))], np.nan, values)
    return np.moveaxis(values, tuple(range(places.ndim)), tuple(range(axis, axis + places.ndim)))


@declare("sarjit.b_spline_through", composed=True, spelling="")
def through(x: Any, y: Any, degree: int, axis: int) -> Any:
    """The knots and terms of the spline through the points, with SciPy's not-a-knot ends."""
    x, y = np.asarray(x, np.float64), np.moveaxis(np.asarray(y), axis, 0)
    n, terms = len(x), np.array(y, np.result_type(y, np.float64))
    if x.ndim != 1 or n != len(y) or n <= degree:
        raise ValueError("x and y must be equal in length, and longer than the degree")
    if not (np.all(np.diff(x) > 0) and np.isfinite(x).all()):
        raise ValueError("x must be finite and strictly increasing")
    inner, skipped = x if degree % 2 else (x[1:] + x[:-1]) / 2, (degree + 1) // 2
    ends = np.full(degree + 1, x[0]), np.full(degree + 1, x[-1])
    knots = np.concatenate([ends[0], inner[skipped:-skipped], ends[1]])
    # Row `i` starts at the column `i - degree`. The matrix is totally positive: it needs no pivots.
    columns = np.arange(n)[:, None] + np.arange(-degree, degree + 1)
    parts = [(columns == k[:, None]) * each[:, None] for k, each in basis(x, knots, degree)]
    band: Any = sum(parts)
    for i in range(n - 1):
        for below in range(1, min(degree + 1, n - i)):
            factor = band[i + below, degree - below] / band[i, degree]
            for j in range(degree + 1, 2 * degree + 1):
                band[i + below, j - below] -= factor * band[i, j]
            terms[i + below] -= factor * terms[i]
    for i in range(n - 1, -1, -1):
        for after in range(1, min(degree + 1, n - i)):
            terms[i] -= band[i, degree + after] * terms[i + after]
        terms[i] /= band[i, degree]
    return knots, terms
