"""SciPy's statistics of a whole image or window, as speckle filters and autofocus use them."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare


@declare("scipy.stats.variation", composed=True)
def variation(a: Any, axis: Any = 0, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / np.mean(a, axis, keepdims=keepdims)


@declare("scipy.stats.entropy", composed=True)
def entropy(pk: Any, *, base: Any = None, axis: Any = 0) -> Any:
    """Of one distribution."""
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    shares = np.asarray(pk) / np.sum(pk, axis, keepdims=True)
    terms = np.where(shares < 0, np.inf, shares * np.log(np.where(shares == 0, 1, shares)))
    return -np.sum(terms, axis) / (1 if base is None else math.log(base))
