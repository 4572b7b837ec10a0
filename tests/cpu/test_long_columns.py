"""FFTs of long columns, one stage of which runs in the sweep over rows beside them."""

import numpy as np
import pytest
from numpy.fft import fft, fft2, fftshift, ifft, ifft2, ifftshift

import sarjit
from sarjit.backends import native
from tests.language.agreement import agrees, assert_same
from tests.signals import noise


@pytest.fixture(scope="module")
def x():
    return noise((8192, 1024))


def weights(s):
    """Different for each row, so that none can pass for another."""
    turns = np.arange(len(s))[:, None] / 977 * np.linspace(0, 1, s.shape[1])
    return np.exp(1j * turns).astype(s.dtype)


def columns_rows_columns(x):
    s = fft(x, axis=0)
    return ifft(fft(s * weights(s), axis=1) * weights(s), axis=0)


def centred(x):
    s = fftshift(ifft(x, axis=0), 0)
    s = fft(s * weights(s), axis=1) * weights(s)
    return fftshift(fft(ifftshift(s, 0), axis=0), 0)


def rolled_after(x):
    return fft(np.roll(fft(x, axis=0), 1027, 0), axis=1)


def rolled_before(x):
    return ifft(np.roll(fft(x, axis=1), -5, 0), axis=0)


def padded_and_cropped(x):
    s = fft(x[:5001], 8400, axis=0)
    return abs(ifft(fft(s * weights(s), axis=1) * weights(s), axis=0)[16:5003])


def filtered(x):
    return ifft2(fft2(x) * weights(x))


def keeping_rows(x):
    s = fft(x, axis=1)
    return fft(s * weights(s), axis=0), s.real.max(axis=1), 2 * s


def keeping_spectrum(x):
    s = fft(x, axis=0)
    return fft(s * weights(s), axis=1), s


def mixing_rows(x):
    s = fft(x, axis=0)
    return fft(s * s[::-1], axis=1)


def rolled_off_residue(x):
    return np.roll(fft2(x), 3, 0)


def turned(x):
    return fft2(x).T.copy()


def stages_moved(function, x):
    passes = "--sar-plan", "--sar-shorten-columns"
    return native.sar_opt(sarjit.jit(function).to_mlir(x), *passes).count("sar.butterflies")


@pytest.mark.parametrize(
    ("function", "stages"),
    [
        *[(each, 2) for each in (centred, padded_and_cropped, filtered)],
        *[(each, 1) for each in (rolled_after, rolled_before, keeping_rows)],
        *[(each, 0) for each in (keeping_spectrum, mixing_rows, rolled_off_residue, turned)],
    ],
)
def test_chain(function, stages, x):
    assert stages_moved(function, x) == stages
    agrees(function, x)


@pytest.fixture(scope="module", params=[(9 * 911, "c8"), (7 * 1183, "c16")], ids=str)
def ragged(request):
    rows, dtype = request.param
    x = noise((rows, 1029), dtype)
    return x, columns_rows_columns(x)


def test_odd_radix_and_ragged_rows(level, ragged):
    x, expected = ragged
    assert stages_moved(columns_rows_columns, x) == 2
    given = x.copy()
    assert_same((sarjit.jit(columns_rows_columns)(given), given), (expected, x))
