"""A kernel with SIMD lanes across items, in the loops that its plan has chosen."""

import collections
import itertools
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

from sarjit.backends.cpu.stream import orders
from sarjit.backends.cpu.stream.kernel import SERIAL_WORK, Homes, Kernel, Place, runs
from sarjit.backends.cpu.stream.plan import RECURRING, Line, Plan, in_lanes
from sarjit.backends.cpu.stream.transposes import LARGE_VECTOR_BYTES, Items, tiling_cost
from sarjit.backends.cpu.stream.writer import Lane, stored_type
from sarjit.lowering.stream.firing import Register, Value, in_order
from sarjit.lowering.stream.ranges import CASTS

# The buffers, items and results of a chunk stay in the first-level cache.
CHUNK_BYTES = 20 << 10
# Staggered calls have wide items, and gain more from moving their history less often.
STAGGERED_CHUNK_BYTES = 36 << 10
LONGEST_CHUNK = 1024
# Each op is given up to this many vectors, which hides its latency and multiplies compile time.
MOST_VECTORS = 4
VECTOR_BUDGET = 6000
# A delay line is moved to and from its array in vectors of up to this many elements.
LONGEST_RUN = 16
# A shuffle, with the load of its indices, takes as long as moving this many elements singly.
MOVES_PER_SHUFFLE = 2
# Up to this many reals of a result are computed side by side. More would not stay in registers.
MOST_ABREAST = 8
# In a staggered loop, a tap is read again if more values than this lie between two of its uses.
LONGEST_WAIT = 16
# A result of up to this many reals is stored even if it is not kept, which saves a branch.
MOST_UNBRANCHED = 4


