"""An array's attributes, and the functions that give another view of the same elements."""

import dataclasses
import functools
import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sarjit.ast_frontend.arrays import Reshaped
from sarjit.ast_frontend.scalars import MAX_COUNT
from sarjit.ast_frontend.shapes import row_major
from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Scalar,
    Shape,
    Walk,
    along,
    as_array,
    assume,
    axes_of,
    axis_of,
    bounds,
    broadcast,
    broadcast_to,
    call,
    cast,
    check,
    declare,
    dtype_of,
    greatest,
    is_number,
    is_static,
    least,
    operand,
    same,
    select,
    shape_of,
    show_shape,
    size,
    valid_shape,
)
from sarjit.lowering.families.creation import is_contiguous, layout, zeros_like
from sarjit.lowering.stores import assign


def read_only(array: Array, reason: bool | str = True) -> Array:
    return dataclasses.replace(array, readonly=reason)


@declare("attribute.shape", "numpy.shape", spelling="")
def shape(a: Any) -> Shape:
    return as_array(a).shape


@declare("attribute.ndim", "numpy.ndim", spelling="")
def ndim(a: Any) -> int:
    return as_array(a).ndim


@declare("attribute.size", "numpy.size", spelling="")
def size_(a: Any, axis: Any = None) -> Any:
    a = as_array(a)
    return a.size if axis is None else a.shape[axis_of(axis, a.ndim)]


declare("attribute.itemsize", spelling="")(lambda a: dtype_of(a).itemsize)
declare("attribute.nbytes", spelling="")(lambda a: size_(a) * dtype_of(a).itemsize)


@declare("attribute.T", spelling="{}.T")
def transposed(a: Any) -> Any:
    return a if is_number(a) else transpose(a)


@declare("attribute.mT", "numpy.matrix_transpose", spelling="{}.mT")
def matrix_transpose(x: Any) -> Any:
    return swapaxes(x, -1, -2)


@declare("attribute.flat", spelling="")
def flat(a: Array) -> Array:
    return a if a.ndim == 1 else _reshaped(a, (a.size,), (1,))


def _reshaped(a: Array, new: Shape, strides: tuple[int, ...]) -> Array:
    return dataclasses.replace(Array.whole(Reshaped(a, new, strides)), readonly=a.readonly)


@declare("attribute.real", "numpy.real", spelling="np.real({})")
def real(val: Any, /) -> Any:
    val = operand(val)
    if is_number(val):
        return val.real
    return dataclasses.replace(val, part=0) if val.dtype.kind == "c" else val


@declare("attribute.imag", "numpy.imag", spelling="np.imag({})")
def imag(val: Any, /) -> Any:
    val = operand(val)
    if is_number(val):
        return val.imag
    is_complex = val.dtype.kind == "c"
    return dataclasses.replace(val, part=1) if is_complex else read_only(zeros_like(val))


@declare("numpy.transpose")
def transpose(a: Any, axes: Any = None) -> Array:
    a = as_array(a)
    axes = range(a.ndim)[::-1] if axes is None else axes_of(axes, a.ndim)
    if len(axes) != a.ndim:
        raise ValueError("axes don't match array")
    view: Array = a.transpose(axes)
    return view


@declare("numpy.ndarray.transpose")
def transpose_method(a: Any, *axes: Any) -> Array:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None)


@declare("numpy.swapaxes")
def swapaxes(a: Any, axis1: Any, axis2: Any) -> Array:
    axes = list(range(ndim(a)))
    first, second = axis_of(axis1, len(axes)), axis_of(axis2, len(axes))
    axes[first], axes[second] = second, first
    return transpose(a, axes)


@declare("numpy.moveaxis")
def moveaxis(a: Any, source: Any, destination: Any) -> Array:
    source, destination = axes_of(source, ndim(a)), axes_of(destination, ndim(a))
    axes = [axis for axis in range(ndim(a)) if axis not in source]
    for place, axis in sorted(zip(destination, source, strict=True)):
        axes.insert(place, axis)
    return transpose(a, axes)


@declare("numpy.rollaxis")
def rollaxis(a: Any, axis: Any, start: Any = 0) -> Array:
    axis, place = axis_of(axis, ndim(a)), start + ndim(a) if start < 0 else start
    return moveaxis(a, axis, place - (axis < place))


def _with_other_ones(a: Array, new: Shape) -> Array | None:
    """The view of `new` shape, if that only adds and removes axes of size 1."""
    kept = [axis for axis, count in enumerate(new) if not same(count, 1)]
    own = [axis for axis, count in enumerate(a.shape) if not same(count, 1)]
    sizes = [new[axis] for axis in kept], [a.shape[axis] for axis in own]
    if len(kept) != len(own) or not all(map(same, *sizes)):
        return None
    return a.view(new, [along(kept[own.index(k)]) if k in own else Walk() for k in range(a.ndim)])


