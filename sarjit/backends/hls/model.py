"""Modelled cycles, traffic and resources, and FIFO depths, from the loops of an emitted design."""

import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Iterable

import numpy as np

from sarjit.backends.hls import costs, leaves
from sarjit.backends.hls.netlist import Netlist, Op
from sarjit.backends.hls.options import Resources
from sarjit.backends.hls.schedule import LOADS, STORES, Process, Scheduler, Timing
from sarjit.typing import Array

# The items of each stream whose times are worked out. Between them, times are interpolated.
SAMPLED_ITEMS = 257
# Passes down a region. Before each but the first, full FIFOs hold up the processes above them.
ROUNDS = 2
# A FIFO of two lets a word pass in every cycle.
SHALLOWEST = 2
# A single line that never forks cannot deadlock, and is too long to hold. This only smooths it.
SMOOTHING_DEPTH = 64


@dataclasses.dataclass
class Hardware:
    """Operators and memories. Which kind of RAM holds a memory is decided for the whole design."""

    operators: Counter[str] = dataclasses.field(default_factory=Counter)
    memories: list[costs.Memory] = dataclasses.field(default_factory=list)

    def resources(self, deepest_lutram: int, uram_depth: int) -> Resources:
        table = [(costs.OPERATORS[name], count) for name, count in self.operators.items()]
        parts = [Resources(cost.bram36 * count, 0, cost.dsp * count) for cost, count in table]
        parts += [costs.blocks_for(memory, deepest_lutram, uram_depth) for memory in self.memories]
        return _total(parts)


def _total(parts: Iterable[Resources]) -> Resources:
    return Resources(*map(sum, zip(Resources(0, 0, 0), *parts, strict=True)))


class Region:
    """One dataflow region, for one start."""

    def __init__(self, op: Op, netlist: Netlist, clock: float) -> None:
        self.op = op
        body = op.blocks[0].ops
        self.fifos = {fifo.results[0]: fifo for fifo in body if fifo.name == "hls.fifo"}
        self.processes = [
            leaves.process_of(each, netlist, clock)
            if each.name == "hls.leaf"
            else Scheduler(netlist, clock, each).process
            for each in body
            if each.name in ("hls.leaf", "hls.process")
        ]
        self.traffic = sum((process.traffic for process in self.processes), Counter[str]())
        self.depths = dict.fromkeys(self.fifos, SHALLOWEST) | self._safe_depths()
        self.cycles = self._duration()
        self.hardware = Hardware(
            sum((process.operators for process in self.processes), Counter[str]()),
            [
                *(memory for process in self.processes for memory in process.memories),
                *_buffers(op.walk(), netlist),
                *(
                    costs.Memory(netlist.types[s].word_bits, n, 1, False)
                    for s, n in self.depths.items()
                ),
            ],
        )

    def _duration(self) -> int:
        """A process falls behind its own timetable by the longest that it has had to wait: for an
        item to arrive, or for room in a FIFO."""
        delays = [_Delay() for _ in self.processes]
        readers = {
            s: (t, d)
            for p, d in zip(self.processes, delays, strict=True)
            for s, t in p.reads.items()
        }
        channels = [
            (written, writer, *readers[stream], self.depths[stream])
            for process, writer in zip(self.processes, delays, strict=True)
            for stream, written in process.writes.items()
            if stream in self.fifos and written.items == readers[stream][0].items > 0
        ]
        for round in range(ROUNDS):
            for written, writer, read, reader, depth in reversed(channels if round else []):
                if written.items > depth:
                    items = _sampled(written.items - depth)
                    room = reader.actual(_times(read, items), is_least=True)
                    writer.wait(_times(written, items + depth) + written.latency, room)
            for written, writer, read, reader, _ in channels:
                items = _sampled(written.items)
                reader.wait(
                    _times(read, items), writer.actual(_times(written, items)) + written.latency
                )
        ends = (
            d.actual(np.array([p.cycles]))[0] for p, d in zip(self.processes, delays, strict=True)
        )
        return math.ceil(max(ends, default=0)) + costs.REGION_OVERHEAD

    def _safe_depths(self) -> dict[int, int]:
        """Depths under which a timetable exists that runs every process at the slowest one's rate.

        Processes that only wait for one another finish in any order if they do in one, so these
        depths cannot deadlock. Time is in units of the whole sweep.
        """
        steady = {
            stream for stream, fifo in self.fifos.items() if "hls.once" not in fifo.attributes
        }
        spans = [_span(process, steady) for process in self.processes]
        reads, writes = {}, {}
        for number, (process, span) in enumerate(zip(self.processes, spans, strict=True)):
            for stream in steady & process.reads.keys():
                reads[stream] = number, *_envelope(process.reads[stream], span, max(spans))
            for stream in steady & process.writes.keys():
                writes[stream] = number, *_envelope(process.writes[stream], span, max(spans))

        # A reader starts this long after its writer, so that it never finds its FIFO empty.
        edges = sorted((reads[s][0], writes[s][0], writes[s][2] - reads[s][1]) for s in steady)
        starts = [0.0] * len(spans)
        for reader in sorted({reader for reader, _, _ in edges}):
            starts[reader] = max(starts[w] + gap for r, w, gap in edges if r == reader)
        # Nor does a writer start sooner than it must.
        for writer in sorted({writer for _, writer, _ in edges}, reverse=True):
            starts[writer] = min(starts[r] - gap for r, w, gap in edges if w == writer)

        forks = any(len(steady & process.writes.keys()) > 1 for process in self.processes)
        depths = {}
        for stream in steady:
            (reader, _, latest), (writer, earliest, _) = reads[stream], writes[stream]
            items = self.processes[writer].writes[stream].items
            held = math.ceil(items * (starts[reader] + latest - starts[writer] - earliest) - 1e-3)
            most = items if forks or self.op.attributes["hls.lines"] > 1 else SMOOTHING_DEPTH
            depths[stream] = max(min(held + SHALLOWEST, most), SHALLOWEST)
        return depths


