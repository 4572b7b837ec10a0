"""Where the true elements of an array are."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import either
from sarjit.ast_frontend.graph import DType, Node
from sarjit.ast_frontend.scalars import node_of
from sarjit.ast_frontend.shapes import tensor_type, unravel
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    BOOL,
    INT64,
    Array,
    Index,
    Int,
    Number,
    Shape,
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
    least,
    repeat,
    same,
    scatter,
    select,
    stage,
    table,
    weaken,
)
from sarjit.lowering.families.bits import WORD, has_long_lines, in_words

# Among this many flags or more it pays to pack them into words. If under this share are true, only
# the bits that are set are visited, and otherwise the positions in each byte are looked up.
FEWEST_PACKED, SPARSE_SHARE = 8192, 0.1
BYTE = 8
# Starting on a run of true flags costs as much as finding this many elements by their positions.
SHORTEST_RUNS = 64
# Rows this long repay a run for each, instead of a gather.
SHORTEST_CUT_ROW = 24

Found = tuple[Node, Int]  # a tensor that begins with flat positions, and how many
# Gets where a piece of `a[mask]` starts, its length, and the index in `a` of each of its elements.
Move = Callable[[Int, Int, Callable[[Int], Index]], None]


@declare("numpy.flatnonzero")
def flatnonzero(a: Any) -> Array:
    return _positions(as_array(a), INT64)


def _once(flags: Array, name: Any, make: Callable[[], Any]) -> Any:
    """`x[m]` and `y[m]` then share one count, so that their sizes are known to agree."""
    return stage().graph.once(("nonzero", name, flags.base.version, flags.permutation), make)


def _flat(flags: Array) -> Array:
    return generate((flags.size,), BOOL, lambda i: flags.load(unravel(i[0], flags.shape)))


def has_pieces(flags: Array) -> bool:
    return is_static([flags.size]) and flags.size >= FEWEST_PACKED and not FOR_HARDWARE.get()


def _joined(rows: Array, shape: Shape) -> Array:
    """The words of a whole array of this shape, from those of each row."""
    total, width = math.prod(shape), shape[-1]

    def bits_from(first: Int) -> Number:
        """As far as the row goes."""
        *row, column = unravel(least(first, total - 1), shape)
        k, last = column // WORD, rows.shape[-1] - 1
        low, high = (cast(rows.load((*row, at)), INT64) for at in (k, least(k + 1, last)))
        return select(first < total, (select(k < last, high, 0) << WORD | low) >> column % WORD, 0)

    def word(index: Index) -> Number:
        first = index[0] * WORD
        in_row = least(width - first % width, WORD)
        return bits_from(first) | bits_from(first + in_row) << in_row

    return generate((-(-total // WORD),), np.uint32, word)


def _words(a: Array) -> Array:
    """A crop or a mirror image is packed by rows, since a flat index would gather each flag."""
    flags = a.copy(BOOL)
    if _is_row_major(a) or a.ndim == 1 or not has_long_lines(a):
        return as_array(in_words(_flat(flags)))
    return _joined(in_words(flags), a.shape)


def _is_row_major(a: Array) -> bool:
    return a.permutation == tuple(range(a.ndim))


def _words_and_count(a: Array) -> tuple[Array, Int]:
    flags = a.copy(BOOL)
    words = _once(flags, "words", lambda: _words(a))
    return words, _once(flags, "count", lambda: _count_bits(words, flags.size))


def _positions(a: Array, dtype: DType) -> Array:
    """They have `dtype` if they are many, and otherwise 64 bits."""
    flags, total = a.copy(BOOL), a.size
    if has_pieces(flags):
        words, count = _words_and_count(a)
        tensor, room = (
            _once(flags, dtype.name, lambda: _by_words(words, count, total, dtype)),
            count,
        )
    else:
        # Counted apart, since the count alone is often all that is used.
        count, room = _once(flags, "count", lambda: _count(flags)), total
        tensor = _once(flags, "in turn", lambda: _in_turn(_flat(flags)))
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


def _narrowest(mask: Array) -> DType:
    return np.dtype(np.int32) if bounds(mask.size)[1] <= np.iinfo(np.int32).max else INT64


def picking(mask: Array) -> tuple[Array, ...]:
    """`np.nonzero` from a narrower table, for a reader that does not keep it."""
    flat = _positions(mask, _narrowest(mask))

    def coordinates(axis: int) -> Array:
        return generate(
            flat.shape, INT64, lambda i: unravel(cast(flat.load(i), INT64), mask.shape)[axis]
        )

    return tuple(map(coordinates, range(mask.ndim)))


def count_true(mask: Array) -> Int:
    """For a mask that `has_pieces`."""
    return _words_and_count(mask)[1]


def for_each_piece(a: Array, mask: Array, move: Move) -> None:
    """Goes through `a[mask]`: run by run if the runs are long, and otherwise all at once."""
    flags, total, dtype = mask.copy(), mask.size, _narrowest(mask)
    words, count = _words_and_count(mask)
    edges = _once(flags, "edges", lambda: _edges(words))
    edge_count = _once(flags, "edge count", lambda: _count_bits(edges, total + 1))
    has_long_runs = edge_count * (SHORTEST_RUNS // 2) <= count

    def unless_runs() -> Node:
        find = functools.partial(_by_words, words, count, total, dtype)
        return either(has_long_runs, lambda: _blank(count, dtype), find)

    positions = Array.of(_once(flags, "unless runs", unless_runs), (count,))

    def by_runs() -> None:
        ends = Array.of(_by_bits(edges, _blank(edge_count, INT64), edge_count), (edge_count,))
        _for_each_run(a, ends, move)

    def place(i: Int) -> Index:
        return unravel(assume(weaken(cast(positions.load((i,)), INT64)), 0, total - 1), a.shape)

    branch(has_long_runs, by_runs, lambda: move(0, count, place))


def _edges(words: Array) -> Array:
    """The bits that differ from the one before, with zeros around them all."""
    padded = call("numpy.pad", words, 1)
    return as_array(padded[1:] ^ (padded[1:] << 1 | padded[:-1] >> WORD - 1))


def _for_each_run(a: Array, ends: Array, move: Move) -> None:
    """Where long rows do not follow on one another in memory, a run is cut at the end of each."""
    is_cut = a.ndim > 1 and not _is_row_major(a) and a.shape[-1] >= SHORTEST_CUT_ROW

    def run(k: Int, done: Int) -> Int:
        first, end = (assume(weaken(ends.load((2 * k + side,))), 0, a.size) for side in (0, 1))
        if not is_cut:
            count = assume(end - first, 1, a.size)
            move(done, count, lambda i: unravel(assume(first + i, 0, a.size - 1), a.shape))
            return assume(done + count, 0, a.size)

        def in_row(state: tuple[Int, Int]) -> tuple[Int, Int]:
            start, done = (assume(each, 0, a.size - 1) for each in state)
            *row, column = unravel(start, a.shape)
            count = assume(least(end - start, a.shape[-1] - column), 1, a.shape[-1])
            move(done, count, lambda i: (*row, column + i))
            return start + count, done + count

        return repeat((first, done), lambda state: state[0] < end, in_row)[1]

    fold(ends.size // 2, 0, run)


@declare("numpy.argwhere")
def argwhere(a: Any) -> Any:
    return call("numpy.stack", nonzero(a), 1)