def _resolved(new: Shape, a: Array) -> Shape:
    message = f"cannot reshape an array of shape {show_shape(a.shape)} into shape {show_shape(new)}"
    is_unknown = [count < 0 for count in new]
    unknowns = sum(cast(each, INT64) for each in is_unknown)
    check(unknowns <= 1, ValueError, "can only specify one unknown dimension")
    given = [select(unknown, 1, count) for unknown, count in zip(is_unknown, new, strict=True)]
    if math.prod(max(bounds(count)[1], 1) for count in given) > MAX_COUNT:
        reach = math.prod(cast(greatest(count, 1), FLOAT64) for count in given)
        check(reach <= MAX_COUNT, ValueError, message)
    known = math.prod(given)
    inferred = a.size // greatest(known, 1)
    check(select(unknowns == 0, known, known * inferred) == a.size, ValueError, message)
    check((unknowns == 0) | (known != 0), ValueError, message)
    pairs = zip(is_unknown, new, strict=True)
    return tuple(assume(select(unknown, inferred, count), 0, MAX_COUNT) for unknown, count in pairs)


def _strides_as_view(a: Array, new: Shape) -> tuple[int, ...] | None:
    """The strides of NumPy's reshaped view, or None where NumPy would copy."""
    if is_static((*a.shape, *new)):
        try:
            stand_in = as_strided(np.empty(1, np.uint8), a.shape, a.strides)
            return stand_in.reshape(new, copy=False).strides
        except ValueError:
            return None
    # An argument is the whole of its base, whatever its strides.
    is_dense = a.permutation == tuple(range(a.ndim)) and a.strides == row_major(a.shape)
    if is_dense or not (a.ndim and new):
        return row_major(new)
    if ones := [axis for axis, count in enumerate(a.shape) if same(count, 1)]:
        return _strides_as_view(squeeze(a, ones), new)
    # Whatever the sizes turn out to be, the axes that change must be evenly spaced.
    first = _alike(a.shape[:-1], new[:-1])
    last = a.ndim - _alike(a.shape[:first:-1], new[:first:-1])
    for axis in range(first + 1, last):
        count = a.shape[axis]
        if isinstance(count, Scalar) or a.strides[axis - 1] != count * a.strides[axis]:
            return None
    step = a.strides[last - 1]
    changed = row_major(new[first : len(new) - a.ndim + last])
    return (*a.strides[:first], *(step * each for each in changed), *a.strides[last:])


def _alike(one: Shape, other: Shape) -> int:
    """How many leading sizes are known to be equal."""
    return len([*itertools.takewhile(bool, map(same, one, other))])


@declare("numpy.reshape")
def reshape(a: Any, shape: Any, order: Any = "C") -> Array:
    a = as_array(a)
    new = _resolved(shape_of(shape), a)
    if order == "F" or layout(order, a) != tuple(range(a.ndim)):
        return transpose(reshape(transpose(a), new[::-1]))
    if (simple := _with_other_ones(a, new)) is not None:
        return simple
    strides = _strides_as_view(a, new)
    if strides is None:
        a, strides = a.copy(order=range(a.ndim)), row_major(new)
    return _reshaped(a, new, strides)


@declare("numpy.ndarray.reshape")
def reshape_method(a: Any, *shape: Any, order: Any = "C") -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


@declare("numpy.ravel")
def ravel(a: Any, order: Any = "C") -> Array:
    a = as_array(a)
    a = a.transpose(layout(order, a))
    return reshape(call("numpy.ascontiguousarray", a), (a.size,))


@declare("numpy.ndarray.flatten")
def flatten(a: Any, order: Any = "C") -> Array:
    return ravel(a, order).copy()


@declare("numpy.squeeze")
def squeeze(a: Any, axis: Any = None) -> Array:
    a = as_array(a)
    for count in a.shape:
        if axis is None and isinstance(count, Scalar):
            check(count != 1, ValueError, "np.squeeze needs an axis when a size depends on data")
    ones = [k for k, count in enumerate(a.shape) if same(count, 1)]
    removed = ones if axis is None else axes_of(axis, a.ndim)
    for k in removed:
        check(a.shape[k] == 1, ValueError, "cannot squeeze out an axis whose size is not one")
    view: Array = a[(*(0 if k in removed else slice(None) for k in range(a.ndim)), ...)]
    return view


@declare("numpy.expand_dims")
def expand_dims(a: Any, axis: Any) -> Array:
    a = as_array(a)
    total = a.ndim + len(shape_of(axis))
    added = axes_of(axis, total)
    view: Array = a[tuple(None if k in added else slice(None) for k in range(total))]
    return view


def _at_least(added: dict[int, tuple[int, ...]], *arys: Any) -> Any:
    arrays = [as_array(a) for a in arys]
    arrays = [expand_dims(a, added[a.ndim]) if a.ndim in added else a for a in arrays]
    return arrays[0] if len(arrays) == 1 else tuple(arrays)


declare("numpy.atleast_1d")(functools.partial(_at_least, {0: (0,)}))
declare("numpy.atleast_2d")(functools.partial(_at_least, {0: (0, 1), 1: (0,)}))
declare("numpy.atleast_3d")(functools.partial(_at_least, {0: (0, 1, 2), 1: (0, 2), 2: (2,)}))


