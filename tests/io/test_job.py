import json
import os
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from sarjit import imaging, io
from sarjit.imaging import Radar
from sarjit.io import progress, writers
from tests.images import error, peak
from tests.io.jobs import RADAR, SHAPE, TARGET, echoes, run, save_parameters
from tests.io.products import pairs, save_nisar


@pytest.fixture
def raw():
    np.save("raw.npy", raw := echoes())
    save_parameters()
    return raw


@pytest.mark.parametrize("algorithm", imaging.STRIPMAP_CHAINS)
def test_a_job_focuses_in_one_plane_and_gives_the_chain_s_image(raw, algorithm):
    image = io.focus("raw.npy", params=RADAR, algorithm=algorithm).image
    assert len(image.base) > len(image)
    assert error(image, imaging.STRIPMAP_CHAINS[algorithm].py_func(raw, RADAR)) < 1e-5


def test_an_image_that_is_not_kept_is_freed_only_once_it_is_written(monkeypatch):
    monkeypatch.setattr(writers, "BLOCK_BYTES", 10**6)
    pixels = np.arange(1, 1 + 2**20).astype(np.complex64).reshape(512, -1)
    image = writers.Image.of(held := pixels.copy())
    image.is_spent = True
    with open("x.npy", "x+b") as file:
        writers.write_npy(file, image)
    assert np.array_equal(np.load("x.npy"), pixels) and np.array_equal(image.pixels(), pixels)
    assert np.mean(held == 0) >= 0.75


def test_one_command_writes_the_image_its_sidecar_and_a_picture(raw, capsys):
    run("focus raw.npy --params p.toml -o x.npy -o x.tif -o x.png")
    image, sidecar = np.load("x.npy"), json.loads(Path("x.json").read_text())
    assert capsys.readouterr().out.startswith("Wrote x.npy, x.tif, x.png: 512 x 320")
    assert {key: sidecar[key] for key in Radar._fields} == RADAR._asdict()
    assert (sidecar["algorithm"], sidecar["sidecar_version"]) == ("chirp-scaling", 1)

    grid = imaging.Grid(**sidecar["grid"])
    assert peak(image) == TARGET
    phase = 4 * np.pi * RADAR.carrier / 299792458.0 * grid.position(*TARGET)[1]
    assert abs(np.angle(image[TARGET] * np.exp(1j * phase), deg=True)) < 3
    np.testing.assert_array_equal(tifffile.imread("x.tif"), image)
    assert np.asarray(Image.open("x.png")).max() == 255
    assert io.focus("raw.npy", params=RADAR).sidecar == sidecar


def test_bias_and_gain_steps_are_removed_and_a_sidecar_repeats_the_job(raw):
    expected = io.focus("raw.npy", params=RADAR).image
    decibels = np.where(np.arange(len(raw)) < 260, 0, 6)
    recorded = 40 * raw * 10 ** (-decibels[:, None] / 20) + (127.5 + 125j)
    for name, half in zip(["a.iq", "b.iq"], np.split(recorded, 2), strict=True):
        pairs(half.round(), "u1").tofile(name)
    save_parameters(sample_type="uint8", samples=SHAPE[1], attenuation=decibels.tolist())
    run("focus a.iq b.iq --params p.toml -o x.npy")
    image = np.load("x.npy")
    assert error(image / 40, expected) < 0.01

    run("focus a.iq b.iq --params x.json -o x.npy")
    np.testing.assert_array_equal(np.load("x.npy"), image)


def test_a_margin_extends_the_grid(raw):
    inner = io.focus("raw.npy", params=RADAR)
    np.save("raw.npy", raw + 3j)
    margin = 350
    image, sidecar = io.focus("raw.npy", params={**RADAR._asdict(), "margin": margin})
    assert inner.sidecar["margin"] == 0
    assert error(image[margin:-margin], inner.image) < 0.01
    position = imaging.Grid(**inner.sidecar["grid"]).position(*TARGET)
    assert imaging.Grid(**sidecar["grid"]).pixel(*position) == pytest.approx(peak(image))


