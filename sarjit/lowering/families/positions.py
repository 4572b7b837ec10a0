"""Where the true elements of an array are."""

import functools
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import either, tensor_type, unravel
from sarjit.ast_frontend.graph import Node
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
    weaken,
)

# Among this many flags or more, of which under this share are true, it pays to pack them into words
# and visit only the bits that are set.
FEWEST_PACKED, SPARSE_SHARE = 8192, 0.4
WORD = 32

Found = tuple[Node, Int]  # a tensor that begins with flat positions, and how many


@declare("numpy.flatnonzero")
def flatnonzero(a: Any) -> Array:
    flags = as_array(a).copy(BOOL)
    # `x[m]` and `y[m]` then share one count, so that their sizes are known to agree.
    key = ("nonzero", flags.base.version, flags.permutation)
    tensor, count = stage().graph.once(key, lambda: _true_positions(flags))
    return Array.of(tensor, (flags.size,)).view((count,), [along(0)])


def _true_positions(flags: Array) -> Found:
    total = flags.size
    flat = generate((total,), BOOL, lambda i: flags.load(unravel(i[0], flags.shape)))
    # Counted apart, since the count alone is often all that is used.
    count = 0 if same(total, 0) else weaken(call("numpy.sum", flags))
    count = assume(count, 0, bounds(total)[1])
    if is_static([total]) and total >= FEWEST_PACKED:
        (blank,) = stage().graph.add("sar.empty", [], [tensor_type(INT64, [total])])
        by_words = functools.partial(_by_words, flat, blank, count)
        tensor = either(count < SPARSE_SHARE * total, by_words, lambda: _in_turn(flat, blank))
    else:
        tensor = _in_turn(flat, generate((total,), INT64, lambda _: 0).base.version)
    tensor.bounds = 0, max(bounds(total)[1] - 1, 0)
    return tensor, count


def _appended(found: Found, position: Int, step: Int) -> Found:
    tensor, count = found
    return scatter(tensor, (), lambda _: (position, (count,)), unique=True), count + step


def _in_turn(flags: Array, blank: Node) -> Node:
    def keep(i: Int, found: Found) -> Found:
        # Storing every position, and moving on only after a true one, needs no branch.
        return _appended(found, i, weaken(cast(flags.load((i,)), INT64)))

    found: Found = fold(flags.size, (blank, 0), keep)
    return found[0]


def _by_words(flags: Array, blank: Node, count: Int) -> Node:
    def bit(index: Index) -> Number:
        i = index[0] * WORD + index[1]
        flag = branch(i < flags.size, lambda: flags.load((i,)), lambda: np.False_)
        return cast(flag, np.uint32) << cast(index[1], np.uint32)

    bits = generate((-(-flags.size // WORD), WORD), np.uint32, bit)
    words = call("numpy.sum", bits, 1, np.uint32)

    def visit(k: Int, found: Found) -> Any:
        def keep(state: tuple[Number, Found]) -> tuple[Number, Found]:
            word, found = state
            return word & word - 1, _appended(found, k << WORD | word & -word, 1)

        return repeat((cast(words.load((k,)), INT64), found), lambda s: s[0] != 0, keep)[1]

    # Each mark is the number of a word above its one bit, whose exponent vectors find quickest.
    marks = Array.of(fold(words.size, (blank, 0), visit)[0], flags.shape)

    def position(index: Index) -> Number:
        mark = marks.load(index)
        exponent = (
            emit("arith.bitcast", cast(cast(mark, np.int32), np.float32), dtype=np.dtype("i4"))
            >> 23
        )
        return (mark >> WORD) * WORD + ((exponent & 0xFF) - 127)

    return scatter(marks.base.version, (count,), lambda i: (position(i), i), unique=True)


@declare("numpy.nonzero")
def nonzero(a: Any) -> tuple[Array, ...]:
    a = as_array(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    flat = flatnonzero(a)

    def coordinates(axis: int) -> Array:
        return generate(flat.shape, INT64, lambda i: unravel(flat.load(i), a.shape)[axis])

    return tuple(map(coordinates, range(a.ndim)))


@declare("numpy.argwhere")
def argwhere(a: Any) -> Any:
    return call("numpy.stack", nonzero(a), 1)
