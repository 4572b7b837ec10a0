"""The incomplete beta function, and Marcum's Q as the tails of a non-central gamma variable."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.lowering.api import Number, branch, emit, greatest, repeat, select
from sarjit.lowering.special.gamma_function import incomplete, log_density

# How many deviations before its largest term a sum starts. What lies before is under the rounding.
DEVIATIONS = 9
# Past this a sum would have a million terms.
LARGEST_CENTRE = 1e10

_EPSILON = float(np.finfo(float).eps)
_exp = functools.partial(emit, "math.exp")
_sqrt = functools.partial(emit, "math.sqrt")


def _beta_share(a: Number, b: Number, x: Number, y: Number) -> Number:
    """For an `x` under the mean, by the continued fraction of DLMF 8.17.22, two steps at a time."""

    def step(state: Any) -> Any:
        m, ratio, _, total, term = state
        before = total
        for top in m * (b - m) / (a + 2 * m - 1), -(a + m) * (a + b + m) / (a + 2 * m + 1):
            top = top * x / (a + 2 * m)
            after = 1 / (1 + top * ratio)
            ratio, term = after, term * (-top * ratio * after)
            total = total + term
        return m + 1, ratio, total - before, total, term

    first = (a + 1) / (a * y - b * x + 1)
    start = np.float64(1), first, first, first, first - 1
    total = repeat(start, lambda s: abs(s[2]) + abs(s[4]) > s[3] * (_EPSILON / 4), step)[3]
    # In this form the large terms of the three gamma functions have cancelled already.
    n = a + b
    return total / a * _exp(log_density(a, n * x) + log_density(b, n * y) - log_density(n, n))


def incomplete_beta(a: Number, b: Number, x: Number, y: Number = None) -> Number:
    """`y` is 1 - x, from a caller that has more of its digits."""
    y = 1 - x if y is None else y

    def regular() -> Number:
        is_low = x * (b + 1) < y * (a + 1)
        pairs = (a, b), (b, a), (x, y), (y, x)
        share = _beta_share(*(select(is_low, *pair) for pair in pairs))
        return select(is_low, share, 1 - share)

    def limit() -> Number:
        is_valid = (a >= 0) & (b >= 0) & (x >= 0) & (y >= 0)
        is_valid = is_valid & ((a != b) | ((a > 0) & (a < math.inf)))
        is_past = (y == 0) | ((x > 0) & ((a == 0) | (b == math.inf)))
        return select(is_valid, select(is_past, 1.0, 0.0), math.nan)

    return branch((a > 0) & (b > 0) & (a + b < math.inf) & (x > 0) & (y > 0), regular, limit)


def _mixture(p: Number, s: Number, q: Number, t: Number) -> Number:
    """The sum over k of s**(p + k) exp(-s) / (p + k)! times the share of gamma(q + k) above t."""
    peak = greatest(_sqrt((p - q) ** 2 / 4 + s * t) - (p + q) / 2, 0.0)
    first = emit("math.floor", greatest(peak - DEVIATIONS * _sqrt(peak), 0.0))
    weight = _exp(log_density(p + first + 1, s)) / s
    share, rise = incomplete(True, q + first, t), _exp(log_density(q + first, t)) / (q + first)

    def step(state: Any) -> Any:
        k, weight, share, rise, total = state
        total = total + weight * share
        return k + 1, weight * s / (p + k + 1), share + rise, rise * t / (q + k + 1), total

    def goes_on(state: Any) -> Number:
        k, weight, share, _, total = state
        return (k <= peak) | (weight * share > total * (_EPSILON / 8))

    return repeat((first, weight, share, rise, np.float64(0)), goes_on, step)[4]


def non_central(upper: bool, a: Number, centre: Number, x: Number) -> Number:
    """The share above `x`, or below, of gamma(a + K), where K is Poisson with the mean `centre`."""

    def regular() -> Number:
        # The smaller tail is summed, so that it keeps its digits.
        is_high = x > a + centre
        pairs = (0.0, a), (centre, x), (a, 1.0), (x, centre)
        tail = _mixture(*(select(is_high, *pair) for pair in pairs))
        return select(is_high == upper, tail, 1 - tail)

    def limit() -> Number:
        is_valid = (a > 0) & (centre >= 0) & (centre < LARGEST_CENTRE)
        central = incomplete(upper, a, select((centre > 0) & (x > 0), math.inf, x))
        return select(is_valid, central, math.nan)

    is_near = (centre < LARGEST_CENTRE) & (a + x < 4 * LARGEST_CENTRE)
    return branch((a > 0) & (centre > 0) & (x > 0) & is_near, regular, limit)
