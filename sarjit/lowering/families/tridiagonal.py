"""Eigenvalues and eigenvectors of a real tridiagonal matrix, by divide and conquer (Cuppen, 1981).

Short blocks are made diagonal by QL steps. What ties two of them together is an `outer(z, z)`.
Vectors are rows. For eigenvalues alone, only the first and the last element of each are kept.
"""

from typing import Any

import numpy as np

from sarjit.lowering.families.panels import (
    is_small,
    padded,
    picked,
    put_rows,
    rolled,
    run,
    whole_vectors,
)
from sarjit.lowering.families.reflections import EPSILON
from sarjit.lowering.families.secular import secular_roots

# QL steps take one rotation at a time, but need no set-up and compile in a third of the time.
LONGEST_BLOCK, MOST_UNDIVIDED = 24, 56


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
        rotate(rows, i, i + 1, cosine, sine)
    diagonal[first], below[first] = cosine * pivot + shift, sine * pivot


def rotate(rows: Any, p: Any, q: Any, cosine: Any, sine: Any) -> None:
    x, y = rows[p], rows[q]
    rows[p], rows[q] = cosine * x - sine * y, sine * x + cosine * y


def _diagonalise(diagonal: Any, below: Any, rows: Any, rounding: Any) -> None:
    first = 0
    while first < len(diagonal):
        last = first
        while abs(below[last]) > rounding:
            last += 1
        if last == first:
            first += 1
        else:
            _ql_step(diagonal, below, rows, first, last)


def deflated(
    values: Any, z: Any, rows: Any, sides: Any, rounding: Any, unit: Any, fixed: Any = 0
) -> Any:
    """The rows that the tie moves, by rising value, and their values and z.

    Of two whose values are too close to tell apart, a rotation leaves only one. If it mixes the
    sides -1 and 1, the side becomes 0. The first `fixed` always move, and are never rotated.
    `z * unit` is a value.
    """
    moved, count = np.argsort(values), 0
    poles, kept = np.empty_like(values), np.empty_like(z)
    for k in range(len(values)):
        p, q = moved[max(count - 1, 0)], moved[k]
        if abs(z[q]) * unit > rounding or k < fixed:
            gap, square = values[q] - values[p], z[p] ** 2 + z[q] ** 2
            if count > fixed and abs(gap * z[p] * z[q]) <= rounding * square:
                cosine, sine, z[q] = z[q] / np.sqrt(square), z[p] / np.sqrt(square), np.sqrt(square)
                rotate(rows, p, q, cosine, sine)
                values[p] += gap * sine**2
                values[q] -= gap * sine**2
                sides[q] = sides[q] if sides[q] == sides[p] else 0
                count -= 1
            moved[count], poles[count], kept[count] = q, values[q], z[q]
            count += 1
    return [run(each, 0, 0, count) for each in (moved, poles, kept)]


def mix_sides(rows: Any, middle: Any, moved: Any, sides: Any, mixing_for: Any) -> None:
    """A row of one side is 0 in the columns of the other, so it is left out of their product."""
    order, early, late = np.argsort(sides), int(np.sum(sides < 0)), int(np.sum(sides > 0))
    mixing, sources = mixing_for(order), picked(moved, order)
    gains = 1 / np.linalg.norm(mixing, axis=1, keepdims=True)
    for is_late in range(rolled(2)):
        first, count = early * is_late, len(moved) - (early if is_late else late)
        own = run(rows, 1, middle * is_late, len(rows) - middle if is_late else middle)
        old = picked(own, run(sources, 0, first, count))
        put_rows(own, moved, run(mixing, 1, first, count) @ old * gains)


