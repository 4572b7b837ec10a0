"""Joining arrays and splitting them, and inserting or deleting along an axis."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import Node
from sarjit.ast_frontend.objects import Deferred, Series
from sarjit.ast_frontend.shapes import tensor_type
from sarjit.lowering.api import (
    Array,
    Index,
    Int,
    Number,
    along,
    as_array,
    axis_of,
    bounds,
    branch,
    call,
    cast,
    check,
    declare,
    flat_or_axis,
    fold,
    generate,
    integer,
    is_number,
    is_static,
    least,
    one_line,
    operand,
    replaced,
    result_type,
    same,
    scatter,
    select,
    shape_of,
    size,
    stage,
    storage_order,
    weaken,
)
from sarjit.lowering.families.creation import layout, range_of_slice
from sarjit.lowering.families.indexing import checked_index
from sarjit.lowering.families.layout import as_list, cut
from sarjit.lowering.stores import delivered, store_at

# Up to this many pieces are joined in one map, which fuses but tests each element's position.
MOST_FUSED_PIECES = 8
# `np.delete` copies the runs that it keeps if they average this length, and else gathers them.
SHORTEST_COPIED_RUN = 64


def _joined(pieces: Sequence[Array], axis: int, dtype: Any, order: Any) -> Array:
    starts = [0, *itertools.accumulate(piece.shape[axis] for piece in pieces)]
    shape = replaced(pieces[0].shape, axis, starts[-1])
    placed = [(s, p) for s, p in zip(starts, pieces, strict=False) if not same(p.shape[axis], 0)]
    if len(placed) > MOST_FUSED_PIECES:
        result = generate(shape, dtype, lambda _: 0, order)
        for start, piece in placed:
            walks = replaced([*map(along, range(len(shape)))], axis, along(axis, start))
            _copy_into(result.view(piece.shape, walks), piece)
        return result

    def among(choices: list[tuple[Int, Array]], index: Index) -> Number:
        if len(choices) == 1:
            ((start, piece),) = choices
            i = 0 if same(piece.shape[axis], 1) else index[axis] - start
            return cast(piece.load(replaced(index, axis, i)), dtype)
        left, right = choices[: len(choices) // 2], choices[len(choices) // 2 :]
        return branch(
            index[axis] < right[0][0], lambda: among(left, index), lambda: among(right, index)
        )

    return generate(shape, dtype, functools.partial(among, placed), order)


def _copy_into(target: Array, piece: Array) -> None:
    store_at(target, piece.shape, lambda index: (piece.load(index), index), unique=True)


@declare("numpy.concatenate")
def concatenate(arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Array) and arrays.ndim > 1 and axis is not None:
        axis = axis_of(axis, arrays.ndim - 1)
        merged = replaced(arrays.shape[1:], axis, arrays.shape[0] * arrays.shape[axis + 1])
        result = call("numpy.reshape", call("numpy.moveaxis", arrays, 0, axis), merged).copy(dtype)
    else:
        pieces = [call("numpy.ravel", a) if axis is None else as_array(a) for a in as_list(arrays)]
        if not pieces or not pieces[0].ndim:
            raise ValueError("need at least one array, with at least one axis, to concatenate")
        axis = axis_of(axis or 0, pieces[0].ndim)
        message = f"all the arrays must have the same shape, except along axis {axis}"
        for piece in pieces:
            check(piece.ndim == pieces[0].ndim, ValueError, message)
            others = replaced(piece.shape, axis), replaced(pieces[0].shape, axis)
            for have, need in zip(*others, strict=True):
                check(have == need, ValueError, message)
        dtype = result_type(*pieces) if dtype is None else dtype
        result = _joined(pieces, axis, dtype, storage_order(*pieces))
    return delivered(result, out)


@declare("numpy.stack")
def stack(arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None) -> Any:
    if isinstance(arrays, Array):
        return delivered(call("numpy.moveaxis", arrays, 0, axis).copy(dtype), out)
    return concatenate([call("numpy.expand_dims", a, axis) for a in arrays], axis, out, dtype=dtype)


def _stacked(least_axes: int, axis: int, tup: Any, *, dtype: Any = None) -> Any:
    if isinstance(tup, Array):
        added = {(1, 1): (1,), (1, 2): (1, 2), (2, 2): (1,), (2, 3): (1, 3), (3, 3): (3,)}
        pieces = call("numpy.expand_dims", tup, added.get((tup.ndim, least_axes), ()))
        return concatenate(pieces, min(axis, pieces.ndim - 2), dtype=dtype)
    pieces = [call(f"numpy.atleast_{least_axes}d", a) for a in tup]
    return concatenate(pieces, min(axis, pieces[0].ndim - 1) if pieces else 0, dtype=dtype)


declare("numpy.hstack")(functools.partial(_stacked, 1, 1))
declare("numpy.vstack")(functools.partial(_stacked, 2, 0))
declare("numpy.dstack")(functools.partial(_stacked, 3, 2))


@declare("numpy.column_stack")
def column_stack(tup: Any) -> Any:
    if isinstance(tup, Array) and tup.ndim == 2:
        return stack(tup, 1)
    pieces = [as_array(a) for a in as_list(tup)]
    return concatenate([a if a.ndim > 1 else call("numpy.reshape", a, (-1, 1)) for a in pieces], 1)


def _index_pieces(key: Any) -> list[Any]:
    pieces = [
        range_of_slice(p) if isinstance(p, slice) else operand(p)
        for p in (key if isinstance(key, tuple) else [key])
    ]
    dtype = result_type(*pieces)
    return [call("numpy.array", piece, dtype, copy=False, ndmin=1) for piece in pieces]


declare("numpy.r_", spelling="np.r_[{}]")(lambda key: concatenate(_index_pieces(key)))
declare("numpy.c_", spelling="np.c_[{}]")(lambda key: column_stack(_index_pieces(key)))
declare("numpy.s_", spelling="")(lambda key: key)


@declare("numpy.block")
def block(arrays: Any) -> Any:
    def depth(nested: Any) -> int:
        return 1 + depth(nested[0]) if isinstance(nested, list) else 0

    def joined(nested: Any) -> Any:
        if not isinstance(nested, list):
            return call("numpy.array", nested, ndmin=depth(arrays))
        return concatenate([joined(item) for item in nested], -depth(nested))

    return joined(arrays)


@declare("numpy.append")
def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate([arr, values], axis)


@declare("numpy.insert")
def insert(arr: Any, obj: Any, values: Any, axis: Any = None) -> Any:
    a, axis = flat_or_axis(arr, axis)
    if not (is_number(obj) or (isinstance(obj, Array) and obj.ndim == 0)):
        places = call("numpy.arange", a.shape[axis])[obj] if isinstance(obj, slice) else obj
        return call("sarjit.inserted", a, places, values, axis)
    place, length = integer(obj), a.shape[axis]
    check((place >= -length) & (place <= length), IndexError, "index {0} is out of bounds", place)
    new = call("numpy.moveaxis", call("numpy.array", values, a.dtype, ndmin=a.ndim), 0, axis)
    new = call("numpy.broadcast_to", new, replaced(a.shape, axis, new.shape[axis]))
    whole = [slice(None)] * axis
    pieces = [a[(*whole, slice(place))], new, a[(*whole, slice(place, None))]]
    return _joined(pieces, axis, a.dtype, layout("A", a))


@declare("sarjit.inserted", composed=True, spelling="")
def _inserted(a: Any, places: Any, values: Any, axis: Any) -> Any:
    places, n = np.atleast_1d(places), a.shape[axis]
    if places.ndim > 1:
        raise ValueError("index array argument obj to insert must be one dimensional or scalar")
    places = np.flatnonzero(places) if places.dtype == bool else places
    if places.dtype.kind in "fc" and len(places):
        raise IndexError("arrays used as indices must be of integer (or boolean) type")
    places = places.astype(np.int64)
    new = np.moveaxis(np.array(values, a.dtype, ndmin=a.ndim), axis, 0)
    if np.any((places < -n) | (places > n)):
        raise IndexError("an index is out of bounds")
    # One place takes all the values.
    count = len(new) if len(places) == 1 else len(places)
    places = np.broadcast_to(np.where(places < 0, places + n, places), count).copy()
    places[np.argsort(places)] += np.arange(count)
    sources = np.full(n + count, -1)
    sources[places] = n + np.arange(count)
    sources[sources < 0] = np.arange(n)
    lines = np.moveaxis(a, axis, 0)
    pool = np.concatenate([lines, np.broadcast_to(new, (count, *lines.shape[1:]))])
    return np.take(np.moveaxis(pool, 0, axis), sources, axis)


@declare("numpy.delete")
def delete(arr: Any, obj: Any, axis: Any = None) -> Any:
    a, axis = flat_or_axis(arr, axis)
    if is_number(obj):
        place = checked_index(obj, a.shape[axis], axis)
        return generate(
            replaced(a.shape, axis, a.shape[axis] - 1),
            a.dtype,
            lambda i: a.load(replaced(i, axis, i[axis] + (i[axis] >= place))),
            layout("A", a),
        )
    kept = call("numpy.ones", a.shape[axis], bool)
    kept[list(obj) if isinstance(obj, tuple) else obj] = False
    most = bounds(obj.size)[1] if isinstance(obj, Array) else a.size
    if a.ndim == 1 and is_static(a.shape) and most * SHORTEST_COPIED_RUN < a.size:
        return _runs_between(a, call("numpy.flatnonzero", ~kept))
    return a[(*[slice(None)] * axis, kept)]


def _runs_between(a: Array, gaps: Array) -> Array:
    """Runs are copied in pieces of one size, and each overwrites the excess of the one before."""
    piece = SHORTEST_COPIED_RUN
    room = (a.size + piece,)

    def copy_run(k: Int, result: Node) -> Node:
        start = branch(k > 0, lambda: weaken(gaps.load([k - 1])) + 1, lambda: 0)
        stop = branch(k < gaps.size, lambda: weaken(gaps.load([k])), lambda: a.size)

        def copy_piece(number: Int, result: Node) -> Node:
            def moved(index: Index) -> tuple[Number, Index]:
                source = start + number * piece + index[0]
                return a.load([least(source, a.size - 1)]), (source - k,)

            return scatter(result, (piece,), moved, unique=True)

        copied: Node = fold((stop - start + piece - 1) // piece, result, copy_piece)
        return copied

    (blank,) = stage().graph.add("sar.empty", [], [tensor_type(a.dtype, room)])
    kept = Array.of(fold(gaps.size + 1, blank, copy_run), room)
    return kept.view((a.size - gaps.size,), [along(0)])


@declare("numpy.array_split")
def array_split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    """If data decides how many pieces there are, their list cannot be changed."""
    a = as_array(ary)
    axis = axis_of(axis, a.ndim)
    if isinstance(indices_or_sections, Array) and not is_static(indices_or_sections.shape):
        return _pieces_between(a, one_line(indices_or_sections).copy(), axis)
    if is_number(indices_or_sections):
        count = size(indices_or_sections).__index__()
        check(count > 0, ValueError, "number sections must be larger than 0.")
        each, extra = a.shape[axis] // count, a.shape[axis] % count
        cuts = [k * each + select(extra < k, extra, k) for k in range(1, count)]
    else:
        cuts = list(shape_of(indices_or_sections))
    return [cut(a, axis, *ends) for ends in itertools.pairwise([None, *cuts, None])]


def _pieces_between(a: Array, cuts: Array, axis: int) -> Series:
    def piece(k: Int) -> Any:
        start = branch(k > 0, lambda: integer(cuts.load([k - 1])), lambda: 0)
        stop = branch(k < cuts.size, lambda: integer(cuts.load([k])), lambda: a.shape[axis])
        return cut(a, axis, start, stop)

    series = Series(cuts.size + 1, piece)
    series.exported = Deferred("np.split({}, {}, {})", (a, cuts, axis))
    return series


@declare("numpy.split")
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if is_number(indices_or_sections):
        even = call("numpy.size", ary, axis) % size(indices_or_sections) == 0
        check(even, ValueError, "array split does not result in an equal division")
    return array_split(ary, indices_or_sections, axis)


declare("numpy.vsplit")(lambda ary, indices_or_sections: split(ary, indices_or_sections, 0))
declare("numpy.hsplit")(
    lambda ary, indices_or_sections: split(ary, indices_or_sections, min(ary.ndim - 1, 1))
)
