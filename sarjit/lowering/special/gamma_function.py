"""The gamma function, its logarithm and derivatives, and its incomplete forms."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.lowering.api import Number, branch, emit, negate, repeat, select
from sarjit.lowering.elementary import phasor
from sarjit.lowering.special.series import fitted, integral, polynomial

# From this argument, Stirling's series reaches the rounding of a float64 with these numbers.
STIRLING_START = 12
BERNOULLI = 1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510
# Of the fit around 2, to which a smaller argument is moved.
NEAR_TERMS = 20
# Past this the gamma function overflows.
LARGEST_ARGUMENT = 172.0
# Of the series of an incomplete function whose order is below a half, up to 1.5.
SMALL_TERMS = 22
# Of an inverse, which takes about five.
MOST_STEPS = 200

_EPSILON = float(np.finfo(float).eps)
_STIRLING = [b / ((2 * k + 1) * (2 * k + 2)) for k, b in enumerate(BERNOULLI)]

_log = functools.partial(emit, "math.log")
_log1p = functools.partial(emit, "math.log1p")
_exp = functools.partial(emit, "math.exp")


@functools.cache
def _near_terms() -> list[float]:
    """Of gammaln(2 + z) / z, in powers of 2 z."""
    return fitted(
        lambda t: np.log(integral(lambda u: u ** (1 + t / 2) * np.exp(-u))) * 2 / t, NEAR_TERMS
    )


def _stirling_rest(x: Number) -> Number:
    return polynomial(_STIRLING, 1 / (x * x)) / x


def _moved(x: Number) -> tuple[Number, Number]:
    """The logarithm of gamma within a half of 2, and the ratio of gamma(x) to that."""
    z = x - emit("math.roundeven", x)
    whole, ratio = x - z, 1.0
    for k in range(2, STIRLING_START):
        ratio = ratio * select(whole > k, z + k, 1)
    ratio = select(whole > 1, ratio, select(whole == 1, x, x * (x + 1)))
    return z * polynomial(_near_terms(), 2 * z), ratio


def _half_turns(x: Number) -> Number:
    """exp(i pi x), whose imaginary part keeps its digits near every integer."""
    whole = emit("math.roundeven", x)
    return phasor(math.pi * (x - whole)) * select(whole % 2 == 0, 1.0, -1.0)


def _is_pole(x: Number) -> Number:
    return (x <= 0) & (x == emit("math.floor", x))


def _positive_gammaln(x: Number) -> Number:
    def near() -> Number:
        logarithm, ratio = _moved(x)
        return logarithm + select(x < 1.5, -1.0, 1.0) * _log(ratio)

    def far() -> Number:
        return (x - 0.5) * (_log(x) - 1) + (math.log(math.tau) - 1) / 2 + _stirling_rest(x)

    return branch(x < STIRLING_START, near, far)


def gammaln(x: Number) -> Number:
    value = _positive_gammaln(abs(x))

    def reflected() -> Number:
        return select(x == -math.inf, x, -_log(abs(x * _half_turns(x).imag) / math.pi) - value)

    return branch(x <= -0.5, reflected, lambda: _just_below_zero(x, value))


def _just_below_zero(x: Number, otherwise: Number) -> Number:
    return branch(x < 0, lambda: _moved(x)[0] - _log(-_moved(x)[1]), lambda: otherwise)


def _positive_gamma(x: Number) -> Number:
    def near() -> Number:
        logarithm, ratio = _moved(x)
        return select(x < 1.5, _exp(logarithm) / ratio, _exp(logarithm) * ratio)

    def far() -> Number:
        y = select(x > LARGEST_ARGUMENT, LARGEST_ARGUMENT, x)
        root = emit("math.powf", y, y / 2 - 0.25)
        return root * _exp(-y) * (math.sqrt(math.tau) * _exp(_stirling_rest(y))) * root

    return branch(x < STIRLING_START, near, far)


def gamma(x: Number) -> Number:
    value = _positive_gamma(select(x <= -0.5, -x, x))

    def reflected() -> Number:
        return select(_is_pole(x), math.nan, -math.pi / (x * _half_turns(x).imag) / value)

    return branch(x <= -0.5, reflected, lambda: value)


def _raised(x: Number, power: int) -> tuple[Number, Number]:
    """`x` after whole steps up to Stirling's range, and the sum of 1 / x**power on the way."""
    return repeat(  # type: ignore[no-any-return]
        (select(_is_pole(x), math.nan, x), np.float64(0)),
        lambda state: state[0] < STIRLING_START + 2 * (power - 1),
        lambda state: (state[0] + 1, state[1] + 1 / state[0] ** power),
    )


def digamma(x: Number) -> Number:
    y, passed = _raised(select(x < 0, 1 - x, x), 1)
    terms = [0, *(b / (2 * k + 2) for k, b in enumerate(BERNOULLI))]
    value = (_log(y) - passed) - 0.5 / y - polynomial(terms, 1 / (y * y))

    def reflected() -> Number:
        turn = _half_turns(x)
        return select(_is_pole(x), math.nan, value - math.pi * turn.real / turn.imag)

    return branch(x < 0, reflected, lambda: select(x == 0, -1 / x, value))


