"""Combining the samples in a moving window, which convolutions and filters are built on."""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence

from sarjit.ast_frontend.shapes import unravel
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    Array,
    Index,
    Int,
    Number,
    Shape,
    as_array,
    branch,
    call,
    cast,
    dtype_of,
    fold,
    generate,
    greatest,
    is_static,
    same,
    storage_order,
)
from sarjit.lowering.families.layout import cut, folded, pad

# Windows up to this size are unrolled, which saves the loop and costs compile time.
MOST_UNROLLED = 32
# Up to this size they are loops over this many running totals, which hides the latency of each
# step. Larger ones become reductions, which are slower but add in pairs.
MOST_LOOPED, TOTALS = 512, 4
# At each end of a row a vector gathers every tap. From this many taps, and in rows up to this long,
# that costs more than padding. A window of several rows pads the whole array, so it must be small.
FEWEST_PADDED, LONGEST_PADDED, CACHED_SAMPLES = 5, 2048, 1 << 20
# A plain total over a line combines runs of this many samples, then as many runs, and so on.
# Fewer would take more passes, and more would take more terms in each.
RUN = 8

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

    def apply(self, a: Array, shape: Shape, identity: Number, ufunc: str, step: Step) -> Array:
        """Each window's total, in the dtype of `identity`. `ufunc` joins partial totals."""
        dtype, taps = dtype_of(identity), math.prod(self.extents)
        if self._can_pad(a) and (taps > MOST_UNROLLED or self._is_often_at_an_edge(a)):
            # One more pass costs less than finding each of so many samples beyond an edge.
            within = Stencil(self.extents, [max(start, 0) for start in self.starts])
            return within.apply(self.padded(a.copy(dtype), shape), shape, identity, ufunc, step)
        if is_static([taps]) and taps <= MOST_LOOPED:
            total = functools.partial(self.total, a, shape, identity, ufunc, step)
            return generate(shape, dtype, total, storage_order(a))

        def term(index: Index) -> Number:
            offset = unravel(index[-1], self.extents)
            return self._step_anywhere(a, shape, step, index[:-1], identity, offset)

        terms = generate((*shape, taps), dtype, term)
        return as_array(call(f"numpy.{ufunc}.reduce", terms, -1, dtype))

    def total(
        self, a: Array, shape: Shape, identity: Number, ufunc: str, step: Step, index: Index
    ) -> Number:
        """One element of `apply`, by loops."""

        def rotate(totals: tuple[Number, ...], offset: Index) -> tuple[Number, ...]:
            x = cast(a.load(self._place(index, offset)), dtype_of(identity))
            return (*totals[1:], step(totals[0], x, offset))

        def interior() -> Number:
            totals = (identity,) * (TOTALS if math.prod(self.extents) > MOST_UNROLLED else 1)
            totals = over_window(self.extents, totals, rotate, MOST_UNROLLED)
            return functools.reduce(functools.partial(call, f"numpy.{ufunc}"), totals)

        anywhere = functools.partial(self._step_anywhere, a, shape, step, index)
        return branch(
            _fits(a, self._moving(a, shape), self._place(index, (0,) * a.ndim), self.extents),
            interior,
            lambda: over_window(self.extents, identity, anywhere, 1),
        )

    def combine(self, a: Array, identity: Number, ufunc: str) -> Array:
        """`ufunc` of the samples in each window, which is long on only one axis."""
        join, count = functools.partial(call, f"numpy.{ufunc}"), max(self.extents)
        if count <= 2 * RUN or not self._can_pad(a):
            return self.apply(a, a.shape, identity, ufunc, lambda total, x, _: join(total, x))
        axis = self.extents.index(count)
        runs, width, start, terms = self.padded(a.copy(dtype_of(identity)), a.shape), 1, 0, []
        while True:
            count, spare = divmod(count, RUN) if count > RUN else (0, count)
            for _ in range(spare):
                terms.append(cut(runs, axis, start, start + a.shape[axis]))
                start += width
            if not count:
                return as_array(functools.reduce(join, terms))
            length = runs.shape[axis] - (RUN - 1) * width
            shifted = [cut(runs, axis, k * width, k * width + length) for k in range(RUN)]
            runs, width = functools.reduce(join, shifted), width * RUN

    def padded(self, a: Array, shape: Shape) -> Array:
        """All the samples that the windows of a result of `shape` cover."""
        ends = zip(self.starts, self.extents, shape, a.shape, strict=True)
        widths = [(greatest(-s, 0), greatest(s + e - 1 + m - n, 0)) for s, e, m, n in ends]
        if self.mode != "constant":
            return pad(a, widths, self.mode)
        return pad(a, widths, constant_values=cast(self.fill, a.dtype))

    def _can_pad(self, a: Array) -> bool:
        return self.mode != "skip" and is_static([*a.shape, *self.extents]) and a.size > 0

    def _is_often_at_an_edge(self, a: Array) -> bool:
        taps = math.prod(self.extents)
        if FOR_HARDWARE.get() or taps < FEWEST_PADDED:
            return False
        along = storage_order(a)[-1]
        is_in_cache = self.extents[along] == taps or a.size <= CACHED_SAMPLES
        return bool(self.extents[along] > 1 and a.shape[along] <= LONGEST_PADDED and is_in_cache)

    def _moving(self, a: Array, shape: Shape) -> list[int]:
        return [
            axis
            for axis, (extent, start) in enumerate(zip(self.extents, self.starts, strict=True))
            if not (same(extent, 1) and same(start, 0) and same(shape[axis], a.shape[axis]))
        ]

    def _step_anywhere(
        self, a: Array, shape: Shape, step: Step, index: Index, total: Number, offset: Index
    ) -> Number:
        place, moving, dtype = self._place(index, offset), self._moving(a, shape), dtype_of(total)
        if self.mode not in ("skip", "constant"):
            for axis in moving:
                place[axis] = folded(self.mode, place[axis], a.shape[axis])
            return step(total, cast(a.load(place), dtype), offset)
        fill = cast(self.fill, dtype)
        return branch(
            _fits(a, moving, place, [1] * a.ndim),
            lambda: step(total, cast(a.load(place), dtype), offset),
            lambda: total if self.mode == "skip" else step(total, fill, offset),
        )

    def _place(self, index: Index, offset: Index) -> list[Int]:
        return [i + start + k for i, start, k in zip(index, self.starts, offset, strict=True)]


def _fits(a: Array, axes: list[int], corner: Sequence[Int], extents: Sequence[Int]) -> Number:
    fits: Number = True
    for axis in axes:
        fits = fits & (corner[axis] >= 0) & (corner[axis] + extents[axis] <= a.shape[axis])
    return fits


def over_window(
    extents: Shape, total: Number, step: Callable[[Number, Index], Number], unrolled: int
) -> Number:
    """`step` at each offset in turn. Up to `unrolled` steps are written out."""
    if math.prod(extents) <= unrolled:
        for k in range(math.prod(extents)):
            total = step(total, unravel(k, extents))
        return total

    def row(k: Int, total: Number) -> Number:
        return over_window(
            extents[1:], total, lambda total, rest: step(total, (k, *rest)), unrolled
        )

    return row(0, total) if same(extents[0], 1) else fold(extents[0], total, row)
