"""Making arrays: from lists, from ranges and from other arrays."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import one_of
from sarjit.ast_frontend.shapes import ravel
from sarjit.lowering.api import (
    INT64,
    Array,
    CompileError,
    Index,
    Number,
    Scalar,
    Shape,
    along,
    as_array,
    at,
    attainable,
    axis_of,
    bounds,
    broadcast,
    call,
    cast,
    check,
    declare,
    describe,
    dtype_of,
    generate,
    greatest,
    integer,
    is_number,
    is_static,
    operand,
    replaced,
    same,
    sample,
    select,
    size,
    storage_order,
    supported,
    table,
    valid_shape,
)
from sarjit.lowering.overflow import check_overflow
from sarjit.lowering.stores import as_item, assign, convert, stored_value

# A list this short is a chain of selections, which folds away under a constant index.
LONGEST_CHAIN = 12


def layout(order: Any, prototype: Array) -> tuple[int, ...]:
    """The axes from outermost to innermost for NumPy's `order` argument."""
    axes, order = tuple(range(prototype.ndim)), order and order.upper()
    if order not in (None, "C", "F", "K", "A"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    own = storage_order(prototype)
    if order in ("K", None):
        return own
    return axes[::-1] if order == "F" or (order == "A" and own == axes[::-1]) else axes


def _flattened(value: Any) -> tuple[Shape, list[Number]] | None:
    """The shape and the numbers of nested lists, or None if they hold an array."""
    if is_number(value):
        return (), [value]
    if isinstance(value, Array):
        return None
    if not isinstance(value, tuple | list | range):
        raise CompileError(
            f"{describe(value)} cannot be used as an array or a number", "Pass an array."
        )
    parts = [part for item in value if (part := _flattened(item))]
    if len(parts) < len(value):
        return None
    if len({shape for shape, _ in parts}) > 1:
        raise ValueError("setting an array element with a sequence: the lists' lengths differ")
    return (len(parts), *(parts[0][0] if parts else ())), [n for _, each in parts for n in each]


def _from_lists(value: Any, dtype: Any) -> Array:
    if isinstance(value, range):
        return as_array(arange(value.start, value.stop, value.step, dtype))
    flattened = _flattened(value)
    if flattened is None:
        stacked = call("numpy.stack", [as_array(item) for item in value])
        return as_array(astype(stacked, stacked.dtype if dtype is None else dtype, copy=False))
    shape, numbers = flattened
    if dtype is None:
        dtype = np.result_type(*set(map(dtype_of, numbers)) or [float])
    dtype = supported(dtype)
    numbers = [convert(as_item(number, dtype) if shape else number, dtype) for number in numbers]
    if is_static(numbers) and len({number.tobytes() for number in numbers}) == 1:
        return generate(shape, dtype, lambda _: numbers[0])
    if len(numbers) > LONGEST_CHAIN:
        result = table(
            np.array([0 if isinstance(n, Scalar) else n for n in numbers], dtype).reshape(shape)
        )
        for place, number in zip(np.ndindex(shape), numbers, strict=True):
            if isinstance(number, Scalar):
                result[place] = number
        return result

    return generate(shape, dtype, lambda index: one_of(numbers, ravel(index, shape)))


@declare("numpy.array")
def array(
    object: Any,
    dtype: Any = None,
    *,
    copy: Any = True,
    order: Any = "K",
    subok: Any = False,
    ndmin: Any = 0,
) -> Any:
    if not isinstance(object, Array):
        object, copy = _from_lists(object, dtype), False
    elif dtype is not None:
        object = as_item(object, supported(dtype))
    result = astype(object, object.dtype if dtype is None else dtype, order, copy=copy)
    return result[(None,) * (size(ndmin) - result.ndim)] if size(ndmin) > result.ndim else result


@declare("numpy.asarray", "numpy.asanyarray")
def asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: Any = None) -> Any:
    return array(a, dtype, copy=copy, order=order)


@declare("numpy.ascontiguousarray")
def ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return array(a, dtype, copy=False, order="C", ndmin=1)


@declare("numpy.asfortranarray")
def asfortranarray(a: Any, dtype: Any = None) -> Any:
    return array(a, dtype, copy=False, order="F", ndmin=1)


def is_contiguous(a: Array, order: tuple[int, ...]) -> bool:
    expected = 1
    for axis in reversed(order):
        if isinstance(a.shape[axis], Scalar):
            is_outermost = all(same(a.shape[outer], 1) for outer in order[: order.index(axis)])
            is_whole_lines = is_outermost and a.has_exact_strides and a.part is None
            return a.permutation == order or (is_whole_lines and a.strides[axis] == expected)
        if a.shape[axis] != 1 and a.strides[axis] != expected:
            return False
        expected *= a.shape[axis]
    return a.part is None


