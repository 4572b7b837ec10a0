"""Random programs against NumPy. For a long run, set SARJIT_FUZZ_EXAMPLES and --hypothesis-seed."""

import os
import runpy
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

import sarjit
from tests.fuzz.programs import ExactProgram, SweepProgram

EXAMPLES = os.environ.get("SARJIT_FUZZ_EXAMPLES")
# Of the peak of any value in the program, which may have gone through single precision.
TOLERANCES = {ExactProgram: 0, SweepProgram: 2e-6}


def compare(program):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "program.py")
        script.write_text(program.source)
        function = runpy.run_path(script)["program"]
        outcomes = []
        for run in sarjit.jit(function, cache=False), function:
            arguments = program.fresh_arguments()
            try:
                outcomes.append([*run(*arguments), *arguments])
            except IndexError:
                outcomes.append(None)
    if not all(outcomes):
        assert not any(outcomes), "only one of the kernel and NumPy raised IndexError"
        return
    for actual, expected in zip(*outcomes, strict=True):
        assert type(actual) is type(expected)
        if tolerance := TOLERANCES[type(program)] * program.peak:
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.filterwarnings("error::numpy.exceptions.ComplexWarning", "ignore:Mean of empty")
@pytest.mark.parametrize("kind", TOLERANCES)
@settings(
    max_examples=int(EXAMPLES or 40),
    derandomize=not EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(random=st.randoms(note_method_calls=False, use_true_random=True))
def test_program_agrees_with_numpy(level, kind, random):
    program = kind(random)
    note(program.source)
    compare(program)
