"""Eigenvalues and eigenvectors of Hermitian matrices, in double precision.

Small matrices are made diagonal by Jacobi rotations, many at once with one in each lane. Any other
is made tridiagonal by reflections, and then diagonal.
"""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, is_static
from sarjit.lowering.families.linear_systems import named_result, solution_type, square_matrices
from sarjit.lowering.families.panels import picked
from sarjit.lowering.families.reductions import squared_magnitude
from sarjit.lowering.families.reflections import (
    EPSILON,
    NEGLIGIBLE,
    reflected_rows,
    scale_of,
    tridiagonalised,
)
from sarjit.lowering.families.tridiagonal import diagonalised

# Rotations take several times the arithmetic, which lanes make up for until this side.
MOST_IN_LANES = 6
# The matrices that are rotated together. More share the cost of each step, until they fill L1.
LANES = 32


def mirrored(lower: Any, axis: int) -> Any:
    """Hermitian matrices, on this axis and the next."""
    i, j = np.indices(lower.shape[axis:][:2] + (1,) * (len(lower.shape[axis:]) - 2))[:2]
    upper = lower.swapaxes(axis, axis + 1).conj()
    return np.where(i > j, lower, np.where(i < j, upper, lower.real))


def _normalised(lower: Any) -> Any:
    """Whole matrices as doubles below 2, and their scales."""
    a = mirrored(lower, 0).astype(np.result_type(lower, np.float64), "C")
    scale = scale_of(a, (0, 1))
    return a * (1 / scale), scale


def _rotate(rows: Any, diagonal: Any, p: Any, q: Any) -> Any:
    """Clear the element (p, q) in each lane."""
    n, half_gap = len(rows), (diagonal[q] - diagonal[p]) / 2
    element = np.where(squared_magnitude(rows[q, p]) > EPSILON**4, rows[q, p], 0)
    radius = np.sqrt(half_gap**2 + squared_magnitude(element)) + NEGLIGIBLE
    gain = 1 / np.sqrt(2 * radius * (radius + abs(half_gap)))
    cosine, sine = (radius + abs(half_gap)) * gain, element * np.copysign(gain, half_gap)
    cosine = np.where(element == 0, 1, cosine)
    moved = np.copysign(2 * radius * squared_magnitude(sine), half_gap)
    diagonal[p] -= moved
    diagonal[q] += moved
    rows[p, q] = rows[q, p] = 0
    rows[p], rows[q] = cosine * rows[p] - sine.conj() * rows[q], sine * rows[p] + cosine * rows[q]
    rows[:, p] = rows[p, :n].conj()
    rows[:, q] = rows[q, :n].conj()


def _by_rotations(a: Any, width: Any) -> Any:
    """For matrices along the last axis: the eigenvalues, and `width` elements of each vector."""
    n, eye = len(a), np.eye(len(a), dtype=bool)[..., None]
    diagonal = np.diagonal(a).real.T.copy()
    identity = np.broadcast_to(eye, a.shape)[:, :width]
    rows = np.concatenate([np.where(eye, 0, a.conj()), identity], axis=1)
    while np.sum(squared_magnitude(rows[:, :n]) > (EPSILON / 2) ** 2):
        p, q = 0, 1
        while q < n:
            _rotate(rows, diagonal, p, q)
            p, q = (p, q + 1) if q + 1 < n else (p + 1, p + 2)
    return diagonal, rows[:, n:]


def _by_reflections(a: Any, wants_vectors: bool) -> Any:
    """The eigenvalues in order, and perhaps the vectors, a column each."""
    reflectors, diagonal, below = tridiagonalised(a)
    values, rows = diagonalised(diagonal, abs(below), wants_vectors)
    if not wants_vectors:
        return np.sort(values), None
    # These phases made the tridiagonal matrix real.
    phases = np.sign(np.cumprod(np.roll(np.sign(below + (below == 0)), 1)))
    order = np.argsort(values)
    return picked(values, order), reflected_rows(picked(rows, order) * phases, reflectors).T


@declare("sarjit.eigen_lanes", spelling="")
def _lanes(stack: Any) -> int:
    """How many matrices to rotate together, or 0."""
    count, n, _ = stack.shape
    if not is_static([n]) or not 0 < n <= MOST_IN_LANES:
        return 0
    return max(min(count, LANES), 1) if is_static([count]) else LANES


def _decomposed(a: Any, triangle: Any, wants_vectors: bool) -> Any:
    a, triangle = square_matrices(a), constant(triangle).upper()
    if triangle not in ("L", "U"):
        raise ValueError("UPLO argument must be 'L' or 'U'")
    n, count, dtype = a.shape[-1], math.prod(a.shape[:-2]), solution_type(a)
    stack = (a if triangle == "L" else a.mT.conj()).reshape(count, n, n)
    width, lanes = n if wants_vectors else 0, _lanes(stack)
    if lanes:
        groups = -(-count // lanes)
        values = np.empty((groups, lanes, n), solution_type(a.real))
        vectors = np.empty((groups, lanes, width, n), dtype)
        for k in range(groups):
            members = np.minimum(k * lanes + np.arange(lanes), count - 1)
            matrices, scale = _normalised(stack[members].transpose(1, 2, 0))
            diagonal, rows = _by_rotations(matrices, width)
            order = np.argsort(diagonal, axis=0)
            values[k] = (np.take_along_axis(diagonal, order, 0) * scale).T
            vectors[k] = np.take_along_axis(rows, order[:, None], 0).T
        values = values.reshape(groups * lanes, n)[:count]
        vectors = vectors.reshape(groups * lanes, width, n)[:count]
    else:
        values = np.empty((count, n), solution_type(a.real))
        vectors = np.empty((count, width, n), dtype)
        for k in range(count):
            matrix, scale = _normalised(stack[k])
            diagonal, columns = _by_reflections(matrix, wants_vectors)
            values[k] = diagonal * scale
            if wants_vectors:
                vectors[k] = columns
    if n > 2 and np.isnan(values).any():
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return values.reshape(a.shape[:-1]), vectors.reshape(*a.shape[:-2], width, n)


@declare("numpy.linalg.eigh", composed=True, spelling="")
def eigh(a: Any, UPLO: Any = "L") -> Any:
    """A vector may differ from NumPy's in sign or phase, and those of a repeated eigenvalue by a
    rotation. A NaN or an infinity gives NaN up to 2x2, and otherwise always a `LinAlgError`.
    """
    values, vectors = _decomposed(a, UPLO, True)
    return named_result("EighResult", eigenvalues=values, eigenvectors=vectors)


@declare("numpy.linalg.eigvalsh", composed=True)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return _decomposed(a, UPLO, False)[0]
