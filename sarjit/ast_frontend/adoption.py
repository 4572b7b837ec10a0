"""Dicts and objects of the caller's that the kernel changes.

Each becomes a container of the kernel's own, and what differs at the end is put back.
"""

import dataclasses
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.host import HostValue, is_plain
from sarjit.ast_frontend.objects import Deferred, DictValue, HostObject, Record, Unread, describe
from sarjit.ast_frontend.scalars import supported
from sarjit.ast_frontend.stage import Restart, stage


@dataclasses.dataclass(frozen=True)
class Adopted:
    host: HostValue
    entries: HostValue  # the dict itself, or the attributes of the object
    container: DictValue
    original: dict[Any, Any]


def begin_changing(value: HostObject, *, attribute: bool = False) -> NoReturn:
    """Start again with this object adopted, or refuse if it cannot be."""
    example, changed = value.example, stage().lessons.changed
    if isinstance(example, np.ndarray):
        supported(example.dtype)  # which is why Python has made it
    if value.host.template.endswith(".__dict__"):  # the object's attributes would not follow
        raise CompileError("a kernel cannot change an object's __dict__", "Use setattr.")
    kind = type(example)
    is_instance = hasattr(example, "__dict__") and not callable(example)
    is_instance = is_instance and kind.__name__ != "module" and not isinstance(example, dict | list)
    suits = is_instance if attribute else kind is dict and is_plain(tuple(example))
    # An object that a property makes afresh would be a new one at each attempt.
    if suits and value.host.key not in changed:
        changed[value.host.key] = example
        raise Restart
    raise CompileError(
        f"a kernel cannot change {describe(value)} that it did not make",
        "Return the new value, or keep it in an array, a dict or an attribute of a plain object.",
    )


def adopted(host: HostValue, admit: Callable[[HostValue], Any]) -> DictValue | None:
    """The container that stands for an object, if the kernel changes that object."""
    current = stage()
    example = current.host.example(host)
    if not any(example is each for each in current.lessons.changed.values()):
        return None
    if known := current.adopted.get(id(example)):
        if host.key != known.host.key:
            current.host.require("{} is {}", host, known.host)
        first: DictValue = known.container
        return first
    if isinstance(example, dict):
        entries, container = host, DictValue({})
    else:
        entries, container = HostValue("vars({})", host), Record(HostValue("type({})", host), {})
    container.birth = 0
    current.adopted[id(example)] = Adopted(host, entries, container, container.value)
    for key in current.host.specialise(HostValue("tuple({})", entries)):
        container.value[key] = Unread(functools.partial(admit, entries.item(key)))
    return container


def require_unassigned(module: Any, name: str) -> None:
    """A module does not show what the kernel has assigned to its globals until the call ends."""
    each = stage().adopted.get(id(vars(module))) if isinstance(module, ModuleType) else None
    if each and each.container.held.get(name, each) is not each.original.get(name, each):
        raise CompileError(
            f"the global {name!r} cannot be read through its module after it is assigned",
            "Return it from a function of that module.",
        )


def host_of_adopted(value: Any) -> HostValue | None:
    return next((each.host for each in stage().adopted.values() if each.container is value), None)


def with_changes(result: Any) -> Any:
    """The result, as a value whose building on the host also makes the changes."""
    current = stage()
    changes = []
    for each in current.adopted.values():
        _guard_identity(each.host)
        final, original = each.container.held, each.original
        new = tuple((k, v) for k, v in final.items() if k not in original or v is not original[k])
        changes.append((HostObject(each.entries), new, tuple(original.keys() - final.keys())))
    return Deferred("after_changes({}, {})", (result, tuple(changes))) if changes else result


def _guard_identity(host: HostValue) -> None:
    """A later call must not reach the object under a name that the kernel took for another."""
    current = stage()
    kind = type(current.host.example(host))
    others = [value.host for value in current.admitted.values() if isinstance(value, HostObject)]
    for other in [*others, *(each.host for each in current.adopted.values())]:
        if other.key != host.key and type(current.host.example(other)) is kind:
            current.host.require("{} is not {}", host, other)
