"""`sarjit focus` on a .npy file, as a new process with a warm cache, beside its parts."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from bench import expert
from bench.signals import error
from sarjit import imaging
from tests.signals import noise

KERNEL, FILES = "padded kernel", "np.load and np.save"


@pytest.fixture(scope="module")
def folder(size, tmp_path_factory):
    folder = tmp_path_factory.mktemp("focus")
    np.save(folder / "raw.npy", noise((size, size), np.complex64))
    yield folder
    for path in folder.glob("*.npy"):
        path.unlink()


@pytest.fixture(scope="module")
def seconds(size):
    """Of the parts, by name."""
    return {}


@pytest.fixture
def timed(measure, benchmark, seconds, size):
    def run(name, call):
        measure(f"focus {size}", f"sarjit: {name}", call)
        if benchmark.stats:
            seconds[name] = benchmark.stats["min"]

    return run


def test_kernel(folder, timed):
    raw = np.load(folder / "raw.npy")
    timed(KERNEL, lambda: imaging.chirp_scaling(raw, expert.RADAR).shape)


def test_load_and_save(folder, timed):
    def copy():
        (folder / "image.npy").unlink(missing_ok=True)
        np.save(folder / "image.npy", np.load(folder / "raw.npy"))

    timed(FILES, copy)


@pytest.mark.parametrize("name", ["command", "command without doppler"])
def test_command(name, folder, size, timed, seconds, note):
    given = expert.RADAR if name == "command" else expert.RADAR._replace(doppler=None)
    # A raster much shorter than the aperture would get a margin, which the kernel has not.
    (folder / "radar.json").write_text(json.dumps(given._asdict() | {"margin": 0}))
    command = [sys.executable, "-m", "sarjit", "focus", "-q", str(folder / "raw.npy")]
    command += ["--params", str(folder / "radar.json"), "-o", str(folder / "image.npy")]
    # An installed copy has bytecode, which a checkout may be forbidden to write.
    bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}

    def focus():
        (folder / "image.npy").unlink(missing_ok=True)
        subprocess.run(command, check=True, capture_output=True, env=os.environ | bytecode)

    timed(name, focus)
    if seconds.keys() >= {name, KERNEL, FILES}:
        ratio = seconds[name] / (1.5 * seconds[KERNEL] + seconds[FILES])
        note(f"focus {size}, {name} / (1.5 x {KERNEL} + {FILES}): {ratio:.2f}")

    sidecar = json.loads((folder / "image.json").read_text())
    raw = np.load(folder / "raw.npy")
    raw -= complex(*sidecar["estimates"]["bias"])
    expected = imaging.chirp_scaling(raw, given._replace(doppler=sidecar["doppler"]))
    assert error(np.load(folder / "image.npy", "r")[::61], expected[::61]) < 1e-5
