"""The parts of sarjit that are built from C++."""

import ctypes
import functools
from pathlib import Path
from typing import Any

from sarjit.backends import tools

FOLDER = Path(__file__).parents[1] / "_native"
RUNTIME = "libsar_runtime.so"


def path(name: str) -> Path:
    file = FOLDER / name
    if not file.exists():
        raise FileNotFoundError(f"{file} is missing: run `make native`, or install sarjit with pip")
    return file


@functools.cache
def library(name: str) -> ctypes.CDLL:
    return ctypes.CDLL(str(path(name)), ctypes.RTLD_LOCAL)


def python_function(name: str, result: Any, *parameters: Any) -> Any:
    """A function of Python's C API. Those of `ctypes.pythonapi` are shared with other packages."""
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def sar_opt(mlir: str, *options: str) -> str:
    """What sar-opt prints for this IR."""
    return tools.run(path("sar-opt"), *options, stdin=mlir)
