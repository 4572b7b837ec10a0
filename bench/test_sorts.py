"""Sorts and ranks of short rows, long rows, columns and one long line, beside NumPy."""

import numpy as np
import pytest

import sarjit

FUNCTIONS = {
    "sort": lambda x, axis: np.sort(x, axis),
    "argsort": lambda x, axis: np.argsort(x, axis),
    "partition": lambda x, axis: np.partition(x, x.shape[axis] // 3, axis),
    "median": lambda x, axis: np.median(x, axis),
}
LAYOUTS = ((20_000, 12), 1), ((333, 500), 1), ((333, 500), 0), ((500, 4099), 1), ((2_000_000,), 0)


@pytest.mark.parametrize("name", ["sarjit", "numpy"])
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize(("shape", "axis"), LAYOUTS, ids=str)
@pytest.mark.parametrize("function", FUNCTIONS)
def test_sorts(function, shape, axis, dtype, name, measure):
    x = (np.random.default_rng(0).standard_normal(shape) * 5000).astype(dtype)
    plain = FUNCTIONS[function]
    runner = sarjit.jit(plain) if name == "sarjit" else plain
    group = f"{function} {'x'.join(map(str, shape))} axis {axis} {dtype}"
    result, expected = measure(group, name, lambda: runner(x, axis)), plain(x, axis)
    if function == "argsort":
        result, expected = (np.take_along_axis(x, order, axis) for order in (result, expected))
    elif function == "partition":
        sides = np.split(result, [x.shape[axis] // 3, x.shape[axis] // 3 + 1], axis)
        result, expected = np.concatenate([np.sort(y, axis) for y in sides], axis), np.sort(x, axis)
    np.testing.assert_array_equal(result, expected)
