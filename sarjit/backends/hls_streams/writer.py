"""Writes MLIR in generic form, one operation at a time."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import Position
from sarjit.lowering.printer import attribute_text, location_text, type_text

# The property of arithmetic that cannot overflow, which C++ then writes with its own operators.
EXACT = "overflowFlags = #arith.overflow<nsw>"


@dataclasses.dataclass(frozen=True)
class Result:
    name: str
    type: str

    @property
    def element(self) -> str:
        """The type of a scalar, or of those in a word, an array or a stream."""
        return self.type.rstrip(">").rpartition("<")[2].rpartition("x")[2]


def _inherent(properties: str) -> str:
    return properties and f" <{{{properties}}}>"


class Writer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.position: Position | None = None
        self._numbers = itertools.count()

    def fresh(self, type: str) -> Result:
        return Result(f"%{next(self._numbers)}", type)

    def _ending(self, operands: Sequence[Result], type: str, hint: str = "") -> str:
        location = location_text(self.position)
        location = f'"{hint}"({location})' if hint else location
        return f": ({', '.join(each.type for each in operands)}) -> ({type}) loc({location})"

    def op(
        self, name: str, *operands: Result, type: str = "", properties: str = "", hint: str = ""
    ) -> Result:
        """Without a type, the op has no result. `hint` is a name for the result's variable."""
        result = self.fresh(type)
        head = f'{result.name} = "{name}"' if type else f'"{name}"'
        listed = ", ".join(each.name for each in operands)
        self.lines.append(
            f"{head}({listed}){_inherent(properties)} {self._ending(operands, type, hint)}"
        )
        return result

    @contextlib.contextmanager
    def region(
        self, name: str, *operands: Result, properties: str = "", attributes: str = ""
    ) -> Iterator[None]:
        """An op without results, around what is written meanwhile."""
        listed, ending = ", ".join(each.name for each in operands), self._ending(operands, "")
        self.lines.append(f'"{name}"({listed}){_inherent(properties)} ({{')
        yield
        self.lines.append(f"}}) {{{attributes}}} {ending}")

    @contextlib.contextmanager
    def when(self, condition: Result) -> Iterator[None]:
        with self.region("scf.if", condition):
            yield
            self.op("scf.yield")
            self.lines.append("}, {")

    @contextlib.contextmanager
    def repeat(self) -> Iterator[None]:
        """The body ends in the `scf.condition` on which it runs again."""
        with self.region("scf.while"):
            yield
            self.lines.append("}, {")
            self.op("scf.yield")

    @contextlib.contextmanager
    def count(self, end: Result) -> Iterator[Result]:
        with self.region("scf.for", self.index(0), end, self.index(1)):
            counter = self.fresh("i64")
            self.lines.append(f"^bb0({counter.name}: i64):")
            yield counter
            self.op("scf.yield")

    def constant(self, number: Any) -> Result:
        properties = f"value = {attribute_text(number)}"
        return self.op("arith.constant", type=type_text(number.dtype), properties=properties)

    def index(self, number: int) -> Result:
        return self.constant(np.int64(number))

    def logic(self, operation: str, a: Result, b: Result) -> Result:
        return self.op(f"arith.{operation}i", a, b, type="i1")

    def negate(self, a: Result) -> Result:
        return self.logic("xor", a, self.constant(np.True_))

    def convert(self, a: Result, type: str, signed: bool = True) -> Result:
        """Between integer types."""
        if a.type == type:
            return a
        widens = int(a.type[1:]) < int(type[1:])
        extension = "arith.extsi" if signed and a.type != "i1" else "arith.extui"
        return self.op(extension if widens else "arith.trunci", a, type=type)

    def buffer(self, name: str, storage: str, initial: np.ndarray[Any, Any]) -> Result:
        element = type_text(initial.dtype)
        shaped = "".join(f"{size}x" for size in initial.shape) + element
        numbers = ", ".join(attribute_text(each).partition(" : ")[0] for each in initial.flat)
        values = f"dense<{f'[{numbers}]' if initial.ndim else numbers}> : tensor<{shaped}>"
        properties = f'name = "{name}", storage = "{storage}", init = {values}'
        properties += ", persistent" * (storage != "rom")
        return self.op("hls.buffer", type=f"memref<{shaped}>", properties=properties)

    def load(self, source: Result, *index: Result, hint: str = "") -> Result:
        return self.op("sar.load", source, *index, type=source.element, hint=hint)

    def pack(self, parts: Sequence[Result]) -> Result:
        return self.op("hls.pack", *parts, type=f"tensor<{len(parts)}x{parts[0].type}>")

    def read(self, stream: Result, *condition: Result) -> Result:
        item = stream.type.removeprefix("!hls.stream<").removesuffix(">")
        return self.op("hls.read", stream, *condition, type=item)
