import numpy as np
import pytest
import scipy.linalg

import sarjit

from ..language.agreement import raises_alike, random
from .test_eigenvalues import hard_matrices


def hard_rectangles(m, n, dtype):
    k = min(m, n)
    sides = [np.linalg.qr(random((side, k), dtype, side))[0] for side in (m, n)]
    squares = hard_matrices(k, dtype)
    ones = np.eye(k) + np.eye(k, k=1)
    gaps = np.diag(np.arange(k) % 3) + np.eye(k, k=1)
    squares = np.concatenate([squares, [ones, gaps, np.eye(k, k=1), np.triu(squares[12])]])
    placed = np.pad(squares, ((0, 0), (0, m - k), (0, n - k)))
    return np.concatenate([placed, sides[0] @ squares @ sides[1].T]).astype(dtype)


def assert_orthonormal(columns, tolerance):
    assert abs(columns.conj().mT @ columns - np.eye(columns.shape[-1])).max() <= tolerance


@pytest.mark.parametrize(
    ("m", "n", "dtype", "is_full"),
    [(3, 3, "c8", True), (4, 270, "f8", True), (45, 30, "c16", False), (227, 200, "f8", True)],
)
def test_repeated_and_vanishing_singular_values_at_any_scale(m, n, dtype, is_full):
    a, k = hard_rectangles(m, n, dtype), min(m, n)
    actual = sarjit.jit(lambda a: np.linalg.svd(a, is_full))(a)
    expected, tolerance = np.linalg.svd(a, is_full), 8 * max(m, n) * np.finfo(dtype).eps
    assert type(actual) is type(expected)
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    (u, values, vh), allowed = actual, tolerance * expected.S[:, 0]
    assert np.all(abs(values - expected.S).max(1) <= allowed)
    assert np.all(abs(u[..., :k] * values[:, None] @ vh[:, :k] - a).max((1, 2)) <= allowed)
    assert_orthonormal(u, tolerance)
    assert_orthonormal(vh.mT, tolerance)


def test_small_singular_values_of_a_graded_matrix_keep_their_digits():
    a = random((12, 12)) * np.logspace(0, -40, 12)[:, None] * np.logspace(0, -20, 12)
    values = sarjit.jit(lambda a: np.linalg.svd(a).S)(a)
    np.testing.assert_allclose(values, np.linalg.svd(a).S, 1e-11)


@pytest.mark.parametrize(
    ("m", "n", "dtype", "mode"),
    [(21, 21, "c16", "reduced"), (150, 5, "c16", "complete"), (75, 101, "c16", "reduced")],
)
def test_qr_has_numpys_signs(m, n, dtype, mode):
    kernel = sarjit.jit(lambda a: np.linalg.qr(a, mode))
    a = random((m, n), dtype)
    for matrix in a, a * np.logspace(-300, 300, n), np.triu(a.real) + 0j, np.triu(a), a * 0:
        (q, r), expected = kernel(matrix), np.linalg.qr(matrix, mode)
        np.testing.assert_allclose(q, expected.Q, 0, 1e-13, strict=True)
        assert np.all(abs(r - expected.R) <= 1e-13 * abs(matrix).max(0))
    # What is left to clear in each column is far too small to be squared.
    graded = np.vstack([a[:1], a[1:] * 1e-200])
    np.testing.assert_allclose(kernel(graded).R[1:], np.linalg.qr(graded, mode).R[1:], 1e-9)
    q, r = kernel(a * 0 + 1)
    np.testing.assert_allclose(q @ r, 1, 1e-13)
    assert_orthonormal(q, 1e-13)