def polygamma(order: int, x: Number) -> Number:
    if not order:
        return digamma(x)
    y, passed = _raised(x, order + 1)
    terms = [b * math.comb(2 * k + order + 1, order - 1) / order for k, b in enumerate(BERNOULLI)]
    rest = polynomial([1 / order, *terms], 1 / (y * y)) + 0.5 / y
    total = select(_is_pole(x), math.inf, passed + rest / y**order)
    return total * float((-1) ** (order + 1) * math.factorial(order))


def log_density(a: Number, x: Number) -> Number:
    """Of x**a exp(-x) / gamma(a). For a large `a`, the large terms are cancelled beforehand."""

    def far() -> Number:
        excess = (x - a) / a
        logarithm = select(excess < -0.5, _log(x / a), _log1p(excess))
        return a * (logarithm - excess) + (_log(a / math.tau) / 2 - _stirling_rest(a))

    return branch(a < STIRLING_START, lambda: a * _log(x) - x - _positive_gammaln(a), far)


def _log_lower_of_small(a: Number, x: Number) -> Number:
    """For an `a` below a half. Each term holds it, so the upper share keeps its digits."""
    terms = [0, *((-1) ** k / math.factorial(k) / (a + k) for k in range(1, SMALL_TERMS))]
    log_factorial = a * polynomial(_near_terms(), 2 * a) - _log1p(a)
    return a * _log(x) - log_factorial + _log1p(a * polynomial(terms, x))


def _lower_series(a: Number, x: Number) -> Number:
    def step(state: Any) -> Any:
        divisor, term, total = state
        term = term * (x / divisor)
        return divisor + 1, term, total + term

    return repeat((a + 1, 1 / a, 1 / a), lambda s: s[1] > s[2] * (_EPSILON / 4), step)[2]


def _upper_fraction(a: Number, x: Number) -> Number:
    """Legendre's continued fraction, as the sum of the differences of its convergents."""

    def step(state: Any) -> Any:
        k, ratio, term, total = state
        top, bottom = k * (a - k), x + 1 - a + 2 * k
        after = 1 / (bottom + top * ratio)
        term = term * (-top * ratio * after)
        return k + 1, after, term, total + term

    first = 1 / (x + 1 - a)
    start = np.float64(1), first, first, first
    return repeat(start, lambda s: abs(s[2]) > s[3] * (_EPSILON / 4), step)[3]


def _log_share(a: Number, x: Number) -> tuple[Number, Number]:
    """Whether it is the share above `x` that is summed, and its logarithm."""
    is_upper = x >= a + 1

    def summed() -> Number:
        total = branch(is_upper, lambda: _upper_fraction(a, x), lambda: _lower_series(a, x))
        return _log(total) + log_density(a, x)

    return is_upper, branch(is_upper | (a >= 0.5), summed, lambda: _log_lower_of_small(a, x))


def incomplete(upper: Number, a: Number, x: Number) -> Number:
    """The share of gamma(a) that lies below `x`, or above it."""

    def regular() -> Number:
        is_upper, share = _log_share(a, x)
        return select(is_upper == upper, _exp(share), -emit("math.expm1", share))

    def limit() -> Number:
        is_undefined = negate((a >= 0) & (x >= 0)) | (a == x)
        return select(is_undefined, math.nan, select((x < a) == upper, 1.0, 0.0))

    return branch((a > 0) & (x > 0) & (a + x < math.inf), regular, limit)


def incomplete_inverse(upper: bool, a: Number, share: Number) -> Number:
    """The logarithm of a tail is concave in that of x, so Newton's steps from its far side hold."""
    is_upper, tail = (share <= 0.5) == upper, select(share <= 0.5, share, 1 - share)
    goal = _log(tail)

    def step(state: Any) -> Any:
        x, _, count = state
        is_summed, reached = _log_share(a, x)
        reached = select(is_summed == is_upper, reached, _log(-emit("math.expm1", reached)))
        change = (goal - reached) * _exp(reached - log_density(a, x))
        x = x * _exp(select(is_upper, -change, change))
        return x, select(x > 0, change, 0), count + 1

    def regular() -> Number:
        # Chernoff's bounds, and the first term of the series.
        reach, power = emit("math.sqrt", -2 * a * goal), _exp((goal + _positive_gammaln(a + 1)) / a)
        start = select(is_upper, a + reach - goal, select(a - reach > power, a - reach, power))
        state = start, select(start > 0, np.float64(1), 0), 0
        return repeat(state, lambda s: (abs(s[1]) > 1e-9) & (s[2] < MOST_STEPS), step)[0]

    is_valid = (a > 0) & (a < math.inf)
    limit = select(is_valid & (tail == 0), select(is_upper, math.inf, 0.0), math.nan)
    return branch(is_valid & (tail > 0), regular, lambda: limit)
