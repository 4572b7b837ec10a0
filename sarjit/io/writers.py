"""The formats that an image can be written in."""

import contextlib
import json
import math
import os
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sarjit.backends.memory import discard
from sarjit.extras import require
from sarjit.imaging import quicklook
from sarjit.scaling import rasters
from sarjit.typing import Array

# Written by one call. Ctrl-C waits for it, and smaller calls cost time.
BLOCK_BYTES = 2**25
# A TIFF reader loads a whole strip to show any part of it.
STRIP_BYTES = 2**20
# The side of a chunk. A reader loads a whole one, and each is a file.
ZARR_CHUNK = 1024
# Speckle has no runs to find, so a longer search would only take longer.
PNG_EFFORT = {"compress_type": zlib.Z_HUFFMAN_ONLY}


class Image:
    """Pixels that may be too many to hold. The first output that can be filled is focused into."""

    def __init__(
        self, shape: tuple[int, ...], dtype: np.dtype[Any], form: Callable[[Any], Any]
    ) -> None:
        self.shape, self.dtype, self._form = shape, dtype, form
        self.formed: Any = None
        self.is_spent = False  # whether its memory may go as it is written

    @classmethod
    def of(cls, pixels: Array) -> "Image":
        image = cls(pixels.shape, pixels.dtype, lambda _: pixels)
        image.formed = pixels
        return image

    def pixels(self, out: Any = None) -> Any:
        if self.formed is None:
            self.formed = self._form(rasters.blank(self.shape, self.dtype) if out is None else out)
        elif out is not None:
            rasters.deliver(self.formed, out)
        return self.formed

    def lines_in(self, size: int) -> int:
        return max(size // (self.shape[1] * self.dtype.itemsize), 1)


def write_npy(file: BinaryIO, image: Image) -> None:
    """As `np.save` does, but it can be interrupted, and an error has its cause."""
    header = {"descr": image.dtype.str, "fortran_order": False, "shape": image.shape}
    np.lib.format.write_array_header_1_0(file, header)
    _write_pixels(file, file.tell(), image)


def write_tiff(file: BinaryIO, image: Image) -> None:
    """One band of complex floats. It is a BigTIFF if it has to be."""
    layout = {"shape": image.shape, "dtype": image.dtype, "photometric": "minisblack"}
    offset, _ = require("tifffile", "io").imwrite(
        file, **layout, rowsperstrip=image.lines_in(STRIP_BYTES), returnoffset=True
    )
    _write_pixels(file, offset, image)


def _write_pixels(file: BinaryIO, offset: int, image: Image) -> None:
    """Row after row. An image that has yet to be formed is focused into the file."""
    if image.formed is None:
        mapped = np.memmap(file, image.dtype, "r+", offset, image.shape)
        image.pixels(mapped)
        mapped.flags.writeable = False  # it is the caller's result too
        return
    # Reserved blocks fill a third faster. If they cannot be had, a write will say why.
    with contextlib.suppress(OSError):
        os.posix_fallocate(file.fileno(), offset, math.prod(image.shape) * image.dtype.itemsize)
    file.seek(offset)
    pixels, lines = image.pixels(), image.lines_in(BLOCK_BYTES)
    for count, block in enumerate(rasters.in_blocks(pixels, lines), 1):
        file.write(np.ascontiguousarray(block).data)
        if image.is_spent:
            discard(pixels[: count * lines])  # the page cache takes these for the next block
    if image.is_spent:
        image.formed = np.memmap(file, image.dtype, "r", offset, image.shape)


def write_zarr(folder: Path, image: Image, sidecar: Mapping[str, Any]) -> None:
    """It is not compressed, since speckle does not compress."""
    chunks = tuple(min(size, ZARR_CHUNK) for size in image.shape)
    layout = {"shape": image.shape, "dtype": image.dtype, "chunks": chunks, "compressors": None}
    names = {"attributes": dict(sidecar), "dimension_names": ("azimuth", "range")}
    config = {"write_empty_chunks": True}  # looking for them takes longer than the writing
    image.pixels(require("zarr", "zarr").create_array(folder, **layout, **names, config=config))


def write_png(file: BinaryIO, image: Image, spacing: tuple[float, float]) -> None:
    import PIL.Image

    PIL.Image.fromarray(quicklook(image.pixels(), spacing=spacing)).save(file, "PNG", **PNG_EFFORT)


def write_sidecar(file: BinaryIO, sidecar: Mapping[str, Any]) -> None:
    """One line for each key, however long a list it has."""
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in sidecar.items()]
    file.write(("{\n" + ",\n".join(lines) + "\n}\n").encode())


def plain(value: Any) -> Any:
    """The value in JSON's own types."""
    return json.loads(json.dumps(value, default=_plain_scalar))


def _plain_scalar(value: Any) -> Any:
    if isinstance(value, complex):
        return value.real, value.imag
    return str(value) if isinstance(value, Path) else value.tolist()
