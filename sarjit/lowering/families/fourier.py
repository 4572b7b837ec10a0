"""`numpy.fft`, `scipy.fft` and `scipy.fftpack`, all composed from the complex `sar.fft`."""

import functools
import math
from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    FLOAT64,
    Array,
    Index,
    Int,
    Number,
    Scalar,
    along,
    array_op,
    as_array,
    attainable,
    axes_of,
    axis_of,
    branch,
    call,
    cast,
    check,
    declare,
    emit,
    generate,
    inexact,
    is_static,
    least,
    make_complex,
    real_dtype,
    replaced,
    same,
    select,
    shape_of,
    size,
    storage_order,
)
from sarjit.lowering.stores import delivered

FORWARD, INVERSE = -1, 1

# From this length, an even real transform runs as a complex one of half the length. A shorter line
# would lose more by pairing its samples, and so would a pipeline in hardware.
SHORTEST_HALVED = 512

Lengths = list[tuple[int, Int]]  # each axis that is transformed, and the length of its transform


def _complex_type(x: Array) -> np.dtype[Any]:
    return np.result_type(inexact(x.dtype), np.complex64)


def _complex(x: Array) -> Array:
    return x if x.dtype.kind == "c" else x.copy(_complex_type(x))


def _leading(x: Array, axis: int, count: Int) -> Array:
    return x.view(replaced(x.shape, axis, count), [*map(along, range(x.ndim))])


def resized(x: Array, axis: int, n: Int) -> Array:
    """Cut, or padded with zeros, to `n` along the axis."""
    have = x.shape[axis]
    fits = n <= have
    if not isinstance(fits, Scalar) and fits:
        return _leading(x, axis, n)

    def element(index: Index) -> Number:
        return branch(index[axis] < have, lambda: x.load(index), lambda: x.dtype.type(0))

    return generate(replaced(x.shape, axis, n), x.dtype, element, x.permutation or storage_order(x))


def _transformed(x: Array, lengths: Lengths, sign: int) -> Array:
    for axis, n in lengths:
        x = array_op("sar.fft", resized(_complex(x), axis, n), axis, sign=sign)
    return x


def _normalised(x: Array, lengths: Lengths, norm: Any, inverse: bool) -> Array:
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    if norm != "ortho" and inverse == (norm == "forward"):
        return x if x.permutation and lengths else x.copy()
    count = cast(math.prod(n for _, n in lengths), FLOAT64)
    factor = 1 / (call("numpy.sqrt", count) if norm == "ortho" else count)
    return as_array(x * cast(factor, real_dtype(x.dtype)))


def _complex_transform(x: Array, lengths: Lengths, norm: Any, inverse: bool) -> Array:
    spectrum = _transformed(x, lengths[::-1], INVERSE if inverse else FORWARD)
    return _normalised(spectrum, lengths, norm, inverse)


def _is_halved(n: Int) -> bool:
    return is_static([n]) and n >= SHORTEST_HALVED and n % 2 == 0 and not FOR_HARDWARE.get()


def _turns(half: Int, sign: int, dtype: np.dtype[Any]) -> Array:
    """What a delay of one sample does to each bin up to `half`."""
    step = sign * math.pi / half
    return generate([half + 1], dtype, lambda k: emit("sar.phasor", k[0] * step, dtype=dtype))


def _butterfly(a: Number, mirror: Number, turn: Number) -> Number:
    """(a + b) + i turn (a - b), where b is the conjugate of `mirror`.

    Between the spectrum of real samples and that of their pairs, it goes either way.
    """
    turned = make_complex(a.real - mirror.real, a.imag + mirror.imag) * turn
    return make_complex(a.real + mirror.real - turned.imag, a.imag - mirror.imag + turned.real)


