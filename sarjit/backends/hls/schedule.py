"""When the ops of one process run, and which operators and memories it needs.

A pipelined loop starts a turn as often as its recurrences, its RAM ports and its DRAM traffic
allow. Other code runs in order, with one operator of each kind.
"""

import dataclasses
import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from sarjit.backends.hls import costs
from sarjit.backends.hls.netlist import Netlist, Op

LOADS = {"sar.load", "hls.load_word", "hls.gather"}
STORES = {"sar.assign", "hls.store_word", "hls.fill"}
# A recurrence is followed for this many turns to settle, and for twice as many to find its rate.
SETTLING_TURNS = 8

Times = dict[int, float]


class Timing(NamedTuple):
    """When a process reads or writes a stream, if nothing makes it wait."""

    first: float
    levels: tuple[tuple[int, float], ...]  # of nested loops, outermost first: (turns, cycles apart)
    latency: float = 0  # from the start of a turn to its write
    slack: float = 0  # how much later than this it may be, where streams share a long turn

    @property
    def items(self) -> int:
        return math.prod(count for count, _ in self.levels)


class Loop(NamedTuple):
    interval: int  # what its pragma asks for
    pace: float  # cycles from one turn to the next, with what DRAM adds. Inner loops are apart
    latency: float
    words: int = 1  # that each turn moves. A short burst is one turn


@dataclasses.dataclass
class Process:
    name: str
    cycles: float = 0
    reads: dict[int, Timing] = dataclasses.field(default_factory=dict)
    writes: dict[int, Timing] = dataclasses.field(default_factory=dict)
    loops: dict[int, Loop] = dataclasses.field(default_factory=dict)
    operators: Counter[str] = dataclasses.field(default_factory=Counter)
    memories: list[costs.Memory] = dataclasses.field(default_factory=list)
    traffic: Counter[str] = dataclasses.field(default_factory=Counter)
    # How often it starts each dataflow region, and the loops whose length only a run can tell.
    regions: Counter[int] = dataclasses.field(default_factory=Counter)
    open_loops: list[Op] = dataclasses.field(default_factory=list)


@dataclasses.dataclass
class _Demand:
    """What one turn of a pipeline, or one stretch of other code, asks for."""

    operators: Counter[str] = dataclasses.field(default_factory=Counter)
    # By stream or memory, and whether it is written.
    accesses: Counter[tuple[int, bool]] = dataclasses.field(default_factory=Counter)
    bursts: dict[tuple[int, bool], float] = dataclasses.field(default_factory=dict)
    streams: dict[tuple[int, bool], Op] = dataclasses.field(default_factory=dict)
    latency: float = 0


def _has_loops(op: Op) -> bool:
    return any(inner.name in ("scf.for", "scf.while", "hls.dataflow") for inner in op.walk())


