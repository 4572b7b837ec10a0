"""The functions that mean more in a stream than in a kernel, where sums may be reordered."""

import dataclasses
import enum
import functools
from typing import Any

import sarjit.lowering.families  # noqa: F401 (fills the table of declarations)
from sarjit.ast_frontend.objects import Either
from sarjit.ast_frontend.protocols import items, iterate, kind_of
from sarjit.ast_frontend.scalars import full_range
from sarjit.ast_frontend.stage import Declaration
from sarjit.lowering.api import (
    BOOL,
    DECLARATIONS,
    INT64,
    Scalar,
    call,
    cast,
    check,
    dtype_of,
    emit,
    fold,
    is_number,
    is_weak,
    within,
)

TOO_LARGE = "does not fit in 64 bits"  # as the checks of a kernel say too
_GROWING = {"add": "arith.addi", "sub": "arith.subi", "mul": "arith.muli", "lshift": "arith.shli"}


def _growing(name: str, a: Any, b: Any) -> Any:
    """The check of Python's integers is left open, since the bounds of the state will settle it."""
    are_ints = all(is_number(v) and is_weak(v) and dtype_of(v).kind in "bi" for v in (a, b))
    if not (are_ints and all(within(value, *full_range(INT64)) for value in (a, b))):
        return DECLARATIONS[f"operator.{name}"].implementation(a, b)
    result = call(f"staged.{name}", a, b)
    fits = emit("sar.fits", cast(a, INT64), cast(b, INT64), dtype=BOOL, operation=_GROWING[name])
    check(fits, OverflowError, f"an integer {TOO_LARGE}")
    return result


def _sum(iterable: Any, /, start: Any = 0) -> Any:
    series, add = iterate(iterable), functools.partial(call, "operator.add")
    if isinstance(series.count, Scalar):
        return fold(series.count, start, lambda k, total: add(total, series.item(k)))
    return functools.reduce(add, items(series), start)


def _equality(name: str, a: Any, b: Any) -> Any:
    a, b = (each.chosen() if isinstance(each, Either) else each for each in (a, b))
    kind = kind_of(a)
    if issubclass(kind, enum.Enum) and kind_of(b) is kind:
        return call("operator.is_" if name == "eq" else "operator.is_not", a, b)
    return DECLARATIONS[f"operator.{name}"].implementation(a, b)


@functools.cache
def stream_declarations() -> dict[str, Declaration]:
    table = dict(DECLARATIONS)
    changed: dict[str, Any] = {f"operator.{n}": functools.partial(_growing, n) for n in _GROWING}
    changed |= {f"operator.{n}": functools.partial(_equality, n) for n in ("eq", "ne")}
    for name, implementation in (changed | {"builtins.sum": _sum}).items():
        table[name] = dataclasses.replace(table[name], implementation=implementation)
    return table
