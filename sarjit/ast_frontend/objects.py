"""The values of a kernel other than numbers and arrays.

Tuples, strings, slices and library objects such as `np.sin` stand for themselves.
"""

import dataclasses
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any, Self

from sarjit.ast_frontend.arrays import Stale
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.scalars import Int, Number, check
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import UNBOUND, Cell, now


class Container(Cell):
    """A list, dict or object made in the kernel. Its contents are replaced, never changed."""

    def __init__(self, contents: Any) -> None:
        super().__init__(contents)
        # What a change outdates: the copies that joins and rows have made, and their originals.
        self.aliases: dict[Container, tuple[()]] = {}

    @property
    def contents(self) -> Any:
        if isinstance(self.value, Stale):
            raise self.value.error()
        return self.value

    def replace(self, contents: Any) -> None:
        stage().journal.apply({**dict.fromkeys(self.aliases, Stale(())), self: contents})

    def standing_for(self, originals: Iterable["Container"]) -> Self:
        for alias in [each for original in originals for each in (original, *original.aliases)]:
            self.aliases[alias] = alias.aliases[self] = ()
        return self


class ListValue(Container):
    """Its contents are a tuple, or `Rows` once a loop has filled it."""


class DictValue(Container):
    def store(self, key: Any, value: Any) -> None:
        self.replace({**self.contents, key: value})


class Record(DictValue):
    """An instance, made in the kernel, of a user's class. Its contents are the attributes."""

    def __init__(self, kind: HostValue, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.kind = kind
        self.is_tuple = issubclass(stage().host.example(kind), tuple)


@dataclasses.dataclass(frozen=True, eq=False)
class HostObject:
    """An object of the caller's, whose items and attributes are read as they are needed."""

    host: HostValue

    @property
    def example(self) -> Any:
        return stage().host.example(self.host)


@dataclasses.dataclass(frozen=True, eq=False)
class Maybe:
    """A value on some paths, and None or unbound on the others."""

    value: Any
    present: Number
    absent: Any


def definite(value: Any, name: str = "") -> Any:
    """The value itself, failing the call on any path where there is none."""
    while isinstance(value, Maybe):
        if value.absent is UNBOUND:
            check(value.present, UnboundLocalError, f"local variable {name!r} has no value")
            return value.value
        check(value.present, TypeError, "a value is None where one is needed")
        value = value.value
    return value


@dataclasses.dataclass(frozen=True, eq=False)
class Deferred:
    """A string or an exception, which Python builds from run-time values when it is needed."""

    template: str
    operands: tuple[Any, ...]


class Extension:
    """An object that a declaration returns. A kernel reads its attributes, and may call it."""

    def __init__(self) -> None:
        self.birth = now()


class Method(Extension):
    def __init__(self, function: Any, instance: Any) -> None:
        super().__init__()
        self.function = function
        self.instance = instance


class Series(Extension):
    """What a loop walks over. `item` takes a position in range, perhaps a run-time one."""

    def __init__(self, count: Int, item: Callable[[Int], Any], *, rolled: bool = True) -> None:
        super().__init__()
        self.count = count
        self.item = item
        self.rolled = rolled  # whether it suits a run-time loop, as a range does and a tuple not


def is_written(function: Any) -> bool:
    """Whether a method is written in Python, and neither built in nor generated."""
    if not isinstance(function, FunctionType):
        return False
    # A generated method is compiled outside its class, and named after it only later.
    return function.__code__.co_qualname == function.__qualname__ or hasattr(
        function, "__wrapped__"
    )


def describe(value: Any) -> str:
    """The kind of a value, in the user's terms."""
    if isinstance(value, HostObject):
        return f"a {type(value.example).__name__}"
    if isinstance(value, Record):
        return f"a {stage().host.example(value.kind).__name__}"
    names = {
        "Array": "an array",
        "Scalar": "a number",
        "ListValue": "a list",
        "DictValue": "a dict",
        "Closure": "a function",
        "Deferred": "a string",
        "Series": "an iterator",
        "NoneType": "None",
    }
    return names.get(type(value).__name__, f"a {type(value).__name__}")


def cannot_change(value: HostObject) -> CompileError:
    return CompileError(
        f"a kernel cannot change {describe(value)} that it did not make",
        "Return the new value, or store into an array that the object holds.",
    )
