"""Decides whether a call runs in memory, in slabs or as a Dask graph.

Most calls run in memory, so what the other two need is imported late.
"""

import collections
import dataclasses
import mmap
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from sarjit import lowering
from sarjit.backends import COMPILING
from sarjit.backends.memory import release_memory
from sarjit.lowering import program as programs
from sarjit.lowering.program import MISS, Program
from sarjit.scaling import room
from sarjit.scaling.arguments import Call, check_out, is_lazy, memory_map_of
from sarjit.typing import Array

# How many programs a kernel keeps with their IR, to be split again without being lowered again.
MAX_PROGRAMS = 8
# A mapped `out` that spans fewer bytes is stored to in one step, which Ctrl-C cannot come between.
# A larger one would stay resident, and is worth the millisecond that it takes to find its file.
SMALL_OUT = 1 << 20
# Makes pages ready to be stored to, or fails where a store would kill the process. From Linux 5.14.
MADV_POPULATE_WRITE = 23


class Router:
    def __init__(self, limit: int | None, threads: int | None, uses_disk: bool) -> None:
        self._limit = limit
        self._launching = threads, uses_disk
        self._programs: collections.deque[Program] = collections.deque(maxlen=MAX_PROGRAMS)

    def limited(self, program: Program) -> Program:
        return dataclasses.replace(program, is_frugal=self._limit is not None)

    def measured(self, program: Program) -> Program:
        program = self.limited(program)
        return dataclasses.replace(program, footprint=room.footprint(program, self._limit))

    def watched(self, in_memory: programs.Call, footprint: int) -> programs.Call:
        """A call that goes to slabs whenever there is no room for it."""

        def call(function: Any, arguments: Any, keywords: Any, out: Any) -> Any:
            result = MISS
            if not self._fits(footprint, (arguments, keywords), out):
                result = self.call(Call(function, arguments, keywords, out))
            return in_memory(function, arguments, keywords, out) if result is MISS else result

        return call

    def call(self, call: Call) -> Any:
        """The result, or MISS if the call is better run in memory after all."""
        for program in tuple(self._programs):
            if call.rehearse(program) is not MISS:
                return self._run(program, call)
        with COMPILING:
            program = self.measured(lowering.lower(call.function, call.arguments, call.keywords))
        self._programs.appendleft(program)
        return self._run(program, call)

    def deliver(self, result: Any, out: Any) -> Any:
        """Copy a result to `out`, if it can go there."""
        if not (
            isinstance(result, np.ndarray | np.generic | int | float | complex) or is_lazy(result)
        ):
            kind = type(result).__name__
            raise TypeError(f"out takes one array, but the function returned a {kind}")
        if isinstance(out, np.ndarray) and not is_lazy(result) and np.shape(result) == out.shape:
            if (memory := memory_map_of(out)) is None:
                if out.nbytes < SMALL_OUT or memory_map_of(result) is None:
                    np.copyto(out, result, casting="same_kind")
                    return out
            elif _is_small_and_backed(out, memory):
                # A copy, since the result may be another map of the same file.
                out[...] = np.asarray(result).astype(out.dtype, casting="same_kind")
                return out
        check_out(out, np.shape(result), np.result_type(result))
        from sarjit.scaling import rasters

        return rasters.deliver(result if is_lazy(result) else np.asarray(result), out, self._limit)

    def _run(self, program: Program, call: Call) -> Any:
        from sarjit.scaling import slabs
        from sarjit.scaling.launcher import Launcher
        from sarjit.scaling.steps import CannotSplit

        launcher = Launcher(*self._launching)
        if any(map(is_lazy, call.foreign)):
            from sarjit.scaling.lazy import call_lazily

            return call_lazily(program, call, self._room(), launcher)
        own = program.footprint or 0
        if not call.foreign and self._fits(own, call.given, call.out):
            return MISS
        try:
            return slabs.call_in_slabs(program, call, self._room(), launcher)
        except CannotSplit:
            # With no limit, it is enough that the system can page the files in and out.
            allocated, _ = room.needed(own, call.given, call.out)
            is_limited = self._limit or room.PROCESS_LIMIT.get()
            if is_limited or call.foreign or allocated > room.free_bytes(with_swap=True):
                raise
            return MISS

    def _room(self) -> int:
        return self._limit or room.default_limit()

    def _fits(self, footprint: int, given: Any, out: Any) -> bool:
        needed = sum(room.needed(footprint, given, out))
        if needed <= self._room():
            return True
        release_memory()
        return needed <= self._room()


def _is_small_and_backed(out: Array, memory: mmap.mmap) -> bool:
    """Whether a mapped array can simply be stored to. This takes its space on the disk."""
    low, high = (end - np.frombuffer(memory, np.uint8).ctypes.data for end in byte_bounds(out))
    if high - low >= SMALL_OUT:
        return False
    first = low - low % mmap.PAGESIZE
    try:
        memory.madvise(MADV_POPULATE_WRITE, first, high - first)
    except (OSError, ValueError):
        return False
    return True
