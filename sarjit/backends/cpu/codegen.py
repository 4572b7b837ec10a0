"""From the LLVM IR that sar-opt prints to an object file."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import llvmlite.binding as llvm

from sarjit.backends.cpu import thunk
from sarjit.backends.cpu.levels import Level
from sarjit.lowering.program import Program

# Trades compile time for the speed of the code. The IR arrives vectorised and tiled already.
SPEED_LEVEL = 2
# Whole AVX-512 vectors, and bit fields in one step: a cycle less on AMD, and no more on Intel.
TUNING = "-prefer-256-bit,+fast-bextr"
# What sar-tighten-loops leaves on a loop that is worth the try.
SCALAR_LOOP = "llvm.loop.unroll.count"

# LLVM's search for CRC loops takes time that is exponential in the length of a chain of selects.
llvm.set_option("sarjit", "-disable-loop-idiom-hashrecognize")
# So is its algebra on a sum that runs on through many loops, up to this depth. Addresses need less.
llvm.set_option("sarjit", "-scalar-evolution-max-arith-depth=8")


@contextlib.contextmanager
def _without(option: str) -> Iterator[None]:
    """Numba shares LLVM's options, so this one is put back."""
    llvm.set_option("sarjit", f"-{option}=false")
    try:
        yield
    finally:
        llvm.set_option("sarjit", f"-{option}=true")


@functools.cache
def target_machine(level: Level, speed: int = SPEED_LEVEL) -> llvm.TargetMachine:
    return llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
        cpu=level.cpu, features=TUNING, opt=speed, reloc="pic", codemodel="small"
    )


def optimise_modules(level: Level, *modules: str, finished: Sequence[str] = ()) -> str:
    """Those that are `finished` are only tidied, in a fifth of the time."""
    machine = target_machine(level)
    tuning = llvm.create_pipeline_tuning_options(SPEED_LEVEL)
    # Sweeps have their lanes. Of the loops that stayed scalar, LLVM can give lanes to some more.
    tuning.loop_vectorization = any(SCALAR_LOOP in text for text in modules)
    tuning.slp_vectorization = False
    tuning.loop_unrolling = tuning.loop_interleaving = False

    def optimised(texts: Sequence[str], is_finished: bool) -> llvm.ModuleRef:
        module = _parsed(texts, machine, context)
        with llvm.create_pass_builder(machine, tuning) as builder:
            passes = _tidying() if is_finished else builder.getModulePassManager()
            # Two rows of one array are apart, but what all iterations reach of them is not.
            with _without("hoist-runtime-checks"):
                passes.run(module, builder)
            # llvmlite's own `close` misses this, and leaks 90 kB of passes at each compilation.
            llvm.NewPassManager._dispose(passes)
            passes.detach()
        return module

    # Constants and types live as long as their context, so each compilation has its own.
    with llvm.create_context() as context, optimised(modules, is_finished=False) as whole:
        if finished:
            whole.link_in(optimised(finished, is_finished=True))
        return str(whole)


def _parsed(texts: Sequence[str], machine: llvm.TargetMachine, context: Any) -> llvm.ModuleRef:
    module = llvm.parse_assembly(texts[0], context)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    for other in texts[1:]:
        module.link_in(llvm.parse_assembly(other, context))
    module.verify()
    return module


def _tidying() -> llvm.ModulePassManager:
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    return passes


def emit_kernel(level: Level, program: Program, ir: str) -> bytes:
    """The object of an optimised kernel, and then that of the code which calls it."""
    from sarjit.backends.cpu.host import host_ir  # which a load from the cache can do without

    # A call that has to be watched for room is too large to gain.
    host = host_ir(program.host) if program.footprint is None else None
    callers = filter(None, [thunk.launcher_ir(program.parameters, thunk.BRIEF in ir), host])
    # They do little but call others, so LLVM would triple its time on them for nothing.
    return emit_object(level, ir) + emit_object(level, *callers, speed=0)


def emit_object(level: Level, *modules: str, speed: int = SPEED_LEVEL) -> bytes:
    """A line with the size of an object file and the symbols that it needs, and then the file."""
    machine = target_machine(level, speed)
    with llvm.create_context() as context, _parsed(modules, machine, context) as module:
        symbols = *module.functions, *module.global_variables
        declared = " ".join(symbol.name for symbol in symbols if symbol.is_declaration)
        # LLVM would turn choices into branches, which a signal makes hard to predict.
        with _without("x86-cmov-converter"):
            image: bytes = machine.emit_object(module)
        return f"{len(image)} {declared}\n".encode() + image
