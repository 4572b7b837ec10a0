"""Takes nested tuples, lists, dicts, objects and slices apart into their numbers and arrays."""

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

from sarjit.ast_frontend.objects import Container, DictValue, Record

# What stands for itself in a layout, and so has to be the same in each value that has the layout.
Constant = str | None


@dataclasses.dataclass(frozen=True)
class Leaf:
    """The place of a number or an array."""

    def filled(self, leaves: Iterator[Any]) -> Any:
        return next(leaves)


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

    def filled(self, leaves: Iterable[Any]) -> Any:
        rest = iter(leaves)
        values = tuple(p if isinstance(p, Constant) else p.filled(rest) for p in self.parts)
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
    if (inside := _inside(value)) is None:
        return None, (value,)
    parts: list[Layout | Leaf | Constant] = []
    leaves: list[Any] = []
    for each in inside:
        layout, held = (each, ()) if isinstance(each, Constant) else taken_apart(each)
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
