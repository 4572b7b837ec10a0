"""Products and other reductions that take short cuts, at sizes that leave rows and lanes over."""

import numpy as np
import pytest

import sarjit
from sarjit.backends.cpu.levels import host_levels


def whole_numbers(shape, dtype):
    """Small ones, whose sums are exact in any order."""
    real, imag = np.random.default_rng(shape).integers(-9, 9, (2, *shape))
    return (real + 1j * imag if dtype[0] == "c" else real).astype(dtype)


def assert_exact(function, *arrays):
    wanted = function(*map(np.copy, arrays))
    for actual, expected in zip(sarjit.jit(function)(*arrays), wanted, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def products(a, b, c):
    total = c.copy()
    total += a @ b
    return (
        total,
        a @ a.T.conj(),
        a.T @ c,
        a @ a[:8].T,
        a @ b[:, 0],
        (a[:, :99, None] + b[:99]).real.min(axis=1),
    )


@pytest.mark.parametrize("level", [level.name for level in host_levels()])
@pytest.mark.parametrize(
    ("dtype", "rows", "terms", "columns"),
    [
        ("f4", 7, 37, 70),
        ("c8", 9, 300, 5),
        ("f8", 4, 3, 33),
        ("c16", 13, 20, 18),
        ("i2", 6, 17, 65),
        ("f4", 131, 4500, 53),
        ("c8", 45, 130, 101),
        ("c16", 14, 290, 203),
        ("f8", 67, 45, 8),
    ],
)
def test_products_match_numpy(level, dtype, rows, terms, columns, monkeypatch):
    monkeypatch.setenv("SARJIT_ISA", level)
    shapes = (rows, terms), (terms, columns), (rows, columns)
    assert_exact(products, *(whole_numbers(shape, dtype) for shape in shapes))


def stacked(a, b):
    kept = a[0][a[0, :, 0] > -8]
    return a @ b, a @ b[0], np.einsum("sik,skj->ji", a, b), (kept @ b[1]).sum(axis=0)


@pytest.mark.parametrize("dtypes", [("f4", "f4"), ("f4", "f8"), ("i1", "c8")])
def test_stacks_mixed_types_and_sizes_from_data(dtypes):
    assert_exact(stacked, *map(whole_numbers, [(5, 29, 40), (5, 40, 275)], dtypes))


def after_long_sums(x, weights, total):
    scale = weights[: len(x), 0] * 2
    doubled = x * scale[:, None]
    total[1:] += doubled.sum(axis=1)[1:] - doubled.max(axis=1)[1:] * scale[1:]
    return doubled, x @ x.T / 4 + 1, total


def test_work_that_follows_sums_of_segments():
    shapes = (14, 9001), (20, 3), (14,)
    assert_exact(after_long_sums, *(whole_numbers(shape, "f8") for shape in shapes))


def with_own_transpose(x, y):
    stack, loaded = x.reshape(2, -1, x.shape[1]), y.copy()
    loaded[1:, 1:] -= x[:-1] @ x[:-1].conj().T
    unlike = x[1:] @ x[:-1].T
    return loaded, x @ x.T + y, stack.conj() @ stack.mT, x.T @ x, unlike


@pytest.mark.parametrize("level", [level.name for level in host_levels()])
@pytest.mark.parametrize(("dtype", "shape"), [("f4", (134, 192)), ("c8", (74, 70))])
def test_products_of_which_half_is_a_mirror_image(level, dtype, shape, monkeypatch):
    monkeypatch.setenv("SARJIT_ISA", level)
    assert_exact(with_own_transpose, *(whole_numbers(s, dtype) for s in (shape, shape[:1] * 2)))


def with_columns(x, strided, k):
    own = x.copy()
    own -= own[:, 2]
    shifted = np.pad(x[:, k], (3, 0))[:-3] + x[::-1, -1] * x
    return np.outer(x[:, 1], x[:, k]), x @ x[:, 0], x * strided, x - np.diag(x), own, shifted


@pytest.mark.parametrize("dtype", ["i2", "c8"])
def test_a_column_that_every_row_reads(dtype):
    x = whole_numbers((70, 70), dtype)
    assert_exact(with_columns, x, x[::-1, 5], np.array(-4))
    with pytest.raises(IndexError):
        sarjit.jit(with_columns)(x, x[::-1, 5], np.array(1 << 40))


def of_flags(a, b):
    return a @ b, a @ a.T, np.einsum("ki,kj->ji", b, a.T[::-1]), a.reshape(2, 17, -1) @ b[:, ::2]


@pytest.mark.parametrize("terms", [16, 33, 300])
def test_products_of_booleans_by_the_word(terms):
    draws = np.random.default_rng(0).random((2, 41, terms))
    a, b = draws[0, :34] < terms**-0.5, terms**-0.5 > draws[1].T
    assert_exact(of_flags, a, b)
    assert_exact(of_flags, a & (np.arange(terms) == terms - 1), ~b)


def test_products_of_booleans_stop_only_when_every_sum_is_true():
    kernel = sarjit.jit(lambda a, b: (a @ b, a[:5] @ b, a @ b[:, 0]))
    for first in 0, 64, 511, 512, 2099, 2100:
        a, b = np.ones((17, 2100), bool), np.ones((2100, 19), bool)
        a[3, :first] = False
        for actual, expected in zip(kernel(a, b), kernel.py_func(a, b), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def verdicts(x, flags):
    columns = flags.reshape(-1, 3)
    rows = flags.reshape(6, -1).any(axis=1)
    return (x > 0).any(), (~flags).all(), columns.any(), rows, rows.any(), flags.sum(axis=0)


def test_any_and_all_stop_only_when_they_know():
    kernel, x = sarjit.jit(verdicts), np.zeros((900, 1100), "f4")
    for place in None, (0, 0), (450, 3), (899, 1099), None:
        x[...] = 0
        if place:
            x[place] = 1
        for actual, expected in zip(kernel(x, x > 0), verdicts(x, x > 0), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


def test_counts_outgrow_the_type_of_each_line():
    def counts(flags):
        return np.count_nonzero(flags), flags.sum(axis=0), flags.sum(axis=1), flags[:, :99].sum()

    assert_exact(counts, np.ones((400, 33_000), bool))


def down_columns(x, weights):
    return weights[0] @ x, weights[:3] @ x, weights @ x, x.sum(axis=0) / 2, x @ x[:7].T


@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_sums_down_a_raster_in_bands(dtype):
    assert_exact(down_columns, *(whole_numbers(s, dtype) for s in [(300, 1003), (13, 300)]))


def squared_distances(x, y):
    gaps = x[:, None] - y
    return ((gaps * gaps.conj()).sum(axis=2),)


@pytest.mark.parametrize("dtype", ["f8", "c8"])
def test_a_square_is_not_taken_for_a_symmetric_product(dtype):
    assert_exact(squared_distances, *whole_numbers((2, 64, 128), dtype))


def with_vectors(a, v, w):
    narrow, count = a[:, :6].copy(), np.count_nonzero(v.real > -7)
    strided = w[::-1] @ a[:, ::2], a[:, ::-1] @ v, w @ a[:, np.argsort(v.real, kind="stable")]
    bounded = w @ a[:, :count], a[:, :count] @ v[:count]
    return (
        a @ v,
        w @ a.conj(),
        a - w[:, None] * v,
        a[::-1, ::-2] * v[::2],
        narrow @ v[:6],
        a.conj() @ v.real,
        *strided,
        *bounded,
    )


@pytest.mark.parametrize("level", [level.name for level in host_levels()])
@pytest.mark.parametrize("dtype", ["f4", "c8", "c16"])
def test_products_with_a_vector(level, dtype, monkeypatch):
    monkeypatch.setenv("SARJIT_ISA", level)
    assert_exact(with_vectors, *(whole_numbers(s, dtype) for s in [(133, 1101), (1101,), (133,)]))


def with_long_endings(a, b, total):
    count = np.count_nonzero(b[0] > -8)
    product = a @ b[:, :count]
    ending = product
    for _ in range(4):
        ending = np.floor(np.sqrt(abs(ending) + 1) * 3) + product
    total[:, :count] += ending
    return total, ending


def test_what_follows_a_product_of_a_width_from_data():
    assert_exact(with_long_endings, *(whole_numbers(s, "f8") for s in [(23, 9), (9, 90), (23, 90)]))
