"""Python's protocols, for every kind of value: truth, iteration and unpacking."""

import contextlib
import enum
from collections import deque
from collections.abc import Mapping, Sequence, ValuesView
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array, Stale
from sarjit.ast_frontend.blends import others_of
from sarjit.ast_frontend.control import branch, for_each_type
from sarjit.ast_frontend.errors import CompileError, NotStatic
from sarjit.ast_frontend.host import HostValue, is_plain
from sarjit.ast_frontend.inputs import LONGEST_UNPACKED, admit, bytes_in
from sarjit.ast_frontend.layouts import Layout
from sarjit.ast_frontend.library import name_of
from sarjit.ast_frontend.objects import (
    Container,
    Deferred,
    DictValue,
    Either,
    Extension,
    HostObject,
    ListValue,
    Maybe,
    Member,
    NamedIterator,
    Record,
    Series,
    Timing,
    ViewValue,
    definite,
    describe,
    is_written,
)
from sarjit.ast_frontend.rows import Rows
from sarjit.ast_frontend.scalars import (
    BOOL,
    Int,
    Number,
    Scalar,
    cast,
    check,
    is_number,
    is_weak,
    sample,
    select,
    weaken,
)
from sarjit.ast_frontend.setup import compose, host_of, remember
from sarjit.ast_frontend.stage import call, stage

# The most items that are taken apart one by one, by unpacking or by a loop that must unroll.
MOST_ITEMS = 4096


def has_method(owner: Any, method: str) -> bool:
    is_object = isinstance(owner, Record | HostObject)
    return is_object and is_written(getattr(kind_of(owner), method, None))


def answer_of(method: str, owner: Any, *others: Any) -> Any:
    """What a method of a user's class gives, or NotImplemented if it has none or declines."""
    if not has_method(owner, method):
        return NotImplemented
    answer = stage().dispatch(call("builtins.getattr", owner, method), others, {})
    declines = (answer.example if isinstance(answer, HostObject) else answer) is NotImplemented
    return NotImplemented if declines else answer


@for_each_type
def truth(value: Any) -> Number:
    """`bool(value)`."""
    if isinstance(value, Maybe):
        return branch(value.present, lambda: truth(value.value), lambda: False)
    value = definite(value)
    if isinstance(value, Timing):
        raise timing_refused()
    if _is_switch(value):
        return bool(value)
    if isinstance(value, Scalar | Array):
        host = value.host
        if isinstance(value, Array):
            message = "the truth value of an array of {0} elements is ambiguous: use any or all"
            check(value.size == 1, ValueError, message, value.size)
            value = value.load((0,) * value.ndim)
        result = weaken(cast(value, BOOL))
        return remember(result, HostValue("bool({})", host)) if host else result
    if isinstance(value, HostObject):
        return stage().host.specialise(HostValue("bool({})", value.host))
    if has_method(value, "__bool__"):
        return truth(answer_of("__bool__", value))
    if has_method(value, "__len__"):
        return truth(call("builtins.len", value))
    if isinstance(value, ListValue | DictValue | Series | ViewValue) and getattr(
        value, "is_tuple", True
    ):
        return iterate(value).count != 0
    return bool(plain(value)) if isinstance(value, Deferred) else bool(value)


def timing_refused() -> CompileError:
    return CompileError(
        "a time from a clock can only be printed or returned, after arithmetic on it",
        "Count iterations instead, or read the clock in the caller.",
    )


def _is_switch(value: Any) -> bool:
    """A bool that the caller passed is a mode. Left to run time, its branch would block fusion."""
    if not isinstance(value, Scalar) or value.dtype != BOOL or value.host is None:
        return False
    return value.host.key in stage().admitted


