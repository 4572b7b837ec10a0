"""Stacks of small vectors and matrices, whose axes the compiler joins, and updates of parts."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, assert_same, raises_alike, random


def moved_along_first_axis(x, k):
    ends = np.pad(x, [(2, 1), (0, 0), (0, 0)])
    return np.roll(x, 3, 0), np.roll(x, -5), np.concatenate([x[1:], -x]), ends, x[k:] * 2, x.copy()


def reduced(x, k):
    counts = (x.real > 0).sum(), (x.real > 8).any(), x.real.argmax()
    return x.sum(), x.sum((1, 2)), x.real.max(0), x[k:].sum(), np.cumsum(x, 0), *counts


def broadcast(x, k):
    return x * x[k], x * x[..., :1], x - x[:, :1, :1], np.stack([x, -x], -1), x * x[0, 0]


def shared_and_updated(x, k):
    y = x + 1
    y[40:] *= -1
    x += y * y
    return y


def wholes(shape, dtype):
    """Their sums are exact in any order."""
    return np.round(3 * random(shape, "c16" if dtype == "c8" else "f8")).astype(dtype)


@pytest.mark.parametrize(
    ("shape", "dtype"), [((523, 3, 3), "c8"), ((131, 2, 8), "f4"), ((70, 17, 6), "i1")], ids=str
)
@pytest.mark.parametrize(
    "function", [moved_along_first_axis, reduced, broadcast, shared_and_updated]
)
def test_short_axes_agree(function, shape, dtype):
    agrees(function, wholes(shape, dtype), 2)


@pytest.mark.parametrize("key", [np.s_[..., ::2], np.s_[:, 1:], np.s_[::-1]], ids=str)
@pytest.mark.parametrize("function", [moved_along_first_axis, reduced])
def test_only_rows_that_lie_end_to_end_are_joined(function, key):
    x = wholes((90, 3, 4), "f8")[key]
    assert_same(sarjit.jit(function)(x, 2), function(x, 2))


def test_the_first_failure_in_joined_rows_decides():
    def total(x):
        found = 0
        for row in x:
            for value in row:
                found += int(value)
        return found

    x = np.ones((3000, 3))
    x[2100, 2], x[2101, 0] = np.inf, np.nan
    raises_alike(total, x)


def multilooked(c):
    out = np.zeros((len(c) // 2, 3, 3), c.dtype)
    for i in range(len(out)):
        for look in range(2):
            for p in range(3):
                for q in range(3):
                    out[i, p, q] += c[2 * i + look, p, q]
    return out


def squared_in_place(c):
    """Each sum reads elements that the loop has already changed, and one that data chooses."""
    for i in range(len(c)):
        for p in range(2):
            for q in range(3):
                c[i, p, q] += c[i, q, p] - c[i, p, int(c[i, 2, 2].real) % 3]
                c[i, p, q] -= c[i - 1, p, q]


def rotated_points(c):
    points, out = c[:, 0], np.zeros((len(c), 3), c.dtype)
    for i in range(len(c)):
        for p in range(3):
            for q in range(3):
                out[i, p] += c[0, p, q] * points[i, q]
    return out


@pytest.mark.parametrize("function", [multilooked, squared_in_place, rotated_points])
def test_loops_over_small_matrices_agree(function):
    agrees(function, wholes((21, 3, 3), "c8"))


@pytest.mark.parametrize("function", [multilooked, rotated_points])
def test_the_elements_of_small_matrices_share_a_pass(function):
    assert sarjit.jit(function).explain(random((9000, 3, 3))).count("\nsweep") <= 1


def updated_in_parts(x):
    half = len(x) // 2
    x[::2] *= -1
    x[1::2, ::-3] += 1
    x[:half] = x[half:]
    x[:, : x.shape[1] // 3] = 0


def overlapping_parts(x):
    half = len(x) // 2
    x[: half + 1] = x[half - 1 :]
    x[1:] -= x[:-1]
    x[:, ::-1] = x


@pytest.mark.parametrize("function", [updated_in_parts, overlapping_parts])
def test_updates_of_parts_agree(function):
    agrees(function, random((60, 77), "c8"))


def running_sums(x):
    for i in range(1, len(x)):
        x[i, i] += x[i - 1, i - 1]
    x[:] = np.fft.fft(x)


@pytest.mark.parametrize("key", [np.s_[2:-2, 1:], np.s_[::-1, ::2]], ids=str)
@pytest.mark.parametrize("function", [updated_in_parts, overlapping_parts, running_sums])
def test_updates_of_a_view_agree_and_leave_the_rest(function, key):
    ours, theirs = random((40, 96), "c8"), random((40, 96), "c8")
    sarjit.jit(function)(ours[key])
    function(theirs[key])
    assert_same(ours, theirs)


@pytest.mark.parametrize("key", [np.s_[:], np.s_[2:-2, 1:]], ids=str)
@pytest.mark.parametrize("function", [updated_in_parts, running_sums])
def test_updates_of_parts_take_no_copy(function, key):
    plan = sarjit.jit(function).explain(random((600, 770), "c8")[key])
    assert "0 B of temporaries" in plan


def test_a_result_is_also_stored_in_a_strided_argument():
    def stored(x):
        y = x + 1
        x[:] = y
        return y

    ours, theirs = random((2, 30, 8))[:, :, ::2]
    theirs[:] = ours
    assert_same((sarjit.jit(stored)(ours), ours), (stored(theirs), theirs))


def test_a_strided_update_stays_in_the_sweep_of_its_fft():
    def centred(x):
        spectrum = np.fft.fft(x)
        spectrum[1::2] *= -1
        spectrum[:, ::-3] += 1
        return spectrum

    x = random((60, 64), "c8")
    assert agrees(centred, x).explain(x).startswith("1 sweep")
