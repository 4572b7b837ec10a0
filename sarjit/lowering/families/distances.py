"""The distances between points, from `scipy.spatial.distance`."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare, require_option


def _length(steps: Any, metric: Any) -> Any:
    require_option("metric", metric, "euclidean", "sqeuclidean", "cityblock")
    if metric == "cityblock":
        return np.abs(steps).sum(0)
    squares = np.sum(steps * steps, 0)
    return np.sqrt(squares) if metric == "euclidean" else squares


def _coordinates(points: Any) -> Any:
    """A row for each axis, so that the points lie along the lanes."""
    points = np.asarray(points)
    if points.ndim != 2 or np.iscomplexobj(points):
        raise ValueError("the points must be the rows of a real 2-dimensional array")
    return np.ascontiguousarray(points.T, np.float64)


@declare("scipy.spatial.distance.cdist", composed=True, set_up_first=True)
def cdist(XA: Any, XB: Any, metric: Any = "euclidean") -> Any:
    """The metrics "euclidean", "sqeuclidean" and "cityblock"."""
    a, b = _coordinates(XA), _coordinates(XB)
    if len(a) != len(b):
        raise ValueError("the points of XA and XB differ in dimension")
    return _length(a[:, :, None] - b[:, None, :], metric)


@declare("scipy.spatial.distance.pdist", composed=True, set_up_first=True)
def pdist(X: Any, metric: Any = "euclidean") -> Any:
    """The metrics of `cdist`."""
    return _above_diagonal(cdist(X, X, metric))


@declare("scipy.spatial.distance.squareform", composed=True, set_up_first=True)
def squareform(X: Any, *, checks: Any = True) -> Any:
    given = np.asarray(X)
    if given.ndim == 1:
        n = int((1 + math.sqrt(1 + 8 * len(given))) / 2)
        if n * (n - 1) != 2 * len(given):
            raise ValueError("the vector must have a distance for each pair of points")
        i, j = np.indices((n, n))
        low, high = np.minimum(i, j), np.maximum(i, j)
        padded = np.append(np.zeros(1, given.dtype), given)
        return padded[np.where(i == j, 0, low * (2 * n - 3 - low) // 2 + high)]
    if given.ndim != 2 or given.shape[0] != given.shape[1]:
        raise ValueError("X must be a vector or a square matrix")
    if checks and (np.any(given != given.T) or np.any(np.diagonal(given))):
        raise ValueError("a distance matrix must be symmetric, with a diagonal of zeros")
    return _above_diagonal(given)


def _above_diagonal(matrix: Any) -> Any:
    places = np.arange(len(matrix))
    return matrix[places[:, None] < places]
