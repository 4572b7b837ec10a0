"""The steps of the vocabulary that NumPy cannot spell efficiently.

These are their definitions. `sarjit.lowering.families.signal_primitives` says how they compile.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from sarjit.backends.memory import recycling
from sarjit.scaling.threads import in_parallel
from sarjit.typing import Array

Polynomial = tuple[float, ...]  # from the constant term up

# The most that a weight may be off, by the bytes of a real. A tenth of it costs one more term.
WEIGHT_ERROR = {4: 6e-8, 8: 5e-14}
# Chebyshev terms beyond this degree are below the rounding of a float64, for any usable window.
HIGHEST_DEGREE = 31
# The elements that NumPy works on at a time. More leave the cache, and fewer cost calls.
BLOCK_ELEMENTS = 1 << 17
# The C library recycles the temporaries of up to this many by itself.
FEW_ELEMENTS = 1 << 12
# To work on an element takes about as long as to copy this many bytes.
ELEMENT_COST = 32

_EXACT_KERNELS: dict[str, tuple[Polynomial, ...]] = {
    "nearest": ((1.0,),),
    "linear": ((0.5, -1.0), (0.5, 1.0)),
    "cubic": (
        (-0.0625, 0.125, 0.25, -0.5),
        (0.5625, -1.375, -0.25, 1.5),
        (0.5625, 1.375, -0.25, -1.5),
        (-0.0625, -0.125, 0.25, 0.5),
    ),
}


def multiply_add(a: Any, factor: Any, b: Any) -> Any:
    """`a * factor + b`, which a kernel may round once and not twice."""
    return a * factor + b


def rotated(real: Any, imag: Any, half_turns: Any) -> Any:
    """`real + 1j * imag`, turned by fewer than 2²² half turns, which are quicker than radians."""
    return (real + 1j * imag) * np.exp(1j * np.pi * half_turns)


def blockwise(function: Callable[..., Array], *arrays: Array, axis: int = 0) -> Array:
    """`function(*arrays)`, where the arrays broadcast on `axis`, and each index of it is apart.

    NumPy takes a few at a time, on each core, so that its temporaries are small. A kernel has none.
    """
    if (size := max(a.size for a in arrays)) <= FEW_ELEMENTS:
        return function(*arrays)
    # The system would otherwise take back each temporary, and clear its pages for the next.
    return recycling().run(_in_blocks, function, arrays, axis, size)


def _in_blocks(
    function: Callable[..., Array], arrays: Sequence[Array], axis: int, size: int
) -> Array:
    ndim = max(a.ndim for a in arrays)
    is_cut = [a.ndim == ndim > 0 and a.shape[axis] != 1 for a in arrays]
    counts = {a.shape[axis] for a, cut in zip(arrays, is_cut, strict=True) if cut}
    if len(counts) != 1 or size <= BLOCK_ELEMENTS:
        return function(*arrays)
    (count,) = counts
    step = max(-(-count // -(-size // BLOCK_ELEMENTS)), 1)
    places = [np.s_[:,] * axis + np.s_[k : k + step,] for k in range(0, count, step)]

    def block(place: tuple[slice, ...]) -> Array:
        return function(*(a[place] if cut else a for a, cut in zip(arrays, is_cut, strict=True)))

    def fill(place: tuple[slice, ...]) -> None:
        result[place] = block(place)

    sample = block(np.s_[:,] * axis + np.s_[:1,])
    result = np.empty((*sample.shape[:axis], count, *sample.shape[axis + 1 :]), sample.dtype)
    in_parallel(fill, places, size * ELEMENT_COST)
    return result


def zero_padded(a: Array, widths: Sequence[tuple[int, int]]) -> Array:
    """`np.pad`, which takes longer to read its arguments than to pad a few lines."""
    spans = [
        (before, before + n, after) for (before, after), n in zip(widths, a.shape, strict=True)
    ]
    padded = np.empty([end + after for _, end, after in spans], a.dtype)
    padded[tuple(slice(start, end) for start, end, _ in spans)] = a
    for axis, (start, end, _) in enumerate(spans):
        padded[*np.s_[:,] * axis, :start] = padded[*np.s_[:,] * axis, end:] = 0
    return padded


def limited(x: Array, low: float, high: float) -> Any:
    """`x` clipped, with NaN taken to `low`."""
    return np.fmin(result := np.fmax(x, low), high, out=result if np.ndim(x) else None)


def known_within(index: Array, low: int, high: int) -> Array:
    """An index that is from `low` to `high`, which a kernel then need not check."""
    return index


def neighbours(a: Array, first: Array, count: int, axis: int) -> list[Array]:
    """`np.take_along_axis(a, first + k, axis)` for each k below `count`. All must be in range."""
    flat, strides = a.ravel(), [math.prod(a.shape[k + 1 :]) for k in range(a.ndim)]
    lines = np.indices([1 if k == axis % a.ndim else n for k, n in enumerate(a.shape)], sparse=True)
    places = first * strides[axis] + sum(map(np.multiply, lines, strides))
    return [flat[k * strides[axis] :].take(places) for k in range(count)]


def window_rank(a: Array, sizes: tuple[int, ...], rank: int) -> Any:
    """The value of `rank` in the window around each sample, with `a` mirrored beyond its edges."""
    count = math.prod(sizes)
    extreme = {0: np.fmin, count - 1: np.maximum}.get(rank % count)
    result = a
    for axis, (n, size) in enumerate(zip(a.shape, sizes, strict=True)):
        result = result.take(_mirrored_places(n, size), axis)
        if extreme:  # which can be taken along one axis at a time
            result = functools.reduce(
                extreme, (result[*np.s_[:,] * axis, k : k + n] for k in range(size))
            )
    if extreme:
        return result

    def chosen(part: Array) -> Array:
        return np.partition(part.reshape(*part.shape[: a.ndim], count), rank)[..., rank].copy()

    return blockwise(chosen, as_strided(result, a.shape + sizes, result.strides * 2))


@functools.lru_cache(maxsize=16)
def _mirrored_places(n: int, size: int) -> Array:
    return np.pad(np.arange(n), (size // 2, (size - 1) // 2), "symmetric")


def set_up(function: Callable[..., Any], arguments: tuple[Any, ...], otherwise: Any = None) -> Any:
    """`function(*arguments)`, which a kernel leaves to Python, before each launch.

    The function must be pure, and give numbers or a line. If the arguments depend on the contents
    of an array, a kernel cannot call it, and takes `otherwise`.
    """
    return function(*arguments)


@functools.lru_cache(maxsize=256)
def fast_length(n: int) -> int:
    """The least length from `n` up whose only factors are 2, 3 and 5."""
    bits = max(n, 1).bit_length()
    odd = (3**a * 5**b for b in range(bits // 2 + 1) for a in range(bits - 2 * b + 1))
    return min(each << (max(n - 1, 0) // each).bit_length() for each in odd)  # type: ignore[no-any-return]


def tap_polynomials(kernel: str, taps: int, window: Any, real_bytes: int) -> tuple[Polynomial, ...]:
    """The weight of each tap, in the position's distance from the middle of the taps."""
    if kernel in _EXACT_KERNELS:
        return _EXACT_KERNELS[kernel]
    if kernel != "sinc":
        raise ValueError(f"kernel must be 'nearest', 'linear', 'cubic' or 'sinc', not {kernel!r}")
    if taps < 2:
        raise ValueError(f"a sinc kernel needs at least 2 taps, not {taps}")
    window = tuple(window) if isinstance(window, list) else window
    offsets = ((taps - 1) / 2 - k for k in range(taps))
    return tuple(_fitted(offset, taps, window, WEIGHT_ERROR[real_bytes]) for offset in offsets)


@functools.lru_cache(maxsize=1024)
def _fitted(offset: float, taps: int, window: Any, error: float) -> Polynomial:
    def weight(twice: Array) -> Array:
        distance = offset + twice / 2
        return np.sinc(distance) * taper(window, 2 * distance / taps)  # type: ignore[no-any-return]

    chebyshev: Any = np.polynomial.chebyshev
    series = chebyshev.chebinterpolate(weight, HIGHEST_DEGREE)
    tails = np.cumsum(np.abs(series[::-1]))[::-1]
    powers = chebyshev.cheb2poly(series[: max(np.count_nonzero(tails > error), 2)])
    return tuple(float(each) * 2.0**degree for degree, each in enumerate(powers))


def taper(window: Any, x: Array) -> Any:
    """The window, for `x` from -1 to 1."""
    match window:
        case "hann":
            return 0.5 + 0.5 * np.cos(np.pi * x)
        case "hamming":
            return 0.54 + 0.46 * np.cos(np.pi * x)
        case ("kaiser", beta):
            return np.i0(beta * np.sqrt(1 - x**2)) / np.i0(beta)
    raise ValueError(f"window must be 'hann', 'hamming' or ('kaiser', beta), not {window!r}")
