"""Tells the format of a file from its first bytes, and reads several files as one."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.imaging import PhaseHistory, Radar, SpotlightOptions
from sarjit.io import arrays, cphd, gotcha, nisar, sentinel1
from sarjit.io.echoes import Echoes, join
from sarjit.io.parameters import Parameters, Source, load
from sarjit.io.sources import Paths, as_paths, reading
from sarjit.io.tables import table
from sarjit.typing import Array

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# An HDF5 file may start with a block of the user's, as MATLAB's do.
HDF5_OFFSETS = 0, 512, 1024, 2048
ZARR_FILES = "zarr.json", ".zarray", ".zgroup"
SUFFIXES = {".npy": "NumPy", ".mat": "MATLAB", ".h5": "HDF5", ".hdf5": "HDF5", ".cphd": "CPHD"}

STRIPMAP_KEYS = (
    *("algorithm", *Radar._fields, "window", "doppler_bandwidth", "refine_velocity"),
    *("margin", "block_lines", "pulses", "pulse_times", "attenuation", "attenuation_offset"),
)
SPOTLIGHT_KEYS = "algorithm", *SpotlightOptions._fields


class Format(NamedTuple):
    name: str
    read: Callable[[Sequence[Path], Parameters], Echoes | PhaseHistory]
    keys: tuple[str, ...]  # the parameters that apply to it


def _each(
    read: Callable[[Path, Parameters], Echoes],
) -> Callable[[Sequence[Path], Parameters], Echoes]:
    return lambda paths, parameters: join([read(path, parameters) for path in paths], paths)


def _read_cphd(paths: Sequence[Path], parameters: Parameters) -> PhaseHistory:
    if len(paths) > 1:
        raise InputError("a CPHD file is a whole collection: give one at a time")
    return cphd.read(paths[0], parameters.get("channel"))


_NAMED = *STRIPMAP_KEYS, "transposed", "variable"
_LAYOUT = "transposed", "sample_type", "byte_order", "samples", "file_header", "line_header"
NPY = Format("NumPy", _each(arrays.read_npy), (*STRIPMAP_KEYS, "transposed"))
MATLAB5 = Format("MATLAB v5", _each(arrays.read_matlab5), _NAMED)
MATLAB73 = Format("MATLAB 7.3", _each(functools.partial(arrays.read_hdf5, matlab=True)), _NAMED)
HDF5 = Format("HDF5", _each(arrays.read_hdf5), _NAMED)
ZARR = Format("Zarr", _each(arrays.read_zarr), _NAMED)
BINARY = Format("interleaved I/Q", _each(arrays.read_binary), (*STRIPMAP_KEYS, *_LAYOUT))
NISAR = Format("NISAR L0B", _each(nisar.read), (*STRIPMAP_KEYS, "band", "polarisation"))
SENTINEL1 = Format(
    "Sentinel-1 Level-0", lambda paths, _: sentinel1.read(paths), (*STRIPMAP_KEYS, "polarisation")
)
GOTCHA = Format("GOTCHA", lambda paths, _: gotcha.read(paths), SPOTLIGHT_KEYS)
CPHD = Format("CPHD", _read_cphd, (*SPOTLIGHT_KEYS, "channel"))


def read(inputs: Paths, params: Source = None) -> Echoes | PhaseHistory:
    """Stripmap echoes or a spotlight phase history, from one file or several joined in azimuth."""
    paths, parameters = as_paths(inputs), load(params)
    kind = identify(paths, parameters)
    if strangers := [key for key in parameters if key not in kind.keys]:
        raise InputError(f"{paths[0]} is in {kind.name} format, which takes no {_or(strangers)}")
    data = kind.read(paths, parameters)
    return _as_described(data, parameters) if isinstance(data, Echoes) else data


def identify(paths: Sequence[Path], parameters: Parameters) -> Format:
    if not paths:
        raise InputError("no input file is given")
    kinds = [_format(path, parameters) for path in paths]
    seen = set()
    for path, kind in zip(paths, kinds, strict=True):
        if kind != kinds[0]:
            raise InputError(f"{paths[0]} is {kinds[0].name}, but {path} is {kind.name}")
        if path.resolve() in seen:
            raise InputError(f"{path} is given twice")
        seen.add(path.resolve())
    return kinds[0]


def _format(path: Path, parameters: Parameters) -> Format:
    if any((path / name).is_file() for name in ZARR_FILES):
        return ZARR
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a plain file: name the files that hold the samples")
    with path.open("rb") as file:
        head = file.read(HDF5_OFFSETS[-1] + len(HDF5_SIGNATURE))
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return NPY
    if head.startswith(b"MATLAB 7.3"):
        return MATLAB73
    if head.startswith(b"MATLAB 5.0"):
        return GOTCHA if _is_gotcha(path) else MATLAB5
    if any(head.startswith(HDF5_SIGNATURE, offset) for offset in HDF5_OFFSETS):
        return NISAR if nisar.is_nisar(path) else HDF5
    if head.startswith(b"CPHD/"):
        return CPHD
    if head.startswith(sentinel1.SYNC_MARKER, sentinel1.SYNC_OFFSET):
        return SENTINEL1
    if not head:
        raise InputError(f"{path} is empty")
    if name := SUFFIXES.get(path.suffix.lower()):
        raise InputError(f"{path} is truncated or damaged: it does not start as {name} files do")
    if "sample_type" not in parameters:
        raise InputError(
            f"{path} is in no known format. If it is interleaved I/Q, give the parameters "
            "sample_type and samples"
        )
    return BINARY


def _is_gotcha(path: Path) -> bool:
    scipy_io = require("scipy.io", "io")
    with reading(path):
        has_struct = ("data", (1, 1), "struct") in scipy_io.whosmat(path)
    return has_struct and "data.fp" in arrays.matlab5_arrays(path, "data")


def _as_described(echoes: Echoes, parameters: Parameters) -> Echoes:
    """With what the parameters say of the pulses."""
    count = len(echoes.lines)
    held = echoes.parameters.get("polarisation")
    if parameters.get("polarisation", held) != held:
        raise InputError(
            f"the polarisation of the input is {held}, not {parameters['polarisation']}"
        )
    if "pulse_times" in parameters:
        times = _column(parameters, "pulse_times")
        if len(times) != count:
            raise InputError(f"pulse_times has {len(times)} values, for {count} pulses")
        echoes = dataclasses.replace(echoes, times=times)
    if "attenuation" in parameters:
        decibels = _column(parameters, "attenuation")
        offset = parameters.get("attenuation_offset", 0)
        described = "attenuation_offset" in parameters
        if len(decibels) < offset + count or (len(decibels) > count and not described):
            raise InputError(
                f"attenuation has {len(decibels)} values, for {count} pulses: attenuation_offset "
                "must be the index of the first pulse's"
            )
        echoes = dataclasses.replace(echoes, attenuation=decibels[offset : offset + count])
    elif "attenuation_offset" in parameters:
        raise InputError("attenuation_offset is given, but the parameter attenuation is missing")
    if echoes.times is not None and not (np.diff(echoes.times) > 0).all():
        pulse = np.argmin(np.diff(echoes.times) > 0) + 1
        raise InputError(f"the pulse times do not increase at pulse {pulse}")
    first, stop = parameters.get("pulses", (0, count))
    if not first < stop <= count:
        raise InputError(f"pulses is [{first}, {stop}], but must lie within [0, {count}]")
    return echoes.cut(first, stop)


def _column(parameters: Parameters, key: str) -> Array:
    values = table(parameters[key], key)
    if values.size != max(values.shape, default=1):
        raise InputError(f"{key} must be one number for each pulse, not of shape {values.shape}")
    return values.ravel()


def _or(names: Sequence[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
