"""Loops that go in the order of what they read, and are turned to go by what they write."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, random


def spread(x, taps):
    out = np.ones((x.shape[0] + 4, x.shape[1] + 6), int)
    for i in range(x.shape[0]):
        for j in range(x.shape[1]):
            # Unlike a sum, this shows the order of the updates.
            out[i : i + 5, j + 1 : j + 7] = (
                out[i : i + 5, j + 1 : j + 7] * 3 % 1009 + x[i, j] * taps
            )
    return out


def test_each_element_takes_overlapping_updates_in_their_order():
    x, taps = np.arange(12 * 40).reshape(12, 40), np.arange(30).reshape(5, 6)
    assert "in order" not in agrees(spread, x, taps).explain(x, taps)


def rotated(x, down, along):
    out = np.zeros_like(x)
    rows, columns = x.shape
    for i in range(rows):
        for j in range(columns):
            out[(i + down) % rows, (j - along + 1) % columns] += x[i, j] * j
    return out


def test_a_circular_shift_either_way_and_by_many_turns():
    x, kernel = random((16, 21)), sarjit.jit(rotated)
    for shift in (0, 0), (3, 20), (-5, -1), (1000, -999), (1 << 40, 7):
        agrees(kernel, x, *shift)
    assert "sweep" in kernel.explain(x, 3, 20) and "in order" not in kernel.explain(x, 3, 20)


@pytest.mark.parametrize("shift", [1, 7])
def test_a_circular_shift_in_place_keeps_its_order(shift):
    def smeared(x, shift):
        for j in range(len(x)):
            x[(j + shift) % len(x)] = x[j] + 1

    agrees(smeared, random(40), shift)
