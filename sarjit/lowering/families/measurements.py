"""SciPy's statistics of a whole image or window, as speckle filters use them."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare


@declare("scipy.ndimage.mean", composed=True)
def mean(input: Any) -> Any:
    """Without labels."""
    return np.sum(input) / np.float64(np.size(input))


@declare("scipy.ndimage.variance", composed=True)
def variance(input: Any) -> Any:
    """Without labels."""
    centred = np.asarray(input) - mean(input)
    return mean(centred * np.conj(centred))


@declare("scipy.ndimage.standard_deviation", composed=True)
def standard_deviation(input: Any) -> Any:
    """Without labels."""
    return np.sqrt(variance(input))


@declare("scipy.stats.variation", composed=True)
def variation(a: Any, axis: Any = 0, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / np.mean(a, axis, keepdims=keepdims)
