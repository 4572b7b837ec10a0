"""Scattered points: nearest neighbours, by a balanced k-d tree, and interpolation.

Node 1 is the root, and the children of node `j` are `2 * j` and `2 * j + 1`. The nodes of a level
share the points evenly, in order, so the tree needs to store only the box around each.
"""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    Array,
    CompileError,
    Extension,
    call,
    constant,
    declare,
    is_number,
    require_option,
    weaken,
)
from sarjit.lowering.families.panels import swap_rows
from sarjit.lowering.families.triangles import Mesh

# The most points in a leaf. With fewer a query measures more boxes, and with more, more points.
LEAF = 12
# A search holds one waiting node for each level.
DEEPEST = 48


def _select(rows: Any, axis: Any, low: Any, high: Any, middle: Any) -> None:
    """Reorder the rows from `low` to `high` so that none before `middle` exceeds any from it on."""
    while low < high:
        pivot, i, j = rows[middle, axis], low, high
        while i <= j:
            while rows[i, axis] < pivot:
                i += 1
            while rows[j, axis] > pivot:
                j -= 1
            if i <= j:
                swap_rows(rows, i, j)
                i, j = i + 1, j - 1
        low, high = i if j < middle else low, j if middle < i else high


@declare("sarjit.kd_tree", composed=True, spelling="")
def _built(points: Any) -> Any:
    """Each point and its index, in the order of the leaves, and the corners of each node's box."""
    if points.ndim != 2 or not np.isfinite(points).all():
        raise ValueError("data must be finite, and of shape (n, m)")
    (n, m), leaves = points.shape, 1
    while leaves * LEAF < n:
        leaves *= 2
    rows, boxes = np.column_stack([points, np.arange(n)]), np.empty((2 * leaves, 2, m))
    width = 1
    for node in range(1, 2 * leaves):
        width = node if node == 2 * width else width
        start, end = (node - width) * n // width, (node - width + 1) * n // width
        widest, extent = 0, 0.0
        for axis in range(m):
            low, high = math.inf, -math.inf
            for k in range(start, end):
                low, high = min(low, float(rows[k, axis])), max(high, float(rows[k, axis]))
            boxes[node, 0, axis], boxes[node, 1, axis] = low, high
            if high - low > extent:
                widest, extent = axis, high - low
        if node < leaves:
            _select(rows, widest, start, end - 1, (2 * (node - width) + 1) * n // (2 * width))
    return rows, boxes


def _gap(low: Any, high: Any, point: Any) -> Any:
    """The squared distance to a box."""
    total = 0.0
    for axis in range(len(point)):
        total += float(max(low[axis] - point[axis], point[axis] - high[axis], 0)) ** 2
    return total


def _search(rows: Any, boxes: Any, point: Any, squares: Any, found: Any) -> None:
    """Insert the points that are nearer than the last of `squares`, which stays sorted."""
    n, leaves, last = len(rows), len(boxes) // 2, len(squares) - 1
    waiting, gaps = np.empty(DEEPEST, np.int64), np.empty(DEEPEST)
    waiting[0], gaps[0], count = 1, 0, 1
    while count:
        count -= 1
        node, gap = int(waiting[count]), float(gaps[count])
        while node < leaves and gap < squares[last]:
            left = _gap(boxes[2 * node, 0], boxes[2 * node, 1], point)
            right = _gap(boxes[2 * node + 1, 0], boxes[2 * node + 1, 1], point)
            node, gap = 2 * node + (right < left), min(left, right)
            waiting[count], gaps[count] = node ^ 1, max(left, right)
            count += 1
        if gap < squares[last]:
            for k in range((node - leaves) * n // leaves, (node - leaves + 1) * n // leaves):
                square, place = 0.0, last
                for axis in range(len(point)):
                    square += float(rows[k, axis] - point[axis]) ** 2
                if square < squares[last]:
                    while place and square < squares[place - 1]:
                        squares[place], found[place] = squares[place - 1], found[place - 1]
                        place -= 1
                    squares[place], found[place] = square, rows[k, -1]


@declare("sarjit.kd_query", composed=True, spelling="")
def _queried(rows: Any, boxes: Any, x: Any, k: Any, limit: Any) -> Any:
    x, m = np.asarray(x, float), boxes.shape[2]
    if x.ndim == 0 or x.shape[-1] != m or k < 1 or not np.isfinite(x).all():
        raise ValueError("x must be finite and end in the points' dimension, and k be positive")
    points = x.reshape(-1, m)
    squares, found = np.empty((len(points), k)), np.empty((len(points), k), np.int64)
    for j in range(len(points)):
        nearest, places = np.full(k, limit * limit, float), np.full(k, len(rows), float)
        _search(rows, boxes, points[j], nearest, places)
        squares[j], found[j] = nearest, places
    distances = np.where(found < len(rows), np.sqrt(squares), np.inf)
    if x.ndim == 1 and k == 1:
        return float(distances[0, 0]), found[0, 0]
    shape = x.shape[:-1] if k == 1 else (*x.shape[:-1], k)
    return distances.reshape(shape), found.reshape(shape)


class Tree(Extension):
    def __init__(self, data: Any, gives_int: bool) -> None:
        super().__init__()
        self.data: Array = call("numpy.asarray", data, float)
        self._rows, self._boxes = call("sarjit.kd_tree", self.data)
        (self.n, self.m), self._gives_int = self.data.shape, gives_int

    def query(
        self, x: Any, k: Any = 1, eps: Any = 0, p: Any = 2, distance_upper_bound: Any = math.inf,
        workers: Any = 1,
    ) -> Any:  # fmt: skip
        require_option("p", p, 2)
        require_option("np.ndim(k)", call("numpy.ndim", k), 0)
        distances, found = call(
            "sarjit.kd_query", self._rows, self._boxes, x, constant(k), distance_upper_bound
        )
        return distances, weaken(found) if self._gives_int and is_number(found) else found

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        remedy = "Use query with distance_upper_bound, or scipy.spatial.distance.cdist."
        raise CompileError(f"the attribute {name!r} of a KDTree is not supported", remedy)


@declare("scipy.spatial.KDTree", spelling="")
def tree(data: Any, leafsize: Any = LEAF) -> Tree:
    """One made in the kernel has `data`, `n`, `m` and `query`, which is exact and Euclidean. Points
    at equal distances may come in another order than SciPy's."""
    return Tree(data, False)


@declare("scipy.spatial.cKDTree", spelling="")
def c_tree(data: Any, leafsize: Any = LEAF) -> Tree:
    """As `KDTree`."""
    return Tree(data, True)


def _points(coordinates: Any, dimension: Any) -> Any:
    """From an array with a point in each row, or a tuple with an array for each axis."""
    if isinstance(coordinates, tuple) and len(coordinates) > 1:
        return np.stack(np.broadcast_arrays(*coordinates), -1)
    points = np.asarray(coordinates[0] if isinstance(coordinates, tuple) else coordinates)
    return points.reshape(-1, dimension) if points.ndim == 1 else points


def _samples(points: Any, values: Any, rescale: Any) -> Any:
    """The points and their values in double precision, and what brings places to the same scale."""
    points, values = _points(points, 1).astype(float), np.asarray(values)
    if len(points) != len(values):
        raise ValueError("different number of values and points")
    offset, scale = (points.mean(0), np.ptp(points, 0)) if constant(rescale) else (0, 1)

    def scaled(xi: Any) -> Any:
        places = _points(xi, points.shape[1])
        if places.shape[-1] != points.shape[1]:
            raise ValueError("number of dimensions in xi does not match x")
        return (places - offset) / np.where(scale > 0, scale, 1)

    return scaled(points), values.astype(np.result_type(values, float)), scaled


@declare("scipy.interpolate.LinearNDInterpolator", composed=True, set_up_first=True)
def over_triangles(
    points: Any, values: Any, fill_value: Any = math.nan, rescale: Any = False
) -> Any:
    """In two dimensions. Where four points share a circle, as in each cell of a regular grid, the
    diagonal may be the other one than SciPy's, and of repeated points another may count. Points on
    one line raise `RuntimeError`, the base of SciPy's error."""
    points, values, scaled = _samples(points, values, rescale)
    require_option("points.shape[1]", points.shape[1], 2)
    mesh = Mesh(points, _built(points)[0][:, -1].astype(np.int64))
    trailing = (..., *[None] * (values.ndim - 1))

    def evaluate(*xi: Any) -> Any:
        places = scaled(xi[0] if len(xi) == 1 else xi)
        around, weights, is_inside = mesh.locate(places.reshape(-1, 2))
        total = sum([values[around[k]] * weights[k][trailing] for k in range(3)])
        total = np.where(is_inside[trailing], total, values.dtype.type(fill_value))
        return total.reshape(places.shape[:-1] + values.shape[1:])

    return evaluate


@declare("scipy.interpolate.NearestNDInterpolator", composed=True, spelling="")
def nearest_values(x: Any, y: Any, rescale: Any = False) -> Any:
    """In two or more dimensions, with any of the points that are as near."""
    points, values, scaled = _samples(x, y, rescale)
    require_option("points.shape[1] > 1", points.shape[1] > 1, True)
    found = tree(points)
    return lambda *xi: np.asarray(values[found.query(scaled(xi[0] if len(xi) == 1 else xi))[1]])


@declare("scipy.interpolate.griddata", composed=True, set_up_first=True)
def griddata(
    points: Any, values: Any, xi: Any, method: Any = "linear", fill_value: Any = math.nan,
    rescale: Any = False,
) -> Any:  # fmt: skip
    """As `LinearNDInterpolator` or `NearestNDInterpolator`."""
    if require_option("method", method, "linear", "nearest") == "linear":
        return over_triangles(points, values, fill_value, rescale)(xi)
    return nearest_values(points, values, rescale)(xi)
