"""Reading and setting attributes."""

import datetime
import functools
import inspect
from types import FunctionType
from typing import Any

import numpy as np

from sarjit.ast_frontend.adoption import begin_changing, require_unassigned
from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.control import for_each_type
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.host import HostValue, is_plain
from sarjit.ast_frontend.identity import KERNEL_MARKER
from sarjit.ast_frontend.inputs import admit, library_value
from sarjit.ast_frontend.library import distribution_of, is_formula, name_of, public_name
from sarjit.ast_frontend.objects import (
    Deferred,
    Extension,
    HostObject,
    Method,
    Record,
    ViewValue,
    definite,
    describe,
    is_written,
    read_entry,
)
from sarjit.ast_frontend.protocols import adopt, kind_of
from sarjit.ast_frontend.scalars import is_number
from sarjit.ast_frontend.scopes import Closure
from sarjit.ast_frontend.setup import host_of
from sarjit.ast_frontend.stage import call, stage

# The methods of an array that do not mean what the functions of the same names do.
_UNLIKE_FUNCTIONS = ("sort", "partition", "resize", "compress")
# The classes other than builtins whose methods are declared.
_HOMES = {
    "Logger": "logging.Logger",
    "_TextIOBase": "io.TextIOBase",
    "deque": "collections.deque",
    "frozenset": "builtins.set",
}


def _unsupported(value: Any, name: str) -> CompileError:
    remedy = "Read it outside the kernel, and pass it in."
    return CompileError(f"the attribute {name!r} of {describe(value)} is not supported", remedy)


@for_each_type
def attribute(value: Any, name: str) -> Any:
    value = definite(value)
    declarations = stage().declarations
    if isinstance(value, Array) or is_number(value):
        return _array_attribute(value, name)
    if isinstance(value, Record) and name in value.held:
        return read_entry(value.held[name])
    if isinstance(value, Closure):
        message = f"the attribute {name!r} of a function or an interpolator is not supported"
        raise CompileError(message, "Only call it.")
    if name == "maxlen" and hasattr(value, name):
        return value.maxlen
    is_extension = isinstance(value, Extension) and not isinstance(value, ViewValue)
    if is_extension or (type(value) is slice and name in ("start", "stop", "step")):
        return adopt(getattr(value, name))
    kind = kind_of(value)
    for owner in kind.__mro__ if hasattr(kind, name) else ():
        home = _HOMES.get(owner.__name__, f"builtins.{owner.__name__}")
        if declared := declarations.get(f"{home}.{name}"):
            return Method(declared, value)
    if is_formula(kind, name) and inspect.isroutine(getattr(kind, name, None)):
        # A class method is declared without an owner.
        is_bound = isinstance(inspect.getattr_static(kind, name), staticmethod | classmethod)
        method = f"{public_name(name_of(kind) or '')}.{name}"
        if not is_bound and (declared := declarations.get(method)):
            return Method(declared, value)
        return declarations.get(f"{distribution_of(kind)}.{name}") or Method(name, value)
    if isinstance(value, Record | HostObject):
        return _object_attribute(value, name)
    if is_plain(value):
        found = getattr(value, name)
        return Method(name, value) if inspect.isroutine(found) else found
    if owner_name := name_of(value):
        if isinstance(value, np.ufunc | type) and f"{owner_name}.{name}" in declarations:
            return declarations[f"{owner_name}.{name}"]
        return admit(library_value(owner_name).attribute(name))
    if isinstance(value, Deferred):
        return Method(name, value)
    raise _unsupported(value, name)


def _array_attribute(value: Any, name: str) -> Any:
    declarations = stage().declarations
    if f"attribute.{name}" in declarations:
        return call(f"attribute.{name}", value)
    declared = declarations.get(f"numpy.ndarray.{name}")
    if hasattr(np.ndarray, name) and name not in _UNLIKE_FUNCTIONS:
        declared = declared or declarations.get(f"numpy.{name}")
    if declared:
        return Method(declared, value)
    members = [getattr(kind, name) for kind in (np.ndarray, int, float) if hasattr(kind, name)]
    if not members:
        raise AttributeError(f"{describe(value)} has no attribute {name!r}")
    if not (callable(members[0]) and host_of(value)):
        raise _unsupported(value, name)
    return Method(name, value)


