"""Finds the syntax tree of a function, in the very text that Python compiled it from."""

import __future__

import ast
import collections
import contextlib
import dataclasses
import dis
import functools
import gc
import linecache
import sys
import warnings
from collections.abc import Iterator
from types import CellType, CodeType, FunctionType
from typing import Any

from sarjit.ast_frontend.errors import CompileError, Position
from sarjit.ast_frontend.identity import KERNEL_MARKER, code_digest
from sarjit.ast_frontend.matching import rewrite_matches

Definition = ast.FunctionDef | ast.Lambda

# Of code in one function. A longer one would take many seconds to parse, and then be refused.
MAX_LINES = 25_000
# How many versions of one file are kept for kernels that outlive an edit of it.
KEPT_VERSIONS = 8
# How many functions from other processes keep their text. Each task brings its own again.
KEPT_RECEIVED = 4096
_TELLING_OPCODES = ("LOAD", "STORE", "RETURN", "UNARY", "BINARY", "COMPARE", "IS", "CONTAINS")
_WRAPPERS = (CellType, property, staticmethod, classmethod, functools.partial)
_versions: dict[str, collections.deque[list[str]]] = {}


@dataclasses.dataclass(frozen=True)
class Source:
    file: str
    lines: tuple[str, ...]

    def position(self, node: Any, function: str, caller: Position | None) -> Position:
        text = self.lines[node.lineno - 1].rstrip()
        start, end = node.col_offset, node.end_col_offset
        if not text.isascii():
            start, end = (len(text.encode()[:k].decode(errors="ignore")) for k in (start, end))
        width = (end if node.end_lineno == node.lineno else len(text)) - start
        return Position(self.file, node.lineno, start, width, text, function, caller)


# By the digest of a function's code, since cloudpickle drops the name of its file.
Sources = dict[str, list[Source]]
_received: collections.OrderedDict[str, list[Source]] = collections.OrderedDict()


def remember(function: Any) -> None:
    """Keep the present text of a function's file, in case it is edited before the first call."""
    file = function.__code__.co_filename
    linecache.checkcache(file)
    lines = linecache.getlines(file, function.__globals__)
    versions = _versions.setdefault(file, collections.deque(maxlen=KEPT_VERSIONS))
    if lines and lines not in versions:
        versions.appendleft(lines)


def outgoing(function: Any) -> Sources:
    """The text that another process needs, to compile a function that is sent there by value.

    It covers all that the function's module defines, since an argument can bring in any of that.
    """
    sources: Sources = {}
    by_file: dict[str, list[Source]] = {}
    for each in _neighbours(function):
        if (file := each.__code__.co_filename) not in by_file:
            by_file[file] = [*map(_definitions_only, dict.fromkeys(_local_texts(each)))]
        key = code_digest(each.__code__)
        sources[key] = by_file[file] or _received.get(key, [])
    return sources


def receive(sources: Sources) -> None:
    for key, texts in sources.items():
        _received[key] = texts
        _received.move_to_end(key)
    while len(_received) > KEPT_RECEIVED:
        _received.popitem(last=False)


def _neighbours(function: Any) -> Iterator[FunctionType]:
    """The functions of its module that can be reached from `function` or by name."""
    namespace, module = function.__globals__, function.__module__
    pending, seen = [function, *namespace.values()], set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        kind = type(value)
        if kind is FunctionType:
            pending += [*(value.__closure__ or ()), *(value.__defaults__ or ())]
            if value.__module__ == module:
                yield value
        elif issubclass(kind, type):
            pending += [*vars(value).values(), *value.__bases__] * (value.__module__ == module)
        elif issubclass(kind, _WRAPPERS):
            pending += gc.get_referents(value)
        elif hasattr(kind, KERNEL_MARKER):
            pending.append(value.py_func)


@functools.lru_cache(maxsize=1024)
def _definitions_only(source: Source) -> Source:
    """Blanks the statements that define nothing, such as one that sets a password."""
    lines = ["\n"] * len(source.lines)
    with contextlib.suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        for statement in ast.parse("".join(source.lines)).body:
            if any(isinstance(n, Definition | ast.alias) for n in ast.walk(statement)):
                span = slice(_first_line(statement) - 1, statement.end_lineno)
                lines[span] = source.lines[span]
    return Source(source.file, tuple(lines))


