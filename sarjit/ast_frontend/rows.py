"""Lists that grow at run time, held as the leading rows of tensors."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array, dimension, either, generate, scatter
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.graph import DType, Node
from sarjit.ast_frontend.layouts import Layout, containers_in, learn_labels, taken_apart
from sarjit.ast_frontend.objects import ListValue, Series
from sarjit.ast_frontend.scalars import (
    INT64,
    MAX_COUNT,
    Int,
    Number,
    Scalar,
    assume,
    check,
    is_number,
    is_weak,
    node_of,
    same,
    sample,
    select,
    weaken,
)
from sarjit.ast_frontend.shapes import Index, along, is_static
from sarjit.ast_frontend.stage import call, stage
from sarjit.ast_frontend.state import ANY

# The room that a list of unknown length starts with. It doubles whenever it runs out.
FIRST_CAPACITY = 16
_READONLY = "an item of a list that a loop has filled"


@dataclasses.dataclass(frozen=True)
class Field:
    dtype: DType
    shape: tuple[Any, ...]  # starts with None in `Ragged` rows
    weak: bool


@dataclasses.dataclass(frozen=True)
class Item:
    """What each item of a list is: a number or an array, or a `Layout` of them.

    A long list is one field, with an axis for its items. Its `container` is what those are.
    """

    fields: tuple[Field, ...]
    container: "Layout | Item | None"

    @property
    def are_weak(self) -> bool | None:
        """Whether the numbers are all Python's own, or None if there are arrays among them."""
        if isinstance(self.container, Item):
            return self.container.are_weak
        return None if any(f.shape for f in self.fields) else all(f.weak for f in self.fields)

    @staticmethod
    def common(items: Sequence[Any]) -> "Item | None":
        containers, parts = zip(*map(_opened, items), strict=True)
        if len(set(containers)) > 1:
            strings = [each.strings for each in containers if isinstance(each, Layout)]
            learn_labels(s for each in strings for s in each if not all(s in o for o in strings))
        learn_labels(item for item in items if isinstance(item, str))
        if len(set(containers)) > 1 or len(set(map(len, parts))) > 1 or not parts[0]:
            return None
        if containers[0] is None and (ragged := _ragged_item(items)):
            return ragged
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


def _ragged_item(items: Sequence[Any]) -> Item | None:
    """For arrays that are alike but for their lengths, if those do differ."""
    if stage().lessons.unrolls_ragged or not all(isinstance(a, Array) and a.ndim for a in items):
        return None
    if not all(is_static(a.shape[1:]) and not a.doubt for a in items):
        return None
    lengths = [a.shape[0] for a in items]
    fields = {Field(a.dtype, (None, *a.shape[1:]), False) for a in items}
    are_ragged = len(fields) == 1 and not (is_static(lengths) and len(set(lengths)) == 1)
    return Item(tuple(fields), None) if are_ragged else None


def _has_fixed_shape(value: Any) -> bool:
    return is_number(value) or (isinstance(value, Array) and is_static(value.shape))


def _opened(item: Any) -> tuple[Layout | Item | None, tuple[Any, ...]]:
    rows = item.value if isinstance(item, ListValue) else None
    if isinstance(rows, Rows) and rows.item.container is None:
        return rows.item, tuple(rows.columns())
    return taken_apart(item)


@dataclasses.dataclass(frozen=True, eq=False)
class Rows:
    item: Item
    tensors: tuple[Node, ...]  # one for each field
    count: Int
    first: Int = 0  # the rows before this one have been popped, as from a queue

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
            whole.readonly = _READONLY
            walks = [along(0, self.first), *map(along, range(1, whole.ndim))]
            columns.append(whole.view((self.count, *field.shape), walks))
        return columns

    def at(self, owner: ListValue, k: Int) -> Any:
        parts = tuple(
            weaken(column.load((k,))) if field.weak else column.row(k)
            for field, column in zip(self.item.fields, self.columns(), strict=True)
        )
        if self.item.container is None:
            return parts[0]
        if isinstance(self.item.container, Item):
            copy = ListValue(Rows(self.item.container, (parts[0].tensor(),), parts[0].shape[0]))
        else:
            copy = self.item.container.filled(parts)
        _link(copy, owner)
        return copy

    def resized(self, capacity: Int) -> "Rows":
        return Rows(self.item, tuple(_moved(each, capacity) for each in self.columns()), self.count)

    def grown(self) -> "Rows":
        if not isinstance(self.capacity, Scalar):
            return self.resized(2 * self.capacity + 1)
        return self.resized(Scalar(node_of(2 * self.count + FIRST_CAPACITY), True))

    def without(self, k: Int) -> "Rows":
        if same(k, 0) and isinstance(self.capacity, Scalar):
            return dataclasses.replace(self, count=self.count - 1, first=self.first + 1)

        def closed_up(column: Array, tensor: Node) -> Node:
            moved = (self.count - 1 - k, *column.shape[1:])

            def write(i: Index) -> tuple[Number, Index]:
                return column.load((k + 1 + i[0], *i[1:])), (self.first + k + i[0], *i[1:])

            return scatter(tensor, moved, write, unique=True)

        tensors = map(closed_up, self.columns(), self.tensors)
        return Rows(self.item, tuple(tensors), self.count - 1, self.first)

    def appended(self, owner: ListValue, item: Any) -> "Rows":
        """The list with one more item, for which there must be room."""
        return dataclasses.replace(self.replaced(owner, self.count, item), count=self.count + 1)

    def replaced(self, owner: ListValue, k: Int, item: Any) -> "Rows":
        with stage().graph.inside():
            fits = Item.common([self.at(owner, 0), item]) == self.item
        if not fits:
            raise _unlike_items()
        k = self.first + k

        def stored(field: Field, tensor: Node, part: Any) -> Node:
            if not isinstance(part, Array):
                return scatter(tensor, (), lambda _: (part, (k,)), unique=True)
            part.base.aliases[owner] = ()
            return scatter(tensor, field.shape, lambda i: (part.load(i), (k, *i)), unique=True)

        _link(item, owner)
        tensors = map(stored, self.item.fields, self.tensors, _opened(item)[1])
        return Rows(self.item, tuple(tensors), self.count, self.first)


