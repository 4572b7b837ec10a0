"""What every reader does with the files that it is given."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from sarjit.errors import InputError
from sarjit.extras import MissingExtraError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [path if isinstance(path, Path) else Path(path) for path in listed]


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Blames the file for what a library raises in reading it, which may be of any type."""
    try:
        yield
    except (InputError, MissingExtraError, MemoryError, PermissionError, FileNotFoundError):
        raise
    except Exception as error:
        raise InputError(f"{path} is truncated or damaged: {error}") from error
