"""Householder reflections, and the tridiagonal and bidiagonal forms that they lead to.

A reflector v stands for the matrix `I - gain * outer(v, v.conj())`, with a gain of 1 unless one is
given. A large matrix is only read for each, and a panel of them is then subtracted at once.
"""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare, generate
from sarjit.lowering.families.panels import (
    block,
    in_bands,
    is_small,
    padded,
    rolled,
    run,
    shared_out,
    uncrowded,
    whole_vectors,
)

EPSILON, TINY, EXPONENT_BITS = 2.0**-52, 2.0**-1022, 0x7FF << 52
# Beside elements of up to 1 this counts as 0, and its square is still a normal number.
NEGLIGIBLE = 1e-100
# Panels save less than they cost on a Hermitian matrix with rows of up to this many bytes, and on
# any other that is this small in all.
SHORT_ROW_BYTES, SMALL_BYTES = 512, 320 << 10
# The columns that are made triangular one by one, at twice the cost of a product. So is a whole
# matrix that stays in L1.
FEW_COLUMNS, CACHED_BYTES = 16, 32 << 10
# With this many rows for each column, it pays to reduce a matrix to a square one first. It takes
# more where the columns are too few for panels.
TALL, VERY_TALL = 3, 64
# The rows of a panel. Each costs a little at every step, and each panel a pass over the matrix.
PANEL = 32
# One that is applied to many vectors is halved if it would take more of L2 than this.
PANEL_BYTES = 256 << 10
# The rows that are read twice in a row, the second time from L1.
BAND = 16
# The rows that share one vector of partial sums.
TALL_BAND = 32
# For each time that a matrix has this side, about one more thread can share a step. Each has a
# row of sums that has to move between cores.
SHARED_SIDE, MOST_SHARES = 224, 8
# The vectors that go through all the panels while they stay in L2.
VECTORS_TOGETHER = 64


def scale_of(a: Any, axis: Any = None) -> Any:
    """The power of two that brings `a` below 2, so that squares neither overflow nor vanish.

    It is never subnormal, so it has a reciprocal. A NaN or an infinity makes it infinite.
    """
    peak = np.maximum(abs(a.real), abs(a.imag)).astype(np.float64).max(axis, initial=TINY)
    return (np.asarray(peak).view(np.int64) & EXPONENT_BITS).view(np.float64)


def reflector(x: Any, k: Any = 0) -> Any:
    """The v for which `x - v * vdot(v, x)` is 0 but for its element k, and that element.

    If `x` is so already then v is 0, which lets the passes over a matrix be skipped.
    """
    length, head, v = np.linalg.norm(x), x[k], x.copy()
    is_clear = length <= NEGLIGIBLE or (abs(head) > 0.999 * length and np.count_nonzero(x) == 1)
    lead = length * np.sign(head + (head == 0))
    gain = np.float64(0) if is_clear else 1 / np.sqrt(length * (length + abs(head)))
    v[k] += lead
    return v * gain, head if is_clear else -lead


def reflected(x: Any, reflectors: Any) -> Any:
    """For reflectors of which number k is 0 before its element k."""
    for k in range(rolled(len(reflectors))):
        if reflectors[k, k:].any():
            x[k:] -= reflectors[k, k:, None] * (reflectors[k, k:].conj() @ x[k:])
    return x


def _dual(panel: Any, gains: Any) -> Any:
    """Reflecting the rows of x by those of `panel` in turn subtracts `x @ dual @ panel`."""
    rows = (panel.conj() * gains[:, None]).copy()
    for k in range(1, rolled(len(panel))):
        rows[k] -= run(panel, 0, 0, k) @ rows[k] @ run(rows, 0, 0, k)
    return rows.T


def _clear_columns(columns: Any, count: Any, gains: Any) -> None:
    """With LAPACK's signs: the diagonal is real, and a column that is clear already is left."""
    place = np.arange(columns.shape[1])
    for k in range(rolled(count)):
        head, tail = columns[k, k], np.where(place > k, columns[k], 0)
        rest, scale = np.vdot(tail, tail).real + head.imag**2, np.float64(1)
        if rest < NEGLIGIBLE**2:
            # The squares may have vanished, so they are taken again at a scale of their own.
            if head.imag == 0 and not columns[k, k + 1 :].any():
                continue
            scale = scale_of(columns[k, k:])
            small = columns[k, k + 1 :] * (1 / scale)
            rest = np.vdot(small, small).real + (head.imag / scale) ** 2
        top = head * (1 / scale)
        lead = -np.copysign(np.sqrt(rest + top.real**2), top.real)
        gain, factor = 1 - top * (1 / lead), 1 / (top - lead)
        v = np.where(place == k, 1, tail * (1 / scale) * factor)
        later = run(columns, 0, k + 1, len(columns) - k - 1)
        later -= (later @ v.conj() * gain.conjugate())[:, None] * v
        columns[k] = np.where(place > k, v, columns[k])
        columns[k, k], gains[k] = lead * scale, gain


