"""Random programs against NumPy. `python -m tests.fuzz.soak` runs them for longer."""

import pytest

from tests.fuzz.soak import TOLERANCES, compare, in_c_simulation, written
from tests.fuzz.sweep_programs import ChainProgram


@pytest.mark.parametrize("kind", TOLERANCES)
def test_programs_agree_with_numpy(level, kind):
    first = 100 * level.vector_bytes
    for seed in range(first, first + 25):
        program = written(kind, seed)
        print(seed, program.source)
        compare(program)


def test_a_chain_agrees_in_c_simulation(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0")
    compare(written(ChainProgram, 5), in_c_simulation)
