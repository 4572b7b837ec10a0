"""The forms that samples are stored in: complex numbers, records of two parts, and pairs."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.io.extents import Extent
from sarjit.scaling.threads import in_parallel
from sarjit.typing import Array

PART_NAMES = ("r", "i"), ("re", "im"), ("real", "imag"), ("i", "q")
# Decoded at a time: more leave the cache, and fewer cost calls.
BLOCK_BYTES = 1 << 20

# Fills complex lines from what is stored for them, and is told which they are.
Decoder = Callable[[Array, Array, slice], None]


def complex_type(stored: Any) -> np.dtype[Any] | None:
    """The type to work in, if this is a raster of samples."""
    dtype, shape = stored.dtype, stored.shape or ()
    if len(shape) == 2 and dtype.kind == "c":
        double = dtype.itemsize > 8
    else:
        names = _part_names(dtype)
        part = dtype[names[0]] if names else dtype
        if len(shape) < 2 or shape[2:] != (() if names else (2,)) or part.kind not in "iuf":
            return None
        double = part.kind == "f" and part.itemsize > 4
    return np.dtype(np.complex128 if double else np.complex64)


def as_complex(stored: Array | Extent, dtype: np.dtype[Any]) -> Array:
    """A writable raster, in the memory that it has if it can be."""
    if isinstance(stored, Extent):
        if _is_verbatim(stored, dtype) and not stored.header:
            with stored.open() as file:
                return _filled(stored, dtype, functools.partial(stored.read_into, file))
    elif stored.strides[0] < stored.strides[1]:
        return as_complex(stored.swapaxes(0, 1), dtype).T
    elif _is_verbatim(stored, dtype) and stored.flags.carray:
        return stored.view(dtype).reshape(stored.shape[:2])
    return decoded(stored, dtype)


def copy_samples(lines: Array, stored: Array, _: Any = None) -> None:
    if stored.dtype.kind == "c":
        lines[...] = stored
    else:
        parts_of(lines)[...] = parts_of(stored)


def decoded(stored: Array | Extent, dtype: np.dtype[Any], decode: Decoder = copy_samples) -> Array:
    """A new raster, which all the cores fill."""
    if not isinstance(stored, Extent):
        return _filled(stored, dtype, lambda rows, lines: decode(lines, stored[rows], rows))
    with stored.open() as file:
        return _filled(stored, dtype, lambda rows, to: decode(to, stored.read(file, rows), rows))


def parts_of(stored: Array) -> Any:
    """The samples as [pulse, sample, 2]. Those of complex lines can be stored to."""
    if stored.dtype.kind == "c":
        return stored[..., np.newaxis].view(stored.real.dtype)
    if not (names := _part_names(stored.dtype)):
        return stored
    if (part := _packed_part(stored.dtype)) is None:
        return np.stack([stored[name] for name in names], axis=-1)
    return stored[..., np.newaxis].view(part)


def _is_verbatim(stored: Array | Extent, dtype: np.dtype[Any]) -> bool:
    part = _packed_part(stored.dtype) if stored.dtype.names else stored.dtype
    return part is not None and part in (dtype, np.finfo(dtype).dtype)


def _packed_part(records: np.dtype[Any]) -> np.dtype[Any] | None:
    """The type of both parts, if they lie as those of a complex number do."""
    return records[0] if records == [(name, records[0]) for name in _part_names(records)] else None


def _filled(stored: Any, dtype: np.dtype[Any], fill: Callable[[slice, Array], None]) -> Array:
    raster = allocate(stored.shape[:2], dtype)
    step = max(BLOCK_BYTES // (raster.shape[1] * raster.itemsize), 1)
    if step >= len(raster):
        fill(slice(0, step), raster)
        return raster
    blocks = [slice(first, first + step) for first in range(0, len(raster), step)]
    in_parallel(lambda rows: fill(rows, raster[rows]), blocks, raster.nbytes)
    return raster


@functools.cache
def _part_names(dtype: np.dtype[Any]) -> tuple[str, ...]:
    fields = {name.lower(): name for name in dtype.names or ()}
    known = next((pair for pair in PART_NAMES if set(pair) == set(fields)), ())
    return tuple(fields[name] for name in known)
