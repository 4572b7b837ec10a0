"""Splits the loop of a scan into loops over a chunk of items, most of which run in SIMD lanes.

Only a recurrence has to go item by item. State that is on no cycle is just an earlier item's value,
so it is read from a buffer at an offset, and what comes before and after the recurrences is a map.
No operation is changed, and none moves relative to another of the same item.
"""

import dataclasses
from collections.abc import Iterable

import numpy as np

from sarjit.backends.cpu.stream.transposes import is_shuffled
from sarjit.backends.cpu.stream.writer import EXACT_MATH
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Firing, Memory, Register, Value
from sarjit.lowering.stream.recurrences import Part, groups, is_recurrence, sources

# With more reals in an item, a buffer for each costs more, to compile and to run, than lanes gain.
WIDEST_IN_LANES = 256

# Loops run in the order of these numbers. Those between them are in lanes.
UNPACKING, RECURRING, PACKING = -(1 << 30), 0, 1 << 30


@dataclasses.dataclass(eq=False)
class Line:
    """A buffer of one value for each item of a chunk, after those of some items before it."""

    source: Value
    registers: list[Register] = dataclasses.field(default_factory=list)  # from the latest


class Plan:
    def __init__(self, firing: Firing, builder: Builder, vector_bytes: int) -> None:
        self.firing, self.vector_bytes = firing, vector_bytes
        self.shuffles_items = is_shuffled(firing.reads[0].values, vector_bytes)
        self.failure = first_failure(firing, builder)
        self.output = firing.writes[0] if firing.writes else None
        self.invariant: dict[Part, None] = {}
        self.serial: set[Part] = set()
        self.loop_of: dict[Value, int] = {}
        self.lines: list[Line] = []
        self.places: dict[Value, tuple[Line, int]] = {}  # with how many items back
        written = [self.output.enable, *self.output.values] if self.output else []
        state: list[Part] = [*(r.value for r in firing.registers), *firing.memories]
        self._groups = groups([*written, *self.failure, *state])
        self._parts = [part for group in self._groups for part in group]
        later = self._classify()
        self._join_lines()

        def sink(values: Iterable[Value]) -> int:
            return PACKING if later.intersection(values) or not self.serial else RECURRING

        self.output_loop, self.failure_loop = sink(written), sink(self.failure)
        if is_shuffled(written[1:], vector_bytes) and written[0] is builder.true:
            self.output_loop -= self.output_loop == PACKING
        uses = [(value, self.output_loop) for value in written]
        self._order_loops([*uses, *((value, self.failure_loop) for value in self.failure)])

    def _classify(self) -> set[Part]:
        """Find what is invariant and what is serial. Gives what has to follow the recurrences."""
        seeds: set[Part] = set()
        is_wide = len(self.firing.reads[0].values) > WIDEST_IN_LANES
        for group in self._groups:
            part = group[0]
            varies = part.stores if isinstance(part, Memory) else part.name in _VARYING
            if not varies and all(each in self.invariant for each in sources(part)):
                self.invariant[part] = None
            elif is_wide or is_recurrence(group) or is_scalar_only(part):
                seeds.update(group)
        # Neither a store nor a loop of the user's may run on after a failure.
        if any(isinstance(seed, Memory) or seed.name == "scf.while" for seed in seeds):
            seeds.update(value for value in self.failure if value not in self.invariant)
        after, before = set(seeds), set(seeds)
        for part in self._parts:
            if not after.isdisjoint(sources(part)):
                after.add(part)
        for part in self._parts[::-1]:
            if part in before:
                before.update(sources(part))
        self.serial = after & before
        return set(self._parts) - before - set(self.invariant)

    def _join_lines(self) -> None:
        for part in self._parts:
            if isinstance(part, Value) and part.name == "sar.state" and part not in self.serial:
                line, age = self.places.get(part.detail.next, (None, 0))
                if line is None or age < len(line.registers):
                    self.lines.append(line := Line(part.detail.next))
                    self.places.setdefault(line.source, (line, 0))
                line.registers.append(part.detail)
                self.places[part] = line, len(line.registers)

    def _order_loops(self, uses: list[tuple[Value, int]]) -> None:
        """Each value is computed as late as it can be, so that few need a buffer."""
        latest: dict[Part, int] = {}

        def need(value: Part, loop: int) -> None:
            latest[value] = min(latest.get(value, loop), loop)

        for value, loop in uses:
            need(value, loop)
        for part in self._parts[::-1]:
            loop = latest.get(part, PACKING)
            loop = RECURRING if part in self.serial else loop - (loop in (RECURRING, PACKING))
            if isinstance(part, Value):
                self.loop_of[part] = UNPACKING if self._is_unpacked(part) else loop
                age = (
                    self.places[part][1] if part.name == "sar.state" and part in self.places else 0
                )
            else:
                age = 0
            for source in sources(part):
                need(source, loop - (age == 1))
                if not age and isinstance(source, Value) and part not in self.invariant:
                    uses.append((source, loop))
        uses += [(line.source, self.loop_of[line.source]) for line in self.lines]
        for value, loop in uses:
            is_read = value.name == "sar.input" and self.reads_input(value, loop)
            is_at_hand = is_read or value in self.invariant or value in self.places
            if not is_at_hand and self.loop_of[value] != loop:
                self.lines.append(Line(value))
                self.places[value] = self.lines[-1], 0

    def _is_unpacked(self, value: Value) -> bool:
        return value.name == "sar.input" and not self.shuffles_items

    def reads_input(self, value: Value, loop: int) -> bool:
        """Whether a loop takes this real straight from the stream."""
        return not (in_lanes(loop) and self._is_unpacked(value))

    def is_stream(self, line: Line) -> bool:
        """Whether a line holds whole items, as the stream does."""
        return self.firing.reads[0].values == (line.source,)

    @property
    def reach(self) -> int:
        """How many of the latest items the state depends on. Nothing may be serial."""
        ages: dict[Part, int] = {}
        for part in self._parts:
            is_delay = isinstance(part, Value) and part.name == "sar.state"
            ages[part] = is_delay + max((ages[each] for each in sources(part)), default=0)
        return max(ages.values(), default=0)

    @property
    def loops(self) -> list[int]:
        found = {self.loop_of[line.source] for line in self.lines if not self.is_stream(line)}
        found |= {RECURRING} if self.serial else set()
        found |= {self.output_loop} if self.output else set()
        return sorted(found | ({self.failure_loop} if self.failure else set()))


_VARYING = ("sar.state", "sar.input")


def in_lanes(loop: int) -> bool:
    return loop not in (UNPACKING, RECURRING, PACKING)


def is_scalar_only(part: Part) -> bool:
    if isinstance(part, Memory) or part.name in ("sar.load", "scf.while", "sar.result"):
        return True
    return part.name.startswith("math.") and part.name[5:] not in EXACT_MATH


def first_failure(firing: Firing, builder: Builder) -> list[Value]:
    """The number of the first check that fails, or 0, and its two details. Empty if none can."""
    found = [builder.integer(0, np.dtype(np.int32)), builder.integer(0), builder.integer(0)]
    for check in firing.checks[::-1]:
        own = [builder.integer(check.failure, found[0].dtype), *check.details]
        found[: len(own)] = [
            builder.select(check.ok, a, b) for a, b in zip(found, own, strict=False)
        ]
    return found if found[0].constant != 0 else []
