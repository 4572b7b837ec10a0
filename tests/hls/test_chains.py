"""The library's chains, as the CPU runs them, each become one design."""

import importlib.util
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import sarjit
from buildtools import toolchain
from sarjit import cli, imaging
from sarjit.backends import tools
from sarjit.backends.hls import ArraySpec, project
from tests.csim import make_csim
from tests.signals import noise

from ..imaging.radars import C_BAND, RADARSAT, squinted
from ..spotlight_scenes import FREQUENCIES, circle

RADAR = squinted(C_BAND._replace(pulse_length=1e-6), -1.5)


def assert_focuses(kernel, folder, *arguments, **keywords):
    image = kernel.emit_hls(folder, *arguments, vectors=False, **keywords).csim(
        *arguments, **keywords
    )
    expected = kernel.py_func(*arguments, **keywords)
    image, expected = (getattr(each, "pixels", each) for each in (image, expected))
    assert image.dtype == expected.dtype
    assert np.abs(image - expected).max() < 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("chain", "shape", "pad"),
    [
        (imaging.chirp_scaling, (64, 128), (0, 0)),
        *((each, (37, 90), None) for each in imaging.STRIPMAP_CHAINS.values()),
    ],
)
def test_a_stripmap_chain_agrees_with_numpy(chain, shape, pad, tmp_path):
    assert_focuses(chain, tmp_path, noise(shape), RADAR, pad=pad)


@pytest.mark.parametrize("shape", [(32, 64), (29, 51)])
def test_polar_format_agrees_with_numpy(shape, tmp_path):
    antenna = circle()
    track = antenna[np.linspace(0, len(antenna) - 1, shape[0]).astype(int)]
    frequencies = np.linspace(FREQUENCIES[0], FREQUENCIES[-1], shape[1])
    assert_focuses(imaging.polar_format, tmp_path, noise(shape), frequencies, track)


def test_a_users_chain_on_measured_echoes(workload, tmp_path):
    raw, radar = workload("real_data").radarsat(names=["CDdata1.mat"])
    assert_focuses(sarjit.jit(workload("stripmap").omega_k), tmp_path, raw[:101, :256], radar)


@pytest.mark.parametrize("whose", ["library", "user"])
def test_omega_k_at_16384_fits_its_budget_without_a_raster(whose, request, tmp_path):
    kernel = imaging.omega_k
    if whose == "user":
        kernel = sarjit.jit(request.getfixturevalue("workload")("stripmap").omega_k)
    echoes = ArraySpec((16384, 16384), np.complex64)
    kernel.emit_hls(tmp_path, echoes, RADARSAT._replace(doppler=-7e3))
    report = json.loads((tmp_path / "report.json").read_text())
    heavy = [sweep for sweep in report["sweeps"] if sweep["lines"] > 1]
    assert report["modelled"] and len(heavy) == 3 and {s["interval"] for s in heavy} == {1}
    assert 3 * 16384**2 / 8 < report["cycles"] <= 3e8
    assert report["dram"]["bytes_read"] >= 3 * 8 * 16384**2
    assert report["dram"]["bytes_read"] / report["dram"]["bursts"] > 128
    assert all(
        report["resources"][k] <= n for k, n in {"bram36": 2150, "uram": 1024, "dsp": 9830}.items()
    )
    assert not (tmp_path / "vectors").exists()


def test_emission_allocates_no_raster(tmp_path):
    echoes = np.broadcast_to(np.complex64(0), (16384, 16384))
    tracemalloc.start()
    try:
        sarjit.jit(lambda x: x * 2).emit_hls(tmp_path, echoes)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_the_command_writes_a_design_that_clang_and_amds_headers_accept(tmp_path, capsys):
    cli.main(["emit-hls", "omega-k", "-o", str(tmp_path), "--shape", "48x67", "--pad", "0x0"])
    assert "Modelled" in capsys.readouterr().out
    headers = importlib.util.find_spec("hls4ml")
    if not headers or not toolchain.PREFIX.exists():
        pytest.skip("needs the build's clang, and hls4ml for its copy of AMD's headers")
    amd = Path(headers.origin).parent / "templates/vivado/ap_types"
    settings = {"CXX": str(toolchain.PREFIX / "bin/clang++"), "HLS_INCLUDE": str(amd)}
    done = make_csim(tmp_path, **settings)
    assert done.returncode == 0 and "PASS" in done.stdout, done.stderr
    # What only Vitis would compile must at least be C++.
    flags = [*project.FLAGS.split(), "-Werror", "-D__SYNTHESIS__", "-fsyntax-only"]
    tools.run(settings["CXX"], *flags, "-Iinclude/standin", "design.cpp", folder=tmp_path)


def test_the_searches_of_polar_format_do_not_stall_its_pipeline(tmp_path):
    track, frequencies = circle()[:64], np.linspace(FREQUENCIES[0], FREQUENCIES[-1], 64)
    imaging.polar_format.emit_hls(tmp_path, noise((64, 64)), frequencies, track, vectors=False)
    assert json.loads((tmp_path / "report.json").read_text())["cycles"] < 20 * 64 * 64
