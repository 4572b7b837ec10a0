"""Elementwise functions that are not ufuncs: choosing, clipping, rounding and comparing."""

import operator
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import full_range
from sarjit.lowering.api import (
    BOOL,
    Array,
    Number,
    as_array,
    call,
    cast,
    constant,
    declare,
    dtype_of,
    elementwise,
    is_number,
    is_weak,
    make_complex,
    operand,
    result_type,
    sample,
    select,
    weaken,
)
from sarjit.lowering.stores import assign, delivered


@declare("numpy.where")
def where(condition: Any, /, *choices: Any) -> Any:
    if not choices:
        return call("numpy.nonzero", condition)
    if len(choices) != 2:
        raise ValueError("either both or neither of x and y should be given")
    x, y = map(operand, choices)
    dtype = result_type(x, y)

    def element(chosen: Number, a: Number, b: Number) -> Number:
        return select(cast(chosen, BOOL), cast(a, dtype), cast(b, dtype))

    return as_array(elementwise(element, dtype, condition, x, y))


@declare("numpy.select", composed=True)
def select_(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    result = default
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        result = np.where(condition, choice, result)
    return result


@declare("numpy.choose", composed=True)
def choose(a: Any, choices: Any) -> Any:
    a = np.asarray(a)
    if np.any((a < 0) | (a >= len(choices))):
        raise ValueError("invalid entry in choice array")
    return np.select([a == k for k in range(len(choices))], choices, choices[0])


@declare("numpy.clip")
def clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **limits: Any) -> Any:
    if not set(limits) <= {"min", "max"}:
        raise TypeError(f"clip() does not take {set(limits)}")
    result = cast(a, dtype_of(a)) if is_number(a) else as_array(a)
    pairs = (("maximum", limits.get("min", a_min)), ("minimum", limits.get("max", a_max)))
    for name, limit in pairs:
        if type(limit) is int and result.dtype.kind in "iu":
            low, high = full_range(result.dtype)
            limit = max(limit, low) if name == "maximum" else min(limit, high)
        result = result if limit is None else call(f"numpy.{name}", result, limit)
    return delivered(result.copy() if result is a and isinstance(a, Array) else result, out)


@declare("numpy.round", "numpy.around")
def round_(a: Any, decimals: Any = 0, out: Any = None) -> Any:
    """Bools stay bools, where NumPy gives float16."""
    a, decimals = operand(a), operator.index(decimals)
    dtype, factor = dtype_of(a), 10.0 ** abs(decimals)

    def element(x: Number) -> Number:
        if dtype_of(x).kind == "c":
            return make_complex(element(x.real), element(x.imag))
        if decimals < 0:
            return call("numpy.rint", x / factor) * factor
        if dtype.kind not in "fc":
            return x
        return call("numpy.rint", x * factor) / factor if decimals else call("numpy.rint", x)

    return delivered(elementwise(lambda x: element(cast(x, dtype)), dtype, a), out)


@declare("numpy.fix")
def fix(x: Any, out: Any = None) -> Any:
    return call("numpy.trunc", x, out=out)


@declare("numpy.angle", composed=True)
def angle(z: Any, deg: Any = False) -> Any:
    z = np.asarray(z)
    radians = np.arctan2(z.imag, z.real)
    return radians * (180 / np.pi) if constant(deg) else radians


@declare("numpy.nan_to_num")
def nan_to_num(
    x: Any, copy: Any = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    x = operand(x)

    def element(value: Number) -> Number:
        dtype = dtype_of(value)
        if dtype.kind == "c":
            return make_complex(element(value.real), element(value.imag))
        if dtype.kind != "f":
            return value
        high = cast(np.finfo(dtype).max if posinf is None else posinf, dtype)
        low = cast(np.finfo(dtype).min if neginf is None else neginf, dtype)
        finite = select(value == np.inf, high, select(value == -np.inf, low, value))
        return select(value != value, cast(nan, dtype), finite)

    return delivered(elementwise(element, dtype_of(x), x), None if copy or is_number(x) else x)


@declare("numpy.isclose", composed=True)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    near = np.abs(np.subtract(a, np.multiply(b, 1.0))) <= atol + rtol * np.abs(b)
    return near & np.isfinite(b) | np.equal(a, b) | (np.isnan(a) & np.isnan(b) & equal_nan)


@declare("numpy.allclose", composed=True)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False) -> Any:
    return bool(np.all(np.isclose(a, b, rtol, atol, equal_nan)))


