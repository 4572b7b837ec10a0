from sarjit.lowering.stream.firing import END
from sarjit.stateful.classes import Emitting, design_of, jitclass
from sarjit.stateful.networks import Deadlock, Network
from sarjit.stateful.ports import Fifo, Input, Memory, Output
from sarjit.stateful.scans import scan, scan_python

__all__ = [
    "END",
    "Deadlock",
    "Emitting",
    "Fifo",
    "Input",
    "Memory",
    "Network",
    "Output",
    "design_of",
    "jitclass",
    "scan",
    "scan_python",
]
