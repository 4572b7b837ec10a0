"""Source positions, and the errors that point at them."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import Any

# What NumPy and Python raise for a faulty program. Declarations raise them as they would.
PROGRAM_ERRORS = (
    *(ValueError, TypeError, LookupError, ArithmeticError),
    *(NameError, AttributeError, ImportError),
)


_OWN_CLASSES = re.compile(
    r"'(Array|Scalar|\w+Value|Record|HostObject|Maybe|Either|Deferred|Series"
    r"|NamedIterator|Generator|Missing)'|, not (Either|Maybe)$"
)


def is_program_error(error: BaseException) -> bool:
    """False for what names the compiler's own classes, which is no fault of the program's."""
    return isinstance(error, PROGRAM_ERRORS) and not _OWN_CLASSES.search(str(error))


@dataclasses.dataclass(frozen=True)
class Position:
    file: str
    line: int
    column: int  # in characters, from 0
    width: int
    text: str  # the whole line
    function: str
    caller: "Position | None" = None

    def chain(self) -> Iterator["Position"]:
        """This position, then each call that led to it."""
        position: Position | None = self
        while position:
            yield position
            position = position.caller

    def __str__(self) -> str:
        shown = self.text.strip()
        indent = len(self.text) - len(self.text.lstrip())
        caret = " " * (self.column - indent) + "^" * max(self.width, 1)
        place = f'  File "{self.file}", line {self.line}, in {self.function}'
        return f"{place}\n    {shown}\n    {caret}" if shown else place


class CompileError(Exception):
    """A function cannot be compiled.

    Where NumPy would refuse the program too, the error is also an instance of NumPy's exception.
    """

    def __init__(self, message: str, remedy: str = "", position: Position | None = None) -> None:
        Exception.__init__(self, message)
        self.message = message
        self.remedy = remedy
        self.position = position

    @property
    def filename(self) -> str | None:
        return self.position.file if self.position else None

    @property
    def lineno(self) -> int | None:
        return self.position.line if self.position else None

    def __str__(self) -> str:
        if self.position is None:
            lines = [self.message]
        else:
            lines = [f"{self.filename}:{self.lineno}: {self.message}"]
            lines += [str(position) for position in self.position.chain()][::-1]
        return "\n".join([*lines, self.remedy] if self.remedy else lines)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompileError, (self.message, self.remedy, self.position)


class NotStatic(CompileError):
    """A value or a type depends on the path taken. Unrolling or specialising may yet settle it."""


class Conflict(NotStatic):
    """A variable has one type on one path, and another on another."""

    variable = ""


class FaultyProgram(CompileError):
    """An operation that raises `kind` whenever it is reached."""

    kind: type[Exception]
    may_be_second = False  # data may fail an earlier check, with another exception

    @property
    def arguments(self) -> tuple[Any, ...]:
        """What makes a `kind` with this message. A KeyError quotes its own."""
        return (self.message.strip("'") if self.kind is KeyError else self.message,)

    def __reduce__(self) -> tuple[Any, ...]:
        return faulty_program, (self.kind, self.message, self.position)


def faulty_program(kind: Any, message: str, position: Position | None) -> FaultyProgram:
    return _faulty_type(kind)(message, position=position)


@functools.cache
def _faulty_type(kind: Any) -> type[FaultyProgram]:
    public = next(base for base in kind.__mro__ if not base.__module__.startswith("numpy._"))
    return type("CompileError", (FaultyProgram, public), {"kind": public, "__module__": "sarjit"})
