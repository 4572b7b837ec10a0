"""Singular values, pseudoinverses and least squares, in double precision.

A matrix with few columns is made orthogonal by rotations. Any other is made bidiagonal by
reflections, which takes a tenth of the arithmetic.
"""

from typing import Any

import numpy as np

from sarjit.lowering.api import Scalar, bounds, declare
from sarjit.lowering.families.bidiagonal import singular_vectors
from sarjit.lowering.families.linear_systems import matrices, solution_type
from sarjit.lowering.families.panels import block, known_shape, rolled, run, unchecked
from sarjit.lowering.families.reflections import (
    EPSILON,
    NEGLIGIBLE,
    TALL,
    TINY,
    bidiagonalised,
    is_very_tall,
    reflected,
    reflectors_in,
    restored_rows,
    scale_of,
    triangulated,
)

# Up to this many columns rotations are as quick, and they alone compile in half the time.
# Values alone need no second decomposition, so reflections take over sooner.
MOST_ROTATED, MOST_ROTATED_FOR_VALUES = 8, 6
# With no more rows than this, making a matrix triangular costs what it saves.
FEW_ROWS = 32
# Jacobi rotations converge quadratically, in well under this many rounds.
MOST_ROUNDS = 60
# Enough to narrow the bound on all singular values to the rounding of the greatest.
QUARTERINGS = 28
# Up to this condition number, taking projections off twice leaves a column orthogonal to the rest.
WORST_PROJECTED = 1e12


def _orthogonalised(a: Any) -> Any:
    """One-sided Jacobi: orthogonal rows w and unitary rows v, with a @ v.T == w.T."""
    m, n = a.shape
    rows = np.concatenate([a.T, np.eye(n)], axis=1, dtype=np.result_type(a, np.float64))
    pairs = n * (n - 1) // 2
    p, q, tried, settled = 0, 1, 0, 0
    # One loop over the pairs of every round, since nested short ones would be unrolled.
    while settled < pairs and tried < MOST_ROUNDS * pairs:
        tried, settled = tried + 1, 0 if _rotate(rows, m, p, q) else settled + 1
        p, q = (p, q + 1) if q + 1 < n else (p + 1, p + 2) if p + 2 < n else (0, 1)
    return rows[:, :m], rows[:, m:]


def _rotate(rows: Any, m: Any, p: Any, q: Any) -> Any:
    """Make the first `m` columns of two rows orthogonal. Returns whether they needed it."""
    x, y = rows[p, :m], rows[q, :m]
    xx, yy, xy = np.vdot(x, x).real, np.vdot(y, y).real, np.vdot(x, y)
    # A row that is only the rounding of the other has no direction worth finding.
    least = max(4 * EPSILON * np.sqrt(xx) * np.sqrt(yy), EPSILON**2 * max(xx, yy), TINY)
    if not abs(xy) > least:
        return False
    ratio = (yy - xx) / (2 * abs(xy))
    tangent = np.copysign(1.0, ratio) / (abs(ratio) + np.sqrt(1 + ratio**2))
    cosine = 1 / np.sqrt(1 + tangent**2)
    sine = cosine * tangent * (xy * (1 / abs(xy)))
    rows[p], rows[q] = cosine * rows[p] - np.conj(sine) * rows[q], sine * rows[p] + cosine * rows[q]
    return True


def _by_rotations(a: Any, rcond: Any) -> Any:
    """The pseudoinverse, and the singular values."""
    w, v = _orthogonalised(a)
    singular = np.linalg.norm(w, axis=1)
    kept = singular > rcond * singular.max(initial=0)
    return (v.T * np.where(kept, 1 / singular**2, 0)) @ w.conj(), np.sort(singular)[::-1][: len(a)]


def _by_projections(a: Any, rcond: Any) -> Any:
    """The pseudoinverse of a tall matrix, by Gram and Schmidt's method if its rank is full."""
    m, n = a.shape
    rows = np.concatenate([a.T, np.eye(n)], axis=1, dtype=np.result_type(a, np.float64))
    w, v = run(rows, 1, 0, m), run(rows, 1, m, n)
    for k in range(n):
        for _ in range(rolled(2)):
            rows[k] -= run(w, 0, 0, k).conj() @ w[k] @ run(rows, 0, 0, k)
        rows[k] *= 1 / np.linalg.norm(w[k])
    # The product of these norms is no less than the condition number.
    if np.linalg.norm(a) * np.linalg.norm(v) * max(rcond, 1 / WORST_PROJECTED) < 1:
        return v.T @ w.conj()
    return _by_rotations(a, rcond)[0]


@declare("sarjit.has_chosen_columns", spelling="")
def _has_chosen_columns(a: Any) -> bool:
    """Whether data decides the number of columns. Reflections would take long to compile then."""
    return isinstance(a.shape[1], Scalar) and min(bounds(n)[1] for n in a.shape) > MOST_ROTATED


