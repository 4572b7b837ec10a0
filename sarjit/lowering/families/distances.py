"""The distances between points, from `scipy.spatial.distance`."""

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
    places = np.arange(len(X))
    return cdist(X, X, metric)[places[:, None] < places]
