"""Reductions and running combinations."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import UINT64, full_range
from sarjit.ast_frontend.shapes import ravel
from sarjit.lowering.api import (
    BOOL,
    INT64,
    Array,
    Index,
    Int,
    Number,
    array_op,
    as_array,
    axes_of,
    axis_of,
    bounds,
    broadcast_to,
    call,
    cast,
    check,
    declare,
    fold,
    generate,
    inexact,
    is_static,
    least,
    make_complex,
    negate,
    replaced,
    scalarised,
    select,
    storage_order,
    supported,
)
from sarjit.lowering.families.panels import is_small
from sarjit.lowering.families.views import expand_dims
from sarjit.lowering.masks import twin_of
from sarjit.lowering.stores import delivered
from sarjit.lowering.windows import is_clipped_window

# A longer chunk has less overhead in the pass over all of them, and takes longer to search.
SEARCHED_CHUNK = 2048
# More rows are each searched while they are in cache, and are then never stored.
FEW_ROWS = 16
# Complex rows of up to this length find their running extremes quicker with a row in each lane.
SHORT_ROW = 16

# For each ufunc, the `kind` that combines booleans, signed numbers and unsigned ones.
_KINDS = {
    "add": ("umax", "add", "add"),
    "multiply": ("umin", "mul", "mul"),
    "maximum": ("umax", "max", "umax"),
    "minimum": ("umin", "min", "umin"),
    "logical_or": ("umax",),
    "logical_and": ("umin",),
    "logical_xor": ("xor",),
    "bitwise_or": ("umax", "or", "or"),
    "bitwise_and": ("umin", "and", "and"),
    "bitwise_xor": ("xor", "xor", "xor"),
}


def _accumulator(ufunc: str, a: Array, dtype: Any) -> tuple[Array, str]:
    """The array in the dtype that is combined, and the `kind` that combines it."""
    if ufunc.startswith("logical"):
        dtype = BOOL
    elif dtype is None:
        widens = ufunc in ("add", "multiply") and a.dtype.kind in "biu"
        dtype = (UINT64 if a.dtype.kind == "u" else INT64) if widens else a.dtype
    dtype = supported(dtype)
    has_bits = dtype.kind in "biu" or not ufunc.startswith("bitwise")
    check(has_bits, TypeError, f"ufunc {ufunc!r} needs integers or booleans")
    kind = _KINDS[ufunc][{"b": 0, "u": 2}.get(dtype.kind, 1)]
    return a if a.dtype == dtype else a.copy(dtype), kind


def _finished(reduced: Array, axes: tuple[int, ...], keepdims: Any, out: Any) -> Any:
    return delivered(scalarised(expand_dims(reduced, axes) if keepdims else reduced), out)


def neutral(ufunc: str, dtype: np.dtype[Any]) -> Number:
    if ufunc not in ("minimum", "maximum"):
        return np.int8(getattr(np, ufunc).identity).astype(dtype)
    low, high = (-math.inf, math.inf) if dtype.kind == "f" else full_range(dtype)
    return dtype.type(low if ufunc == "maximum" else high)


def _combined_in_loops(ufunc: str, a: Array) -> Number:
    # A running sum in double precision loses nothing against a pairwise one in single.
    wide = np.result_type(a.dtype, np.float64) if a.dtype.kind in "fc" else a.dtype

    def combined(index: Index, total: Number) -> Number:
        if len(index) == a.ndim:
            return call(f"numpy.{ufunc}", total, a.load(index))
        return fold(a.shape[len(index)], total, lambda i, total: combined((*index, i), total))

    return cast(combined((), neutral(ufunc, wide)), a.dtype)


def _complex_extreme(ufunc: str, a: Array, axes: tuple[int, ...]) -> Array:
    """Complex numbers are ordered by their real parts, and then by their imaginary ones."""
    real, imag = call("numpy.real", a), call("numpy.imag", a)
    first = _reduced(ufunc, real, axes)
    contends = (real == expand_dims(first, axes)) | call("numpy.isnan", a)
    second = _reduced(ufunc, call("numpy.where", contends, imag, neutral(ufunc, imag.dtype)), axes)
    return generate(first.shape, a.dtype, lambda i: make_complex(first.load(i), second.load(i)))


def _reduced(ufunc: str, a: Array, axes: tuple[int, ...], dtype: Any = None) -> Array:
    if a.dtype.kind == "c" and ufunc in ("maximum", "minimum"):
        return _complex_extreme(ufunc, a, axes)
    twin = twin_of(a) if axes else None
    a, kind = _accumulator(ufunc, twin.whole if twin else a, dtype)
    if twin:
        a, axes = call("numpy.where", twin.mask, a, neutral(ufunc, a.dtype)), tuple(range(a.ndim))
    if len(axes) == a.ndim and is_clipped_window(a):
        return as_array(_combined_in_loops(ufunc, a))
    remaining = list(range(a.ndim))
    for axis in [axis for axis in reversed(storage_order(a)) if axis in axes]:
        a = array_op("sar.reduce", a, remaining.index(axis), kind=kind)
        remaining.remove(axis)
    return a if axes else a.copy()


def _count(a: Array, axes: tuple[int, ...]) -> Any:
    return math.prod(a.shape[axis] for axis in axes)


def reduce(
    ufunc: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    a = as_array(a)
    axes, identity = axes_of(axis, a.ndim), getattr(np, ufunc).identity
    if identity is None and initial is None:
        message = f"zero-size array to reduction operation {ufunc} which has no identity"
        check(_count(a, axes) > 0, ValueError, message)
        check(where is True, ValueError, f"to use a where mask, {ufunc} needs 'initial'")
    if where is not True:
        filler = cast(initial, a.dtype) if identity is None else neutral(ufunc, a.dtype)
        a = call("numpy.where", broadcast_to(as_array(where), a.shape), a, filler)
    reduced = _reduced(ufunc, a, axes, out.dtype if dtype is None and out is not None else dtype)
    if initial is not None:
        reduced = as_array(call(f"numpy.{ufunc}", reduced, cast(initial, reduced.dtype)))
    return _finished(reduced, axes, keepdims, out)


def _reduce_in_own_dtype(
    ufunc: str,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
    where: Any = True,
) -> Any:
    return reduce(ufunc, a, axis, as_array(a).dtype, out, keepdims, initial, where)


def _reduce_method(ufunc: str, array: Any, axis: Any = 0, *rest: Any, **keywords: Any) -> Any:
    return reduce(ufunc, array, axis, *rest, **keywords)


def accumulate(ufunc: str, a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    a = call("numpy.ravel", a) if axis is None else call("numpy.atleast_1d", a)
    a, kind = _accumulator(ufunc, a, dtype)
    axis = axis_of(axis or 0, a.ndim)
    if a.dtype.kind == "c" and ufunc in ("maximum", "minimum"):
        return delivered(call("sarjit.running", getattr(np, ufunc), a, axis), out)
    return delivered(array_op("sar.scan", a, axis, kind=kind), out)


def _running_along_rows(ufunc: Any, a: Any) -> Any:
    """Runs in which the real parts decide have loops of their own, with no chain of selections."""
    result, n = np.empty(a.shape, a.dtype), a.shape[-1]

    def beats(p: Any, q: Any) -> Any:
        return (p.real > q.real if ufunc is np.maximum else p.real < q.real) and q.imag == q.imag

    for index in np.ndindex(a.shape[:-1]):
        row, bests, k = a[index], result[index], 0
        while k < n:
            best = ufunc(bests[k - 1], row[k]) if k else row[k]
            bests[k], k = best, k + 1
            while k < n and beats(row[k], best):
                best = row[k]
                bests[k], k = best, k + 1
            while k < n and beats(best, row[k]):
                bests[k], k = best, k + 1
    return result


@declare("sarjit.running", composed=True, spelling="")
def _running(ufunc: Any, a: Any, axis: Any) -> Any:
    if axis == a.ndim - 1 and not is_small(a.shape[-1], SHORT_ROW):
        return _running_along_rows(ufunc, a)
    lines = np.moveaxis(a, axis, 0).copy()
    for k in range(1, len(lines)):
        lines[k] = ufunc(lines[k - 1], lines[k])
    return np.moveaxis(lines, 0, axis)


def _accumulate_method(
    ufunc: str, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    return accumulate(ufunc, array, axis, dtype, out)


declare("numpy.sum")(functools.partial(reduce, "add"))
declare("numpy.prod")(functools.partial(reduce, "multiply"))
declare("numpy.max", "numpy.amax")(functools.partial(_reduce_in_own_dtype, "maximum"))
declare("numpy.min", "numpy.amin")(functools.partial(_reduce_in_own_dtype, "minimum"))
declare("numpy.any")(functools.partial(_reduce_in_own_dtype, "logical_or"))
declare("numpy.all")(functools.partial(_reduce_in_own_dtype, "logical_and"))
declare("numpy.cumsum")(functools.partial(accumulate, "add"))
declare("numpy.cumprod")(functools.partial(accumulate, "multiply"))
for _ufunc in _KINDS:
    declare(f"numpy.{_ufunc}.reduce")(functools.partial(_reduce_method, _ufunc))
    declare(f"numpy.{_ufunc}.accumulate")(functools.partial(_accumulate_method, _ufunc))


def _cumulative(
    ufunc: str,
    x: Any,
    /,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: Any = False,
) -> Any:
    x = call("numpy.atleast_1d", x)
    check(axis is not None or x.ndim == 1, ValueError, "an array of several axes needs an `axis`")
    totals = accumulate(ufunc, x, axis, dtype)
    if include_initial:
        widths = replaced([(0, 0)] * x.ndim, axis_of(axis or 0, x.ndim), (1, 0))
        totals = call("numpy.pad", totals, widths, constant_values=neutral(ufunc, totals.dtype))
    return delivered(totals, out)


declare("numpy.cumulative_sum")(functools.partial(_cumulative, "add"))
declare("numpy.cumulative_prod")(functools.partial(_cumulative, "multiply"))


def _position_of(
    ufunc: str, a: Any, axis: Any = None, out: Any = None, *, keepdims: Any = False
) -> Any:
    """The first place that holds the extreme value, or a NaN if there is one."""
    a = as_array(a)
    axes = axes_of(None if axis is None else axis_of(axis, a.ndim), a.ndim)
    count = _count(a, axes)
    check(count > 0, ValueError, f"attempt to get arg{ufunc[:3]} of an empty sequence")
    # Twice as many narrow positions fit in a vector.
    narrow = np.int32 if bounds(count)[1] < 1 << 31 else INT64
    if a.dtype == BOOL and axes and storage_order(a)[-1] == axes[-1]:
        return _finished(_first_that_is(ufunc == "maximum", a, axes, narrow), axes, keepdims, out)
    if len(axes) > 1:
        # Finding the row first reads the array once instead of twice.
        row = _position_of(ufunc, _reduced(ufunc, a, axes[1:]))
        place = row * _count(a, axes[1:]) + _position_of(ufunc, a.row(row))
        return _finished(as_array(place), axes, keepdims, out)
    if axes == (a.ndim - 1,) and _has_few_long_rows(a):
        return _finished(_position_by_chunks(ufunc, a), axes, keepdims, out)
    extreme = broadcast_to(expand_dims(_reduced(ufunc, a, axes), axes), a.shape)

    def element(index: Index) -> Number:
        value, place = a.load(index), index[axes[0]] if axes else 0
        is_extreme = (value == extreme.load(index)) | call("numpy.isnan", value)
        return select(is_extreme, place, count - 1)

    places = generate(a.shape, narrow, element, storage_order(a))
    first = _reduced("minimum", places, axes).copy(INT64)
    first.base.version.bounds = 0, bounds(count)[1] - 1
    return _finished(first, axes, keepdims, out)


def _first_that_is(truth: bool, a: Array, axes: tuple[int, ...], dtype: Any) -> Array:
    """The extreme is known beforehand, so a target can stop at it. Without one the place is 0."""
    count = _count(a, axes)

    def element(index: Index) -> Number:
        place = ravel(tuple(index[axis] for axis in axes), tuple(a.shape[axis] for axis in axes))
        flag = a.load(index)
        return select(flag if truth else negate(flag), place, count)

    found = _reduced("minimum", generate(a.shape, dtype, element, storage_order(a)), axes)
    first = as_array(call("numpy.where", found < count, found, 0)).copy(INT64)
    first.base.version.bounds = 0, bounds(count)[1] - 1
    return first


def _has_few_long_rows(a: Array) -> bool:
    if not is_static(a.shape) or storage_order(a)[-1] != a.ndim - 1:
        return False
    return bool(a.shape[-1] >= 8 * SEARCHED_CHUNK and math.prod(a.shape[:-1]) <= FEW_ROWS)


def _position_by_chunks(ufunc: str, a: Array) -> Array:
    """One pass finds the chunk of each row that holds its extreme, and only that is searched."""
    *rows, length = a.shape

    def start(chunk: Int) -> Int:
        # The last chunk overlaps the one before, which wins any tie.
        return least(chunk * SEARCHED_CHUNK, length - SEARCHED_CHUNK)

    def within(row: Index, chunk: Int, place: Int) -> Number:
        return a.load((*row, start(chunk) + place))

    shape = *rows, -(-length // SEARCHED_CHUNK), SEARCHED_CHUNK
    chunks = generate(shape, a.dtype, lambda i: within(i[:-2], i[-2], i[-1]))
    best = as_array(_position_of(ufunc, _reduced(ufunc, chunks, (a.ndim,)), -1))
    searched = generate(
        (*rows, SEARCHED_CHUNK), a.dtype, lambda i: within(i[:-1], best.load(i[:-1]), i[-1])
    )
    places = as_array(_position_of(ufunc, searched, -1))
    return generate(rows, INT64, lambda i: start(best.load(i)) + places.load(i))


declare("numpy.argmax")(functools.partial(_position_of, "maximum"))
declare("numpy.argmin")(functools.partial(_position_of, "minimum"))


def _included(a: Array, axis: Any, keepdims: Any, where: Any) -> Any:
    if where is True:
        return _count(a, axes_of(axis, a.ndim))
    return reduce("add", broadcast_to(as_array(where), a.shape), axis, keepdims=keepdims)


def _divided(total: Any, count: Any) -> Any:
    return call("numpy.divide", total, count, dtype=inexact(total.dtype), casting="unsafe")


@declare("numpy.mean")
def mean(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    a = as_array(a)
    total = reduce(
        "add", a, axis, inexact(a.dtype) if dtype is None else dtype, None, keepdims, None, where
    )
    result = _divided(total, _included(a, axis, keepdims, where))
    return delivered(call("numpy.astype", result, total.dtype, copy=False), out)


@declare("sarjit.squared_magnitude", spelling="")
def squared_magnitude(a: Any) -> Any:
    real, imag = call("numpy.real", a), call("numpy.imag", a)
    return real * real + imag * imag if a.dtype.kind == "c" else a * a


def _spread(
    finish: str,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    a = as_array(a)
    power = squared_magnitude(a - mean(a, axis, dtype, keepdims=True, where=where))
    total = reduce("add", power, axis, dtype, None, keepdims, None, where)
    freedom = call("numpy.maximum", _included(a, axis, keepdims, where) - ddof, 0)
    return call(f"numpy.{finish}", _divided(total, freedom), out=out)


declare("numpy.var")(functools.partial(_spread, "positive"))
declare("numpy.std")(functools.partial(_spread, "sqrt"))


def _skipping_nan(name: str, a: Any, axis: Any = None, **keywords: Any) -> Any:
    return call(f"numpy.{name}", a, axis, where=~call("numpy.isnan", a), **keywords)


for _name in ("sum", "prod", "mean", "var", "std"):
    declare(f"numpy.nan{_name}")(functools.partial(_skipping_nan, _name))


@declare("numpy.nancumsum", composed=True)
def nancumsum(a: Any, axis: Any = None) -> Any:
    return np.cumsum(np.where(np.isnan(a), False, a), axis)


def _extreme_skipping_nan(name: str, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    a = as_array(a)
    if a.dtype.kind not in "fc":
        return call(f"numpy.{name}", a, axis, keepdims=keepdims)
    missing = call("numpy.isnan", a)
    filled = call("numpy.where", missing, -math.inf if "max" in name else math.inf, a)
    result = call(f"numpy.{name}", filled, axis, keepdims=keepdims)
    empty = call("numpy.all", missing, axis, keepdims=keepdims)
    if name.startswith("arg"):
        check(~call("numpy.any", empty), ValueError, "All-NaN slice encountered")
        return result
    return scalarised(call("numpy.where", empty, math.nan, result))


for _name in ("max", "min", "argmax", "argmin"):
    declare(f"numpy.nan{_name}")(functools.partial(_extreme_skipping_nan, _name))


@declare("numpy.count_nonzero", composed=True)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.sum(np.asarray(a, bool), axis, keepdims=keepdims)


@declare("numpy.ptp", composed=True)
def ptp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


@declare("numpy.trace", composed=True)
def trace(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
    return np.diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@declare("numpy.average", composed=True)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False) -> Any:
    a = np.asarray(a)
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    weights = np.asarray(weights)
    weights = weights.astype(np.result_type(a, weights, 1.0 if a.dtype.kind in "fc" else float))
    if weights.ndim != a.ndim:
        weights = np.moveaxis(np.array(weights, ndmin=a.ndim), -1, axis)
    total = weights.sum(axis, keepdims=keepdims)
    if np.any(total == 0):
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return (a * weights).sum(axis, keepdims=keepdims) / total
