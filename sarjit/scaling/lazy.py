"""Turns a split kernel into a Dask graph: a layer of tasks for each step, after a rechunk."""

import contextlib
import dataclasses
import math
import operator
import sys
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.backends.machine import default_threads
from sarjit.backends.memory import allocate
from sarjit.lowering import host_support
from sarjit.lowering.program import Program
from sarjit.scaling import slabs
from sarjit.scaling.arguments import (
    Call,
    integers_in,
    is_lazy,
    map_leaves,
    nothing,
)
from sarjit.scaling.launcher import Failed, Launcher
from sarjit.scaling.steps import (
    Budget,
    Runner,
    Split,
    Work,
    Write,
    refusal,
    replaced,
    split,
)
from sarjit.scaling.tiles import Layer, da, new_name, pieces, spec, table
from sarjit.typing import Array

# A rechunk has a task for each pair of slabs, so chunks smaller than this are joined, as long as
# that leaves a slab for each thread.
SMALL_CHUNK = 64 << 20
# Where nothing is rechunked, a chunk of this size takes longer to copy than a task takes to start.
WORTHY_CHUNK = 2 << 20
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
    return _settled(call.through(program, launch, zeros=da.zeros, **names))


def when_done(source: Any, keys: Iterable[Any]) -> Any:
    """A Delayed that waits for these tasks of an array or a layer, but holds none of their data."""
    name = new_name("done")
    tasks: dict[Any, Any] = {}
    for k, key in enumerate(keys):
        tasks[name, k] = spec.Task((name, k), nothing, spec.TaskRef(key))
    tasks[name] = spec.Task(name, nothing, *map(spec.TaskRef, tasks))
    return Layer.of(name, tasks, [source]).delayed()


def _threads() -> int:
    """Those of the cluster in use, or else of this machine."""
    with contextlib.suppress(KeyError, ValueError):
        return max(sum(sys.modules["distributed"].default_client().nthreads().values()), 2)
    return max(default_threads(), 2)


def _split(program: Program, integers: tuple[int, ...], largest: Any, room: int) -> Split:
    """Into the `largest` argument's own rows of chunks, if no sweep cuts across them."""
    remedy = "An array in one chunk, as from rechunk(-1), is taken whole if it fits in memory."
    budget = _budget(largest, room)
    if chunked := [axis for axis, count in enumerate(largest.numblocks) if count > 1]:
        axis = chunked[0]
        band = largest.nbytes // max(largest.shape[axis], 1) * largest.chunksize[axis]
        if WORTHY_CHUNK <= band <= budget.slab_bytes:
            steps = split(program, budget._replace(slab_bytes=band, slabs=0), integers, remedy)
            reads = [read for work in steps.body.all_work() for read in work.reads]
            if {read.axis for read in reads if len(read.shape) == largest.ndim} <= {None, axis}:
                return steps
    return split(program, budget, integers, remedy)


def _budget(largest: Any, room: int) -> Budget:
    threads, chunk = _threads(), math.prod(largest.chunksize) * largest.dtype.itemsize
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


def _compute(work: Work, launcher: Launcher, slab: int, pieces: Sequence[Array]) -> list[Array]:
    results = [allocate(write.shape_for(slab), write.type.dtype) for write in work.writes]
    launcher(work, slab, pieces, results)
    return results


def _merged(tables: dict[int, Array], others: Sequence[Array]) -> list[Array]:
    rest = iter(others)
    return [tables[k] if k in tables else next(rest) for k in range(len(tables) + len(others))]


def _sweep(task: _Task, slab: int, _: Any, *lazy: Array) -> Any:
    """The slab's part of the step's one result, or a list of the parts of several."""
    try:
        results = _compute(task.work, task.launcher, slab, _merged(task.tables, lazy))
    except Failed as failure:
        raise host_support.failure(failure.args[0], task.checks) from None
    return results[0] if len(results) == 1 else results


def _after(block: Any, _: Any) -> Any:
    return block


