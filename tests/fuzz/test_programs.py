"""Random programs against NumPy. `python -m tests.fuzz.soak` runs them for longer."""

import itertools

import pytest

from tests.fuzz.soak import TOLERANCES, compare, in_c_simulation, passes, written
from tests.fuzz.sweep_programs import ChainProgram


@pytest.mark.parametrize("kind", TOLERANCES)
def test_programs_agree_with_numpy(level, kind):
    first = 100 * level.vector_bytes
    for seed in range(first, first + 12):
        program = written(kind, seed)
        print(seed, program.source)
        compare(program)


def test_a_chain_agrees_in_c_simulation(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0")
    compare(written(ChainProgram, 5), in_c_simulation)


def test_a_compilation_that_never_ends_is_a_failure(capfd):
    program = written(ChainProgram, 5)
    assert passes(program)
    assert not passes(program, lambda *_: sum(itertools.repeat(0)), seconds=1)
    assert "CPU time limit exceeded" in capfd.readouterr().err