def _half_spectrum(x: Array, axis: int, n: Int, sign: int) -> Array:
    if not _is_halved(n):
        return _leading(_transformed(x, [(axis, n)], sign), axis, n // 2 + 1)
    x, half, dtype = resized(x, axis, n), n // 2, _complex_type(x)

    def pair(index: Index) -> Number:
        samples = (x.load(replaced(index, axis, 2 * index[axis] + odd)) for odd in (0, 1))
        return make_complex(*(cast(sample, real_dtype(dtype)) for sample in samples))

    pairs = generate(replaced(x.shape, axis, half), dtype, pair, storage_order(x))
    spectrum, turns = _transformed(pairs, [(axis, half)], sign), _turns(half, sign, dtype)

    def element(index: Index) -> Number:
        k = index[axis]
        a, b = (spectrum.load(replaced(index, axis, select(j < half, j, 0))) for j in (k, half - k))
        value = _butterfly(a, b, -turns.load((k,))) * 0.5
        return make_complex(value.real, select(k < half, value.imag, 0))

    return generate(replaced(x.shape, axis, half + 1), dtype, element, storage_order(spectrum))


def _real_signal(bins: Array, axis: int, n: Int, sign: int) -> Array:
    shape, order, half = replaced(bins.shape, axis, n), storage_order(bins), n // 2

    def hermitian(index: Index) -> Number:
        i = index[axis]
        value = bins.load(replaced(index, axis, least(i, n - i)))
        return make_complex(value.real, select(2 * i <= n, value.imag, -value.imag))

    if not _is_halved(n):
        whole = generate(shape, bins.dtype, hermitian, order)
        return as_array(call("numpy.real", _transformed(whole, [(axis, n)], sign)))
    turns = _turns(half, sign, bins.dtype)

    def of_pairs(index: Index) -> Number:
        k = index[axis]
        mirrored = bins.load(index), bins.load(replaced(index, axis, half - k))
        a, b = (make_complex(value.real, select(k > 0, value.imag, 0)) for value in mirrored)
        return _butterfly(a, b, turns.load((k,)))

    spectrum = generate(replaced(shape, axis, half), bins.dtype, of_pairs, order)
    pairs = _transformed(spectrum, [(axis, half)], sign)

    def sample(index: Index) -> Number:
        pair = pairs.load(replaced(index, axis, index[axis] // 2))
        return select(index[axis] % 2 == 0, pair.real, pair.imag)

    return generate(shape, real_dtype(bins.dtype), sample, order)


def _from_real(sign: int, x: Array, lengths: Lengths, norm: Any, inverse: bool) -> Array:
    if x.dtype.kind == "c":
        raise TypeError("the input of a real transform must be real")
    *others, (axis, n) = lengths
    half = _half_spectrum(x, axis, n, sign)
    return _normalised(_transformed(half, others[::-1], sign), lengths, norm, inverse)


def _to_real(sign: int, x: Array, lengths: Lengths, norm: Any, inverse: bool) -> Array:
    *others, (axis, n) = lengths
    half = resized(_complex(_transformed(x, others, sign)), axis, n // 2 + 1)
    return _normalised(_real_signal(half, axis, n, sign), lengths, norm, inverse)


# For each family: how it is computed, whether it counts as an inverse, and whether its last axis
# holds half a spectrum.
_TRANSFORMS: dict[str, tuple[Any, bool, bool]] = {
    "fft": (_complex_transform, False, False),
    "ifft": (_complex_transform, True, False),
    "rfft": (functools.partial(_from_real, FORWARD), False, False),
    "irfft": (functools.partial(_to_real, INVERSE), True, True),
    "hfft": (functools.partial(_to_real, FORWARD), False, True),
    "ihfft": (functools.partial(_from_real, INVERSE), True, False),
}


def lengths_of(x: Array, sizes: Any, axes: Any, takes_half: bool = False) -> Lengths:
    sizes = None if sizes is None else shape_of(sizes)
    axes = range(-(x.ndim if sizes is None else len(sizes)), 0) if axes is None else shape_of(axes)
    axes = [axis_of(axis, x.ndim) for axis in axes]
    if sizes is None:
        sizes = [x.shape[axis] for axis in axes]
        sizes[-1:] = [2 * (n - 1) if takes_half else n for n in sizes[-1:]]
    if len(sizes) != len(axes):
        raise ValueError("Shape and axes have different lengths.")
    lengths = [
        (axis, x.shape[axis] if same(n, -1) else n) for axis, n in zip(axes, sizes, strict=True)
    ]
    for _, n in lengths:
        check(n >= 1, ValueError, "Invalid number of FFT data points ({0}) specified.", n)
        attainable((n,))
    return lengths


def _transform(name: str, x: Any, sizes: Any, axes: Any, norm: Any) -> Array:
    x = as_array(x)
    compute, inverse, takes_half = _TRANSFORMS[name]
    result: Array = compute(x, lengths_of(x, sizes, axes, takes_half), norm, inverse)
    return result


def _along_one(name: str, x: Any, n: Any, axis: Any, norm: Any) -> Array:
    if n is not None:
        check(
            size(n) >= 1, ValueError, "Invalid number of FFT data points ({0}) specified.", size(n)
        )
    return _transform(name, x, None if n is None else [n], [axis], norm)


def _declare_family(name: str) -> None:
    @declare(f"numpy.fft.{name}")
    def numpy_one(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
        return delivered(_along_one(name, a, n, axis, norm), out)

    @declare(f"scipy.fft.{name}")
    def scipy_one(
        x: Any,
        n: Any = None,
        axis: Any = -1,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
    ) -> Any:
        return _along_one(name, x, n, axis, norm)

    if name in ("fft", "ifft"):

        @declare(f"scipy.fftpack.{name}")
        def fftpack_one(x: Any, n: Any = None, axis: Any = -1, overwrite_x: Any = False) -> Any:
            return _along_one(name, x, n, axis, None)

    _declare_many(name, "2", (-2, -1))
    _declare_many(name, "n", None)


def _declare_many(name: str, suffix: str, default: Any) -> None:
    def numpy_many(
        a: Any, s: Any = None, axes: Any = default, norm: Any = None, out: Any = None
    ) -> Any:
        return delivered(_transform(name, a, s, axes, norm), out)

    @declare(f"scipy.fft.{name}{suffix}")
    def scipy_many(
        x: Any,
        s: Any = None,
        axes: Any = default,
        norm: Any = None,
        overwrite_x: Any = False,
        workers: Any = None,
    ) -> Any:
        return _transform(name, x, s, axes, norm)

    def fftpack_many(
        x: Any, shape: Any = None, axes: Any = default, overwrite_x: Any = False
    ) -> Any:
        return _transform(name, x, shape, axes, None)

    if "h" not in name:
        declare(f"numpy.fft.{name}{suffix}")(numpy_many)
    if name in ("fft", "ifft"):
        declare(f"scipy.fftpack.{name}{suffix}")(fftpack_many)


for _name in _TRANSFORMS:
    _declare_family(_name)


@declare("scipy.fftpack.rfft")
def packed_rfft(x: Any, n: Any = None, axis: Any = -1, overwrite_x: Any = False) -> Array:
    """The half spectrum as reals: the mean, then a real and an imaginary part for each bin."""
    half = _along_one("rfft", x, n, axis, None)
    axis = axis_of(axis, half.ndim)

    def element(index: Index) -> Number:
        i = index[axis]
        value = half.load(replaced(index, axis, (i + 1) // 2))
        return select((i % 2 == 1) | (i == 0), value.real, value.imag)

    shape = replaced(half.shape, axis, as_array(x).shape[axis] if n is None else size(n))
    return generate(shape, real_dtype(half.dtype), element)


@declare("scipy.fftpack.irfft")
def packed_irfft(x: Any, n: Any = None, axis: Any = -1, overwrite_x: Any = False) -> Array:
    x = as_array(x)
    axis = axis_of(axis, x.ndim)
    n = x.shape[axis] if n is None else size(n)
    packed = resized(resized(x.copy(inexact(x.dtype)), axis, n), axis, n + 1)

    def element(index: Index) -> Number:
        i = index[axis]
        real = packed.load(replaced(index, axis, select(i > 0, 2 * i - 1, 0)))
        imag = packed.load(replaced(index, axis, 2 * i))
        return make_complex(real, select(i > 0, imag, 0))

    half = generate(replaced(x.shape, axis, n // 2 + 1), _complex(packed).dtype, element)
    return _along_one("irfft", half, n, axis, None)


def _frequencies(n: Any, d: Any, count: Any, bin_of: Any) -> Any:
    n = size(n)
    bins = generate([count(n)], int, lambda index: bin_of(index[0], n))
    return bins * (1.0 / (n * d))


@declare("numpy.fft.fftfreq", "scipy.fft.fftfreq", "scipy.fftpack.fftfreq")
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    check(size(n) >= 0, ValueError, "negative dimensions are not allowed")
    return _frequencies(n, d, lambda n: n, lambda i, n: select(i < (n + 1) // 2, i, i - n))


@declare("numpy.fft.rfftfreq", "scipy.fft.rfftfreq")
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    check(size(n) >= 0, ValueError, "negative dimensions are not allowed")
    return _frequencies(n, d, lambda n: n // 2 + 1, lambda i, _: i)


@declare("scipy.fftpack.rfftfreq", composed=True)
def packed_rfftfreq(n: Any, d: Any = 1.0) -> Any:
    return np.arange(1, n + 1) // 2 / float(n * d)


def _shifted(direction: int, x: Any, axes: Any = None) -> Any:
    x = as_array(x)
    axes = axes_of(axes, x.ndim)
    return call("numpy.roll", x, [direction * (x.shape[axis] // 2) for axis in axes], axes)


for _module in ("numpy.fft", "scipy.fft", "scipy.fftpack"):
    declare(f"{_module}.fftshift")(functools.partial(_shifted, 1))
    declare(f"{_module}.ifftshift")(functools.partial(_shifted, -1))
