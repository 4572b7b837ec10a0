"""Chooses the kernels of a scan: for long and for short blocks, of single calls and of periods."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sarjit.backends.cpu.stream import integers
from sarjit.backends.cpu.stream.entry import Choice, Entry
from sarjit.backends.cpu.stream.kernel import Homes, Kernel
from sarjit.backends.cpu.stream.lanes import MOST_ABREAST, MOST_VECTORS, VECTOR_BUDGET, Lanes
from sarjit.backends.cpu.stream.orders import gains_from_stagger
from sarjit.backends.cpu.stream.packs import Packs
from sarjit.backends.cpu.stream.periods import find_period, repeated
from sarjit.backends.cpu.stream.plan import Plan
from sarjit.backends.cpu.stream.rewriting import all_values
from sarjit.backends.cpu.stream.rings import Rings
from sarjit.backends.cpu.stream.teams import TASKS_PER_THREAD, Team, team_for
from sarjit.backends.cpu.stream.transposes import LARGE_VECTOR_BYTES, is_shuffled
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Firing

# A second kernel, for short blocks, is only worth its compile time if the first takes this many
# instructions for the shortest.
CHEAPEST_REPLACED = 600
# A result of fewer reals leaves too many lanes empty if they lie across its elements.
FEWEST_PACKED = 5
# A load from a delay line is not aligned, and takes longer than a product and a sum. With this
# many of them, it pays to shuffle the stream so that neighbouring calls can share each.
SHORTEST_SHARED = 8
# A shared load waits in a register for each later call. Past this many, calls only share in pairs.
MOST_WAITING = 24
# A sum of floats waits three or four cycles for each term, on CPUs that can start two in a cycle.
# This many only fit in 16 registers if their calls are staggered.
SUMS_IN_FLIGHT = 8
# Lanes need few of LLVM's passes, if they do this many times the work that goes item by item.
LANES_TO_SERIAL = 16


class Compiled(NamedTuple):
    modules: list[str]  # of LLVM IR, which define `scan`
    finished: list[str]  # the same, with little in them for LLVM to improve
    scratch_bytes: int
    drops: bool  # whether a call may give None
    period: int  # only one of this many calls in a row gives a result
    fewest_threaded: int | None  # a block of this many items is shared among threads


class _Kernels:
    def __init__(self, builder: Builder, vector_bytes: int, has_loop: bool) -> None:
        self.builder, self.vector_bytes, self.has_loop = builder, vector_bytes, has_loop
        self.named: dict[str, Kernel] = {}

    def _name(self, kernel: Kernel) -> str:
        name = f"{type(kernel).__name__.lower()}{len(self.named)}"
        self.named[name] = kernel.write() if isinstance(kernel, Lanes) else kernel
        return name

    def choose(self, firing: Firing, homes: Homes, is_always_short: bool = False) -> Choice:
        builder, packs = self.builder, None
        if not self.has_loop:
            is_wide = any(len(write.values) >= FEWEST_PACKED for write in firing.writes)
            if is_wide and not any(memory.stores for memory in firing.memories):
                packs = Packs(firing, builder, homes, self.vector_bytes)
            integers.cheapen(firing, builder)
        plan = Plan(firing, builder, self.vector_bytes)
        wide, narrow = (Lanes(plan, homes, n) for n in (MOST_VECTORS, 1))
        if packs and packs.cost <= wide.item_cost + wide.step_cost / wide.lanes:
            return Choice(self._name(packs))
        if is_always_short:
            return Choice(self._name(narrow))
        if not self.has_loop and (sharing := _sharing_calls(plan)):
            grouped, calls = self._grouped(firing, homes, sharing)
            short, most = Choice(self._name(narrow)), 2 * narrow.lanes
            if sharing < MOST_VECTORS:
                # The history of such wide items is slow to lay out for a group.
                short, most = Choice(self._name(wide), short, most), 2 * wide.lanes
            return Choice(self._name(grouped), short, most, calls)
        if wide.step_cost < CHEAPEST_REPLACED:
            return Choice(self._name(wide))
        has_narrower = narrow.lanes < wide.lanes
        most = wide.step_cost // (packs.cost - wide.item_cost) if packs else 0
        if packs and most >= (2 if has_narrower else 1):
            # Lanes that are not all filled cost about one item more.
            return Choice(self._name(wide), Choice(self._name(packs)), most + 1, lanes=wide.lanes)
        fewer = Choice(self._name(narrow)) if has_narrower else None
        return Choice(self._name(wide), fewer, narrow.lanes)

    def threaded(self, choice: Choice, pointers: Sequence[str]) -> Choice:
        """With a team for the longest blocks, if its kernel allows one."""
        kernel = self.named[choice.long]
        # A loop may be endless even if no item has a part in it, and no signal stops a task.
        if self.has_loop or not isinstance(kernel, Lanes):
            return choice
        if not (team := team_for(kernel, choice.long)):
            return choice
        task = team.size * choice.group
        fewest = 2 * TASKS_PER_THREAD * task
        return Choice(self._name(team.write(pointers)), choice, fewest - 1, task)

    def modules(self, pointers: Sequence[str]) -> tuple[list[str], list[str]]:
        """Those that LLVM is to improve, and those that are finished."""
        modules: tuple[list[str], list[str]] = [], []
        for name, kernel in self.named.items():
            is_finished = (
                isinstance(kernel, Lanes) and kernel.step_cost > LANES_TO_SERIAL * kernel.item_cost
            )
            modules[is_finished].append(kernel.module(name, pointers))
            if isinstance(kernel, Team):
                modules[False].append(kernel.helper(pointers))
        return modules

    def _grouped(self, firing: Firing, homes: Homes, calls: int) -> tuple[Lanes, int]:
        """A kernel for up to this many neighbouring calls, and how many it takes."""

        def planned(calls: int) -> tuple[Plan, Homes]:
            group, own = repeated(firing, self.builder, homes, [{}] * calls)
            return Plan(group, self.builder, self.vector_bytes), own

        results = firing.writes[0].values
        if self.vector_bytes < LARGE_VECTOR_BYTES and results[0].dtype.kind == "f":
            vectors = SUMS_IN_FLIGHT // len(results)
            fewer = min(calls, vectors // 2)  # so that each tap serves two vectors
            plan, own = planned(fewer)
            if gains_from_stagger(plan.firing.writes[0].values, plan.invariant):
                return Lanes(plan, own, vectors // fewer, staggers=True), fewer
        return Lanes(*planned(calls), MOST_VECTORS // calls), calls


def _sharing_calls(plan: Plan) -> int:
    """How many neighbouring calls should share their loads, or 0."""
    if plan.serial or plan.output is None or not plan.output.enable.constant:
        return 0
    reals = len(plan.firing.reads[0].values)
    calls = MOST_VECTORS if (MOST_VECTORS - 1) * reals <= MOST_WAITING else 2
    is_small = 0 < MOST_VECTORS * len(plan.output.values) <= MOST_ABREAST
    is_small &= is_shuffled(MOST_VECTORS * plan.firing.reads[0].values, plan.vector_bytes)
    is_deep = any(len(line.registers) >= SHORTEST_SHARED for line in plan.lines)
    return calls * (is_small and is_deep and MOST_VECTORS * len(plan.loop_of) <= VECTOR_BUDGET)


@np.errstate(all="ignore")
def write_scan(
    firing: Firing, builder: Builder, homes: Homes, pointers: Sequence[str], vector_bytes: int
) -> Compiled:
    """`pointers` are those of the homes and then `THREADS`, as the launcher passes them."""
    registers, rings, period = [*firing.registers], Rings(firing, builder), None
    has_loop = any(value.name == "scf.while" for value in all_values(firing))
    if not has_loop:
        rings.straighten()
        homes = homes | rings.homes
        period = find_period(firing, builder, homes)
    kernels = _Kernels(builder, vector_bytes, has_loop)
    single = kernels.choose(firing, homes, is_always_short=bool(period))
    passed, length = [*pointers, *rings.pointers], len(period.cycle.counts) if period else 1
    longest = kernels.choose(period.firing, period.homes) if period else single
    longest = kernels.threaded(longest, passed)
    entry = Entry(homes, rings, pointers, max(k.scratch_bytes for k in kernels.named.values()))
    if period:
        entry.write(registers, single, (period, longest))
    else:
        entry.write(registers, longest, None)
    modules, finished = kernels.modules(passed)
    is_threaded = isinstance(kernels.named[longest.long], Team)
    return Compiled(
        [entry.module("scan", pointers), *modules],
        finished,
        entry.scratch_bytes,
        drops=any(write.enable is not builder.true for write in firing.writes),
        period=length,
        fewest_threaded=length * (longest.most_short + 1) if is_threaded else None,
    )
