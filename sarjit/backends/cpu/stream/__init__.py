"""Compiles a scan for the CPU: a method, for an object like this one, over items of one type."""

import dataclasses
import textwrap
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import Tensor
from sarjit.ast_frontend.scalars import FLOAT64
from sarjit.backends import internal_error
from sarjit.backends.cpu import CpuBackend, codegen, loader, thunk
from sarjit.backends.cpu.stream import binding, replay
from sarjit.backends.cpu.stream.choosing import write_scan
from sarjit.backends.cpu.stream.kernel import THREADS
from sarjit.backends.cpu.stream.launcher import Argument, launcher_ir, launcher_self
from sarjit.backends.cpu.stream.rows import by_kernel, suits_kernel
from sarjit.lowering.program import HOST_FILE
from sarjit.lowering.stream.assemble import assemble
from sarjit.lowering.stream.firing import Channel, Path
from sarjit.lowering.stream.forms import Form
from sarjit.lowering.stream.interpret import Interpreted, interpret
from sarjit.lowering.stream.leaves import Leaf
from sarjit.lowering.stream.support import host_names

# Gives the object file for some LLVM IR, from a cache or else by calling its second argument.
Fetch = Callable[[tuple[str, ...], Callable[[], bytes]], bytes]

# An array of up to this many integers is compiled in, and compared at each scan.
LARGEST_CONSTANT = 1024


@dataclasses.dataclass(frozen=True)
class Scan:
    """Each function gives None for what it was not compiled for."""

    # On a function, an instance and items. Only with `converted=True` may the state be unsettled.
    run: Callable[..., Any]
    bind: Callable[[Any], binding.Binding | None]  # a method, for `replayer`
    accepts: Callable[[Any], bool]  # whether the forms are those of this method and its instance
    forms: dict[Path, Form]  # that the state settles on
    output: Channel | None


def compile_scan(
    method: Any,
    source: Channel,
    varying: Collection[Path],
    fixes_globals: bool,
    fetch: Fetch,
    jit: Any,
) -> Scan:
    call = interpret(method, source, varying=varying, fixes_globals=fixes_globals)
    if suits_kernel(call, source):
        run = by_kernel(jit(method.__func__), source, call.output)
        return Scan(run, lambda *_: None, lambda *_: True, {}, call.output)

    def is_fixed(leaf: Leaf) -> bool:
        example = call.host.example(leaf.wire)
        is_table = isinstance(example, np.ndarray) and example.dtype.kind in "biu"
        is_settled = leaf.path not in varying and (fixes_globals or leaf.is_attribute)
        return is_table and is_settled and not leaf.is_state and example.size <= LARGEST_CONSTANT

    fixed = set(filter(is_fixed, call.leaves))
    assembled, level = assemble(call, method, fixed, loose=varying), CpuBackend().level
    pointers = {leaf: f"%leaf{k}" for k, leaf in enumerate(call.leaves)}
    homes = {part: (pointers[leaf], offset) for part, (leaf, offset) in assembled.homes.items()}
    passed = [*pointers.values(), THREADS]
    modules, finished, scratch_bytes, drops, period, fewest_threaded = write_scan(
        assembled.firing, assembled.builder, homes, passed, level.vector_bytes
    )
    stream = Argument(source.dtype, (None, *source.shape))
    result = (
        Argument(call.output.dtype, call.output.shape) if call.output else Argument(FLOAT64, None)
    )
    leaves = [_argument(call, leaf, leaf in fixed) for leaf in call.leaves]
    launcher = launcher_ir(stream, result, leaves, scratch_bytes, drops, period, fewest_threaded)
    code = _linked(fetch, level, *modules, launcher, finished=finished)
    namespace: dict[str, Any] = host_names() | {"kinds": call.kinds, "converted": False}
    launch = namespace["launch"] = loader.builtin(code, thunk.NAME, *launcher_self(result.dtype))
    exec(compile(_host_source(call), HOST_FILE, "exec"), namespace)
    look_up = namespace["look_up"]

    def bind(method: Any) -> binding.Binding | None:
        found = look_up(method.__func__, method.__self__)
        return binding.bind(launch, method, *found) if found else None

    def accepts(method: Any) -> bool:
        return look_up(method.__func__, method.__self__, converted=True) is not None

    return Scan(namespace["run"], bind, accepts, call.forms, call.output)


def replayer(bindings: list[binding.Binding | None], fetch: Fetch) -> Callable[[Any, Any], Any]:
    """A scan of a method whose binding is in its place in this list. Otherwise it gives None."""
    code = _linked(fetch, CpuBackend().level, *replay.replay_ir(len(bindings)))
    return loader.builtin(code, thunk.NAME, bindings)


def _linked(fetch: Fetch, level: Any, *modules: str, finished: Sequence[str] = ()) -> Any:
    def build() -> bytes:
        return codegen.emit_object(
            level, codegen.optimise_modules(level, *modules, finished=finished)
        )

    try:
        return loader.link(level, fetch((CpuBackend().identity, *modules, *finished), build))
    except RuntimeError as fault:
        raise internal_error(f"LLVM refused a scan: {fault}") from None


def _argument(call: Interpreted, leaf: Leaf, is_fixed: bool) -> Argument:
    type, example = leaf.node.type, call.host.example(leaf.wire)
    if not isinstance(type, Tensor):
        return Argument(type, None, leaf.is_state)
    return Argument(
        type.dtype, example.shape, leaf.is_state, example.tobytes() if is_fixed else None
    )


def _host_source(call: Interpreted) -> str:
    host = call.host
    wires = "".join(f", {host.name(leaf.wire)}" for leaf in call.leaves)
    found = binding.binding_source(call)
    numbers = sum(leaf.is_state and not isinstance(leaf.node.type, Tensor) for leaf in call.leaves)
    failures = "".join(f"lambda s: {text}, " for text in call.failures) or "None,"
    guarded = [
        *("try:", *(f"    {step}" for step in host.steps), "except Exception:", "    return"),
        f"s, fail = [None] * {numbers}, lambda k, *s: throw(({failures})[k - 1](s))",
    ]
    run = [f"results = launch(items, s, fail{wires})", "if results is None: return", *call.updates]
    functions = {
        "run(function, instance, items, converted=False)": [*run, "return results"],
        "look_up(function, instance, converted=False)": [
            f"return (s, fail), {found}" if found else "return ()"
        ],
    }
    lines = ["MISS = None", *host.prologue]
    for head, body in functions.items():
        lines += [f"def {head}:", textwrap.indent("\n".join([*guarded, *body]), "    ")]
    return "\n".join(lines)
