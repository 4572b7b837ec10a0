"""Sets, whose members are constants of the compiled kernel as the keys of a dict are."""

import functools
import operator
from collections.abc import ItemsView, Set
from typing import Any

from sarjit.ast_frontend.adoption import begin_changing
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.objects import Deferred, DictValue, HostObject
from sarjit.ast_frontend.protocols import dict_key, items, kind_of
from sarjit.lowering.api import call, negate, raw

_RELATIONS = ("eq", "ne", "lt", "le", "gt", "ge")
_OPERATORS = ("or_", "and_", "sub", "xor", *_RELATIONS)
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


def _related(relation: str, left: list[Any], right: list[Any]) -> Any:
    """The items of a dict compare as a set does, but may hold data."""
    if relation == "ne":
        return negate(_related("eq", left, right))
    fewer, more = sorted((left, right), key=len)
    found = (call("operator.contains", tuple(more), item) for item in fewer)
    return getattr(operator, relation)(len(left), len(right)) and call("builtins.all", tuple(found))


def on_sets(name: str, a: Any, b: Any) -> Any:
    fits = is_set(a) and is_set(b) and name in _OPERATORS
    if fits and name in _RELATIONS and any(issubclass(kind_of(v), ItemsView) for v in (a, b)):
        return _related(name, items(a), items(b))
    if fits:
        return _own(getattr(operator, name)(_real(a), _real(b)))
    is_builtin = {kind_of(a), kind_of(b)} & {tuple, list, dict}
    return name == "ne" if is_builtin and name in ("eq", "ne") else NotImplemented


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
raw("builtins.dict_keys.isdisjoint")(functools.partial(_asked, "isdisjoint"))
for _name in ("add", "discard", "remove", "update"):
    raw(f"builtins.set.{_name}")(functools.partial(_changed, _name))
