"""An automotive radar's chain, as a class with its parameters in attributes."""

import logging
from enum import Enum

import numpy as np
from scipy import signal

log = logging.getLogger(__name__)


class Window(Enum):
    NONE = 0
    HANN = 1
    BLACKMAN = 2


class Processor:
    LIGHT_SPEED = 3e8

    def __init__(self, **params):
        self.params = params
        self.window = Window.HANN
        self.remove_clutter = True
        self.frames = 0
        self.last_map = None

    @property
    def range_resolution(self):
        return self.LIGHT_SPEED / (2 * self.params["bandwidth"])

    @staticmethod
    def taper(kind, n):
        if kind == Window.HANN:
            return signal.windows.hann(n)
        elif kind is Window.BLACKMAN:
            return np.blackman(n)
        return np.ones(n)

    def range_doppler(self, cube):
        """cube: (antennas, chirps, samples)."""
        if not isinstance(cube, np.ndarray) or cube.ndim != 3:
            raise ValueError(f"expected a cube, got shape {cube.shape}")
        _, chirps, samples = cube.shape
        log.debug("frame %d has %d chirps", self.frames, chirps)
        size = self.params.get("range_bins", samples)
        ranges = np.fft.fft(cube * self.taper(self.window, samples), size)[..., : size // 2]
        if self.remove_clutter:
            ranges -= ranges.mean(1, keepdims=True)
        doppler = np.fft.fft(ranges * self.taper(Window.BLACKMAN, chirps)[:, None], axis=1)
        power = np.sum(np.abs(np.fft.fftshift(doppler, axes=1)) ** 2, axis=0)
        self.last_map = 10 * np.log10(power + 1e-12)
        self.frames += 1
        return self.last_map

    def strongest(self, cube):
        rd = self.range_doppler(cube)
        doppler_bin, range_bin = np.unravel_index(np.argmax(rd), rd.shape)
        return {"range": range_bin * self.range_resolution, "doppler": int(doppler_bin)}


def process_frame(processor, cube):
    return processor.strongest(cube)


def unpack_adc(words, chirps, receivers):
    out = np.zeros(len(words) // 2, dtype=np.complex64)
    out[0::2] = words[0::4] + 1j * words[2::4]
    out[1::2] = words[1::4] + 1j * words[3::4]
    return out.reshape((chirps, receivers, -1)).transpose(1, 0, 2)


def steering(angle_deg, elements, spacing=0.5):
    return np.exp(-2j * np.pi * spacing * np.arange(elements) * np.sin(np.deg2rad(angle_deg)))


def beamform(x, method="capon", loading=None):
    elements, snapshots = x.shape
    R = x @ x.conj().T / snapshots
    if loading is not None:
        R += loading * np.trace(R).real * np.eye(elements)
    try:
        Rinv = np.linalg.inv(R)
    except np.linalg.LinAlgError:
        Rinv = np.identity(elements, dtype=complex)
    spectrum = []
    for theta in np.linspace(-60, 60, 121):
        a = steering(theta, elements).reshape(-1, 1)
        if method.lower() == "capon":  # noqa: SIM108
            p = 1 / (a.conj().T @ Rinv @ a)
        else:
            p = a.conj().T.dot(R).dot(a)
        spectrum.append(np.abs(p.item()))
    spectrum = np.asarray(spectrum)
    spectrum /= spectrum.max()
    return 10 * np.log10(spectrum)


def micro_doppler(x, nperseg=32, overlap=0.75):
    hop = int(round(nperseg * (1 - overlap)))  # noqa: RUF046
    w = np.hamming(nperseg)
    columns = [np.fft.fft(x[i : i + nperseg] * w) for i in range(0, len(x) - nperseg + 1, hop)]
    return np.abs(np.fft.fftshift(np.array(columns).T, axes=0))
