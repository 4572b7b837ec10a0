"""An emitted design, and the ways to run it."""

import contextlib
import dataclasses
import json
import os
import struct
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.backends import tools
from sarjit.backends.hls import interface, messages, project, simulation, testbench
from sarjit.backends.hls.interface import Call, Parameter
from sarjit.backends.hls.model import Model
from sarjit.errors import InputError
from sarjit.examples import map_arrays
from sarjit.lowering.program import Program
from sarjit.typing import Array

# The most turns that `simulate` replays, at about a microsecond and 300 bytes each.
MOST_TURNS = 5e6


@dataclasses.dataclass(eq=False, repr=False)
class Design:
    directory: Path
    report: dict[str, Any]  # the contents of report.json, whose figures are modelled
    _function: Callable[..., Any]
    _program: Program
    _parameters: list[Parameter]
    _model: Model
    _builds: tempfile.TemporaryDirectory[str] | None = None

    def __repr__(self) -> str:
        resources = ", ".join(f"{n} {name}" for name, n in self.report["resources"].items())
        figures = f"{self.report['cycles']} cycles, {resources}"
        return f"<HLS design {self.report['top']} in {self.directory}: modelled {figures}>"

    def csim(self, /, *arguments: Any, **keywords: Any) -> Any:
        """What the kernel gives or raises for these arguments, from the emitted C++."""
        return self._run((arguments, keywords))[0]

    def simulate(
        self,
        /,
        *arguments: Any,
        stalls: float = 0.0,
        depths: Mapping[str, int] | None = None,
        seed: int = 0,
        **keywords: Any,
    ) -> simulation.Simulation:
        """Step through a run cycle by cycle, with bounded FIFOs, or raise `DeadlockError`.

        In each cycle, each process stalls with the probability `stalls`. `depths` replaces those of
        the FIFOs that it names.
        """
        model = self._model
        turns = sum(model.starts(r) * r.cycles * len(r.processes) for r in model.regions)
        if turns > MOST_TURNS:
            raise InputError(
                f"this is {turns:.1e} steps, over {MOST_TURNS:.0e}: emit a smaller size"
            )
        trace = self._run(map_arrays(np.array, (arguments, keywords)), "-DSAR_TRACE")[1]
        return simulation.replay(trace, model, stalls, depths or {}, seed)

    def synthesize(self) -> dict[str, float | None]:
        """Run Vitis HLS and read its estimates. This has not been tried with Vitis itself."""
        return project.synthesize(self.directory)

    def registers(self, /, *arguments: Any, **keywords: Any) -> dict[str, float]:
        """What to write to each AXI-Lite scalar for this call. An array may be an `ArraySpec`."""
        values = interface.launch_values(
            self._program, self._function, interface.blank((arguments, keywords))
        )
        self._check_constants(values)
        pairs = zip(self._parameters, values, strict=True)
        return {p.name: value for p, value in pairs if not p.spec and p.mode != "fixed"}

    def _check_constants(self, values: tuple[Any, ...]) -> None:
        for parameter, value in zip(self._parameters, values, strict=True):
            if parameter.value is not None and not np.array_equal(
                value, parameter.value, equal_nan=True
            ):
                what = parameter.source
                if what == "set_up":
                    what = " or ".join(dict(parameter.made_from)) or "a global or a table"
                raise InputError(f"{what} was fixed at emission, and this call has another value")

    def _executable(self, flags: tuple[str, ...]) -> Path:
        if (
            json.loads((self.directory / "report.json").read_bytes())["ports"]
            != self.report["ports"]
        ):
            raise InputError(f"{self.directory} now holds another design")
        self._builds = self._builds or tempfile.TemporaryDirectory(prefix="sarjit-csim-")
        sources = sorted([*self.directory.glob("*.cpp"), *self.directory.rglob("*.h")])
        tools = os.environ.get("CXX"), os.environ.get("CXXFLAGS")
        key = hash((flags, tools, *map(Path.read_bytes, sources)))
        executable = Path(self._builds.name, f"csim{key:x}")
        return (
            executable if executable.exists() else project.build(self.directory, executable, *flags)
        )

    def _run(self, call: Call, *flags: str) -> tuple[Any, bytes]:
        """The result, and the trace if the build keeps one."""
        trace, netlist = b"", self._model.netlist
        originals: list[tuple[Any, Array]] = []

        def plain(array: Any) -> Array:
            native = array.dtype.newbyteorder("=")
            originals.append((array, np.require(np.asarray(array), native, ["C", "A"])))
            # Guards compare every stride, even of an axis of length 1, and the flag for writing.
            view = np.ndarray(array.shape, native, originals[-1][1].reshape(-1))
            return view if view.flags.writeable else view.copy()

        def launch(callback: Any, *values: Any) -> tuple[int, int, int] | None:
            nonlocal trace
            self._check_constants(values)
            executable = self._executable(flags)
            with tempfile.TemporaryDirectory(prefix="sarjit-csim-") as name:
                folder = Path(name)
                for file, data in testbench.inputs(
                    self._parameters, netlist.layouts, values
                ).items():
                    (folder / file).write_bytes(data)
                tools.run(executable, ".", folder=folder)
                with contextlib.suppress(FileNotFoundError):
                    trace = (folder / "trace").read_bytes()
                status = struct.unpack("3q", (folder / "status.out").read_bytes())
                pairs = zip(self._parameters, values, strict=True)
                outputs = {p.name: v for p, v in pairs if p.direction != "in" and not status[0]}
                outputs |= {port.name: messages.blank(port) for port in messages.ports_of(netlist)}
                for port, array in outputs.items():
                    netlist.layouts[port].unpack((folder / f"{port}.out").read_bytes(), array)
                    _write_back(array, originals)
            messages.deliver(netlist, outputs, callback)
            return status if status[0] else None

        return interface.run_host(
            self._program, self._function, map_arrays(plain, call), launch
        ), trace


def _write_back(value: Array, originals: list[tuple[Any, Array]]) -> None:
    """Bring up to date an argument that had to be copied to be contiguous."""
    for original, copied in originals:
        if np.may_share_memory(copied, value) and not np.may_share_memory(copied, original):
            original[...] = copied
