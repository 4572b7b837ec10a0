"""The neighbourhood filters of `scipy.ndimage`, and `scipy.signal`'s median filters."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import faulty_program
from sarjit.lowering.api import (
    Array,
    CompileError,
    Index,
    Int,
    Number,
    Shape,
    as_array,
    axes_of,
    branch,
    call,
    check,
    constant,
    declare,
    inexact,
    is_number,
    least,
    real_dtype,
    require_option,
    same,
    shape_of,
    stage,
    supported,
)
from sarjit.lowering.api import size as length
from sarjit.lowering.families.convolution import reversed_conjugate
from sarjit.lowering.families.multiply_add import multiply_add
from sarjit.lowering.families.ordered_sums import ordered_sums
from sarjit.lowering.families.ordering import SHORTEST_SHARED, ranked, sliding_rank
from sarjit.lowering.families.reductions import neutral
from sarjit.lowering.families.stencils import Stencil
from sarjit.lowering.families.weighted_sums import weighted_sums
from sarjit.lowering.stores import delivered

_PAD_MODES = {
    **{"reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"},
    **{"constant": "constant", "grid-constant": "constant"},
    **{"grid-mirror": "symmetric", "grid-wrap": "wrap"},
}


def scipy_fault(message: str) -> Exception:
    """SciPy's choice of exception, which the frontend would otherwise take for its own."""
    return faulty_program(RuntimeError, message, stage().graph.position)


@declare("sarjit.for_each", spelling="")
def for_each(value: Any, count: int) -> list[Any]:
    """An option for each of `count` axes, from one for all or from a sequence."""
    if is_number(value) or isinstance(value, str):
        return [value] * count
    if (value.shape[0] if isinstance(value, Array) else len(value)) != count:
        raise scipy_fault("sequence argument must have length equal to input rank")
    return [value[k] for k in range(count)]


def _sizes(size: Any) -> Any:
    sizes = tuple(map(operator.index, shape_of(size)))
    return sizes[0] if is_number(size) else sizes


