"""Multiply-adds that may be fused, for the sums that the library itself defines."""

from typing import Any

from sarjit.lowering.api import Number, cast, dtype_of, emit, make_complex, real_dtype, result_type


def multiply_add(a: Number, b: Number, total: Number) -> Number:
    """`a * b + total`. A real factor stays real, and a complex product is four multiply-adds."""
    dtype = result_type(a, b, total)
    if dtype.kind not in "fc":
        return cast(a, dtype) * cast(b, dtype) + total
    real = real_dtype(dtype)
    if dtype.kind == "f":
        return _fused(a, b, total, real)
    if dtype_of(a).kind != "c":
        a, b = b, a
    a, total = cast(a, dtype), cast(total, dtype)
    x, y = _fused(a.real, b.real, total.real, real), _fused(a.imag, b.real, total.imag, real)
    if dtype_of(b).kind == "c":
        x, y = _fused(-a.imag, b.imag, x, real), _fused(a.real, b.imag, y, real)
    return make_complex(x, y)


def _fused(a: Number, b: Number, total: Number, dtype: Any) -> Number:
    return emit("math.fma", cast(a, dtype), cast(b, dtype), cast(total, dtype))
