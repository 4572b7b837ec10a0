"""`io.read`, beside what a user of each format's own library does for the same complex64 array."""

import h5py
import numpy as np
import pytest
import sarkit.cphd
import sarkit.wgs84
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


def decode(channel):
    table, codes = channel["BFPQLUT"][:], channel["HH"][:]
    return table.take(codes.view(np.uint16)).view(np.complex64)


def load_codes(path):
    with h5py.File(path) as file:
        return decode(file[CHANNEL])


def load_nisar_geometry(path, load_samples):
    """The fields that `io.read` gives. It also zeroes the gaps, which this does not."""
    with h5py.File(path) as file:
        identity, channel = file["science/LSAR/identification"], file[CHANNEL]
        pulses, orbit = channel.parent, file["science/LSAR/RRSD/lowRateTelemetry/orbit"]
        times = [(each[()], each.attrs["units"]) for each in (pulses["UTCtime"], orbit["time"])]
        radar = "centerFrequency", "slantRangeSpacing", "chirpSlope", "chirpDuration", "slantRange"
        fields = [pulses[name][()] for name in (*radar, "validSamplesSubSwath1")]
        fields += [identity[name][()] for name in ("missionId", "lookDirection")]
        return load_samples(channel), times, fields, orbit["position"][()], orbit["velocity"][()]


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


def load_cphd_geometry(path):
    """The antenna from the scene's centre. `io.read` also checks every value, and this does not."""
    with path.open("rb") as file:
        signal, vectors = sarkit.cphd.Reader(file).read_channel("only")
    points, antenna = vectors["SRPPos"], (vectors["TxPos"] + vectors["RcvPos"]) / 2
    place = sarkit.wgs84.cartesian_to_geodetic(origin := points[len(points) // 2])
    axes = np.array([sarkit.wgs84.east(place), sarkit.wgs84.north(place), sarkit.wgs84.up(place)])
    frequencies = vectors["SC0"][0] + vectors["SCSS"][0] * np.arange(signal.shape[1])
    geometry = frequencies, (antenna - origin) @ axes.T, np.linalg.norm(antenna - points, axis=1)
    return signal.byteswap(inplace=True).view(np.complex64), *geometry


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
# The peers above give only samples, which cannot be focused without these.
WITH_GEOMETRY = {
    "nisar-floats.h5": lambda p: load_nisar_geometry(p, lambda channel: channel["HH"][:]),
    "nisar-codes.h5": lambda p: load_nisar_geometry(p, decode),
    "x.cphd": load_cphd_geometry,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def saved(folder, extent, name):
    if not (path := folder / f"{extent}-{name}").exists():
        FORMATS[name][0](path, whole_numbers(SHAPES[extent]))
    return path


def read_samples(path, layout=None):
    data = io.read(path, layout)
    return data.lines[:] if isinstance(data, io.Echoes) else data.samples


@pytest.mark.parametrize("who", ["peer", "sarjit", "sarjit (new memory)"])
@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("extent", SHAPES)
def test_read(extent, name, who, folder, measure):
    """With new memory, as at a first read, nothing is recycled from the call before."""
    if extent == "small" and "new" in who:
        pytest.skip("the peer's small arrays are recycled too")
    load, path = FORMATS[name][1], saved(folder, extent, name)
    layout = {"sample_type": "int8", "samples": SHAPES[extent][1]} if "iq" in name else None

    def read():
        if "new" in who:
            sarjit.release_memory()
        return read_samples(path, layout)

    samples = measure(f"read {path.name}", who, (lambda: load(path)) if who == "peer" else read)
    assert np.array_equal(samples.ravel(), load(path).ravel())


@pytest.mark.parametrize("who", ["peer", "sarjit"])
@pytest.mark.parametrize("name", WITH_GEOMETRY)
@pytest.mark.parametrize("extent", SHAPES)
def test_read_with_geometry(extent, name, who, folder, measure):
    load, path = WITH_GEOMETRY[name], saved(folder, extent, name)
    read = (lambda: load(path)[0]) if who == "peer" else (lambda: read_samples(path))
    samples = measure(f"read {path.name}, with geometry", who, read)
    assert np.array_equal(samples, FORMATS[name][1](path))
