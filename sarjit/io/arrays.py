"""Files that hold samples and no geometry: NumPy, MATLAB, HDF5, Zarr and interleaved I/Q."""

import functools
import os
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.io import hdf5, matlab, zarr_arrays
from sarjit.io.echoes import Echoes, Lines
from sarjit.io.extents import Extent, Fetch, holding
from sarjit.io.parameters import Parameters
from sarjit.io.samples import as_complex, complex_type
from sarjit.io.sources import reading
from sarjit.typing import Array

LONGEST_NPY_HEADER = 1 << 16


def read_npy(path: Path, file: BinaryIO, parameters: Parameters) -> Echoes:
    extent, is_fortran = _npy_extent(path, file)
    transposed = parameters.get("transposed", False)
    if is_fortran and (len(extent.shape) > 2 or not complex_type(extent)):
        return _echoes(
            path, extent.mapped().T, functools.partial(_fetch_turned, extent), transposed
        )
    echoes = _echoes(path, extent, extent.__getitem__, transposed != is_fortran)
    if transposed or is_fortran or extent.dtype != echoes.lines.dtype:
        return echoes
    read = functools.partial(_mapped_lines, extent)
    return Echoes(Lines(echoes.lines.shape, extent.dtype, read, chunk=None))


def map_npy(path: Path) -> Array:
    with path.open("rb") as file:
        extent, is_fortran = _npy_extent(path, file)
    return extent.mapped().T if is_fortran else extent.mapped()


def read_matlab(path: Path, arrays: dict[str, Array], parameters: Parameters) -> Echoes:
    """Before version 7.3, a file cannot be read in parts, but a variable has at most 2 GiB."""
    try:
        name = _choose(path, arrays, parameters)
    except InputError:  # which is to list the variables that were not loaded too
        name = _choose(path, arrays := matlab.arrays_in(path), parameters)
    fetch = holding(arrays[name], functools.partial(_load_matlab, path, name))
    return _echoes(f"{name} in {path}", arrays[name], fetch, parameters.get("transposed", False))


def read_hdf5(path: Path, file: Any, parameters: Parameters, is_matlab: bool = False) -> Echoes:
    """MATLAB 7.3 is HDF5 with the axes in reverse order."""
    with reading(path):
        datasets = hdf5.datasets_in(file, _variable(parameters))
        name = _choose(path, datasets, parameters)
        _checked_type(label := f"{name} in {path}", datasets[name])
        transposed = parameters.get("transposed", False) != is_matlab
        return _echoes(label, datasets[name], hdf5.fetcher(path, datasets[name]), transposed)


def read_zarr(path: Path, _: None, parameters: Parameters) -> Echoes:
    zarr = require("zarr", "zarr")
    with reading(path):
        stored, name = zarr.open(path.absolute(), mode="r"), str(path)
        if isinstance(stored, zarr.Group):
            found = {k: x for k, x in stored.members(None) if isinstance(x, zarr.Array)}
            chosen = _choose(path, found, parameters)
            stored, name = found[chosen], f"{chosen} in {path}"
    fetch = functools.partial(zarr_arrays.fetch, path, stored)
    return _echoes(name, stored, fetch, parameters.get("transposed", False))


