"""From a phase history to an image with its grid, by either algorithm."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging.backprojection import backproject
from sarjit.imaging.phase_history import PhaseHistory
from sarjit.imaging.polar_plan import PolarPlan
from sarjit.imaging.spotlight_grid import Aperture, SpotlightGrid, default_spacing, image_axes
from sarjit.imaging.spotlight_options import BACKPROJECTION, POLAR_FORMAT, SpotlightOptions, checked
from sarjit.imaging.windows import half_power_width, unit_weights
from sarjit.typing import Array

MOST_PIXELS = 2**31
# Pixels times pulses up to which backprojection, the exact algorithm, is the default.
AFFORDABLE = 1e10
# Pulses backprojected at once, and their product with the pixels. More take more memory.
BATCH_PULSES, BATCH_WORK = 512, 2**32
# Points of a range profile to each sample. More cost memory, and interpolate more exactly.
UPSAMPLE = 8


class SpotlightImage(NamedTuple):
    pixels: Array  # [cross-range, range]. A target of amplitude 1 peaks at 1
    grid: SpotlightGrid
    algorithm: str
    options: SpotlightOptions  # as they were used


def focus_spotlight(
    history: PhaseHistory,
    algorithm: str | None = None,
    *,
    progress: Callable[[float], None] | None = None,
    **options: Any,
) -> SpotlightImage:
    """The image by "polar-format" or "backprojection", with the `SpotlightOptions` named.

    By default the grid comes from the data, and the image is backprojected unless that
    would take long. `progress` is called with the fraction done.
    """
    asked, report = checked(options), progress or (lambda fraction: None)
    aperture = Aperture(history, np.array(asked.centre))
    if asked.spacing is not None and np.max(asked.spacing) > (scene := aperture.extent.max()):
        raise InputError(f"spacing must be in metres, and less than the scene's {scene:.3g}")
    heading = _heading(aperture, asked)
    if algorithm is None:
        algorithm = _default_algorithm(history, aperture, asked)
    if algorithm not in (POLAR_FORMAT, BACKPROJECTION):
        raise InputError(f"algorithm must be {POLAR_FORMAT} or {BACKPROJECTION}, not {algorithm}")

    if algorithm == POLAR_FORMAT:
        if asked.heights is not None or asked.heading is not None:
            raise InputError(f"heights and heading need {BACKPROJECTION}")
        polar = PolarPlan(aperture)
        used = _resolved(asked, polar.band, polar.band, aperture.scene(heading), history)
        phases = polar.corrections(history) if used.autofocus else np.zeros(len(history.samples))
        pixels, band = polar.image(history, phases, used, polar.band)
        carrier = polar.carrier
    else:
        if asked.apodise:
            raise InputError(f"apodise needs {POLAR_FORMAT}")
        band, carrier = aperture.band, aperture.carrier
        used = _resolved(asked, band, aperture.support(heading), aperture.scene(heading), history)
        phases = PolarPlan(aperture).corrections(history) if used.autofocus else np.zeros(1)
        pixels = _backprojected(history, aperture, phases, used, report)
    report(1.0)

    steps = image_axes(heading)[:2] * np.array(used.spacing)[:, None]
    origin = used.centre - np.array(pixels.shape) // 2 @ steps
    bandwidth, wavenumber = band / (2 * np.pi), carrier * image_axes(aperture.heading)[1]
    fields = origin, *steps, bandwidth, half_power_width(used.window) / bandwidth, wavenumber
    grid = SpotlightGrid._make(tuple(field.tolist()) for field in fields)
    return SpotlightImage(pixels, grid, algorithm, used)


def _heading(aperture: Aperture, options: SpotlightOptions) -> float:
    return aperture.heading if options.heading is None else options.heading


def _default_algorithm(history: PhaseHistory, aperture: Aperture, asked: SpotlightOptions) -> str:
    if asked.apodise:
        return POLAR_FORMAT
    if asked.heading is not None:
        return BACKPROJECTION
    spacing = _spacing(asked, aperture.band, aperture.support(aperture.heading), history)
    pixels = np.prod(asked.size or aperture.scene(aperture.heading) / spacing, dtype=float)
    if pixels * len(history.samples) <= AFFORDABLE:
        return BACKPROJECTION
    try:
        PolarPlan(aperture)
    except InputError:
        return BACKPROJECTION
    return POLAR_FORMAT


def _spacing(asked: SpotlightOptions, band: Array, support: Array, history: PhaseHistory) -> Array:
    if asked.spacing is not None:
        return np.array(asked.spacing)
    if asked.apodise:
        return np.pi / band
    return default_spacing(band, support, on_earth=history.acquisition is not None)


def _resolved(
    asked: SpotlightOptions, band: Array, support: Array, scene: Array, history: PhaseHistory
) -> SpotlightOptions:
    spacing = _spacing(asked, band, support, history)
    rows, columns = np.array(asked.size or np.ceil(scene / spacing), float)
    if rows * columns > MOST_PIXELS:
        raise InputError(
            f"an image of {rows:.0f} by {columns:.0f} pixels is past the limit of {MOST_PIXELS}: "
            "give a smaller size or a larger spacing"
        )
    return asked._replace(size=(int(rows), int(columns)), spacing=tuple(spacing.tolist()))


def _backprojected(
    history: PhaseHistory,
    aperture: Aperture,
    phases: Array,
    options: SpotlightOptions,
    report: Callable[[float], None],
) -> Array:
    (pulses, count), dtype = history.samples.shape, history.samples.dtype.newbyteorder("=")
    size, spacing = np.array(options.size).tolist(), np.array(options.spacing).tolist()
    window, axes = options.window, image_axes(_heading(aperture, options))
    places = (np.arange(pulses) - (pulses - 1) / 2) * (aperture.span / pulses)
    across = np.interp(aperture.angles, places, unit_weights(window, pulses))
    across = across / across.sum() * np.exp(1j * phases)
    along = (unit_weights(window, count) * count * UPSAMPLE).astype(dtype)
    antenna, reference = aperture.antenna @ axes[[1, 0, 2]].T, history.reference_ranges
    heights = None if options.heights is None else options.heights - np.array(options.centre)[2]

    batches = math.ceil(
        max(pulses / BATCH_PULSES, min(pulses * math.prod(size) / BATCH_WORK, pulses))
    )
    batch = math.ceil(pulses / batches)
    pixels = np.zeros(size, dtype)
    for start in range(0, pulses, batch):
        report(start / pulses)
        # The last batch is filled with silence, so that all share one compiled kernel.
        wanted = np.arange(start, start + batch)
        these = np.minimum(wanted, pulses - 1)
        gains = np.where(wanted < pulses, across[these], 0).astype(dtype)
        samples = history.samples[these] * along * gains[:, None]
        grid = tuple(size), tuple(spacing), UPSAMPLE, heights, reference[these]
        pixels += backproject(samples, history.frequencies, antenna[these], *grid)

    down, along_row, _ = axes @ image_axes(aperture.heading)[1] * aperture.carrier * [*spacing, 0]
    pixels *= np.exp(1j * down * (np.arange(size[0]) - size[0] // 2)).astype(dtype)[:, None]
    pixels *= np.exp(1j * along_row * (np.arange(size[1]) - size[1] // 2)).astype(dtype)
    return pixels