def plain(value: Any) -> Any:
    """A value as declarations take it: with Python's own lists, tuples, dicts and strings."""
    if isinstance(value, Either) and all(_is_int_member(each) for _, each in value.options):
        return weaken(sum(select(flag, each.example.value, 0) for flag, each in value.options))
    value = definite(value)
    if isinstance(value, Scalar | Array | int):
        return value
    if isinstance(value, tuple | list):
        return type(value)(map(plain, value))
    if isinstance(value, slice):
        return slice(*plain((value.start, value.stop, value.step)))
    if isinstance(value, NamedIterator):
        return plain(value.opened())
    if isinstance(value, Series) and not value.is_iterator and _depends_on_data(value.count):
        value = call("builtins.list", value)
    if isinstance(value, Timing):
        raise timing_refused()
    if isinstance(value, Deferred) and (host := host_of(value)):
        return admit(host)
    if isinstance(value, ListValue) and isinstance(rows := value.contents, Rows):
        if not isinstance(rows.item.container, Layout):
            return _for_list(rows.columns()[0].copy(), rows.item.are_weak)
        if rows.item.container.is_sequence:
            return _for_list(call("numpy.stack", rows.columns(), 1), rows.item.are_weak)
    if isinstance(value, HostObject) and _is_long_list_of_numbers(value):
        return _for_list(_as_array(value).copy(), _holds_weak(value))
    if isinstance(value, HostObject) and is_number(value.example):
        parent = next(kind for kind in (int, float, complex) if isinstance(value.example, kind))
        return admit(HostValue(parent.__name__ + "({})", value.host))
    kind = kind_of(value)
    if issubclass(kind, Mapping):
        return {key: plain(item) for key, item in entries(value).items()}
    if issubclass(kind, tuple | list | deque | Series | ValuesView):
        return (tuple if issubclass(kind, tuple) else list)(map(plain, items(value)))
    return value


def _for_list(array: Array, are_weak: bool | None) -> Array:
    array.lists_weak = are_weak
    return array


def _is_int_member(value: Any) -> bool:
    return isinstance(value, Member) and isinstance(value.example, int)


def _depends_on_data(count: Int) -> bool:
    return isinstance(count, Scalar) and count.host is None


def adopt(value: Any) -> Any:
    """The inverse of `plain`, for what a declaration returns."""
    if type(value) in (tuple, list):
        adopted = tuple(map(adopt, value))
        return ListValue(adopted) if isinstance(value, list) else adopted
    if isinstance(value, dict):
        return DictValue({key: adopt(item) for key, item in value.items()})
    return _for_list(value, None) if isinstance(value, Array) else value


def kind_of(value: Any) -> type:
    """The Python type of a container."""
    if isinstance(value, HostObject):
        return type(value.example)
    if isinstance(value, Record):
        kind: type = stage().host.example(value.kind)
        return kind
    return value.python_type if isinstance(value, Container | ViewValue) else type(value)


def _is_long_list_of_numbers(value: HostObject) -> bool:
    example = value.example
    long = isinstance(example, tuple | list) and len(example) > LONGEST_UNPACKED
    return long and all(map(is_number, example))


def _as_array(value: HostObject) -> Array:
    array: Array = admit(HostValue("np.array({})", value.host))
    return array


def entries(value: Any) -> dict[Any, Any]:
    """The items of a mapping."""
    if isinstance(value, HostObject) and isinstance(value.example, Mapping):
        return {key: entry_of(value, key) for key in _keys(value)}
    if isinstance(value, DictValue) and issubclass(kind_of(value), dict):
        return dict(value.contents)
    raise TypeError(f"{describe(value)} is not a mapping")


def dict_key(key: Any) -> Any:
    """A key as a constant."""
    if isinstance(key := definite(key), Member):
        return key
    if issubclass(kind_of(key), tuple):
        return tuple(map(dict_key, items(key)))
    if isinstance(key := plain(key), Scalar):
        if key.host is None:
            raise NotStatic(
                "a key of a dict or a member of a set cannot depend on array contents",
                "Keep the values in an array that the key indexes, or in a list of pairs.",
            )
        return key.specialise()
    if not is_plain(key):
        message = "the keys of a dict must be strings, numbers, enums or tuples of them"
        raise CompileError(message, "Look the value up in the caller, and pass it in.")
    return key


