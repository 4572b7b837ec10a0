"""Tells the format of a file from its first bytes, and reads several files as one."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sarjit.errors import InputError
from sarjit.imaging import PhaseHistory, Radar, SpotlightOptions
from sarjit.io import arrays, cphd, gotcha, hdf5, matlab, nisar, sentinel1
from sarjit.io.echoes import Echoes, join
from sarjit.io.parameters import Parameters, Source, load
from sarjit.io.sources import Paths, as_paths, reading
from sarjit.io.tables import table
from sarjit.scaling.threads import in_parallel
from sarjit.typing import Array

HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
# An HDF5 file may start with a block of the user's, as MATLAB's do.
HDF5_OFFSETS = 0, 512, 1024, 2048
ZARR_FILES = "zarr.json", ".zarray", ".zgroup"
SUFFIXES = {".npy": "NumPy", ".mat": "MATLAB", ".h5": "HDF5", ".hdf5": "HDF5", ".cphd": "CPHD"}
# What is often given in place of a format that can be read, by how it starts.
FOREIGN = {
    b"PK\x03\x04": "a ZIP archive, as an .npz is: unpack it first",
    b"\x1f\x8b\x08": "compressed with gzip: unpack it first",
    b"# Created by Octave": "in Octave's text format: save it with -v7",
}

STRIPMAP_KEYS = (
    *("algorithm", *Radar._fields, "window", "doppler_bandwidth", "refine_velocity"),
    *("margin", "block_lines", "pulses", "pulse_times", "attenuation", "attenuation_offset"),
)
SPOTLIGHT_KEYS = "algorithm", *SpotlightOptions._fields


class Format(NamedTuple):
    name: str
    keys: tuple[str, ...]  # the parameters that apply to it
    # Takes a file's path, what had to be opened or loaded to tell its format, and the parameters.
    read: Callable[[Path, Any, Parameters], Any]
    # Takes what `read` gave for each file, and their paths.
    join: Callable[[Sequence[Any], Sequence[Path]], Echoes | PhaseHistory] = join


def _only(histories: Sequence[PhaseHistory], _: Sequence[Path]) -> PhaseHistory:
    if len(histories) > 1:
        raise InputError("a CPHD file is a whole collection: give one at a time")
    return histories[0]


_TURNED = *STRIPMAP_KEYS, "transposed"
_NAMED = *_TURNED, "variable"
_LAYOUT = *_TURNED, "sample_type", "byte_order", "samples", "file_header", "line_header"
NPY = Format("NumPy", _TURNED, arrays.read_npy)
MATLAB4 = Format("MATLAB v4", _NAMED, arrays.read_matlab)
MATLAB5 = Format("MATLAB v5", _NAMED, arrays.read_matlab)
MATLAB73 = Format("MATLAB 7.3", _NAMED, functools.partial(arrays.read_hdf5, is_matlab=True))
HDF5 = Format("HDF5", _NAMED, arrays.read_hdf5)
ZARR = Format("Zarr", _NAMED, arrays.read_zarr)
BINARY = Format("interleaved I/Q", _LAYOUT, arrays.read_binary)
NISAR = Format("NISAR L0B", (*STRIPMAP_KEYS, "band", "polarisation"), nisar.read)
SENTINEL1 = Format(
    "Sentinel-1 Level-0",
    (*STRIPMAP_KEYS, "polarisation"),
    lambda *_: None,  # the pulses of all its slices are counted together
    lambda _, paths: sentinel1.read(paths),
)
GOTCHA = Format(
    "GOTCHA", SPOTLIGHT_KEYS, lambda path, loaded, _: gotcha.history_of(path, loaded), gotcha.join
)
CPHD = Format(
    "CPHD",
    (*SPOTLIGHT_KEYS, "channel"),
    lambda path, file, parameters: cphd.read_open(path, file, parameters.get("channel")),
    _only,
)


def read(inputs: Paths, params: Source = None) -> Echoes | PhaseHistory:
    """Stripmap echoes or a spotlight phase history, from one file or several joined in azimuth."""
    return read_with_format(as_paths(inputs), load(params))[0]


def read_with_format(
    paths: Sequence[Path], parameters: Parameters
) -> tuple[Echoes | PhaseHistory, Format]:
    if not paths:
        raise InputError("no input file is given")
    size = _size_of_distinct(paths) if len(paths) > 1 else 0
    parts = in_parallel(lambda path: _read_one(path, parameters), paths, size)
    kind = parts[0][0]
    for path, (other, _) in zip(paths, parts, strict=True):
        if other is not kind:
            raise InputError(f"{paths[0]} is {kind.name}, but {path} is {other.name}")
    data = kind.join([part for _, part in parts], paths)
    return _as_described(data, parameters) if isinstance(data, Echoes) else data, kind


def _size_of_distinct(paths: Sequence[Path]) -> int:
    sizes = {}
    for path in paths:
        if (place := path.resolve()) in sizes:
            raise InputError(f"{path} is given twice")
        sizes[place] = path.stat().st_size
    return sum(sizes.values())


def _read_one(path: Path, parameters: Parameters) -> tuple[Format, Any]:
    with contextlib.ExitStack() as opened:
        kind, source = _identify(path, parameters, opened)
        if strangers := [key for key in parameters if key not in kind.keys]:
            raise InputError(f"{path} is in {kind.name} format, which takes no {_or(strangers)}")
        return kind, kind.read(path, source, parameters)


def _identify(
    path: Path, parameters: Parameters, opened: contextlib.ExitStack
) -> tuple[Format, Any]:
    if not path.is_file():
        if any((path / name).is_file() for name in ZARR_FILES):
            return ZARR, None
        if path.exists():
            raise InputError(f"{path} is not a plain file: name the files that hold the samples")
    file = opened.enter_context(path.open("rb"))
    head = file.read(HDF5_OFFSETS[-1] + len(HDF5_SIGNATURE))
    if head.startswith(np.lib.format.MAGIC_PREFIX):
        return NPY, file
    if head.startswith(b"MATLAB 5.0"):
        loaded = matlab.samples_in(path, file, parameters.get("variable"))
        return GOTCHA if "data.fp" in loaded else MATLAB5, loaded
    is_matlab = head.startswith(b"MATLAB 7.3")
    if is_matlab or HDF5_SIGNATURE in [head[k : k + len(HDF5_SIGNATURE)] for k in HDF5_OFFSETS]:
        with reading(path):
            root = opened.enter_context(hdf5.open_file(path))
            return MATLAB73 if is_matlab else NISAR if nisar.is_nisar(root) else HDF5, root
    if head.startswith(b"CPHD/"):
        return CPHD, file
    if head.startswith(sentinel1.SYNC_MARKER, sentinel1.SYNC_OFFSET):
        return SENTINEL1, None
    if not head:
        raise InputError(f"{path} is empty")
    if path.suffix.lower() == ".mat" and matlab.is_version4(head):
        return MATLAB4, matlab.arrays_in(path)
    foreign = next((text for start, text in FOREIGN.items() if head.startswith(start)), None)
    if foreign and "sample_type" not in parameters:
        raise InputError(f"{path} is {foreign}")
    if name := SUFFIXES.get(path.suffix.lower()):
        raise InputError(f"{path} is truncated or damaged: it does not start as {name} files do")
    if "sample_type" not in parameters:
        raise InputError(
            f"{path} is in no known format. If it is interleaved I/Q, give the parameters "
            "sample_type and samples"
        )
    return BINARY, file


def _as_described(echoes: Echoes, parameters: Parameters) -> Echoes:
    """With what the parameters say of the pulses."""
    count = len(echoes.lines)
    held = echoes.parameters.get("polarisation")
    if parameters.get("polarisation", held) != held:
        raise InputError(
            f"the polarisation of the input is {held}, not {parameters['polarisation']}"
        )
    if "pulse_times" in parameters:
        given = _column(parameters, "pulse_times")
        if len(given) != count:
            raise InputError(f"pulse_times has {len(given)} values, for {count} pulses")
        echoes = dataclasses.replace(echoes, times=given)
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
    if (times := echoes.times) is not None and not (is_later := times[1:] > times[:-1]).all():
        pulse = np.argmin(is_later) + 1
        raise InputError(f"the pulse times do not increase at pulse {pulse}")
    if "pulses" not in parameters:
        return echoes
    first, stop = parameters["pulses"]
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
