"""The eigenvalues of any square matrix, by QR steps with two shifts towards its Schur form.

The matrix has a spare row and column of zeros, so that every reflection can take three axes.
"""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.linear_systems import named_result, solution_type, square_matrices
from sarjit.lowering.families.panels import VECTOR, block, known_shape, rolled, run, uncrowded
from sarjit.lowering.families.reductions import squared_magnitude
from sarjit.lowering.families.reflections import EPSILON, TINY, reflector, scale_of

# As in LAPACK: the steps that one eigenvalue may take, and how often an odd shift breaks a cycle.
MOST_STEPS, ODD_SHIFT_PERIOD = 300, 10
# Past this side it pays to clear a whole column with one reflection, which takes longer to compile.
MOST_BY_THREES = 48


def _size(z: Any) -> Any:
    return abs(z.real) + abs(z.imag)


def _balance(h: Any) -> Any:
    """Parlett and Reinsch's scaling of each row against its column. It gives the factors."""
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


def _reflect(h: Any, z: Any, k: Any, direction: Any, first: Any, last: Any) -> None:
    """Mirror the three axes from `k` so that `direction` lies along the first of them.

    That changes their rows from the column `first`, and their columns down to the row `last`.
    """
    x, y, w = direction
    if _size(y) + _size(w) <= TINY:
        return
    unit = 1 / (_size(x) + _size(y) + _size(w))
    x, y, w = x * unit, y * unit, w * unit
    lead = abs(x)
    length = np.sqrt(squared_magnitude(x) + squared_magnitude(y) + squared_magnitude(w))
    share = (np.sign(x) + (x == 0)).conjugate() * (1 / (lead + length))
    u, v, gain = y * share, w * share, 1 + lead / length
    # The rows are 0 before `first`. From a whole vector on, loads match the stores before them.
    first -= first % VECTOR
    _mix(block(h, k, 3, first, len(h) - first), u, v, gain)
    _mix(run(z, 0, k, 3), u.conjugate(), v.conjugate(), gain)
    for j in range(last + 1):
        a, b, c = h[j, k], h[j, k + 1], h[j, k + 2]
        s = gain * (a + u * b + v * c)
        h[j, k], h[j, k + 1], h[j, k + 2] = a - s, b - s * u.conjugate(), c - s * v.conjugate()


def _mix(rows: Any, u: Any, v: Any, gain: Any) -> None:
    s = gain * (rows[0] + u.conjugate() * rows[1] + v.conjugate() * rows[2])
    rows[0] -= s
    rows[1] -= s * u
    rows[2] -= s * v


def _clear(h: Any, z: Any, k: Any, j: Any, last: Any) -> None:
    """Make the two elements below `h[k, j]` zero."""
    _reflect(h, z, k, (h[k, j], h[k + 1, j], h[k + 2, j]), j, last)
    h[k + 1, j] = h[k + 2, j] = 0


def _is_split(h: Any, k: Any) -> Any:
    """Whether the element left of the diagonal in row `k` is as good as zero."""
    beside = _size(h[k - 1, k - 1]) + _size(h[k, k])
    return _size(h[k, k - 1]) <= max(EPSILON * (beside if beside else 1), TINY / EPSILON)


def _offsets(h: Any, k: Any) -> Any:
    """From `h[k, k]` to each eigenvalue of the two rows that end there, the farther first."""
    half = (h[k - 1, k - 1] - h[k, k]) / 2
    size = _size(half) + _size(h[k - 1, k]) + _size(h[k, k - 1])
    half, product = half / size, (h[k - 1, k] / size) * (h[k, k - 1] / size)
    root = np.sqrt(half * half + product + 0j)
    far = half - root if (half.conjugate() * root).real < 0 else half + root
    return far * size, -product / far * size if far else far