def _link(item: Any, owner: ListValue) -> None:
    """The rows hold a copy, which a change to the item would outdate."""
    for container in containers_in(item):
        container.aliases[owner] = owner.members[container] = ()


def _moved(rows: Array, capacity: Int) -> Node:
    empty = generate((capacity, *rows.shape[1:]), rows.dtype, lambda _: 0).base.version
    return scatter(empty, rows.shape, lambda i: (rows.load(i), i), unique=True)


def _unlike_items() -> NotStatic:
    return NotStatic(
        "the items that a loop or a branch puts in a list must all have one type and shape",
        "Store into an array that is made before the loop.",
    )


class Ragged(Rows):
    """Arrays of differing lengths. The tensors are where each one ends, and all of them joined."""

    @staticmethod
    def empty(item: Item, capacity: Int) -> "Ragged":
        stage().has_ragged = True
        (field,), room = item.fields, Scalar(node_of(FIRST_CAPACITY), True)
        ends = generate((capacity,), INT64, lambda _: 0)
        pool = generate((room, *field.shape[1:]), field.dtype, lambda _: 0)
        return Ragged(item, (ends.base.version, pool.base.version), 0)

    @property
    def ends(self) -> Array:
        return Array.of(self.tensors[0], (self.capacity,)).view((self.count,), [along(0)])

    def joined(self) -> Array:
        return self._stretch(0, self._start(self.count))

    def columns(self) -> list[Array]:
        """NumPy, too, stacks them only if their lengths turn out equal."""
        length, joined = select(self.count > 0, self._start(1), 0), self.joined()
        steps = call("numpy.arange", 1, self.count + 1) * length
        even = call("numpy.all", self.ends == steps)
        check(even, ValueError, "all the arrays must have the same shape")
        return [
            generate(
                (self.count, assume(length, 0, MAX_COUNT), *joined.shape[1:]),
                joined.dtype,
                lambda i: joined.load((i[0] * length + i[1], *i[2:])),
            )
        ]

    def at(self, owner: ListValue, k: Int) -> Any:
        start = self._start(k)
        return self._stretch(start, assume(self._start(k + 1) - start, 0, MAX_COUNT))

    def resized(self, capacity: Int) -> Rows:
        return Ragged(self.item, (_moved(self.ends, capacity), self.tensors[1]), self.count)

    def without(self, k: Int) -> Rows:
        raise _unlike_items()

    def replaced(self, owner: ListValue, k: Int, item: Any) -> Rows:
        raise _unlike_items()

    def appended(self, owner: ListValue, item: Any) -> Rows:
        joined = self.joined()
        if not _continues(joined, item):
            raise _unlike_items()
        item.base.aliases[owner] = ()
        start = joined.shape[0]
        end = start + item.shape[0]
        pool = either(
            end > dimension(self.tensors[1], 0),
            lambda: _moved(joined, Scalar(node_of(2 * end), True)),
            lambda: self.tensors[1],
        )
        pool = scatter(
            pool, item.shape, lambda i: (item.load(i), (start + i[0], *i[1:])), unique=True
        )
        ends = scatter(self.tensors[0], (), lambda _: (end, (self.count,)), unique=True)
        return Ragged(self.item, (ends, pool), self.count + 1)

    def _start(self, k: Int) -> Int:
        before = self.ends.load((select(k > 0, k - 1, 0),))
        return assume(weaken(select(k > 0, before, 0)), 0, MAX_COUNT)

    def _stretch(self, start: Int, length: Int) -> Array:
        rest = self.item.fields[0].shape[1:]
        pool = Array.of(self.tensors[1], (dimension(self.tensors[1], 0), *rest))
        pool.readonly = _READONLY
        return pool.view((length, *rest), [along(0, start), *map(along, range(1, pool.ndim))])


def _continues(joined: Array, item: Any) -> bool:
    if not isinstance(item, Array) or not item.ndim or item.doubt or not is_static(item.shape[1:]):
        return False
    return item.dtype == joined.dtype and item.shape[1:] == joined.shape[1:]


def already_joined(name: str, arguments: tuple[Any, ...], axis: Any) -> tuple[Any, ...]:
    """The arguments of a library function, with ragged rows in one piece if it would join them."""
    is_join = name in ("numpy.concatenate", "numpy.hstack", "numpy.vstack")
    if is_join and arguments and isinstance(arguments[0], Series) and arguments[0].exported:
        arguments = call("builtins.list", arguments[0]), *arguments[1:]
    rows = arguments[0].value if arguments and isinstance(arguments[0], ListValue) else None
    if not isinstance(rows, Ragged):
        return arguments
    ndim, axis = len(rows.item.fields[0].shape), arguments[1] if len(arguments) > 1 else axis
    joins = {"numpy.hstack": ndim == 1, "numpy.vstack": ndim > 1}.get(name)
    if not (joins or (name == "numpy.concatenate" and axis in (0, -ndim, None))):
        return arguments
    check(rows.count > 0, ValueError, "need at least one array to concatenate")
    return (rows.joined(),), *arguments[1:]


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
    if None in item.fields[0].shape:
        rows = Ragged.empty(item, capacity)
    else:
        empty = (generate((capacity, *f.shape), f.dtype, lambda _: 0) for f in item.fields)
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
