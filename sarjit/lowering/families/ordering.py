"""Sorting, on integer keys that order as NumPy orders the values: NaN last."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.shapes import unravel
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    INT64,
    Array,
    Index,
    Int,
    Number,
    array_op,
    as_array,
    at,
    axis_of,
    bounds,
    call,
    cast,
    check,
    constant,
    declare,
    dtype_of,
    elementwise,
    emit,
    flat_or_axis,
    generate,
    greatest,
    is_static,
    least,
    operand,
    replaced,
    same,
    select,
    storage_order,
)

# Up to this many values, a rank is found by a network of minima and maxima that runs in every
# SIMD lane at once. Its code grows as n log(n)**2.
LARGEST_NETWORK = 128

# Sliding windows at least this long share a sort with their neighbours. A larger group needs fewer
# sorts, but a larger network for the samples that are not common to it.
SHORTEST_SHARED, GROUPS = 40, (16, 32)

# Keys of 16 bits fill a vector twice as well as those of 32, but only along a line this long.
SHORTEST_OF_NARROW_KEYS = 64

# Up to this length, comparing all pairs of wide keys in lanes is quicker than ordering each line.
LONGEST_COUNTED = 12

# From this length on, a search finds the extremes of a line sooner than a sort.
SHORTEST_SEARCHED = 16

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")

# The first and last places that must hold what a whole sort would put there, or () for all.
Window = tuple[Int, ...]


def _key_type(dtype: np.dtype[Any], fewest_bytes: int = 4) -> np.dtype[Any]:
    return np.dtype(f"i{max(dtype.itemsize, fewest_bytes)}")


def _mirrored(bits: Number) -> Number:
    """Sign and magnitude to two's complement order, and back."""
    limits = np.iinfo(dtype_of(bits))
    return bits ^ ((bits >> (limits.bits - 1)) & limits.max)


def _key(value: Number, keys: np.dtype[Any]) -> Number:
    dtype = dtype_of(value)
    if dtype.kind == "f":
        bits = emit("arith.bitcast", value, dtype=keys)
        return select(value != value, np.iinfo(keys).max, _mirrored(bits))
    return cast(value, keys) ^ np.iinfo(keys).min if dtype.kind == "u" else cast(value, keys)


def _tying_key(value: Number, keys: np.dtype[Any]) -> Number:
    """The two zeros get one key."""
    return _key(value + 0.0 if dtype_of(value).kind == "f" else value, keys)


def _value(key: Number, dtype: np.dtype[Any]) -> Number:
    if dtype.kind == "f":
        return emit("arith.bitcast", _mirrored(key), dtype=dtype)
    return cast(key ^ np.iinfo(dtype_of(key)).min if dtype.kind == "u" else key, dtype)


def _complex_keys(a: Array) -> list[Array]:
    """Minor and major. NumPy puts x + NaN j after all numbers, and then those with a real NaN."""
    parts = call("numpy.real", a), call("numpy.imag", a)
    keys = _key_type(parts[0].dtype)

    def key(is_major: bool, real: Number, imag: Number) -> Number:
        first, second = _tying_key(real, keys), _tying_key(imag, keys)
        is_late = (real == real) & (imag != imag)
        if is_major:
            return select(is_late, np.iinfo(keys).max - 1, first)
        return select(is_late, first, second)

    return [elementwise(functools.partial(key, major), keys, *parts) for major in (False, True)]


def _check_kind(kind: Any) -> None:
    if kind not in _KINDS:
        raise ValueError(f"sort kind must be one of 'quick', 'heap', or 'stable' (got {kind!r})")


