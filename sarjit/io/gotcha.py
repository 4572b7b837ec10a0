"""The phase histories of AFRL's Gotcha Volumetric SAR Data Set: a MATLAB file for each degree."""

import itertools
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sarjit.errors import InputError, naming
from sarjit.imaging.phase_history import PhaseHistory, azimuths, even_frequencies, onto_common_band
from sarjit.io import matlab
from sarjit.io.sources import Paths, as_paths, reading
from sarjit.typing import Array

FIELDS = "fp", "freq", "x", "y", "z"
# Only its name tells a file's pass and polarisation.
NAME = re.compile(r"(pass\d+)_az\d+_([HV]{2})", re.IGNORECASE)


def read(paths: Paths) -> PhaseHistory:
    """The files of one pass, given in any order, joined by azimuth."""
    if not (files := as_paths(paths)):
        raise InputError("no GOTCHA file is given")
    return join([history_of(file, matlab.arrays_in(file)) for file in files], files)


def join(parts: Sequence[PhaseHistory], files: Sequence[Path]) -> PhaseHistory:
    kinds = {" ".join(m.groups()).upper() for file in files if (m := NAME.search(file.name))}
    if len(kinds) > 1:
        raise InputError(f"the files mix passes or polarisations: {', '.join(sorted(kinds))}")
    counts = [len(part.samples) for part in parts]
    angles = np.split(azimuths(np.vstack([part.antenna for part in parts])), np.cumsum(counts)[:-1])
    order = sorted(range(len(parts)), key=lambda n: angles[n].min())
    for before, after in itertools.pairwise(order):
        # On a whole circle, one file may hold both the first angle and the last.
        if angles[after].min() <= angles[before].max() < angles[before].min() + np.pi:
            raise InputError(f"{files[before]} and {files[after]} cover the same azimuths")
    return _joined([parts[n] for n in order])


def history_of(path: Path, arrays: Mapping[str, Array]) -> PhaseHistory:
    """That of one file, from the arrays that it holds."""
    data = {
        name.removeprefix("data."): array.squeeze()
        for name, array in arrays.items()
        if name.startswith("data.")
    }
    if missing := [name for name in FIELDS if name not in data]:
        raise InputError(f"{path} is no GOTCHA file: it lacks data.{missing[0]}")
    with reading(path):
        antenna = np.column_stack([data[name] for name in "xyz"]).astype(np.float64)
        ranges = np.linalg.norm(antenna, axis=1)
        reference = np.asarray(data.get("r0", ranges), np.float64)
        # Where r0 is the range to the origin, its own rounding would only add noise to the phase.
        same = abs(reference - ranges).max() < 4 * np.spacing(np.float32(ranges.max()))
        samples, frequencies = np.asarray(data["fp"]).T, np.atleast_1d(data["freq"])
    with naming(path):
        return PhaseHistory(samples, frequencies, antenna, ranges if same else reference)


def _joined(parts: list[PhaseHistory]) -> PhaseHistory:
    longest, counts = max(len(p.frequencies) for p in parts), [len(p.samples) for p in parts]
    samples = np.zeros((sum(counts), longest), np.result_type(*(p.samples for p in parts)))
    for part, lines in zip(parts, np.split(samples, np.cumsum(counts)[:-1]), strict=True):
        lines[:, : len(part.frequencies)] = part.samples
    bands = [even_frequencies(part.frequencies) for part in parts]
    rasters = np.repeat([(f[0], f[1] - f[0], f.min(), f.max()) for f in bands], counts, axis=0)
    samples, frequencies = onto_common_band(samples, *rasters.T)
    antenna = np.vstack([part.antenna for part in parts])
    reference = np.concatenate([part.reference_ranges for part in parts])
    return PhaseHistory(samples, frequencies, antenna, reference)
