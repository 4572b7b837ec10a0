"""Files that hold samples and no geometry: NumPy, MATLAB, HDF5, Zarr and interleaved I/Q."""

import functools
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.io.echoes import Echoes, Lines
from sarjit.io.sources import reading
from sarjit.typing import Array

PART_NAMES = ("r", "i"), ("re", "im"), ("real", "imag"), ("i", "q")


def read_npy(path: Path, parameters: Mapping[str, Any]) -> Echoes:
    fetch = functools.partial(_fetch_npy, path)
    return _echoes(str(path), map_npy(path), fetch, parameters.get("transposed", False))


def map_npy(path: Path) -> Array:
    """The array in a .npy file, as a read-only map. Nothing is ever unpickled."""
    npy = np.lib.format
    with reading(path), path.open("rb") as file:
        old = npy.read_magic(file) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
        if dtype.hasobject:
            raise InputError(f"{path} holds pickled objects, which are never loaded")
        size, needed = path.stat().st_size, file.tell() + math.prod(shape) * dtype.itemsize
        if size < needed:
            raise InputError(f"{path} is truncated: it has {size} of {needed} bytes")
        return np.lib.format.open_memmap(path, "r")


def read_matlab5(path: Path, parameters: Mapping[str, Any]) -> Echoes:
    """This format cannot be read in parts, but a variable has at most 2 GiB."""
    arrays = matlab5_arrays(path, parameters.get("variable"))
    name = _choose(path, arrays, parameters)
    fetch = functools.partial(_fetch_matlab5, path, name, {name: arrays[name]})
    return _echoes(f"{name} in {path}", arrays[name], fetch, parameters.get("transposed", False))


def matlab5_arrays(path: Path, wanted: str | None = None) -> dict[str, Array]:
    """The variables, and the fields of structs under names such as `scene.raw`.

    If the file has the `wanted` variable, no other is loaded.
    """
    scipy_io = require("scipy.io", "io")
    with reading(path):
        classes = {name: kind for name, _, kind in scipy_io.whosmat(path)}
        loaded = scipy_io.loadmat(path, variable_names=[wanted] if wanted in classes else None)
    arrays, pending = {}, [(name, loaded.get(name)) for name in classes]
    for name, value in pending:
        if not isinstance(value, np.ndarray):
            continue
        if value.dtype.names and value.size == 1:
            pending += [(f"{name}.{field}", value.flat[0][field]) for field in value.dtype.names]
        elif value.dtype.kind == "c" and classes.get(name, "double") != "double":
            arrays[name] = value.astype(np.complex64, copy=False)  # SciPy widens complex integers
        else:
            arrays[name] = value
    return arrays


def read_hdf5(path: Path, parameters: Mapping[str, Any], matlab: bool = False) -> Echoes:
    """MATLAB 7.3 is HDF5 with the axes in reverse order."""
    h5py = require("h5py", "io")
    with reading(path), h5py.File(path) as file:
        members: dict[str, Any] = {}
        file.visititems(members.__setitem__)
        datasets = {
            name: member
            for name, member in members.items()
            if isinstance(member, h5py.Dataset) and not name.startswith("#")
        }
        name = _choose(path, datasets, parameters)
        transposed = parameters.get("transposed", False) != matlab
        fetch = functools.partial(fetch_hdf5, path, name)
        return _echoes(f"{name} in {path}", datasets[name], fetch, transposed)


def read_zarr(path: Path, parameters: Mapping[str, Any]) -> Echoes:
    zarr = require("zarr", "zarr")
    with reading(path):
        stored, name = zarr.open(path.resolve(), mode="r"), str(path)
        if isinstance(stored, zarr.Group):
            found = {k: x for k, x in stored.members(None) if isinstance(x, zarr.Array)}
            chosen = _choose(path, found, parameters)
            stored, name = found[chosen], f"{chosen} in {path}"
    fetch = functools.partial(_fetch_zarr, path, stored)
    return _echoes(name, stored, fetch, parameters.get("transposed", False))


def read_binary(path: Path, parameters: Mapping[str, Any]) -> Echoes:
    """Lines of I, Q, I, Q…, each of which may follow a header."""
    if "samples" not in parameters:
        raise InputError(f"the parameter samples is missing: how many are in a line of {path}?")
    part = np.dtype(parameters["sample_type"]).newbyteorder(parameters.get("byte_order", "little"))
    samples, header = parameters["samples"], parameters.get("line_header", 0)
    offset, line_bytes = parameters.get("file_header", 0), header + 2 * samples * part.itemsize
    size = path.stat().st_size - offset
    if size < line_bytes or size % line_bytes:
        raise InputError(
            f"{path} is truncated, or its layout is not as described: {max(size, 0)} bytes "
            f"are not a whole number of {line_bytes}-byte lines"
        )
    line = np.dtype([("header", "u1", (header,)), ("pairs", part, (samples, 2))])
    fetch = functools.partial(_fetch_binary, path, line, offset)
    return _echoes(str(path), fetch(...), fetch, parameters.get("transposed", False))


