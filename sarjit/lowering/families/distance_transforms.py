"""How far each sample is from the nearest zero, as `scipy.ndimage` measures it."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option
from sarjit.lowering.families.image_filters import for_each

# More steps than any image has, with room to add to it.
_UNREACHED = 1 << 30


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


@declare("scipy.ndimage.distance_transform_cdt", composed=True, spelling="", set_up_first=True)
def steps_to_zero(input: Any, metric: Any = "chessboard") -> Any:
    """The distances alone, by a metric that is named."""
    from scipy.ndimage import minimum_filter

    metric = require_option("metric", metric, "chessboard", "taxicab", "cityblock", "manhattan")
    is_zero = np.asarray(input) == 0
    places = np.arange(is_zero.shape[-1], dtype=np.int32)
    before = np.maximum.accumulate(np.where(is_zero, places, -_UNREACHED), -1)
    after = np.minimum.accumulate(np.where(is_zero, places, _UNREACHED)[..., ::-1], -1)[..., ::-1]
    steps = np.minimum(places - before, after - places)
    for axis in range(steps.ndim - 2, -1, -1):
        # A diagonal step moves along the axes that are done already, at no further cost.
        done = tuple(range(axis, steps.ndim - 1)) if metric == "chessboard" else ()
        for rows in np.moveaxis(steps, axis, 0), np.moveaxis(steps, axis, 0)[::-1]:
            for k in range(1, len(rows)):
                nearest = minimum_filter(rows[k - 1], 3, mode="nearest", axes=done)
                rows[k] = np.minimum(rows[k], nearest + 1)
    return np.where(steps > _UNREACHED // 2, -1, steps)
