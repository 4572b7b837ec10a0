"""Datasets that are read without the library, and those that must be left to it."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest

from sarjit import io
from sarjit.io import hdf5, samples
from sarjit.scaling import threads
from tests.io.products import pairs, records, whole_numbers

RAW = whole_numbers((23, 41))
PADDED = {"names": ["r", "i"], "formats": ["i2", "i2"], "offsets": [0, 4], "itemsize": 8}
ZIPPED = {"chunks": (5, 16), "compression": "gzip"}


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(hdf5, "SMALL_DATASET", 0)
    monkeypatch.setattr(hdf5, "SMALL_CHUNK", 0)
    monkeypatch.setattr(samples, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(threads, "THREAD_BYTES", 1)
    monkeypatch.setattr(threads, "default_threads", lambda: 3)


def save(data, **options):
    with h5py.File("x.h5", "w", userblock_size=1024) as file:
        file.create_dataset("x", data=data, **options)


def assert_reads(expected):
    for transposed, raster in (False, expected), (True, expected.T):
        lines = pickle.loads(pickle.dumps(io.read("x.h5", {"transposed": transposed}).lines))
        for part in np.s_[:, 7:22, 22:23]:
            np.testing.assert_array_equal(lines[part], raster[part])


@pytest.mark.parametrize(
    "layout",
    [{}, {"chunks": (5, 16)}, ZIPPED, ZIPPED | {"shuffle": True}, ZIPPED | {"fletcher32": True}],
)
@pytest.mark.parametrize(
    "data",
    [
        RAW,
        RAW.astype(">c16"),
        records(RAW, "f4", "IQ"),
        records(1j * RAW.conj(), "f4", "QI"),
        records(RAW, "i2").astype(PADDED),
    ],
)
def test_every_layout_gives_the_same_lines(data, layout):
    save(data, **layout)
    assert_reads(RAW)


def test_chunks_may_cut_pairs_apart():
    save(pairs(RAW, ">i2"), chunks=(5, 16, 1), compression="gzip", shuffle=True)
    assert_reads(RAW)


@pytest.mark.parametrize("layout", [{}, ZIPPED])
def test_what_was_never_written_is_the_fill_value(layout):
    save(None, shape=RAW.shape, dtype=RAW.dtype, fillvalue=np.complex64(2j), **layout)
    assert_reads(expected := np.full_like(RAW, 2j))
    with h5py.File("x.h5", "r+") as file:
        file["x"][6:9] = expected[6:9] = RAW[6:9]
    assert_reads(expected)


def test_what_was_never_written_nor_filled_is_zero(monkeypatch):
    monkeypatch.setattr(hdf5, "allocate", lambda shape, dtype: np.full(shape, 7, dtype))
    save(None, shape=RAW.shape, dtype=RAW.dtype, chunks=(5, 16), fill_time="never")
    expected = np.zeros_like(RAW)
    with h5py.File("x.h5", "r+") as file:
        file["x"][5:10] = expected[5:10] = RAW[5:10]
    assert_reads(expected)


def test_a_chunk_may_have_skipped_its_filter():
    save(RAW, **ZIPPED)
    with h5py.File("x.h5", "r+") as file:
        file["x"].id.write_direct_chunk((5, 16), RAW[5:10, 16:32].tobytes(), filter_mask=1)
    assert_reads(RAW)


def test_integers_of_odd_widths_are_left_to_the_library():
    twelve_bits = h5py.h5t.STD_I16LE.copy()
    twelve_bits.set_precision(12)
    twelve_bits.set_offset(3)
    save(pairs(RAW, "i2"), dtype=h5py.Datatype(twelve_bits))
    assert_reads(RAW)


def test_a_dataset_may_lie_in_another_file():
    Path("x.bin").touch()
    save(RAW, external="x.bin")
    assert_reads(RAW)


@pytest.mark.parametrize("layout", [{}, ZIPPED])
def test_a_named_variable_may_be_a_link_to_another_file(layout):
    save(RAW, **layout)
    with h5py.File("links.h5", "w") as file:
        file["x"], file["raw"] = -RAW, h5py.ExternalLink("x.h5", "x")
    np.testing.assert_array_equal(io.read("links.h5", {"variable": "raw"}).lines[:], RAW)
    for absent in "y", "x/y", "/":
        with pytest.raises(io.InputError, match=r"has no variable .*, only x \(23, 41\)"):
            io.read("links.h5", {"variable": absent})


def test_a_small_dataset_is_read_again_once_it_has_been_given_away(monkeypatch):
    monkeypatch.setattr(hdf5, "SMALL_DATASET", RAW.nbytes)
    save(RAW, **ZIPPED)
    lines = io.read("x.h5").lines
    for part in np.s_[2:9, :, 2:9, :, :]:
        np.testing.assert_array_equal(read := lines[part], RAW[part])
        read[...] = 0


def test_what_an_open_writer_holds_is_seen():
    save(RAW)
    with h5py.File("x.h5", "r+") as file:
        (dataset := file["x"])[:12] = -RAW[:12]
        dataset[12:] = -RAW[12:]
        assert_reads(-RAW)


def test_a_damaged_chunk_is_refused():
    save(RAW, **ZIPPED)
    with h5py.File("x.h5", "r+") as file:
        file["x"].id.write_direct_chunk((20, 32), b"not deflated")
    with pytest.raises(io.InputError, match=r"x\.h5 is truncated or damaged"):
        io.read("x.h5").lines[:]


def test_a_file_that_has_since_been_cut_is_refused():
    save(RAW)
    lines, path = io.read("x.h5").lines, Path("x.h5")
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(io.InputError, match=r"x\.h5 is truncated"):
        lines[:]
