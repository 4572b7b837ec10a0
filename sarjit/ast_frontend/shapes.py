"""Arithmetic on shapes, strides and indices, any of whose numbers may be dynamic."""

import dataclasses
import itertools
import math
from collections.abc import Sequence

from sarjit.ast_frontend.graph import DType, Tensor
from sarjit.ast_frontend.scalars import Int, Scalar, same

Shape = tuple[Int, ...]
Index = tuple[Int, ...]

# Stands in for a dynamic size or step wherever only the order of strides matters.
NOMINAL_SIZE = 7


def nominal(value: Int) -> int:
    return NOMINAL_SIZE if isinstance(value, Scalar) else int(value)


def is_static(sizes: Sequence[Int]) -> bool:
    return not any(isinstance(size, Scalar) for size in sizes)


def row_major(shape: Shape) -> tuple[int, ...]:
    sizes = [max(nominal(size), 1) for size in shape]
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(shape)))


def ravel(index: Index, shape: Shape) -> Int:
    flat: Int = 0
    for i, size in zip(index, shape, strict=True):
        flat = flat * size + i
    return flat


def unravel(flat: Int, shape: Shape) -> Index:
    index = []
    for size in shape[:0:-1]:
        # Nothing is read from an empty array, but data may decide that no index is asked for.
        size = 1 if same(size, 0) else size
        index.append(flat % size)
        flat = flat // size
    return (flat, *index[::-1])[: len(shape)]


def regroup(index: Index, old: Shape, new: Shape) -> Index:
    """The index in `new` of an element of `old`, where both are in row-major order."""
    # Groups of axes with equally many elements are mapped apart, which avoids most divisions.
    for a, b in itertools.product(range(1, len(old)), range(1, len(new))):
        if same(math.prod(old[:a]), math.prod(new[:b])):
            return (*regroup(index[:a], old[:a], new[:b]), *regroup(index[a:], old[a:], new[b:]))
    if old and new and same(old[-1], new[-1]):
        return (*regroup(index[:-1], old[:-1], new[:-1]), index[-1])
    return unravel(ravel(index, old), new)


@dataclasses.dataclass(frozen=True, eq=False)
class Walk:
    """One index of a source: `start`, plus each step times the view's index on its axis."""

    start: Int = 0
    steps: tuple[tuple[int, Int], ...] = ()

    def at(self, index: Index) -> Int:
        place = self.start
        for axis, step in self.steps:
            distance = index[axis] if same(step, 1) else index[axis] * step
            place = distance if same(place, 0) else place + distance
        return place

    def through(self, walks: Sequence["Walk"]) -> "Walk":
        steps = [(axis, a * b) for outer, a in self.steps for axis, b in walks[outer].steps]
        return Walk(self.at(tuple(walk.start for walk in walks)), tuple(steps))


def along(axis: int, start: Int = 0, step: Int = 1) -> Walk:
    return Walk(start, ((axis, step),))


def order_of_strides(shape: Shape, layouts: Sequence[Sequence[int]]) -> tuple[int, ...]:
    order: list[int] = []
    for axis in reversed(range(len(shape))):
        place = 0
        for position, other in enumerate(order):
            votes = [abs(s[other]) > abs(s[axis]) for s in layouts if s[other] and s[axis]]
            if votes and not (same(shape[axis], 1) or same(shape[other], 1)):
                if not all(votes):
                    break
                place = position + 1
        order.insert(place, axis)
    return tuple(order)


def may_repeat(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """False if no two indices can lead to one place."""
    reach = 0
    for stride, size in sorted(zip(map(abs, strides), shape, strict=True)):
        if size > 1 and stride <= reach:
            return 0 not in shape
        reach += stride * (size - 1)
    return False


def tensor_type(dtype: DType, shape: Sequence[Int]) -> Tensor:
    return Tensor(dtype, tuple(None if isinstance(n, Scalar) else int(n) for n in shape))
