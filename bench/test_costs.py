"""What a kernel costs besides its arithmetic: memory, compiling, loading and being called."""

import time

import numba
import numpy as np
import pytest

import sarjit
from bench.expert import RADAR
from bench.processes import in_new_process, most_resident
from bench.signals import CHAINS, error, fold, plain_options
from sarjit import imaging
from tests.signals import noise

MIB = 2**20


def peak_memory(chain, size):
    """In bytes, of focusing two rasters, and the error of the second."""
    kernel, raw = getattr(imaging, chain), noise((size, size), np.complex64)
    options = plain_options(chain)
    kernel(raw, RADAR, **options)
    image = kernel(raw, RADAR, **options)
    return most_resident(), error(fold(image), kernel.py_func(fold(raw), RADAR, **options))


def first_call(chain):
    kernel, raw = getattr(imaging, chain), noise((1024, 1024), np.complex64)
    start = time.perf_counter()
    image = kernel(raw, RADAR)
    return time.perf_counter() - start, error(image, kernel.py_func(raw, RADAR))


@pytest.fixture(params=CHAINS)
def chain(request):
    return request.param


def test_peak_memory(chain, note, pytestconfig):
    size = max(map(int, pytestconfig.getoption("sizes").split(",")))
    peak, difference = in_new_process(peak_memory, chain, size)
    plane = size * size * np.dtype(np.complex64).itemsize
    note(f"{chain} {size}: peak memory is input + output + {(peak - 2 * plane) / MIB:.0f} MiB")
    assert difference < 2e-6
    assert peak <= 3 * plane + 512 * MIB


def test_first_call(chain, note, tmp_path, monkeypatch):
    monkeypatch.setenv("SARJIT_CACHE_DIR", str(tmp_path / "cache"))
    (cold, difference), (cached, again) = (in_new_process(first_call, chain) for _ in range(2))
    note(f"{chain} 1024: first call {cold:.2f} s, and {cached:.3f} s from the disk cache")
    assert difference == again < 2e-6


def affine(x, gain):
    return x * gain + 1


def total(x, gain):
    return x.sum() * gain


def above(x, gain):
    return x[x > gain]


@pytest.mark.parametrize("name", ["sarjit", "numba", "numpy"])
@pytest.mark.parametrize("function", [affine, total, above], ids=lambda f: f.__name__)
def test_tiny_kernel(function, name, measure):
    runner = {"sarjit": sarjit.jit, "numba": numba.njit, "numpy": lambda f: f}[name](function)
    x = np.arange(8.0)
    result = measure(f"{function.__name__} of 8 elements", name, lambda: runner(x, 2.0))
    assert np.array_equal(result, function(x, 2.0))
