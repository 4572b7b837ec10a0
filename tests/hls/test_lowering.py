"""The emitted C++ does what NumPy does."""

import copy
import re
from pathlib import Path

import numpy as np
import pytest
from scipy import fft, ndimage, signal

import sarjit
from sarjit.backends.hls.testbench import _leaves
from sarjit.lowering.families import ufuncs
from tests.csim import make_csim

from . import programs
from .programs import CASES, echoes, real

ROOT = Path(__file__).parents[2]
SMALL_RAM = {"bram36": 60, "uram": 0}
SANITIZED = "-O0 -Werror -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


def assert_agrees(design, function, *arguments):
    ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    with np.errstate(all="ignore"):
        expected = function(*theirs), theirs
    for got, want in zip(_leaves((design.csim(*ours), ours)), _leaves(expected), strict=True):
        assert np.shape(got) == np.shape(want) and np.asarray(got).dtype == np.asarray(want).dtype
        if np.asarray(want).dtype.kind in "fc":
            single = np.asarray(want).real.dtype == np.float32
            peak = np.max(np.abs(want), where=np.isfinite(want), initial=0)
            np.testing.assert_allclose(got, want, 0, (2e-6 if single else 1e-12) * peak)
        else:
            np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("function", CASES)
def test_every_path_agrees_with_numpy_under_the_sanitizers(function, tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", SANITIZED)
    design = sarjit.jit(function).emit_hls(tmp_path, *CASES[function], strip=16, vectors=False)
    assert_agrees(design, function, *CASES[function])


def test_composed_library_functions(tmp_path):
    def kernel(x, z):
        values, vectors = np.linalg.eigh(x)
        spectra = signal.stft(z, nperseg=8, return_onesided=False)[2]
        return values, abs(vectors), fft.dctn(x), ndimage.label(x > 0)[0], spectra

    arguments = real(7, 7).astype("f8"), echoes(2, 20)
    assert_agrees(sarjit.jit(kernel).emit_hls(tmp_path, *arguments), kernel, *arguments)


def test_resampling_bits_and_regions(tmp_path):
    def kernel(x, z, words):
        lines = signal.czt(z, 5), signal.zoom_fft(z, [0.1, 0.5], 6), signal.upfirdn(x[0], z, 3, 2)
        turned = ndimage.affine_transform(x, x[:2, :2], order=1), ndimage.rotate(x, 20, order=1)
        labels = words % 3
        regions = ndimage.center_of_mass(x * x, labels, [1, 2]), ndimage.maximum(x, labels, [1, 2])
        return lines, turned, regions, ndimage.fourier_shift(z, 0.3), np.unpackbits(words)

    arguments = real(5, 7).astype("f8"), echoes(2, 9), np.arange(35, dtype="u1").reshape(5, 7) * 7
    assert_agrees(sarjit.jit(kernel).emit_hls(tmp_path, *arguments), kernel, *arguments)


@pytest.mark.parametrize("interface", ["stream", "memory"])
def test_other_interfaces_and_fewer_lanes(interface, tmp_path):
    def kernel(x, y):
        y += 1
        return np.fft.fft(x, axis=0) + x, np.abs(y) * 2

    arguments = echoes(18, 40), real(3, 20)
    options = {"interface": interface, "samples_per_cycle": 1 + (interface == "memory")}
    design = sarjit.jit(kernel).emit_hls(tmp_path, *arguments, **options)
    assert design.report["ports"][0]["mode"] == {"stream": "axis", "memory": "bram"}[interface]
    assert (design.report["dram"]["bytes_read"] == 0) == (interface == "memory")
    assert_agrees(design, kernel, *arguments)
    assert make_csim(tmp_path).returncode == 0


def test_a_band_a_cached_line_and_direct_reads_give_the_same_bits(tmp_path):
    def near(x, shifts):
        return sarjit.interp1d(x, np.arange(x.shape[1]) + np.clip(shifts, -60, 60) * 0.75)

    def anywhere(x, positions):
        return sarjit.interp1d(x, positions)

    x, shifts = echoes(3, 2000), programs.RANDOM.integers(-99, 99, (3, 2000))
    positions = np.arange(2000) + np.clip(shifts, -60, 60) * 0.75
    designs = [
        sarjit.jit(near).emit_hls(tmp_path / "band", x, shifts),
        sarjit.jit(anywhere).emit_hls(tmp_path / "line", x, positions),
        sarjit.jit(anywhere).emit_hls(tmp_path / "direct", x, positions, budget=SMALL_RAM),
    ]
    caches = [[name for s in d.report["sweeps"] for name in s["caches"]] for d in designs]
    assert caches == [["band"], ["lines"], []]
    results = [
        design.csim(x, at) for design, at in zip(designs, [shifts, *[positions] * 2], strict=True)
    ]
    np.testing.assert_allclose(results[0], anywhere(x, positions), atol=2e-6)
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()


def test_pairs_and_short_sums_move_in_long_bursts(tmp_path):
    def kernel(raw):
        z = raw[..., 0] + 1j * raw[..., 1].astype(np.float32)
        looks = np.abs(z).reshape(4, 3, -1, 5).mean(axis=(1, 3))
        return looks, np.stack([raw[..., 1], raw.max(axis=2)], axis=-1)

    raw = programs.RANDOM.integers(-999, 999, (12, 1005, 2), np.int16)
    design = sarjit.jit(kernel).emit_hls(tmp_path, raw)
    assert design.report["ports"][0]["row"] == 2010 and design.report["cycles"] < raw.size
    assert_agrees(design, kernel, raw)
    assert make_csim(tmp_path).returncode == 0


def test_a_row_too_long_for_the_chip_is_read_directly(tmp_path):
    def kernel(x, places):
        return x[places] + x[1 : len(places) + 1], x[1:] - x[:-1]

    x, places = real(40_000), np.arange(-30_000, 30_000, 37)
    design = sarjit.jit(kernel).emit_hls(tmp_path, x, places, part="xc7z020")
    assert not any(sweep["caches"] for sweep in design.report["sweeps"])
    assert design.report["dram"]["bursts"] > len(places)
    assert_agrees(design, kernel, x, places)


def test_failures_are_numpys_exceptions(tmp_path):
    def kernel(x, places, gain):
        if x.max() * gain > 100:
            raise ValueError(f"the peak {x.max() * gain:.0f} is too high")
        peak = np.argmax(x[0])
        return x[:, places] * (1 / gain), x[:, peak - 1 : peak + 2].T * 2, np.flatnonzero(x[0] > 0)

    x, places = np.arange(40.0).reshape(2, 20) % 7, np.array([1, 5, -3])
    design = sarjit.jit(kernel).emit_hls(tmp_path, x, places, 2.0)
    assert_agrees(design, kernel, x, places, 3.0)
    with pytest.raises(IndexError, match="21"):
        design.csim(x, np.array([1, 21, -99]), 1.0)
    with pytest.raises(ZeroDivisionError):
        design.csim(x, places, 0.0)
    with pytest.raises(ValueError, match="the peak 300 is"):
        design.csim(x, places, 50.0)
    done = make_csim(tmp_path)
    assert done.returncode == 0 and "array1: ok, 17 elements" in done.stdout


def prints(x):
    print(x.sum())


def grows(x):
    while x.sum() < 100:
        x = np.concatenate([x[x > 0], x])
    return x.sum()


def unbounded(x):
    return np.arange(int(x.sum())).sum()


def varying_fft(x):
    return np.abs(np.fft.fft(x[x > 0])).max()


REFUSALS = {prints: "print", grows: "not fixed", unbounded: "limits", varying_fft: "FFT"}


@pytest.mark.parametrize("function", REFUSALS)
def test_what_has_no_hardware_meaning_is_refused_with_its_line(function, tmp_path):
    with pytest.raises(sarjit.CompileError, match=REFUSALS[function]) as refusal:
        sarjit.jit(function).emit_hls(tmp_path / "out", real(8))
    assert refusal.value.lineno == function.__code__.co_firstlineno + 1 and refusal.value.remedy
    assert not (tmp_path / "out").exists()


def test_every_op_that_the_cpu_gets_is_in_a_case_above_or_is_refused():
    folders = (ROOT / "sarjit" / name for name in ("ast_frontend", "lowering", "lowering/families"))
    sources = "".join(path.read_text() for folder in folders for path in folder.glob("*.py"))
    # One that only an analysis mentions is not made.
    made = set(re.findall(r'"((?:arith|complex|scf)\.\w+)"', sources)) - {"arith.floordivsi"}
    shared = (ROOT / "mlir_passes/dialect/SarOps.td").read_text().partition("for the CPU ---")[0]
    made |= {f"sar.{n}" for n in re.findall(r'Op<"(\w+)"', shared) if f'"sar.{n}"' in sources}
    made |= set(re.findall(r'emit\(\s*"(math\.\w+)"', sources))
    library = (ROOT / "mlir_passes/cpu/CallMath.cpp").read_text()
    made |= {f"math.{name.lower()}" for name in re.findall(r"math::(\w+)Op", library)}
    made |= {f"math.{name}" for name in ufuncs._ELEMENTARY.values()}
    reached = "".join(sarjit.jit(f).to_mlir(*arguments) for f, arguments in CASES.items())
    # A refused program vouches only for the op that it is refused for.
    refused = {"sar.callback": prints, "sar.dim": grows}
    assert all(f'"{op}"' in sarjit.jit(f).to_mlir(real(8)) for op, f in refused.items())
    assert len(made) > 70
    assert {name for name in made if f'"{name}"' not in reached} == refused.keys()
