"""Takes nested tuples, lists, dicts, objects and slices apart into their numbers and arrays."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.objects import (
    Container,
    Deferred,
    DictValue,
    Either,
    Member,
    Record,
    options_of,
)
from sarjit.ast_frontend.scalars import Number, Scalar, select, weaken
from sarjit.ast_frontend.setup import host_of
from sarjit.ast_frontend.stage import Restart, stage

# What stands for itself in a layout, and so has to be the same in each value that has the layout.
Constant = str | None
# Code that reads a label from a list is compiled for each that there is.
MOST_LABELS = 32


@dataclasses.dataclass(frozen=True)
class Leaf:
    """The place of a number or an array."""

    def filled(self, leaves: Iterator[Any]) -> Any:
        return next(leaves)


@dataclasses.dataclass(frozen=True)
class Label(Leaf):
    """The place of a string or an enum that data chooses. A number stands for it."""

    def filled(self, leaves: Iterator[Any]) -> Any:
        code, labels = next(leaves), tuple(map(admit, stage().lessons.labels.values()))
        if isinstance(code, Deferred):
            return Deferred("{}[{}]", (labels, code))
        if not isinstance(code, Scalar):
            return labels[code]
        return Either(tuple((code == k, label) for k, label in enumerate(labels)))


def _key(label: str | Member) -> Any:
    return (type(label.example), label.example.name) if isinstance(label, Member) else label


def learn_labels(found: Iterable[str | Member]) -> None:
    """Start again with a number for each of these, unless it has one."""
    lessons = stage().lessons
    new = {_key(each): host_of(each) for each in found if _key(each) not in lessons.labels}
    if new and len(lessons.labels) + len(new) <= MOST_LABELS:
        lessons.labels |= {key: host for key, host in new.items() if host}
        lessons.mixed.add("a label")
        raise Restart


def _code(value: Any) -> Number | None:
    """The number that stands for a label, or None for any other value."""
    options = options_of(value)
    if not all(isinstance(each, str | Member) for _, each in options):
        return None
    if not isinstance(value, str):
        learn_labels(each for _, each in options)
    keys, code = list(stage().lessons.labels), None
    if all(_key(each) in keys for _, each in options):
        for flag, each in options:
            own = keys.index(_key(each))
            code = own if code is None else weaken(select(flag, own, code))
    return code


@dataclasses.dataclass(frozen=True)
class Layout:
    kind: Any
    keys: tuple[Any, ...] | None
    parts: tuple["Layout | Leaf | Constant", ...]
    model: Any = dataclasses.field(compare=False)  # some value that has this layout

    @property
    def is_sequence(self) -> bool:
        """Whether NumPy would take it for a row of numbers or arrays."""
        is_named = isinstance(self.model, Record) and self.model.is_tuple
        is_listed = self.keys is None and self.kind is not slice
        return (is_named or is_listed) and all(part == Leaf() for part in self.parts)

    @property
    def strings(self) -> list[str]:
        nested = (part.strings if isinstance(part, Layout) else [part] for part in self.parts)
        return [each for parts in nested for each in parts if isinstance(each, str)]

    def filled(self, leaves: Iterable[Any]) -> Any:
        rest = iter(leaves)
        values = tuple(p if isinstance(p, Constant) else p.filled(rest) for p in self.parts)
        if self.kind is Label:
            return values[0]
        if not isinstance(self.model, Container):
            return slice(*values) if self.kind is slice else values
        if self.keys is None:
            return self.model.holding(values)
        return self.model.holding(dict(zip(self.keys, values, strict=True)))


def _inside(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, Container):
        if isinstance(value, DictValue):
            return tuple(value.contents.values())
        value = value.value
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    return value if isinstance(value, tuple) else None


def taken_apart(value: Any) -> tuple[Layout | None, tuple[Any, ...]]:
    """The layout of a value, if it holds others, and its leaves in order."""
    if (code := _code(value)) is not None:
        return Layout(Label, None, (Label(),), None), (code,)
    if (inside := _inside(value)) is None:
        return None, (value,)
    parts: list[Layout | Leaf | Constant] = []
    leaves: list[Any] = []
    for each in inside:
        is_fixed = isinstance(each, Constant) and _code(each) is None
        layout, held = (each, ()) if is_fixed else taken_apart(each)
        parts.append(Leaf() if layout is None and held else layout)
        leaves += held
    kind = (type(value), value.variety) if isinstance(value, Container) else type(value)
    keys = tuple(value.held) if isinstance(value, DictValue) else None
    return Layout(kind, keys, tuple(parts), value), tuple(leaves)


def containers_in(value: Any) -> Iterator[Container]:
    if isinstance(value, Container):
        yield value
    for each in _inside(value) or ():
        yield from containers_in(each)
