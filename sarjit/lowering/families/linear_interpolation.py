"""`np.interp`, which guesses the interval of each query and searches only if the guess fails."""

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    COMPLEX128,
    FLOAT64,
    INT64,
    Array,
    Index,
    Int,
    Number,
    as_array,
    assume,
    branch,
    call,
    cast,
    check,
    declare,
    dtype_of,
    elementwise,
    fold,
    generate,
    greatest,
    is_static,
    least,
    make_complex,
    negate,
    one_line,
    select,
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
    interval_from,
    repays_cells,
)

# Points this near their even places, in intervals, are found without a list of cells.
UNEVENNESS = 0.01
# One query in this many is searched for. With more between them, each has more points to pass.
STRETCH = 32
# Up to this many points are all compared with a query sooner than a search gathers a few.
MOST_COUNTED = 128

Finder = Callable[[Number], Int]  # from a value to its interval


def _guesser(points: Array, queries: Int, is_needed: Number = True) -> Finder:
    n, even = points.shape[0], functools.partial(even_interval, points)
    if not repays_cells(points, queries):
        return even

    def is_placed(index: Index) -> Number:
        return abs(even_place(points, points.load(index), n - 1) - index[0]) < UNEVENNESS

    is_even = call("numpy.all", generate((n,), bool, is_placed))
    find = by_cells(points, is_needed & negate(is_even))
    return lambda x: _either(is_even, lambda: even(x), lambda: find(x), n)


def _may_walk(points: Array, x: Array) -> bool:
    if FOR_HARDWARE.get() or x.ndim != 1 or not is_static([points.size, x.size]):
        return False
    return bool(
        points.size >= FEWEST_REFINED and STRETCH <= x.size < QUERIES_PER_POINT * points.size
    )


def _walker(points: Array, x: Array) -> Callable[[Index], Int]:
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
    otherwise = _guesser(points, x.size, negate(walks))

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


@declare("numpy.interp")
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    """Evenly spaced `xp` needs no search."""
    x, xp, fp = as_array(x), one_line(xp), one_line(fp)
    if "c" in (x.dtype.kind, xp.dtype.kind):
        raise TypeError("Cannot cast array data from complex to float64")
    check(xp.size == fp.size, ValueError, "fp and xp are not of the same length.")
    if period is not None:
        return _periodic(x, xp, fp, period)
    check(xp.size > 0, ValueError, "array of sample points is empty")
    dtype = COMPLEX128 if fp.dtype.kind == "c" else FLOAT64
    ends = [None if end is None else as_array(end).load(()) for end in (left, right)]
    if dtype == FLOAT64 and any(end is not None and dtype_of(end).kind == "c" for end in ends):
        raise TypeError("left and right must be real, as fp is")
    line = _Polyline(xp, fp, dtype, *ends)
    if _may_walk(xp, x):
        walked = _walker(xp, x)
        return generate(x.shape, dtype, lambda i: line.at(x.load(i), walked(i)))
    guess = _guesser(xp, x.size)
    return elementwise(lambda x: line.at(x, guess(cast(x, FLOAT64))), dtype, x)


def _periodic(x: Array, xp: Array, fp: Array, period: Any) -> Any:
    check(period != 0, ValueError, "period must be a non-zero value")
    period = abs(period)
    xp = xp.copy(FLOAT64) % period
    order = call("numpy.argsort", xp)
    xp, fp = xp[order], fp[order]
    xp = call("numpy.concatenate", (xp[-1:] - period, xp, xp[:1] + period))
    return interp(x.copy(FLOAT64) % period, xp, call("numpy.concatenate", (fp[-1:], fp, fp[:1])))


class _Polyline:
    def __init__(self, xp: Array, fp: Array, dtype: Any, left: Any, right: Any) -> None:
        self.xp, self.fp, self.dtype, self.left, self.right = xp, fp, dtype, left, right
        self.last = xp.shape[0] - 1

    def _point(self, k: Int) -> Number:
        return cast(self.xp.load([k]), FLOAT64)

    def _value(self, k: Int) -> Number:
        return cast(self.fp.load([k]), self.dtype)

    def _slope(self, k: Int) -> Number:
        # A table of slopes would save this division, and cost more than that in gathers and cache.
        after = least(k + 1, self.last)
        return (self._value(after) - self._value(k)) / (self._point(after) - self._point(k))

    def at(self, x: Number, k: Int) -> Number:
        """`k` is a guess at the interval."""
        x = cast(x, FLOAT64)
        start, end = self._point(k), self._point(least(k + 1, self.last))
        value = self._slope(k) * (x - start) + self._value(k)
        below, above = x < self._point(0), x > self._point(self.last)
        is_done = (start <= x) & (x < end) & (value == value) | below | above
        value = branch(is_done, lambda: value, lambda: self._searched(x, k))
        left = self._value(0) if self.left is None else cast(self.left, self.dtype)
        right = self._value(self.last) if self.right is None else cast(self.right, self.dtype)
        return select(above, right, select(below, left, value))

    def _searched(self, x: Number, guess: Int) -> Number:
        """Within uneven points, on a point, or beside a value that is not finite."""
        k = branch(
            self.last > 0,
            lambda: interval_from(guess, self.xp, x, lambda k: self._point(k) <= x),
            lambda: 0,
        )
        k = select(x >= self._point(self.last), self.last, k)
        after = least(k + 1, self.last)
        start, end = self._point(k), self._point(after)

        def part(slope: Number, first: Number, second: Number) -> Number:
            value = slope * (x - start) + first
            value = select(value == value, value, slope * (x - end) + second)
            value = select((value != value) & (first == second), first, value)
            return select((x == start) | (k == self.last), first, value)

        terms = self._slope(k), self._value(k), self._value(after)
        value = part(*(term.real for term in terms))
        if self.dtype == COMPLEX128:
            value = make_complex(value, part(*(term.imag for term in terms)))
        return select((x != x) & (self.last > 0), cast(math.nan, self.dtype), value)
