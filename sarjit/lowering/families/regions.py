"""The connected regions of a mask, found by joining the runs along its rows."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.image_filters import scipy_fault


@declare("sarjit.require_rank", spelling="")
def _require_rank(structure: Any, ndim: int) -> None:
    if structure.ndim != ndim:
        raise scipy_fault("structure and input must have equal rank")


def _checked(structure: Any, ndim: Any) -> Any:
    if structure is None:
        return np.abs(np.indices((3,) * ndim) - 1).sum(axis=0) <= 1
    structure = np.asarray(structure) != 0
    _require_rank(structure, ndim)
    if structure.shape != (3,) * ndim:
        raise ValueError("structure dimensions must be equal to 3")
    assert np.all(structure == np.flip(structure)), "Structuring element is not symmetric"
    return structure


def _flat(indices: Any, shape: Any) -> Any:
    """`np.ravel_multi_index`, without its checks."""
    return sum(index * math.prod(shape[axis + 1 :]) for axis, index in enumerate(indices))


def _runs(line: Any, joined: Any = True) -> Any:
    """The start and end of each run in a line that ends in False. Unless `joined`, each has one."""
    if not joined:
        starts = np.flatnonzero(line)
        return starts, starts + 1
    edges = np.flatnonzero(line != np.roll(line, 1))
    return edges[::2].copy(), edges[1::2].copy()


def _root(parents: Any, run: Any) -> Any:
    while parents[run] != run:
        parents[run] = parents[parents[run]]
        run = parents[run]
    return run


def _join(parents: Any, starts: Any, ends: Any, nearest: Any, farthest: Any) -> None:
    """Give one root, the earlier, to runs with elements that lie such a distance apart."""
    first = 0
    for run in range(len(starts)):
        while first < len(starts) and ends[first] <= starts[run] + nearest:
            first += 1
        other = first
        while other < len(starts) and starts[other] < ends[run] + farthest:
            a, b = _root(parents, run), _root(parents, other)
            parents[max(a, b)] = min(a, b)
            other += 1


def _painted(shape: Any, places: Any, lengths: Any, parents: Any) -> Any:
    """The labels and their count. Each run's label takes the place of its parent."""
    labels, count = np.zeros(math.prod(shape), np.int32), 0
    for run in range(len(parents)):
        is_root, inherited = parents[run] == run, parents[parents[run]]
        count += int(is_root)
        parents[run] = number = count if is_root else inherited
        # Most runs are too short to repay the setting up of a slice.
        place, end = places[run], places[run] + lengths[run]
        while place < end:
            labels[place] = np.int32(number)
            place += 1
    return labels.reshape(shape), count


@declare("scipy.ndimage.label", composed=True)
def label(input: Any, structure: Any = None) -> Any:
    if np.iscomplexobj(input):
        raise TypeError("Complex type not supported")
    mask = np.atleast_1d(input) != 0
    touches, padded = _checked(structure, mask.ndim), np.pad(mask, (0, 1))
    steps, centre = _flat(np.indices(touches.shape) - 1, padded.shape).ravel(), touches.size // 2
    starts, ends = _runs(padded.ravel(), touches.ravel()[centre + 1])
    parents = np.arange(len(starts))
    # The neighbours in later rows lie in runs too, each of which takes one pass.
    later = np.pad(touches.reshape(-1, 3)[centre // 3 + 1 :], ((0, 0), (0, 1))).ravel()
    for first, end in zip(*_runs(later), strict=True):
        nearest = steps[centre + 2 + first - first // 4]
        _join(parents, starts, ends, nearest, nearest + end - first - 1)
    places = _flat(np.unravel_index(starts, padded.shape), mask.shape)
    return _painted(np.shape(input), places, ends - starts, parents)