@pytest.mark.parametrize("pattern", ["change", "dither", "gap"])
def test_uneven_pulses_give_the_image_of_even_ones_on_a_subset_too(raw, pattern):
    pulse = np.arange(600)
    intervals = {
        "change": np.where(pulse < 280, 1, 0.9),
        "dither": 1 + 0.1 * np.sin(pulse),
        "gap": np.where(pulse == 280, 2, 1),
    }[pattern] / RADAR.prf
    times = np.cumsum(intervals) - intervals[:31].sum()
    save_nisar("x.h5", echoes(times), RADAR, times)
    # The subset starts at time 0, and is as long as the even echoes.
    stop = int(np.searchsorted(times, (SHAPE[0] - 1) / RADAR.prf - 1e-9)) + 1
    image = io.focus("x.h5", params=RADAR._asdict() | {"pulses": [30, stop]}).image
    assert error(image[: SHAPE[0]], io.focus("raw.npy", params=RADAR).image) < 0.02


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"prf": None}, "", "parameter is missing: prf"),
        ({"prf": None, "pfr": 500}, "", "unknown parameter 'pfr': did you mean prf?"),
        ({"carrier": 9.6}, "", "carrier"),
        ({"doppler": 1e5}, "", "doppler"),
        ({"near_range": -1}, "", "near_range"),
        ({"margin": 10**9}, "", "the echoes reach only"),
        ({"window": "square"}, "", "window"),
        ({}, "--algorithm csa", "algorithm must be one of chirp-scaling"),
        ({}, "--algorithm polar-format", "polar-format cannot focus stripmap echoes"),
        ({}, "--params absent.toml", "absent.toml: No such file"),
        ({}, "--params raw.npy", "raw.npy: not valid TOML"),
        ({}, "--colour", "unrecognized arguments"),
        ({}, "-o x.jpg", "must end in .npy"),
        ({}, "-o x.sicd", "only for CPHD"),
        ({}, "-o absent/x.npy", "the folder absent does not exist"),
        ({}, "-o raw.npy", "raw.npy is an input"),
        ({}, "-o link.npy", "link.npy is an input"),
        ({}, "-o folder.npy", "it is a folder"),
        ({}, "--params p.json -o p.npy", "p.json is an input"),
    ],
)
def test_a_fault_gets_one_line_and_changes_no_file(raw, changes, options, cause, refusal):
    save_parameters(**changes)
    Path("p.json").write_text(json.dumps(RADAR._asdict()))
    Path("x.npy").write_text("an earlier image")
    Path("link.npy").hardlink_to("raw.npy")
    Path("folder.npy").mkdir()
    assert cause in refusal(f"focus raw.npy --params p.toml -o x.npy {options}")


@pytest.mark.parametrize("doppler", [100, None])
def test_a_sample_that_is_not_finite_is_refused(raw, doppler, refusal):
    raw[300, 7] = np.nan
    np.save("raw.npy", raw)
    save_parameters(doppler=doppler)
    assert re.search("finite.*300|300.*finite", refusal("focus raw.npy --params p.toml -o x.npy"))


def test_a_disk_that_is_too_small_is_found_before_the_work(raw, refusal, monkeypatch):
    monkeypatch.setattr(imaging, "prepare_stripmap", None)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (raw.nbytes - 1, limits[1]))
    try:
        assert "x.npy: File too large" in refusal("focus raw.npy --params p.toml -o x.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    usage = shutil.disk_usage(".")._replace(free=10**6)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    assert "no space for 1.3 MB" in refusal("focus raw.npy --params p.toml -o x.npy")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_nothing(raw, number, monkeypatch):
    monkeypatch.setattr(writers, "write_sidecar", lambda *_, **__: signal.raise_signal(number))
    with pytest.raises(SystemExit) as stop:
        run("focus raw.npy --params p.toml -o x.npy")
    assert stop.value.code == 128 + number
    assert sorted(os.listdir()) == ["p.toml", "raw.npy"]


def test_only_long_work_shows_progress(capsys, monkeypatch):
    with progress.Progress() as report:
        report("quick")
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.02)
    with progress.Progress() as report:
        report("slow")
        shown, deadline = "", time.monotonic() + 30
        while not shown.endswith("\n") and time.monotonic() < deadline:
            time.sleep(0.02)
            shown += capsys.readouterr().err
    assert re.fullmatch(r"\[ +\d+ s\] slow\n", shown)


def test_info_says_what_is_missing(raw, capsys):
    save_parameters(prf=None, velocity=None, doppler=None)
    run("info raw.npy --params p.toml")
    facts = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert (facts["format"], facts["pulses"], facts["carrier"]) == ("NumPy", "512", "9600000000")
    assert facts["missing"] == "prf, velocity"
