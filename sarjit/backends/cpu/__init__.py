"""The CPU backend: sar-opt plans and vectorises, and llvmlite makes and loads the machine code."""

import functools
from typing import Any

import llvmlite
import llvmlite.binding as llvm

from sarjit.backends import Backend, CompiledHost, Stage, native, run_stage
from sarjit.backends.cpu import codegen, loader
from sarjit.backends.cpu.levels import chosen_level
from sarjit.lowering.program import Launch, Program

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


class CpuBackend(Backend):
    def __init__(self) -> None:
        self.level = chosen_level()

    @property
    def identity(self) -> str:
        # The code uses the level's features and no others, so any CPU of that level can run it.
        return f"cpu {self.level.cpu} llvmlite {llvmlite.__version__}"

    def stages(self, program: Program) -> dict[str, Stage]:
        return {
            "llvm": lambda mlir: native.sar_opt(mlir, self._pipeline(program), "--emit-llvm"),
            "optimised": functools.partial(codegen.optimise_modules, self.level),
            "object": functools.partial(codegen.emit_kernel, self.level, program),
        }

    def load(self, artifact: bytes, threads: int | None) -> Launch:
        return loader.load(self.level, artifact, threads)

    def compiled_host(self, launch: Launch, namespace: dict[str, Any]) -> CompiledHost | None:
        return loader.compiled_host(launch, namespace)

    def explain(self, program: Program) -> str:
        def plan(mlir: str) -> str:
            return native.sar_opt(mlir, self._pipeline(program, "explain=true"), "-o", "/dev/null")

        return str(run_stage("explain", plan, program.mlir, program))

    def _pipeline(self, program: Program, *options: str) -> str:
        options += ("frugal=true",) if program.is_frugal else ()
        return " ".join([f"--sar-to-cpu=vector-bytes={self.level.vector_bytes}", *options])
