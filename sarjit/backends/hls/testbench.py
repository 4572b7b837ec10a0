"""A testbench that takes each port from a file, and Python's results as its vectors."""

import functools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from sarjit.backends.hls import messages
from sarjit.backends.hls.interface import Call, Parameter, blank, run_host
from sarjit.backends.hls.netlist import Layout, Netlist, cpp_type
from sarjit.errors import InputError
from sarjit.examples import map_arrays
from sarjit.lowering.program import Program
from sarjit.typing import Array

SOURCE = """\
// With no arguments, runs the design on vectors/ and compares it with Python's results.
// With a folder, runs it on the files there and writes its outputs beside them.
#include "design.h"
#include "testbench.h"

int main(int argc, char **argv) {{
  sar::Testbench bench(argc, argv);
{before}
  {top}({arguments});

{after}
  return bench.finish(status);
}}
"""


def source(netlist: Netlist) -> str:
    before, arguments, after = [], [], []
    for port in netlist.ports.values():
        name, mode, kind, fields = port
        direction, count = fields.get("direction", ""), netlist.words(port)
        arguments.append(
            f"{name}_stream" if mode == "axis" else f"*{name}" if kind.kind == "scalar" else name
        )
        item = cpp_type(kind.dtype, kind.lanes if mode == "axis" or len(kind.shape) > 1 else None)
        file = f'"{name}"' if direction.startswith("in") else "nullptr"
        before.append(f"auto *{name} = bench.load<{item}>({file}, {count});")
        if mode == "axis":
            before.append(f'hls::stream<{item}> {name}_stream("{name}");')
            each = f"for (int64_t word = 0; word < {count}; ++word)"
            if direction == "in":
                before.append(f"{each} {name}_stream.write({name}[word]);")
            else:
                after.append(
                    f"{each} {name}[word] = status[0] ? {item}{{}} : {name}_stream.read();"
                )
        if direction.endswith("out"):
            after.append(f'bench.check("{name}", {name}, {count});')
    before_text, after_text = (
        "".join(f"  {line}\n" for line in lines) for lines in (before, after)
    )
    return SOURCE.format(
        before=before_text, top=netlist.name, arguments=", ".join(arguments), after=after_text
    )


def inputs(
    parameters: Sequence[Parameter], layouts: Mapping[str, Layout], values: Sequence[Any]
) -> dict[str, bytes]:
    """The files that a testbench reads, for these values of the parameters."""
    return {
        f"{p.name}.bin": (layouts[p.name].pack(value) if p.spec else np.array(value)).tobytes()
        for p, value in zip(parameters, values, strict=True)
        if p.direction != "out" and p.mode not in ("fixed", "rom")
    }


def _leaves(value: Any) -> Iterator[Any]:
    """The arrays and numbers in a result, in an order that depends only on its structure."""
    if isinstance(value, np.ndarray | np.generic | int | float | complex):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif not callable(value):
        yield from _leaves(getattr(value, "__dict__", ()))


def _arrays(call: Call) -> list[Array]:
    found: list[Array] = []
    map_arrays(lambda array: found.append(array), call)
    return found


def _corner(array: Any, shape: tuple[int, ...]) -> Any:
    return array[(*map(slice, shape), ...)]


class _Rehearsal:
    """A run of the host program alone, whose result is views of the design's outputs."""

    def __init__(
        self,
        program: Program,
        function: Callable[..., Any],
        call: Call,
        parameters: Sequence[Parameter],
        netlist: Netlist,
        marked: str = "",
    ) -> None:
        self.call = blank(call)
        for ours, given in zip(_arrays(self.call), _arrays(call), strict=True):
            ours[...] = given
        self.values: tuple[Any, ...] = ()
        ports = messages.ports_of(netlist)
        self.outputs = {port.name: messages.blank(port) for port in ports}
        sent = messages.purposes(program)["results"]
        arrays = [p for p in ports if "slot" in p.fields and p.fields["callback"] in sent]
        pending = iter(arrays)

        def launch(callback: Any, *values: Any) -> None:
            self.values = values
            for parameter, value in zip(parameters, values, strict=True):
                if parameter.direction == "out":
                    value[...] = parameter.name == marked
                    self.outputs[parameter.name] = value
            for port in arrays:
                callback(port.fields["callback"], 0)

        def received(*_: Any) -> Array:
            return self.outputs[next(pending).name]

        self.shown = list(
            _leaves(run_host(program, function, self.call, launch, received=received))
        )


def vectors(
    program: Program,
    function: Callable[..., Any],
    call: Call,
    parameters: Sequence[Parameter],
    netlist: Netlist,
) -> dict[str, bytes]:
    """The inputs, what Python makes of them, and which elements of each output that decides."""
    rehearse = functools.partial(_Rehearsal, program, function, call, parameters, netlist)
    host, layouts = rehearse(), netlist.layouts
    files = inputs(parameters, layouts, host.values)
    python = map_arrays(np.array, call)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        results = list(_leaves(function(*python[0], **python[1])))
    if len(results) != len(host.shown):
        raise InputError("vectors need arrays as results, not a list whose length varies")
    pairs = list(zip(host.shown, results, strict=True))
    for ours, changed in zip(_arrays(host.call), _arrays(python), strict=True):
        ours[...] = changed

    def expect(name: str, values: Array, decided: Any) -> None:
        files[f"{name}.expected"] = layouts[name].pack(values).tobytes()
        files[f"{name}.decided"] = layouts[name].pack(np.full(values.shape, decided)).tobytes()

    for parameter, value in zip(parameters, host.values, strict=True):
        if parameter.direction == "inout":
            expect(parameter.name, value, True)
    for name, output in host.outputs.items():
        # An output of varying size holds its result in a corner.
        views = [
            (_corner(view, np.shape(result)), result)
            for view, result in pairs
            if isinstance(view, np.ndarray) and np.may_share_memory(view, output)
        ]
        if not views and not output.ndim:
            # A scalar is a copy, so it is found by what changes it.
            changes = zip(pairs, rehearse(name).shown, strict=True)
            views = [(output, r) for (v, r), m in changes if not np.ndim(v) and abs(m) > abs(v)]
        for view, _ in views:
            view[...] = 1
        decided = output != 0
        for view, result in views:
            view[...] = result
        expect(name, output, decided)
    return {f"vectors/{name}": data for name, data in files.items()}