def _order(a: Array, axis: int, window: Window = ()) -> Array:
    if a.dtype.itemsize == 16 and window and same(*window):
        return _order(_sides(_complex_keys(a), axis, window[0]), axis, window)
    if a.dtype.kind == "c":
        return _order_by(_complex_keys(a), axis, window)
    keys, last = _key_type(a.dtype, 2), max(bounds(a.shape[axis])[1] - 1, 0)
    bits = 8 * a.dtype.itemsize + last.bit_length()

    def key(value: Number) -> Number:
        if a.dtype.itemsize == 1:
            return _key(value, np.dtype("i1"))
        return _tying_key(value, keys)

    if bits > 64 and is_static([a.shape[axis]]) and last < LONGEST_COUNTED:
        order = _by_counting(elementwise(key, INT64, a), axis)
    elif bits > 64:
        order = array_op("sar.argsort", elementwise(key, INT64, a), axis, scalars=window)
    else:
        # A key with its place in the bits below it is one number, and no two of those tie.
        both, shift = np.dtype("i4" if bits <= 32 else "i8"), last.bit_length()
        pairs = generate(
            a.shape,
            both,
            lambda i: cast(key(a.load(i)), both) << shift | cast(i[axis], both),
            storage_order(a),
        )
        pairs = array_op("sar.sort", pairs, axis, scalars=window)
        order = elementwise(lambda pair: pair & (1 << shift) - 1, INT64, pairs)
    order.base.version.bounds = 0, last
    return order


def _by_counting(keys: Array, axis: int) -> Array:
    """An order from the rank of each key, which is the number of those that come before it."""

    def summed(term: Callable[[Index, int], Number]) -> Array:
        def element(index: Index) -> Number:
            return sum(cast(term(index, k), INT64) for k in range(keys.shape[axis]))

        return generate(keys.shape, INT64, element, storage_order(keys))

    def is_earlier(index: Index, k: int) -> Number:
        own, other = keys.load(index), keys.load(replaced(index, axis, k))
        return (other < own) | ((other == own) & (k < index[axis]))

    ranks = summed(is_earlier)
    return summed(lambda i, k: select(ranks.load(replaced(i, axis, k)) == i[axis], k, 0))


def _sides(columns: list[Array], axis: int, place: Int) -> Array:
    """-1, 0 or 1 as each pair of keys belongs before, at or after `place`. That takes a partition
    of each key, where `_order_by` would sort the minor in full."""
    minor, major = columns
    limits = np.iinfo(INT64)

    def narrowed(keys: Array, inner: Any, low: Any, high: Any) -> Array:
        split = array_op("sar.sort", keys, axis, scalars=(place, place))

        def element(index: Index) -> Number:
            key, pivot = keys.load(index), split.load(replaced(index, axis, place))
            return select(key < pivot, low, select(key > pivot, high, at(inner, index)))

        return generate(keys.shape, dtype_of(low), element, storage_order(keys))

    keys = narrowed(major, minor, np.int64(limits.min), np.int64(limits.max))
    return narrowed(keys, np.int8(0), np.int8(-1), np.int8(1))


def _taken(a: Array, order: Array, axis: int) -> Array:
    return generate(a.shape, a.dtype, lambda i: a.load(replaced(i, axis, order.load(i))))


def ordered(a: Array, axis: int, window: Window = ()) -> Array:
    if a.dtype.kind == "c":
        return _taken(a, _order(a, axis, window), axis)
    is_long = bounds(a.shape[axis])[1] >= SHORTEST_OF_NARROW_KEYS
    keys = _key_type(a.dtype, 2 if is_long and storage_order(a)[-1] == axis else 4)
    lines = elementwise(lambda value: _key(value, keys), keys, a)
    lines = array_op("sar.sort", lines, axis, scalars=window)
    return as_array(elementwise(functools.partial(_value, dtype=a.dtype), a.dtype, lines))


@declare("numpy.sort")
def sort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    _check_kind(kind)
    return ordered(*flat_or_axis(a, axis))


