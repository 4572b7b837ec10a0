"""A store makes a new version of an array's base."""

import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Reshaped, Retyped, one_of, reread
from sarjit.ast_frontend.bits import joined, split
from sarjit.ast_frontend.control import loop
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.scalars import UINT64, full_range, node_of
from sarjit.ast_frontend.shapes import unravel
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    INT64,
    Array,
    Element,
    Index,
    Int,
    Number,
    Scalar,
    Shape,
    as_array,
    at,
    branch,
    broadcast_to,
    call,
    cast,
    check,
    dtype_of,
    elementwise,
    emit,
    generate,
    is_number,
    is_static,
    is_weak,
    make_complex,
    same,
    scatter,
    select,
    stage,
    storage_order,
    weaken,
)
from sarjit.lowering.masks import Twin, note_twin, twin_of

# A store to at least this share of a base rewrites all of it, because a map fuses with its
# neighbours and a scatter does not. Below it, the traffic saved by updating in place wins.
LARGE_SHARE = 0.25


def convert(value: Number, dtype: Any) -> Number:
    """Cast a number, refusing a Python one that does not fit, as NumPy does."""
    if is_weak(value):
        if not isinstance(value, Scalar):
            return dtype.type(value)
        if value.dtype.kind == "c" and dtype.kind not in "cb":
            raise TypeError(f"a complex number cannot be converted to {dtype}")
        if value.dtype.kind in "if" and dtype.kind in "iu":
            value, (low, high) = call("builtins.int", value), full_range(dtype)
            fits = (value >= low) & (value <= min(high, (1 << 63) - 1))
            check(fits, OverflowError, f"Python integer {{0}} out of bounds for {dtype}", value)
            op = value.node.op
            if op and op.name == "arith.fptosi" and high < 1 << 31:  # in twice the lanes
                value = emit(op.name, Scalar(op.operands[0]), dtype=np.dtype(np.int32))
    return cast(value, dtype)


def as_item(value: Any, dtype: Any) -> Any:
    """NumPy's own number goes into a signed element by way of Python's, and so has to fit."""
    if isinstance(value, list | tuple) and dtype.kind in "iu":
        return call("numpy.array", value, dtype)
    if isinstance(value, Array):
        return _as_items(value, dtype)
    if not is_number(value) or dtype.kind != "i" or np.can_cast(dtype_of(value), dtype):
        return value
    if dtype_of(value) == UINT64:
        check(value <= full_range(INT64)[1], OverflowError, "Python int too large to convert")
    return value if dtype_of(value).kind == "c" else weaken(value)


def _as_items(array: Array, dtype: Any) -> Any:
    """An array wraps, unless it stands in for a list."""
    if array.lists_weak is None or dtype.kind not in "iu" or np.can_cast(array.dtype, dtype):
        return array

    def item(number: Number) -> Number:
        return convert(weaken(number) if array.lists_weak else as_item(number, dtype), dtype)

    return elementwise(item, dtype, array)


def stored_value(value: Any, target: Array, shape: Shape) -> Any:
    """The right side of a store: a number of the target's dtype, or an array of `shape`."""
    if is_number(value):
        return convert(value, target.dtype)
    return broadcast_to(as_array(value), shape)


def assign(target: Array, value: Any) -> None:
    """`target[...] = value`."""
    twin = twin_of(value)
    source = stored_value(value, target, target.shape)
    store(target, lambda index: at(source, index))
    if twin and target.permutation == (0,) and same(target.size, value.size):
        note_twin(target, Twin(twin.mask, twin.whole.copy(target.dtype)))


def delivered(result: Any, out: Any) -> Any:
    """A function's result, or its `out` argument once that holds the result."""
    if out is None:
        return result
    if not isinstance(out, Array):
        raise TypeError("output must be an array")
    check(out.ndim == getattr(result, "ndim", 0), ValueError, "output array has the wrong shape")
    assign(out, result)
    return out


def store(target: Array, element: Element) -> None:
    """Replace each element of a view with `element(index)`, which reads the old contents."""
    _require_writable(target)
    base, source = target.base, target.source
    if any(same(size, 0) for size in target.shape):
        return
    if not _is_worth_rewriting(target):
        store_at(target, target.shape, lambda i: (element(i), i), True, storage_order(target))
    elif isinstance(source, Reshaped):
        overlay = _overlay(target, element)
        store(source.array, lambda index: overlay(source.outward(index)))
    elif isinstance(source, Retyped):
        overlay, dtype = _overlay(target, element), source.array.dtype
        store(source.array, lambda index: reread(overlay, source.dtype, dtype, index))
    else:
        base.update(generate(base.shape, base.type.dtype, _overlay(target, element)).base.version)


