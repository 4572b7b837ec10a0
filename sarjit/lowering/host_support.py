"""The names that a generated host program can use."""

import ctypes
import functools
import importlib
import operator
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy import empty, may_share_memory, ndarray, zeros
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.identity import fingerprint
from sarjit.typing import Array

__all__ = ["empty", "may_share_memory", "ndarray", "np", "operator", "zeros"]


keep = np.copy  # unless a backend has a better way

# Fewer bytes are copied in less time than `keep` takes to avoid it.
QUICK_COPY = 1 << 18
_OUT_OF_MEMORY = -1
# The address space from its second word, since a buffer cannot start at 0. Slicing this is several
# times as quick as making a ctypes pointer.
_WORD = 8
_MEMORY = memoryview((ctypes.c_char * 2**62).from_address(_WORD)).cast("B")


def imported(name: str) -> Any:
    """The module, or the attribute of one, that a dotted name means now."""
    parent, _, last = name.rpartition(".")
    owner = imported(parent) if parent else None
    # A package may hide one of its modules behind a function of the same name.
    owner = owner if hasattr(owner, last) else sys.modules.get(parent, owner)
    if parent and hasattr(owner, last):
        return getattr(owner, last)
    return importlib.import_module(name)


resolve = functools.cache(imported)


def declared(name: str) -> Any:
    return resolve("sarjit.lowering.api").DECLARATIONS[name].implementation


def raises(action: Callable[[], Any]) -> str | None:
    try:
        action()
    except Exception as error:
        return type(error).__name__
    return None


def identical(a: Any, b: Any) -> bool:
    """Stricter than `==`: 1 is not 1.0, and 0.0 is not -0.0, but NaN is NaN."""
    return type(a) is type(b) and repr(a) == repr(b)


def has_code(function: Any, digest: str, seen: list[Any]) -> bool:
    if fingerprint(function) != digest:
        return False
    seen[0] = function.__code__
    return True


def table(data: str, dtype: str, shape: tuple[int, ...]) -> Array:
    return np.frombuffer(bytearray.fromhex(data), dtype).reshape(shape)


def native(array: Array) -> Array:
    return np.array(array, array.dtype.newbyteorder("="))


def view(owner: Array, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """A view that starts `offset` bytes after the first element of `owner`."""
    try:
        return ndarray(shape, owner.dtype, owner, offset, strides)
    except (TypeError, ValueError):  # that is quicker, but stays within a contiguous owner
        return as_strided(as_strided(owner, (2,), (offset,))[1:], shape, strides)


def trimmed(result: Array, count: int) -> Array:
    """The first rows of a result that nothing else refers to yet. The rest is given back."""
    result.resize((count, *result.shape[1:]), refcheck=False)
    return result


def span(dtype: str, *arrays: Array) -> Array:
    """All the memory between the ends of overlapping arrays."""
    lows, highs = zip(*map(byte_bounds, arrays), strict=True)
    owner = max(arrays, key=lambda array: array.flags.writeable)
    first = as_strided(owner, (1,), (0,)).view(np.uint8)
    return view(first, min(lows) - owner.ctypes.data, [max(highs) - min(lows)], [1]).view(dtype)


def can_hold(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any], *inputs: Array) -> bool:
    """Whether the kernel can write its result straight into `out`."""
    if not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype == dtype):
        return False
    # A file may be an input's too, and a store to it on a full disk would kill the process.
    owner: Any = out
    while isinstance(owner, np.ndarray):
        if isinstance(owner, np.memmap):
            return False
        owner = owner.base
    return bool(out.flags.carray) and not any(map(may_share_memory, [out] * len(inputs), inputs))


def instance(kind: Any, fields: dict[str, Any]) -> Any:
    if issubclass(kind, tuple):
        return tuple.__new__(kind, fields.values())
    made = kind.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(made, name, value)
    return made


def float_of(bits: int) -> float:
    value: float = struct.unpack("d", struct.pack("q", bits))[0]
    return value


def integer_error(value: float) -> Exception:
    if value != value:
        return ValueError("cannot convert float NaN to integer")
    return OverflowError(f"cannot convert {value} to a 64-bit integer")


def size_error(count: float) -> Exception:
    kind = ValueError if count * np.dtype(float).itemsize >= 2.0**63 else MemoryError
    return kind(f"an array of {count:.3g} elements is too big")


def received(
    slots: Any, first: int, dtype: str, ndim: int, keep: Callable[[Array], Array]
) -> Array:
    """The tensor that a callback was given, in memory of its own."""
    shape = slots[first + 1 : first + 1 + ndim].tolist()
    lent: Array = ndarray(shape, dtype, _MEMORY, slots[first] - _WORD)
    return lent.copy() if lent.nbytes < QUICK_COPY else keep(lent)


def noted(error: BaseException, position: str) -> BaseException:
    error.add_note(position)
    return error


def caused(error: BaseException, cause: Any) -> BaseException:
    """What `raise error from cause` raises."""
    error.__cause__ = cause() if isinstance(cause, type) else cause
    return error


def throw(error: BaseException) -> NoReturn:
    raise error


def uncaught(error: BaseException, clauses: Any, position: str) -> BaseException:
    """What to raise for an error within a `try`. A clause is its kinds, and if it raises again."""
    if next((again for kinds, again in clauses if isinstance(error, kinds)), True):
        return error
    refusal = CompileError(
        f"a kernel cannot resume after this {type(error).__name__}: {error}\n{position}",
        "Put the try around just the operation that fails, or test for the case with if.",
    )
    refusal.__cause__ = error
    return refusal


def attempted(action: Callable[[], Any], clauses: Any, position: str) -> None:
    try:
        action()
    except Exception as error:
        replacement = uncaught(error, clauses, position)
        raise replacement from replacement.__cause__


def after_changes(result: Any, changes: Any) -> Any:
    """Bring the caller's dicts and objects up to date."""
    for entries, new, removed in changes:
        entries.update(new)
        for key in removed:
            del entries[key]
    return result


def callback_of(*actions: Callable[[Any], Any]) -> Callable[[int, int], Any]:
    """Runs the actions of one call's `sar.callback` ops."""
    return lambda action, address: actions[action](_MEMORY[address - _WORD :].cast("q"))


def failure(status: tuple[int, int, int], checks: Sequence[Any]) -> BaseException:
    code, *details = status
    if code > 0:
        error: BaseException = checks[code - 1](details)
        return error
    if code == _OUT_OF_MEMORY:
        return MemoryError("the kernel could not allocate an intermediate array")
    return RuntimeError(f"the kernel stopped with status {code}")
