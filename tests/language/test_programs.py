"""Whole programs, each in a different style, against NumPy."""

import cmath
import math

import numpy as np
import pytest

from .agreement import agrees, random


def cell_averaging_cfar(power, guard, train, rate):
    rows, columns = power.shape
    reach = guard + train
    cells = (2 * reach + 1) ** 2 - (2 * guard + 1) ** 2
    alpha = cells * (rate ** (-1 / cells) - 1)
    mask = np.zeros(power.shape, dtype=bool)
    hits = []
    for r in range(reach, rows - reach):
        for c in range(reach, columns - reach):
            window = power[r - reach : r + reach + 1, c - reach : c + reach + 1].copy()
            window[train:-train, train:-train] = 0
            threshold = alpha * window.sum() / cells
            if power[r, c] > threshold:
                mask[r, c] = True
                hits.append([r, c, power[r, c] / threshold])
    hits.sort(key=lambda hit: hit[2], reverse=True)
    return mask, np.array(hits)


def fmcw_map(cube, config):
    chirps, samples = cube.shape[-2:]
    cube = cube - cube.mean(axis=-1, keepdims=True)
    if config.get("window", "none") == "ramp":
        cube *= np.linspace(0.5, 1, samples)
    ranges = np.fft.rfft(cube, n=config["padding"] * samples)[..., 1:]
    doppler = np.fft.fftshift(np.fft.fft(ranges, axis=-2), axes=-2)
    power = np.sum(np.abs(doppler) ** 2, axis=0)
    row, column = np.unravel_index(np.argmax(power), power.shape)
    speed = (row - chirps // 2) * config["wavelength"] / (2 * chirps * config["period"])
    return {"map": 10 * np.log10(power / power.max()), "speed": speed, "bin": int(column)}


def coherence(first, second, looks=(2, 3)):
    def multilook(a):
        rows, columns = (n // k for n, k in zip(a.shape, looks, strict=True))
        trimmed = a[: rows * looks[0], : columns * looks[1]]
        return trimmed.reshape(rows, looks[0], columns, looks[1]).mean(axis=(1, 3))

    fringes = multilook(first * np.conj(second))
    norm = np.sqrt(multilook(abs(first) ** 2) * multilook(abs(second) ** 2))
    gamma = np.zeros_like(norm)
    valid = norm > 1.5
    gamma[valid] = np.abs(fringes[valid]) / norm[valid]
    return gamma, np.angle(fringes)


def scalar_backprojection(profiles, track, size, step):
    image = np.zeros((size, size), dtype=profiles.dtype)
    for y in range(size):
        for x in range(size):
            total = 0j
            for pulse, (px, py) in enumerate(track):
                distance = math.hypot(x * step - px, y * step - py)
                k = math.floor(distance / step)
                if not 0 <= k < profiles.shape[1] - 1:
                    continue
                w = distance / step - k
                sample = (1 - w) * profiles[pulse, k] + w * profiles[pulse, k + 1]
                total += sample * cmath.exp(0.5j * distance)
            image[y][x] = total
    return image


def radix_two(x):
    n = len(x)
    a = np.array(x, dtype=np.complex128)
    j = 0
    for i in range(1, n):
        bit = n >> 1
        while j & bit:
            j ^= bit
            bit >>= 1
        j ^= bit
        if i < j:
            a[i], a[j] = a[j], a[i]
    length = 2
    while length <= n:
        half = length // 2
        twiddles = np.exp(-2j * np.pi * np.arange(half) / length)
        for start in range(0, n, length):
            even = a[start : start + half].copy()
            odd = a[start + half : start + length] * twiddles
            a[start : start + half] = even + odd
            a[start + half : start + length] = even - odd
        length *= 2
    return a


def recursive_transform(x):
    if len(x) <= 1:
        return x
    even, odd = recursive_transform(x[0::2]), recursive_transform(x[1::2])
    odd = odd * np.exp(-2j * np.pi * np.arange(len(odd)) / len(x))
    return np.concatenate([even + odd, even - odd])


def lee_filter(image, size=3):
    padded = np.pad(image, size // 2, mode="reflect")
    rows, columns = image.shape
    shifted = [padded[i : i + rows, j : j + columns] for i in range(size) for j in range(size)]
    mean = sum(shifted) / size**2
    variance = sum((each - mean) ** 2 for each in shifted) / size**2
    return mean + variance / (variance + image.var()) * (image - mean)


def clean(dirty, beam, gain=0.5, most=30):
    residual, found = dirty.copy(), []
    for _ in range(most):
        peak = np.abs(residual).argmax()
        strength = residual[peak]
        if abs(strength) < 0.4:
            break
        low, high = max(peak - len(beam) // 2, 0), min(peak + len(beam) // 2 + 1, len(dirty))
        offset = low - (peak - len(beam) // 2)
        residual[low:high] -= gain * strength * beam[offset : offset + high - low]
        found.append((peak, strength))
    return residual, found


def unpack_and_equalise(packed):
    nibbles = np.empty(2 * packed.size, np.uint8)
    nibbles[0::2] = packed >> 4
    nibbles[1::2] = packed & 0x0F
    counts = [0] * 16
    for value in nibbles:
        counts[value] += 1
    levels = np.cumsum(counts) * 255 // nibbles.size
    signed = (nibbles.astype(np.int8) ^ 8) - 8
    return levels.astype(np.uint8)[nibbles], signed[::2] + 1j * signed[1::2]


def track_phase(signal, bandwidth):
    state = {"phase": 0.0, "rate": 0.0}
    history = []
    for sample in signal:
        error = np.angle(sample * np.exp(-1j * state["phase"]))
        state["rate"] += bandwidth**2 * error
        state["phase"] = (state["phase"] + state["rate"] + bandwidth * error) % (2 * np.pi)
        history += [state["phase"]]
    return np.array(history), state


def spectrogram(x, length, hop):
    frames = None
    for start in range(0, len(x) - length + 1, hop):
        column = np.abs(np.fft.fft(x[start : start + length]))[:, None]
        frames = column if frames is None else np.hstack((frames, column))
    return np.apply_along_axis(lambda line: line / line.max(), 1, frames)


def heat(grid, tolerance):
    change, steps = 1.0, 0
    while change > tolerance:
        old = grid.copy()
        grid[1:-1, 1:-1] = (old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]) / 4
        change = np.max(np.abs(grid - old))
        steps += 1
    return steps


FMCW = {"window": "ramp", "padding": 2, "wavelength": 0.004, "period": 1e-4}
CASES = [
    (cell_averaging_cfar, random((24, 25)) ** 2, 1, 2, 0.05),
    (fmcw_map, random((2, 8, 12), "f4"), FMCW),
    (coherence, random((9, 13), "c8"), random((9, 13), "c8", seed=1)),
    (scalar_backprojection, random((18, 9), "c8"), random((18, 2)), 6, 0.5),
    (radix_two, random(32)),
    (recursive_transform, random(8, complex)),
    (lee_filter, random((6, 7), "f4")),
    (clean, random(20), np.array([0.2, 0.5, 1, 0.5, 0.2])),
    (unpack_and_equalise, np.arange(0, 250, 7, dtype=np.uint8)),
    (track_phase, np.exp(0.1j * np.arange(40)), 0.3),
    (spectrogram, random(150), 8, 4),
    (heat, random((6, 6)), 1e-3),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].__name__)
def test_program(case):
    agrees(*case)
