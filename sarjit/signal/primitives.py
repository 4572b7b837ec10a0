"""The steps of the vocabulary that NumPy cannot spell efficiently.

These are their definitions. `sarjit.lowering.families.signal_primitives` says how they compile.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.typing import Array

Polynomial = tuple[float, ...]  # from the constant term up

# The most that a weight may be off, by the bytes of a real. A tenth of it costs one more term.
WEIGHT_ERROR = {4: 6e-8, 8: 5e-14}
# Chebyshev terms beyond this degree are below the rounding of a float64, for any usable window.
HIGHEST_DEGREE = 31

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


def order_statistic(a: Array, rank: int, axes: int) -> Any:
    """What would be at position `rank` if the last `axes` axes were sorted as one."""
    flat = a.reshape(*a.shape[: a.ndim - axes], math.prod(a.shape[a.ndim - axes :]))
    return np.partition(flat, rank)[..., rank].copy()


def set_up(function: Callable[..., Any], arguments: tuple[Any, ...], otherwise: Any = None) -> Any:
    """`function(*arguments)`, which a kernel leaves to Python, before each launch.

    The function must be pure, and give numbers or a line. If the arguments depend on the contents
    of an array, a kernel cannot call it, and takes `otherwise`.
    """
    return function(*arguments)


def fast_length(n: int) -> int:
    """The least length from `n` up whose only factors are 2, 3 and 5."""
    powers = range(max(n, 1).bit_length())
    odd = (3**a * 5**b for a in powers for b in powers)
    return min(each << (max(n - 1, 0) // each).bit_length() for each in odd)  # type: ignore[no-any-return]


def tap_polynomials(kernel: str, taps: int, window: Any, real_bytes: int) -> tuple[Polynomial, ...]:
    """The weight of each tap, in the position's distance from the middle of the taps."""
    if kernel in _EXACT_KERNELS:
        return _EXACT_KERNELS[kernel]
    if kernel != "sinc":
        raise ValueError(f"kernel must be 'nearest', 'linear', 'cubic' or 'sinc', not {kernel!r}")
    if taps < 2:
        raise ValueError(f"a sinc kernel needs at least 2 taps, not {taps}")
    offsets = ((taps - 1) / 2 - k for k in range(taps))
    return tuple(_fitted(offset, taps, window, WEIGHT_ERROR[real_bytes]) for offset in offsets)


def _fitted(offset: float, taps: int, window: Any, error: float) -> Polynomial:
    def weight(twice: Array) -> Array:
        distance = offset + twice / 2
        return np.sinc(distance) * _taper(window, 2 * distance / taps)  # type: ignore[no-any-return]

    chebyshev: Any = np.polynomial.chebyshev
    series = chebyshev.chebinterpolate(weight, HIGHEST_DEGREE)
    tails = np.cumsum(np.abs(series[::-1]))[::-1]
    powers = chebyshev.cheb2poly(series[: max(np.count_nonzero(tails > error), 2)])
    return tuple(float(each) * 2.0**degree for degree, each in enumerate(powers))


def _taper(window: Any, x: Array) -> Any:
    """The window, for `x` from -1 to 1."""
    match window:
        case "hann":
            return 0.5 + 0.5 * np.cos(np.pi * x)
        case "hamming":
            return 0.54 + 0.46 * np.cos(np.pi * x)
        case ("kaiser", beta):
            return np.i0(beta * np.sqrt(1 - x**2)) / np.i0(beta)
    raise ValueError(f"window must be 'hann', 'hamming' or ('kaiser', beta), not {window!r}")
