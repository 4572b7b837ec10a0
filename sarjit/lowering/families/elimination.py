"""Gaussian elimination with partial pivoting, in double precision, in a form for each size."""

from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    Array,
    Index,
    Number,
    call,
    declare,
    generate,
    is_static,
)
from sarjit.lowering.families.panels import (
    block,
    is_small,
    padded,
    picked,
    put_rows,
    rolled,
    run,
    shared_out,
    swap_rows,
    uncrowded,
    whole_vectors,
)

# Up to this side, setting up for vectors takes longer than the arithmetic.
MOST_IN_LOOPS = 8
# Columns of up to this many bytes make one panel, which compiles in a third of the time.
LONE_PANEL_BYTES = 512
# The width of a panel, from each side on. A narrow one leaves less to one thread, and a wide one
# makes fewer passes over the rest. 24 is a whole number of tiles in both directions.
PANELS = {"f": {0: 8, 192: 16, 384: 24}, "c": {0: 8, 160: 16, 320: 24}}
# The columns of a solution that stay in one thread's L2. A small one would not repay the copies.
STRIP, UNCUT_BYTES = 64, 32 << 10


@declare("sarjit.panel_width", spelling="")
def panel_width(a: Array, dtype: Any) -> int | None:
    """None for plain loops, and 0 for a matrix that is not cut up."""
    n = a.shape[0] if is_static(a.shape[:1]) else max(PANELS[dtype.kind]) - 1
    if n <= MOST_IN_LOOPS or FOR_HARDWARE.get():
        return None
    if n * dtype.itemsize <= LONE_PANEL_BYTES:
        return 0
    return max(width for side, width in PANELS[dtype.kind].items() if side <= n)


@declare("sarjit.picked_rows_times", spelling="")
def _picked_times(rows: Any, order: Any, factors: Any) -> Any:
    """`rows[order] @ factors`, for an `order` that is in range."""

    def term(index: Index) -> Number:
        i, j, k = index
        return rows.load((order.load((i,)), k)) * factors.load((k, j))

    shape = order.size, factors.shape[1], factors.shape[0]
    return call("numpy.sum", generate(shape, rows.dtype, term), 2)


def _pivot(column: Any, start: Any) -> Any:
    pivot, largest = start, np.float64(0)
    for i in range(start, len(column)):
        size = abs(column[i].real) + abs(column[i].imag)
        if size > largest:
            pivot, largest = i, size
    return pivot


def _solved_in_loops(a: Any, b: Any, dtype: Any) -> Any:
    n, sign = len(a), 1.0
    rows = np.concatenate([a, np.eye(n) if b is None else b], axis=1, dtype=dtype)
    for k in range(n):
        pivot = _pivot(rows[:, k], k)
        swap_rows(rows, k, pivot)
        sign = sign if pivot == k else -sign
        for i in range(k + 1, n if rows[k, k] != 0 else 0):
            factor = rows[i, k] / rows[k, k]
            for j in range(k + 1, rows.shape[1]):
                rows[i, j] -= factor * rows[k, j]
    for i in range(n - 1, -1, -1):
        rows[i, n:] = (rows[i, n:] - rows[i, i + 1 : n] @ rows[i + 1 :, n:]) / rows[i, i]
    return rows[:, n:], sign, np.diagonal(rows)


def _factored(columns: Any, order: Any, first: Any) -> Any:
    """Clears each column from `first` on below the diagonal, and swaps `order` as it does the rows.

    Returns the factors, by columns too, and the sign of the swaps.
    """
    factors, sign = np.zeros_like(columns), 1.0
    for k in range(first, len(columns)):
        pivot = _pivot(run(columns[k], 0, 0, len(order)), k)
        order[k], order[pivot] = order[pivot], order[k]
        heads = columns[:, pivot].copy()
        for j in range(len(columns)):
            columns[j, pivot], columns[j, k] = columns[j, k], heads[j]
            factors[j, pivot], factors[j, k] = factors[j, k], factors[j, pivot]
        sign = sign if pivot == k else -sign
        below = np.arange(columns.shape[1]) > k
        factors[k] = np.where(below, _divided(columns[k], heads[k] + (heads[k] == 0)), 0)
        columns[k + 1 :] -= heads[k + 1 :, None] * factors[k]
    return factors, sign


def _divided(row: Any, divisor: Any) -> Any:
    """A real quotient is exact where it can be, so that equal rows cancel to 0."""
    return row * (1 / divisor) if np.iscomplexobj(divisor) else row / divisor


def _substitute_forward(lower: Any, x: Any) -> None:
    """The diagonal counts as 1."""
    for k in range(len(x) - 1):
        row = x[k].copy()
        for i in range(k + 1, len(x)):
            x[i] -= lower[i, k] * row


def _substitute_back(upper: Any, x: Any) -> None:
    for k in range(len(x) - 1, -1, -1):
        row = _divided(x[k], upper[k, k])
        x[k] = row
        x[:k] -= upper[:k, k, None] * row


def _solved_as_one_panel(a: Any, b: Any, dtype: Any) -> Any:
    columns, order = padded(a.T, dtype), np.arange(len(a))
    factors, sign = _factored(columns, order, 0)
    b = order[:, None] == np.arange(len(a)) if b is None else picked(b, order)
    x = padded(b, dtype)
    _substitute_forward(factors.T, x)
    _substitute_back(columns.T, x)
    return x[:, : b.shape[1]], sign, np.diagonal(columns)


