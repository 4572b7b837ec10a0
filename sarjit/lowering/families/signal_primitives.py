"""How the functions of `sarjit.signal.primitives` compile."""

import operator
from typing import Any

import numpy as np

from sarjit.ast_frontend.setup import compose, run_on_host
from sarjit.lowering.api import (
    Array,
    Number,
    call,
    constant,
    declare,
    elementwise,
    emit,
    make_complex,
    operand,
    result_type,
)
from sarjit.lowering.families.multiply_add import multiply_add
from sarjit.lowering.families.ordering import ranked

_MODULE = "sarjit.signal.primitives"


@declare(f"{_MODULE}.multiply_add", spelling="")
def multiply_add_(a: Any, factor: Any, b: Any) -> Any:
    operands = [operand(each) for each in (a, factor, b)]
    return elementwise(multiply_add, result_type(*operands), *operands)


@declare(f"{_MODULE}.rotated", spelling="")
def rotated(real: Any, imag: Any, half_turns: Any) -> Any:
    operands = [operand(each) for each in (real, imag, half_turns)]
    dtype = result_type(*operands, 1j)

    def turn(x: Number, y: Number, angle: Number) -> Number:
        return make_complex(x, y) * emit("sar.phasor", angle, dtype=dtype, in_half_turns=True)

    return elementwise(turn, dtype, *operands)


@declare(f"{_MODULE}.blockwise", composed=True, spelling="")
def blockwise(function: Any, *arrays: Any, axis: Any = 0) -> Any:
    return function(*arrays)


@declare(f"{_MODULE}.zero_padded", composed=True, spelling="")
def zero_padded(a: Any, widths: Any) -> Any:
    return np.pad(a, widths)


@declare(f"{_MODULE}.limited", composed=True, spelling="")
def limited(x: Any, low: Any, high: Any) -> Any:
    x = np.where(x > low, x, low)
    return np.where(x < high, x, high)


@declare(f"{_MODULE}.known_within", composed=True, spelling="")
def known_within(index: Any, low: Any, high: Any) -> Any:
    return np.clip(index, low, high)


@declare(f"{_MODULE}.neighbours", spelling="")
def neighbours(a: Array, first: Array, count: Any, axis: Any) -> list[Array]:
    offsets = range(operator.index(count))
    return [call("numpy.take_along_axis", a, first + k, axis) for k in offsets]


@declare(f"{_MODULE}.window_rank", spelling="")
def window_rank(a: Array, sizes: Any, rank: Any) -> Array:
    padded = call("numpy.pad", a, [(n // 2, (n - 1) // 2) for n in sizes], "symmetric")
    windows = call("numpy.lib.stride_tricks.sliding_window_view", padded, sizes)
    return ranked(windows, a.ndim, [operator.index(rank)])[0]


@declare(f"{_MODULE}.set_up", raw=True, spelling="")
def set_up(function: Any, arguments: Any, otherwise: Any = None) -> Any:
    host = compose("{}(*{})", (function, arguments))
    return otherwise if host is None else run_on_host(host, "set_up")


# These two specialise on their arguments, and then fold into a call of the real function.


@declare(f"{_MODULE}.fast_length", folds=True, spelling="")
def fast_length(n: Any) -> Any:
    return call(f"{_MODULE}.fast_length", operator.index(n))


@declare(f"{_MODULE}.tap_polynomials", folds=True, spelling="")
def tap_polynomials(kernel: Any, taps: Any, window: Any, real_bytes: Any) -> Any:
    window = tuple(map(constant, window)) if isinstance(window, tuple | list) else constant(window)
    return call(f"{_MODULE}.tap_polynomials", constant(kernel), constant(taps), window, real_bytes)
