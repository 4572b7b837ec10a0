"""Reads the datasets of HDF5 on all the cores, where the library would use one."""

import contextlib
import functools
import math
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.extras import require
from sarjit.io.chunks import Unpack, box_of, from_chunks
from sarjit.io.extents import Extent, Fetch, holding
from sarjit.io.sources import reading
from sarjit.typing import Array

# A dataset of up to this size is read at once, since to open the file again would take as long.
SMALL_DATASET = 1 << 20
# Smaller chunks are left to the library, as each costs a call.
SMALL_CHUNK = 1 << 14


def open_file(path: Path) -> Any:
    h5py = _h5py()
    return h5py.File(h5py.h5f.open(os.fsencode(path), h5py.h5f.ACC_RDONLY, _access()))


def _h5py() -> Any:
    return require("h5py", "io")


@functools.cache
def _access() -> Any:
    """No chunk is read twice, so a cache of more than one would only crowd the processor's."""
    h5p = _h5py().h5p
    access = h5p.create(h5p.FILE_ACCESS)
    elements, _, size, policy = access.get_cache()
    access.set_cache(elements, 1, size, policy)
    return access


class Node:
    """A group or a dataset. h5py's own classes take several times as long over a small value."""

    def __init__(self, id: Any, h5py: Any = None) -> None:
        self.id, self.h5py = id, h5py or _h5py()

    def __contains__(self, name: str) -> bool:
        return bool(self.id.links.exists(name.encode()))

    def __iter__(self) -> Iterator[str]:
        names: list[bytes] = []
        self.id.links.iterate(names.append)
        return (name.decode(errors="replace") for name in names)

    def __getitem__(self, path: str) -> "Node":
        return Node(self.h5py.h5o.open(self.id, path.encode()), self.h5py)

    def value(self, dtype: Any = None) -> Any:
        """The whole of a dataset. It is quicker if it is asked for as `float` or `int`."""
        h5py = self.h5py
        kind = {float: h5py.h5t.NATIVE_DOUBLE, int: h5py.h5t.NATIVE_INT64}.get(dtype)
        value = np.zeros(self.id.shape, dtype or self.id.dtype)
        self.id.read(h5py.h5s.ALL, h5py.h5s.ALL, value, kind)
        return value[()]

    def attribute(self, name: str) -> Any:
        attribute = self.h5py.h5a.open(self.id, name.encode())
        attribute.read(value := np.zeros(attribute.shape, attribute.dtype))
        return value[()]


class Dataset(Node):
    """With the attributes of an array."""

    def __init__(self, id: Any, h5py: Any = None) -> None:
        super().__init__(id, h5py)
        self.shape = id.shape

    @property
    def dtype(self) -> Any:
        return self.id.dtype

    @property
    def chunks(self) -> tuple[int, ...] | None:
        if self.id.get_offset():
            return None
        creation = self.id.get_create_plist()
        return creation.get_chunk() if creation.get_layout() == self.h5py.h5d.CHUNKED else None


def datasets_in(file: Any, wanted: str | None) -> dict[str, Dataset]:
    """By their paths: the `wanted` one if it is there, or else all but MATLAB's own."""
    h5py, found = _h5py(), {}

    def visit(name: bytes) -> None:
        if isinstance(member := h5py.h5o.open(file.id, name), h5py.h5d.DatasetID):
            found[name.decode(errors="replace")] = Dataset(member, h5py)

    if wanted:
        with contextlib.suppress(KeyError):
            visit(wanted.encode(errors="replace"))
    if not found:
        h5py.h5o.visit(file.id, lambda name: None if name.startswith(b"#") else visit(name))
    return found


def fetcher(path: Path, dataset: Dataset) -> Fetch:
    """What gives a part of a dataset once its file has been closed, in any process."""
    id, h5py, dtype = dataset.id, dataset.h5py, dataset.dtype
    size, offset = math.prod(dataset.shape) * dtype.itemsize, id.get_offset()
    if (holder := os.fsdecode(h5py.h5f.get_name(id))) != str(path):  # a link may lead on
        path = Path(holder)
    if offset and id.get_storage_size() == size and _is_as_stored(id, h5py):
        return Extent(path, offset, dataset.shape, dtype).__getitem__
    fetch = functools.partial(_fetch, path, h5py.h5i.get_name(id))
    if size > SMALL_DATASET:
        return fetch
    return holding(dataset.value(), functools.partial(fetch, np.s_[:, :]))


def _is_as_stored(id: Any, h5py: Any) -> bool:
    """Whether the bytes in the file are those of the dtype, and no writer here holds others."""
    is_settled = h5py.h5i.get_file_id(id).get_intent() == h5py.h5f.ACC_RDONLY
    return bool(is_settled and id.get_type() == h5py.h5t.py_create(id.dtype))


def _fetch(path: Path, name: bytes, index: tuple[slice, slice]) -> Array:
    with reading(path), open_file(path) as file:
        box = box_of(dataset := file[name], index)
        if _can_inflate(dataset):
            return from_chunks(dataset, box, _inflater(dataset))
        result = allocate(tuple(count for _, count in box), dataset.dtype)
        if not _is_filled(dataset):
            result.fill(0)
        dataset.read_direct(result, index)
        return result


def _is_filled(dataset: Any) -> bool:
    """Whether the library gives a value for what was never written, or passes over it."""
    creation, h5d = dataset.id.get_create_plist(), _h5py().h5d
    has_value = creation.fill_value_defined() != h5d.FILL_VALUE_UNDEFINED
    return bool(has_value and creation.get_fill_time() != h5d.FILL_TIME_NEVER)


def _can_inflate(dataset: Any) -> bool:
    """Whether the chunks have all been written, and through no filters but the usual ones."""
    creation, h5z = dataset.id.get_create_plist(), _h5py().h5z
    filters = [creation.get_filter(k)[0] for k in range(creation.get_nfilters())]
    if filters not in ([h5z.FILTER_DEFLATE], [h5z.FILTER_SHUFFLE, h5z.FILTER_DEFLATE]):
        return False
    count = math.prod(-(-n // side) for n, side in zip(dataset.shape, dataset.chunks, strict=True))
    is_worthy = math.prod(dataset.chunks) * dataset.dtype.itemsize >= SMALL_CHUNK
    return is_worthy and dataset.id.get_num_chunks() == count and _is_as_stored(dataset.id, _h5py())


def _inflater(dataset: Any) -> Unpack:
    itemsize, is_shuffled = dataset.dtype.itemsize, dataset.shuffle
    size = math.prod(dataset.chunks) * itemsize

    def inflate(corner: list[int]) -> Any:
        skipped_filters, data = dataset.id.read_direct_chunk(corner)
        if skipped_filters:
            return None
        data = zlib.decompress(data, bufsize=size)
        if is_shuffled:
            return np.stack([*np.frombuffer(data, np.uint8).reshape(itemsize, -1)], axis=1)
        return data

    return inflate
