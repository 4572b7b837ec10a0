"""Combining the samples in a moving window, which convolutions and filters are built on."""

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any

from sarjit.ast_frontend.arrays import unravel
from sarjit.lowering.api import (
    Array,
    Index,
    Int,
    Number,
    Shape,
    branch,
    cast,
    fold,
    generate,
    is_static,
    same,
    storage_order,
)
from sarjit.lowering.families.layout import _folded as folded

# Windows up to this size are unrolled, which saves the loop and costs compile time.
MOST_UNROLLED = 32

# The new total, from the old one, a sample and its place in the window.
Step = Callable[[Number, Number, Index], Number]


@dataclasses.dataclass(frozen=True)
class Stencil:
    """The window of output `i` covers `extents` samples from `i + starts`, on each axis.

    Beyond the array, `mode` is one of `np.pad`'s, or "skip" to leave those places out.
    """

    extents: Shape
    starts: Sequence[Int]
    mode: str = "skip"
    fill: Number = 0

    def apply(self, a: Array, shape: Shape, dtype: Any, initial: Number, step: Step) -> Array:
        initial = cast(initial, dtype)
        moving = [
            axis
            for axis, (extent, start) in enumerate(zip(self.extents, self.starts, strict=True))
            if not (same(extent, 1) and same(start, 0) and same(shape[axis], a.shape[axis]))
        ]

        def element(index: Index) -> Number:
            corner = [i + start for i, start in zip(index, self.starts, strict=True)]

            def place(offset: Index) -> list[Int]:
                return [i + k for i, k in zip(corner, offset, strict=True)]

            def inner(total: Number, offset: Index) -> Number:
                return cast(step(total, cast(a.load(place(offset)), dtype), offset), dtype)

            def outer(total: Number, offset: Index) -> Number:
                where = place(offset)
                if self.mode not in ("skip", "constant"):
                    for axis in moving:
                        where[axis] = folded(self.mode, where[axis], a.shape[axis])
                    return step(total, cast(a.load(where), dtype), offset)
                fill = cast(self.fill, dtype)
                return branch(
                    _fits(a, moving, where, [1] * a.ndim),
                    lambda: inner(total, offset),
                    lambda: total if self.mode == "skip" else step(total, fill, offset),
                )

            return branch(
                _fits(a, moving, corner, self.extents),
                lambda: _over(self.extents, initial, inner, MOST_UNROLLED),
                lambda: _over(self.extents, initial, outer, 1),
            )

        return generate(shape, dtype, element, storage_order(a))


def _fits(a: Array, axes: list[int], corner: Sequence[Int], extents: Sequence[Int]) -> Number:
    fits: Number = True
    for axis in axes:
        fits = fits & (corner[axis] >= 0) & (corner[axis] + extents[axis] <= a.shape[axis])
    return fits


def _over(
    extents: Shape, total: Number, step: Callable[[Number, Index], Number], unrolled: int
) -> Number:
    if is_static(extents) and math.prod(extents) <= unrolled:
        for k in range(math.prod(extents)):
            total = step(total, unravel(k, extents))
        return total

    def row(k: Int, total: Number) -> Number:
        return _over(extents[1:], total, lambda total, rest: step(total, (k, *rest)), unrolled)

    return row(0, total) if same(extents[0], 1) else fold(extents[0], total, row)
