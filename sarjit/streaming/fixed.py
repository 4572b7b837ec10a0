"""Fixed point in plain integers. A cint16 is an int16 pair [real, imaginary] on the last axis.

Products and sums are exact in 64 bits. Only `quantize` loses anything, and it says how.
"""

from typing import Any

import numpy as np

from sarjit.typing import Array


def quantize(
    value: Any, shift: int, bits: int = 16, rounding: str = "half_up", overflow: str = "saturate"
) -> Any:
    """Integers over 2**shift, rounded, and then fitted to `bits` signed bits.

    `rounding` is "floor", "zero" (towards it), or for the nearest "half_up" (a tie goes towards
    +infinity), "half_away" (from zero) or "half_even". `overflow` is "saturate" or "wrap". The
    result has the smallest NumPy type that holds it.
    """
    if not (0 <= shift < 63 and 1 <= bits <= 64):
        raise ValueError("quantize takes a shift from 0 to 62, and from 1 to 64 bits")
    rounded = _rounded(np.int64(0) + value, shift, rounding)
    most = (1 << (bits - 1)) - 1
    if overflow == "saturate":
        fitted = np.minimum(np.maximum(rounded, -most - 1), most)
    elif overflow == "wrap":
        fitted = (rounded << (64 - bits)) >> (64 - bits)
    else:
        raise ValueError("overflow is 'saturate' or 'wrap'")
    return fitted.astype(_holder(bits))


def _rounded(value: Any, shift: int, rounding: str) -> Any:
    floor, rest, half = value >> shift, value & ((1 << shift) - 1), (1 << shift) >> 1
    if rounding == "floor":
        return floor
    if rounding == "zero":
        return floor + ((rest > 0) & (value < 0))
    if rounding == "half_up":
        return floor + ((value >> (shift - 1)) & 1) if shift else floor
    if rounding == "half_away":
        return floor + (rest + (value >= 0) > half) if shift else floor
    if rounding == "half_even":
        return floor + (rest + (floor & 1) > half) if shift else floor
    raise ValueError("rounding is 'floor', 'zero', 'half_up', 'half_away' or 'half_even'")


def _holder(bits: int) -> Any:
    return (
        np.int8 if bits <= 8 else np.int16 if bits <= 16 else np.int32 if bits <= 32 else np.int64
    )


def cmul(a: Any, b: Any) -> Any:
    """The exact product of complex integers of up to 31 bits, as int64 pairs."""
    a, b = np.int64(0) + np.asarray(a), np.asarray(b)
    real = a[..., 0] * b[..., 0] - a[..., 1] * b[..., 1]
    return np.stack([real, a[..., 0] * b[..., 1] + a[..., 1] * b[..., 0]], axis=-1)


def to_fixed(x: Any, fraction: int = 15, bits: int = 16) -> Any:
    """Reals times 2**fraction, rounded to the nearest (a tie to even) and saturated to `bits`."""
    if not 1 <= bits <= 53:
        raise ValueError("to_fixed takes from 1 to 53 bits")
    if np.isnan(x).any():
        raise ValueError("NaN has no fixed-point value")
    most = 2.0 ** (bits - 1)
    return np.clip(np.rint(np.float64(2.0**fraction) * x), -most, most - 1).astype(_holder(bits))


def to_cint16(z: Any, fraction: int = 15) -> Any:
    """Complex numbers as cint16, with each part as `to_fixed` gives it."""
    return to_fixed(np.stack([np.real(z), np.imag(z)], axis=-1), fraction)


def from_cint16(pairs: Any, fraction: int = 15) -> Any:
    """The complex64 numbers that cint16 pairs stand for."""
    scaled = np.asarray(pairs).astype(np.float32) * np.float32(2.0**-fraction)
    return scaled[..., 0] + np.complex64(1j) * scaled[..., 1]


def integer_taps(taps: Any) -> Array:
    """A filter's taps as int16, which must hold them."""
    given = checked_taps(taps)
    if given.dtype.kind == "c" or not np.array_equal(given, np.clip(np.rint(given), -32768, 32767)):
        raise ValueError("fixed-point taps are integers that fit in 16 bits: use to_fixed(taps)")
    return given.astype(np.int16)


def checked_taps(taps: Any) -> Array:
    given = np.array(taps)
    if given.ndim != 1 or not given.size:
        raise ValueError(f"taps are a line of numbers, not an array of shape {given.shape}")
    return given
