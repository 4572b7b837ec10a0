"""Large results, in memory that the runtime takes back when their last view has gone.

The system clears every page of a new mapping, which costs as much as half a sweep.
"""

import ctypes
import functools
import math
from typing import Any

import numpy as np

from sarjit.backends import native


@functools.cache
def _runtime() -> ctypes.PyDLL:
    runtime = ctypes.PyDLL(str(native.path(native.RUNTIME)))
    pointer, size = ctypes.c_void_p, ctypes.c_int64
    runtime.sar_begin.argtypes, runtime.sar_begin.restype = (size, pointer), pointer
    runtime.sar_alloc.argtypes, runtime.sar_alloc.restype = (pointer, size), pointer
    runtime.sar_end.argtypes = pointer, pointer
    return runtime


class _Memory:
    """The base of an array. It is a call of the runtime that ends only when it is dropped."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        runtime, size = _runtime(), math.prod(shape) * dtype.itemsize
        self._end, self._call = runtime.sar_end, runtime.sar_begin(1, None)
        if not (address := runtime.sar_alloc(self._call, size)):
            raise MemoryError(f"unable to allocate {size} bytes for a result of shape {shape}")
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (address, False),
        }

    def __del__(self, details: Any = (ctypes.c_int64 * 2)()) -> None:  # noqa: B008
        self._end(self._call, details)

    def __reduce__(self) -> Any:
        raise TypeError("the memory of a result cannot be copied: copy the array")


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """Aligned to a cache line, as streaming stores need."""
    return np.asarray(_Memory(shape, dtype))


def release_memory() -> None:
    """Give back the memory and the FFT plans that are kept to speed up the next call."""
    _runtime().sar_release()
