"""Sorts and ranks of lines that are too long for one network, in each layout."""

import numpy as np
import pytest

import sarjit

every_dtype = pytest.mark.parametrize("dtype", ["f4", "f8", "u2"])
every_layout = pytest.mark.parametrize(
    ("shape", "axis"), [((3, 2500), 1), ((1100, 19), 0), ((70, 11), 1), ((40_000,), 0)], ids=str
)


def values(shape, dtype):
    rng = np.random.default_rng(0)
    x = np.round(rng.standard_normal(shape) * 9000)
    if dtype[0] != "f":
        return x.astype(int).astype(dtype)
    x.flat[rng.integers(x.size, size=6)] = np.nan, -np.nan, np.inf, -np.inf, 0.0, -0.0
    return x.astype(dtype)


def orders(x, kth, axis):
    return (
        np.sort(x, axis),
        np.argsort(x, axis),
        np.partition(x, kth, axis),
        np.argpartition(x, [kth, 2], axis),
    )


def ranks(x, q, axis):
    return (
        np.median(x, axis),
        np.percentile(x, q, axis),
        np.nanpercentile(x, [q, q / 2], axis, method="higher"),
    )


def assert_split(result, expected, places, axis):
    sides = np.split(result, sorted([*places, *(place + 1 for place in places)]), axis)
    np.testing.assert_array_equal(np.concatenate([np.sort(s, axis) for s in sides], axis), expected)


@every_dtype
@every_layout
def test_orders_match_numpy(shape, axis, dtype):
    x, n, kernel = values(shape, dtype), shape[axis], sarjit.jit(orders)
    for kth in n // 3, -1:
        rising, order, split, split_order = kernel(x, kth, axis)
        np.testing.assert_array_equal(rising, np.sort(x, axis))
        np.testing.assert_array_equal(order, np.argsort(x, axis, kind="stable"))
        assert_split(split, rising, [kth % n], axis)
        assert_split(np.take_along_axis(x, split_order, axis), rising, [kth % n, 2], axis)


@pytest.mark.parametrize("dtype", ["f4", "u2"])
@every_layout
@pytest.mark.filterwarnings("ignore:invalid value")
def test_ranks_match_numpy(shape, axis, dtype):
    x, kernel = values(shape, dtype), sarjit.jit(ranks)
    for lines, q in (x, 37.3), (np.nan_to_num(x, posinf=0, neginf=0), 100.0):
        for result, expected in zip(kernel(lines, q, axis), ranks(lines, q, axis), strict=True):
            # A value between two whole numbers of either sign rounds as they do.
            np.testing.assert_allclose(result, expected, rtol=0, atol=0.01)


@pytest.mark.parametrize("dtype", ["f8", "i1"])
def test_lines_that_are_in_order_or_all_but(dtype):
    rising = (np.arange(301) - 150 if dtype == "f8" else np.arange(-128, 128)).astype(dtype)
    lines = [rising, rising // 2, np.roll(rising, 1), np.roll(rising, -1), np.roll(rising, 17)]
    x = np.stack([*lines, *(line[::-1] for line in lines)])
    ordered, order = sarjit.jit(lambda x: (np.sort(x), np.argsort(x)))(x)
    np.testing.assert_array_equal(ordered, np.sort(x))
    np.testing.assert_array_equal(order, np.argsort(x, kind="stable"))


def test_narrow_keys_order_together_as_they_do_in_turn():
    draws = np.random.default_rng(0).integers(-2, 2, (5, 400))
    keys = tuple(map(np.astype, draws, ["?", "u1", "i2", "u4", "i1"]))
    np.testing.assert_array_equal(sarjit.jit(lambda k: np.lexsort(k))(keys), np.lexsort(keys))


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_complex_numbers_order_by_their_parts_with_nans_last(dtype):
    parts = np.random.default_rng(0).choice([-np.inf, -1, -0.0, 0, 2, np.inf, np.nan], 2 * 900)
    x = parts.view("c16").astype(dtype)
    rising, order, split, _ = sarjit.jit(orders)(x, 700, 0)
    np.testing.assert_array_equal(order, np.argsort(x, kind="stable"))
    for result in rising, np.concatenate([np.sort(side) for side in np.split(split, [700, 701])]):
        np.testing.assert_array_equal(result.view(x.real.dtype), x[order].view(x.real.dtype))


@pytest.mark.parametrize(("shape", "axis"), [((90, 7), 1), ((7, 90), 0), ((300, 9), 0), ((0,), 0)])
def test_lines_of_wide_complex_numbers_with_many_ties(shape, axis):
    parts = np.random.default_rng(0).choice([-np.inf, -1, -0.0, 0, 2, np.nan], (*shape, 2))
    x, n = parts.view("c16")[..., 0], shape[axis]
    kernel = sarjit.jit(lambda x, k: (np.argsort(x, axis), np.argpartition(x, k, axis)))
    for kth in 0, n // 3, -1:
        order, split = kernel(x, kth)
        np.testing.assert_array_equal(order, np.argsort(x, axis, kind="stable"), strict=True)
        if n:
            assert_split(
                np.take_along_axis(np.argsort(order, axis), split, axis),
                np.indices(shape)[axis],
                [kth % n],
                axis,
            )


def test_partitions_at_the_ends_alone():
    kernel = sarjit.jit(lambda x: (np.argpartition(x, [0, -1], 0), np.partition(x, -1, 0)))
    x = values((20, 200), "f4")
    x[:, 0], x[:, 1], x[:, 2] = 1, np.arange(20), -np.arange(20)
    (order, parted), rising = kernel(x), np.sort(x, 0)
    np.testing.assert_array_equal(np.sort(order, 0), np.indices(x.shape)[0])
    np.testing.assert_array_equal(np.take_along_axis(x, order, 0)[[0, -1]], rising[[0, -1]])
    np.testing.assert_array_equal(np.sort(parted, 0), rising)
    np.testing.assert_array_equal(parted[-1], rising[-1])
