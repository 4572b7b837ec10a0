"""Singular values and vectors of an upper bidiagonal matrix, which is never squared.

Short blocks take QR steps, and are joined by divide and conquer (Gu and Eisenstat, 1995). Vectors
are rows, and `pairs[k]` holds a left one and then a right one.
"""

from typing import Any

import numpy as np

from sarjit.lowering.families.panels import is_small, picked, put_rows, rolled, run, whole_vectors
from sarjit.lowering.families.reflections import EPSILON, NEGLIGIBLE
from sarjit.lowering.families.secular import secular_roots
from sarjit.lowering.families.tridiagonal import (
    MOST_UNDIVIDED,
    deflated,
    in_blocks,
    join_all,
    mix_sides,
    rotate,
    short_identity,
    spread,
)

# A shift converges far sooner, but costs the small values of a block as many digits as it spans.
WIDEST_SHIFTED = 1e4
# For each value. It takes about two.
MOST_STEPS = 200


def _rotation(x: Any, y: Any) -> Any:
    """The cosine and the sine that clear y, and what they leave of x."""
    length = np.copysign(np.sqrt(x**2 + y**2), x)
    if abs(length) < NEGLIGIBLE**1.5:
        return np.float64(1), np.float64(0), x
    return x / length, y / length, length


def _shifted_step(diagonal: Any, above: Any, pairs: Any, first: Any, last: Any) -> None:
    """By the lesser singular value of the last two rows."""
    p, q, square = abs(diagonal[last - 1]), abs(diagonal[last]), above[last - 1] ** 2
    shift = 2 * p * q / (np.sqrt((p + q) ** 2 + square) + np.sqrt((p - q) ** 2 + square))
    on, off = diagonal[first], above[first]
    x, y = (on - shift) * (1 + shift / on), off
    for i in range(first, last):
        cosine, sine, length = _rotation(x, y)
        if i > first:
            above[i - 1] = length
        rotate(pairs[:, 1], i, i + 1, cosine, -sine)
        x, y = cosine * on + sine * off, sine * diagonal[i + 1]
        off, on = cosine * off - sine * on, cosine * diagonal[i + 1]
        cosine, sine, diagonal[i] = _rotation(x, y)
        rotate(pairs[:, 0], i, i + 1, cosine, -sine)
        x, y = cosine * off + sine * on, sine * above[i + 1]
        on, off = cosine * on - sine * off, cosine * above[i + 1]
    above[last - 1], diagonal[last] = x, on


def _unshifted_step(diagonal: Any, above: Any, pairs: Any, first: Any, last: Any) -> None:
    """It subtracts nothing, and moves any 0 of the diagonal to the end (Demmel and Kahan, 1990)."""
    cosine, left_cosine, left_sine = np.float64(1), np.float64(1), np.float64(0)
    for i in range(first, last):
        cosine, sine, length = _rotation(diagonal[i] * cosine, above[i])
        if i > first:
            above[i - 1] = left_sine * length
        left_cosine, left_sine, diagonal[i] = _rotation(
            left_cosine * length, diagonal[i + 1] * sine
        )
        rotate(pairs[:, 1], i, i + 1, cosine, -sine)
        rotate(pairs[:, 0], i, i + 1, left_cosine, -left_sine)
    above[last - 1] = diagonal[last] * cosine * left_sine
    diagonal[last] *= cosine * left_cosine


def _diagonalise(diagonal: Any, above: Any, pairs: Any) -> None:
    """`above` ends with a 0. A last row of zeros in a block keeps its place and its left vector."""
    first, steps = 0, 0
    while first < len(diagonal) and steps < MOST_STEPS * len(diagonal):
        # Each `bound` is about the least singular value of the block so far.
        last, bound = first, abs(diagonal[first])
        least, greatest = bound, bound
        while abs(above[last]) > 4 * EPSILON * bound + NEGLIGIBLE:
            on, off = abs(diagonal[last + 1]), abs(above[last])
            last, bound = last + 1, on * bound / (bound + off)
            least, greatest = min(least, bound), max(greatest, on + off)
        above[last] = 0
        if last == first:
            first += 1
        elif least * WIDEST_SHIFTED > greatest:
            _shifted_step(diagonal, above, pairs, first, last)
        else:
            _unshifted_step(diagonal, above, pairs, first, last)
        steps += 1
    pairs[:, 1] *= np.copysign(1.0, diagonal)[:, None]
    diagonal[...] = np.where(first == len(diagonal), abs(diagonal), np.nan)


