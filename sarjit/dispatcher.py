"""`jit`, and the kernel that it makes of a function."""

import functools
import operator
import os
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    NamedTuple,
    ParamSpec,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import numpy as np

from sarjit import cache as disk
from sarjit import lowering
from sarjit.ast_frontend import source
from sarjit.ast_frontend.errors import CompileError, FaultyProgram
from sarjit.ast_frontend.identity import takes_out
from sarjit.backends import COMPILING, Backend, Gate, InternalError, registered
from sarjit.examples import Example
from sarjit.explanation import Explanation
from sarjit.lowering.program import MISS, Program, fingerprint
from sarjit.scaling.arguments import Call, is_foreign, is_labelled, is_lazy
from sarjit.scaling.router import Router
from sarjit.scaling.sizes import in_bytes
from sarjit.variants import Variant, Variants, cpu_backend, pack

if TYPE_CHECKING:
    from sarjit.backends.hls import Design

P = ParamSpec("P")
R = TypeVar("R")

# Above any machine's core count, and below what makes libomp abort for want of threads.
MAX_THREADS = 4096
# How many unpickled functions keep their machine code after the last copy of the kernel has gone.
MAX_UNPICKLED = 64
# Putting the recent variants first takes as long as two calls that had to look for theirs.
RENEWAL_CALLS = 16
# The dict behind os.environ, whose own look-up of an unset name takes a third of a small call.
_ENVIRONMENT = os.environ._data  # type: ignore[attr-defined]
_DISABLE = b"SARJIT_DISABLE"


class Options(TypedDict, total=False):
    threads: int | None
    cache: bool
    memory_limit: int | str | None
    backend: str


class _Settings(NamedTuple):
    threads: int | None
    uses_disk: bool
    memory_limit: int | None
    backend: str


@overload
def jit(function: Callable[P, R], /, **options: Unpack[Options]) -> "Kernel[P, R]": ...
@overload
def jit(**options: Unpack[Options]) -> Callable[[Callable[P, R]], "Kernel[P, R]"]: ...
def jit(
    function: Any = None,
    /,
    *,
    threads: int | None = None,
    cache: bool = True,
    memory_limit: int | str | None = None,
    backend: str = "cpu",
) -> Any:
    """Compile a NumPy function, at its first call with each set of shapes, dtypes and layouts.

    `threads` is the most that a call may use. By default it is the least of the CPU affinity, the
    cgroup quota and OMP_NUM_THREADS. `cache=False` keeps the kernel out of the disk cache.

    A call that needs more than `memory_limit`, in bytes or as in "2 GiB", runs a slab of lines at a
    time. By default the limit is what the machine or the container has free.

    `backend` is "cpu", or one that another package has registered.
    """
    if threads is not None and not 1 <= operator.index(threads) <= MAX_THREADS:
        raise ValueError(f"threads must be from 1 to {MAX_THREADS}, not {threads}")
    limit = None if memory_limit is None else in_bytes(memory_limit)

    def decorate(function: Any) -> Kernel[..., Any]:
        plain = function.py_func if isinstance(function, Kernel) else function
        return Kernel(plain, _Settings(threads, cache, limit, backend))

    return decorate if function is None else decorate(function)


