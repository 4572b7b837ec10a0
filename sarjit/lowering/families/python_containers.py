"""Subscripts, and the builtins and methods that work on tuples, lists and dicts."""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping
from types import NoneType
from typing import Any

from sarjit.ast_frontend.adoption import begin_changing
from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.blends import REMEDY, others_of
from sarjit.ast_frontend.control import loop
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.inputs import LONGEST_UNPACKED, Bytes, admit, constant_bytes
from sarjit.ast_frontend.library import name_of
from sarjit.ast_frontend.objects import (
    Deferred,
    DictValue,
    HostObject,
    ListValue,
    NamedIterator,
    Record,
    Series,
    ViewValue,
    definite,
)
from sarjit.ast_frontend.protocols import (
    answer_of,
    dict_key,
    entries,
    entry_of,
    exact_key,
    has_method,
    items,
    iterate,
    kind_of,
    plain,
)
from sarjit.ast_frontend.rows import Growing, Item, Rows
from sarjit.ast_frontend.setup import host_of
from sarjit.ast_frontend.stage import Restart
from sarjit.lowering.api import (
    Array,
    CompileError,
    Scalar,
    as_array,
    branch,
    call,
    check,
    declare,
    describe,
    integer,
    is_number,
    is_weak,
    raw,
    sample,
    select,
    stage,
    weaken,
)
from sarjit.lowering.families.indexing import Selection, sliced

# A store to a list whose numbers keep their own types costs a choice for each item.
MOST_UNLIKE_ITEMS = 64

_SUBSCRIPTED = ("numpy.r_", "numpy.c_", "numpy.s_", "numpy.mgrid", "numpy.ogrid")


def _is_mapping(value: Any) -> bool:
    return issubclass(kind_of(value), Mapping)


def _position(key: Any, count: Any) -> Any:
    k = integer(key)
    check((k >= -count) & (k < count), IndexError, "index {0} is out of range", k)
    return k % count if isinstance(k, Scalar) and k.host else select(k < 0, k + count, k)


def _constant_slice(key: slice) -> slice:
    return slice(
        *(None if end is None else operator.index(end) for end in (key.start, key.stop, key.step))
    )


def _subscript(key: Any) -> Any:
    if isinstance(key, ListValue) and key.python_type is tuple:
        message = "a tuple whose length data decides cannot index an array"
        raise CompileError(message, "Make a list of it, to pick along one axis.")
    return plain(key)


@declare("operator.getitem", raw=True, folds=True, spelling="{}[{}]")
def getitem(owner: Any, key: Any) -> Any:
    owner, key = definite(owner), constant_bytes(definite(key))
    if isinstance(owner, Array) or (is_number(owner) and not is_weak(owner)):
        return Selection.of(as_array(owner), _subscript(key)).read()
    if (found := _looked_up(owner, key)) is not None:
        return found
    if isinstance(owner, Record) and owner.is_keyed:
        return owner.entry(dict_key(key))
    if isinstance(key, slice) and isinstance(owner, HostObject) and kind_of(owner) is bytes:
        owner = Bytes(call("sarjit.bytes_of", owner), owner.host)
    if isinstance(key, slice) and isinstance(owner, Bytes):
        return owner.sliced(plain(key), host_of(key))
    is_sequence = issubclass(kind_of(owner), tuple | list | bytes)
    if isinstance(owner, HostObject | Record) and not is_sequence:
        is_helper = has_method(owner, "__getitem__")
        if isinstance(owner, Record) or (is_helper and not _is_mapping(owner)):
            return stage().dispatch(attribute(owner, "__getitem__"), (key,), {})
        return entry_of(owner, dict_key(key))
    if isinstance(owner, DictValue) and not isinstance(owner, Record):
        return owner.entry(dict_key(key))
    if (name := name_of(owner)) in _SUBSCRIPTED:
        return call(name, key)
    if is_number(owner) or owner is None or isinstance(owner, ViewValue):
        raise TypeError(f"{describe(owner)} is not subscriptable")
    if isinstance(key, slice):
        if isinstance(owner, ListValue) and isinstance(owner.contents, Rows):
            rows = owner.contents
            first, step, count = sliced(key, rows.count)
            return list_(Series(count, lambda k: rows.at(owner, first + k * step)))
        if isinstance(owner, Series) and isinstance(owner.count, Scalar) and owner.exported:
            first, step, count = sliced(key, owner.count)
            part = Series(count, lambda k: owner.item(first + k * step))
            part.exported = Deferred("{}[{}]", (owner, key))
            return part
        chosen = tuple(items(owner)[_constant_slice(key)])
        return ListValue(chosen) if issubclass(kind_of(owner), list) else chosen
    if isinstance(owner, HostObject) and type(key) is int:
        return admit(owner.host.item(key))
    series = iterate(owner)
    return series.item(_position(key, series.count))


