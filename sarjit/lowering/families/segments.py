"""Reductions over runs of an axis."""

import functools
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Index,
    Number,
    as_array,
    axis_of,
    call,
    cast,
    check,
    declare,
    fold,
    generate,
    greatest,
    is_static,
    least,
    one_line,
    replaced,
    result_type,
    select,
    storage_order,
)

# In fewer lines than this, runs that average this length are reduced in lanes, one after another.
FEW_LINES, LONG_RUN = 8, 128


@declare("sarjit.reduce_runs", composed=True, spelling="")
def _reduce_runs(ufunc: Any, a: Any, starts: Any, axis: int, dtype: Any) -> Any:
    lines, starts = np.moveaxis(a, axis, -1), starts.astype(np.int64)
    ends = np.maximum(np.append(starts[1:], lines.shape[-1]), starts + 1)
    totals = np.empty((*lines.shape[:-1], len(starts)), dtype)
    for k in range(len(starts)):
        totals[..., k] = ufunc.reduce(lines[..., starts[k] : ends[k]], -1, dtype)
    return np.moveaxis(totals, -1, axis)


def _reduce_at(ufunc: str, array: Any, indices: Any, axis: Any = 0, dtype: Any = None) -> Any:
    a, starts = as_array(array), one_line(indices)
    axis = axis_of(axis, a.ndim)
    length, count = a.shape[axis], starts.size
    check(starts.dtype.kind in "biu", TypeError, "the indices must be integers")
    inside = call("numpy.all", (starts >= 0) & (starts < length))
    check(inside, IndexError, f"an index is out of bounds in {ufunc}.reduceat")
    dtype = call(f"numpy.{ufunc}.reduce", call("numpy.ones", 1, a.dtype), 0, dtype).dtype
    is_long = is_static((*a.shape, count)) and length >= LONG_RUN * count
    if is_long and axis == storage_order(a)[-1] and a.size < FEW_LINES * length:
        return call("sarjit.reduce_runs", getattr(np, ufunc), a, starts, axis, dtype)
    # A running sum in double precision loses nothing against a pairwise one in single.
    wide = result_type(dtype.type(0), FLOAT64.type(0)) if dtype.kind in "fc" else dtype

    def element(index: Index) -> Number:
        k = index[axis]
        start = cast(starts.load([k]), INT64)
        end = select(k + 1 < count, cast(starts.load([least(k + 1, count - 1)]), INT64), length)

        def at(step: Any) -> Number:
            return cast(cast(a.load(replaced(index, axis, start + step)), dtype), wide)

        def combined(step: Any, total: Number) -> Number:
            return call(f"numpy.{ufunc}", total, at(step + 1))

        return fold(greatest(end - start - 1, 0), at(0), combined)

    return generate(replaced(a.shape, axis, count), dtype, element)


for _ufunc in ("add", "maximum", "minimum"):
    declare(f"numpy.{_ufunc}.reduceat")(functools.partial(_reduce_at, _ufunc))
