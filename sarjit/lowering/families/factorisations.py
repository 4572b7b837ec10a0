"""QR and singular value decompositions, by reflections in double precision."""

from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare
from sarjit.lowering.families.bidiagonal import singular_vectors
from sarjit.lowering.families.eigenvalues import mirrored
from sarjit.lowering.families.least_squares import scaled
from sarjit.lowering.families.linear_systems import (
    matrices,
    named_result,
    solution_type,
    square_matrices,
)
from sarjit.lowering.families.panels import known_shape
from sarjit.lowering.families.reflections import (
    bidiagonalised,
    is_very_tall,
    reflectors_in,
    restored_rows,
    scale_of,
    triangulated,
)


@declare("numpy.linalg.qr", composed=True, spelling="", set_up_first=True)
def qr(a: Any, mode: Any = "reduced") -> Any:
    """A NaN or an infinity gives NaN from its column on."""
    mode = constant(mode)
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError("Unrecognized mode")
    a = matrices(a)
    (*stack, m, n), dtype = a.shape, solution_type(a)
    count = min(m, n)
    height = m if mode in ("complete", "raw") else count
    q = np.empty((*stack, m, height if mode in ("reduced", "complete") else 0), dtype)
    r, all_gains = np.empty((*stack, height, n), dtype), np.empty((*stack, count), dtype)
    for index in np.ndindex(*stack):
        scales = scale_of(a[index], 0)
        columns, gains = triangulated((a[index] * (1 / scales)).T, count)
        own, is_below = columns[:, :height].T, np.arange(height)[:, None] > np.arange(n)
        r[index] = np.where(is_below, own if mode == "raw" else 0, own * scales)
        if mode == "raw":
            all_gains[index] = gains
        elif mode != "r":
            identity = np.eye(height, m, dtype=columns.dtype)
            q[index] = restored_rows(identity, reflectors_in(columns[:count, :m]), gains, True).T
    if mode == "raw":
        return r.mT, all_gains
    return r if mode == "r" else named_result("QRResult", Q=q, R=r)


def _extended(rows: Any, height: Any, width: Any) -> Any:
    """A square matrix in the corner of the identity."""
    n, (i, j) = len(rows), np.indices((height, width))
    return np.where(i < n, np.pad(rows, ((0, height - n), (0, width - n))), i == j)


def _by_reflections(a: Any, count: Any) -> Any:
    """For a tall matrix: `count` left vectors, the values, and the right vectors, all as rows."""
    left, band, right = bidiagonalised(a)
    u, values, v = singular_vectors(band)
    return restored_rows(_extended(u, count, len(a)), left), values, restored_rows(v, right)


def _decomposed(a: Any, count: Any) -> Any:
    (m, n), (a, scale) = known_shape(a), scaled(a)
    if is_very_tall(m, n):
        columns, gains = triangulated(a.T, n)
        u, values, v = _by_reflections(np.triu(columns[:, :n].T), n)
        u = restored_rows(_extended(u, count, m), reflectors_in(columns[:, :m]), gains)
    else:
        u, values, v = _by_reflections(a, count)
    return u, values * scale, v.conj()


@declare("numpy.linalg.svd", composed=True, spelling="", set_up_first=True)
def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    """A pair of vectors may differ from NumPy's in sign or phase, and those of a repeated or zero
    singular value by a rotation. A NaN or an infinity always gives a `LinAlgError`.
    """
    if constant(hermitian):
        a = mirrored(square_matrices(a), -2)
    if not constant(compute_uv):
        return np.linalg.svdvals(a)
    a = matrices(a)
    (*stack, m, n), dtype = a.shape, solution_type(a)
    height, width = (m, n) if constant(full_matrices) else (min(m, n),) * 2
    u, vh = np.empty((*stack, m, height), dtype), np.empty((*stack, width, n), dtype)
    values = np.empty((*stack, min(m, n)), solution_type(a.real))
    for index in np.ndindex(*stack):
        tall = a[index].T if m < n else a[index]
        long, values[index], short = _decomposed(tall, max(height, width))
        if m < n:
            u[index], vh[index] = short.T, long
        else:
            u[index], vh[index] = long.T, short
    return named_result("SVDResult", U=u, S=values, Vh=vh)