def exact_key(key: Any, dtype: np.dtype[Any]) -> Any:
    """The number of this dtype that finds a key, if any does. Unlike `==`, a dict never rounds."""
    key = key.example if isinstance(key, Member) else key
    if not is_number(key):
        return None
    key = key.specialise() if isinstance(key, Scalar) else key
    key = key.item() if isinstance(key, np.generic) else key
    with np.errstate(all="ignore"), contextlib.suppress(OverflowError, ValueError):
        number = dtype.type(key if dtype.kind == "c" else key.real)
        return number if number.item() == key else None
    return None


def entry_of(owner: HostObject, key: Any) -> Any:
    """`owner[key]`, for a key that is a constant."""
    host = host_of(key)
    assert host
    return admit(HostValue("{}[{}]", owner.host, host))


def _keys(mapping: HostObject) -> tuple[Any, ...]:
    keys = HostValue("tuple({})", mapping.host)
    if is_plain(tuple(mapping.example)):
        return tuple(stage().host.specialise(keys))
    return tuple(map(dict_key, items(admit(keys))))


def iterator_of(value: Any) -> Any:
    """What the `__iter__` of a user's class gives. Any other value is walked as it is."""
    value = definite(value)
    # The caller's sequences and mappings are read item by item.
    is_custom = isinstance(value, HostObject) and not isinstance(value.example, Sequence | Mapping)
    is_custom = is_custom and not (name_of(kind_of(value)) or isinstance(value.example, type))
    if has_method(value, "__iter__") and (is_custom or isinstance(value, Record)):
        return stage().dispatch(call("builtins.getattr", value, "__iter__"), (), {})
    return value


def iterate(value: Any) -> Series:
    value = iterator_of(value)
    if isinstance(value, NamedIterator):
        value = value.opened()
    if isinstance(value, Series):
        return value
    if isinstance(value, range):
        return Series(len(value), lambda k: value.start + k * value.step)
    if isinstance(value, Array) and value.ndim:
        return Series(value.shape[0], lambda k: _with_host(value.row(k), value, k))
    if isinstance(value, ListValue) and isinstance(value.contents, Rows):
        return _following(value, value.contents.count, rolled=True)
    if isinstance(value, HostObject) and _is_long_list_of_numbers(value):
        return _long_list(value)
    if (data := bytes_in(value)) is not None:
        return Series(data.shape[0], lambda k: weaken(data.row(k)))
    listed = _listed(value)
    rolled = len(listed) > LONGEST_UNPACKED and _are_like_numbers(listed)
    if isinstance(value, ListValue):
        return _following(value, len(listed), rolled)
    if isinstance(value, DictValue | ViewValue):
        return Series(len(listed), lambda k: _entry_now(value, listed, k), rolled=rolled)
    return Series(len(listed), lambda k: pick(listed, k), rolled=rolled)


def _entry_now(owner: DictValue | ViewValue, listed: Sequence[Any], k: Int) -> Any:
    # A store through an alias outdates a dict's values, but the keys alone are walked.
    is_outdated = isinstance(owner, DictValue) and isinstance(owner.value, Stale)
    now = listed if is_outdated else _listed(owner)
    if len(now) != len(listed):
        message = "a dict or a set cannot change its size while a loop walks over it"
        raise CompileError(message, "Walk over a list of it, as in list(d.items()).")
    return pick(now, k)


def _following(owner: ListValue, count: Int, rolled: bool) -> Series:
    """The body of a loop may replace the items that are still to come."""

    def item(k: Int) -> Any:
        contents = owner.contents
        return contents.at(owner, k) if isinstance(contents, Rows) else pick(contents, k)

    series = Series(count, item, rolled=rolled)
    series.lists = (owner,)
    return series


def _are_like_numbers(listed: Sequence[Any]) -> bool:
    return all(map(is_number, listed)) and len({type(sample(item)) for item in listed}) == 1


