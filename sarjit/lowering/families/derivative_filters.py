"""The filters of `scipy.ndimage` that take slopes and curvatures, and the Gaussian ones."""

import functools
import operator
from typing import Any

import numpy as np

from sarjit.ast_frontend.setup import host_call, run_on_host
from sarjit.lowering.api import (
    CompileError,
    as_array,
    axes_of,
    axis_of,
    call,
    check,
    constant,
    declare,
)
from sarjit.lowering.families.image_filters import for_each, given, output_type, weighted_line


def _slope(
    smoothing: list[int], input: Any, axis: Any = -1, output: Any = None, mode: Any = "reflect",
    cval: Any = 0.0,
) -> Any:  # fmt: skip
    a = as_array(input)
    (axis,), modes = axes_of(axis, a.ndim), for_each(mode, a.ndim)
    dtype = output_type(a.dtype, output)
    for k in [axis, *(k for k in range(a.ndim) if k != axis)]:
        weights = [-1, 0, 1] if k == axis else smoothing
        a = weighted_line(False, a, weights, k, dtype, modes[k], cval)
    return given(a, dtype, output)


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


def _gaussian_weights(sigma: Any, order: Any, truncate: Any, radius: Any, dtype: Any) -> Any:
    radius = call("builtins.int", truncate * sigma + 0.5) if radius is None else radius
    check((radius >= 0) & (order >= 0), ValueError, "radius and order must not be negative")
    radius, order = operator.index(radius), constant(order)
    if dtype.kind in "fc":
        return call("sarjit.bell", sigma, radius, order)
    # An integer result depends on the last bits of the weights, so they must be SciPy's own.
    name, impulse = "scipy.ndimage.gaussian_filter1d", call("numpy.eye", 1, 2 * radius + 1, radius)
    options = {"order": order, "mode": "constant", "radius": radius}
    if (response := host_call(name, (impulse, sigma), options)) is None:
        message = "an integer result needs a sigma that does not depend on array contents"
        raise CompileError(message, "Pass output=float.")
    return run_on_host(response, name)[0, ::-1]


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
            weights = _gaussian_weights(width, degree, truncate, reach, dtype)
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
    a = as_array(input)
    dtype = output_type(a.dtype, output)
    weights = _gaussian_weights(sigma, order, truncate, radius, dtype)
    filtered = weighted_line(False, a, weights, axis_of(axis, a.ndim), dtype, mode, cval)
    return given(filtered, dtype, output)


def _along_each_axis(input: Any, sigma: Any, order: int, output: Any, *options: Any) -> list[Any]:
    axes, dtype = range(np.ndim(input)), output_type(np.asarray(input).dtype, output)
    orders = [[order * (other == axis) for other in axes] for axis in axes]
    return [gaussian_filter(input, sigma, each, dtype, *options) for each in orders]


@declare("scipy.ndimage.gaussian_laplace", composed=True)
def gaussian_laplace(
    input: Any, sigma: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *,
    truncate: Any = 4.0,
) -> Any:  # fmt: skip
    total: Any = sum(_along_each_axis(input, sigma, 2, output, mode, cval, truncate))
    return given(total, total.dtype, output)


@declare("scipy.ndimage.gaussian_gradient_magnitude", composed=True)
def gaussian_gradient_magnitude(
    input: Any, sigma: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0, *,
    truncate: Any = 4.0,
) -> Any:  # fmt: skip
    slopes = _along_each_axis(input, sigma, 1, output, mode, cval, truncate)
    squares: Any = sum([slope * slope for slope in slopes])
    return given(np.sqrt(squares * np.float32(1)), squares.dtype, output)


@declare("scipy.ndimage.laplace")
def laplace(input: Any, output: Any = None, mode: Any = "reflect", cval: Any = 0.0) -> Any:
    a = as_array(input)
    dtype, modes = output_type(a.dtype, output), enumerate(for_each(mode, a.ndim))
    total: Any = sum(weighted_line(False, a, [1, -2, 1], k, dtype, edge, cval) for k, edge in modes)
    return given(total, dtype, output)
