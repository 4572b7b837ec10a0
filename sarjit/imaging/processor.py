"""From stripmap echoes to an image in one call: estimate what is missing, and focus."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np

from sarjit.backends.memory import discard
from sarjit.dispatcher import Kernel, jit
from sarjit.errors import InputError
from sarjit.imaging import estimation, geometry
from sarjit.imaging.blocks import blocks
from sarjit.imaging.estimation import Estimate
from sarjit.imaging.geometry import Grid, Radar
from sarjit.imaging.pulse_times import are_even, elapsed, resample_pulses, uneven_doppler
from sarjit.imaging.stripmap import MOST_PADDING, STRIPMAP_CHAINS, default_pad
from sarjit.imaging.windows import Window, window_table
from sarjit.scaling import rasters
from sarjit.scaling.arguments import is_lazy
from sarjit.scaling.files import store_of
from sarjit.typing import Array

# A given centroid is doubted if the echoes put it further away than this part of the PRF.
DOUBTFUL_DOPPLER = 0.25
# Enough to see so gross an error. Every job that is given a centroid reads them.
DOUBTING_SAMPLES = 1 << 20


class UnsureEstimateWarning(UserWarning):
    """The image rests on a value that the echoes do not bear out."""


class Focused(NamedTuple):
    image: Array
    grid: Grid
    radar: Radar  # with every value that was used
    settings: dict[str, Any]  # the other parameters, as JSON can hold them
    estimates: dict[str, Estimate]


@jit
def _conditioned(
    chain: Any,
    raw: Array,
    bias: complex,
    gain: Array | None,
    p: Radar,
    options: dict[str, Any],
    more_lines: int | None = None,
) -> Any:
    """The bias and the gain join the chain's first sweep."""
    echoes = raw - bias
    if gain is not None:
        echoes *= gain[:, None].astype(echoes.real.dtype)
    if more_lines is not None:
        echoes = np.pad(echoes, ((0, more_lines), (0, 0)))
    return chain(echoes, p, **options)


@jit
def _part(job: tuple[Any, ...], first: int, count: int) -> Any:
    return _conditioned(*job)[first + np.arange(count)]


class Prepared(NamedTuple):
    """A job with nothing left to estimate.

    Its image is `chain((raw - bias) * gain[:, None], radar, **options)`.
    """

    raw: Any  # on an even grid of pulse times
    bias: complex
    gain: Array | None
    chain: Kernel[..., Array]
    radar: Radar
    options: dict[str, Any]
    settings: dict[str, Any]
    estimates: dict[str, Estimate]

    @property
    def grid(self) -> Grid:
        return geometry.image_grid(self.raw.shape, self.radar, self.options["doppler_bandwidth"])

    def focus(self, out: Any = None, block_lines: int | None = None) -> Focused:
        """With `block_lines`, the image is made that many lines at a time."""
        if block_lines is None:
            job = self.chain, self.raw, self.bias, self.gain, self.radar, self.options
            image = _conditioned(*job, out=out)
            self._check(image)
        else:
            image = self._in_blocks(out, block_lines)
        return Focused(image, self.grid, self.radar, self.settings, self.estimates)

    def image_once(self) -> Array:
        """The image, as the top of the padded plane that it was focused in.

        That touches least memory, which is quickest for a process that has none to reuse.
        """
        lines, band = len(self.raw), self.options["doppler_bandwidth"]
        down, across = default_pad(self.chain, self.raw.shape, self.radar, band)
        if down >= MOST_PADDING * lines:  # the chain must see this padding, to shorten its filter
            return self.focus().image
        options = self.options | {"pad": (0, across)}
        plane = _conditioned(self.chain, self.raw, self.bias, self.gain, self.radar, options, down)
        discard(plane[lines:])
        self._check(image := np.asarray(plane[:lines]))
        return image

    def _in_blocks(self, out: Any, lines: int) -> Any:
        shape, band = self.raw.shape, self.options["doppler_bandwidth"]
        if out is None:
            out = rasters.blank(shape, self.raw.dtype.newbyteorder("="))
        elif out.shape != shape:
            raise InputError(f"out has shape {out.shape}, but the image has shape {shape}")
        elif store_of(out).overlaps(store_of(self.raw)):
            raise InputError("out cannot be the echoes, which the next block still needs")
        with rasters.filling(out) as image:
            for first, count, skipped, kept in blocks(shape, lines, self.radar, band):
                raw = rasters.rows(self.raw, first, count)
                gain = None if self.gain is None else self.gain[first : first + count]
                job = self.chain, raw, self.bias, gain, self.radar, self.options
                part = rasters.rows(image, first + skipped, kept)
                self._check(_part(job, skipped, kept, out=part))
        return out

    def _check(self, image: Any) -> None:
        """The FFTs spread one bad sample over the whole image, so one line shows it."""
        if not is_lazy(image):
            middle = image.shape[0] // 2
            estimation.finite(rasters.fetch(image, np.s_[middle : middle + 1]), self.raw)


