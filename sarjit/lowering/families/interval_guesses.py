"""Guesses at the interval of each of many queries, which spare most of them a search."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    Index,
    Int,
    Number,
    assume,
    branch,
    call,
    cast,
    elementwise,
    fold,
    generate,
    greatest,
    is_static,
    least,
    negate,
    weaken,
)
from sarjit.lowering.families.searching import (
    FEWEST_REFINED,
    QUERIES_PER_POINT,
    by_cells,
    count_leading,
    even_interval,
    even_place,
    interval,
    repays_cells,
)

# Points this near their even places, in intervals, are found without a list of cells.
UNEVENNESS = 0.01
# One query in this many is searched for. With more between them, each has more points to pass.
STRETCH = 32
# Up to this many points are all compared with a query sooner than a search gathers a few.
MOST_COUNTED = 128

Finder = Callable[[Number], Int]  # from a value to its interval


def guesser(points: Array, queries: Int, is_needed: Number = True) -> Finder:
    n, even = points.shape[0], functools.partial(even_interval, points)
    # In hardware, a search whose length data decides would stall the pipeline.
    if FOR_HARDWARE.get() or not repays_cells(points, queries):
        return even

    def is_placed(index: Index) -> Number:
        return abs(even_place(points, points.load(index), n - 1) - index[0]) < UNEVENNESS

    is_even = call("numpy.all", generate((n,), bool, is_placed))
    find = by_cells(points, is_needed & negate(is_even))
    return lambda x: _either(is_even, lambda: even(x), lambda: find(x), n)


def may_walk(points: Array, x: Array) -> bool:
    if FOR_HARDWARE.get() or x.ndim != 1 or not is_static([points.size, x.size]):
        return False
    return bool(
        points.size >= FEWEST_REFINED and STRETCH <= x.size < QUERIES_PER_POINT * points.size
    )


def walker(points: Array, x: Array) -> Callable[[Index], Int]:
    """Guesses that take no gathers if the queries are in order: between the places of a few."""
    n, last = points.size, x.size - 1
    points, x = points.copy(FLOAT64), x.copy(FLOAT64)
    marks = generate(
        [last // STRETCH + 2], FLOAT64, lambda i: x.load([least(i[0] * STRETCH, last)])
    )
    places = elementwise(lambda mark: interval(points, mark, "right"), INT64, marks)
    is_uneven = places != elementwise(functools.partial(even_interval, points), INT64, marks)
    rises, falls = (call("numpy.all", order(x[1:], x[:-1])) for order in (operator.ge, operator.le))
    walks = (rises | falls) & (2 * call("numpy.count_nonzero", is_uneven) > marks.size)
    otherwise = guesser(points, x.size, negate(walks))

    def between_marks(index: Index) -> Int:
        # The lanes share a quotient, and so each point, only if its divisor is four vectors wide.
        stretch = (4 * index[0] + 1) // (4 * STRETCH)
        ends = [weaken(places.load([stretch + k])) for k in (0, 1)]
        first = assume(least(*ends), 0, n - 2)
        span = assume(greatest(*ends) - first, 0, n - 2)

        def passes(k: Int) -> Number:
            return points.load([assume(first + k + 1, 0, n - 1)]) <= x.load(index)

        def counted() -> Int:
            return weaken(fold(span, np.int64(0), lambda k, total: total + passes(k)))

        return first + branch(span <= MOST_COUNTED, counted, lambda: count_leading(span, passes))

    return lambda index: _either(
        walks, lambda: between_marks(index), lambda: otherwise(x.load(index)), n
    )


def _either(is_first: Number, first: Callable[[], Int], second: Callable[[], Int], n: Int) -> Int:
    """One of two guesses among `n` points. They meet in 32 bits, which fill vectors better."""
    k = branch(is_first, lambda: cast(first(), np.int32), lambda: cast(second(), np.int32))
    return assume(cast(k, INT64), 0, n - 2)
