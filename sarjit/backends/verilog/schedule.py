"""Gives each value of a firing its stage in a pipeline.

Operations are chained for as long as they fit in a clock period. State is read as late as its
recurrence allows, and the next firing may read it only once this one has written it. The longest
such wait is the initiation interval (II).
"""

import dataclasses
import math

from sarjit.ast_frontend.errors import Position
from sarjit.backends.hardware.stream_names import dotted, shown_position
from sarjit.backends.verilog.delays import delay
from sarjit.backends.verilog.dependences import Node, components, sources
from sarjit.backends.verilog.widths import Widths, fixed, handshake, is_deep, results
from sarjit.lowering.stream.firing import Firing, Memory, Value, in_order


@dataclasses.dataclass(frozen=True)
class Recurrence:
    """State that takes `ii` cycles to update. `position` is that of the slowest step on the way."""

    attribute: str
    ii: int
    position: Position | None

    @property
    def line(self) -> int | None:
        return self.position.line if self.position else None

    def __str__(self) -> str:
        message = f"the recurrence through {self.attribute} cannot meet II=1, and gets II={self.ii}"
        if self.position is None:
            return message
        return f"{self.position.file}:{self.line}: {message}\n{self.position}"


def is_state(node: Node) -> bool:
    if isinstance(node, Memory):
        return True
    return node.name == "sar.state" and fixed(node) is None


def live_operands(value: Value) -> tuple[Value, ...]:
    return value.operands if fixed(value) is None else ()


class Schedule:
    def __init__(self, firing: Firing, widths: Widths, period: float) -> None:
        self._firing, self._widths, self._period = firing, widths, period
        self.values = in_order((v for v in widths if isinstance(v, Value)), live_operands)
        self.start: dict[Node, int] = {}  # the stage that computes a value, or reads a state
        self.written: dict[Node, int] = {}  # the stage that updates a state
        self._ready: dict[Node, tuple[int, float]] = {}  # the stage, and the time within it
        self._first = set(in_order(handshake(firing), live_operands))
        self.recurrences: list[Recurrence] = []
        order: dict[Node, int] = {value: k for k, value in enumerate(self.values)}
        for group in components(widths):
            self._place_group(sorted(group, key=lambda node: order.get(node, -1)))
        self.ii = max((recurrence.ii for recurrence in self.recurrences), default=1)
        # Outputs come straight from registers.
        self.last = 1 + max([0, *self.written.values(), *map(self._stage, results(firing))])

    def _stage(self, node: Node) -> int:
        return self._ready[node][0]

    def _place(self, value: Value) -> None:
        stage, time = max((self._ready[each] for each in sources(value)), default=(0, 0.0))
        takes = delay(value, self._widths)
        is_table = value.name == "sar.load" and not value.detail.stores
        if is_table and is_deep(value.detail.initial) and value not in self._first:
            stage, time = stage + 1, 0
        if value in self._first or time + takes <= self._period:
            self.start[value], self._ready[value] = stage, (stage, time + takes)
            return
        stage += time > 0
        self.start[value] = stage
        # What outlasts a period is followed by registers, for synthesis to move into it.
        spare = math.ceil(takes / self._period) - 1
        self._ready[value] = stage + spare, takes - spare * self._period

    def _place_group(self, group: list[Node]) -> None:
        states = [node for node in group if is_state(node)]
        if not states:
            assert isinstance(group[0], Value)
            return self._place(group[0])
        members = set(group)
        outside = [each for node in group for each in sources(node) if each not in members]
        entry = max(map(self._stage, outside), default=0)
        # A stage later, all that comes from outside is in registers, so the cycle is shortest.
        choices = [entry, entry + 1] if self._first.isdisjoint(group) else [0]
        if any(isinstance(s, Memory) and s.stores and is_deep(s.initial) for s in states):
            choices = choices[-1:]
        read = min(choices, key=lambda stage: self._place_cycle(group, stage))
        ii = self._place_cycle(group, read)
        if ii > 1:
            self.recurrences.append(self._describe(max(states, key=self.written.__getitem__), ii))

    def _place_cycle(self, group: list[Node], read: int) -> int:
        """The II that comes of reading the group's state in this stage."""
        states = [node for node in group if is_state(node)]
        for state in states:
            self.start[state], self._ready[state] = read, (read, 0.0)
        loads = []
        for node in group:
            if isinstance(node, Value) and not is_state(node):
                self._place(node)
                loads += [node] * (node.name == "sar.load")
        for state in states:
            awaited = sources(state) + [load for load in loads if load.detail is state]
            self.written[state] = max([read, *map(self._stage, awaited)])
        return 1 + max(self.written[state] for state in states) - read

    def _describe(self, state: Node, ii: int) -> Recurrence:
        path: list[Value] = []
        node = state
        while sources(node):
            node = max(sources(node), key=self._ready.__getitem__)
            if isinstance(node, Memory) or is_state(node):
                break
            path.append(node)
        slowest = max(path, key=lambda value: delay(value, self._widths), default=None)
        holder = state if isinstance(state, Memory) else state.detail
        position = shown_position(slowest.position) if slowest else None
        return Recurrence(dotted((self._firing.name, *holder.path)), ii, position)