class _Forwarded(property):
    """A method that each instance supplies. One written in Python would triple a small call."""

    def __call__(self, instance: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return self.__get__(instance)(*arguments, **keywords)


class Kernel(Generic[P, R]):
    """Gives what `py_func` gives, from compiled code.

    A call also takes `out=`, an array for the result, unless the function takes it itself.
    """

    # A decorator copies the `__dict__` to its wrapper, which has to pickle without machine code.
    __slots__ = ("__dict__", "__weakref__", "_dispatcher", "_entry")
    __sarjit_kernel__ = True
    __qualname__: str

    def __init__(
        self, function: Callable[P, R], settings: _Settings, variants: Variants | None = None
    ) -> None:
        if not isinstance(function, types.FunctionType):
            kind = type(function).__name__
            raise TypeError(f"jit takes a function written with def or lambda, not a {kind}")
        functools.update_wrapper(self, function)
        source.remember(function)
        self._dispatcher = _Dispatcher(self, function, settings, variants or Variants())
        self._entry: Callable[..., Any] = self._dispatcher.call

    if TYPE_CHECKING:

        @property
        def py_func(self) -> Callable[P, R]: ...

        @overload
        def __call__(self, /, *arguments: P.args, **keywords: P.kwargs) -> R: ...
        @overload
        def __call__(self, /, *arguments: Any, out: Any, **keywords: Any) -> R: ...
        def __call__(self, /, *arguments: Any, **keywords: Any) -> R: ...

    else:
        py_func = property(operator.attrgetter("_dispatcher.function"), doc="The plain function.")
        __call__ = _Forwarded(operator.attrgetter("_entry"))

    @property
    def signatures(self) -> list[str]:
        """One for each variant that is loaded."""
        return [variant.signature for _, variant in self._dispatcher.variants.all()]

    def to_mlir(self, /, *arguments: Any, **keywords: Any) -> str:
        """The `sar` IR for a call with these arguments, before any pass has run."""
        return self._dispatcher.lower(arguments, keywords).mlir

    def explain(self, /, *arguments: Any, **keywords: Any) -> Explanation:
        """The sweeps of a call with these arguments: their source lines, traffic and memory."""
        dispatcher = self._dispatcher
        program = dispatcher.router.limited(dispatcher.lower(arguments, keywords))
        return Explanation.with_source(dispatcher.backend().explain(program))

    def emit_hls(
        self, directory: str | os.PathLike[str], /, *arguments: Any, **keywords: Any
    ) -> "Design":
        """Write a Vitis HLS design for these arguments, or for the last call's.

        Other keywords are the fields of `sarjit.backends.hls.Options`.
        """
        from sarjit.backends.hls import emit_kernel

        last = self._dispatcher.variants.last_example()
        return emit_kernel(self.py_func, directory, arguments, keywords, last)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<sarjit kernel {self.__module__}.{self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self._is_global():
            if self.__module__ != "__main__":
                return self.__qualname__
            # cloudpickle must send a script's function by value, and pickle must find it by name.
            self.py_func.__qualname__ = f"{self.__qualname__}.py_func"
        sources = source.outgoing(self.py_func)
        return _unpickle, (self.py_func, self._dispatcher.settings, sources)

    def _is_global(self) -> bool:
        try:
            return operator.attrgetter(self.__qualname__)(sys.modules.get(self.__module__)) is self
        except AttributeError:
            return False


class _Dispatcher:
    """Finds or compiles the variant for a call. It does not keep its kernel alive."""

    def __init__(
        self,
        kernel: Kernel[..., Any],
        function: Callable[..., Any],
        settings: _Settings,
        variants: Variants,
    ) -> None:
        self.function, self.settings, self.variants = function, settings, variants
        self.router = Router(settings.memory_limit, settings.threads, settings.uses_disk)
        self._kernel = weakref.ref(kernel)
        self._calls_since_renewal = 0
        self._supplies_out = not takes_out(self.function)

    def call(self, /, *arguments: Any, **keywords: Any) -> Any:
        out = self._pop_out(keywords) if keywords else None
        (last,) = self.variants.last
        if _ENVIRONMENT.get(_DISABLE, b"") not in (b"", b"0"):
            result = self.function(*arguments, **keywords)
        elif not last or (result := last.call(self.function, arguments, keywords, out)) is MISS:
            try:
                result = self._call_other_variant(arguments, keywords, out)
            except CompileError as error:
                # It shows the user's own lines, which the compiler's frames would bury.
                error.__traceback__ = None
                raise
        elif last.makes_tables:
            last.renew_example(arguments, keywords)
        self._calls_since_renewal += out is None
        if self._calls_since_renewal > RENEWAL_CALLS:
            self._renew_entry()
        if out is not None and result is not out:
            result = self.router.deliver(result, out)
        return result

    def backend(self) -> Backend:
        name = self.settings.backend
        return cpu_backend() if name == "cpu" else registered(name)

    def _renew_entry(self) -> None:
        """From now on the kernel's calls go to the code of the recent variants, and then here."""
        entry, self._calls_since_renewal = self.call, 0
        for each in reversed(self.variants.recent):
            if each.enter and not each.makes_tables:
                gate = Gate(self.function, entry, _ENVIRONMENT, _DISABLE, self.variants.last, each)
                entry = types.MethodType(each.enter, gate)
        if kernel := self._kernel():
            kernel._entry = entry

    def _pop_out(self, keywords: dict[str, Any]) -> Any:
        out: Any = keywords.pop("out", None) if self._supplies_out else None
        if isinstance(out, np.ndarray):
            if not out.flags.writeable:
                raise ValueError("out is read-only")
        elif is_labelled(out):
            return self._pop_out({"out": out.data})
        elif out is not None and (is_lazy(out) or not is_foreign(out)):
            raise TypeError(f"out must be an array that can be written, not a {type(out).__name__}")
        elif getattr(out, "read_only", False):
            raise ValueError("out is read-only")
        return out

    def lower(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Program:
        self._pop_out(keywords)
        call = Call(self.function, arguments, keywords, None)
        with COMPILING:
            return lowering.lower(self.function, call.arguments, call.keywords)

    def _call_other_variant(
        self, arguments: tuple[Any, ...], keywords: dict[str, Any], out: Any
    ) -> Any:
        key = _shallow_signature(arguments, keywords)
        tried = self.variants.by_key.get(key, ())
        for variant in tried:
            result = variant.call(self.function, arguments, keywords, out)
            if result is not MISS:
                self.variants.use(variant)
                variant.renew_example(arguments, keywords)
                return result
        return self._call_new_variant(key, tried, arguments, keywords, out)

    def _call_new_variant(
        self,
        key: Hashable,
        tried: tuple[Variant, ...],
        arguments: tuple[Any, ...],
        keywords: dict[str, Any],
        out: Any,
    ) -> Any:
        call = Call(self.function, arguments, keywords, out)
        if call.foreign:
            return self.router.call(call)
        if call.is_labelled:
            keywords = call.keywords if out is None else {**call.keywords, "out": out}
            return call.finish(self.call(*call.arguments, **keywords))
        # A file that a kernel cannot read where it lies is copied whole, if there is room.
        if call.originals and (result := self.router.call(call)) is not MISS:
            return result
        backend = self.backend()
        disk_key = disk.digest(
            disk.build_identity(),
            backend.identity,
            fingerprint(self.function),
            key,
            self.settings.memory_limit,
        )

        def candidates() -> Iterator[Variant]:
            if self.settings.uses_disk:
                for name, packed in disk.load(disk_key, {variant.name for variant in tried}):
                    yield self._variant(name, packed, backend)
            try:
                with COMPILING:
                    program = lowering.lower(self.function, arguments, keywords)
            except FaultyProgram as fault:
                if fault.may_be_second:
                    self._run_up_to(fault, backend, arguments, keywords)
                raise
            yield self._compile(backend, key, disk_key, program)

        # Taken first, since the call may change its arguments.
        example = Example(arguments, keywords)
        for variant in candidates():
            result = None
            try:
                result = variant.call(self.function, arguments, keywords, out)
            finally:
                # A variant that raises has passed its guards too.
                if result is not MISS:
                    self.variants.add(key, variant)
                    self.variants.remember(variant, example)
                    self.variants.use(variant)
                    self._renew_entry()
                    if self.settings.uses_disk:
                        disk.mark_used(disk_key, variant.name)
            if result is not MISS:
                return result
        raise InternalError(
            f"{self.function.__qualname__} was compiled for a call that its guards then refused"
        )

    def _run_up_to(
        self, fault: FaultyProgram, backend: Backend, arguments: tuple[Any, ...], keywords: Any
    ) -> None:
        """Raises what Python would raise before it came to `fault`, if anything."""
        try:
            with COMPILING:
                program = lowering.lower(self.function, arguments, keywords, stops_at=fault)
                packed = pack(program, backend.compile(program))
            self._variant("", packed, backend).call(self.function, arguments, keywords, None)
        except CompileError:
            return
        except Exception as earlier:
            raise earlier from earlier.__cause__

    def _compile(self, backend: Backend, key: Hashable, disk_key: str, program: Program) -> Variant:
        name = disk.digest(program)
        with COMPILING:
            # Another thread may have compiled it while this one waited.
            if variant := self.variants.named(key).get(name):
                return variant
            program = self.router.measured(program)
            packed = pack(program, backend.compile(program))
            variant = self._variant(name, packed, backend)
            self.variants.add(key, variant)
        if self.settings.uses_disk:
            disk.store(disk_key, name, packed)
        self.variants.history.record(self.function, program)
        return variant

    def _variant(self, name: str, packed: bytes, backend: Backend) -> Variant:
        variant = Variant(name, packed, backend, self.settings.threads)
        if variant.footprint is not None:
            variant.call = self.router.watched(variant.call, variant.footprint)
        return variant


def _shallow_signature(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Hashable:
    """Narrows the search to a few variants. Only their guards decide whether one fits."""
    key: list[Any] = [*keywords]
    for value in (*arguments, *keywords.values()) if keywords else arguments:
        key.append((value.shape, value.dtype) if isinstance(value, np.ndarray) else type(value))
    return tuple(key)


def _unpickle(
    function: Callable[P, R], settings: _Settings, sources: source.Sources
) -> Kernel[P, R]:
    source.receive(sources)
    return Kernel(function, settings, _unpickled_variants(fingerprint(function), settings))


@functools.lru_cache(MAX_UNPICKLED)
def _unpickled_variants(function: str, settings: _Settings) -> Variants:
    """A worker is sent a copy of the kernel with each task. Guards let the copies share code."""
    return Variants()
