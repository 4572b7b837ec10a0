"""Convolution and correlation, by sums and by FFTs."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    Array,
    Index,
    Int,
    Number,
    Shape,
    along,
    as_array,
    axes_of,
    branch,
    call,
    cast,
    check,
    clamp,
    declare,
    generate,
    greatest,
    inexact,
    integer,
    is_static,
    least,
    make_complex,
    one_line,
    real_dtype,
    replaced,
    require_option,
    result_type,
    same,
    select,
)
from sarjit.lowering.families.multiply_add import multiply_add
from sarjit.lowering.families.stencils import Stencil
from sarjit.lowering.families.weighted_sums import is_banded, weighted_sums

# From this many taps SciPy's method="auto" takes FFTs, whose cost hardly depends on the taps.
FEWEST_FFT_TAPS = 96
# Integers need both forms compiled, so they take more. While the product of the two norms is under
# this, the error of the FFTs is far below a half, and rounding gives the exact sums.
FEWEST_INTEGER_FFT_TAPS, EXACT_NORM = 256, 2.0**42
# With this many taps, and this share of the windows over an end, padding repays a second copy of
# the code.
FEWEST_PADDED_TAPS, OVERHANGING_SHARE = 64, 0.2
# Longer blocks overlap less, but their FFTs take more steps, further from the first cache.
KERNELS_IN_BLOCK, SHORTEST_BLOCK = 4, 256
# Complex blocks do not go in pairs, so it takes more of them to repay their overlap.
FEWEST_BLOCKS, FEWEST_COMPLEX_BLOCKS = 2, 8

Crop = tuple[list[Int], Shape]  # the start and the shape of a part of the full convolution

_BOUNDARIES = {"fill": "constant", "wrap": "wrap", "circular": "wrap", "symm": "symmetric"}


def reversed_conjugate(a: Array) -> Array:
    return as_array(call("numpy.ndarray.conjugate", call("numpy.flip", a)))


def summed(a: Array, kernel: Array, crop: Crop, mode: str = "skip", fill: Any = 0) -> Array:
    """A part of the full convolution."""
    dtype = result_type(a, kernel)
    if mode == "skip" and is_static([a.size, kernel.size]) and kernel.size > a.size:
        a, kernel = kernel, a
    starts = [start + 1 - m for start, m in zip(crop[0], kernel.shape, strict=True)]
    weights = call("numpy.flip", kernel)

    def step(total: Number, x: Number, offset: Index) -> Number:
        return multiply_add(x, weights.load(offset), total)

    def in_mode(mode: str) -> Array:
        stencil = Stencil(kernel.shape, starts, mode, fill)
        return weighted_sums(stencil, a, crop[1], weights, dtype, step)

    is_padded = mode != "skip" or is_banded(a, kernel.shape, crop[1], dtype)
    if not is_padded and _often_overhangs(a, kernel, crop[1]) and not FOR_HARDWARE.get():
        # Zeros beyond the ends are quicker than tests, and as good unless a weight is not finite.
        is_finite = call("numpy.all", call("numpy.isfinite", kernel))
        return as_array(branch(is_finite, lambda: in_mode("constant"), lambda: in_mode("skip")))
    return in_mode(mode)


def _often_overhangs(a: Array, kernel: Array, shape: Shape) -> bool:
    if not is_static([*a.shape, *kernel.shape, *shape]) or kernel.size < FEWEST_PADDED_TAPS:
        return False
    inside = math.prod(max(n - m + 1, 0) for n, m in zip(a.shape, kernel.shape, strict=True))
    return bool(inside < (1 - OVERHANGING_SHARE) * math.prod(shape))


def _crop(a: Shape, b: Shape, mode: Any, axes: Sequence[int], skips_ones: bool = False) -> Crop:
    """SciPy's modes. Axes that are not convolved broadcast, as may any of length 1."""
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode must be one of 'valid', 'same', or 'full' (got {mode!r})")
    starts, shape = [], []
    a_covers, b_covers = True, True
    for axis, (n, m) in enumerate(zip(a, b, strict=True)):
        full = n + m - 1 if axis in axes else greatest(n, m)
        count = n if mode == "same" else full
        if mode == "valid" and axis in axes:
            is_skipped = skips_ones and (n == 1) | (m == 1)
            count = abs(n - m) + 1
            a_covers = a_covers & (is_skipped | (n >= m))
            b_covers = b_covers & (is_skipped | (m >= n))
        starts.append((full - count) // 2)
        shape.append(count)
    message = "For 'valid' mode, one must be at least as large as the other in every dimension"
    check(a_covers | b_covers, ValueError, message)
    return starts, tuple(shape)


def _lines(a: Array, v: Array, mode: Any, correlates: bool) -> Array:
    n, m = one_line(a).size, one_line(v).size
    check((n > 0) & (m > 0), ValueError, "a and v cannot be empty")
    crop = _crop((greatest(n, m),), (least(n, m),), mode, [0])
    if correlates and mode == "same":
        crop[0][0] = select(m > n, n // 2, crop[0][0])
    return summed(a, reversed_conjugate(v) if correlates else v, crop)


@declare("numpy.convolve")
def convolve(a: Any, v: Any, mode: Any = "full") -> Array:
    return _lines(call("numpy.atleast_1d", a), call("numpy.atleast_1d", v), mode, False)


@declare("numpy.correlate")
def correlate(a: Any, v: Any, mode: Any = "valid") -> Array:
    return _lines(as_array(a), as_array(v), mode, True)


def _pair(in1: Any, in2: Any) -> tuple[Array, Array]:
    a, b = as_array(in1), as_array(in2)
    if a.ndim != b.ndim:
        raise ValueError("in1 and in2 should have the same dimensionality")
    return a, b


def _fast_length(n: Int) -> Int:
    if is_static([n]):
        return call("sarjit.signal.primitives.fast_length", n)
    if FOR_HARDWARE.get():
        return n
    # Rounded up to three leading bits, it has no factor over 7.
    bits = integer(call("math.frexp", n)[1])
    return n + -n % (1 << clamp(bits - 3, 0, 60))


def _circular(a: Array, b: Array, lengths: dict[int, Int]) -> Array:
    """The convolution round each axis of `lengths`, as complex numbers."""
    spectra = [call("scipy.fft.fftn", each, [*lengths.values()], [*lengths]) for each in (a, b)]
    return as_array(call("scipy.fft.ifftn", spectra[0] * spectra[1], None, [*lengths]))


def _block_length(taps: Int) -> int:
    return max(1 << int(KERNELS_IN_BLOCK * taps - 1).bit_length(), SHORTEST_BLOCK)


def _axis_for_blocks(a: Array, kernel: Array, axes: list[int], fewest: int) -> int | None:
    if FOR_HARDWARE.get() or not is_static([*a.shape, *kernel.shape]):
        return None
    return next((k for k in axes if a.shape[k] >= fewest * _block_length(kernel.shape[k])), None)


def _in_blocks(a: Array, kernel: Array, crop: Crop, lengths: dict[int, Int], axis: int) -> Array:
    """Overlap and save. Two real blocks are the parts of one complex one."""
    (starts, shape), overlap = crop, kernel.shape[axis] - 1
    length = _block_length(kernel.shape[axis])
    step, parts = length - overlap, 1 if result_type(a, kernel).kind == "c" else 2
    count, dtype = -(-shape[axis] // (parts * step)), np.result_type(inexact(a.dtype), 1j)

    def sample(index: Index, part: int) -> Number:
        i = (index[axis] * parts + part) * step + index[axis + 1] + starts[axis] - overlap
        place = *index[:axis], i, *index[axis + 2 :]
        inside = (i >= 0) & (i < a.shape[axis])
        return branch(inside, lambda: a.load(place), lambda: a.dtype.type(0))

    def packed(index: Index) -> Number:
        if parts == 1:
            return sample(index, 0)
        return make_complex(*(cast(sample(index, part), real_dtype(dtype)) for part in (0, 1)))

    blocks = generate(replaced(a.shape, axis, count, length), dtype, packed)
    lengths = {k + (k >= axis): n for k, n in (lengths | {axis: length}).items()}
    full = _circular(blocks, call("numpy.expand_dims", kernel, axis), lengths)

    def element(index: Index) -> Number:
        block, i = index[axis] // (parts * step), index[axis] % (parts * step)
        place = [j + start for j, start in zip(index, starts, strict=True)]
        if parts == 1:
            return full.load(replaced(place, axis, block, i + overlap))
        value = full.load(replaced(place, axis, block, i % step + overlap))
        return select(i < step, value.real, value.imag)

    return generate(shape, full.dtype if parts == 1 else real_dtype(full.dtype), element)


def _by_ffts(spreads_nans: bool, in1: Any, in2: Any, mode: Any = "full", axes: Any = None) -> Any:
    a, b = _pair(in1, in2)
    if not a.ndim:
        return a * b
    if same(a.size, 0) or same(b.size, 0):
        return call("numpy.zeros", 0)
    check((a.size > 0) & (b.size > 0), ValueError, "in a kernel, in1 and in2 cannot be empty")
    if not axes_of(axes, a.ndim):
        raise ValueError("when provided, axes cannot be empty")
    axes = [k for k in axes_of(axes, a.ndim) if not (same(a.shape[k], 1) or same(b.shape[k], 1))]
    crop = starts, shape = _crop(a.shape, b.shape, mode, axes, skips_ones=True)
    lengths = {axis: _fast_length(a.shape[axis] + b.shape[axis] - 1) for axis in axes}
    is_complex = result_type(a, b).kind == "c"
    fewest = FEWEST_COMPLEX_BLOCKS if is_complex and spreads_nans else FEWEST_BLOCKS
    for long, short in (a, b), (b, a):
        if (axis := _axis_for_blocks(long, short, axes, fewest)) is not None:
            # One FFT of the whole would take a NaN to every result, and blocks keep it nearby.
            if spreads_nans and long.dtype.kind in "fc":
                long = as_array(long + 0 * call("numpy.sum", long, tuple(axes), keepdims=True))
            return _in_blocks(long, short, crop, lengths, axis)
    full = _circular(a, b, lengths) if axes else a * b
    full = full if is_complex else call("numpy.real", full)
    return full.view(shape, [along(*each) for each in enumerate(starts)]).copy()


declare("scipy.signal.fftconvolve")(functools.partial(_by_ffts, True))
declare("scipy.signal.oaconvolve")(functools.partial(_by_ffts, False))


def _is_exact(a: Array, b: Array) -> Number:
    return call("numpy.sum", a * a) * call("numpy.sum", b * b) < EXACT_NORM**2


@declare("scipy.signal.convolve")
def convolve_nd(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    """The result for integers is always exact."""
    a, b = _pair(in1, in2)
    if method not in ("auto", "direct", "fft"):
        raise ValueError("Acceptable method flags are 'auto', 'direct', or 'fft'.")
    if not a.ndim:
        return a * b
    check((a.size > 0) & (b.size > 0), ValueError, "in1 and in2 cannot be empty")
    dtype, crop = result_type(a, b), _crop(a.shape, b.shape, mode, range(a.ndim))
    taps = least(least(a.size, b.size), math.prod(crop[1]))
    if dtype.kind in "biu" and method != "direct" and not FOR_HARDWARE.get():
        first, second = a.copy(float), b.copy(float)
        is_vast = taps >= FEWEST_INTEGER_FFT_TAPS
        return branch(
            branch(is_vast, lambda: _is_exact(first, second), lambda: False),
            lambda: call("numpy.rint", _by_ffts(False, first, second, mode)).copy(int).copy(dtype),
            lambda: summed(a, b, crop),
        )
    is_long = method == "auto" and (is_static([taps]) or not FOR_HARDWARE.get())
    return branch(
        dtype.kind in "fc" and (method == "fft" or (is_long and taps >= FEWEST_FFT_TAPS)),
        lambda: _by_ffts(True, a.copy(dtype), b.copy(dtype), mode),
        lambda: summed(a, b, crop),
    )


@declare("scipy.signal.correlate")
def correlate_nd(in1: Any, in2: Any, mode: Any = "full", method: Any = "auto") -> Any:
    return convolve_nd(in1, reversed_conjugate(as_array(in2)), mode, method)


def _planes(in1: Any, in2: Any, mode: Any, boundary: Any, fill: Any, correlates: bool) -> Array:
    a, b = as_array(in1), as_array(in2)
    if not a.ndim == b.ndim == 2:
        raise ValueError("the inputs must both be 2-D arrays")
    require_option("boundary", boundary, *_BOUNDARIES)
    check((a.size > 0) & (b.size > 0), ValueError, "in a kernel, in1 and in2 cannot be empty")
    if np.iscomplexobj(result_type(fill).type()) and result_type(a, b).kind != "c":
        raise ValueError("could not cast `fillvalue` directly to the output type")
    crop = _crop(a.shape, b.shape, mode, (0, 1))
    if correlates:
        b = reversed_conjugate(b)
        crop = ([m // 2 for m in b.shape], crop[1]) if mode == "same" else crop
    result = summed(a, b, crop, "skip" if mode == "valid" else _BOUNDARIES[boundary], fill)
    if correlates and mode == "valid":
        # SciPy swaps the inputs when the second is larger, and so conjugates the first.
        result = call("numpy.where", b.size > a.size, call("numpy.ndarray.conj", result), result)
    return result


@declare("scipy.signal.convolve2d")
def convolve2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Array:
    return _planes(in1, in2, mode, boundary, fillvalue, False)


@declare("scipy.signal.correlate2d")
def correlate2d(
    in1: Any, in2: Any, mode: Any = "full", boundary: Any = "fill", fillvalue: Any = 0
) -> Array:
    return _planes(in1, in2, mode, boundary, fillvalue, True)
