"""Linear interpolation between scattered points of a plane, over their Delaunay triangles.

The points are rounded to a fine grid of integers, on which the side of a line is exact. Triangle
`t` has the anticlockwise `corners[3 * t : 3 * t + 3]`. Edge `e` runs from corner `e` to the next,
and `twins[e]` is the same edge in the neighbour. Each edge of the hull makes a triangle with a
corner at infinity, so every edge has a twin.
"""

from typing import Any

import numpy as np

from sarjit.lowering.families.panels import rolled

INFINITE = -1
# The points span this many steps of each axis, so that floats give an area to well within 2**60.
STEPS = 2.0**50
# Of an axis's largest coordinate, the share by which rounding may have moved a point.
BLUR = 2.0**-51
# Rounding puts a place on a straight side just outside it, or in a sliver between distant points.
# It is then looked for nearer to the middle, by enough to clear the side by this many blurs.
CLEARANCE = 16
# But by no more than this share of the way, since its weights are extrapolated from there.
LONGEST_NUDGE = 2.0**-12
# Of the terms that place a point in a circle, the share that may be rounding.
CIRCLE_ROUNDING = 2.0**-48
# Every 16th point goes in first, and so on, since a front that sweeps the plane turns many edges.
STRIDES = 4096, 256, 16, 1
# The places that are found each from the last. Threads share such runs, and each starts far off.
RUN = 2048


def _next(edge: Any) -> Any:
    return edge - 2 if edge % 3 == 2 else edge + 1


def _area(a: Any, b: Any, c: Any) -> Any:
    """Twice that of a triangle, positive if it is anticlockwise, with only its own rounding.

    Floats give the high bits, and integers, which wrap, the rest.
    """
    ax, ay, bx, by = a[0] - c[0], a[1] - c[1], b[0] - c[0], b[1] - c[1]
    high = np.rint((1.0 * ax * by - 1.0 * ay * bx) * 2.0**-60)
    return high * 2.0**60 + (ax * by - ay * bx - (high.astype(np.int64) << 60))


def _rounding(blur: Any, a: Any, b: Any, c: Any) -> Any:
    """How much of `_area` may come from the blur of each axis."""
    spans = [abs(a[k] - b[k]) + abs(b[k] - c[k]) + abs(c[k] - a[k]) for k in range(2)]
    return blur[0] * spans[1] + blur[1] * spans[0]


def _is_flat(blur: Any, *three: Any) -> Any:
    return abs(_area(*three)) <= _rounding(blur, *three)


def _is_in_circle(aspect: Any, place: Any, *three: Any) -> Any:
    """Whether it surely is, for anticlockwise points. A step of y is `aspect` steps of x."""
    terms = []
    for k, point in enumerate(three):
        x, y = float(point[0] - place[0]), float(point[1] - place[1]) * aspect
        terms.append((x * x + y * y) * _area(three[k - 2], three[k - 1], place))
    return sum(terms) > CIRCLE_ROUNDING * sum(map(abs, terms))


def _is_outside(corners: Any, edge: Any) -> Any:
    return corners[_next(_next(edge))] == INFINITE


def _walk(points: Any, corners: Any, twins: Any, edge: Any, place: Any) -> Any:
    """From an edge between finite points: one of the triangle that holds the place, or else an
    edge of the hull that faces it, from outside."""
    edge = int(twins[edge]) if _is_outside(corners, edge) else edge
    passed = 0
    while passed < 3:
        if _area(points[corners[edge]], points[corners[_next(edge)]], place) < 0:
            edge, passed = int(twins[edge]), 0
            if _is_outside(corners, edge):
                break
        edge, passed = _next(edge), passed + 1
    return edge


def _must_turn(points: Any, aspect: Any, a: Any, b: Any, new: Any, far: Any) -> Any:
    """Whether the edge from `a` to `b` gives way to one between the corners on its two sides."""
    three = points[far if a == INFINITE else a], points[far if b == INFINITE else b], points[new]
    area = _area(*three)
    if a == INFINITE or b == INFINITE:
        return area > 0
    return area == 0 or (far != INFINITE and _is_in_circle(aspect, points[far], *three))


def _fan(corners: Any, twins: Any, edge: Any, a: Any, b: Any, new: Any, twin: Any) -> None:
    """Write the triangle that starts at `edge`, opposite a new point."""
    corners[edge], corners[edge + 1], corners[edge + 2] = a, b, new
    _join(twins, edge, twin)


def _join(twins: Any, edge: Any, twin: Any) -> None:
    twins[edge], twins[twin] = twin, edge


def _insert(
    points: Any, aspect: Any, corners: Any, twins: Any, waiting: Any, edge: Any, new: Any, end: Any
) -> None:
    """Split a triangle in three, of which two go at `end`, and turn the edges around them."""
    old = edge, _next(edge), _next(_next(edge))
    ring, outer = [corners[each] for each in old], [int(twins[each]) for each in old]
    starts = edge - edge % 3, end, end + 3
    for k in range(3):
        _fan(corners, twins, starts[k], ring[k], ring[k - 2], new, outer[k])
        _join(twins, starts[k] + 1, starts[k - 2] + 2)
        waiting[k] = starts[k]
    count = 3
    while count:
        own = int(waiting[count - 1])
        first = _next(int(twins[own]))
        a, b, far, other = corners[own], corners[own + 1], corners[_next(first)], first - first % 3
        if _must_turn(points, aspect, a, b, new, far):
            left, right, beside = int(twins[first]), int(twins[_next(first)]), int(twins[own + 1])
            _fan(corners, twins, own, a, far, new, left)
            _fan(corners, twins, other, far, b, new, right)
            _join(twins, other + 1, beside)
            _join(twins, own + 1, other + 2)
            waiting[count] = other
            count += 1
        else:
            count -= 1


