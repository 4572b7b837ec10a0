import pickle
from pathlib import Path

import numpy as np
import pytest

from sarjit import io
from sarjit.errors import InputError
from tests.io.products import pairs, records, whole_numbers

zarr = pytest.importorskip("zarr")

RAW = whole_numbers((12, 20))
RAW[5:10, :8] = 7
# The first six are unpacked by sarjit, and the rest by the library.
FORMS = {
    "zstd, with a chunk left out": (RAW, {"fill_value": 7}),
    "plain": (RAW, {"compressors": None, "chunk_key_encoding": {"name": "v2"}}),
    "twice": (RAW, {"compressors": [zarr.codecs.BloscCodec(), zarr.codecs.GzipCodec()]}),
    "pairs": (pairs(RAW, "i2"), {"chunks": (5, 8, 1)}),
    "version 2": (RAW.astype(">c8"), {"zarr_format": 2}),
    "records": (records(RAW, "i2"), {"zarr_format": 2}),
    "big-endian": (RAW, {"serializer": zarr.codecs.BytesCodec(endian="big")}),
    "by columns": (RAW, {"zarr_format": 2, "order": "F"}),
    "turned": (RAW, {"filters": [zarr.codecs.TransposeCodec(order=(1, 0))]}),
    "checked": (RAW, {"compressors": [zarr.codecs.Crc32cCodec()]}),
    "sharded": (RAW, {"shards": (10, 16)}),
}


@pytest.mark.parametrize("form", FORMS)
def test_any_part_of_any_form(form):
    data, options = FORMS[form]
    zarr.create_array("x.zarr", name="a/x", data=data, **{"chunks": (5, 8)} | options)
    lines = pickle.loads(pickle.dumps(io.read("x.zarr").lines))
    assert np.array_equal(lines[:], RAW) and np.array_equal(lines[4:11], RAW[4:11])
    assert np.array_equal(io.read("x.zarr", {"transposed": True}).lines[7:17], RAW.T[7:17])


@pytest.mark.parametrize("compressors", ["auto", None])
def test_a_damaged_chunk_is_blamed_on_the_store(compressors):
    zarr.create_array("x.zarr", data=RAW, chunks=(5, 8), compressors=compressors)
    chunk = Path("x.zarr/c/0/1")
    chunk.write_bytes(chunk.read_bytes()[:-8])
    with pytest.raises(InputError, match="damaged"):
        io.read("x.zarr").lines[:]