def _bulge(h: Any, start: Any, end: Any, steps: Any) -> Any:
    """The first column after Wilkinson's shift twice, or for a real `h` once with its conjugate."""
    near = _offsets(h, end)[1]
    if steps % ODD_SHIFT_PERIOD == 0:
        near = np.complex128(0.75 * _size(h[end, end - 1]))
    corner, below = h[start, start] - h[end, end], h[start + 1, start]
    a, b = corner - near, corner - (near if np.iscomplexobj(h) else near.conjugate())
    unit = 1 / (_size(a) + _size(below))
    x = a * unit * b + below * unit * h[start, start + 1]
    y = below * unit * (a + b + (h[start + 1, start + 1] - h[start, start]))
    w = below * unit * h[start + 2, start + 1]
    return (x, y, w) if np.iscomplexobj(h) else (x.real, y.real, w)


def _clear_columns(h: Any, z: Any) -> None:
    """Leave nothing below the first subdiagonal."""
    n = len(h) - 1
    if known_shape(h)[0] <= MOST_BY_THREES:
        for j in range(n - 2):
            for k in range(n - 2 - (n - 1 - j) % 2, j, -2):
                _clear(h, z, k, j, n - 1)
        return
    for k in range(1, rolled(n - 1)):
        column, rows = run(h[:, k - 1], 0, k, n - k), block(h, k, n - k, k, n - k)
        columns, turned, scale = block(h, 0, n, k, n - k), run(z, 0, k, n - k), scale_of(column)
        v, lead = reflector(column * (1 / scale))
        column[...], column[0] = 0, lead * scale
        rows -= v[:, None] * (v.conj() @ rows)
        columns -= (columns @ v)[:, None] * v.conj()
        turned -= v.conj()[:, None] * (v @ turned)


def _step(h: Any, z: Any, start: Any, end: Any, steps: Any) -> None:
    if z.shape[1] == 0:
        # Eigenvalues alone need nothing outside the block.
        first = start - start % VECTOR
        start, end = start - first, end - first
        h = block(h, first, end + 2, first, end + 2)
    _reflect(h, z, start, _bulge(h, start, end, steps), start, min(start + 3, end))
    for k in range(start + 1, end):
        _clear(h, z, k, k - 1, min(k + 3, end))


def _split_into_blocks(h: Any, z: Any) -> None:
    """Leave blocks of at most two rows on the diagonal. The rows of `z`, if any, turn too."""
    _clear_columns(h, z)
    end, steps = len(h) - 2, 0
    while end > 0:
        start = end
        while start > 0 and not _is_split(h, start):
            start -= 1
        if start > 0:
            h[start, start - 1] = 0
        end, steps = (start - 1, 0) if start >= end - 1 else (end, steps + 1)
        if steps > MOST_STEPS:
            raise np.linalg.LinAlgError("Eigenvalues did not converge")
        if steps:
            _step(h, z, start, end, steps)


def _triangular(h: Any, z: Any) -> Any:
    """The complex Schur form and vectors. A real block gives exact conjugates, the upper first."""
    t, z = h.astype(complex), z.astype(complex)
    for k in range(1, len(h)):
        if h[k, k - 1]:
            far, near = _offsets(h, k)
            _reflect(t, z, k - 1, (far, t[k, k - 1], np.complex128(0)), k - 1, k)
            t[k - 1, k - 1], t[k, k] = h[k, k] + far, h[k, k] + near
            if not np.iscomplexobj(h) and far.imag:
                t[k, k] = t[k - 1, k - 1].conjugate()
    return t, z


def _vector(t: Any, z: Any, k: Any) -> Any:
    """The eigenvector for `t[k, k]`, of any length."""
    weights = np.empty(len(t), complex)
    weights[k], least = 1, max(EPSILON * _size(t[k, k]), EPSILON**4)
    for i in range(k - 1, -1, -1):
        total, gap = np.complex128(0), t[k, k] - t[i, i]
        for j in range(i + 1, k + 1):
            total += t[i, j] * weights[j]
        weights[i] = total / (gap if _size(gap) > least else np.complex128(least))
        if _size(weights[i]) > 1 / EPSILON:
            weights[i : k + 1] /= _size(weights[i])
    return run(weights, 0, 0, k + 1) @ run(z, 0, 0, k + 1)


