"""Where the true elements of an array are."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import either
from sarjit.ast_frontend.graph import DType, Node
from sarjit.ast_frontend.scalars import node_of
from sarjit.ast_frontend.shapes import tensor_type, unravel
from sarjit.lowering.api import (
    BOOL,
    INT64,
    Array,
    Index,
    Int,
    Number,
    along,
    as_array,
    assume,
    bounds,
    branch,
    call,
    cast,
    declare,
    emit,
    fold,
    generate,
    is_static,
    repeat,
    same,
    scatter,
    stage,
    table,
    weaken,
)

# Among this many flags or more it pays to pack them into words. If under this share are true, only
# the bits that are set are visited, and otherwise the positions in each byte are looked up.
FEWEST_PACKED, SPARSE_SHARE = 8192, 0.1
WORD, BYTE = 32, 8

Found = tuple[Node, Int]  # a tensor that begins with flat positions, and how many


@declare("numpy.flatnonzero")
def flatnonzero(a: Any) -> Array:
    return _positions(as_array(a), INT64)


def _positions(a: Array, dtype: DType) -> Array:
    """They have `dtype` if they are many, and otherwise 64 bits."""
    flags, total = a.copy(BOOL), a.size

    def once(name: Any, make: Callable[[], Any]) -> Any:
        """`x[m]` and `y[m]` then share one count, so that their sizes are known to agree."""
        return stage().graph.once(("nonzero", name, flags.base.version, flags.permutation), make)

    def flat() -> Array:
        return generate((total,), BOOL, lambda i: flags.load(unravel(i[0], flags.shape)))

    if is_static([total]) and total >= FEWEST_PACKED:
        words = once("words", lambda: _packed(flat()))
        count = room = once("count", lambda: _count_bits(words, total))
        tensor = once(dtype.name, lambda: _by_words(words, count, total, dtype))
    else:
        # Counted apart, since the count alone is often all that is used.
        count, room = once("count", lambda: _count(flags)), total
        tensor = once("in turn", lambda: _in_turn(flat()))
    tensor.bounds = 0, max(bounds(total)[1] - 1, 0)
    found = Array.of(tensor, (room,))
    return found if room is count else found.view((count,), [along(0)])


def _count(flags: Array) -> Int:
    count = 0 if same(flags.size, 0) else weaken(call("numpy.sum", flags))
    return assume(count, 0, bounds(flags.size)[1])


def _appended(found: Found, position: Int, step: Int) -> Found:
    tensor, count = found
    return scatter(tensor, (), lambda _: (position, (count,)), unique=True), count + step


def _in_turn(flags: Array) -> Node:
    def keep(i: Int, found: Found) -> Found:
        # Storing every position, and moving on only after a true one, needs no branch.
        return _appended(found, i, weaken(cast(flags.load((i,)), INT64)))

    blank = generate(flags.shape, INT64, lambda _: 0).base.version
    found: Found = fold(flags.size, (blank, 0), keep)
    return found[0]


def _packed(flags: Array) -> Array:
    def bit(index: Index) -> Number:
        i = index[0] * WORD + index[1]
        flag = branch(i < flags.size, lambda: flags.load((i,)), lambda: np.False_)
        return cast(flag, np.uint32) << cast(index[1], np.uint32)

    bits = generate((-(-flags.size // WORD), WORD), np.uint32, bit)
    return as_array(call("numpy.sum", bits, 1, np.uint32))


def _count_bits(words: Array, total: Int) -> Int:
    count = call("numpy.sum", call("numpy.bitwise_count", words), None, INT64)
    # The limit is spelled out for hardware, which sizes its memories by it.
    return assume(weaken(emit("arith.minsi", count, cast(total, INT64))), 0, total)


def _blank(count: Int, dtype: DType) -> Node:
    return stage().graph.add("sar.empty", [node_of(count)], [tensor_type(dtype, [count])])[0]


def _by_words(words: Array, count: Int, total: Int, dtype: DType) -> Node:
    # With no room to spare, so that it can be a result without a copy.
    blank = _blank(count, dtype)
    by_bits, by_bytes = (functools.partial(f, words, blank, count) for f in (_by_bits, _by_bytes))
    return either(count < SPARSE_SHARE * total, by_bits, by_bytes)


def _by_bytes(words: Array, blank: Node, total: Int) -> Node:
    bits = np.arange(1 << BYTE)[:, None] >> np.arange(BYTE) & 1
    # Each row lists a byte's set bits between zeros, so that the sum of two slices joins two lists.
    listed = np.argsort(-bits, kind="stable") * -np.sort(-bits)
    places = table(np.pad(listed, ((0, 0), (BYTE, BYTE))).astype(np.uint8))
    counts = table(bits.sum(1, np.uint8))

    def keep(found: Found, start: Int, pair: Int) -> Found:
        tensor, count = found
        low, high = pair & 0xFF, pair >> BYTE & 0xFF
        first, second = (weaken(cast(counts.load((byte,)), INT64)) for byte in (low, high))

        def element(index: Index) -> tuple[Number, Index]:
            (i,) = index
            place = places.load((low, BYTE + i)) + places.load((high, BYTE + i - first))
            return start + cast(place, INT64) + BYTE * (i >= first), (count + i,)

        # What lies past the count is overwritten later.
        return scatter(tensor, (2 * BYTE,), element, unique=True), count + first + second

    def visit(state: tuple[Int, Found]) -> tuple[Int, Found]:
        start, found = state
        word = weaken(cast(words.load((start // WORD,)), INT64))
        for shift in range(0, WORD, 2 * BYTE):
            found = keep(found, start + shift, word >> shift)
        return start + WORD, found

    def finish(state: tuple[Int, Found]) -> tuple[Int, Found]:
        i, found = state
        word = weaken(cast(words.load((i // WORD,)), INT64))
        return i + 1, _appended(found, i, word >> i % WORD & 1)

    state = repeat((0, (blank, 0)), lambda s: s[1][1] + WORD <= total, visit)
    found: Found = repeat(state, lambda s: s[1][1] < total, finish)[1]
    return found[0]


def _by_bits(words: Array, blank: Node, count: Int) -> Node:
    def visit(k: Int, found: Found) -> Any:
        def keep(state: tuple[Number, Found]) -> tuple[Number, Found]:
            word, found = state
            return word & word - 1, _appended(found, k << WORD | word & -word, 1)

        return repeat((cast(words.load((k,)), INT64), found), lambda s: s[0] != 0, keep)[1]

    # Each mark is the number of a word above its one bit, whose exponent vectors find quickest.
    is_wide = blank.type.dtype == INT64
    marked = fold(words.size, (blank if is_wide else _blank(count, INT64), 0), visit)[0]
    marks = Array.of(marked, (count,))

    def position(index: Index) -> Number:
        mark = marks.load(index)
        exponent = (
            emit("arith.bitcast", cast(cast(mark, np.int32), np.float32), dtype=np.dtype("i4"))
            >> 23
        )
        return (mark >> WORD) * WORD + ((exponent & 0xFF) - 127)

    return scatter(marked if is_wide else blank, (count,), lambda i: (position(i), i), unique=True)


@declare("numpy.nonzero")
def nonzero(a: Any) -> tuple[Array, ...]:
    a = as_array(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return (flatnonzero(a),) if a.ndim == 1 else picking(a)


def picking(mask: Array) -> tuple[Array, ...]:
    """`np.nonzero` from a narrower table, for a reader that does not keep it."""
    fits_words = bounds(mask.size)[1] <= np.iinfo(np.int32).max
    flat = _positions(mask, np.dtype(np.int32) if fits_words else INT64)

    def coordinates(axis: int) -> Array:
        return generate(
            flat.shape, INT64, lambda i: unravel(cast(flat.load(i), INT64), mask.shape)[axis]
        )

    return tuple(map(coordinates, range(mask.ndim)))


@declare("numpy.argwhere")
def argwhere(a: Any) -> Any:
    return call("numpy.stack", nonzero(a), 1)
