"""The exponential and the square root of a matrix, in double precision."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.linear_systems import solution_type, square_matrices
from sarjit.lowering.families.panels import rolled, run
from sarjit.lowering.families.reflections import scale_of
from sarjit.lowering.families.schur import schur_form

# Padé's approximant of degree 13 is exact to rounding up to this norm (Higham, 2005).
PADE_REACH = 5.37
_PADE = tuple(math.comb(13, k) / math.perm(26, k) for k in range(14))


def _norm(a: Any) -> Any:
    return abs(a).sum(axis=0).max(initial=0)


def _exponential(a: Any) -> Any:
    """By scaling and squaring."""
    above, below = np.triu(a, 1).any(), np.tril(a, -1).any()
    diagonal = np.diagonal(a)
    if not (above or below):
        return np.diag(np.exp(diagonal))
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
    for left in range(squarings - 1, -1, -1):
        result = result @ result
        if not (above and below):
            # Scaling rounds off a slow mode beside a quick one, but a triangle shows its modes.
            np.fill_diagonal(result, np.exp(diagonal * np.ldexp(1.0, -left)))
    return result


@declare("scipy.linalg.expm", composed=True, set_up_first=True)
def expm(A: Any) -> Any:
    """A NaN or an infinity makes the whole of its matrix NaN, unless that is diagonal."""
    a = square_matrices(A)
    result = np.empty(a.shape, solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        result[index] = _exponential(a[index].astype(np.result_type(a, float)))
    return result


def _root_of_triangle(t: Any) -> Any:
    """Björck and Hammarling's recurrence, from the last row up. It overwrites `t`."""
    n = len(t)
    for i in range(rolled(n) - 1, -1, -1):
        # Adding 0 takes a real eigenvalue to the upper side of the cut.
        t[i, i] = np.sqrt(t[i, i] + np.complex128(0))
        for k in range(i + 1, n):
            if t[i, k]:
                t[i, k] /= t[i, i] + t[k, k]
                rest = run(t, 1, k + 1, n - k - 1)
                rest[i] -= t[i, k] * rest[k]
    return t


@declare("scipy.linalg.sqrtm", composed=True, set_up_first=True)
def sqrtm(A: Any) -> Any:
    """It must be finite, and gives NaN if it has no root. For a real one, data decides whether the
    result is complex (rounding does, at an eigenvalue of 0), so what follows is compiled for both.
    For a complex one, rounding chooses the sign of the root of a negative eigenvalue.
    """
    a = square_matrices(A)
    if not np.isfinite(a).all():
        raise ValueError("in a kernel, the matrix must be finite")
    roots, has_negative = np.empty(a.shape, np.result_type(solution_type(a), 1j)), False
    for index in np.ndindex(a.shape[:-2]):
        scale = scale_of(a[index])
        t, turn = schur_form(a[index] * (1 / scale))
        values = np.diagonal(t)
        has_negative |= bool(np.any((values.real < 0) & (values.imag == 0)))
        roots[index] = turn.conj().T @ _root_of_triangle(t) @ turn * np.sqrt(scale)
    return roots if np.iscomplexobj(a) or has_negative else roots.real.copy()
