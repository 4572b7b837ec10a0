"""What the libraries do with a raster that may be in memory, in a file or on a cluster."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from sarjit.scaling import files, room, stores
from sarjit.scaling.arguments import is_lazy, memory_map_of
from sarjit.scaling.files import store_of
from sarjit.scaling.replacing import Undoable, replacing
from sarjit.scaling.steps import Shape
from sarjit.typing import Array

# A mapped file of up to this size, or this part of the room, may as well become resident.
SMALL_FILE, SMALL_SHARE = 32 << 20, 1 / 8


def fetch(raster: Any, index: Any) -> Array:
    """`raster[index]` in memory. The pages of a large mapped file do not stay there."""
    part = np.asarray(raster[index])
    mapped = len(memory_map_of(part) or b"")
    if mapped <= SMALL_FILE or mapped <= SMALL_SHARE * room.default_limit():
        return part
    source = store_of(part)
    source.read(stores.whole(part.shape), result := np.empty(part.shape, source.dtype))
    return result


def fetch_rows(raster: Any, index: Any, dtype: Any) -> Array:
    """As `fetch`, with each row's elements side by side, as work along rows needs."""
    part = fetch(raster, index)
    if part.dtype == dtype and part.strides[1] == part.itemsize:
        return part
    stores.assign(result := np.empty(part.shape, dtype), part)
    return result


def in_blocks(raster: Any, lines: int) -> Iterator[Array]:
    for first in range(0, raster.shape[0], lines):
        yield fetch(raster, slice(first, first + lines))


def blank(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """An array to fill, which is in a scratch file unless there is plenty of room for it."""
    fits = math.prod(shape) * dtype.itemsize <= room.default_limit() // 2
    return np.empty(shape, dtype) if fits else files.scratch(shape, dtype, "")


def deliver(result: Any, out: Any, limit: int | None = None) -> Any:
    """Copy a result to `out`, without ever holding all of a file."""
    limit = limit or room.default_limit()
    if is_lazy(result):
        from sarjit.scaling.lazy_outputs import compute_into

        compute_into(result, store_of(out), limit)
        return out
    with replacing(store_of(out), limit) as target:
        source = store_of(result)
        if source.overlaps(target):
            stores.copy(source, source := store_of(blank(source.shape, source.dtype)), limit)
        stores.copy(source, target, limit)
    return out


@contextlib.contextmanager
def filling(out: Any) -> Iterator[Any]:
    """The array to fill in parts. If the block fails, an `out` that is a file stays as it was."""
    with replacing(store_of(out), room.default_limit()) as target:
        if isinstance(target, Undoable):
            target.save()
        yield target.array


def rows(raster: Any, first: int, count: int, fill: complex = 0) -> Any:
    """A view of some rows. Those beyond either end hold `fill`."""
    is_inside = 0 <= first <= raster.shape[0] - count
    if is_inside and (isinstance(raster, np.ndarray) or is_lazy(raster)):
        return raster[first : first + count]
    return _Rows(raster, first, count, fill)


class _Rows:
    def __init__(self, raster: Any, first: int, count: int, fill: complex) -> None:
        self._raster, self._first, self._fill = raster, first, fill
        self.shape, self.dtype, self.ndim = (count, *raster.shape[1:]), raster.dtype, raster.ndim

    @property
    def chunks(self) -> Any:
        return getattr(self._raster, "chunks", None)

    def __getitem__(self, index: Any) -> Array:
        lines, *rest = index if isinstance(index, tuple) else (index,)
        wanted = np.arange(*lines.indices(self.shape[0])) + self._first
        held = (wanted >= 0) & (wanted < self._raster.shape[0])
        first, last = wanted[held][[0, -1]].tolist() if held.any() else (0, -1)
        part = fetch(self._raster, (slice(first, last + 1, lines.step), *rest))
        if held.all():
            return part
        result = np.full((len(wanted), *part.shape[1:]), self._fill, self.dtype)
        result[held] = part
        return result

    def __setitem__(self, index: tuple[slice, ...], data: Array) -> None:
        lines, *rest = index
        self._raster[slice(self._first + lines.start, self._first + lines.stop), *rest] = data
