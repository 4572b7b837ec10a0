"""A long program is compiled in parts, so that LLVM never sees one long function."""

import re

import numpy as np
import pytest

import sarjit
from sarjit import lowering
from sarjit.backends.cpu import CpuBackend

RNG = np.random.default_rng(0)


def chain(count):
    step = " z = np.fft.fft(z, axis={0} % 2, norm='ortho') * np.exp(1j * {0} * abs(z[0, 0]) / 99)"
    return ["def f(z):", *map(step.format, range(count)), " return z"]


def functions_of(function, *arguments):
    ir = CpuBackend().compile(lowering.lower(function, arguments), until="llvm")
    return [body.count("\n") for body in re.findall(r"^define .*?^}", ir, re.S | re.M)]


def test_functions_do_not_grow_with_the_program(written):
    z = np.ones((24, 24), complex)
    shorter, longer = (functions_of(written(chain(count)), z) for count in (30, 90))
    assert sum(longer) > 2.5 * sum(shorter)
    assert max(longer) < 1.5 * max(shorter)


def test_a_chain_of_sweeps(written):
    function, z = written(chain(30)), RNG.normal(size=(24, 24)) + 0j
    assert len(functions_of(function, z)) > 3
    np.testing.assert_allclose(sarjit.jit(function)(z), function(z), atol=1e-9)


def test_vectors_and_masks_cross_the_cuts_of_a_threaded_loop(written, level):
    steps = [" y = np.where(near, abs(np.exp(1j * y) + 0.1), y * 1.001)"] * 110
    function = written(["def f(x):", " near, y = x > 0, x", *steps, " return y * near + x"])
    x = RNG.normal(size=(64, 256))
    assert len(functions_of(function, x)) > 3
    np.testing.assert_allclose(sarjit.jit(function, threads=2)(x), function(x), rtol=1e-12)


def test_a_failure_in_one_part_ends_the_call(written, capsys):
    steps = [f" s += np.exp(1j * x[n + {k}])" for k in range(120)]
    function = written(["def f(x, n):", " s = 0j", *steps, " print('done')", " return s"])
    kernel, x = sarjit.jit(function), np.arange(400.0)
    assert len(functions_of(function, x, 0)) > 3
    with pytest.raises(IndexError, match="400"):
        kernel(x, 330)
    assert not capsys.readouterr().out
    assert kernel(x, 7) == pytest.approx(function(x, 7), abs=1e-12)
