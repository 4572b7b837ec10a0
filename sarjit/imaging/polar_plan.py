"""Fits polar format, and the autofocus that rests on it, to an aperture and a grid."""

import math

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging.autofocus import phase_gradient_autofocus
from sarjit.imaging.phase_history import PhaseHistory
from sarjit.imaging.polar import Axis, PolarRaster, polar_format_onto
from sarjit.imaging.spotlight_grid import Aperture
from sarjit.imaging.spotlight_options import BACKPROJECTION, POLAR_FORMAT, SpotlightOptions
from sarjit.imaging.windows import unit_weights
from sarjit.signal import median_filter
from sarjit.signal.primitives import fast_length
from sarjit.typing import Array

# Polar format's interpolators are flat over the middle three quarters of the scene.
TAPS = 16
# Coarse pixels narrow its band until there are this many to a resolution cell.
LEAST_OVERSAMPLE = 1.2
# Its transforms grow with the pixels to a cell, however few are kept.
MOST_OVERSAMPLE = 100
# The rms change from one angular step to the next, in steps. More smears the edges of the scene.
MOST_JITTER = 0.05
# The steps over which the usual one is judged. More bear more gaps, and follow a change less.
USUAL_STEPS = 9
# Slots for each pulse that is there. More take memory for a raster that is mostly silence.
MOST_SLOTS = 4
# Resolution cells that the prefilter passes beyond the image. Fewer bend the sidelobes at its edge.
GUARD_CELLS = 16


class PolarPlan:
    """Polar format's plan for one aperture. It refuses one that it would focus badly."""

    def __init__(self, aperture: Aperture) -> None:
        self.aperture = aperture
        # Angles count with the flight, so that pulses in order of time need no copy.
        self.sense = np.copysign(1, aperture.angles[-1] - aperture.angles[0])
        turned = self.sense * aperture.angles
        self.order = np.argsort(turned)
        self.slots = _slots(turned[self.order])
        angles, cosines = self._filled(turned), self._filled(aperture.cosines)
        k = aperture.wavenumbers
        self.raster = PolarRaster(k[0], k[-1], cosines * np.cos(angles), np.tan(angles))
        lowest, highest = self.raster.range_band()
        if highest - lowest < aperture.band[1] / 2:
            raise InputError(
                f"{POLAR_FORMAT} and autofocus would lose most of the band over this aperture of "
                f"{np.degrees(aperture.span):.3g} degrees: use {BACKPROJECTION} alone"
            )
        self.carrier = (lowest + highest) / 2
        self.band = np.array([lowest * np.ptp(self.raster.slopes), highest - lowest])

    def _filled(self, values: Array) -> Array:
        """A value for each slot, from one for each pulse."""
        return np.asarray(np.interp(np.arange(self.slots[-1] + 1), self.slots, values[self.order]))

    def _samples(self, history: PhaseHistory) -> Array:
        if np.array_equal(self.slots, self.order):
            return history.samples
        samples = np.zeros_like(
            history.samples, shape=(self.slots[-1] + 1, len(history.frequencies))
        )
        samples[self.slots] = history.samples[self.order]
        return samples

    def image(
        self, history: PhaseHistory, phases: Array, options: SpotlightOptions, band: Array
    ) -> tuple[Array, Array]:
        """The pixels, and the part of `band` that they hold."""
        size, spacing = np.array(options.size), np.array(options.spacing)
        if (spacing * band * MOST_OVERSAMPLE < 2 * np.pi).any():
            raise InputError(
                f"a spacing under 1/{MOST_OVERSAMPLE} of the resolution needs {BACKPROJECTION}"
            )
        band = np.minimum(band, 2 * np.pi / (LEAST_OVERSAMPLE * spacing))
        rows, columns = (
            _axis(int(size[n]), spacing[n], band[n], self.aperture.extent[n], options)
            for n in (0, 1)
        )
        band = 2 * np.pi / spacing * [len(axis.weights) / axis.length for axis in (rows, columns)]
        # A pulse sees a target nearer or farther by its cross-range times the pulse's slope.
        walk = size[0] * spacing[0] * self.raster.slopes[-1]
        kept = fast_length(int(size[1] + (walk + 4 * np.pi * GUARD_CELLS / band[1]) / spacing[1]))
        decimates = kept < len(columns.weights) and 2 * np.pi / spacing[1] < self.carrier
        pixels = polar_format_onto(
            self._samples(history),
            self.raster,
            self._filled(self.aperture.delays),
            self._filled(phases),
            rows._replace(wavenumbers=-self.sense * rows.wavenumbers),
            columns._replace(wavenumbers=columns.wavenumbers + self.carrier),
            kept if decimates else None,
            TAPS,
            options.apodise,
        )
        return pixels, band

    def corrections(self, history: PhaseHistory) -> Array:
        """The phase for each pulse that sharpens the whole scene."""
        # Wider than the rectangle, so that the first and the last pulse are seen too.
        band = np.array([self.carrier * np.ptp(self.raster.slopes), self.band[1]])
        spacing = 2 * np.pi / (band * [2, LEAST_OVERSAMPLE])
        rows, columns = (fast_length(math.ceil(n)) for n in self.aperture.extent / spacing)
        grid = SpotlightOptions((rows, columns), tuple(spacing), window="uniform")
        pixels, _ = self.image(history, np.zeros(len(self.order)), grid, band)
        error = phase_gradient_autofocus(pixels).error
        k_cross = 2 * np.pi * np.fft.fftfreq(rows, spacing[0])
        seen = -self.carrier * np.tan(self.aperture.angles)
        return np.asarray(-np.interp(seen, np.fft.fftshift(k_cross), np.fft.fftshift(error)))


def _slots(angles: Array) -> Array:
    """The place of each of the ascending angles, in a raster that has room for missing pulses."""
    steps = np.diff(angles)
    usual = median_filter(steps, USUAL_STEPS)
    if usual.all():
        counts = np.maximum(np.rint(steps / usual), 1)
        jitter = np.diff(steps / counts, prepend=steps[0] / counts[0]) / usual
        if steps.all() and np.sqrt(np.mean(jitter**2)) < MOST_JITTER and counts.mean() < MOST_SLOTS:
            return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)
    raise InputError(
        f"the pulses are too unevenly spaced for {POLAR_FORMAT} and autofocus: "
        f"use {BACKPROJECTION} alone"
    )


def _axis(size: int, spacing: float, band: float, extent: float, options: SpotlightOptions) -> Axis:
    """Baseband wavenumbers within `band`, whose transform covers the scene at `spacing`."""
    least, per_cell = max(size, math.ceil(extent / spacing)), 2 * np.pi / (spacing * band)
    if options.apodise:  # which needs a whole number of pixels to a cell
        cell = math.ceil(per_cell - 1e-9)
        count = fast_length(math.ceil(least / cell))
        length = cell * count
    else:
        length = fast_length(least)
        count = int(length / per_cell)
    if count < 2:
        raise InputError(f"a spacing of {spacing:g} m is too coarse for a scene of {extent:.3g} m")
    wavenumbers = (np.arange(count) - count // 2) * (2 * np.pi / (length * spacing))
    return Axis(wavenumbers, unit_weights(options.window, count), length, size)
