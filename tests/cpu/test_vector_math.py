"""The runtime's own elementary functions, against NumPy's in extended precision."""

import numpy as np
import pytest

import sarjit

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

NAMES = "expm1 sinh cosh tanh log2 log10 log1p arcsinh arccosh arctanh cbrt"
FUNCTIONS = [getattr(np, name) for name in NAMES.split()]
COUNT = 20_000


def edges(dtype):
    limits = np.finfo(dtype)
    sizes = [0, 0.5, 1, 2, 3, 1e9, 2 / limits.eps - 1, np.inf, np.nan, limits.max, limits.tiny]
    sizes = np.array([*sizes, limits.smallest_subnormal], dtype)
    return np.concatenate([sizes, -sizes])


def samples(dtype):
    """Any bits at all, the range up to overflow, and the neighbourhoods of 0 and 1."""
    random = np.random.default_rng(0)
    bits = np.frombuffer(random.bytes(COUNT * np.dtype(dtype).itemsize), dtype)
    spread = random.uniform(-1, 1, COUNT)
    top = np.log(np.finfo(dtype).max) + 1
    parts = bits, edges(dtype), spread * top, spread * 3, spread**9, 1 + spread**9, top - spread**2
    return np.concatenate(parts).astype(dtype)


def assert_within(ulps, actual, exact, name):
    rounded = exact.astype(actual.dtype)
    special = ~np.isfinite(rounded) | (exact == 0)
    np.testing.assert_array_equal(actual[special], rounded[special], name)
    assert (np.signbit(actual) == np.signbit(rounded))[rounded == rounded].all(), name
    errors = abs(actual - exact) / np.spacing(abs(rounded))
    assert errors[~special].max() <= ulps, name


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_accuracy_and_special_values(level, dtype):
    x = samples(dtype)
    results = sarjit.jit(lambda x: [function(x) for function in FUNCTIONS])(x)
    for function, actual in zip(FUNCTIONS, results, strict=True):
        assert_within(3, actual, function(x.astype(np.longdouble)), function.__name__)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_powers(level, dtype):
    x, random = samples(dtype), np.random.default_rng(1)
    # Exponents that spread the results over all of their range.
    y = random.uniform(-1.2, 1.1, len(x)) * np.log(np.finfo(dtype).max) / np.log(abs(x))
    pairs = zip((x, np.where(x < 0, np.round(y), y)), np.meshgrid(*[edges(dtype)] * 2), strict=True)
    x, y = (np.append(*pair).astype(dtype) for pair in pairs)
    assert_within(2, sarjit.jit(lambda x, y: x**y)(x, y), x.astype(np.longdouble) ** y, "power")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ordinary_numbers_give_the_same_beside_special_ones(level, dtype):
    random, top = np.random.default_rng(2), np.log(np.finfo(dtype).max)
    x = np.exp(np.linspace(-top, top, COUNT, endpoint=False)).astype(dtype)
    x = np.append(x, random.uniform(0.5, 2, COUNT).astype(dtype))
    y = (random.uniform(-0.95, 0.95, len(x)) * top / np.log(x)).astype(dtype)
    kernel = sarjit.jit(lambda x, y: (x**y, np.cbrt(x)))
    power, root = kernel(x, y)
    assert_within(2, power, x.astype(np.longdouble) ** y, "power")
    assert_within(1, root, np.cbrt(x.astype(np.longdouble)), "cbrt")
    x[::2] = 0
    np.testing.assert_array_equal(np.array(kernel(x, y))[:, 1::2], [power[1::2], root[1::2]])


@pytest.mark.parametrize(("dtype", "most"), [(np.float32, 10), (np.float64, 22)])
def test_round_numbers_are_exact(level, dtype, most):
    counts, bases = np.arange(most + 1, dtype=dtype), np.arange(-200, 200, dtype=dtype)
    tens = np.array([10**k for k in range(most + 1)], dtype)

    def inverses(counts, bases, tens, three):
        logarithms = np.log10(tens), np.log2(2**counts), -np.log10(1 / tens)
        return *logarithms, 10**counts, np.cbrt(bases**3), bases**three

    expected = counts, counts, counts, tens, bases, bases * bases * bases
    np.testing.assert_equal(sarjit.jit(inverses)(counts, bases, tens, 3.0), expected)
