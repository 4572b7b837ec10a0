"""A draft of a Zarr array that fsspec reaches. Such a store may copy, but cannot rename a folder.

The draft lies among the array's own keys, which is where its writer is sure to be allowed.
"""

import contextlib
import os
import re
from collections.abc import Iterator
from typing import Any

from sarjit.drafts import ZARR_METADATA, await_zarr, signals_deferred
from sarjit.extras import require

_CHUNK_KEY = re.compile(r"(c|\d+)([./]\d+)*")


def is_remote(array: Any) -> bool:
    return hasattr(getattr(array, "store", None), "fs")


@contextlib.contextmanager
def draft_of(array: Any) -> Iterator[Any]:
    """An empty twin, whose chunks become those of `array` if the block succeeds.

    It raises NotImplementedError at once if the store cannot copy.
    """
    keys = _Keys(array)
    draft, backup = f"{keys.work}/new/", f"{keys.work}/old/"
    keys.copy({name for name in ZARR_METADATA if keys.call("exists", keys.home + name)}, "", draft)
    is_whole = True
    try:
        path = (array.store_path / draft).path
        yield require("zarr", "zarr").open_array(array.store, path=path, mode="r+")
        old, new = keys.chunks(""), keys.chunks(draft)
        keys.copy(old, "", backup)
        with signals_deferred():
            is_whole = False
            try:
                keys.copy(new, draft, "")
                keys.remove(old - new)
            except Exception:
                keys.copy(old, backup, "")
                keys.remove(keys.chunks("") - old)
                is_whole = True
                raise
            is_whole = True
    except BaseException as error:
        await_zarr()
        if not is_whole:
            error.add_note(f"The array's earlier chunks are kept in {keys.home}{backup}")
        raise
    finally:
        if is_whole:
            with signals_deferred(), contextlib.suppress(OSError):
                keys.call("rm", keys.home + keys.work, recursive=True)


class _Keys:
    """The objects under an array's path, by their names within it."""

    def __init__(self, array: Any) -> None:
        self._system = array.store.fs
        self.home = f"{array.store.path}/{array.path}".rstrip("/") + "/"
        self.work = f".sarjit-{os.urandom(6).hex()}.part"

    def call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Zarr's file systems are asynchronous, and belong to its own event loop."""
        sync = require("zarr.core.sync", "zarr").sync
        return sync(getattr(self._system, f"_{method}")(*arguments, **options))

    def chunks(self, folder: str) -> set[str]:
        """A system may spell `home` otherwise in a listing, as the files in `work` then show."""
        self._system.invalidate_cache()  # workers have written since it last looked
        paths = self.call("find", self.home)
        (home,) = {path.partition(self.work)[0] for path in paths if self.work in path}
        names = (path.removeprefix(home + folder) for path in paths)
        return set(filter(_CHUNK_KEY.fullmatch, names))

    def copy(self, names: set[str], source: str, target: str) -> None:
        if names:
            self.call("copy", self._paths(names, source), self._paths(names, target))

    def remove(self, names: set[str]) -> None:
        if names:
            self.call("rm", self._paths(names, ""))

    def _paths(self, names: set[str], folder: str) -> list[str]:
        return [self.home + folder + name for name in sorted(names)]