class _Graph(Runner[Any]):
    """Its values are NumPy arrays where they need nothing lazy, as set-up does."""

    def __init__(self, steps: Split, local: Launcher, remote: Launcher, checks: Any) -> None:
        super().__init__()
        self._steps, self._local, self._remote, self._checks = steps, local, remote, checks
        self._threads = _threads()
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
            results = _compute(work, self._local, 0, self._pieces_now(work, inputs))
        elif work.calls_back:
            raise refusal("this loop prints, and would run on the workers", "", work.positions)
        elif len(work.slabs) > 1 and any(write.axis is None for write in work.writes):
            results = self._in_turn(work, inputs)
        else:
            results = self._layer(work, inputs, work.slabs)
        self.values.update(zip((write.value for write in work.writes), results, strict=True))

    def _pieces_now(self, work: Work, inputs: list[Any]) -> list[Array]:
        tables, lazy, needs = self._operands(work, inputs, [0])
        if not needs:
            return _merged(tables, ())
        name = new_name("pieces")
        layer = Layer.of(name, {name: spec.Task(name, list, spec.List(*lazy[0]))}, needs)
        _, *computed = layer.delayed().compute()
        return _merged(tables, computed)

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

    def _operands(
        self, work: Work, inputs: list[Any], chosen: Sequence[int]
    ) -> tuple[dict[int, Array], list[tuple[Any, ...]], list[Any]]:
        """The tables. For each slab, the guard and its other pieces. What those depend on."""
        tables, needs = {}, [] if self._guard is None else [self._guard]
        columns = [[spec.TaskRef(self._guard.key) if needs else None] * len(chosen)]
        for k, (array, read) in enumerate(zip(inputs, work.reads, strict=True)):
            if isinstance(array, np.ndarray) and read.axis is None:
                tables[k] = table(array, read)
            else:
                tasks, sources = pieces(array, read, work, chosen, self._threads)
                columns.append(tasks)
                needs += sources
        return tables, [*zip(*columns, strict=True)], needs

    def _layer(self, work: Work, inputs: list[Any], chosen: Sequence[int]) -> list[Any]:
        tables, operands, needs = self._operands(work, inputs, chosen)
        name, shared = new_name("sweep"), new_name("step")
        is_single = len(work.writes) == 1
        keys = _keys(name, work.writes[0] if is_single else None, len(chosen))
        task = _Task(work, self._remote, self._checks, tables)
        tasks: dict[Any, Any] = {shared: spec.DataNode(shared, task)}
        for key, slab, given in zip(keys, chosen, operands, strict=True):
            tasks[key] = spec.Task(key, _sweep, spec.TaskRef(shared), slab, *given)
        sweep = Layer.of(name, tasks, needs)
        if work.guards:
            self._guard = when_done(sweep, keys)
        if is_single:
            return [_array(sweep, work.writes[0], chosen)]
        return [
            _array(_picked(sweep, keys, number, write), write, chosen)
            for number, write in enumerate(work.writes)
        ]


def _picked(sweep: Layer, sources: list[Any], number: int, write: Write) -> Layer:
    """One of several results, from the list that each slab gives."""
    keys = _keys(name := new_name("pick"), write, len(sources))
    tasks = {
        key: spec.Task(key, operator.getitem, spec.TaskRef(source), number)
        for key, source in zip(keys, sources, strict=True)
    }
    return Layer.of(name, tasks, [sweep])


def _keys(name: str, write: Write | None, count: int) -> list[tuple[Any, ...]]:
    """Those of the blocks of a result, or of a list of slabs."""
    axis, ndim = (0, 1) if write is None else (write.axis, len(write.type.shape))
    return [(name, *replaced([0] * ndim, axis, k)) for k in range(count)]


def _array(layer: Layer, write: Write, chosen: Sequence[int]) -> Any:
    shape, dtype = write.type
    lengths = () if write.axis is None else tuple(write.span(slab)[1] for slab in chosen)
    chunks = replaced([(size,) for size in shape], write.axis, lengths)
    return da.Array(layer.graph, layer.name, chunks, meta=np.empty((0,) * len(shape), dtype))
