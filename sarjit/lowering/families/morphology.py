"""The morphology of `scipy.ndimage`, most of it as minimum and maximum filters."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.lowering.api import as_array, axes_of, call, constant, declare, require_option
from sarjit.lowering.families.image_filters import for_each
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
    inner = regions[(slice(1, -1),) * regions.ndim]
    # Only in a line is the border two regions.
    return (inner != 1) & (inner != regions[-1]) if regions.ndim == 1 else inner != 1


@declare("scipy.ndimage.binary_propagation", composed=True)
def propagation(
    input: Any, structure: Any = None, mask: Any = None, *, border_value: Any = 0
) -> Any:
    """With a `structure` that `label` takes, and that holds its centre."""
    seeds = np.asarray(input) != 0
    allowed = np.ones_like(seeds) if mask is None else np.asarray(mask) != 0
    if allowed.shape != seeds.shape:
        raise RuntimeError("mask and input must have equal sizes")
    regions, count = label(allowed, structure)
    if structure is not None and not np.asarray(structure)[(1,) * seeds.ndim]:
        raise ValueError("in a kernel, the structure must hold its centre")
    is_reached = np.zeros(count + 1, bool)
    is_reached[regions[dilation(seeds, structure, border_value=border_value) & allowed]] = True
    return seeds | is_reached[regions]


def _grey(
    dilates: bool, input: Any, size: Any = None, footprint: Any = None, **options: Any
) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    a = as_array(input)
    require_option("origin", options.pop("origin", 0), 0)
    if not dilates:
        return call("scipy.ndimage.minimum_filter", a, size, footprint, **options)
    if footprint is None:
        extents = for_each(1 if size is None else size, len(axes_of(options.get("axes"), a.ndim)))
    else:
        footprint = call("numpy.flip", footprint)
        extents = footprint.shape
    origin = [n % 2 - 1 for n in extents]
    return call("scipy.ndimage.maximum_filter", a, size, footprint, origin=origin, **options)


def _grey_pair(
    closes: bool, input: Any, size: Any = None, footprint: Any = None, **options: Any
) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    return _grey(
        not closes, _grey(closes, input, size, footprint, **options), size, footprint, **options
    )


def _top_hat(
    is_black: bool, input: Any, size: Any = None, footprint: Any = None, **options: Any
) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    a, smooth = as_array(input), _grey_pair(is_black, input, size, footprint, **options)
    if a.dtype.kind == "b":
        return a ^ smooth
    return smooth - a if is_black else a - smooth


@declare("scipy.ndimage.morphological_gradient")
def _gradient(input: Any, size: Any = None, footprint: Any = None, **options: Any) -> Any:
    """With no `structure`. Takes `mode` and `cval`."""
    high, low = (_grey(dilates, input, size, footprint, **options) for dilates in (True, False))
    return high - low


declare("scipy.ndimage.white_tophat")(functools.partial(_top_hat, False))
declare("scipy.ndimage.black_tophat")(functools.partial(_top_hat, True))
declare("scipy.ndimage.grey_erosion")(functools.partial(_grey, False))
declare("scipy.ndimage.grey_dilation")(functools.partial(_grey, True))
declare("scipy.ndimage.grey_opening")(functools.partial(_grey_pair, False))
declare("scipy.ndimage.grey_closing")(functools.partial(_grey_pair, True))


def _lower_envelope(heights: Any, step: Any) -> Any:
    """At each place, the first of the lowest parabolas, whose vertices are the finite heights."""
    vertices, starts, count = np.zeros(len(heights), np.int64), np.zeros(len(heights)), 0
    for k in range(len(heights)):
        if heights[k] < np.inf:
            start = -np.inf
            while count:
                last = int(vertices[count - 1])
                start = float((heights[k] - heights[last]) / (step**2 * (k - last)) + k + last) / 2
                if start > starts[count - 1]:
                    break
                count -= 1
            vertices[count], starts[count] = k, start
            count += 1
    lowest, piece = np.empty(len(heights), np.int32), 0
    for k in range(len(heights)):
        while piece + 1 < count and starts[piece + 1] < k:
            piece += 1
        lowest[k] = vertices[piece]
    return lowest


@declare("scipy.ndimage.distance_transform_edt", composed=True, spelling="", set_up_first=True)
def distance_transform(
    input: Any, sampling: Any = None, return_distances: Any = True, return_indices: Any = False
) -> Any:
    """With no zero in the input, every distance is infinite and every index 0. With a `sampling`,
    rounding decides between zeros that are as near."""
    wants_distances, wants_indices = constant(return_distances), constant(return_indices)
    if not (wants_distances or wants_indices):
        raise RuntimeError("at least one of return_distances/return_indices must be True")
    squares = np.where(np.atleast_1d(input) != 0, np.inf, 0)
    indices: Any = []
    for step in for_each(1.0 if sampling is None else sampling, squares.ndim):
        squares = np.moveaxis(squares, 0, -1).copy()
        lines = squares.reshape(math.prod(squares.shape[:-1]), squares.shape[-1])
        lowest: Any = np.empty(lines.shape, np.int32)
        for k in range(len(lines)):
            lowest[k] = _lower_envelope(lines[k], float(step))
        lowest = lowest.reshape(squares.shape)
        offsets = float(step) * (np.arange(squares.shape[-1]) - lowest)
        squares = np.take_along_axis(squares, lowest, -1) + offsets**2
        if wants_indices:
            indices = [np.take_along_axis(np.moveaxis(a, 0, -1), lowest, -1) for a in indices]
            indices = [*indices, lowest]
    if not wants_indices:
        return np.sqrt(squares)
    return (np.sqrt(squares), np.stack(indices)) if wants_distances else np.stack(indices)
