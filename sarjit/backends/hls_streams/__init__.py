"""Vitis HLS C++ for stateful classes and networks, through the `hls` dialect and its emitter."""

import functools
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sarjit.backends import internal_error, tools
from sarjit.backends.hardware import directory
from sarjit.backends.hardware.stream_ports import Interface
from sarjit.backends.hls import emitter, project
from sarjit.backends.hls.options import Options, Resources
from sarjit.backends.hls_streams import testbench
from sarjit.backends.hls_streams.top import Top, argument_name, print_top
from sarjit.lowering.stream.firing import Design

# The depth that co-simulation gives a memory port, unless the testbench's memory is larger.
LEAST_MEMORY_WORDS = 1024

_README = """\
# {top}

Emitted by sarjit. {style}

| port | direction | bits | items |
|---|---|---|---|
{ports}

An item's elements are in row-major order, the first in the lowest bits.

`make csim` runs the testbench with a C++ compiler, and compares its results with Python's in
`vectors/`. `make synth` and `make cosim` run `run_hls.tcl` in Vitis.
"""
_NO_VECTORS = "There are no vectors yet: run the Python on some input, and emit again.\n"
_FREE = "It is free-running (`ap_ctrl_none`), and its state lasts until a reset."
_BATCH = "Each start (`ap_ctrl_hs`) runs until END has drained every stage. State is kept."


class StreamHlsDesign:
    def __init__(
        self, folder: Path, files: Mapping[str, Any], interface: Interface, top: Top
    ) -> None:
        self.folder = folder
        self.source: str = files["design.cpp"]
        self._files, self._interface, self._top = files, interface, top

    @functools.cached_property
    def _built(self) -> tempfile.TemporaryDirectory[str]:
        # A copy, since the user's folder may hold another design by now.
        scratch = tempfile.TemporaryDirectory(prefix="sarjit-")
        project.build(directory.write(scratch.name, self._files), Path(scratch.name, "csim"))
        return scratch

    def csim(self, xs: Any = None, **arrays: Any) -> Any:
        """Compile the C++ and run it from reset. It takes and gives what `scan` or `run` does."""
        interface, top = self._interface, self._top
        arrays = interface.bind(xs, arrays)
        if top.is_batch and top.has_feedback:
            raise tools.ToolError(
                "C simulation runs the stages of a batch one after another, so it cannot run a "
                "network with feedback, such as a stage that reads a burst that it requested"
            )
        program = Path(self._built.name, "csim")
        with tempfile.TemporaryDirectory(prefix="sarjit-") as scratch:
            # Only Python can tell how much a network gives, and if it stays in its memory.
            for name, data in testbench.vectors(interface, arrays, not interface.is_method).items():
                Path(scratch, name).write_bytes(data)
            try:
                tools.run(program, ".", folder=Path(scratch))
            except tools.ToolError as error:
                if "is read while empty" not in str(error):
                    raise
                raise ValueError(
                    "the input stops in the middle of a batch: end it with END"
                ) from None
            return interface.unpack(Path(scratch), arrays)

    def synthesize(self) -> dict[str, float | None]:
        """Run Vitis, and give its estimates."""
        return project.synthesize(self.folder)

    def __repr__(self) -> str:
        return f"<HLS design {self._top.name} in {self.folder}>"


def emit(
    design: Design,
    folder: str | os.PathLike[str],
    *,
    part: str = Options.part,
    clock: float = Options.clock,
    lanes: Mapping[str, int] | None = None,
) -> StreamHlsDesign:
    # Nothing is fitted to a budget, so any part will do.
    options = Options(part, clock, budget=dict.fromkeys(Resources._fields, 0))
    interface = Interface(design, lanes)
    words = max(
        [LEAST_MEMORY_WORDS, *(len(design.example.get(name, ())) for name in interface.memories)]
    )
    top = print_top(interface, words)
    try:
        files = project.files(emitter.emit(top.ir), options)
    except RuntimeError as fault:
        raise internal_error(str(fault)) from None
    files["testbench.cpp"] = testbench.source(interface, top, words)
    files["include/stream_bench.h"] = testbench.HEADER.read_bytes()
    vectors = testbench.example_vectors(interface)
    files["README.md"] = _readme(interface, top) + _NO_VECTORS * (not vectors)
    root = directory.write(folder, files | {f"vectors/{n}": data for n, data in vectors.items()})
    return StreamHlsDesign(root, files, interface, top)


def _readme(interface: Interface, top: Top) -> str:
    rows = [
        f"| {', '.join(argument_name(port, lane) for lane in port.lanes)} | {port.channel.kind} "
        f"| {8 * port.lane_bytes} | {port.channel.dtype} {list(port.channel.shape) or ''} |"
        for port in (*interface.inputs, *interface.outputs)
    ]
    rows += [
        f"| {memory.name}_bus | AXI master | {8 * memory.dtype.itemsize} | {memory.dtype} |"
        for memory in interface.memories.values()
    ]
    style = _BATCH if top.is_batch else _FREE
    return _README.format(top=top.name, style=style, ports="\n".join(rows))
