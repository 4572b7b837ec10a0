"""The cosine transforms of `scipy.fft`, each as a real FFT of the same length (Makhoul, 1980).

That FFT is of the even samples followed by the odd ones in reverse. A quarter of a sample's delay
turns its bin k into the coefficients k and n - k.
"""

import functools
import math
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    FLOAT64,
    Array,
    Index,
    Int,
    Number,
    as_array,
    call,
    cast,
    check,
    constant,
    declare,
    elementwise,
    emit,
    generate,
    inexact,
    least,
    make_complex,
    replaced,
    require_option,
    select,
    size,
    storage_order,
)
from sarjit.lowering.families.fourier import lengths_of, resized


def _weights(n: Int, sign: int, gain: Number, first_gain: Number, dtype: Any) -> Array:
    def weight(index: Index) -> Number:
        turn = emit("sar.phasor", index[0] * (sign * math.pi / 2 / n), dtype=np.dtype(complex))
        return turn * select(index[0] == 0, first_gain, gain)

    return generate([n // 2 + 1], np.result_type(dtype, np.complex64), weight)


def _type_2(x: Array, axis: int, gain: Number, first_gain: Number) -> Array:
    n = x.shape[axis]

    def folded(index: Index) -> Number:
        return x.load(replaced(index, axis, least(2 * index[axis], 2 * (n - index[axis]) - 1)))

    bins = call("numpy.fft.rfft", generate(x.shape, x.dtype, folded, storage_order(x)), None, axis)
    weights = _weights(n, -1, 2 * gain, 2 * first_gain, x.dtype)

    def coefficient(index: Index) -> Number:
        k = least(index[axis], n - index[axis])
        value = bins.load(replaced(index, axis, k)) * weights.load((k,))
        return select(2 * index[axis] <= n, value.real, -value.imag)

    return generate(x.shape, x.dtype, coefficient, storage_order(x))


def _type_3(x: Array, axis: int, gain: Number, first_gain: Number) -> Array:
    n = x.shape[axis]
    weights = _weights(n, 1, gain, first_gain, x.dtype)

    def paired(index: Index) -> Number:
        k = index[axis]
        mirror = x.load(replaced(index, axis, least(n - k, n - 1)))
        return make_complex(x.load(index), select(k > 0, -mirror, 0)) * weights.load((k,))

    bins = generate(replaced(x.shape, axis, n // 2 + 1), weights.dtype, paired, storage_order(x))
    folded = call("numpy.fft.irfft", bins, n, axis, "forward")

    def sample(index: Index) -> Number:
        i = index[axis]
        return folded.load(replaced(index, axis, select(i % 2 == 0, i // 2, n - 1 - i // 2)))

    return generate(x.shape, x.dtype, sample, storage_order(x))


def _transform(inverse: bool, x: Any, kind: Any, sizes: Any, axes: Any, norm: Any) -> Array:
    x = as_array(x)
    if x.dtype.kind == "c":
        parts = (call(f"numpy.{part}", x) for part in ("real", "imag"))
        real, imag = (_transform(inverse, part, kind, sizes, axes, norm) for part in parts)
        return as_array(elementwise(make_complex, x.dtype, real, imag))
    if constant(kind) not in (1, 2, 3, 4):
        raise ValueError("invalid DCT type")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    analyses = (require_option("type", kind, 2, 3) == 2) != inverse
    lengths, x = lengths_of(x, sizes, axes), x.copy(inexact(x.dtype))
    if len(dict(lengths)) < len(lengths):
        raise ValueError("all axes must be unique")
    # Rows first: the lanes of a sweep down the columns would have to gather their samples.
    for axis, n in sorted(lengths, key=lambda length: -length[0]):
        gain = first_gain = 1 / cast(2 * n, FLOAT64) if inverse != (norm == "forward") else 1.0
        if norm == "ortho":
            gain = call("numpy.sqrt", 1 / cast(2 * n, FLOAT64))
            first_gain = gain * math.sqrt(0.5 if analyses else 2)
        x = (_type_2 if analyses else _type_3)(resized(x, axis, n), axis, gain, first_gain)
    return as_array(x)


def _along_one(
    inverse: bool,
    x: Any,
    type: Any = 2,
    n: Any = None,
    axis: Any = -1,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
) -> Array:
    """The types 2 and 3."""
    if n is not None:
        check(size(n) >= 1, ValueError, "invalid number of data points ({0}) specified", size(n))
    return _transform(inverse, x, type, None if n is None else [n], [axis], norm)


def _along_many(
    inverse: bool,
    x: Any,
    type: Any = 2,
    s: Any = None,
    axes: Any = None,
    norm: Any = None,
    overwrite_x: Any = False,
    workers: Any = None,
) -> Array:
    """The types 2 and 3."""
    return _transform(inverse, x, type, s, axes, norm)


def _legacy(inverse: bool, x: Any, kind: Any, sizes: Any, axes: Any, norm: Any) -> Array:
    """In `scipy.fftpack`, an inverse is scaled only by "ortho"."""
    scaling = require_option("norm", norm, None, "ortho") or ("forward" if inverse else None)
    return _transform(inverse, x, kind, sizes, axes, scaling)


def _legacy_along_one(
    inverse: bool, x: Any, type: Any = 2, n: Any = None, axis: Any = -1, norm: Any = None
) -> Array:
    """The types 2 and 3."""
    return _legacy(inverse, x, type, None if n is None else [n], [axis], norm)


def _legacy_along_many(
    inverse: bool, x: Any, type: Any = 2, shape: Any = None, axes: Any = None, norm: Any = None
) -> Array:
    """The types 2 and 3."""
    axes = range(as_array(x).ndim) if axes is None else axes
    return _legacy(inverse, x, type, shape, axes, norm)


for _name, _inverse in ("dct", False), ("idct", True):
    declare(f"scipy.fft.{_name}")(functools.partial(_along_one, _inverse))
    declare(f"scipy.fft.{_name}n")(functools.partial(_along_many, _inverse))
    declare(f"scipy.fftpack.{_name}")(functools.partial(_legacy_along_one, _inverse))
    declare(f"scipy.fftpack.{_name}n")(functools.partial(_legacy_along_many, _inverse))
