"""Simulates the echoes of a field of point targets, and focuses them with sarjit and with NumPy."""

import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from sarjit.imaging import Radar, chirp_scaling, image_grid, quicklook, simulate
from sarjit.typing import Array

RADAR = Radar(
    carrier=5.3e9,
    sample_rate=32e6,
    prf=1250.0,
    chirp_rate=0.5e12,
    pulse_length=16e-6,
    near_range=850e3,
    velocity=7060.0,
    doppler=0.0,
)
SHAPE = (2048, 4096)
BEAM = 400.0  # Hz of Doppler, which a target crosses in about 240 pulses
SCENE = """
....................#...#...#...
............................#...
.####..###..#.##...##..##..####.
#.........#.##..#...#...#...#...
.###...####.#.......#...#...#...
....#.#...#.#.......#...#...#..#
####...####.#.......#..###...##.
................#...#...........
.................###............
"""
SPACING = 48  # samples between targets; each mark of the scene is two by two of them
NOISE = 1.0  # in each part of a sample, where the echo of one target has an amplitude of 1
LOOKS = 4  # samples averaged along each side of a pixel of the picture


def scene_targets() -> Array:
    """The line and column of each target."""
    marks = np.array([[mark == "#" for mark in row] for row in SCENE.split()])
    grid = marks.repeat(2, axis=0).repeat(2, axis=1)
    corner = (np.array(SHAPE) - (np.array(grid.shape) - 1) * SPACING) // 2
    return np.asarray(corner + np.argwhere(grid) * SPACING)


def timed(focus: Callable[[Array, Radar], Array], raw: Array) -> tuple[Array, float]:
    start = time.perf_counter()
    return focus(raw, RADAR), time.perf_counter() - start


def run(picture: Path) -> None:
    targets = scene_targets()
    print(f"Simulating {len(targets)} point targets in {SHAPE[0]} x {SHAPE[1]} complex64 echoes")
    grid = image_grid(SHAPE, RADAR)
    raw = simulate(SHAPE, RADAR, [grid.position(*pixel) for pixel in targets], BEAM)
    noise = np.random.default_rng(0).standard_normal((SHAPE[0], 2 * SHAPE[1]), np.float32)
    raw += NOISE * noise.view(np.complex64)

    print("Focusing by chirp scaling (each time is the best of three)")
    image, first_call = timed(chirp_scaling, raw)
    seconds = min(timed(chirp_scaling, raw)[1] for _ in range(3))
    print(f"  sarjit {seconds:7.3f} s   (the first call took {first_call:.2f} s)")
    expected, numpy_seconds = timed(chirp_scaling.py_func, raw)
    numpy_seconds = min(numpy_seconds, *(timed(chirp_scaling.py_func, raw)[1] for _ in range(2)))
    print(f"  NumPy  {numpy_seconds:7.3f} s   ({numpy_seconds / seconds:.1f} times as long)")
    print(
        f"The images differ by {abs(image - expected).max() / abs(expected).max():.1e} of the peak"
    )

    halves = [quicklook(raster, (LOOKS, LOOKS)) for raster in (raw, image)]
    Image.fromarray(np.vstack(halves)).save(picture, "PNG")
    print(f"Wrote {picture}: the echoes above, the focused scene below")
