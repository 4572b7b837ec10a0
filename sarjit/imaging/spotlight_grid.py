"""What a spotlight collection can show, and the grid that shows it.

Pairs are (cross-range, range), as an image's axes are.
"""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging.phase_history import PhaseHistory, azimuths
from sarjit.imaging.windows import Window, table_positions, window_table
from sarjit.typing import Array

POLAR_FORMAT, BACKPROJECTION = "polar-format", "backprojection"

# Default pixels to a resolution cell. Fewer are quicker, and harder to interpolate.
OVERSAMPLE = 1.5
# The coarser axis gets up to this many so that pixels are square. SICD allows no more than 2.2.
MOST_OVERSAMPLE, MOST_OVERSAMPLE_ON_EARTH = 8.0, 2.0
# The part of the unambiguous extent that is shown by default. The rest is the guard that CPHD asks
# of a collection: echoes from beyond fold into it, and interpolation dims it.
CLEAR = 1 / 1.2
MOST_PIXELS = 2**31

Pair = tuple[float, float]
Point = tuple[float, float, float]


class SpotlightOptions(NamedTuple):
    """The choices of `focus_spotlight`. The data decides those that are None."""

    size: int | tuple[int, int] | None = None  # pixels
    spacing: float | Pair | None = None  # m
    centre: Pair | Point = (0.0, 0.0, 0.0)  # m: the position of the pixel `size // 2`
    heading: float | None = None  # rad from x towards y: the direction along a row
    window: Window = None
    apodise: bool = False
    autofocus: bool = False
    heights: Array | None = None  # m: the z of each pixel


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


def weights(window: Window, count: int) -> Array:
    """A window whose sum is 1."""
    values = np.interp(
        (np.arange(count) + 0.5) / count - 0.5, table_positions(), window_table(window)
    )
    return np.asarray(values / values.sum())


def half_power_width(window: Window) -> float:
    """Of a point target, in resolution cells."""
    count = upsample = 256
    response = abs(np.fft.rfft(weights(window, count), count * upsample))
    beyond = np.argmax(response < 0.5**0.5)
    ends = [beyond, beyond - 1]
    return 2 * float(np.interp(0.5**0.5, response[ends], ends)) / upsample


def default_spacing(band: Array, support: Array, on_earth: bool) -> Array:
    """Pixels that hold `support`, and are as nearly square as `band` allows."""
    coarsest = 2 * np.pi / (OVERSAMPLE * support)
    finest = 2 * np.pi / ((MOST_OVERSAMPLE_ON_EARTH if on_earth else MOST_OVERSAMPLE) * band)
    return np.asarray(np.minimum(coarsest, np.maximum(coarsest.min(), finest)))


def checked(options: dict[str, Any]) -> SpotlightOptions:
    """The options in one form: pairs, three coordinates and a named window."""
    if unknown := sorted(set(options) - set(SpotlightOptions._fields)):
        known = ", ".join(SpotlightOptions._fields)
        raise InputError(f"{unknown[0]} is no option of spotlight focusing, which has {known}")
    given = SpotlightOptions(**{key: value for key, value in options.items() if value is not None})
    for name in "apodise", "autofocus":
        if not isinstance(getattr(given, name), bool | np.bool_):
            raise InputError(f"{name} must be true or false, not {getattr(given, name)!r}")
    window = given.window or ("uniform" if given.apodise else "taylor")
    weights(window, 2)  # refuses an unknown one
    if given.apodise and window != "uniform":
        raise InputError(f"apodise needs the uniform window, not {window}")

    size, spacing, heading, heights = given.size, given.spacing, given.heading, given.heights
    centre: Any = (*_numbers("centre", given.centre, (2, 3), "[x, y] or [x, y, z]"), 0.0)[:3]
    if heading is not None:
        heading = _numbers("heading", heading, (1,), "one number")[0]
        if abs(heading) > 2 * np.pi:
            raise InputError(f"heading must be in radians, within a turn of 0, not {heading:g}")
    if spacing is not None:
        spacing = _positive_pair("spacing", spacing)
    if size is not None:
        rows, columns = _positive_pair("size", size)
        if rows % 1 or columns % 1:
            raise InputError(f"size must be in whole pixels, not {size!r}")
        size = int(rows), int(columns)
    if heights is not None:
        heights = np.asarray(heights)
        if heights.ndim != 2 or heights.dtype.kind not in "fiu" or not heights.size:
            raise InputError("heights must be a real array [row, column]")
        if not np.isfinite(heights).all():
            raise InputError("heights must be finite: fill the voids of the map")
        if spacing is None or size not in (None, heights.shape):
            raise InputError("heights needs its spacing, and any size must be its shape")
        size, heading = (len(heights), heights.shape[1]), heading or 0.0
    return SpotlightOptions(
        size, spacing, centre, heading, window, bool(given.apodise), bool(given.autofocus), heights
    )


def _numbers(name: str, value: Any, counts: tuple[int, ...], form: str) -> list[float]:
    items = list(value) if isinstance(value, list | tuple | np.ndarray) else [value]
    real = all(isinstance(item, Real) and not isinstance(item, bool) for item in items)
    if not real or len(items) not in counts or not all(abs(item) < 1e15 for item in items):
        raise InputError(f"{name} must be {form}, and finite, not {value!r}")
    return [float(item) for item in items]


def _positive_pair(name: str, value: Any) -> Pair:
    items = _numbers(name, value, (1, 2), "one number or two")
    if min(items) <= 0:
        raise InputError(f"{name} must be positive, not {value!r}")
    return items[0], items[-1]
