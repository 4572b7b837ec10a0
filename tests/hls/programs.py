"""Kernels that between them reach every path of the lowering, with arguments for each.

Each returns several results, since most of a C simulation's time goes in starting the compiler.
"""

import numpy as np
import scipy.ndimage
import scipy.signal
import scipy.special

import sarjit

RANDOM = np.random.default_rng(5)


def real(*shape, dtype=np.float32):
    return RANDOM.standard_normal(shape).astype(dtype)


def echoes(*shape, dtype=np.complex64):
    return (real(*shape) + 1j * real(*shape)).astype(dtype)


def transforms(x, y, z):
    """Radices 2 to 7, Bluestein's algorithm, both signs and both precisions."""
    return np.fft.ifft(np.fft.fft(x, axis=0), axis=1), np.fft.ifft(y), np.fft.fft(z, axis=1)


def layouts(x, cube):
    shifted = np.fft.fftshift(np.fft.fft(x, axis=0))
    padded = np.pad(np.roll(x, 7, axis=1), ((1, 2), (3, 90)))
    return shifted, padded, x.T + 1, x[::-1, ::3] * 2, cube.sum(axis=1), cube.transpose(2, 0, 1) * 2


def reductions(x, counts):
    centred = x - x.mean(axis=1, keepdims=True)
    looks = np.abs(x).reshape(10, 2, -1, 4).mean(axis=(1, 3))
    return (
        (centred, looks, np.abs(x).max(axis=0), np.cumsum(x, axis=1), np.abs(x).argmax()),
        (
            counts.sum(),
            np.any(counts > 5, axis=1),
            np.sort(counts),
            np.argsort(counts[0], kind="stable"),
            np.argsort(x.real[0].astype(float)),
        ),
    )


def neighbours(x, line, wobble):
    smooth = scipy.ndimage.uniform_filter(x, 3, mode="nearest")
    near = np.arange(len(line)) + np.clip(wobble, -90, 90)
    window = scipy.signal.windows.taylor(x.shape[1]).astype(np.float32)
    return (
        smooth * window,
        scipy.ndimage.median_filter(x, (1, 3)),
        line[2:] - line[:-2],
        sarjit.interp1d(line, near, kernel="cubic"),
    )


def filters(line, taps):
    smooth = np.convolve(line, np.ones(150, np.float32), "valid")
    return np.convolve(line, taps, "same"), smooth, np.correlate(taps, taps, "full")


def gathers(x, rows, columns, order):
    along = sarjit.interp1d(x, columns, taps=6)
    down = sarjit.interp1d(x, rows, axis=0, kernel="linear", boundary="edge")
    table = np.interp(columns[0], np.arange(40.0) ** 1.5, np.arange(40.0))
    return along, down, sarjit.signal.gather2d(x, rows, columns), x[order], table


def stores(x, y, places, start):
    x[1:-1, 3:50] *= 2
    x[:, 0] = 7
    y[places] = np.arange(len(places))
    y[:] = y[::-1] + x[2, start : start + len(y)].sum()
    kept = x[x > 0]
    return kept.mean(), len(kept), x[:, :start].max(), np.flatnonzero(np.tile(x, 7) > 2)[::3].sum()


def updates(a, b, x):
    marked = x.copy()
    np.put_along_axis(marked, x.argmin(1, keepdims=True), 0, 1)
    a[:], b[:] = a + b, a - b
    x[:, 1:] = x[:, :-1]
    return marked


def control(x, tolerance):
    a, b, rounds = x.copy(), np.zeros_like(x), 0
    while np.abs(a - b).max() > tolerance:
        a, b = (a + np.roll(a, 1, axis=0) + b) / 3, a
        rounds += 1
    if rounds % 2:
        a = np.fft.fft(a, axis=1).real.astype(np.float32)
    level = np.zeros(x.shape[1], np.float32)
    for k in range(1, len(level)):
        level[k] = 0.5 * level[k - 1] + a[0, k]
    for i in range(1, len(x)):
        b[i] += 0.5 * b[i - 1]
    return a, b, level, rounds


def recurrences(x, y):
    """Loads of what this turn stored, and an earlier one, and of what none did."""
    out, gain = np.zeros_like(x), np.float32(1)
    for k in range(2, len(x)):
        out[k] = gain * x[k] + 0.5 * out[k - 1] - 0.25 * out[k - 2]
        gain += 0.01 * (1 - abs(out[k]))
    for k in range(1, len(x) - 1):
        x[k] = 0.5 * x[k - 1] + x[k + 1] * x[k]
    for i in range(len(y)):
        for j in range(1, y.shape[1]):
            y[i, 0] = 0.5 * y[i, 0] + 1 / (2 + y[i, j] ** 2)
    return out


def integers(a, b, x):
    wide, unsigned = a.astype(np.int64) * 2**55, a.astype(np.uint32)
    return (
        (unsigned // 7, unsigned % 9, unsigned >> 2, unsigned * 0.5, unsigned ^ 5, unsigned << 9),
        (
            a * b,
            a // b,
            a % b,
            a >> 3,
            a.astype(np.uint16) * b.astype(np.uint16),
            wide * wide + wide,
        ),
        (
            a.astype(np.uint8) > 7,
            np.maximum(x, 0),
            np.arctan2(x, 2) + np.exp(x),
            np.round(x * 9) % 4,
            a.astype(np.float32) * x,
        ),
    )


def functions(x, z):
    circular = np.sin(x), np.cos(x), np.tan(x), np.arcsin(x), np.arccos(x), np.arctan(x)
    hyperbolic = np.sinh(x), np.cosh(x), np.tanh(x), np.arcsinh(x), np.arccosh(1 + x), np.arctanh(x)
    powers = np.exp2(x), np.expm1(x), np.log(x), np.log2(x), np.log10(x), np.log1p(x), x**x
    others = np.cbrt(x), scipy.special.erf(x), np.ceil(9 * x), np.trunc(-9 * x), np.nextafter(x, 1)
    turned = -z.conj() * np.exp(1j * x) - np.sqrt(z)
    return np.stack([*circular, *hyperbolic, *powers, *others]), turned, z.astype(np.complex64)


def _spoilt(positions):
    positions.flat[:5] = np.nan, np.inf, -np.inf, 1e300, -1e19
    return positions


CASES = {
    transforms: (echoes(48, 140), echoes(3, 67), echoes(2, 8, 5, dtype=np.complex128)),
    layouts: (echoes(21, 96), real(3, 9, 20)),
    reductions: (echoes(20, 92), RANDOM.integers(0, 7, (3, 21), np.int32)),
    neighbours: (real(9, 101), real(1500), RANDOM.integers(-200, 200, 1500)),
    filters: (real(700), real(90)),
    gathers: (
        echoes(12, 100),
        _spoilt(RANDOM.uniform(-2, 14, (12, 100))),
        _spoilt(RANDOM.uniform(-9, 110, (12, 100))),
        np.array([3, -1, 0]),
    ),
    stores: (real(6, 200), real(11), np.array([4, -2, 4, 0]), 13),
    updates: (real(3, 40), real(3, 40), real(30, 90)),
    control: (real(5, 300), 0.05),
    recurrences: (real(300) / 9, real(40, 70)),
    functions: (RANDOM.uniform(0.1, 0.9, 10), echoes(10, dtype=np.complex128)),
    integers: (
        RANDOM.integers(-(2**15), 2**15, 37, np.int16),
        RANDOM.integers(-3, 4, 37, np.int16),
        real(37, dtype=np.float64),
    ),
}
