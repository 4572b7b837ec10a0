"""The tasks that make each slab's piece of a Dask array, from tiles of its blocks.

Dask's own slicing, joining and rechunking would do, but take milliseconds to build their graphs.
"""

import bisect
import itertools
import operator
import uuid
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.extras import require
from sarjit.scaling.steps import Read, Shape, Span, Work, replaced
from sarjit.scaling.stores import assign, slices, whole
from sarjit.typing import Array

da, spec = require("dask.array", "dask"), require("dask.task_spec", "dask")
Delayed = require("dask.delayed", "dask").Delayed
HighLevelGraph = require("dask.highlevelgraph", "dask").HighLevelGraph

# Up to this many tiles go straight to the task that joins them. Dask has better ways for more.
MOST_TILES = 4096


class Layer(NamedTuple):
    """Tasks by their keys, which Dask takes for a collection that others can depend on."""

    name: str
    graph: Any

    @classmethod
    def of(cls, name: str, tasks: Mapping[Any, Any], needs: Sequence[Any]) -> "Layer":
        return cls(name, HighLevelGraph.from_collections(name, tasks, needs))

    def delayed(self) -> Any:
        """The task whose key is the layer's name."""
        return Delayed(self.name, self.graph)

    def __dask_graph__(self) -> Any:
        return self.graph

    def __dask_layers__(self) -> tuple[str]:
        return (self.name,)


class _Cut(NamedTuple):
    """What a piece takes from one block, on one axis."""

    block: int
    source: slice
    place: slice
    is_all: bool


def new_name(prefix: str) -> str:
    return f"{prefix}-{uuid.uuid4().hex}"


def pieces(
    array: Any, read: Read, work: Work, chosen: Sequence[int], threads: int
) -> tuple[list[Any], list[Any]]:
    """For each slab, a task to nest in the one that uses the piece. Then what these depend on."""
    if not isinstance(array, da.Array):
        array = da.from_array(array, -1 if isinstance(array, np.ndarray) else "auto", name=False)
    array, spans = _with_few_tiles(array, read, [_spans(read, slab) for slab in chosen])
    edges = [[0, *itertools.accumulate(sizes)] for sizes in array.chunks]
    # A copy lets its block be freed, which is no gain if all the slabs are joined at once.
    take = operator.getitem if len(chosen) <= threads else da.chunk.getitem
    name, dtype = new_name("rechunk"), array.dtype.newbyteorder("=")
    tiles: dict[Any, Any] = {}
    tasks = []
    for slab, runs in zip(chosen, spans, strict=True):
        places, keys = [], []
        for cuts in itertools.product(*map(_cuts, edges, runs)):
            key = array.name, *(cut.block for cut in cuts)
            if not all(cut.is_all for cut in cuts):
                block, key = spec.TaskRef(key), (name, len(tiles))
                tiles[key] = spec.Task(key, take, block, tuple(cut.source for cut in cuts))
            places.append(tuple(cut.place for cut in cuts))
            keys.append(spec.TaskRef(key))
        shape = read.shape_for(work.lines_in(slab))
        tasks.append(spec.Task(None, _joined, shape, dtype, places, *keys))
    return tasks, [array, Layer.of(name, tiles, [array])] if tiles else [array]


def table(array: Array, read: Read) -> Array:
    """The piece of an array in memory that is the same for every slab."""
    part = array[slices(read.box)]
    place = slices(whole(part.shape))[:-1]
    return _joined(read.shape_for(0), part.dtype.newbyteorder("="), [place], part)


def _spans(read: Read, slab: int) -> list[list[Span]]:
    """On each axis, the runs of the array that lie end to end in the piece."""
    spans = [[span] for span in read.box]
    if read.axis is not None:
        start = read.box[read.axis][0]
        spans[read.axis] = [(start + first, count) for first, count in read.runs(slab)]
    return spans


def _with_few_tiles(
    array: Any, read: Read, spans: list[list[list[Span]]]
) -> tuple[Any, list[list[list[Span]]]]:
    """The array and the spans as they are, or once Dask has made a block of each piece."""
    axis = read.axis
    if axis is None or array.npartitions // array.numblocks[axis] * len(spans) <= MOST_TILES:
        return array, spans
    runs: list[Span] = []
    for first, count in itertools.chain(*(piece[axis] for piece in spans)):
        if runs and sum(runs[-1]) == first:
            first, count = runs[-1][0], runs.pop()[1] + count
        runs.append((first, count))
    array = da.concatenate([array[slices(replaced(read.box, axis, run))] for run in runs], axis)
    lengths = tuple(sum(count for _, count in piece[axis]) for piece in spans)
    windows = zip(itertools.accumulate(lengths, initial=0), lengths, strict=False)
    boxes = (replaced(whole(array.shape), axis, window) for window in windows)
    chunks = tuple(replaced([-1] * array.ndim, axis, lengths))
    return array.rechunk(chunks), [[[span] for span in box] for box in boxes]


def _cuts(edges: list[int], runs: list[Span]) -> Iterator[_Cut]:
    filled = 0
    for first, count in runs:
        stop = first + count
        while first < stop:
            block = bisect.bisect_right(edges, first) - 1
            start, end = edges[block : block + 2]
            taken = min(end, stop) - first
            source = slice(first - start, first - start + taken)
            yield _Cut(block, source, slice(filled, filled + taken), taken == end - start)
            first, filled = first + taken, filled + taken


def _joined(shape: Shape, dtype: np.dtype[Any], places: list[Any], *tiles: Any) -> Array:
    if len(tiles) == 1:
        only = np.asarray(tiles[0])
        if (
            (only.shape, only.dtype) == (shape, dtype)
            and only.flags.c_contiguous
            and only.flags.aligned
        ):
            return only
    # Recycled memory, which takes the copy several times as fast as new pages would.
    piece = allocate(shape, dtype)
    for place, tile in zip(places, tiles, strict=True):
        assign(piece[*place, ...], np.asarray(tile))
    return piece