def _looked_up(owner: Any, key: Any, *default: Any) -> Any:
    """The entry of a dict for a key from data, if the entries are alike. Otherwise None."""
    if not (isinstance(key, Scalar) and key.host is None and kind_of(owner) is dict):
        return None
    held = ((exact_key(k, key.dtype), value) for k, value in entries(owner).items())
    table = {k: value for k, value in held if k is not None}
    values = [*table.values(), *default]
    if len({type(sample(v)) if is_number(v) else kind_of(v) for v in values} - {NoneType}) != 1:
        return None
    position = len(table)
    for k, each in enumerate(table):
        position = select(call("operator.eq", key, each), k, position)
    if not default:
        check(position < len(table), KeyError, "the key is not in the dict")

    def among(start: int, stop: int) -> Any:
        if (middle := (start + stop) // 2) == start:
            return values[start]
        return branch(position < middle, lambda: among(start, middle), lambda: among(middle, stop))

    return among(0, len(values))


raw("builtins.slice")(lambda *ends: slice(*ends))


@raw("operator.setitem")
def setitem(owner: Any, key: Any, value: Any) -> None:
    owner = definite(owner)
    if isinstance(owner, Array):
        is_mask = isinstance(key, Array) and key.dtype == bool and key.ndim == owner.ndim
        if is_mask and not is_number(value) and as_array(plain(value)).ndim > 1:
            raise TypeError("what is stored through a mask of all axes must have at most one axis")
        Selection.of(owner, _subscript(key)).write(plain(value))
    elif isinstance(owner, HostObject):
        # `p["image"] += x` stores the array that was already there.
        if not isinstance(value, Array) or not _has(owner, key) or getitem(owner, key) is not value:
            begin_changing(owner)
    elif isinstance(owner, ListValue) and is_number(key) and _is_run_time(owner, key):
        _store_in_rows(owner, key, value)
    elif isinstance(owner, ListValue):
        with edited(owner) as contents:
            if isinstance(key, slice):
                key, value = _constant_slice(key), items(value)
            contents[key] = value
    elif _is_mapping(owner):
        owner.store(dict_key(key), value)
    elif isinstance(owner, Record) and hasattr(kind_of(owner), "__setitem__"):
        stage().dispatch(attribute(owner, "__setitem__"), (key, value), {})
    else:
        raise TypeError(f"{describe(owner)} does not support item assignment")


def _is_run_time(owner: ListValue, key: Any) -> bool:
    return isinstance(owner.contents, Rows) or (isinstance(key, Scalar) and key.host is None)


def _store_in_rows(owner: ListValue, key: Any, value: Any) -> None:
    if stage().keeps_types and is_number(value) and _store_apart(owner, key, value):
        return
    rows = _as_rows(owner, value)
    owner.replace(rows.replaced(owner, _position(key, rows.count), value))


def _as_rows(owner: ListValue, *coming: Any) -> Any:
    if not isinstance(owner.contents, Rows):
        check(len(owner.contents) > 0, IndexError, "the list is empty")
        item = Item.common([*owner.contents, *coming])
        if not (growing := Growing(owner, item, capacity=len(owner.contents))).make_room():
            raise growing
    return owner.contents


def _store_apart(owner: ListValue, key: Any, value: Any) -> bool:
    """Rows have one type. Where a number must keep its own, each item is a choice instead."""
    lessons, rows = stage().lessons, owner.contents
    held = [rows.at(owner, 0)] if isinstance(rows, Rows) else rows
    is_narrowed = is_weak(value) and any(is_number(each) and not is_weak(each) for each in held)
    is_unlike = is_narrowed or any(map(others_of, (value, *held)))
    if is_unlike and not lessons.unlike_items:
        lessons.unlike_items = True
        raise Restart
    if isinstance(rows, Rows) or len(rows) > MOST_UNLIKE_ITEMS:
        if is_unlike:
            raise CompileError("data decides the types of the numbers in this long list", REMEDY)
        return False
    if lessons.unlike_items:
        place = _position(key, len(rows))

        def stored(k: int) -> Any:
            return branch(place == k, lambda: value, lambda: rows[k])

        owner.replace(tuple(map(stored, range(len(rows)))))
    return lessons.unlike_items


def _has(owner: HostObject, key: Any) -> bool:
    return not _is_mapping(owner) or call("operator.contains", owner, dict_key(key))


@raw("sarjit.update_item")
def update_item(owner: Any, key: Any, update: Callable[[Any], Any]) -> None:
    """`owner[key] += value` and its kin."""
    owner = definite(owner)
    if not isinstance(owner, Array):
        return setitem(owner, key, update(getitem(owner, key)))
    selection = Selection.of(owner, plain(key))
    new = update(selection.read())
    if new is not selection.view:
        selection.write(plain(new))


@contextlib.contextmanager
def edited(owner: Any) -> Iterator[list[Any]]:
    """The items of a list as a Python list, which replaces them afterwards."""
    if isinstance(owner, HostObject):
        begin_changing(owner)
    contents = items(owner)
    yield contents
    owner.replace(tuple(contents))


@raw("builtins.list.append")
def append(owner: Any, item: Any, /) -> None:
    if isinstance(owner, HostObject):
        begin_changing(owner)
    rows = owner.contents
    if isinstance(rows, Rows):
        full = rows.first + rows.count >= rows.capacity
        if isinstance(full, Scalar) and not isinstance(rows.capacity, Scalar):
            raise Growing(owner, rows.item)
        rows = branch(full, lambda: owner.contents.grown(), lambda: rows)
    owner.replace(rows.appended(owner, item) if isinstance(rows, Rows) else (*rows, item))


@raw("builtins.list.extend")
def extend(owner: Any, iterable: Any, /) -> None:
    series = iterate(iterable)
    if series.rolled and (isinstance(series.count, Scalar) or series.count > LONGEST_UNPACKED):
        loop(series.count, lambda k: append(owner, series.item(k)))
    else:
        for item in items(series):
            append(owner, item)


def _pop_from_rows(owner: ListValue, index: Any = -1) -> Any:
    rows = _as_rows(owner)
    k = _position(index, rows.count)
    item = rows.at(owner, k)
    owner.replace(rows.without(k))
    # Made anew, so that it does not count as a part of the list that has just changed.
    return ListValue(item.value) if isinstance(item, ListValue) else item


def _list_method(name: str, owner: Any, *arguments: Any) -> Any:
    if name == "pop" and isinstance(owner, ListValue) and _is_run_time(owner, (*arguments, 0)[0]):
        return _pop_from_rows(owner, *arguments)
    with edited(owner) as contents:
        return getattr(contents, name)(*arguments)


for _name in ("insert", "pop", "reverse", "clear"):
    raw(f"builtins.list.{_name}")(functools.partial(_list_method, _name))


@raw("builtins.next")
def next_(iterator: Any, /, *default: Any) -> Any:
    """Of a generator expression, `iter`, `map` or `filter`."""
    if type(iterator := definite(iterator)) is NamedIterator:
        iterator = iterator.opened(uses_up=False)
    if not isinstance(iterator, ListValue):
        raise CompileError(f"next of {describe(iterator)} is not supported", "Use a for loop.")
    has_more = len_(iterator) > 0
    if default:
        return branch(has_more, lambda: _list_method("pop", iterator, 0), lambda: default[0])
    check(has_more, StopIteration, "")
    return _list_method("pop", iterator, 0)


@raw("builtins.list", "builtins.list.copy")
def list_(iterable: Any = (), /) -> Any:
    if isinstance(iterable, ListValue):
        return ListValue(iterable.contents)
    result = ListValue(())
    extend(result, iterable)
    return result


@raw("builtins.tuple")
def tuple_(iterable: Any = (), /) -> Any:
    return tuple(items(iterable))


@raw("numpy.ndarray.tolist")
def tolist(a: Any) -> Any:
    a = as_array(a)
    return list_(Series(a.shape[0], lambda k: tolist(a.row(k)))) if a.ndim else weaken(a.load(()))


@declare("builtins.list.index", "builtins.tuple.index", composed=True, spelling="")
def index(owner: Any, value: Any, /) -> Any:
    for position, item in enumerate(owner):
        if item == value:
            return position
    raise ValueError("the value is not in the sequence")


@declare("builtins.list.count", "builtins.tuple.count", composed=True, spelling="")
def count(owner: Any, value: Any, /) -> Any:
    return sum([1 if item == value else 0 for item in owner])


@declare("builtins.list.remove", composed=True, spelling="")
def remove(owner: Any, value: Any, /) -> None:
    owner.pop(owner.index(value))


@declare("builtins.list.sort", composed=True, spelling="")
def sort(owner: Any, /, *, key: Any = None, reverse: Any = False) -> None:
    replace_contents(owner, sorted(owner, key=key, reverse=reverse))


@raw("sarjit.replace_contents")
def replace_contents(owner: Any, other: Any) -> None:
    if isinstance(owner, HostObject):
        begin_changing(owner)
    owner.replace(list_(other).contents)


@raw("builtins.len")
def len_(value: Any, /) -> Any:
    value = definite(value)
    if isinstance(value, HostObject):
        return stage().host.specialise(HostValue("len({})", value.host))
    if has_method(value, "__len__"):
        count = integer(answer_of("__len__", value))
        check(count >= 0, ValueError, "__len__() should return >= 0")
        return count
    return iterate(value).count


@raw("builtins.dict")
def dict_(source: Any = (), /, **keywords: Any) -> Any:
    pairs = entries(source).items() if _is_mapping(source) else map(items, items(source))
    return DictValue({**{dict_key(key): value for key, value in pairs}, **keywords})


@raw("builtins.dict.copy")
def copy_of_dict(owner: Any) -> Any:
    return owner.holding(owner.contents) if isinstance(owner, DictValue) else dict_(owner)


@raw("builtins.dict.fromkeys")
def fromkeys(iterable: Any, value: Any = None, /) -> Any:
    return DictValue(dict.fromkeys(map(dict_key, items(iterable)), value))


raw("builtins.dict.keys")(lambda owner: ViewValue(owner, "keys", items))
raw("builtins.dict.values")(lambda owner: ViewValue(owner, "values", lambda d: entries(d).values()))
raw("builtins.dict.items")(lambda owner: ViewValue(owner, "items", lambda d: entries(d).items()))


@raw("builtins.dict.get")
def get(owner: Any, key: Any, default: Any = None, /) -> Any:
    if (found := _looked_up(owner, key, default)) is not None:
        return found
    key = dict_key(key)
    return getitem(owner, key) if call("operator.contains", owner, key) else default


def _dict_method(name: str, owner: Any, *arguments: Any, **keywords: Any) -> Any:
    if isinstance(owner, HostObject):
        begin_changing(owner)
    contents = entries(owner)
    if name == "update":
        result = contents.update(dict_(*arguments, **keywords).value)
    else:
        result = getattr(contents, name)(dict_key(arguments[0]), *arguments[1:])
    owner.replace(contents)
    return result


for _name in ("update", "pop", "setdefault"):
    raw(f"builtins.dict.{_name}")(functools.partial(_dict_method, _name))
