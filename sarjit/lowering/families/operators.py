"""Python's operators. Between Python's own numbers they keep Python's meaning."""

import enum
import functools
import operator
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from sarjit.ast_frontend.adoption import begin_changing
from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.host import is_plain
from sarjit.ast_frontend.inputs import Bytes
from sarjit.ast_frontend.library import is_time, name_of
from sarjit.ast_frontend.objects import (
    Deferred,
    DictValue,
    HostObject,
    ListValue,
    Member,
    Record,
    Timing,
    definite,
)
from sarjit.ast_frontend.protocols import (
    answer_of,
    entries,
    has_method,
    items,
    kind_of,
    plain,
    timing_refused,
    truth,
)
from sarjit.ast_frontend.records import compared_fields
from sarjit.ast_frontend.scalars import full_range, is_imaginary
from sarjit.ast_frontend.setup import defer, on_times
from sarjit.lowering.api import (
    FLOAT64,
    INT64,
    Array,
    CompileError,
    Extension,
    Number,
    Scalar,
    branch,
    call,
    cast,
    check,
    declare,
    describe,
    dtype_of,
    is_number,
    is_weak,
    make_complex,
    negate,
    sample,
    stage,
    weaken,
    within,
)
from sarjit.lowering.arithmetic import MIRRORED, is_real
from sarjit.lowering.elementary import is_finite_negative, scalar_base
from sarjit.lowering.families.matrices import Matrix, matrix_arithmetic
from sarjit.lowering.families.python_membership import matches
from sarjit.lowering.families.python_sets import is_set, on_sets
from sarjit.lowering.families.ufuncs import COMPARISONS, apply
from sarjit.lowering.overflow import check_overflow

_BINARY = {
    **{"add": ("+", "add"), "sub": ("-", "subtract"), "mul": ("*", "multiply")},
    **{"truediv": ("/", "divide"), "floordiv": ("//", "floor_divide"), "mod": ("%", "remainder")},
    **{"pow": ("**", "power"), "lshift": ("<<", "left_shift"), "rshift": (">>", "right_shift")},
    **{"and_": ("&", "bitwise_and"), "or_": ("|", "bitwise_or"), "xor": ("^", "bitwise_xor")},
}
_SYMBOLS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_RELATIONS = {name: (_SYMBOLS[name], ufunc) for ufunc, name in COMPARISONS.items()}
_UNARY = {
    **{"neg": ("-{}", "negative"), "pos": ("+{}", "positive")},
    **{"invert": ("~{}", "invert"), "abs": ("abs({})", "absolute")},
}
_OF_ARRAYS = "__len__", "__array__", "__array_ufunc__", "__array_priority__"
_UFUNCS = {name: ufunc for name, (_, ufunc) in (_BINARY | _RELATIONS | _UNARY).items()}


def _arithmetic(name: str, *operands: Any, checked: bool = False, out: Any = None) -> Any:
    if all(map(is_number, operands)):
        if name == "pow":
            operands = scalar_base(*operands), operands[1]
        # Python's complex takes a NumPy float64 for one of its own, so only a probe can tell.
        probe = getattr(operator, name)(*map(_probe, operands))
        if is_weak(probe):
            return weaken(_python_arithmetic(name, operands, np.dtype(type(probe)), checked))
    elif name == "pow" and type(operands[1]) is int and operands[1] == 2:
        return apply("square", operands[0], out=out)
    return apply(_UFUNCS[name], *operands, out=out)


def _probe(value: Number) -> Any:
    return 1 if type(value) is int else sample(value)


