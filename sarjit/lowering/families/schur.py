"""The eigenvalues of any square matrix, by QR steps with two shifts towards its Schur form.

The matrix has a spare row and column of zeros, so that every reflection can take three axes.
If vectors are wanted, its rows go on with those of an identity, which so gathers the reflections.
"""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.linear_systems import named_result, solution_type, square_matrices
from sarjit.lowering.families.panels import (
    VECTOR,
    block,
    is_small,
    known_shape,
    picked,
    put_rows,
    rolled,
    run,
    uncrowded,
    whole_vectors,
)
from sarjit.lowering.families.reductions import squared_magnitude
from sarjit.lowering.families.reflections import EPSILON, TINY, reflector, scale_of

# As in LAPACK: the steps that one eigenvalue may take, and how often an odd shift breaks a cycle.
MOST_STEPS, ODD_SHIFT_PERIOD = 300, 10
# Past this side it pays to clear a whole column with one reflection, which takes longer to compile.
MOST_BY_THREES = 48
# Up to this length a row is quicker whole, with no room to allocate, than without its zeros.
SHORT_ROW = 128
# Lifts elements of up to 1 so that the squares of the least do not vanish.
LIFT = 2.0**480
# From this side on, the work is done in windows, which take twice as long to compile.
FEWEST_WINDOWED = 176
# The side of a window that is searched for eigenvalues. With this many found, another search pays
# better than a sweep.
SEARCHED, MANY_FOUND = 39, 8
# The bulges of a sweep, and the side of its windows. They fill about half, and cross the rest.
BULGES, CHASED = 10, 55


def _size(z: Any) -> Any:
    return abs(z.real) + abs(z.imag)


def _blank(n: Any, width: Any, dtype: Any) -> Any:
    """Room for a matrix, and after it the first `width` columns of the identity."""
    side = whole_vectors(n + 1)
    i, j = np.indices((n + 1, uncrowded(side + width)))
    return (j == side + i).astype(dtype)[:, : side + whole_vectors(width)]


def _turn_in(h: Any, n: Any) -> Any:
    """What has become of the identity."""
    return block(h, 0, n, whole_vectors(len(h)), n)


def _isolating_order(a: Any) -> Any:
    """An order of the axes that leaves `a` triangular outside one block, and the ends of that.

    The eigenvalues outside are then exact, however sensitive to rounding they would be.
    """
    n, order = len(a), np.arange(len(a))
    links = np.where(order[:, None] == order, 0, a != 0)
    in_row, in_column = links.sum(axis=1), links.sum(axis=0)
    low, high, k = 0, n, 0
    while k < high:
        axis = order[k]
        if in_row[axis] and in_column[axis]:
            k += 1
            continue
        place = high - 1 if in_column[axis] else low
        low, high = (low, high - 1) if in_column[axis] else (low + 1, high)
        order[k], order[place], k = order[place], axis, low
        for j in range(n):
            in_row[j] -= links[j, axis]
            in_column[j] -= links[axis, j]
    return order, low, high


def _balance(h: Any, low: Any, high: Any) -> Any:
    """Parlett and Reinsch's scaling of a block's rows against its columns. It gives the factors."""
    n, factors, is_changing = len(h), np.ones(len(h)), True
    while is_changing:
        is_changing = False
        for k in range(low, high):
            column, row, factor = np.float64(0), np.float64(0), 1.0
            for j in range(low, high):
                column += squared_magnitude(h[j, k] * LIFT)
                row += squared_magnitude(h[k, j] * LIFT)
            column, row = np.sqrt(column), np.sqrt(row)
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


def _reflect(h: Any, k: Any, direction: Any, first: Any, last: Any) -> None:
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
    first = 0 if is_small(h.shape[1], SHORT_ROW) else first - first % VECTOR
    rows, columns = block(h, k, 3, first, h.shape[1] - first), block(h, 0, last + 1, k, 3)
    sums = gain * (rows[0] + u.conjugate() * rows[1] + v.conjugate() * rows[2])
    rows[0] -= sums
    rows[1] -= sums * u
    rows[2] -= sums * v
    for row in columns:
        a, b, c = row
        s = gain * (a + u * b + v * c)
        row[0], row[1], row[2] = a - s, b - s * u.conjugate(), c - s * v.conjugate()


def _is_split(h: Any, k: Any) -> Any:
    """Whether the element left of the diagonal in row `k` is as good as zero."""
    below, beside = _size(h[k, k - 1]), _size(h[k - 1, k - 1]) + _size(h[k, k])
    if below > max(EPSILON * (beside if beside else 1), TINY / EPSILON):
        return False
    # It must not move an eigenvalue that is far less than its neighbour either (Ahues and Tisseur).
    gap = max(_size(h[k - 1, k - 1] - h[k, k]), EPSILON * beside)
    return bool(below * _size(h[k - 1, k]) <= max(EPSILON * _size(h[k, k]) * gap, TINY / EPSILON))


