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


def _pivot(column: Any, start: Any) -> Any:
    pivot, largest = start, abs(column[start])
    for i in range(start + 1, len(column)):
        if abs(column[i]) > largest:
            pivot, largest = i, abs(column[i])
    return pivot


def _swap_rows(rows: Any, i: Any, k: Any, start: Any) -> None:
    for j in range(start, rows.shape[1]):
        rows[i, j], rows[k, j] = rows[k, j], rows[i, j]


def _eliminate_columns(rows: Any, first: Any) -> Any:
    """Clears the columns from `first` on, and leaves each factor in the place that it clears.

    Returns the product of the pivots, with the sign of the swaps.
    """
    n, width = rows.shape
    determinant = rows.dtype.type(1)
    for k in range(first, n):
        pivot = _pivot(rows[:, k], k)
        _swap_rows(rows, k, pivot, first)
        determinant *= rows[k, k] if pivot == k else -rows[k, k]
        for i in range(k + 1, n if rows[k, k] != 0 else 0):
            factor = rows[i, k] / rows[k, k]
            for j in range(k + 1, width):
                rows[i, j] -= factor * rows[k, j]
            rows[i, k] = factor
    return determinant


def _eliminate_panel(rows: Any, first: Any) -> Any:
    """As `_eliminate_columns`, in a copy of one panel that has its long columns contiguous."""
    panel = rows[first:, first : first + PANEL].T.copy()
    determinant = rows.dtype.type(1)
    for k in range(PANEL):
        panel[k, k:] -= panel[k, :k] @ panel[:k, k:]
        pivot = _pivot(panel[k], k)
        for j in range(PANEL):
            panel[j, k], panel[j, pivot] = panel[j, pivot], panel[j, k]
        _swap_rows(rows, first + k, first + pivot, first + PANEL)
        diagonal = panel[k, k]
        determinant *= diagonal if pivot == k else -diagonal
        panel[k, k + 1 :] /= diagonal + (diagonal == 0)
        panel[k + 1 :, k] -= panel[k + 1 :, :k] @ panel[:k, k]
    rows[first:, first : first + PANEL] = panel.T
    return determinant


def _whole_panels(n: Any) -> Any:
    """How many rows come before the last one or two panels' worth."""
    return max(n // PANEL - 1, 0) * PANEL


def _eliminate(rows: Any) -> Any:
    """Factor the leading square in place, and carry the rest along. Returns its determinant."""
    n, determinant = len(rows), rows.dtype.type(1)
    for first in range(0, _whole_panels(n), PANEL):
        last = first + PANEL
        determinant *= _eliminate_panel(rows, first)
        for i in range(first + 1, last):
            rows[i, last:] -= rows[i, first:i] @ rows[first:i, last:]
        rows[last:, last:] -= rows[last:, first:last] @ rows[first:last, last:]
    return determinant * _eliminate_columns(rows, _whole_panels(n))


def _substitute(rows: Any, first: Any, last: Any) -> None:
    n = len(rows)
    for i in range(last - 1, first - 1, -1):
        rows[i, n:] = (rows[i, n:] - rows[i, i + 1 : last] @ rows[i + 1 : last, n:]) / rows[i, i]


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
