"""Numbers in `bytes`, as in the headers of raw packets."""

import operator
import re
import struct
from typing import Any

import numpy as np

from sarjit.ast_frontend.bits import joined
from sarjit.ast_frontend.inputs import Bytes
from sarjit.lowering.api import (
    Array,
    CompileError,
    call,
    declare,
    require_option,
    table,
)
from sarjit.lowering.families.byte_views import may_be_swapped
from sarjit.lowering.families.panels import run

# NumPy's kind for each of the codes of `struct` that stand for numbers.
_KINDS = dict.fromkeys("bhilq", "i") | dict.fromkeys("BHILQ", "u") | {"f": "f", "d": "f", "?": "b"}


@declare("sarjit.bytes_of", spelling="")
def _bytes_of(buffer: Any) -> Any:
    if isinstance(buffer, bytes):
        return table(np.frombuffer(buffer, np.uint8))
    return call("numpy.frombuffer", buffer, np.uint8)


@declare("sarjit.equal_bytes", composed=True, spelling="")
def _equal(a: Any, b: Any) -> Any:
    return bool(np.array_equal(_bytes_of(a), _bytes_of(b)))


@declare("numpy.ndarray.tobytes", set_up_first=True)
def tobytes(a: Any) -> Bytes:
    """Not of an array that may be a copy of a swapped one."""
    if may_be_swapped(a):
        raise CompileError("tobytes depends on the byte order", "Call it outside the kernel.")
    return Bytes(_bytes_of(call("numpy.ravel", a).copy()))


@declare("builtins.int.from_bytes", composed=True, folds=True)
def from_bytes(bytes: Any, byteorder: Any = "big", *, signed: Any = False) -> Any:
    """Of `bytes`, or of an array of `uint8`."""
    if byteorder not in ("big", "little"):
        raise ValueError("byteorder must be either 'little' or 'big'")
    if isinstance(bytes, np.ndarray):
        require_option("the dtype", bytes.dtype, np.dtype("u1"))
    data = _bytes_of(bytes)[:: 1 if byteorder == "big" else -1]
    value = -1 if signed and len(data) and data[0] > 127 else 0
    for byte in data:
        if not -(1 << 55) <= value < 1 << 55:
            raise OverflowError("an integer does not fit in 64 bits")
        value = value * 256 + int(byte)
    return value


declare("struct.calcsize", folds=True)(lambda format, /: struct.calcsize(format))


@declare("sarjit.unpacked", spelling="")
def _unpacked(format: str | bytes, data: Array, offset: Any) -> tuple[Any, ...]:
    format = format.decode() if isinstance(format, bytes) else format
    order, values = format[0] if format.startswith(tuple("<>!=@")) else "@", []
    for field in re.finditer(r"(\d*)([^\s\d<>!=@])", format):
        count, code = int(field[1] or 1), require_option("a code", field[2], *_KINDS, "s", "x")
        # A count of 0 only aligns.
        start = offset + struct.calcsize(f"{format[: field.start()]}0{code}")
        width = struct.calcsize(order + code)
        if code == "s":
            values.append(Bytes(run(data, 0, start, count).copy()))
        for k in range(count if code in _KINDS else 0):
            pieces = [data.load([start + k * width + j]) for j in range(width)]
            pieces = pieces[::-1] if order in ">!" else pieces
            number = joined(pieces, np.dtype(f"{_KINDS[code]}{width}"))
            values.append(call("builtins.int" if code in "LQ" else "numpy.ndarray.item", number))
    return tuple(values)


@declare("struct.unpack_from", composed=True, folds=True)
def unpack_from(format: Any, /, buffer: Any, offset: Any = 0) -> Any:
    """Numbers, `s` and `x`, from `bytes` or from an array."""
    data = _bytes_of(buffer)
    offset = operator.index(offset + len(data) * (offset < 0))
    if not 0 <= offset <= len(data) - struct.calcsize(format):
        raise struct.error("the buffer is too short for this format and offset")
    return _unpacked(format, data, offset)


@declare("struct.unpack", composed=True, folds=True)
def unpack(format: Any, buffer: Any, /) -> Any:
    """As `unpack_from`."""
    data = _bytes_of(buffer)
    if len(data) != struct.calcsize(format):
        raise struct.error(f"unpack requires a buffer of {struct.calcsize(format)} bytes")
    return _unpacked(format, data, 0)
