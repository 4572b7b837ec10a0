"""`jitclass`, and the hardware that it makes of a method."""

import contextlib
import importlib
import inspect
import os
import types
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.source import remember
from sarjit.backends import COMPILING
from sarjit.backends.hardware.stream_names import wrap_message
from sarjit.lowering.stream import tree
from sarjit.lowering.stream.firing import Channel, Design, Firing, Value
from sarjit.lowering.stream.ranges import lies_in
from sarjit.stateful import settling
from sarjit.stateful.scans import (
    EXAMPLE_ITEMS,
    HISTORIES,
    as_stream,
    require_bound,
    scan_python,
    source_of,
)

if TYPE_CHECKING:
    from sarjit.backends.hls_streams import StreamHlsDesign
    from sarjit.backends.verilog import VerilogDesign

T = TypeVar("T", bound=type)
Folder = str | os.PathLike[str]


def jitclass(kind: T, /) -> T:
    """Make a class's attributes the state of a stream, and give it `emit_hls` and `emit_verilog`.

    It stays the same class. A method that is called from Python runs as Python.
    """
    if not isinstance(kind, type):
        raise TypeError(f"jitclass takes a class, not a {type(kind).__name__}")
    for member in vars(kind).values():
        if isinstance(member, types.FunctionType):
            remember(member)
    setattr(kind, tree.CLASS_MARKER, True)
    for function in (Emitting.emit_hls, Emitting.emit_verilog):
        if not hasattr(kind, function.__name__):
            setattr(kind, function.__name__, function)
    return kind


class Emitting:
    """What `jitclass` adds. Editors and type checkers see it in a class that derives from this."""

    __slots__ = ()

    def emit_hls(
        self, folder: Folder, method: Any = None, items: Any = None, **options: Any
    ) -> "StreamHlsDesign":
        """Write a Vitis HLS project for a method on such items: by default, the last scan's."""
        emitted: StreamHlsDesign = emit(
            "hls_streams", _design(self, method, items), folder, **options
        )
        return emitted

    def emit_verilog(
        self, folder: Folder, method: Any = None, items: Any = None, **options: Any
    ) -> "VerilogDesign":
        """Write SystemVerilog for a method on such items: by default, the last scan's."""
        emitted: VerilogDesign = emit("verilog", _design(self, method, items), folder, **options)
        return emitted


def emit(backend: str, design: Design, folder: Folder, /, **options: Any) -> Any:
    emitted = importlib.import_module(f"sarjit.backends.{backend}").emit(design, folder, **options)
    if sudden := [test for test in design.wraps if not _is_gradual(test)]:
        warnings.warn(wrap_message(sudden), RuntimeWarning, stacklevel=3)
    return emitted


def _is_gradual(test: Value) -> bool:
    """Whether it is of a count or a total, which takes billions of calls to outgrow 64 bits."""
    is_sum = test.name == "sar.fits" and test.detail in ("arith.addi", "arith.subi")
    return is_sum and any(lies_in(each.bounds, (-(1 << 32), 1 << 32)) for each in test.operands)


def _design(instance: Any, method: Any, items: Any) -> Design:
    history = HISTORIES.get(id(instance))
    items = history.example if history and items is None else items
    method = method or (history.function if history else "step")
    if items is None:
        raise ValueError(
            "the type of the items is not known: scan first, if only over an empty array, "
            "or pass method= and items="
        )
    method = getattr(instance, method) if isinstance(method, str) else method
    return design_of(
        method if inspect.ismethod(method) else types.MethodType(method, instance), items
    )


def design_of(method: Any, items: Any) -> Design:
    """One stage from "x" to "y". It resets to the state before the object's first scan."""
    require_bound(method)
    stream, function = as_stream(items)[:EXAMPLE_ITEMS], method.__func__
    source = source_of(stream)
    history = HISTORIES.get(id(method.__self__))
    initial, firing, forms = at_reset(
        method.__self__,
        method.__self__ if history is None or history.first is None else history.first,
        lambda instance: lower(types.MethodType(function, instance), source),
    )
    reset = tree.clone(method.__self__, initial)
    settling.require_harmless(types.MethodType(function, reset), forms, stream)

    def reference(x: Any) -> dict[str, Any]:
        results = scan_python(types.MethodType(function, tree.clone(reset)), x)
        # From a list, an integer that is too large raises, and does not wrap.
        exact = {"i": results.tolist()}
        channels = [write.channel for write in firing.writes]
        return {
            c.name: np.array(exact.get(c.dtype.kind, results), c.dtype).reshape(-1, *c.shape)
            for c in channels
        }

    channels = [source, *(write.channel for write in firing.writes)]
    example = {"x": stream} if len(stream) else {}
    return Design(firing.name, {firing.name: firing}, channels, [], reference, example)


def lower(
    method: Any, source: Channel | None, ports: dict[int, Channel] | None = None
) -> tuple[Firing, settling.Forms]:
    """The firing for hardware, and the forms of the state."""
    with COMPILING:
        from sarjit.lowering.stream.assemble import assemble, for_hardware
        from sarjit.lowering.stream.interpret import interpret

        def lowered(keeps_first: bool) -> tuple[Firing, settling.Forms]:
            call = interpret(method, source, ports=ports, keeps_first=keeps_first)
            return for_hardware(assemble(call, method, set(call.leaves)), call.failures), call.forms

        # An array, for one, cannot be made of numbers whose types data decides.
        with contextlib.suppress(CompileError):
            return lowered(keeps_first=True)
        return lowered(keeps_first=False)


def at_reset(
    now: Any, first: Any, lowered: Callable[[Any], tuple[Any, settling.Forms]]
) -> tuple[Any, Any, settling.Forms]:
    """The state of `first`, by path, and what `now` is lowered to with that state in it."""
    result, state = lowered(first)
    initial = {path: tree.clone(tree.part_at(first, path)) for path in state}
    reset = tree.clone(now, initial)
    is_same = tree.contents(reset) == tree.contents(first)
    return initial, *((result, state) if is_same else lowered(reset))
