"""The filters of `scipy.ndimage` that take slopes and curvatures, and the Gaussian ones."""

import functools
import operator
from typing import Any

import numpy as np

from sarjit.lowering.api import as_array, axes_of, axis_of, call, check, constant, declare
from sarjit.lowering.families.image_filters import for_each, given, output_type, weighted_line


def _slope(
    smoothing: list[int], input: Any, axis: Any = -1, *, mode: Any = "reflect", cval: Any = 0.0
) -> Any:
    a = as_array(input)
    (axis,), modes = axes_of(axis, a.ndim), for_each(mode, a.ndim)
    for k in [axis, *(k for k in range(a.ndim) if k != axis)]:
        a = weighted_line(False, a, [-1, 0, 1] if k == axis else smoothing, k, None, modes[k], cval)
    return a


declare("scipy.ndimage.sobel")(functools.partial(_slope, [1, 2, 1]))
declare("scipy.ndimage.prewitt")(functools.partial(_slope, [1, 1, 1]))


@declare("sarjit.bell", composed=True, spelling="")
def _bell(sigma: Any, radius: int, order: int) -> Any:
    """The weights that correlate with a derivative of a Gaussian, by Hermite's recurrence."""
    places = np.arange(-radius, radius + 1) / sigma
    before, bell = 0.0, np.exp(-0.5 * places**2)
    bell /= bell.sum()
    for k in range(order):
        before, bell = bell, (places * bell - k * before / sigma) / sigma
    return bell


def _gaussian_weights(sigma: Any, order: Any, truncate: Any, radius: Any) -> Any:
    radius = call("builtins.int", truncate * sigma + 0.5) if radius is None else radius
    check((radius >= 0) & (order >= 0), ValueError, "radius and order must not be negative")
    return call("sarjit.bell", sigma, operator.index(radius), constant(order))


@declare("scipy.ndimage.gaussian_filter")
def gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    a = as_array(input)
    axes, dtype = axes_of(axes, a.ndim), output_type(a.dtype, output)
    reaches = [None] * len(axes) if radius is None else radius
    options = (for_each(each, len(axes)) for each in (sigma, order, mode, reaches))
    for axis, width, degree, edge, reach in zip(axes, *options, strict=True):
        if width > 1e-15:
            weights = _gaussian_weights(width, degree, truncate, reach)
            a = weighted_line(False, a, weights, axis, dtype, edge, cval)
    return given(a, dtype, output)


@declare("scipy.ndimage.gaussian_filter1d")
def gaussian_filter1d(
    input: Any,
    sigma: Any,
    axis: Any = -1,
    order: Any = 0,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: Any = 4.0,
    *,
    radius: Any = None,
) -> Any:
    check(sigma != 0, ZeroDivisionError, "sigma must not be 0")
    a, weights = as_array(input), _gaussian_weights(sigma, order, truncate, radius)
    dtype = output_type(a.dtype, output)
    filtered = weighted_line(False, a, weights, axis_of(axis, a.ndim), dtype, mode, cval)
    return given(filtered, dtype, output)


def _along_each_axis(input: Any, sigma: Any, order: int, *options: Any) -> list[Any]:
    axes = range(np.ndim(input))
    orders = [[order * (other == axis) for other in axes] for axis in axes]
    return [gaussian_filter(input, sigma, each, None, *options) for each in orders]


@declare("scipy.ndimage.gaussian_laplace", composed=True)
def gaussian_laplace(
    input: Any, sigma: Any, *, mode: Any = "reflect", cval: Any = 0.0, truncate: Any = 4.0
) -> Any:
    return sum(_along_each_axis(input, sigma, 2, mode, cval, truncate))


@declare("scipy.ndimage.gaussian_gradient_magnitude", composed=True)
def gaussian_gradient_magnitude(
    input: Any, sigma: Any, *, mode: Any = "reflect", cval: Any = 0.0, truncate: Any = 4.0
) -> Any:
    slopes = _along_each_axis(input, sigma, 1, mode, cval, truncate)
    return np.sqrt(sum([slope * slope for slope in slopes]))


@declare("scipy.ndimage.laplace")
def laplace(input: Any, *, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    a = as_array(input)
    modes = enumerate(for_each(mode, a.ndim))
    return sum(weighted_line(False, a, [1, -2, 1], axis, None, edge, cval) for axis, edge in modes)