def focus_stripmap(
    raw: Array,
    radar: Radar,
    algorithm: str = "chirp-scaling",
    *,
    out: Any = None,
    block_lines: int | None = None,
    **options: Any,
) -> Focused:
    """Focus echoes [pulse, sample], with the options of `prepare_stripmap`."""
    return prepare_stripmap(raw, radar, algorithm, **options).focus(out, block_lines)


def prepare_stripmap(
    raw: Any,
    radar: Radar,
    algorithm: str = "chirp-scaling",
    *,
    pulse_times: Any = None,
    gain: Any = None,
    window: Window = None,
    doppler_bandwidth: float | None = None,
    refine: bool = False,
) -> Prepared:
    """Check a job, and estimate its I/Q bias and whatever else is missing.

    That is `radar.doppler` if it is None, `doppler_bandwidth` if a `window` needs it, and the
    velocity if `refine`. An unsure estimate gives an UnsureEstimateWarning. `gain` is an amplitude
    factor for each line. Uneven `pulse_times`, in s, are resampled to `radar.prf`.
    """
    if algorithm not in STRIPMAP_CHAINS:
        names = ", ".join(STRIPMAP_CHAINS)
        raise InputError(f"the algorithm for stripmap echoes is one of {names}, not {algorithm!r}")
    if window is not None:
        window_table(window)
    p = Radar(*geometry.fields(radar))
    is_missing = p.doppler is None
    p = geometry.checked(raw.shape, p._replace(doppler=0.0) if is_missing else p, doppler_bandwidth)
    if raw.dtype.kind != "c":
        raise InputError(f"echoes must be complex, with I and Q, not {raw.dtype}")
    gain = None if gain is None else _checked_gain(gain, raw.shape[0])
    times = None if pulse_times is None else elapsed(pulse_times, raw.shape[0], p)
    bias, estimates = estimation.estimate_bias(raw), {}
    settings: dict[str, Any] = {"algorithm": algorithm, "bias": [bias.real, bias.imag]}

    if estimation.chirp_looks_reversed(raw, p):
        _warn(f"chirp_rate is {p.chirp_rate:g} Hz/s, but the other sign fits the echoes")
    if is_missing:
        estimates["doppler"] = _doppler(raw, times, p, bias)
        p = p._replace(doppler=estimates["doppler"].value)
    settings["resampled"] = times is not None and not are_even(times, p)
    if settings["resampled"]:
        raw, bias, gain = resample_pulses(raw, times, p, bias, gain), 0j, None
    if not is_missing:
        _doubt_doppler(raw, p)
    if refine:
        estimates["velocity"] = estimation.refine_velocity(raw, p)
        if estimates["velocity"].sure:
            p = p._replace(velocity=estimates["velocity"].value)
    if window is not None and doppler_bandwidth is None:
        estimates["doppler_bandwidth"] = estimation.estimate_doppler_bandwidth(raw, p)
        doppler_bandwidth = estimates["doppler_bandwidth"].value
    options = {"window": window, "doppler_bandwidth": doppler_bandwidth}
    _warn_of_unsure(estimates, p._asdict() | options)
    chain = STRIPMAP_CHAINS[algorithm]
    return Prepared(raw, bias, gain, chain, p, options, settings | options, estimates)


def _checked_gain(gain: Any, lines: int) -> Array:
    factors = np.array(gain, float)
    if factors.shape != (lines,) or not np.isfinite(factors).all():
        raise InputError(f"gain must be one finite factor for each of the {lines} lines")
    return factors


def _doppler(raw: Any, times: Array | None, p: Radar, bias: complex) -> Estimate:
    if times is None or are_even(times, p):
        return estimation.estimate_doppler(raw, p)
    # Resampling needs the centroid, and the centroid's ambiguity needs even pulses.
    guess = p._replace(doppler=uneven_doppler(raw, times, p))
    found = estimation.estimate_doppler(resample_pulses(raw, times, guess, bias), p)
    return found._replace(value=uneven_doppler(raw, times, p, found.value))


def _doubt_doppler(raw: Any, p: Radar) -> None:
    """A centroid in the wrong unit, or with the wrong sign, is possible but does not fit."""
    baseband = estimation.baseband_doppler(raw, p.prf, DOUBTING_SAMPLES)
    error = math.remainder(baseband.value - p.doppler, p.prf)
    if baseband.sure and abs(error) > DOUBTFUL_DOPPLER * p.prf:
        _warn(
            f"doppler is {p.doppler:g} Hz, but the echoes centre on {p.doppler + error:.0f} Hz, "
            "give or take whole PRFs: leave it out to have it estimated",
            5,
        )


def _warn_of_unsure(estimates: dict[str, Estimate], used: dict[str, Any]) -> None:
    for name, (_, sure, reason) in estimates.items():
        if not sure:
            _warn(f"the estimate of {name} is unsure, and {used[name]:.6g} is used: {reason}", 5)


def _warn(message: str, stacklevel: int = 4) -> None:
    """`stacklevel` leads to the caller of `focus_stripmap`."""
    warnings.warn(message, UnsureEstimateWarning, stacklevel)
