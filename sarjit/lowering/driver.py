"""Runs the interpreter, and assembles what it recorded into a `Program`."""

import contextlib
import functools
import itertools
import textwrap
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

import sarjit.lowering.families  # noqa: F401 (fills the table of declarations)
from sarjit.ast_frontend.adoption import with_changes
from sarjit.ast_frontend.calls import dispatch
from sarjit.ast_frontend.errors import CompileError, Conflict
from sarjit.ast_frontend.expressions import located
from sarjit.ast_frontend.graph import Block, Node, Tensor
from sarjit.ast_frontend.host import HostProgram, HostValue
from sarjit.ast_frontend.inlining import interpret
from sarjit.ast_frontend.inputs import Input
from sarjit.ast_frontend.shapes import may_repeat
from sarjit.ast_frontend.source import definition
from sarjit.ast_frontend.stage import Lessons, PathEnds, Restart, Stage
from sarjit.lowering import FOR_HARDWARE, host_support
from sarjit.lowering.api import DECLARATIONS
from sarjit.lowering.attempts import until_learnt
from sarjit.lowering.overflow import drop_needless_checks
from sarjit.lowering.printer import print_function, prune
from sarjit.lowering.program import Kind, Program
from sarjit.lowering.results import Results


def build_program(
    function: Callable[..., Any],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    stops_at: str | None,
) -> Program:
    build = functools.partial(_learn_and_build, function, arguments, keywords, stops_at)
    try:
        program, stage = build(keeps_ints=False)
    except Conflict:
        with contextlib.suppress(CompileError):
            return build(keeps_ints=True)[0]
        raise
    # A Python int that may be an int16 need not wrap as one. Telling which it is keeps a loop from
    # becoming a sum, so floats, which would only round differently, take their common type.
    if stage.narrows_int:
        with contextlib.suppress(CompileError):
            exact, stage = build(keeps_ints=True)
            return exact if stage.types_show else program
    return program


def _learn_and_build(
    function: Any,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    stops_at: str | None,
    keeps_ints: bool,
) -> tuple[Program, Stage]:
    def new_stage(lessons: Lessons) -> Stage:
        stage = Stage(DECLARATIONS, HostProgram(vars(host_support)), lessons, dispatch)
        stage.keeps_types, stage.blended_kinds, stage.stops_at = keeps_ints, "iu", stops_at
        stage.returns_any_type = not FOR_HARDWARE.get()
        stage.rolls_solvers = not (FOR_HARDWARE.get() or lessons.unrolls_solvers)
        return stage

    return until_learnt(new_stage, lambda s: (_attempt(s, function, arguments, keywords), s))


