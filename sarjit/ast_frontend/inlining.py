"""Interprets the body of a Python function in place of its call."""

import ast
import functools
import inspect
from collections.abc import Callable, Iterable
from types import FunctionType
from typing import Any

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.forecast import least_steps
from sarjit.ast_frontend.generators import Consumer, Generator, is_generator
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.identity import fingerprint
from sarjit.ast_frontend.inputs import admit, admit_default
from sarjit.ast_frontend.liveness import Names, liveness
from sarjit.ast_frontend.loops import Frame
from sarjit.ast_frontend.objects import (
    DictValue,
    tracked,
)
from sarjit.ast_frontend.scopes import Scope
from sarjit.ast_frontend.source import Definition, Source, definition
from sarjit.ast_frontend.stage import stage

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]

# Recursion is unrolled, so it must end on constants or set-up values within this many calls.
DEEPEST_RECURSION = 24


def inline_helper(
    host: HostValue, arguments: Arguments, keywords: Keywords, own: bool = False
) -> Any:
    """Compile a real Python function in place. sarjit's `own` functions need no guards."""
    program = stage().host
    function = program.example(host)
    if function.__code__.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR):
        raise CompileError("an async function cannot be compiled", "Define it with plain def.")
    source, node = definition(function)
    if not own:
        guard_code(host, function)
        stage().graph.expect_steps(least_steps(function))
    positional = [parameter.arg for parameter in (*node.args.posonlyargs, *node.args.args)]
    defaults = {
        name: host.attribute("__defaults__").item(-1 - k)
        for k, name in enumerate(positional[::-1][: len(function.__defaults__ or ())])
    }
    defaults |= {n: host.attribute("__kwdefaults__").item(n) for n in function.__kwdefaults__ or ()}
    readers = {name: functools.partial(admit_default, value) for name, value in defaults.items()}
    scope = functools.partial(Scope, function=host)
    return inline(node, None if own else source, scope, readers, arguments, keywords)


def guard_code(host: HostValue, function: FunctionType) -> None:
    program = stage().host
    seen = program.slot(host)
    digest = fingerprint(function)
    program.require(f"{{0}}.__code__ is {seen}[0] or has_code({{0}}, {digest!r}, {seen})", host)


def inline(
    node: Definition,
    source: Source | None,
    new_scope: Callable[[Names], Scope],
    defaults: dict[str, Any],
    arguments: Arguments,
    keywords: Keywords,
) -> Any:
    name = getattr(node, "name", "<lambda>")
    try:
        bound = bind(name, node.args, defaults, arguments, keywords)
    except TypeError as error:
        if source:
            raise
        # What stands in for a library's object may take fewer options than the real one.
        names = [parameter.arg for parameter in (*node.args.args, *node.args.kwonlyargs)]
        raise unsupported_call("this call", error, names) from None

    def run(form: Definition, consumer: Consumer | None = None) -> Any:
        current = stage()
        if current.calls.count(node) >= DEEPEST_RECURSION:
            raise CompileError(
                f"recursion does not end within {DEEPEST_RECURSION} calls that are known to happen",
                "Replace it with a loop.",
            )
        frame = Frame(name, source, new_scope(liveness(form).locals), liveness(form))
        frame.consumer = consumer
        for parameter, value in bound.items():
            # Reading a value is put off until here, so that its errors point at the parameter.
            # Declarations, which have no source here, know what they may walk twice.
            read = functools.partial(_read, tracked(value) if source else value)
            frame.variables[parameter.arg].value = frame.at(parameter, read)
        current.calls.append(node)
        try:
            return frame.at(node, lambda _: frame.run())
        finally:
            current.calls.pop()

    return Generator(node, run) if is_generator(node) else run(node)


def unsupported_call(what: str, error: TypeError, parameters: Iterable[str]) -> CompileError:
    taken = ", ".join(name for name in parameters if name != "self")
    return CompileError(f"{what} is not supported: {error}", f"It takes ({taken}).")


def bind(
    function: str,
    parameters: ast.arguments,
    defaults: dict[str, Any],
    arguments: Arguments,
    keywords: Keywords,
) -> dict[ast.arg, Any]:
    positional = [*parameters.posonlyargs, *parameters.args]
    bound = dict(zip(positional, arguments, strict=False))
    extra, unknown = arguments[len(positional) :], dict(keywords)
    for parameter in (*parameters.args, *parameters.kwonlyargs):
        if parameter.arg in unknown:
            if parameter in bound:
                raise TypeError(f"{function}() got multiple values for argument {parameter.arg!r}")
            bound[parameter] = unknown.pop(parameter.arg)
    for parameter in (*positional, *parameters.kwonlyargs):
        if parameter not in bound:
            if parameter.arg not in defaults:
                raise TypeError(f"{function}() is missing the argument {parameter.arg!r}")
            bound[parameter] = defaults[parameter.arg]
    if parameters.vararg:
        bound[parameters.vararg] = tuple(map(_read, extra))
    elif extra:
        count = f"{len(positional)} positional arguments but {len(arguments)} were given"
        raise TypeError(f"{function}() takes {count}")
    if parameters.kwarg:
        bound[parameters.kwarg] = DictValue({name: _read(v) for name, v in unknown.items()})
    elif unknown:
        raise TypeError(f"{function}() got an unexpected keyword argument {next(iter(unknown))!r}")
    return bound


def _read(value: Any, _parameter: ast.arg | None = None) -> Any:
    return value() if isinstance(value, functools.partial) else value


def interpret(function: Any, arguments: Arguments, keywords: Keywords) -> Any:
    """The value that `function` returns for calls like this one, with its ops in the graph."""
    program = stage().host
    root = program.assume(HostValue("function", varies=True), function)
    positional = program.assume(HostValue("arguments", varies=True), arguments)
    named = program.assume(HostValue("keywords", varies=True), keywords)
    names = f"tuple(keywords) == {tuple(keywords)!a}" if keywords else "not keywords"
    program.require(f"len(arguments) == {len(arguments)} and {names}")
    return inline_helper(
        root,
        tuple(functools.partial(admit, positional.item(k)) for k in range(len(arguments))),
        {name: functools.partial(admit, named.item(name)) for name in keywords},
    )
