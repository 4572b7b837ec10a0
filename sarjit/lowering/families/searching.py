"""Finding a value's place among sorted points, or whether it is one of them."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Int,
    Number,
    as_array,
    assume,
    bounds,
    branch,
    call,
    cast,
    check,
    constant,
    declare,
    elementwise,
    fold,
    generate,
    greatest,
    is_static,
    least,
    negate,
    one_line,
    result_type,
    same,
    select,
    weaken,
)
from sarjit.lowering.families.ordering import comes_before

# `np.isin` compares a value with up to this many others in the time that a look-up takes.
MOST_COMPARED = 32
# It marks integers in a table, unless that takes more bytes than this for each.
TABLE_BYTES = 8
# Among this many points, a search takes longer than a few steps of Newton's method, which find the
# place if the spacing changes smoothly.
FEWEST_REFINED, REFINEMENTS = 64, 3
# Among this many points, with this many queries for each, it pays to list where even cells start.
# Finer cells seldom hold two points, but take more cache.
FEWEST_TABULATED, QUERIES_PER_POINT, CELLS_PER_POINT = 16, 16, 4
# Among this many a search misses the caches, and one query for every two points repays the list.
MANY_POINTS = 1 << 15


def count_leading(n: Int, holds: Callable[[Int], Number]) -> Int:
    """How many of the positions below `n` pass a test that, once failed, keeps failing.

    Every search takes the same steps, so those in neighbouring SIMD lanes run together.
    """
    if same(n, 0):
        return 0
    steps = n.bit_length() if is_static([n]) else cast(call("numpy.frexp", n * 1.0)[1], INT64)

    def halve(k: Int, found: Int) -> Int:
        further = found + (1 << assume(steps - 1 - k, 0, 62))
        return select((further <= n) & holds(least(further, n) - 1), further, found)

    return assume(fold(steps, 0, halve), 0, bounds(n)[1])


def _whole_place(place: Number, last: Int) -> Int:
    place = select(place > 0, select(place < last, place, last), 0)
    # Few CPUs convert vectors to 64-bit integers.
    narrow = np.int32 if bounds(last)[1] < 2**31 else INT64
    return assume(cast(cast(place, narrow), INT64), 0, bounds(last)[1])


def even_place(points: Array, x: Number, cells: Int) -> Number:
    start, end = (cast(points.load([k]), FLOAT64) for k in (0, points.shape[0] - 1))
    return (x - start) * (cells / (end - start))


def even_interval(points: Array, x: Number) -> Int:
    """The interval that would hold `x` if the points, of which there are some, were even."""
    last = points.shape[0] - 1
    return _whole_place(even_place(points, x, last), greatest(last - 1, 0))


def repays_cells(points: Array, queries: Int) -> bool:
    n = points.shape[0]
    if not is_static([n, queries]):
        return False
    most = 2 * queries if n >= MANY_POINTS else queries // QUERIES_PER_POINT
    return bool(FEWEST_TABULATED <= n <= most)


def by_cells(
    points: Array, is_needed: Number = True, passes: Any = operator.le
) -> Callable[[Number], Number]:
    """As `interval` on the right, but in 32 bits, which fill vectors better.

    A value's cell is never before a lesser value's, so only points in its own cell are in doubt.
    """
    n = points.shape[0]
    cells = CELLS_PER_POINT * n

    def cell_of(x: Number) -> Int:
        return _whole_place(even_place(points, cast(x, FLOAT64), cells), cells - 1)

    def first_in(firsts: Array, cell: Int) -> Int:
        return assume(weaken(cast(firsts.load([cell]), INT64)), 0, n - 2)

    def tabulated() -> tuple[Array, Array, Int]:
        own_cells = elementwise(cell_of, INT64, points[1:-1])
        crowds = call("sarjit.totals", own_cells, 1, cells, np.int32)
        firsts = call("numpy.cumsum", crowds, dtype=np.int32) - crowds
        splits = generate((cells,), points.dtype, lambda i: points.load([first_in(firsts, *i) + 1]))
        return firsts, splits, weaken(cast(call("numpy.max", crowds), INT64))

    def unset() -> tuple[Any, ...]:
        return *(generate((cells,), t, lambda _: 0, unset=True) for t in ("i4", points.dtype)), 0

    firsts, splits, most = branch(is_needed, tabulated, unset)
    most = assume(most, 0, n - 2)

    def alone(cell: Int, x: Number) -> Number:
        return firsts.load([cell]) + passes(splits.load([cell]), x)

    def crowded(cell: Int, x: Number) -> Number:
        first = first_in(firsts, cell)
        passed = count_leading(
            most, lambda k: passes(points.load([least(first + k + 1, n - 1)]), x)
        )
        return cast(first + passed, np.int32)

    def find(x: Number) -> Number:
        k = branch(most > 1, lambda: crowded(cell_of(x), x), lambda: alone(cell_of(x), x))
        return call("numpy.minimum", k, n - 2)

    return find


def interval_from(guess: Int, points: Array, x: Number, is_past: Callable[[Int], Number]) -> Int:
    """The last interval whose start passes the test, or else the first."""
    last = points.shape[0] - 2

    def refine(_: Int, k: Int) -> Int:
        k = assume(k, 0, bounds(last)[1])
        start, end = (cast(points.load([j]), FLOAT64) for j in (k, k + 1))
        return _whole_place(k + (x - start) / (end - start), last)

    def search() -> Int:
        return count_leading(last, lambda k: is_past(k + 1))

    if bounds(last)[1] < FEWEST_REFINED:
        return search()
    k = assume(fold(REFINEMENTS, guess, refine), 0, bounds(last)[1])
    return branch(_is_interval(k, last, is_past), lambda: k, search)


def _is_interval(k: Int, last: Int, is_past: Callable[[Int], Number]) -> Number:
    return ((k == 0) | is_past(k)) & ((k == last) | negate(is_past(k + 1)))


def interval(points: Array, x: Number, side: str, guess: Int | None = None) -> Int:
    """One less than `searchsorted`, limited to the intervals between two or more points."""

    def is_past(k: Int) -> Number:
        return comes_before(points.load([k]), x, or_equal=side == "right")

    guess = even_interval(points, x) if guess is None else guess
    is_right = _is_interval(guess, points.shape[0] - 2, is_past)
    return branch(is_right, lambda: guess, lambda: interval_from(guess, points, x, is_past))


@declare("numpy.searchsorted")
def searchsorted(a: Any, v: Any, side: Any = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"search side must be 'left' or 'right' (got {side!r})")
    points, values = one_line(a), as_array(v)
    if sorter is not None:
        check(one_line(sorter).size == points.size, ValueError, "sorter.size must equal a.size")
        points = points[sorter]
    dtype = result_type(points, values)
    if dtype.kind == "c":
        raise CompileError("a search among complex numbers is not supported", "Search by a part.")

    def place(x: Number) -> Int:
        def is_past(k: Int) -> Number:
            return comes_before(cast(points.load([k]), dtype), cast(x, dtype), side == "right")

        return count_leading(points.shape[0], is_past)

    if not repays_cells(points, values.size) or FOR_HARDWARE.get():
        return elementwise(place, INT64, values)
    points, passes = points.copy(dtype), operator.le if side == "right" else operator.lt
    inner, place_of_nan = by_cells(points, passes=passes), place(np.nan) if dtype.kind == "f" else 0

    def looked_up(x: Number) -> Int:
        x = cast(x, dtype)
        first, last = (passes(points.load([k]), x) for k in (0, points.size - 1))
        found = cast(inner(x) + first + last, INT64)
        return assume(select(x != x, place_of_nan, found), 0, points.size)

    return elementwise(looked_up, INT64, values)


@declare("numpy.digitize", composed=True)
def digitize(x: Any, bins: Any, right: Any = False) -> Any:
    bins = np.asarray(bins)
    if np.iscomplexobj(x):
        raise TypeError("x may not be complex")
    side: Any = "left" if constant(right) else "right"
    if np.all(bins[1:] >= bins[:-1]):
        return np.searchsorted(bins, x, side)
    if not np.all(bins[1:] <= bins[:-1]):
        raise ValueError("bins must be monotonically increasing or decreasing")
    return len(bins) - np.searchsorted(bins[::-1], x, side)


@declare("numpy.isin", composed=True)
def isin(element: Any, test_elements: Any, assume_unique: Any = False, invert: Any = False) -> Any:
    found = _is_member(np.asarray(element), np.ravel(test_elements))
    return np.asarray(~found if constant(invert) else found)


def _is_member(element: Any, members: Any) -> Any:
    if _compares_all(element, members):
        return np.any(element[..., None] == members, axis=-1)
    if len(members) == 0:
        return np.zeros(element.shape, bool)
    if _may_tabulate(element, members):
        low, high = np.int64(members.min()), np.int64(members.max())
        if float(high) - float(low) < TABLE_BYTES * (element.size + len(members)):
            table = np.zeros(high - low + 2, bool)
            table[members - low] = True
            return table[np.where((element >= low) & (element <= high), element - low, -1)]
    members = np.sort(members)
    return members[np.searchsorted(members[:-1], element)] == element


@declare("sarjit.may_tabulate", spelling="")
def _may_tabulate(element: Array, members: Array) -> bool:
    return np.can_cast(result_type(element, members), INT64) and not FOR_HARDWARE.get()


@declare("sarjit.compares_all", spelling="")
def _compares_all(element: Array, members: Array) -> bool:
    """Whether comparing each pair is quicker than a search, or no search would be exact."""
    kinds, common = {element.dtype.kind, members.dtype.kind}, result_type(element, members)
    is_short = min(bounds(element.size)[1], bounds(members.size)[1]) <= MOST_COMPARED
    return is_short or common.kind == "c" or (common.kind == "f" and "f" not in kinds)
