"""Eigenvalues and eigenvectors of Hermitian matrices, in double precision.

Small matrices are made diagonal by Jacobi rotations, many at once with one in each lane. Any other
is made tridiagonal by reflections, and then diagonal by QL steps.
"""

import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.objects import Record
from sarjit.lowering.api import constant, declare, is_static
from sarjit.lowering.families.least_squares import EPSILON, NEGLIGIBLE, reflected, reflector
from sarjit.lowering.families.linear_systems import solution_type, square_matrices

# Rotations take several times the arithmetic, which lanes make up for until this side.
MOST_IN_LANES = 6
# The matrices that are rotated together. More share the cost of each step, until they fill L1.
LANES = 32


def _normalised(lower: Any) -> Any:
    """Whole matrices, on the first two axes, as doubles of up to 1, and their scales."""
    i, j = np.indices(lower.shape[:2] + (1,) * (lower.ndim - 2))[:2]
    a = np.where(i > j, lower, np.where(i < j, lower.swapaxes(0, 1).conj(), lower.real))
    a = a.astype(np.result_type(a, np.float64), "C")
    scale = np.maximum(abs(a.real), abs(a.imag)).max(axis=(0, 1), initial=0)
    return a / np.where(scale > 0, scale, 1), scale


def _power(z: Any) -> Any:
    return z.real**2 + z.imag**2


def _rotate(rows: Any, diagonal: Any, p: Any, q: Any) -> Any:
    """Clear the element (p, q) in each lane."""
    n, half_gap = len(rows), (diagonal[q] - diagonal[p]) / 2
    element = np.where(_power(rows[q, p]) > EPSILON**4, rows[q, p], 0)
    radius = np.sqrt(half_gap**2 + _power(element)) + NEGLIGIBLE
    gain = 1 / np.sqrt(2 * radius * (radius + abs(half_gap)))
    cosine, sine = (radius + abs(half_gap)) * gain, element * np.copysign(gain, half_gap)
    cosine = np.where(element == 0, 1, cosine)
    moved = np.copysign(2 * radius * _power(sine), half_gap)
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
    while np.sum(_power(rows[:, :n]) > (EPSILON / 2) ** 2):
        p, q = 0, 1
        while q < n:
            _rotate(rows, diagonal, p, q)
            p, q = (p, q + 1) if q + 1 < n else (p + 1, p + 2)
    return diagonal, rows[:, n:]


def _tridiagonalised(a: Any) -> Any:
    """The reflectors, a row each, the diagonal, and what lies below it. `a` is overwritten."""
    n = len(a)
    reflectors, below = np.zeros_like(a), np.zeros(n, a.dtype)
    for k in range(1, n):
        v, below[k - 1] = reflector(a[k - 1, k:].conj())
        w = a[k:, k:] @ v
        w -= np.vdot(v, w).real / 2 * v
        a[k:, k:] -= v[:, None] * w.conj() + w[:, None] * v.conj()
        reflectors[k, k:] = v
    return reflectors, np.diagonal(a).real.copy(), below


def _ql_step(diagonal: Any, below: Any, rows: Any, first: Any, last: Any) -> None:
    """With Wilkinson's shift, on a block in which nothing below the diagonal is negligible."""
    half_gap, square = (diagonal[first + 1] - diagonal[first]) / 2, below[first] ** 2
    radius = np.copysign(np.sqrt(half_gap**2 + square), half_gap)
    shift = diagonal[first] - square / (half_gap + radius)
    cosine, sine, pivot = np.float64(1), np.float64(0), diagonal[last] - shift
    for i in range(last - 1, first - 1, -1):
        on, off, carried = diagonal[i], below[i], cosine * pivot
        length = np.sqrt(pivot**2 + off**2)
        below[i + 1] = sine * length
        following = pivot * (on - shift) - cosine * off**2
        pivot, cosine, sine = following / length, pivot / length, off / length
        diagonal[i + 1] = on + (carried - cosine * pivot)
        x, y = rows[i], rows[i + 1]
        rows[i], rows[i + 1] = cosine * x - sine * y, sine * x + cosine * y
    diagonal[first], below[first] = cosine * pivot + shift, sine * pivot


def _by_reflections(a: Any, width: Any) -> Any:
    """The eigenvalues in order, and `width` of the vectors, a column each."""
    n = len(a)
    reflectors, diagonal, below = _tridiagonalised(a)
    # These phases make the tridiagonal matrix real.
    phases = np.sign(np.cumprod(np.roll(np.sign(below + (below == 0)), 1)))
    below, rows, first = abs(below), np.eye(n, width), 0
    # Anything larger moves the shift off the diagonal, and Wilkinson's shift always converges.
    rounding = EPSILON * np.max(abs(diagonal) + below, initial=0)
    while first < n:
        last = first
        while abs(below[last]) > rounding:
            last += 1
        if last == first:
            first += 1
        else:
            _ql_step(diagonal, below, rows, first, last)
    order = np.argsort(diagonal)
    vectors = (rows[order[:width]].T * phases[:width, None]).copy()
    return diagonal[order], reflected(vectors, reflectors, range(width - 1, 0, -1))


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
            diagonal, columns = _by_reflections(matrix, width)
            values[k] = diagonal * scale
            if wants_vectors:
                vectors[k] = columns
    if n > 2 and np.isnan(values).any():
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    return values.reshape(a.shape[:-1]), vectors.reshape(*a.shape[:-2], width, n)


@declare("sarjit.eigh_result", spelling="")
def _named(values: Any, vectors: Any) -> Record:
    kind = HostValue("resolve('numpy.linalg._linalg.EighResult')")
    return Record(kind, {"eigenvalues": values, "eigenvectors": vectors})


@declare("numpy.linalg.eigh", composed=True, spelling="")
def eigh(a: Any, UPLO: Any = "L") -> Any:
    """A vector may differ from NumPy's in sign or phase, and those of a repeated eigenvalue by a
    rotation. A NaN or an infinity gives NaN up to 2x2, and otherwise always a `LinAlgError`.
    """
    return _named(*_decomposed(a, UPLO, True))


@declare("numpy.linalg.eigvalsh", composed=True)
def eigvalsh(a: Any, UPLO: Any = "L") -> Any:
    return _decomposed(a, UPLO, False)[0]
