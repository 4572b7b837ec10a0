"""After its first call, a small kernel's guards and results are compiled code too."""

import collections
import gc
import inspect
import itertools
import math
import pydoc
import sys
import types
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sarjit

GAIN = 2.5
TAPER = np.hanning(8)
X = np.arange(8.0)
Radar = collections.namedtuple("Radar", "prf gain")


def root(value, power=2):
    return math.sqrt(abs(value)) ** power


def tapered(x, offset):
    y = np.zeros(len(x))
    for k in range(len(x)):
        y[k] = root(x[k]) * GAIN * TAPER[k] + offset
    return y


def pick(x, k):
    return x[k], x * 2


def shift(source, target):
    for k in range(len(source)):
        target[k] = source[k] + 1


def warm(function, *arguments, **keywords):
    kernel = sarjit.jit(function)
    kernel(*arguments, **keywords)
    return kernel


def python_functions_run(call):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        call()
    finally:
        sys.setprofile(None)
    return names[1:]


@pytest.mark.parametrize(
    ("function", "arguments"),
    [
        (tapered, (X, 1)),
        (pick, (X[::-2], 3)),
        (shift, (X, X.copy())),
        (lambda x: x[x > 2], (X,)),
        (lambda x, p: x * p.gain / p.prf, (X, Radar(2.0, np.float32(3)))),
    ],
)
def test_no_python_runs(function, arguments):
    for kernel in warm(function, *arguments), warm(function, *arguments):  # from the cache too
        assert python_functions_run(lambda k=kernel: k(*arguments)) == []


def test_no_python_runs_for_keywords_or_for_a_few_shapes_in_turn():
    kernel = sarjit.jit(pick)

    def calls():
        return kernel(X, 1)[0], kernel(X, k=2)[0], kernel(k=0, x=X[3:])[0], kernel(X[5:], 1)[0]

    assert calls() == calls() == (1, 2, 3, 6)
    assert python_functions_run(calls) == []


def test_an_old_variant_comes_back_to_the_front():
    kernel = sarjit.jit(pick)
    for size in [8, 7, 6, 5, 4, *[8] * 20]:
        assert kernel(X[:size], -1)[0] == size - 1
    assert python_functions_run(lambda: kernel(X, 1)) == []


def test_a_design_is_of_the_last_call(tmp_path):
    kernel = sarjit.jit(lambda x: x * 2)
    for size in 5, 7, 5:
        kernel(np.ones(size))
    assert_array_equal(kernel.emit_hls(tmp_path).csim(np.ones(5)), np.full(5, 2))


@pytest.mark.parametrize(
    "number",
    [True, False, -3, 2.5, 1 - 2j, np.True_, np.int8(-3), np.uint64(2**63), np.float32(2.5)],
    ids=repr,
)
def test_numbers_come_back_with_their_types(number):
    def function(x, n):
        return n, x.astype(np.complex64)[3], None, "text", [n, n]

    result, expected = warm(function, X, number)(X, number), function(X, number)
    assert repr(result) == repr(expected)


def test_results_whose_sizes_data_decides():
    def function(x, level):
        return x[x[:, 0] > level], np.flatnonzero(x > level).astype(np.int16), x[x < level] > 0

    x = np.arange(60_000.0).reshape(-1, 3)
    kernel = warm(function, x, 0.0)
    for level in -1.0, 7.0, 59_990.0, 1e9:  # from results that are copied to those taken over
        for actual, expected in zip(kernel(x, level), function(x, level), strict=True):
            assert_array_equal(actual, expected, strict=True)
            assert actual.flags.owndata


def unaligned(x):
    moved = np.ndarray(x.shape, x.dtype, bytearray(x.nbytes + 1), 1)
    moved[...] = x
    return moved


@pytest.mark.parametrize(
    "other",
    [
        np.arange(9.0),
        X.reshape(8, 1),
        X.reshape(1, 8),
        X[::-1],
        np.arange(16.0)[::2],
        X.astype(np.int64),
        X.astype(">f8"),
        X.astype(np.dtype(float, metadata={"unit": "m"})),
        unaligned(X),
        np.array(3.0),
        3.0,
        3,
    ],
    ids=repr,
)
def test_another_array_is_not_taken_for_the_last(other):
    def function(x):
        return x * 3 + 1

    kernel = warm(function, X)
    for x in other, X, other, other:
        assert_array_equal(kernel(x), function(x), strict=True)


def test_a_subclass_is_not_taken_for_an_array():
    with pytest.raises(sarjit.CompileError, match="MaskedArray"):
        warm(tapered, X, 1)(np.ma.array(X), 1)


def test_a_target_must_still_be_writable():
    target = X.copy()
    kernel = warm(shift, X, target)
    target.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        kernel(X * 2, target)
    assert_array_equal(target, X + 1)


