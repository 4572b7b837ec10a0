"""The builtins that ask about objects, copy them and turn them into text."""

import dataclasses
import enum
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.attributes import attribute, set_attribute
from sarjit.ast_frontend.host import HostValue, is_plain, literal
from sarjit.ast_frontend.inputs import Bytes, admit, library_value
from sarjit.ast_frontend.library import name_of
from sarjit.ast_frontend.objects import (
    Deferred,
    DictValue,
    Extension,
    HostObject,
    ListValue,
    Maybe,
    Method,
    Record,
    Series,
    Timing,
    ViewValue,
    definite,
)
from sarjit.ast_frontend.protocols import entries, has_method, items, kind_of, plain
from sarjit.ast_frontend.records import field_names
from sarjit.ast_frontend.scopes import Closure
from sarjit.ast_frontend.setup import call_template, compose, defer
from sarjit.lowering.api import (
    Array,
    CompileError,
    Scalar,
    branch,
    describe,
    is_number,
    raw,
    sample,
    stage,
)

_KNOWN_EXTENSIONS = Closure | Method | Series | ViewValue


def _fields(owner: Any) -> Record:
    """A NamedTuple or a dataclass as one of the kernel's own."""
    if isinstance(owner, Record):
        return Record(owner.kind, owner.contents)
    kind = HostValue("type({})", owner.host)
    return Record(kind, {name: attribute(owner, name) for name in field_names(kind)})


@raw("builtins.tuple._replace", "dataclasses.replace")
def replace(owner: Any, /, **changes: Any) -> Any:
    record = _fields(owner)
    return stage().dispatch(admit(record.kind), (), {**record.contents, **changes})


raw("builtins.tuple._asdict")(lambda owner: DictValue(_fields(owner).contents))


@raw("types.SimpleNamespace")
def namespace(**fields: Any) -> Record:
    return Record(library_value("types.SimpleNamespace"), fields)


def _attributes(value: Any) -> dict[str, Any]:
    if isinstance(value, Record):
        return dict(value.contents)
    return entries(admit(HostValue("vars({})", value.host)))


def _copied(value: Any, inner: Callable[[Any], Any]) -> Any:
    """A new container, of `inner` of each thing that `value` holds."""
    kind = kind_of(value)
    if isinstance(value, Array):
        return value.copy()
    if is_number(value) or is_plain(value) or name_of(value) or issubclass(kind, enum.Enum):
        return value
    if kind is dict:
        return DictValue({key: inner(item) for key, item in entries(value).items()})
    if kind in (tuple, list):
        copies = tuple(map(inner, items(value)))
        return copies if kind is tuple else ListValue(copies)
    hooks = ("__copy__", "__deepcopy__", "__setstate__", "__slots__", "__call__", "__iter__")
    if isinstance(value, Record | HostObject) and set(dir(kind)).isdisjoint(hooks):
        own = value.kind if isinstance(value, Record) else HostValue("type({})", value.host)
        return Record(own, {name: inner(item) for name, item in _attributes(value).items()})
    raise CompileError(f"{describe(value)} cannot be copied in a kernel", "Copy its arrays.")


@raw("copy.copy")
def copy(x: Any) -> Any:
    return _copied(definite(x), lambda item: item)


@raw("copy.deepcopy")
def deepcopy(x: Any) -> Any:
    """An array or object of the caller's that is held twice becomes two."""
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        value = definite(value)
        if id(value) not in copies:
            copies[id(value)] = value, _copied(value, copied)
        return copies[id(value)][1]

    return copied(x)


@raw("dataclasses.asdict")
def asdict(obj: Any) -> Any:
    def has_fields(value: Any) -> bool:
        return isinstance(value, Record | HostObject) and dataclasses.is_dataclass(kind_of(value))

    def converted(value: Any) -> Any:
        if has_fields(value := definite(value)):
            names = field_names(_fields(value).kind)
            return DictValue({name: converted(attribute(value, name)) for name in names})
        is_container = kind_of(value) in (dict, list, tuple)
        return _copied(value, converted) if is_container else deepcopy(value)

    if not has_fields(definite(obj)):
        raise TypeError("asdict() should be called on dataclass instances")
    return converted(obj)


def _type_of(value: Any) -> Any:
    value = definite(value)
    if isinstance(value, HostObject):
        return admit(HostValue("type({})", value.host))
    if isinstance(value, Record):
        return admit(value.kind)
    if isinstance(value, Scalar):
        return type(sample(value))
    if isinstance(value, Series) and value.exported:
        return list
    if isinstance(value, Bytes):
        return bytes
    if isinstance(value, Timing | Extension) and not isinstance(value, _KNOWN_EXTENSIONS):
        remedy = "Pass a flag that says what it is."
        raise CompileError(f"the type of {describe(value)} cannot be asked in a kernel", remedy)
    return {Array: np.ndarray, Deferred: str}.get(type(value), kind_of(value))


raw("builtins.type")(lambda value, /: _type_of(value))


@raw("builtins.isinstance")
def isinstance_(value: Any, kinds: Any, /) -> Any:
    if isinstance(value, Maybe):
        return branch(
            value.present, lambda: isinstance_(value.value, kinds), lambda: isinstance_(None, kinds)
        )
    if value is None:
        host = compose("isinstance(None, {})", [kinds])
    else:
        host = compose("issubclass({}, {})", [_type_of(value), kinds])
    return host is not None and stage().host.specialise(host)


@raw("builtins.hasattr")
def hasattr_(value: Any, name: str, /) -> Any:
    value = definite(value)
    if isinstance(value, HostObject):
        return stage().host.specialise(
            HostValue("hasattr({}, {})", value.host, HostValue(literal(name)))
        )
    if isinstance(value, Record):
        is_found = name in value.held or hasattr(kind_of(value), name)
        if not (is_found or name.startswith("__")) and has_method(value, "__getattr__"):
            raise CompileError("__getattr__ is not supported", "Use plain attributes.")
        return is_found
    return any(name in vars(owner) for owner in _type_of(value).__mro__)


@raw("builtins.getattr")
def getattr_(value: Any, name: Any, /, *default: Any) -> Any:
    name = plain(name)
    return default[0] if default and not hasattr_(value, name) else attribute(value, name)


@raw("builtins.setattr")
def setattr_(owner: Any, name: Any, value: Any, /) -> None:
    set_attribute(owner, plain(name), value)


@raw("builtins.callable")
def callable_(value: Any, /) -> Any:
    if isinstance(value := definite(value), Extension):
        return isinstance(value, Closure | Method) or callable(value)
    return hasattr_(value, "__call__")


def _text(name: str, *arguments: Any) -> Any:
    return defer(name + call_template(len(arguments), {}), *arguments)


for _name in ("str", "repr", "format"):
    raw(f"builtins.{_name}")(functools.partial(_text, _name))
