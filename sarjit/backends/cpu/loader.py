"""Links a kernel's object file to sarjit's private libraries, in this process."""

import contextlib
import ctypes
import functools
import os
from collections.abc import Callable
from ctypes import c_void_p, py_object
from typing import Any

import llvmlite.binding as llvm

from sarjit.backends import CompiledHost, internal_error, native
from sarjit.backends.cpu import thunk
from sarjit.backends.cpu.levels import Level
from sarjit.backends.machine import default_threads, memory_bytes
from sarjit.lowering.program import ENTRY, HOST_FILE, Launch

# How long idle threads spin before they sleep. It bridges the gaps between sweeps and between calls
# in a loop, at the cost of cores that the code after a kernel could have used.
SPIN_MILLISECONDS = 1
# Of the memory that this process may use, what is kept between calls to save clearing new pages.
KEPT_SHARE = 0.25

OPENMP = "libsar_omp.so"
# Parts of the names of functions that may start threads.
FORKING = b"__kmpc_", b"sort_a", b"fft_along"

new_builtin = native.python_function("PyCFunction_NewEx", py_object, c_void_p, py_object, c_void_p)
untrack = native.python_function("PyObject_GC_UnTrack", None, py_object)


def load(level: Level, artifact: bytes, threads: int | None) -> Launch:
    try:
        code = link(level, artifact)
    except (AttributeError, RuntimeError) as fault:
        raise internal_error(f"a kernel could not be linked: {fault}") from None
    count = functools.partial(int, threads) if threads else default_threads
    may_fork = any(name in artifact for name in FORKING)
    counter = functools.partial(start_and_count, count) if may_fork else count
    return builtin(code, thunk.NAME, counter)


def compiled_host(launch: Any, namespace: dict[str, Any]) -> CompiledHost | None:
    count, code = launch.__self__
    try:
        text = ctypes.string_at(code[thunk.OBJECTS])
    except KeyError:
        return None
    objects = count, *eval(compile(text, HOST_FILE, "eval"), namespace)
    return CompiledHost(builtin(code, thunk.CALL, *objects), builtin(code, thunk.ENTER, *objects))


def builtin(code: llvm.ResourceTracker, name: str, *objects: Any) -> Callable[..., Any]:
    """A function in linked `code`, with a tuple of these objects and the code as its `self`."""
    owner = (*objects, code)
    # The code is unloaded when the last reference to it goes. The cycle collector must not hasten
    # that, since it goes on to read the method's definition, which lies in the code.
    untrack(owner)
    function: Callable[..., Any] = new_builtin(code[name], owner, None)
    return function


def start_and_count(count: Callable[[], int]) -> int:
    """How many threads code that is about to fork may use."""
    start_openmp()
    return count()


def link(level: Level, artifact: bytes) -> llvm.ResourceTracker:
    builder, needed = llvm.JITLibraryBuilder().export_symbol(thunk.NAME), set[str]()
    if thunk.OBJECTS.encode() in artifact:
        builder.export_symbol(thunk.CALL).export_symbol(thunk.ENTER).export_symbol(thunk.OBJECTS)
    while artifact:
        line, _, rest = artifact.partition(b"\n")
        size, *declared = line.decode().split()
        builder.add_object_img(rest[: int(size)])
        artifact, needed = rest[int(size) :], needed.union(declared)
    for name in needed - {ENTRY}:
        if function := private_function(name, level):
            builder.import_symbol(name, ctypes.cast(function, c_void_p).value)
    builder.add_current_process()  # for the rest: Python, libc and libm
    # The code keeps its linker alive. One that kernels shared would grow with each of them.
    with llvm.create_lljit_compiler(use_jit_link=True) as linker:
        return builder.link(linker, "kernel")


def private_function(name: str, level: Level) -> Any:
    """What this name means in one of our libraries or in NumPy, or else None."""
    if name.startswith(("__kmpc_", "omp_")):
        return getattr(native.library(OPENMP), name)
    if name in native.NUMPY_SYMBOLS:
        return native.numpy_symbol(name)
    if name.startswith("Sleef_"):
        return getattr(native.library("libsar_sleef.so"), name)
    if name.startswith("sar_"):
        return getattr(runtime(), f"{name}_{level.name}", None) or getattr(runtime(), name)
    return None


@functools.cache
def runtime() -> ctypes.CDLL:
    library = native.library(native.RUNTIME)
    library.sar_keep_at_most(ctypes.c_int64(int(KEPT_SHARE * memory_bytes())))
    return library


@functools.cache
def start_openmp() -> None:
    libomp = native.library(OPENMP)
    libomp.kmp_set_defaults(b"KMP_BLOCKTIME=%d" % SPIN_MILLISECONDS)
    libomp.omp_get_max_threads()
    runtime().sar_fork_with(libomp.GOMP_parallel)
    # libomp has now announced itself in a file that no other copy reads. It would remove it only on
    # a clean exit, which a pool's workers never make.
    for folder in "/dev/shm", "/tmp":
        with contextlib.suppress(OSError):
            os.unlink(f"{folder}/__SAR_REGISTERED_LIB_{os.getpid()}_{os.getuid()}")


os.register_at_fork(after_in_child=start_openmp.cache_clear)  # libomp starts afresh there
