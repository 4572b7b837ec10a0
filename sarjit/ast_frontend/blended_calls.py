"""Library functions on blends: once if the type cannot show, and otherwise once for each case."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.blends import REMEDY, blend, holds, is_lossless, others_of, type_of
from sarjit.ast_frontend.control import branch
from sarjit.ast_frontend.errors import CompileError, Conflict
from sarjit.ast_frontend.objects import Container, ListValue, Record, Series
from sarjit.ast_frontend.scalars import (
    Number,
    Scalar,
    bounds,
    cast,
    dtype_of,
    is_number,
    is_weak,
    sample,
    weaken,
)
from sarjit.ast_frontend.scopes import Closure
from sarjit.ast_frontend.stage import Declaration, stage

Operands = tuple[Any, ...]

# The most combinations of types that one call is compiled for.
MOST_COMBINATIONS = 256

_ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
_ARITHMETIC += ["and", "or", "xor", "lshift", "rshift"]
_COMPARISONS = {f"operator.{name}" for name in ("lt", "le", "gt", "ge", "eq", "ne")}
_PROMOTING = {
    *(f"operator.{form}" for name in _ARITHMETIC for form in (name, f"i{name}", f"{name}_")),
    *_COMPARISONS,
    "numpy.where",
}
_OF_VALUE_ALONE = {
    *(f"builtins.{name}" for name in ("int", "float", "complex", "bool", "range")),
    *(f"operator.{name}" for name in ("getitem", "setitem", "not_", "index")),
}
# They pass numbers on as they are, or work on them through other declarations.
_PASSING = ("builtins.min", "builtins.max", "builtins.sum", "functools.", "sarjit.")
_RUNS_USERS_CODE = Series | Record | Closure
_PYTHONS_OWN = ("builtins.", "operator.", "functools.", "itertools.", "sarjit.")


def call_blended(
    declaration: Declaration,
    operands: Operands,
    run: Callable[[Operands], Any],
    function: Callable[[], Any],
) -> Any:
    """`run(operands)`, where `function()` is what the declaration stands for."""
    name, current = declaration.name, stage()
    is_container = bool(operands) and isinstance(operands[0], Container | tuple)
    is_own = name.startswith(_PYTHONS_OWN)
    if name.startswith(_PASSING) or (is_own and (is_container or declaration.composed)):
        return run(operands)

    def apply(given: Operands) -> Any:
        return call_blended(declaration, given, run, function)

    def again(value: Scalar, replacement: Number) -> Any:
        return apply(_replaced(operands, value, replacement))

    blends = [*{id(each): each for each in _blends(operands)}.values()]
    if not blends:
        # A library's own branches are not the user's, and its results have one type.
        current.keeps_types = any(isinstance(each, _RUNS_USERS_CODE) for each in operands)
        try:
            return run(operands)
        finally:
            current.keeps_types = True
    for value in blends:
        certain = [other for flag, other in value.others if bounds(flag)[0]]
        if certain or not others_of(value) or _is_hidden(name, operands, value):
            return again(value, certain[0] if certain else blend(value, ()))
    if cases := _carried_over(name, operands, blends, function):
        common = apply(tuple(blend(each, ()) for each in operands))
        results = [(functools.reduce(operator.and_, flags), apply(given)) for flags, given in cases]
        return blend(common, (pair for pair in results if type_of(pair[1]) is not type_of(common)))
    value = blends[0]
    if 2 ** len(blends) > MOST_COMBINATIONS:
        raise CompileError(f"data decides the types of {len(blends)} of these numbers", REMEDY)
    current.types_show = True
    (flag, other), *rest = others_of(value)
    try:
        return branch(flag, lambda: again(value, other), lambda: again(value, blend(value, rest)))
    except Conflict:
        kinds = f"{type_of(other).__name__} or {type_of(value).__name__}"
        message = f"data decides whether a number is {kinds}, and so the type of this result"
        raise CompileError(message, REMEDY) from None


def _contents(value: Any) -> Any:
    return value.value if isinstance(value, ListValue) else value


def _blends(value: Any) -> Iterator[Scalar]:
    if isinstance(_contents(value), tuple):
        for item in _contents(value):
            yield from _blends(item)
    elif isinstance(value, Scalar) and value.others:
        yield value


def _replaced(value: Any, old: Scalar, new: Number) -> Any:
    if value is old:
        return new
    if not any(each is old for each in _blends(value)):
        return value
    items = tuple(_replaced(item, old, new) for item in _contents(value))
    return ListValue(items) if isinstance(value, ListValue) else items


def _cases(value: Any) -> list[Any]:
    return [value, *(other for _, other in others_of(value))]


def _is_hidden(name: str, operands: Operands, value: Scalar) -> bool:
    """Whether the call converts each case to one type, as it does the common number."""
    is_direct = any(each is value for each in operands)
    member = getattr(np, name.removeprefix("numpy."), None)
    target = np.dtype(member) if isinstance(member, type) and member in np.ScalarType else None
    if name == "operator.setitem" and isinstance(operands[0], Array):
        target = operands[0].dtype
    if target is not None or name in _OF_VALUE_ALONE or name.startswith("math."):
        return is_lossless(value) or (value.dtype.kind in "fc" and value.dtype == target)
    if not (is_direct and (name in _PROMOTING or isinstance(member, np.ufunc))):
        return False
    promoted = operands[name == "numpy.where" :]
    if not all(is_number(each) or isinstance(each, Array) for each in promoted):
        return False
    combinations = [*itertools.product(*map(_cases, promoted))]
    types = {np.result_type(*map(sample, each)) for each in combinations}
    if any(all(map(is_weak, each)) for each in combinations):
        return False
    if name in _COMPARISONS and all(dtype.kind in "biu" for dtype in types):
        return is_lossless(value)
    is_converted = value.dtype.kind in "fc" and types == {value.dtype}
    return len(types) == 1 and (is_converted or is_lossless(value))


def _carried_over(
    name: str, operands: Operands, blends: list[Scalar], function: Callable[[], Any]
) -> list[tuple[list[Number], Operands]] | None:
    """The cases in which the result has a type of its own, each with its flags and its operands.

    None unless the result of every case, converted, is that of the common numbers.
    """
    if not (name.startswith(("operator.", "builtins.abs")) and all(map(is_number, operands))):
        return None
    found, commons = [], [blend(each, ()) for each in operands]
    for chosen in itertools.product(*([(True, each), *others_of(each)] for each in blends)):
        given, rounded = operands, operands
        for value, (_, case) in zip(blends, chosen, strict=True):
            given = _replaced(given, value, blend(case, ()))
            same = cast(case, value.dtype)
            rounded = _replaced(rounded, value, weaken(same) if value.weak else same)
        flags = [flag for flag, _ in chosen if flag is not True]
        if len(flags) == len(blends):
            if not _rounds_alike(name, given, rounded, function):
                return None
            found.append((flags, given))
        elif flags and not _promotes_alike(given, commons, blends):
            return None
    return found


def _promotes_alike(given: Operands, commons: list[Number], blends: list[Scalar]) -> bool:
    dtype = np.result_type(*map(sample, commons))
    are_kept = (is_lossless(b) or (b.dtype == dtype and dtype.kind in "fc") for b in blends)
    is_typed = not all(map(is_weak, given))
    return is_typed and np.result_type(*map(sample, given)) == dtype and all(are_kept)


def _rounds_alike(name: str, own: Operands, common: Operands, function: Callable[[], Any]) -> bool:
    pairs = [(a, b) for a, b in zip(own, common, strict=True) if a is not b]
    if name in _COMPARISONS and all(dtype_of(each).kind in "biu" for each in (*own, *common)):
        return all(holds(dtype_of(b), a) for a, b in pairs)
    if any(isinstance(each, Scalar) for each in own):
        (a, b), *more = pairs
        is_product = name in ("operator.mul", "operator.imul") and dtype_of(b).kind == "f"
        is_unit = type(a) in (int, float) and a in (-1, 0, 1) and not more
        return is_product and is_unit and all(type_of(c) is float for c in own if c is not a)
    try:
        exact, found = function()(*own), function()(*common)
        dtype = dtype_of(found)
        fits = np.result_type(exact, found) == dtype and (dtype.kind == "f" or holds(dtype, exact))
        return bool(fits and cast(exact, dtype).tobytes() == cast(found, dtype).tobytes())
    except (ArithmeticError, TypeError, ValueError):
        return False
