import re

import llvmlite.binding as llvm
import numpy as np
import pytest

from sarjit import lowering
from sarjit.backends.cpu import CpuBackend, codegen, levels


def test_the_code_has_the_levels_registers_and_fuses_nothing(level):
    x = np.ones((64, 256), np.float32)
    ir = CpuBackend().compile(lowering.lower(lambda x, y: x * x + y, (x, x + 1)), until="optimised")
    assembly = codegen.target_machine(level).emit_assembly(llvm.parse_assembly(ir))
    widest = {16: "xmm", 32: "ymm", 64: "zmm"}[level.vector_bytes]
    assert max(re.findall(r"mulps.*%(.mm)", assembly)) == widest
    assert "fmadd" not in assembly


def test_a_level_that_the_cpu_lacks_is_never_chosen(monkeypatch):
    monkeypatch.setattr(levels, "host_levels", lambda: levels.LEVELS[:2])
    monkeypatch.setenv("SARJIT_ISA", "avx512")
    assert levels.chosen_level().name == "avx2"


def test_an_unknown_level_is_refused(monkeypatch):
    monkeypatch.setenv("SARJIT_ISA", "sse")
    with pytest.raises(ValueError, match="portable, avx2, avx512"):
        levels.chosen_level()
