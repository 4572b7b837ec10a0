"""Makes a firing of an interpreted call: chooses registers or memory, and bounds the state."""

import dataclasses
import functools
from collections.abc import Collection
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import Bounds, Tensor
from sarjit.ast_frontend.scalars import BOOL, full_range
from sarjit.lowering.stream.builder import MOST_VALUES, too_large
from sarjit.lowering.stream.declarations import TOO_LARGE
from sarjit.lowering.stream.elements import (
    BelongsInMemory,
    Dense,
    Stored,
    flat_reals,
    paired,
    table,
)
from sarjit.lowering.stream.firing import Firing, Memory, Path, Register, Transfer, Value, in_order
from sarjit.lowering.stream.flatten import Flattener
from sarjit.lowering.stream.interpret import Interpreted
from sarjit.lowering.stream.leaves import CASE, Leaf
from sarjit.lowering.stream.ranges import state_bounds
from sarjit.lowering.stream.recurrences import groups

# A larger array of state is first tried as a memory, and a smaller one as registers.
MOST_REGISTERS = 8192
# Two conditions on more tests than this, together, are not searched for a case that meets both.
MOST_TESTS = 20

# The low bits of their results depend only on the low bits of their operands.
_MODULAR = ("arith.addi", "arith.subi", "arith.muli", "arith.xori", "arith.ori", "arith.andi")


@dataclasses.dataclass
class Assembled:
    firing: Firing
    homes: dict[Register | Memory, tuple[Leaf, int]]  # where each is kept, by its first real
    builder: Flattener


class _Assembler:
    def __init__(self, call: Interpreted, method: Any, fixed: Collection[Leaf]) -> None:
        self.call, self.method, self.fixed = call, method, fixed
        self.in_memory: set[Path] = set()
        self.in_registers: set[Path] = set()
        self.bounds: dict[Path, Bounds] = {}

    def run(self) -> Assembled:
        while True:
            try:
                if assembled := self._attempt():
                    return assembled
            except BelongsInMemory as found:
                self.in_memory.add(found.args[0])

    def _attempt(self) -> Assembled | None:
        call = self.call
        self.builder = builder = Flattener(call.owner_of, self.in_registers)
        self.homes: dict[Register | Memory, tuple[Leaf, int]] = {}
        self.registers: dict[Leaf, list[Register]] = {}
        for leaf in call.leaves:
            builder.known[leaf.node] = self._entered(leaf)
        ends, *finals = builder.run(call.body)
        for leaf, final in zip((leaf for leaf in call.leaves if leaf.final), finals, strict=True):
            if leaf in self.registers:
                for register, value in zip(self.registers[leaf], builder.reals(final), strict=True):
                    register.next = value
            elif isinstance(final, Stored) and final.memory is builder.known[leaf.node].memory:
                final.memory.stores = [s for s in final.stores if s.enable is not builder.false]
            else:
                self.in_registers.add(leaf.path)
                return None
        firing = Firing(
            type(self.method.__self__).__name__,
            self.method.__func__.__name__,
            [register for registers in self.registers.values() for register in registers],
            [home for home in self.homes if isinstance(home, Memory)] + [*builder.tables.values()],
            builder.reads,
            builder.writes,
            ends,
            [*{check.ok: check for check in builder.checks[::-1]}.values()][::-1],
            {path: kind.__name__ for path, kind in call.instances.items()},
        )
        return Assembled(firing, self.homes, builder)

    def _entered(self, leaf: Leaf) -> Any:
        builder, type = self.builder, leaf.node.type
        is_array = isinstance(type, Tensor)
        dtype, example = type.dtype if is_array else type, self.call.host.example(leaf.wire)
        initial = flat_reals(np.asarray(example).astype(dtype))
        prefixes = (leaf.path[:length] for length in range(len(leaf.path), -1, -1))
        builder.owner = owner = next(path for path in prefixes if path in self.call.instances)
        suits_memory = leaf.path in self.in_memory or initial.size > MOST_REGISTERS
        if not leaf.final or (suits_memory and leaf.path not in self.in_registers):
            is_fixed = leaf in self.fixed and not leaf.final
            memory = table(leaf.path, owner, initial, is_fixed)
            memory.bounds = self.bounds.get(leaf.path, memory.bounds)
            self.homes[memory] = leaf, 0
            if is_fixed:
                builder.fixed.add(memory)
            array = Stored(type.shape, memory, dtype.kind == "c")
            return array if is_array else builder.element(array, ())
        if initial.size > MOST_VALUES:
            raise too_large(self.call.body.ops[-1].position)
        values = []
        self.registers[leaf] = []
        for k, number in enumerate(initial):
            register = Register((*leaf.path, k) if is_array else leaf.path, owner, number)
            bounds = self.bounds.get(register.path)
            register.value = builder.leaf("sar.state", initial.dtype, register, bounds)
            self.registers[leaf].append(register)
            self.homes[register] = leaf, k
            is_constant = bounds and bounds[0] == bounds[1]
            values.append(builder.constant(number) if is_constant else register.value)
        return Dense(type.shape, paired(values, dtype), leaf.path) if is_array else values[0]


