"""How a library function is declared. Each family of functions has a file in `families`.

A declaration is written against staged values, which build the graph as they are used:

    @declare("numpy.ediff1d")
    def ediff1d(ary):
        x = call("numpy.ravel", ary)
        return generate([x.size - 1], x.dtype, lambda i: x.load([i[0] + 1]) - x.load(i))

or as the NumPy code that a user would write, which is compiled like a helper:

    @declare("numpy.ptp", composed=True)
    def ptp(a, axis=None):
        return np.max(a, axis) - np.min(a, axis)

What a staged declaration gets and gives:

- An `Array` has `shape`, `dtype`, `load(index)`, `view`, `transpose`, `copy` and `tensor`.
  `as_array` makes one of a number or a list. A size is an int, or a `Scalar` if it is dynamic.
- A number is a `Scalar`, or a Python or NumPy scalar if it is a constant. The helpers here take
  either. Operators and indexing mean what they do in a kernel; `call("numpy.sin", x)` is the rest.
- Tuples, lists, dicts, strings, dtypes and None are Python's own.
- `if x`, `range(x)` and `operator.index(x)` specialise the kernel on a set-up value, and refuse
  data. `size(x)` lets data through as a dynamic size. `select`, `branch`, `fold` and `repeat`
  decide at run time, on scalars within an element's function and on arrays too outside one.
- Raise what NumPy would (ValueError...) for a faulty call, `check` for one that depends on data,
  and `CompileError` with a remedy for what is not supported. Positions are added for you.
- To return an object with attributes or a `__call__`, derive it from `Extension`.
"""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from sarjit.ast_frontend.arrays import Array, Element, generate, scatter, storage_order
from sarjit.ast_frontend.control import branch, fold, repeat
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import Node, Tensor
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.loops import SHORT_LOOP
from sarjit.ast_frontend.objects import Extension, describe
from sarjit.ast_frontend.scalars import (
    BOOL,
    COMPLEX128,
    FLOAT64,
    INT64,
    MAX_COUNT,
    Int,
    Number,
    Scalar,
    assume,
    bounds,
    cast,
    check,
    dtype_of,
    emit,
    fail_unless,
    is_number,
    is_weak,
    make_complex,
    negate,
    node_of,
    real_dtype,
    same,
    sample,
    select,
    supported,
    weaken,
    within,
)
from sarjit.ast_frontend.shapes import Index, Shape, Walk, along, is_static, tensor_type
from sarjit.ast_frontend.stage import Declaration, call, stage
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.masks import derive_twin

# Beside what is defined here, declarations import these from here.
__all__ = [
    "BOOL", "COMPLEX128", "FLOAT64", "INT64", "Array", "CompileError", "Element", "Extension",
    "Index", "Int", "Number", "Scalar", "Shape", "Walk", "along", "assume", "bounds", "branch",
    "call", "cast", "check", "describe", "dtype_of", "emit", "fold", "generate", "is_number",
    "is_static", "is_weak", "make_complex", "negate", "real_dtype", "repeat", "same", "sample",
    "scatter", "select", "stage", "storage_order", "supported", "weaken", "within",
]  # fmt: skip

F = TypeVar("F", bound=Callable[..., Any])

DECLARATIONS: dict[str, Declaration] = {}


def declare(
    *names: str,
    composed: bool = False,
    folds: bool = False,
    raw: bool = False,
    spelling: str | None = None,
    set_up_first: bool = False,
) -> Callable[[F], F]:
    """Compile the functions with these dotted names, which need not be installed, as this one.

    `numpy.f` serves the method `x.f` too, unless `numpy.ndarray.f` is declared. Composed code
    reaches a staged declaration by simply calling it, so a private one may take any unique name
    under `sarjit.`, with an empty `spelling`.

    composed: the function is NumPy code, to be compiled like a helper.
    folds: on constants, the real function is called instead, if that gives no array.
    raw: lists, dicts and the caller's objects are passed as the interpreter holds them.
    spelling: the expression that gives a set-up result on the host, with `{}` for each argument.
        By default it is a call of the real function, and "" means that there is none.
    set_up_first: set-up arguments go to the real function, whose result may differ, as in a sign.
    """

    def register(function: F) -> F:
        for name in names:
            assert name not in DECLARATIONS, f"{name} is declared twice"
            DECLARATIONS[name] = Declaration(
                name, function, composed, folds, raw, spelling, set_up_first
            )
        return function

    return register


def raw(*names: str) -> Callable[[F], F]:
    """Declare a function that takes the interpreter's own values, and has no form on the host."""
    return declare(*names, raw=True, spelling="")


