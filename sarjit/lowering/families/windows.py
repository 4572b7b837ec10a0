"""Windows, and NumPy's functions that shape them."""

import functools
import math
from collections.abc import Callable
from typing import Any

from sarjit.ast_frontend.setup import LONGEST_LINE, host_call, run_on_host
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    FLOAT64,
    Array,
    CompileError,
    Number,
    as_array,
    call,
    cast,
    declare,
    dtype_of,
    elementwise,
    emit,
    generate,
    greatest,
    inexact,
    is_static,
    select,
    size,
)
from sarjit.lowering.elementary import phasor
from sarjit.lowering.special.bessel import modified


@declare("numpy.sinc")
def sinc(x: Any) -> Any:
    x = as_array(x)

    def element(value: Number) -> Number:
        angle = value * math.pi
        sine = call("numpy.sin", angle) if x.dtype.kind == "c" else phasor(angle).imag
        return select(angle == 0, 1, sine / angle)

    return elementwise(element, inexact(x.dtype), x)


def _bessel(x: Number) -> Number:
    if dtype_of(x).kind == "c":
        raise TypeError("i0 not supported for complex values")
    return modified(0, cast(x, FLOAT64))


@declare("numpy.i0")
def i0(x: Any) -> Any:
    x = as_array(x)
    return as_array(elementwise(_bessel, inexact(dtype_of(x)), x))


def _window(name: str, shape: Callable[[Number], Number], length: Any, *options: Any) -> Array:
    """`shape` runs from -1 at the first sample to 1 at the last."""
    if dtype_of(length).kind == "f":
        raise CompileError("a window's length must be an integer here", "Convert it with int().")
    n = size(length)
    # A ROM is no larger than the RAM that would keep the result, and needs no float64 cosine.
    host = host_call(name, [n, *options], {})
    if FOR_HARDWARE.get() and host and is_static([n]) and 0 < n <= LONGEST_LINE:
        return as_array(run_on_host(host, name))
    span = cast(greatest(n - 1, 1), FLOAT64)
    return generate(
        [greatest(n, 0)], FLOAT64, lambda i: select(n == 1, 1, shape((2 * i[0] + 1 - n) / span))
    )


def _cosines(*weights: float) -> Callable[[Number], Number]:
    def shape(x: Number) -> Number:
        terms = (w * phasor(k * math.pi * x).real for k, w in enumerate(weights) if k)
        return sum(terms, weights[0])

    return shape


_SHAPES = {
    "numpy.hanning": _cosines(0.5, 0.5),
    "numpy.hamming": _cosines(0.54, 0.46),
    "numpy.blackman": _cosines(0.42, 0.5, 0.08),
    "numpy.bartlett": lambda x: 1 - abs(x),
}
for _name in _SHAPES:
    declare(_name)(functools.partial(lambda name, M: _window(name, _SHAPES[name], M), _name))


@declare("numpy.kaiser")
def kaiser(M: Any, beta: Any) -> Array:
    b = as_array(beta).load(())
    peak = _bessel(b)
    return _window(
        "numpy.kaiser", lambda x: _bessel(b * emit("math.sqrt", 1 - x * x)) / peak, M, beta
    )
