"""Short lines that are made of straight pieces, which the compiler takes one at a time."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, assert_same, random


def with_fixed_seams(x):
    pads = [np.pad(x, (2, 3), mode) for mode in ("constant", "edge", "reflect", "wrap")]
    moves = (
        np.roll(x, 3, 1),
        np.tile(x, 3),
        np.hstack([x[:, ::-1], x[:, 1:]]),
        np.insert(x, 2, 7, 1),
    )
    return *pads, *moves, np.cumsum(np.repeat(x[:, :4], 11, 1), 1)


@pytest.mark.parametrize(("length", "dtype"), [(5, "c8"), (37, "f4"), (131, "i1")])
def test_fixed_seams(level, length, dtype):
    agrees(with_fixed_seams, np.round(9 * random((7, length), "f8")).astype(dtype))


def with_moving_seams(x, shift):
    places, inner = np.arange(x.shape[1]) + shift, x[:, 1:-1]
    wrapped = x[:, places % len(places)], x[:, abs(np.fmod(places, 19))], x[:, places & 31]
    chosen = x[:, np.where(places.astype(np.uint64) < 20, places & 15, (places + 3) & 15)]
    return *wrapped, chosen, np.cumsum(inner), np.roll(inner, shift % 99), np.append(inner, inner.T)


def test_seams_that_an_argument_moves_even_past_the_end_of_the_integers(level):
    x, kernel = np.arange(23 * 45, dtype="i2").reshape(23, 45), sarjit.jit(with_moving_seams)
    for shift in np.array([0, 1, 44, -7, -40, 2**63 - 20, -(2**63), 2**61 - 9]):
        assert_same(kernel(x, shift), with_moving_seams(x, shift))


def test_threads_share_the_pieces_of_one_long_line():
    agrees(lambda x: np.sort(x[:, 1:], None), random((9001, 38), "f4"))


@pytest.mark.parametrize("dtype", ["u1", "c8"])
def test_ragged_ends_of_transposes(level, dtype):
    x = np.arange(9 * 5 * 21 * 11).reshape(9, 5, 21, 11).astype(dtype)
    agrees(lambda x: (x.T.copy(), x[:, 1:].swapaxes(0, 3).ravel() * 2), x)
