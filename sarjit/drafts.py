"""An output is written beside its place, and moved there once it is whole."""

import contextlib
import functools
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

DRAFT_SUFFIX = ".part"
ZARR_METADATA = "zarr.json", ".zarray", ".zattrs"
# A task that fails leaves those that it started, down to about this depth.
_ZARR_TASK_DEPTH = 4
_AWAITING = threading.Lock()  # or two threads would each wait for the other
_ZARR_CHUNKS = re.compile(r"c|(c\.)?\d+(\.\d+)*")


def is_only_zarr_array(path: Path) -> bool:
    """Whether replacing a folder loses nothing but one array."""
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else {""}
    is_chunks = all(map(_ZARR_CHUNKS.fullmatch, names.difference(ZARR_METADATA)))
    return is_chunks and not any(path.glob("*/zarr.json"))


def _draft_of(path: Path) -> Path:
    return path.with_name(f".sarjit-{os.urandom(6).hex()}{DRAFT_SUFFIX}")


def write_whole(path: Path, contents: bytes, mode: int = 0o666) -> None:
    """Readers see the old file or the new one, and never a part."""
    draft = _draft_of(path)
    try:
        with open(draft, "xb", opener=functools.partial(os.open, mode=mode)) as file:
            file.write(contents)
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def drafts_of(paths: Iterable[Path]) -> Iterator[list[Path]]:
    """Where to write each file or folder. They all take their places if the block succeeds."""
    targets = [path.resolve() for path in paths]
    drafts = [*map(_draft_of, targets)]
    try:
        yield drafts
        for target, draft in zip(targets, drafts, strict=True):
            if target.exists():
                shutil.copymode(target, draft)
        with signals_deferred():
            for target, draft in zip(targets, drafts, strict=True):
                with blamed(target):
                    if target.is_dir():  # one folder cannot replace another
                        target.rename(draft.with_suffix(".old"))
                    draft.replace(target)
    except BaseException:
        await_zarr()
        raise
    finally:
        with signals_deferred():
            for draft in drafts:
                old = draft.with_suffix(".old")
                if draft.is_dir() and not old.exists():
                    draft.rename(old)  # out of the reach of workers that are still writing
                shutil.rmtree(old, ignore_errors=True) if old.is_dir() else draft.unlink(True)


def await_zarr() -> None:
    """After an error or Ctrl-C, Zarr goes on writing from threads of its own. This waits for it."""
    if (zarr_sync := sys.modules.get("zarr.core.sync")) is None:
        return
    import asyncio

    async def others() -> None:
        for _ in range(_ZARR_TASK_DEPTH):
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            await asyncio.gather(*tasks, return_exceptions=True)

    with signals_deferred(), _AWAITING:
        zarr_sync.sync(others())


@contextlib.contextmanager
def blamed(path: Path) -> Iterator[None]:
    """Names the output in an error, where the system would name a draft or nothing."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextlib.contextmanager
def signals_deferred() -> Iterator[None]:
    """Ctrl-C waits for the end of the block. Only the main thread can be interrupted."""
    caught: list[int] = []
    on_main = threading.current_thread() is threading.main_thread()
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if on_main and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for pending in caught:
            signal.raise_signal(pending)
