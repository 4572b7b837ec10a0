"""Finds and runs CIRCT, Verilator and Yosys."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import platformdirs

from sarjit import extras
from sarjit.backends import tools

# `make rtl-tools` leaves the pinned versions here.
PINNED = platformdirs.user_cache_path("sarjit-build") / "rtl" / "bin"


def run(program: str, *arguments: str | Path, folder: Path | None = None, stdin: str = "") -> str:
    path = os.pathsep.join([str(PINNED), os.environ.get("PATH", os.defpath)])
    found = shutil.which(program, path=path)
    if found is None:
        raise FileNotFoundError(
            f"this needs {program} on PATH: install it with `conda install -c conda-forge "
            f"{program}` or your system's packages, or with `make rtl-tools` in a checkout"
        )
    # verilator is a script, for the Perl beside it.
    return tools.run(found, *arguments, folder=folder, stdin=stdin, PATH=path)


def export_verilog(ir: str) -> str:
    if not importlib.util.find_spec("pycde"):
        extras.require("pycde", "verilog")
    return run(sys.executable, "-P", Path(__file__).with_name("circt_export.py"), stdin=ir)
