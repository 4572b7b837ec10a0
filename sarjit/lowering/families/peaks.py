"""The peaks of a line, as `scipy.signal` finds and measures them."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare

_OF_PROMINENCE = "prominences", "left_bases", "right_bases"
_OF_WIDTH = "widths", "width_heights", "left_ips", "right_ips"


def _local_maxima(x: Any) -> Any:
    """The middle of each run of equal samples that is higher than both its neighbours."""
    peaks, count = np.flatnonzero((x[1:-1] > x[:-2]) & (x[1:-1] >= x[2:])), 0
    for k in range(len(peaks)):
        before = peaks[k]
        height, after = x[before + 1], before + 2
        while x[after] == height and after + 1 < len(x):
            after += 1
        peaks[count] = (before + after) >> 1
        count += int(x[after] < height)
    return peaks[:count]


def _spaced(peaks: Any, heights: Any, distance: Any) -> Any:
    """The peaks that are left when each, from the highest down, removes those too near it."""
    kept = np.ones(len(peaks), bool)
    for k in np.argsort(heights)[::-1]:
        for step in (-1, 1):
            near = k + step
            while kept[k] and 0 <= near < len(peaks) and abs(peaks[near] - peaks[k]) < distance:
                kept[near] = False
                near += step
    return peaks[kept]


def _within(values: Any, limits: Any, peaks: Any, length: Any) -> Any:
    """Each limit may be None, a number, or one for each sample."""
    is_pair = isinstance(limits, (tuple, list)) or np.shape(limits) == (2,)
    low, high = limits if is_pair else (limits, None)
    kept = np.ones(len(peaks), bool)
    if low is not None:
        kept &= values >= np.broadcast_to(low, length)[peaks]
    if high is not None:
        kept &= values <= np.broadcast_to(high, length)[peaks]
    return kept


def _bases(x: Any, peaks: Any, reach: Any, step: int) -> Any:
    """The lowest sample on one side of each peak, before one that is higher than the peak."""
    bases = peaks.copy()
    for k in range(len(peaks)):
        place = base = peaks[k]
        lowest = top = x[place]
        first, last = max(place - reach, 0), min(place + reach, len(x) - 1)
        while first <= place <= last and x[place] <= top:
            if x[place] < lowest:
                base, lowest = place, x[place]
            place += step
        bases[k] = base
    return bases


@declare("scipy.signal.find_peaks", composed=True)
def find_peaks(
    x: Any,
    height: Any = None,
    threshold: Any = None,
    distance: Any = None,
    prominence: Any = None,
    width: Any = None,
    wlen: Any = None,
    rel_height: Any = 0.5,
) -> Any:
    """Of two equal peaks within `distance`, the later is kept."""
    x = np.asarray(x, np.float64)
    if x.ndim != 1 or (distance is not None and distance < 1):
        raise ValueError("`x` must be a 1-D array, and `distance` at least 1")
    peaks, found = _local_maxima(x), {}
    if height is not None:
        peaks = peaks[_within(x[peaks], height, peaks, len(x))]
    if threshold is not None:
        for side in -1, 1:
            peaks = peaks[_within(x[peaks] - x[peaks + side], threshold, peaks, len(x))]
    if distance is not None:
        peaks = _spaced(peaks, x[peaks], distance)
    if prominence is not None or width is not None:
        least = (None, None) if prominence is None else prominence
        found = dict(zip(_OF_PROMINENCE, peak_prominences(x, peaks, wlen), strict=True))
        peaks, found = _chosen(peaks, found, _within(found["prominences"], least, peaks, len(x)))
    if width is not None:
        found.update(zip(_OF_WIDTH, _widths(x, peaks, rel_height, *found.values()), strict=True))
        peaks, found = _chosen(peaks, found, _within(found["widths"], width, peaks, len(x)))
    if threshold is not None:
        left, right = x[peaks] - x[peaks - 1], x[peaks] - x[peaks + 1]
        found = {"left_thresholds": left, "right_thresholds": right, **found}
    return peaks, found if height is None else {"peak_heights": x[peaks], **found}


def _chosen(peaks: Any, found: Any, kept: Any) -> Any:
    return peaks[kept], {name: values[kept] for name, values in found.items()}


@declare("scipy.signal.peak_prominences", composed=True, set_up_first=True)
def peak_prominences(x: Any, peaks: Any, wlen: Any = None) -> Any:
    x, peaks = np.asarray(x, np.float64), np.asarray(peaks).astype(np.int64, casting="safe")
    if x.ndim != 1 or peaks.ndim != 1 or np.any((peaks < 0) | (peaks >= len(x))):
        raise ValueError("`peaks` must be places in a line")
    if wlen is not None and not wlen > 1:
        raise ValueError("`wlen` must be larger than 1")
    reach = len(x) if wlen is None else math.ceil(wlen) // 2
    left, right = _bases(x, peaks, reach, -1), _bases(x, peaks, reach, 1)
    return x[peaks] - np.maximum(x[left], x[right]), left, right


def _crossings(x: Any, peaks: Any, bases: Any, heights: Any, step: int) -> Any:
    """Where the line falls to each height, between its peak and its base."""
    places = np.empty(len(peaks))
    for k in range(len(peaks)):
        place = peaks[k]
        while place != bases[k] and heights[k] < x[place]:
            place += step
        places[k] = place
        if x[place] < heights[k]:
            places[k] -= step * (heights[k] - x[place]) / (x[place - step] - x[place])
    return places


def _widths(x: Any, peaks: Any, rel_height: Any, rises: Any, left: Any, right: Any) -> Any:
    if rel_height < 0:
        raise ValueError("`rel_height` must be at least 0")
    heights = x[peaks] - rises * rel_height
    starts, ends = _crossings(x, peaks, left, heights, -1), _crossings(x, peaks, right, heights, 1)
    return ends - starts, heights, starts, ends


@declare("scipy.signal.peak_widths", composed=True)
def peak_widths(x: Any, peaks: Any, rel_height: Any = 0.5) -> Any:
    prominences = peak_prominences(x, peaks)
    return _widths(np.asarray(x, np.float64), np.asarray(peaks, np.int64), rel_height, *prominences)


@declare("scipy.signal.argrelextrema", composed=True)
def argrelextrema(
    data: Any, comparator: Any, axis: Any = 0, order: Any = 1, mode: Any = "clip"
) -> Any:
    if order < 1:
        raise ValueError("Order must be an int >= 1")
    places, found = np.arange(data.shape[axis]), np.ones(data.shape, bool)
    for shift in range(1, order + 1):
        for neighbours in places - shift, places + shift:
            found &= comparator(data, data.take(neighbours, axis, mode=mode))
    return np.nonzero(found)


@declare("scipy.signal.argrelmax", composed=True)
def argrelmax(data: Any, axis: Any = 0, order: Any = 1, mode: Any = "clip") -> Any:
    return argrelextrema(data, np.greater, axis, order, mode)


@declare("scipy.signal.argrelmin", composed=True)
def argrelmin(data: Any, axis: Any = 0, order: Any = 1, mode: Any = "clip") -> Any:
    return argrelextrema(data, np.less, axis, order, mode)
