"""Arrays that are stored in compressed chunks, which all the cores can unpack at once."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.backends.memory import allocate
from sarjit.io.extents import opaque
from sarjit.scaling.stores import Box, cuts, slices, whole, within
from sarjit.scaling.threads import in_parallel
from sarjit.typing import Array

# To inflate a byte takes about as long as to copy this many.
INFLATION_COST = 16

# The row-major bytes of the chunk with this first element, or None to leave it to the library.
Unpack = Callable[[list[int]], Any]


def box_of(stored: Any, index: tuple[slice, slice]) -> Box:
    rows, columns = (range(n)[part] for n, part in zip(stored.shape, index, strict=False))
    return [(rows.start, len(rows)), (columns.start, len(columns)), *whole(stored.shape[2:])]


def from_chunks(stored: Any, box: Box, unpack: Unpack) -> Array:
    """A part of an array of h5py's or Zarr's."""
    shape, result = stored.chunks, allocate(tuple(count for _, count in box), stored.dtype)
    items = opaque(result)

    def read(part: Box) -> None:
        chunk = [(first - first % n, n) for (first, _), n in zip(part, shape, strict=True)]
        if (data := unpack([first for first, _ in chunk])) is None:
            result[within(part, box)] = stored[slices(part)[:-1]]
        else:
            held = np.frombuffer(data, items.dtype).reshape(shape)
            items[within(part, box)] = held[within(part, chunk)]

    in_parallel(read, [*itertools.product(*map(cuts, box, shape))], result.nbytes * INFLATION_COST)
    return result
