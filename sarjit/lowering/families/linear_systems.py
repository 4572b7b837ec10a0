"""Square linear systems, solved by elimination in double precision."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.elimination import eliminated


def solution_type(*arrays: Any) -> Any:
    return np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in arrays])


def square_matrices(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _solved(a: Any, b: Any) -> Any:
    x, _, pivots = eliminated(a, b)
    # Outside the loops, so that a caller's `except` can catch it.
    if np.any(pivots == 0):
        raise np.linalg.LinAlgError("Singular matrix")
    return x


@declare("numpy.linalg.solve", composed=True)
def solve(a: Any, b: Any) -> Any:
    a, b = square_matrices(a), np.asarray(b)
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
    a = square_matrices(a)
    inverse = np.empty(a.shape, solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        inverse[index] = _solved(a[index], None)
    return inverse


@declare("numpy.linalg.det", composed=True)
def det(a: Any) -> Any:
    a = square_matrices(a)
    result = np.empty(a.shape[:-2], solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        result[index] = eliminated(a[index], a[index][:, :0])[1]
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
