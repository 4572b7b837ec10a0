"""The function that the launcher calls. It checks the state, lays rings out as delay lines, and
gives the items to the kernels that suit their number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sarjit.ast_frontend.scalars import INT64, full_range
from sarjit.backends.cpu.stream.kernel import OUT_OF_BOUNDS, Homes, Kernel, shared
from sarjit.backends.cpu.stream.periods import Period
from sarjit.backends.cpu.stream.rings import LARGEST_TALLY, Cycle, Ring, Rings
from sarjit.backends.cpu.stream.writer import literal, type_of
from sarjit.lowering.stream.firing import Firing, Register, Value
from sarjit.typing import Array

# A scan of fewer items gains less from whole periods than it takes to run the calls around them.
FEWEST_SPLIT = 128


class Choice(NamedTuple):
    """The name of a kernel, and what takes short blocks from it. Otherwise it takes any number."""

    long: str
    short: "Choice | None" = None
    most_short: int = 0
    group: int = 1  # how many firings are one of the kernel's
    lanes: int = 1  # a short block that is left over after a multiple of these is taken too


class Entry(Kernel):
    def __init__(self, homes: Homes, rings: Rings, pointers: Sequence[str], scratch: int) -> None:
        """The kernels take these pointers, and then those of the rings, and this much scratch."""
        super().__init__(homes)
        self.rings, self.scratch_bytes = rings, scratch
        self._arguments = [("ptr", each) for each in shared([*pointers, *rings.pointers])]
        self._produced = self.code.variable("i64", "0")
        self._items = self.code.variable("ptr", "%items")
        for name, size in rings.pointers.items():
            self.code.do(f"{name} = getelementptr i8, ptr {self.reserve(size)}, i64 0")

    def write(
        self, registers: Sequence[Register], single: Choice, whole: tuple[Period, Choice] | None
    ) -> None:
        code, rings = self.code, self.rings
        for register in registers:
            if register.value.bounds and register.value.bounds != full_range(register.value.dtype):
                self._require(register, *register.value.bounds)
        counts = []
        for tally in rings.tallies:
            counts.append(self._require(tally.total, -LARGEST_TALLY, LARGEST_TALLY))
            rest = code.let(
                f"add i64 {code.let(f'srem i64 {counts[-1]}, {tally.period}')}, {tally.period}"
            )
            code.put(self.home(tally.wrapped), code.let(f"urem i64 {rest}, {tally.period}"), "i64")
        calls = [self._call_of(ring.cycle) for ring in rings.rings]
        for ring, call in zip(rings.rings, calls, strict=True):
            self._unroll(ring, call)
        if whole:
            self._run_split(single, *whole)
        else:
            self._run(rings.firing, single, "%count")
        for ring, call in zip(rings.rings, calls, strict=True):
            later = code.let(f"add i64 {call}, %count")
            self._roll(ring, code.let(f"urem i64 {later}, {len(ring.cycle.counts)}"))
        for tally, count in zip(rings.tallies, counts, strict=True):
            gained = code.let(f"mul i64 %count, {tally.step}")
            code.put(self.home(tally.total), code.let(f"add i64 {count}, {gained}"), "i64")
        code.do(f"ret i64 {code.get(self._produced, 'i64')}")

    def _require(self, register: Register, low: int, high: int) -> str:
        code, dtype = self.code, register.value.dtype
        held = code.load(self.home(register), dtype)
        above = code.let(f"sub {type_of(dtype)} {held}, {literal(dtype.type(low))}")
        code.return_if(f"icmp ugt {type_of(dtype)} {above}, {high - low}", OUT_OF_BOUNDS)
        return held

    def _look_up(self, table: Array, *index: int | str) -> str:
        code = self.code
        return code.load(
            code.address(code.table(table.tobytes()), table.dtype, *index), table.dtype
        )

    def _call_of(self, cycle: Cycle) -> str:
        """Which call of its period comes next."""
        code, dtype = self.code, cycle.counter.value.dtype
        held = code.load(self.home(cycle.counter), dtype)
        if dtype.itemsize < 8:
            held = code.let(
                f"{'sext' if dtype.kind == 'i' else 'zext'} {type_of(dtype)} {held} to i64"
            )
        return self._look_up(np.argsort(cycle.counts), held, -int(cycle.counts.min()))

    def _cells(self, ring: Ring, call: str, k: str) -> list[tuple[str, str]]:
        """For each store: where the `k`th oldest of its values is, in memory and in its line."""
        code, dtype = self.code, ring.memory.initial.dtype
        places = (self._look_up(np.tile(each, 2).astype(INT64), call, k) for each in ring.places)
        return [
            (code.address(self.base(ring.memory), dtype, place), code.address(line, dtype, k))
            for place, line in zip(places, ring.lines, strict=True)
        ]

    def _unroll(self, ring: Ring, call: str) -> None:
        code, bits = self.code, f"i{8 * ring.memory.initial.itemsize}"
        with code.counting(str(len(ring.cycle.counts)), 1) as k:
            found: dict[str, str] = {}
            for (cell, target), line in zip(self._cells(ring, call, k), ring.lines, strict=True):
                held = code.get(cell, bits)
                code.return_if(
                    f"icmp ne {bits} {held}, {found.setdefault(line, held)}", OUT_OF_BOUNDS
                )
                code.put(target, held, bits)

    def _roll(self, ring: Ring, call: str) -> None:
        """Do what has been taken out of the firing."""
        code, bits, (counter, counts) = (
            self.code,
            f"i{8 * ring.memory.initial.itemsize}",
            ring.cycle,
        )
        if not ring.memory.stores:
            with code.counting(str(len(counts)), 1) as k:
                for cell, source in self._cells(ring, call, k):
                    code.put(cell, code.get(source, bits), bits)
        code.store(self._look_up(counts, call), self.home(counter), counts.dtype)

    def _call(self, firing: Firing, name: str, count: str, group: int = 1) -> None:
        code = self.code

        def after(first: str, values: Sequence[Value], k: str) -> str:
            return code.address(first, values[0].dtype, k, width=len(values)) if values else first

        with code.when(code.let(f"icmp sgt i64 {count}, 0")):
            items, written = code.get(self._items), [v for w in firing.writes for v in w.values]
            results = after("%results", written, code.get(self._produced, "i64"))
            groups = "i64", code.let(f"udiv i64 {count}, {group}")
            status = code.call(
                "i64", name, groups, ("ptr", items), ("ptr", results), *self._arguments
            )
            code.return_if(f"icmp slt i64 {status}, 0", status)
            code.add(self._produced, code.let(f"mul i64 {status}, {group}"))
            code.put(self._items, after(items, firing.reads[0].values, count))

    def _run(self, firing: Firing, choice: Choice, count: str) -> None:
        code = self.code
        if choice.short is None:
            return self._call(firing, choice.long, count)
        is_short = code.let(f"icmp sle i64 {count}, {choice.most_short}")
        odd = code.let(f"urem i64 {count}, {choice.group * choice.lanes}")
        if choice.lanes > 1:
            is_few = code.let(f"icmp sle i64 {odd}, {choice.most_short}")
            odd = code.let(f"select i1 {is_few}, i64 {odd}, i64 0")
        rest = code.let(f"select i1 {is_short}, i64 {count}, i64 {odd}")
        self._call(firing, choice.long, code.let(f"sub i64 {count}, {rest}"), choice.group)
        self._run(firing, choice.short, rest)

    def _run_split(self, single: Choice, period: Period, whole: Choice) -> None:
        """The calls before and after whole periods are run singly."""
        code, length = self.code, len(period.cycle.counts)
        missing = self._look_up(-np.arange(length) % length, self._call_of(period.cycle))
        odd = code.let(f"or i64 {missing}, {code.let(f'urem i64 %count, {length}')}")
        is_short = code.let(f"icmp slt i64 %count, {max(FEWEST_SPLIT, length)}")
        is_single = code.let(f"and i1 {is_short}, {code.let(f'icmp ne i64 {odd}, 0')}")
        head = code.let(f"select i1 {is_single}, i64 %count, i64 {missing}")
        left = code.let(f"sub i64 %count, {head}")
        self._run(self.rings.firing, single, head)
        self._run(period.firing, whole, code.let(f"udiv i64 {left}, {length}"))
        self._run(self.rings.firing, single, code.let(f"urem i64 {left}, {length}"))
