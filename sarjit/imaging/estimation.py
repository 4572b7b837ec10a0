"""What the echoes tell of their own bias, Doppler centroid and velocity.

Echoes are read only through slices, and only so many of them, so a large memory map costs little
more than a small array.
"""

import functools
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sarjit.errors import InputError
from sarjit.imaging import geometry
from sarjit.imaging.geometry import Radar
from sarjit.imaging.patches import Patch, best_patches, compressed_contrast, sharpness, walk_scores
from sarjit.scaling.rasters import fetch, fetch_rows, in_blocks, rows
from sarjit.typing import Array

# The samples that one statistic reads. Beyond this, lines are skipped evenly.
MOST_SAMPLES = 1 << 23
# How many standard errors make a finding sure. Errors here have longer tails than a Gaussian's.
SURE = 4.0
# The median step between independent Gaussian values, in standard errors.
MEDIAN_STEP = 0.954
# A bias below this part of the echoes' rms is left alone.
LEAST_BIAS = 1e-3
# The lines that show an offset, and the part of their deviation from which it would pass for noise.
OFFSET_LINES, GROSS_OFFSET = 8, 0.25
# Below this many lines or samples, the standard errors of the ambiguity search do not hold.
SMALLEST_PATCH = 64
# Ambiguities are considered up to this squint, in degrees. Where the looks of a faint scene do
# not lead to one, each is focused in turn, up to a smaller squint and within these counts a side.
WIDEST_SQUINT, SCANNED_SQUINT, FEWEST_SCANNED, MOST_SCANNED = 45.0, 6.0, 6, 24
# The ambiguities on each side of a trial for which its looks are scored, and the trials in a climb.
MOST_AMBIGUITIES, MOST_TRIALS = 60, 6
# Refinement looks for a velocity within this part of the given one.
VELOCITY_SEARCH = 0.1
# The patches that it focuses at each trial, and the groups of columns that judge its error.
VELOCITY_PATCHES, VELOCITY_GROUPS = 2, 16
# Refocusing changes the summed amplitude of n cells of speckle by this part, over the root of n.
SPECKLE_BLUR = 0.22
# The lines that test the chirp's sign, and the ratio of contrasts that casts doubt on it.
CHIRP_LINES, REVERSED_CONTRAST = 16, 1.2
# The edge of the Doppler band, as a part of the power at its middle: a beam's one-way 3 dB.
BAND_EDGE = 0.25


class Estimate(NamedTuple):
    value: float
    sure: bool
    reason: str  # the evidence for it, or why it is unsure


