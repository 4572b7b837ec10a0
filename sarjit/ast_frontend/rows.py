"""Lists that grow at run time, held as the leading rows of tensors."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array, Index, along, dimension, generate, is_static, scatter
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.graph import DType, Node
from sarjit.ast_frontend.objects import ListValue
from sarjit.ast_frontend.scalars import (
    Int,
    Number,
    Scalar,
    is_number,
    is_weak,
    node_of,
    same,
    sample,
    weaken,
)
from sarjit.ast_frontend.stage import call, stage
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
    """What each item of a list is: a number or an array, or a tuple or list of them.

    A long list is one field, with an axis for its items. Its `container` is what those are.
    """

    fields: tuple[Field, ...]
    container: "type | Item | None"

    @staticmethod
    def common(items: Sequence[Any]) -> "Item | None":
        containers, parts = zip(*map(_opened, items), strict=True)
        if len(set(containers)) > 1 or len(set(map(len, parts))) > 1 or not parts[0]:
            return None
        fields = []
        for column in zip(*parts, strict=True):
            if not all(map(_has_fixed_shape, column)):
                return None
            if doubt := next(filter(None, (getattr(v, "doubt", None) for v in column)), None):
                raise doubt
            shapes = {getattr(value, "shape", ()) for value in column}
            if len(shapes) > 1:
                return None
            dtype = np.result_type(*map(sample, column))
            fields.append(Field(dtype, shapes.pop(), all(map(is_weak, column))))
        return Item(tuple(fields), containers[0])


def _has_fixed_shape(value: Any) -> bool:
    return is_number(value) or (isinstance(value, Array) and is_static(value.shape))


def _opened(item: Any) -> tuple[type | Item | None, tuple[Any, ...]]:
    rows = item.value if isinstance(item, ListValue) else None
    if isinstance(rows, Rows) and rows.item.container is None:
        return rows.item, tuple(rows.columns())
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
            whole.readonly = "an item of a list that a loop has filled"
            columns.append(whole.view((self.count, *field.shape), [*map(along, range(whole.ndim))]))
        return columns

    def at(self, owner: ListValue, k: Int) -> Any:
        parts = tuple(
            weaken(column.load((k,))) if field.weak else column.row(k)
            for field, column in zip(self.item.fields, self.columns(), strict=True)
        )
        if self.item.container is None:
            return parts[0]
        if self.item.container is tuple:
            return parts
        if isinstance(self.item.container, Item):
            copy = ListValue(Rows(self.item.container, (parts[0].tensor(),), parts[0].shape[0]))
        else:
            copy = ListValue(parts)
        copy.aliases[owner] = ()
        return copy

    def resized(self, capacity: Int) -> "Rows":
        def moved(column: Array) -> Node:
            empty = generate((capacity, *column.shape[1:]), column.dtype, lambda _: 0).base.version
            return scatter(empty, column.shape, lambda i: (column.load(i), i), unique=True)

        return Rows(self.item, tuple(map(moved, self.columns())), self.count)

    def without(self, k: Int) -> "Rows":
        def closed_up(column: Array, tensor: Node) -> Node:
            moved = (self.count - 1 - k, *column.shape[1:])

            def write(i: Index) -> tuple[Number, Index]:
                return column.load((k + 1 + i[0], *i[1:])), (k + i[0], *i[1:])

            return scatter(tensor, moved, write, unique=True)

        return Rows(self.item, tuple(map(closed_up, self.columns(), self.tensors)), self.count - 1)

    def appended(self, owner: ListValue, item: Any) -> "Rows":
        """The list with one more item, for which there must be room."""
        return dataclasses.replace(self.replaced(owner, self.count, item), count=self.count + 1)

    def replaced(self, owner: ListValue, k: Int, item: Any) -> "Rows":
        with stage().graph.inside():
            fits = Item.common([self.at(owner, 0), item]) == self.item
        if not fits:
            raise NotStatic(
                "the items that a loop puts in a list must all have one type and shape",
                "Store into an array that is made before the loop.",
            )

        def stored(field: Field, tensor: Node, part: Any) -> Node:
            if not isinstance(part, Array):
                return scatter(tensor, (), lambda _: (part, (k,)), unique=True)
            part.base.aliases[owner] = ()
            return scatter(tensor, field.shape, lambda i: (part.load(i), (k, *i)), unique=True)

        if isinstance(item, ListValue):
            item.aliases[owner] = ()
        tensors = map(stored, self.item.fields, self.tensors, _opened(item)[1])
        return Rows(self.item, tuple(tensors), self.count)


class Growing(NotStatic):
    """A list must become rows before its paths part.

    `rate` is how many items the last path added. `capacity` is None unless the most is known.
    """

    def __init__(
        self, cell: ListValue, item: Item | None, rate: int = 0, capacity: int | None = None
    ) -> None:
        super().__init__(
            "the contents of a list depend on the path taken, and its items are not all alike",
            "Store into an array that is made beforehand.",
        )
        self.cell, self.item, self.rate, self.capacity = cell, item, rate, capacity

    def make_room(self) -> bool:
        """Turn the list into rows. False if that cannot help."""
        contents, item, self.item = self.cell.value, self.item, None
        is_rows = isinstance(contents, Rows)
        if item is None or (is_rows and isinstance(contents.capacity, Scalar)):
            return False
        length = contents.capacity if is_rows else len(contents)
        dynamic = is_rows or self.capacity is None
        room = Scalar(node_of(length + FIRST_CAPACITY), True) if dynamic else self.capacity
        rows = contents.resized(room) if is_rows else _as_rows(self.cell, item, room)
        stage().journal.set(self.cell, rows)
        return True


def _as_rows(cell: ListValue, item: Item, capacity: Int) -> Rows:
    if cell.value and item.container is None and not item.fields[0].shape:
        numbers = call("numpy.array", list(cell.value), item.fields[0].dtype)
        rows = Rows(item, (numbers.base.version,), numbers.size)
        return rows if same(capacity, numbers.size) else rows.resized(capacity)
    empty = [generate((capacity, *field.shape), field.dtype, lambda _: 0) for field in item.fields]
    rows = Rows(item, tuple(array.base.version for array in empty), 0)
    for existing in cell.value:
        rows = rows.appended(cell, existing)
    return rows


def require_one_form(cell: ListValue, values: Sequence[Any]) -> None:
    """Raise `Growing` unless the contents that a list has on several paths can be joined."""
    values = [value for value in values if value is not ANY]
    if len({value.form if isinstance(value, Rows) else len(value) for value in values}) > 1:
        rows = [value for value in values if isinstance(value, Rows)]
        if rows:
            counts = [value.count if isinstance(value, Rows) else len(value) for value in values]
            steady = is_static(counts) and len(set(counts)) == 1
            raise Growing(cell, rows[0].item, capacity=counts[0] if steady else None)
        item = Item.common([item for value in values for item in value])
        raise Growing(cell, item, max(len(values[-1]) - len(values[0]), 0))