def _eliminate_panels(rows: Any, added: Any, width: Any) -> Any:
    """The upper triangle, the inverses of the lower one's diagonal blocks, an order and its sign.

    In Crout's order, each element is brought up to date by one long sum. `rows` are never swapped,
    and take the lower triangle in place of the columns that are cleared.
    """
    n = len(rows)
    upper, order, sign = np.empty_like(rows), np.arange(n), 1.0
    inverses = np.empty((n // width, width, width), rows.dtype)
    for panel in range(rolled(n // width)):
        first, last = panel * width, (panel + 1) * width
        own, left = run(rows, 1, first, width), run(order, 0, first, n - first)
        lower, done = rows[:, added:], run(upper, 0, added, max(first - added, 0))
        lessened = picked(own, left) - _picked_times(lower, left, run(done, 1, first, width))
        columns = lessened.T.copy()
        factors, own_sign = _factored(columns, left, max(added - first, 0))
        sign *= own_sign
        put_rows(own, left, factors.T)
        block(upper, first, width, first, width)[...] = columns[:, :width].T
        inverse = np.eye(width, dtype=rows.dtype)
        _substitute_forward(factors.T, inverse)
        inverses[panel], chosen = inverse, run(order, 0, first, width)
        top = picked(run(rows, 1, last, n - last), chosen)
        top = top - _picked_times(lower, chosen, run(done, 1, last, n - last))
        block(upper, first, width, last, n - last)[...] = inverse @ top
    return upper, inverses, order, sign


def _advance_panels(lower: Any, inverses: Any, order: Any, x: Any, start: Any) -> None:
    """Forward substitution, in an `x` that is 0 before its row `start`."""
    width = inverses.shape[1]
    for panel in range(start // width, rolled(len(inverses))):
        own, chosen = [run(each, 0, panel * width, width) for each in (x, order)]
        known = run(x, 0, start, max(panel * width - start, 0))
        own[...] = inverses[panel] @ (own - _picked_times(lower[:, start:], chosen, known))


def _substitute_panels(upper: Any, x: Any, width: Any) -> None:
    n = len(x)

    def substitute(count: Any, known: Any) -> None:
        first = n - known - count
        own = run(x, 0, first, count)
        lessened = own - block(upper, first, count, n - known, known) @ run(x, 0, n - known, known)
        _substitute_back(upper[first:, first:], lessened)
        own[...] = lessened

    if n % width:
        substitute(n % width, 0)
    for panel in range(rolled(n // width)):
        substitute(width, n % width + panel * width)


def _in_strips(x: Any, solve: Any) -> Any:
    """Threads that take some columns each have no need to wait for one another."""
    n, m = x.shape
    count, columns = (1, m) if is_small(x.size * x.itemsize, UNCUT_BYTES) else shared_out(m, STRIP)
    columns = whole_vectors(columns)
    x = np.pad(x, ((0, 0), (0, count * columns - m)))
    strips = x.reshape(n, count, columns).swapaxes(0, 1).copy()
    for strip in range(rolled(count)):
        solve(strips[strip], min(strip * columns, m))
    return strips.swapaxes(0, 1).reshape(n, count * columns)[:, :m]


def _in_whole_panels(a: Any, dtype: Any, width: Any) -> Any:
    """`a` after rows and columns of the identity, and their number."""
    added = -len(a) % width
    n = len(a) + added
    rows = np.zeros((n, uncrowded(n)), dtype)
    rows[added:, added:n] = a
    for k in range(added):
        rows[k, k] = 1
    return rows, added


def _solved_by_panels(a: Any, b: Any, dtype: Any, width: Any) -> Any:
    rows, added = _in_whole_panels(a, dtype, width)
    upper, inverses, order, sign = _eliminate_panels(rows, added, width)

    def solve(x: Any, column: Any) -> None:
        _advance_panels(rows, inverses, order, x, added + column if b is None else added)
        _substitute_panels(upper, x, width)

    # The identity's columns are put in the order of the pivots, so each starts with more zeros.
    given = np.eye(len(a)) if b is None else picked(b, order[added:] - added)
    x = _in_strips(np.pad(given.astype(dtype), ((added, 0), (0, 0))), solve)[added:]
    x = picked(x.T, np.argsort(order[added:])).T if b is None else x
    return x, sign, np.diagonal(upper)


def substituted(upper: Any, b: Any) -> Any:
    """The x for which `np.triu(upper) @ x` is `b`."""
    dtype = np.result_type(upper, b)
    if width := panel_width(upper, dtype):
        return _in_strips(b.astype(dtype), lambda x, _: _substitute_panels(upper, x, width))
    x = padded(b, dtype)
    _substitute_back(upper, x)
    return x[:, : b.shape[1]]


def triangles(a: Any) -> Any:
    """L below the diagonal and U from it up, and the order for which they make `a[order]`."""
    n, dtype = len(a), np.result_type(a, np.float64)
    is_lower = np.arange(n)[:, None] > np.arange(n)
    if width := panel_width(a, dtype):
        rows, added = _in_whole_panels(a, dtype, width)
        upper, _, order, _ = _eliminate_panels(rows, added, width)
        lower = picked(run(rows, 1, added, n), run(order, 0, added, n))
        return np.where(is_lower, lower, block(upper, added, n, added, n)), order[added:] - added
    columns, order = padded(a.T, dtype), np.arange(n)
    factors, _ = _factored(columns, order, 0)
    return np.where(is_lower, factors.T[:n], columns.T[:n]), order


def eliminated(a: Any, b: Any) -> Any:
    """The x for which `a @ x` is `b`, or the identity for None.

    Then come a sign and the pivots, whose product is the determinant.
    """
    dtype = np.result_type(a, a if b is None else b, np.float64)
    width = panel_width(a, dtype)
    if width is None:
        return _solved_in_loops(a, b, dtype)
    return _solved_by_panels(a, b, dtype, width) if width else _solved_as_one_panel(a, b, dtype)
