"""Compiled kernels on disk, shared by a user's processes without locks.

An entry is the file `<first digit of key>/<key>-<variant>.kernel`. The key stands for a function
and the shapes of its arguments, and the variants under it differ in their guards. The cache only
ever saves time: whatever goes wrong with it, the kernel is compiled instead.
"""

import contextlib
import functools
import hashlib
import importlib.util
import os
import stat
import sys
import warnings
from collections.abc import Callable, Container, Iterator
from pathlib import Path

import numpy as np

from sarjit.backends import native
from sarjit.drafts import DRAFT_SUFFIX, write_whole

# Each of the 16 shards keeps to its share, so that a store never has to look at the whole cache.
MAX_BYTES = 512 * 2**20
SHARDS = "0123456789abcdef"
# A call that matches none of a key's variants has tried them all, at about a millisecond each.
MAX_VARIANTS = 64

SUFFIX = ".kernel"
CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    import platformdirs

    return Path(os.environ.get("SARJIT_CACHE_DIR") or platformdirs.user_cache_dir("sarjit"))


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@functools.cache
def build_identity() -> str:
    """Changes with any part of sarjit, and with the Python, NumPy and SciPy that it imitates."""
    sources = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        sources.update(path.read_bytes())
    # The binaries are too large to read at every start.
    binaries = [path.stat() for path in sorted(native.FOLDER.glob("*sar[-_]*"))]
    # Asking for SciPy's version would import it. One that is blocked or mocked has no file.
    with contextlib.suppress(ImportError, ValueError, OSError):
        if (scipy := importlib.util.find_spec("scipy")) and scipy.origin:
            binaries.append(Path(scipy.origin).stat())
    stamps = [(status.st_size, status.st_mtime_ns) for status in binaries]
    return digest(sources.digest(), stamps, sys.version, sys.flags.optimize, np.__version__)


def load(key: str, skipped: Container[str] = ()) -> Iterator[tuple[str, bytes]]:
    """The name and contents of each sound variant under `key`, the most recently used first."""
    shard = folder() / key[0]
    if not _is_trusted(shard):
        return
    for path, _ in _entries(shard, key):
        variant = path.stem.removeprefix(f"{key}-")
        if variant not in skipped and (contents := _read(path)) is not None:
            yield variant, contents


def mark_used(key: str, variant: str) -> None:
    with contextlib.suppress(OSError):
        os.utime(_path(key, variant))


def store(key: str, variant: str, contents: bytes) -> None:
    path = _path(key, variant)
    with contextlib.suppress(OSError):
        path.parents[1].mkdir(0o700, parents=True, exist_ok=True)
        path.parent.mkdir(0o700, exist_ok=True)
        if _is_trusted(path.parent):
            write_whole(path, _checksum(path, contents) + contents, 0o600)
            _evict(path.parent, key)


def fetch(key: str, variant: str, build: Callable[[], bytes]) -> bytes:
    """The contents of a key that has only one variant, which is built and stored if it is new."""
    for _, contents in load(key):
        mark_used(key, variant)
        return contents
    contents = build()
    store(key, variant, contents)
    return contents


def entries() -> list[tuple[Path, os.stat_result]]:
    return [entry for shard in SHARDS for entry in _entries(folder() / shard)]


def clear() -> None:
    for path, _ in entries():
        path.unlink(missing_ok=True)


def _path(key: str, variant: str) -> Path:
    return folder() / key[0] / f"{key}-{variant}{SUFFIX}"


def _checksum(path: Path, contents: bytes) -> bytes:
    return hashlib.sha256(os.fsencode(path.name) + contents).digest()


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def _is_trusted(shard: Path) -> bool:
    """Entries are run as code, so they must be somewhere that nobody else can write."""
    try:
        trusted = _is_private(shard.stat()) and not shard.parent.stat().st_mode & stat.S_IWOTH
    except OSError:
        return False
    if not trusted:
        message = f"sarjit is not using the cache in {shard.parent}: other users can write to it"
        warnings.warn(message, RuntimeWarning, stacklevel=1)
    return trusted


def _entries(shard: Path, key: str = "") -> list[tuple[Path, os.stat_result]]:
    """The most recently used first. Other processes may be removing them."""
    found = []
    with contextlib.suppress(OSError):
        for name in os.listdir(shard):
            # The draft that a killed writer leaves has no key, so it is evicted and never loaded.
            if name.startswith(key) and name.endswith((SUFFIX, DRAFT_SUFFIX)):
                with contextlib.suppress(OSError):
                    found.append((shard / name, (shard / name).stat()))
    return sorted(found, key=lambda entry: -entry[1].st_mtime_ns)


def _read(path: Path) -> bytes | None:
    with contextlib.suppress(OSError), path.open("rb") as file:
        checksum, contents = file.read(CHECKSUM_BYTES), file.read()
        if _is_private(os.fstat(file.fileno())) and checksum == _checksum(path, contents):
            return contents
    return None


def _evict(shard: Path, key: str) -> None:
    total = variants = 0
    for path, status in _entries(shard):
        is_variant = path.name.startswith(key)
        variants += is_variant
        too_many = is_variant and variants > MAX_VARIANTS
        total += 0 if too_many else status.st_size
        if too_many or total > MAX_BYTES // len(SHARDS):
            path.unlink(missing_ok=True)
