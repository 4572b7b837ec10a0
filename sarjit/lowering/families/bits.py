"""Packed bits and swapped bytes, as raw radar data comes."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.bits import byte_swapped
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    CompileError,
    Index,
    Number,
    call,
    cast,
    constant,
    declare,
    elementwise,
    generate,
    is_static,
    least,
    storage_order,
)
from sarjit.lowering.families.byte_views import dtype_, may_be_swapped

WORD = 32


@declare("sarjit.flags_in_words", spelling="")
def in_words(flags: Any) -> Any:
    """Lines of at least `WORD` booleans as the bits of words, from the lowest on."""
    *lines, length = flags.shape

    def start(k: Any) -> Any:
        # The last word is read where it ends with the line, and then shifted.
        return least(k * WORD, length - WORD) if length % WORD else k * WORD

    def bit(index: Index) -> Number:
        *line, k, place = index
        return cast(flags.load((*line, start(k) + place)), np.uint32) << cast(place, np.uint32)

    def word(index: Index) -> Number:
        return sums.load(index) >> cast(index[-1] * WORD - start(index[-1]), np.uint32)

    bits = generate((*lines, -(-length // WORD), WORD), np.uint32, bit)
    sums = call("numpy.sum", bits, -1, np.uint32)
    return generate(sums.shape, np.uint32, word) if length % WORD else sums


@declare("sarjit.has_long_lines", spelling="")
def has_long_lines(a: Any) -> bool:
    is_long = is_static(a.shape) and a.shape[-1] >= WORD
    return is_long and storage_order(a)[-1] == a.ndim - 1 and not FOR_HARDWARE.get()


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


@declare("numpy.packbits", composed=True)
def packbits(a: Any, /, axis: Any = None, bitorder: Any = "big") -> Any:
    a = np.atleast_1d(a)
    if a.dtype.kind not in "biu":
        raise TypeError("Expected an input array of integer or boolean data type")
    if not bitorder.startswith(("big", "little")):
        raise ValueError("'order' must be either 'little' or 'big'")
    lines = (a.ravel() if axis is None else np.moveaxis(a, axis, -1)) != 0
    packed = _packed_by_words if has_long_lines(lines) else _packed_by_pairs
    return np.moveaxis(packed(lines, bitorder[0] == "b"), -1, axis or 0).copy()


def _packed_by_words(lines: Any, is_big: bool) -> Any:
    bits = in_words(lines).view(np.uint8)[..., : -(-lines.shape[-1] // 8)]
    if is_big:
        for width, low in (1, 0x55), (2, 0x33), (4, 0x0F):
            bits = (bits & low) << width | bits >> width & low
    return bits


def _packed_by_pairs(lines: Any, is_big: bool) -> Any:
    padding = [(0, 0)] * (lines.ndim - 1) + [(0, -lines.shape[-1] % 8)]
    bits: Any = np.pad(lines, padding).view(np.uint8)
    for width in 1, 2, 4:
        first, second = bits[..., ::2], bits[..., 1::2]
        bits = first << width | second if is_big else second << width | first
    return bits


@declare("numpy.ndarray.byteswap")
def byteswap(a: Any, inplace: Any = False) -> Any:
    """Not of an array that may be a copy of a swapped one."""
    is_swapped = not dtype_(a).isnative and a.base.is_swapped
    if may_be_swapped(a) and not is_swapped:
        raise CompileError("byteswap depends on the byte order", "Use astype, which converts.")
    swapped = elementwise(byte_swapped, a.dtype, a)
    if is_swapped and a.ndim:
        swapped.base.is_swapped = True
    if constant(inplace):
        a[...] = swapped
    return a if inplace else swapped