def _offsets(h: Any, k: Any) -> Any:
    """From `h[k, k]` to each eigenvalue of the two rows that end there, the farther first."""
    half = (h[k - 1, k - 1] - h[k, k]) / 2
    size = _size(half) + _size(h[k - 1, k]) + _size(h[k, k - 1]) + TINY
    half, product = half / size, (h[k - 1, k] / size) * (h[k, k - 1] / size)
    root = np.sqrt(half * half + product + 0j)
    far = half - root if (half.conjugate() * root).real < 0 else half + root
    return far * size, -product / far * size if far else far


def _shifts(h: Any, k: Any, is_odd: Any) -> Any:
    """An origin, and the offsets from it of two shifts. Those of a real `h` have a real sum."""
    if is_odd:
        odd = np.complex128(0.75 * _size(h[k, k - 1]))
        return h[k, k], odd, odd
    return h[k, k], *_offsets(h, k)


def _bulge(h: Any, start: Any, shifts: Any) -> Any:
    """The first column after both shifts."""
    corner, below = h[start, start] - shifts[0], h[start + 1, start]
    a, b = corner - shifts[1], corner - shifts[2]
    unit = 1 / (_size(a) + _size(below))
    x = a * unit * b + below * unit * h[start, start + 1]
    y = below * unit * (a + b + (h[start + 1, start + 1] - h[start, start]))
    w = below * unit * h[start + 2, start + 1]
    return (x, y, w) if np.iscomplexobj(h) else (x.real, y.real, w)


def _clear_columns(h: Any) -> None:
    """Leave nothing below the first subdiagonal."""
    n = len(h) - 1
    if known_shape(h)[0] <= MOST_BY_THREES:
        for j in range(n - 2):
            for k in range(n - 2 - (n - 1 - j) % 2, j, -2):
                _reflect(h, k, (h[k, j], h[k + 1, j], h[k + 2, j]), j, n - 1)
                h[k + 1, j] = h[k + 2, j] = 0
        return
    for k in range(1, rolled(n - 1)):
        column, columns = run(h[:, k - 1], 0, k, n - k), block(h, 0, n, k, n - k)
        rows, scale = block(h, k, n - k, k, h.shape[1] - k), scale_of(column)
        v, lead = reflector(column * (1 / scale))
        column[...], column[0] = 0, lead * scale
        if v[0]:
            rows -= v[:, None] * (v.conj() @ rows)
            columns -= (columns @ v)[:, None] * v.conj()


def _chase(h: Any, start: Any, end: Any, shifts: Any, first: Any, moves: Any) -> None:
    """Move a bulge for each pair of `shifts` down a block, one row at a time. The leader starts at
    `first`, and each of the others three rows behind the last."""
    count = len(shifts)
    for move in range(rolled(moves * count)):
        k = first + move // count - 3 * (move % count)
        if k < start or k >= end:
            continue
        j = max(k - 1, start)
        if k == start:
            direction = _bulge(h, k, shifts[move % count])
        else:
            direction = h[k, j], h[k + 1, j], h[k + 2, j]
        _reflect(h, k, direction, j, min(k + 3, end))
        if k > start:
            h[k + 1, j] = h[k + 2, j] = 0


def _window(h: Any, top: Any, end: Any, most: int) -> Any:
    """A block of the diagonal, to be worked on in L1."""
    t, count = _blank(most, most, h.dtype), end + 1 - top
    block(t, 0, count, 0, count)[...] = block(h, top, count, top, count)
    return t


def _put_back(h: Any, top: Any, end: Any, t: Any) -> None:
    """The rest of its rows and columns catch up with a window in two products."""
    count = end + 1 - top
    turn, columns = _turn_in(t, count), block(h, 0, top, top, count)
    rows = block(h, top, count, end + 1, h.shape[1] - end - 1)
    columns[...], rows[...] = columns @ turn.conj().T, turn @ rows
    block(h, top, count, top, count)[...] = block(t, 0, count, 0, count)


def _deflate_early(h: Any, start: Any, end: Any) -> Any:
    """Split off those eigenvalues of the last rows of a block that the rest does not move (Braman,
    Byers and Mathias, 2002). Unless they are many, some of the others are returned as shifts."""
    top = max(start, end + 1 - SEARCHED)
    t, k = _window(h, top, end, SEARCHED), end - top
    # The first row stands for the rest of the block, if there is any, and is not turned.
    tie = t[1, 0] * (top > start)
    t[1, 0] -= tie
    _split_into_blocks(t, True)
    t[:SEARCHED, 0] += tie * _turn_in(t, SEARCHED)[:, 1]
    while k > 0:
        first = k - 1 if k > 1 and t[k, k - 1] else k
        if _size(t[first, 0]) + _size(t[k, 0]) > EPSILON * (_size(t[first, k]) + _size(t[k, k])):
            break
        t[first, 0], t[k, 0], k = 0, 0, first - 1
    shifts, count = np.empty((BULGES, 3), complex), 0
    wanted = BULGES if k + MANY_FOUND > end - top else 0
    while k > 2 and count < wanted:
        # A pair of conjugates stays together.
        k -= int(t[k, k - 1] == 0 and t[k - 1, k - 2] != 0)
        shifts[count], k, count = _shifts(t, k, False), k - 2, count + 1
    _clear_columns(t)
    _put_back(h, top, end, t)
    return shifts[:count]