@declare("numpy.ndarray.astype", spelling="")
def astype_method(x: Any, dtype: Any, *arguments: Any, **options: Any) -> Any:
    # As a set-up call, NumPy's function would refuse the options that only the method has.
    if arguments or options.keys() - {"copy"}:
        return astype(x, dtype, *arguments, **options)
    return call("numpy.astype", x, dtype, **options)


@declare("numpy.astype")
def astype(
    x: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    subok: Any = True,
    copy: Any = True,
) -> Any:
    dtype, is_swapped = supported(dtype), not np.dtype(dtype).isnative
    if not np.can_cast(dtype_of(x), dtype, casting):
        raise TypeError(
            f"Cannot cast from {dtype_of(x)} to {dtype} according to the rule {casting!r}"
        )
    if is_number(x):
        return cast(x, dtype)
    axes = layout(order, x)
    fits = dtype == x.dtype and (order in ("K", "A", None) or is_contiguous(x, axes))
    fits = fits and (x.base.is_swapped or not is_swapped)
    return x if fits and not copy else x.copy(dtype, axes)


@declare("numpy.copy")
def copy(a: Any, order: Any = "K") -> Any:
    return array(a, order=order)


@declare("numpy.ndarray.copy")
def copy_method(a: Any, order: Any = "C") -> Any:
    return a if is_number(a) else array(a, order=order)


def _scalar_type(dtype: np.dtype[Any], value: Any = 0, /) -> Any:
    if is_number(value):
        return convert(value, dtype)
    converted = asarray(value, dtype)
    return converted if converted.ndim else converted.load(())


for _name in ("bool", "float32", "float64", "complex64", "complex128"):
    declare(f"numpy.{_name}", folds=True)(functools.partial(_scalar_type, np.dtype(_name)))
for _name in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)):
    declare(f"numpy.{_name}", folds=True)(functools.partial(_scalar_type, np.dtype(_name)))


def _filled(shape: Shape, value: Any, dtype: Any, axes: Any) -> Array:
    result = generate(shape, dtype, lambda _: 0, axes)
    value = stored_value(value, result, shape)
    return generate(shape, dtype, lambda index: at(value, index), axes)


@declare("numpy.full")
def full(shape: Any, fill_value: Any, dtype: Any = None, order: Any = "C") -> Array:
    shape = valid_shape(shape)
    axes = range(len(shape))[:: -1 if order == "F" else 1]
    return _filled(
        shape, fill_value, dtype_of(operand(fill_value)) if dtype is None else dtype, axes
    )


