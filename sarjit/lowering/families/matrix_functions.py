"""The exponential and the square root of a matrix, in double precision."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare, require_option
from sarjit.lowering.families.linear_systems import solution_type, square_matrices
from sarjit.lowering.families.reflections import scale_of
from sarjit.lowering.families.schur import schur_form

# Padé's approximant of degree 13 is exact to rounding up to this norm (Higham, 2005).
PADE_REACH = 5.37
_PADE = tuple(math.comb(13, k) / math.perm(26, k) for k in range(14))


def _norm(a: Any) -> Any:
    return abs(a).sum(axis=0).max(initial=0)


def _exponential(a: Any) -> Any:
    """By scaling and squaring."""
    if (scale := scale_of(a)) == np.inf:
        return a * np.nan
    a = a * (1 / scale)
    second = a @ a
    fourth = second @ second
    sixth = fourth @ second
    # The powers of a nearly triangular matrix grow more slowly than its norm (Al-Mohy and Higham).
    growth = max(_norm(fourth) ** (1 / 4), _norm(sixth) ** (1 / 6), 1e-30)
    squarings = int(max(np.ceil(np.log2(scale) + np.log2(growth / PADE_REACH)), 0))
    step = np.ldexp(scale, -squarings)
    powers = np.eye(len(a)), second * step**2, fourth * step**4, sixth * step**6

    def series(terms: Any) -> Any:
        low = sum([terms[k] * powers[k] for k in range(4)])
        return low + powers[3] @ sum([terms[k + 3] * powers[k] for k in range(1, 4)])

    even, odd = series(_PADE[::2]), a * step @ series(_PADE[1::2])
    result = np.linalg.solve(even - odd, even + odd)
    for _ in range(squarings):
        result = result @ result
    return result


@declare("scipy.linalg.expm", composed=True, set_up_first=True)
def expm(A: Any) -> Any:
    """A NaN or an infinity makes the whole of its matrix NaN."""
    a = square_matrices(A)
    result = np.empty(a.shape, solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        result[index] = _exponential(a[index].astype(np.result_type(a, float)))
    return result


@declare("scipy.linalg.sqrtm", composed=True, set_up_first=True)
def sqrtm(A: Any) -> Any:
    """Of one finite matrix. For a real one, data decides whether the result is complex (rounding
    does, at an eigenvalue of 0), so what follows is compiled for both."""
    a = square_matrices(A)
    require_option("np.ndim(A)", a.ndim, 2)
    if not np.isfinite(a).all():
        raise ValueError("in a kernel, the matrix must be finite")
    scale = scale_of(a)
    t, turn = schur_form(a * (1 / scale))
    # Adding 0 takes a real eigenvalue to the upper side of the cut.
    values = np.diagonal(t) + np.zeros(len(a), complex)
    root = np.diag(np.sqrt(values))
    for j in range(len(a)):
        for i in range(j - 1, -1, -1):
            rest = t[i, j]
            for k in range(i + 1, j):
                rest -= root[i, k] * root[k, j]
            root[i, j] = rest / (root[i, i] + root[j, j]) if rest else rest
    root = (turn.conj().T @ root @ turn * np.sqrt(scale)).astype(
        np.result_type(solution_type(a), 1j)
    )
    if np.iscomplexobj(a) or np.any((values.real < 0) & (values.imag == 0)):
        return root
    return root.real.copy()
