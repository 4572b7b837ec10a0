"""Making instances of a user's classes: NamedTuples, dataclasses and plain ones."""

import collections
import dataclasses
import inspect
from typing import Any

from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.objects import Record, is_written
from sarjit.ast_frontend.protocols import kind_of
from sarjit.ast_frontend.stage import stage


def field_names(kind: HostValue) -> tuple[str, ...]:
    """The fields of a NamedTuple or a dataclass."""
    program = stage().host
    example = program.example(kind)
    if issubclass(example, tuple):
        names: tuple[str, ...] = program.specialise(kind.attribute("_fields"))
        return names
    program.specialise(HostValue("tuple({}.__dataclass_fields__)", kind))
    return tuple(field.name for field in dataclasses.fields(example))


def compared_fields(value: Any, method: str) -> tuple[Any, ...] | None:
    """What stands for a dataclass in a comparison, if `method` was generated for it or a base."""
    kind = next(base for base in kind_of(value).__mro__ if method in vars(base))
    if not dataclasses.is_dataclass(kind) or is_written(vars(kind)[method]):
        return None
    return tuple(attribute(value, each.name) for each in dataclasses.fields(kind) if each.compare)


def instantiate(kind: HostValue, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Record:
    current = stage()
    example = current.host.example(kind)
    if example is collections.Counter:
        remedy = "Use np.bincount, or np.unique with return_counts."
        raise CompileError("a kernel cannot make Counter objects", remedy)
    if is_written(example.__getattribute__):
        raise CompileError("__getattribute__ is not supported", "Use plain attributes.")
    record = Record(kind, {})
    has_fields = hasattr(example, "_fields") or dataclasses.is_dataclass(example)
    if example.__new__ is object.__new__ and example.__init__ is object.__init__:
        if arguments or keywords:
            raise TypeError(f"{example.__name__}() takes no arguments")
        current.host.require("{}.__init__ is object.__init__", kind)
        return record
    if is_written(example.__new__) or not (has_fields or is_written(example.__init__)):
        raise CompileError(f"a kernel cannot make {example.__name__} objects", "Use a dataclass.")
    if is_written(example.__init__):
        current.dispatch(admit(kind.attribute("__init__")), (record, *arguments), keywords)
        return record
    given = inspect.signature(example).bind(*arguments, **keywords).arguments
    for name in field_names(kind):
        if name in given:
            record.store(name, given.pop(name))
        elif record.is_tuple:
            record.store(name, admit(kind.attribute("_field_defaults").item(name)))
        else:
            _fill_default(record, kind.attribute("__dataclass_fields__").item(name), name)
    if current.host.specialise(HostValue("hasattr({}, '__post_init__')", kind)):
        current.dispatch(attribute(record, "__post_init__"), tuple(given.values()), {})
    return record


def _fill_default(record: Record, field: HostValue, name: str) -> None:
    example = stage().host.example(field)
    if example.default is not dataclasses.MISSING:
        record.store(name, admit(field.attribute("default")))
    elif example.default_factory is not dataclasses.MISSING:
        record.store(name, stage().dispatch(admit(field.attribute("default_factory")), (), {}))