def _refuse_non_finite(raw: Any) -> None:
    """Name the first sample that is NaN or infinite, if there is one."""
    step = max(MOST_SAMPLES // raw.shape[1], 1)
    for top in range(0, raw.shape[0], step):
        bad = ~np.isfinite(fetch(raw, np.s_[top : top + step]))
        if bad.any():
            line, sample = np.unravel_index(bad.argmax(), bad.shape)
            raise InputError(f"the echoes are not finite at line {top + line}, sample {sample}")


def finite(values: Any, raw: Any) -> Any:
    """A statistic of `raw`, which is only searched for a bad sample if that has spoilt it."""
    if not np.isfinite(values).all():
        _refuse_non_finite(raw)
        raise InputError("the echoes are too large for their precision: scale them down")
    return values


def _lines(raw: Any, first: int, stop: int, most: int = 0) -> Array:
    dtype = np.result_type(raw.dtype, np.complex64)
    return fetch_rows(raw, np.s_[first : stop : _stride(raw, most)], dtype)


def _gross_offset(lines: Array) -> complex:
    """The mean of a few lines, if that would drown them, as it does for unsigned samples."""
    few = lines[:: len(lines) // OFFSET_LINES or 1]
    offset = complex(few.mean())
    return offset if abs(offset) > GROSS_OFFSET * few.std() else 0j


def _means(lines: Array) -> Array:
    """Of each line. A dot product is several times quicker than NumPy's sum of complex numbers."""
    return np.asarray(np.vecdot(np.ones(lines.shape[1], lines.dtype), lines) / lines.shape[1])


def _stride(raw: Any, most: int = 0) -> int:
    # An odd one does not keep in step with a pattern of pulses.
    return int(math.ceil(math.prod(raw.shape) / (most or MOST_SAMPLES)) | 1)


@np.errstate(all="ignore")
def estimate_bias(raw: Any) -> complex:
    """The offset of I and Q, or 0 if the echoes do not show one."""
    lines = _lines(raw, 0, raw.shape[0], MOST_SAMPLES // 4)
    means = finite(_means(lines), raw).astype(complex)
    rms = math.sqrt(finite(np.vecdot(lines, lines).real, raw).mean(dtype=float) / raw.shape[1])
    # Neighbouring lines see the same scene, so the error is judged from groups of them.
    groups = np.array([group.mean() for group in np.array_split(means, min(len(means), 32))])
    error = groups.std() / math.sqrt(len(groups))
    bias = complex(means.mean())
    return bias if abs(bias) > max(SURE * error, LEAST_BIAS * rms) else 0j


@np.errstate(all="ignore")
def pulse_pairs(raw: Any, most: int = 0) -> tuple[Array, Array, float]:
    """Some lines' numbers, the correlation of each with the next, and the noise in their sum."""
    count = raw.shape[0] - 1
    if _stride(raw, most) == 1:
        lines = _lines(raw, 0, count + 1)
        early, late = lines[:-1], lines[1:]
    else:
        early, late = _lines(raw, 0, count, most), _lines(raw, 1, count + 1, most)
    if offset := _gross_offset(early):
        early, late = early - offset, late - offset
    means = _means(early).conj() * _means(late)
    products = finite(np.vecdot(early, late) - raw.shape[1] * means, raw).astype(complex)
    power = finite(np.vecdot(early, early).real, raw).astype(float)
    numbers = np.arange(0, count, _stride(raw, most))
    return numbers, products, math.sqrt(power @ power / raw.shape[1])


def baseband_doppler(raw: Any, prf: float, most: int = 0) -> Estimate:
    """The centroid's alias within half a PRF of zero, from about `most` samples."""
    _, products, noise = pulse_pairs(raw, most)
    value = float(np.angle(products.sum())) * prf / (2 * np.pi)
    if abs(products.sum()) > SURE * noise:
        return Estimate(value, True, "each pulse resembles the last")
    return Estimate(value, False, "the Doppler spectrum is flat, as that of noise is")


def estimate_doppler(raw: Any, radar: Radar) -> Estimate:
    """The absolute Doppler centroid, in Hz. `radar.doppler` is ignored.

    The phase from pulse to pulse gives it to within a multiple of the PRF. The right multiple is
    the one at which the scene stays at one range from look to look. A scene with no features at
    all cannot tell, and gives an unsure estimate.
    """
    p = geometry.checked(raw.shape, Radar(*geometry.fields(radar))._replace(doppler=0.0))
    baseband = baseband_doppler(raw, p.prf)
    greatest = geometry.greatest_doppler(p)
    if abs(baseband.value) >= geometry.WIDEST_SINE * greatest:
        reason = f"the echoes centre on {baseband.value:.0f} Hz, which this velocity cannot give"
        return Estimate(0.0, False, reason)
    possible = int((geometry.WIDEST_SINE * greatest - abs(baseband.value)) / p.prf)
    widest = min(_ambiguities(WIDEST_SQUINT, p), possible)
    if not baseband.sure or widest == 0:
        return baseband
    if min(raw.shape) < SMALLEST_PATCH:
        return Estimate(baseband.value, False, "there are too few echoes to find the PRF ambiguity")
    p = p._replace(doppler=baseband.value)
    ambiguity, margin = _find_ambiguity(raw, p, widest)
    value = baseband.value + ambiguity * p.prf
    evidence = f"the PRF ambiguity {ambiguity} beats the next by {margin:.1f} standard errors"
    if margin >= SURE:
        return Estimate(value, True, evidence)
    return Estimate(value, False, f"the scene has too few features: {evidence}")


@np.errstate(all="ignore")
def chirp_looks_reversed(raw: Any, p: Radar) -> bool:
    """Whether some lines are clearly sharper with the other sign of `chirp_rate`."""
    lines = _lines(raw, 0, raw.shape[0], CHIRP_LINES * raw.shape[1])
    lines, other = lines - _gross_offset(lines), p._replace(chirp_rate=-p.chirp_rate)
    return compressed_contrast(lines, other) > REVERSED_CONTRAST * compressed_contrast(lines, p)


def _ambiguities(squint: float, p: Radar) -> int:
    return round(geometry.greatest_doppler(p) * math.sin(math.radians(squint)) / p.prf)


@np.errstate(all="ignore")
def _take(patches: Iterator[Patch], count: int | None, raw: Any) -> list[Patch]:
    taken = list(itertools.islice(patches, count))
    finite([patch.echoes.ravel("K").view(np.float32).max() for patch in taken], raw)
    return taken


def _find_ambiguity(raw: Any, p: Radar, widest: int) -> tuple[int, float]:
    """The PRFs to add to `p.doppler`, and their lead over any other count, in standard errors."""
    unread = best_patches(raw, p, estimate_bias(raw))
    patches = _take(unread, 1, raw)

    def candidates(trial: int) -> Array:
        low, high = max(trial - MOST_AMBIGUITIES, -widest), min(trial + MOST_AMBIGUITIES, widest)
        return np.arange(low, high + 1)

    @functools.cache
    def scores(patch: int, trial: int) -> Array:
        return walk_scores(patches[patch], p.doppler + trial * p.prf, candidates(trial) - trial)

    def climb(count: int, start: int) -> tuple[int, float]:
        """Go where the looks of the first patches point, until they point to where they are."""
        trial = start
        for _ in range(MOST_TRIALS):
            total = np.sum([scores(k, trial) for k in range(count)], axis=0) / math.sqrt(count)
            best, lead = _leader(candidates(trial), total)
            if total.max() < SURE:
                break
            if best == trial:
                return best, lead
            trial = best
        return start, 0.0

    found = [climb(1, 0)]
    if found[-1][1] < SURE:
        patches += _take(unread, None, raw)
        found.append(climb(len(patches), 0))
    # Far from the right ambiguity, the features of a faint scene are smeared within each look.
    reach = min(max(_ambiguities(SCANNED_SQUINT, p), FEWEST_SCANNED), MOST_SCANNED, widest)
    trials = np.arange(-reach, reach + 1)
    total = np.zeros(len(trials))
    for patch in patches:
        if any(lead >= SURE for _, lead in found):
            break
        total += [sharpness(patch, doppler=p.doppler + k * p.prf)[1] for k in trials.tolist()]
        # Most trials are wrong, so the steps between them show the noise.
        error = np.median(abs(np.diff(total))) / MEDIAN_STEP
        if total.max() - np.median(total) > SURE * error > 0:
            best, lead = _leader(trials, total / error)
            found += [(best, lead if reach >= FEWEST_SCANNED else 0.0), climb(len(patches), best)]
    return max(reversed(found), key=lambda each: each[1])


def _leader(candidates: Array, scores: Array) -> tuple[int, float]:
    second, first = np.argsort(scores)[-2:]
    return int(candidates[first]), float(scores[first] - scores[second]) / math.sqrt(2)


def refine_velocity(raw: Any, radar: Radar) -> Estimate:
    """The effective velocity, in m/s, that gives the sharpest image.

    `radar.velocity` must be within 10% of it, and `radar.doppler` right. It is sure if its error
    is too small to blur the image.
    """
    p = geometry.checked(raw.shape, radar)
    patches = _take(best_patches(raw, p, estimate_bias(raw)), VELOCITY_PATCHES, raw)
    lines = min(patches[0].aperture(), len(patches[0].echoes))
    # An error of this much leaves 45 degrees of phase at the ends of a patch's aperture.
    harmless = p.velocity * patches[0].aperture() / (2 * lines**2)
    slowest = (1 - 3 * VELOCITY_SEARCH) * geometry.WIDEST_SINE * geometry.greatest_doppler(p)
    if harmless > VELOCITY_SEARCH * p.velocity or abs(p.doppler) >= slowest:
        return Estimate(p.velocity, False, "the aperture is too short, or the squint too great")

    @functools.cache
    def blur(velocity: float) -> Array:
        """Of each of some groups of columns."""
        columns = np.concatenate([sharpness(patch, velocity=velocity)[0] for patch in patches])
        return -np.array([group.sum() for group in np.array_split(columns, VELOCITY_GROUPS)])

    best, step = p.velocity, VELOCITY_SEARCH * p.velocity / 2
    trials = [best + k * step for k in (0, -1, 1, -2, 2)]
    while True:
        best = min(trials, key=lambda velocity: blur(velocity).sum())
        if step < 2 * harmless:
            break
        step /= 2
        trials = [best, best - step, best + step]
    below, at, above = blur(best - step), blur(best), blur(best + step)
    filled = geometry.range_bandwidth(p) / p.sample_rate * lines / patches[0].aperture()
    noise = SPECKLE_BLUR * at.sum() / math.sqrt(filled * len(patches) * patches[0].echoes.size)
    far = min(8 * step, VELOCITY_SEARCH * p.velocity)
    gain = min(blur(best - far).sum(), blur(best + far).sum()) - at.sum()
    slopes, curvature = (above - below) / 2, np.sum(above + below - 2 * at)
    if not (gain > SURE * noise and abs(slopes.sum()) < curvature):
        return Estimate(p.velocity, False, "no velocity within 10% gives a clearly sharper image")
    offset = -slopes.sum() / curvature
    # Each group pulls the least of the parabola its own way, and their scatter gives the error.
    pulls = slopes + offset * (above + below - 2 * at)
    error = float(step * np.linalg.norm(pulls) / curvature)
    reason = f"its standard error is {error:.2g} m/s, and {harmless:.2g} m/s would blur the image"
    return Estimate(float(best + offset * step), error < harmless, reason)


@np.errstate(all="ignore")
def estimate_doppler_bandwidth(raw: Any, radar: Radar) -> Estimate:
    """The width of the Doppler spectrum at a quarter of its power, in Hz."""
    geometry.check_radar(radar)
    lines, samples = raw.shape
    # The mean of a run of samples keeps the middle of the chirp's band, where there is no skew.
    run = min(math.ceil(8 * radar.sample_rate / geometry.range_bandwidth(radar)), samples)
    step = max(int(radar.pulse_length * radar.sample_rate / 16), run, samples // 256)
    height = min(lines, MOST_SAMPLES // (((samples - run) // step + 1) * run))
    blocks = in_blocks(rows(raw, (lines - height) // 2, height), MOST_SAMPLES // 4 // samples + 1)
    runs = (sliding_window_view(block, run, axis=1)[:, ::step] for block in blocks)
    middles = np.concatenate([np.einsum("ijk->ij", each) / run for each in runs]).T
    middles = finite(middles - middles.mean(), raw)
    power = np.sum(abs(np.fft.fft(middles)).astype(float) ** 2, axis=0)
    span = max(height // 128, 1)
    power = np.convolve(np.pad(power, (0, span - 1), "wrap"), np.ones(span), "valid")
    level = np.median(power[power >= power.max() / 2])
    value = float(radar.prf * np.mean(power >= BAND_EDGE * level))
    if level == 0:
        return Estimate(value, False, "the echoes are empty")
    return Estimate(value, True, f"the spectrum is within 6 dB over {value / radar.prf:.0%} of it")
