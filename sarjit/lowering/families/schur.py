"""The eigenvalues of any square matrix, by shifted QR steps towards its complex Schur form."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.linear_systems import named_result, solution_type, square_matrices

EPSILON, TINY = float(np.finfo(float).eps), float(np.finfo(float).tiny)
# As in LAPACK: the steps that one eigenvalue may take, and how often an odd shift breaks a cycle.
MOST_STEPS, ODD_SHIFT_PERIOD = 300, 10


def _size(z: Any) -> Any:
    return abs(z.real) + abs(z.imag)


def _square(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag


def _balance(h: Any) -> Any:
    """Scale each row against its column until the two are alike, and give the factors."""
    n, factors, is_changing = len(h), np.ones(len(h)), True
    while is_changing:
        is_changing = False
        for k in range(n):
            column, row, factor = np.float64(0), np.float64(0), 1.0
            for j in range(n):
                column, row = column + _size(h[j, k]), row + _size(h[k, j])
            before = column + row
            while 0 < column < row / 2:
                column, row, factor = column * 2, row / 2, factor * 2
            while 0 < row <= column / 2:
                column, row, factor = column / 2, row * 2, factor / 2
            if column + row < 0.95 * before and 1e-150 < factors[k] * factor < 1e150:
                is_changing, factors[k] = True, factors[k] * factor
                for j in range(n):
                    h[j, k] *= factor
                    h[k, j] /= factor
    return factors


def _rotate(h: Any, z: Any, k: Any, x: Any, y: Any, first: Any, last: Any) -> None:
    """Turn the axes `k` and `k + 1` so that (x, y) lies along the former.

    That changes their rows from the column `first`, and their columns down to the row `last`.
    """
    unit = 1 / (_size(x) + _size(y))
    unit /= np.sqrt(_square(x * unit) + _square(y * unit))
    c, s = x * unit, y * unit
    for j in range(first, len(h)):
        a, b = h[k, j], h[k + 1, j]
        h[k, j], h[k + 1, j] = c.conjugate() * a + s.conjugate() * b, c * b - s * a
    for j in range(last + 1):
        a, b = h[j, k], h[j, k + 1]
        h[j, k], h[j, k + 1] = c * a + s * b, c.conjugate() * b - s.conjugate() * a
    for j in range(z.shape[1]):
        a, b = z[k, j], z[k + 1, j]
        z[k, j], z[k + 1, j] = c * a + s * b, c.conjugate() * b - s.conjugate() * a


def _is_split(h: Any, k: Any) -> Any:
    """Whether the element left of the diagonal in row `k` is as good as zero."""
    beside = _size(h[k - 1, k - 1]) + _size(h[k, k])
    return _size(h[k, k - 1]) <= max(EPSILON * (beside if beside else 1), TINY / EPSILON)


def _shift(h: Any, k: Any, steps: Any) -> Any:
    """Wilkinson's: the eigenvalue of the two rows that end at `k` which is nearer the corner."""
    half, product = (h[k - 1, k - 1] - h[k, k]) / 2, h[k - 1, k] * h[k, k - 1]
    if steps % ODD_SHIFT_PERIOD == 0:
        return h[k, k] + 0.75 * _size(h[k, k - 1])
    root = np.sqrt(half * half + product)
    far = half - root if (half.conjugate() * root).real < 0 else half + root
    return h[k, k] - product / far if far else h[k, k]


def _triangulate(h: Any, z: Any) -> None:
    """The rows of `z`, which may be empty, become the Schur vectors."""
    n = len(h)
    for j in range(n - 2):
        for k in range(n - 2, j, -1):
            if _size(h[k + 1, j]) > TINY:
                _rotate(h, z, k, h[k, j], h[k + 1, j], j, n - 1)
            h[k + 1, j] = 0
    end, steps = n - 1, 0
    while end > 0:
        start = end
        while start > 0 and not _is_split(h, start):
            start -= 1
        if start > 0:
            h[start, start - 1] = 0
        end, steps = (end - 1, 0) if start == end else (end, steps + 1)
        if steps > MOST_STEPS:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        for k in range(start, end if steps else 0):
            j = max(k - 1, start)
            x = h[k, k] - _shift(h, end, steps) if k == start else h[k, j]
            if _size(h[k + 1, j]) > TINY:
                _rotate(h, z, k, x, h[k + 1, j], j, min(k + 2, end))
            if k > start:
                h[k + 1, j] = 0


