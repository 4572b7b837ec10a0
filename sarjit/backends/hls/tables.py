"""The ROMs of a design. An FFT's are named for what they hold, as in `twiddles_c64_4_16`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sarjit.backends.hls.netlist import cpp_type
from sarjit.typing import Array

_DTYPES = {"c64": np.complex64, "c128": np.complex128, "i32": np.int32}


def _parsed(name: str) -> tuple[str, np.dtype[Any], list[int]]:
    kind, dtype, *numbers = name.split("_")
    return kind, np.dtype(_DTYPES[dtype]), [int(number) for number in numbers]


def shape_of(name: str) -> tuple[np.dtype[Any], int, int]:
    """The dtype of an FFT's table, its words, and the lanes in each."""
    kind, dtype, numbers = _parsed(name)
    if kind in ("twiddles", "bins"):
        return dtype, math.prod(numbers), 1
    lanes = numbers[0]
    return dtype, math.prod(numbers[1:]) if kind == "across" else -(-numbers[-1] // lanes), lanes


def _bins(radices: Sequence[int]) -> Array:
    """The bin that leaves these stages at each step."""
    bins, scale = np.zeros(1, np.int64), 1
    for radix in radices:
        digits = np.array([0, 2, 1, 3]) if radix == 4 else np.arange(radix)
        bins, scale = (bins[:, None] + scale * digits).ravel(), scale * radix
    return bins


def _roots(powers: Array, n: int) -> Array:
    return np.asarray(np.exp(-2j * np.pi / n * ((powers + n // 2) % n - n // 2)))


def contents(name: str) -> Array:
    kind, dtype, numbers = _parsed(name)
    if kind == "bins":
        values = _bins(numbers)
    elif kind == "twiddles":
        radix, span = numbers
        values = _roots(np.outer(_bins([radix]), np.arange(span)), radix * span)
    elif kind == "across":
        values = _roots(np.outer(_bins(numbers[1:]), np.arange(numbers[0])), math.prod(numbers))
    else:
        length = numbers[1]
        values = _roots(np.arange(length) ** 2, 2 * length)
        if kind == "filter":
            gap = np.zeros(numbers[2] - 2 * length + 1)
            values = np.fft.fft(np.concatenate([values, gap, values[:0:-1]]).conj()) / numbers[2]
    _, words, lanes = shape_of(name)
    return np.pad(values.ravel(), (0, words * lanes - values.size)).astype(dtype).reshape(words, -1)


def _literals(values: Array) -> list[str]:
    if values.dtype.kind == "c":
        parts = zip(_literals(values.real), _literals(values.imag), strict=True)
        return [f"{{{real}, {imaginary}}}" for real, imaginary in parts]
    if values.dtype.kind == "b":
        return [str(value).lower() for value in values.tolist()]
    if values.dtype.kind != "f":
        signed = values.view(f"i{values.itemsize}").tolist()
        return ["INT64_MIN" if value == -(2**63) else str(value) for value in signed]
    special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
    suffix = "f" * (values.itemsize == 4)
    return [special.get(text) or text + suffix for text in values.astype(str).tolist()]


def header(tables: Mapping[str, Array]) -> str:
    """C++ that defines each table, whose shape is [words, lanes]."""
    parts = ['// The ROMs of the design.\n#pragma once\n\n#include "scalars.h"\n']
    for name, table in tables.items():
        words, lanes = table.shape
        texts = _literals(table.ravel())
        rows = (", ".join(texts[k : k + lanes]) for k in range(0, len(texts), lanes))
        parts.append(f"\nstatic const {cpp_type(table.dtype, lanes)} {name}[{words}] = {{\n")
        parts += [*(f"  {{{{{row}}}}},\n" for row in rows), "};\n"]
    return "".join(parts)
