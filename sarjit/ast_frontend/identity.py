"""How functions are recognised, within a process and from one process to the next."""

import hashlib
import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

# An object whose class has this attribute is compiled through its `py_func`.
KERNEL_MARKER = "__sarjit_kernel__"


def takes_out(function: Callable[..., Any]) -> bool:
    """Whether `out=` goes to the function itself, and is not a place for its result."""
    code = function.__code__
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    return "out" in named or bool(code.co_flags & inspect.CO_VARKEYWORDS)


def fingerprint(function: Callable[..., Any]) -> str:
    """A digest of a function's own code and its place in its file.

    It leaves out globals, defaults and helpers, which a program's guards check at each call.
    """
    code = function.__code__
    return code_digest(code, code.co_filename)


def code_digest(code: CodeType, file: str = "") -> str:
    return hashlib.sha256(ascii((file, _contents(code))).encode()).hexdigest()[:32]


def _contents(item: object) -> object:
    if isinstance(item, CodeType):
        return (
            (item.co_name, item.co_firstlineno, item.co_linetable, item.co_flags),
            (item.co_argcount, item.co_posonlyargcount, item.co_kwonlyargcount),
            (item.co_names, item.co_varnames, item.co_freevars, item.co_cellvars),
            (item.co_code, item.co_exceptiontable, _contents(item.co_consts)),
        )
    if isinstance(item, tuple):
        return tuple(map(_contents, item))
    if isinstance(item, frozenset):
        return sorted(ascii(_contents(member)) for member in item)
    return item
