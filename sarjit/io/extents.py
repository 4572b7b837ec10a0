"""Arrays that lie plainly in a file."""

import dataclasses
import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.errors import InputError
from sarjit.typing import Array

# Gives some rows and columns of what a file stores.
Fetch = Callable[[tuple[slice, slice]], "Array | Extent"]


@dataclasses.dataclass(frozen=True)
class Extent:
    """A row-major array that has yet to be read, of which a run of rows is an extent too.

    It is read by system calls, which any thread can make. From a disk they are quicker than a map.
    """

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    header: int = 0  # bytes before each row

    @property
    def _pitch(self) -> int:
        return self.header + math.prod(self.shape[1:]) * self.dtype.itemsize

    def __getitem__(self, index: slice | tuple[slice, slice]) -> "Extent | Array":
        """A part of each row comes through a map, which reads only the pages that it needs."""
        rows, columns = index if isinstance(index, tuple) else (index, slice(None))
        first, stop, _ = rows.indices(self.shape[0])
        part = self
        if stop - first != self.shape[0]:
            offset, shape = self.offset + first * self._pitch, (stop - first, *self.shape[1:])
            part = Extent(self.path, offset, shape, self.dtype, self.header)
        width = self.shape[1]
        return part if len(range(width)[columns]) == width else part.mapped()[:, columns]

    def mapped(self) -> Array:
        with open(self.path, "rb", buffering=0) as file:
            self.check_length(file.seek(0, os.SEEK_END))
            if not self.header:
                return np.memmap(file, self.dtype, "r", self.offset, self.shape)
            shape = self.shape[0], self._pitch
            return self._samples(np.memmap(file, np.uint8, "r", self.offset, shape))

    def open(self) -> BinaryIO:
        file = open(self.path, "rb", buffering=0)  # noqa: SIM115
        # The reads of several threads would look random, and a disk would take twice as long.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_SEQUENTIAL)
        return file

    def read(self, file: BinaryIO, rows: slice) -> Array:
        count = len(range(self.shape[0])[rows])
        self.read_into(file, rows, data := allocate((count, self._pitch), np.dtype(np.uint8)))
        return self._samples(data)

    def read_into(self, file: BinaryIO, rows: slice, target: Array) -> None:
        """The bytes as they are, headers too."""
        rest, offset = target.view(np.uint8).data.cast("B"), self.offset + rows.start * self._pitch
        while rest:
            if not (count := os.preadv(file.fileno(), [rest], offset)):
                self.check_length(min(offset, file.seek(0, os.SEEK_END)))
            rest, offset = rest[count:], offset + count

    def check_length(self, size: int) -> None:
        if size < (needed := self.offset + math.prod(self.shape[:1]) * self._pitch):
            raise InputError(f"{self.path} is truncated: it has {size} of {needed} bytes")

    def _samples(self, rows: Array) -> Array:
        return rows[:, self.header :].view(self.dtype).reshape(len(rows), *self.shape[1:])


def holding(array: Array, load: Callable[[], Array]) -> Fetch:
    """A read of the whole takes the array, which saves a copy. `load` gives it again."""
    return functools.partial(_fetch_held, [array], load)


def opaque(array: Array) -> Array:
    """NumPy copies records a field at a time."""
    return array.view(np.dtype((np.void, array.itemsize)))


def _fetch_held(held: list[Array], load: Callable[[], Array], index: tuple[slice, slice]) -> Array:
    stored = next(iter(held), None)
    if stored is None:
        held[:] = [stored := load()]
    if (part := stored[index]).size < stored.size:
        return opaque(part).copy("K").view(stored.dtype)
    try:
        return held.pop()
    except IndexError:  # another thread has taken it
        return load()
