"""Small linear systems and polynomial fits, solved in double precision on one thread."""

from typing import Any

import numpy as np

from sarjit.lowering.api import CompileError, declare, is_static
from sarjit.lowering.families.selection import constant

# Jacobi rotations converge quadratically, in well under this many rounds.
MOST_ROUNDS = 60
EPSILON = 2.0**-52


def _result_type(*arrays: Any) -> Any:
    return np.result_type(*[x.dtype if x.dtype.kind in "fc" else np.float64 for x in arrays])


def _square(a: Any) -> Any:
    a = np.asarray(a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise np.linalg.LinAlgError("Last 2 dimensions of the array must be square")
    return a


def _eliminate(rows: Any) -> Any:
    """Make the leading square upper triangular, in place. Returns its determinant."""
    n, width = rows.shape
    determinant = rows.dtype.type(1)
    for k in range(n):
        pivot = k
        for i in range(k + 1, n):
            if abs(rows[i, k]) > abs(rows[pivot, k]):
                pivot = i
        for j in range(k, width):
            rows[k, j], rows[pivot, j] = rows[pivot, j], rows[k, j]
        determinant *= rows[k, k] if pivot == k else -rows[k, k]
        for i in range(k + 1, n if rows[k, k] != 0 else 0):
            factor = rows[i, k] / rows[k, k]
            for j in range(k + 1, width):
                rows[i, j] -= factor * rows[k, j]
    return determinant


def _solved(a: Any, b: Any) -> Any:
    rows = np.concatenate([a, b], axis=1, dtype=np.result_type(a, b, np.float64))
    _eliminate(rows)
    n, width = rows.shape
    # Outside the loop, so that a caller's `except` can catch it.
    if np.any(np.diagonal(rows) == 0):
        raise np.linalg.LinAlgError("Singular matrix")
    for k in range(n - 1, -1, -1):
        for j in range(n, width):
            for i in range(k + 1, n):
                rows[k, j] -= rows[k, i] * rows[i, j]
            rows[k, j] /= rows[k, k]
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
    x = np.empty(b.shape, _result_type(a, b))
    for index in np.ndindex(stack):
        x[index] = _solved(a[index], b[index])
    return x


@declare("numpy.linalg.inv", composed=True)
def inv(a: Any) -> Any:
    a = _square(a)
    return np.linalg.solve(a, np.eye(a.shape[-1], dtype=_result_type(a)))


@declare("numpy.linalg.det", composed=True)
def det(a: Any) -> Any:
    a = _square(a)
    result = np.empty(a.shape[:-2], _result_type(a))
    for index in np.ndindex(a.shape[:-2]):
        result[index] = _eliminate(a[index].astype(np.result_type(a, np.float64)))
    return result[()]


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
    if not (
        abs(xy) > 4 * EPSILON * np.sqrt(xx) * np.sqrt(yy) and abs(xy) > EPSILON**2 * max(xx, yy)
    ):
        return False
    ratio = (yy - xx) / (2 * abs(xy))
    tangent = np.copysign(1.0, ratio) / (abs(ratio) + np.hypot(1.0, ratio))
    cosine = 1 / np.hypot(1.0, tangent)
    sine = cosine * tangent * xy / abs(xy)
    rows[p], rows[q] = cosine * rows[p] - np.conj(sine) * rows[q], sine * rows[p] + cosine * rows[q]
    return True


@declare("sarjit.is_wide", spelling="")
def _is_wide(a: Any) -> bool:
    """Whether the transpose is known to need fewer rotations."""
    return is_static(a.shape) and a.shape[0] < a.shape[1]


def _pseudoinverse(a: Any, rcond: Any) -> Any:
    """The pseudoinverse in double precision, the rank, and the singular values."""
    if a.ndim != 2:
        raise np.linalg.LinAlgError("in a kernel, the matrix must be two-dimensional")
    if _is_wide(a):
        inverse, rank, singular = _pseudoinverse(a.T, rcond)
        return inverse.T, rank, singular
    if not np.all(np.isfinite(a)):
        raise np.linalg.LinAlgError("SVD did not converge")
    # Scaled, so that squares neither overflow nor vanish.
    scale = np.float64(np.abs(a).max(initial=0))
    scale = scale if scale > 0 else np.float64(1)
    w, v = _orthogonalised(a / scale)
    singular = np.linalg.norm(w, axis=1)
    kept = singular > rcond * singular.max(initial=0)
    inverse = (v.T * np.where(kept, 1 / singular**2, 0)) @ w.conj() / scale
    return inverse, np.int32(kept.sum()), np.sort(singular)[::-1][: len(a)] * scale


@declare("numpy.linalg.pinv", composed=True)
def pinv(a: Any, rcond: Any = None) -> Any:
    """One matrix, not a stack."""
    a = _one_matrix(np.asarray(a))
    return _pseudoinverse(a, 1e-15 if rcond is None else rcond)[0].astype(_result_type(a))


@declare("sarjit.one_matrix", spelling="")
def _one_matrix(a: Any) -> Any:
    if a.ndim > 2:
        raise CompileError("a stack of matrices is not supported here", "Loop over the stack.")
    return a


@declare("numpy.linalg.svdvals", composed=True)
def svdvals(x: Any, /) -> Any:
    """One matrix, not a stack."""
    x = _one_matrix(np.asarray(x))
    return _pseudoinverse(x, 0.0)[2].astype(np.zeros(0, _result_type(x)).real.dtype)


@declare("numpy.linalg.lstsq", composed=True)
def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = np.asarray(a), np.asarray(b)
    if a.ndim != 2 or b.ndim not in (1, 2) or len(a) != len(b):
        raise np.linalg.LinAlgError("Incompatible dimensions")
    m, n = a.shape
    rcond = EPSILON * max(m, n) if rcond is None else rcond if 0 < rcond < 1 else EPSILON / 2
    inverse, rank, singular = _pseudoinverse(a, rcond)
    x = inverse @ b
    # The rounding of an explicit inverse is taken back by solving for what is left.
    x = x + inverse @ (b - a @ x)
    residuals = np.atleast_1d(np.sum(np.abs(b - a @ x) ** 2, axis=0))
    residuals = residuals[: len(residuals) * int(rank == n and m > n)]
    x = x.astype(_result_type(a, b))
    return x, residuals.astype(x.real.dtype), rank, singular.astype(x.real.dtype)


@declare("numpy.vander", composed=True)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    factors = np.where(np.arange(len(x) if N is None else N) > 0, x[:, None], 1)
    powers = np.cumprod(factors, axis=1, dtype=np.result_type(x, np.int64))
    return powers if constant(increasing) else powers[:, ::-1].copy()


@declare("numpy.polyfit", composed=True)
def polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    """Gives no warning of a poorly conditioned fit."""
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or x.size == 0 or y.ndim not in (1, 2) or len(x) != len(y):
        raise TypeError("expected a non-empty vector x, and a 1D or 2D array y of the same length")
    powers = np.vander(x, int(deg) + 1)
    if w is not None:
        if np.shape(w) != x.shape:
            raise TypeError("expected w and y to have the same length")
        powers, y = powers * np.asarray(w)[:, None], (y.T * np.asarray(w)).T.astype(y.dtype)
    lengths = np.linalg.norm(powers, axis=0)
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / lengths, y, rcond)[0].T / lengths).T


@declare("numpy.polyval", composed=True)
def polyval(p: Any, x: Any) -> Any:
    x = np.asarray(x)
    value = np.zeros_like(x)[()]
    for coefficient in np.asarray(p):
        value = value * x + coefficient
    return value


@declare("numpy.polyder", composed=True)
def polyder(p: Any, m: Any = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = np.asarray(p)
    for _ in range(constant(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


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