def _stencil(
    a: Array, axes: Sequence[int], extents: Shape, mode: Any, cval: Any, origin: Any
) -> Stencil:
    """A window that is centred as SciPy centres it, and covers one sample on the other axes."""
    if not isinstance(mode, str) or mode not in _PAD_MODES:
        raise scipy_fault("boundary mode not supported")
    sizes, starts = [1] * a.ndim, [0] * a.ndim
    for axis, n, shift in zip(axes, extents, for_each(origin, len(axes)), strict=True):
        if n < 1:
            raise scipy_fault("incorrect filter size")
        sizes[axis], starts[axis] = n, -(n // 2) - operator.index(shift)
        check((starts[axis] <= 0) & (starts[axis] > -n), ValueError, "invalid origin")
    return Stencil(tuple(sizes), starts, _PAD_MODES[mode], cval)


@declare("sarjit.output_type", spelling="")
def output_type(dtype: Any, output: Any) -> np.dtype[Any]:
    output = output.dtype if isinstance(output, Array) else output
    wanted = supported(dtype if output is None else output)
    if dtype.kind == "c" and wanted.kind != "c":
        raise scipy_fault("output must have complex dtype")
    return wanted


@declare("sarjit.given", spelling="")
def given(result: Array, dtype: Any, output: Any) -> Any:
    out = output if isinstance(output, Array) else None
    if out is not None and out.shape != result.shape:
        raise scipy_fault("output shape not correct")
    return delivered(result.copy(dtype), out)


def _working_type(*dtypes: np.dtype[Any]) -> np.dtype[Any]:
    return np.result_type(*map(inexact, dtypes))


@declare("scipy.ndimage.uniform_filter")
def uniform_filter(
    input: Any,
    size: Any = 3,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """Each window is summed afresh, so a NaN stays local where SciPy's running sum spreads it."""
    a = as_array(input)
    axes, dtype = axes_of(axes, a.ndim), output_type(a.dtype, output)
    options = (for_each(each, len(axes)) for each in (_sizes(size), mode, origin))
    for axis, n, edge, shift in zip(axes, *options, strict=True):
        if n > 1:
            stencil = _stencil(a, [axis], (n,), edge, cval, shift)
            totals = stencil.combine(a, _working_type(a.dtype, dtype).type(0), "add")
            # SciPy truncates a mean to a byte, even for a result of bools.
            a = abs(totals) >= n if dtype.kind == "b" else (totals / n).copy(dtype)
    return given(a, dtype, output)


@declare("scipy.ndimage.uniform_filter1d")
def uniform_filter1d(
    input: Any,
    size: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    if size < 1:
        raise scipy_fault("incorrect filter size")
    return uniform_filter(input, size, output, mode, cval, origin, axes=axis)


def _weighted(
    convolves: bool,
    is_window: bool,
    input: Any,
    weights: Any,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    a, weights = as_array(input), as_array(weights)
    axes = axes_of(axes, a.ndim)
    if weights.ndim != len(axes):
        raise scipy_fault("filter weights array has incorrect shape.")
    if list(axes) != sorted(axes):
        raise CompileError("axes out of order are not supported", "Transpose the weights.")
    complex_weights = [np.complex64] if weights.dtype.kind == "c" else []
    dtype = output_type(np.result_type(a.dtype, *complex_weights), output)
    origin = [operator.index(shift) for shift in for_each(origin, len(axes))]
    if convolves:
        origin = [-shift - (n + 1) % 2 for shift, n in zip(origin, weights.shape, strict=True)]
        weights = call("numpy.flip", weights)
    else:
        weights = call("numpy.flip", reversed_conjugate(weights))
    stencil = _stencil(a, axes, weights.shape, mode, cval, origin)
    if dtype.kind not in "fc" and "f" in (a.dtype.kind, weights.dtype.kind):
        sums = ordered_sums(stencil, a, weights, None if is_window else axes[0])
        return given(abs(sums) >= 1 if dtype.kind == "b" else sums, dtype, output)
    working = _working_type(a.dtype, dtype)
    narrow = weights.copy(working if complex_weights else real_dtype(working))
    counts = abs(weights) > np.finfo(float).eps

    def step(total: Number, x: Number, offset: Index) -> Number:
        place = [offset[axis] for axis in axes]
        # A NaN under a weight of zero, such as in a guard cell, does not reach the result.
        used = counts.load(place) if is_window else True
        return branch(used, lambda: multiply_add(x, narrow.load(place), total), lambda: total)

    kept = call("numpy.where", counts, narrow, 0) if is_window else narrow
    return given(weighted_sums(stencil, a, a.shape, kept, working, step), dtype, output)


def weighted_line(
    convolves: bool,
    input: Any,
    weights: Any,
    axis: Any = -1,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
) -> Any:
    return _weighted(convolves, False, input, weights, output, mode, cval, origin, axes=axis)


for _name in ("convolve", "correlate"):
    declare(f"scipy.ndimage.{_name}")(functools.partial(_weighted, _name == "convolve", True))
    declare(f"scipy.ndimage.{_name}1d")(functools.partial(weighted_line, _name == "convolve"))


def _rectangle(a: Array, axes: tuple[int, ...], size: Any, footprint: Any) -> list[int]:
    size = size if footprint is None else as_array(footprint).shape
    if size is None:
        raise scipy_fault("no footprint or filter size provided")
    if a.dtype.kind == "c":
        raise TypeError("Complex type not supported")
    return for_each(_sizes(size), len(axes))


def _extreme(
    name: str,
    input: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """A NaN fills each window that holds it."""
    a = as_array(input)
    axes, dtype = axes_of(axes, a.ndim), output_type(a.dtype, output)
    if a.dtype.kind == "c":
        raise TypeError("Complex type not supported")
    worst = neutral(name, a.dtype)
    if footprint is None:
        options = _rectangle(a, axes, size, None), *(for_each(e, len(axes)) for e in (mode, origin))
        for axis, n, edge, shift in zip(axes, *options, strict=True):
            a = _stencil(a, [axis], (n,), edge, cval, shift).combine(a, worst, name) if n > 1 else a
        return given(a, dtype, output)
    mask = as_array(footprint).copy(bool)
    if mask.ndim != len(axes):
        raise scipy_fault("footprint array has incorrect shape.")
    check(call("numpy.any", mask), ValueError, "All-zero footprint is not supported.")

    def step(best: Number, x: Number, offset: Index) -> Number:
        used = mask.load([offset[axis] for axis in axes])
        return branch(used, lambda: call(f"numpy.{name}", best, x), lambda: best)

    stencil = _stencil(a, axes, mask.shape, mode, cval, origin)
    return given(stencil.apply(a, a.shape, worst, name, step), dtype, output)


def _extreme_of_line(
    name: str, input: Any, size: Any, axis: Any = -1, *rest: Any, **options: Any
) -> Any:
    """Takes the options of `maximum_filter`."""
    if size < 1:
        raise scipy_fault("incorrect filter size")
    return _extreme(name, input, size, None, *rest, axes=axis, **options)


for _name in ("minimum", "maximum"):
    declare(f"scipy.ndimage.{_name}_filter")(functools.partial(_extreme, _name))
    declare(f"scipy.ndimage.{_name}_filter1d")(functools.partial(_extreme_of_line, _name))


@declare("scipy.ndimage.rank_filter")
def rank_filter(
    input: Any,
    rank: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    *,
    axes: Any = None,
) -> Any:
    """NaN counts as the greatest value. Gaps in a vector's footprint count, as SciPy documents."""
    a, rank = as_array(input), operator.index(rank) if footprint is None else length(rank)
    axes, dtype = axes_of(axes, a.ndim), output_type(a.dtype, output)
    stencil = _stencil(a, axes, tuple(_rectangle(a, axes, size, footprint)), mode, cval, origin)
    if not (footprint is None and is_number(size) and is_number(origin)):
        # SciPy lays a window out along the axes in rising order, whatever order they are given in.
        require_option("axes", axes, tuple(sorted(axes)))
    count = _covered(stencil.extents, footprint)
    is_within, message = (rank >= -count) & (rank < count), "rank not within filter footprint size"
    if is_within is False:
        raise scipy_fault(message)
    check(is_within, RuntimeError, message)
    if same(a.size, 0):
        return given(a, dtype, output)
    if not same(count, math.prod(stencil.extents)):
        places = call("numpy.flatnonzero", footprint)[call("numpy.arange", count)]
        offsets = call("numpy.unravel_index", places, stencil.extents)
        return given(
            ranked(_windows(a, stencil)[(..., *offsets)], 1, [rank % count])[0], dtype, output
        )
    if count >= SHORTEST_SHARED and count in stencil.extents:
        axis = stencil.extents.index(count)
        lines = call("numpy.moveaxis", stencil.padded(a, a.shape), axis, -1)
        result = call("numpy.moveaxis", sliding_rank(lines, count, rank % count), -1, axis)
        return given(result, dtype, output)
    return given(ranked(_windows(a, stencil), a.ndim, [rank])[0], dtype, output)


def _covered(extents: Shape, footprint: Any) -> Int:
    return length(
        math.prod(extents) if footprint is None else call("numpy.count_nonzero", footprint)
    )


def _windows(a: Array, stencil: Stencil) -> Any:
    padded = stencil.padded(a, a.shape)
    return call("numpy.lib.stride_tricks.sliding_window_view", padded, stencil.extents)


@declare("sarjit.neighbourhoods", spelling="")
def neighbourhoods(input: Any, size: Any, mode: Any, cval: Any, origin: Any) -> Any:
    """The window of doubles round each sample."""
    a = as_array(input)
    axes = axes_of(None, a.ndim)
    stencil = _stencil(a, axes, tuple(_rectangle(a, axes, size, None)), mode, cval, origin)
    return _windows(a.copy(float), stencil)


@declare("scipy.ndimage.generic_filter", composed=True)
def generic_filter(
    input: Any,
    function: Any,
    size: Any = None,
    footprint: Any = None,
    output: Any = None,
    mode: Any = "reflect",
    cval: Any = 0.0,
    origin: Any = 0,
    extra_arguments: Any = (),
) -> Any:
    """The function is compiled too."""
    input = np.asarray(input)
    chosen = None if footprint is None else np.asarray(footprint, bool)
    windows = neighbourhoods(input, size if chosen is None else chosen.shape, mode, cval, origin)
    result: Any = np.empty(input.shape, output_type(input.dtype, output))
    for index in np.ndindex(input.shape):
        samples = windows[index].flatten() if chosen is None else windows[index][chosen]
        result[index] = function(samples, *extra_arguments)
    return given(result, result.dtype, output)


@declare("scipy.ndimage.percentile_filter")
def percentile_filter(
    input: Any, percentile: Any, size: Any = None, footprint: Any = None, *rest: Any, **options: Any
) -> Any:
    """Takes the options of `rank_filter`."""
    a, percentile = as_array(input), constant(percentile)
    extents = _rectangle(a, axes_of(options.get("axes"), a.ndim), size, footprint)
    count = _covered(tuple(extents), footprint)
    percentile += 100 * (percentile < 0)
    if not (0 <= percentile <= 100):
        raise scipy_fault("invalid percentile")
    rank = least(call("builtins.int", count * percentile / 100), count - 1)
    return call("scipy.ndimage.rank_filter", a, rank, size, footprint, *rest, **options)


@declare("scipy.ndimage.median_filter")
def median_filter(input: Any, *rest: Any, **options: Any) -> Any:
    """Takes the options of `rank_filter`."""
    return percentile_filter(input, 50, *rest, **options)


@declare("scipy.signal.medfilt")
def medfilt(volume: Any, kernel_size: Any = None) -> Any:
    a = call("numpy.atleast_1d", volume)
    sizes = for_each(_sizes(3 if kernel_size is None else kernel_size), a.ndim)
    if a.dtype.kind in "bc" or not all(n % 2 for n in sizes):
        raise ValueError("medfilt needs real numbers, and each kernel size should be odd")
    return median_filter(a, sizes, mode="constant")


@declare("scipy.signal.medfilt2d")
def medfilt2d(input: Any, kernel_size: Any = 3) -> Any:
    check(as_array(input).ndim == 2, ValueError, "medfilt2d needs two axes")
    return medfilt(input, kernel_size)


@declare("scipy.signal.wiener", composed=True)
def wiener(im: Any, mysize: Any = None, noise: Any = None) -> Any:
    im = np.asarray(im)
    size, dtype = 3 if mysize is None else mysize, np.result_type(im, np.float64)
    mean = uniform_filter(im.astype(dtype), size, mode="constant")
    variance = uniform_filter((im**2).astype(dtype), size, mode="constant") - mean**2
    noise = variance.mean() if noise is None else noise
    return np.where(variance < noise, mean, (im - mean) * (1 - noise / variance) + mean)
