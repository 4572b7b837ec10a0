"""Writes to the caller's files, so that an error or Ctrl-C leaves them as they were."""

import contextlib
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.drafts import ZARR_METADATA, await_zarr, drafts_of, is_only_zarr_array, signals_deferred
from sarjit.extras import require
from sarjit.scaling import files, remote
from sarjit.scaling.stores import Box, Chunked, Store, copy_boxes, start_of
from sarjit.typing import Array

# A backup moves through a part of the room, since the slabs are held at the same time.
BACKUP_SHARE = 1 / 4


class Draft(Chunked):
    """A new Zarr array, which goes if the call fails."""


@contextlib.contextmanager
def replacing(target: Store, room: int) -> Iterator[Store]:
    """The store through which to write all of `target`."""
    with contextlib.ExitStack() as stack:
        draft = None
        if isinstance(target, Chunked) and target.folder and _can_be_swapped(target.folder):
            draft = stack.enter_context(_local_draft(target.folder))
        elif remote.is_remote(target.array):
            with contextlib.suppress(NotImplementedError):
                draft = stack.enter_context(remote.draft_of(target.array))
        if draft is not None:
            yield Draft(draft.with_config(target.array.config))
        elif isinstance(target, Chunked | files.Mapped) and all(target.shape):
            yield stack.enter_context(_undoing(target, int(room * BACKUP_SHARE)))
        else:
            yield target


@contextlib.contextmanager
def _local_draft(folder: Path) -> Iterator[Any]:
    with drafts_of([folder]) as (draft,):
        draft.mkdir()
        for name in ZARR_METADATA:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy(folder / name, draft)
        yield require("zarr", "zarr").open_array(draft, mode="r+")


@contextlib.contextmanager
def _undoing(target: Store, room: int) -> Iterator[Store]:
    target.reserve()
    undoable = Undoable(target, room)
    try:
        yield undoable
    except BaseException:
        with signals_deferred():
            await_zarr()
            undoable.undo()
        raise
    finally:
        undoable.saved = None  # a traceback may outlive the call


def _can_be_swapped(folder: Path) -> bool:
    is_movable = os.access(folder.parent, os.W_OK) and not os.path.ismount(folder)
    return is_movable and os.access(folder, os.W_OK) and is_only_zarr_array(folder)


class Undoable(Store):
    """Copies to scratch what a store holds besides zeros, before the first write."""

    def __init__(self, store: Store, room: int) -> None:
        super().__init__(store.array)
        self.grain, self.identity = store.grain, store.identity
        self._store, self._boxes = store, copy_boxes(store, store, room)
        self._largest = max(math.prod(count for _, count in box) for box in self._boxes)
        self.saved: dict[int, tuple[Store, Box]] | None = None  # where each box has gone

    def read(self, box: Box, into: Array) -> None:
        self._store.read(box, into)

    def write(self, box: Box, data: Array) -> None:
        self.save()
        self._store.write(box, data)

    def passing(self) -> Store:
        self._store = self._store.passing()
        return self

    def save(self) -> None:
        if self.saved is not None:
            return
        store, saved = self._store.passing(), dict[int, tuple[Store, Box]]()
        near = store.mapping.path if isinstance(store, files.Mapped) else ""
        held = [k for k, box in enumerate(self._boxes) if not store.is_blank(box)]
        buffer = np.empty((1, self._largest), self.dtype)
        backup = Store(buffer) if len(held) == 1 else None
        for row, k in enumerate(held):
            store.read(self._boxes[k], part := _fitted(buffer, self._boxes[k]))
            if part.reshape(-1).view(np.uint8).any():
                shape = len(held), self._largest
                backup = backup or files.store_of(files.scratch(shape, self.dtype, near)).passing()
                backup.write(place := [(row, 1), (0, self._largest)], buffer)
                saved[k] = backup, place
        self.saved = saved

    def undo(self) -> None:
        if self.saved is None:
            return
        buffer = np.empty((1, self._largest), self.dtype)
        for k, box in enumerate(self._boxes):
            if k in self.saved:
                backup, place = self.saved[k]
                backup.read(place, buffer)
            elif self._store.is_blank(box):
                continue
            else:
                buffer[...] = 0
            self._store.write(box, _fitted(buffer, box))


def _fitted(buffer: Array, box: Box) -> Array:
    return start_of(buffer, [count for _, count in box])