@declare("numpy.array_equal", composed=True)
def array_equal(a1: Any, a2: Any) -> Any:
    return np.shape(a1) == np.shape(a2) and bool(np.all(np.equal(a1, a2)))


@declare("numpy.copyto", spelling="")
def copyto(dst: Array, src: Any, casting: Any = "same_kind", where: Any = True) -> None:
    src = operand(src)
    source = result_type(src, dst) if is_weak(src) else dtype_of(src)
    if not np.can_cast(source, dst.dtype, casting):
        raise TypeError(f"Cannot cast from {dtype_of(src)} to {dst.dtype} by the rule {casting!r}")
    if where is not True:
        src = call("numpy.where", where, as_array(src).copy(dst.dtype), dst)
    assign(dst, src)


@declare("numpy.putmask", spelling="")
def putmask(a: Array, /, mask: Any, values: Any) -> None:
    values = call("numpy.ravel", values)
    repeated = values[call("numpy.arange", a.size) % values.size]
    copyto(
        a, call("numpy.reshape", repeated, a.shape), "unsafe", call("numpy.reshape", mask, a.shape)
    )


@declare("numpy.place", composed=True, spelling="")
def place(arr: Any, mask: Any, vals: Any) -> None:
    chosen, values = np.reshape(mask, arr.shape) != 0, np.ravel(vals)
    if chosen.any():
        if not len(values):
            raise ValueError("there are no values to place")
        arr[chosen] = values[np.arange(np.count_nonzero(chosen)) % len(values)]


declare("numpy.iscomplexobj", spelling="")(lambda x: dtype_of(operand(x)).kind == "c")
declare("numpy.isrealobj", spelling="")(lambda x: dtype_of(operand(x)).kind != "c")
declare("numpy.iscomplex")(lambda x: call("numpy.not_equal", call("numpy.imag", x), 0))
declare("numpy.isreal")(lambda x: call("numpy.equal", call("numpy.imag", x), 0))
declare("numpy.isscalar", spelling="")(
    lambda element: is_number(element) or isinstance(element, str)
)
declare("numpy.isposinf")(lambda x: call("numpy.equal", x, np.inf))
declare("numpy.isneginf")(lambda x: call("numpy.equal", x, -np.inf))
declare("numpy.ndarray.conj")(lambda a: call("numpy.ndarray.conjugate", a))


@declare("numpy.ndarray.conjugate", spelling="{}.conjugate()")
def conjugate(a: Any) -> Any:
    if dtype_of(a).kind != "c":
        return a
    return weaken(call("numpy.conjugate", a)) if is_weak(a) else call("numpy.conjugate", a)


@declare("numpy.result_type", spelling="")
def result_type_(*arrays_and_dtypes: Any) -> Any:
    typed = (isinstance(each, Array) or is_number(each) for each in arrays_and_dtypes)
    return np.result_type(
        *(sample(v) if t else v for v, t in zip(arrays_and_dtypes, typed, strict=True))
    )


@declare("numpy.emath.sqrt", composed=True)
def sqrt_of_any_sign(x: Any) -> Any:
    """Data decides whether the result is complex, so what follows is compiled for both."""
    x = np.asarray(x)
    if not np.iscomplexobj(x) and np.any(x < 0):
        return np.sqrt(x.astype(np.result_type(x, np.complex64)))
    return np.sqrt(x)
