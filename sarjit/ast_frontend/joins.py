"""Where paths meet: what differs between them becomes a value that a branch or a loop carries."""

from collections.abc import Callable, Hashable, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from sarjit.ast_frontend import blends
from sarjit.ast_frontend.arrays import (
    Array,
    Base,
    Stale,
)
from sarjit.ast_frontend.graph import Node
from sarjit.ast_frontend.host import is_plain, literal
from sarjit.ast_frontend.objects import (
    Container,
    Deferred,
    Either,
    ListValue,
    Maybe,
    Method,
    NamedIterator,
    Unread,
    describe,
    options_of,
    read_entry,
)
from sarjit.ast_frontend.rows import Rows, require_one_form
from sarjit.ast_frontend.scalars import (
    Scalar,
    is_number,
    is_weak,
    sample,
)
from sarjit.ast_frontend.slots import (
    ArraySlot,
    Builder,
    CaseSlot,
    ScalarSlot,
    Slot,
    VersionSlot,
    conflict,
    present_in,
)
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import ANY, UNBOUND, Cell, Changes

# Of the set-up conditions that decide whether two arrays are one, how many are remembered. If more
# matter, another attempt finds them, and a long run of conditions stays cheap.
MOST_REASONS = 8

KERNEL_RESULT = "the kernel's result"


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
    if isinstance(value, Node | Rows):
        return type(value)
    return literal(value) if is_plain(value) else id(value)


def _options(value: Any) -> dict[Hashable, tuple[Any, Any]]:
    options = options_of(value)
    present = [(flag, each) for flag, each in options if each is not ANY]
    by_form = {_form(each): (flag, each) for flag, each in present}
    if len(by_form) < len(present):
        raise conflict("", describe(present[0][1]), "a different one")
    return by_form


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
            for value in present_in(self.slots[k].values):
                reasons += value.base.aliases.get(alias, ())
            base.aliases[alias] = alias.aliases[base] = (*dict.fromkeys(reasons),)[:MOST_REASONS]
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
            return self.is_older((value.tensors, value.count, value.first))
        if isinstance(value, Deferred):
            return self.is_older(value.operands)
        if isinstance(value, Scalar) and not self.is_older(value.others):
            return False
        owner = value.node if isinstance(value, Scalar) else value
        return getattr(owner, "birth", 0) < self.start

    def _merge(self, values: Sequence[Any], name: str, are_contents: bool = False) -> Builder:
        present = present_in(values)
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
                raise conflict(name, describe(first), describe(other))
        if isinstance(first, Node):
            return self._carry(VersionSlot(values))
        if isinstance(first, Array):
            return self._carry(ArraySlot(values, name, self))
        return self._merge_containers(values, first, name)

    def _merge_numbers(self, values: Sequence[Any], name: str) -> Builder:
        common = self._carry(ScalarSlot(values, name, self))
        if not self.blends(present_in(values)):
            if stage().keeps_types and any(getattr(value, "others", ()) for value in values):
                raise conflict(name, "of several types", "a different number")
            return common
        kind, others = blends.common_type(present_in(values)), {}
        for case in blends.cases_of(present_in(values), kind):
            parts = (0,) if case[1] else (0, 1)
            others[case] = [self._carry(CaseSlot(values, case, part)) for part in parts]

        def build() -> Any:
            # A loop that is sure to run leaves none of the cases that it only began with.
            left = blends.cases_of(present_in(values[self._first_path :]), kind)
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
        is_final = name == KERNEL_RESULT and stage().returns_any_type
        if self._by_data and is_final and all(map(is_number, values)) and not self.blends(values):
            # Nothing is computed from it, so it can keep its type at no cost.
            return len(set(map(_form, values))) > 1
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
                (*v,) if isinstance(v, dict) else (*range(len(v)),) for v in present_in(values)
            }
            if len(layouts) > 1:
                kind = (
                    "a dict or set of {0!r}"
                    if isinstance(first, dict)
                    else "a sequence of {1} items"
                )
                one, other, *_ = (kind.format(list(keys), len(keys)) for keys in layouts)
                raise conflict(name, one, other)
            parts = {k: self._merge(inner(itemgetter(k)), name) for k in layouts.pop()}
            if isinstance(first, dict):
                return lambda: {key: build() for key, build in parts.items()}
            return lambda: tuple(build() for build in parts.values())
        if isinstance(first, slice):
            ends = self._merge(inner(attrgetter("start", "stop", "step")), name)
            return lambda: slice(*ends())
        if isinstance(first, Rows) and len({rows.form for rows in present_in(values)}) == 1:
            state = self._merge(inner(lambda v: (v.tensors, v.count, v.first)), name)
            return lambda: type(first)(first.item, *state())
        if type(first) is NamedIterator and isinstance(first.source, ListValue):
            source = self._merge(inner(lambda v: v.source), name)
            flags = {flag: None for each in present_in(values) for flag in each.unused}
            return lambda: NamedIterator(source(), list(flags))
        if isinstance(first, Container):
            originals = present_in(values)
            paths = zip(self._paths, values, strict=True)
            contents = self._merge(
                [v if v is ANY else path.get(v, v.value) for path, v in paths], name, True
            )
            if all(each.variety == first.variety for each in originals):
                return lambda: first.holding(contents()).standing_for(originals)
        raise conflict(name, describe(first), "a different one")


def _split(value: Any, absent: Any) -> tuple[Any, Any]:
    """Whether a value is there, and what it then is."""
    if isinstance(value, Maybe) and value.absent is absent:
        return value.present, value.value
    return (ANY, ANY) if value is ANY else (False, ANY) if value is absent else (True, value)


def _identical(a: Any, b: Any) -> bool:
    if isinstance(a, Scalar) and isinstance(b, Scalar):
        return a.node is b.node and a.weak == b.weak and a.others is b.others
    return a is b or (is_plain(a) and is_plain(b) and literal(a) == literal(b))
