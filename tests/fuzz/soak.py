"""Compares random programs with NumPy, one seed after another, and prints those that differ."""

import argparse
import faulthandler
import itertools
import multiprocessing
import os
import random
import resource
import runpy
import signal
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import sarjit
from sarjit.backends.cpu.levels import host_levels
from tests.fuzz.exact_programs import ExactProgram
from tests.fuzz.sweep_programs import ChainProgram, SweepProgram

# Of the peak of any value in the program, which may have gone through single precision.
TOLERANCES = {ExactProgram: 0, SweepProgram: 2e-6, ChainProgram: 2e-6}
ERRORS = IndexError, ZeroDivisionError, ValueError
# Of CPU time for one program, and again for each tool that it runs. Most need under a second.
MOST_SECONDS = 60


def written(kind, seed):
    with warnings.catch_warnings(action="ignore"):
        warnings.simplefilter("error", np.exceptions.ComplexWarning)
        return kind(random.Random(seed))


def outcome(function, program):
    """The results and then the arguments, or else the kind of exception."""
    arguments = program.fresh_arguments()
    try:
        return [*function(*arguments), *arguments]
    except ERRORS as error:
        return next(kind for kind in ERRORS if isinstance(error, kind))


def on_cpu(function, folder, program):
    return sarjit.jit(function, cache=False)


def in_c_simulation(function, folder, program):
    return sarjit.jit(function).emit_hls(folder, *program.fresh_arguments()).csim


def compare(program, compiled=on_cpu):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        script = Path(folder, "program.py")
        script.write_text(program.source)
        function = runpy.run_path(script)["program"]
        ours = outcome(compiled(function, Path(folder, "design"), program), program)
        numpys = outcome(function, program)
    if ours in ERRORS or numpys in ERRORS:
        assert ours is numpys, [each if each in ERRORS else "a result" for each in (ours, numpys)]
        return
    for actual, expected in zip(ours, numpys, strict=True):
        assert type(actual) is type(expected)
        if tolerance := TOLERANCES[type(program)] * program.peak:
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


def passes(program, compiled=on_cpu, seconds=MOST_SECONDS):
    """Compares in a child, since nothing can interrupt LLVM. The child prints why it fails."""

    def limited():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
        signal.alarm(10 * seconds)  # for a wait that never ends
        for number in signal.SIGXCPU, signal.SIGALRM:
            signal.signal(number, signal.SIG_DFL)
            faulthandler.register(number, sys.__stderr__, chain=True)
        compare(program, compiled)

    child = multiprocessing.get_context("fork").Process(target=limited)
    child.start()
    child.join()
    if child.exitcode < 0:
        print(signal.strsignal(-child.exitcode), file=sys.stderr)
    return child.exitcode == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first one")
    parser.add_argument("--seconds", type=float, default=1800, help="0 runs one seed")
    parser.add_argument("--csim", action="store_true", help="chains, through their emitted C++")
    options = parser.parse_args()
    faulthandler.enable()
    kinds, compiled = ([ChainProgram], in_c_simulation) if options.csim else (TOLERANCES, on_cpu)
    cases, failures = list(itertools.product(kinds, host_levels())), 0
    sarjit.jit(lambda x: x + 1, cache=False)(np.ones(1))  # so that each child starts loaded
    end = time.monotonic() + options.seconds
    for seed in itertools.count(options.seed):
        kind, level = cases[seed % len(cases)]
        os.environ["SARJIT_ISA"] = level.name
        print(seed, end="\r", file=sys.stderr, flush=True)
        program = written(kind, seed)
        if not passes(program, compiled):
            failures += 1
            shapes = [(np.shape(a), np.result_type(a).name) for a in program.fresh_arguments()]
            print(f"Seed {seed}, {level.name}, {shapes}", program.source, sep="\n", flush=True)
        if time.monotonic() >= end:
            spent = sum(os.times()[:4])
            print(f"Seeds {options.seed} to {seed}, {spent:.0f} s of CPU: {failures} failures")
            return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
