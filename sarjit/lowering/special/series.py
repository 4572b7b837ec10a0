"""Polynomials that stand for functions, fitted in extended precision when first needed."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sarjit.lowering.api import Number
from sarjit.lowering.families.multiply_add import multiply_add

PI = 4 * np.arctan(np.longdouble(1))


def polynomial(coefficients: Sequence[float], x: Number) -> Number:
    """The coefficients are those of rising powers."""
    return functools.reduce(lambda value, c: multiply_add(value, x, c), coefficients[::-1])


def fitted(function: Callable[[Any], Any], terms: int) -> list[float]:
    """The polynomial that meets `function` at the Chebyshev points from -1 to 1."""
    angles = PI * (np.arange(terms) + 0.5) / terms
    weights = np.cos(np.outer(np.arange(terms), angles)) @ function(np.cos(angles)) * 2 / terms
    weights[0] /= 2
    return list(map(float, np.polynomial.chebyshev.cheb2poly(weights)))


def integral(function: Callable[[Any], Any]) -> Any:
    """From 0 to infinity, of what falls off as exp(-u) does. It gets a column of places."""
    step = np.longdouble(1) / 32
    t = np.arange(-160, 160)[:, None] * step
    u = np.exp(t - np.exp(-t))
    return np.sum(function(u) * u * (1 + np.exp(-t)), axis=0) * step
