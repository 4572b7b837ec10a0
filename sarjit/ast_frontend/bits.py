"""The bytes of numbers, read as numbers of another dtype. The lowest byte comes first."""

import functools
import operator
from collections.abc import Sequence

import numpy as np

from sarjit.ast_frontend.graph import DType
from sarjit.ast_frontend.scalars import (
    BOOL,
    Number,
    Scalar,
    cast,
    dtype_of,
    emit,
    make_complex,
    real_dtype,
)


def unsigned(size: int) -> DType:
    return np.dtype(f"u{size}")


def split(value: Number, dtype: DType) -> list[Number]:
    """The numbers of `dtype`, which is no wider, that take the place of `value`."""
    own = dtype_of(value)
    if own.itemsize == dtype.itemsize:
        return [_reread(value, dtype)]
    if own.kind == "c":
        return split(value.real, dtype) + split(value.imag, dtype)
    bits, piece = _reread(value, unsigned(own.itemsize)), unsigned(dtype.itemsize)
    starts = range(0, own.itemsize, dtype.itemsize)
    return [_reread(cast(bits >> 8 * start, piece), dtype) for start in starts]


def joined(pieces: Sequence[Number], dtype: DType) -> Number:
    """The number of `dtype` that takes the place of all the pieces."""
    if len(pieces) == 1:
        return _reread(pieces[0], dtype)
    if dtype.kind == "c":
        half, real = len(pieces) // 2, real_dtype(dtype)
        return make_complex(joined(pieces[:half], real), joined(pieces[half:], real))
    size = dtype.itemsize // len(pieces)
    shifted = (
        cast(_reread(piece, unsigned(size)), unsigned(dtype.itemsize)) << 8 * size * k
        for k, piece in enumerate(pieces)
    )
    return _reread(functools.reduce(operator.or_, shifted), dtype)


def byte_swapped(value: Number) -> Number:
    dtype = dtype_of(value)
    if dtype.kind == "c":
        return make_complex(byte_swapped(value.real), byte_swapped(value.imag))
    return joined(split(value, unsigned(1))[::-1], dtype)


def _reread(value: Number, dtype: DType) -> Number:
    """Between dtypes of one size."""
    own = dtype_of(value)
    if own == dtype or BOOL in (own, dtype):
        return cast(value, dtype)
    if own.kind == "c":
        return joined([value.real, value.imag], dtype)
    if dtype.kind == "c":
        return make_complex(*split(value, real_dtype(dtype)))
    if isinstance(value, Scalar):
        return emit("arith.bitcast", value, dtype=dtype)
    return value.view(dtype)
