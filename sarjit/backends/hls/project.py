"""The files around emitted C++, and the tools that build it: a C++ compiler, or Vitis."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

from sarjit.backends import native
from sarjit.backends.hls import tables
from sarjit.backends.hls.emitter import Emitted
from sarjit.backends.hls.options import Options
from sarjit.backends.tools import COMPILERS, ToolError, compiler, run
from sarjit.typing import Array

# Vitis fuses no multiply with an add, so C simulation must not either.
FLAGS = "-std=c++14 -ffp-contract=off -Wall -Wextra -Wno-unknown-pragmas -Iinclude"
SOURCES = "design.cpp testbench.cpp"
VITIS_PROJECT = "sarjit_vitis"

MAKEFILE = f"""\
# `make csim` needs only a C++ compiler. HLS_INCLUDE may name the folder of AMD's own headers.
ifeq ($(origin CXX),default)
CXX := $(firstword $(foreach c,{" ".join(COMPILERS)},$(if $(shell command -v $c;),$c)) c++)
endif
CXXFLAGS ?= -O1
HLS_INCLUDE ?= include/standin
VITIS ?= vitis-run --mode hls --tcl

.PHONY: csim synth cosim

csim: design_csim
\t./design_csim

design_csim: {SOURCES} design.h tables.h $(wildcard include/*.h)
\t$(CXX) {FLAGS} -I"$(HLS_INCLUDE)" $(CXXFLAGS) {SOURCES} -o $@

synth cosim:
\tSARJIT_STEP=$@ $(VITIS) run_hls.tcl
"""

TCL = """\
# Run in this folder. SARJIT_STEP is csim, synth (the default) or cosim.
set step [expr {{[info exists ::env(SARJIT_STEP)] ? $::env(SARJIT_STEP) : "synth"}}]
set flags "-std=c++14 -Iinclude"

open_project -reset {project}
set_top {top}
add_files design.cpp -cflags $flags
add_files -tb testbench.cpp -cflags $flags
if {{[file isdirectory vectors]}} {{ add_files -tb vectors }}
open_solution -reset solution -flow_target vivado
set_part {{{part}}}
create_clock -period {period:.4f}
config_interface -m_axi_addr64

if {{$step eq "csim"}} {{ csim_design }} else {{ csynth_design }}
if {{$step eq "cosim"}} {{ cosim_design }}
exit
"""

HEADER = """\
// The top function of a design that sarjit emitted. README.md describes its ports.
#pragma once

#include <hls_stream.h>

#include "scalars.h"

{signature};
"""

SOURCE = """\
// Emitted by sarjit. Each function names the Python that it comes from.
#include "design.h"

// RAMs up to the first depth are made of look-up tables, and from the second of UltraRAM.
#define SAR_DEEPEST_LUTRAM {deepest_lutram}
#define SAR_URAM_DEPTH {uram_depth}

#include "fft.h"
#include "tables.h"
"""


def files(
    emitted: Emitted, options: Options, roms: Mapping[str, Array] | None = None
) -> dict[str, str | bytes]:
    """All that a design's folder needs but testbench.cpp, its vectors and its documents."""
    netlist, headers = emitted.netlist, native.path("include")
    named = (op.attributes.get("table") for op in netlist.ops("hls.leaf"))
    contents = {name: tables.contents(name) for name in dict.fromkeys(named) if name}
    period = 1e9 / options.clock
    return {
        "design.h": HEADER.format(signature=emitted.signature),
        "design.cpp": SOURCE.format(**netlist.limits) + emitted.source,
        "tables.h": tables.header({**contents, **(roms or {})}),
        "Makefile": MAKEFILE,
        "run_hls.tcl": TCL.format(
            project=VITIS_PROJECT, top=netlist.name, part=options.full_part, period=period
        ),
        **{
            f"include/{h.relative_to(headers)}": h.read_bytes()
            for h in sorted(headers.rglob("*.h"))
        },
    }


def build(folder: Path, executable: Path, *flags: str) -> Path:
    """Compile a design and its testbench as its Makefile does, with the same CXX and CXXFLAGS."""
    own = shlex.split(os.environ.get("CXXFLAGS", "-O1"))
    command = [*compiler(), *FLAGS.split(), *own, "-Iinclude/standin", *flags, *SOURCES.split()]
    run(*command, "-o", executable.absolute(), folder=folder)
    return executable


def synthesize(folder: Path) -> dict[str, float | None]:
    """Vitis's estimates. None stands for a latency that it could not bound."""
    commands = ["vitis-run", "--mode", "hls", "--tcl"], ["vitis_hls", "-f"]
    command = next((command for command in commands if shutil.which(command[0])), None)
    if not command:
        raise ToolError("synthesis needs Vitis HLS, and neither vitis-run nor vitis_hls is on PATH")
    run(*command, "run_hls.tcl", folder=folder, SARJIT_STEP="synth")
    report = ElementTree.parse(folder / VITIS_PROJECT / "solution/syn/report/csynth.xml")

    def figure(path: str, scale: float = 1) -> float | None:
        try:
            return float(report.findtext(path, "")) * scale
        except ValueError:
            return None

    return {
        "cycles": figure("PerformanceEstimates/SummaryOfOverallLatency/Worst-caseLatency"),
        "period_ns": figure("PerformanceEstimates/SummaryOfTimingAnalysis/EstimatedClockPeriod"),
        "bram36": figure("AreaEstimates/Resources/BRAM_18K", 0.5),
        **{k.lower(): figure(f"AreaEstimates/Resources/{k}") for k in ("URAM", "DSP", "LUT", "FF")},
    }
