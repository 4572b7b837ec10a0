"""Where paths meet: what differs between them becomes a value that a branch or a loop carries."""

from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from sarjit.ast_frontend import blends
from sarjit.ast_frontend.arrays import (
    Array,
    Base,
    Stale,
    dimension,
    generate,
    is_static,
    storage_order,
)
from sarjit.ast_frontend.errors import Conflict
from sarjit.ast_frontend.graph import Node, Tensor
from sarjit.ast_frontend.host import CHOICE, is_plain, literal
from sarjit.ast_frontend.objects import (
    Container,
    Deferred,
    Either,
    ListValue,
    Maybe,
    Method,
    Record,
    Unread,
    describe,
    options_of,
    read_entry,
)
from sarjit.ast_frontend.rows import Rows, require_one_form
from sarjit.ast_frontend.scalars import (
    BOOL,
    INT64,
    Scalar,
    assume,
    bounds,
    full_range,
    implied,
    is_imaginary,
    is_number,
    is_weak,
    node_of,
    same,
    sample,
    within,
)
from sarjit.ast_frontend.setup import compose
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import ANY, UNBOUND, Cell, Changes

Builder = Callable[[], Any]


def _conflict(name: str, one: str, other: str) -> Conflict:
    conflict = Conflict(
        f"{name or 'this value'} is {one} on one path and {other} on another",
        "Give it the same type on every path, for instance with astype or a typed first value.",
        stage().graph.position,
    )
    conflict.variable = name
    return conflict


def _form(value: Any) -> Any:
    """Equal for values that one set of slots can carry."""
    if isinstance(value, Array):
        return value.dtype, value.ndim
    if is_number(value):
        return type(sample(value))
    if isinstance(value, tuple):
        return tuple, len(value)
    if isinstance(value, Container):
        held = value.value
        layout = len(held) if isinstance(held, tuple) else (*held,) if isinstance(held, dict) else 0
        return type(value), type(held), layout
    if isinstance(value, Node):
        return Node
    return literal(value) if is_plain(value) else id(value)


def _options(value: Any) -> dict[Hashable, tuple[Any, Any]]:
    options = options_of(value)
    present = [(flag, each) for flag, each in options if each is not ANY]
    by_form = {_form(each): (flag, each) for flag, each in present}
    if len(by_form) < len(present):
        raise _conflict("", describe(present[0][1]), "a different one")
    return by_form


def _present(values: Sequence[Any]) -> list[Any]:
    return [value for value in values if value is not ANY]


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
        self.type = values[0].type

    def node(self, path: int) -> Node:
        node: Node = self.values[path]
        return node


class ScalarSlot(Slot):
    """Python's numbers take the dtype of any NumPy scalar that they meet, as in `s = 0; s += x`.

    NumPy scalars of different precision take the wider, and cannot then decide a result's dtype.
    """

    def __init__(self, values: Sequence[Any], name: str, join: "Join") -> None:
        super().__init__(values)
        present = _present(values)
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
            self.doubt = _conflict(name, kinds[0].__name__, kinds[1].__name__)
            families = {np.dtype(kind).kind for kind in kinds if kind is not np.int64}
            if join.strict or families not in ({"f"}, {"c"}):
                raise self.doubt
        if self.type.kind in "iu":
            for value in filter(is_weak, present):
                stage().narrows_int |= self.type != INT64
                trusted = isinstance(value, Scalar) and self.type.itemsize >= 4
                if not trusted and not within(value, *full_range(self.type)):
                    raise _conflict(name, str(self.type), "an int that it may not hold")

    def node(self, path: int) -> Node:
        value = blends.converted(0 if self.values[path] is ANY else self.values[path], self.type)
        self.seen.append((value, bounds(value) if self.type.kind in "biu" else None))
        return node_of(value)

    def receive(self, node: Node) -> None:
        host = None
        if self.condition is not None:
            self._keep_facts(node, self.condition)
            present = _present(self.values)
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

    def __init__(self, values: Sequence[Any], name: str, join: "Join") -> None:
        super().__init__(values)
        first, *others = present = _present(values)
        for other in others:
            if other.dtype != first.dtype:
                raise _conflict(name, f"a {first.dtype} array", f"a {other.dtype} array")
            sizes = zip(first.shape, other.shape, strict=False)
            differs = any(is_static(pair) and not same(*pair) for pair in sizes)
            if other.ndim != first.ndim or (differs and join.strict):
                raise _conflict(name, f"of shape {first.shape}", f"of shape {other.shape}")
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


