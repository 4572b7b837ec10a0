"""What SciPy measures of the regions that `ndimage.label` has numbered."""

import operator
from typing import Any

import numpy as np

from sarjit.ast_frontend.objects import Deferred, Maybe, Series
from sarjit.lowering.api import Array, declare, require_option, weaken

_BOXES = "[tuple(map(slice, *box)) if box[1][0] else None for box in {}.tolist()]"


def _is_one_region(labels: Any, index: Any) -> Any:
    return labels is None or index is None or np.ndim(index) == 0


def _region(input: Any, labels: Any, index: Any) -> Any:
    """The values with one label, or with any that is positive."""
    if labels is None:
        return np.asarray(input)
    values, labels = np.broadcast_arrays(input, labels)
    return values[labels > 0 if index is None else labels == index]


class _Regions:
    """The elements whose labels are wanted, each with a slot in a table of `count` results."""

    def __init__(self, input: Any, labels: Any, index: Any) -> None:
        values, labels = np.broadcast_arrays(input, labels)
        wanted = np.asarray(index)
        low, high = wanted.min(initial=1), wanted.max(initial=0)
        self.shape = labels.shape
        self.places = np.flatnonzero((labels >= low) & (labels <= high))
        self.values, found = values.ravel()[self.places], labels.ravel()[self.places]
        are_whole = labels.dtype.kind != "f" and wanted.dtype.kind != "f"
        if are_whole and float(high) - float(low) < labels.size:
            self.count = int(high) - int(low) + 1
            self.slots, self.wanted = (
                each.astype(np.int64) - np.int64(low) for each in (found, wanted)
            )
        else:
            # Labels that lie between the wanted ones get slots too, which nothing reads.
            known = np.sort(wanted, axis=None)
            self.count = 2 * len(known) + 1
            self.slots, self.wanted = (
                np.searchsorted(known, each) + np.searchsorted(known, each, "right")
                for each in (found, wanted)
            )

    def totals(self, amounts: Any) -> Any:
        if np.iscomplexobj(self.values):
            raise TypeError("the values of several regions must be real")
        totals = np.zeros(self.count)
        np.add.at(totals, self.slots, amounts)
        return totals

    def extremes(self, ufunc: Any) -> Any:
        require_option("np.iscomplexobj(input)", np.iscomplexobj(self.values), False)
        extremes = np.zeros(self.count, self.values.dtype)
        extremes[self.slots] = self.values
        ufunc.at(extremes, self.slots, self.values)
        return extremes[self.wanted]


@declare("scipy.ndimage.sum_labels", "scipy.ndimage.sum", composed=True)
def sum_labels(input: Any, labels: Any = None, index: Any = None) -> Any:
    if _is_one_region(labels, index):
        return _region(input, labels, index).sum()
    regions = _Regions(input, labels, index)
    return regions.totals(regions.values)[regions.wanted]


@declare("scipy.ndimage.mean", composed=True)
def mean(input: Any, labels: Any = None, index: Any = None) -> Any:
    if _is_one_region(labels, index):
        values = _region(input, labels, index)
        return values.sum() / np.float64(values.size)
    regions = _Regions(input, labels, index)
    return (regions.totals(regions.values) / regions.totals(1))[regions.wanted]


@declare("scipy.ndimage.variance", composed=True)
def variance(input: Any, labels: Any = None, index: Any = None) -> Any:
    if _is_one_region(labels, index):
        values = _region(input, labels, index)
        centred = values - mean(values)
        return mean(centred * np.conj(centred))
    regions = _Regions(input, labels, index)
    counts = regions.totals(1)
    centred = regions.values - (regions.totals(regions.values) / counts)[regions.slots]
    return (regions.totals(centred * centred) / counts)[regions.wanted]


@declare("scipy.ndimage.standard_deviation", composed=True)
def standard_deviation(input: Any, labels: Any = None, index: Any = None) -> Any:
    return np.sqrt(variance(input, labels, index))


@declare("scipy.ndimage.maximum", composed=True)
def maximum(input: Any, labels: Any = None, index: Any = None) -> Any:
    if _is_one_region(labels, index):
        return _region(input, labels, index).max()
    return _Regions(input, labels, index).extremes(np.maximum)


@declare("scipy.ndimage.minimum", composed=True)
def minimum(input: Any, labels: Any = None, index: Any = None) -> Any:
    if _is_one_region(labels, index):
        return _region(input, labels, index).min()
    return _Regions(input, labels, index).extremes(np.fmin)  # SciPy sorts NaN last


@declare("scipy.ndimage.center_of_mass", composed=True)
def center_of_mass(input: Any, labels: Any = None, index: Any = None) -> Any:
    input = np.asarray(input)
    if _is_one_region(labels, index):
        mass, grids = sum_labels(input, labels, index), np.indices(input.shape, float, sparse=True)
        return tuple(sum_labels(input * grid, labels, index) / mass for grid in grids)
    regions = _Regions(input, labels, index)
    masses = regions.totals(regions.values)
    # An axis that the input is broadcast along has the one position 0.
    places = np.unravel_index(regions.places, regions.shape)[len(regions.shape) - input.ndim :]
    centres = [
        (regions.totals(regions.values * (place * float(size > 1))) / masses)[regions.wanted]
        for place, size in zip(places, input.shape, strict=True)
    ]
    return [tuple(centre) for centre in np.stack(centres).T]


@declare("scipy.ndimage.find_objects", composed=True)
def find_objects(input: Any, max_label: Any = 0) -> Any:
    """The list can be walked, indexed, sliced and returned, but not copied or changed."""
    labels = np.asarray(input)
    if labels.dtype.kind not in "biu":
        raise TypeError("labels must be integers")
    count = int(max_label) if max_label >= 1 else max(operator.index(labels.max()), 0)
    boxes: Any = np.zeros((count, 2, labels.ndim), np.int64)
    boxes[:, 0] = labels.shape
    rows = labels.reshape(-1, labels.shape[-1])
    for row, leading in enumerate(np.ndindex(labels.shape[:-1])):
        for column in range(rows.shape[1]):
            if 0 < (label := rows[row, column]) <= count:
                for axis, place in enumerate((*leading, column)):
                    boxes[int(label) - 1, 0, axis] = min(boxes[int(label) - 1, 0, axis], place)
                    boxes[int(label) - 1, 1, axis] = max(boxes[int(label) - 1, 1, axis], place + 1)
    return _as_slices(boxes)


@declare("sarjit.as_slices", spelling="")
def _as_slices(boxes: Array) -> Series:
    """From [region, start or stop, axis]. A region that is absent stops at 0."""

    def box(k: Any) -> Maybe:
        ends = [[weaken(boxes.load((k, end, axis))) for end in (0, 1)] for axis in range(ndim)]
        return Maybe(tuple(slice(*pair) for pair in ends), ends[0][1] > 0, None)

    ndim = boxes.shape[2]
    series = Series(boxes.shape[0], box)
    series.exported = Deferred(_BOXES, (boxes,))
    return series
