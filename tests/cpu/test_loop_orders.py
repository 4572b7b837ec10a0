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


def overlap_add(frames, hop):
    count, length = frames.shape
    out = np.ones((count - 1) * hop + length, int)
    for i in range(count):
        for k in range(length):
            out[i * hop + k] = out[i * hop + k] * 3 % 1009 + frames[i, k]
    return out


def test_each_element_takes_overlapping_frames_in_their_order():
    frames = np.arange(30 * 24).reshape(30, 24)
    assert "in order" not in agrees(overlap_add, frames, 6).explain(frames, 6)
    agrees(overlap_add, frames, 5)


def test_a_dear_factor_may_lead_to_another():
    def spread(x, h):
        out = np.zeros(len(x) + len(h) - 1)
        for j in range(len(x)):
            gain = np.sin(x[j])
            out[j : j + len(h)] += np.where(gain > 0, gain * h, gain * gain)
        return out

    agrees(spread, random(100), random(20))


def folded(x, period):
    out = np.ones(period, int)
    for k in range(len(x)):
        out[k % period] = out[k % period] * 3 % 1009 + x[k] * (k // period)
    return out


def test_folding_by_a_period_that_leaves_a_part():
    x = np.arange(1000)
    assert "3 sweeps" in agrees(folded, x, 35).explain(x, 35)


@pytest.mark.parametrize(("rows", "manner"), [(40, "shared among threads"), (41, "in order")])
def test_rows_are_swapped_with_no_copy_and_shared_unless_they_meet(rows, manner):
    def flipped(x):
        for i in range((len(x) + 1) // 2):
            for j in range(x.shape[1]):
                x[i, j], x[-1 - i, j] = x[-1 - i, j] + i, x[i, j]

    x = random((rows, 5000))
    plan = agrees(flipped, x).explain(x)
    assert manner in plan and " 0 B of temporaries" in plan