def _join(values: Any, rows: Any, middle: Any, tie: Any, rounding: Any, is_whole: bool) -> None:
    """Two blocks, of which the second starts at `middle`."""
    sides = np.where(np.arange(len(values)) < middle, -1, 1)
    if is_whole:
        z = (rows[:, middle - 1] + rows[:, middle]) * np.sqrt(tie)
    else:
        z = np.where(sides < 0, rows[:, 1], rows[:, 0]) * np.sqrt(tie)
        put_rows(
            rows[:, :2], np.arange(len(z)), np.where(sides[:, None] == [-1, 1], rows[:, :2], 0)
        )
    moved, poles, z = deflated(values, z, rows, sides, rounding, np.linalg.norm(z))
    origins, offsets, z = secular_roots(poles, z, 2 * tie)
    put_rows(values, moved, origins + offsets)

    def mixing_for(order: Any) -> Any:
        """The new vectors in terms of the old, not yet of length 1."""
        own_z, own_poles = [each if order is None else picked(each, order) for each in (z, poles)]
        return own_z / (own_poles - origins[:, None] - offsets[:, None])

    if is_whole:
        mix_sides(rows, middle, moved, picked(sides, moved), mixing_for)
    else:
        mixing, ends = mixing_for(None), [picked(rows[:, end], moved).copy() for end in (0, 1)]
        gains = 1 / np.linalg.norm(mixing, axis=1)
        for end in 0, 1:
            put_rows(rows[:, end], moved, mixing @ ends[end] * gains)


def in_blocks(n: Any) -> Any:
    """A number of blocks, where that of each row starts, and whether the row is its last."""
    k, blocks = np.arange(n), 1
    while blocks * LONGEST_BLOCK < n:
        blocks *= 2
    starts = n * (((k + 1) * blocks - 1) // n) // blocks
    return blocks, starts, np.roll(starts == k, -1)


def short_identity(starts: Any) -> Any:
    """Each row from the start of its block on."""
    return (np.arange(LONGEST_BLOCK) == (np.arange(len(starts)) - starts)[:, None]) * 1.0


def spread(short: Any, starts: Any) -> Any:
    """The whole rows, which may be several for each start."""
    rows = np.zeros((*short.shape[:-1], whole_vectors(len(short) + LONGEST_BLOCK)))
    for i in range(len(short)):
        run(rows[i], rows.ndim - 2, starts[i], LONGEST_BLOCK)[...] = short[i]
    return rows


def join_all(n: Any, blocks: Any, join: Any) -> None:
    """Goes through the nodes of a binary tree from the last, so that each follows its halves."""
    node, level = blocks - 1, blocks // 2
    while node > 0:
        first, middle, last = [n * (2 * (node - level) + j) // (2 * level) for j in range(3)]
        join(first, middle, last - first)
        node, level = node - 1, level if node > level else level // 2


def _divided(diagonal: Any, below: Any, rounding: Any, is_whole: bool) -> Any:
    n = len(diagonal)
    blocks, starts, is_last = in_blocks(n)
    ties = np.where(is_last, below, 0)
    values = diagonal - ties - np.roll(ties, 1)
    if is_whole:
        short = short_identity(starts)
        _diagonalise(values, below - ties, short, rounding)
        rows = spread(short, starts)
    else:
        rows = padded(np.stack([starts == np.arange(n), is_last], 1), np.float64)
        _diagonalise(values, below - ties, rows, rounding)

    def join(first: Any, middle: Any, count: Any) -> None:
        own = run(rows, 0, first, count)
        own = run(own, 1, first, count) if is_whole else own
        joint = run(values, 0, first, count)
        _join(joint, own, middle - first, ties[middle - 1], rounding, is_whole)

    join_all(n, blocks, join)
    return values, rows


def diagonalised(diagonal: Any, below: Any, wants_vectors: bool) -> Any:
    """The eigenvalues in no order, and perhaps the vectors. Nothing in `below` is negative."""
    n = len(diagonal)
    # Anything larger moves the shift off the diagonal, and Wilkinson's shift always converges.
    rounding = EPSILON * np.max(abs(diagonal) + below, initial=0)
    if is_small(n, MOST_UNDIVIDED):
        rows = np.eye(n, whole_vectors(n) if wants_vectors else 0)
        _diagonalise(diagonal, below, rows, rounding)
    else:
        diagonal, rows = _divided(diagonal, below, rounding, wants_vectors)
    return diagonal, rows[:, :n]
