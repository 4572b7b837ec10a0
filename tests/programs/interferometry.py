"""Coherence, phase filtering, residues, coregistration and speckle filters."""

import math
import warnings

import numpy
import numpy as np
import scipy.ndimage
from scipy.signal import convolve2d


def coherence(master, slave, win=5):
    assert master.shape == slave.shape, "the images differ in size"
    if win % 2 == 0:
        warnings.warn("the window should be odd", stacklevel=2)
        win += 1
    box = np.ones((win, win)) / win**2
    ifg = master * np.conjugate(slave)
    num = convolve2d(ifg, box, mode="same", boundary="symm")
    p1 = scipy.ndimage.uniform_filter(np.abs(master) ** 2, win)
    p2 = scipy.ndimage.uniform_filter(np.abs(slave) ** 2, size=(win, win))
    with np.errstate(divide="ignore", invalid="ignore"):
        coh = np.abs(num) / np.sqrt(p1 * p2)
    coh[~np.isfinite(coh)] = 0
    return np.clip(coh, 0, 1).astype("float32"), np.angle(num)


def goldstein(ifg, alpha=0.5, patch=16):
    def weights(n):
        ramp = 1.0 - np.abs(np.arange(n // 2) - (n / 2.0 - 1.0)) / (n / 2.0 - 1.0)
        quadrant = np.outer(ramp, ramp)
        return np.block(
            [[quadrant, np.fliplr(quadrant)], [np.flipud(quadrant), quadrant[::-1, ::-1]]]
        )

    if not np.iscomplexobj(ifg):
        ifg = np.exp(1j * ifg)
    out = np.zeros(ifg.shape, dtype=ifg.dtype)
    w = weights(patch)
    for i in range(0, ifg.shape[0] - patch + 1, patch // 2):
        for j in range(0, ifg.shape[1] - patch + 1, patch // 2):
            window = (slice(i, i + patch), slice(j, j + patch))
            spectrum = np.fft.fft2(ifg[window])
            smooth = scipy.ndimage.gaussian_filter(abs(spectrum), 1.0, mode="wrap")
            out[window] += w * np.fft.ifft2(spectrum * (smooth / smooth.max()) ** alpha)
    return out


def residues(phase):
    wrap = lambda p: (p + math.pi) % (2 * math.pi) - math.pi  # noqa: E731
    ny, nx = phase.shape
    charge = numpy.zeros((ny - 1, nx - 1), int)
    counts = {"positive": 0, "negative": 0}
    for y, x in numpy.ndindex(ny - 1, nx - 1):
        corners = [phase[y, x], phase[y, x + 1], phase[y + 1, x + 1], phase[y + 1, x]]
        total = sum(wrap(corners[(k + 1) % 4] - corners[k]) for k in range(4))
        charge[y, x] = round(total / (2 * math.pi))
        if charge[y, x] > 0:
            counts["positive"] += 1
        elif charge[y, x] < 0:
            counts["negative"] += 1
    return charge, counts


def lee_filter(img, win_size=5, cu=0.25):
    img = np.float64(img)
    filtered = img.copy()
    N, M = img.shape
    offset = win_size // 2
    for i in range(N):
        top, bottom = i - offset, i + offset + 1
        if top < 0:
            top = 0
        if bottom > N:
            bottom = N
        for j in range(M):
            window = img[top:bottom, max(0, j - offset) : min(M, j + offset + 1)]
            ci = window.std() / window.mean()
            if not ci:
                ci = 0.01
            w = 0 if cu > ci else 1.0 - cu**2 / ci**2
            filtered[i, j] = img[i, j] * w + window.mean() * (1 - w)
    return filtered


def diffuse(image, steps, kappa, dt=0.1):
    u = image.astype(float)
    history = []
    for _ in range(steps):
        previous = u.copy()
        flux = 0
        for axis in (0, 1):
            for shift in (-1, 1):
                g = np.roll(u, shift, axis) - u
                flux = flux + g * np.exp(-((g / kappa) ** 2))
        u[1:-1, 1:-1] += dt * flux[1:-1, 1:-1]
        history.append(np.linalg.norm(u - previous))
        if len(history) > 1 and abs(history[-1] - history[-2]) < 1e-6:
            break
    return u, history
