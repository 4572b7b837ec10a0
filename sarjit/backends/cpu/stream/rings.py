"""Sees through ring buffers, so that they can be run as delay lines.

A counter that depends on nothing else has few values, so all that depends only on it is simply
worked out for each. A load that always finds what was stored a fixed number of calls ago is then a
delayed copy of that.
"""

from typing import Any, NamedTuple

import numpy as np

from sarjit.ast_frontend.scalars import INT64
from sarjit.backends.cpu.stream.integers import SUMS
from sarjit.backends.cpu.stream.kernel import Homes
from sarjit.backends.cpu.stream.rewriting import all_values, rewrite
from sarjit.lowering.stream.builder import Builder, evaluate
from sarjit.lowering.stream.firing import Firing, Memory, Register, Value, in_order
from sarjit.typing import Array

# The period of a counter, times the values that are worked out for each step of it.
MOST_WORKED_OUT = 1 << 24
# A ring with more than this many places for each load is cheaper to leave as a memory.
SPARSEST = 4
# A count that starts within this, and moves in steps within the next, cannot overflow in a scan.
LARGEST_TALLY, LARGEST_STEP = 1 << 61, 1 << 20

Tables = dict[Value, Array]


class Cycle(NamedTuple):
    counter: Register
    counts: Array  # what it holds in each call of its period


class Ring(NamedTuple):
    memory: Memory
    cycle: Cycle
    places: Array  # of each store, in each call
    lines: list[str]  # for each store: where what it has stored is laid out, from the oldest


class Tally(NamedTuple):
    """A count that never wraps, and a register that holds it modulo a period."""

    total: Register
    step: int
    wrapped: Register
    period: int


