"""Weighted sums over a moving window. Over a long one, they are a product with a banded matrix."""

import math
from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    Array,
    Index,
    Number,
    Shape,
    as_array,
    branch,
    call,
    generate,
    is_static,
    replaced,
    storage_order,
)
from sarjit.lowering.families.layout import pad
from sarjit.lowering.families.stencils import Stencil, Step

# The columns of the band: neighbouring sums that share each load of a sample. With more, more of
# the band is zeros.
GROUP = 16
# With fewer, the zeros and the copy of the band cost more than the shared loads save.
FEWEST_TAPS, FEWEST_SUMS = 4 * GROUP, 16 * GROUP


def is_banded(a: Array, extents: Shape, shape: Shape, dtype: np.dtype[Any]) -> bool:
    if FOR_HARDWARE.get() or dtype.kind not in "fc" or not is_static([*a.shape, *extents, *shape]):
        return False
    taps = math.prod(extents)
    if taps < FEWEST_TAPS or taps not in extents or not a.size:
        return False
    return bool(shape[extents.index(taps)] >= GROUP and math.prod(shape) >= FEWEST_SUMS)


def weighted_sums(
    stencil: Stencil, a: Array, shape: Shape, weights: Array, dtype: np.dtype[Any], step: Step
) -> Array:
    """`step` adds a sample times its weight, and decides what becomes of one that is not finite."""
    zero = dtype.type(0)
    if not is_banded(a, stencil.extents, shape, dtype):
        return stencil.apply(a, shape, zero, "add", step)
    axis = stencil.extents.index(weights.size)
    sums = _grouped_sums(stencil, a.copy(dtype), shape, call("numpy.ravel", weights), axis)

    def element(index: Index) -> Number:
        total = sums.load(replaced(index, axis, index[axis] // GROUP, index[axis] % GROUP))
        # The zeros of the band take a NaN to the sums beside those whose windows hold it.
        return branch(
            call("numpy.isfinite", total),
            lambda: total,
            lambda: stencil.total(a, shape, zero, "add", step, index),
        )

    return generate(shape, dtype, element, storage_order(a))


def _grouped_sums(stencil: Stencil, a: Array, shape: Shape, weights: Array, axis: int) -> Array:
    """With `axis` cut into groups. Each column of the band has the weights one row further down."""
    groups = -(-shape[axis] // GROUP)
    edged = (
        Stencil(stencil.extents, stencil.starts, "constant") if stencil.mode == "skip" else stencil
    )
    samples = edged.padded(a, replaced(shape, axis, groups * GROUP))
    spaced = pad(weights, [(GROUP - 1, GROUP - 1)], "constant")

    def term(index: Index) -> Number:
        group, column, row = index[axis], index[axis + 1], index[-1]
        corner = *index[:axis], group * GROUP + row, *index[axis + 2 : -1]
        place = [i + max(start, 0) for i, start in zip(corner, stencil.starts, strict=True)]
        return samples.load(place) * spaced.load([row + GROUP - 1 - column])

    domain = *replaced(shape, axis, groups, GROUP), weights.size + GROUP - 1
    return as_array(call("numpy.sum", generate(domain, a.dtype, term), -1))
