"""Writes a folder of generated files, and never destroys a file that it did not write."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path

from sarjit.drafts import write_whole

# The digest of each file as it was written, which tells ours from a user's or an edited one.
MANIFEST = ".sarjit-manifest.json"
VERSION = 1


def write(
    folder: str | os.PathLike[str], files: Mapping[str, str | bytes], manifest: str = MANIFEST
) -> Path:
    """Make `files`, by their relative paths, the generated contents of `folder`.

    If another file is in the way, this raises `FileExistsError` and changes nothing. Sets of
    files with different names for their `manifest` can share a folder.
    """
    root = Path(folder).absolute()
    contents = {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}
    digests = {name: _digest(data) for name, data in contents.items()}
    known = _manifest(root / manifest)
    if foreign := [n for n in contents if _is_foreign(root, n, [*known.get(n, []), digests[n]])]:
        raise FileExistsError(
            f"{root} holds {', '.join(foreign)}, which sarjit did not write or which was edited "
            "since. Move that away, or emit into another folder."
        )
    root.mkdir(parents=True, exist_ok=True)
    # Until all is written, either version of a file is ours.
    _record(
        root / manifest, known | {name: [*known.get(name, []), digests[name]] for name in contents}
    )
    for name, data in contents.items():
        _replace(root / name, data)
    for name in known.keys() - contents.keys():
        if not _is_foreign(root, name, known[name]):
            (root / name).unlink(missing_ok=True)
    _record(root / manifest, {name: [digest] for name, digest in digests.items()})
    return root


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _is_foreign(root: Path, name: str, digests: list[str]) -> bool:
    relative = Path(name)
    if relative.is_absolute() or ".." in relative.parts:
        return True
    folders = [root / parent for parent in relative.parents[:-1]]
    if any(f.is_symlink() or (f.exists() and not f.is_dir()) for f in folders):
        return True
    path = root / relative
    if not os.path.lexists(path):
        return False
    return path.is_symlink() or not path.is_file() or _digest(path.read_bytes()) not in digests


def _manifest(path: Path) -> dict[str, list[str]]:
    if not os.path.lexists(path):
        return {}
    try:
        manifest = json.loads(path.read_bytes())
        if manifest["version"] == VERSION and not path.is_symlink():
            return {name: list(digests) for name, digests in manifest["files"].items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        pass
    raise FileExistsError(f"{path} is not a manifest that sarjit wrote. Emit into another folder.")


def _record(path: Path, files: dict[str, list[str]]) -> None:
    _replace(path, json.dumps({"version": VERSION, "files": files}, indent=1).encode())


def _replace(path: Path, data: bytes) -> None:
    """A file is never half written, and one that has not changed keeps its time, for `make`."""
    if path.exists() and path.read_bytes() == data:
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, data)