@declare("numpy.argsort")
def argsort(a: Any, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> Array:
    """Always stable, so equal values may be in another order than in NumPy's default sort."""
    _check_kind(kind)
    return _order(*flat_or_axis(call("numpy.atleast_1d", a), axis))


def _with_major_key(columns: list[Array], major: Array) -> list[Array]:
    """Two keys of integers that fit in one take a single sort."""
    minor = columns[-1]
    size = 2 * max(major.dtype.itemsize, minor.dtype.itemsize)
    if size > 8 or not {major.dtype.kind, minor.dtype.kind} <= set("biu"):
        return [*columns, major]
    both, half = np.dtype(f"i{size}"), np.dtype(f"i{size // 2}")

    def key(index: Index) -> Number:
        high, low = (cast(_key(each.load(index), half), both) for each in (major, minor))
        return high << 4 * size | low - np.iinfo(half).min

    return [*columns[:-1], generate(minor.shape, both, key, storage_order(minor))]


@declare("numpy.lexsort")
def lexsort(keys: Any, axis: Any = -1) -> Array:
    columns = [
        as_array(keys[k]) for k in range(keys.shape[0] if isinstance(keys, Array) else len(keys))
    ]
    if not columns:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    axis = axis_of(axis, columns[0].ndim)
    for column in columns[1:]:
        check(column.ndim == columns[0].ndim, ValueError, "all keys need to be the same shape")
        for have, need in zip(column.shape, columns[0].shape, strict=True):
            check(have == need, ValueError, "all keys need to be the same shape")
    return _order_by(columns, axis)


def _order_by(columns: list[Array], axis: int, window: Window = ()) -> Array:
    """The last key counts most, so only its sort can stop at the `window`."""
    first, *later = functools.reduce(_with_major_key, columns[1:], columns[:1])
    order = _order(first, axis, () if later else window)
    for count, column in enumerate(later, 1):
        part = window if count == len(later) else ()
        order = _taken(order, _order(_taken(column, order, axis), axis, part), axis)
    return order


def _around(a: Any, kth: Any, axis: Any) -> tuple[Array, int, Window]:
    a, axis = flat_or_axis(a, axis)
    kth, n = operand(kth), a.shape[axis]
    if as_array(kth).dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    fits = call("numpy.all", (kth >= -n) & (kth < n))
    check(fits | (a.size == 0), ValueError, "kth is out of bounds")
    places = elementwise(lambda k: cast(k, INT64) + select(k < 0, n, 0), INT64, kth)
    if not isinstance(places, Array):
        return a, axis, (greatest(least(places, n - 1), 0),) * 2
    return a, axis, (call("numpy.min", places, initial=n), call("numpy.max", places, initial=0))


def _ends_asked(a: Array, axis: int, kth: Any) -> tuple[int, ...]:
    """The places in `kth`, if they are constants and none lies between the first and the last."""
    places, n = kth if isinstance(kth, tuple | list) else [kth], a.shape[axis]
    if a.dtype.kind == "c" or not is_static([n]) or n < SHORTEST_SEARCHED or FOR_HARDWARE.get():
        return ()
    are_ends = all(type(k) is int and k in (0, -1, n - 1) for k in places)
    return tuple(sorted({k % n for k in places})) if are_ends else ()


@declare("sarjit.sort_keys", spelling="")
def _keys_of(a: Array) -> Any:
    keys = _key_type(a.dtype)
    return elementwise(lambda value: _key(value, keys), keys, a)


@declare("sarjit.with_extremes_at", composed=True, spelling="")
def _with_extremes_at(ends: Any, a: Any, axis: int, moved: Any) -> Any:
    """A copy of `moved`, in which the places of the extremes of `a` swap with their `ends`."""
    moved, keys = moved.copy("K"), _keys_of(a)
    low, high = keys.argmin(axis, keepdims=True), keys.argmax(axis, keepdims=True)
    high = np.where(high == 0, low, high) if len(ends) == 2 else high
    for end in ends:
        place, edge = high if end else low, moved[(slice(None),) * axis + (slice(end, end + 1),)]
        extreme = np.take_along_axis(moved, place, axis)
        np.put_along_axis(moved, place, edge.copy(), axis)
        edge[...] = extreme
    return moved


@declare("numpy.partition")
def partition(a: Any, kth: Any, axis: Any = -1) -> Array:
    a, axis, window = _around(a, kth, axis)
    if ends := _ends_asked(a, axis, kth):
        return as_array(call("sarjit.with_extremes_at", ends, a, axis, a))
    return ordered(a, axis, window)


@declare("numpy.argpartition")
def argpartition(a: Any, kth: Any, axis: Any = -1) -> Array:
    a, axis, window = _around(call("numpy.atleast_1d", a), kth, axis)
    if ends := _ends_asked(a, axis, kth):
        places = generate(a.shape, INT64, lambda index: index[axis])
        return as_array(call("sarjit.with_extremes_at", ends, a, axis, places))
    return _order(a, axis, window)


@declare("numpy.ndarray.sort", spelling="")
def sort_in_place(a: Array, axis: Any = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = sort(a, axis_of(axis, a.ndim), kind)


@declare("numpy.ndarray.partition", spelling="")
def partition_in_place(a: Array, kth: Any, axis: Any = -1) -> None:
    a[...] = partition(a, kth, axis_of(axis, a.ndim))


@declare("numpy.unique")
def unique(
    ar: Any,
    return_index: Any = False,
    return_inverse: Any = False,
    return_counts: Any = False,
    axis: Any = None,
    *,
    equal_nan: Any = True,
) -> Any:
    ar, equal_nan = as_array(ar), constant(equal_nan)
    if axis is None or ar.ndim == 1:
        axis, flat = axis and axis_of(axis, ar.ndim), call("numpy.ravel", ar)
        order = argsort(flat)
        needs_order = constant(return_index) or constant(return_inverse)
        rising = _taken(flat, order, 0) if needs_order else sort(flat)
    else:
        flat, equal_nan = call("numpy.moveaxis", ar, axis, 0), False
        keys = merged(flat, ar.ndim - 1).transpose((1, 0))[::-1]
        if same(keys.shape[0], 0):
            keys = call("numpy.zeros", (1, flat.shape[0]), bool)
        order = call("numpy.lexsort", keys)
        rising = flat[order]

    def starts_run(index: Index) -> Number:
        i, *rest = index
        last, value = rising.load([select(i > 0, i - 1, 0), *rest]), rising.load(index)
        return (i == 0) | ((last != value) & ((last == last) | (not equal_nan)))

    is_first = generate(flat.shape, bool, starts_run)
    if flat.ndim > 1:
        is_first = call("numpy.any", is_first, tuple(range(1, flat.ndim)))
        is_first[:1] = True  # even if it has no elements
    starts = call("numpy.flatnonzero", is_first)
    results = [call("numpy.moveaxis", rising[starts], 0, axis or 0)]
    if constant(return_index):
        results.append(order[starts])
    if constant(return_inverse):
        inverse = call("numpy.zeros", flat.shape[0], INT64)
        inverse[order] = call("numpy.cumsum", is_first) - 1
        results.append(call("numpy.reshape", inverse, ar.shape) if axis is None else inverse)
    if constant(return_counts):
        results.append(call("numpy.diff", starts, append=flat.shape[0]))
    return tuple(results) if len(results) > 1 else results[0]


def _precedes(a: Number, b: Number) -> Number:
    return (a < b) | ((b != b) & (a == a))


def comes_before(a: Number, b: Number, or_equal: bool = False) -> Number:
    """Whether `a` sorts before `b`."""
    return (a <= b) | (b != b) if or_equal else _precedes(a, b)


def comparators(n: int) -> Iterator[tuple[int, int]]:
    """Batcher's odd-even merge sort."""
    for run in (1 << level for level in range((n - 1).bit_length())):
        for gap in (run >> level for level in range(run.bit_length())):
            for start in range(gap % run, n - gap, 2 * gap):
                for low in range(start, min(start + gap, n - gap)):
                    if low // (2 * run) == (low + gap) // (2 * run):
                        yield low, low + gap


def _by_network(keys: list[Number]) -> list[Number]:
    for low, high in comparators(len(keys)):
        pair = keys[low], keys[high]
        keys[low], keys[high] = emit("arith.minsi", *pair), emit("arith.maxsi", *pair)
    return keys


def _ranked_in_lines(lines: Array, ranks: Sequence[Int]) -> list[Array]:
    def is_greatest(rank: Int) -> bool:
        return lines.dtype.kind != "c" and same(rank, lines.shape[-1] - 1)

    inner = [rank for rank in ranks if not is_greatest(rank)] or ranks
    window = functools.reduce(least, inner), functools.reduce(greatest, inner)
    rising = ordered(lines, lines.ndim - 1, window)
    return [
        as_array(call("numpy.max", lines, -1) if is_greatest(rank) else rising[..., rank]).copy()
        for rank in ranks
    ]


def ranked(a: Array, axes: int, ranks: Sequence[Int]) -> list[Array]:
    """For each rank, what would be there if the last `axes` axes were sorted as one."""
    kept, shape = a.shape[: a.ndim - axes], a.shape[a.ndim - axes :]
    count = math.prod(shape)
    is_small = is_static([count, *ranks]) and count <= LARGEST_NETWORK
    if not (is_small and kept) or a.dtype.kind == "c":
        return _ranked_in_lines(merged(a, axes), ranks)

    def element(rank: int, index: Index) -> Number:
        keys = [
            _key(a.load((*index, *unravel(k, shape))), _key_type(a.dtype)) for k in range(count)
        ]
        return _value(_by_network(keys)[rank], a.dtype)

    return [generate(kept, a.dtype, functools.partial(element, rank)) for rank in ranks]


def sliding_rank(lines: Array, width: int, rank: int) -> Array:
    """What would be at `rank` in each window along the last axis, if that were sorted."""
    *kept, length = lines.shape
    group = GROUPS[width > LARGEST_NETWORK]
    count, common, dtype = length - width + 1, width - group + 1, _key_type(lines.dtype)
    groups = (*kept, (count + group - 1) // group)
    keys = generate(
        (*kept, groups[-1] * group + width - 1),
        dtype,
        lambda i: _key(lines.load((*i[:-1], least(i[-1], length - 1))), dtype),
    )

    def key(index: Index, offset: Int) -> Number:
        return keys.load((*index[:-2], index[-2] * group + index[-1] + offset))

    window = max(rank - group + 1, 0), min(rank, common - 1)
    shared = generate((*groups, common), dtype, lambda i: key(i, group - 1))
    shared = array_op("sar.sort", shared, len(groups), scalars=window)

    def element(index: Index) -> Number:
        own = _by_network(
            [
                select(index[-1] + k < group - 1, key(index, k), key(index, k + common))
                for k in range(group - 1)
            ]
        )
        # Of the ways to take rank + 1 keys from the starts of both lists, the least last key wins.
        lasts = own[rank : rank + 1]
        for place in range(window[0], window[1] + 1):
            last = shared.load((*index[:-1], place))
            lasts.append(emit("arith.maxsi", last, own[rank - place - 1]) if place < rank else last)
        return _value(functools.reduce(functools.partial(emit, "arith.minsi"), lasts), lines.dtype)

    result: Array = merged(generate((*groups, group), lines.dtype, element), 2)[..., :count]
    return result


def merged(a: Array, axes: int) -> Array:
    """The array with its last `axes` axes as one."""
    kept = a.ndim - axes
    result: Array = call("numpy.reshape", a, (*a.shape[:kept], math.prod(a.shape[kept:])))
    return result
