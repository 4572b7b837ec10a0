"""What every reader does with the files that it is given."""

import os
from collections.abc import Iterable
from pathlib import Path

from sarjit.errors import InputError
from sarjit.extras import MissingExtraError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def as_paths(paths: Paths) -> list[Path]:
    listed = [paths] if isinstance(paths, (Path, str, os.PathLike)) else paths
    return [path if isinstance(path, Path) else Path(path) for path in listed]


class reading:
    """Blames the file for what a library raises in reading it, which may be of any type.

    A class, since a small read would notice what `contextmanager` costs.
    """

    BLAMELESS = InputError, MissingExtraError, MemoryError, PermissionError, FileNotFoundError

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, self.BLAMELESS):
            raise InputError(f"{self._path} is truncated or damaged: {error}") from error