@declare("sarjit.has_chosen_rows", spelling="")
def _has_chosen_rows(a: Any) -> bool:
    """Whether data decides the number of rows alone, as it does for `a[is_valid]`."""
    m, n = a.shape
    return isinstance(m, Scalar) and not isinstance(n, Scalar) and n > 0


def _filled_out(a: Any, height: Any) -> Any:
    """With rows of zeros, which change no solution, and add only singular values of 0."""
    return np.pad(a, ((0, max(height - len(a), 0)), (0, 0)))


def _squared_up(a: Any, b: Any) -> Any:
    """A system with the same singular values and solution, and square if this one may be tall."""
    n, (height, width) = a.shape[1], known_shape(a)
    if not (_has_chosen_rows(a) or (width > 0 and height > max(TALL * width, FEW_ROWS))):
        return a, b
    both = np.concatenate([a, b], axis=1, dtype=np.result_type(a, b))
    columns, _ = triangulated(_filled_out(both, n).T, n)
    return np.triu(block(columns, 0, n, 0, n).T), block(columns, n, b.shape[1], 0, n).T


def _next_pivot(state: Any, shift: Any, diagonal: Any, beside: Any) -> Any:
    carried, positive = state
    pivot = diagonal + carried
    return carried * beside / (pivot if pivot != 0 else -NEGLIGIBLE) - shift, positive + (pivot > 0)


