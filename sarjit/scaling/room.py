"""How much memory a call needs, and how much there is."""

import contextlib
import contextvars
import functools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.backends import machine, native, run_stage
from sarjit.lowering.program import Program
from sarjit.scaling.arguments import is_native, mapped_arrays
from sarjit.scaling.sizes import in_bytes

# Asking the system takes 50 microseconds, so a call that touches less than this is never checked.
WATCHED_BYTES = 128 << 20
# A kernel is taken to hold no more than this many of its largest array at once.
MOST_ARRAYS = 16
# Of the memory that is free, what a call may take. The rest is for threads and other processes.
FREE_SHARE = 0.9
# What the compiler, and the libraries that read and write files, may yet add to a process.
LIBRARY_BYTES = 128 << 20

# The most that the whole process may have resident, for every kernel that has no limit of its own.
PROCESS_LIMIT = contextvars.ContextVar[int | None]("sarjit memory limit", default=None)

_TENSOR = re.compile(r"tensor<([\dx]*)(complex<)?[fi](\d+)")
_TEMPORARIES = re.compile(r"sar\.temporary_bytes = (\d+)")


def footprint(program: Program, limit: int | None) -> int | None:
    """The bytes of a call's results and temporaries. None if it is too small to need watching."""
    least = min(limit or WATCHED_BYTES, WATCHED_BYTES)
    if max(_tensor_bytes(program.mlir), default=0) * MOST_ARRAYS < least:
        return None
    arguments, results = program.mlir.partition("function_type")[2].split("\n")[0].split("->", 1)
    # The results that come last are the new contents of arguments.
    fresh = program.parameters.count("array") - len(_tensor_bytes(arguments))
    explain = functools.partial(_explained, program.is_frugal)
    explained = run_stage("explain", explain, program.mlir, program)
    own = sum(_tensor_bytes(results)[:fresh]) + int(_TEMPORARIES.findall(explained)[-1])
    return own if own + sum(_tensor_bytes(arguments)) >= least else None


def needed(own: int, given: Any, out: Any) -> tuple[int, int]:
    """The bytes that a call allocates, and those of the files that it would bring into memory."""
    if isinstance(out, np.ndarray) and out.flags.carray:
        own = max(own - out.nbytes, 0)
    mapped = mapped_arrays((out, given))
    copies = sum(array.nbytes for array in mapped if not is_native(array))
    return own + copies, sum(array.nbytes for array in mapped)


@contextlib.contextmanager
def process_limit(size: int | str | None) -> Iterator[None]:
    token = PROCESS_LIMIT.set(None if size is None else in_bytes(size))
    try:
        yield
    finally:
        PROCESS_LIMIT.reset(token)


def default_limit() -> int:
    """Most of what is free, in round figures, so that calls are split alike and compiled once."""
    free = free_bytes()
    if limit := PROCESS_LIMIT.get():
        # The interpreter alone may be past a small limit, and the call must still be made.
        spare = limit - _sizes_in("/proc/self/status")["VmRSS"] - LIBRARY_BYTES
        free = min(free, max(spare, limit // 8))
    free = max(int(free * FREE_SHARE), 1 << 20)
    return free - free % (1 << free.bit_length() - 5)


def free_bytes(with_swap: bool = False) -> int:
    """What this process could still take, of the machine and of its container."""
    system, own = (_sizes_in(file) for file in ("/proc/meminfo", "/proc/self/status"))
    free = system["MemAvailable"] + system["SwapFree"] * with_swap
    is_contained = _memory_bytes() < system["MemTotal"]
    return max(0, min(free, _memory_bytes() - own["RssAnon"]) if is_contained else free)


_memory_bytes = functools.cache(machine.memory_bytes)


def _explained(is_frugal: bool, mlir: str) -> str:
    return native.sar_opt(mlir, f"--sar-to-cpu=explain=true frugal={is_frugal}")


def _sizes_in(file: str) -> dict[str, int]:
    sizes = re.findall(rb"^(\w+):\s+(\d+) kB", Path(file).read_bytes(), re.MULTILINE)
    return {name.decode(): int(size) << 10 for name, size in sizes}


def _tensor_bytes(text: str) -> list[int]:
    return [
        math.prod(map(int, sizes.split("x")[:-1])) * -(-int(bits) // 8) * (2 if is_complex else 1)
        for sizes, is_complex, bits in _TENSOR.findall(text)
    ]
