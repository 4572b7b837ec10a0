"""Averages and order statistics over neighbourhoods."""

import math
from typing import Any

import numpy as np

from sarjit.signal.primitives import window_rank


def multilook(data: Any, looks: Any) -> Any:
    """The mean of each block of `looks` samples: one count for every axis, or one for each.

    Samples that do not fill a block are dropped. Values are averaged as they are, so pass
    `abs(image) ** 2` to reduce speckle, and a complex interferogram to keep its phase.
    """
    data = np.asarray(data)
    counts = _for_each_axis(looks, data.ndim, "looks")
    shape, whole = [], []
    for n, count in zip(data.shape, counts, strict=True):
        shape += [n // count, count]
        whole.append(slice(n // count * count))
    return data[tuple(whole)].reshape(shape).mean(axis=tuple(range(1, len(shape), 2)))


def rank_filter(data: Any, rank: int, size: Any) -> Any:
    """The value of `rank` in the window around each sample: 0 is the least, -1 the greatest.

    `size` is one length for every axis, or one for each. The image is mirrored beyond its edges,
    as by `scipy.ndimage`, and NaN counts as the greatest value.
    """
    data = np.asarray(data)
    sizes = _for_each_axis(size, data.ndim, "size")
    if data.dtype.kind == "c":
        raise TypeError("complex samples have no rank: take their magnitude first")
    if not -math.prod(sizes) <= rank < math.prod(sizes):
        raise ValueError("rank must be a position within the window")
    if data.size == 0:
        return data.copy()
    return window_rank(data, sizes, rank)


def median_filter(data: Any, size: Any) -> Any:
    """The `rank_filter` for the middle value, or the upper of the two in an even window."""
    return rank_filter(data, math.prod(_for_each_axis(size, np.ndim(data), "size")) // 2, size)


def _for_each_axis(value: Any, ndim: int, name: str) -> tuple[int, ...]:
    counts = (value,) * ndim if np.ndim(value) == 0 else tuple(value)
    if len(counts) != ndim or min(counts) < 1:
        raise ValueError(f"{name} must be a positive integer, or one for each axis")
    return counts
