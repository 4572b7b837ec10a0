"""What a spotlight collection can show, and the grid that shows it.

Pairs are (cross-range, range), as an image's axes are.
"""

from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging.phase_history import PhaseHistory, azimuths
from sarjit.imaging.spotlight_options import Pair, Point
from sarjit.typing import Array

# Default pixels to a resolution cell. Fewer are quicker, and harder to interpolate.
OVERSAMPLE = 1.5
# The coarser axis gets up to this many so that pixels are square. SICD allows no more than 2.2.
MOST_OVERSAMPLE, MOST_OVERSAMPLE_ON_EARTH = 8.0, 2.0
# The part of the unambiguous extent that is shown by default. The rest is the guard that CPHD asks
# of a collection: echoes from beyond fold into it, and interpolation dims it.
CLEAR = 1 / 1.2


class SpotlightGrid(NamedTuple):
    """Where the pixels are, in the frame of the antenna's positions."""

    origin: Point  # m: the position of the pixel (0, 0)
    row_step: Point  # m: from one row to the next
    column_step: Point
    bandwidth: Pair  # cycles/m
    resolution: Pair  # m: the half-power width of a point target
    wavenumber: Point  # rad/m: a target at q has the phase wavenumber . (q - centre)

    def position(self, row: Any, column: Any) -> Array:
        """The [..., xyz] of pixels, which may be fractional."""
        down, across = (
            np.multiply.outer(row, self.row_step),
            np.multiply.outer(column, self.column_step),
        )
        return np.asarray(down + across + self.origin)


class Aperture:
    """A collection as it is seen from the centre of an image."""

    def __init__(self, history: PhaseHistory, centre: Array) -> None:
        self.antenna = history.antenna - centre
        self.ranges = np.linalg.norm(self.antenna, axis=1)
        # The cosine of the grazing angle, by which wavenumbers shrink on the ground.
        self.cosines = np.hypot(self.antenna[:, 0], self.antenna[:, 1]) / self.ranges
        angles = azimuths(self.antenna)
        self.heading = float(angles.min() + angles.max()) / 2
        self.angles = angles - self.heading
        self.wavenumbers = k = history.wavenumbers
        self.delays = history.reference_ranges - self.ranges

        k_step, cosine = abs(k[1] - k[0]), self.cosines[abs(self.angles).argmin()]
        if np.median(abs(self.delays)) > np.pi / k_step:
            raise InputError(f"centre {centre.tolist()} is outside the ranges that were recorded")
        angle_step = np.median(np.diff(np.unique(angles)))
        self.span = np.ptp(angles) + angle_step
        self.carrier = k.mean() * cosine  # rad/m, on the ground
        # The metres that the samples tell apart, and the rad/m that they cover.
        self.extent = 2 * np.pi / np.array([self.carrier * angle_step, k_step * cosine])
        chord = 2 * np.sin(min(self.span, np.pi) / 2)
        self.band = np.array([self.carrier * chord, k_step * len(k) * cosine])

    def support(self, heading: float) -> Array:
        """The rad/m of a box round the whole spectrum, in axes with that heading."""
        turned = self.angles + (self.heading - heading)
        looks = self.cosines * np.stack([np.sin(turned), np.cos(turned)])
        return np.asarray(np.ptp(looks[..., None] * self.wavenumbers[[0, -1]], axis=(1, 2)))

    def scene(self, heading: float) -> Array:
        """The metres of a box round the clear part of the scene, in axes with that heading."""
        cosine, sine = abs(np.cos(self.heading - heading)), abs(np.sin(self.heading - heading))
        return np.asarray(CLEAR * (cosine * self.extent + sine * self.extent[::-1]))


def image_axes(heading: float) -> Array:
    """Unit vectors down a column, along a row and up. Shown from above, the image is no mirror."""
    cosine, sine = np.cos(heading), np.sin(heading)
    return np.array([[sine, -cosine, 0], [cosine, sine, 0], [0, 0, 1]])


def default_spacing(band: Array, support: Array, on_earth: bool) -> Array:
    """Pixels that hold `support`, and are as nearly square as `band` allows."""
    coarsest = 2 * np.pi / (OVERSAMPLE * support)
    finest = 2 * np.pi / ((MOST_OVERSAMPLE_ON_EARTH if on_earth else MOST_OVERSAMPLE) * band)
    return np.asarray(np.minimum(coarsest, np.maximum(coarsest.min(), finest)))