class _Delay:
    """How far a process is behind its own timetable, at each time of that."""

    def __init__(self) -> None:
        self._waits: list[tuple[Array, Array]] = []

    def wait(self, due: Array, possible: Array) -> None:
        if (late := np.maximum.accumulate(possible - due))[-1] > 0:
            self._waits.append((due, late))

    def actual(self, times: Array, is_least: bool = False) -> Array:
        """Between two sampled items a wait grows evenly, or if `is_least` not at all."""
        delay = np.zeros(len(times))
        for due, late in self._waits:
            known = due[np.searchsorted(due, times, "right") - 1] if is_least else times
            delay = np.maximum(delay, np.interp(np.minimum(known, times), due, late, left=0))
        return times + delay


@functools.lru_cache(maxsize=64)
def _sampled(items: int) -> Array:
    return np.linspace(0, items - 1, min(items, SAMPLED_ITEMS)).astype(np.int64)


def _times(timing: Timing, items: Array) -> Array:
    times = np.full(len(items), float(timing.first))
    for count, stride in reversed(timing.levels):
        items, place = np.divmod(items, max(count, 1))
        times += place * stride
    return times


def _span(process: Process, steady: set[int]) -> float:
    timings = (t for s, t in (process.reads | process.writes).items() if s in steady and t.levels)
    return max((math.prod(timing.levels[0]) for timing in timings), default=1)


def _envelope(timing: Timing, span: float, slowest: float) -> tuple[float, float]:
    """How early and how late an item can be, against an even flow through the whole sweep."""
    early = late = timing.first / span + timing.latency / slowest
    inside = 1
    for count, stride in reversed(timing.levels):
        drift = (count - 1) * (stride / span - inside / timing.items)
        early, late, inside = early + min(drift, 0), late + max(drift, 0), inside * count
    return early, late + timing.slack / span


def _buffers(ops: Iterable[Op], netlist: Netlist) -> list[costs.Memory]:
    memories = []
    for op in ops:
        if op.name != "hls.buffer" or op.attributes["storage"] == "registers":
            continue
        kind = netlist.types[op.results[0]]
        if op.attributes["storage"] == "banks":
            copies, banks, depth = kind.shape
            memories.append(costs.Memory(8 * kind.dtype.itemsize, depth, copies * banks))
        elif kind.shape:
            is_blank = op.attributes["storage"] == "ram" and "init" not in op.attributes
            memories.append(costs.Memory(kind.word_bits, kind.shape[0], 1, is_blank))
    return memories


def _port_memories(netlist: Netlist) -> list[costs.Memory]:
    """The buffer of each AXI master in each direction that it goes, and the RAM behind a port."""
    bursts = netlist.limits["longest_burst"] * netlist.limits["outstanding_bursts"]
    masters = {
        (port.fields["bundle"], op.name in STORES): port.type.word_bits
        for op in netlist.top.walk()
        if op.name in LOADS | STORES
        and (port := netlist.ports.get(op.operands[0]))
        and port.mode == "m_axi"
    }
    rams = [port.type for port in netlist.ports.values() if port.mode == "bram"]
    return [
        *(costs.Memory(bits, bursts, 1, False) for bits in masters.values()),
        *(costs.Memory(ram.word_bits, ram.shape[0]) for ram in rams),
    ]


class Model:
    def __init__(self, netlist: Netlist, clock: float) -> None:
        self.netlist = netlist
        self.regions = [Region(op, netlist, clock) for op in netlist.ops("hls.dataflow")]
        # The code between the regions, and the memories that outlast them.
        self.control = Scheduler(netlist, clock, netlist.top).process
        inside = {op for region in self.regions for op in region.op.walk()}
        outside = (op for op in netlist.top.walk() if op not in inside)
        memories = [*_buffers(outside, netlist), *_port_memories(netlist)]
        self.shared = Hardware(self.control.operators, memories)
        durations = {region.op: region.cycles for region in self.regions}
        self.cycles = math.ceil(Scheduler(netlist, clock, netlist.top, durations).process.cycles)
        self.processes = [self.control, *(p for region in self.regions for p in region.processes)]

    def starts(self, region: Region) -> int:
        return self.control.regions[region.op.attributes["hls.id"]]

    def resources(self, parts: list[Hardware] | None = None, uram_depth: int = 0) -> Resources:
        """Of these parts or the whole design, with UltraRAM from this depth or the design's own."""
        limits = self.netlist.limits
        depths = limits["deepest_lutram"], uram_depth or limits["uram_depth"]
        parts = parts or [self.shared, *(region.hardware for region in self.regions)]
        return _total(part.resources(*depths) for part in parts)

    def settings(self) -> dict[str, list[int]]:
        """The FIFO depths and initiation intervals for hls-emit."""
        loops = {k: loop for process in self.processes for k, loop in process.loops.items()}
        return {
            "depths": [region.depths[stream] for region in self.regions for stream in region.fifos],
            "intervals": [
                loops[k].interval if k in loops else 1 for k in range(max(loops, default=0) + 1)
            ],
        }