def fetch_hdf5(path: Path, name: str, index: Any) -> Any:
    # No chunk is read twice, so a cache of more than one would only crowd the processor's.
    with reading(path), require("h5py", "io").File(path, rdcc_nslots=1) as file:
        return file[name][index]


def as_complex(stored: Array) -> Array:
    """A writable raster from any form that `_complex_type` accepts, in its memory if possible."""
    dtype = np.dtype(_complex_type(stored))
    if stored.dtype.kind == "c":
        return np.require(stored, dtype, ["W", "E"])
    return np.require(as_pairs(stored), np.finfo(dtype).dtype, ["C", "W", "E"]).view(dtype)[..., 0]


def as_pairs(stored: Array) -> Array:
    """Records of two parts as [pulse, sample, 2]."""
    if not (names := _part_names(stored.dtype)):
        return stored
    from numpy.lib.recfunctions import structured_to_unstructured  # which is slow to import

    return np.asarray(structured_to_unstructured(stored[list(names)]))


def _complex_type(stored: Any) -> np.dtype[Any] | None:
    """The type to work in, if this is a raster of complex numbers, two-part records or pairs."""
    dtype, shape = stored.dtype, stored.shape or ()
    if len(shape) == 2 and dtype.kind == "c":
        double = dtype.itemsize > 8
    else:
        names = _part_names(dtype)
        part = dtype[names[0]] if names else dtype
        if len(shape) < 2 or shape[2:] != (() if names else (2,)) or part.kind not in "iuf":
            return None
        double = part.kind == "f" and part.itemsize > 4
    return np.dtype(np.complex128 if double else np.complex64)


def _part_names(dtype: np.dtype[Any]) -> tuple[str, ...] | None:
    fields = {name.lower(): name for name in dtype.names or ()}
    known = next((pair for pair in PART_NAMES if set(pair) == set(fields)), None)
    return known and tuple(fields[name] for name in known)


def _choose(path: Path, arrays: Mapping[str, Any], parameters: Mapping[str, Any]) -> str:
    if "variable" in parameters:
        if (name := str(parameters["variable"]).strip("/")) not in arrays:
            raise InputError(f"{path} has no variable {name}, only {_listed(arrays)}")
        return name
    rasters = {
        name: array
        for name, array in arrays.items()
        if _complex_type(array) and min(array.shape) > 1
    }
    if len(rasters) > 1:
        raise InputError(f"{path} holds {_listed(rasters)}: choose one with the parameter variable")
    if not rasters:
        raise InputError(f"{path} holds no complex matrix, only {_listed(arrays)}")
    return next(iter(rasters))


def _listed(arrays: Mapping[str, Any], most: int = 8) -> str:
    shown = [f"{name} {array.shape}" for name, array in list(arrays.items())[:most]]
    return ", ".join(shown + ["…"] * (len(arrays) > most)) or "a header"


def _echoes(name: str, stored: Any, fetch: Callable[[Any], Array], transposed: bool) -> Echoes:
    if (dtype := _complex_type(stored)) is None:
        raise InputError(
            f"{name} is {stored.dtype} of shape {stored.shape}: echoes must be complex "
            "[pulse, sample], or real [pulse, sample, 2]"
        )
    if 0 in stored.shape:
        raise InputError(f"{name} is empty: its shape is {stored.shape}")
    shape = stored.shape[transposed], stored.shape[not transposed]
    is_verbatim = stored.dtype == dtype and not transposed
    if is_verbatim and isinstance(stored, np.memmap) and stored.flags.c_contiguous:
        return Echoes(Lines(shape, dtype, functools.partial(_mapped_lines, fetch), chunk=None))
    read = functools.partial(_read_lines, fetch, transposed)
    chunk = (getattr(stored, "chunks", None) or (1, 1))[transposed]
    return Echoes(Lines(shape, dtype, read, chunk, is_direct=True))


def _mapped_lines(fetch: Callable[[Any], Array], first: int, stop: int) -> Array:
    return fetch(np.s_[first:stop])


def _read_lines(fetch: Callable[[Any], Array], transposed: bool, first: int, stop: int) -> Array:
    if transposed:
        return as_complex(fetch(np.s_[:, first:stop])).T
    return as_complex(fetch(np.s_[first:stop]))


def _fetch_npy(path: Path, index: Any) -> Any:
    return map_npy(path)[index]


def _fetch_matlab5(path: Path, name: str, loaded: dict[str, Array], index: Any) -> Any:
    """A read of the whole variable takes the loaded one, which saves a copy."""
    if (stored := loaded.get(name)) is None:
        stored = loaded[name] = matlab5_arrays(path, name)[name]
    if stored[index].size < stored.size:
        return stored[index].copy("K")
    loaded.clear()
    return stored


def _fetch_zarr(path: Path, stored: Any, index: Any) -> Any:
    with reading(path):
        return stored[index]


def _fetch_binary(path: Path, line: np.dtype[Any], offset: int, index: Any) -> Any:
    return np.memmap(path, line, "r", offset)["pairs"][index]
