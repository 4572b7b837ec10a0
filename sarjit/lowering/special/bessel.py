"""Bessel functions of a real argument."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import refuse_unless
from sarjit.lowering.api import Number, branch, emit, repeat, select
from sarjit.lowering.elementary import hypot, phasor
from sarjit.lowering.special.series import PI, fitted, integral, polynomial

# Below its crossover each kind is a power series. Above, I is an asymptotic one, and the envelope
# of J a fit. With these many terms each reaches the rounding of a float64 where they meet.
I_CROSSOVER, I_POWER_TERMS, ASYMPTOTIC_TERMS = 20.0, 36, 26
J_CROSSOVER, J_POWER_TERMS, ENVELOPE_TERMS = 3.0, 15, 22
# SciPy gives NaN past this argument or order, and the recurrences would take too long.
LARGEST_ARGUMENT = 2.0**30
# The logarithm of the factor by which a shrinking product is kept in range.
RESCALING = 300

_sqrt = functools.partial(emit, "math.sqrt")
_log = functools.partial(emit, "math.log")
_exp = functools.partial(emit, "math.exp")


def _power_series(order: int, x: Number, sign: int, count: int) -> Number:
    terms = [sign**k / (math.factorial(k) * math.factorial(k + order)) for k in range(count)]
    return polynomial(terms, x * x / 4) * (x / 2 if order else 1)


def modified(order: int, x: Number, scaled: bool = False) -> Number:
    """I of the order 0 or 1, over exp(|x|) if it is `scaled`."""
    size = abs(x)

    def near() -> Number:
        return _power_series(order, x, 1, I_POWER_TERMS) * (_exp(-size) if scaled else 1)

    def far() -> Number:
        factors = [((2 * k - 1) ** 2 - 4 * order) / (8 * k) for k in range(1, ASYMPTOTIC_TERMS)]
        terms = [math.prod(factors[:k]) for k in range(ASYMPTOTIC_TERMS)]
        value = polynomial(terms, 1 / size) * (
            (1 if scaled else _exp(size)) / _sqrt(math.tau * size)
        )
        return select(x < 0, -value, value) if order else value

    return branch(size < I_CROSSOVER, near, far)


@functools.cache
def _envelope_terms(order: int, part: str) -> list[float]:
    """Of Hankel's P + iQ, in powers of 2 crossover / x - 1."""

    def envelope(t: Any) -> Any:
        slope = 1j * (t + 1) / (4 * J_CROSSOVER)
        total = integral(lambda u: np.exp(-u) * (u * (1 + slope * u)) ** (order - 0.5))
        return getattr(total, part) * (1 + order) / np.sqrt(PI)

    return fitted(envelope, ENVELOPE_TERMS)


def first_kind(order: int, x: Number) -> Number:
    """J of the order 0 or 1."""
    size = abs(x)

    def far() -> Number:
        t, turn = 2 * J_CROSSOVER / size - 1, phasor(size)
        p, q = (polynomial(_envelope_terms(order, part), t) for part in ("real", "imag"))
        plus, minus = turn.imag + turn.real, turn.imag - turn.real
        value = (p * minus + q * plus if order else p * plus - q * minus) / _sqrt(math.pi * size)
        return select(x < 0, -value, value) if order else value

    return branch(size < J_CROSSOVER, lambda: _power_series(order, x, -1, J_POWER_TERMS), far)


def _whole_order(order: Number) -> Number:
    is_whole = (order == emit("math.floor", order)) & (abs(order) < LARGEST_ARGUMENT)
    message = "the order of jv and iv must be a whole number"
    refuse_unless(is_whole, message, "Call it outside the kernel.")
    return select(is_whole, abs(order), 0)


def _fall(low: Number, high: Number, x: Number, sign: int, margin: Number) -> Any:
    """The function of the order `high` over that of `low`, by ratios from `margin` further up.

    It comes as a factor and the logarithm of another, since it may be too small for one number.
    """

    def step(state: Any) -> Any:
        k, ratio, product, exponent = state
        ratio = x / (2 * k + sign * x * ratio)
        product = select(k > high, product, product * ratio)
        is_small = abs(product) < math.exp(-RESCALING)
        product = select(is_small, product * math.exp(RESCALING), product)
        return k - 1, ratio, product, select(is_small, exponent - RESCALING, exponent)

    top, zero = select(high > low, high + emit("math.ceil", margin), low), np.float64(0)
    return repeat((top, zero, np.float64(1), zero), lambda state: state[0] > low, step)[2:]


def jv(order: Number, x: Number) -> Number:
    n, size = _whole_order(order), abs(x)
    # The recurrence is stable upwards as far as the argument, and downwards beyond it.
    turn = select(size < n, emit("math.floor", size), n)
    reached = repeat(
        (np.float64(0), first_kind(0, size), first_kind(1, size)),
        lambda s: s[0] < turn,
        lambda s: (s[0] + 1, s[2], 2 * (s[0] + 1) / size * s[2] - s[1]),
    )[1]
    ratio, exponent = _fall(turn, n, size, -1, 12 + 4 * _sqrt(n))
    value = reached * ratio * _exp(exponent)
    return select((n % 2 == 1) & ((x < 0) != (order < 0)), -value, value)


def iv(scaled: bool, order: Number, x: Number) -> Number:
    n, size = _whole_order(order), select(abs(x) > LARGEST_ARGUMENT, math.nan, abs(x))
    ratio, exponent = _fall(np.float64(0), n, x, 1, 12 + 7 * _sqrt(select(size > 0, size, 0)))
    value = modified(0, size, True) * ratio
    if scaled:
        return value * _exp(exponent)
    growth = _exp((size + exponent) / 2)
    limit = select(n % 2 == 1, x, abs(x)) * math.inf + (x - x)
    return select(abs(x) > LARGEST_ARGUMENT, limit, value * growth * growth)


def kv(scaled: bool, order: Number, x: Number) -> Number:
    """The integral of exp(-x cosh t) cosh(order t), for which even steps converge quickest."""
    order, breadth = abs(order), hypot(x, order)
    is_regular = (x > 0) & (breadth < LARGEST_ARGUMENT)
    gap, crest = 1 / _sqrt(22 + 2.2 * breadth), _log(order + breadth) - _log(x)
    # The largest term is taken out of the sum, which could otherwise leave the range.
    height = emit("math.floor", order * crest - (breadth - x))
    growth = _exp((height if scaled else height - x) / 2)
    is_summed = is_regular & (growth < math.inf)

    def step(state: Any) -> Any:
        k, _, total = state
        rise, half = order * (k * gap), emit("math.sinh", k * gap / 2)
        term = _exp(rise - 2 * x * half * half - height) * (1 + _exp(-2 * rise))
        return k + 1, term, total + term

    def goes_on(state: Any) -> Number:
        k, term, total = state
        return is_summed & ((k * gap < crest + gap) | (term > total * 2.0**-56))

    total = repeat((np.float64(1), np.float64(1), _exp(-height)), goes_on, step)[2]
    value = select(
        is_summed, total * (gap / 2) * growth * growth, select(is_regular, growth, math.nan)
    )
    value = value if scaled else select((x >= LARGEST_ARGUMENT) & (order < x), 0, value)
    return select((x == 0) & (order == order), math.inf, value)