def definition(function: Any) -> tuple[Source, Definition]:
    code = function.__code__
    found_text = False
    for source in _texts(function):
        found_text = True
        if node := _find(source, code):
            return source, node
    place = _start_of(code)
    if found_text:
        message = f"the source of {code.co_name} has changed since Python loaded it"
        raise CompileError(message, "Reload its module, or restart Python.", place)
    message = f"the source of {code.co_name} is not available"
    raise CompileError(message, "Define it in a file or a notebook cell, not through exec.", place)


def _start_of(code: CodeType) -> Position:
    return Position(code.co_filename, code.co_firstlineno, 0, 0, "", code.co_name)


def _texts(function: Any) -> Iterator[Source]:
    if _received:
        yield from _received.get(code_digest(function.__code__), ())
    yield from _local_texts(function)


def _local_texts(function: Any) -> Iterator[Source]:
    file = function.__code__.co_filename
    return (Source(file, tuple(lines)) for lines in _candidates(function) if lines)


def _candidates(function: Any) -> Iterator[list[str]]:
    file = function.__code__.co_filename
    yield linecache.getlines(file, function.__globals__)
    yield from list(_versions.get(file, ()))
    linecache.checkcache(file)
    yield linecache.getlines(file, function.__globals__)
    if file == "<string>" and "-c" in sys.orig_argv[:-1]:
        yield sys.orig_argv[sys.orig_argv.index("-c") + 1].splitlines(keepends=True)


@functools.lru_cache(maxsize=32)
def _parsed(source: Source, future: int) -> tuple[list[Definition], list[CodeType]]:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse("".join(source.lines))
            flags, level = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT | future, sys.flags.optimize
            codes = [compile(tree, source.file, "exec", flags, dont_inherit=True, optimize=level)]
    except (SyntaxError, ValueError):
        return [], []
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return [node for node in ast.walk(tree) if isinstance(node, Definition)], codes


@functools.lru_cache(maxsize=256)
def _find(source: Source, code: CodeType) -> Definition | None:
    if len({line for _, _, line in code.co_lines()}) > MAX_LINES:
        message = f"{code.co_name} has more than {MAX_LINES} lines"
        raise CompileError(message, "Split it into several functions.", _start_of(code))
    # A notebook cell inherits `from __future__ import annotations` from earlier ones.
    nodes, codes = _parsed(source, code.co_flags & __future__.annotations.compiler_flag)
    spans = [span for span in code.co_positions() if span[2] or span[3]]
    nodes = [
        node
        for node in nodes
        if getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
        and (isinstance(node, ast.FunctionDef) or all(_holds(node, span) for span in spans))
    ]
    if not nodes:
        return None
    # Of nested lambdas that hold every instruction, the innermost owns them, unless they make it.
    node = max(nodes[::-1], key=lambda each: _span(each) not in spans)
    rewrite_matches(node)
    rivals = [rival for rival in codes if rival.co_firstlineno == code.co_firstlineno]
    if code in rivals:
        return node
    # pytest rewrites assert statements, so there the bytecode says nothing about the text.
    rewritten = any(name.startswith("@py") for name in _names(code))
    asserts = [n for n in ast.walk(node) if rewritten and isinstance(n, ast.Assert)]
    skipped = {line for n in asserts for line in range(n.lineno, (n.end_lineno or n.lineno) + 1)}
    loaded = _summary(code, skipped)
    return node if any(_summary(rival, skipped) == loaded for rival in rivals) else None


def _first_line(node: ast.stmt | ast.Lambda) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _span(node: Definition) -> tuple[Any, ...]:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _holds(node: Definition, span: tuple[Any, ...]) -> bool:
    line, end_line, column, end_column = span
    starts_after = (node.lineno, node.col_offset) <= (line, column)
    return starts_after and (end_line, end_column) <= (node.end_lineno, node.end_col_offset)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names + code.co_varnames
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _summary(code: CodeType, skipped: set[int]) -> set[Any]:
    """The names, constants and operators of some code, each with its place.

    The bytecode itself differs with how the text was compiled, as in a notebook.
    """
    summary: set[Any] = {code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]}
    for instruction in dis.get_instructions(code):
        name, value, span = instruction.opname, instruction.argval, instruction.positions
        if isinstance(value, CodeType):
            summary |= _summary(value, skipped)
        elif span and span.lineno not in skipped and (value is not None or "UNARY" in name):
            if "JUMP" in name and "IF" in name and not skipped:
                summary.add((span.lineno, name.rpartition("IF")[2]))
            elif name.startswith(_TELLING_OPCODES):
                text = sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
                summary.add(
                    (span.end_lineno, span.end_col_offset, name if value is None else str(text))
                )
    return summary
