"""Runs a split kernel in this process, with the rasters between its steps in scratch files."""

import contextlib
import copy
import dataclasses
import functools
import math
from typing import Any

import numpy as np

from sarjit.backends.machine import default_threads
from sarjit.backends.memory import allocate, release_memory
from sarjit.lowering import host_support
from sarjit.lowering.program import Program
from sarjit.scaling import files, stores
from sarjit.scaling.arguments import Call, check_out, integers_in, mapped_arrays
from sarjit.scaling.files import Mapped, Plane, store_of
from sarjit.scaling.launcher import Failed, Launcher
from sarjit.scaling.replacing import replacing
from sarjit.scaling.sizes import readable
from sarjit.scaling.steps import (
    Budget,
    Read,
    Runner,
    Shape,
    Split,
    Type,
    Work,
    Write,
    replaced,
    split,
)
from sarjit.scaling.stores import Store, start_of, whole
from sarjit.typing import Array

# Shares of the limit: for one slab, for all that a step holds, and for what is kept between steps.
# The rest is for the lines that threads work on, and for the interpreter.
SLAB_SHARE, STEP_SHARE, KEPT_SHARE = 1 / 4, 5 / 8, 1 / 8
# Larger slabs gain nothing, and take memory that the system could keep the files in.
LARGEST_SLAB = 512 << 20
# Columns go through a sweep in strips of this many, and each thread has a few strips of scratch.
STRIP, LINES_FOR_A_THREAD = 64, 256


def call_in_slabs(program: Program, call: Call, room: int, launcher: Launcher) -> Any:
    """What the host program gives, in about `room` bytes."""
    slab_bytes = min(math.ceil(room * SLAB_SHARE), LARGEST_SLAB)
    budget = Budget(slab_bytes, int(room * STEP_SHARE), room, STRIP)
    remedy = f"There is room for {readable(room)} in all, which `memory_limit` sets."
    mapped = [
        s for s in map(store_of, mapped_arrays((call.out, call.given))) if isinstance(s, Mapped)
    ]
    near = mapped[0].mapping.path if mapped else ""

    def new_result(shape: Shape, dtype: np.dtype[Any], make: Any = allocate) -> Array:
        fits = math.prod(shape) * dtype.itemsize <= room * KEPT_SHARE
        return make(shape, dtype) if fits else files.scratch(shape, dtype, near)

    def launch(callback: Any, *parameters: Any) -> Any:
        steps = split(program, budget, integers_in(program, parameters), remedy)
        runner = _Slabs(steps, room, near, dataclasses.replace(launcher, callback=callback))
        try:
            runner.launch([call.original(parameter) for parameter in parameters])
        except Failed as failure:
            return failure.args[0]
        except (KeyboardInterrupt, OSError) as error:
            # An interactive session keeps the last traceback, whose frames would keep the scratch.
            raise error.with_traceback(None) from None
        finally:
            runner.values.clear()
            release_memory()
        return None

    def can_hold(out: Any, shape: Shape, dtype: np.dtype[Any], *inputs: Array) -> bool:
        check_out(out, shape, dtype)  # before the work
        return host_support.can_hold(out, shape, dtype, *inputs)

    out = None if call.out is None else call.stand_in(call.out, writable=True)
    zeros = functools.partial(new_result, make=np.zeros)
    return call.through(program, launch, out, allocate=new_result, zeros=zeros, can_hold=can_hold)


def _cropped(plane: Plane, shape: Shape) -> Plane | None:
    """The first part of a plane, if it has room for this shape."""
    if len(shape) != len(plane.shape) or any(map(int.__gt__, shape, plane.shape)):
        return None
    part = copy.copy(plane)
    part.shape = shape
    return part


def _suits(store: Store, axis: int | None, lines: int) -> bool:
    """Whether slabs of so many lines are cheap to move. If not, they go by way of a plane."""
    return axis is None or isinstance(store, Plane) or lines >= store.grain[axis]


