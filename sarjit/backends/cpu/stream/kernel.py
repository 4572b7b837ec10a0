"""What the functions of a scan have in common. Each is

    int64 f(int64 count, items, results, scratch, int64 details[2], homes...)

It gives the number of results, or minus the number of a failed check, or one of the two below.
"""

from collections.abc import Iterable, Sequence

from sarjit.ast_frontend.scalars import INT64
from sarjit.backends.cpu.stream.writer import Writer
from sarjit.lowering.stream.firing import Memory, Register

# The state is not within the bounds, or not of the kind, that the code was compiled for.
OUT_OF_BOUNDS = -(1 << 62)
# A signal's handler has raised.
INTERRUPTED = OUT_OF_BOUNDS + 1

# Handlers are run after this many operations in lanes, since each time may wait for the GIL.
WORK_BETWEEN_SIGNALS = 1 << 30
# How many of those an operation on one item counts for.
SERIAL_WORK = 32
ALIGNMENT = 64
# The last of the launcher's pointers, to the number of threads that the scan may use.
THREADS = "%threads"

Place = tuple[str, int]  # a pointer, and an offset in elements
Homes = dict[Register | Memory, Place]


def _aligned(size: int) -> int:
    return -(-size // ALIGNMENT) * ALIGNMENT


class Kernel:
    def __init__(self, homes: Homes) -> None:
        self.code, self.homes = Writer(), homes
        self.scratch_bytes = 0
        self._work = self.code.variable("i64", "0")

    def module(self, name: str, pointers: Sequence[str]) -> str:
        parameters = ", ptr ".join(("i64 %count, ptr %items, ptr %results", *shared(pointers)))
        # Otherwise each vector that is spilled straddles two lines of the cache.
        return self.code.function(f"i64 @{name}({parameters}) noinline alignstack({ALIGNMENT})")

    def reserve(self, size: int, before: int = 0) -> str:
        start = self.scratch_bytes + _aligned(before)
        self.scratch_bytes = start + _aligned(size)
        return self.code.let(f"getelementptr i8, ptr %scratch, i64 {start}")

    def home(self, register: Register) -> str:
        base, offset = self.homes[register]
        return self.code.address(base, register.value.dtype, offset)

    def base(self, memory: Memory) -> str:
        if memory in self.homes:
            return self.homes[memory][0]
        return self.code.table(memory.initial.tobytes())

    def poll(self, work: int) -> None:
        code = self.code
        done = code.add(self._work, work)
        with code.when(code.rarely(code.let(f"icmp sgt i64 {done}, {WORK_BETWEEN_SIGNALS}"))):
            code.put(self._work, "0", "i64")
            held = code.call("i32", "PyGILState_Ensure")
            raised = code.call("i32", "PyErr_CheckSignals")
            code.call("void", "PyGILState_Release", ("i32", held))
            code.return_if(f"icmp ne i32 {raised}, 0", INTERRUPTED)

    def fail_if(self, failure: str, *details: str) -> None:
        code = self.code
        with code.when(code.let(f"icmp ne i32 {failure}, 0"), returns=True):
            for k, detail in enumerate(details):
                code.store(detail, code.address("%details", INT64, k), INT64)
            number = code.let(f"zext i32 {failure} to i64")
            code.do(f"ret i64 {code.let(f'sub i64 0, {number}')}")


def shared(pointers: Sequence[str]) -> tuple[str, ...]:
    """The arguments that one function passes on to another as they are."""
    return "%scratch", "%details", *pointers


def runs(places: Iterable[Place], longest: int) -> list[list[Place]]:
    """Those that lie side by side."""
    found: list[list[Place]] = []
    for base, offset in sorted(places):
        if not found or found[-1][-1] != (base, offset - 1) or len(found[-1]) == longest:
            found.append([])
        found[-1].append((base, offset))
    return found