@pytest.mark.parametrize(("step", "other_step"), [(1, 1), (-1, 1), (2, -1)])
def test_arrays_that_come_to_share_one_element(step, other_step):
    def views(memory, gap):
        source = memory[40 : 40 + 12 * abs(step) - abs(step) + 1]
        start = 40 + len(source) + gap if gap > -2 else 40 - 12 - (gap + 3)
        return source[::step], memory[start : start + 12][::other_step]

    kernel = warm(shift, *views(np.zeros(99), 0))
    for gap in 0, -1, 0, -3, -4:
        actual, expected = np.arange(99.0), np.arange(99.0)
        kernel(*views(actual, gap))
        shift(*views(expected, gap))
        assert_array_equal(actual, expected)
    assert len(kernel.signatures) == 3


def test_code_defaults_builtins_and_modules_may_change(monkeypatch):
    kernel = warm(tapered, X, 1)
    for owner, name, value in [
        (root, "__defaults__", (3,)),
        (sys.modules[__name__], "abs", np.square),
        (sys.modules[__name__], "math", types.SimpleNamespace(sqrt=np.cos)),
        (root, "__code__", (lambda value, power: value - power).__code__),
        (tapered, "__code__", (lambda x, offset: x - offset).__code__),
    ]:
        before = tapered(X, 1)
        monkeypatch.setattr(owner, name, value, raising=False)
        assert not np.allclose(before, tapered(X, 1))
        np.testing.assert_allclose(kernel(X, 1), tapered(X, 1), rtol=1e-14)


def test_a_global_may_go(monkeypatch):
    kernel = warm(tapered, X, 1)
    monkeypatch.delattr(sys.modules[__name__], "GAIN")
    with pytest.raises(NameError, match="GAIN"):
        kernel(X, 1)


def test_an_integer_may_outgrow_its_register():
    assert warm(lambda n: n > 0, 1)(2**64) is True


def test_calls_may_take_any_form():
    kernel, out = warm(tapered, X, 1), np.empty(8)
    calls = [lambda: kernel(X, offset=2), lambda: kernel(offset=2, x=X), lambda: kernel(X, 2)]
    calls += [lambda: kernel(X, 2, out=out), lambda: sarjit.Kernel.__call__(kernel, X, 2)]
    for call in itertools.chain(calls, calls):
        np.testing.assert_allclose(call(), tapered(X, 2), rtol=1e-14)
    for arguments in (), (X,), (X, 1, 1):
        with pytest.raises(TypeError):
            kernel(*arguments)


def test_it_can_be_disabled_between_calls(monkeypatch):
    kernel = warm(pick, X, 1)
    monkeypatch.setenv("SARJIT_DISABLE", "1")
    assert "pick" in python_functions_run(lambda: kernel(X, 1))


def test_an_interrupt_among_the_guards_is_not_a_miss():
    class Settings:
        def __getattr__(self, name):
            if errors:
                raise errors.pop()
            if name != "gain":
                raise AttributeError(name)
            return 2.0

    settings, errors = Settings(), []
    kernel = warm(lambda x, s: x * s.gain, X, settings)
    errors.append(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt):
        kernel(X, settings)
    errors.append(LookupError)
    assert_array_equal(kernel(X, settings), X * 2)


def test_hits_misses_and_failures_keep_no_references():
    x, other, kernel, windowed = X.copy(), X[:5].copy(), sarjit.jit(pick), sarjit.jit(tapered)
    masked = sarjit.jit(lambda x: x[x > 2])

    def counts():
        for _ in range(50):
            masked(x), windowed(x, 1), kernel(x, 1), kernel(x, 1), kernel(other, 1), kernel(x, k=1)
            with pytest.raises(IndexError, match="index 8 is out of bounds"):
                kernel(x, 1), kernel(x, 8)
        gc.collect()
        watched = x, other, x.dtype, TAPER, GAIN, root, root.__defaults__, pick, pick.__code__
        return [sys.getallocatedblocks() // 50, *map(sys.getrefcount, watched)]

    _, (blocks, *before), (later_blocks, *after) = counts(), counts(), counts()
    assert before == after
    assert later_blocks - blocks <= 1


def test_a_dropped_kernel_frees_its_closure_at_once():
    def made():
        table = X.copy()
        kernel = warm(lambda x: x * table, X)
        gc.collect()  # the compiler's own cycles
        return kernel.__call__, weakref.ref(table)

    call, reference = made()
    assert_array_equal(call(X[:1]), X[:1] * X)
    gc.collect()
    del call
    assert reference() is None


def test_a_kernel_that_its_function_refers_to_is_collected():
    def made():
        holder = types.SimpleNamespace(gain=2.0)
        holder.kernel = warm(lambda x: x * holder.gain, X)
        return weakref.ref(holder.kernel)

    reference = made()
    gc.collect()
    assert reference() is None


def test_a_warm_kernel_still_describes_itself():
    kernel = warm(tapered, X, 1)
    assert inspect.signature(kernel) == inspect.signature(tapered)
    assert list(inspect.signature(kernel.__call__).parameters) == ["arguments", "keywords"]
    assert "tapered(x, offset)" in pydoc.render_doc(kernel, renderer=pydoc.plaintext)
    assert "emit_hls" in pydoc.render_doc(sarjit.Kernel, renderer=pydoc.plaintext)
