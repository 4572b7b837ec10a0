"""What a kernel remembers of a call, so that it can be emitted later without its arguments."""

import copy
import dataclasses
import enum
import math
import mmap
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.lowering.program import KERNEL_MARKER
from sarjit.typing import Array

# Arrays up to this size are copied, since positions, indices and tracks make poor test vectors as
# noise. Each kernel keeps the copies of its newest signature alone.
KEPT_BYTES = 1 << 18
# What lies deeper than this in an argument is taken to hold no arrays.
DEEPEST = 12
_ATOMS = int, float, complex, str, np.generic, enum.Enum, type, types.ModuleType, types.FunctionType


@dataclasses.dataclass(frozen=True)
class ArraySpec:
    """Stands for an array where its shape and dtype are enough."""

    shape: tuple[int, ...]
    dtype: Any

    def blank(self) -> Array:
        """An array of zeros, which takes no memory until it is written."""
        size = math.prod(self.shape) * np.dtype(self.dtype).itemsize
        unreserved = getattr(mmap, "MAP_NORESERVE", 0x4000)
        pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE | unreserved)
        return np.ndarray(self.shape, np.dtype(self.dtype).newbyteorder("="), pages)

    def noise(self, generator: "np.random.Generator") -> Array:
        dtype = np.dtype(self.dtype)
        if dtype.kind not in "fc":
            return generator.integers(0, 2, self.shape).astype(dtype)
        real, imaginary = generator.standard_normal((2, *self.shape))
        return np.array(real + 1j * imaginary if dtype.kind == "c" else real, dtype)


def map_arrays(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of `value` with `change` applied to all in it that has a shape and a dtype."""
    copies: dict[int, Any] = {}

    def copied(item: Any, depth: int) -> Any:
        if depth > DEEPEST or isinstance(item, _ATOMS):
            return item
        if hasattr(type(item), "__array__") or isinstance(item, ArraySpec):
            return change(item) if hasattr(item, "dtype") else item
        if id(item) not in copies:
            # A cycle leads back to the original.
            copies[id(item)] = item
            copies[id(item)] = _rebuilt(item, lambda part: copied(part, depth + 1))
        return copies[id(item)]

    return copied(value, 0)


def _rebuilt(value: Any, inner: Callable[[Any], Any]) -> Any:
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(inner, value))
    if isinstance(value, list):
        return [inner(item) for item in value]
    if isinstance(value, dict):
        changed = copy.copy(value)
        changed.update((key, inner(item)) for key, item in value.items())
        return changed
    fields = dict(getattr(value, "__dict__", {}))
    if dataclasses.is_dataclass(value):
        fields |= {f.name: getattr(value, f.name, None) for f in dataclasses.fields(value)}
    # A copy would close the file, or whatever else the original holds, when it went.
    if not fields or hasattr(value, "__del__") or hasattr(value, KERNEL_MARKER):
        return value
    try:
        is_namespace = type(value) is types.SimpleNamespace
        duplicate = types.SimpleNamespace() if is_namespace else object.__new__(type(value))
    except TypeError:
        return value
    for name, item in fields.items():
        if name in getattr(value, "__dict__", ()):  # where a property of that name may hide it
            vars(duplicate)[name] = inner(item)
        else:
            object.__setattr__(duplicate, name, inner(item))
    return duplicate


def spec_of(array: Any) -> ArraySpec:
    return ArraySpec(tuple(array.shape), array.dtype)


class Example:
    """The arguments of a call, with none of the caller's arrays."""

    def __init__(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        def remembered(array: Any) -> Any:
            is_small = isinstance(array, np.ndarray) and array.nbytes <= KEPT_BYTES
            self._arrays.append(np.array(array) if is_small else spec_of(array))
            return self._arrays[-1]

        self._arrays: list[Array | ArraySpec] = []
        self.call: tuple[tuple[Any, ...], dict[str, Any]]
        self.call = map_arrays(remembered, (arguments, keywords))

    def renew(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """Take the scalars of a later call. Copying its arrays too would slow that call."""
        earlier = iter(self._arrays)

        def remembered(array: Any) -> Any:
            kept = next(earlier, None)
            is_alike = kept is not None and (kept.shape, kept.dtype) == (array.shape, array.dtype)
            return kept if is_alike else spec_of(array)

        self.call = map_arrays(remembered, (arguments, keywords))

    def forget_contents(self) -> None:
        self._arrays = []
        self.call = map_arrays(spec_of, self.call)