def reflectors_in(columns: Any) -> Any:
    """Those that `triangulated` has left."""
    i, j = np.indices(columns.shape)
    return np.where(j > i, columns, j == i)


def triangulated(columns: Any, n: Any) -> Any:
    """The columns, a row each, after the reflections that clear n of them below the diagonal.

    What is cleared holds the reflectors instead, but for a leading 1. Their gains come second.
    """
    columns, gains = padded(columns, columns.dtype), np.zeros(n + FEW_COLUMNS, columns.dtype)
    if is_small(n, 2 * FEW_COLUMNS) or is_small(columns.nbytes, CACHED_BYTES):
        _clear_columns(columns, n, gains)
        return columns, gains[:n]
    for p in range(rolled(-(-n // FEW_COLUMNS))):
        first = p * FEW_COLUMNS
        count, width = min(n - first, FEW_COLUMNS), columns.shape[1] - first
        own, own_gains = block(columns, first, count, first, width), gains[first:]
        _clear_columns(own, count, own_gains)
        if not run(own_gains, 0, 0, FEW_COLUMNS).any():
            continue
        panel = np.zeros((FEW_COLUMNS, width), columns.dtype)
        run(panel, 0, 0, count)[...] = reflectors_in(own)
        rest = run(columns[first + count :], 1, first, width)
        rest -= rest @ _dual(panel, run(own_gains, 0, 0, FEW_COLUMNS).conj()) @ panel
    return columns, gains[:n]


def is_very_tall(m: Any, n: Any) -> Any:
    """Whether it pays to make a matrix triangular before it is made bidiagonal."""
    return n > 0 and m > (VERY_TALL if n <= FEW_COLUMNS else TALL) * n


def tridiagonalised(a: Any) -> Any:
    """For a Hermitian matrix: the reflectors, a row each, the diagonal, and what lies below it.

    Reflector k is 0 from its element k on, and the last is applied first. `a` may be overwritten.
    """
    n = len(a)
    if not is_small(n * a.itemsize, SHORT_ROW_BYTES):
        return _tridiagonalised_by_panels(a)
    reflectors, below = np.zeros_like(a), np.zeros(n, a.dtype)
    for k in range(rolled(n - 1), 0, -1):
        rest = block(a, 0, k, 0, k)
        v, below[k - 1] = reflector(run(a[k], 0, 0, k).conj(), k - 1)
        w = rest @ v
        w -= np.vdot(v, w).real / 2 * v
        rest -= v[:, None] * w.conj() + w[:, None] * v.conj()
        run(reflectors[k], 0, 0, k)[...] = v
    return reflectors, np.diagonal(a).real.copy(), below.conj()


@declare("sarjit.exchanged_rows", spelling="")
def _exchanged(pairs: Any) -> Any:
    """With each even row in the place of the next."""
    return generate(pairs.shape, pairs.dtype, lambda i: pairs.load((i[0] ^ 1, *i[1:])))


def _multiply_triangle(bands: Any, count: Any, pairs: Any, is_due: Any, v: Any, sums: Any) -> None:
    """Leaves rows in `sums` that add up to the product of `v` and the first `count` bands.

    The bands are dealt out in turn, so that each thread keeps its own in its cache.
    """
    shares = len(bands)
    for share in range(rolled(shares)):
        own = sums[share]
        run(own, 0, 0, count * BAND)[...] = 0
        for band in range((count - 1 - share) // shares + 1):
            first = (band * shares + share) * BAND
            end = first + BAND
            rows = run(bands[share, band], 1, 0, end)
            if is_due:
                rows -= run(pairs, 1, first, BAND).T @ _exchanged(run(pairs, 1, 0, end)).conj()
            run(own, 0, first, BAND)[...] = rows @ run(v, 0, 0, end)
            run(own, 0, 0, first)[...] += run(v, 0, first, BAND) @ run(rows, 1, 0, first).conj()


def _tridiagonalised_by_panels(a: Any) -> Any:
    """What is still to be subtracted from the matrix is `held.T @ _exchanged(held).conj()`."""
    n, shares = len(a), min(max((len(a) // SHARED_SIDE + 1) // 2 * 2, 1), MOST_SHARES)
    side, depth = -(-n // BAND) * BAND, -(-n // (BAND * shares))
    pitch = uncrowded(side)
    a = np.pad(a, ((0, depth * shares * BAND - n), (0, pitch - n)))
    bands = a.reshape(depth, shares, BAND, pitch).swapaxes(0, 1).copy()
    reflectors, diagonal, below = np.empty((n, side), a.dtype), np.empty(n), np.empty(n, a.dtype)
    pairs, sums = np.empty((PANEL, pitch), a.dtype), np.empty((shares, pitch), a.dtype)
    column, w, filled = np.zeros(side, a.dtype), np.zeros(side, a.dtype), 0
    for k in range(n - 1, -1, -1):
        band = k // BAND
        m = (band + 1) * BAND
        held = block(pairs, 0, filled, 0, m)
        row = run(bands[band % shares, band // shares, k % BAND], 0, 0, m)
        run(column, 0, 0, m)[...] = row.conj() - _exchanged(held[:, k]).conj() @ held
        diagonal[k] = column[k].real
        v, below[k - 1] = reflector(np.where(np.arange(side) < k, column, 0), k - 1)
        reflectors[k] = v
        if not v[k - 1]:
            continue
        _multiply_triangle(bands, band + 1, pairs, filled == PANEL, v, sums)
        filled %= PANEL
        held = block(pairs, 0, filled, 0, m)
        amounts = _exchanged(held).conj() @ run(v, 0, 0, m)
        run(w, 0, 0, m)[...] = run(sums, 1, 0, m).sum(axis=0) - amounts @ held
        pairs[filled, :side] = v
        pairs[filled + 1, :side] = w - np.vdot(v, w).real / 2 * v
        filled += 2
    return reflectors[:, :n], diagonal, below.conj()


def reflected_rows(x: Any, reflectors: Any, gains: Any = 1.0, is_identity: bool = False) -> Any:
    """Each row of `x`, after each reflector from the first on.

    Each has one more 0 at its end than the next. Row k of a mirrored identity is left as it is by
    all but the last k + 1.
    """
    (n, m), gains = reflectors.shape, np.broadcast_to(gains, len(reflectors))
    if is_small(m * x.itemsize, 2 * SHORT_ROW_BYTES):
        columns = padded(x.T, x.dtype)
        for k in range(rolled(n)):
            if m > FEW_COLUMNS and not (gains[k] and reflectors[k].any()):
                continue
            v, rows = run(reflectors[k], 0, 0, m - n + k + 1), run(columns, 0, 0, m - n + k + 1)
            rows -= v[:, None] * (v.conj() @ rows * gains[k])
        return columns[:, : len(x)].T
    if is_small(n, PANEL):
        x, reflectors = padded(x, x.dtype), padded(reflectors, x.dtype)
        for k in range(rolled(n)):
            rows = run(x, 0, n - 1 - k, len(x) - (n - 1 - k)) if is_identity else x
            rows -= (rows @ reflectors[k].conj() * gains[k])[:, None] * reflectors[k]
        return x[:, :m]
    return _reflected_by_panels(x, reflectors, gains, is_identity)


def _reflected_by_panels(x: Any, reflectors: Any, gains: Any, is_identity: bool) -> Any:
    (n, m), total = reflectors.shape, len(x)
    size = PANEL if is_small(PANEL * m * x.itemsize, PANEL_BYTES) else PANEL // 2
    count, added, width = -(-n // size), -n % size, whole_vectors(m)
    panels = np.pad(reflectors, ((added, 0), (0, width - m))).reshape(count, size, width).copy()
    gains = np.pad(gains, (added, 0)).reshape(count, size)
    duals = np.empty((count, width, size), x.dtype)
    is_used = np.empty(count, bool)
    for p in range(rolled(count)):
        end = whole_vectors(m - (count - 1 - p) * size)
        is_used[p] = gains[p].any() and panels[p].any()
        if is_used[p]:
            run(duals[p], 0, 0, end)[...] = _dual(run(panels[p], 1, 0, end), gains[p])
    # The rows are dealt out in turn, so that each group has as many that a panel leaves alone.
    groups, height = shared_out(total, VECTORS_TOGETHER)
    x = np.pad(x, ((0, groups * height - total), (0, width - m)))
    x = x.reshape(height, groups, width).swapaxes(0, 1).copy()
    for group in range(rolled(groups)):
        for p in range(rolled(count)):
            later = (count - 1 - p) * size
            end, first = whole_vectors(m - later), later // groups if is_identity else 0
            rows = block(x[group], first, height - first, 0, end)
            if is_used[p]:
                rows -= rows @ run(duals[p], 0, 0, end) @ run(panels[p], 1, 0, end)
    return x.swapaxes(0, 1).reshape(groups * height, width)[:total, :m]


def restored_rows(x: Any, reflectors: Any, gains: Any = 1.0, is_identity: bool = False) -> Any:
    """The same from the last on, for reflectors of which number k is 0 before its element k."""
    gains = np.broadcast_to(gains, len(reflectors))
    return reflected_rows(x[:, ::-1], reflectors[::-1, ::-1], gains[::-1], is_identity)[:, ::-1]


def bidiagonalised(a: Any) -> Any:
    """For a tall matrix: the reflectors on each side, a row each, and the diagonals in turns."""
    m, n = a.shape
    if not is_small(a.size * a.itemsize, SMALL_BYTES):
        return _bidiagonalised_by_panels(a)
    a = a.copy()
    left, right = np.zeros((n, m), a.dtype), np.zeros((n, n), a.dtype)
    band = np.zeros(2 * n, a.dtype)
    for k in range(rolled(n)):
        left[k, k:], band[2 * k] = reflector(a[k:, k])
        if k + 1 < n:
            u, v, row = left[k], right[k], np.zeros(n, a.dtype)
            if u[k]:
                row[k + 1 :] = u[k:].conj() @ a[k:, k + 1 :]
            top = a[k, k + 1 :] - u[k] * row[k + 1 :]
            v[k + 1 :], band[2 * k + 1] = reflector(top.conj())
            if not (u[k] or v[k + 1]):
                continue
            # Both reflections are subtracted in one pass.
            column = a[k + 1 :, k + 1 :] @ v[k + 1 :] - u[k + 1 :] * (row @ v)
            a[k + 1 :, k + 1 :] -= (
                u[k + 1 :, None] * row[k + 1 :] + column[:, None] * v[k + 1 :].conj()
            )
    band[1::2] = band[1::2].conj()
    return left, band, right


def _bidiagonalised_by_panels(a: Any) -> Any:
    """What is still to be subtracted from the matrix is `columns.T @ rows`.

    Every pass is by bands of rows, so that each thread keeps its own in its cache.
    """
    (m, n), dtype = a.shape, a.dtype
    height, width = -(-m // TALL_BAND) * TALL_BAND, -(-n // BAND) * BAND
    a = np.pad(a, ((0, height - m), (0, uncrowded(width) - n)))
    left, right = np.empty((n, height), dtype), np.empty((n, width), dtype)
    all_columns, all_rows = [np.empty((PANEL, uncrowded(side)), dtype) for side in (height, width)]
    band, filled = np.empty(2 * n, dtype), 0
    for k in range(n):
        top, first, count = k - k % TALL_BAND, k - k % BAND, height // TALL_BAND - k // TALL_BAND
        down, across = count * TALL_BAND, width - first
        rest = block(a, top, down, first, across)
        bands = in_bands(rest, count, TALL_BAND)
        columns, rows = run(all_columns, 1, top, down), run(all_rows, 1, first, across)
        if filled >= PANEL - 1:
            # The last place may be unused.
            columns[filled:], rows[filled:] = 0, 0
            bands -= in_bands(columns.T, count, TALL_BAND) @ rows
            filled = 0
        held_columns, held_rows = run(columns, 0, 0, filled), run(rows, 0, 0, filled)
        column = rest[:, k - first] - held_rows[:, k - first] @ held_columns
        u, band[2 * k] = _reflector_from(column, top, k, left[k])
        if left[k, k]:
            parts = in_bands(u.conj(), count, TALL_BAND)[:, None] @ bands
            columns[filled] = u
            rows[filled] = parts[:, 0].sum(axis=0) - held_columns @ u.conj() @ held_rows
            filled += 1
        held_columns, held_rows = run(columns, 0, 0, filled), run(rows, 0, 0, filled)
        row = rest[k - top] - held_columns[:, k - top] @ held_rows
        v, band[2 * k + 1] = _reflector_from(row.conj(), first, k + 1, right[k])
        if k + 1 < n and right[k, k + 1]:
            columns[filled] = rest @ v
            columns[filled] -= held_rows @ v @ held_columns
            rows[filled] = v.conj()
            filled += 1
    band[1::2] = band[1::2].conj()
    return left[:, :m], band, right[:, :n]


def _reflector_from(part: Any, start: Any, k: Any, whole: Any) -> Any:
    """Sets `whole` to the reflector for the elements from k on, of which `part` has those from
    `start` on. Returns the same part of it, and the element that is left.
    """
    own = run(whole, 0, start, len(part))
    own[...] = part
    x = np.where(np.arange(len(whole)) >= k, whole, 0)
    whole[...], lead = reflector(x, min(k, len(whole) - 1))
    return own, lead
