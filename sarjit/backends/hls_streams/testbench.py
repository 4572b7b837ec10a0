"""The C++ testbench of a stateful design, and the files that it reads and writes."""

import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import DType
from sarjit.backends.hardware.stream_ports import PATIENCE, Interface, Port
from sarjit.backends.hls.netlist import cpp_type
from sarjit.backends.hls_streams.stage import carried_dtype
from sarjit.backends.hls_streams.top import Top, argument_name, word_of

HEADER = Path(__file__).with_name("stream_bench.h")

_MAIN = """\
// Runs the design on the vectors, and compares its results with those of the Python class.
#include "design.h"
#include "stream_bench.h"

int main(int argc, char **argv) {
  sar::StreamBench bench(argc, argv);
$before
  auto waiting = [&]() -> size_t { return $waiting; };
$loop
    $call;
  }
$after
  return bench.finish();
}
"""
_BATCHES = """\
  // Each call is one start, which runs until END.
  for (size_t before = -1; waiting() < before && ($runs);) {
    before = waiting();"""
_CYCLES = """\
  // Each call is one cycle of the free-running design.
  for (size_t patience = $patience * ($patience + waiting()); patience-- && ($runs);) {"""


def _element(dtype: DType) -> str:
    return cpp_type(carried_dtype(dtype))


def _stream(port: Port) -> str:
    dtype, count = word_of(port)
    return f"hls::stream<{cpp_type(dtype, count if count > 1 else None)}>"


def source(interface: Interface, top: Top, memory_words: int) -> str:
    before, after, streams, sizes, short = [], [], [], [], []
    for port in (*interface.inputs, *interface.outputs):
        for lane in port.lanes:
            streams.append(name := argument_name(port, lane))
            before.append(f'{_stream(port)} {name}("{name}");')
            if port.channel.kind == "input":
                before.append(f'bench.feed({name}, "{lane}");')
                sizes.append(f"{name}.size()")
                continue
            after.append(f'bench.collect<{_element(port.channel.dtype)}>({name}, "{lane}");')
            if not top.is_batch:
                before.append(f'const size_t {name}_count = bench.awaited({name}, "{lane}");')
                short.append(f"{name}.size() < {name}_count")
    for memory in interface.memories.values():
        name = f"{memory.name}_words"
        before.append(f'auto {name} = bench.read<{_element(memory.dtype)}>("{memory.name}.in");')
        before.append(f"{name}.reserve({memory_words}); // co-simulation copies the port's depth")
        after.append(f'bench.check({name}, "{memory.name}");')
    pointers = (f"{interface.memories[p.memory].name}_words.data()" for p in interface.design.ports)
    return string.Template(
        _MAIN.replace("$loop", _BATCHES if top.is_batch else _CYCLES)
    ).substitute(
        before="\n".join(f"  {line}" for line in before),
        waiting=" + ".join(sizes) or "0",
        runs=" || ".join(["waiting()", *short]) if sizes or not top.is_batch else "true",
        patience=PATIENCE,
        call=f"{top.name}({', '.join([*streams, *pointers])})",
        after="\n".join(f"  {line}" for line in after),
    )


def vectors(interface: Interface, arrays: Mapping[str, Any], expects: bool) -> dict[str, bytes]:
    """The files for these inputs. With `expects`, they hold the results of the Python too."""
    files = {f"{name}.in": data for name, data in interface.pack(arrays).items()}
    if not expects:
        return files | {f"{lane}.expected": b"" for p in interface.outputs for lane in p.lanes}
    packed = interface.pack(interface.expected(arrays))
    return files | {f"{name}.expected": data for name, data in packed.items()}


def example_vectors(interface: Interface) -> dict[str, bytes]:
    """For what the design last ran on. A method that has run on nothing gets small numbers."""
    arrays = interface.design.example
    if not arrays and interface.is_method:
        channel = interface.inputs[0].channel
        noise = np.random.default_rng(0).integers(0, 128, (64, *channel.shape))
        arrays = {channel.name: noise.astype(channel.dtype)}
    try:
        return vectors(interface, arrays, expects=True) if arrays else {}
    except Exception:  # the class refuses those items, which is no fault of its hardware
        return {}
