"""One-line kernels from all over the support table, beside the functions that they stand for.

The note under the table lists each case that takes longer than NumPy or SciPy plus `ALLOWANCE`.
"""

import time
import timeit

import numpy as np
import pytest

import sarjit
from bench.conftest import SETTLING_SECONDS, readable
from tests.library.tables import expressions, function_of

ALLOWANCE = 10e-6
CASE_SECONDS = 0.01

# By the dtypes of the images x and y, their flattened v and w, a row r and a square matrix.
CASES = {
    "f4 c8 i2": """
        x.T.copy(); x[::2, ::-1] * 2; x[b]; x[rows]; x[:, columns]; v[flat]; np.where(b, x, y)
        x[1:, 1:][patches[1:, 1:]]; x[patches]
        put(x, b, 0); put(v, flat, w); np.stack([x, y], -1); x.argmax(1); x.cumsum(0); x.std(0)
    """,
    "f4 f8": """
        np.exp(x); np.log10(p); np.arctan2(x, y); p**y; np.tanh(x); np.arcsinh(x); np.cbrt(x)
    """,
    "?": """
        x & y; x.any(); x.sum(1); np.flatnonzero(x); ndimage.binary_opening(x); np.packbits(x, 1)
        x @ r; x.reshape(4, -1).any(1)
    """,
    "u1": """
        np.bitwise_xor.reduce(x, 1); np.packbits(x, 0); np.eye(*x.shape, dtype=x.dtype)
        np.argsort(v, kind="stable"); np.lexsort((v, w))
    """,
    "u1 i2": """
        x.max(0); x[:, ::2] + x[:, 1::2]; np.stack([x, y, x], -1); x > int(y[0, 0]); x // (r[0] | 1)
    """,
    "f4 c16": "x**two; signal.czt(x); ndimage.fourier_shift(x, 0.3); ndimage.rotate(x, 9, order=1)",
    "i2": "x // 7; np.isin(x, k); np.unique(x); np.bincount(k.ravel()); x.astype('f4').view('c8')",
    "c8": """
        x / y; abs(x); np.angle(x); np.exp(x); x.view('f4') * 2; np.fft.fftshift(x); x @ r
        x @ x.conj().T; x[rows % 2 == 0]; scipy.fft.fft2(x); np.convolve(v, r[:40]); np.cov(x)
    """,
    "f4": """
        x[x > 2]; x[1:, 1:].ravel(); np.pad(x, 8, 'reflect'); np.roll(x, 77); np.tile(r, len(x))
        np.repeat(v, 5); np.repeat(v, flat % 3); np.delete(v, columns); np.block([[x, y], [y, x]])
        np.take_along_axis(x, k, 1); np.add.at(v, flat, w); np.nanmean(x); np.allclose(x, y); x % y
        np.gradient(x); np.unwrap(x); np.percentile(x, 99); np.histogram(x, 64)[0]
        np.interp(x, even, r); np.interp(ramp, uneven, r); np.searchsorted(uneven, x); np.sinc(x)
        ndimage.uniform_filter(x, 41); ndimage.maximum_filter(v, 501); ndimage.median_filter(x, 3)
        ndimage.gaussian_filter(x, 10); ndimage.convolve(x, y[:5, :5]); ndimage.zoom(x, 0.25)
        signal.sosfilt(sos, v); signal.resample_poly(v, 3, 2); signal.find_peaks(v)[0]
        signal.fftconvolve(x, y[:9, :9]); np.correlate(r, r, 'full'); scipy.fft.rfft(x)
        interpolate.interp1d(uneven, x)(even); np.polyfit(ramp, v, 3); np.histogram(x, uneven)[0]
        np.argsort(ramp, kind="stable"); np.repeat(r, columns); np.interp(ramp, ramp**3, v)
        v.reshape(-1, 4) @ y[:4, :4]; v.reshape(-1, 2) @ y[:2, :3]; x @ square[:, :4].copy()
        np.searchsorted(uneven, ramp); np.median(v); x.astype(int); k.astype('f4')
    """,
    "f8": """
        la.solve(square, r); la.inv(square); la.det(x.reshape(-1, 5, 5)); la.svdvals(x)
        la.lstsq(x[:, :6], y[:, 0])[0]; y[:, 0] @ x; y[:, :8].T @ x; np.count_nonzero(b)
        la.eigvalsh(square); abs(la.eigh(x.reshape(-1, 5, 5))[1]); scipy.fft.dctn(x)
        signal.stft(v)[2]; signal.welch(v)[1]; ndimage.label(x > 2)[0]; np.convolve(v, v[:999])
        v.reshape(-1, 4) @ square[:4, :4]
    """,
}


