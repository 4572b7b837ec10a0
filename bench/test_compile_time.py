"""How the time to compile grows with the length of a program."""

import os
import runpy
import time

import numpy as np
import pytest

import sarjit
from bench.long_programs import STEPS, long_program
from sarjit import lowering
from sarjit.backends.cpu import CpuBackend

CHAINS = ["chirp_scaling", "range_doppler", "omega_k", "range_doppler_in_loops"]
# These are also compiled for arrays that are large enough for threads.
THREADED = ["ffts", "row_ffts", "stencils", "reductions", "array_ifs", "body_of_rows"]


@pytest.mark.parametrize("name", CHAINS)
def test_ten_times_a_workload(name, workload, note, tmp_path):
    stripmap = workload("stripmap")
    radar = stripmap.Radar(5.3e9, 32e6, 1257.0, -0.72e12, 4e-6, 988e3, 7062.0, -690.0)
    arguments = np.ones((1024, 1024), np.complex64), radar._asdict() if "loops" in name else radar
    seconds = {}
    for repeats in 1, 1, 10:  # the first also loads the compiler
        script = tmp_path / f"repeated_{repeats}.py"
        # Each repeat has parameters of its own, or they would share their set-up code.
        calls = "".join(f"    x = chain(x, ps[{k}])\n" for k in range(repeats))
        script.write_text(f"def repeated(x, ps):\n{calls}    return x\n")
        repeated = runpy.run_path(script, {"chain": getattr(stripmap, name)})["repeated"]
        kernel = sarjit.jit(repeated, cache=False)
        times = []
        for _ in "first", "second":
            start = time.perf_counter()
            kernel(arguments[0], (arguments[1],) * repeats)
            times.append(time.perf_counter() - start)
        seconds[repeats] = times[0] - times[1]
    note(f"{name}: compiles in {seconds[1]:.2f} s, and ten in a row in {seconds[10]:.2f} s")
    assert seconds[10] < 20 * seconds[1]


@pytest.mark.parametrize(
    ("kind", "side"), [*((kind, 48) for kind in STEPS), *((kind, 1024) for kind in THREADED)]
)
def test_ten_times_the_statements(kind, side, note, tmp_path):
    _, short, long = (compile_seconds(*long_program(kind, n, side, tmp_path)) for n in (1, 20, 200))
    note(f"{kind} at {side}: 20 steps compile in {short:.2f} s, and 200 in {long:.2f} s")
    assert long < 20 * short


def compile_seconds(function, arguments):
    """Processor time, with that of sar-opt."""
    start = sum(os.times()[:4])
    CpuBackend().compile(lowering.lower(function, arguments))
    return sum(os.times()[:4]) - start
