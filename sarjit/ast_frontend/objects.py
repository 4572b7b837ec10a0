"""The values of a kernel other than numbers and arrays.

Tuples, strings, slices and library objects such as `np.sin` stand for themselves.
"""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any, Self

from sarjit.ast_frontend.arrays import Stale
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.graph import Op
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.scalars import (
    Int,
    Number,
    bounds,
    check,
    refuse_unless,
)
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import UNBOUND, Cell, now


class Container(Cell):
    """A list, dict or object made in the kernel. Its contents are replaced, never changed."""

    python_type: type
    variety: Any = None  # what two of one class must share to be joined, such as a deque's limit

    def __init__(self, contents: Any) -> None:
        super().__init__(contents)
        # What a change outdates: the copies that joins and rows have made, and their originals.
        self.aliases: dict[Container, tuple[()]] = {}
        # What has gone into its rows or come out of them. Any two of these may be one object.
        self.members: dict[Container, tuple[()]] = {}

    @property
    def contents(self) -> Any:
        if isinstance(self.value, Stale):
            error = self.value.error()
            if self.members:
                error.remedy = "Replace the list's item whole, or keep each field in an array."
            raise error
        return self.value

    def replace(self, contents: Any) -> None:
        owners = [alias for alias in self.aliases if alias.members]
        outdated = [*self.aliases, *(each for o in owners for each in (*o.members, *o.aliases))]
        stage().journal.apply({**dict.fromkeys(outdated, Stale(())), self: contents})

    def holding(self, contents: Any) -> Self:
        """A new one of the same kind."""
        made = copy.copy(self)
        Container.__init__(made, contents)
        return made

    def remade(self) -> "Deferred | None":
        """How the host makes it, if it is more than a list or a dict."""
        return None

    def standing_for(self, originals: Iterable["Container"]) -> Self:
        for alias in [each for original in originals for each in (original, *original.aliases)]:
            self.aliases[alias] = alias.aliases[self] = ()
        return self


class ListValue(Container):
    """Its contents are a tuple, or `Rows` once a loop has filled it."""

    python_type: type = list
    is_iterator = False  # it stands for a generator


@dataclasses.dataclass(frozen=True, eq=False)
class Unread:
    """An entry of the caller's, on whose type and shape nothing depends until it is read."""

    read: Callable[[], Any]


def read_entry(value: Any) -> Any:
    return value.read() if isinstance(value, Unread) else value


class DictValue(Container):
    python_type: type = dict

    @property
    def held(self) -> Any:
        """The contents, some of which may be `Unread`."""
        return super().contents

    @property
    def contents(self) -> Any:
        return {key: read_entry(value) for key, value in self.held.items()}

    def entry(self, key: Any) -> Any:
        return read_entry(self.held[key])

    def store(self, key: Any, value: Any) -> None:
        self.replace({**self.held, key: value})


class Record(DictValue):
    """An instance, made in the kernel, of a user's class. Its contents are the attributes."""

    is_keyed = False  # a subscript reads them too

    def __init__(self, kind: HostValue, fields: dict[str, Any]) -> None:
        super().__init__(fields)
        self.kind, self.variety = kind, kind.key
        self.is_tuple = issubclass(stage().host.example(kind), tuple)


@dataclasses.dataclass(frozen=True, eq=False)
class HostObject:
    """An object of the caller's, whose items and attributes are read as they are needed."""

    host: HostValue

    @property
    def example(self) -> Any:
        return stage().host.example(self.host)


class Member(HostObject):
    """A member of an enum, which is a constant of the compiled kernel and so can be a key."""

    def __eq__(self, other: object) -> bool:
        return bool(self.example == (other.example if isinstance(other, Member) else other))

    def __hash__(self) -> int:
        return hash(self.example)

    def __repr__(self) -> str:
        return repr(self.example)


@dataclasses.dataclass(frozen=True, eq=False)
class Maybe:
    """A value on some paths, and None or unbound on the others."""

    value: Any
    present: Number
    absent: Any


@dataclasses.dataclass(frozen=True, eq=False)
class Either:
    """Values of unlike types, each with a boolean. Just one of the booleans holds."""

    options: tuple[tuple[Number, Any], ...]

    def chosen(self) -> Any:
        possible = [(flag, value) for flag, value in self.options if bounds(flag)[1]]
        for flag, value in possible:
            if len(possible) == 1 or bounds(flag)[0]:
                return value
        raise Undecided(possible[0][0], [value for _, value in possible])