@declare("numpy.broadcast_to")
def broadcast_to_(array: Any, shape: Any, subok: Any = False) -> Array:
    array, shape = as_array(array), valid_shape(shape)
    if array.ndim > len(shape):
        raise ValueError("input operand has more dimensions than allowed by the axis remapping")
    return read_only(broadcast_to(array, shape))


@declare("numpy.broadcast_arrays")
def broadcast_arrays(*args: Any) -> Any:
    _, arrays = broadcast(*map(as_array, args))
    return tuple(read_only(array, "the result of broadcast_arrays") for array in arrays)


@declare("numpy.flip")
def flip(m: Any, axis: Any = None) -> Any:
    axes = axes_of(axis, ndim(m))
    return as_array(m)[tuple(slice(None, None, -1 if k in axes else 1) for k in range(ndim(m)))]


declare("numpy.flipud")(lambda m: flip(m, 0))
declare("numpy.fliplr")(lambda m: flip(m, 1))


@declare("numpy.rot90")
def rot90(m: Any, k: Any = 1, axes: Any = (0, 1)) -> Any:
    first, second = axes_of(axes, ndim(m))
    turns = size(k % 4).__index__()
    flipped = flip(m, [(), (second,), (first, second), (first,)][turns])
    return swapaxes(flipped, first, second) if turns % 2 else flipped


def diagonal_of(a: Array, offset: Any, first: int, second: int) -> Array:
    offset = size(offset)
    row, column = greatest(-offset, 0), greatest(offset, 0)
    count = greatest(least(a.shape[first] - row, a.shape[second] - column), 0)
    others = [axis for axis in range(a.ndim) if axis not in (first, second)]
    walks = {axis: along(k) for k, axis in enumerate(others)}
    walks |= {first: along(len(others), row), second: along(len(others), column)}
    return a.view([*(a.shape[axis] for axis in others), count], [walks[k] for k in range(a.ndim)])


@declare("numpy.diagonal")
def diagonal(a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Array:
    return read_only(diagonal_of(as_array(a), offset, *axes_of((axis1, axis2), ndim(a))))


@declare("numpy.diag")
def diag(v: Any, k: Any = 0) -> Array:
    v, k = as_array(v), size(k)
    if v.ndim != 1:
        return diagonal(v, k)
    square = call("numpy.zeros", (v.size + abs(k),) * 2, v.dtype)
    diagonal_of(square, k, 0, 1)[...] = v
    return as_array(square)


@declare("numpy.fill_diagonal", spelling="")
def fill_diagonal(a: Array, val: Any) -> None:
    if a.ndim != 2:
        raise CompileError("np.fill_diagonal is supported for two axes only", "Store by index.")
    diagonal = diagonal_of(a, 0, 0, 1)
    if is_number(val):
        assign(diagonal, val)
    else:
        values = call("numpy.ravel", call("numpy.asarray", val, a.dtype))
        repeated = call("numpy.resize", values, diagonal.size)
        diagonal[...] = call("numpy.where", values.size > 0, repeated, diagonal)


@declare("numpy.lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Any, window_shape: Any, axis: Any = None) -> Array:
    x, windows = as_array(x), valid_shape(window_shape)
    axes = range(x.ndim) if axis is None else [axis_of(each, x.ndim) for each in shape_of(axis)]
    counts, steps = list(x.shape), [[(k, 1)] for k in range(x.ndim)]
    for k, (each, window) in enumerate(zip(axes, windows, strict=True)):
        check(
            window <= counts[each],
            ValueError,
            "window shape cannot be larger than input array shape",
        )
        counts[each] = counts[each] - window + 1
        steps[each].append((x.ndim + k, 1))
    return read_only(x.view([*counts, *windows], [Walk(0, tuple(each)) for each in steps]))


@declare("attribute.strides", spelling="")
def strides_in_bytes(a: Array) -> tuple[int, ...]:
    if not a.has_exact_strides:
        raise CompileError("the strides of this array depend on data", "Use slices.")
    return a.byte_strides


@declare("numpy.lib.stride_tricks.as_strided")
def strided(x: Array, shape: Any, strides: Any, subok: Any = False, writeable: Any = True) -> Array:
    """Within a contiguous array. The view cannot be stored to, since it may repeat elements."""
    counts, steps = valid_shape(shape), [operator.index(step) for step in shape_of(strides)]
    if not is_contiguous(x, tuple(range(x.ndim))) or any(step % x.dtype.itemsize for step in steps):
        remedy = "Use np.ascontiguousarray first, or sliding_window_view."
        raise CompileError("as_strided needs a contiguous array and whole elements", remedy)
    walk = Walk(0, tuple(enumerate(step // x.dtype.itemsize for step in steps)))
    inside = (walk.at(tuple(n - 1 for n in counts)) < x.size) & (min(steps, default=0) >= 0)
    check(inside | (math.prod(counts) == 0), IndexError, "as_strided reaches outside the array")
    return read_only(ravel(x).view(counts, [walk]), "the result of as_strided")
