"""Source text that rebuilds a kernel's values on the host, for results, messages and `print`."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.generators import Generator
from sarjit.ast_frontend.graph import Node
from sarjit.ast_frontend.host import is_plain, literal
from sarjit.ast_frontend.objects import (
    Container,
    Deferred,
    DictValue,
    Either,
    Extension,
    HostObject,
    ListValue,
    Maybe,
    NamedIterator,
    Reading,
    Record,
    Series,
    describe,
)
from sarjit.ast_frontend.protocols import items
from sarjit.ast_frontend.rows import Item, Ragged, Rows
from sarjit.ast_frontend.scalars import (
    FLOAT64,
    INT64,
    PYTHON_TYPES,
    Scalar,
    cast,
    emit,
    fail_unless,
    node_of,
)
from sarjit.ast_frontend.setup import host_of
from sarjit.ast_frontend.stage import PathEnds, stage


class Exporter:
    """Spells out containers and constants. A subclass says how scalars and arrays travel."""

    def scalar(self, value: Scalar) -> str:
        raise NotImplementedError

    def array(self, value: Array) -> str:
        raise NotImplementedError

    def text(self, value: Any) -> str:
        name = stage().host.name
        if isinstance(value, Container):
            value = value.remade() or value
        if isinstance(value, Scalar):
            return self.scalar(value)
        if isinstance(value, Array):
            return self.array(value)
        if is_plain(value):
            return literal(value)
        if isinstance(value, tuple):
            return "(" + "".join(f"{self.text(item)}, " for item in value) + ")"
        if isinstance(value, slice):
            return f"slice{self.text((value.start, value.stop, value.step))}"
        if isinstance(value, Generator):
            raise CompileError("a generator cannot leave the kernel", "Return a list of it.")
        if isinstance(value, NamedIterator):
            return self.text(value.opened(uses_up=False))
        if isinstance(value, Extension) and value.exported:
            return self.text(value.exported)
        if isinstance(value, ListValue | Series):
            contents = value.contents if isinstance(value, ListValue) else tuple(items(value))
            if isinstance(contents, Rows):
                return self._rows(contents)
            return f"list({self.text(contents)})"
        if isinstance(value, DictValue):
            fields = f"dict({self.text(tuple(value.contents.items()))})"
            if isinstance(value, Record):
                return f"instance({name(value.kind)}, {fields})"
            return fields
        if isinstance(value, Maybe):
            return f"({self.text(value.value)} if {self.text(value.present)} else None)"
        if isinstance(value, Either):
            options = (
                f"{self.text(each)} if {self.text(flag)} else " for flag, each in value.options
            )
            return f"({''.join(options)}None)"
        if isinstance(value, Reading):
            return value.text()
        if isinstance(value, Deferred):
            return "(" + value.template.format(*map(self.text, value.operands)) + ")"
        host = value.host if isinstance(value, HostObject) else host_of(value)
        if host is None:
            raise CompileError(f"{describe(value)} cannot leave the kernel", "Return its data.")
        return name(host)

    def _rows(self, rows: Rows) -> str:
        if isinstance(rows, Ragged):
            joined, ends = self.array(rows.joined().copy()), self.array(rows.ends.copy())
            return f"np.split({joined}, {ends})[:-1]"
        columns = [
            f"{self.array(column.copy())}{'.tolist()' if field.weak else ''}"
            for field, column in zip(rows.item.fields, rows.columns(), strict=True)
        ]
        if rows.item.container is None:
            return f"list({columns[0]})"
        if isinstance(rows.item.container, Item):
            weak = rows.item.container.fields[0].weak
            return f"{columns[0]}.tolist()" if weak else f"list(map(list, {columns[0]}))"
        fields = [f"f{k}" for k in range(len(columns))]
        each = rows.item.container.filled(Deferred(name, ()) for name in fields)
        return f"[{self.text(each)} for {', '.join(fields)}, in zip({', '.join(columns)})]"


class Slots(Exporter):
    """Values in the 8-byte slots `s` of a callback or of a failed check."""

    def __init__(self) -> None:
        self.operands: list[Node] = []
        self.count = 0

    def _take(self, node: Node, slots: int = 1) -> int:
        self.operands.append(node)
        self.count += slots
        return self.count - slots

    def scalar(self, value: Scalar) -> str:
        dtype = value.dtype
        if dtype.kind == "c":
            text = f"complex({self.text(value.real)}, {self.text(value.imag)})"
        elif dtype.kind == "f":
            bits = emit("arith.bitcast", cast(value, FLOAT64), dtype=INT64)
            text = f"float_of(s[{self._take(bits.node)}])"
        else:
            text = f"s[{self._take(node_of(cast(value, INT64)))}]"
            text += " % 2**64" if dtype == np.uint64 else ""
        kind = PYTHON_TYPES[dtype.kind].__name__ if value.weak else f"np.{dtype.name}"
        return f"{kind}({text})"

    def array(self, value: Array) -> str:
        first = self._take(value.tensor(), 1 + value.ndim)
        return f"received(s, {first}, {value.dtype.name!r}, {value.ndim}, keep)"

    def send(self, action: str) -> None:
        """Evaluate `action` on the host when the kernel gets here."""
        current = stage()
        current.graph.add("sar.callback", self.operands, id=len(current.callbacks))
        current.callbacks.append(action)


def _kind_of(exception: Any) -> Any:
    """The class of an exception that is made by calling it."""
    kind = exception.operands[0] if isinstance(exception, Deferred) else None
    kind = kind.example if isinstance(kind, HostObject) else kind
    is_named = isinstance(kind, type) and "<locals>" not in kind.__qualname__
    return kind if is_named else None


def throw(exception: Any, *cause: Any) -> PathEnds:
    """Fail the call with an exception, and give what the interpreter raises to end this path."""
    slots = Slots()
    text = slots.text(Deferred("caused({}, {})", (exception, *cause)) if cause else exception)
    if len(slots.operands) <= 2 and all(node.type == INT64 for node in slots.operands):
        fail_unless(False, text, *map(Scalar, slots.operands), kind=_kind_of(exception))
    else:
        slots.send(f"throw(noted({text}, {str(stage().graph.position)!a}))")
    return PathEnds()
