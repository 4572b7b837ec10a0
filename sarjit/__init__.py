"""A just-in-time compiler for synthetic-aperture radar processing written in NumPy."""

import importlib
from typing import TYPE_CHECKING

from sarjit.ast_frontend.errors import CompileError
from sarjit.backends import InternalError
from sarjit.backends.memory import release_memory
from sarjit.dispatcher import Kernel, jit
from sarjit.signal import (
    amplitude_to_db,
    db_to_amplitude,
    db_to_power,
    dechirp,
    gather2d,
    interp1d,
    matched_filter,
    median_filter,
    multilook,
    power_to_db,
    rank_filter,
    stolt_interp,
    taylor,
)

__all__ = [
    "END",
    "CompileError",
    "Deadlock",
    "Fifo",
    "Input",
    "InternalError",
    "Kernel",
    "Memory",
    "Network",
    "Output",
    "amplitude_to_db",
    "db_to_amplitude",
    "db_to_power",
    "dechirp",
    "gather2d",
    "interp1d",
    "jit",
    "jitclass",
    "matched_filter",
    "median_filter",
    "multilook",
    "power_to_db",
    "rank_filter",
    "release_memory",
    "scan",
    "stolt_interp",
    "taylor",
]
__version__ = "0.1.0"

if TYPE_CHECKING:
    from sarjit.stateful import END, Deadlock, Fifo, Input, Memory, Network, Output, jitclass, scan
else:

    def __getattr__(name):
        """The names for streams come at their first use: they are a quarter of the import time."""
        if name not in (*__all__, "stateful"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
        streams = importlib.import_module("sarjit.stateful")
        globals().update({public: getattr(streams, public) for public in {*__all__} - {*globals()}})
        # While a module has this function, Python looks up each of its attributes the slow way.
        globals().pop("__getattr__", None)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
