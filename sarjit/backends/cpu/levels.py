"""The instruction-set levels that kernels and the runtime are compiled for."""

import functools
import os
from typing import NamedTuple

import llvmlite.binding as llvm


class Level(NamedTuple):
    name: str  # in SARJIT_ISA, and at the end of the runtime's symbols
    vector_bytes: int
    cpu: str  # LLVM's name
    requires: str  # the features of that CPU


_V3 = "avx avx2 bmi bmi2 f16c fma lzcnt movbe xsave"
LEVELS = (
    # What NumPy itself requires. Below it, no instruction rounds a vector.
    Level("portable", 16, "x86-64-v2", ""),
    Level("avx2", 32, "x86-64-v3", _V3),
    Level("avx512", 64, "x86-64-v4", f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"),
)


@functools.cache
def host_levels() -> tuple[Level, ...]:
    """The levels that this CPU has, from the lowest."""
    features = llvm.get_host_cpu_features()
    return tuple(level for level in LEVELS if all(map(features.get, level.requires.split())))


def chosen_level() -> Level:
    """The best level of this CPU that is not above SARJIT_ISA."""
    names = [level.name for level in LEVELS]
    ceiling = os.environ.get("SARJIT_ISA") or names[-1]
    if ceiling not in names:
        raise ValueError(f"SARJIT_ISA must be one of {', '.join(names)}, not {ceiling!r}")
    return host_levels()[: names.index(ceiling) + 1][-1]
