"""`np.interp`, which guesses the interval of each query and searches only if the guess fails."""

import math
from typing import Any

from sarjit.lowering.api import (
    COMPLEX128,
    FLOAT64,
    Array,
    Int,
    Number,
    as_array,
    branch,
    call,
    cast,
    check,
    declare,
    dtype_of,
    elementwise,
    generate,
    least,
    make_complex,
    one_line,
    select,
)
from sarjit.lowering.families.interval_guesses import guesser, may_walk, walker
from sarjit.lowering.families.searching import (
    interval_from,
)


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
    if may_walk(xp, x):
        walked = walker(xp, x)
        return generate(x.shape, dtype, lambda i: line.at(x.load(i), walked(i)))
    guess = guesser(xp, x.size)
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
