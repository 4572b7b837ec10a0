"""Square linear systems, solved by elimination in double precision."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare

# So many rows are eliminated in loops before one matrix product brings the rest up to date.
PANEL = 32


def solution_type(*arrays: Any) -> Any:
    return np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in arrays])


def _square(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _subtract_row(rows: Any, i: Any, k: Any, factor: Any, start: Any, stop: Any) -> None:
    for j in range(start, stop):
        rows[i, j] -= factor * rows[k, j]


def _eliminate_columns(rows: Any, first: Any, last: Any, stop: Any) -> Any:
    """Updates the columns below `stop`, and leaves each factor in the place that it clears.

    Returns the product of the pivots, with the sign of the swaps.
    """
    n, width = rows.shape
    determinant = rows.dtype.type(1)
    for k in range(first, last):
        pivot = k
        for i in range(k + 1, n):
            if abs(rows[i, k]) > abs(rows[pivot, k]):
                pivot = i
        for j in range(first, width):
            rows[k, j], rows[pivot, j] = rows[pivot, j], rows[k, j]
        determinant *= rows[k, k] if pivot == k else -rows[k, k]
        for i in range(k + 1, n if rows[k, k] != 0 else 0):
            factor = rows[i, k] / rows[k, k]
            _subtract_row(rows, i, k, factor, k + 1, stop)
            rows[i, k] = factor
    return determinant


def _whole_panels(n: Any) -> Any:
    """How many rows come before the last one or two panels' worth."""
    return max(n // PANEL - 1, 0) * PANEL


def _eliminate(rows: Any) -> Any:
    """Factor the leading square in place, and carry the rest along. Returns its determinant."""
    n, width = rows.shape
    determinant = rows.dtype.type(1)
    for first in range(0, _whole_panels(n), PANEL):
        last = first + PANEL
        determinant *= _eliminate_columns(rows, first, last, last)
        for i in range(first + 1, last):
            for k in range(first, i):
                _subtract_row(rows, i, k, rows[i, k], last, width)
        rows[last:, last:] -= rows[last:, first:last] @ rows[first:last, last:]
    return determinant * _eliminate_columns(rows, _whole_panels(n), n, width)


def _substitute(rows: Any, first: Any, last: Any) -> None:
    n, width = rows.shape
    for i in range(last - 1, first - 1, -1):
        for k in range(i + 1, last):
            _subtract_row(rows, i, k, rows[i, k], n, width)
        diagonal = rows[i, i]
        for j in range(n, width):
            rows[i, j] /= diagonal


def _solved(a: Any, b: Any) -> Any:
    rows, n = np.concatenate([a, b], axis=1, dtype=np.result_type(a, b, np.float64)), len(a)
    _eliminate(rows)
    # Outside the loop, so that a caller's `except` can catch it.
    if np.any(np.diagonal(rows) == 0):
        raise np.linalg.LinAlgError("Singular matrix")
    _substitute(rows, _whole_panels(n), n)
    for first in range(_whole_panels(n) - PANEL, -1, -PANEL):
        last = first + PANEL
        rows[first:last, n:] -= rows[first:last, last:n] @ rows[last:, n:]
        _substitute(rows, first, last)
    return rows[:, n:]


@declare("numpy.linalg.solve", composed=True)
def solve(a: Any, b: Any) -> Any:
    a, b = _square(a), np.asarray(b)
    if b.ndim == 1:
        return np.linalg.solve(a, b[:, None])[..., 0]
    if b.ndim == 0 or b.shape[-2] != a.shape[-1]:
        raise ValueError("solve: b must have a row for each row of a")
    stack = np.broadcast_arrays(a[..., :1, :1], b[..., :1, :1])[0].shape[:-2]
    a, b = np.broadcast_to(a, stack + a.shape[-2:]), np.broadcast_to(b, stack + b.shape[-2:])
    x = np.empty(b.shape, solution_type(a, b))
    for index in np.ndindex(stack):
        x[index] = _solved(a[index], b[index])
    return x


@declare("numpy.linalg.inv", composed=True)
def inv(a: Any) -> Any:
    a = _square(a)
    return np.linalg.solve(a, np.eye(a.shape[-1], dtype=solution_type(a)))


@declare("numpy.linalg.det", composed=True)
def det(a: Any) -> Any:
    a = _square(a)
    result = np.empty(a.shape[:-2], solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        result[index] = _eliminate(a[index].astype(np.result_type(a, np.float64)))
    return result[()]


def _finite(a: Any) -> Any:
    if not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return a


@declare("scipy.linalg.inv", composed=True)
def checked_inv(a: Any) -> Any:
    return np.linalg.inv(_finite(a))


@declare("scipy.linalg.solve", composed=True)
def checked_solve(a: Any, b: Any) -> Any:
    return np.linalg.solve(_finite(a), _finite(b))
