"""Powers, roots, exponentials and logarithms of scalars, with complex ones composed from parts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.control import branch, repeat
from sarjit.ast_frontend.graph import Node
from sarjit.ast_frontend.scalars import (
    COMPLEX128,
    FLOAT64,
    Number,
    Scalar,
    cast,
    check,
    dtype_of,
    emit,
    is_imaginary,
    make_complex,
    node_of,
    select,
)
from sarjit.ast_frontend.stage import stage
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.arithmetic import absolute, is_real, kind, like, scale

# Up to this exponent, repeated multiplication stays within a few ulp.
LARGEST_MULTIPLIED_POWER = 8
# NumPy itself multiplies complex numbers below this one.
LARGEST_MULTIPLIED_COMPLEX_POWER = 99
# NumPy has a quick way for each of these as the exponent of a whole array. The last is then a root,
# which differs from a scalar's power at -inf and -0.0.
QUICK_EXPONENTS = 2, 1, 0, -1, 0.5


def copysign(magnitude: Number, sign: Number) -> Number:
    return emit("math.copysign", cast(magnitude, dtype_of(sign)), sign)


def hypot(a: Number, b: Number) -> Number:
    return absolute(make_complex(a, b))


def angle(z: Number) -> Number:
    return emit("math.atan2", z.imag, z.real)


def phasor(phase: Number) -> Number:
    return emit("sar.phasor", phase, dtype=np.result_type(dtype_of(phase), np.complex64))


def _times_i(z: Number) -> Number:
    return make_complex(-z.imag, z.real)


def _over_i(z: Number) -> Number:
    return make_complex(z.imag, -z.real)


def _product(zero_wins: Number, other: Number) -> Number:
    """A product in which an exact zero stays zero, even times infinity."""
    return select(zero_wins == 0, zero_wins, zero_wins * other)


def exp(z: Number) -> Number:
    if is_imaginary(z):
        return phasor(z.imag)
    size, turn = emit("math.exp", z.real), phasor(z.imag)
    return make_complex(turn.real * size, _product(turn.imag, size))


def expm1(z: Number) -> Number:
    half, turn = emit("math.sin", z.imag / 2), phasor(z.imag)
    real = emit("math.expm1", z.real) * turn.real - 2 * half * half
    return make_complex(real, emit("math.exp", z.real) * turn.imag)


def log(z: Number) -> Number:
    x, y, size = abs(z.real), abs(z.imag), absolute(z)
    large, small = select(x > y, x, y), select(x > y, y, x)
    # Near the unit circle, the logarithm of the rounded modulus has no correct digits.
    near = emit("math.log1p", (large - 1) * (large + 1) + small * small) / 2
    return make_complex(select((size > 0.7) & (size < 1.5), near, emit("math.log", size)), angle(z))


def sqrt(z: Number) -> Number:
    x, y = z.real, z.imag
    # Scaled where the sum would overflow.
    huge = (abs(x) > 1e30) | (abs(y) > 1e30)
    shrink = cast(select(huge, 0.25, 1.0), dtype_of(x))
    root = emit("math.sqrt", (abs(x * shrink) + hypot(x * shrink, y * shrink)) / 2)
    root = select(huge, root * 2, root)
    other = select(root == 0, 0, abs(y) / (2 * root))
    infinite = abs(y) == math.inf
    real = select(infinite, math.inf, select(x >= 0, root, other))
    return make_complex(real, copysign(select(infinite, math.inf, select(x >= 0, other, root)), y))


def sinh(z: Number) -> Number:
    turn = phasor(z.imag)
    return make_complex(
        emit("math.sinh", z.real) * turn.real, _product(turn.imag, emit("math.cosh", z.real))
    )


def cosh(z: Number) -> Number:
    turn = phasor(z.imag)
    return make_complex(
        emit("math.cosh", z.real) * turn.real, _product(turn.imag, emit("math.sinh", z.real))
    )


def tanh(z: Number) -> Number:
    real, imag = emit("math.tanh", z.real), emit("math.tan", z.imag)
    secant = 1 / emit("math.cosh", z.real)
    denominator = 1 + (real * imag) * (real * imag)
    return make_complex(
        real * (1 + imag * imag) / denominator, imag / denominator * secant * secant
    )


# The inverse functions use Kahan's products of square roots, which respect the branch cuts.


def _roots_either_side(z: Number) -> tuple[Number, Number]:
    return sqrt(make_complex(1 - z.real, -z.imag)), sqrt(make_complex(1 + z.real, z.imag))


def arcsin(z: Number) -> Number:
    a, b = _roots_either_side(z)
    real = emit("math.atan2", z.real, a.real * b.real - a.imag * b.imag)
    return make_complex(real, emit("math.asinh", a.real * b.imag - a.imag * b.real))


def arccos(z: Number) -> Number:
    a, b = _roots_either_side(z)
    real = 2 * emit("math.atan2", a.real, b.real)
    return make_complex(real, emit("math.asinh", b.real * a.imag - b.imag * a.real))


def arccosh(z: Number) -> Number:
    a, b = sqrt(make_complex(z.real - 1, z.imag)), sqrt(make_complex(z.real + 1, z.imag))
    real = emit("math.asinh", a.real * b.real + a.imag * b.imag)
    return make_complex(real, 2 * emit("math.atan2", a.imag, b.real))


def arctanh(z: Number) -> Number:
    x, y = abs(z.real), z.imag
    real = emit("math.log1p", 4 * x / ((1 - x) * (1 - x) + y * y)) / 4
    imag = emit("math.atan2", 2 * y, (1 - x) * (1 + x) - y * y) / 2
    return make_complex(copysign(real, z.real), imag)


def _rotated(function: Callable[[Number], Number]) -> Callable[[Number], Number]:
    return lambda z: _over_i(function(_times_i(z)))


COMPLEX_FORMS: dict[str, Callable[[Number], Number]] = {
    "sqrt": sqrt,
    "exp": exp,
    "exp2": lambda z: exp(scale(z, like(z.real, math.log(2)))),
    "expm1": expm1,
    "log": log,
    "log2": lambda z: scale(log(z), like(z.real, 1 / math.log(2))),
    "log10": lambda z: scale(log(z), like(z.real, 1 / math.log(10))),
    "log1p": lambda z: make_complex(emit("math.log", absolute(z + 1)), angle(z + 1)),
    "sin": _rotated(sinh),
    "cos": lambda z: cosh(_times_i(z)),
    "tan": _rotated(tanh),
    "sinh": sinh,
    "cosh": cosh,
    "tanh": tanh,
    "asin": arcsin,
    "acos": arccos,
    "atan": _rotated(arctanh),
    "asinh": _rotated(arcsin),
    "acosh": arccosh,
    "atanh": arctanh,
    "roundeven": lambda z: make_complex(*(emit("math.roundeven", p) for p in (z.real, z.imag))),
}


def elementary(name: str, x: Number) -> Number:
    """The function that the `math` dialect calls `name`, of a real or a complex number."""
    if kind(x) not in "fc":
        return x
    return COMPLEX_FORMS[name](x) if kind(x) == "c" else emit(f"math.{name}", x)


def _multiplied(base: Number, exponent: int) -> Number:
    if exponent <= 1:
        return base if exponent else like(base, 1)
    half = _multiplied(base, exponent // 2)
    return half * half * base if exponent % 2 else half * half


def power(base: Number, exponent: Number) -> Number:
    is_parameter = isinstance(exponent, Scalar) and _is_set_up(exponent.node)
    if not is_parameter or _is_set_up(node_of(base)) or FOR_HARDWARE.get():
        return _power(base, exponent)

    def trying(values: tuple[Any, ...]) -> Any:
        if not values:
            return (_complex_power if kind(base) == "c" else _power)(base, exponent)
        quick = like(base, values[0])
        return branch(exponent == quick, lambda: _power(base, quick), lambda: trying(values[1:]))

    if kind(base) in "iu":
        return trying(QUICK_EXPONENTS[:1])
    return trying(QUICK_EXPONENTS if stage().in_element else QUICK_EXPONENTS[:-1])


def scalar_base(base: Number, exponent: Number) -> Number:
    """`np.power` takes a root for 0.5, where `**` of scalars takes -inf and -0.0 as positive."""
    if isinstance(exponent, Scalar) or exponent != 0.5 or kind(base) != "f":
        return base
    return select(base == -math.inf, math.inf, base + 0.0)


def is_finite_negative(x: Number) -> Any:
    return (x < 0) & (x > -math.inf)


def _complex_power(base: Number, exponent: Number) -> Any:
    is_small = (exponent.real > 0) & (exponent.real <= LARGEST_MULTIPLIED_COMPLEX_POWER)
    count = cast(select(is_small, exponent.real, 1), np.int32)
    return branch(
        exponent == count,
        lambda: _by_squaring(base, count),
        lambda: cast(_power(base, exponent), dtype_of(base)),
    )


def _is_set_up(node: Node, depth: int = 3) -> bool:
    """Whether `node` is a constant or a parameter of the call, perhaps converted."""
    if node.host or not node.op or not depth:
        return bool(node.host)
    return all(_is_set_up(each, depth - 1) for each in node.op.operands)


def _power(base: Number, exponent: Number) -> Number:
    if kind(base) in "iu":
        return _integer_power(base, exponent)
    if not isinstance(exponent, Scalar) and exponent.imag == 0:
        count = float(exponent.real)
        limit = LARGEST_MULTIPLIED_COMPLEX_POWER if kind(base) == "c" else LARGEST_MULTIPLIED_POWER
        if count == 0.5:
            return elementary("sqrt", base)
        if count.is_integer() and abs(count) <= limit:
            product = _multiplied(base, int(abs(count)))
            return 1 / product if count < 0 else product
        if kind(base) == "f" and (2 * count).is_integer() and abs(count) <= limit:
            # Unlike a root, a power of -inf or -0.0 is that of its magnitude.
            root = abs(emit("math.sqrt", select(base == -math.inf, math.inf, base)))
            product = _multiplied(abs(base), int(abs(count))) * root
            return 1 / product if count < 0 else product
    if kind(base) == "f":
        return emit("math.powf", base, exponent)
    if not isinstance(base, Scalar) and is_real(base) and base.real > 0:
        return exp(scale(exponent, np.log(base.real)))
    # The exponential magnifies every rounding before it, so they are NumPy's: wide and unfused.
    a, b = _polished_log(cast(base, COMPLEX128)), cast(exponent, COMPLEX128)
    result = exp(make_complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real))
    at_zero = select(exponent.real > 0, 0j, complex(math.nan, math.nan))
    return select(exponent == 0, 1, select(base == 0, at_zero, result))


def _polished_log(z: Number) -> Number:
    """A step of Newton's method takes back the last bits that a large real part has lost."""
    rough = log(z)
    error = absolute(z) * emit("math.exp", -rough.real) - 1
    helps = (abs(rough.real) > 2) & (abs(error) < 1)
    return make_complex(select(helps, rough.real + error, rough.real), rough.imag)