def store_at(target: Array, shape: Shape, write: Any, unique: bool, order: Any = None) -> None:
    """At each index of `shape`, `write` gives a value and its index in `target`."""
    _require_writable(target)

    def located(index: Index) -> tuple[Number, Index]:
        value, place = write(index)
        return _whole_element(target, place, value), target.locate(place)

    memory, unique = target.memory, unique and not target.base.has_repeats
    if not isinstance(memory, Retyped):
        memory.update(scatter(memory.version, shape, located, unique=unique, order=order))
    elif memory.dtype.itemsize < memory.array.dtype.itemsize:
        _store_pieces(memory, shape, located)
    else:
        _store_across(memory, shape, located, unique)


def _store_across(memory: Retyped, shape: Shape, write: Any, unique: bool) -> None:
    """Each value covers one element of the array beneath, or several."""
    array = memory.array
    count = memory.dtype.itemsize // array.dtype.itemsize

    def piece(written: tuple[Number, Index], k: Int) -> tuple[Number, Index]:
        value, place = written
        inner = (*place[:-1], place[-1] * count + k) if count > 1 else place
        return one_of(split(value, array.dtype), k), inner

    if count == 1:
        store_at(array, shape, lambda i: piece(write(i), 0), unique)
    elif shape:
        store_at(array, (*shape, count), lambda i: piece(write(i[:-1]), i[-1]), unique)
    else:
        written = write(())
        for k in range(count):
            store_at(array, (), lambda _, k=k: piece(written, k), True)


def _store_pieces(memory: Retyped, shape: Shape, write: Any) -> None:
    """Several values may share an element of the array beneath, so they are stored in turn."""
    array = memory.array
    count = array.dtype.itemsize // memory.dtype.itemsize

    def put(value: Number, place: Index) -> None:
        inner, k = (*place[:-1], place[-1] // count), place[-1] % count
        old = split(array.load(inner), memory.dtype)
        new = joined([select(k == j, value, each) for j, each in enumerate(old)], array.dtype)
        store_at(array, (), lambda _: (new, inner), True)

    if not shape:
        return put(*write(()))
    values = generate(shape, memory.dtype, lambda i: write(i)[0])
    places = generate((*shape, array.ndim), INT64, lambda i: one_of(write(i[:-1])[1], i[-1]))

    def put_next(k: Int) -> None:
        index = unravel(k, shape)
        put(values.load(index), tuple(places.load((*index, axis)) for axis in range(array.ndim)))

    loop(values.size, put_next)


def _require_writable(target: Array) -> None:
    if isinstance(target.readonly, str):
        raise NotStatic(f"a kernel cannot store to {target.readonly}", "Store to a copy of it.")
    if target.readonly:
        raise ValueError("assignment destination is read-only")


def _whole_element(target: Array, index: Index, value: Number) -> Number:
    value = cast(value, target.dtype)
    if target.part is None:
        return value
    old = target.memory.load(target.locate(index))
    return make_complex(old.real, value) if target.part else make_complex(value, old.imag)


def _is_worth_rewriting(target: Array) -> bool:
    if target.permutation is not None:
        return True
    steps = [walk.steps for walk in target.walks]
    numbers = [*target.shape, *target.source.shape, *(walk.start for walk in target.walks)]
    if isinstance(target.source, Reshaped) and target.part is not None:
        return False
    if not is_static([*numbers, *(step for each in steps for _, step in each)]):
        return False
    axes = [axis for each in steps for axis, _ in each]
    if any(len(each) > 1 for each in steps) or len(set(axes)) < len(axes):
        return False
    total = math.prod(target.source.shape)
    if target.size == total:
        return True
    version = target.base.version
    # The caller's array has to be written in any case, and there is no map for this one to join.
    is_stored = version.op is None or version.op.name != "sar.map"
    if target.base.is_input and is_stored and not FOR_HARDWARE.get():
        return False
    # A base that is still to be filled costs a whole pass anyway.
    unfilled = version.constant is not None and target.ndim > 0
    return stage().loop_depth == 0 and (unfilled or target.size >= max(LARGE_SHARE * total, 2))


def _overlay(target: Array, element: Element) -> Element:
    """The elements of the view's source: new where the view reaches, and old elsewhere."""

    def updated(place: Index) -> Number:
        inside: Number = True
        index = [0] * target.ndim
        for walk, i in zip(target.walks, place, strict=True):
            if not walk.steps:
                inside = inside & (i == walk.start)
                continue
            ((axis, step),) = walk.steps
            ends = walk.start, walk.start + (target.shape[axis] - 1) * step
            distance = i - walk.start if step > 0 else walk.start - i
            index[axis] = distance // abs(step)
            if target.permutation is None:
                inside = inside & (i >= min(ends)) & (i <= max(ends)) & (distance % abs(step) == 0)

        def new_element() -> Number:
            # So that `x[::2] *= -1` is seen to read each element in its own place.
            for walk, i in zip(target.walks, place, strict=True):
                if isinstance(found := walk.at(tuple(index)), Scalar):
                    stage().graph.equate(found.node, node_of(i))
            return _whole_element(target, tuple(index), element(tuple(index)))

        return branch(inside, new_element, lambda: Array.whole(target.source).load(place))

    return updated
