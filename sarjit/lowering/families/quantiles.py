"""Medians and quantiles."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Index,
    Int,
    Number,
    as_array,
    at,
    axes_of,
    branch,
    call,
    cast,
    check,
    clamp,
    declare,
    dtype_of,
    elementwise,
    generate,
    inexact,
    is_static,
    least,
    operand,
    same,
    sample,
    scalarised,
    select,
)
from sarjit.lowering.families.ordering import Window, merged, ordered, ranked
from sarjit.lowering.masks import twin_of
from sarjit.lowering.stores import delivered

# A statistic of one line, from its length, a reader of its sorted values, and an index into `q`.
Statistic = Callable[[Int, Callable[[Int], Number], Index], Number]

_ROUNDINGS = {"lower": "floor", "higher": "ceil", "nearest": "rint"}


def _axes_last(a: Array, axes: tuple[int, ...]) -> Array:
    return a.transpose([*(axis for axis in range(a.ndim) if axis not in axes), *axes])


def _of_sorted_lines(
    a: Array,
    axes: tuple[int, ...],
    skip_nan: bool,
    leading: Any,
    dtype: Any,
    statistic: Statistic,
    window_for: Callable[[Int], Window],
) -> Array:
    """NaN for an empty line, and for one that holds a NaN unless those are skipped."""
    lines = merged(_axes_last(a, axes), len(axes))
    n, kind = lines.shape[-1], a.dtype.kind
    counts = call("numpy.count_nonzero", lines == lines, -1) if skip_nan and kind in "fc" else n
    rising = ordered(lines, lines.ndim - 1, () if isinstance(counts, Array) else window_for(counts))
    # A window leaves a NaN anywhere beyond it. Reducing `x[mask]` would read all of `x` again.
    searched = rising if twin_of(lines) else lines
    peaks = call("numpy.max", searched, -1, initial=0) if kind == "f" and not skip_nan else 0

    def element(index: Index) -> Number:
        line = index[len(leading) :]
        count = at(counts, line)

        def value() -> Number:
            result = statistic(count, lambda k: rising.load((*line, k)), index[: len(leading)])
            last = rising.load((*line, count - 1)) if kind == "c" else at(peaks, line)
            return select(last != last, cast(last, dtype), cast(result, dtype))

        return branch(count > 0, value, lambda: cast(math.nan, dtype))

    return generate((*leading, *lines.shape[:-1]), dtype, element)


def _finished(result: Any, axes: tuple[int, ...], added: int, keepdims: Any, out: Any) -> Any:
    if keepdims:
        result = call("numpy.expand_dims", result, tuple(axis + added for axis in axes))
    return delivered(scalarised(as_array(result)), out)


def _middle_places(count: Int) -> Window:
    return (count - 1) // 2, count // 2


def _median(
    skip_nan: bool,
    a: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    keepdims: Any = False,
) -> Any:
    a = as_array(a)
    axes, dtype = axes_of(axis, a.ndim), inexact(a.dtype)
    n = math.prod(a.shape[axis] for axis in axes)

    def middle(count: Int, low: Number, high: Number) -> Number:
        low, high = cast(low, dtype), cast(high, dtype)
        return select(count % 2 == 1, low, (low + high) / 2)

    def of_line(count: Int, load: Callable[[Int], Number], _: Index) -> Number:
        return middle(count, *map(load, _middle_places(count)))

    def of_ranks(low: Number, high: Number, last: Number) -> Number:
        return select(last != last, last, middle(n, low, high))

    if skip_nan or not is_static([n]) or n == 0:
        result = _of_sorted_lines(a, axes, skip_nan, (), dtype, of_line, _middle_places)
    else:
        values = ranked(_axes_last(a, axes), len(axes), [*_middle_places(n), n - 1])
        result = elementwise(of_ranks, dtype, *values)
    return _finished(result, axes, 0, keepdims, out)


def _between(low: Number, high: Number, share: Number) -> Number:
    gap = high - low
    return select(share >= 0.5, high - gap * (1 - share), low + gap * share)


def _weighted(low: Number, high: Number, share: Number) -> Number:
    """SciPy's form of `_between`, which keeps an infinity."""
    return (1 - share) * low + share * high


def _quantile(
    name: str,
    between: Callable[[Number, Number, Number], Number],
    a: Any,
    q: Any,
    axis: Any = None,
    out: Any = None,
    overwrite_input: Any = False,
    method: Any = "linear",
    keepdims: Any = False,
) -> Any:
    a, q = as_array(a), operand(q)
    axes, whole = axes_of(axis, a.ndim), 100 if "percentile" in name else 1
    # NumPy says which dtype this gives, and refuses the dtypes and methods that it would.
    example = np.ones(1, q.dtype) if isinstance(q, Array) and q.ndim else sample(q)
    dtype = getattr(np, name)(np.ones(2, a.dtype), example, method=method).dtype
    if method not in ("linear", "midpoint", *_ROUNDINGS):
        remedy = "Use 'linear', 'lower', 'higher', 'nearest' or 'midpoint'."
        raise CompileError(f"the quantile method {method!r} is not supported", remedy)
    in_range = call("numpy.all", call("numpy.logical_and", q >= 0, q <= whole))
    check(in_range, ValueError, f"{name}s must be in the range [0, {whole}]")
    skip_nan = name.startswith("nan")
    if not skip_nan:
        count = math.prod(a.shape[axis] for axis in axes)
        check(count > 0, IndexError, f"cannot take the {name} of an empty axis")
    elif same(a.size, 0):
        return call("numpy.nanmean", a, axis, keepdims=keepdims)

    def place_of(count: Int, one_q: Number) -> Number:
        share = one_q / whole
        return cast(cast(count - 1, inexact(dtype_of(share))) * share, FLOAT64)

    def window_for(count: Int) -> Window:
        ends = [q, q]
        if isinstance(q, Array):
            ends = [call("numpy.min", q, initial=whole), call("numpy.max", q, initial=0)]
        first, last = (cast(place_of(count, end), INT64) for end in ends)
        return first, last + 1

    def of_line(count: Int, load: Callable[[Int], Number], index: Index) -> Number:
        place = place_of(count, at(q, index))
        whole_place = call(f"numpy.{_ROUNDINGS.get(method, 'floor')}", place)
        below = clamp(cast(whole_place, INT64), 0, count - 1)
        if method in _ROUNDINGS:
            return load(below)
        rest = place - whole_place
        rest = select(rest > 0, 0.5, 0.0) if method == "midpoint" else rest
        places = below, least(below + 1, count - 1)
        low, high = (cast(load(k), inexact(a.dtype)) for k in places)
        return between(low, high, cast(rest, dtype))

    leading = q.shape if isinstance(q, Array) else ()
    result = _of_sorted_lines(a, axes, skip_nan, leading, dtype, of_line, window_for)
    return _finished(result, axes, len(leading), keepdims, out)


declare("numpy.median")(functools.partial(_median, False))
declare("numpy.nanmedian")(functools.partial(_median, True))
for _name in ("quantile", "percentile", "nanquantile", "nanpercentile"):
    declare(f"numpy.{_name}")(functools.partial(_quantile, _name, _between))


@declare("sarjit.weighted_percentile", spelling="")
def weighted_percentile(a: Any, q: Any, axis: Any, skip_nan: Any) -> Any:
    return _quantile("nanpercentile" if skip_nan else "percentile", _weighted, a, q, axis)
