"""The parts of sarjit that are built from C++."""

import ctypes
import functools
import importlib
from ctypes import POINTER, c_char_p, c_void_p, py_object
from pathlib import Path
from typing import Any

from sarjit.backends import tools

FOLDER = Path(__file__).parents[1] / "_native"
RUNTIME = "libsar_runtime.so"
# Places in the table of NumPy's C API.
NUMPY_SYMBOLS = {
    "PyArray_Type": 2,
    "PyArray_Scalar": 60,
    "PyArray_Resize": 80,
    "PyArray_NewFromDescr": 94,
    "PyDataMem_SetHandler": 304,
}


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


@functools.cache
def numpy_symbol(name: str) -> int:
    """The address of a function or a type of NumPy's C API."""
    unwrap = python_function("PyCapsule_GetPointer", POINTER(c_void_p), py_object, c_char_p)
    capsule = importlib.import_module("numpy._core._multiarray_umath")._ARRAY_API
    address: int = unwrap(capsule, None)[NUMPY_SYMBOLS[name]]
    return address


def sar_opt(mlir: str, *options: str) -> str:
    """What sar-opt prints for this IR."""
    return tools.run(path("sar-opt"), *options, stdin=mlir)