def _python_arithmetic(name: str, operands: Any, result: np.dtype[Any], checked: bool) -> Number:
    dtype = np.result_type(result, *(type(_probe(value)) for value in operands))
    a, b = operands[0], operands[-1]
    if name in ("truediv", "floordiv", "mod"):
        check(b != 0, ZeroDivisionError, "division by zero")
    elif name in ("lshift", "rshift"):
        check(b >= 0, ValueError, "negative shift count")
    elif name == "pow" and dtype.kind != "c":
        dtype = _checked_power(a, b, dtype)
    if dtype == INT64 and not all(within(value, *full_range(INT64)) for value in operands):
        raise CompileError("a Python integer in a kernel must fit in 64 bits", "Use np.uint64.")
    if checked and dtype == INT64:
        check_overflow(name, a, b)
    values = [cast(value, dtype) for value in operands]
    if name == "truediv" and dtype.kind == "c" and is_real(values[1]):
        (a, b), divisor = values, values[1].real
        return make_complex(a.real / divisor, a.imag / divisor, imaginary=is_imaginary(a))
    return apply(_UFUNCS[name], *values)


def _checked_power(base: Number, exponent: Number, dtype: np.dtype[Any]) -> np.dtype[Any]:
    negative = exponent < 0
    divides = is_finite_negative(exponent) if dtype_of(exponent).kind == "f" else negative
    check((base != 0) | negate(divides), ZeroDivisionError, "0 raised to a negative power")
    if dtype == INT64:
        if not isinstance(negative, Scalar) or negative.host:
            return FLOAT64 if negative else INT64
        check(exponent >= 0, ValueError, "a negative power needs a float base in a kernel")
    elif dtype_of(exponent).kind == "f":
        is_real_power = is_finite_negative(base) & (exponent % 1 > 0)
        message = "a negative number to a fractional power needs a complex base in a kernel"
        check(negate(is_real_power), ValueError, message)
    return dtype


def _is_sequence(value: Any) -> bool:
    return issubclass(kind_of(value), tuple | list)


def _is_numeric(value: Any) -> bool:
    return isinstance(value, Array) or is_number(value)


def _operate(name: str, *operands: Any) -> Any:
    given = list(map(definite, operands))
    # A user's subclass of float may have operators of its own. An IntEnum counts as its number.
    is_subclass = (type(v) is HostObject and isinstance(v.example, int | float) for v in given)
    has_own = any(is_subclass) and not any(issubclass(kind_of(v), enum.Enum) for v in given)
    if has_own and (answer := _by_methods(name, *given)) is not NotImplemented:
        return answer
    values = [plain(each) if issubclass(kind_of(each), int | float) else each for each in given]
    if all(map(_is_numeric, values)):
        return _arithmetic(name, *values, checked=True)
    if any(isinstance(value, Timing) for value in values) and name != "mod":
        raise timing_refused()
    if any(isinstance(value, Matrix) for value in values):
        return matrix_arithmetic(name, *plain(values))
    if any(is_time(kind_of(value)) for value in values):
        return on_times(f"resolve('operator.{name}')({'{}, ' * len(values)})", values)
    first, method = values[0], f"__{name.rstrip('_')}__"
    if (answer := _by_methods(name, *values)) is not NotImplemented:
        return answer
    if isinstance(first, Extension) and method in vars(type(first)):
        return getattr(first, method)(*values[1:])
    result = _on_containers(name, *values) if len(values) == 2 else NotImplemented
    if result is not NotImplemented:
        return result
    others = [value for value in values if not _is_numeric(value)]
    is_numpy = any(_is_numeric(value) and not is_weak(value) for value in values)
    if is_numpy and all(_is_sequence(value) or isinstance(value, range) for value in others):
        return _arithmetic(name, *plain(values))
    message = f"unsupported operand types for {method}: {' and '.join(map(describe, values))}"
    python_refuses = all(value is None or isinstance(value, str) for value in others)
    raise TypeError(message) if python_refuses else CompileError(message, "Use arrays.")


