"""Computes a Dask array into `out`. Workers write to Zarr, but cannot reach anything else."""

import contextlib
import dataclasses
import sys
from typing import Any

import numpy as np

from sarjit.drafts import ZARR_METADATA, await_zarr
from sarjit.scaling.arguments import nothing
from sarjit.scaling.lazy import da, dask, when_done
from sarjit.scaling.replacing import Draft, replacing
from sarjit.scaling.stores import Store
from sarjit.typing import Array


def compute_into(result: Any, out: Store, room: int) -> None:
    with replacing(out, room) as target:
        if isinstance(target, Draft):
            # No two tasks may share a chunk.
            sizes = [max(n // g, 1) * g for n, g in zip(result.chunksize, out.grain, strict=True)]
            blocks = result.astype(out.dtype).rechunk(tuple(sizes))
            stored = da.store(blocks, _DraftWriter(target.array), lock=False, compute=False)
            _computed(dask.delayed(nothing)(stored))
            return
        if not all(map(int.__ge__, result.chunksize, target.grain)):
            result = result.rechunk(("auto", *[-1] * (result.ndim - 1)))
        blocks = result.persist()
        _computed(when_done(blocks))  # since the graph may read what is about to be overwritten
        for place in da.core.slices_from_chunks(blocks.chunks):
            box = [(part.start, part.stop - part.start) for part in place]
            target.write(box, np.asarray(_computed(blocks[place])))


def _computed(collection: Any) -> Any:
    """Ctrl-C while a cluster's `compute` waits would log a traceback, so this waits first."""
    collection = collection.persist()
    if (distributed := sys.modules.get("distributed")) and distributed.futures_of(collection):
        distributed.wait(collection)
    return collection.compute()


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
