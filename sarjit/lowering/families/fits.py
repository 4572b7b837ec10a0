"""The parameters of a distribution that are the most likely to have given some samples."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.optimisation import bracketed_root
from sarjit.lowering.families.special_functions import special


def _finite(data: Any) -> Any:
    if not np.isfinite(data).all():
        raise ValueError("The data contains non-finite values.")
    return np.ravel(data)


def _above(data: Any, floc: Any) -> Any:
    excess = _finite(data) - floc
    if np.any(excess <= 0):
        raise ValueError("each sample must be greater than floc")
    return excess


@declare("scipy.stats.norm.fit", composed=True, set_up_first=True)
def normal(data: Any, *, floc: Any = None) -> Any:
    data = _finite(data)
    loc = data.mean() if floc is None else floc
    return loc, np.sqrt(np.mean((data - loc) ** 2))


@declare("scipy.stats.expon.fit", composed=True, set_up_first=True)
def exponential(data: Any, *, floc: Any = None) -> Any:
    data = _finite(data)
    loc = data.min() if floc is None else floc
    if data.min() < loc:
        raise ValueError("no sample may be less than floc")
    return float(loc), float(data.mean() - loc)


@declare("scipy.stats.rayleigh.fit", composed=True, set_up_first=True)
def rayleigh(data: Any, *, floc: Any) -> Any:
    """As `gamma.fit`."""
    return floc, np.sqrt(np.sum(_above(data, floc) ** 2) / (2 * len(data)))


@declare("scipy.stats.gamma.fit", composed=True, set_up_first=True)
def gamma(data: Any, *, floc: Any) -> Any:
    """It needs `floc`. A sample out of range raises `ValueError`, the base of SciPy's error."""
    excess = _above(data, floc)
    mean = excess.mean()
    gap = float(np.log(mean) - np.log(excess).mean())
    if not gap > 0:
        raise ValueError("the samples must not all be equal")
    # log(a) - digamma(a) lies between 1 / (2 * a) and 1 / a.
    shape = bracketed_root(lambda a: np.log(a) - special("digamma", a) - gap, 0.4 / gap, 1 / gap)
    return shape, floc, mean / shape
