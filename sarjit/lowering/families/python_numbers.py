"""The builtins that work on numbers, and the modules `math` and `cmath`."""

import functools
import math
import operator
from typing import Any

import numpy as np

from sarjit.ast_frontend.protocols import truth
from sarjit.ast_frontend.scalars import assume, assume_truth, fail_unless, full_range, node_of
from sarjit.lowering import elementary
from sarjit.lowering.api import (
    COMPLEX128,
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Number,
    Scalar,
    call,
    cast,
    check,
    declare,
    describe,
    dtype_of,
    emit,
    integer,
    is_number,
    is_weak,
    make_complex,
    negate,
    real_dtype,
    repeat,
    select,
    stage,
    weaken,
)
from sarjit.lowering.elementary import is_finite_negative, scalar_base
from sarjit.lowering.real_bounds import real_bounds

_GREATEST_FLOAT = int(math.nextafter(2.0**63, 0))  # that fits in 64 bits
_INT32 = np.dtype(np.int32)


def _number(value: Any) -> Number:
    if isinstance(value, Array):
        check(
            value.size == 1, TypeError, "only an array of one element can be converted to a scalar"
        )
        return value.load((0,) * value.ndim)
    if not is_number(value):
        raise CompileError(
            f"{describe(value)} cannot be converted to a number in a kernel",
            "Convert it in the caller.",
        )
    return value


def _real(value: Any) -> Number:
    value = _number(value)
    if is_weak(value) and dtype_of(value).kind == "c":
        raise TypeError("a real number is required, not complex")
    return cast(value, FLOAT64)


def _truncated(x: Scalar) -> Number:
    """Of a float that is known to fit in an int64."""
    low, high = (
        int(min(max(end, -_GREATEST_FLOAT), _GREATEST_FLOAT)) for end in real_bounds(x.node)
    )
    is_narrow = max(-low, high) <= full_range(_INT32)[1]
    whole = emit("arith.fptosi", x, dtype=_INT32 if is_narrow else INT64)
    return cast(assume(whole, low, high), INT64)


@declare("builtins.int", "math.trunc", folds=True)
def int_(x: Any, /) -> Number:
    x = _number(x)
    if not isinstance(x, Scalar):
        return int(x)
    if dtype_of(x).kind in "fc":
        bits = emit("arith.bitcast", _real(x), dtype=INT64)
        x = cast(x, real_dtype(dtype_of(x)))
        fits = abs(x) < 2.0**63
        fail_unless(fits, "integer_error(float_of(s[0]))", bits)
        if not stage().in_element:
            assume_truth(fits, True)
            return weaken(_truncated(x))
    elif dtype_of(x).kind == "u":
        check(x <= (1 << 63) - 1, OverflowError, "an integer does not fit in 64 bits")
    return weaken(cast(x, INT64))


declare("builtins.float", folds=True)(lambda x, /: weaken(_real(x)))
declare("builtins.bool", "operator.truth", folds=True, raw=True)(lambda x, /: truth(x))
declare("builtins.abs", folds=True, raw=True)(lambda x, /: call("operator.abs", x))
declare("operator.index", folds=True)(lambda a, /: integer(a))


@declare("builtins.complex", folds=True)
def complex_(real: Any = 0.0, imag: Any = 0.0) -> Number:
    real, imag = _number(real), _number(imag)
    if dtype_of(real).kind == "c" or dtype_of(imag).kind == "c":
        return weaken(cast(real, COMPLEX128) + 1j * cast(imag, COMPLEX128))
    return weaken(make_complex(_real(real), _real(imag)))


def _to_integer(ufunc: str, x: Any, /) -> Number:
    x = _number(x)
    if dtype_of(x) == np.float32:  # which rounds as its double would, in twice the lanes
        return int_(call(f"numpy.{ufunc}", x))
    return int_(call(f"numpy.{ufunc}", _real(x)) if dtype_of(x).kind in "fc" else x)


declare("math.floor", folds=True)(functools.partial(_to_integer, "floor"))
declare("math.ceil", folds=True)(functools.partial(_to_integer, "ceil"))


