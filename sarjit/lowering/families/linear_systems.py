"""Square linear systems, solved by elimination in double precision."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.objects import Record
from sarjit.lowering.api import declare
from sarjit.lowering.families.elimination import eliminated


def solution_type(*arrays: Any) -> Any:
    return np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in arrays])


@declare("sarjit.linalg_result", spelling="")
def named_result(kind: str, **fields: Any) -> Record:
    return Record(HostValue(f"resolve('numpy.linalg._linalg.{kind}')"), fields)


def matrices(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2:
        raise np.linalg.LinAlgError("Array must be at least two-dimensional")
    return a


def square_matrices(a: Any) -> Any:
    a = matrices(a)
    if a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def check_pivots(pivots: Any) -> None:
    """Outside the loops, so that a caller's `except` can catch it."""
    if np.any(pivots == 0):
        raise np.linalg.LinAlgError("Singular matrix")


def _solved(a: Any, b: Any) -> Any:
    x, _, pivots = eliminated(a, b)
    check_pivots(pivots)
    return x


def each_solved(a: Any, b: Any, solved: Any) -> Any:
    """`solved` gets each pair of matrices of the stacks."""
    a, b = square_matrices(a), np.asarray(b)
    if b.ndim == 1:
        return _solved_stacks(a, b[:, None], solved)[..., 0]
    return _solved_stacks(a, b, solved)


def _solved_stacks(a: Any, b: Any, solved: Any) -> Any:
    if b.ndim == 0 or b.shape[-2] != a.shape[-1]:
        raise ValueError("solve: b must have a row for each row of a")
    stack = np.broadcast_arrays(a[..., :1, :1], b[..., :1, :1])[0].shape[:-2]
    a, b = np.broadcast_to(a, stack + a.shape[-2:]), np.broadcast_to(b, stack + b.shape[-2:])
    x = np.empty(b.shape, solution_type(a, b))
    for index in np.ndindex(stack):
        x[index] = solved(a[index], b[index])
    return x


@declare("numpy.linalg.solve", composed=True)
def solve(a: Any, b: Any) -> Any:
    return each_solved(a, b, _solved)


@declare("numpy.linalg.inv", composed=True)
def inv(a: Any) -> Any:
    a = square_matrices(a)
    inverse = np.empty(a.shape, solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        inverse[index] = _solved(a[index], None)
    return inverse


def _sign_and_log(pivots: Any) -> Any:
    """Of their product, which need not be in range."""
    return np.prod(np.sign(pivots)), np.sum(np.log(abs(pivots)))


@declare("numpy.linalg.det", composed=True)
def det(a: Any) -> Any:
    a = square_matrices(a)
    result = np.empty(a.shape[:-2], solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        _, sign, pivots = eliminated(a[index], a[index][:, :0])
        product = np.prod(pivots)
        if not 0 < abs(product.real) + abs(product.imag) < np.inf:
            # It may have left the range only on the way.
            direction, log = _sign_and_log(pivots)
            product = direction * np.exp(log)
        result[index] = sign * product
    return result[()]


@declare("numpy.linalg.slogdet", composed=True, spelling="", set_up_first=True)
def slogdet(a: Any) -> Any:
    a = square_matrices(a)
    signs, logs = [np.empty(a.shape[:-2], solution_type(each)) for each in (a, a.real)]
    for index in np.ndindex(a.shape[:-2]):
        _, sign, pivots = eliminated(a[index], a[index][:, :0])
        direction, logs[index] = _sign_and_log(pivots)
        signs[index] = sign * direction
    return named_result("SlogdetResult", sign=signs[()], logabsdet=logs[()])
