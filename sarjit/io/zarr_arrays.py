"""Reads Zarr's chunks straight into the result. The library copies them all on one thread."""

import functools
import operator
from pathlib import Path
from typing import Any

from sarjit.backends.memory import recycling
from sarjit.extras import require
from sarjit.io.chunks import box_of, from_chunks
from sarjit.io.sources import reading
from sarjit.typing import Array

# The compressors whose output says all that is needed to undo it.
COMPRESSORS = "zstd", "blosc", "gzip"


def fetch(path: Path, stored: Any, index: tuple[slice, slice]) -> Array:
    """Some rows and columns of an array in the folder `path`."""
    with reading(path):
        if (codecs := _codecs(stored)) is None:
            # Zarr's threads inherit the context, so that its buffers are recycled too.
            return recycling().run(stored.__getitem__, index)  # type: ignore[no-any-return]
        unpack = functools.partial(_unpack, stored, codecs)
        return from_chunks(stored, box_of(stored, index), unpack)


def _codecs(stored: Any) -> list[Any] | None:
    """What undoes the compression, if each chunk is a file of the dtype's own bytes otherwise."""
    names = [getattr(each, "codec_id", "") or each.to_dict()["name"] for each in stored.compressors]
    if stored.filters or stored.shards or stored.order != "C" or not set(names) <= {*COMPRESSORS}:
        return None
    if stored.serializer not in (None, require("zarr.codecs", "zarr").BytesCodec(endian="little")):
        return None
    return [require("numcodecs", "zarr").get_codec({"id": name}) for name in reversed(names)]


def _unpack(stored: Any, codecs: list[Any], corner: list[int]) -> Any:
    key = stored.metadata.encode_chunk_key(tuple(map(operator.floordiv, corner, stored.chunks)))
    try:
        data = (stored.store.root / stored.path / key).read_bytes()
    except FileNotFoundError:  # a chunk of the fill value
        return None
    for codec in codecs:
        data = codec.decode(data)
    return data
