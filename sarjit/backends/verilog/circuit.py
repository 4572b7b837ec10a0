"""A netlist of CIRCT operations, each of which belongs to one instance of a hierarchy.

A wire may be used in any instance. `modules.py` makes the ports that this calls for.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import TypeVar

from sarjit.ast_frontend.errors import Position
from sarjit.backends.verilog.widths import index_width, is_deep

CLOCK_TYPE = "!seq.clock"
ALIAS = "alias"
WORDS_IN_LINE = 4

T = TypeVar("T")


@dataclasses.dataclass(eq=False)
class Instance:
    name: str
    kind: str  # the name that its module should have
    parent: "Instance | None" = None
    comment: str = ""

    @functools.cached_property
    def lineage(self) -> tuple["Instance", ...]:
        return (*self.parent.lineage, self) if self.parent else (self,)


@dataclasses.dataclass(eq=False)
class Wire:
    """The result of `text`, in which {0}, {1}... are the operands and {r} is the result.

    {name} is the quoted name, {hint} an attribute that suggests it, and {loc} the position.
    """

    text: str
    operands: list["Wire"]
    width: int
    instance: Instance | None  # None for a constant, which every module makes for itself
    name: str = ""
    position: Position | None = None
    constant: int | None = None
    special_type: str = ""
    view: "tuple[Wire, int, int] | None" = None  # its low bits are these of another: first, count

    @property
    def type(self) -> str:
        return self.special_type or f"i{self.width}"


@functools.lru_cache(maxsize=4096)
def constant(number: int, width: int) -> Wire:
    number &= (1 << width) - 1
    text = f"{{r}} = hw.constant {number} : i{width} {{loc}}"
    return Wire(text, [], width, None, constant=number)


class Circuit:
    """New wires go to `instance`, and are given `position`."""

    def __init__(self, top: Instance) -> None:
        self.top = self.instance = top
        self.position: Position | None = None
        self.wires: list[Wire] = []
        self.inputs: list[Wire] = []
        self.outputs: dict[str, Wire] = {}
        self.clock = self.input("clk", 1)
        self.clock.special_type = CLOCK_TYPE
        self.reset = self.input("rst", 1)

    def input(self, name: str, width: int) -> Wire:
        self.inputs.append(Wire("", [], width, self.top, name))
        return self.inputs[-1]

    def add(self, text: str, operands: Sequence[Wire], width: int, name: str = "") -> Wire:
        self.wires.append(Wire(text, list(operands), width, self.instance, name, self.position))
        return self.wires[-1]

    def _expression(
        self, head: str, operands: Sequence[Wire], types: str, width: int, tail: str = ""
    ) -> Wire:
        places = ", ".join(f"{{{k}}}" for k in range(len(operands)))
        return self.add(
            f"{{r}} = {head} {places}{tail} {{hint}} : {types} {{loc}}", operands, width
        )

    def operate(self, operation: str, *operands: Wire) -> Wire:
        """An operation of `comb` whose operands are as wide as its result."""
        return self._expression(f"comb.{operation}", operands, operands[0].type, operands[0].width)

    def compare(self, predicate: str, a: Wire, b: Wire) -> Wire:
        return self._expression(f"comb.icmp {predicate}", (a, b), a.type, 1)

    def select(self, condition: Wire, a: Wire, b: Wire) -> Wire:
        return self._expression("comb.mux", (condition, a, b), a.type, a.width)

    def invert(self, a: Wire) -> Wire:
        if a.constant is not None:
            return constant(~a.constant, a.width)
        return self.operate("xor", a, constant(-1, a.width))

    def all(self, *bits: Wire) -> Wire:
        return self._logical("and", bits, neutral=1)

    def any(self, *bits: Wire) -> Wire:
        return self._logical("or", bits, neutral=0)

    def _logical(self, operation: str, bits: Sequence[Wire], neutral: int) -> Wire:
        bits = [bit for bit in bits if bit.constant != neutral] or [constant(neutral, 1)]
        return self.operate(operation, *bits) if len(bits) > 1 else bits[0]

    def join(self, parts: Sequence[Wire]) -> Wire:
        """The first part takes the lowest bits."""
        if len(parts) == 1:
            return parts[0]
        types = ", ".join(part.type for part in parts[::-1])
        whole = self._expression("comb.concat", parts[::-1], types, sum(p.width for p in parts))
        whole.view = parts[0], 0, parts[0].width
        return whole

    def slice(self, a: Wire, low: int, width: int) -> Wire:
        if width == a.width:
            return a
        if a.view and not a.name and low + width <= a.view[2]:
            return self.slice(a.view[0], a.view[1] + low, width)
        bits = self._expression(
            "comb.extract", [a], f"({a.type}) -> i{width}", width, f" from {low}"
        )
        bits.view = a, low, width
        return bits

    def resize(self, a: Wire, width: int, signed: bool = False) -> Wire:
        extra = width - a.width
        if extra <= 0:
            return self.slice(a, 0, width)
        if not signed:
            return self.join([a, constant(0, extra)])
        sign = self.slice(a, a.width - 1, 1)
        if extra > 1:
            sign = self._expression("comb.replicate", [sign], f"(i1) -> i{extra}", extra)
        return self.join([a, sign])

    def choose(self, index: Wire, choices: Sequence[Wire]) -> Wire:
        """The choice that `index` counts to."""
        if len(set(choices)) == 1:
            return choices[0]
        width = choices[0].width
        choices = _filled(choices, index)
        places = ", ".join(f"{{{k}}}" for k in range(len(choices), 0, -1))
        array = f"!hw.array<{len(choices)}xi{width}>"
        text = (
            f"{{r}}_all = hw.array_create {places} : i{width} {{loc}}\n"
            f"{{r}} = hw.array_get {{r}}_all[{{0}}] {{hint}} : {array}, {index.type} {{loc}}"
        )
        return self.add(text, [index, *choices], width)

    def later(self, name: str, width: int = 1) -> Wire:
        """A wire that `connect` drives once its source has been made."""
        return self.add(f"{{r}} = hw.wire {{0}} name {{name}} : i{width} {{loc}}", [], width, name)

    def placeholder(self, width: int = 1) -> Wire:
        """The same, but its source takes its place."""
        return self.add(ALIAS, [], width)

    def register(self, name: str, width: int, initial: int | None = None) -> Wire:
        """`connect` gives it its next value and an enable. Without `initial` it has no reset."""
        reset = [] if initial is None else [self.reset, constant(initial, width)]
        given = 1 + len(reset)
        text = (
            f"{{r}} = seq.compreg.ce name {{name}} {{{given}}}, {{0}}, {{{given + 1}}}"
            f"{' reset {1}, {2}' if reset else ''} : i{width} {{loc}}"
        )
        return self.add(text, [self.clock, *reset], width, name)

    def connect(self, target: Wire, *sources: Wire) -> Wire:
        target.operands += sources
        return target

    def counter(self, name: str, width: int, enable: Wire) -> Wire:
        count = self.register(name, width, 0)
        return self.connect(count, self.operate("add", count, constant(1, width)), enable)

    def memory(self, name: str, length: int, width: int) -> Wire:
        """Only its own instance may load and store."""
        type = f"!hw.inout<uarray<{max(length, 2)}xi{width}>>"
        memory = self.add(f"{{r}} = sv.reg name {{name}} : {type} {{loc}}", [], width, name)
        memory.special_type = type
        return memory

    def load(self, memory: Wire, index: Wire) -> Wire:
        text = (
            f"{{r}}_at = sv.array_index_inout {{0}}[{{1}}] : {memory.type}, {index.type} {{loc}}\n"
            f"{{r}} = sv.read_inout {{r}}_at {{hint}} : !hw.inout<i{memory.width}> {{loc}}"
        )
        return self.add(text, [memory, index], memory.width)

    def store(self, memory: Wire, ports: Sequence[tuple[Wire, Wire, Wire]]) -> None:
        """Each port is an enable, an index and a value. A later port wins."""
        words, stores = [], []
        for k, (_, index, value) in enumerate(ports):
            enable, address, data = (f"{{{2 + 3 * k + j}}}" for j in range(3))
            words.append(
                f"{{r}}_{k} = sv.array_index_inout {{0}}[{address}] : {memory.type}, {index.type}"
                " {loc}"
            )
            assignment = f"sv.passign {{r}}_{k}, {data} : {value.type} {{loc}}"
            stores.append(f"sv.if {enable} {{{{ {assignment} }}}} {{loc}}")
        edge = "{r}_edge = seq.from_clock {1} {loc}\nsv.always posedge {r}_edge {{"
        text = "\n".join([*words, edge, *stores, "}} {loc}"])
        self.add(text, [memory, self.clock, *(wire for port in ports for wire in port)], 0)

    def table(self, name: str, index: Wire, numbers: Sequence[int], width: int) -> Wire:
        index = self.resize(index, index_width(len(numbers)))
        if not is_deep(numbers) or len(set(numbers)) == 1:
            return self.choose(index, [constant(number, width) for number in numbers])
        words = [number % (1 << width) for number in _filled(numbers, index)]
        memory = self.memory(name, len(words), width)
        # In sv.verbatim, {{0}} is the operand.
        stores = [f"{{{{{{{{0}}}}}}}}[{k}] = {width}'h{word:X};" for k, word in enumerate(words)]
        rows = (
            " ".join(stores[k : k + WORDS_IN_LINE]) for k in range(0, len(words), WORDS_IN_LINE)
        )
        contents = "\\n  ".join(["initial begin", *rows]) + "\\nend"
        self.add(f'sv.verbatim "{contents}"({{0}}) : {memory.type} {{loc}}', [memory], 0)
        return self.load(memory, index)


def _filled(choices: Sequence[T], index: Wire) -> list[T]:
    """With one for every value of `index`, which keeps X out of the result."""
    return [*choices, *[choices[-1]] * ((1 << index.width) - len(choices))]


def resolved(wire: Wire) -> Wire:
    return resolved(wire.operands[0]) if wire.text is ALIAS else wire


def named(wire: Wire, name: str) -> Wire:
    if wire.instance and not wire.name:
        wire.name = name
    return wire
