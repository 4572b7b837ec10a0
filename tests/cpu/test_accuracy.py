"""The arithmetic that the compiler supplies itself, against extended precision."""

import itertools

import numpy as np
import pytest

import sarjit
from sarjit.signal.primitives import rotated
from tests.language.agreement import agrees, random


def phases(largest, dtype):
    rng = np.random.default_rng(0)
    return (rng.uniform(-1, 1, 20_000) * np.geomspace(1e-3, largest, 20_000)).astype(dtype)


def exact_phasor(phase):
    return np.exp(1j * phase.astype(np.longdouble))


@pytest.mark.parametrize(("dtype", "largest"), [("f4", 1e6), ("f8", 1e10)])
def test_phasor(level, dtype, largest):
    phase = phases(largest, dtype)
    error = abs(sarjit.jit(lambda x: np.exp(1j * x))(phase) - exact_phasor(phase))
    # Without a fused multiply-add, reducing a double costs the rounding of the phase itself.
    rounding = 2e-16 * abs(phase) if level.name == "portable" else 0
    assert (error <= 3 * np.finfo(dtype).eps + rounding).all()


def test_phasor_in_half_turns(level):
    half_turns = phases(1e3, "f4")
    turned = sarjit.jit(lambda x: rotated(np.float32(1), np.float32(0), x))(half_turns)
    assert abs(turned - exact_phasor(np.pi * half_turns.astype("f8"))).max() < 3e-6


def test_orbital_phase_on_single_precision_samples(level):
    def rotate(s, phase):
        s *= np.exp(1j * phase)

    phase = phases(2e8, "f8")
    s = np.ones(len(phase), np.complex64)
    sarjit.jit(rotate)(s, phase)
    assert abs(s - exact_phasor(phase)).max() < 3e-7


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_phasor_of_anything_has_magnitude_one_or_is_nan(level, dtype):
    phase = np.array([0, 1e12, -1e18, np.finfo(dtype).max, np.inf, np.nan], dtype)
    magnitude = abs(sarjit.jit(lambda x: np.exp(1j * x))(phase))
    np.testing.assert_allclose(magnitude, [1, 1, 1, 1, np.nan, np.nan], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_magnitude_neither_overflows_nor_underflows(level, dtype):
    limits = np.finfo(dtype)
    parts = [
        0,
        limits.smallest_subnormal * 8,
        limits.tiny,
        1e-20,
        3,
        1e20,
        limits.max / 2,
        np.inf,
        np.nan,
    ]
    x, y = np.meshgrid(*[np.array(parts, dtype)] * 2)
    np.testing.assert_allclose(
        sarjit.jit(lambda x, y: np.hypot(x, y))(x, y), np.hypot(x, y), 2 * limits.eps
    )


@pytest.mark.parametrize(
    ("shape", "axis"), [((5_000_001,), 0), ((3, 70_000), 1), ((2000, 2000), None)]
)
def test_sums_lose_no_more_than_pairwise_ones(level, shape, axis):
    x = np.full(shape, 0.1, np.float32)
    total = sarjit.jit(lambda x: x.sum(axis))(x)
    np.testing.assert_allclose(total, x.sum(axis, np.float64), rtol=6e-7)


@pytest.mark.parametrize("rows", [5, 520, 531])
def test_large_reductions_of_columns_take_each_row_once(level, rows):
    x = np.random.default_rng(0).integers(-9, 9, (531, 1013)).astype(np.float32)
    kernel = sarjit.jit(lambda x, n: (x[: n[0]].sum(0), x[:, 0] @ x, x.max(0), x.argmin(0)))
    for got, wanted in zip(kernel(x, np.array([rows])), kernel.py_func(x, [rows]), strict=True):
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_conversions_of_wide_integers_whichever_lanes_need_the_width(level, dtype):
    def convert(reals, integers):
        whole = reals.astype(np.int64)
        return (
            whole,
            integers.astype(reals.dtype),
            1 / (-reals).astype(int).astype("f4"),
            reals - whole,
        )

    edges = [sign * (2**k + d) for k in (30, 31, 32, 62) for d in (-1, 0, 1) for sign in (1, -1)]
    integers = np.arange(37 * len(edges)) - 400
    integers[::37] = edges
    reals = (integers + 0.7).astype(dtype)
    for actual, expected in zip(
        sarjit.jit(convert)(reals, integers), convert(reals, integers), strict=True
    ):
        np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integer_division_is_exact_beside_every_multiple(level, dtype):
    def divided(x, y):
        return x // y[:, None], x % y[:, None], x // np.roll(x, 1, 0), x % np.roll(x, 1, 0), x // 7

    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    draws = np.random.default_rng(0)
    sizes = [1, 3, 7, 10, 49, 127, 2**30 - 1, 2**30 + 1, 2**31 - 1, high // 3, high - 1, high]
    divisors = [k for size in sizes for k in (size, -size) if low <= k <= high] + [low, 0]
    rows = []
    for k in divisors:
        spread = [int(draws.random() * 2.0**bits) for bits in range(high.bit_length() + 1)]
        near = [
            sign * (n - n % (k or 1)) + step
            for n in spread
            for sign in (1, -1)
            for step in (-1, 0, 1)
        ]
        rows.append([low, high] + [min(max(n, low), high) for n in near])
    x, y = np.array(rows, dtype), np.array(divisors, dtype)
    with np.errstate(all="ignore"):
        for actual, expected in zip(sarjit.jit(divided)(x, y), divided(x, y), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)


@pytest.mark.parametrize("dtype", ["i4", "f4", "f8", "c8", "c16"])
def test_powers_whose_exponent_is_an_argument(dtype):
    kernel, x = sarjit.jit(lambda x, k: x**k), random(99, dtype) * 2
    for k in 0, 1, 2, 3, 6, 0.5, 1.0, 2.0, 2.5, -1.0, -2.0, 2 + 1j:
        agrees(kernel, np.where(x == 0, 3, x), k, pointwise=True)
    agrees(kernel, np.array([-np.inf, -0.0, np.nan, 4]), 0.5)


def test_a_negative_integer_that_is_made_unsigned_is_a_large_float():
    def widen(x):
        return float(x[0].astype(np.uint32)), x[0].astype(np.uint64) / 2

    x = np.array([-1], np.int8)
    assert sarjit.jit(widen)(x) == widen(x)


def test_a_power_of_a_scalar_is_no_root():
    def powers(x, exponent):
        return x[0] ** exponent, np.signbit(x[1] ** exponent)

    x = np.array([-np.inf, -0.0])
    assert sarjit.jit(powers)(x, 0.5) == powers(x, 0.5)


@pytest.mark.parametrize("dtype", ["c8", "c16"])
def test_a_real_factor_leaves_a_number_on_numpys_side_of_a_branch_cut(level, dtype):
    def cut(x, z):
        return np.sqrt(x * z), np.log(-1.0 * z), np.angle(z * x), x * z

    parts = np.array(list(itertools.product([-2, -0.0, 0.0, 3], repeat=3)))
    z = np.ascontiguousarray(parts[:, 1:]).view("c16").astype(dtype).ravel()
    x = parts[:, 0].astype(z.real.dtype)
    with np.errstate(divide="ignore"):
        *values, product = cut(x, z)
    *found, found_product = sarjit.jit(cut)(x, z)
    np.testing.assert_allclose(found, values, rtol=1e-6)
    assert found_product.tobytes() == product.tobytes()