@declare("sarjit.constant", spelling="")
def constant(value: Any) -> Any:
    """Specialise on a set-up value that is a mode. Composed code can call this too."""
    return value.specialise() if hasattr(value, "specialise") else value


@declare("sarjit.require_option", spelling="")
def require_option(name: str, value: Any, *allowed: Any) -> Any:
    """The value of a mode as a constant, for a declaration that supports only some."""
    value = constant(value)
    if value not in allowed:
        remedy = f"Use {' or '.join(map(repr, allowed))}."
        raise CompileError(f"{name}={value!r} is not supported here", remedy)
    return value


def as_array(value: Any) -> Array:
    """`np.asarray`."""
    if isinstance(value, Array):
        return value
    array: Array = call("numpy.asarray", value)
    return array


def one_line(value: Any) -> Array:
    array = as_array(value)
    if array.ndim != 1:
        raise ValueError(f"an array with one axis is needed, and this has {array.ndim}")
    return array


def operand(value: Any) -> Any:
    """An array, or a number as it is, so that a weak one stays weak."""
    return value if is_number(value) else as_array(value)


def scalarised(array: Array) -> Any:
    """The array, or its element if it has no axes, which is what most NumPy functions return."""
    return array if array.ndim else array.load(())


def table(values: Any) -> Array:
    """A real ndarray of constants, as a fresh array."""
    values = np.asarray(values)
    text = f"table({values.tobytes().hex()!r}, {values.dtype.str!r}, {values.shape})"
    array: Array = admit(HostValue(text)).copy()
    return array


def result_type(*values: Any) -> np.dtype[Any]:
    return np.result_type(*map(sample, values))


