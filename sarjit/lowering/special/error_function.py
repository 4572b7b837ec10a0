"""The tails of the error function, and its inverse."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.lowering.api import Number, branch, emit, select
from sarjit.lowering.elementary import copysign
from sarjit.lowering.families.multiply_add import multiply_add
from sarjit.lowering.special.series import PI, fitted, integral, polynomial

# The argument that maps to the middle of the fit, which then needs the fewest terms.
MIDDLE, TAIL_TERMS = 3.75, 24
# Up to a half, this many terms of the inverse's power series reach the rounding of a float64.
INVERSE_TERMS = 25
# Past this, exp(-x * x) is 0.
LARGEST_ROOT = 28.0

_HALF_ROOT_PI = math.sqrt(math.pi) / 2


@functools.cache
def _tail_terms() -> list[float]:
    def scaled(t: Any) -> Any:
        x = MIDDLE * (1 + t) / (1 - t)
        width = 1 / (1 + 2 * x)
        return integral(lambda u: np.exp(-u * width * (u * width + 2 * x))) * 2 / np.sqrt(PI)

    return fitted(scaled, TAIL_TERMS)


def _scaled_tail(x: Number) -> Number:
    """exp(x * x) * erfc(x), from 0 up."""
    return polynomial(_tail_terms(), 1 - 2 * MIDDLE / (x + MIDDLE)) * (0.5 / (x + 0.5))


def _gaussian(x: Number, sign: int) -> Number:
    """exp(sign * x * x), which would magnify the rounding of the square."""
    x = select(abs(x) > LARGEST_ROOT, LARGEST_ROOT, x)
    square = x * x
    return emit("math.exp", sign * square) * (1 + sign * multiply_add(x, x, -square))


def erfc(x: Number) -> Number:
    tail = _scaled_tail(abs(x)) * _gaussian(x, -1)
    return select(x < 0, 2 - tail, select(x == 0, 1, tail))


def erfcx(x: Number) -> Number:
    tail = _scaled_tail(abs(x))
    return branch(x < 0, lambda: 2 * _gaussian(x, 1) - tail, lambda: tail)


@functools.cache
def _inverse_terms() -> list[float]:
    c = [1.0]
    for k in range(1, INVERSE_TERMS):
        c.append(math.fsum(c[m] * c[k - 1 - m] / ((m + 1) * (2 * m + 1)) for m in range(k)))
    return [each / (2 * k + 1) * _HALF_ROOT_PI ** (2 * k + 1) for k, each in enumerate(c)]


def _inverse_of_tail(tail: Number) -> Number:
    # Winitzki's approximation has two or three digits, which each step of Halley's triples.
    goal = emit("math.log", tail)
    spread = goal + emit("math.log", 2 - tail)
    middle = 2 / (math.pi * 0.147) + spread / 2
    x = emit("math.sqrt", emit("math.sqrt", middle * middle - spread / 0.147) - middle)
    for _ in range(2):
        scaled = _scaled_tail(x)
        error, reach = emit("math.log", scaled) - x * x - goal, _HALF_ROOT_PI * scaled
        x = x + error * reach / (1 + error * (0.5 - x * reach))
    return select(tail == 0, math.inf, x)


def _inverse(y: Number, tail: Number) -> Number:
    """`tail` is 1 - |y|, with all its digits."""
    return branch(
        abs(y) <= 0.5,
        lambda: y * polynomial(_inverse_terms(), y * y),
        lambda: copysign(_inverse_of_tail(tail), y),
    )


def erfinv(y: Number) -> Number:
    return _inverse(y, 1 - abs(y))


def erfcinv(y: Number) -> Number:
    return _inverse(1 - y, select(y > 1, 2 - y, y))


def ndtr(x: Number) -> Number:
    return erfc(x * -math.sqrt(0.5)) / 2


def ndtri(p: Number) -> Number:
    return 0 - math.sqrt(2) * erfcinv(2 * p)
