"""Sets, whose members are constants of the compiled kernel as the keys of a dict are."""

import functools
import operator
from collections.abc import Set
from typing import Any

from sarjit.ast_frontend.adoption import begin_changing
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.expressions import dict_key
from sarjit.ast_frontend.objects import Deferred, DictValue, HostObject
from sarjit.ast_frontend.protocols import items, kind_of
from sarjit.lowering.api import raw

_OPERATORS = ("or_", "and_", "sub", "xor", "eq", "ne", "lt", "le", "gt", "ge")
_QUESTIONS = ("union", "intersection", "difference", "issubset", "issuperset", "isdisjoint", "copy")


class SetValue(DictValue):
    """The keys are the members. Python promises no order for them, and this may have another."""

    def __init__(self, members: set[Any] | frozenset[Any]) -> None:
        super().__init__(dict.fromkeys(members))
        self.python_type = self.variety = type(members)

    def entry(self, key: Any) -> Any:
        raise TypeError("a set is not subscriptable")

    def remade(self) -> Deferred:
        return Deferred(self.python_type.__name__ + "({})", (tuple(self.held),))


class KeysValue(DictValue):
    """A dict's keys keep its order and compare as a set. They leave a kernel as a tuple."""

    python_type: type = type({0: 0}.keys())

    def remade(self) -> Deferred:
        return Deferred("tuple({})", (tuple(self.held),))


def is_set(value: Any) -> bool:
    return issubclass(kind_of(value), Set)


def _member(value: Any) -> Any:
    return _members((value,))[0]


def _members(iterable: Any) -> list[Any]:
    try:
        return list(map(dict_key, items(iterable)))
    except NotStatic:
        message = "the members of a set must not depend on the contents of an array"
        raise NotStatic(message, "Use np.unique, np.isin or a boolean array.") from None


def _real(value: Any) -> Any:
    return (frozenset if kind_of(value) is frozenset else set)(_members(value))


def _own(result: Any) -> Any:
    return SetValue(result) if isinstance(result, set | frozenset) else result


def on_sets(name: str, a: Any, b: Any) -> Any:
    fits = is_set(a) and is_set(b) and name in _OPERATORS
    return _own(getattr(operator, name)(_real(a), _real(b))) if fits else NotImplemented


raw("builtins.dict.keys")(lambda owner: KeysValue(dict.fromkeys(_members(owner))))
raw("builtins.set")(lambda iterable=(), /: SetValue(set(_members(iterable))))
raw("builtins.frozenset")(lambda iterable=(), /: SetValue(frozenset(_members(iterable))))


def _asked(name: str, owner: Any, *others: Any) -> Any:
    return _own(getattr(_real(owner), name)(*map(_members, others)))


def _changed(name: str, owner: Any, *arguments: Any) -> None:
    if isinstance(owner, HostObject):
        begin_changing(owner)
    members = _real(owner)
    getattr(members, name)(*map(_members if name == "update" else _member, arguments))
    owner.replace(dict.fromkeys(members))


for _name in _QUESTIONS:
    raw(f"builtins.set.{_name}")(functools.partial(_asked, _name))
for _name in ("add", "discard", "remove", "update"):
    raw(f"builtins.set.{_name}")(functools.partial(_changed, _name))
