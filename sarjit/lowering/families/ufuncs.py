"""NumPy's ufuncs. NumPy resolves the dtypes, and a rule computes one element in them."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import PYTHON_TYPES
from sarjit.lowering import arithmetic as scalar
from sarjit.lowering import elementary
from sarjit.lowering.api import (
    BOOL,
    INT64,
    Array,
    CompileError,
    Index,
    Number,
    Scalar,
    at,
    broadcast,
    broadcast_to,
    call,
    cast,
    declare,
    dtype_of,
    elementwise,
    emit,
    is_weak,
    make_complex,
    negate,
    operand,
    repeat,
    select,
    supported,
)
from sarjit.lowering.arithmetic import kind, like
from sarjit.lowering.masks import twin_of
from sarjit.lowering.stores import assign, convert, store

Rule = Callable[..., Any]

COMPARISONS = {
    **{"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le"},
    **{"greater": "gt", "greater_equal": "ge"},
}


def _sign(x: Number) -> Number:
    if kind(x) == "c":
        size = abs(x)
        return select(size == 0, 0, make_complex(x.real / size, x.imag / size))
    return select(x > 0, 1, select(x < 0, cast(-1, dtype_of(x)), select(x == 0, 0, x)))


def _is_infinite(x: Number) -> Number:
    if kind(x) == "c":
        return _is_infinite(x.real) | _is_infinite(x.imag)
    return abs(x) == math.inf if kind(x) == "f" else False


def _is_finite(x: Number) -> Number:
    if kind(x) == "c":
        return _is_finite(x.real) & _is_finite(x.imag)
    return abs(x) < math.inf if kind(x) == "f" else True


def _log_of_sum(exp: str, unit: float) -> Rule:
    def rule(a: Number, b: Number) -> Number:
        rest = emit("math.log1p", emit(exp, -abs(a - b))) * unit
        return select(a == b, a + math.log(2) * unit, select(a > b, a, b) + rest)

    return rule


def _magnitude(x: Number) -> Number:
    return cast(abs(x), f"u{dtype_of(x).itemsize}")


def _gcd(a: Number, b: Number) -> Number:
    pair = _magnitude(a), _magnitude(b)
    return repeat(pair, lambda s: s[1] != 0, lambda s: (s[1], s[0] % s[1]))[0]


def _bit_count(x: Number) -> Number:
    """Sums neighbouring fields, each twice as wide as the last."""
    bits = _magnitude(x)
    ones = np.iinfo(dtype_of(bits)).max
    for width in (1 << k for k in range(ones.bit_length().bit_length() - 1)):
        low_halves = ones // ((1 << width) + 1)
        bits = (bits & low_halves) + (bits >> width & low_halves)
    return bits


def _modf(x: Number) -> tuple[Number, Number]:
    whole = emit("math.trunc", x)
    return elementary.copysign(select(_is_infinite(x), 0, x - whole), x), whole


def _spacing(x: Number) -> Number:
    away = elementary.nextafter(x, select(x < 0, like(x, -math.inf), math.inf))
    return select(_is_infinite(x), math.nan, away - x)


def _reciprocal(x: Number) -> Number:
    return 1 / x if kind(x) in "fc" else cast(1 / x, dtype_of(x))


_ELEMENTARY = {
    **{name: name for name in ("sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10")},
    **{name: name for name in ("log1p", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"floor": "floor", "ceil": "ceil", "trunc": "trunc", "rint": "roundeven", "fabs": "absf"},
}

RULES: dict[str, Rule] = {
    **{name: functools.partial(elementary.elementary, op) for name, op in _ELEMENTARY.items()},
    **{name: functools.partial(scalar.compare, op) for name, op in COMPARISONS.items()},
    "add": scalar.add,
    "subtract": scalar.subtract,
    "multiply": scalar.multiply,
    "divide": scalar.divide,
    "floor_divide": scalar.floor_divide,
    "remainder": scalar.remainder,
    "fmod": scalar.truncated_remainder,
    "divmod": lambda a, b: (scalar.floor_divide(a, b), scalar.remainder(a, b)),
    "negative": scalar.negative,
    "positive": lambda x: x,
    "absolute": scalar.absolute,
    "conjugate": scalar.conjugate,
    "sign": _sign,
    "square": lambda x: x * x,
    "reciprocal": _reciprocal,
    "power": elementary.power,
    "float_power": elementary.power,
    "maximum": functools.partial(scalar.extreme, "ge"),
    "minimum": functools.partial(scalar.extreme, "le"),
    "fmax": functools.partial(scalar.extreme, "ge", keep_nan=False),
    "fmin": functools.partial(scalar.extreme, "le", keep_nan=False),
    "bitwise_and": scalar.bitwise_and,
    "bitwise_or": scalar.bitwise_or,
    "bitwise_xor": scalar.bitwise_xor,
    "bitwise_count": _bit_count,
    "invert": scalar.invert,
    "left_shift": scalar.left_shift,
    "right_shift": scalar.right_shift,
    "logical_and": lambda a, b: cast(a, BOOL) & cast(b, BOOL),
    "logical_or": lambda a, b: cast(a, BOOL) | cast(b, BOOL),
    "logical_xor": lambda a, b: cast(a, BOOL) ^ cast(b, BOOL),
    "logical_not": lambda x: negate(cast(x, BOOL)),
    "isnan": scalar.is_nan,
    "isinf": _is_infinite,
    "isfinite": _is_finite,
    "signbit": lambda x: elementary.copysign(1, x) < 0,
    "copysign": elementary.copysign,
    "arctan2": functools.partial(emit, "math.atan2"),
    "hypot": elementary.hypot,
    "deg2rad": lambda x: x * (math.pi / 180),
    "radians": lambda x: x * (math.pi / 180),
    "rad2deg": lambda x: x * (180 / math.pi),
    "degrees": lambda x: x * (180 / math.pi),
    "heaviside": lambda x, middle: select(x == 0, middle, select(x > 0, 1, select(x < 0, 0, x))),
    "logaddexp": _log_of_sum("math.exp", 1),
    "logaddexp2": _log_of_sum("math.exp2", 1 / math.log(2)),
    "gcd": _gcd,
    "lcm": lambda a, b: _magnitude(a) // _gcd(a, b) * _magnitude(b),
    "ldexp": elementary.ldexp,
    "frexp": elementary.frexp,
    "modf": _modf,
    "nextafter": elementary.nextafter,
    "spacing": _spacing,
}


@functools.cache
def _loop(name: str, given: tuple[Any, ...], dtype: Any, casting: Any) -> tuple[Any, ...]:
    """The dtypes in which the inputs are combined, then those of the outputs."""
    ufunc = getattr(np, name)
    inputs = given[: ufunc.nin]
    if all(isinstance(each, type) for each in inputs) and dtype is None:
        inputs = tuple(map(np.dtype, inputs))
    elif name in COMPARISONS and all(np.dtype(each).kind in "biu" for each in inputs):
        # A Python int compares exactly with any integer, whatever its range.
        inputs = tuple(INT64 if isinstance(each, type) else each for each in inputs)
    fixed = {} if dtype is None else {"signature": (None,) * ufunc.nin + (dtype,) * ufunc.nout}
    dtypes = ufunc.resolve_dtypes((*inputs, *given[ufunc.nin :]), casting=casting, **fixed)
    if np.float16 in dtypes[ufunc.nin :]:
        raise CompileError(
            f"np.{name} of {np.dtype(inputs[0])} gives float16, which is not supported",
            "Convert the argument with astype(np.float32) first.",
        )
    return tuple(np.dtype(np.float32) if each == np.float16 else supported(each) for each in dtypes)


def _given_type(value: Any) -> Any:
    dtype = dtype_of(value)
    if dtype.kind in "uO" and is_weak(value):
        return int
    return PYTHON_TYPES[dtype.kind] if is_weak(value) and dtype != BOOL else dtype


def apply(
    name: str,
    *arguments: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: str = "same_kind",
    order: str = "K",
    subok: bool = True,
) -> Any:
    ufunc = getattr(np, name)
    if not ufunc.nin <= len(arguments) <= ufunc.nargs:
        raise TypeError(f"{name}() takes {ufunc.nin} operands but {len(arguments)} were given")
    inputs = [operand(value) for value in arguments[: ufunc.nin]]
    outs = arguments[ufunc.nin :] or (out if isinstance(out, tuple) else (out,))
    outs += (None,) * (ufunc.nout - len(outs))
    if not all(target is None or isinstance(target, Array) for target in outs):
        raise TypeError("return arrays must be of ArrayType")
    given = (*map(_given_type, inputs), *(None if o is None else o.dtype for o in outs))
    dtypes = _loop(name, given, None if dtype is None else np.dtype(dtype), casting)
    inputs = [
        v if isinstance(v, Array) else convert(v, t) for v, t in zip(inputs, dtypes, strict=False)
    ]

    def output(k: int, *values: Number) -> Number:
        values = tuple(cast(value, each) for value, each in zip(values, dtypes, strict=False))
        is_constant = not any(isinstance(value, Scalar) for value in values)
        result = (ufunc if is_constant else RULES[name])(*values)
        return cast(result[k] if ufunc.nout > 1 else result, dtypes[ufunc.nin + k])

    results = []
    for k, target in enumerate(outs):
        rule = functools.partial(output, k)
        if target is None or ufunc.nout > 1:
            results.append(elementwise(rule, dtypes[ufunc.nin + k], *inputs))
        else:
            return _store_result(target, rule, inputs, where)
    for k, target in enumerate(outs):
        if target is not None:
            results[k] = _store_result(target, lambda value: value, [results[k]], where)
    return tuple(results) if ufunc.nout > 1 else results[0]


def _store_result(target: Array, rule: Rule, inputs: list[Any], where: Any) -> Array:
    shape, _ = broadcast(target, *inputs)
    if len(shape) > target.ndim:
        raise ValueError("the output operand has fewer axes than the broadcast shape")
    if where is True and twin_of(target):
        assign(target, elementwise(rule, target.dtype, *inputs))
        return target
    mask, *operands = (
        broadcast_to(value, target.shape) if isinstance(value, Array) else value
        for value in (operand(where), *inputs)
    )

    def element(index: Index) -> Number:
        value = cast(rule(*(at(each, index) for each in operands)), target.dtype)
        return select(at(mask, index), value, target.load(index))

    store(target, element)
    return target


def _outer(name: str, a: Any, b: Any, /, **keywords: Any) -> Any:
    a, b = call("numpy.asarray", a), call("numpy.asarray", b)
    return apply(name, a[(..., *[None] * b.ndim)], b, **keywords)


for _name in RULES:
    declare(f"numpy.{_name}", folds=True)(functools.partial(apply, _name))
    if getattr(np, _name).nin == 2:
        declare(f"numpy.{_name}.outer")(functools.partial(_outer, _name))
