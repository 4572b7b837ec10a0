"""The compiled forms of one function, in memory."""

import dataclasses
import itertools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

from sarjit.backends import COMPILING, Backend
from sarjit.backends.memory import allocate, keep
from sarjit.examples import Example
from sarjit.lowering.program import Call, Launch, Program
from sarjit.recompiling import History

# Each holds about 200 kB, mostly its linker's. One that is dropped comes back from the disk cache.
MAX_VARIANTS = 256
# A call tries this many in turn before it looks for one. Each miss costs a twentieth of the search.
MAX_RECENT = 4

tick = itertools.count().__next__


def cpu_backend() -> Backend:
    # Imported late, since LLVM takes as long to load as the rest of sarjit.
    with COMPILING:
        from sarjit.backends.cpu import CpuBackend

        return CpuBackend()


def pack(program: Program, artifact: bytes) -> bytes:
    """All that a variant is made from, which does not include the IR."""
    return dataclasses.replace(program, mlir="").to_json().encode() + b"\n" + artifact


class Variant:
    """A program and its machine code, which is linked once a call has passed the guards."""

    def __init__(self, name: str, packed: bytes, backend: Backend, threads: int | None) -> None:
        text, _, artifact = packed.partition(b"\n")
        program = Program.from_json(text.decode())
        self.name = name
        self.signature = program.signature
        self.footprint = program.footprint
        self.makes_tables = program.makes_tables
        self.last_used = tick()
        self.example: Example | None = None
        self.enter: Callable[..., Any] | None = None

        def link() -> Launch:
            with COMPILING:
                launch = backend.load(artifact, threads)
            if variant := this():
                variant._take_compiled_host(backend, launch)
            return launch

        this = weakref.ref(self)
        self.call: Call = program.bind(link, allocate, keep=keep)
        self._namespace = self.call.__globals__

    def _take_compiled_host(self, backend: Backend, launch: Launch) -> None:
        if host := backend.compiled_host(launch, self._namespace):
            self.call, self.enter = host

    def renew_example(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        """A design holds set-up tables in ROM, so it needs the last call's scalars."""
        if self.makes_tables and self.example:
            self.example.renew(arguments, keywords)


class Variants:
    """Variants by the shapes of their arguments. `by_key` may be read without a lock."""

    def __init__(self) -> None:
        self.by_key: dict[Hashable, tuple[Variant, ...]] = {}
        self.last: list[Variant | None] = [None]  # compiled code writes it too
        self.recent: tuple[Variant, ...] = ()  # to be tried first
        self._newest: Example | None = None
        self.history = History()

    def all(self) -> list[tuple[Hashable, Variant]]:
        buckets = self.by_key.copy().items()
        return [(key, variant) for key, bucket in buckets for variant in reversed(bucket)]

    def named(self, key: Hashable) -> dict[str, Variant]:
        return {variant.name: variant for variant in self.by_key.get(key, ())}

    def add(self, key: Hashable, variant: Variant) -> None:
        with COMPILING:
            self._stamp_last()
            if variant.name not in self.named(key):
                self.by_key[key] = (variant, *self.by_key.get(key, ()))
            if len(held := self.all()) > MAX_VARIANTS:
                self._remove(*min(held, key=lambda item: item[1].last_used))

    def remember(self, variant: Variant, example: Example) -> None:
        """Only the newest example keeps copies of small arrays."""
        with COMPILING:
            if self._newest:
                self._newest.forget_contents()
            self._newest = variant.example = example

    def use(self, variant: Variant) -> None:
        self._stamp_last()
        self.last[0], variant.last_used = variant, tick()
        self.recent = variant, *[v for v in self.recent if v is not variant][: MAX_RECENT - 1]

    def _stamp_last(self) -> None:
        if last := self.last[0]:
            last.last_used = tick()

    def last_example(self) -> Example | None:
        self._stamp_last()
        used = [variant for _, variant in self.all() if variant.example]
        return max(used, key=lambda variant: variant.last_used).example if used else None

    def _remove(self, key: Hashable, variant: Variant) -> None:
        self.recent = tuple(other for other in self.recent if other is not variant)
        self.by_key[key] = tuple(other for other in self.by_key[key] if other is not variant)
        if not self.by_key[key]:
            del self.by_key[key]