def _are_like_named_tuples(listed: Sequence[Any]) -> bool:
    are_named = all(isinstance(item, Record) and item.is_tuple for item in listed)
    return are_named and len({item.variety for item in listed}) == 1


def _with_host(item: Any, array: Array, k: Int) -> Any:
    host = compose("{}[{}]", [array, k])
    return remember(item, host) if host else item


def _holds_weak(value: HostObject) -> bool:
    return bool(stage().host.specialise(HostValue("not isinstance({}[0], np.generic)", value.host)))


def _long_list(value: HostObject) -> Series:
    array, weak = _as_array(value), _holds_weak(value)
    return Series(array.shape[0], lambda k: weaken(array.row(k)) if weak else array.row(k))


def _listed(value: Any) -> Sequence[Any]:
    if isinstance(value, tuple | str | bytes):
        return value
    if isinstance(value, Extension) and not hasattr(value, "contents"):
        remedy = "Use plain arrays, tuples or lists here."
        raise CompileError(f"a kernel cannot take {describe(value)} apart", remedy)
    if isinstance(value, ListValue | Extension):
        contents: Sequence[Any] = getattr(value, "contents", ())
        return contents
    if isinstance(value, DictValue) and getattr(value, "is_tuple", True):
        return list(value.contents.values() if isinstance(value, Record) else value.held)
    if isinstance(value, Record) and hasattr(kind_of(value), "__iter__"):
        raise CompileError(f"a kernel cannot iterate over {describe(value)}", "Use a list.")
    if isinstance(value, Deferred):
        raise CompileError(f"a kernel cannot take {describe(value)} apart", "Only print it.")
    if isinstance(value, HostObject):
        if isinstance(value.example, Mapping):
            return _keys(value)
        if isinstance(value.example, set | frozenset | enum.EnumType):
            value = HostObject(HostValue("list({})", value.host))
        if isinstance(value.example, Sequence):
            count = stage().host.specialise(HostValue("len({})", value.host))
            return [admit(value.host.item(k)) for k in range(count)]
        if hasattr(value.example, "__iter__"):
            raise CompileError(f"a kernel cannot iterate over {describe(value)}", "Pass a list.")
    raise TypeError(f"{describe(value)} is not iterable")


def pick(listed: Sequence[Any], k: Int) -> Any:
    """The item at a position in range, which can be a run-time one if the items are alike."""
    if not isinstance(k, Scalar):
        return listed[k]
    if all(type(item) is tuple and len(item) == len(listed[0]) for item in listed):
        return tuple(pick(column, k) for column in zip(*listed, strict=True))
    if _are_like_named_tuples(listed):
        fields = pick([tuple(item.contents.values()) for item in listed], k)
        return listed[0].holding(dict(zip(listed[0].held, fields, strict=True)))
    can_join = any(all(isinstance(item, kind) for item in listed) for kind in (Array, str))
    are_blended = stage().keeps_types and all(map(is_number, listed))
    are_blended = are_blended and (any(map(others_of, listed)) or not _are_like_numbers(listed))
    if k.host is None and (are_blended or (can_join and len(listed) <= LONGEST_UNPACKED)):
        middle = len(listed) // 2
        halves = (lambda: pick(listed[:middle], k), lambda: pick(listed[middle:], k - middle))
        return branch(k < middle, *halves) if middle else listed[0]
    if not _are_like_numbers(listed):
        return listed[k.__index__()]
    chosen = call("numpy.array", list(listed)).load((k,))
    return weaken(chosen) if is_weak(listed[0]) else chosen


def items(value: Any) -> list[Any]:
    """All the items of an iterable, of which there must be a known number."""
    if isinstance(listed := value.contents if isinstance(value, ListValue) else value, tuple):
        return list(listed)
    series = iterate(value)
    count = max(series.count.__index__(), 0)
    if series.rolled and count > MOST_ITEMS:
        raise NotStatic(
            f"this takes {count} items apart one by one, and the limit is {MOST_ITEMS}",
            "Keep them in one array.",
        )
    return [series.item(k) for k in range(count)]
