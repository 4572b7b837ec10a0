"""Two frames that are updated in place, beside NumPy, or Numba's parallel mode for loops."""

import numba
import numpy as np
import pytest

import sarjit
from tests.signals import noise

# A rotation keeps the size of what it turns, however often a benchmark repeats it.
COSINE, SINE = np.float32(0.6), np.float32(0.8)


def in_loops(rows):
    def flip_rows(a, _):
        for i in rows(len(a) // 2):
            for j in range(a.shape[1]):
                a[i, j], a[len(a) - 1 - i, j] = a[len(a) - 1 - i, j], a[i, j]

    def butterflies(a, _):
        half = a.shape[1] // 2
        for i in rows(len(a)):
            for j in range(half):
                u, v = a[i, j], a[i, j + half]
                a[i, j], a[i, j + half] = COSINE * u + SINE * v, COSINE * v - SINE * u

    def order_pairs(a, b):
        for i in rows(len(a)):
            for j in range(a.shape[1]):
                a[i, j], b[i, j] = min(a[i, j], b[i, j]), max(a[i, j], b[i, j])

    def clip_and_count(a, _):
        count = 0
        for i in rows(len(a)):
            for j in range(a.shape[1]):
                if a[i, j] >= 1:
                    a[i, j] = 1
                    count += 1
        return count

    return flip_rows, butterflies, order_pairs, clip_and_count


def rotate(a, b):
    a[:], b[:] = COSINE * a + SINE * b, COSINE * b - SINE * a


def change_since_last(last, frame):
    change = frame - last
    last[:] = frame
    return change


def shift_rows(a, _):
    a[:, 1:] = a[:, :-1]


def slide(a, _):
    line = a.reshape(-1)
    line[:-100] = line[100:]


PEERS = {function: function for function in (rotate, change_since_last, shift_rows, slide)} | {
    function: numba.njit(parallel=True)(parallel)
    for function, parallel in zip(in_loops(range), in_loops(numba.prange), strict=True)
}


@pytest.mark.parametrize("shape", [(45, 50), (400, 600), (2000, 3001)], ids=str)
@pytest.mark.parametrize("is_ours", [True, False])
@pytest.mark.parametrize("function", PEERS)
def test_frames_in_place(function, is_ours, shape, measure):
    frames, peer = (
        [noise(shape, np.float32, seed) for seed in (0, 1)],
        PEERS[function],
    )
    runner, expected = sarjit.jit(function) if is_ours else peer, [each.copy() for each in frames]
    assert np.array_equal(runner(*frames), peer(*expected))
    np.testing.assert_allclose(frames, expected, 0, 1e-6)
    name = "sarjit" if is_ours else "numpy" if peer is function else "numba"
    measure(f"{function.__name__} {shape[0]}x{shape[1]}", name, lambda: runner(*frames))