@declare("numpy.zeros")
def zeros(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    return full(shape, 0, np.dtype(dtype), order)


@declare("numpy.ones")
def ones(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    return full(shape, 1, np.dtype(dtype), order)


@declare("numpy.full_like")
def full_like(
    a: Any,
    fill_value: Any,
    dtype: Any = None,
    order: Any = "K",
    subok: Any = True,
    shape: Any = None,
) -> Array:
    a = as_array(a)
    shape = a.shape if shape is None else valid_shape(shape)
    axes = layout(order, a) if len(shape) == a.ndim else None
    return _filled(shape, fill_value, a.dtype if dtype is None else dtype, axes)


@declare("numpy.zeros_like")
def zeros_like(
    a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Array:
    return full_like(a, 0, dtype, order, subok, shape)


@declare("numpy.empty", "numpy.ndarray")
def empty(shape: Any, dtype: Any = None, order: Any = "C") -> Array:
    return empty_like(zeros(shape, dtype, order))


@declare("numpy.empty_like")
def empty_like(
    a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Array:
    like = zeros_like(a, dtype, order, subok, shape)
    return generate(like.shape, like.dtype, lambda _: 0, layout("K", like), unset=True)


@declare("numpy.ones_like")
def ones_like(
    a: Any, dtype: Any = None, order: Any = "K", subok: Any = True, shape: Any = None
) -> Array:
    return full_like(a, 1, dtype, order, subok, shape)


@declare("numpy.ndarray.fill", spelling="")
def fill(a: Array, value: Any) -> None:
    assign(a, as_item(value, a.dtype))


@declare("numpy.arange")
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: Any = None) -> Array:
    if stop is None or start is None:
        start, stop = 0, start if stop is None else stop
    limits = [
        v if is_number(v) else as_array(v).load(())
        for v in (start, stop, 1 if step is None else step)
    ]
    start, stop, step = limits
    natural = np.result_type(INT64, *map(dtype_of, limits))
    check(step != 0, ZeroDivisionError, "division by zero")
    if natural == INT64:
        start, stop, step = (call("builtins.int", limit) for limit in limits)
        check_overflow("sub", start, stop)
        count = -((start - stop) // step)
    else:
        count = call("math.ceil", (stop - start) / step)
    dtype = supported(natural if dtype is None else dtype)
    # NumPy takes the step from the first two elements, after rounding them to the dtype.
    first = cast(start, dtype)
    stride = cast(start + step, dtype) - first
    shape = attainable((greatest(size(count), 0),))
    return generate(shape, dtype, lambda i: first + cast(i[0], dtype) * stride)


@declare("numpy.linspace")
def linspace(
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    retstep: Any = False,
    dtype: Any = None,
    axis: Any = 0,
) -> Any:
    start, stop, count, endpoint = operand(start), operand(stop), size(num), bool(endpoint)
    check(count >= 0, ValueError, "Number of samples, {0}, must be non-negative.", count)
    attainable((count,))
    natural = np.result_type(sample(start), sample(stop), 1.0)
    divisions = count - endpoint
    distance = call("numpy.subtract", stop, start, dtype=natural)
    step = distance / greatest(divisions, 1)
    shape, (first, last, stride) = broadcast(start, stop, step)
    axis = axis_of(axis, len(shape) + 1)
    dtype = natural if dtype is None else supported(dtype)

    def element(index: Index) -> Number:
        i, rest = index[axis], replaced(index, axis)
        value = cast(i, natural) * at(stride, rest) + cast(at(first, rest), natural)
        value = select(
            endpoint & (count > 1) & (i == divisions), cast(at(last, rest), natural), value
        )
        return call("numpy.floor", value) if dtype.kind in "iu" else value

    samples = generate((*shape[:axis], count, *shape[axis:]), dtype, element)
    if retstep:
        return samples, step * select(divisions > 0, 1, math.nan)
    return samples


@declare("numpy.logspace", composed=True)
def logspace(
    start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0, dtype: Any = None
) -> Any:
    return np.asarray(np.power(base, np.linspace(start, stop, num, endpoint)), dtype)


@declare("numpy.geomspace", composed=True)
def geomspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    first, last = float(start), float(stop)
    if first == 0 or last == 0:
        raise ValueError("Geometric sequence cannot include zero")
    sign = np.sign(first)
    values = sign * np.logspace(np.log10(first * sign), np.log10(last * sign), num, endpoint)
    position = np.arange(num)
    return np.where(position == 0, first, np.where(endpoint & (position == num - 1), last, values))


@declare("numpy.eye")
def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Array:
    shape = valid_shape((N, N if M is None else M))
    # Narrow indices are compared in more lanes.
    reach = max(bounds(shape[1])[1], bounds(shape[0])[1] + max(map(abs, bounds(integer(k)))))
    narrow = next((kind for kind in (np.int16, np.int32) if reach <= np.iinfo(kind).max), INT64)
    return generate(shape, dtype, lambda i: cast(i[1], narrow) == cast(i[0] + k, narrow))


@declare("numpy.identity")
def identity(n: Any, dtype: Any = None) -> Array:
    return eye(n, dtype=dtype)


def _grids(lines: list[Array], axes: list[int], sparse: bool) -> list[Array]:
    """Each line as a view that varies along its own axis of a common grid."""
    shape = [lines[axes.index(axis)].shape[0] for axis in range(len(lines))]
    return [
        line.view(replaced([1] * len(lines), axis, shape[axis]) if sparse else shape, [along(axis)])
        for line, axis in zip(lines, axes, strict=True)
    ]


@declare("numpy.meshgrid")
def meshgrid(*xi: Any, copy: Any = True, sparse: Any = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = _grids([call("numpy.ravel", line) for line in xi], axes, bool(sparse))
    for grid in grids:
        grid.readonly = "a grid that was not copied"
    return tuple(copy_method(grid) if copy else grid for grid in grids)


@declare("numpy.ix_")
def ix(*args: Any) -> Any:
    lines = [as_array(line) for line in args]
    lines = [call("numpy.flatnonzero", line) if line.dtype == bool else line for line in lines]
    return tuple(_grids(lines, list(range(len(lines))), sparse=True))


@declare("numpy.indices")
def indices(dimensions: Any, dtype: Any = int, sparse: Any = False) -> Any:
    lines = [arange(count, dtype=dtype) for count in valid_shape(dimensions)]
    grids = meshgrid(*lines, sparse=sparse, indexing="ij")
    return grids if sparse else call("numpy.stack", grids)


def range_of_slice(key: slice) -> Array:
    """What a slice means to `np.r_` and `np.mgrid`, where an imaginary step is a count."""
    start = 0 if key.start is None else key.start
    if key.step is not None and dtype_of(key.step).kind == "c":
        return as_array(linspace(start, key.stop, call("builtins.int", abs(key.step))))
    return arange(start, key.stop, key.step)


def _grid(sparse: bool, key: Any) -> Any:
    if isinstance(key, slice):
        return range_of_slice(key)
    lines = [range_of_slice(each) for each in key]
    dtype = np.result_type(*(line.dtype for line in lines))
    grids = meshgrid(*(line.copy(dtype) for line in lines), sparse=sparse, indexing="ij")
    return grids if sparse else call("numpy.stack", grids)


declare("numpy.mgrid", spelling="np.mgrid[{}]")(functools.partial(_grid, False))
declare("numpy.ogrid", spelling="np.ogrid[{}]")(functools.partial(_grid, True))