def options_of(value: Any) -> tuple[tuple[Number, Any], ...]:
    """What a value may be, each with the boolean that says whether it is."""
    return value.options if isinstance(value, Either) else ((True, value),)


class Undecided(NotStatic):
    """Code needs one type of an `Either`, and is to be compiled for each truth of `flag`."""

    def __init__(self, flag: Number, values: list[Any]) -> None:
        shown = (repr(v) if isinstance(v, str | Member) else describe(v) for v in values)
        super().__init__(
            f"data decides whether this is {' or '.join(shown)}",
            "Give it the same type on every path, or let a number stand for each case.",
        )
        self.flag = flag


def definite(value: Any, name: str = "") -> Any:
    """The value itself, failing the call on any path where there is none."""
    while isinstance(value, Maybe | Either):
        if isinstance(value, Either):
            value = value.chosen()
            continue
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


class Timing(Deferred):
    """A reading of a clock, or arithmetic on some, which only Python ever sees."""


class Reading:
    """Where the host keeps a reading. The op that takes it has no effect until something asks."""

    def __init__(self, op: Op, slot: str) -> None:
        self.birth = now()
        self._op, self._name, self._slot = op, op.name, slot
        op.name = "unread"

    def text(self) -> str:
        self._op.name = self._name
        return self._slot


class Extension:
    """An object that a declaration returns. A kernel reads its attributes, and may call it."""

    exported: Deferred | None = None  # how the host makes the real thing

    def __init__(self) -> None:
        self.birth = now()

    def passed_to(self, function: str) -> Any:
        """What the declaration with this name gets in place of the object."""
        return self


class Method(Extension):
    def __init__(self, function: Any, instance: Any) -> None:
        super().__init__()
        self.function = function
        self.instance = instance


class Series(Extension):
    """What a loop walks over. `item` takes a position in range, perhaps a run-time one."""

    is_iterator = False  # as a `zip` is, and a `range` is not
    lists: tuple[ListValue, ...] = ()  # those whose ends Python would look for at each step

    def __init__(self, count: Int, item: Callable[[Int], Any], *, rolled: bool = True) -> None:
        super().__init__()
        self.count = count
        self.item = item
        self.rolled = rolled  # whether it suits a run-time loop, as a range does and a tuple not


class NamedIterator(Extension):
    """An iterator in a variable. A second walk would find it empty, or partly used."""

    def __init__(self, source: ListValue | Series, unused: Sequence[Cell] = ()) -> None:
        super().__init__()
        self.source = source
        # A flag for each iterator that this may be.
        self.unused = unused or [Cell(True)]

    def opened(self, *, uses_up: bool = True) -> ListValue | Series:
        refusal = "this iterator may have been used up already", "Make a list of it."
        for flag in self.unused:
            refuse_unless(flag.value, *refusal)
            stage().journal.set(flag, not uses_up)
        return self.source


class ViewValue(Extension):
    """The keys, the values or the items of a dict, which follow its changes."""

    def __init__(self, owner: Any, part: str, read: Callable[[Any], Iterable[Any]]) -> None:
        super().__init__()
        self.python_type: type = type(getattr({}, part)())
        self.exported = Deferred(f"{{}}.{part}()", (owner,))
        self._owner, self._read = owner, read

    @property
    def contents(self) -> tuple[Any, ...]:
        return tuple(self._read(self._owner))


def tracked(value: Any) -> Any:
    """A value that is about to get a name, by which an iterator could be walked twice."""
    is_iterator = isinstance(value, ListValue | Series) and value.is_iterator
    return NamedIterator(value) if is_iterator else value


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
        return _with_article(type(value.example))
    if isinstance(value, Record):
        return _with_article(stage().host.example(value.kind))
    if isinstance(value, Container | ViewValue):
        return _with_article(value.python_type)
    names = {
        "Array": "an array",
        "Scalar": "a number",
        "Closure": "a function",
        "Deferred": "a string",
        "Timing": "a time from a clock",
        "Series": "an iterator",
        "NamedIterator": "an iterator",
        "NoneType": "None",
    }
    return names.get(type(value).__name__, _with_article(type(value)))


def _with_article(kind: type) -> str:
    return f"{'an' if kind.__name__[0].lower() in 'aeio' else 'a'} {kind.__name__}"
