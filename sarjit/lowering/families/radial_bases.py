"""Interpolation of scattered points by radial basis functions, such as the thin-plate spline."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option

# Each as a function of the squared distance, with the least degree of the polynomial beside it.
_KERNELS: dict[str, tuple[Callable[[Any], Any], int]] = {
    "linear": (lambda s: -np.sqrt(s), 0),
    "thin_plate_spline": (lambda s: s * np.log(np.where(s == 0, 1, s)) / 2, 1),
    "cubic": (lambda s: s * np.sqrt(s), 1),
    "quintic": (lambda s: -s * s * np.sqrt(s), 2),
    "multiquadric": (lambda s: -np.sqrt(1 + s), 0),
    "inverse_multiquadric": (lambda s: 1 / np.sqrt(1 + s), 0),
    "inverse_quadratic": (lambda s: 1 / (1 + s), 0),
    "gaussian": (lambda s: np.exp(-s), 0),
}
_WITHOUT_SCALE = "linear", "thin_plate_spline", "cubic", "quintic"


def _monomials(places: Any, degree: int) -> Any:
    """A column for each product of up to `degree` coordinates."""
    factors = [np.ones(len(places)), *[places[:, axis] for axis in range(places.shape[1])]]
    chosen = itertools.product(range(len(factors)), repeat=max(degree, 0))
    rising = [axes for axes in chosen if list(axes) == sorted(axes)]
    columns = [math.prod([factors[k] for k in axes], start=factors[0]) for axes in rising]
    return np.stack(columns, 1)[:, : len(columns) if degree >= 0 else 0]


@declare("scipy.interpolate.RBFInterpolator", composed=True, spelling="")
def radial_basis(
    y: Any, d: Any, neighbors: Any = None, smoothing: Any = 0.0, kernel: Any = "thin_plate_spline",
    epsilon: Any = None, degree: Any = None,
) -> Any:  # fmt: skip
    """With no `neighbors`. It agrees with SciPy as far as the condition of its equations allows."""
    require_option("neighbors", neighbors, None)
    basis, least = _KERNELS[require_option("kernel", kernel, *_KERNELS)]
    if epsilon is None and kernel not in _WITHOUT_SCALE:
        raise ValueError("`epsilon` must be specified for this kernel")
    points, values = np.array(y, float), np.asarray(d)
    if points.ndim != 2 or values.shape[:1] != points.shape[:1]:
        raise ValueError("`y` must have two axes, and `d` a row for each of its points")
    degree = least if degree is None else constant(degree)
    middle, span = (points.max(0) + points.min(0)) / 2, np.ptp(points, 0)

    def terms(places: Any) -> Any:
        gaps = [places[:, None, axis] - points[:, axis] for axis in range(points.shape[1])]
        squares = sum([gap * gap for gap in gaps]) * (1 if epsilon is None else epsilon**2)
        # Between -1 and 1, the powers keep the equations well conditioned.
        return basis(squares), _monomials((places - middle) / np.where(span, span / 2, 1), degree)

    radial, powers = terms(points)
    count, extra = powers.shape
    if extra > count:
        raise ValueError("there are too few points for a polynomial of this degree")
    radial += np.diag(np.broadcast_to(smoothing, count))
    system = np.block([[radial, powers], [powers.T, np.zeros((extra, extra))]])
    columns = values.reshape(count, math.prod(values.shape[1:]))
    weights = np.linalg.solve(system, np.pad(columns, ((0, extra), (0, 0))))

    def evaluate(x: Any) -> Any:
        places = np.asarray(x, float)
        if places.shape[1:] != points.shape[1:]:
            raise ValueError("`x` must have two axes, and as many columns as `y`")
        radial, powers = terms(places)
        total = radial @ weights[:count] + powers @ weights[count:]
        return total.reshape(len(places), *values.shape[1:])

    return evaluate