def _vector(t: Any, z: Any, factors: Any, k: Any, weights: Any, vector: Any) -> None:
    """Of length 1, with its largest element real."""
    weights[k], least = 1, max(EPSILON * _size(t[k, k]), EPSILON**4)
    for i in range(k - 1, -1, -1):
        total, gap = np.complex128(0), t[k, k] - t[i, i]
        for j in range(i + 1, k + 1):
            total += t[i, j] * weights[j]
        weights[i] = total / (gap if _size(gap) > least else np.complex128(least))
        if _size(weights[i]) > 1 / EPSILON:
            weights[i : k + 1] /= _size(weights[i])
    largest, squares = np.complex128(0), np.float64(0)
    for j in range(len(vector)):
        total = np.complex128(0)
        for i in range(k + 1):
            total += weights[i] * z[i, j]
        vector[j] = total = total * factors[j]
        largest, squares = max(largest, total, key=_square), squares + _square(total)
    turn = largest.conjugate() / (abs(largest) * np.sqrt(squares))
    for j in range(len(vector)):
        vector[j] *= turn


def _paired(values: Any, vectors: Any) -> Any:
    """Those of a real matrix are real, or exact conjugates with the upper one first."""
    places = np.arange(len(values))
    partners = np.argmin(_square(values[:, None] - values.conj()), axis=1)
    partners = np.where(partners[partners] == places, partners, places)
    values = (values + values[partners].conj()) / 2
    order = np.argsort(2 * np.minimum(places, partners) + (values.imag < 0), kind="stable")
    return values[order], vectors[order]


def _decomposed(a: Any, wants_vectors: bool) -> Any:
    a = square_matrices(a)
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError("Array must not contain infs or NaNs")
    n, count = a.shape[-1], math.prod(a.shape[:-2])
    stack, width = a.reshape(count, n, n), n if wants_vectors else 0
    values, vectors = np.empty((count, n), complex), np.empty((count, n, width), complex)
    for m in range(count):
        scale = np.exp2(np.frexp(np.max(_size(stack[m]), initial=0))[1].clip(-1000, 1000) * 1.0)
        h, z = stack[m].astype(complex) * (1 / scale), np.eye(n, width, dtype=complex)
        factors, weights, rows = _balance(h), np.empty(n, complex), np.empty((n, width), complex)
        _triangulate(h, z)
        for k in range(width):
            _vector(h, z, factors, k, weights, rows[k])
        found = np.diagonal(h), rows
        found = found if np.iscomplexobj(a) or not n else _paired(*found)
        values[m], vectors[m] = found[0] * scale, found[1]
    values = values.reshape(a.shape[:-1]).astype(np.result_type(solution_type(a), 1j))
    return values, vectors.mT.reshape(*a.shape[:-2], width, n).astype(values.dtype, order="C")


@declare("numpy.linalg.eig", composed=True, spelling="", set_up_first=True)
def eig(a: Any) -> Any:
    """The order is open, as in NumPy, and not always the same one. A real vector may differ in
    sign. For a real matrix, data decides whether the result is complex, so what follows is
    compiled for both. It suits small matrices: NumPy is quicker past about 10 real rows.
    """
    values, vectors = _decomposed(a, True)
    if np.iscomplexobj(a) or values.imag.any():
        return named_result("EigResult", eigenvalues=values, eigenvectors=vectors)
    vectors = vectors.real / np.linalg.norm(vectors.real, axis=-2, keepdims=True)
    return named_result("EigResult", eigenvalues=values.real.copy(), eigenvectors=vectors)


@declare("numpy.linalg.eigvals", composed=True, set_up_first=True)
def eigvals(a: Any) -> Any:
    """As `eig` gives them."""
    values = _decomposed(a, False)[0]
    return values if np.iscomplexobj(a) or values.imag.any() else values.real.copy()


@declare("numpy.roots", composed=True, set_up_first=True)
def roots(p: Any) -> Any:
    """As `eig` gives those of the companion matrix."""
    p = np.atleast_1d(p)
    if p.ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    terms = np.trim_zeros(p.astype(solution_type(p)), "f")
    inner = np.trim_zeros(terms, "b")
    companion = np.eye(max(len(inner) - 1, 0), k=-1, dtype=terms.dtype)
    companion[:1] = -inner[1:] / inner[:1]
    found = eigvals(companion)
    return np.concatenate([found, np.zeros(len(terms) - len(inner), found.dtype)])
