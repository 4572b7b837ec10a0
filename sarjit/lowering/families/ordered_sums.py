"""Weighted sums that round just as those of `scipy.ndimage` do.

SciPy truncates an integer result, so the last bit decides whether a flat 255 stays so or becomes
254. These add the same terms in the same order, in double precision, and fuse nothing.
"""

import operator

import numpy as np

from sarjit.lowering.api import (
    Array,
    Index,
    Int,
    Number,
    Shape,
    as_array,
    branch,
    call,
    generate,
    select,
)
from sarjit.lowering.families.stencils import MOST_UNROLLED, Stencil, over_window

_EPSILON = np.finfo(float).eps


def ordered_sums(stencil: Stencil, a: Array, weights: Array, axis: int | None) -> Array:
    """SciPy has one order for its filters along an `axis`, and another for the rest."""
    a, weights = a.copy(float), weights.copy(float)

    def summed() -> Array:
        padded = stencil.padded(a, a.shape)
        if axis is None:
            return _window_sums(padded, a.shape, call("numpy.reshape", weights, stencil.extents))
        return _line_sums(padded, a.shape, weights, axis)

    return as_array(branch(a.size > 0, summed, lambda: a))


def _window_sums(padded: Array, shape: Shape, weights: Array) -> Array:
    """`weights` has as many axes as the samples. Those that are next to nothing are left out."""

    def element(index: Index) -> Number:
        def step(total: Number, offset: Index) -> Number:
            weight, place = weights.load(offset), [*map(operator.add, index, offset)]
            is_used = abs(weight) > _EPSILON
            return branch(is_used, lambda: total + padded.load(place) * weight, lambda: total)

        return over_window(weights.shape, np.float64(0), step, MOST_UNROLLED)

    return generate(shape, np.float64, element)


def _line_sums(padded: Array, shape: Shape, weights: Array, axis: int) -> Array:
    """Where the weights are even or odd about a middle one, opposite samples are joined first."""
    last, mirrored = weights.size - 1, weights[::-1]
    is_even, is_odd = (
        call("numpy.all", abs(gaps) <= _EPSILON)
        for gaps in (weights - mirrored, (weights + mirrored)[: last // 2])
    )
    is_paired, sign = (last % 2 == 0) & (is_even | is_odd), select(is_even, 1.0, -1.0)

    def element(index: Index) -> Number:
        def at(k: Int) -> Number:
            return padded.load([i + k if each == axis else i for each, i in enumerate(index)])

        def after(first: Int, pairs: bool) -> Number:
            def step(total: Number, offset: Index) -> Number:
                (k,) = offset
                return total + (at(k) + sign * at(last - k) if pairs else at(k)) * weights.load([k])

            return over_window((first,), at(first) * weights.load([first]), step, MOST_UNROLLED)

        return branch(is_paired, lambda: after(last // 2, True), lambda: after(last, False))

    return generate(shape, np.float64, element)