def inexact(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of a mean: float64 in place of an integer type."""
    return dtype if dtype.kind in "fc" else FLOAT64


def integer(value: Any) -> Int:
    """An index or a count as a Python int, still a run-time one if it was."""
    if isinstance(value, Array) and value.ndim == 0:
        value = value.load(())
    if not is_number(value) or dtype_of(value).kind not in "biuO":
        kind = dtype_of(value).name if is_number(value) else describe(value)
        raise TypeError(f"{kind} cannot be interpreted as an integer")
    return call("builtins.int", value) if isinstance(value, Scalar) else int(value)


def size(value: Any) -> Int:
    """An integer that decides a shape: specialised on if it is set-up, and otherwise dynamic."""
    value = integer(value)
    if not isinstance(value, Scalar) or value.host:
        return operator.index(value)
    # With `w` a constant, the length of `x[i - w : i + w]` may turn out to be one too.
    stage().pin(*_setup_sources(value.node))
    return value


def fix_if_short(span: Node) -> None:
    """Specialise on a small set-up stride or window, so that lanes can take neighbouring pixels."""
    if span.host and not FOR_HARDWARE.get():
        is_short = HostValue(f"bool(0 < abs({{}}) <= {SHORT_LOOP})", span.host)
        if stage().host.specialise(is_short):
            # `2 * w + 1` fixes `w`, but `stop - start` fixes neither.
            parts = [node.host for node in span.terms or () if node and node.host]
            stage().pin(parts[0] if len(parts) == 1 else span.host)


def _setup_sources(node: Node) -> list[HostValue]:
    """The set-up integers that go into a value without passing through an array."""
    pending, seen, found = [node], set(), []
    while pending:
        node = pending.pop()
        if node not in seen and node.type in (INT64, BOOL):
            seen.add(node)
            if node.host:
                found.append(node.host)
            elif node.op:
                operands = [each for op in node.op.walk() for each in op.operands]
                pending += [] if any(isinstance(o.type, Tensor) for o in operands) else operands
    return found


def shape_of(specification: Any) -> Shape:
    """The `shape` argument of a function such as `np.zeros`. Sizes may still be negative."""
    if isinstance(specification, Array) and specification.ndim == 1:
        specification = [specification[k] for k in range(specification.shape[0])]
    is_sequence = isinstance(specification, tuple | list | range)
    return tuple(map(size, specification if is_sequence else [specification]))


def valid_shape(specification: Any) -> Shape:
    shape = shape_of(specification)
    for each in shape:
        check(each >= 0, ValueError, "negative dimensions are not allowed")
    return attainable(shape)


def attainable(shape: Shape) -> Shape:
    """Refuses sizes from data that no memory could hold, before arithmetic on them overflows."""
    is_dynamic = any(isinstance(each, Scalar) for each in shape)
    if is_dynamic and math.prod(max(bounds(each)[1], 1) for each in shape) > MAX_COUNT:
        count = math.prod(cast(greatest(each, 1), FLOAT64) for each in shape)
        bits = emit("arith.bitcast", count, dtype=INT64)
        fail_unless(count <= MAX_COUNT, "size_error(float_of(s[0]))", bits, kind=ValueError)
    return shape


def axis_of(axis: Any, ndim: int) -> int:
    return normalize_axis_index(operator.index(axis), ndim)


def flat_or_axis(value: Any, axis: Any) -> tuple[Array, int]:
    """An array and one of its axes. None stands for the only axis of the flattened array."""
    array = call("numpy.ravel", value) if axis is None else as_array(value)
    return array, axis_of(axis or 0, array.ndim)


def axes_of(axes: Any, ndim: int) -> tuple[int, ...]:
    """One axis, several, or None for all."""
    if axes is None:
        return tuple(range(ndim))
    return normalize_axis_tuple(tuple(map(operator.index, shape_of(axes))), ndim)


def replaced(items: Sequence[Any], axis: int, *new: Any) -> tuple[Any, ...]:
    """An index or a shape with `new`, which may be nothing, in place of one axis."""
    return (*items[:axis], *new, *items[axis + 1 :])


def least(a: Int, b: Int) -> Int:
    return select(a <= b, a, b)


def greatest(a: Int, b: Int) -> Int:
    return select(a >= b, a, b)


def clamp(value: Int, low: Int, high: Int) -> Int:
    return least(greatest(value, low), high)


def show_shape(shape: Iterable[Int]) -> str:
    return str(tuple("?" if isinstance(n, Scalar) else n for n in shape)).replace("'", "")


def broadcast_shapes(*shapes: Shape) -> Shape:
    result: list[Int] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, new in enumerate(shape, len(result) - len(shape)):
            old = result[axis]
            if same(old, 1):
                result[axis] = new
            elif not (same(new, 1) or same(old, new)):
                shown = " ".join(map(show_shape, shapes))
                message = f"operands could not be broadcast together with shapes {shown}"
                check((old == new) | (old == 1) | (new == 1), ValueError, message)
                known = [n for n in (old, new) if not isinstance(n, Scalar)]
                result[axis] = known[0] if known else select(old == 1, new, old)
    return tuple(result)


def broadcast_to(array: Array, shape: Shape) -> Array:
    """A view of `shape`. Extra leading axes of size 1 are dropped, as in a store."""
    message = f"could not broadcast from shape {show_shape(array.shape)} to {show_shape(shape)}"
    walks = []
    for axis, have in enumerate(array.shape, len(shape) - array.ndim):
        if axis >= 0 and same(have, shape[axis]):
            walks.append(along(axis))
            continue
        check((have == 1) | (axis >= 0 and have == shape[axis]), ValueError, message)
        stretched = axis < 0 or same(have, 1)
        walks.append(Walk() if stretched else along(axis, 0, select(have == 1, 0, 1)))
    return array.view(shape, walks)


def broadcast(*values: Any) -> tuple[Shape, list[Any]]:
    """The common shape, and each array as a view of that shape. Numbers pass through."""
    shape = broadcast_shapes(*(value.shape for value in values if isinstance(value, Array)))
    return shape, [broadcast_to(v, shape) if isinstance(v, Array) else v for v in values]


def at(value: Any, index: Index) -> Number:
    """The element of an array, or a number as it is."""
    return value.load(index) if isinstance(value, Array) else value


def elementwise(function: Callable[..., Number], dtype: Any, *values: Any) -> Any:
    """`function` of each element of the broadcast operands. With no axes, it is a scalar."""
    if all(map(is_number, values)):
        return cast(function(*values), supported(dtype))
    given = list(map(operand, values))
    shape, operands = broadcast(*given)
    if not shape:
        return cast(function(*(at(value, ()) for value in operands)), supported(dtype))
    order = storage_order(*(value for value in operands if isinstance(value, Array)))
    result = generate(shape, dtype, lambda i: function(*(at(v, i) for v in operands)), order)
    derive_twin(result, function, given)
    return result


def array_op(
    name: str, array: Array, axis: int, dtype: Any = None, scalars: Index = (), **attributes: Any
) -> Array:
    """An op along one axis, such as `sar.fft` or `sar.sort`. `sar.reduce` removes the axis."""
    order = array.permutation or storage_order(array)
    tensor, shape, stored_axis = array.tensor(order), array.shape, order.index(axis)
    if name == "sar.reduce":
        shape = replaced(shape, axis)
        order = tuple(other - (other > axis) for other in order if other != axis)
    stored = [shape[other] for other in order]
    result = tensor_type(array.dtype if dtype is None else np.dtype(dtype), stored)
    operands = [tensor, *(node_of(cast(scalar, INT64)) for scalar in scalars)]
    node = stage().graph.pure(name, operands, result, axis=stored_axis, **attributes)
    return Array.of(node, shape, order)
