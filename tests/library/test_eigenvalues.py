import itertools

import numpy as np
import pytest
import scipy.linalg

import sarjit

from ..language.agreement import agrees, random

eigh = sarjit.jit(lambda a: np.linalg.eigh(a))


def hard_matrices(n, dtype):
    basis, ramp = np.linalg.qr(random((n, n), dtype))[0], np.arange(n)
    spectra = ramp - 1, ramp // 2, ramp == 0, ramp * 0, ramp * 0 + 1, 0.01**ramp, 1 + ramp * 1e-15
    limits = np.finfo(dtype)
    scales = 1, limits.max / (4 * n), limits.tiny * 1e3
    dense = [(basis * spectrum) @ basis.conj().T for spectrum in spectra]
    beside = np.eye(n, k=1) + np.eye(n, k=-1)
    sparse = [np.diag(-ramp), np.ones((n, n)), beside, beside + np.diag(abs(ramp - n // 2))]
    # Copies of one block that are barely tied have clusters of every tightness.
    glued = beside * np.where(np.minimum.outer(ramp, ramp) % 11 == 10, 1e-9, 1)
    grades = np.logspace(0, -12, n)
    sparse += [glued + np.diag(abs(ramp % 11 - 5)), (dense[0] + beside) * np.outer(grades, grades)]
    return np.array([a * np.float64(scale) for scale in scales for a in dense + sparse], dtype)


@pytest.mark.parametrize(
    ("n", "dtype"),
    [(2, "f8"), (3, "c8"), (3, "c16"), (6, "f8"), (7, "f4"), (41, "c16"), (67, "c8"), (227, "f8")],
)
def test_repeated_and_vanishing_eigenvalues_at_any_scale(n, dtype):
    a, tolerance = hard_matrices(n, dtype), 8 * n * np.finfo(dtype).eps
    actual, expected = eigh(np.tril(a) + np.triu(a * np.nan, 1)), np.linalg.eigh(a)
    assert type(actual) is type(expected)
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]
    values, vectors = actual
    allowed = tolerance * abs(expected.eigenvalues).max(1)
    assert np.all(abs(values - expected.eigenvalues).max(1) <= allowed)
    assert np.all(abs(a @ vectors - vectors * values[:, None]).max((1, 2)) <= allowed)
    assert abs(vectors.conj().mT @ vectors - np.eye(n)).max() <= tolerance


@pytest.mark.parametrize("n", [3, 12])
def test_entries_at_the_ends_of_the_range(n):
    @sarjit.jit
    def results(a, b):
        return np.linalg.eigvalsh(a), np.linalg.svdvals(a), np.linalg.lstsq(a, b)[0]

    for scale in 1e-310, 1e307:
        a, b = random((n, n), "c16") * scale, random(n, "c16", 1) * scale
        for actual, expected in zip(results(a, b), results.py_func(a, b), strict=True):
            np.testing.assert_allclose(actual, expected, 0, 1e-13 * abs(expected).max())


def test_eigenvalues_alone_at_a_size_from_data():
    kernel = sarjit.jit(lambda a, n: np.linalg.eigvalsh(a[: n[0], : n[0]]))
    for a in hard_matrices(230, "c16")[:13]:
        for n in 0, 1, 25, 230:
            expected = np.linalg.eigvalsh(a[:n, :n])
            allowed = 1e-14 * abs(expected).max(initial=0)
            np.testing.assert_allclose(kernel(a, np.array([n])), expected, 0, allowed, strict=True)


@pytest.mark.parametrize(("n", "dtype"), [(3, "c8"), (7, "f4"), (67, "c8")])
def test_a_matrix_that_is_not_finite_is_an_error(n, dtype):
    for value in np.nan, np.inf:
        a = hard_matrices(n, dtype)
        a[5, -1, 0] = value
        with pytest.raises(np.linalg.LinAlgError):
            eigh(a)


def test_any_square_matrix():
    kernel = sarjit.jit(lambda a: np.linalg.eig(a))
    a, cycle = random((5, 5)), np.roll(np.eye(5), 1, 0)
    graded = a * np.logspace(0, 12, 5) / np.logspace(0, 12, 5)[:, None]
    lopsided = np.pad([[1, 2e-40], [1, 1e-40]], (0, 3))
    for matrix in a, a * 1e200, a @ a.T, graded, lopsided, cycle, np.triu(a), np.eye(5, k=1), a * 0:
        (values, vectors), expected = kernel(matrix), np.linalg.eigvals(matrix)
        error = 1e-13 * abs(expected).max()
        np.testing.assert_allclose(np.sort(values), np.sort(expected), 0, error, strict=True)
        np.testing.assert_allclose(matrix @ vectors, vectors * values, 0, error + 1e-14)
        np.testing.assert_allclose(np.linalg.norm(vectors, axis=0), 1)
    with pytest.raises(np.linalg.LinAlgError):
        kernel(a * np.nan)
    # Repeated conjugate pairs, and a defective eigenvalue, which rounding scatters.
    pairs = np.pad(np.kron(np.eye(2), [[1.0, 2], [-2, 1]]), (0, 1))
    for form, basis in itertools.product((pairs, np.eye(5) + np.eye(5, k=1)), random((8, 5, 5))):
        values, vectors = kernel(matrix := basis @ form @ np.linalg.inv(basis))
        error = 1e-13 * abs(matrix).max()
        np.testing.assert_allclose(matrix @ vectors, vectors * values, 0, error)
        np.testing.assert_allclose(np.poly(values), np.poly(form), 0, 1e3 * error)


@pytest.mark.parametrize(("n", "dtype"), [(53, "c16"), (181, "f8")])
def test_a_large_square_matrix(n, dtype):
    kernel, a = sarjit.jit(lambda a: np.linalg.eig(a)), random((n, n), dtype)
    order, cycle = np.argsort(a[0].real), np.roll(np.eye(n, dtype=dtype), 1, 0)
    # The least rounding would scatter the eigenvalues of the last two.
    for matrix in a, cycle, a * (np.arange(n) % 3 > 0), np.tril(a), np.triu(a)[order][:, order]:
        (values, vectors), expected = kernel(matrix), np.linalg.eigvals(matrix)
        np.testing.assert_allclose(matrix @ vectors, vectors * values, 0, 1e-12)
        assert values.dtype == expected.dtype
        assert abs(values - expected[:, None]).min(1).max() < 1e-12


def test_eigenvalues_alone_of_a_matrix_that_splits_in_the_middle():
    a = random((23, 23))
    a[10:, :10] = 0
    agrees(lambda a: np.sort(np.linalg.eigvals(a)), a)


def test_roots_of_very_different_sizes():
    wanted = np.array([0, 1e-6j, 1e-3, 1 + 1j, 1e3, 1e6])
    found = sarjit.jit(lambda p: np.roots(p))(np.r_[0, np.poly(wanted)])
    np.testing.assert_allclose(found[np.argsort(abs(found))], wanted, 1e-12, strict=True)


def test_scipys_eigenvalues_are_complex_even_if_its_vectors_are_not():
    agrees(lambda a: (scipy.linalg.eigvals(a), scipy.linalg.eig(a)), np.array([[2.0]]))
