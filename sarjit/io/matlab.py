"""The variables of a MATLAB file from before version 7.3. SciPy loads them, and each is slow."""

import functools
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sarjit.backends.memory import recycling
from sarjit.extras import require
from sarjit.io.sources import reading
from sarjit.typing import Array

# From "MAT-File Format", by The MathWorks.
HEADER_BYTES, COMPRESSED_ELEMENT = 128, 15
STRUCT_CLASSES, DOUBLE_CLASS, OPAQUE_CLASS, COMPLEX_FLAG = (2, 3), 6, 17, 0x800
# Enough for all that comes before a variable's values, compressed or not.
PREFACE_BYTES = 1024


class _Variable(NamedTuple):
    name: str
    is_complex: bool
    may_hold_samples: bool
    is_narrow: bool  # than the double precision in which SciPy gives complex integers


def is_version4(head: bytes) -> bool:
    """It has no signature, but starts with a small type code, a shape and a flag."""
    headers = (struct.unpack_from(order + "I8xI", head.ljust(16)) for order in "<>")
    return any(head[:16]) and any(code < 2000 and is_complex < 2 for code, is_complex in headers)


def arrays_in(path: Path) -> dict[str, Array]:
    """The variables, and the fields of structs under names such as `scene.raw`."""
    with reading(path), path.open("rb") as file:
        return _loaded(file, None)


def samples_in(path: Path, file: BinaryIO, wanted: str | None) -> dict[str, Array]:
    """As `arrays_in`, with only the `wanted` variable, or else those that may hold samples."""
    with reading(path):
        file.seek(0)
        if is_version4(file.read(HEADER_BYTES)):
            return _loaded(file, None)
        variables = [*_variables(file)]
        if wanted is None:
            chosen = [variable for variable in variables if variable.may_hold_samples]
        else:
            chosen = [each for each in variables if each.name == wanted.partition(".")[0]]
        load = functools.partial(_loaded, file, [variable.name for variable in chosen])
        # Each recycled array takes a page more, which a struct of many small ones could not afford.
        are_matrices = chosen and all(variable.is_complex for variable in chosen)
        arrays = recycling().run(load) if are_matrices else load()
    for name, *_, is_narrow in chosen:
        if is_narrow and name in arrays and arrays[name].dtype.kind == "c":
            arrays[name] = arrays[name].astype(np.complex64, copy=False)
    return arrays


def _loaded(file: BinaryIO, names: list[str] | None) -> dict[str, Array]:
    loaded = require("scipy.io", "io").loadmat(file, variable_names=names)
    arrays, pending = {}, [(name, loaded[name]) for name in loaded if not name.startswith("__")]
    for name, value in pending:
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            pending += [(f"{name}.{field}", value.flat[0][field]) for field in value.dtype.names]
        else:
            arrays[name] = value
    return arrays


def _variables(file: BinaryIO) -> Iterator[_Variable]:
    """SciPy's `whosmat` does not tell which are complex, and inflates much of each."""
    size, start = file.seek(0, os.SEEK_END), file.seek(HEADER_BYTES - 2) + 2
    order = "<" if file.read(2) == b"IM" else ">"
    while start != size:
        file.seek(start)
        preface = file.read(PREFACE_BYTES).ljust(8, b"\0")  # the file may end within a tag
        kind, length = struct.unpack_from(order + "2I", preface)
        if (start := start + 8 + length) > size:
            raise EOFError(f"it has {size} of {start} bytes")
        if kind == COMPRESSED_ELEMENT:
            preface = zlib.decompressobj().decompress(preface[8:], PREFACE_BYTES)
        flags, shape_bytes = struct.unpack_from(order + "16xI8xI", preface)
        if (class_ := flags & 0xFF) == OPAQUE_CLASS:
            continue
        place = 32 + shape_bytes + -shape_bytes % 8
        short, long = struct.unpack_from(order + "2I", preface, place)
        # A name of up to four letters lies within its tag.
        name = preface[place + 4 :][: short >> 16] if short >> 16 else preface[place + 8 :][:long]
        is_complex = bool(flags & COMPLEX_FLAG)
        may_hold_samples = is_complex or class_ in STRUCT_CLASSES or shape_bytes > 8
        yield _Variable(name.decode("latin1"), is_complex, may_hold_samples, class_ != DOUBLE_CLASS)
