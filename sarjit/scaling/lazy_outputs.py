"""Computes a Dask array into `out`. Workers write to Zarr, but cannot reach anything else."""

import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np

from sarjit.drafts import ZARR_METADATA, await_zarr
from sarjit.extras import require
from sarjit.scaling import files, stores
from sarjit.scaling.arguments import nothing
from sarjit.scaling.lazy import when_done
from sarjit.scaling.replacing import Draft, replacing
from sarjit.scaling.stores import Box, Store
from sarjit.typing import Array

dask, da = require("dask", "dask"), require("dask.array", "dask")

LOCAL_SCHEDULERS = dask.threaded.get, dask.local.get_sync
# In this process, a result of more than this part of the room waits in a scratch file.
HELD_SHARE = 1 / 2


def compute_into(result: Any, out: Store, room: int) -> None:
    with replacing(out, room) as target:
        if isinstance(target, Draft):
            # No two tasks may share a chunk.
            sizes = [max(n // g, 1) * g for n, g in zip(result.chunksize, out.grain, strict=True)]
            _store(result.astype(out.dtype).rechunk(tuple(sizes)), _DraftWriter(target.array))
            return
        if not all(map(int.__ge__, result.chunksize, target.grain)):
            result = result.rechunk(("auto", *[-1] * (result.ndim - 1)))
        # The result is held until it is whole, since the graph may read what it is to replace.
        is_here = dask.base.get_scheduler(collections=[result]) in LOCAL_SCHEDULERS
        if is_here and result.nbytes > room * HELD_SHARE:
            near = out.mapping.path if isinstance(out, files.Mapped) else ""
            held = files.store_of(files.scratch(result.shape, result.dtype, near))
            _store(result, _ScratchWriter(held))
            stores.copy(held, target, room)
            return
        blocks = result.persist()
        _computed(when_done(blocks, dask.core.flatten(blocks.__dask_keys__())))
        for place in da.core.slices_from_chunks(blocks.chunks):
            target.write(_box(place), np.asarray(_computed(blocks[place])))


def _box(place: tuple[slice, ...]) -> Box:
    return [(part.start, part.stop - part.start) for part in place]


def _store(array: Any, writer: Any) -> None:
    _computed(dask.delayed(nothing)(da.store(array, writer, lock=False, compute=False)))


def _computed(collection: Any) -> Any:
    """Ctrl-C while a cluster's `compute` waits would log a traceback, so this waits first."""
    collection = collection.persist()
    if (distributed := sys.modules.get("distributed")) and distributed.futures_of(collection):
        distributed.wait(collection)
    return collection.compute()


class _ScratchWriter:
    def __init__(self, store: Store) -> None:
        self._store = store

    def __dask_tokenize__(self) -> int:
        """Or Dask would read the whole file to name it."""
        return id(self)

    def __setitem__(self, place: tuple[slice, ...], block: Array) -> None:
        self._store.write(_box(place), np.asarray(block))


@dataclasses.dataclass(frozen=True)
class _DraftWriter:
    array: Any

    def __setitem__(self, index: Any, block: Array) -> None:
        from zarr.core.sync import sync

        place = self.array.store_path
        try:
            self.array[index] = block
        except OSError:
            await_zarr()
            raise
        finally:
            # A task can outlive Ctrl-C, and has then made the draft's folder again.
            if not any(sync((place / name).exists()) for name in ZARR_METADATA):
                with contextlib.suppress(OSError):
                    sync(place.delete_dir())
                raise FileNotFoundError(f"this worker does not see the Zarr array {place}")
