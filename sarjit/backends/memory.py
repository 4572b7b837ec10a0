"""Large results, in memory that the runtime takes back when their last view has gone.

The system clears every page of a new mapping, which costs as much as half a sweep.
"""

import contextvars
import ctypes
import functools
import mmap
from collections.abc import Callable
from ctypes import c_char_p, c_size_t, c_void_p, py_object
from typing import Any

import numpy as np

from sarjit.backends import native

CAPSULE_NAME = b"mem_handler"
HUGE_PAGE = 2 << 20


@functools.cache
def _installer() -> Callable[[], Any]:
    """What makes NumPy allocate from the runtime, in the context that it is called in."""
    handler = ctypes.CFUNCTYPE(c_void_p)(("sar_result_handler", native.library(native.RUNTIME)))
    wrap = native.python_function("PyCapsule_New", py_object, c_void_p, c_char_p, c_void_p)
    set_handler = ctypes.PYFUNCTYPE(py_object, py_object)(
        native.numpy_symbol("PyDataMem_SetHandler")
    )
    return functools.partial(set_handler, wrap(handler(), CAPSULE_NAME, None))


def recycling() -> contextvars.Context:
    """A copy of the present context, in which NumPy allocates from the runtime."""
    context = contextvars.copy_context()
    context.run(_installer())
    return context


_recycling = functools.cache(lambda: contextvars.Context().run(recycling))


def allocate(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    """Aligned to a cache line, as streaming stores need."""
    # A copy, since only one thread at a time can be in a context.
    return _recycling().copy().run(np.empty, shape, dtype)


def keep(lent: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """What a callback was lent, for good. It is copied only if the kernel still needs it."""
    address = lent.ctypes.data
    native.library(native.RUNTIME).sar_accept(c_void_p(address))
    kept = allocate(lent.shape, lent.dtype)
    if kept.ctypes.data != address:
        kept[...] = lent
    return kept


def discard(part: np.ndarray[Any, Any]) -> None:
    """Give the system the whole huge pages of a part of an array that will not be read again."""
    start = part.ctypes.data + -part.ctypes.data % HUGE_PAGE
    size = (part.ctypes.data + part.nbytes - start) // HUGE_PAGE * HUGE_PAGE
    if size > 0 and part.flags.c_contiguous:
        ctypes.CDLL(None).madvise(c_void_p(start), c_size_t(size), mmap.MADV_DONTNEED)


def release_memory() -> None:
    """Give back the memory and the FFT plans that are kept to speed up the next call."""
    native.library(native.RUNTIME).sar_release()
