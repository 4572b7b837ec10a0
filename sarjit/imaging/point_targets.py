"""Measures of the response to a point target."""

from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.imaging import geometry
from sarjit.imaging.geometry import Radar
from sarjit.signal import amplitude_to_db
from sarjit.typing import Array

# Points of a cut to each half-power width. The level of a sidelobe is then right to 0.01 dB.
UPSAMPLING = 32
# Sidelobes are integrated to this many half-power widths on each side of the peak.
SIDELOBE_WIDTHS = 10
# How far from `near`, in pixels, the peak is looked for.
SEARCH = 8
# The lowest level of the plot, in dB.
PLOT_FLOOR = -60


class Cut(NamedTuple):
    """The response along a line through its peak."""

    width: float  # pixels, at half power
    pslr: float  # dB, of the highest sidelobe over the peak
    islr: float  # dB, of the sidelobes' energy over that between the first nulls
    offsets: Array  # pixels from the peak
    decibels: Array

    def __repr__(self) -> str:
        return f"width {self.width:.2f}, PSLR {self.pslr:.1f} dB, ISLR {self.islr:.1f} dB"


class _Chip:
    """The band-limited image about a pixel, which can be read at any position."""

    def __init__(self, image: Array, corner: Array, size: int, centres: Any) -> None:
        pixels = image[corner[0] : corner[0] + size, corner[1] : corner[1] + size]
        pixels = np.asarray(pixels, np.complex128)
        self.corner, self.spectrum = corner, np.fft.fft2(pixels) / pixels.size
        self.frequencies = []
        for axis, centre in enumerate(centres):
            lines = np.moveaxis(pixels, axis, 0)
            measured = np.angle(np.vdot(lines[:-1], lines[1:])) / (2 * np.pi)
            middle = measured + np.rint(centre - measured)
            bins = np.fft.fftfreq(len(lines))
            self.frequencies.append(bins + np.rint(middle - bins))

    def _basis(self, axis: int, positions: Any) -> Any:
        return np.exp(2j * np.pi * np.outer(positions - self.corner[axis], self.frequencies[axis]))

    def along(self, lines: Any, columns: Any) -> Any:
        return np.sum(self._basis(0, lines) @ self.spectrum * self._basis(1, columns), axis=1)

    def across(self, lines: Any, columns: Any) -> Any:
        return self._basis(0, lines) @ self.spectrum @ self._basis(1, columns).T

    def peak(self, start: Array) -> Array:
        place = start.astype(float)
        for radius in 8.0 ** -np.arange(5):
            lines, columns = place[:, None] + np.linspace(-radius, radius, 17)
            i, j = _brightest(self.across(lines, columns))
            place = np.array([lines[i], columns[j]])
        return place


class PointTarget(NamedTuple):
    line: float
    column: float
    amplitude: float
    phase: float  # rad, at the peak
    azimuth: Cut
    range: Cut
    chip: _Chip

    def __repr__(self) -> str:
        return (
            f"peak     line {self.line:.2f}, column {self.column:.2f}, "
            f"amplitude {self.amplitude:.4g}, phase {np.degrees(self.phase):.1f}°\n"
            f"azimuth  {self.azimuth}\n"
            f"range    {self.range}"
        )

    def phase_at(self, line: float, column: float) -> float:
        """The phase at a position near the peak. A squinted image turns quickly between them."""
        return float(np.angle(self.chip.along(line, column)[0]))

    def plot(self) -> Any:
        """A matplotlib Figure of the response and its two cuts."""
        figure = require("matplotlib.figure", "plot").Figure((13, 4), layout="constrained")
        picture, *graphs = figure.subplots(1, 3)
        down, across = self.azimuth.offsets[::4], self.range.offsets[::4]
        level = _decibels(self.chip.across(self.line + down, self.column + across))
        extent = across[0], across[-1], down[-1], down[0]
        shown = picture.imshow(level, vmin=PLOT_FLOOR, vmax=0, extent=extent, aspect="auto")
        figure.colorbar(shown, label="dB")
        title = f"line {self.line:.2f}, column {self.column:.2f}, {np.degrees(self.phase):.1f}°"
        picture.set(title=title, xlabel="range, pixels", ylabel="azimuth, pixels")
        for graph, name in zip(graphs, ("azimuth", "range"), strict=True):
            cut = getattr(self, name)
            graph.plot(cut.offsets, cut.decibels)
            graph.set(title=str(cut), xlabel=f"{name}, pixels", ylabel="dB", ylim=(PLOT_FLOOR, 1))
            graph.grid(True)
        return figure


