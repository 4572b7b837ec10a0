import gc
import sys
import tempfile
import weakref

import numpy as np
import pytest

import sarjit
from sarjit.lowering import lower

from ..language.agreement import agrees

GAIN = 2.0
TAPER = np.ones(3)


def shaped(x):
    return x + 1


def uses_globals(x):
    return shaped(x) * GAIN * TAPER


def test_globals_closures_and_helpers_mean_what_they_mean_at_the_call(monkeypatch):
    module, x = sys.modules[__name__], np.arange(3.0)
    kernel = sarjit.jit(uses_globals)
    kernel(x)
    monkeypatch.setattr(module, "GAIN", 5.0)
    monkeypatch.setattr(module, "TAPER", np.arange(3.0))
    np.testing.assert_array_equal(kernel(x), uses_globals(x))
    TAPER[0] = 7
    np.testing.assert_array_equal(kernel(x), uses_globals(x))
    assert len(kernel.signatures) == 1
    for helper in (lambda x: x - 1, np.negative):
        monkeypatch.setattr(module, "shaped", helper)
        np.testing.assert_array_equal(kernel(x), uses_globals(x))

    offset = 1
    closure = sarjit.jit(lambda x: x + offset)
    closure(x)
    offset = 4
    np.testing.assert_array_equal(closure(x), x + 4)


def test_only_the_size_that_scalars_lead_to_is_specialised_on():
    kernel = sarjit.jit(lambda length, rate: np.arange(int(length * rate)) / rate)
    np.testing.assert_array_equal(kernel(1.0, 4.5), np.arange(4) / 4.5)
    np.testing.assert_array_equal(kernel(2.0, 2.25), np.arange(4) / 2.25)
    assert len(kernel.signatures) == 1
    assert kernel(3.0, 2.25).shape == (6,)


def test_a_window_moves_without_recompiling():
    kernel, x = sarjit.jit(lambda x, k: x[k : k + 3] * 1), np.arange(9)
    for k in (0, 4, -5):
        np.testing.assert_array_equal(kernel(x, k), x[k : k + 3])
    assert len(kernel.signatures) == 1
    np.testing.assert_array_equal(kernel(x, 7), x[7:])