def _attempt(
    stage: Stage, function: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> Program:
    source, node = definition(function)
    position = source.position(node, function.__code__.co_name, None)
    try:
        try:
            value, returns = interpret(function, arguments, keywords), True
        except PathEnds:
            value, returns = None, False
        stage.graph.position = position
        results = Results(with_changes(value) if returns else None)
    except Exception as error:
        raise located(error, position) from error.__cause__
    graph = stage.graph
    originals = {parameter.node for parameter in stage.parameters}
    mutated = [s for s in stage.inputs if returns and s.array.base.value not in originals]
    bases = list(dict.fromkeys(source.array.base for source in mutated))
    graph.add("func.return", [*results.tensors, *(base.version for base in bases)])

    drop_needless_checks(stage)
    body = Block(None)
    body.ops = graph.constants.ops + graph.body.ops
    buffers = {source.buffer.key for source in mutated}
    used: set[Node] = {p.node for p in stage.parameters if p.host.key in buffers}
    prune(body, used)
    stage.parameters = [parameter for parameter in stage.parameters if parameter.node in used]
    _guard_stores(stage, mutated)
    places = {parameter.host.key: k for k, parameter in enumerate(stage.parameters)}
    written = [
        places[next(s for s in mutated if s.array.base is base).buffer.key] for base in bases
    ]
    kinds = [_kind(node) for node in (*(p.node for p in stage.parameters), *results.tensors)]
    return Program(
        mlir=print_function(body, stage.parameters, [*(None for _ in results.tensors), *written]),
        parameters=tuple(kinds),
        host=_host_source(stage, results, mutated),
        signature=_signature(arguments, keywords),
        makes_tables=any(_kind(p.node) == "array" and _is_set_up(p.host) for p in stage.parameters),
    )


def _is_set_up(host: HostValue) -> bool:
    """Whether a library function computes it from an argument."""
    is_call = host.template.startswith("resolve(")
    return host.from_argument and (is_call or any(map(_is_set_up, host.operands)))


def _kind(node: Node) -> Kind:
    return "array" if isinstance(node.type, Tensor) else "f64" if node.type.kind == "f" else "i64"


def _guard_stores(stage: Stage, mutated: list[Input]) -> None:
    """An array that is stored to must be writable, and overlap only what shares its base."""
    program = stage.host
    passed = {parameter.host.key for parameter in stage.parameters}
    for target in mutated:
        if not target.array.readonly:
            program.require("{}.flags.writeable", target.host)
        example = program.example(target.host)
        if may_repeat(example.shape, example.strides) and not target.array.base.has_repeats:
            _learn_overlap(stage.lessons, [target.host])
        for other in stage.inputs:
            if other.array.base is not target.array.base and other.buffer.key in passed:
                if np.may_share_memory(example, program.example(other.host)):
                    _learn_overlap(stage.lessons, [target.host, other.host])
                pair = sorted((target.host, other.host), key=program.name)
                program.require("not may_share_memory({}, {})", *pair)


def _learn_overlap(lessons: Lessons, members: list[HostValue]) -> None:
    keys = {member.key for member in members}
    touched = [group for group in lessons.overlaps if any(m.key in keys for m in group)]
    merged = {member.key: member for member in itertools.chain(*touched, members)}
    lessons.overlaps = [group for group in lessons.overlaps if group not in touched]
    lessons.overlaps.append(list(merged.values()))
    raise Restart


def _host_source(stage: Stage, results: Results, mutated: list[Input]) -> str:
    program = stage.host
    parameters = [program.name(parameter.host) for parameter in stage.parameters]
    arrays = [program.name(source.host) for source in stage.inputs]
    launch = ["dynamic = {}"] * results.has_dynamic + results.allocations(arrays)
    if stage.callbacks:
        launch += ["readings = {}"] * any("readings" in action for action in stage.callbacks)
        launch.append(f"callback = callback_of({_lambdas(stage.callbacks)})")
    buffers = [f"r{k}" for k in range(len(results.tensors))]
    passed = ["callback" if stage.callbacks else "None", *parameters, *buffers]
    failures = _lambdas([failure.text for failure in stage.failures])
    launch += [
        f"status = launch({', '.join(passed)})",
        "if status is not None:",
        f"    raise failure(status, ({failures}))",
        *(f"{program.name(s.host)}[...] = {program.name(s.buffer)}" for s in mutated if s.is_copy),
        *results.numbers,
        f"return {results.expression}",
    ]
    guarded = [
        "try:",
        *(f"    {step}" for step in program.steps),
        "except Exception:",
        "    return MISS",
    ]
    lines = [*program.prologue, "def call(function, arguments, keywords, out):"]
    return "\n".join([*lines, textwrap.indent("\n".join([*guarded, *launch]), "    "), ""])


def _lambdas(expressions: list[str]) -> str:
    return "".join(f"\n        lambda s: {expression}," for expression in expressions)


def _signature(arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> str:
    described = [*map(_describe, arguments), *(f"{k}={_describe(v)}" for k, v in keywords.items())]
    return f"({', '.join(described)})"


def _describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        flags = value.flags
        layout = "" if flags.c_contiguous else " F" if flags.f_contiguous else " strided"
        return f"{value.dtype}[{', '.join(map(str, value.shape))}]{layout}"
    if value is None or isinstance(value, str):
        return repr(value)
    is_short_tuple = type(value) is tuple and len(value) <= 8
    return _signature(value, {}) if is_short_tuple else type(value).__name__
