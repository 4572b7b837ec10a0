"""The libraries, outputs, Dask and slabs on an odd raster, beside the tools that they replace."""

import subprocess
import sys
import time

import dask.array as da
import h5py
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import sarjit
from bench import expert
from bench.signals import error
from sarjit import imaging, io
from tests.signals import noise

SHAPE = 1999, 3001
# Eager code takes a second on the whole raster, and its time is in proportion.
PARTS = {"small": np.s_[:60, :301], "large": np.s_[:667, :1001]}


@pytest.fixture(scope="module")
def raw():
    """Speckle with a centroid of zero, and one target."""
    white = noise((SHAPE[0] + 1, SHAPE[1]))
    target = imaging.image_grid(SHAPE, expert.RADAR).position(SHAPE[0] // 2, SHAPE[1] // 2)
    return white[1:] + white[:-1] + imaging.simulate(SHAPE, expert.RADAR, [(*target, 4.0)])


@pytest.fixture
def timed(measure, note):
    """As `measure`, and notes the first call of ours if that is slow."""

    def run(group, name, call):
        start = time.perf_counter()
        call()
        if name.startswith("sarjit") and (seconds := time.perf_counter() - start) > 0.3:
            note(f"{group}, {name}: the first call took {seconds:.2f} s")
        return measure(group, name, call)

    return run


def signal_cases(z):
    """Our function, its arguments, and a peer that gives the same."""
    (lines, samples), power, replica = z.shape, abs(z), z[0, :201].copy()
    rows, columns = np.indices(z.shape) * 0.99
    columns += np.linspace(0, 3, lines)[:, None]
    reversed_replica = replica[None, ::-1].conj()
    return {
        "interp1d": (
            (z, columns, -1, "linear"),
            lambda: [np.interp(p, np.arange(samples), x) for p, x in zip(columns, z, strict=True)],
        ),
        "gather2d": (
            (z, rows, columns),
            lambda: scipy.ndimage.map_coordinates(z, [rows, columns], order=1),
        ),
        "matched_filter": (
            (z, replica),
            lambda: scipy.signal.fftconvolve(z, reversed_replica, axes=1)[:, len(replica) - 1 :],
        ),
        "median_filter": ((power, 5), lambda: scipy.ndimage.median_filter(power, 5)),
        "rank_filter": ((power, 0, 5), lambda: scipy.ndimage.minimum_filter(power, 5)),
    }


@pytest.mark.parametrize("form", ["peer", "sarjit (eager)", "sarjit (compiled)"])
@pytest.mark.parametrize("name", signal_cases(noise((2, 2))))
@pytest.mark.parametrize("part", PARTS)
def test_signal(part, name, form, raw, timed):
    arguments, peer = signal_cases(raw[PARTS[part]].copy())[name]
    function = sarjit.jit(getattr(sarjit, name)) if "compiled" in form else getattr(sarjit, name)
    result = timed(
        f"{name}, {part}", form, peer if form == "peer" else lambda: function(*arguments)
    )
    assert error(np.asarray(result), np.asarray(peer())) < 2e-6


LAYOUTS = {"C": np.asarray, "Fortran": np.asfortranarray, "complex128": np.complex128}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("doppler", [expert.RADAR.doppler, None], ids=["given", "estimated"])
def test_focus_stripmap(layout, doppler, raw, timed):
    echoes, radar = LAYOUTS[layout](raw), expert.RADAR._replace(doppler=doppler)
    group = f"focus_stripmap, doppler {'estimated' if doppler is None else 'given'}"
    image = timed(group, f"sarjit ({layout})", lambda: imaging.focus_stripmap(echoes, radar)).image
    assert np.unravel_index(abs(image).argmax(), SHAPE)[1] == SHAPE[1] // 2


@pytest.fixture(scope="module")
def folder(raw, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    np.save(folder / "x.npy", raw)
    with h5py.File(folder / "x.h5", "w") as file:
        file.create_dataset("x", data=raw, chunks=True)
    yield folder
    for path in folder.iterdir():
        path.unlink()


@pytest.mark.parametrize("suffix", [".npy", ".tif", ".zarr", ".png"])
def test_focus(suffix, folder, tmp_path, timed):
    job = folder / "x.npy", tmp_path / f"image{suffix}", expert.RADAR
    assert timed("io.focus", f"sarjit ({suffix})", lambda: io.focus(*job)).image.shape == SHAPE


def test_info(folder, timed):
    command = [sys.executable, "-m", "sarjit", "info", folder / "x.h5"]
    assert "3001" in timed("info", "sarjit", lambda: subprocess.check_output(command, text=True))


def spectrum(x):
    return np.fft.fft2(x - x.mean())


def decibels(x):
    return 20 * np.log10(abs(x) + 1)


def profile(x):
    return (abs(x) ** 2).mean(axis=0)


def running_sum(x):
    return np.cumsum(x, axis=0)


CHUNKINGS = {
    "small": (np.s_[:300, :420], (100, -1)),
    "rows": (np.s_[:], (500, -1)),
    "squares": (np.s_[:], 700),
}


@pytest.mark.parametrize("who", ["dask.array", "sarjit"])
@pytest.mark.parametrize("function", [spectrum, decibels, profile, running_sum])
@pytest.mark.parametrize("chunking", CHUNKINGS)
def test_dask(chunking, function, who, raw, timed):
    """On Dask's threads. The time includes building the graph."""

    def plain(x):
        if function is not spectrum:
            return function(x)
        rows = da.fft.fft((x - x.mean()).rechunk({1: -1}))
        return da.fft.fft(rows.rechunk((-1, -(-x.shape[1] // 4))), axis=0)

    part, chunks = CHUNKINGS[chunking]
    lazy, run = da.from_array(raw[part], chunks), sarjit.jit(function) if who == "sarjit" else plain
    result = timed(f"Dask, {chunking}: {function.__name__}", who, lambda: run(lazy).compute())
    assert error(result, function(raw[part].astype(complex))) < 2e-6


@pytest.mark.parametrize("who", ["numpy, with no limit", "sarjit"])
def test_slabs(who, raw, folder, timed):
    run = sarjit.jit(spectrum, memory_limit="16 MiB") if who == "sarjit" else spectrum
    mapped = np.load(folder / "x.npy", "r")
    assert error(timed("spectrum in 16 MiB", who, lambda: run(mapped)), spectrum(raw)) < 2e-6
