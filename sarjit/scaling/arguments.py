"""Passes arrays that are not NumPy's through a host program, which sees stand-ins for them."""

import copy
import math
import mmap
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sarjit.ast_frontend.errors import CompileError
from sarjit.lowering import host_support
from sarjit.lowering.program import MISS, Launch, Program
from sarjit.typing import Array

# How deep in containers and objects arrays are looked for, counting the arguments as two.
DEPTH = 5


def _is_a(value: Any, module: str, name: str) -> bool:
    """Without importing a library, whose arrays cannot exist until something else has."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_lazy(value: Any) -> bool:
    return _is_a(value, "dask.array", "Array")


def is_labelled(value: Any) -> bool:
    return _is_a(value, "xarray", "DataArray")


def is_foreign(value: Any) -> bool:
    """True for the arrays of Dask, xarray, Zarr and h5py."""
    is_chunked = hasattr(type(value), "chunks") and hasattr(type(value), "__getitem__")
    return is_chunked and hasattr(value, "shape") and hasattr(value, "dtype")


def is_native(array: Array) -> bool:
    """Whether a kernel can read the array where it lies."""
    is_even = not any(stride % array.itemsize for stride in array.strides)
    return bool(array.dtype.isnative and array.flags.aligned and is_even)


def as_tensor(parameter: Any, shape: Sequence[int], strides: Sequence[int] | None) -> Any:
    """A parameter as the kernel sees it, with its axes in their order in memory."""
    if isinstance(parameter, int | float):
        return np.array(parameter)
    if not isinstance(parameter, np.ndarray) or not is_native(parameter):
        return parameter  # it had a stand-in
    steps = strides or [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return as_strided(parameter, shape, [step * parameter.itemsize for step in steps])


def check_out(out: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if shape != out.shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if not np.can_cast(dtype, out.dtype, "same_kind"):
        raise TypeError(f"out has dtype {out.dtype}, which cannot hold a result of {dtype}")


def integers_in(program: Program, parameters: Sequence[Any]) -> tuple[int, ...]:
    return tuple(p for p, kind in zip(parameters, program.parameters, strict=True) if kind == "i64")


def map_leaves(
    value: Any,
    change: Callable[[Any], Any],
    copied: Callable[[dict[Any, Any], dict[Any, Any]], None] = lambda *_: None,
    depth: int = DEPTH,
) -> Any:
    """`value` with its leaves changed. What holds a changed leaf is copied, and nothing else is.

    `copied` is told of the entries of each dict or object that was, and of those of its copy.
    """
    if (changed := change(value)) is not value or not depth or is_foreign(value):
        return changed
    if isinstance(value, tuple | list):
        items = [map_leaves(item, change, copied, depth - 1) for item in value]
        if all(new is old for new, old in zip(items, value, strict=True)):
            return value
        return items if isinstance(value, list) else tuple.__new__(type(value), items)
    if isinstance(value, np.ndarray | types.ModuleType | types.FunctionType | type):
        return value
    entries = value if isinstance(value, dict) else getattr(value, "__dict__", {})
    changes = {key: map_leaves(item, change, copied, depth - 1) for key, item in entries.items()}
    if all(changes[key] is item for key, item in entries.items()):
        return value
    twin = copy.copy(value)
    twin_entries = twin if isinstance(twin, dict) else vars(twin)
    twin_entries.update(changes)
    copied(entries, twin_entries)
    return twin


def leaves(value: Any, test: Callable[[Any], bool]) -> list[Any]:
    found = []

    def visit(leaf: Any) -> Any:
        if test(leaf):
            found.append(leaf)
        return leaf

    map_leaves(value, visit)
    return found


def memory_map_of(array: Any) -> mmap.mmap | None:
    while not isinstance(array, mmap.mmap | None):
        array = array.obj if isinstance(array, memoryview) else getattr(array, "base", None)
    return array


def mapped_arrays(value: Any) -> list[Array]:
    return leaves(value, lambda a: isinstance(a, np.ndarray) and memory_map_of(a) is not None)


class _Vacant:
    """The base of an array of zeros that takes address space, but no memory."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], writable: bool) -> None:
        size = max(math.prod(shape) * dtype.itemsize, 1)
        self.pages = np.frombuffer(mmap.mmap(-1, size, mmap.MAP_PRIVATE, mmap.PROT_READ), np.uint8)
        data = self.pages.ctypes.data, not writable
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": data,
        }


