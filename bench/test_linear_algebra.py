"""Decompositions, systems and lopsided products, beside NumPy's BLAS and LAPACK."""

import numpy as np
import pytest

import sarjit
from bench.test_library import assert_agrees
from tests.language.agreement import random
from tests.library.tables import function_of

SIDES = [(n, n) for n in (12, 100, 150, 500, 1000)]
# The shapes of x. The vectors c and r are as long as a column and a row of it.
CASES = {
    "la.eigh(x)": SIDES,
    "la.eigvalsh(x)": SIDES,
    "la.svdvals(x)": [*SIDES, (1500, 200)],
    "la.svd(x, False)": [*SIDES, (1500, 200), (2000, 3, 3)],
    "la.qr(x)": [*SIDES, (1500, 200), (2000, 3, 3)],
    "la.cholesky(x)": [*SIDES, (2000, 3, 3)],
    "la.inv(x)": SIDES,
    "la.solve(x, c)": SIDES,
    "x @ x": [(100, 100), (1000, 1000)],
    "x @ r": [(500, 500), (2000, 3000)],
    "c @ x": [(500, 500), (2000, 3000)],
    "rows[:16] @ x": [(2000, 3000)],
    "rows @ x": [(2000, 3000)],
}


@pytest.mark.parametrize("name", ["numpy", "sarjit"])
@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize(
    ("case", "shape"), [(case, shape) for case in CASES for shape in CASES[case]], ids=str
)
def test_linear_algebra(case, shape, dtype, name, measure):
    (m, n), x = shape[-2:], random(shape, dtype)
    x = x + x.conj().T if "eig" in case else x
    x = x @ x.conj().mT + np.eye(n) if "cholesky" in case else x
    data = {"x": x, "r": random(n, dtype, 1), "c": random(m, dtype, 2)}
    function, arguments = function_of([case], data | {"rows": random((64, m), dtype, 3)})
    timed = function if name == "numpy" else sarjit.jit(function)
    label = f"{case}, {'x'.join(map(str, shape))} {np.dtype(dtype)}"
    result = measure(label, name, lambda: timed(*arguments))[0]
    if case == "la.eigh(x)":
        values, vectors = result
        assert abs(x @ vectors - vectors * values).max() < 1e-13 * abs(values).max()
    elif case == "la.svd(x, False)":
        u, values, vh = result
        assert abs(u * values[..., None, :] @ vh - x).max() < 1e-13 * values.max()
    elif case == "la.qr(x)":
        assert abs(result.Q @ result.R - x).max() < 1e-13 * abs(result.R).max()
    elif name == "sarjit":
        assert_agrees(timed, arguments, case)