def _join(values: Any, pairs: Any, middle: Any, on: Any, off: Any, rounding: Any) -> None:
    """Two blocks, of which the first was solved without its last row: `on` and then `off`."""
    null, sides = middle - 1, np.where(np.arange(len(values)) < middle, -1, 1)
    z = on * pairs[:, 1, null] + off * pairs[:, 1, middle]
    # A value that cannot be told from 0 gives up its part of that row to the one that is 0.
    for q in range(len(values)):
        if q != null and values[q] <= 2 * rounding and abs(z[q]) > rounding:
            cosine, sine, z[null] = _rotation(z[null], z[q])
            rotate(pairs[:, 1], null, q, cosine, -sine)
            z[q], sides[null] = 0, 0
    z[null], values[null] = np.copysign(max(abs(z[null]), EPSILON * rounding), z[null]), -1
    moved, old, z = deflated(values, z, pairs, sides, rounding, 1, fixed=1)
    old = np.maximum(old, 0)
    origins, offsets, z = secular_roots(old**2, z, z @ z)
    put_rows(values, moved, np.sqrt(origins + offsets))
    poles = old**2
    for is_right in range(rolled(2)):
        weights = z if is_right else z * old

        def mixing_for(order: Any, weights: Any = weights) -> Any:
            own_weights, own_poles = picked(weights, order), picked(poles, order)
            mixing = own_weights / (own_poles - origins[:, None] - offsets[:, None])
            return np.where(own_weights == 0, -1, mixing)

        mix_sides(pairs[:, is_right], middle, moved, picked(sides, moved), mixing_for)


def _divided(diagonal: Any, above: Any) -> Any:
    n, rounding = len(diagonal), EPSILON * np.max(diagonal + above, initial=NEGLIGIBLE)
    blocks, starts, is_last = in_blocks(n)
    is_left_out = is_last & (np.arange(n) < n - 1)
    values, short = np.where(is_left_out, 0, diagonal), np.stack([short_identity(starts)] * 2, 1)
    _diagonalise(values, np.where(is_last, 0, above), short)
    pairs = spread(short, starts)

    def join(first: Any, middle: Any, count: Any) -> None:
        own, row = run(run(pairs, 0, first, count), 2, first, count), middle - 1
        _join(
            run(values, 0, first, count), own, middle - first, diagonal[row], above[row], rounding
        )

    join_all(n, blocks, join)
    return np.where(values < NEGLIGIBLE, 0, values), pairs


def singular_vectors(band: Any) -> Any:
    """For the diagonals in turns: left vectors, the values from the greatest, and right vectors."""
    n, diagonal, above = len(band) // 2, abs(band[::2]), abs(band[1::2])
    if is_small(n, MOST_UNDIVIDED):
        values, pairs = diagonal.copy(), np.stack([np.eye(n, whole_vectors(n))] * 2, 1)
        _diagonalise(values, above.copy(), pairs)
    else:
        values, pairs = _divided(diagonal, above)
    if np.isnan(values).any():
        raise np.linalg.LinAlgError("SVD did not converge")
    # These phases made the matrix real.
    signs = np.sign(band + (band == 0))
    phases = np.sign(np.cumprod(np.roll(signs[::2] * signs[1::2].conj(), 1)))
    order = np.argsort(-values)
    left, right = [picked(pairs[:, side, :n], order) for side in (0, 1)]
    return left * (signs[::2] * phases), picked(values, order), right * phases
