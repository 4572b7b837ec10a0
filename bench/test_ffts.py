"""A lone FFT, at the sizes of real frames and at awkward ones."""

import numpy as np
import pytest
import scipy.fft
import scipy.signal

import sarjit
from bench.signals import error
from tests.signals import noise

FRAMES = (3072, 2048), (19432, 9288), (5000, 7001)
RUNNERS = {
    "sarjit": sarjit.jit(lambda x, axis: np.fft.fft(x, axis=axis)),
    "scipy": lambda x, axis: scipy.fft.fft(x, axis=axis, workers=-1),
}


@pytest.mark.parametrize("name", RUNNERS)
@pytest.mark.parametrize(
    ("shape", "axis"),
    [*((frame, axis) for frame in FRAMES for axis in (0, 1)), ((1, 2**22), 1)],
    ids=str,
)
def test_fft(shape, axis, name, measure):
    x = noise(shape, np.complex64)
    y = measure(f"fft {shape[0]}x{shape[1]} axis {axis}", name, lambda: RUNNERS[name](x, axis))
    some = np.s_[:, ::97] if axis == 0 else np.s_[::97]
    assert error(y[some], np.fft.fft(x[some].astype(complex), axis=axis)) < 2e-6


AWKWARD = [
    *(("fft", shape, 1) for shape in [(1, 64), (1, 1_000_003), (100_000, 4), (2000, 257)]),
    ("fft", (65536, 8), 0),
    *(("rfft", shape, 1) for shape in [(500, 1024), (1, 2**21)]),
    *(("irfft", shape, 1) for shape in [(500, 513), (1, 2**20 + 1)]),
]


@pytest.mark.parametrize("name", ["sarjit", "scipy", "numpy"])
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(("function", "shape", "axis"), AWKWARD, ids=str)
def test_awkward_fft(function, shape, axis, dtype, name, measure):
    x, plain = noise(shape, dtype), getattr(np.fft, function)
    x = x.real.copy() if function == "rfft" else x
    runners = {
        "sarjit": sarjit.jit(lambda x: plain(x, axis=axis)),
        "scipy": lambda x: getattr(scipy.fft, function)(x, axis=axis, workers=-1),
        "numpy": lambda x: plain(x, axis=axis),
    }
    group = f"{function} {shape[0]}x{shape[1]} axis {axis} {dtype}"
    y = measure(group, name, lambda: runners[name](x))
    assert error(y, plain(x.astype(np.result_type(x, float)), axis=axis)) < 20 * np.finfo(dtype).eps


@pytest.mark.parametrize("name", ["sarjit", "scipy"])
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("taps", [31, 2000])
def test_long_convolution(taps, dtype, name, measure):
    z = noise((1, 4_000_000), "complex64")[0]
    x = z.real.copy() if dtype == "float32" else z

    def filtered(x):
        return scipy.signal.oaconvolve(x, x[:taps], "same")

    run = sarjit.jit(filtered) if name == "sarjit" else filtered
    with scipy.fft.set_workers(-1):
        y = measure(f"oaconvolve of {taps} taps, {dtype}", name, lambda: run(x))
    assert error(y, filtered(x.astype(complex))) < 2e-6
