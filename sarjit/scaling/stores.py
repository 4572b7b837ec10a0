"""Arrays that are read and written a box at a time, so that little of them is ever resident."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.scaling.steps import Shape, Span
from sarjit.typing import Array

Box = Sequence[Span]
T = TypeVar("T")
U = TypeVar("U")

# Zarr and HDF5 return what they read in memory of their own, so they get requests this large.
REQUEST_BYTES = 16 << 20
# A copy goes through two buffers of this size. Less stays in the caches, but makes shorter runs.
COPY_BYTES = 32 << 20
# Of a raster that lies by columns, this many are copied at a time, to stay in the cache.
TURNED_COLUMNS = 16


class Store:
    """An array in memory."""

    def __init__(self, array: Any) -> None:
        self.array = array
        self.shape: Shape = tuple(array.shape)
        self.dtype: np.dtype[Any] = np.dtype(array.dtype).newbyteorder("=")
        self.grain: Shape = (1,) * len(self.shape)  # the least box that is cheap to move
        self.identity: Hashable = id(self)  # the same for stores that lie in one file

    def read(self, box: Box, into: Array) -> None:
        assign(into, self.array[slices(box)])

    def write(self, box: Box, data: Array) -> None:
        self.array[slices(box)] = data

    def passing(self) -> "Store":
        """The same store, for one pass that should leave the system's cache to the scratch."""
        return self

    def reserve(self) -> None:
        """Make sure that writing will not run out of space."""

    def is_blank(self, box: Box) -> bool:
        """Whether a box is known to hold zeros, without being read."""
        return False

    def overlaps(self, other: "Store") -> bool:
        arrays = self.array, other.array
        is_shared = all(isinstance(a, np.ndarray) for a in arrays) and np.may_share_memory(*arrays)
        return is_shared or self.identity == other.identity


class Chunked(Store):
    """An array of Zarr's or h5py's, which moves a whole chunk to get at any of it."""

    def __init__(self, array: Any) -> None:
        super().__init__(array)
        chunks = getattr(array, "shards", None) or getattr(array, "chunksize", array.chunks)
        chunks = chunks or (1, *self.shape[1:])
        self.grain = tuple(map(min, chunks, self.shape))
        self.folder: Path | None = None  # of a Zarr array on this machine
        if (place := getattr(array, "store_path", None)) is None:
            self.identity = getattr(array, "id", id(array))  # h5py's is the same by any link
        elif isinstance(root := getattr(place.store, "root", None), Path):
            self.identity = self.folder = (root / place.path).resolve()
        else:
            self.identity = str(place)

    def read(self, box: Box, into: Array) -> None:
        for part in parts(box, self.grain, REQUEST_BYTES // self.dtype.itemsize):
            assign(into[within(part, box)], self.array[slices(part)[:-1]])

    def write(self, box: Box, data: Array) -> None:
        for part in parts(box, self.grain, REQUEST_BYTES // self.dtype.itemsize):
            self.array[slices(part)[:-1]] = data[within(part, box)]


def assign(target: Array, source: Array) -> None:
    """`target[...] = source`, which NumPy does slowly if it has to turn columns into rows."""
    if lies_by_columns(target) or not lies_by_columns(source):
        target[...] = source
        return
    for first in range(0, source.shape[1], TURNED_COLUMNS):
        target[:, first : first + TURNED_COLUMNS] = source[:, first : first + TURNED_COLUMNS]


def lies_by_columns(array: Array) -> bool:
    is_tall_raster = np.ndim(array) == 2 and len(array) > TURNED_COLUMNS
    return is_tall_raster and abs(array.strides[0]) < abs(array.strides[1])


def whole(shape: Sequence[int]) -> list[Span]:
    return [(0, size) for size in shape]


def slices(box: Box) -> tuple[Any, ...]:
    return (*(slice(first, first + count) for first, count in box), ...)


def within(part: Box, box: Box) -> tuple[Any, ...]:
    """Where `part` lies in an array that holds `box`."""
    return slices([(first - at, count) for (first, count), (at, _) in zip(part, box, strict=True)])


def cuts(span: Span, size: int) -> list[Span]:
    """A span, cut at each multiple of `size`."""
    first, end = span[0], sum(span)
    edges = [first, *range(first - first % size + size, end, size), end]
    return [(low, high - low) for low, high in itertools.pairwise(edges)]


def parts(box: Box, grain: Shape, elements: int) -> Iterator[Box]:
    """A box, cut between grains into parts of about so many elements, with long last axes."""
    sizes = [max(size, 1) for size in grain]
    for axis in reversed(range(len(sizes))):
        needed = -(-sum(box[axis]) // sizes[axis])
        held = math.prod(min(size, count) for size, (_, count) in zip(sizes, box, strict=True))
        sizes[axis] *= max(1, min(needed, elements // max(held, 1)))
    return itertools.product(*map(cuts, box, sizes))


def start_of(buffer: Array, shape: Sequence[int]) -> Array:
    return buffer.reshape(-1)[: math.prod(shape)].reshape(shape)


def in_turn(
    count: int,
    read: Callable[[int], T],
    compute: Callable[[int, T], U],
    write: Callable[[int, U], None],
) -> None:
    """Take each of `count` parts through three stages, and read one while the last is written."""
    reader = ThreadPoolExecutor(1, "sarjit-reader")
    try:
        data = read(0)
        for number in range(count - 1):
            result = compute(number, data)
            coming = reader.submit(read, number + 1)
            write(number, result)
            data = coming.result()
        write(count - 1, compute(count - 1, data))
    finally:
        # Ctrl-C need not wait for a read, which changes nothing.
        reader.shutdown(wait=False)


def copy_boxes(source: Store, target: Store, room: int) -> list[Box]:
    grain = tuple(map(max, source.grain, target.grain))
    elements = min(room // 4, COPY_BYTES) // source.dtype.itemsize
    return [*parts(whole(source.shape), grain, elements)]


def copy(source: Store, target: Store, room: int) -> None:
    """Copy all of `source` to the start of `target`, well within `room` bytes."""
    boxes = copy_boxes(source, target, room)
    shapes = [[count for _, count in box] for box in boxes]
    buffers = allocate((2, max(map(math.prod, shapes))), source.dtype)

    def read(number: int) -> Array:
        source.read(boxes[number], data := start_of(buffers[number % 2], shapes[number]))
        return data

    in_turn(len(boxes), read, lambda _, data: data, lambda k, data: target.write(boxes[k], data))