@pytest.mark.parametrize(("n", "dtype"), [(21, "c16"), (101, "c16"), (260, "f8")])
def test_cholesky_and_its_triangles(n, dtype):
    @sarjit.jit
    def results(a, b):
        lower = np.linalg.cholesky(a)
        return lower, scipy.linalg.cho_solve((lower, True), b)

    x, b = random((n, 2 * n), dtype), random((n, 3))
    for scale in 1, 1e-300, 1e300:
        a = np.where(np.tri(n), x @ x.conj().T * scale, np.nan)
        for actual, expected in zip(results(a, b), results.py_func(a, b), strict=True):
            np.testing.assert_allclose(
                actual, expected, 0, 1e-14 * abs(expected).max(), strict=True
            )
    a[-1, -1] = 0
    raises_alike(results, a, b)


def test_decompositions_of_a_shape_from_data():
    @sarjit.jit
    def results(a, shape):
        a = a[: shape[0], : shape[1]]
        u, values, vh = np.linalg.svd(a, False)
        return u * values @ vh, values, *np.linalg.qr(a)

    a = random((70, 70))
    for shape in np.array([(70, 60), (3, 40), (1, 1), (5, 0)]):
        for actual, expected in zip(results(a, shape), results.py_func(a, shape), strict=True):
            np.testing.assert_allclose(actual, expected, 0, 1e-13, strict=True)


def test_least_squares_on_columns_that_data_chooses():
    kernel = sarjit.jit(lambda a, b, chosen: np.linalg.lstsq(a[:, chosen], b, 1e-9))
    a, b = random((12, 30), "c16"), random((12, 2), seed=1)
    a[:, 28], a[:, 29] = a[:, 0], a[:, 1] + 1e-11 * a[:, 2]
    for columns in range(9), range(12), range(30), [0, 3, 28], [1, 29], [5], []:
        chosen = np.isin(range(30), columns)
        for actual, expected in zip(
            kernel(a, b, chosen), kernel.py_func(a, b, chosen), strict=True
        ):
            np.testing.assert_allclose(actual, expected, 0, 1e-12, strict=True)


def test_a_matrix_from_set_up_gets_the_signs_and_options_of_the_library():
    def projected(x):
        basis = np.vander(np.linspace(-1, 2, len(x)), 3)
        pivoted = scipy.linalg.qr(basis, pivoting=True)[0]
        return np.concatenate([x @ np.linalg.svd(basis).U, x @ pivoted])

    x = np.arange(6.0) ** 3
    np.testing.assert_allclose(sarjit.jit(projected)(x), projected(x), atol=1e-12)


def test_scipys_length_of_a_vector_stays_in_range():
    length = sarjit.jit(lambda x: scipy.linalg.norm(x, check_finite=False))
    for unit in 1e200, 1e-200, np.float32(1e25), np.float32(1e-30), 0.0, np.inf, np.nan:
        np.testing.assert_allclose(length(np.float32([3, -4]) * np.array(unit)), 5 * unit, 1e-6)


def test_lu_over_several_panels():
    a = random((70, 70))
    a[:, 40] = 0
    lu, swaps = sarjit.jit(lambda a: scipy.linalg.lu_factor(a))(a)
    with pytest.warns(scipy.linalg.LinAlgWarning):
        expected = scipy.linalg.lu_factor(a)
    np.testing.assert_allclose(lu, expected[0], 0, 1e-12)
    np.testing.assert_array_equal(swaps, expected[1], strict=True)


@pytest.mark.parametrize(("shape", "dtype"), [((330, 5), "c16"), ((2, 7, 460), "f8")])
def test_a_thin_matrix_is_made_triangular_first(shape, dtype):
    kernel = sarjit.jit(lambda a: (np.linalg.pinv(a, 1e-9), np.linalg.svdvals(a)))
    a = random(shape, dtype)
    repeated = a[..., np.arange(shape[-2]) // 2, :][..., np.arange(shape[-1]) // 2]
    for matrix in a, a * 1e200, repeated, a * np.where(np.arange(shape[-1]), 1e-157, 1), a * 0:
        for actual, expected in zip(kernel(matrix), kernel.py_func(matrix), strict=True):
            allowed = 1e-13 * abs(expected).max()
            np.testing.assert_allclose(actual, expected, 0, allowed, strict=True)