def _sweep(h: Any, start: Any, end: Any, shifts: Any) -> None:
    """Chase bulges down a whole block, in a window that moves with them."""
    length = 3 * len(shifts)
    moves = CHASED - 1 - length
    for first in range(start, end + length - 3, moves):
        top, last = max(first + 2 - length, start), min(first + moves + 2, end)
        t = _window(h, top, last, CHASED)
        _chase(t, start - top, end - top, shifts, first - top, moves)
        _put_back(h, top, last, t)


def _advance(h: Any, start: Any, end: Any, steps: Any, pending: Any) -> Any:
    """One step on a block. A large one takes turns to find shifts, and to use those `pending`."""
    if pending is None:
        _chase(h, start, end, [_shifts(h, end, steps % ODD_SHIFT_PERIOD == 0)], start, end - start)
        return None
    if len(pending) and end - start >= SEARCHED:
        _sweep(h, start, end, pending)
        return pending[:0]
    pending = _deflate_early(h, start, end)
    # Only every other step comes here.
    if steps % ODD_SHIFT_PERIOD >= ODD_SHIFT_PERIOD - 2:
        pending[...] = _shifts(h, end, True)
    return pending


def _split_into_blocks(h: Any, wants_vectors: bool) -> None:
    """Leave blocks of at most two rows on the diagonal."""
    pending = np.empty((0, 3), complex) if known_shape(h)[0] >= FEWEST_WINDOWED else None
    end, steps = rolled(len(h) - 2), 0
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
            own, first = h, 0
            if not (wants_vectors or is_small(len(h), 2 * VECTOR)):
                # Eigenvalues alone need nothing outside the block.
                first = start - start % VECTOR
                own = block(h, first, end + 2 - first, first, whole_vectors(end + 2 - first))
            pending = _advance(own, start - first, end - first, steps, pending)


def _triangular(h: Any) -> Any:
    """The complex Schur form. A real block gives exact conjugates, the upper first."""
    t = h.astype(complex)
    for k in range(1, len(h)):
        if h[k, k - 1]:
            far, near = _offsets(h, k)
            _reflect(t, k - 1, (far, t[k, k - 1], np.complex128(0)), k - 1, k)
            t[k - 1, k - 1], t[k, k] = h[k, k] + far, h[k, k] + near
            if not np.iscomplexobj(h) and far.imag:
                t[k, k] = t[k - 1, k - 1].conjugate()
    return t


def schur_form(a: Any) -> Any:
    """For elements of up to 2: an upper triangle `t` and a unitary `u`, with `u @ a == t @ u`."""
    n = len(a)
    h = _blank(n, n, np.result_type(a, float))
    order = _isolating_order(a)[0]
    h[:n, :n] = picked(picked(a.T, order).T, order)
    _clear_columns(h)
    _split_into_blocks(h, True)
    t, turn = _triangular(h), np.empty((n, n), complex)
    put_rows(turn.T, order, _turn_in(t, n).T)
    return np.triu(t[:n, :n]), turn


def _vector(t: Any, k: Any) -> Any:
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
    return run(weights, 0, 0, k + 1) @ run(_turn_in(t, len(t) - 1), 0, 0, k + 1).conj()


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
        h = _blank(n, width, np.result_type(a, float))
        order, low, high = _isolating_order(stack[m])
        h[:n, :n] = picked(picked(stack[m].T, order).T, order) * (1 / scale)
        factors = _balance(h[:n, :n], low, high)
        _clear_columns(h)
        _split_into_blocks(h, wants_vectors)
        t = _triangular(h)
        values[m] = np.diagonal(t)[:n] * scale
        for k in range(width):
            if np.iscomplexobj(a) or t[k, k].imag >= 0:
                vector = _vector(t, k) * factors
                if not (np.iscomplexobj(a) or t[k, k].imag):
                    vector.imag = 0
                put_rows(vectors[m, k], order, _normalised(vector))
            else:
                vectors[m, k] = vectors[m, k - 1].conj()
    values = values.reshape(a.shape[:-1]).astype(np.result_type(solution_type(a), 1j))
    return values, vectors.mT.reshape(*a.shape[:-2], width, n).astype(values.dtype, order="C")


@declare("numpy.linalg.eig", composed=True, spelling="", set_up_first=True)
def eig(a: Any) -> Any:
    """The order is open, as in NumPy, and not always the same one. A vector may differ in sign.
    For a real matrix, data decides whether the result is complex (rounding does, at a repeated
    eigenvalue), so what follows is compiled for both.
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