def _by_methods(name: str, first: Any, *others: Any) -> Any:
    """An operator that a user's class defines, on either side. Otherwise NotImplemented."""
    method = f"__{name.rstrip('_')}__"
    attempts = _attempts(name, first, *others) if others else [(method, first)]
    for attempt in attempts:
        if (answer := answer_of(*attempt)) is not NotImplemented:
            return answer
    if not has_method(first, method):
        return NotImplemented
    last = (first, *others)[-1]
    if name in ("eq", "ne") and (last is None or isinstance(last, str) or is_weak(last)):
        return name == "ne"
    kinds = " and ".join(map(describe, (first, *others)))
    raise CompileError(f"{method} returns NotImplemented for {kinds}", "Convert one operand.")


def _attempts(name: str, a: Any, b: Any) -> list[tuple[Any, ...]]:
    """The methods that Python tries for a binary operator, in order, with their operands."""
    stem, left, right = name.rstrip("_"), kind_of(a), kind_of(b)
    method, reflected = f"__{stem}__", f"__{MIRRORED.get(name, 'r' + stem)}__"
    compares = name in MIRRORED
    if is_number(a):
        # NumPy takes a sequence for an array, and gives a comparison a type of its own.
        defers = is_weak(a) or not (compares or any(hasattr(right, each) for each in _OF_ARRAYS))
    else:
        is_lacking = getattr(left, method, None) is getattr(object, method, None)
        defers = has_method(a, method) or (isinstance(a, Record | HostObject) and is_lacking)
    if not (has_method(b, reflected) and defers and (compares or left is not right)):
        return [(method, a, b)]
    # NumPy hands one of its scalars over as Python's.
    attempts = [(method, a, b), (reflected, b, weaken(a) if is_number(a) else a)]
    overrides = compares or getattr(left, reflected, None) is not getattr(right, reflected)
    return attempts[::-1] if overrides and left in right.__mro__[1:] else attempts


def _on_containers(name: str, a: Any, b: Any) -> Any:
    if isinstance(a, str | Deferred) and name in ("add", "mod"):
        return defer(f"{{}} {_BINARY[name][0]} {{}}", a, b)
    if name in _SYMBOLS and isinstance(a, str) and isinstance(b, str):
        return getattr(operator, name)(a, b)
    if name in _SYMBOLS and kind_of(a) is kind_of(b):
        method = "__eq__" if name == "ne" else f"__{name}__"
        if (fields := compared_fields(a, method)) is not None:
            if a is b and method == "__eq__":
                return name == "eq"
            return _on_containers(name, fields, compared_fields(b, method))
    if is_set(a) or is_set(b):
        return on_sets(name, a, b)
    if name in ("lt", "le", "gt", "ge") and _is_sequence(a) and _is_sequence(b):
        if issubclass(kind_of(a), list) != issubclass(kind_of(b), list):
            raise TypeError("a list and a tuple cannot be ordered")
        return _ordered(name, items(a), items(b))
    if name in ("eq", "ne") and not (isinstance(a, Array) or isinstance(b, Array)):
        return _equal(a, b) if name == "eq" else negate(_equal(a, b))
    if name == "add" and _is_sequence(a) and _is_sequence(b):
        if kind_of(a) is kind_of(b) is list:
            return _in_place("add", call("builtins.list", a), b)
        return _like(a, items(a) + items(b))
    if name == "or_" and all(issubclass(kind_of(value), Mapping) for value in (a, b)):
        special = (v for v in (a, b) if isinstance(v, DictValue) and kind_of(v) is not dict)
        return next(special, DictValue({})).holding(entries(a) | entries(b))
    for sequence, count in ((a, b), (b, a)):
        if name == "mul" and _is_sequence(sequence) and is_number(count):
            return _like(sequence, items(sequence) * operator.index(count))
    return NotImplemented


def _like(sequence: Any, contents: list[Any]) -> Any:
    return ListValue(tuple(contents)) if issubclass(kind_of(sequence), list) else tuple(contents)


