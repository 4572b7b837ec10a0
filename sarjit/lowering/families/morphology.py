"""The binary morphology of `scipy.ndimage`, as minimum and maximum filters."""

from typing import Any

import numpy as np

from sarjit.lowering.api import call, declare
from sarjit.lowering.families.regions import label


@declare("sarjit.morph_once", spelling="")
def morph_once(mask: Any, structure: Any, border_value: Any, dilates: bool) -> Any:
    name, origin = "minimum", [0] * structure.ndim
    if dilates:
        name, origin = "maximum", [n % 2 - 1 for n in structure.shape]
        structure = call("numpy.flip", structure)
    edges = {"mode": "constant", "cval": border_value != 0, "origin": origin}
    return call(f"scipy.ndimage.{name}_filter", mask, footprint=structure, **edges)


def _morph(input: Any, structure: Any, iterations: Any, border_value: Any, dilates: bool) -> Any:
    mask = np.asarray(input) != 0
    if structure is None:
        structure = np.abs(np.indices((3,) * mask.ndim) - 1).sum(axis=0) <= 1
    structure = np.asarray(structure) != 0
    if iterations < 1:
        raise ValueError("a kernel needs iterations of at least 1")
    for _ in range(iterations):
        mask = morph_once(mask, structure, border_value, dilates)
    return mask


@declare("scipy.ndimage.binary_erosion", composed=True)
def erosion(
    input: Any, structure: Any = None, iterations: Any = 1, *, border_value: Any = 0
) -> Any:
    """In all four, `iterations` must be at least 1, and `structure` not all zero."""
    return _morph(input, structure, iterations, border_value, False)


@declare("scipy.ndimage.binary_dilation", composed=True)
def dilation(
    input: Any, structure: Any = None, iterations: Any = 1, *, border_value: Any = 0
) -> Any:
    return _morph(input, structure, iterations, border_value, True)


@declare("scipy.ndimage.binary_opening", composed=True)
def opening(
    input: Any, structure: Any = None, iterations: Any = 1, *, border_value: Any = 0
) -> Any:
    eroded = _morph(input, structure, iterations, border_value, False)
    return _morph(eroded, structure, iterations, border_value, True)


@declare("scipy.ndimage.binary_closing", composed=True)
def closing(
    input: Any, structure: Any = None, iterations: Any = 1, *, border_value: Any = 0
) -> Any:
    dilated = _morph(input, structure, iterations, border_value, True)
    return _morph(dilated, structure, iterations, border_value, False)


@declare("scipy.ndimage.binary_fill_holes", composed=True)
def fill_holes(input: Any) -> Any:
    """A hole is a region of the background that does not reach the edge."""
    regions = label(np.pad(np.asarray(input) == 0, 1, constant_values=True))[0]
    return regions[(slice(1, -1),) * regions.ndim] != 1
