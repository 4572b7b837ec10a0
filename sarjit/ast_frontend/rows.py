"""Lists that grow at run time, held as the leading rows of tensors."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array, along, dimension, generate, is_static, scatter
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.graph import DType, Node
from sarjit.ast_frontend.objects import ListValue
from sarjit.ast_frontend.scalars import (
    Int,
    Scalar,
    is_number,
    is_weak,
    node_of,
    sample,
    weaken,
)
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import ANY

# The room that a list of unknown length starts with. It doubles whenever it runs out.
FIRST_CAPACITY = 16


@dataclasses.dataclass(frozen=True)
class Field:
    dtype: DType
    shape: tuple[int, ...]
    weak: bool


@dataclasses.dataclass(frozen=True)
class Item:
    """What each item of a list is: a number or an array, or a tuple or list of them."""

    fields: tuple[Field, ...]
    container: type | None

    @staticmethod
    def common(items: Sequence[Any]) -> "Item | None":
        containers, parts = zip(*map(_opened, items), strict=True)
        if len(set(containers)) > 1 or len(set(map(len, parts))) > 1 or not parts[0]:
            return None
        fields = []
        for column in zip(*parts, strict=True):
            if not all(
                is_number(v) or (isinstance(v, Array) and is_static(v.shape)) for v in column
            ):
                return None
            if doubt := next(filter(None, (getattr(v, "doubt", None) for v in column)), None):
                raise doubt
            shapes = {getattr(value, "shape", ()) for value in column}
            if len(shapes) > 1:
                return None
            dtype = np.result_type(*map(sample, column))
            fields.append(Field(dtype, shapes.pop(), all(map(is_weak, column))))
        return Item(tuple(fields), containers[0])


def _opened(item: Any) -> tuple[type | None, tuple[Any, ...]]:
    if isinstance(item, ListValue) and isinstance(item.value, tuple):
        return list, item.value
    return (tuple, item) if isinstance(item, tuple) else (None, (item,))


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    item: Item
    tensors: tuple[Node, ...]  # one for each field
    count: Int

    @property
    def form(self) -> Any:
        return self.item, self.tensors[0].type

    @property
    def capacity(self) -> Int:
        capacity = self.tensors[0].type.shape[0]
        return dimension(self.tensors[0], 0) if capacity is None else capacity

    def columns(self) -> list[Array]:
        """Each field of all the items, stacked."""
        columns = []
        for field, tensor in zip(self.item.fields, self.tensors, strict=True):
            whole = Array.of(tensor, (self.capacity, *field.shape))
            whole.readonly = True
            columns.append(whole.view((self.count, *field.shape), [*map(along, range(whole.ndim))]))
        return columns

    def at(self, k: Int) -> Any:
        parts = tuple(
            weaken(column.load((k,))) if field.weak else column.row(k)
            for field, column in zip(self.item.fields, self.columns(), strict=True)
        )
        if self.item.container is None:
            return parts[0]
        return parts if self.item.container is tuple else ListValue(parts)

    def resized(self, capacity: Int) -> "Rows":
        def moved(column: Array) -> Node:
            empty = generate((capacity, *column.shape[1:]), column.dtype, lambda _: 0).base.version
            return scatter(empty, column.shape, lambda i: (column.load(i), i), unique=True)

        return Rows(self.item, tuple(map(moved, self.columns())), self.count)

    def appended(self, owner: ListValue, item: Any) -> "Rows":
        """The list with one more item, for which there must be room."""
        with stage().graph.inside():
            fits = Item.common([self.at(0), item]) == self.item
        if not fits:
            raise NotStatic(
                "the items that a loop appends to a list must all have one type and shape",
                "Store into an array that is made before the loop.",
            )
        tensors = []
        for field, tensor, part in zip(
            self.item.fields, self.tensors, _opened(item)[1], strict=True
        ):
            if isinstance(part, Array):
                part.base.aliases[owner] = ()

            def write(index: Any, part: Any = part) -> Any:
                return part.load(index) if isinstance(part, Array) else part, (self.count, *index)

            tensors.append(scatter(tensor, field.shape, write, unique=True))
        return Rows(self.item, tuple(tensors), self.count + 1)


class Growing(NotStatic):
    """A list's length depends on the path. `rate` is how many items the last path added."""

    def __init__(self, cell: ListValue, item: Item | None, rate: int = 0) -> None:
        super().__init__(
            "the length of a list depends on the path taken, and its items are not all alike",
            "Store into an array that is made beforehand.",
        )
        self.cell, self.item, self.rate = cell, item, rate

    def make_room(self, capacity: int | None = None) -> bool:
        """Turn the list into rows, of a dynamic capacity by default. False if that cannot help."""
        contents, item, self.item = self.cell.value, self.item, None
        if item is None or (isinstance(contents, Rows) and isinstance(contents.capacity, Scalar)):
            return False
        length = contents.capacity if isinstance(contents, Rows) else len(contents)
        room = Scalar(node_of(length + FIRST_CAPACITY), True) if capacity is None else capacity
        if isinstance(contents, Rows):
            rows = contents.resized(room)
        else:
            empty = [generate((room, *f.shape), f.dtype, lambda _: 0) for f in item.fields]
            rows = Rows(item, tuple(array.base.version for array in empty), 0)
            for existing in contents:
                rows = rows.appended(self.cell, existing)
        stage().journal.set(self.cell, rows)
        return True


def require_one_form(cell: ListValue, values: Sequence[Any]) -> None:
    """Raise `Growing` unless the contents that a list has on several paths can be joined."""
    values = [value for value in values if value is not ANY]
    if len({value.form if isinstance(value, Rows) else len(value) for value in values}) > 1:
        rows = [value for value in values if isinstance(value, Rows)]
        if rows:
            raise Growing(cell, rows[0].item)
        item = Item.common([item for value in values for item in value])
        raise Growing(cell, item, max(len(values[-1]) - len(values[0]), 0))