def _ordered(name: str, left: list[Any], right: list[Any]) -> Number:
    """The first pair of items that differ decides, or else the lengths do."""
    if not (left and right):
        return bool(getattr(operator, name)(len(left), len(right)))
    return branch(
        matches(left[0], right[0]),
        lambda: _ordered(name, left[1:], right[1:]),
        lambda: truth(call(f"operator.{name}", left[0], right[0])),
    )


def _equal(a: Any, b: Any) -> Number:
    if _is_sequence(a) and _is_sequence(b):
        left, right = items(a), items(b)
        are_lists = {issubclass(kind_of(value), list) for value in (a, b)}
        equal = len(left) == len(right) and len(are_lists) == 1
        for pair in zip(left, right, strict=False):
            equal = equal & truth(call("operator.eq", *pair))
        return equal
    if all(isinstance(value, Member) or is_plain(value) or name_of(value) for value in (a, b)):
        return a == b
    if all(isinstance(value, Bytes) or kind_of(value) is bytes for value in (a, b)):
        return truth(call("sarjit.equal_bytes", a, b))
    is_not_number = any(value is None or isinstance(value, str) for value in (a, b))
    if is_not_number and any(is_number(value) or isinstance(value, Bytes) for value in (a, b)):
        return False
    if kind_of(a) is not kind_of(b) and all(map(_equals_own_kind_only, (a, b))):
        return False
    raise CompileError(
        f"{describe(a)} and {describe(b)} cannot be compared in a kernel", "Compare numbers."
    )


def _equals_own_kind_only(value: Any) -> bool:
    return value is None or compared_fields(value, "__eq__") is not None


def _in_place(name: str, target: Any, value: Any) -> Any:
    target = definite(target)
    if isinstance(target, Array):
        return _arithmetic(name, target, plain(value), out=target)
    if (answer := answer_of(f"__i{name.rstrip('_')}__", target, value)) is not NotImplemented:
        return answer
    if isinstance(target, Matrix):
        raise CompileError("np.matrix cannot be changed in place", "Assign the result.")
    if issubclass(kind_of(target), dict | set) and not isinstance(target, Record):
        if isinstance(target, HostObject):
            begin_changing(target)
        target.replace(call(f"operator.{name}", target, value).value)
        return target
    if issubclass(kind_of(target), list | deque):
        if name != "add":
            raise CompileError("only += can change a list in place", "Assign a new list.")
        stage().dispatch(attribute(target, "extend"), (value,), {})
        return target
    return call(f"operator.{name}", target, value)


for _name, (_symbol, _) in (_BINARY | _RELATIONS | _UNARY).items():
    _spelling = _symbol if _name in _UNARY else f"{{}} {_symbol} {{}}"
    _options: Any = {"folds": True, "raw": True, "spelling": _spelling}
    declare(f"operator.{_name}", **_options)(functools.partial(_operate, _name))
    # What `a + b` means inside a declaration, where indices are known not to overflow.
    declare(f"staged.{_name}", **_options)(functools.partial(_arithmetic, _name))
    if _name in _BINARY:
        _update = functools.partial(_in_place, _name)
        declare(f"operator.i{_name.rstrip('_')}", raw=True, spelling="")(_update)


@declare("operator.matmul", spelling="{} @ {}")
def matmul(a: Any, b: Any) -> Any:
    if (answer := _by_methods("matmul", a, b)) is not NotImplemented:
        return answer
    if isinstance(a, Matrix) or isinstance(b, Matrix):
        return matrix_arithmetic("matmul", a, b)
    return call("numpy.matmul", a, b)


@declare("operator.imatmul", spelling="")
def matmul_in_place(a: Any, b: Any) -> Any:
    if not isinstance(a, Array):
        return _in_place("matmul", a, b)
    a[...] = call("numpy.matmul", a, b)
    return a


@declare("operator.not_", raw=True, spelling="not {}")
def not_(a: Any) -> Any:
    return negate(truth(a))