class Join:
    """`paths` hold the cells that each path changed since `start`.

    With `strict`, arrays of different static shapes conflict. Otherwise the size becomes dynamic.
    """

    def __init__(
        self, paths: Sequence[Changes], start: int, strict: bool, condition: Scalar | None = None
    ) -> None:
        self.start = start
        self.strict = strict
        self.condition = condition
        self._by_data = (condition is None or condition.host is None) and not stage().in_element
        self.slots: list[Slot] = []
        self._first_path = 0
        self._paths = list(paths)
        self._stale = 0
        self._builders: dict[Cell, Builder] = {}
        for cell in {cell: None for path in paths for cell in path}:
            values = [path.get(cell, cell.value) for path in paths]
            if isinstance(cell, ListValue) and not any(isinstance(v, Stale) for v in values):
                require_one_form(cell, values)
            self._builders[cell] = self._merge(values, cell.name, isinstance(cell, Container))
        for slot in [slot for slot in self.slots if isinstance(slot, ArraySlot)]:
            for base in dict.fromkeys(source.array.base for source in stage().inputs):
                flags = slot.is_input(base)
                if flags and any(flag is not False for flag in flags):
                    slot.inputs[base] = self._merge(flags, "")

    @property
    def types(self) -> list[Any]:
        return [slot.type for slot in self.slots]

    def blends(self, numbers: Sequence[Any]) -> bool:
        """Whether these keep their own types."""
        if not (self._by_data and stage().keeps_types):
            return False
        return np.result_type(*map(sample, numbers)).kind in stage().blended_kinds

    def current(self) -> Changes:
        return {cell: cell.value for cell in self._builders}

    def signature(self) -> Any:
        """Equal for two joins of one loop when the second has learnt nothing new."""
        return [slot.signature() for slot in self.slots], self._stale, self._aliases(0)

    def nodes(self, path: int) -> list[Node]:
        """What a path passes on. Call this in the path's block, with its changes applied."""
        return [slot.node(path) for slot in self.slots]

    def assign(self, nodes: Sequence[Node], first_path: int = 0) -> None:
        """Set every cell from the carried values, which came by `first_path` or a later one."""
        self._first_path = first_path
        for slot, node in zip(self.slots, nodes, strict=True):
            slot.receive(node)
        host = self.condition.host if self.condition is not None else None
        for k, other in self._aliases(first_path):
            base = self.slots[k].value.base
            alias = other if isinstance(other, Base) else self.slots[other].value.base
            reasons = [host] if host else []
            for value in _present(self.slots[k].values):
                reasons += value.base.aliases.get(alias, ())
            base.aliases[alias] = alias.aliases[base] = tuple(reasons)
            if flag := getattr(self.slots[k], "inputs", {}).get(alias):
                base.inputs[alias] = flag()
        stage().journal.apply({cell: build() for cell, build in self._builders.items()})

    def _aliases(self, first_path: int) -> dict[tuple[int, Base | int], None]:
        """For each array's slot, the older bases and the other slots that it may coincide with."""
        found: list[tuple[int, Base | int]] = []
        for path in range(first_path, len(self._paths)):
            bases = {
                k: slot.values[path].base
                for k, slot in enumerate(self.slots)
                if isinstance(slot, ArraySlot) and slot.values[path] is not ANY
            }
            for k, base in bases.items():
                family = [base, *(alias for alias in base.aliases if isinstance(alias, Base))]
                found += [(k, member) for member in family if member.birth < self.start]
                found += [(k, j) for j, other in bases.items() if j < k and other in family]
        return dict.fromkeys(found)

    def is_older(self, value: Any) -> bool:
        """Whether a value was there before the paths parted, and so needs no carrying."""
        if isinstance(value, tuple):
            return all(map(self.is_older, value))
        if isinstance(value, dict):
            return self.is_older(tuple(value.values()))
        if isinstance(value, slice):
            return self.is_older((value.start, value.stop, value.step))
        if isinstance(value, Maybe):
            return self.is_older((value.value, value.present))
        if isinstance(value, Method):
            return self.is_older((value.function, value.instance))
        if isinstance(value, Either):
            return self.is_older(value.options)
        if isinstance(value, Rows):
            return self.is_older((value.tensors, value.count))
        if isinstance(value, Deferred):
            return self.is_older(value.operands)
        if isinstance(value, Scalar) and not self.is_older(value.others):
            return False
        owner = value.node if isinstance(value, Scalar) else value
        return getattr(owner, "birth", 0) < self.start

    def _merge(self, values: Sequence[Any], name: str, are_contents: bool = False) -> Builder:
        present = _present(values)
        first = present[0] if present else ANY
        if stale := next((value for value in present if isinstance(value, Stale)), None):
            self._stale += 1
            return lambda: stale
        if all(_identical(first, value) for value in present) and self.is_older(first):
            return lambda: first
        if any(isinstance(value, Unread) for value in present):
            return self._merge([read_entry(value) for value in values], name)
        for absent in (UNBOUND, None):
            if any(_split(value, absent)[0] is not True for value in present):
                flags, inner = zip(*(_split(value, absent) for value in values), strict=True)
                flag, value = self._merge(flags, name), self._merge(inner, name)
                return lambda: Maybe(value(), flag(), absent)
        if not are_contents and self._stay_apart(present, name):
            return self._merge_unlike(values, name)
        if all(map(is_number, present)):
            return self._merge_numbers(values, name)
        for other in present:
            if type(other) is not type(first):
                raise _conflict(name, describe(first), describe(other))
        if isinstance(first, Node):
            return self._carry(VersionSlot(values))
        if isinstance(first, Array):
            return self._carry(ArraySlot(values, name, self))
        return self._merge_containers(values, first, name)

    def _merge_numbers(self, values: Sequence[Any], name: str) -> Builder:
        common = self._carry(ScalarSlot(values, name, self))
        if not self.blends(_present(values)):
            if stage().keeps_types and any(getattr(value, "others", ()) for value in values):
                raise _conflict(name, "of several types", "a different number")
            return common
        kind, others = blends.common_type(_present(values)), {}
        for case in blends.cases_of(_present(values), kind):
            parts = (0,) if case[1] else (0, 1)
            others[case] = [self._carry(CaseSlot(values, case, part)) for part in parts]

        def build() -> Any:
            # A loop that is sure to run leaves none of the cases that it only began with.
            left = blends.cases_of(_present(values[self._first_path :]), kind)
            pairs = [
                (flag(), value[0]() if value else blends.constant_of(case))
                for case, (flag, *value) in others.items()
                if any(each[0] is case[0] and case[1] in (None, each[1]) for each in left)
            ]
            return blends.blend(common(), pairs)

        return build

    def _stay_apart(self, values: Sequence[Any], name: str) -> bool:
        """Whether these are to become an `Either`, since they have no type in common."""
        if any(isinstance(value, Either) for value in values):
            return True
        if not self._by_data or name not in stage().lessons.mixed:
            return False
        if all(map(is_number, values)):
            if self.blends(values):
                return False
            values = [value for value in values if not is_weak(value)]
        return len(set(map(_form, values))) > 1

    def _merge_unlike(self, values: Sequence[Any], name: str) -> Builder:
        paths = [_options(value) for value in values]
        options = []
        for form in {form: None for path in paths for form in path}:
            pairs = [path.get(form, (False if path else ANY, ANY)) for path in paths]
            options.append([self._merge(column, name) for column in zip(*pairs, strict=True)])
        return lambda: Either(tuple((flag(), value()) for flag, value in options))

    def _carry(self, slot: Slot) -> Builder:
        self.slots.append(slot)
        return lambda: slot.value

    def _merge_containers(self, values: Sequence[Any], first: Any, name: str) -> Builder:
        def inner(get: Callable[[Any], Any]) -> list[Any]:
            return [ANY if value is ANY else get(value) for value in values]

        if isinstance(first, tuple | dict):
            layouts = {
                (*v,) if isinstance(v, dict) else (*range(len(v)),) for v in _present(values)
            }
            if len(layouts) > 1:
                kind = "dict" if isinstance(first, dict) else "sequence"
                one, other, *_ = (f"a {kind} of {len(keys)} items" for keys in layouts)
                raise _conflict(name, one, other)
            parts = {k: self._merge(inner(itemgetter(k)), name) for k in layouts.pop()}
            if isinstance(first, dict):
                return lambda: {key: build() for key, build in parts.items()}
            return lambda: tuple(build() for build in parts.values())
        if isinstance(first, Rows) and len({rows.form for rows in _present(values)}) == 1:
            state = self._merge(inner(lambda v: (v.tensors, v.count)), name)
            return lambda: type(first)(first.item, *state())
        if isinstance(first, Container):
            originals = _present(values)
            paths = zip(self._paths, values, strict=True)
            contents = self._merge(
                [v if v is ANY else path.get(v, v.value) for path, v in paths], name, True
            )
            if not isinstance(first, Record):
                return lambda: type(first)(contents()).standing_for(originals)
            if len({record.kind.key for record in originals}) == 1:
                return lambda: Record(first.kind, contents()).standing_for(originals)
        raise _conflict(name, describe(first), "a different one")


def _split(value: Any, absent: Any) -> tuple[Any, Any]:
    """Whether a value is there, and what it then is."""
    if isinstance(value, Maybe) and value.absent is absent:
        return value.present, value.value
    return (ANY, ANY) if value is ANY else (False, ANY) if value is absent else (True, value)


def _identical(a: Any, b: Any) -> bool:
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return a.node is b.node and a.weak == b.weak and a.others is b.others
    return a is b or (is_plain(a) and is_plain(b) and literal(a) == literal(b))