class Lanes(Kernel):
    def __init__(
        self, plan: Plan, homes: Homes, most_vectors: int = MOST_VECTORS, staggers: bool = False
    ) -> None:
        super().__init__(homes)
        self.plan, self.staggers, vector_bytes = plan, staggers, plan.vector_bytes
        varying = {v: loop for v, loop in plan.loop_of.items() if v not in plan.invariant}
        wide = [value for value, loop in varying.items() if in_lanes(loop)]
        affordable = 1 << (VECTOR_BUDGET // (len(wide) + 1)).bit_length() >> 1
        typical = statistics.median_low([4, *(value.dtype.itemsize for value in wide)])
        self._fewest_lanes = vector_bytes // max(4, typical)
        self.lanes = max(1, min(most_vectors, affordable)) * self._fewest_lanes
        self._computing = {loop for v, loop in varying.items() if v.operands} | {plan.output_loop}
        # In instructions: for each time that the lanes are filled, and besides for each item.
        self.step_cost = sum(-(-self.lanes * v.dtype.itemsize // vector_bytes) for v in wide)
        self.step_cost += len(plan.firing.registers)
        ends = (*plan.firing.reads, *plan.firing.writes)
        self.step_cost += sum(tiling_cost(end.values, self.lanes, vector_bytes) for end in ends)
        self.item_cost = len(varying) - len(wide)
        if plan.output and not in_lanes(plan.output_loop):
            self.item_cost += len(plan.output.values)
        self.work = sum(1 if in_lanes(loop) else SERIAL_WORK for loop in plan.loop_of.values())
        size = sum(line.source.dtype.itemsize for line in plan.lines)
        size += sum(value.dtype.itemsize for end in ends for value in end.values)
        room = STAGGERED_CHUNK_BYTES if staggers else CHUNK_BYTES
        self.chunk = max(1, min(LONGEST_CHUNK, room // (size + 1)) // self.lanes) * self.lanes
        self._buffers: dict[Line, str] = {}
        self._variables: dict[Register, str] = {}
        self._hoisted: dict[Value, Any] = {}

    def write(self) -> Self:
        code, plan = self.code, self.plan
        for part in plan.invariant:
            if isinstance(part, Value):
                self._run(part, self._hoisted)
        self._enter()
        self._produced = code.variable("i64", "0")
        with code.counting("%count", self.chunk) as start:
            self._run_chunk(start)
            self.poll(self.work * self.chunk)
        for register, variable in self._variables.items():
            dtype = register.value.dtype
            code.store(code.load(variable, dtype), self.home(register), dtype)
        code.do(f"ret i64 {code.get(self._produced, 'i64')}")
        return self

    def _enter(self) -> None:
        code, plan = self.code, self.plan
        for register in plan.firing.registers:
            if register.value in plan.serial:
                dtype = register.value.dtype
                variable = self._variables[register] = code.variable(stored_type(dtype))
                code.store(code.load(self.home(register), dtype), variable, dtype)
        for line in plan.lines:
            dtype = line.source.dtype
            sizes = self.chunk * dtype.itemsize, _depth(line) * dtype.itemsize
            self._buffers[line] = self.reserve(*sizes)

    def _copy_history(self, ends: dict[Line, Place], inward: bool, stride: int = 1) -> None:
        """Between the state's homes and the places before these."""
        by_type: dict[Any, list[tuple[Any, Place]]] = collections.defaultdict(list)
        for line, (base, end) in ends.items():
            homes: list[Any] = [self.homes[register] for register in line.registers]
            homes += [None] * (_depth(line) - len(homes)) * (stride == 1)
            places = ((base, end - stride * age) for age in itertools.count(1))
            by_type[line.source.dtype] += zip(homes, places, strict=False)
        for dtype, pairs in by_type.items():
            targets = {pair[inward]: pair[not inward] for pair in pairs if pair[inward]}
            self._move(dtype, targets, {pair[not inward] for pair in pairs} - {None})

    def _move(self, dtype: Any, targets: Mapping[Place, Any], sources: Iterable[Place]) -> None:
        """Each target is filled from its source, unless that is None."""
        code, loads, stores = self.code, runs(sources, LONGEST_RUN), runs(targets, LONGEST_RUN)
        load_of = {place: k for k, run in enumerate(loads) for place in run}
        moves = {target: source for target, source in targets.items() if source}
        shuffles = sum(len({load_of[moves[p]] for p in run if p in moves}) for run in stores)

        def at(place: Place) -> str:
            return code.address(place[0], dtype, place[1])

        if shuffles * MOVES_PER_SHUFFLE > len(moves):
            bits = f"i{8 * dtype.itemsize}"
            for target, source in moves.items():
                code.put(at(target), code.get(at(source), bits), bits)
            return
        lanes: dict[Place | None, Lane | str] = {None: "poison"}
        for run in loads:
            vector = code.load(at(run[0]), dtype, len(run))
            lanes |= {place: Lane(vector, len(run), k) for k, place in enumerate(run)}
        for run in stores:
            vector = code.gather([lanes[targets[place]] for place in run], dtype)
            code.store(vector, at(run[0]), dtype, len(run))

    def _staged(self, stream: str, start: str, values: Sequence[Value], ragged: str) -> list[Any]:
        """Where a chunk lies, where the loops find it, and the bytes in an item.

        Lanes reach past the end of the last chunk, which is therefore worked on in scratch.
        """
        code, dtype = self.code, values[0].dtype
        size = len(values) * dtype.itemsize
        own = code.address(stream, dtype, start, width=len(values))
        spare = self.reserve(self.chunk * size)
        return [own, code.let(f"select i1 {ragged}, ptr {spare}, ptr {own}"), size]

    def _run_chunk(self, start: str) -> None:
        code, plan = self.code, self.plan
        left = code.let(f"sub i64 %count, {start}")
        count = code.call("i64", "llvm.smin.i64", ("i64", left), ("i64", str(self.chunk)))
        ragged = code.let(f"icmp ne i64 {code.let(f'urem i64 {count}, {self.lanes}')}, 0")
        self._chunks = dict(self._buffers)
        self._copy_history({line: (at, 0) for line, at in self._buffers.items()}, inward=True)
        reals = plan.firing.reads[0].values
        if reals and not plan.shuffles_items:
            self._items = code.address("%items", reals[0].dtype, start, width=len(reals))
        elif reals:
            own, self._items, size = self._staged("%items", start, reals, ragged)
            with code.when(ragged):
                code.move(self._items, own, code.let(f"mul i64 {count}, {size}"))
            for line in filter(plan.is_stream, plan.lines):
                # Past its beginning, the stream is its own history.
                is_early = code.let(f"icmp slt i64 {start}, {_depth(line)}")
                is_copied, buffer = code.let(f"or i1 {is_early}, {ragged}"), self._buffers[line]
                with code.when(is_copied):
                    code.move(buffer, own, code.let(f"mul i64 {count}, {size}"))
                self._chunks[line] = code.let(f"select i1 {is_copied}, ptr {buffer}, ptr {own}")
        in_vectors = plan.output and in_lanes(plan.output_loop)
        if plan.output and in_vectors:
            own, self._results, size = self._staged("%results", start, plan.output.values, ragged)
            code.add(self._produced, count)
        for loop in plan.loops:
            with code.counting(count, self._lanes_in(loop) or 1) as index:
                self._run_item(loop, index)
        if in_vectors:
            with code.when(ragged):
                code.move(own, self._results, code.let(f"mul i64 {count}, {size}"))
        self._leave_history(start, count)

    def _leave_history(self, start: str, count: str) -> None:
        """Delayed reals of the items lie closer together in the stream than in their lines."""
        code, reals = self.code, self.plan.firing.reads[0].values
        delays = [line for line in self.plan.lines if line.registers]
        streamed = [line for line in delays if len(reals) > 1 and line.source in reals]

        def from_lines(lines: list[Line]) -> None:
            ends = (code.address(self._chunks[line], line.source.dtype, count) for line in lines)
            self._copy_history({a: (b, 0) for a, b in zip(lines, ends, strict=True)}, inward=False)

        from_lines([line for line in delays if line not in streamed])
        if streamed:
            taken = code.let(f"add i64 {start}, {count}")
            is_early = code.let(f"icmp slt i64 {taken}, {max(len(a.registers) for a in streamed)}")
            with code.when(is_early):
                from_lines(streamed)
            with code.unless(is_early):
                end = code.address("%items", reals[0].dtype, taken, width=len(reals))
                ends = {line: (end, reals.index(line.source)) for line in streamed}
                self._copy_history(ends, inward=False, stride=len(reals))

    def _lanes_in(self, loop: int) -> int:
        """A loop that only takes items apart has no latency to hide, and few registers to spare."""
        return (self.lanes if loop in self._computing else self._fewest_lanes) * in_lanes(loop)

    def _run_item(self, loop: int, index: str) -> None:
        code, plan, lanes = self.code, self.plan, self._lanes_in(loop)
        names: dict[Value, Any] = {} if lanes else dict(self._hoisted)

        def named(values: Sequence[Value]) -> list[str]:
            self._obtain_all(values, loop, index, names)
            return [names[value] for value in values]

        if plan.failure and loop == plan.failure_loop:
            self.fail_if(*named(plan.failure))
        for line in plan.lines:
            if plan.loop_of[line.source] == loop and not plan.is_stream(line):
                dtype = line.source.dtype
                code.store(
                    named([line.source])[0],
                    code.address(self._buffers[line], dtype, index),
                    dtype,
                    lanes,
                )
        if plan.output and loop == plan.output_loop:
            self._put(
                plan.output.values, named([plan.output.enable, *plan.output.values]), index, lanes
            )
        if loop != RECURRING:
            return
        stores = [(memory, store) for memory in plan.firing.memories for store in memory.stores]
        operands = [named([store.enable, store.index, store.value]) for _, store in stores]
        for register, name in zip(
            self._variables, named([r.next for r in self._variables]), strict=True
        ):
            code.store(name, self._variables[register], register.value.dtype)
        for (memory, store), (enable, place, name) in zip(stores, operands, strict=True):
            with code.when(enable):
                dtype = store.value.dtype
                code.store(name, code.address(self.base(memory), dtype, place), dtype)

    def _obtain_all(
        self, values: Sequence[Value], loop: int, index: str, names: dict[Value, Any]
    ) -> None:
        def needs(value: Value) -> Sequence[Value]:
            return value.operands * (value not in names and self._is_own(value, loop))

        if staggers := self.staggers and in_lanes(loop):
            order = orders.staggered(values, needs, self.plan.invariant)
        elif in_lanes(loop) and len(values) <= 1 + MOST_ABREAST:
            order = orders.abreast(values, needs)
        else:
            order = in_order(values, needs)
        last_use: dict[Value, int] = {}
        for k, value in enumerate(order):
            for tap in filter(self._is_tap, needs(value) if staggers else ()):
                if k - last_use.get(tap, k) > LONGEST_WAIT:
                    self.code.forget_loads()
                    self._obtain(tap, loop, index, names)
                last_use[tap] = k
            if value not in names:
                self._obtain(value, loop, index, names)

    def _is_tap(self, value: Value) -> bool:
        return value.name == "sar.load" and value in self.plan.invariant

    def _is_own(self, value: Value, loop: int) -> bool:
        """Whether a loop computes a value from its operands."""
        if value not in self.plan.invariant:
            return self.plan.loop_of[value] == loop
        return value.name in CASTS

    def _obtain(self, value: Value, loop: int, index: str, names: dict[Value, Any]) -> None:
        code, plan, dtype = self.code, self.plan, value.dtype
        lanes = self._lanes_in(loop)
        is_unpacked = lanes and value in plan.places and plan.loop_of[value] != loop
        if value.name == "sar.input" and plan.reads_input(value, loop) and not is_unpacked:
            reals = plan.firing.reads[0].values
            item = code.address(self._items, dtype, index, width=len(reals))
            if lanes:
                items = Items(code, item, reals, lanes, plan.vector_bytes)
                names |= zip(reals, items.load(), strict=True)
            else:
                names[value] = code.load(code.address(item, dtype, value.detail[1]), dtype)
        elif value.name == "sar.state" and value in plan.serial and loop == RECURRING:
            names[value] = code.load(self._variables[value.detail], dtype)
        elif value.constant is not None or (value.operands and self._is_own(value, loop)):
            self._run(value, names, lanes)
        elif value in plan.invariant:
            # Read again where it is used, a tap is one broadcast and needs no register.
            is_tap = self._is_tap(value)
            scalar = self._read(value, self._hoisted) if is_tap else self._hoisted[value]
            names[value] = code.splat(scalar, dtype, lanes)
        else:
            line, age = plan.places[value]
            is_overlap = lanes > self._fewest_lanes and age and age % self._fewest_lanes == 0
            if is_overlap and plan.vector_bytes < LARGE_VECTOR_BYTES:
                # Ages a vector apart share loads, and LLVM would spill those to use them twice.
                code.forget_loads()
            names[value] = code.load(
                code.address(self._chunks[line], dtype, index, -age), dtype, lanes
            )

    def _run(self, value: Value, names: dict[Value, Any], lanes: int = 0) -> None:
        operands = [names[operand] for operand in value.operands]
        if value.name == "sar.load":
            names[value] = self._read(value, names)
        elif value.name == "scf.while":

            def iteration() -> None:
                self.poll(SERIAL_WORK * (1 + len(value.detail.body)))
                for each in value.detail.body:
                    self._run(each, names)

            names[value] = self.code.loop(value.detail, names, operands, iteration)
        elif value.name == "sar.result":
            names[value] = operands[0][value.detail]
        else:
            names[value] = self.code.compute(value, operands, lanes)

    def _read(self, load: Value, names: dict[Value, Any]) -> str:
        code, place = self.code, names[load.operands[0]]
        return code.load(code.address(self.base(load.detail), load.dtype, place), load.dtype)

    def _put(self, values: Sequence[Value], names: list[str], index: str, lanes: int) -> None:
        code, (enable, *reals), width = self.code, names, len(values)
        if lanes:
            dtype = values[0].dtype
            item = code.address(self._results, dtype, index, width=width)
            Items(code, item, values, lanes, self.plan.vector_bytes).store(reals)
            return
        # There is room for a result from each item, so a few reals are stored without a branch.
        with code.when("true" if width <= MOST_UNBRANCHED else enable):
            produced = code.get(self._produced, "i64")
            for k, (value, name) in enumerate(zip(values, reals, strict=True)):
                item = code.address("%results", value.dtype, produced, width=width)
                code.store(name, code.address(item, value.dtype, k), value.dtype)
            code.add(self._produced, code.let(f"zext i1 {enable} to i64"))


def _depth(line: Line) -> int:
    """Its history, and room enough that the last run is a power of two, which is moved whole."""
    rest = len(line.registers) % LONGEST_RUN
    return len(line.registers) - rest + (rest and 1 << (rest - 1).bit_length())
