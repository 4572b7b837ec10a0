"""The builtins that make and consume iterables."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sarjit.ast_frontend.generators import Generator
from sarjit.ast_frontend.loops import SHORT_LOOP
from sarjit.ast_frontend.objects import (
    Deferred,
    DictValue,
    ListValue,
    NamedIterator,
    Series,
    definite,
)
from sarjit.ast_frontend.protocols import (
    answer_of,
    has_method,
    items,
    iterate,
    iterator_of,
    kind_of,
    plain,
    truth,
)
from sarjit.ast_frontend.records import compared_fields
from sarjit.ast_frontend.rows import Growing, Item, Rows
from sarjit.ast_frontend.shapes import unravel
from sarjit.ast_frontend.state import ANY
from sarjit.lowering.api import (
    Array,
    CompileError,
    Int,
    Scalar,
    assume,
    bounds,
    branch,
    call,
    check,
    declare,
    fix_if_short,
    fold,
    integer,
    is_static,
    raw,
    result_type,
    shape_of,
    stage,
    weaken,
)
from sarjit.lowering.arithmetic import terms
from sarjit.lowering.overflow import GREATEST, check_total, count_steps


@raw("builtins.range", "numba.prange")
def range_(*limits: Any) -> Any:
    values = [integer(plain(limit)) for limit in limits]
    if is_static(values) or not 1 <= len(values) <= 3:
        return range(*values)
    start, stop, step = (0, values[0], 1) if len(values) == 1 else (*values, 1)[:3]
    if isinstance(step, Scalar):
        fix_if_short(step.node)
    # A short count down from a global, as along a delay line, is part of the code.
    is_global = isinstance(start, Scalar) and start.host and not start.host.from_argument
    if is_global and is_static([stop, step]) and step < 0 and 0 < start <= SHORT_LOOP:
        return range(start, stop, step)
    # In `range(-w, w + 1)` and `range(w, n - w)`, `w` is the shape of a window.
    first, last = terms(start), terms(stop)
    stage().pin(*(n.host for n in first if n and n.host and first[n] * last.get(n, 0) < 0))
    check(step != 0, ValueError, "range() arg 3 must not be zero")
    count = branch(
        step > 0,
        lambda: count_steps(start, stop, step),
        lambda: count_steps(stop, start, -call("builtins.max", step, -GREATEST)),
    )

    def item(k: Int) -> Int:
        value = start + k * step
        if isinstance(k, Scalar) and isinstance(stop, Scalar) and is_static([start]):
            stage().range_stops[k.node] = stop.node
        if bounds(step)[0] > 0:
            assume(value, bounds(start)[0], bounds(stop)[1] - 1)
        if bounds(step)[1] < 0:
            assume(value, bounds(stop)[0] + 1, bounds(start)[1])
        return value

    return Series(assume(count, 0, bounds(count)[1]), item)


def _iterator(count: Int, item: Callable[[Int], Any], *sources: Series) -> Series:
    series = Series(count, item, rolled=all(source.rolled for source in sources))
    series.is_iterator = True
    return series


def _in_step(count: Int, item: Callable[[Int], Any], *sources: Series) -> Series:
    """An iterator that ends when one of its sources does."""
    series = _iterator(count, item, *sources)
    series.lists = tuple(each for source in sources for each in source.lists)
    return series


@raw("builtins.enumerate")
def enumerate_(iterable: Any, start: Any = 0) -> Any:
    if isinstance(iterable := iterator_of(iterable), Generator):
        return call("sarjit.numbered", iterable, integer(start))
    series = iterate(iterable)
    numbered = functools.partial(call, "operator.add", integer(start))
    return _in_step(series.count, lambda k: (numbered(k), series.item(k)), series)


@raw("builtins.zip")
def zip_(*iterables: Any, strict: Any = False) -> Any:
    iterables = tuple(map(iterator_of, iterables))
    place = next((k for k, each in enumerate(iterables) if isinstance(each, Generator)), None)
    if place is None or strict is not False:
        return _zip(*iterables, strict=strict)
    before, after = _rows_of(iterables[:place]), _rows_of(iterables[place + 1 :])
    return call("sarjit.zipped", before, iterables[place], after)


def _rows_of(iterables: tuple[Any, ...]) -> Series | None:
    """Their `zip`, as a sequence."""
    zipped = _zip(*iterables)
    return Series(zipped.count, zipped.item) if iterables else None


class _Column(ListValue):
    """A tuple whose length data decides."""

    python_type = tuple

    def remade(self) -> Deferred:
        return Deferred("tuple({})", (ListValue(self.contents),))


@raw("sarjit.unzip")
def unzip(iterable: Any, /, *, strict: Any = False) -> Any:
    """`zip(*iterable)`, for which data may decide how many tuples there are."""
    iterable = definite(iterable)
    rows: Any = iterable.contents if isinstance(iterable, ListValue) else None
    is_dynamic = isinstance(rows, Rows) and isinstance(rows.count, Scalar) and not rows.count.host
    is_flat = is_dynamic and getattr(rows.item.container, "is_sequence", False)
    if not is_flat or any(field.shape for field in rows.item.fields):
        return zip_(*items(iterable), strict=strict)
    check(rows.count > 0, ValueError, "in a kernel, zip(*items) needs at least one item")
    pairs = zip(rows.item.fields, rows.tensors, strict=True)
    columns = (
        replace(rows, item=Item((field,), None), tensors=(tensor,)) for field, tensor in pairs
    )
    return tuple(_Column(column) for column in columns)


def _zip(*iterables: Any, strict: Any = False) -> Series:
    iterators = [each for each in iterables if isinstance(each, ListValue | Series)]
    if any(each.is_iterator and iterators.count(each) > 1 for each in iterators):
        message = "zip cannot take turns on one iterator"
        raise CompileError(message, "Zip slices that have a step, or reshape.")
    sources = [iterate(iterable) for iterable in iterables]
    counts = [source.count for source in sources] or [0]
    for count in counts if strict else ():
        check(count == counts[0], ValueError, "zip() arguments have different lengths")
    shortest = call("builtins.min", tuple(counts))
    return _in_step(shortest, lambda k: tuple(s.item(k) for s in sources), *sources)


@raw("builtins.reversed")
def reversed_(sequence: Any, /) -> Any:
    sequence = definite(sequence)
    if has_method(sequence, "__reversed__") and not issubclass(kind_of(sequence), Sequence):
        return answer_of("__reversed__", sequence)
    series = iterate(sequence)
    return _iterator(series.count, lambda k: series.item(series.count - 1 - k), series)


@declare("builtins.map", composed=True, spelling="")
def map_(function: Any, /, *iterables: Any) -> Any:
    return (function(*each) for each in zip(*iterables, strict=False))


@declare("builtins.filter", composed=True, spelling="")
def filter_(function: Any, iterable: Any, /) -> Any:
    return (each for each in iterable if (each if function is None else function(each)))


@raw("sarjit.pickable")
def _pickable(listed: Any, order: Any) -> Any:
    """Data can choose among dicts and objects only once they are rows."""
    held = listed.contents
    if order.host is None and isinstance(held, tuple) and held and isinstance(held[0], DictValue):
        Growing(listed, Item.common(held), capacity=len(held)).make_room()
    return listed


@raw("sarjit.rank")
def _rank(value: Any) -> Any:
    return compared_fields(value, "__lt__") or value


@declare("builtins.sorted", composed=True, folds=True)
def sorted_(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    listed = list(iterable)
    ranks = [_rank(item if key is None else key(item)) for item in listed]
    table = np.array(ranks)
    # Tuples are ordered by their last field, and then stably by each earlier one.
    columns: Any = (table if table.ndim > 1 else table[:, None]).T
    if table.ndim > 1 and table.dtype.kind == "f":  # which would round a large integer
        columns = [np.array([rank[k] for rank in ranks]) for k in range(table.shape[1])]
    order = np.arange(len(listed))[:: -1 if reverse else 1]
    for column in columns[::-1]:
        order = order[np.argsort(column[order], kind="stable")]
    listed = _pickable(listed, order)
    return [listed[k] for k in (order[::-1] if reverse else order)]


@raw("itertools.pairwise")
def pairwise(iterable: Any, /) -> Series:
    series = iterate(iterable)
    count = call("builtins.max", series.count - 1, 0)
    return _in_step(count, lambda k: (series.item(k), series.item(k + 1)), series)


raw("itertools.chain")(lambda *iterables: tuple(itertools.chain(*map(items, iterables))))


def _selections(name: str, iterable: Any, r: Any = None) -> Any:
    return tuple(getattr(itertools, name)(items(iterable), r))


for _name in ("combinations", "combinations_with_replacement", "permutations"):
    raw(f"itertools.{_name}")(functools.partial(_selections, _name))


@raw("builtins.iter")
def iter_(iterable: Any, /) -> Any:
    return NamedIterator(call("builtins.list", iterable))


@raw("itertools.product")
def product(*iterables: Any, repeat: int = 1) -> Series:
    sources = [iterate(iterable) for iterable in iterables] * repeat
    counts = tuple(source.count for source in sources)

    def item(k: Int) -> Any:
        return tuple(source.item(i) for source, i in zip(sources, unravel(k, counts), strict=True))

    return _iterator(math.prod(counts), item, *sources)


@raw("numpy.ndindex")
def ndindex(*shape: Any) -> Series:
    return product(*map(range_, shape_of(plain(shape[0] if len(shape) == 1 else shape))))


@raw("numpy.ndenumerate")
def ndenumerate(arr: Array) -> Series:
    indices = ndindex(arr.shape)
    return _iterator(indices.count, lambda k: (indices.item(k), arr.load(indices.item(k))), indices)


@raw("functools.reduce")
def reduce(function: Any, iterable: Any, /, *initial: Any) -> Any:
    return _combined(
        iterate(iterable), lambda a, b: stage().dispatch(function, (a, b), {}), *initial
    )


@declare("functools.partial", composed=True, spelling="")
def partial(function: Any, /, *first: Any, **named: Any) -> Any:
    return lambda *arguments, **keywords: function(*first, *arguments, **{**named, **keywords})


@declare("operator.itemgetter", composed=True, spelling="")
def itemgetter(first: Any, /, *rest: Any) -> Any:
    return lambda owner: tuple([owner[key] for key in (first, *rest)]) if rest else owner[first]


def _combined(series: Series, combine: Callable[[Any, Any], Any], *initial: Any) -> Any:
    count = series.count
    if not initial:
        check(count > 0, ValueError, "the sequence is empty")
    if not isinstance(count, Scalar) and (count <= SHORT_LOOP or not series.rolled):
        return functools.reduce(combine, items(series), *initial)
    if initial and isinstance(count, Scalar):
        return fold(count, initial[0], lambda k, total: combine(total, series.item(k)))
    first = combine(initial[0], series.item(0)) if initial else series.item(0)
    return fold(count - 1, first, lambda k, total: combine(total, series.item(k + 1)))


@declare("builtins.sum", raw=True, folds=True)
def sum_(iterable: Any, /, start: Any = 0) -> Any:
    rows = iterable.contents if isinstance(iterable, ListValue) else None
    if isinstance(rows, Rows) and rows.item.container is None:
        (column,), (field,) = rows.columns(), rows.item.fields
        total = sum_(column)
        if field.weak and field.dtype.kind == "i":
            check_total(total, sum_(column, 0.0))
        return call("operator.add", start, weaken(total) if field.weak else total)
    if isinstance(iterable, Array) and type(start) in (int, float):
        return start + call("numpy.sum", iterable, 0, result_type(iterable, start))
    return _combined(iterate(iterable), functools.partial(call, "operator.add"), start)


@declare("math.prod", raw=True, folds=True)
def prod(iterable: Any, /, *, start: Any = 1) -> Any:
    return _combined(iterate(iterable), functools.partial(call, "operator.mul"), start)


def _extreme(beats: str, *candidates: Any, key: Any = None, default: Any = ANY) -> Any:
    def rank(item: Any) -> Any:
        return item if key is None else stage().dispatch(key, (item,), {})

    def better(best: Any, item: Any) -> Any:
        return branch(truth(call(beats, rank(item), rank(best))), lambda: item, lambda: best)

    series = iterate(candidates[0] if len(candidates) == 1 else candidates)
    if default is ANY:
        return _combined(series, better)
    return branch(series.count > 0, lambda: _combined(series, better), lambda: default)


declare("builtins.max", raw=True, folds=True)(functools.partial(_extreme, "operator.gt"))
declare("builtins.min", raw=True, folds=True)(functools.partial(_extreme, "operator.lt"))


@declare("builtins.any", raw=True, folds=True)
def any_(iterable: Any, /) -> Any:
    return _combined(iterate(iterable), lambda found, item: found | truth(item), False)


@declare("builtins.all", raw=True, folds=True)
def all_(iterable: Any, /) -> Any:
    return _combined(iterate(iterable), lambda held, item: held & truth(item), True)
