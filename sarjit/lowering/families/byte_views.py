"""Views of the same bytes as another dtype, and the byte order that they can show."""

import dataclasses
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Retyped
from sarjit.ast_frontend.bits import joined
from sarjit.ast_frontend.inputs import bytes_in
from sarjit.lowering.api import (
    BOOL,
    Array,
    CompileError,
    check,
    declare,
    describe,
    dtype_of,
    real_dtype,
    stage,
    supported,
)
from sarjit.lowering.families.creation import is_contiguous
from sarjit.lowering.families.views import ndim, read_only


@declare("attribute.dtype", spelling="")
def dtype_(a: Any) -> np.dtype[Any]:
    is_swapped = isinstance(a, Array) and a.base.is_swapped != _is_swapped_view(a)
    return dtype_of(a).newbyteorder() if is_swapped else dtype_of(a)


def _is_swapped_view(a: Any) -> bool:
    return isinstance(a, Array) and isinstance(a.memory, Retyped) and a.memory.is_swapped


def _has_swapped_input() -> bool:
    return any(each.array.base.is_swapped for each in stage().inputs)


def may_be_swapped(a: Any) -> bool:
    """Whether NumPy might hold this with swapped bytes, as it would a copy of such an input."""
    is_swapped = isinstance(a, Array) and (a.base.is_swapped or _is_swapped_view(a))
    return is_swapped or _has_swapped_input()


def _shows_byte_order(a: Any, new: np.dtype[Any]) -> bool:
    """A kernel holds every number in native order, whatever its input had."""
    before, after = real_dtype(dtype_of(a)), real_dtype(supported(new))
    if _is_swapped_view(a):
        return True
    if isinstance(a, Array) and a.base.is_swapped:
        return before.itemsize != after.itemsize
    return not (new.isnative or (_has_swapped_input() and before == after))


@declare("sarjit.is_row_major", spelling="")
def _is_row_major(a: Array) -> bool:
    return is_contiguous(a, tuple(range(a.ndim)))


@declare("sarjit.array_behind", spelling="")
def _array_behind(buffer: Any) -> Array:
    array = buffer if isinstance(buffer, Array) else bytes_in(buffer)
    if array is None:
        message = f"np.frombuffer of {describe(buffer)} is not supported"
        raise CompileError(message, "Call it outside the kernel, and pass the array in.")
    return array


@declare("numpy.frombuffer", composed=True, spelling="", set_up_first=True)
def frombuffer(buffer: Any, dtype: Any = float, count: Any = -1, offset: Any = 0) -> Any:
    """Of an array or of `bytes`."""
    buffer = _array_behind(buffer)
    if not _is_row_major(buffer) or not 0 <= offset <= buffer.nbytes:
        raise ValueError("the buffer must be contiguous, and the offset must lie within it")
    data, width = buffer.reshape(-1).view(np.uint8)[offset:], np.dtype(dtype).itemsize
    if count * width > len(data):
        raise ValueError("buffer is smaller than requested size")
    return (data if count < 0 else data[: count * width]).view(dtype)


@declare("numpy.ndarray.view")
def view(a: Any, dtype: Any = None) -> Any:
    old, new = dtype_of(a), dtype_of(a) if dtype is None else supported(dtype)
    is_native = dtype is None or np.dtype(dtype).isnative
    # Any other array may be a copy that NumPy would have left swapped.
    is_known = isinstance(a, Array) and (old.itemsize == 1 or a.base.is_input)
    swaps = not is_native and is_known and not may_be_swapped(a)
    if dtype is not None and not swaps:
        if _shows_byte_order(a, np.dtype(dtype)):
            message = "this view depends on the byte order"
            raise CompileError(message, "Take the view in the caller.")
        swaps = is_native and isinstance(a, Array) and a.base.is_swapped and old.itemsize > 1
    if old.itemsize != new.itemsize:
        if not ndim(a):
            raise ValueError("the dtype of a 0d array can only change to one of the same size")
        count, is_apart = a.shape[-1], a.byte_strides[-1] != old.itemsize
        message = "To change to a dtype of a different size, the last axis must be contiguous"
        check((count == 1) | (a.size == 0) | (not is_apart), ValueError, message)
        message = "the size of the last axis in bytes must be a multiple of that of the new dtype"
        check(count * old.itemsize % new.itemsize == 0, ValueError, message)
    if not isinstance(a, Array):
        return joined([a], new)
    if swaps:
        return read_only(Array.whole(Retyped(a, new, True)), "a view with another byte order")
    if new == old:
        return dataclasses.replace(a)
    # A bool holds one bit, so it would lose the rest of a byte.
    return read_only(a.retyped(new), "a view of bools") if old == BOOL else a.retyped(new)