class _Rehearsed(Exception):
    pass


def nothing(*_: Any) -> None: ...


class Call:
    """A call whose arguments a host program can take.

    A DataArray gives way to its array. What a kernel cannot read where it lies gives way to a
    stand-in, which is row-major, and is never read.
    """

    def __init__(
        self, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], out: Any
    ) -> None:
        self.function, self.out = function, out
        self.originals: dict[int, tuple[Array, Any]] = {}
        self.given = arguments, keywords
        self.is_labelled = False  # whether any argument is a DataArray
        self._copies: list[tuple[dict[Any, Any], dict[Any, Any], dict[Any, Any]]] = []
        self.arguments, self.keywords = map_leaves(self.given, self._admit, self._note_copy)

    @property
    def foreign(self) -> list[Any]:
        return [original for _, original in self.originals.values() if is_foreign(original)]

    def stand_in(self, original: Any, writable: bool = False) -> Array:
        dtype = np.dtype(original.dtype).newbyteorder("=")
        if any(map(math.isnan, original.shape)):
            raise ValueError("the shape of a Dask array must be known: call compute_chunk_sizes()")
        array = np.asarray(_Vacant(tuple(original.shape), dtype, writable))
        self.originals[id(array)] = array, original
        return array

    def original(self, value: Any) -> Any:
        return self.originals.get(id(value), (None, value))[1]

    def through(self, program: Program, launch: Launch, out: Any = None, **names: Any) -> Any:
        """Run the host program, with `names` in place of its own."""
        allocate = names.pop("allocate")
        names["trimmed"] = lambda result, count: result[:count]
        host = program.bind(lambda: launch, allocate, view=self._view, **names)
        return self.finish(host(self.function, self.arguments, self.keywords, out))

    def rehearse(self, program: Program) -> Any:
        """MISS unless the guards pass. Else what makes the exception for each status."""

        def failure(status: Any, checks: Any) -> Exception:
            return _Rehearsed(checks)

        try:
            names = {"allocate": nothing, "empty": nothing, "failure": failure}
            return self.through(program, lambda *_: (0, 0, 0), **names)
        except _Rehearsed as rehearsed:
            return rehearsed.args[0]

    def finish(self, result: Any) -> Any:
        """The result without stand-ins. The caller's dicts and objects get the kernel's changes."""
        if result is MISS:
            return MISS
        for entries, twin, before in self._copies:
            changes = {k: v for k, v in twin.items() if before.get(k, MISS) is not v}
            entries.update(map_leaves(changes, self.original))
            for key in before.keys() - twin.keys():
                del entries[key]
        return map_leaves(result, self.original)

    def _admit(self, value: Any) -> Any:
        if is_labelled(value):
            value, self.is_labelled = value.data, True
        if is_foreign(value):
            return self.stand_in(value)
        if isinstance(value, np.ndarray) and not is_native(value) and memory_map_of(value):
            return self.stand_in(value, value.flags.writeable)
        return value

    def _note_copy(self, entries: dict[Any, Any], twin: dict[Any, Any]) -> None:
        self._copies.append((entries, twin, dict(twin)))

    def _view(self, owner: Any, *place: Any) -> Array:
        if id(owner) in self.originals or not isinstance(owner, np.ndarray):
            raise CompileError(
                "a kernel cannot return a view of an array that is not in memory",
                "Return a .copy() of it.",
            )
        return host_support.view(owner, *place)