class Rings:
    """Memories and counters that nothing reads any more are left to the caller of the kernel."""

    def __init__(self, firing: Firing, builder: Builder) -> None:
        self.firing, self.builder = firing, builder
        self.rings: list[Ring] = []
        self.tallies: list[Tally] = []
        self.homes: Homes = {}  # of the registers that are added
        self.pointers: dict[str, int] = {}  # to those, each with its bytes

    def straighten(self) -> None:
        firing = self.firing
        for memory in [each for each in firing.memories if each.stores]:
            if any(store.enable is not self.builder.true for store in memory.stores):
                continue
            self._wrap_counter(memory)
            indexing = in_order(store.index for store in memory.stores)
            counters = [value.detail for value in indexing if value.name == "sar.state"]
            tables = over_one_period(counters[0], all_values(firing)) if counters else {}
            if all(store.index in tables for store in memory.stores):
                self._unroll(memory, Cycle(counters[0], tables[counters[0].value]), tables)
        for ring in self.rings:
            if not any(
                value.detail is ring.memory
                for value in all_values(firing)
                if value.name == "sar.load"
            ):
                ring.memory.stores = []
        for counter in [*(r.cycle.counter for r in self.rings), *(t.total for t in self.tallies)]:
            kept, firing.registers = (
                firing.registers,
                [r for r in firing.registers if r is not counter],
            )
            if counter.value in all_values(firing):
                firing.registers = kept

    def _replace(self, replacements: dict[Value, Value]) -> None:
        rewrite(self.firing, self.builder, lambda value, _: replacements.get(value))

    def _registers(self, count: int, dtype: Any, bounds: Any = None) -> list[Register]:
        pointer = f"%ring{len(self.pointers)}"
        self.pointers[pointer] = count * dtype.itemsize
        registers = [Register((), (), dtype.type(0)) for _ in range(count)]
        for k, register in enumerate(registers):
            register.value = self.builder.leaf("sar.state", dtype, register, bounds)
            self.homes[register] = pointer, k
        self.firing.registers += registers
        return registers

    def _modulo(self, value: Value, offset: int, period: int) -> Value:
        """Of a value that is not negative."""
        builder = self.builder
        moved = builder.op("arith.addi", value, builder.integer(offset % period))
        return builder.op("arith.remsi", moved, builder.integer(period))

    def _wrap_counter(self, memory: Memory) -> None:
        """In `ring[(n - k) % size]`, a count that never wraps can give way to one that does."""
        for place in in_order(store.index for store in memory.stores):
            count, _, period = _as_modulo(place)
            if period and (step := _step_of(count)):
                break
        else:
            return
        (wrapped,) = self._registers(1, INT64, (0, period - 1))
        wrapped.next = self._modulo(wrapped.value, step, period)
        self.tallies.append(Tally(count.detail, step, wrapped, period))
        replacements = {}
        for value in all_values(self.firing):
            base, offset, modulus = _as_modulo(value)
            if (base, modulus) == (count, period):
                replacements[value] = self._modulo(wrapped.value, offset, period)
            elif value.name == "sar.fits" and value.detail in SUMS and _is_near(value, count):
                replacements[value] = self.builder.true
        self._replace(replacements)

    def _unroll(self, memory: Memory, cycle: Cycle, tables: Tables) -> None:
        builder, stores = self.builder, memory.stores
        places = np.array([tables[store.index] for store in stores])
        # A ring may be kept twice over, so that no window of it wraps.
        held = memory.initial[places].view(f"u{memory.initial.itemsize}")
        is_doubled = all(s.value is stores[0].value for s in stores) and np.all(held == held[0])
        ages = _ages(memory, all_values(self.firing), tables, places, bool(is_doubled))
        if np.unique(places).size < places.size or SPARSEST * len(ages) < places.size:
            return
        lines = []
        for store in stores[:1] if is_doubled else stores:
            lines.append(self._registers(len(cycle.counts), memory.initial.dtype)[::-1])
            sources = [store.value, *(register.value for register in lines[-1])]
            for register, source in zip(lines[-1], sources, strict=False):
                register.next = source
        pointers = [self.homes[line[0]][0] for line in lines]
        self.rings.append(Ring(memory, cycle, places, pointers * (len(stores) // len(lines))))
        steady = {v: builder.constant(t[0]) for v, t in tables.items() if np.all(t == t[0])}
        self._replace(steady | {load: lines[k][age].value for load, (k, age) in ages.items()})


def _step_of(count: Value) -> int:
    """What each call adds to a count that is far from overflowing. Otherwise 0."""
    if count.name != "sar.state" or abs(int(count.detail.initial)) > LARGEST_TALLY:
        return 0
    base, step = _as_sum(count.detail.next)
    return step if base is count and abs(step) <= LARGEST_STEP else 0


def _is_near(fits: Value, count: Value) -> bool:
    (base, offset), step = _as_sum(fits.operands[0]), fits.operands[1].constant
    return base is count and step is not None and abs(offset) + abs(int(step)) <= LARGEST_TALLY


def _as_sum(value: Value) -> tuple[Value, int]:
    """As another value and a constant."""
    if value.name not in SUMS or value.operands[1].constant is None:
        return value, 0
    (base, offset), step = _as_sum(value.operands[0]), int(value.operands[1].constant)
    return base, offset + (step if value.name == "arith.addi" else -step)


def _as_modulo(value: Value) -> tuple[Value, int, int]:
    """As `(base + offset) % period`, in the forms that the frontend gives that. Else 0 for both."""
    *_, last = value.operands or (value,)
    if value.dtype == INT64 and value.name == "arith.andi" and last.constant is not None:
        mask = int(last.constant)
        if 0 < mask < MOST_WORKED_OUT and mask & (mask + 1) == 0:
            return *_as_sum(value.operands[0]), mask + 1
    if value.dtype == INT64 and value.name == "arith.select" and last.name == "arith.remsi":
        (test, raised, _), period = value.operands, last.operands[1].constant
        is_negative = test.name == "arith.cmpi" and test.detail == 2 and test.operands[0] is last
        if is_negative and test.operands[1].constant == 0 and _as_sum(raised) == (last, period):
            return *_as_sum(last.operands[0]), max(int(period), 0)
    return value, 0, 0


def over_one_period(counter: Register, values: list[Value]) -> Tables:
    """What each value that depends on the counter alone is in each call. The counter is first."""
    low, high = counter.value.bounds or (0, MOST_WORKED_OUT)
    if (high - low + 1) * len(values) > MOST_WORKED_OUT:
        return {}
    tables = {counter.value: np.arange(low, high + 1).astype(counter.value.dtype)}
    for value in values:
        given = [tables.get(operand, operand.constant) for operand in value.operands]
        if value.name.startswith("arith.") and given and all(each is not None for each in given):
            tables[value] = evaluate(value.name, given, value.dtype, value.detail)
    orbit = [0]
    for _ in range(high - low + 1 if counter.next in tables else 0):
        orbit.append(int(tables[counter.next][orbit[-1]]) - low)
    if orbit.pop() != 0 or len(set(orbit)) != high - low + 1:
        return {}
    return {value: each[orbit] for value, each in tables.items() if value.dtype.kind != "f"}


def _ages(
    memory: Memory, values: list[Value], tables: Tables, places: Any, is_doubled: bool
) -> dict[Value, tuple[int, int]]:
    """For each load that is a delay: the store that it follows, and by how many calls, less one."""
    period, writers, ages = places.shape[1], np.full(memory.initial.size, -1), {}
    writers[places.ravel()] = np.arange(places.size)
    for value in values:
        if value.name == "sar.load" and value.detail is memory and value.operands[0] in tables:
            store, call = np.divmod(writers[tables[value.operands[0]]], period)
            store = np.minimum(store, 0) if is_doubled else store
            age = (np.arange(period) - call - 1) % period
            if store[0] >= 0 and np.ptp(store) == np.ptp(age) == 0:
                ages[value] = int(store[0]), int(age[0])
    return ages