def _normalised(vector: Any) -> Any:
    """Of length 1, with its largest element real."""
    largest = np.argmax(np.abs(vector))
    vector = vector * (1 / vector[largest])
    vector[largest] = 1
    return vector * (1 / np.sqrt(np.sum(squared_magnitude(vector))))


def decomposed(a: Any, wants_vectors: bool) -> Any:
    a = square_matrices(a)
    if not np.isfinite(a).all():
        raise np.linalg.LinAlgError("the matrix must be finite")
    n, count = a.shape[-1], math.prod(a.shape[:-2])
    stack, width = a.reshape(count, n, n), n if wants_vectors else 0
    values, vectors = np.empty((count, n), complex), np.empty((count, n, width), complex)
    for m in range(count):
        scale = np.exp2(np.frexp(np.max(_size(stack[m]), initial=0))[1].clip(-1000, 1000) * 1.0)
        h = np.zeros((n + 1, uncrowded(n + 1)), np.result_type(a, float))[:, : n + 1]
        h[:n, :n] = stack[m] * (1 / scale)
        factors, z = _balance(h[:n, :n]), np.eye(n + 1, width, dtype=h.dtype)
        _split_into_blocks(h, z)
        t, turned = _triangular(h, z)
        values[m] = np.diagonal(t)[:n] * scale
        for k in range(width):
            if np.iscomplexobj(a) or t[k, k].imag >= 0:
                vector = _vector(t, turned, k) * factors
                if not (np.iscomplexobj(a) or t[k, k].imag):
                    vector.imag = 0
                vectors[m, k] = _normalised(vector)
            else:
                vectors[m, k] = vectors[m, k - 1].conj()
    values = values.reshape(a.shape[:-1]).astype(np.result_type(solution_type(a), 1j))
    return values, vectors.mT.reshape(*a.shape[:-2], width, n).astype(values.dtype, order="C")


@declare("numpy.linalg.eig", composed=True, spelling="", set_up_first=True)
def eig(a: Any) -> Any:
    """The order is open, as in NumPy, and not always the same one. A vector may differ in sign.
    For a real matrix, data decides whether the result is complex (rounding does, at a repeated
    eigenvalue), so what follows is compiled for both. NumPy is quicker at 400 rows.
    """
    values, vectors = decomposed(a, True)
    if np.iscomplexobj(a) or values.imag.any():
        return named_result("EigResult", eigenvalues=values, eigenvectors=vectors)
    return named_result(
        "EigResult", eigenvalues=values.real.copy(), eigenvectors=vectors.real.copy()
    )


@declare("numpy.linalg.eigvals", composed=True, set_up_first=True)
def eigvals(a: Any) -> Any:
    """As `eig` gives them."""
    values = decomposed(a, False)[0]
    return values if np.iscomplexobj(a) or values.imag.any() else values.real.copy()


@declare("numpy.roots", composed=True, set_up_first=True)
def roots(p: Any) -> Any:
    """As `eig` gives those of the companion matrix. If all are 0, they keep the precision of `p`,
    and are complex if it is, where NumPy gives float64."""
    p = np.atleast_1d(p)
    if p.ndim != 1:
        raise ValueError("the coefficients must form a vector")
    terms = np.trim_zeros(p.astype(solution_type(p)), "f")
    inner = np.trim_zeros(terms, "b")
    companion = np.eye(max(len(inner) - 1, 0), k=-1, dtype=terms.dtype)
    companion[:1] = -inner[1:] / inner[:1]
    found = eigvals(companion)
    return np.concatenate([found, np.zeros(len(terms) - len(inner), found.dtype)])
