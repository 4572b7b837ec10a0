"""The types of state: what an attribute holds between two calls."""

import dataclasses
import enum
from typing import Any, Literal

import numpy as np

from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.blends import Case, case_of, cases_of, type_of, united
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import DType
from sarjit.ast_frontend.objects import Either, HostObject, ListValue, Maybe, describe, options_of
from sarjit.ast_frontend.protocols import items, kind_of
from sarjit.ast_frontend.rows import Rows
from sarjit.ast_frontend.scalars import (
    BOOL,
    PYTHON_TYPES,
    Number,
    Scalar,
    dtype_of,
    is_number,
    is_weak,
    supported,
)
from sarjit.ast_frontend.shapes import is_static
from sarjit.lowering.stream.firing import Path
from sarjit.lowering.stream.tree import SEQUENCES, show

# In a sequence of at least this many like items, a new type for one is a new type for all. That
# saves compiling a delay line once for each step that the type takes along it.
SHORTEST_UNIFORM = 5
# The cases of a number that may keep its first value, until that value is looked up.
FIRST: tuple[Case, ...] = ((object, None),)


@dataclasses.dataclass(frozen=True)
class Form:
    """`rows` is a list of like numbers that the kernel holds as an array."""

    kind: Literal["none", "number", "array", "rows", "sequence", "choice"]
    dtype: DType = BOOL
    shape: tuple[int, ...] = ()
    weak: bool = False
    optional: bool = False  # it is None at times
    container: type = list
    items: tuple["Form", ...] = ()
    options: tuple[Any, ...] = ()  # of a choice: strings, or all the members of an enum
    cases: tuple[Case, ...] = ()  # of a number: what it is when it does not have this type

    @property
    def number_type(self) -> type:
        return PYTHON_TYPES[self.dtype.kind] if self.weak else self.dtype.type

    @property
    def type_name(self) -> str:
        return PYTHON_TYPES[self.dtype.kind].__name__ if self.weak else f"np.{self.dtype.name}"


def form_of(value: Any, path: Path) -> Form:
    """Of a value of the kernel's, or of one of Python's."""
    if value is None:
        return Form("none", optional=True)
    if isinstance(value, Maybe):
        form = form_of(value.value, path)
        if form.kind in ("number", "array"):
            return dataclasses.replace(form, optional=True)
    options = [each for _, each in choices(value)]
    if all(type(each) is str for each in options):
        return Form("choice", options=tuple(sorted(options)))
    if isinstance(options[0], enum.Enum) and len(set(map(type, options))) == 1:
        return Form("choice", options=tuple(type(options[0])))
    if isinstance(value, Either):
        raise CompileError(
            f"data decides the type of {show(path)}", "Convert it to one type where it is assigned."
        )
    if doubt := getattr(value, "doubt", None):
        raise doubt
    if is_number(value):
        dtype = supported(dtype_of(value))
        return Form("number", dtype, weak=is_weak(value), cases=cases_of([value], type_of(value)))
    if isinstance(value, Array | np.ndarray):
        if not is_static(value.shape):
            raise _resized(path)
        return Form("array", supported(value.dtype), value.shape)
    rows = value.contents if isinstance(value, ListValue) else None
    if isinstance(rows, Rows) and isinstance(rows.count, Scalar):
        raise _resized(path)
    if isinstance(rows, Rows) and rows.item.container is None and not rows.item.fields[0].shape:
        field = rows.item.fields[0]
        return Form("rows", field.dtype, (int(rows.count),), field.weak)
    if isinstance(value, ListValue) or type(value) in SEQUENCES:
        listed = items(value) if isinstance(value, ListValue) else value
        forms = tuple(form_of(item, (*path, k)) for k, item in enumerate(listed))
        return Form("sequence", container=tuple if kind_of(value) is tuple else list, items=forms)
    raise CompileError(
        f"{show(path)} changes, and holds {describe(value)}, which cannot be state",
        "Keep a number, an array, a string, a member of an enum, or a list of those.",
    )


def choices(value: Any) -> list[tuple[Number, Any]]:
    """What a value may be, each with whether it is. An object of the caller's stands for itself."""
    options = options_of(value)
    return [
        (flag, each.example if isinstance(each, HostObject) else each) for flag, each in options
    ]


def _resized(path: Path) -> CompileError:
    return CompileError(
        f"the size of {show(path)} changes from one call to the next",
        "Give it its full size in __init__, and keep a count of what it holds.",
    )


def following(old: Form, new: Form, path: Path) -> Form:
    """The form to try next for state that a call turns from `old` into `new`."""
    if "none" in (old.kind, new.kind):
        form = old if new.kind == "none" else new
        if form.kind not in ("none", "number", "array"):
            message = f"{show(path)} is None at times, which only a number or an array can be"
            raise CompileError(message, "Start it in __init__ as what it becomes.")
        return dataclasses.replace(form, optional=True)
    if {old.kind, new.kind} <= {"rows", "sequence"}:
        return _following_sequence(old, new, path)
    options = {*old.options, *new.options}
    if old.kind == new.kind == "choice" and all(type(each) is str for each in options):
        return Form("choice", options=tuple(sorted(options)))
    if old.kind != new.kind or old.options != new.options:
        raise CompileError(
            f"a call changes {show(path)} from one kind of value to another",
            "Start it in __init__ as the number, array or list that it becomes.",
        )
    if old.shape != new.shape:
        raise _resized(path)
    cases = new.cases
    if cases and old.number_type is new.number_type:
        cases = united((*old.cases, *cases))
    elif cases:
        # Any value of the old type may only be the first, which `admitting` adds as a constant.
        cases = tuple(case for case in cases if case != (old.number_type, None))
        return dataclasses.replace(new, optional=old.optional or new.optional, cases=cases or FIRST)
    return dataclasses.replace(new, optional=old.optional or new.optional, cases=cases)


def admitting(form: Form, example: Any, is_loose: bool, keeps_first: bool) -> Form:
    """With a case for what a number holds now, if it has several types or `keeps_first`."""
    if form.items:
        pairs = zip(form.items, example, strict=True)
        items = tuple(admitting(*pair, is_loose, keeps_first) for pair in pairs)
        return dataclasses.replace(form, items=items)
    if not (form.cases or (keeps_first and form.kind == "number" and not form.optional)):
        return form
    cases = [case for case in form.cases if case not in FIRST]
    if is_number(example) and type_of(example) is not form.number_type:
        cases.append((type_of(example), None) if is_loose else case_of(example))
    return dataclasses.replace(form, cases=united(cases))


def _following_sequence(old: Form, new: Form, path: Path) -> Form:
    before, after = (
        form.items or (Form("number", form.dtype, weak=form.weak),) * sum(form.shape)
        for form in (old, new)
    )
    if len(before) != len(after):
        raise _resized(path)
    forms = [
        following(a, b, (*path, k)) for k, (a, b) in enumerate(zip(before, after, strict=True))
    ]
    fresh = set(forms) - set(before)
    if len(forms) >= SHORTEST_UNIFORM and len(set(before)) == len(fresh) == 1:
        forms = [*fresh] * len(forms)
    is_flat = len(set(forms)) == 1 and forms[0].kind == "number" and not forms[0].optional
    if is_flat and not forms[0].cases and "rows" in (old.kind, new.kind):
        return Form("rows", forms[0].dtype, (len(forms),), forms[0].weak)
    return Form("sequence", container=new.container, items=tuple(forms))
