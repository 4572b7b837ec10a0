import os
from concurrent.futures import ThreadPoolExecutor
from ctypes import addressof

import numpy as np
import pytest

from tests.signals import noise

from .native_runtime import LEVELS, OUT_OF_MEMORY, Call, fft_across, fft_along, invoke, lanes

every_level = pytest.mark.parametrize("level", LEVELS)
every_precision = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])

# Powers, mixed radices, moderate and large primes, and their products.
LARGER = [343, 512, 625, 1001, 1024, 2048, 2187, 3072, 4096, 4099, 5000, 7001, 9288, 127 * 131]
LENGTHS = [*range(1, 301), *LARGER, 16384, 131 * 137, 19432]
LONG_LINES = [65537, 100_000, 3 * 7001, 2 * 3 * 5 * 7 * 11 * 13, 1 << 18, 509 * 521]

# The RMS error relative to the RMS of the result, in epsilons. NumPy's own passes 4 at 65537.
TOLERANCE = 4


def exact(x, sign):
    x = x.astype(np.complex128 if x.dtype == np.complex64 else np.clongdouble)
    return np.fft.fft(x, axis=0) if sign < 0 else np.fft.ifft(x, axis=0, norm="forward")


def error(result, expected):
    return np.linalg.norm(result - expected) / np.linalg.norm(expected) / np.finfo(result.dtype).eps


@every_level
@every_precision
def test_across_lines_matches_numpy(level, dtype):
    for n in LENGTHS:
        x = noise((n, lanes(level, dtype)), dtype, seed=n)
        with Call() as call:
            plan = call.plan("across", x.real.dtype, level, n)
            for sign in (-1, 1):
                expected = exact(x, sign)
                for scrambled in (False, True):
                    result = fft_across(plan, level, x, sign, scrambled)
                    assert error(result, expected) < TOLERANCE, (n, sign, scrambled)


def check_along(levels, dtype, n, signs=(-1, 1)):
    x = noise((n,), dtype, seed=n)
    spectra = {sign: exact(x, sign) for sign in signs}
    for level in levels:
        with Call() as call:
            plan = call.plan("along", x.real.dtype, level, n)
            for sign, expected in spectra.items():
                result = fft_along(call, plan, level, x, sign)
                assert error(result, expected) < TOLERANCE, (level, n, sign)


@every_precision
def test_along_a_line_matches_numpy(dtype):
    for n in LENGTHS + LONG_LINES:
        check_along(LEVELS, dtype, n)


@every_level
@pytest.mark.parametrize("n", [1 << 16, 65537, 100_000, 509 * 521])
def test_threads_do_not_change_a_long_line(level, n):
    x, results = noise((n,), np.complex64), []
    for threads in 1, 3:
        with Call(threads) as call:
            results.append(fft_along(call, call.plan("along", np.float32, level, n), level, x, -1))
    np.testing.assert_array_equal(*results)


def test_a_very_long_line():
    check_along(LEVELS[-1:], np.complex64, 1 << 22, signs=[-1])


@every_level
@pytest.mark.parametrize("n", [64, 43 * 6, 347 * 2])
def test_nan_stays_in_its_lane(level, n):
    x = noise((n, lanes(level, np.complex64)), np.complex64)
    with Call() as call:
        plan = call.plan("across", np.float32, level, n)
        clean = fft_across(plan, level, x, -1, False)
        x[3, 1] = np.nan
        spoiled = fft_across(plan, level, x, -1, False)
    assert np.isnan(spoiled[:, 1]).all()
    np.testing.assert_array_equal(np.delete(spoiled, 1, axis=1), np.delete(clean, 1, axis=1))


def test_a_held_plan_survives_eviction_and_release():
    level, x = LEVELS[-1], noise((1009,), np.complex128)
    with Call() as call:
        plan = call.plan("along", np.float64, level, len(x))
        for n in range(1, 600):
            with Call() as other:
                other.plan("along", np.float64, level, n)
        invoke("release")
        with Call() as other:
            again = other.plan("along", np.float64, level, len(x))
            assert addressof(again.contents) == addressof(plan.contents)
        assert error(fft_along(call, plan, level, x, -1), exact(x, -1)) < TOLERANCE


@pytest.mark.parametrize("layout", ["across", "along"])
def test_an_impossible_length_fails_the_call(layout):
    with Call() as call:
        assert not call.plan(layout, np.float32, "portable", 1 << 60)
    assert call.result[0] == OUT_OF_MEMORY


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_threads_and_forks_share_the_cache():
    def plan_and_release(first):
        for n in range(first, first + 60):
            check_along(["portable"], np.complex64, n)
            invoke("release")

    with ThreadPoolExecutor(3) as pool:
        running = [pool.submit(plan_and_release, first) for first in (300, 300, 330)]
        for _ in range(5):
            if (child := os.fork()) == 0:
                with Call() as call:
                    os._exit(0 if call.plan("along", np.float32, "portable", 777) else 1)
            assert os.waitpid(child, 0)[1] == 0
        for future in running:
            future.result()