def in_looks(x, k):
    out = np.zeros(len(x) // k)
    for j in range(len(out)):
        out[j] = x[j * k]
    return out


def in_blocks(x, k):
    out = np.zeros(5)
    for j in range(5):
        for b in range(k):
            out[j] += x[j * k + b]
    return out


def in_steps(x, k):
    total = 0.0
    for j in range(0, len(x), k):
        total += x[j]
    return total


@pytest.mark.parametrize("function", [in_looks, in_blocks, in_steps])
def test_a_small_stride_is_a_constant_and_a_large_one_is_not(function):
    kernel, x = sarjit.jit(function), np.arange(400.0)
    for k in (3, 70, 71, 4, 79):
        np.testing.assert_array_equal(kernel(x, k), function(x, k))
    assert len(kernel.signatures) == 3
    assert "i64" not in kernel.to_mlir(x, 3).partition("\n")[0]
    assert "i64" in kernel.to_mlir(x, 70).partition("\n")[0]


def test_a_short_gate_moves_without_recompiling():
    @sarjit.jit
    def gated(x, start, stop):
        out = np.zeros(20)
        for j in range(20):
            for b in range(stop - start):
                out[j] += x[j + start + b]
        return out

    for start in 0, 5, 9:
        agrees(gated, np.arange(40.0), start, start + 4)
    assert len(gated.signatures) == 1


def test_a_divisor_stays_an_argument_unless_the_size_fixes_it():
    capped = sarjit.jit(lambda x, k: x[: min(9000 // k, 5)] * k)
    for k in 20, 21:
        agrees(capped, np.arange(9.0), k)
    assert len(capped.signatures) == 1
    agrees(lambda span, step: np.ones(int(span / step)), *np.array([99, 2], "m8[s]"))


def test_a_branch_on_a_scalar_is_specialised_only_if_its_sides_differ():
    def joined(x, level):
        return x * level if level > 1 else x + level

    def apart(x, level):
        return x[:2] * level if level > 1 else x.astype(np.float32)

    x = np.arange(3.0)
    for function, count in ((joined, 1), (apart, 2)):
        kernel = sarjit.jit(function)
        for level in (2.0, 0.5, 3.0, 0.0):
            np.testing.assert_array_equal(kernel(x, level), function(x, level), strict=True)
        assert len(kernel.signatures) == count


def test_set_up_code_that_fails_on_one_call_can_succeed_on_the_next():
    def lookup(x, table, rate):
        if rate == 0:
            raise ValueError("no rate")
        if x[0] > 0:
            return table["gain"] * np.ones(int(4 / rate)).sum()
        return x[0]

    kernel, x = sarjit.jit(lookup), np.ones(1)
    assert kernel(-x, {}, 2.0) == -1
    with pytest.raises(KeyError):
        kernel(x, {}, 2.0)
    assert kernel(x, {"gain": 3.0}, 2.0) == 6
    with pytest.raises(ValueError, match="no rate"):
        kernel(x, {"gain": 3.0}, 0.0)


def unaligned(values):
    array = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


def in_records(values):
    """The strides are no multiple of the size of an element."""
    records = np.zeros(values.shape, [("value", values.dtype), ("flag", np.int32)])
    records["value"] = values
    return records["value"]


def mapped(values):
    with tempfile.TemporaryFile() as file:
        array = np.memmap(file, values.dtype, "w+", shape=values.shape)
    array[...] = values
    return array


@pytest.mark.parametrize(
    "layout",
    [
        *(np.asfortranarray, unaligned, in_records, mapped),
        *(lambda a: a.astype(">f8"), lambda a: a[::-1, ::2]),
    ],
)
def test_any_layout_is_read_and_written(layout):
    def update(x):
        x[0] += x[1]
        return x * 2

    actual, expected = (layout(np.arange(12.0).reshape(3, 4)) for _ in range(2))
    np.testing.assert_array_equal(sarjit.jit(update)(actual), update(expected))
    np.testing.assert_array_equal(actual, expected)


def test_a_read_only_argument_is_read_but_never_written():
    x = np.broadcast_to(np.arange(3.0), (2, 3))
    np.testing.assert_array_equal(sarjit.jit(lambda x: x + 1)(x), x + 1)
    kernel, frozen = sarjit.jit(lambda x: x.fill(1)), np.zeros(3)
    kernel(np.zeros(3))
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        kernel(frozen)


def test_returned_views_share_memory_as_numpys_do():
    def views(x):
        y = x * 2
        return x, x[int(x[0, 1])], x.T.imag, y, y[:, ::-1], x.copy()

    x = np.arange(6).reshape(2, 3) * (1 + 1j)
    with pytest.warns(np.exceptions.ComplexWarning):
        expected = views(x)
    same, row, imag, y, turned, copied = results = sarjit.jit(views)(x)
    np.testing.assert_equal(results, expected)
    assert same is x
    assert np.shares_memory(row, x) and np.shares_memory(imag, x) and np.shares_memory(y, turned)
    assert not np.shares_memory(copied, x)


@pytest.mark.parametrize("order", "CF")
def test_a_result_is_the_argument_on_the_paths_where_it_is_in_numpy(order):
    @sarjit.jit
    def limited(x):
        if x.max() > 1:
            x = x / x.max()
        return x

    small, large = (np.full((2, 3), value, order=order) for value in (0.5, 4.0))
    assert limited(small) is small
    np.testing.assert_array_equal(limited(large), large / 4)


def test_a_program_does_not_keep_its_example_alive():
    x = np.ones(3)
    reference = weakref.ref(x)
    program = lower(uses_globals, (x,))
    del x
    gc.collect()
    assert reference() is None
    assert program.signature == "(float64[3])"


def test_a_bool_that_is_tested_is_a_mode_and_a_comparison_is_not():
    @sarjit.jit
    def weighted(x, taper, p):
        if taper:
            x = x * np.hanning(len(x))
        return x if not p["negate"] else -x

    @sarjit.jit
    def limited(x, gain):
        return x * gain if gain > 1 else x + gain

    x = np.arange(5.0)
    for taper, negate in [(True, False), (False, True), (True, True), (True, False)]:
        agrees(weighted, x, taper, {"negate": negate})
        assert "scf.if" not in weighted.to_mlir(x, taper, {"negate": negate})
    for gain in (0.5, 2.0):
        agrees(limited, x, gain)
    assert (len(weighted.signatures), len(limited.signatures)) == (3, 1)
