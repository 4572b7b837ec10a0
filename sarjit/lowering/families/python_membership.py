"""Python's `is` and `in`, and the keys that a set or a dict takes for the same."""

import enum
import functools
import numbers
import operator
from collections.abc import ItemsView, Mapping, Set
from typing import Any

from sarjit.ast_frontend.host import HostValue, is_plain, literal
from sarjit.ast_frontend.objects import (
    Either,
    HostObject,
    ListValue,
    Maybe,
    Record,
    definite,
)
from sarjit.ast_frontend.protocols import (
    answer_of,
    exact_key,
    has_method,
    items,
    iterate,
    kind_of,
    truth,
)
from sarjit.ast_frontend.rows import Rows
from sarjit.lowering.api import (
    BOOL,
    Array,
    CompileError,
    Number,
    Scalar,
    branch,
    call,
    declare,
    fold,
    is_number,
    negate,
    stage,
    weaken,
)


@declare("operator.is_", raw=True, spelling="")
def is_(a: Any, b: Any) -> Any:
    if isinstance(b, Maybe | Scalar):
        a, b = b, a
    if isinstance(a, Maybe) and b is None:
        return negate(a.present)
    a, b = definite(a), definite(b)
    if isinstance(a, Scalar) and (type(b) is bool or isinstance(b, Scalar)):
        if isinstance(b, Scalar):
            raise CompileError("numbers have no identity in a kernel", "Compare them with ==.")
        return a.weak and a.dtype == BOOL and a == b
    hosts = [_identity(a), _identity(b)]
    if hosts[0] and hosts[1]:
        return stage().host.specialise(HostValue("{} is {}", hosts[0], hosts[1]))
    return a is b


def _identity(value: Any) -> HostValue | None:
    if isinstance(value, HostObject):
        return value.host
    return next((source.host for source in stage().inputs if source.array is value), None)


@declare("operator.is_not", raw=True, spelling="")
def is_not(a: Any, b: Any) -> Any:
    return negate(is_(a, b))


@declare("operator.contains", folds=True, raw=True, spelling="{1} in {0}")
def contains(container: Any, item: Any) -> Any:
    container = definite(container)
    if isinstance(container, HostObject) and is_plain(item):
        return stage().host.specialise(
            HostValue("{} in {}", HostValue(literal(item)), container.host)
        )
    if isinstance(container, Array):
        return weaken(call("numpy.any", container == item))
    if isinstance(container, range) and is_number(item):
        ends = sorted((container.start, container[-1])) if container else (1, 0)
        on_grid = (item - container.start) % container.step == 0
        return weaken((item >= ends[0]) & (item <= ends[1]) & on_grid)
    if isinstance(container, ListValue) and isinstance(container.contents, Rows):
        series = iterate(container)
        return fold(series.count, False, lambda k, found: found | matches(series.item(k), item))
    kind = kind_of(container)
    # The caller's mappings and sets are read key by key.
    is_custom = isinstance(container, Record) or not issubclass(kind, Mapping | Set | enum.EnumType)
    if is_custom and has_method(container, "__contains__"):
        return truth(answer_of("__contains__", container, item))
    is_entry = issubclass(kind, ItemsView) and not is_number(item)
    if issubclass(kind, Mapping | Set) and not is_entry:
        return has_key(items(container), item)
    found: Number = False
    for member in items(container):
        found = found | matches(member, item)
    return found


@declare("sarjit.has_key", raw=True, spelling="")
def has_key(keys: Any, item: Any) -> Any:
    """`item in set(keys)`, where a key may be data."""
    if isinstance(item, Array | ListValue):
        name = "numpy.ndarray" if isinstance(item, Array) else kind_of(item).__name__
        raise TypeError(f"unhashable type: {name!r}")
    found: Number = False
    for key in keys:
        found = found | _is_key(key, item)
    return found


def _is_key(key: Any, item: Any) -> Number:
    """`==`, but for what hashes apart: numbers that agree once rounded, or a dtype and its name."""
    if isinstance(item, Maybe) and item.absent is None:
        return branch(item.present, lambda: _is_key(key, item.value), lambda: _is_key(key, None))
    if isinstance(item, Either):
        found = (flag & _is_key(key, each) for flag, each in item.options)
        return functools.reduce(operator.or_, found)
    if isinstance(key, tuple) and isinstance(item, tuple):
        parts = map(_is_key, key, item)
        return len(key) == len(item) and functools.reduce(operator.and_, parts, True)
    if all(is_plain(each) or isinstance(each, type) for each in (key, item)):
        return item in {key}
    if isinstance(key, Scalar) and isinstance(item, Scalar):
        return matches(key, item) & matches(weaken(key), weaken(item))
    data, other = (key, item) if isinstance(key, Scalar) else (item, key)
    is_other_number = type(other) is HostObject and isinstance(other.example, numbers.Number)
    if isinstance(data, Scalar) and not (isinstance(other, Maybe | Either) or is_other_number):
        exact = exact_key(other, data.dtype)
        return exact is not None and matches(exact, data)
    return matches(key, item)


def matches(member: Any, item: Any) -> Number:
    return truth(call("operator.eq", member, item))