def _object_attribute(value: Record | HostObject, name: str) -> Any:
    kind = value.kind if isinstance(value, Record) else HostValue("type({})", value.host)
    member = inspect.getattr_static(kind_of(value), name, None)
    if isinstance(member, property) and is_written(member.fget) and not name_of(kind_of(value)):
        return stage().dispatch(admit(kind.attribute(name).attribute("fget")), (value,), {})
    binds = isinstance(member, FunctionType) or hasattr(type(member), KERNEL_MARKER)
    if isinstance(value, Record):
        is_method = binds or isinstance(member, staticmethod | classmethod)
        if isinstance(member, functools.cached_property):
            cached = stage().dispatch(admit(kind.attribute(name).attribute("func")), (value,), {})
            value.store(name, cached)
            return cached
        if hasattr(member, "__get__") and not is_method:
            raise _unsupported(value, name)
        found = admit(kind.attribute(name))
        return Method(found, value) if binds else found
    if value.example is datetime.datetime and name == "now":
        stage().host.require("{} is {}", value.host, library_value("datetime.datetime"))
        return stage().declarations["datetime.datetime.now"]
    require_unassigned(value.example, name)
    host = value.host.attribute(name)
    if binds and name not in getattr(value.example, "__dict__", ()):
        # Reached through `__self__`, the object's arrays would look like other inputs.
        stage().host.require("{}.__self__ is {}", host, value.host)
        return Method(admit(host.attribute("__func__")), value)
    return admit(host)


def inherited(kind: HostObject, instance: Any, name: str) -> Method:
    """The method that `super(kind, instance).name` means."""
    own = instance.kind if isinstance(instance, Record) else HostValue("type({})", instance.host)
    found = HostValue("super({}, {})", kind.host, own).attribute(name)
    example = stage().host.example(found)
    if example is object.__init__:
        stage().host.require("{} is object.__init__", found)
        return Method(stage().declarations["sarjit.ignore"], instance)
    static = any(isinstance(vars(c).get(name), staticmethod) for c in kind_of(instance).__mro__)
    if static or not isinstance(example, FunctionType):
        remedy = "Name the base class instead."
        raise CompileError(f"super() only reaches plain methods, which {name!r} is not", remedy)
    return Method(admit(found), instance)


@for_each_type
def set_attribute(target: Any, name: str, value: Any) -> None:
    target = definite(target)
    if isinstance(target, Record) and _holds_plainly(kind_of(target), name):
        target.store(name, value)
    elif isinstance(target, Record) and _has_setter(kind_of(target), name):
        setter = admit(target.kind.attribute(name).attribute("fset"))
        stage().dispatch(setter, (target, value), {})
    elif isinstance(target, Array) and name in ("real", "imag", "flat"):
        attribute(target, name)[...] = value
    elif not isinstance(target, HostObject):
        remedy = "Assign x = x.reshape(...)." if name == "shape" else "Make a new one."
        raise CompileError(
            f"a kernel cannot set the attribute {name!r} of {describe(target)}", remedy
        )
    elif not isinstance(value, Array) or getattr(target.example, name, None) is None:
        begin_changing(target, attribute=True)
    elif attribute(target, name) is not value:
        # Only `p.image += x` gets by, which stores the array that was already there.
        begin_changing(target, attribute=True)


def _has_setter(kind: type, name: str) -> bool:
    member = inspect.getattr_static(kind, name, None)
    is_direct = not isinstance(kind.__setattr__, FunctionType)
    return is_direct and isinstance(member, property) and is_written(member.fset)


def _holds_plainly(kind: type, name: str) -> bool:
    """Whether setting an attribute runs none of the class's own code."""
    has_code = isinstance(kind.__setattr__, FunctionType)
    return not (has_code or issubclass(kind, tuple) or isinstance(getattr(kind, name, 0), property))
