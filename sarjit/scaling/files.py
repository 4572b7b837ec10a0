"""Arrays in files: those that the caller has mapped, and scratch.

A mapped page that has been touched counts as resident, and a write to one on a full disk kills the
process. So a mapping only says where the elements are, and they are moved by system calls.
"""

import contextlib
import copy
import errno
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import byte_bounds

from sarjit.scaling.arguments import memory_map_of
from sarjit.scaling.sizes import readable
from sarjit.scaling.steps import Shape, replaced
from sarjit.scaling.stores import Box, Chunked, Store, cuts, slices, within
from sarjit.typing import Array

# A disk moves runs of this length nearly as fast as a whole file.
LONG_RUN = 256 << 10
# Below this length, a system call for each run costs more than going through the mapping.
SHORT_RUN = 512
# The most that is touched of a mapping before its pages are let go.
TOUCHED_BYTES = 2 << 20
# The most that one system call moves, since Ctrl-C waits for it. 1024 buffers is Linux's limit.
CALL_BYTES, CALL_BUFFERS = 32 << 20, 1024

# Linux drops the pages that such a call brings into its cache, from 6.14 on.
RWF_DONTCACHE = 0x80

Move = Callable[[int, Sequence[Any], int, int], int]


class Mapping(NamedTuple):
    memory: mmap.mmap
    descriptor: int  # the mapping's own, which stays good if the file is renamed or removed
    start: int  # the address of the mapping
    origin: int  # the address at which the start of the file would be
    path: str


def _located(array: Array) -> tuple[Hashable, Mapping | None]:
    """The file that an array maps, by any name. The mapping is given only if it is shared."""
    if (memory := memory_map_of(array)) is None or not array.size:
        return None, None
    start = np.frombuffer(memory, np.uint8).ctypes.data
    for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).split("\n")[:-1]:
        addresses, rights, offset, device, inode, *name = line.split(maxsplit=5)
        low, high = (int(address, 16) for address in addresses.split("-"))
        if low <= start < high and int(inode):
            path, origin = "".join(name), low - int(offset, 16)
            for number in _descriptors(int(inode), path, "w" in rights) if "s" in rights else ():
                return (device, inode), Mapping(memory, number, start, origin, path)
            return (device, inode), None
    return None, None


def _descriptors(inode: int, path: str, writable: bool) -> Iterator[int]:
    for link in Path("/proc/self/fd").iterdir():
        with contextlib.suppress(OSError):
            # The permissions of the link are the mode of the descriptor.
            needed = 0o600 if writable else 0o400
            fits = link.stat().st_ino == inode and link.lstat().st_mode & needed == needed
            if fits and os.readlink(link) == path:
                yield int(link.name)


def store_of(array: Any) -> Store:
    if not isinstance(array, np.ndarray):
        return Chunked(array)
    file, mapping = _located(array)
    store = Mapped(array, mapping) if mapping else Store(array)
    store.identity = file or store.identity
    return store