def analyse_point_target(
    image: Array,
    near: tuple[float, float] | None = None,
    radar: Radar | None = None,
    size: int = 128,
) -> PointTarget:
    """Measure the brightest target of a complex image, or the one `near` a (line, column).

    It is interpolated from the `size` by `size` pixels about it. Given the `radar` of a stripmap
    image, phases between pixels follow its absolute Doppler, and the cuts follow the sidelobes,
    which turn with the squint. Without it, the spectrum is taken to be the alias nearest to zero.
    """
    if np.ndim(image) != 2 or not np.iscomplexobj(image):
        raise InputError("point-target analysis needs a complex image with two axes")
    if near is None:
        start = np.array(_brightest(image))
    elif all(0 <= index < n for index, n in zip(near, image.shape, strict=True)):
        top, left = (max(round(index) - SEARCH, 0) for index in near)
        around = image[top : top + 2 * SEARCH + 1, left : left + 2 * SEARCH + 1]
        start = np.add((top, left), _brightest(around))
    else:
        raise InputError(f"near {near} is outside an image of the shape {image.shape}")
    centres, down, across = (0.0, 0.0), (1.0, 0.0), (0.0, 1.0)
    if radar is not None:
        grid = geometry.image_grid(image.shape, radar)
        cosine, aspect = np.cos(grid.squint), grid.azimuth_spacing / grid.range_spacing
        centres = (
            radar.doppler / radar.prf,
            radar.carrier * (cosine - 1) * cosine / radar.sample_rate,
        )
        down, across = (1.0, -np.tan(grid.squint) * aspect), (np.tan(grid.squint) / aspect, 1.0)
    corner = np.maximum(np.minimum(start - size // 2, np.subtract(image.shape, size)), 0)
    chip = _Chip(image, corner, size, centres)
    if not (np.isfinite(chip.spectrum).all() and chip.spectrum.any()):
        raise InputError(
            f"the image is empty or not finite about line {start[0]}, column {start[1]}"
        )
    place = chip.peak(start)
    value = chip.along(*place)[0]
    cuts = _cut(chip, place, down), _cut(chip, place, across)
    line, column = place.tolist()
    return PointTarget(line, column, float(abs(value)), float(np.angle(value)), *cuts, chip)


def _cut(chip: _Chip, place: Array, step: tuple[float, float]) -> Cut:
    room = np.minimum(place - chip.corner, chip.corner + chip.spectrum.shape - 1 - place)
    reach = max(np.min(room / np.maximum(np.abs(step), 1e-9)), 0)
    # A coarse cut finds the width, so that the fine one need go no further than it must.
    width = _measure(chip, place, step, reach, 1 / 4).width
    return _measure(
        chip, place, step, min(reach, SIDELOBE_WIDTHS * 1.2 * width), width / UPSAMPLING
    )


def _measure(chip: _Chip, place: Array, step: Any, reach: float, spacing: float) -> Cut:
    middle = int(reach / spacing)
    offsets = np.arange(-middle, middle + 1) * spacing
    level = _decibels(chip.along(place[0] + step[0] * offsets, place[1] + step[1] * offsets))
    width, nulls = 0.0, []
    for side in level[middle::-1], level[middle:]:
        half = -10 * np.log10(2)
        turns = np.flatnonzero((np.diff(side) > 0) & (side[:-1] < half))
        if len(turns) == 0:
            raise InputError(
                f"the main lobe at line {place[0]:.0f}, column {place[1]:.0f} has no end: "
                "it is too near an edge, or too wide for this size"
            )
        k = int(np.argmax(side < half))
        width += (k - (half - side[k]) / (side[k - 1] - side[k])) * spacing
        nulls.append(turns[0] * spacing)
    main = (offsets >= -nulls[0]) & (offsets <= nulls[1])
    shown = abs(offsets) <= max(SIDELOBE_WIDTHS * width, 2 * max(nulls))
    sides, power = shown & ~main, 10 ** (level / 10)
    islr = 10 * np.log10(power[sides].sum() / power[main].sum())
    return Cut(float(width), float(level[sides].max()), float(islr), offsets[shown], level[shown])


def _brightest(image: Array) -> tuple[Any, ...]:
    return np.unravel_index(np.argmax(abs(image)), image.shape)


def _decibels(values: Array) -> Any:
    return amplitude_to_db(values / abs(values).max(), floor=-300)
