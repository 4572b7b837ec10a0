"""Turns a split kernel into a Dask graph: a blockwise layer for each step, after a rechunk."""

import contextlib
import dataclasses
import itertools
import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.backends.machine import default_threads
from sarjit.backends.memory import allocate
from sarjit.extras import require
from sarjit.lowering import host_support
from sarjit.lowering.program import Program
from sarjit.scaling import slabs
from sarjit.scaling.arguments import (
    Call,
    integers_in,
    is_lazy,
    is_native,
    map_leaves,
    nothing,
)
from sarjit.scaling.launcher import Failed, Launcher
from sarjit.scaling.steps import (
    Budget,
    Read,
    Runner,
    Shape,
    Span,
    Split,
    Work,
    refusal,
    replaced,
    split,
)
from sarjit.scaling.stores import slices, whole
from sarjit.typing import Array

dask, da = require("dask", "dask"), require("dask.array", "dask")

# A rechunk has a task for each pair of slabs, so chunks smaller than this are joined, as long as
# that leaves a slab for each thread.
SMALL_CHUNK = 64 << 20
# Where nothing is rechunked, a chunk of this size takes longer to copy than a task takes to start.
WORTHY_CHUNK = 2 << 20
# Up to this many tiles go straight to the task that joins them. Dask has better ways for more.
MOST_TILES = 4096
# An array of up to this size is never worth refusing to gather.
TRIFLING_BYTES = 1 << 16


def call_lazily(program: Program, call: Call, room: int, launcher: Launcher) -> Any:
    """What the host program gives, with Dask arrays for results. A task may hold `room` bytes."""
    checks = call.rehearse(program)
    largest = max(filter(is_lazy, call.foreign), key=lambda array: array.nbytes)

    def launch(callback: Any, *parameters: Any) -> Any:
        steps = _split(program, integers_in(program, parameters), largest, room)
        # Dask gives each task one core.
        remote = dataclasses.replace(launcher, threads=launcher.threads or 1)
        graph = _Graph(steps, dataclasses.replace(launcher, callback=callback), remote, checks)
        try:
            graph.launch([call.original(parameter) for parameter in parameters])
        except Failed as failure:
            return failure.args[0]
        return None

    def after_changes(result: Any, changes: Any) -> Any:
        settled = [(entries, _settled(new), removed) for entries, new, removed in changes]
        return host_support.after_changes(result, settled)

    names = {"allocate": _Result, "empty": _Result, "after_changes": after_changes}
    return _settled(call.through(program, launch, **names))


def when_done(array: Any) -> Any:
    """A Delayed that depends on every block, and holds none of their data."""
    done = array.map_blocks(nothing, meta=array._meta).to_delayed(optimize_graph=False)
    return dask.delayed(nothing)(*done.flat)


def _threads() -> int:
    """Those of the cluster in use, or else of this machine."""
    with contextlib.suppress(KeyError, ValueError):
        return max(sum(sys.modules["distributed"].default_client().nthreads().values()), 2)
    return max(default_threads(), 2)


def _split(program: Program, integers: tuple[int, ...], largest: Any, room: int) -> Split:
    """Into the chunks of the `largest` argument as they are, if no sweep cuts across them."""
    remedy = "An array in one chunk, as from rechunk(-1), is taken whole if it fits in memory."
    chunk = math.prod(largest.chunksize) * largest.dtype.itemsize
    budget = _budget(largest, chunk, room)
    chunked = {axis for axis, count in enumerate(largest.numblocks) if count > 1}
    if len(chunked) == 1 and WORTHY_CHUNK <= chunk <= budget.slab_bytes:
        steps = split(program, budget._replace(slab_bytes=chunk, slabs=0), integers, remedy)
        reads = [read for work in steps.body.all_work() for read in work.reads]
        if {read.axis for read in reads if len(read.shape) == largest.ndim} <= {None, *chunked}:
            return steps
    return split(program, budget, integers, remedy)


def _budget(largest: Any, chunk: int, room: int) -> Budget:
    threads = _threads()
    share = largest.nbytes // threads
    slab = max(chunk, min(share, SMALL_CHUNK), 1)
    step = int(room * slabs.STEP_SHARE)
    piece = max(largest.nbytes - 1, TRIFLING_BYTES) if largest.npartitions > 1 else step
    return Budget(min(slab, step), step, piece, slabs=threads if share <= SMALL_CHUNK else 0)


