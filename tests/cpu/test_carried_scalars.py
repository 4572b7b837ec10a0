"""Scalars that a loop carries, and that still leave its iterations independent."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees


def joined_bits(x):
    parity, seen, common = np.zeros(len(x), x.dtype), 0, -1
    for i in range(len(x)):
        for j in range(x.shape[1]):
            parity[i] ^= x[i, j]
            seen |= int(x[i, j]) & 0x5A
            if x[i, j] > 119:
                common &= int(x[i, j])
    return parity, seen, common


def flags(x):
    out, clear = np.zeros((2, len(x)), np.bool_), True
    for i in range(len(x)):
        found, fits = False, True
        for j in range(x.shape[1]):
            if x[i, j] == 7:
                found = True
            fits = fits and x[i, j] != 9
            if x[i, j] == 1 and j == 5:
                clear = False
        out[0, i], out[1, i] = found, fits
    return out, clear


def last_hits(x):
    places, level = np.zeros(len(x), np.int64), -1.0
    for i in range(len(x)):
        place = -1
        for j in range(x.shape[1]):
            if x[i, j] == 7:
                place, level = j, i + j / 2
        places[i] = place
    return places, level


def strongest(x):
    best, place, beaten = x[0, 0], 0, False
    for i in range(len(x)):
        for j in range(x.shape[1]):
            if x[i, j] > best:
                best, place, beaten = x[i, j], j, True
    return best, place, beaten


def differences(x):
    out, previous, before, turns = np.empty(x.shape), 5.0, -2.0, 0
    for i in range(len(x)):
        for j in range(1, x.shape[1], 2):
            sample = float(x[i, j])
            out[i, j - 1], out[i, j] = sample - previous, sample - before
            turns += (sample > previous) != (previous > before)
            before, previous = previous, sample
    return out, previous, before, turns


@pytest.mark.parametrize("dtype", ["u1", "i1"])
@pytest.mark.parametrize("function", [joined_bits, flags, last_hits, strongest, differences])
def test_such_loops_agree_and_are_not_run_in_order(function, dtype):
    x = np.random.default_rng(0).integers(0, 256, (21, 150)).astype(dtype)
    kernel = agrees(function, x)
    agrees(kernel, np.zeros_like(x))
    assert "loop, in order" not in kernel.explain(x)


def test_what_only_looks_like_them_is_kept_in_order():
    def lookalikes(x):
        mixed, toggled, a, b = 0, False, 1, 2
        for k in range(len(x)):
            mixed = (mixed ^ int(x[k])) | (k & 4)
        for k in range(len(x)):
            toggled = False if toggled else bool(x[k] > 9)
        for k in range(len(x)):
            a, b = b + int(x[k]), a
        return mixed, toggled, a, b

    agrees(sarjit.jit(lookalikes), np.random.default_rng(0).integers(0, 256, 99).astype("u1"))
