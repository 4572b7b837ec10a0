"""Shares a long block among threads, where the state remembers only so many items.

A thread starts anywhere in the block from its own copy of the state, which it brings up to date by
running the items just before and dropping their results. So no bit depends on the threads.
"""

from collections.abc import Sequence
from typing import Self

from sarjit.backends.cpu.stream.kernel import (
    ALIGNMENT,
    THREADS,
    WORK_BETWEEN_SIGNALS,
    Kernel,
    shared,
)
from sarjit.backends.cpu.stream.lanes import Lanes
from sarjit.backends.cpu.stream.launcher import LARGEST_ON_STACK
from sarjit.backends.cpu.stream.writer import Writer
from sarjit.lowering.stream.firing import Value

# In instructions. Longer tasks leave threads idle at the end, and shorter ones start more often.
TASK_COST = 1 << 17
# A task has at least this many items for each that is run again at its start.
ITEMS_TO_REPEATED = 32
# This many tasks repay waking a thread.
TASKS_PER_THREAD = 4

# libomp's `ident_t`, for a place in no source.
_SOURCE = r"""
@nowhere = private constant [23 x i8] c";unknown;unknown;0;0;;\00"
@source = private constant {i32, i32, i32, i32, ptr} {i32 0, i32 2, i32 0, i32 22, ptr @nowhere}
declare void @__kmpc_fork_call(ptr, i32, ptr, ...)
"""


class Team(Kernel):
    """Its count and its status are in tasks, each of `size` items of the kernel that it calls."""

    def __init__(self, kernel: Lanes, name: str, reach: int) -> None:
        """The kernel's state depends on the last `reach` items."""
        super().__init__(kernel.homes)
        self.kernel, self.name, self.reach = kernel, name, reach
        cost = max(1, kernel.step_cost) / kernel.lanes + kernel.item_cost
        size = max(int(TASK_COST / cost), ITEMS_TO_REPEATED * max(reach, kernel.lanes))
        self.size = -(-size // kernel.chunk) * kernel.chunk
        # Signals are handled between rounds of tasks, since only the calling thread can do that.
        self._round = WORK_BETWEEN_SIGNALS // (self.size * kernel.work)
        firing = kernel.plan.firing
        self._item_bytes = _size(firing.reads[0].values)
        self._result_bytes = _size(firing.writes[0].values)
        self._state_bytes: dict[str, int] = {}
        for register in firing.registers:
            base, offset = self.homes[register]
            end = (offset + 1) * register.value.dtype.itemsize
            self._state_bytes[base] = max(end, self._state_bytes.get(base, 0))

    @property
    def is_workable(self) -> bool:
        own = self.kernel.scratch_bytes + sum(self._state_bytes.values())
        return own <= LARGEST_ON_STACK and self._round >= 2 * TASKS_PER_THREAD

    def write(self, pointers: Sequence[str]) -> Self:
        code, self.scratch_bytes = self.code, self.kernel.scratch_bytes
        dropped = self.reserve(self.reach * self._result_bytes)
        count = code.let(f"mul i64 %count, {self.size}")
        most = code.let(f"udiv i64 %count, {TASKS_PER_THREAD}")
        threads = _least(code, code.get(THREADS, "i64"), most)
        with code.when(code.let(f"icmp sle i64 {threads}, 1"), returns=True):
            status = self._run(code, count, "%items", "%results", shared(pointers))
            code.return_if(f"icmp slt i64 {status}, 0", status)
            code.do("ret i64 %count")
        taken, end = code.variable("i64"), code.variable("i64")
        with code.counting("%count", self._round) as first:
            code.put(taken, first, "i64")
            code.put(
                end, _least(code, code.let(f"add i64 {first}, {self._round}"), "%count"), "i64"
            )
            self._fork(threads, [taken, end, "%items", "%results", *pointers])
            self.poll(WORK_BETWEEN_SIGNALS)
        last = _after(code, "%items", count, self._item_bytes)
        self._catch_up(code, last, dropped, shared(pointers))
        code.do("ret i64 %count")
        return self

    def _fork(self, threads: str, given: Sequence[str]) -> None:
        code, source = self.code, ("ptr", "@source")
        context = code.variable(f"[{len(given)} x ptr]")
        for k, pointer in enumerate(given):
            code.put(code.word(context, k), pointer)
        code.globals |= dict.fromkeys([_SOURCE, f"declare void @{self.name}_helper(ptr, ptr, ptr)"])
        caller = "i32", code.call("i32", "__kmpc_global_thread_num", source)
        number = "i32", code.let(f"trunc i64 {threads} to i32")
        code.call("void", "__kmpc_push_num_threads", source, caller, number)
        arguments = f"ptr @source, i32 1, ptr @{self.name}_helper, ptr {context}"
        code.do(f"call void (ptr, i32, ptr, ...) @__kmpc_fork_call({arguments})")

    def helper(self, pointers: Sequence[str]) -> str:
        """The module of what each thread runs: it takes tasks until the round has none left."""
        code = Writer()
        places = (code.word("%context", k) for k in range(4 + len(pointers)))
        taken, end, items, results, *homes = [code.get(place) for place in places]
        own = dict(zip(pointers, homes, strict=True))
        for base, size in self._state_bytes.items():
            original, own[base] = own[base], code.variable(f"[{size} x i8]", align=ALIGNMENT)
            code.move(own[base], original, size)
        scratch = code.variable(f"[{self.kernel.scratch_bytes} x i8]", align=ALIGNMENT)
        arguments = scratch, "null", *own.values()
        with code.repeated() as only_while:
            task = code.let(f"atomicrmw add ptr {taken}, i64 1 monotonic")
            only_while(code.let(f"icmp slt i64 {task}, {code.get(end, 'i64')}"))
            first = _after(code, items, task, self.size * self._item_bytes)
            target = _after(code, results, task, self.size * self._result_bytes)
            with code.when(code.let(f"icmp ne i64 {task}, 0")):
                self._catch_up(code, first, target, arguments)
            self._run(code, str(self.size), first, target, arguments)
        code.do("ret void")
        return code.function(f"void @{self.name}_helper(ptr %caller, ptr %thread, ptr %context)")

    def _catch_up(self, code: Writer, item: str, dropped: str, rest: Sequence[str]) -> None:
        """Leave the state as this item finds it."""
        earlier = _after(code, item, str(-self.reach), self._item_bytes)
        self._run(code, str(self.reach), earlier, dropped, rest)

    def _run(self, code: Writer, count: str, items: str, results: str, rest: Sequence[str]) -> str:
        pointers = (("ptr", each) for each in (items, results, *rest))
        return code.call("i64", self.name, ("i64", count), *pointers)


def team_for(kernel: Lanes, name: str) -> Team | None:
    """None unless each item gives a result, and nothing recurs or can fail."""
    plan = kernel.plan
    if plan.serial or plan.failure or not (plan.output and plan.output.enable.constant):
        return None
    team = Team(kernel, name, plan.reach)
    return team if team.is_workable else None


def _size(reals: Sequence[Value]) -> int:
    return sum(real.dtype.itemsize for real in reals)


def _after(code: Writer, first: str, count: str, size: int) -> str:
    return code.let(f"getelementptr [{size} x i8], ptr {first}, i64 {count}")


def _least(code: Writer, a: str, b: str) -> str:
    return code.call("i64", "llvm.smin.i64", ("i64", a), ("i64", b))
