"""The factor L of a positive definite matrix `L @ L.conj().T`, in double precision."""

from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare
from sarjit.lowering.families.elimination import panel_width
from sarjit.lowering.families.linear_systems import solution_type, square_matrices
from sarjit.lowering.families.panels import VECTOR, block, padded, rolled, run, uncrowded


def _factor_in_loops(a: Any) -> Any:
    """These three work in place on the lower triangle, and return whether a pivot failed."""
    has_failed = False
    for k in range(len(a)):
        for i in range(k, len(a)):
            for j in range(k):
                a[i, k] -= a[i, j] * a[k, j].conjugate()
        has_failed |= bool(a[k, k].real <= 0)
        root = np.sqrt(a[k, k].real)
        a[k, k] = root
        for i in range(k + 1, len(a)):
            a[i, k] *= 1 / root
    return has_failed


def _factor_columns(columns: Any) -> Any:
    """They are a row each."""
    has_failed = False
    for k in range(rolled(len(columns))):
        first = k - k % VECTOR
        rest = run(columns, 1, first, columns.shape[1] - first)
        column = rest[k] - run(columns[:, k], 0, 0, k).conj() @ run(rest, 0, 0, k)
        pivot = column[k - first].real
        has_failed |= bool(pivot <= 0)
        rest[k] = column * (1 / np.sqrt(pivot))
        columns[k, k] = np.sqrt(pivot)
    return has_failed


def _factor_panels(a: Any, width: Any) -> Any:
    """Each is brought up to date in one product, so the rest is only read."""
    has_failed = False
    for panel in range(rolled(len(a) // width)):
        first = panel * width
        own, done = block(a, first, len(a) - first, first, width), run(a[first:], 1, 0, first)
        own -= run(done, 0, 0, len(own)) @ run(done, 0, 0, width).conj().T
        columns = own.T.copy()
        has_failed |= _factor_columns(columns)
        own[...] = columns.T
    return has_failed


def _factored(a: Any) -> Any:
    n, dtype = len(a), np.result_type(a, np.float64)
    width = panel_width(a, dtype)
    if width is None:
        lower = a.astype(dtype, "C")
        has_failed = _factor_in_loops(lower)
    elif not width:
        columns = padded(a.T, dtype)
        has_failed, lower = _factor_columns(columns), columns[:, :n].T
    else:
        # Rows and columns of the identity in front make all the panels whole.
        added = -n % width
        rows = np.zeros((n + added, uncrowded(n + added)), dtype)
        lower = rows[added:, added : n + added]
        lower[...] = a
        for k in range(added):
            rows[k, k] = 1
        has_failed = _factor_panels(rows, width)
    if has_failed:
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return np.tril(lower)


@declare("numpy.linalg.cholesky", composed=True)
def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    a = square_matrices(a)
    factor = np.empty(a.shape, solution_type(a))
    given, wanted = (a.mT, factor.mT) if constant(upper) else (a, factor)
    for index in np.ndindex(a.shape[:-2]):
        wanted[index] = _factored(given[index])
    return factor
