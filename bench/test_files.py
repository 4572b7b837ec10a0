"""`io.read`, beside what a user of each format's own library does for the same complex64 array."""

import h5py
import numpy as np
import pytest
import sarkit.cphd
import scipy.io
import zarr

import sarjit
from bench.expert import RADAR
from sarjit import io
from tests.io import cphd_files
from tests.io.products import pairs, records, save_matlab73, save_nisar, whole_numbers

SHAPES = {"small": (200, 301), "large": (1999, 3001)}
CHANNEL = "science/LSAR/RRSD/swaths/frequencyA/txH/rxH"


def from_pairs(stored):
    return stored.astype(np.float32, copy=False).view(np.complex64)[..., 0]


def save_hdf5(path, stored, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", data=stored, **options)


def load_hdf5(path, name="x"):
    with h5py.File(path) as file:
        return file[name][:]


def save_floats(path, raw):
    save_nisar(path, raw, RADAR, np.arange(len(raw)) / RADAR.prf)


def save_codes(path, raw):
    save_floats(path, raw)
    with h5py.File(path, "r+") as file:
        del file[CHANNEL]["HH"]
        file[CHANNEL]["BFPQLUT"] = np.arange(65536, dtype=np.float32) - 100
        codes = records(raw + (100 + 100j), "u2")
        file[CHANNEL].create_dataset("HH", data=codes, compression="gzip", shuffle=True)


def load_codes(path):
    with h5py.File(path) as file:
        table, codes = file[CHANNEL]["BFPQLUT"][:], file[CHANNEL]["HH"][:]
    return table.take(codes.view(np.uint16)).view(np.complex64)


def save_cphd(path, raw):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cphd_files, "PULSES", len(raw))
        frequencies = cphd_files.FREQUENCIES[0] + cphd_files.STEP * np.arange(raw.shape[1])
        patch.setattr(cphd_files, "FREQUENCIES", frequencies)
        cphd_files.write(path)


def load_cphd(path):
    with path.open("rb") as file:
        signal, _ = sarkit.cphd.Reader(file).read_channel("only")
    return signal.byteswap(inplace=True).view(np.complex64)


FORMATS = {
    "fortran.npy": (lambda p, raw: np.save(p, np.asfortranarray(raw)), np.load),
    "int16.npy": (lambda p, raw: np.save(p, pairs(raw, "i2")), lambda p: from_pairs(np.load(p))),
    "int8.iq": (
        lambda p, raw: pairs(raw, "i1").tofile(p),
        lambda p: from_pairs(np.fromfile(p, "i1").reshape(-1, 2)),
    ),
    "plain.mat": (
        lambda p, raw: scipy.io.savemat(p, {"x": raw}),
        lambda p: scipy.io.loadmat(p)["x"],
    ),
    "several.mat": (
        lambda p, raw: scipy.io.savemat(p, {"w": raw.real, "x": raw, "y": raw.imag}),
        lambda p: scipy.io.loadmat(p, variable_names=["x"])["x"],
    ),
    "zipped.mat": (
        lambda p, raw: scipy.io.savemat(p, {"x": raw}, do_compression=True),
        lambda p: scipy.io.loadmat(p)["x"],
    ),
    "seven.mat": (lambda p, raw: save_matlab73(p, x=raw), lambda p: load_hdf5(p).view(complex).T),
    "plain.h5": (save_hdf5, load_hdf5),
    "chunked.h5": (lambda p, raw: save_hdf5(p, raw, chunks=True), load_hdf5),
    "zipped.h5": (
        lambda p, raw: save_hdf5(p, pairs(raw, "i2"), compression="gzip"),
        lambda p: from_pairs(load_hdf5(p)),
    ),
    "nisar-floats.h5": (save_floats, lambda p: load_hdf5(p, f"{CHANNEL}/HH")),
    "nisar-codes.h5": (save_codes, load_codes),
    "x.zarr": (zarr.save_array, lambda p: zarr.open(p, mode="r")[:]),
    "x.cphd": (save_cphd, load_cphd),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.mark.parametrize("who", ["peer", "sarjit", "sarjit (new memory)"])
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("extent", SHAPES)
def test_read(extent, name, who, folder, measure):
    """With new memory, as at a first read, nothing is recycled from the call before."""
    if extent == "small" and "new" in who:
        pytest.skip("the peer's small arrays are recycled too")
    (save, load), path = FORMATS[name], folder / f"{extent}-{name}"
    if not path.exists():
        save(path, whole_numbers(SHAPES[extent]))
    layout = {"sample_type": "int8", "samples": SHAPES[extent][1]} if "iq" in name else None

    def read():
        if "new" in who:
            sarjit.release_memory()
        data = io.read(path, layout)
        return data.lines[:] if isinstance(data, io.Echoes) else data.samples

    samples = measure(f"read {path.name}", who, (lambda: load(path)) if who == "peer" else read)
    assert np.array_equal(samples.ravel(), load(path).ravel())
