"""Chirp scaling as an expert writes it: a tuned FFT in place, and Numba loops for the phases.

Its phases are polynomials with coefficients worked out beforehand, its plane is kept between
calls, and it returns magnitudes. Each of these favours it over the kernels that it is timed beside.
"""

import os

import numba
import numpy as np

from sarjit.imaging import Radar
from sarjit.signal.resampling import SPEED_OF_LIGHT as C

# An L-band satellite like ALOS.
RADAR = Radar(1.27e9, 32e6, 2155.172, -1.037e12, 27e-6, 843014.0, 7072.0, 0.0)


def mkl(source, target, axis, forward):
    import mkl_fft

    (mkl_fft.fft if forward else mkl_fft.ifft)(source, axis=axis, out=target)


def ducc0(source, target, axis, forward):
    from ducc0.fft import c2c

    c2c(source, (axis,), forward, 0, target, len(os.sched_getaffinity(0)))


# Each library's transform, and NumPy's name for the way that it scales an inverse.
LIBRARIES = {"mkl": (mkl, "backward"), "ducc0": (ducc0, "forward")}


@numba.njit(parallel=True, fastmath=True)
def rotate(x, quadratic, linear, u, origin, row_gain, column_gain):
    for i in numba.prange(x.shape[0]):
        for j in range(x.shape[1]):
            v = u[j] - origin[i]
            turns = (quadratic[i] * v + linear[i]) * v
            phase = row_gain.dtype.type((turns - np.rint(turns)) * (2 * np.pi))
            gain = row_gain[i] * column_gain[j]
            x[i, j] *= x.dtype.type(complex(gain * np.cos(phase), gain * np.sin(phase)))


@numba.njit(parallel=True, fastmath=True)
def magnitude(x, out):
    for i in numba.prange(x.shape[0]):
        for j in range(x.shape[1]):
            out[i, j] = np.sqrt(x[i, j].real * x[i, j].real + x[i, j].imag * x[i, j].imag)
    return out


class Expert:
    def __init__(self, library, n, dtype, p=RADAR):
        self.transform, self.inverse_norm = LIBRARIES[library]
        self.plane = np.zeros((n, n), dtype)
        self.real = real = self.plane.real.dtype.type
        fa, r = np.fft.fftfreq(n, 1 / p.prf), p.near_range
        d = np.sqrt(1 - (C * fa / (2 * p.velocity * p.carrier)) ** 2)
        coupling = C * r * fa**2 / (2 * p.velocity**2 * p.carrier**3 * d**3)
        km = p.chirp_rate / (1 - p.chirp_rate * coupling)
        fr = np.fft.fftfreq(n, 1 / p.sample_rate)
        tau = 2 * r / C + (np.arange(n) - n / 2) / p.sample_rate
        hann = (np.fft.ifftshift(np.hanning(n)) / n).astype(real)
        zero, one = np.zeros(n), np.ones(n, real)
        # The arguments of `rotate`, for each of the three phases.
        self.phases = [
            (km * (1 / d - 1) / 2, zero, tau, 2 * r / (C * d), one, one),
            (d / (2 * km), (1 / d - 1) * 2 * r / C, fr, zero, hann, hann),
            (zero, p.carrier * (d - 1), tau, zero, one, one),
        ]

    def __call__(self, raw):
        plane = self.plane
        self.transform(raw, plane, 0, True)
        rotate(plane, *self.phases[0])
        self.transform(plane, plane, 1, True)
        rotate(plane, *self.phases[1])
        self.transform(plane, plane, 1, False)
        rotate(plane, *self.phases[2])
        self.transform(plane, plane, 0, False)
        return magnitude(plane, np.empty(plane.shape, self.real))

    def on_arrays(self, xp, raw, phases):
        """The same chain in whole-array operations of `xp`, which is NumPy or JAX."""

        def factor(quadratic, linear, u, origin, row_gain, column_gain):
            v = u - origin[:, None]
            turns = (quadratic[:, None] * v + linear[:, None]) * v
            return row_gain[:, None] * column_gain * xp.exp(2j * np.pi * turns).astype(raw.dtype)

        x = xp.fft.fft(xp.fft.fft(raw, axis=0) * factor(*phases[0])) * factor(*phases[1])
        return xp.fft.ifft(xp.fft.ifft(x) * factor(*phases[2]), axis=0)

    def reference(self, folded):
        """What the plane should fold to, by NumPy, when the echoes fold to `folded`."""
        step = len(self.plane) // len(folded)
        phases = [
            (quadratic[::step], linear[::step], u, origin[::step], row_gain[::step], column_gain)
            for quadratic, linear, u, origin, row_gain, column_gain in self.phases
        ]
        scale = self.plane.size if self.inverse_norm == "forward" else 1
        return self.on_arrays(np, folded, phases) * scale
