"""Doppler centroid and rate estimators, which keep their findings in the caller's dictionary."""

import sys
from time import perf_counter

import numpy as np
import scipy as sp
import scipy.constants
import scipy.fft


def doppler_centroid(raw, meta, blocks=4, verbose=True):
    try:
        prf = meta["prf"]
    except KeyError:
        prf = 1.0 / meta["pri"]
    meta["wavelength"] = sp.constants.c / meta["f0"]
    estimates = np.zeros(blocks)
    for b, block in enumerate(np.array_split(raw, blocks, axis=1)):
        accc = np.vdot(block[:-1], block[1:])
        estimates[b] = prf * np.angle(accc) / (2 * np.pi)
        if verbose:
            print("block {:2d}/{}: {:8.2f} Hz".format(b + 1, blocks, estimates[b]))  # noqa: UP032
            sys.stdout.flush()
    trend = np.poly1d(np.polyfit(np.arange(blocks), estimates, 1))
    meta["fdc"] = trend(blocks / 2)
    meta.update(fdc_blocks=estimates)
    return trend(np.linspace(0, blocks - 1, raw.shape[1]))


def map_drift(data, ka, prf, max_iter=5, tol=1e-3):
    started = perf_counter()
    na = data.shape[0]
    f = sp.fft.fftfreq(na, 1 / prf)
    spectrum = sp.fft.fft(data, axis=0, workers=-1)
    print("-" * 40)
    for iteration in range(1, max_iter + 1):
        focused = spectrum * np.exp(-1j * np.pi * f**2 / ka)[:, None]
        looks = [np.abs(sp.fft.ifft(focused * m[:, None], axis=0)) for m in (f < 0, f >= 0)]
        a, b = (look - look.mean(axis=0) for look in looks)
        xc = np.fft.ifft(np.fft.fft(a, axis=0) * np.fft.fft(b, axis=0).conj(), axis=0).real
        xc = np.fft.fftshift(xc.sum(axis=1))
        peak = xc.argmax()
        if 0 < peak < na - 1:
            y0, y1, y2 = xc[peak - 1 : peak + 2]
            peak = peak + 0.5 * (y0 - y2) / (y0 - 2 * y1 + y2)
        drift = (peak - na // 2) / prf
        print("iteration", iteration, "drift", round(drift, 4), end="\r", flush=True)
        if abs(drift) < tol:
            break
        ka = 1 / (1 / ka + 2 * drift / prf)
    else:
        print("no convergence", file=sys.stderr)
    elapsed = perf_counter() - started
    print(f"done after {iteration} iterations and {elapsed:.1f} s")
    return ka, iteration


def entropy(image):
    p = np.abs(image) ** 2
    p = p[p > 0] / p.sum()
    return -(p * np.log(p)).sum()


def minimum_entropy(data, candidates):
    t = np.linspace(-1, 1, len(data))[:, None]
    lowest, best_image, best = float("inf"), None, None
    for q in candidates:
        image = np.fft.fft(data * np.exp(-1j * q * t**2), axis=0)
        e = entropy(image)
        if e < lowest:
            lowest, best_image, best = e, image, q
    return best_image, best


def align_ranges(profiles):
    aligned = [profiles[0]]
    reference = np.abs(profiles[0])
    shifts = [0]
    for profile in profiles[1:]:
        score = np.correlate(reference, np.abs(profile), "full")
        lag = int(np.argmax(score)) - (len(profile) - 1)
        aligned.append(np.roll(profile, lag))
        shifts += [lag]
        reference = 0.9 * reference + 0.1 * np.abs(aligned[-1])
    return np.vstack(aligned), np.array(shifts)