def _bisected(band: Any) -> Any:
    """The singular values of a bidiagonal matrix, from the greatest.

    The positive pivots of `B.T @ B` less a shift count the squares that lie above that shift. They
    come from the band itself, since forming the product would lose the small values.
    """
    n, squares = len(band) // 2, np.abs(band) ** 2
    singular, bound = np.zeros(n), np.sqrt(squares.max())
    # Zeros at the end of the band, as far as bisection can tell, add only values of 0.
    end = np.max(np.where(squares > squares.max() / 16.0**QUARTERINGS, np.arange(2 * n), 0))
    count = min((end + 3) // 2, n)
    for k in range(count):
        value, step = np.float64(0), bound / 2
        for _ in range(QUARTERINGS):
            # Three shifts take no longer than one, whose divisions wait for one another.
            shifts = [(value + each * step) ** 2 for each in (1, 2, 3)]
            states = [(-shift, 0) for shift in shifts]
            for j in range(count):
                pair = squares[2 * j], squares[2 * j + 1]
                states = [_next_pivot(*each, *pair) for each in zip(states, shifts, strict=True)]
            value, step = value + step * sum(above > k for _, above in states), step / 4
        singular[k] = value
    return singular


def _values_of_tall(a: Any) -> Any:
    return _bisected(bidiagonalised(a)[1]) if a.size else np.zeros(0)


def _substitute(band: Any, x: Any, is_wide: bool) -> None:
    n = len(x)
    if is_wide:
        for k in range(n):
            x[k] = (x[k] - band[2 * k - 1].conj() * x[k - 1]) / band[2 * k].conj()
    else:
        for k in range(n - 1, -1, -1):
            x[k] = (x[k] - band[2 * k + 1] * x[min(k + 1, n - 1)]) / band[2 * k]


def _by_reflections(tall: Any, b: Any, rcond: Any, is_wide: bool) -> Any:
    """The pseudoinverse of `tall`, or of its conjugate transpose, times b; and the values."""
    left, band, right = bidiagonalised(tall)
    n, limit = len(right), max(rcond, EPSILON)
    # The least value is no greater than any on the diagonal.
    is_singular = abs(band[::2]).min() <= limit * abs(band).max()
    singular = np.zeros(n) if is_singular else _bisected(band)
    before, after = (right, left) if is_wide else (left, right)
    if b is None:
        x = restored_rows(np.eye(n, dtype=band.dtype), before, is_identity=True).conj().copy()
    else:
        x = reflected(b.astype(np.result_type(band, b), "C"), before)[:n].copy()
    if singular[-1] > limit * singular[0]:
        _substitute(band, x, is_wide)
    else:
        u, singular, v = singular_vectors(band)
        u, v = (v, u) if is_wide else (u, v)
        gains = np.where(singular > rcond * singular[0], 1 / singular, 0)
        x = v.T @ (u.conj() @ x * gains[:, None])
    x = np.pad(x, ((0, after.shape[1] - n), (0, 0)))
    return restored_rows(x.T, after).T, singular


def scaled(a: Any) -> Any:
    scale = scale_of(a)
    if scale == np.inf:
        raise np.linalg.LinAlgError("SVD did not converge")
    return a * (1 / scale), scale


def _solved(a: Any, b: Any, rcond: Any) -> Any:
    """The pseudoinverse times the matrix `b`, or alone for None, and the singular values."""
    count, (a, scale) = min(a.shape), scaled(a)
    units = 1 if b is None else scale_of(b, 0)
    if b is not None:
        a, b = _squared_up(a, b * (1 / units))
    m, n = a.shape if _has_chosen_columns(a) else known_shape(a)
    tall = a.conj().T if m < n else a
    if _has_chosen_rows(a) and a.shape[1] > MOST_ROTATED:
        x, singular = _by_reflections(_filled_out(a, a.shape[1]), None, rcond, True)
        x = run(x, 0, 0, len(a)).conj().T
    elif _has_chosen_columns(a) or min(m, n) <= MOST_ROTATED:
        if _has_chosen_columns(a):
            x, singular = _by_projections(tall, rcond), unchecked(_values_of_tall, tall)
        else:
            x, singular = _by_rotations(tall, rcond)
        x = inverse = x.conj().T if m < n else x
        if b is not None:
            x = inverse @ b
            # The rounding of an explicit inverse is taken back by solving for what is left.
            x = x + inverse @ (b - a @ x)
    elif b is None:
        x, singular = _by_reflections(tall, None, rcond, True)
        x = x if m < n else x.conj().T
    else:
        x, singular = _by_reflections(tall, b, rcond, m < n)
    return x * (units / scale), singular[:count] * scale


def _inverted(a: Any, rcond: Any) -> Any:
    """That of a very tall `q @ r` is that of `r`, times `q.conj().T`."""
    m, n = known_shape(a)
    if not (is_very_tall(m, n) or is_very_tall(n, m)):
        return _solved(a, None, rcond)[0]
    (tall, scale), count = scaled(a.T if m < n else a), min(m, n)
    columns, gains = triangulated(tall.T, count)
    x = _solved(np.triu(columns[:, :count].T), None, rcond)[0].conj() * (1 / scale)
    x = np.pad(x, ((0, 0), (0, len(tall) - count)))
    x = restored_rows(x, reflectors_in(columns[:, : len(tall)]), gains).conj()
    return x.T if m < n else x


@declare("numpy.linalg.pinv", composed=True)
def pinv(a: Any, rcond: Any = None) -> Any:
    a = matrices(a)
    inverse = np.empty(a.mT.shape, solution_type(a))
    for index in np.ndindex(a.shape[:-2]):
        limit = 1e-15 if rcond is None else np.broadcast_to(rcond, a.shape[:-2])[index]
        inverse[index] = _inverted(a[index], limit)
    return inverse


def _singular_values(x: Any) -> Any:
    (m, n), (a, scale) = known_shape(x), scaled(x)
    if _has_chosen_columns(a):
        return unchecked(_values_of_tall, a.T if len(a) < a.shape[1] else a) * scale
    tall = a.T if m < n else a
    tall, _ = _squared_up(tall, tall[:, :0])
    if known_shape(tall)[1] <= MOST_ROTATED_FOR_VALUES:
        singular = _by_rotations(tall, 0.0)[1]
    else:
        singular = _bisected(bidiagonalised(tall)[1])
    return singular[: min(x.shape)] * scale


@declare("numpy.linalg.svdvals", composed=True)
def svdvals(x: Any, /) -> Any:
    x = matrices(x)
    singular = np.empty((*x.shape[:-2], min(x.shape[-2:])), solution_type(x.real))
    for index in np.ndindex(x.shape[:-2]):
        singular[index] = _singular_values(x[index])
    return singular


@declare("numpy.linalg.matrix_rank", composed=True)
def matrix_rank(A: Any, tol: Any = None) -> Any:
    a = np.asarray(A)
    if a.ndim < 2:
        return int(np.any(a != 0))
    singular = np.linalg.svdvals(a)
    if tol is None:
        tol = singular.max(-1, initial=0) * (max(a.shape[-2:]) * np.finfo(singular.dtype).eps)
    return np.count_nonzero(singular > np.asarray(tol)[..., None], axis=-1)


@declare("numpy.linalg.cond", composed=True)
def cond(x: Any) -> Any:
    singular = np.linalg.svdvals(x)
    if singular.shape[-1] == 0:
        raise np.linalg.LinAlgError("cond is not defined on empty arrays")
    return np.where(singular[..., 0] > 0, singular[..., 0] / singular[..., -1], np.inf)[()]


@declare("numpy.linalg.lstsq", composed=True)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    m, n = a.shape
    rcond = EPSILON * max(m, n) if rcond is None else rcond if 0 < rcond < 1 else EPSILON / 2
    columns = b if b.ndim == 2 else b[:, None]
    x, singular = _solved(a, columns, rcond)
    rank = np.int32(np.sum(singular > rcond * singular.max(initial=0)))
    residuals = np.sum(np.abs(columns - a @ x) ** 2, axis=0)
    residuals = residuals[: len(residuals) * int(rank == n and m > n)]
    x = (x if b.ndim == 2 else x[:, 0]).astype(solution_type(a, b))
    return x, residuals.astype(x.real.dtype), rank, singular.astype(x.real.dtype)