@declare("builtins.round", folds=True)
def round_(number: Any, ndigits: Any = None) -> Number:
    if isinstance(number, Array):
        raise TypeError("type numpy.ndarray doesn't define __round__ method")
    if ndigits is None:
        return _to_integer("rint", number)
    if is_weak(number) and dtype_of(number).kind == "i" and ndigits < 0:
        unit = 10 ** -operator.index(ndigits)
        units, rest = number // unit, number % unit
        return call("operator.mul", units + (rest + units % 2 > unit // 2), unit)
    if not is_weak(number) or dtype_of(number).kind != "f" or ndigits <= 0:
        rounded = call("numpy.round", number, ndigits)
        return weaken(rounded) if is_weak(number) else rounded
    # Python rounds the exact product, so what NumPy takes for a tie may not be one.
    x, factor = _real(number), 10.0 ** operator.index(ndigits)
    product = x * factor
    whole, error = call("numpy.rint", product), _rounding_error(x, factor)
    false_tie = (abs(product - whole) == 0.5) & (error != 0)
    whole = select(false_tie, product + elementary.copysign(0.5, error), whole)
    return weaken(select(abs(product) < 2.0**53, whole / factor, x))


def _rounding_error(a: Number, b: Number) -> Number:
    """Exactly what `a * b` loses, from halves whose products are exact (Dekker)."""

    def halves(x: Number) -> tuple[Number, Number]:
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low) = halves(a), halves(b)
    return a_high * b_high - a * b + a_high * b_low + a_low * b_high + a_low * b_low


@declare("builtins.pow", folds=True)
def pow_(base: Any, exp: Any) -> Any:
    return call("operator.pow", base, exp)


@declare("builtins.divmod", folds=True)
def divmod_(a: Any, b: Any, /) -> Any:
    return call("operator.floordiv", a, b), a % b


@declare("numpy.ndarray.item", spelling="")
def item(a: Any, *index: Any) -> Number:
    if index:
        return weaken(a[index] if len(index) > 1 else call("attribute.flat", a)[index[0]])
    check(
        getattr(a, "size", 1) == 1,
        ValueError,
        "can only convert an array of size 1 to a Python scalar",
    )
    return weaken(_number(a))


@declare("numpy.ndarray.bit_length", spelling="{}.bit_length()")
def bit_length(x: Any) -> Number:
    # The magnitude of the least integer fits only once it is halved.
    first = 0, abs(integer(x))
    return repeat(first, lambda s: s[1] != 0, lambda s: (s[0] + 1, abs(s[1] >> 1)))[0]


def _real_function(ufunc: str, *arguments: Any) -> Number:
    """Where NumPy gives NaN or infinity from finite numbers, `math` raises."""
    values = [_real(argument) for argument in arguments]
    if ufunc == "power":
        values[0] = scalar_base(*values)
    result, x = call(f"numpy.{ufunc}", *values), values[0]
    if ufunc in _DOMAINS:
        check(negate(_DOMAINS[ufunc](*values)), ValueError, "math domain error")
    if ufunc in ("exp", "exp2", "expm1", "sinh", "cosh", "power"):
        finite = call("numpy.isfinite", x) & call("numpy.isfinite", values[-1])
        overflows = finite & call("numpy.isinf", result)
        check(negate(overflows), OverflowError, "math range error")
    return weaken(result)


# What lies outside the domain of each function.
_DOMAINS: dict[str, Any] = {
    **dict.fromkeys(("log", "log2", "log10"), lambda x: x <= 0),
    **dict.fromkeys(("sin", "cos", "tan"), lambda x: abs(x) == math.inf),
    **dict.fromkeys(("arcsin", "arccos"), lambda x: abs(x) > 1),
    "sqrt": lambda x: real_bounds(node_of(x))[0] < 0 and x < 0,
    "log1p": lambda x: x <= -1,
    "arccosh": lambda x: x < 1,
    "arctanh": lambda x: abs(x) >= 1,
    "fmod": lambda x, y: (y == 0) | (abs(x) == math.inf),
    "power": lambda x, y: is_finite_negative(x) & (y % 1 > 0) | (x == 0) & is_finite_negative(y),
}
_CIRCULAR = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_SHARED = {
    **{name: name for name in (*_CIRCULAR, "sqrt", "exp", "log10", "isnan", "isinf", "isfinite")},
    **{f"a{name}": f"arc{name}" for name in _CIRCULAR},
}
_REAL_ONLY = {
    **{name: name for name in ("cbrt", "exp2", "expm1", "log2", "log1p", "fabs", "fmod")},
    **{name: name for name in ("copysign", "degrees", "radians", "nextafter")},
    **{"atan2": "arctan2", "pow": "power"},
}


def _complex_function(ufunc: str, z: Any, /) -> Number:
    return weaken(call(f"numpy.{ufunc}", cast(_number(z), COMPLEX128)))


for _name, _ufunc in (_SHARED | _REAL_ONLY).items():
    declare(f"math.{_name}", folds=True)(functools.partial(_real_function, _ufunc))
for _name, _ufunc in (_SHARED | {"phase": "angle"}).items():
    declare(f"cmath.{_name}", folds=True)(functools.partial(_complex_function, _ufunc))


def _logarithm(function: Any, x: Any, base: Any = None, /) -> Number:
    return function("log", x) if base is None else function("log", x) / function("log", base)


declare("math.log", folds=True)(functools.partial(_logarithm, _real_function))
declare("cmath.log", folds=True)(functools.partial(_logarithm, _complex_function))
declare("math.erf", folds=True)(lambda x, /: weaken(emit("math.erf", _real(x))))
declare("math.modf", folds=True)(lambda x, /: tuple(map(weaken, call("numpy.modf", _real(x)))))
declare("math.frexp", folds=True)(lambda x, /: tuple(map(weaken, call("numpy.frexp", _real(x)))))
declare("math.ldexp", folds=True)(
    lambda x, i, /: weaken(call("numpy.ldexp", _real(x), cast(i, INT64)))
)
declare("cmath.polar", folds=True)(lambda z, /: (abs(complex_(z)), call("cmath.phase", z)))
declare("cmath.rect", folds=True)(
    lambda r, phi, /: weaken(_real(r) * elementary.phasor(_real(phi)))
)


@declare("math.gcd", folds=True)
def gcd(a: Any, b: Any, /) -> Number:
    return call("operator.abs", weaken(call("numpy.gcd", integer(a), integer(b))))


@declare("math.lcm", folds=True)
def lcm(a: Any, b: Any, /) -> Number:
    rest = integer(a) // call("builtins.max", gcd(a, b), 1)
    return call("operator.abs", call("operator.mul", rest, integer(b)))


@declare("math.hypot", folds=True)
def hypot(*coordinates: Any) -> Number:
    values = [_real(each) for each in coordinates]
    return weaken(abs(functools.reduce(functools.partial(call, "numpy.hypot"), values)))


@declare("math.isclose", "cmath.isclose", composed=True, folds=True)
def isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    distance = float(abs(a - b))
    tolerance = max(rel_tol * float(abs(a)), rel_tol * float(abs(b)), float(abs_tol))
    return bool(a == b) or (distance <= tolerance and distance != math.inf)


@declare("math.dist", composed=True, folds=True)
def dist(p: Any, q: Any, /) -> Any:
    return math.hypot(*[a - b for a, b in zip(p, q, strict=True)])


@declare("math.remainder", composed=True, folds=True)
def remainder(x: Any, y: Any, /) -> Any:
    # Over two periods, so that a tie can go to the even multiple. Each step is exact.
    if math.isnan(x) or math.isnan(y):
        return math.nan
    period = math.fabs(y)
    rest = math.fmod(math.fabs(x), 2 * period)
    is_odd = rest >= period
    rest = rest - period if is_odd else rest
    is_past = 2 * rest > period or (2 * rest == period and is_odd)
    return math.copysign(1, x) * (rest - period if is_past else rest)