def read_binary(path: Path, file: BinaryIO, parameters: Parameters) -> Echoes:
    """Lines of I, Q, I, Q…, each of which may follow a header."""
    if "samples" not in parameters:
        raise InputError(f"the parameter samples is missing: how many are in a line of {path}?")
    part = np.dtype(parameters["sample_type"]).newbyteorder(parameters.get("byte_order", "little"))
    samples, header = parameters["samples"], parameters.get("line_header", 0)
    offset, line_bytes = parameters.get("file_header", 0), header + 2 * samples * part.itemsize
    size = file.seek(0, os.SEEK_END) - offset
    if size < line_bytes or size % line_bytes:
        raise InputError(
            f"{path} is truncated, or its layout is not as described: {max(size, 0)} bytes "
            f"are not a whole number of {line_bytes}-byte lines"
        )
    extent = Extent(path, offset, (size // line_bytes, samples, 2), part, header)
    return _echoes(path, extent, extent.__getitem__, parameters.get("transposed", False))


def _npy_extent(path: Path, file: BinaryIO) -> tuple[Extent, bool]:
    """And whether that is the transpose of the array. Nothing is ever unpickled."""
    with reading(path):
        file.seek(0)
        length = file.read(2 if np.lib.format.read_magic(file)[0] < 2 else 4)
        text = file.read(min(int.from_bytes(length, "little"), LONGEST_NPY_HEADER))
        shape, is_fortran, dtype = _npy_header(length, text)
    if dtype.hasobject:
        raise InputError(f"{path} holds pickled objects, which are never loaded")
    extent = Extent(path, file.tell(), shape[::-1] if is_fortran else shape, dtype)
    extent.check_length(file.seek(0, os.SEEK_END))
    return extent, is_fortran


@functools.lru_cache(maxsize=16)
def _npy_header(length: bytes, text: bytes) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The files of one strip have the same, and to parse it takes as long as to read 400 kB."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if len(length) == 2 else npy.read_array_header_2_0
    return read(BytesIO(length + text))


def _variable(parameters: Parameters) -> str | None:
    return str(parameters["variable"]).strip("/") if "variable" in parameters else None


def _choose(path: Path, arrays: Mapping[str, Any], parameters: Parameters) -> str:
    if (name := _variable(parameters)) is not None:
        if name not in arrays:
            raise InputError(f"{path} has no variable {name}, only {_listed(arrays)}")
        return name
    rasters = {
        name: array
        for name, array in arrays.items()
        if complex_type(array) and min(array.shape) > 1
    }
    if len(rasters) > 1:
        raise InputError(f"{path} holds {_listed(rasters)}: choose one with the parameter variable")
    if not rasters:
        raise InputError(f"{path} holds no complex matrix, only {_listed(arrays)}")
    return next(iter(rasters))


def _listed(arrays: Mapping[str, Any], most: int = 8) -> str:
    shown = [f"{name} {array.shape}" for name, array in list(arrays.items())[:most]]
    return ", ".join(shown + ["…"] * (len(arrays) > most)) or "a header"


def _checked_type(name: object, stored: Any) -> np.dtype[Any]:
    if (dtype := complex_type(stored)) is None:
        raise InputError(
            f"{name} is {stored.dtype} of shape {stored.shape}: echoes must be complex "
            "[pulse, sample], or real [pulse, sample, 2]"
        )
    if 0 in stored.shape:
        raise InputError(f"{name} is empty: its shape is {stored.shape}")
    return dtype


def _echoes(name: object, stored: Any, fetch: Fetch, transposed: bool) -> Echoes:
    dtype = _checked_type(name, stored)
    shape = stored.shape[transposed], stored.shape[not transposed]
    read = functools.partial(_read_lines, fetch, dtype, transposed)
    chunk = (getattr(stored, "chunks", None) or (1, 1))[transposed]
    return Echoes(Lines(shape, dtype, read, chunk, is_direct=True))


def _mapped_lines(extent: Extent, first: int, stop: int) -> Array:
    return extent.mapped()[first:stop]


def _read_lines(fetch: Fetch, dtype: Any, transposed: bool, first: int, stop: int) -> Array:
    if transposed:
        return as_complex(fetch(np.s_[:, first:stop]), dtype).T
    return as_complex(fetch(np.s_[first:stop, :]), dtype)


def _fetch_turned(extent: Extent, index: Any) -> Any:
    return extent.mapped().T[index]


def _load_matlab(path: Path, name: str) -> Array:
    with path.open("rb") as file:
        return matlab.samples_in(path, file, name)[name]
