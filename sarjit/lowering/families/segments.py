"""Reductions over runs of an axis."""

import functools
from typing import Any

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
    least,
    one_line,
    replaced,
    result_type,
    select,
)


def _reduce_at(ufunc: str, array: Any, indices: Any, axis: Any = 0, dtype: Any = None) -> Any:
    a, starts = as_array(array), one_line(indices)
    axis = axis_of(axis, a.ndim)
    length, count = a.shape[axis], starts.size
    check(starts.dtype.kind in "biu", TypeError, "the indices must be integers")
    inside = call("numpy.all", (starts >= 0) & (starts < length))
    check(inside, IndexError, f"an index is out of bounds in {ufunc}.reduceat")
    dtype = call(f"numpy.{ufunc}.reduce", call("numpy.ones", 1, a.dtype), 0, dtype).dtype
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
