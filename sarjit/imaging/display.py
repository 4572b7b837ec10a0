"""Pictures of images."""

import math
from typing import Any

import numpy as np

from sarjit.dispatcher import jit
from sarjit.errors import InputError
from sarjit.scaling.arguments import is_foreign
from sarjit.signal import multilook, power_to_db
from sarjit.typing import Array

# The percentiles of the multilooked image that become black and white.
BLACK, WHITE = 2.0, 99.9
# Limits on the decibels between them. With fewer, speckle looks like a scene; with more, the
# far sidelobes of a noiseless simulation do.
LEAST_CONTRAST, MOST_CONTRAST = 20.0, 50.0
# White is no further than this below the brightest pixel, so that a few targets keep their shape.
MOST_SATURATION = 25.0
# About as many pixels as decide the percentiles. More take longer, and change no grey level much.
LEVEL_PIXELS = 1 << 17


@jit
def intensity(image: Array, looks: tuple[int, int] = (1, 1)) -> Array:
    """The mean power of each block of `looks` lines and columns."""
    return np.asarray(multilook(image.real**2 + image.imag**2, looks))


def quicklook(
    image: Array,
    looks: tuple[int, int] | None = None,
    spacing: tuple[float, float] = (1.0, 1.0),
    longest: int = 2048,
) -> Array:
    """Grey levels of a complex or an amplitude image, as uint8, in decibels chosen from the data.

    By default `looks` makes pixels about square, given the `spacing` of the lines and the columns,
    and neither side longer than `longest`. Pixels that are zero or not finite are black.
    """
    image = image if is_foreign(image) else np.asarray(image)
    if image.ndim != 2 or image.size == 0:
        raise InputError(f"a quicklook needs an image with two axes, not the shape {image.shape}")
    if image.dtype.kind not in "fc":
        image = np.asarray(image, np.float32)
    power = np.asarray(intensity(image, looks or _square_looks(image.shape, spacing, longest)))
    is_lit = np.isfinite(power) & (power > 0)
    if not is_lit.any():
        return np.zeros(power.shape, np.uint8)
    white, span = _levels(power.ravel() if is_lit.all() else power[is_lit])
    # In place, and by the natural logarithm, the one that NumPy vectorises on every processor.
    grey = np.log(power, out=np.full_like(power, -np.inf), where=is_lit)
    grey *= 255 / span * 10 / math.log(10)
    grey += 255 * (1 - white / span) + 0.5
    return np.asarray(grey.clip(0, 255, out=grey), np.uint8)


def _levels(powers: Array) -> tuple[float, float]:
    """The decibels that become white, and how many lower black is."""
    # An odd step does not keep to a few columns of an even width.
    some = np.sort(powers[:: len(powers) // LEVEL_PIXELS | 1])
    ranks = [round(percent / 100 * (len(some) - 1)) for percent in (BLACK, WHITE)]
    black, white, brightest = power_to_db(np.append(some[ranks], powers.max())).tolist()
    white = min(max(white, brightest - MOST_SATURATION, black + LEAST_CONTRAST), brightest)
    return white, min(max(white - black, LEAST_CONTRAST), MOST_CONTRAST)


def _square_looks(shape: tuple[int, ...], spacing: tuple[float, float], longest: int) -> Any:
    least = [math.ceil(n / longest) for n in shape]
    pixel = max(count * abs(step) for count, step in zip(least, spacing, strict=True))
    sides = zip(shape, spacing, strict=True)
    return tuple(min(n, round(pixel / abs(step))) for n, step in sides)