class _Result:
    """Stands for a result's buffer, and passes on what the host program does with that."""

    def __init__(self, shape: Any, dtype: np.dtype[Any]) -> None:
        self.dtype = dtype
        self.value: Any = None

    def transpose(self, *axes: int) -> Any:
        return self.value.transpose(*axes)

    def item(self) -> Any:
        return self.value if is_lazy(self.value) else self.value.item()

    def __getitem__(self, index: Any) -> Any:
        return self.value[index]


def _settled(value: Any) -> Any:
    return map_leaves(value, lambda leaf: leaf.value if isinstance(leaf, _Result) else leaf)


class _Task(NamedTuple):
    """What a worker needs to run a slab. The IR is compiled there, for the worker's own CPU."""

    work: Work
    launcher: Launcher
    checks: Any
    tables: dict[int, Array]  # the pieces that are known already, and the same for each slab


def _compute(work: Work, launcher: Launcher, slab: int, blocks: Sequence[Any]) -> list[Array]:
    shapes = [read.shape_for(work.lines_in(slab)) for read in work.reads]
    results = [allocate(write.shape_for(slab), write.type.dtype) for write in work.writes]
    launcher(work, slab, [*map(_joined, work.reads, shapes, blocks)], results)
    return results


def _joined(read: Read, shape: Shape, blocks: Any) -> Array:
    """A piece from its blocks, which are in a list for each axis but that of the slabs."""
    first = np.asarray(_bare(blocks))
    if first.shape == shape and first.flags.c_contiguous and is_native(first):
        return first
    # Recycled memory, which takes the copy several times as fast as new pages would.
    piece = allocate(shape, first.dtype.newbyteorder("="))

    def fill(part: Array, blocks: Any, axes: list[int]) -> None:
        if not isinstance(blocks, list):
            part[slices(whole(blocks.shape))] = blocks
            return
        start = 0
        for block in blocks:
            span = start, _bare(block).shape[axes[0]]
            fill(part[slices(replaced(whole(part.shape), axes[0], span))], block, axes[1:])
            start += span[1]

    fill(piece, blocks, [axis for axis in range(len(shape)) if axis != read.axis])
    return piece


def _sweep(task: _Task, _: Any, slab: Array, *blocks: Any) -> tuple[Array, ...]:
    lazy = iter(blocks)
    given = [
        task.tables[k] if k in task.tables else next(lazy) for k in range(len(task.work.reads))
    ]
    try:
        return tuple(_compute(task.work, task.launcher, int(slab[0]), given))
    except Failed as failure:
        raise host_support.failure(failure.args[0], task.checks) from None


def _bare(block: Any) -> Any:
    """Dask wraps a block in a list for each axis that the result lacks."""
    return _bare(block[0]) if isinstance(block, list) else block


def _pick(results: Any, number: int) -> Any:
    return _bare(results)[number]


def _after(block: Any, _: Any) -> Any:
    return block


def _pieces(array: Any, read: Read, chosen: Sequence[int]) -> Any:
    """A Dask array whose blocks are the pieces for these slabs."""
    if not is_lazy(array):
        is_stored = not isinstance(array, np.ndarray)
        array = da.from_array(array, "auto" if is_stored else -1, name=False)
    array = array[slices(read.box)]
    if read.axis is None:
        return array.rechunk(-1)
    runs: list[Span] = []
    for first, count in itertools.chain(*map(read.runs, chosen)):
        if runs and sum(runs[-1]) == first:
            first, count = runs[-1][0], runs.pop()[1] + count
        runs.append((first, count))
    parts = [array[slices(replaced(whole(array.shape), read.axis, run))] for run in runs]
    lengths = tuple(read.windows[slab][1] for slab in chosen)
    joined = da.concatenate(parts, read.axis)
    tiles = joined.npartitions // joined.numblocks[read.axis] * len(lengths)
    if tiles <= MOST_TILES:
        return joined.rechunk({read.axis: lengths}, method="tasks")
    return joined.rechunk({**dict.fromkeys(range(joined.ndim), -1), read.axis: lengths})


