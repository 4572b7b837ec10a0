"""Packed bits, as raw radar data comes."""

from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare


@declare("numpy.unpackbits", composed=True)
def unpackbits(a: Any, axis: Any = None, count: Any = None, bitorder: Any = "big") -> Any:
    a = np.atleast_1d(a)
    if a.dtype != np.uint8:
        raise TypeError("Expected an input array of unsigned byte data type")
    if bitorder[:1] not in ("b", "l"):
        raise ValueError("'order' must begin with 'l' or 'b'")
    lines = a.ravel() if axis is None else np.moveaxis(a, axis, -1)
    masks = np.array([1 << (7 - k if bitorder[0] == "b" else k) for k in range(8)], np.uint8)
    bits = (np.repeat(lines, 8, -1) & np.tile(masks, lines.shape[-1]) != 0).astype(np.uint8)
    if count is not None:
        length = bits.shape[-1]
        if constant(count) < -length:
            raise ValueError("-count larger than number of elements")
        bits = np.pad(bits, [(0, 0)] * (bits.ndim - 1) + [(0, max(count - length, 0))])[..., :count]
    return np.moveaxis(bits, -1, axis or 0).copy()