class Scheduler:
    def __init__(
        self, netlist: Netlist, clock: float, scope: Op, durations: Mapping[Op, int] = {}
    ) -> None:
        """A dataflow region in `scope` takes no time, unless it is in `durations`."""
        self._netlist, self._clock, self._durations = netlist, clock, durations
        self._shared: set[str] = set()
        self.process = Process(scope.attributes.get("name", netlist.name))
        self.process.cycles = self._sequence(scope.blocks[0].ops, 0, ())
        self.process.operators.update(self._shared)

    def _sequence(self, ops: list[Op], now: float, outer: tuple[int, ...]) -> float:
        """The time at which `ops` end. `outer` has the turns of the loops around them."""
        stretch: list[Op] = []
        for op in ops:
            if _has_loops(op):
                now = self._nested(op, self._stretch(stretch, now, outer), outer)
                stretch = []
            else:
                stretch.append(op)
        return self._stretch(stretch, now, outer)

    def _stretch(self, ops: list[Op], now: float, outer: tuple[int, ...]) -> float:
        demand = _Demand()
        self._flow(ops, {}, 0, demand)
        self._shared.update(demand.operators)
        self._record(demand, math.prod(outer), now, (), 0)
        return now + math.ceil(demand.latency)

    def _nested(self, op: Op, now: float, outer: tuple[int, ...]) -> float:
        process = self.process
        if op.name == "hls.dataflow":
            process.regions[op.attributes["hls.id"]] += math.prod(outer)
            return now + self._durations.get(op, 0)
        if op.name not in ("scf.for", "scf.while"):
            ends = [self._sequence(block.ops, now, outer) for block in op.blocks]
            if "hls.share" not in op.attributes:
                return max(ends)
            taken, reached = op.attributes["hls.share"]
            return float(taken * ends[0] + (reached - taken) * ends[1]) / int(reached)
        trips = self._netlist.trips(op)
        if trips is None:
            process.open_loops.append(op)
            trips = 1
        if "hls.pipeline" in op.attributes:
            return self._pipeline(op, trips, now, outer)

        body = [inner for block in op.blocks for inner in block.ops]
        known = [set(process.reads), set(process.writes)]
        turn = self._sequence(body, now, (*outer, trips)) - now + 1
        marks = {o.operands[0]: o for o in op.walk() if "hls.timing" in o.attributes}
        for timings, before in zip((process.reads, process.writes), known, strict=True):
            for stream in timings.keys() - before:
                inner = timings[stream]
                timings[stream] = _repeated(inner, trips, turn, marks.get(stream))
        alone = _Demand()
        self._flow([inner for inner in body if not _has_loops(inner)], {}, 0, alone)
        own = math.ceil(alone.latency) + 1
        process.loops[op.attributes["hls.id"]] = Loop(1, own, own)
        return now + trips * turn

    def _pipeline(self, loop: Op, trips: int, now: float, outer: tuple[int, ...]) -> float:
        body = [op for block in loop.blocks for op in block.ops]
        demand = _Demand()
        self._flow(body, {}, 0, demand, burst=trips)
        interval = max(1, self._recurrence(loop, body, demand), *demand.accesses.values())
        dram = [demand.accesses[key] + costs.BURST_OVERHEAD * n for key, n in demand.bursts.items()]
        pace = max([interval, *dram])
        latency = math.ceil(demand.latency) + costs.LOOP_OVERHEAD
        words = max((demand.accesses[key] for key in demand.streams), default=1)
        self.process.loops[loop.attributes["hls.id"]] = Loop(interval, pace, latency, words)
        for operator, count in demand.operators.items():
            self.process.operators[operator] += math.ceil(count / interval)
        self._record(demand, math.prod(outer) * trips, now, ((trips, pace),), latency)
        return now + max(trips - 1, 0) * pace + words + latency

    def _record(
        self,
        demand: _Demand,
        runs: int,
        now: float,
        levels: tuple[tuple[int, float], ...],
        latency: float,
    ) -> None:
        for (stream, is_write), op in demand.streams.items():
            timing = Timing(now, (), latency if is_write else 0)
            for trips, pace in levels:
                count = demand.accesses[stream, is_write]
                shares = any(
                    n > 1 and key != (stream, is_write) and key in demand.streams
                    for key, n in demand.accesses.items()
                )
                timing = timing._replace(levels=((count, 1),), slack=pace * shares)
                timing = _repeated(timing, trips, pace, op)
            (self.process.writes if is_write else self.process.reads).setdefault(stream, timing)
        for (memory, is_write), bursts in demand.bursts.items():
            beats = runs * demand.accesses[memory, is_write]
            size = self._netlist.types[memory].word_bits // 8
            self.process.traffic["bytes_written" if is_write else "bytes_read"] += beats * size
            self.process.traffic["bursts"] += round(runs * bursts)

    def _recurrence(self, loop: Op, body: list[Op], demand: _Demand) -> int:
        """The cycles that the longest chain from one turn to a later one takes for each turn."""
        memories = [
            memory
            for memory, is_write in demand.accesses
            if is_write and (memory, False) in demand.accesses
            # A word arrives in a bank whatever is read from there.
            if self._netlist.storage(memory) != "banks"
        ]
        carried = loop.blocks[0].arguments[loop.name == "scf.for" :]
        sources = body[-1].operands if carried else []
        needed, chain = {*sources, *memories}, []
        for op in reversed(body):
            used = {value for inner in op.walk() for value in inner.operands}
            if op.name == "scf.condition" or needed & {*op.results, *used.intersection(memories)}:
                needed |= used
                chain.append(op)
        history = [dict.fromkeys([*carried, *memories], 0.0)]
        for _ in range(3 * SETTLING_TURNS):
            times = dict(history[-1])
            self._flow(chain[::-1], times, -math.inf, _Demand(), passes=loop.blocks[-1].arguments)
            passed = zip([*carried, *memories], [*sources, *memories], strict=True)
            history.append({value: max(times.get(source, 0), 0) for value, source in passed})
        growth = (time - history[SETTLING_TURNS][value] for value, time in history[-1].items())
        return math.ceil(max(growth, default=0) / (2 * SETTLING_TURNS) - 1e-9)

    def _flow(
        self,
        ops: list[Op],
        times: Times,
        earliest: float,
        demand: _Demand,
        copies: int = 1,
        burst: int = 1,
        passes: list[int] | None = None,
    ) -> list[float]:
        """Starts each op as soon as its operands are ready. Returns when each yield is."""
        ready: list[float] = []
        for op in ops:
            ready = [times.get(value, earliest) for value in op.operands]
            # A load waits for the stores before it, but a store does not.
            start = max([earliest, *ready[op.name in STORES :]])
            if op.name == "scf.condition":
                times.update(zip(passes or [], ready[1:], strict=False))
            elif op.blocks:
                ends = self._flow_inside(op, times, earliest, ready, demand, copies)
                times.update(zip(op.results, ends, strict=False))
            else:
                end = start + self._issue(op, demand, copies, burst)
                demand.latency = max(demand.latency, end)
                times.update(dict.fromkeys(op.results, end))
                if op.name in STORES:
                    times[op.operands[0]] = max(ready[0], end)
        return ready

    def _flow_inside(
        self,
        op: Op,
        times: Times,
        earliest: float,
        ready: list[float],
        demand: _Demand,
        copies: int,
    ) -> list[float]:
        arguments, body = op.blocks[0]
        if op.name == "hls.lanes":
            lanes = self._netlist.types[op.results[0]].lanes
            return self._flow(body, times, earliest, demand, copies * lanes)
        if op.name == "scf.if":
            sides = [self._flow(block.ops, times, earliest, demand, copies) for block in op.blocks]
            return [max(*ends, ready[0]) for ends in zip(*sides, strict=False)]
        carried, trips = ready[3:], self._netlist.trips(op) or 0
        for _ in range(trips):
            times.update(zip(arguments[1:], carried, strict=True))
            carried = self._flow(body, times, earliest, demand, copies, burst=trips)
        return carried

    def _issue(self, op: Op, demand: _Demand, copies: int, burst: int) -> float:
        """Counts what `op` needs, and returns its latency."""
        netlist = self._netlist
        if op.name in ("hls.read", "hls.write"):
            key = op.operands[0], op.name == "hls.write"
            # Two places in the code that use one stream are in different branches.
            if demand.streams.setdefault(key, op) is op:
                demand.accesses[key] += copies
            return costs.latency_of("FIFO", self._clock)
        if op.name in LOADS | STORES:
            return self._access(op, demand, copies, burst)
        if op.name == "hls.buffer":
            return 0
        element = netlist.types[op.results[0]].element if op.results else ""
        constant = netlist.constant(op.operands[-1]) if op.operands else None
        operator = costs.operator_of(op.name, element, constant)
        demand.operators[operator] += copies
        return costs.latency_of(operator, self._clock)

    def _access(self, op: Op, demand: _Demand, copies: int, burst: int) -> float:
        netlist, memory, is_write = self._netlist, op.operands[0], op.name in STORES
        storage = netlist.storage(memory)
        if storage in ("", "registers", "s_axilite"):
            demand.accesses[memory, is_write] = 1 if storage else 0
            return 0
        has_own_copy = op.name == "hls.gather" and netlist.constant(op.operands[1]) is None
        demand.accesses[memory, is_write] += 1 if has_own_copy else copies
        if storage != "m_axi":
            return costs.latency_of("write RAM" if is_write else "read RAM", self._clock)
        beats = burst if "burst" in op.attributes else 1
        share = math.ceil(beats / netlist.limits["longest_burst"]) / max(beats, 1)
        demand.bursts[memory, is_write] = demand.bursts.get((memory, is_write), 0) + copies * share
        return netlist.limits["memory_latency"]


def _repeated(inner: Timing, trips: int, pace: float, op: Op | None) -> Timing:
    """`inner` in each turn of a loop, or in those turns that the op's mark names."""
    if op is None or "hls.timing" not in op.attributes:
        return inner._replace(levels=((trips, pace), *inner.levels))
    first, lines, period, items = op.attributes["hls.timing"]
    return inner._replace(
        first=inner.first + first * pace, levels=((lines, period * pace), (items, pace))
    )