def _integer_power(base: Number, exponent: Number) -> Number:
    check(exponent >= 0, ValueError, "Integers to negative integer powers are not allowed.")
    if not isinstance(exponent, Scalar):
        return _multiplied(base, int(exponent))
    if not isinstance(base, Scalar) and base in (2, -1):
        return like(base, 1) << exponent if base == 2 else 1 - 2 * (exponent & 1)
    return _by_squaring(base, exponent)


def _by_squaring(base: Number, exponent: Number) -> Number:
    def step(state: tuple[Number, Number, Number]) -> tuple[Number, Number, Number]:
        result, square, rest = state
        return select(rest & 1 != 0, result * square, result), square * square, rest >> 1

    return repeat((like(base, 1), base, exponent), lambda state: state[2] > 0, step)[0]


def ldexp(x: Number, exponent: Number) -> Number:
    # Three factors, since the exponent can exceed what one float64 holds.
    rest = cast(exponent, np.int64)
    rest = select(rest > 2200, 2200, select(rest < -2200, -2200, rest))
    third, result = rest // 3, cast(x, FLOAT64)
    for step in (rest - 2 * third, third, third):
        result = result * emit("arith.bitcast", (step + 1023) << 52, dtype=FLOAT64)
    return result


def frexp(x: Number) -> tuple[Number, Number]:
    dtype = dtype_of(x)
    limits = np.finfo(dtype)
    tiny, half = abs(x) < limits.tiny, -limits.minexp
    bits = emit("arith.bitcast", select(tiny, x / limits.eps, x), dtype=_bits_type(dtype))
    excess = ((bits >> limits.nmant) & (2 * limits.maxexp - 1)) - half
    fraction = emit("arith.bitcast", bits - (excess << limits.nmant), dtype=dtype)
    is_regular = (x != 0) & (abs(x) < math.inf)
    exponent = select(tiny, excess - limits.nmant, excess)
    return select(is_regular, fraction, x), select(is_regular, exponent, 0)


def _bits_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"i{dtype.itemsize}")


def nextafter(x: Number, towards: Number) -> Number:
    dtype = dtype_of(x)
    bits = emit("arith.bitcast", x, dtype=_bits_type(dtype))
    moved = emit("arith.bitcast", select((x < towards) == (x > 0), bits + 1, bits - 1), dtype=dtype)
    moved = select(x == 0, copysign(np.finfo(dtype).smallest_subnormal, towards), moved)
    return select(
        (x != x) | (towards != towards), x + towards, select(x == towards, towards, moved)
    )
