"""The special functions over their whole range, where a table's few numbers would not reach."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import sarjit

EVEN = np.linspace(-1, 1, 1001)
ORDERS = np.arange(1001) % 41 - 20.0
POSITIVE = np.geomspace(1e-3, 150, 1001)
SHAPES = np.geomspace(0.1, 60, 1001)[np.arange(1001) * 37 % 1001]
TAILS = np.r_[np.geomspace(1e-300, 0.4, 500), (EVEN + 1) / 2]

# The arguments, and the error that is allowed on top of the relative one, around a zero.
CASES = {
    "erfc": ([26 * EVEN], 0),
    "erfcx": ([6 * EVEN + POSITIVE], 0),
    "erfinv": ([EVEN], 0),
    "erfcinv": ([2 * TAILS], 0),
    "ndtri": ([TAILS], 0),
    "gamma": ([np.r_[20 * EVEN, POSITIVE]], 0),
    "gammaln": ([np.r_[20 * EVEN, POSITIVE**4]], 1e-14),
    "digamma": ([np.r_[4.9 * EVEN, POSITIVE**4]], 1e-14),
    "j0": ([40 * EVEN], 1e-15),
    "j1": ([40 * EVEN], 1e-15),
    "i1": ([60 * EVEN], 0),
    "jv": ([ORDERS, 50 * EVEN], 3e-15),
    "iv": ([np.r_[ORDERS, 2000, 20000], np.r_[50 * EVEN, 1400, 1e4]], 0),
    "kv": ([np.r_[SHAPES - 9, 700], np.r_[POSITIVE, 745]], 0),
    "gammainc": ([SHAPES, POSITIVE], 0),
    "gammaincc": ([np.r_[SHAPES, 1e-8, 1e-15], np.r_[POSITIVE, 0.5, 0.5]], 0),
    "betainc": ([SHAPES, POSITIVE + 0.1, TAILS[500:1501][np.arange(1001) * 41 % 1001]], 0),
    "gammaincinv": ([SHAPES**2 + 0.2, TAILS[400:1401]], 0),
    "gammainccinv": ([np.r_[SHAPES**2 + 0.2, 20, 1e-8], np.r_[TAILS[:499:-1], 1e-300, 0.5]], 0),
}


@pytest.mark.parametrize("name", CASES)
def test_a_special_function_agrees_with_scipy(name):
    (arguments, floor), function = CASES[name], getattr(special, name)
    actual = sarjit.jit(lambda *given: function(*given))(*arguments)
    np.testing.assert_allclose(actual, function(*arguments), 1e-12, floor, strict=True)


def test_marcums_q_keeps_the_digits_of_its_smaller_tail():
    def tails(x, centre):
        return stats.ncx2.sf(x, SHAPES, centre), stats.ncx2.cdf(x, SHAPES, centre)

    centre = 10 * POSITIVE
    x = SHAPES + (np.sqrt(centre) + 7 * np.sin(ORDERS)) ** 2
    np.testing.assert_allclose(sarjit.jit(tails)(x, centre), tails(x, centre), 1e-12)


def test_an_order_from_data_must_be_whole():
    with pytest.raises(sarjit.CompileError, match="whole number"):
        sarjit.jit(lambda x: special.jv(x, 1.0))(EVEN)


def test_statistics_at_the_edges():
    x = np.array([1.0, 3, 2, 7])
    assert sarjit.jit(lambda x, y: stats.pearsonr(x, y)[0])(x, x * 1e200) == pytest.approx(1)
    with pytest.raises(ValueError, match="between 0"):
        sarjit.jit(lambda x: stats.trim_mean(x, -0.5))(x)


def test_a_library_function_from_source_refuses_bad_input_in_its_own_words():
    with pytest.raises(ValueError, match="length of x") as caught:
        sarjit.jit(lambda y: integrate.simpson(y, x=y[:3]))(EVEN)
    assert caught.value.filename == __file__


def test_masked_arrays_serve_in_set_up():
    assert sarjit.jit(lambda x: x[-1] * np.ma.count(np.arange(6)))(EVEN) == 6