class _Graph(Runner[Any]):
    """Its values are NumPy arrays where they need nothing lazy, as set-up does."""

    def __init__(self, steps: Split, local: Launcher, remote: Launcher, checks: Any) -> None:
        super().__init__()
        self._steps, self._local, self._remote, self._checks = steps, local, remote, checks
        self._guard: Any = None  # done once the checks so far have passed

    def launch(self, parameters: list[Any]) -> None:
        if any(k is not None for k in self._steps.writes):
            raise ValueError("a kernel that is given a Dask array cannot store to its arguments")
        arguments = self._steps.tensors(parameters)
        buffers = parameters[len(arguments) :]
        for buffer, value in zip(buffers, self.run(self._steps.body, arguments), strict=True):
            if not is_lazy(value) and (value.ndim or self._guard is not None):
                value = da.from_array(value, name=False)
            if self._guard is not None:
                value = value.map_blocks(_after, self._guard, meta=value._meta)
            buffer.value = value.astype(buffer.dtype)

    def integer(self, value: Any) -> int:
        return int(value)

    def constant(self, array: Array) -> Any:
        return array

    def work(self, work: Work, dying: set[int]) -> None:
        inputs = [self.values[read.value] for read in work.reads]
        is_local = all(isinstance(array, np.ndarray) for array in inputs) and self._guard is None
        if len(work.slabs) == 1 and (is_local or work.calls_back):
            pieces = [
                array[slices(read.box)]
                if is_local and read.axis is None
                else _pieces(array, read, [0])
                for array, read in zip(inputs, work.reads, strict=True)
            ]
            *blocks, _ = dask.compute(*pieces, self._guard, traverse=False)
            results = _compute(work, self._local, 0, blocks)
        elif work.calls_back:
            raise refusal("this loop prints, and would run on the workers", "", work.positions)
        elif any(read.carried_from is not None for read in work.reads):
            results = self._in_turn(work, inputs)
        else:
            results = self._layer(work, inputs, work.slabs)
        self.values.update(zip((write.value for write in work.writes), results, strict=True))

    def _in_turn(self, work: Work, inputs: list[Any]) -> list[Any]:
        """Runs slabs one after another, since each starts from what the last has left."""
        written, layers = [write.value for write in work.writes], []
        for slab in work.slabs:
            layers.append(self._layer(work, inputs, [slab]))
            for k, read in enumerate(work.reads):
                if read.carried_from is not None:
                    inputs[k] = layers[-1][written.index(read.carried_from)]
        return [
            parts[-1] if write.axis is None else da.concatenate(parts, write.axis)
            for write, parts in zip(work.writes, zip(*layers, strict=True), strict=True)
        ]

    def _layer(self, work: Work, inputs: list[Any], chosen: Sequence[int]) -> list[Any]:
        tables, operands = {}, [da.from_array(np.array(chosen), 1), ("slab",)]
        for k, (array, read) in enumerate(zip(inputs, work.reads, strict=True)):
            if isinstance(array, np.ndarray) and read.axis is None:
                tables[k] = array[slices(read.box)]
                continue
            axes = [f"{k}.{axis}" for axis in range(array.ndim)]
            operands += [_pieces(array, read, chosen), tuple(replaced(axes, read.axis, "slab"))]
        task = dask.delayed(_Task(work, self._remote, self._checks, tables), traverse=False)
        operands = [task, None, self._guard, None, *operands]
        meta = np.empty(0, object)
        sweep = da.blockwise(_sweep, ("slab",), *operands, align_arrays=False, meta=meta)
        if work.guards:
            self._guard = when_done(sweep)
        return [self._result(sweep, work, k, chosen) for k in range(len(work.writes))]

    def _result(self, sweep: Any, work: Work, number: int, chosen: Sequence[int]) -> Any:
        write = work.writes[number]
        shape, dtype = write.type
        axes = replaced([str(axis) for axis in range(len(shape))], write.axis, "slab")
        lengths = {} if write.axis is None else {"slab": tuple(write.span(k)[1] for k in chosen)}
        return da.blockwise(
            *(_pick, tuple(axes), sweep, ("slab",), number, None),
            new_axes={axis: size for axis, size in zip(axes, shape, strict=True) if axis != "slab"},
            adjust_chunks=lengths,
            meta=np.empty((0,) * len(shape), dtype),
        )
