"""`scipy.linalg`, in terms of NumPy's functions. Nothing is ever overwritten."""

from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option
from sarjit.lowering.families.eigenvalues import mirrored
from sarjit.lowering.families.elimination import substituted, triangles
from sarjit.lowering.families.linear_systems import check_pivots, each_solved, square_matrices
from sarjit.lowering.families.reflections import TINY, scale_of
from sarjit.lowering.families.schur import decomposed


def _checked(a: Any, check_finite: Any) -> Any:
    if check_finite and not np.all(np.isfinite(a)):
        raise ValueError("array must not contain infs or NaNs")
    return np.asarray(a)


def _inexact(a: Any, check_finite: Any) -> Any:
    """Short integers count as single precision."""
    a = _checked(a, check_finite)
    return np.asarray(a, np.result_type(a, np.float32))


@declare("scipy.linalg.inv", composed=True)
def inv(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.inv(_inexact(a, check_finite))


@declare("scipy.linalg.pinv", composed=True, set_up_first=True)
def pinv(a: Any, *, rtol: Any = None, check_finite: Any = True) -> Any:
    a = _inexact(a, check_finite)
    return np.linalg.pinv(a, max(a.shape[-2:]) * np.finfo(a.dtype).eps if rtol is None else rtol)


@declare("scipy.linalg.norm", composed=True)
def norm(
    a: Any, ord: Any = None, axis: Any = None, keepdims: Any = False, check_finite: Any = True
) -> Any:
    a = _checked(a, check_finite)
    is_line = a.ndim == 1 and a.size and a.dtype.kind in "fc" and axis is None and not keepdims
    if not (is_line and ord in (None, 2)):
        return np.linalg.norm(a, ord, axis, keepdims)
    # SciPy takes this one from BLAS, where squares neither overflow nor vanish.
    scale = min(scale_of(a), 1 / TINY)
    return float((np.linalg.norm(a * (1 / scale)) * scale).astype(a.real.dtype))


@declare("scipy.linalg.lstsq", composed=True, spelling="", set_up_first=True)
def lstsq(a: Any, b: Any, cond: Any = None, *, check_finite: Any = True) -> Any:
    a, b = _inexact(a, check_finite), _inexact(b, check_finite)
    if a.ndim != 2 or len(a) != len(b):
        raise ValueError("a must be a matrix with a row for each of b's")
    cond = np.finfo(np.result_type(a, b)).eps if cond is None else cond
    x, residues, rank, singular = np.linalg.lstsq(a, b, cond)
    if b.ndim == 1 and len(residues):
        residues = residues[0]
    return x, residues, int(rank), singular


@declare("scipy.linalg.eig", composed=True, spelling="", set_up_first=True)
def eig(a: Any, *, check_finite: Any = True) -> Any:
    """As NumPy's, but the values are always complex."""
    values, vectors = decomposed(_inexact(a, check_finite), True)
    return values, vectors if np.iscomplexobj(a) or values.imag.any() else vectors.real.copy()


@declare("scipy.linalg.eigvals", composed=True, set_up_first=True)
def eigvals(a: Any, *, check_finite: Any = True) -> Any:
    return decomposed(_inexact(a, check_finite), False)[0]


@declare("scipy.linalg.det", composed=True)
def det(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    a = _checked(a, check_finite)
    return np.linalg.det(a.astype(np.result_type(a, np.float64)))


@declare("scipy.linalg.solve", composed=True)
def solve(
    a: Any, b: Any, lower: Any = False, overwrite_a: Any = False, overwrite_b: Any = False,
    check_finite: Any = True, assume_a: Any = None,
) -> Any:  # fmt: skip
    """`assume_a` is general, symmetric, Hermitian or positive definite."""
    kinds = "general", "symmetric", "hermitian", "positive definite"
    kind = require_option("assume_a", assume_a, None, *kinds, *[each[:3] for each in kinds])
    kind = (kind or "gen")[:3]
    a, b = square_matrices(_checked(a, check_finite)), _checked(b, check_finite)
    a, b = np.asarray(a, np.result_type(a, b)), np.asarray(b, np.result_type(a, b))
    if kind == "pos":
        return each_solved(np.linalg.cholesky(_as_lower(a, lower)), b, _solved_by_factor)
    if kind == "sym":
        a = a if constant(lower) else a.mT
        return np.linalg.solve(np.where(np.tri(a.shape[-1], dtype=bool), a, a.mT), b)
    return np.linalg.solve(a if kind == "gen" else mirrored(_as_lower(a, lower), -2), b)


def _as_lower(a: Any, lower: Any) -> Any:
    return a if constant(lower) else a.mT.conj()


def _solved_lower(lower: Any, b: Any) -> Any:
    return substituted(lower[::-1, ::-1], b[::-1])[::-1]


def _solved_by_factor(lower: Any, b: Any) -> Any:
    return substituted(lower.T.conj(), _solved_lower(lower, b))


@declare("scipy.linalg.solve_triangular", composed=True)
def solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: Any = False, unit_diagonal: Any = False,
    overwrite_b: Any = False, check_finite: Any = True,
) -> Any:  # fmt: skip
    a, b = square_matrices(_inexact(a, check_finite)), _inexact(b, check_finite)
    trans = require_option("trans", trans, 0, 1, 2, "N", "T", "C")
    is_turned = trans not in (0, "N")
    if constant(unit_diagonal):
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    check_pivots(np.diagonal(a, 0, -2, -1))
    a = a.mT if is_turned else a
    solved = _solved_lower if bool(constant(lower)) != is_turned else substituted
    return each_solved(a.conj() if trans in (2, "C") else a, b, solved)


@declare("scipy.linalg.lu_factor", composed=True, set_up_first=True)
def lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    """Of one square matrix."""
    a = _inexact(a, check_finite)
    if a.ndim != 2 or a.shape[0] != a.shape[1]:
        raise ValueError("in a kernel, lu_factor needs one square matrix")
    lu, order = triangles(a)
    swaps = np.empty(len(a), np.int32)
    for k, place in enumerate(order):
        # Each earlier swap that took this row's place sent it further down.
        while place < k:
            place = np.int64(swaps[place])
        swaps[k] = place
    return lu.astype(a.dtype, "C"), swaps


@declare("scipy.linalg.lu_solve", composed=True, set_up_first=True)
def lu_solve(lu_and_piv: Any, b: Any, *, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    (lu, swaps), b = lu_and_piv, _inexact(b, check_finite)
    if len(lu) != len(b):
        raise ValueError("the shapes of lu and b are incompatible")
    order = np.arange(len(lu))
    for k, other in enumerate(swaps):
        order[k], order[other] = order[other], order[k]
    halfway = solve_triangular(lu, b[order], lower=True, unit_diagonal=True, check_finite=False)
    return each_solved(lu, halfway, substituted)


@declare("scipy.linalg.solve_toeplitz", composed=True, set_up_first=True)
def solve_toeplitz(c_or_cr: Any, b: Any, check_finite: Any = True) -> Any:
    """For one vector, by Levinson's recursion."""
    c, r = c_or_cr if isinstance(c_or_cr, tuple) else (c_or_cr, np.conj(c_or_cr))
    c, r, b = [_checked(each, check_finite) for each in (c, r, b)]
    require_option("the dimensions of c, r and b", (c.ndim, r.ndim, b.ndim), (1, 1, 1))
    if not len(c) == len(r) == len(b):
        raise ValueError("c, r and b must have the same length")
    # The first and, reversed, the last column of the inverse of a leading block, times `scale`.
    x, first, last = [np.zeros(len(b), np.result_type(c, r, b, float)) for _ in range(3)]
    if not len(b):
        return x
    first[0], last[0], zero = 1, 1, x.dtype.type(0)
    scale = zero + c[0]
    for k in range(len(b)):
        below, above, reached = zero, zero, zero
        for j in range(k):
            below, above = below + c[k - j] * first[j], above + r[k - j] * last[j]
            reached += c[k - j] * x[j]
        below, above = below / scale, above / scale
        scale *= 1 - below * above
        if scale == 0 or c[0] == 0:
            raise np.linalg.LinAlgError("Singular principal minor")
        step = (b[k] - reached) / scale
        for j in range(k + 1):
            first[j], last[k - j] = first[j] - below * last[k - j], last[k - j] - above * first[j]
            x[j] += step * last[k - j]
    return x


@declare("scipy.linalg.cholesky", composed=True)
def cholesky(a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.cholesky(np.atleast_2d(_inexact(a, check_finite)), upper=not constant(lower))


@declare("scipy.linalg.cho_factor", composed=True)
def cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    factor = cholesky(a, lower, overwrite_a, check_finite)
    i, j = np.indices(factor.shape[-2:])
    is_used = i >= j if constant(lower) else i <= j
    return np.where(is_used, factor, np.asarray(a, factor.dtype)), constant(lower)


@declare("scipy.linalg.cho_solve", composed=True)
def cho_solve(c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True) -> Any:
    c, lower = c_and_lower
    c = square_matrices(_inexact(c, check_finite))
    return each_solved(_as_lower(c, lower), _inexact(b, check_finite), _solved_by_factor)


@declare("scipy.linalg.eigh", composed=True, spelling="", set_up_first=True)
def eigh(
    a: Any, b: Any = None, *, lower: Any = True, eigvals_only: Any = False,
    overwrite_a: Any = False, check_finite: Any = True, subset_by_index: Any = None,
) -> Any:  # fmt: skip
    """A vector may differ from SciPy's in sign or phase."""
    a = _as_lower(square_matrices(_inexact(a, check_finite)), lower)
    first, last = (0, a.shape[-1] - 1) if subset_by_index is None else subset_by_index
    if subset_by_index is not None and not 0 <= first <= last < a.shape[-1]:
        raise ValueError("Requested eigenvalue indices are not valid")
    if b is not None:
        b = _inexact(b, check_finite)
        factor = np.linalg.cholesky(_as_lower(b.astype(np.result_type(a, b)), lower))
        a = each_solved(factor, mirrored(a, -2), _solved_lower)
        a = each_solved(factor, a.mT.conj(), _solved_lower)
    if constant(eigvals_only):
        return np.linalg.eigvalsh(a)[..., first : last + 1]
    values, vectors = np.linalg.eigh(a)
    vectors = vectors[..., first : last + 1]
    if b is not None:
        vectors = each_solved(factor.mT.conj(), vectors, substituted)
    return values[..., first : last + 1], vectors


@declare("scipy.linalg.eigvalsh", composed=True)
def eigvalsh(
    a: Any, b: Any = None, *, lower: Any = True, overwrite_a: Any = False,
    check_finite: Any = True, subset_by_index: Any = None,
) -> Any:  # fmt: skip
    options = {"lower": lower, "check_finite": check_finite, "subset_by_index": subset_by_index}
    return eigh(a, b, eigvals_only=True, **options)


@declare("scipy.linalg.qr", composed=True, spelling="", set_up_first=True)
def qr(a: Any, overwrite_a: Any = False, *, mode: Any = "full", check_finite: Any = True) -> Any:
    a, mode = _inexact(a, check_finite), require_option("mode", mode, "full", "economic", "r")
    if mode == "r":
        return (np.triu(np.linalg.qr(a, "raw")[0].mT),)
    q, r = np.linalg.qr(a, "complete" if mode == "full" else "reduced")
    return q, r


@declare("scipy.linalg.svd", composed=True, spelling="", set_up_first=True)
def svd(
    a: Any, full_matrices: Any = True, compute_uv: Any = True, overwrite_a: Any = False,
    check_finite: Any = True, lapack_driver: Any = "gesdd",
) -> Any:  # fmt: skip
    """The vectors may differ as those of `np.linalg.svd` do."""
    result = np.linalg.svd(_inexact(a, check_finite), full_matrices, compute_uv)
    return (result.U, result.S, result.Vh) if constant(compute_uv) else result


@declare("scipy.linalg.svdvals", composed=True)
def svdvals(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    return np.linalg.svdvals(_inexact(a, check_finite))


@declare("scipy.linalg.toeplitz", composed=True)
def toeplitz(c: Any, r: Any = None) -> Any:
    c = np.atleast_1d(c)
    return _windows(c[..., ::-1], c.conj() if r is None else np.atleast_1d(r))[..., ::-1, :].copy()


@declare("scipy.linalg.hankel", composed=True)
def hankel(c: Any, r: Any = None) -> Any:
    c = np.ravel(c)
    return _windows(c, np.zeros_like(c) if r is None else np.ravel(r))


@declare("scipy.linalg.circulant", composed=True)
def circulant(c: Any) -> Any:
    c = np.atleast_1d(c)
    return toeplitz(c, np.roll(c[..., ::-1], 1, -1))


def _windows(c: Any, r: Any) -> Any:
    """Each row starts one later in `c`, and goes on in `r` after its first element."""
    i, j = np.indices((c.shape[-1], r.shape[-1]))
    return np.concatenate([c, r[..., 1:]], axis=-1)[..., i + j]


@declare("scipy.linalg.block_diag", composed=True)
def block_diag(*arrs: Any) -> Any:
    """Of blocks with at most two axes."""
    blocks = [np.atleast_2d(each) for each in arrs or ([],)]
    require_option("np.ndim(block)", max(block.ndim for block in blocks), 2)
    shape = [sum(block.shape[axis] for block in blocks) for axis in (0, 1)]
    whole, row, column = np.zeros(shape, np.result_type(*blocks)), 0, 0
    for block in blocks:
        whole[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return whole
