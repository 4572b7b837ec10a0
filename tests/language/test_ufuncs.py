import cmath
import math

import numpy as np
import pytest

import sarjit
from sarjit.lowering.families.ufuncs import RULES

from .agreement import agrees, raises_alike, random

UFUNCS = [getattr(np, name) for name in RULES]
REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.3, 2.5, -3.5, 7.0, 1e-12, 40.0, np.inf, -np.inf, np.nan]


def samples(dtype):
    kind = np.dtype(dtype).kind
    if kind == "f":
        return np.array(REALS, dtype)
    if kind == "c":
        return np.array(
            [0.5 + 0.25j, -1.5 + 2j, 3 - 0.125j, -0.3 - 0.7j, 2j, -2, 0.25, 1e-3j], dtype
        )
    if kind == "b":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    return [*np.array([0, 1, 2, 7, 100, -1, -3, -8]).astype(dtype), limits.min, limits.max]


def accepts(ufunc, dtype):
    try:
        loop = ufunc.resolve_dtypes((np.dtype(dtype),) * ufunc.nin + (None,) * ufunc.nout)
    except TypeError:
        return False
    return np.float16 not in loop


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i4", "i8", "u8", "f4", "f8", "c8", "c16"])
def test_every_ufunc_on_special_values(dtype):
    x = np.array(samples(dtype), dtype)
    unary = [ufunc for ufunc in UFUNCS if ufunc.nin == 1 and accepts(ufunc, dtype)]
    binary = [ufunc for ufunc in UFUNCS if ufunc.nin == 2 and accepts(ufunc, dtype)]
    if x.dtype.kind in "iub":
        # Negative powers raise, and the reciprocal of 0 is not defined.
        unary.remove(np.reciprocal)
        binary.remove(np.power)

    def everything(x):
        return {f.__name__: f(x) for f in unary} | {f.__name__: f(x[:, None], x) for f in binary}

    agrees(everything, x, pointwise=True)


