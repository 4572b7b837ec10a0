"""The functions of `scipy.special`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import node_of
from sarjit.lowering.api import (
    FLOAT64,
    CompileError,
    Number,
    Scalar,
    as_array,
    call,
    cast,
    constant,
    declare,
    dtype_of,
    elementwise,
    emit,
    is_number,
    operand,
    sample,
    select,
    weaken,
)
from sarjit.lowering.host_support import resolve
from sarjit.lowering.special import bessel, error_function, gamma_function, tails

Rule = Callable[..., Number]

# Past this, SciPy's sine and cosine of degrees are 0.
MOST_DEGREES = 1e14


def _each(rule: Rule, dtype: Any, *values: Any, within: Any = FLOAT64) -> Any:
    if any(dtype_of(value).kind == "c" for value in values):
        message = "a special function of complex numbers is not supported"
        raise CompileError(message, "Call it outside the kernel.")

    def element(*numbers: Number) -> Number:
        return rule(*(Scalar(node_of(cast(each, within))) for each in numbers))

    return elementwise(element, dtype, *values)


def _declare(name: str, rule: Rule, note: str = "") -> None:
    def apply(*given: Any) -> Any:
        values = list(map(operand, given))
        dtype = resolve(f"scipy.special.{name}")(*map(sample, values)).dtype
        return _each(rule, dtype, *values)

    forms: list[Rule] = [lambda x, /: apply(x), lambda order, x, /: apply(order, x)]
    form = (lambda a, b, x, /: apply(a, b, x)) if name == "betainc" else forms[name in _OF_TWO]
    form.__doc__ = note
    # A Kaiser window whose beta is a scalar should cost no call of Python's.
    declare(f"scipy.special.{name}", set_up_first=name != "i0")(form)


def _logit(p: Number) -> Number:
    is_central = (p > 0.3) & (p < 0.65)
    return select(is_central, 2 * emit("math.atanh", 2 * p - 1), emit("math.log", p / (1 - p)))


_OF_ONE: dict[str, Rule] = {
    **{name: getattr(error_function, name) for name in ("erfc", "erfcx", "erfinv", "erfcinv")},
    **{name: getattr(error_function, name) for name in ("ndtr", "ndtri")},
    **{name: getattr(gamma_function, name) for name in ("gamma", "gammaln", "digamma")},
    **{f"j{n}": functools.partial(bessel.first_kind, n) for n in (0, 1)},
    **{f"i{n}": functools.partial(bessel.modified, n) for n in (0, 1)},
    **{f"i{n}e": functools.partial(bessel.modified, n, scaled=True) for n in (0, 1)},
    "expit": lambda x: 1 / (1 + emit("math.exp", -x)),
    "logit": _logit,
}
_OF_TWO: dict[str, Rule] = {
    "jv": bessel.jv,
    "iv": functools.partial(bessel.iv, False),
    "ive": functools.partial(bessel.iv, True),
    "kv": functools.partial(bessel.kv, False),
    "kve": functools.partial(bessel.kv, True),
    "gammainc": functools.partial(gamma_function.incomplete, False),
    "gammaincc": functools.partial(gamma_function.incomplete, True),
    "gammaincinv": functools.partial(gamma_function.incomplete_inverse, False),
    "gammainccinv": functools.partial(gamma_function.incomplete_inverse, True),
}
_PUBLIC = _OF_ONE | _OF_TWO | {"betainc": tails.incomplete_beta}
_PRIVATE: dict[str, Rule] = {
    "non_central_below": functools.partial(tails.non_central, False),
    "non_central_above": functools.partial(tails.non_central, True),
}
for _name, _rule in _PUBLIC.items():
    _declare(_name, _rule, "Of whole orders." if _name in ("jv", "iv", "ive") else "")


@declare("scipy.special.erf")
def erf(x: Any, /) -> Any:
    dtype = dtype_of(x := operand(x))
    dtype = dtype if dtype.kind == "f" else FLOAT64
    return _each(functools.partial(emit, "math.erf"), dtype, x, within=dtype)


@declare("scipy.special.sindg", composed=True, set_up_first=True)
def sine_of_degrees(x: Any, /) -> Any:
    return _sine(np.asarray(x), 0)


@declare("scipy.special.cosdg", composed=True, set_up_first=True)
def cosine_of_degrees(x: Any, /) -> Any:
    return _sine(np.asarray(x), 1)


def _sine(degrees: Any, quarters_on: int) -> Any:
    """Whole quarters of a turn come off first, so that right angles are exact."""
    quarters = np.rint(degrees.astype(float) / 90)
    rest, quadrant = np.radians(degrees - 90 * quarters), (quarters + quarters_on) % 4
    value = np.where(quadrant % 2, np.cos(rest), np.sin(rest)) * np.where(quadrant < 2, 1, -1)
    value = np.where(np.abs(degrees.astype(float)) > MOST_DEGREES, 0, value)
    return value.astype(np.result_type(degrees, 1.0))[()]


@declare("scipy.special.polygamma", set_up_first=True)
def polygamma(n: Any, x: Any) -> Any:
    """Of one order, which is not data."""
    order = constant(n)
    if not is_number(order) or order not in range(100):
        raise CompileError("polygamma needs one whole order", "Call it once for each order.")
    dtype = resolve("scipy.special.polygamma")(order, sample(x := as_array(x))).dtype
    return as_array(_each(functools.partial(gamma_function.polygamma, int(order)), dtype, x))


@declare("math.erfc", folds=True, set_up_first=True)
def math_erfc(x: Any, /) -> Number:
    return weaken(_each(error_function.erfc, FLOAT64, call("builtins.float", x)))


@declare("scipy.special.logsumexp", composed=True, set_up_first=True)
def logsumexp(a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    terms = np.atleast_1d(a) + 0.0
    peak = terms.max(axis, keepdims=True, initial=-np.inf)
    is_peak = terms == peak
    rest = np.where(is_peak, 0, np.exp(terms - peak)).sum(axis, keepdims=True)
    rest += np.maximum(is_peak.sum(axis, keepdims=True) - 1, 0)
    total = np.log1p(rest) + peak
    return total if keepdims else total.squeeze(axis)[()]


@declare("sarjit.special", spelling="")
def special(name: str, *values: Any) -> Any:
    return _each((_PUBLIC | _PRIVATE)[name], FLOAT64, *map(operand, values))
