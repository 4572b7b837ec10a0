"""A backend takes a program's `sar` IR through named stages, and loads what the last one makes."""

import abc
import os
import tempfile
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from sarjit.lowering.program import Call, Launch, Program

# Takes what the stage before it made, or the IR. A fault of the compiler is a RuntimeError.
Stage = Callable[[Any], Any]

# Held to compile or load, and never while a kernel runs. A fork waits for it, so that no child
# starts with LLVM half way through another thread's work.
COMPILING = threading.RLock()
os.register_at_fork(
    before=COMPILING.acquire, after_in_parent=COMPILING.release, after_in_child=COMPILING.release
)


class InternalError(Exception):
    """A fault in sarjit itself, not in the function that it was given."""


class Gate(NamedTuple):
    """What a compiled host program needs to stand in for a kernel."""

    function: Callable[..., Any]
    otherwise: Callable[..., Any]  # takes any call that misses
    environment: dict[bytes, bytes]
    switch: bytes  # while the environment has this, `otherwise` takes every call
    note: list[Any]  # a call that passes the guards makes `mark` its only item
    mark: Any


class CompiledHost(NamedTuple):
    call: Call
    enter: Callable[..., Any]  # takes a `Gate`, and then the arguments of the kernel


class Backend(abc.ABC):
    @property
    @abc.abstractmethod
    def identity(self) -> str:
        """Whatever decides the artifact, besides the program and the build of sarjit."""

    @abc.abstractmethod
    def stages(self, program: Program) -> dict[str, Stage]:
        """The stages in order. The last one gives the artifact, as bytes."""

    @abc.abstractmethod
    def load(self, artifact: bytes, threads: int | None) -> Launch:
        """A launcher, which keeps the artifact loaded for as long as it lives."""

    @abc.abstractmethod
    def explain(self, program: Program) -> str:
        """The plan that this backend makes of the program."""

    def compiled_host(self, launch: Launch, namespace: dict[str, Any]) -> CompiledHost | None:
        """What does the work of the host program with these globals in less time, if anything."""
        return None

    def compile(self, program: Program, until: str | None = None) -> Any:
        """The artifact, or what the stage named `until` makes."""
        product: Any = program.mlir
        for name, stage in self.stages(program).items():
            product = run_stage(name, stage, product, program)
            if name == until:
                break
        return product


def registered(name: str) -> Backend:
    """A backend that a package names in the entry-point group `sarjit.backends`."""
    import importlib.metadata

    entries = importlib.metadata.entry_points(group="sarjit.backends")
    if name not in entries.names:
        known = ", ".join(map(repr, ["cpu", *sorted(entries.names)]))
        raise ValueError(f"there is no backend {name!r}, only {known}")
    backend = entries[name].load()()
    if not isinstance(backend, Backend):
        raise TypeError(f"{entries[name].value} must make a sarjit.backends.Backend")
    return backend


def run_stage(name: str, stage: Stage, source: Any, program: Program) -> Any:
    try:
        return stage(source)
    except RuntimeError as fault:
        raise internal_error(f"the stage '{name}' failed: {fault}", program) from None


def internal_error(message: str, program: Program | None = None) -> InternalError:
    """The error to raise for a fault in compiling. The IR of `program` is saved to reproduce it."""
    reproducer = f" {_saved(program)}" if program else ""
    return InternalError(f"{message}\nThis is a fault in sarjit.{reproducer}")


def _saved(program: Program) -> str:
    try:
        with tempfile.NamedTemporaryFile(prefix="sarjit-", suffix=".mlir", delete=False) as file:
            file.write(program.mlir.encode())
    except OSError as error:
        return f"Its IR could not be saved ({error}), but `to_mlir` gives it."
    return f"The IR that reproduces it is in {file.name}"