def test_python_scalars_are_weak_and_numpy_scalars_are_not():
    def promote(single, small, x, k, wide):
        return (
            *(single * x, single * wide, single + 1j, single / k, single**2, single * (x + k)),
            *(small + k, small * x, small // 3, small > 300, small == -k, small / k, -small),
            *(single * np.sqrt(x), single * math.sqrt(x), single[0] * x, x * single[0]),
            *(single * (1j * wide), single * (wide * 1j), True + small, (k > 1) + (k > 2)),
        )

    agrees(promote, random(5, "f4"), random(5, "u1"), 1.5, 3, np.float64(2))


def test_powers():
    def powers(x, z, n, k, p):
        y = np.abs(x)
        return (
            *(x**2, x**3, x**-1, x**-2, x**0, y**0.5, y**1.5, y**p, 2**x, 10 ** (x / 20), x**k),
            *(z**2, z**-3, z**0.5, z**p, 2**z, n**2, n**k, 2 ** np.abs(n), (-1) ** np.abs(n)),
            *(k**2, k**-1, 2**k, p**k, p**0.5, 2.0**k),
        )

    agrees(powers, random(6), random(6, complex), random(6, int), 3, 1.25, pointwise=True)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_half_integer_powers_and_exponents_at_the_extremes(dtype):
    x, limits = samples(dtype), np.finfo(dtype)
    extremes = np.array([limits.max, limits.tiny, -limits.tiny / 3, limits.smallest_subnormal])
    agrees(lambda x, y: (x**1.5, x**-0.5, x**-2.5, np.frexp(y)), x, extremes, pointwise=True)


def test_python_arithmetic_on_run_time_scalars():
    def arithmetic(a, b, x, y, z):
        return (
            *(a + b, a - b, a * b, a / b, a // b, a % b, a & b, a | b, a ^ b, a << 2, a >> 1, ~a),
            *(x // y, x % y, a / x, z * x, z / x, x / z, z / z, abs(z), abs(a), -x, divmod(a, b)),
            *(
                int(x),
                float(a),
                bool(a),
                complex(x, y),
                round(x),
                round(y, 1),
                round(x + 0.175, 2),
                z.conjugate(),
            ),
            *(min(a, b), max(x, y, 0.5), a < b, a == x, not a, a and b, a or b, a < b < 5),
        )

    kernel = agrees(arithmetic, 7, -2, 2.5, -1.75, 1 - 2j)
    agrees(kernel, -7, 3, -3.5, 0.25, 0.5j)
    assert len(kernel.signatures) == 1
    raises_alike(kernel, 1, 0, 1.0, 1.0, 1j)
    raises_alike(kernel, 1, 1, math.nan, 1.0, 1j)


def test_math_and_cmath():
    def functions(x, z):
        return (
            *(math.sin(x), math.acos(x), math.log(x), math.log(x, 3), math.exp(x), math.erf(x)),
            *(math.floor(x), math.ceil(x), math.hypot(x, 2), math.atan2(x, -1), math.pow(x, 3)),
            *(math.isnan(x), math.radians(x), math.fmod(x, 0.25), math.isclose(x, 0.6), math.pi),
            *(cmath.exp(1j * x), cmath.sqrt(z), cmath.log(z), cmath.polar(z), cmath.rect(2, x)),
        )

    kernel = agrees(functions, 0.6, -1 + 0.5j)
    raises_alike(kernel, -0.5, 1j)


def test_out_where_and_in_place_operators():
    def update(x, y, n):
        np.multiply(x, 2, out=y)
        np.add(y, x, y, where=x > 0)
        y /= 3
        y **= 2
        n //= 2
        n <<= 1
        np.negative(x[::-1], out=x)
        return np.sin(x, dtype=np.float32), np.subtract.outer(x, n)

    agrees(update, random(6), random(6, "f4"), random(4, "i2"))


def test_faults_that_numpy_raises():
    def narrowing(n):
        n *= 1.5

    raises_alike(narrowing, random(3, int))
    raises_alike(lambda a, b: a + b, random(3), random(4))
    raises_alike(lambda a: a & a, random(3))
    raises_alike(lambda a, k: a + k, random(3, "u1"), 300)
    raises_alike(lambda a: a**a, np.array([2, -1]))


def test_the_phase_of_an_imaginary_exponent_is_rounded_as_numpy_rounds_it():
    def chirp(t, rate):
        return np.exp(-1j * np.pi * rate * t**2 / 3.7), np.exp(2j * t - 1j * rate * t)

    agrees(chirp, 1e3 + random(16), 7e2)


def test_choosing_clipping_and_rounding():
    def functions(x, z, n):
        return (
            *(np.where(x > 0, x, 0), np.where(n > 0, 1, 2.5), np.where(n, z, x), np.fix(x)),
            *(np.clip(x, -0.5, 0.5), n.clip(0, 300), np.clip(x, None, n), x.clip(min=0)),
            *(np.round(x), x.round(2), np.round(z, 1), np.round(n * 7, -1), np.angle(z)),
            *(np.angle(x, deg=True), np.nan_to_num(x / (n > 0)), np.isclose(x, x + 1e-7)),
            *(np.allclose(x, n), np.array_equal(n, n), np.select([x > 1, x > 0], [x, -x], 3)),
            *(z.real, z.imag, x.imag, z.conj(), np.iscomplexobj(z), np.isin(n, [1, 2, 3])),
        )

    agrees(functions, random(8, "f4"), random(8, "c8"), random(8, "i1"))


def test_casts_between_all_dtypes():
    dtypes = [
        np.dtype(code)
        for code in ["?", "i1", "u2", "i4", "u4", "i8", "u8", "f4", "f8", "c8", "c16"]
    ]

    def casts(*arrays):
        return [[a.astype(dtype) for dtype in dtypes] for a in arrays]

    values = np.array([0, 1, 2.75, 100])
    agrees(
        casts,
        *(values.astype(code) for code in ["?", "i1", "u4", "u8", "f4", "c16"]),
        -np.arange(3),
    )


@pytest.mark.parametrize("kind", [float, np.float32])
def test_a_power_of_scalars_is_not_a_root_at_the_ends(kind):
    def powers(x, y):
        return x**0.5, math.pow(x, 0.5), x**1.5, x**y, np.power(x, 0.5)

    for x, y in (-math.inf, -0.5), (-0.0, -math.inf):
        actual, expected = (
            sarjit.jit(powers)(kind(x), y),
            np.errstate(all="ignore")(powers)(kind(x), y),
        )
        assert repr(actual) == repr(expected)
