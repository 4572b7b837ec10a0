"""The Vitis HLS backend. docs/fpga.md is its manual."""

from sarjit.backends.hls.design import Design
from sarjit.backends.hls.kernels import emit_kernel
from sarjit.backends.hls.options import Options
from sarjit.backends.hls.simulation import DeadlockError, Simulation
from sarjit.backends.tools import ToolError
from sarjit.examples import ArraySpec

__all__ = [
    "ArraySpec",
    "DeadlockError",
    "Design",
    "Options",
    "Simulation",
    "ToolError",
    "emit_kernel",
]