def _large_triangle(points: Any, first: Any) -> Any:
    """Anticlockwise corners, which span much of the hull's length and of its width."""
    second = np.argmax(np.abs(points - points[first]).sum(axis=1))
    areas = _area(points[first], points[second], points.T)
    third = np.argmax(abs(areas))
    return (second, first, third) if areas[third] < 0 else (first, second, third)


def _triangulated(points: Any, aspect: Any, order: Any, a: Any, b: Any, c: Any) -> Any:
    """The corners and the twins, from a first triangle."""
    n = len(points)
    corners, twins = np.zeros(6 * n, np.int64), np.zeros(6 * n, np.int64)
    corners[:12] = a, b, c, b, a, INFINITE, c, b, INFINITE, a, c, INFINITE
    twins[:12] = 3, 6, 9, 0, 11, 7, 1, 5, 10, 2, 8, 4
    waiting, edge, end = np.empty(n + 3, np.int64), 0, 12
    for new in order:
        place = points[new]
        edge = _walk(points, corners, twins, edge, place)
        is_known = False
        for k in range(3):
            corner = corners[edge - edge % 3 + k]
            is_same = points[corner, 0] == place[0] and points[corner, 1] == place[1]
            is_known = is_known or (corner != INFINITE and is_same)
        if not is_known:
            _insert(points, aspect, corners, twins, waiting, edge, new, end)
            edge, end = end + (2 if corners[end] != INFINITE else 1), end + 6
    return corners, twins


class Mesh:
    """The triangles of finite points, for an `order` in which each point is near the last."""

    def __init__(self, points: Any, order: Any) -> None:
        self._origin, extent = points.min(axis=0), np.ptp(points, axis=0)
        self._extent = np.where(extent > 0, extent, 1)
        self._points = self._on_grid(points)
        self._blur = 1 + np.abs(points).max(axis=0) / self._extent * (BLUR * STEPS)
        first = _large_triangle(self._points, order[0])
        three = [self._points[corner] for corner in first]
        if _is_flat(self._blur, *three):
            raise RuntimeError("the points lie on one line, so they have no triangles")
        self._middle = (three[0] + three[1] + three[2]) // 3
        nudge = 3 * CLEARANCE * _rounding(self._blur, *three) / _area(*three)
        self._nudge = min(nudge, LONGEST_NUDGE)
        order = np.concatenate([order[::stride] for stride in STRIDES])
        aspect = self._extent[1] / self._extent[0]
        self._corners, self._twins = _triangulated(self._points, aspect, order, *first)

    def _on_grid(self, places: Any) -> Any:
        """What is far outside, or NaN, only has to stay outside."""
        shares = np.fmin(np.fmax((places - self._origin) / self._extent, -1), 2)
        return np.rint(shares * STEPS).astype(np.int64)

    def _is_doubtful(self, edge: Any, place: Any) -> Any:
        """Whether a walk has ended in a sliver, or outside an edge that the place may be on."""
        a, b, c = [self._corners[each] for each in (edge, _next(edge), _next(_next(edge)))]
        third = [place[k] if c == INFINITE else self._points[c, k] for k in range(2)]
        return _is_flat(self._blur, self._points[a], self._points[b], third)

    def _find(self, edge: Any, place: Any) -> Any:
        mesh = self._points, self._corners, self._twins
        edge = _walk(*mesh, edge, place)
        if self._is_doubtful(edge, place):
            shift = [np.int64((self._middle[k] - place[k]) * self._nudge) for k in range(2)]
            inner = _walk(*mesh, edge, (place[0] + shift[0], place[1] + shift[1]))
            if not (_is_outside(self._corners, inner) or self._is_doubtful(inner, place)):
                edge = inner
        return edge

    def locate(self, places: Any) -> Any:
        """For each place: the corners around it, their weights, and whether it is in the hull."""
        points, corners, count = self._points, self._corners, len(places)
        places, runs = self._on_grid(places), -(-count // RUN)
        start = int(np.argmax(np.all(corners.reshape(-1, 3) != INFINITE, axis=1))) * 3
        edges = np.empty((runs, RUN), np.int64)
        for run in range(rolled(runs)):
            edge = start
            for k in range(min(RUN, count - run * RUN)):
                edge = self._find(edge, places[run * RUN + k])
                edges[run, k] = edge
        around = [corners[edges.ravel()[:count] // 3 * 3 + k] for k in range(3)]
        a, b, c = [points[each].T for each in around]
        areas = _area(b, c, places.T), _area(c, a, places.T), _area(a, b, places.T)
        is_inside = np.minimum(np.minimum(*around[:2]), around[2]) != INFINITE
        return around, [area / sum(areas) for area in areas], is_inside
