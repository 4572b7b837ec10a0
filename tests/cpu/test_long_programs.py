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


# Each step reaches the one before it twice, so whatever follows every path would never end.
DOUBLING = {
    "the origins of a result": (
        [" y = x.copy()"],
        " if x[{0}] > 3:\n  if x[{0} + 1] > 4: y = y[::-1] + 1",
        [" return y"],
    ),
    "views with other dtypes": (
        [" z = x * 1j"],
        " pairs = z.view('f8'); pairs[{0}] += 1; z = pairs.view('u1').view('c16')",
        [" return z"],
    ),
    "the range of a counter": (
        [" s = 0", " for i in range(30):", "  a = i % 7; b = a + 2"],
        "  a, b = a + b, a - b; a, b = (a + b) >> 1, (a - b) >> 1",
        ["  for j in range(20):\n   if j > a + 9: break\n   s = s // 2 + j + b", " return s"],
    ),
    "the facts of a condition": (
        [" ok = n < 9"],
        " ok = (ok & (x[{0}] < 7)) & (ok & (n != {0} + 9))",
        [" return x * ok"],
    ),
    "the reasons that a loop ends": (
        [
            " y = np.zeros(9)\n for i in range(9):\n  p, ok = x[i], True",
            "  while ok:\n   p = 2 * p + 1\n   ok = p < 99",
        ],
        "   ok = (ok & (p != {0}.5)) & (ok & (p != {0}.25))",
        ["  y[i] = x[int(p) % n]", " return y"],
    ),
}


@pytest.mark.parametrize(("start", "step", "end"), DOUBLING.values(), ids=DOUBLING)
def test_steps_that_share_what_went_before(written, start, step, end):
    function = written(["def f(x, n):", *start, *map(step.format, range(40)), *end])
    x = np.arange(50.0) % 7
    np.testing.assert_array_equal(sarjit.jit(function)(x, 3), function(x, 3))


def test_guesses_in_nested_branches_take_linear_room(written):
    def walk(count):
        step = "  if x[a] > {}:\n   a = a % 7 + 1\n  elif x[a + 1] > 2:\n   a //= 2"
        start = "def f(x, at):", " y = at * 0", " for i in range(len(at)):", "  a = at[i]"
        end = "  assert a < 50", "  y[i] = a", " return y"
        return written([*start, *map(step.format, range(count)), *end])

    x, at = np.arange(90.0) % 11, RNG.integers(0, 40, 30)
    shorter, longer = (sum(functions_of(walk(count), x, at)) for count in (8, 16))
    assert longer < 2 * shorter
    np.testing.assert_array_equal(sarjit.jit(walk(8))(x, at), walk(8)(x, at))
