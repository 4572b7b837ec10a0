"""The runtime's C interface through ctypes, with buffers that notice a stray write."""

import ctypes
import functools
from ctypes import POINTER, c_int32, c_int64, c_void_p

import numpy as np

from sarjit.backends import native
from sarjit.backends.cpu import loader
from sarjit.backends.cpu.levels import host_levels

OK, OUT_OF_MEMORY, STOPPED = 0, -1, -2
VECTOR_BYTES = {level.name: level.vector_bytes for level in host_levels()}
LEVELS = list(VECTOR_BYTES)
SUFFIXES = {"float32": "f32", "float64": "f64", "complex64": "c64", "complex128": "c128"}

Callback = ctypes.CFUNCTYPE(c_int64, c_void_p, c_int64, POINTER(c_int64))
library = ctypes.CDLL(str(native.path(native.RUNTIME)))
loader.start_openmp()


class Plan(ctypes.Structure):
    _fields_ = (
        ("work_bytes", c_int64),
        ("index_at", POINTER(c_int32)),
        ("position_of", POINTER(c_int32)),
    )


def invoke(name, *arguments, returns=c_int64):
    """Call sar_NAME. Every argument is 64 bits wide, and an array stands for its address."""
    function = library[f"sar_{name}"]
    function.restype = returns
    words = [a.ctypes.data if isinstance(a, np.ndarray) else a for a in arguments]
    return function(*(c_int64(word) if isinstance(word, int) else word for word in words))


class Call:
    """One call. Its methods are the functions that take a SarCall; leaving it sets `result`."""

    def __init__(self, threads=1, callback=None):
        self._callback = Callback(callback) if callback else c_void_p()
        self._handle = invoke("begin", threads, self._callback, 0)

    def invoke(self, name, *arguments, **options):
        return invoke(name, self._handle, *arguments, **options)

    def __getattr__(self, name):
        return functools.partial(self.invoke, name)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        details = np.zeros(2, np.int64)
        self.result = (self.end(details), *details.tolist())

    def plan(self, layout, real, level, n):
        name = f"fft_plan_{layout}_{SUFFIXES[np.dtype(real).name]}_{level}"
        return self.invoke(name, n, returns=POINTER(Plan))


class Fenced:
    """A 64-byte aligned array that starts as NaN, between two fences."""

    FENCE_BYTES = 256

    def __init__(self, shape, dtype):
        size = int(np.prod(shape)) * np.dtype(dtype).itemsize
        memory = np.full(size + 2 * self.FENCE_BYTES + 64, 0xFF, np.uint8)
        start = self.FENCE_BYTES + -memory.ctypes.data % 64
        self._fences = memory[:start], memory[start + size :]
        for fence in self._fences:
            fence[:] = 0xA5
        self.array = memory[start : start + size].view(dtype).reshape(shape)

    def intact(self):
        return all((fence == 0xA5).all() for fence in self._fences)


def lanes(level, dtype):
    return VECTOR_BYTES[level] // np.finfo(dtype).dtype.itemsize


def fft_across(plan, level, x, sign, scrambled_input):
    """Transform the columns of x, which is [n][W]. Both x and the result are in natural order."""
    real, n = x.real.dtype, len(x)
    index_at = np.ctypeslib.as_array(plan.contents.index_at, (n,))
    position_of = np.ctypeslib.as_array(plan.contents.position_of, (n,))
    lines, work = Fenced((n, 2, x.shape[1]), real), Fenced(plan.contents.work_bytes, np.uint8)
    x = x[index_at] if scrambled_input else x
    lines.array[:, 0], lines.array[:, 1] = x.real, x.imag
    name = f"fft_across_{SUFFIXES[real.name]}_{level}"
    invoke(name, plan, lines.array, work.array, sign, int(scrambled_input))
    assert lines.intact() and work.intact()
    result = lines.array[:, 0] + 1j * lines.array[:, 1]
    return result if scrambled_input else result[position_of]


def fft_along(call, plan, level, x, sign):
    real, n = x.real.dtype, len(x)
    re, im = (Fenced(n + 64 // real.itemsize, real) for _ in range(2))
    work = Fenced(plan.contents.work_bytes, np.uint8)
    re.array[:n], im.array[:n] = x.real, x.imag
    name = f"fft_along_{SUFFIXES[real.name]}_{level}"
    call.invoke(name, plan, re.array, im.array, work.array, sign)
    assert re.intact() and im.intact() and work.intact()
    return re.array[:n] + 1j * im.array[:n]