class _Slabs(Runner[Store]):
    def __init__(self, steps: Split, room: int, near: str, launcher: Launcher) -> None:
        super().__init__()
        self._steps, self._room, self._near, self._launcher = steps, room, near, launcher
        self._targets: dict[int, Store] = {}
        self._given: list[Store] = []
        self._readers = {
            read.value: (read.axis, work.count)
            for work in reversed(steps.body.all_work())
            for read in work.reads
            if read.axis
        }

    def launch(self, parameters: list[Any]) -> None:
        arguments = [*map(store_of, self._steps.tensors(parameters))]
        fresh = map(store_of, parameters[len(arguments) :])
        targets = [next(fresh) if k is None else arguments[k] for k in self._steps.writes]
        with contextlib.ExitStack() as stack:
            safe = [stack.enter_context(replacing(target, self._room)) for target in targets]
            self._fill(arguments, safe)

    def _fill(self, arguments: list[Store], targets: list[Store]) -> None:
        body = self._steps.body
        self._given = [*arguments, *targets]
        for value, target in zip(body.results, targets, strict=True):
            if not any(map(target.overlaps, arguments)):
                self._targets[value] = target
        results = self.run(body, arguments)
        # A result that is an argument must move out before that argument is overwritten.
        for k, (result, target) in enumerate(zip(results, targets, strict=True)):
            if result is not target and any(map(result.overlaps, targets)):
                results[k] = self._copied(result, self._new(Type(result.shape, result.dtype), 0, 1))
        for result, target in zip(results, targets, strict=True):
            if result is not target:
                self._copied(result, target)

    def integer(self, value: Store) -> int:
        return int(value.array)

    def constant(self, array: Array) -> Store:
        return Store(array)

    def work(self, work: Work, dying: set[int]) -> None:
        sources = [self.values[read.value] for read in work.reads]
        spent = [k for k, read in enumerate(work.reads) if self._is_spent(work, read, dying)]
        for write in work.writes:
            self.values[write.value] = self._home(work, write, sources, spent)
        for k, read in enumerate(work.reads):
            if not _suits(sources[k], read.axis, read.shape[read.axis or 0] if read.shape else 0):
                type = Type(sources[k].shape, sources[k].dtype)
                sources[k] = self._copied(sources[k], self._new(type, read.axis or 0, work.count))
        self._run_slabs(work, sources, [self.values[write.value] for write in work.writes])

    def _is_spent(self, work: Work, read: Read, dying: set[int]) -> bool:
        """Whether a slab may overwrite its lines, in a plane, once it has read them."""
        store = self.values[read.value]
        sharers = [k for k, other in self.values.items() if other.identity == store.identity]
        is_alone = sum(other.value in sharers for other in work.reads) == 1
        is_last = sharers == [read.value] and read.value in dying
        return read.in_step and is_alone and (is_last or not isinstance(store, Plane))

    def _home(self, work: Work, write: Write, sources: list[Store], spent: list[int]) -> Store:
        """Where a result goes. It takes an input's plane if it can, so that a chain has one."""
        target = self._targets.get(write.value)
        if target is not None and _suits(target, write.axis, write.lines):
            return target
        layout = (write.axis, write.lines) if write.axis else self._readers.get(write.value)
        candidates = [
            k
            for k in spent
            if (work.reads[k].axis, work.count) == (write.axis, write.lines)
            and sources[k].dtype == write.type.dtype
        ]
        for k in candidates:
            plane = sources[k]
            if isinstance(plane, Plane) and (not layout or layout[0] == plane.axis):
                is_aligned = not write.axis or plane.width == write.lines
                if is_aligned and (part := _cropped(plane, write.type.shape)):
                    spent.remove(k)
                    return part
        home = self._new(write.type, *(layout or (0, 1)))
        for k in candidates:  # an input that needs a plane may as well be copied to this one
            part = _cropped(home, sources[k].shape) if isinstance(home, Plane) else None
            if part and not _suits(sources[k], write.axis, write.lines):
                spent.remove(k)
                sources[k] = self._copied(sources[k], part)
                break
        return home

    def _new(self, type: Type, axis: int, width: int) -> Store:
        own = {store for store in self.values.values() if store not in self._given}
        kept = sum(store.array.nbytes for store in own if not isinstance(store, Plane))
        size = math.prod(type.shape) * type.dtype.itemsize
        if kept + size <= self._room * KEPT_SHARE or size <= files.SHORT_RUN:
            return Store(allocate(*type))
        width = min(width, type.shape[axis]) if axis else type.shape[0]
        return Plane(*type, axis, width, self._near)

    def _copied(self, source: Store, target: Store) -> Store:
        release_memory()
        stores.copy(source.passing(), target.passing(), self._room)
        return target

    def _run_slabs(self, work: Work, sources: list[Store], targets: list[Store]) -> None:
        launcher = self._launcher
        if len(work.slabs) > 1:
            release_memory()  # what is kept from the last step may be in pieces too small to use
            most = max(2, work.count // LINES_FOR_A_THREAD)
            threads = min(launcher.threads or default_threads(), most)
            launcher = dataclasses.replace(launcher, threads=threads)
        inputs = [allocate(r.shape, s.dtype) for r, s in zip(work.reads, sources, strict=True)]
        outputs = [
            allocate(w.shape_for(0), t.dtype) for w, t in zip(work.writes, targets, strict=True)
        ]
        written = [write.value for write in work.writes]

        def read(slab: int) -> list[Array]:
            pieces = []
            for read, source, buffer in zip(work.reads, sources, inputs, strict=True):
                pieces.append(start_of(buffer, read.shape_for(work.lines_in(slab))))
                if read.axis is not None:
                    _read_window(read, slab, source, pieces[-1])
                elif not slab:
                    source.read(read.box, buffer)
                elif read.carried_from is not None:
                    buffer[...] = outputs[written.index(read.carried_from)]
            return pieces

        def compute(slab: int, pieces: list[Array]) -> list[Array]:
            results = [*map(start_of, outputs, (write.shape_for(slab) for write in work.writes))]
            launcher(work, slab, pieces, results)
            return results

        def write(slab: int, results: list[Array]) -> None:
            for write, target, result in zip(work.writes, targets, results, strict=True):
                box = whole(target.shape)
                if write.axis is not None:
                    target.write(replaced(box, write.axis, write.span(slab)), result)
                elif slab == work.slabs[-1]:
                    target.write(box, result)

        stores.in_turn(len(work.slabs), read, compute, write)


def _read_window(read: Read, slab: int, source: Store, piece: Array) -> None:
    filled = 0
    for first, count in read.runs(slab):
        place = replaced(whole(piece.shape), read.axis, (filled, count))
        source.read(replaced(read.box, read.axis, (first, count)), piece[stores.slices(place)])
        filled += count