def put(array, key, value):
    array[key] = value
    return array


def arrays(shape, dtype):
    random, (m, n) = np.random.default_rng(0), shape

    def draw(*shape):
        real, imag = random.standard_normal((2, *shape))
        by_kind = {
            "b": real > 0,
            "u": abs(real) * 40,
            "i": real * 300,
            "f": real,
            "c": real + 1j * imag,
        }
        return by_kind[np.dtype(dtype).kind].astype(dtype)

    x, y = draw(m, n), draw(m, n)
    return {
        **{"x": x, "y": y, "v": x.flatten(), "w": y.flatten(), "r": draw(n), "square": draw(n, n)},
        **{"p": abs(x), "b": random.random(shape) > 0.5, "k": random.integers(0, n, shape)},
        **{"rows": random.permutation(m), "columns": random.permutation(n)},
        **{"flat": random.permutation(m * n), "ramp": np.linspace(-3, 3, m * n)},
        **{"even": np.linspace(-3, 3, n), "uneven": np.sinh(np.linspace(-2, 2, n))},
        **{"two": 2.0, "patches": np.arange(m * n).reshape(shape) // 700 % 2 == 0},
        "sos": np.array([[0.1, 0.2, 0.1, 1, -1, 0.4]] * 3),
    }


def assert_agrees(kernel, arguments, case):
    """In the result and in what becomes of the arguments. Only floats may be inexact."""
    ours, theirs = ([np.copy(each) for each in arguments] for _ in range(2))
    pairs = zip([*kernel(*ours), *ours], [*kernel.py_func(*theirs), *theirs], strict=True)
    for actual, expected in pairs:
        if np.asarray(expected).dtype.kind in "fc":
            peak = np.abs(expected).max()
            np.testing.assert_allclose(actual, expected, 0, 1e-4 * peak, err_msg=case, strict=True)
        else:
            np.testing.assert_array_equal(actual, expected, err_msg=case, strict=True)


def least_time(function, arguments):
    timer = timeit.Timer(lambda: function(*arguments))
    return min(timer.repeat(max(int(CASE_SECONDS / timer.timeit(1)), 3), 1))


@pytest.mark.parametrize("shape", [(40, 50), (300, 500)], ids=str)
def test_library(shape, note):
    calls = {}
    for dtypes, table in CASES.items():
        for dtype in dtypes.split():
            data = arrays(shape, dtype)
            for case in expressions(table):
                function, arguments = function_of([case], data, put=put)
                kernel = sarjit.jit(function)
                assert_agrees(kernel, arguments, case)
                calls[f"{case}, {np.dtype(dtype)}"] = kernel, arguments
    # Each side is timed in a run of its own, since the threads of both spin after a call.
    time.sleep(SETTLING_SECONDS)
    ours = np.array([least_time(kernel, given) for kernel, given in calls.values()])
    time.sleep(SETTLING_SECONDS)
    theirs = np.array([least_time(kernel.py_func, given) for kernel, given in calls.values()])
    losers = np.flatnonzero(ours > theirs + ALLOWANCE)
    note(
        f"library at {shape[0]}x{shape[1]}: {len(losers)} of {len(calls)} cases lose, and the "
        f"median is {np.median(theirs / ours):.2f}x"
    )
    for k in sorted(losers, key=lambda k: theirs[k] / ours[k]):
        note(f"  {list(calls)[k]}: {readable(ours[k])} for {readable(theirs[k])}")