def assemble(
    call: Interpreted, method: Any, fixed: Collection[Leaf], loose: Collection[Path] | None = None
) -> Assembled:
    """`fixed` parameters are constants.

    Unless `loose` is None, the caller may change the state between calls: a register within the
    bounds that are found for it, and a memory or what is loose at will.
    """
    assembler = _Assembler(call, method, fixed)
    with np.errstate(all="ignore"):
        first = assembler.run()
        parts: list[Any] = [*first.firing.registers, *first.firing.memories]
        free = set()
        if loose is not None:
            free = {p.path for p in parts if p.path in loose or p.path[:-1] in loose}
            free |= {memory.path for memory in first.firing.memories}
        assembler.bounds = found = state_bounds(first.firing, free)
        narrowed = any(
            found[p.path] != full_range(p.initial.dtype) for p in parts if p.path in found
        )
        assembled = assembler.run() if narrowed else first
        _drop_harmless_overflows(assembled)
    firing = assembled.firing
    values = in_order([*firing.effects(), *firing.tested()], _reads)
    if len(values) > MOST_VALUES:
        raise too_large(call.body.ops[-1].position)
    loaded = {value.detail for value in values if value.name == "sar.load"}
    firing.memories = [memory for memory in firing.memories if memory.stores or memory in loaded]
    return assembled


def _reads(value: Value) -> list[Value]:
    return [*value.operands, *(value.detail.body if value.name == "scf.while" else ())]


def _test_of(ok: Value) -> Value:
    """Without the condition under which a check is reached."""
    return ok.operands[-1] if ok.name == "arith.ori" else ok


def _drop_harmless_overflows(assembled: Assembled) -> None:
    """Python's `(a * b) & mask` is right in 64 bits, however large the product."""
    firing, builder = assembled.firing, assembled.builder
    roots = [*firing.effects(), *firing.tested()]
    exact = set(roots)
    values = dict.fromkeys(in_order(roots))
    for value in reversed(values):
        needed = list(value.operands)
        if value.name == "sar.fits":
            needed = []
        elif value.name == "arith.andi" and value.dtype != BOOL:
            masks = [each for each in needed if each.bounds and each.bounds[0] >= 0]
            needed = masks[-1:] or needed
        if value.name in (*_MODULAR, "arith.shli", "arith.select") and value not in exact:
            needed = {"arith.shli": needed[1:], "arith.select": needed[:1]}.get(value.name, [])
        exact.update(needed)

    def matters(ok: Value) -> bool:
        test = _test_of(ok)
        result = builder.op(test.detail, *test.operands) if test.name == "sar.fits" else None
        return result in exact or result not in values

    firing.checks = [check for check in firing.checks if matters(check.ok)]


def for_hardware(assembled: Assembled, failures: list[str]) -> Firing:
    """The firing with one transfer for each channel, and without what only the CPU can run."""
    firing, builder = assembled.firing, assembled.builder

    def merged(first: Transfer, second: Transfer) -> Transfer:
        builder.position, builder.owner = second.position, ()
        if not _are_exclusive(first.enable, second.enable):
            raise CompileError(
                f"one call may move two items on {first.channel.name!r}, and hardware moves one",
                "Use the port in one arm of an if, elif and else, or make its item an array.",
                second.position,
            )
        values = builder.merged(first.enable, first.values, second.values)
        return dataclasses.replace(
            first, enable=builder.either(first.enable, second.enable), values=values
        )

    def single(transfers: list[Transfer]) -> list[Transfer]:
        channels = dict.fromkeys(each.channel for each in transfers)
        return [
            functools.reduce(merged, (t for t in transfers if t.channel is c)) for c in channels
        ]

    firing.wraps = [_test_of(c.ok) for c in firing.checks if TOO_LARGE in failures[c.failure - 1]]
    firing.reads, firing.writes, firing.checks = single(firing.reads), single(firing.writes), []
    firing.registers = [r for r in firing.registers if len(set(r.value.bounds or (0, 1))) > 1]
    _drop_unread_cases(firing)
    if loop := next((value for value in firing.values if value.name == "scf.while"), None):
        raise CompileError(
            "data decides how long this loop runs, so it has no pipeline of fixed length",
            "Loop over a fixed range, with an if or a break inside.",
            loop.position,
        )
    return firing


def _drop_unread_cases(firing: Firing) -> None:
    """A register that only tells Python which type to give an attribute is of no use here."""
    own = [register for register in firing.registers if CASE not in register.path]
    if len(own) < len(firing.registers):
        roots = dataclasses.replace(firing, registers=own).effects()
        read = {part for group in groups(roots) for part in group}
        firing.registers = [r for r in firing.registers if CASE not in r.path or r.value in read]


def _are_exclusive(a: Value, b: Value) -> bool:
    """By truth tables, each of which is the bits of one integer."""
    logic = {"arith.andi": int.__and__, "arith.ori": int.__or__, "arith.xori": int.__xor__}

    def is_logic(value: Value) -> bool:
        return value.name in (*logic, "arith.select", "arith.constant")

    values = in_order([a, b], lambda value: value.operands if is_logic(value) else ())
    tests = [value for value in values if not is_logic(value)]
    if len(tests) > MOST_TESTS:
        return False
    every = (1 << (1 << len(tests))) - 1
    tables = {test: every // ((1 << (1 << k)) + 1) for k, test in enumerate(tests)}
    for value in filter(is_logic, values):
        given = [tables[each] for each in value.operands]
        if value.name == "arith.select":
            tables[value] = given[0] & given[1] | ~given[0] & given[2]
        else:
            tables[value] = logic[value.name](*given) if given else every * bool(value.constant)
    return not tables[a] & tables[b]
