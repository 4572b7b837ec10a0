"""Large arrays take other paths than small ones, through the code that is shared with the CPU."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import random
from tests.library.tables import expressions, function_of

from .test_lowering import assert_agrees

SHAPE = 64, 256
DATA = {
    "x": random(SHAPE, "f4"),
    "z": random(SHAPE, "c8", 1),
    "k": abs(random(SHAPE, "i2", 2)),
    "v": random(20_000, "f4", 3),
}
SPREAD = """
    z.copy(); z.T.copy(); shifted(z); mixed(x, x + 1); x[x > 0]; np.argwhere(k); np.isin(k, k[0])
    np.delete(v, k[0]); np.partition(x, 1); np.median(v); np.histogram(x)[0]; np.any(z == 0)
    x @ x.T; np.fft.rfft(x); np.convolve(v, x[0]); np.interp(x, np.sort(v), v); np.packbits(k, 1)
    ndimage.binary_propagation(x > 2, mask=x > 0); la.det(x.reshape(-1, 4, 4))
    np.bincount(k[x > 0].astype('u1'))
"""


def shifted(history):
    history[1:] = history[:-1]
    history[:, :-1] = history[:, 1:]


def mixed(a, b):
    a[:], b[:] = a + b, a - b
    return b


@pytest.mark.parametrize("case", expressions(SPREAD))
def test_a_design_is_emitted(case, tmp_path):
    function, arguments = function_of([case], DATA, shifted=shifted, mixed=mixed)
    options = {"samples_per_cycle": 2, "strip": 16, "vectors": False}
    assert sarjit.jit(function).emit_hls(tmp_path, *arguments, **options).report["cycles"] > 0


def test_large_masks_and_sets_agree_with_numpy(tmp_path):
    def kernel(x, k):
        return x[x > 0], np.isin(k, k[0] // 2)

    arguments = DATA["x"], DATA["k"]
    assert_agrees(sarjit.jit(kernel).emit_hls(tmp_path, *arguments), kernel, *arguments)
