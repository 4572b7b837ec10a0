"""Builds a design with Verilator, around the harness in harness.cpp, and runs it on arrays."""

import dataclasses
import functools
import tempfile
from pathlib import Path
from typing import Any

from sarjit import cache
from sarjit.backends.hardware.stream_ports import Interface
from sarjit.backends.tools import compiler
from sarjit.backends.verilog import tools
from sarjit.backends.verilog.top import Top
from sarjit.lowering.stream.firing import Channel

HARNESS = Path(__file__).with_name("harness.cpp")
# Most simulations are short, and optimising would take longer than running them.
CXX_FLAGS = ("-std=c++17", "-O0", "-w", "-pthread", "-DVL_TIME_CONTEXT")


@dataclasses.dataclass(frozen=True)
class Simulation:
    """`cycles` counts from the first input to the last transfer, both included."""

    outputs: Any
    cycles: int
    unread: dict[str, int]  # how many items the design left in each input


class Simulator:
    def __init__(self, verilog: str, interface: Interface, top: Top) -> None:
        self._interface = interface
        self._scratch = tempfile.TemporaryDirectory(prefix="sarjit-")
        folder = Path(self._scratch.name)
        (folder / "design.sv").write_text(verilog)
        (folder / "wiring.h").write_text(_wiring(interface, top))
        options = "--cc", "--prefix", "Vtop", "--Mdir", "model", "-Wno-fatal", "-Wno-lint"
        tools.run("verilator", *options, "design.sv", folder=folder)
        # As one unit, the sources parse Verilator's headers once.
        sources = sorted(folder.glob("model/*.cpp"))
        included = [argument for source in sources for argument in ("-include", source)]
        _compile_runtime(folder)
        _compile("-I.", "-Imodel", *included, HARNESS, "runtime.o", "-o", "simulate", folder=folder)
        self._program = str(folder / "simulate")

    def run(self, arrays: dict[str, Any], settings: tuple[float, ...]) -> Simulation:
        interface = self._interface
        with tempfile.TemporaryDirectory(prefix="sarjit-") as scratch:
            folder = Path(scratch)
            for name, data in interface.pack(arrays).items():
                (folder / f"{name}.in").write_bytes(data)
            printed = tools.run(self._program, *map(str, settings), folder=folder)
            outputs = interface.unpack(folder, arrays)
        cycles, *left = map(int, printed.split())
        names = [port.channel.name for port in interface.inputs for _ in port.lanes]
        return Simulation(outputs, cycles, dict(zip(names, left, strict=True)))


def _wiring(interface: Interface, top: Top) -> str:
    def streams(*channels: Channel | None) -> str:
        ports = [top.ports[channel] for channel in channels if channel]
        return ", ".join(f"STREAM({lane}, {p.lane_bytes})" for p in ports for lane in p.lanes)

    lines = [
        f"inputs = {{{streams(*(port.channel for port in interface.inputs))}}};",
        f"outputs = {{{streams(*(port.channel for port in interface.outputs))}}};",
        *(f'memories.push_back({{"{memory.name}"}});' for memory in interface.memories.values()),
    ]
    for port in interface.design.ports:
        memory = list(interface.memories).index(port.memory)
        lines.append(
            f"ports.push_back({{{memory}, {streams(port.requests, port.data, port.done)}}});"
        )
    return "\n".join([*lines, "start = &top.start, done = &top.done;" * top.has_start, ""])


@functools.cache
def _headers() -> Path:
    return Path(tools.run("verilator", "--getenv", "VERILATOR_ROOT").strip(), "include")


def _compile(*arguments: str | Path, folder: Path) -> None:
    headers = f"-I{_headers()}", f"-I{_headers() / 'vltstd'}"
    tools.run(*compiler(), *CXX_FLAGS, *headers, *arguments, folder=folder)


def _compile_runtime(folder: Path) -> None:
    """Verilator's own library takes longer to compile than most designs, so it is cached."""
    versions = tools.run("verilator", "--version"), tools.run(*compiler(), "--version")

    def build() -> bytes:
        sources = "-include", _headers() / "verilated.cpp", _headers() / "verilated_threads.cpp"
        _compile("-c", *sources, "-o", "runtime.o", folder=folder)
        return (folder / "runtime.o").read_bytes()

    contents = cache.fetch(cache.digest(versions, CXX_FLAGS), "verilator", build)
    (folder / "runtime.o").write_bytes(contents)
