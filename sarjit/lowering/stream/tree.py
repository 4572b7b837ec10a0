"""An object as a tree: the instances, containers, arrays and numbers that its attributes reach."""

import collections
import copy
import enum
import inspect
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from sarjit.ast_frontend.host import is_plain
from sarjit.ast_frontend.identity import KERNEL_MARKER
from sarjit.lowering.stream.firing import Path

# `jitclass` gives a class this attribute.
CLASS_MARKER = "__sarjit_class__"
SEQUENCES = (list, tuple, collections.deque)

_LIBRARIES = {*sys.stdlib_module_names, "numpy", "scipy", "numba"}


def is_instance(value: Any) -> bool:
    """Whether this is an object of the user's, whose attributes can be state."""
    kind = type(value)
    if hasattr(kind, CLASS_MARKER) or kind is types.SimpleNamespace:
        return True
    is_special = isinstance(
        value, type | enum.Enum | tuple | list | dict | int | float | np.ndarray
    )
    is_special = is_special or hasattr(kind, KERNEL_MARKER)
    return not is_special and kind.__module__.partition(".")[0] not in _LIBRARIES


def children(value: Any) -> dict[Any, Any] | None:
    """None for a leaf. A tuple of constants is one."""
    if type(value) in SEQUENCES:
        return None if is_plain(value) else dict(enumerate(value))
    if type(value) is dict:
        return value if is_plain(tuple(value)) else None
    if not is_instance(value):
        return None
    state: Any = object.__getstate__(value)
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state or {}


def class_defaults(instance: Any) -> list[str]:
    """The data that an instance finds in its class, until it has its own."""
    members = {name: inspect.getattr_static(type(instance), name) for name in dir(type(instance))}
    return [
        name
        for name, member in members.items()
        if not (name.startswith("__") or hasattr(member, "__get__") or callable(member))
    ]


def walk(value: Any, path: Path = (), seen: set[int] | None = None) -> Iterator[tuple[Path, Any]]:
    """Each part of a tree. What two paths share is opened at the first."""
    seen = set() if seen is None else seen
    yield path, value
    if id(value) not in seen and (inner := children(value)) is not None:
        seen.add(id(value))
        for key, child in inner.items():
            yield from walk(child, (*path, key), seen)


def part_at(value: Any, path: Path) -> Any:
    """An attribute that is not there is None."""
    for key in path:
        value = getattr(value, str(key), None) if is_instance(value) else value[key]
    return value


def clone(value: Any, replaced: Mapping[Path, Any] | None = None) -> Any:
    """A copy that shares no state. Unlike `deepcopy`, it leaves loggers and files alone."""
    copies: dict[int, Any] = {}

    def copied(part: Any, path: Path) -> Any:
        if replaced and path in replaced:
            return clone(replaced[path])
        if id(part) in copies:
            return copies[id(part)]
        inner = children(part)
        if type(part) is tuple and inner:
            return tuple(copied(child, (*path, key)) for key, child in inner.items())
        if inner is None and not isinstance(part, np.ndarray):
            return part
        made = copies[id(part)] = object.__new__(type(part)) if _is_bare(part) else copy.copy(part)
        put = object.__setattr__ if is_instance(part) else getattr(type(part), "__setitem__", None)
        for key, child in (inner or {}).items():
            put(made, key, copied(child, (*path, key)))  # type: ignore[misc]
        return made

    return copied(value, ())


def undoer(value: Any) -> Callable[[], None]:
    """A function that puts a tree back as it is now, but for arrays that it calls lasting."""
    saved: list[tuple[Any, Any]] = []
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if id(part) not in seen:
            seen.add(id(part))
            if isinstance(part, np.ndarray) and part.flags.writeable:
                saved.append((part, part.copy()))
            elif (inner := children(part)) is not None:
                saved.append((part, dict(inner)))
                lasting = getattr(part, "__sarjit_lasting__", ())
                pending += [child for key, child in inner.items() if key not in lasting]

    def undo() -> None:
        for part, held in saved:
            if isinstance(part, np.ndarray):
                part[...] = held
            elif is_instance(part):
                for name in (children(part) or {}).keys() - held.keys():
                    object.__delattr__(part, name)
                for name, child in held.items():
                    object.__setattr__(part, name, child)
            elif not isinstance(part, tuple):
                part.clear()
                part.update(held) if isinstance(part, dict) else part.extend(held.values())

    return undo


def _is_bare(value: Any) -> bool:
    return is_instance(value) and type(value) is not types.SimpleNamespace


def contents(value: Any) -> dict[Path, Any]:
    """For each part of a tree: its form, and what it holds. Both can be compared with `==`."""

    def described(part: Any) -> tuple[Any, Any]:
        if isinstance(part, np.ndarray):
            return (part.dtype, part.shape), hash(part.tobytes())
        if isinstance(part, int | float | complex | np.number | np.bool):
            return "number", repr(part)
        return type(part), repr(part) if is_plain(part) else None

    return {path: described(part) for path, part in walk(value)}


def show(path: Path) -> str:
    return "self" + "".join(f".{key}" if isinstance(key, str) else f"[{key}]" for key in path)
