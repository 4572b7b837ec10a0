import gc
import os
import runpy
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from sarjit.backends import native
from sarjit.backends.cpu.levels import host_levels

# For the workers and for scripts. OpenBLAS's idle threads spin on the cores of other tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_collection_finish():
    """What has been imported stays, so no search for cycles needs to go through it again."""
    gc.freeze()


@pytest.fixture(params=host_levels(), ids=lambda level: level.name)
def level(request, monkeypatch):
    """Each instruction-set level of this CPU, for the kernels that the test makes."""
    monkeypatch.setenv("SARJIT_ISA", request.param.name)
    return request.param


@pytest.fixture
def cache_folder(tmp_path, monkeypatch):
    """An empty disk cache."""
    monkeypatch.setenv("SARJIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compilations(cache_folder, monkeypatch):
    """The options of each run of sar-opt, starting from an empty cache."""
    runs, sar_opt = [], native.sar_opt

    def recorded(mlir, *options):
        runs.append(options)
        return sar_opt(mlir, *options)

    monkeypatch.setattr(native, "sar_opt", recorded)
    return runs


@pytest.fixture
def written(tmp_path):
    """The function `f` that some lines of source define. They may use `np`."""

    def function(lines):
        (tmp_path / "generated.py").write_text("\n".join(lines))
        return runpy.run_path(tmp_path / "generated.py", {"np": np})["f"]

    return function


@pytest.fixture
def run_script(tmp_path):
    """Runs Python source in a new process, and returns what it printed."""

    def run(source, *arguments, **environment):
        script = tmp_path / "script.py"
        script.write_text(textwrap.dedent(source))
        done = subprocess.run(
            [sys.executable, script, *arguments],
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run