class Mapped(Store):
    """An array in a mapped file, with any strides and byte order."""

    def __init__(self, array: Array, mapping: Mapping) -> None:
        super().__init__(np.asarray(array))
        self.mapping = mapping
        self._flags = 0
        self._order = sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))
        inner = [axis for axis in self._order if array.shape[axis] > 1][1:]
        self.grain = tuple(
            min(size, LONG_RUN // abs(stride) or 1) if axis in inner and stride else 1
            for axis, (size, stride) in enumerate(zip(array.shape, array.strides, strict=True))
        )

    def read(self, box: Box, into: Array) -> None:
        self._transfer(self.array[slices(box)], into, os.preadv)

    def write(self, box: Box, data: Array) -> None:
        self._transfer(self.array[slices(box)], data, os.pwritev)

    def passing(self) -> Store:
        twin = copy.copy(self)
        with contextlib.suppress(OSError):
            os.preadv(self.mapping.descriptor, [bytearray(1)], 0, RWF_DONTCACHE)
            twin._flags = RWF_DONTCACHE
        return twin

    def reserve(self) -> None:
        low, high = byte_bounds(self.array)
        _reserve(self.mapping.descriptor, low - self.mapping.origin, high - low, self.mapping.path)

    def is_blank(self, box: Box) -> bool:
        low, high = (end - self.mapping.origin for end in byte_bounds(self.array[slices(box)]))
        descriptor = self.mapping.descriptor
        position = os.lseek(descriptor, 0, os.SEEK_CUR)  # which the caller's file may share
        try:
            return os.lseek(descriptor, low, os.SEEK_DATA) >= high
        except OSError as error:
            return error.errno == errno.ENXIO
        finally:
            os.lseek(descriptor, position, os.SEEK_SET)

    def _transfer(self, part: Array, data: Array, move: Move) -> None:
        part, data = part.transpose(self._order), data.transpose(self._order)
        outer, inner = 0, (part, data)
        while not all(each.flags.c_contiguous for each in inner):
            outer, inner = outer + 1, (inner[0][0, ...], inner[1][0, ...])
        run = inner[0].nbytes
        if part.dtype != data.dtype or run < SHORT_RUN:
            return self._touch(part, data, move is os.pwritev)
        if not outer:
            part, data, outer = part[np.newaxis], data[np.newaxis], 1
        stride = part.strides[outer - 1]
        batch = max(1, min(CALL_BYTES // run, CALL_BUFFERS)) if stride == run else 1
        for index in np.ndindex(part.shape[: outer - 1]):
            offset, runs = part[index].ctypes.data - self.mapping.origin, list(data[index])
            for k in range(0, len(runs), batch):
                self._move(move, runs[k : k + batch], run, offset + k * stride)

    def _move(self, move: Move, runs: list[Array], length: int, offset: int) -> None:
        """Move runs that lie end to end in the file."""
        descriptor, flags = self.mapping.descriptor, self._flags
        if length <= CALL_BYTES and move(descriptor, runs, offset, flags) == length * len(runs):
            return
        for run in runs:
            rest = run.reshape(-1).view(np.uint8)
            while len(rest):
                if not (moved := move(descriptor, [rest[:CALL_BYTES]], offset, flags)):
                    raise OSError(errno.EIO, "the file has become shorter", self.mapping.path)
                rest, offset = rest[moved:], offset + moved

    def _touch(self, part: Array, data: Array, writing: bool) -> None:
        low, high = byte_bounds(part)
        if high - low > TOUCHED_BYTES:
            axis = next(axis for axis, size in enumerate(part.shape) if size > 1)
            halves = (np.array_split(each, 2, axis) for each in (part, data))
            for half, data_half in zip(*halves, strict=True):
                self._touch(half, data_half, writing)
            return
        (part if writing else data)[...] = data if writing else part
        # The system maps the neighbours of a page along with it.
        first = max((low - self.mapping.start) // TOUCHED_BYTES - 1, 0) * TOUCHED_BYTES
        self.mapping.memory.madvise(mmap.MADV_DONTNEED, first, 4 * TOUCHED_BYTES)


class Plane(Store):
    """A scratch array, in panels of `width` lines of `axis` that are each row-major.

    A slab along that axis is one run of the file, and a slab of rows is one run in each panel.
    """

    def __init__(
        self, shape: Shape, dtype: np.dtype[Any], axis: int, width: int, near: str
    ) -> None:
        panels = -(-shape[axis] // width)
        self.panels = store_of(scratch((panels, *replaced(shape, axis, width)), dtype, near))
        self.array, self.shape, self.dtype = None, shape, dtype
        self.axis, self.width = axis, width
        self.grain = tuple(replaced([1] * len(shape), axis if axis else None, width))
        self.identity = self.panels.identity

    def read(self, box: Box, into: Array) -> None:
        for place, part in self._places(box):
            self.panels.read(place, into[part][np.newaxis])

    def write(self, box: Box, data: Array) -> None:
        for place, part in self._places(box):
            self.panels.write(place, data[part][np.newaxis])

    def _places(self, box: Box) -> Iterator[tuple[Box, tuple[Any, ...]]]:
        for first, count in cuts(box[self.axis], self.width):
            panel, start = divmod(first, self.width)
            part = within(replaced(box, self.axis, (first, count)), box)
            yield [(panel, 1), *replaced(box, self.axis, (start, count))], part


class NoRoom(OSError, MemoryError):
    """An array fits neither in memory nor on disk. NumPy would have raised MemoryError."""


def scratch(shape: Shape, dtype: np.dtype[Any], near: str) -> Array:
    """An array in a file that has no name, and so goes with the array, or with the process.

    Its space is taken at once. `near` is a file whose disk is the first choice, or is empty.
    """
    size = int(np.prod(shape)) * dtype.itemsize
    folders = _scratch_folders(near)
    for folder in folders:
        try:
            # A reservation that fails has filled the disk for a moment, so it is a last check.
            if shutil.disk_usage(folder).free < size:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with tempfile.TemporaryFile(dir=folder) as file:
                _reserve(file.fileno(), 0, size, str(folder))
                return np.asarray(np.memmap(file, dtype, "r+", shape=shape))
        except OSError as error:
            last = error
    where = " or ".join(map(str, folders))
    message = f"{last.strerror}: no scratch file of {readable(size)} could be made in {where}"
    raise NoRoom(last.errno, f"{message}. SARJIT_SCRATCH_DIR names another folder")


def _reserve(descriptor: int, offset: int, size: int, path: str) -> None:
    try:
        os.posix_fallocate(descriptor, offset, size)
    except OSError as error:
        # Some file systems cannot reserve space. There, a write says when it has run out.
        if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
            raise OSError(error.errno, error.strerror, path) from None


def _scratch_folders(near: str) -> list[Path]:
    if chosen := os.environ.get("SARJIT_SCRATCH_DIR"):
        return [Path(chosen)]
    mounts = [line.split() for line in Path("/proc/self/mountinfo").read_bytes().splitlines()]
    in_memory = {m[2] for m in mounts if m[m.index(b"-") + 1] in (b"tmpfs", b"ramfs")}

    def is_on_disk(folder: Path) -> bool:
        device = folder.stat().st_dev
        return b"%d:%d" % (os.major(device), os.minor(device)) not in in_memory

    choices = [Path(near).parent] * bool(near) + [Path(tempfile.gettempdir()), Path("/var/tmp")]
    return [f for f in dict.fromkeys(choices) if f.is_dir() and is_on_disk(f)] or [Path.cwd()]
