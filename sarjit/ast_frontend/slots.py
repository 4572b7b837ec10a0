"""The values that a branch or a loop carries, each with one type for all its paths."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Protocol

import numpy as np

from sarjit.ast_frontend import blends
from sarjit.ast_frontend.arrays import Array, Base, dimension, generate, storage_order
from sarjit.ast_frontend.errors import Conflict
from sarjit.ast_frontend.graph import Node, Tensor
from sarjit.ast_frontend.host import CHOICE
from sarjit.ast_frontend.scalars import (
    BOOL,
    INT64,
    Scalar,
    assume,
    bounds,
    full_range,
    implied,
    is_imaginary,
    is_weak,
    node_of,
    same,
    sample,
    within,
)
from sarjit.ast_frontend.setup import compose
from sarjit.ast_frontend.shapes import is_static
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import ANY

Builder = Callable[[], Any]


def conflict(name: str, one: str, other: str) -> Conflict:
    error = Conflict(
        f"{name or 'this value'} is {one} on one path and {other} on another",
        "Give it the same type on every path, for instance with astype or a typed first value.",
        stage().graph.position,
    )
    error.variable = name
    return error


def present_in(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not ANY]


class Meeting(Protocol):
    """What a slot asks of the join that it belongs to."""

    strict: bool
    condition: Scalar | None

    def blends(self, numbers: Sequence[Any]) -> bool: ...
    def is_older(self, value: Any) -> bool: ...


class Slot:
    """One carried value. `values` holds what it is on each path."""

    type: Any
    value: Any  # after the join

    def __init__(self, values: Sequence[Any]) -> None:
        self.values = values

    def node(self, path: int) -> Node:
        raise NotImplementedError

    def receive(self, node: Node) -> None:
        self.value = node

    def signature(self) -> Hashable:
        return (self.type,)


class VersionSlot(Slot):
    def __init__(self, values: Sequence[Any]) -> None:
        super().__init__(values)
        self.type = present_in(values)[0].type

    def node(self, path: int) -> Node:
        if self.values[path] is ANY:
            shape = [Scalar(node_of(0)) if size is None else size for size in self.type.shape]
            return generate(shape, self.type.dtype, lambda _: 0).base.version
        node: Node = self.values[path]
        return node


class ScalarSlot(Slot):
    """Python's numbers take the dtype of any NumPy scalar that they meet, as in `s = 0; s += x`.

    NumPy scalars of different precision take the wider, and cannot then decide a result's dtype.
    """

    def __init__(self, values: Sequence[Any], name: str, join: Meeting) -> None:
        super().__init__(values)
        present = present_in(values)
        self.type = np.result_type(*map(sample, present))
        self.weak = all(map(is_weak, present))
        self.doubt = next(filter(None, (getattr(value, "doubt", None) for value in present)), None)
        condition = join.condition
        is_setup = condition is not None and condition.host is not None
        self.condition = condition
        self.seen: list[tuple[Any, Any]] = []  # each path's value and its bounds
        if join.blends(present):
            self.weak = not issubclass(blends.common_type(present), np.generic)
            return
        compared = (value for value in present if is_setup or not is_weak(value))
        kinds = list(dict.fromkeys(type(sample(value)) for value in compared))
        if len(kinds) > 1:
            self.doubt = conflict(name, kinds[0].__name__, kinds[1].__name__)
            stage().has_doubt = True
            families = {np.dtype(kind).kind for kind in kinds if kind is not np.int64}
            if join.strict or families not in ({"f"}, {"c"}):
                raise self.doubt
        if self.type.kind in "iu":
            for value in filter(is_weak, present):
                stage().narrows_int |= self.type != INT64
                trusted = isinstance(value, Scalar) and self.type.itemsize >= 4
                if not trusted and not within(value, *full_range(self.type)):
                    raise conflict(name, str(self.type), "an int that it may not hold")

    def node(self, path: int) -> Node:
        value = blends.converted(0 if self.values[path] is ANY else self.values[path], self.type)
        self.seen.append((value, bounds(value) if self.type.kind in "biu" else None))
        return node_of(value)

    def receive(self, node: Node) -> None:
        host = None
        if self.condition is not None:
            self._keep_facts(node, self.condition)
            present = present_in(self.values)
            host = compose(CHOICE, [self.condition, present[0], present[-1]])
        self.value = Scalar(node, self.weak, host)
        self.value.doubt = self.doubt

    def _keep_facts(self, node: Node, condition: Scalar) -> None:
        node.imaginary = all(is_imaginary(value) for value, _ in self.seen)
        if self.type.kind in "iu":
            ends = [end for _, limits in self.seen for end in limits]
            assume(Scalar(node), min(ends), max(ends))
        elif self.type == BOOL:
            node.implies = [], []
            for outcome in (False, True):
                paths = [k for k, (_, limits) in enumerate(self.seen) if outcome in limits]
                if len(paths) == 1:
                    node.implies[outcome].extend(implied(condition.node, paths[0] == 0))
                    node.implies[outcome].extend(implied(node_of(self.seen[paths[0]][0]), outcome))

    def signature(self) -> Hashable:
        return self.type, self.weak, self.doubt is None


class CaseSlot(Slot):
    """Whether a blend is of one of its other cases, or as `part` 1, what it then is."""

    def __init__(self, values: Sequence[Any], case: blends.Case, part: int) -> None:
        super().__init__(values)
        self.case, self.part = case, part
        self.type = np.dtype(case[0]) if part else BOOL

    def node(self, path: int) -> Node:
        if self.values[path] is ANY:
            return node_of(self.type.type(0))
        return node_of(blends.as_case(self.values[path], self.case)[self.part])

    def receive(self, node: Node) -> None:
        self.value = Scalar(node, not (self.part and issubclass(self.case[0], np.generic)))

    def signature(self) -> Hashable:
        return self.case, self.part


class ArraySlot(Slot):
    """Different arrays become one new base, which may be the same memory as older ones."""

    def __init__(self, values: Sequence[Any], name: str, join: Meeting) -> None:
        super().__init__(values)
        first, *others = present = present_in(values)
        for other in others:
            if other.dtype != first.dtype:
                raise conflict(name, f"a {first.dtype} array", f"a {other.dtype} array")
            sizes = zip(first.shape, other.shape, strict=False)
            differs = any(is_static(pair) and not same(*pair) for pair in sizes)
            if other.ndim != first.ndim or (differs and join.strict):
                raise conflict(name, f"of shape {first.shape}", f"of shape {other.shape}")
        # In a loop the second path is the body, whose layout saves a copy in each iteration.
        self.order = storage_order(present[:2][-1])
        self.sizes = [
            size if join.is_older(size) and all(same(size, o.shape[k]) for o in others) else None
            for k, size in enumerate(first.shape)
        ]
        fixed = [size if isinstance(size, int) else None for size in self.sizes]
        self.type = Tensor(first.dtype, tuple(fixed[axis] for axis in self.order))
        self.doubt = next(filter(None, (array.doubt for array in present)), None)
        self.inputs: dict[Base, Builder] = {}  # whether this is each input that it may be

    def is_whole(self, array: Array) -> bool:
        return array.permutation == self.order and array.base.type == self.type

    def is_input(self, base: Base) -> list[Any] | None:
        """Whether this is the whole of an input, on each path. None if it may be a part of it."""
        flags = []
        for array in self.values:
            if array is ANY or (array.base is not base and base not in array.base.aliases):
                flags.append(False)
            elif self.is_whole(array) and (array.base is base or base in array.base.inputs):
                flags.append(array.base.inputs.get(base, True))
            else:
                return None
        return flags

    def node(self, path: int) -> Node:
        array = self.values[path]
        if array is not ANY and self.is_whole(array):
            node: Node = array.base.version
            return node
        shape = [0] * len(self.sizes) if array is ANY else array.shape
        shape = [
            Scalar(node_of(n)) if s is None else s for s, n in zip(self.sizes, shape, strict=True)
        ]
        element = (lambda _: 0) if array is ANY else array.load
        return generate(shape, self.type.dtype, element, self.order).base.version

    def receive(self, node: Node) -> None:
        shape = [
            dimension(node, self.order.index(axis)) if size is None else size
            for axis, size in enumerate(self.sizes)
        ]
        self.value = Array.of(node, tuple(shape), self.order)
        self.value.base.doubt = self.doubt

    def signature(self) -> Hashable:
        dynamic = tuple(size is None for size in self.sizes)
        return self.type, self.order, dynamic, self.doubt is None, frozenset(self.inputs)
