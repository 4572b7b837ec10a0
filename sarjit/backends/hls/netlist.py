"""A design as `sar-opt --hls-emit` describes it: the ops of the `hls` IR that its C++ came from."""

import dataclasses
import functools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sarjit.typing import Array

Position = tuple[str, int]


class Type(NamedTuple):
    """A scalar, or a word, stream or memory of them."""

    kind: str  # "scalar", "tensor", "memref" or "stream"
    shape: tuple[int, ...]  # of a stream: that of its items
    element: str  # as MLIR spells it

    @property
    def dtype(self) -> np.dtype[Any]:
        bits = int(re.sub(r"\D", "", self.element))
        if self.element.startswith("complex"):
            return np.dtype(f"c{bits // 4}")
        size = 1 << max(bits - 1, 7).bit_length() - 3
        return np.dtype(bool if bits == 1 else f"{self.element[0]}{size}")

    @property
    def lanes(self) -> int:
        has_words = len(self.shape) > (self.kind == "memref")
        return self.shape[-1] if has_words else 1

    @property
    def word_bits(self) -> int:
        return 8 * self.dtype.itemsize * self.lanes


@functools.cache
def _type(text: str) -> Type:
    if stream := re.fullmatch(r"!hls\.stream<(.*)>", text):
        return _type(stream[1])._replace(kind="stream")
    if shaped := re.fullmatch(r"(tensor|memref)<((?:\d+x)*)(.*)>", text):
        return Type(shaped[1], tuple(map(int, shaped[2].split("x")[:-1])), shaped[3])
    return Type("scalar", (), text)


def cpp_type(dtype: np.dtype[Any], lanes: int | None = None) -> str:
    """The C++ type of an element, or of a word of them."""
    names = {
        "b1": "bool",
        "f4": "float",
        "f8": "double",
        "c8": "sar::cfloat",
        "c16": "sar::cdouble",
    }
    element = names.get(dtype.str[1:], f"int{8 * dtype.itemsize}_t")
    return element if lanes is None else f"sar::Word<{element}, {lanes}>"


class Block(NamedTuple):
    arguments: list[int]
    ops: list["Op"]


@dataclasses.dataclass(eq=False, slots=True)
class Op:
    name: str
    operands: list[int]  # values, by number
    results: list[int]
    attributes: dict[str, Any]
    blocks: list[Block]
    position: int

    def walk(self) -> Iterator["Op"]:
        yield self
        for block in self.blocks:
            for op in block.ops:
                yield from op.walk()


def _op(fields: list[Any]) -> Op:
    name, operands, results, attributes, regions, position = fields
    blocks = [Block(arguments, [_op(op) for op in ops]) for arguments, ops in regions]
    return Op(name, operands, results, attributes, blocks, position)


@dataclasses.dataclass(frozen=True)
class Layout:
    """Rows of `length` elements, which start `pitch` elements apart, in words of `lanes`."""

    lanes: int
    rows: int
    length: int
    pitch: int

    @property
    def words(self) -> int:
        return max(self.rows * self.pitch // self.lanes, 1)

    def pack(self, array: Array) -> Array:
        words = np.zeros((self.words, self.lanes), array.dtype)
        self._used(words)[...] = array.reshape(self.rows, self.length)
        return words

    def unpack(self, data: bytes, array: Array) -> None:
        array[...] = self._used(np.frombuffer(data, array.dtype)).reshape(array.shape)

    def _used(self, words: Array) -> Array:
        rows = words.reshape(-1)[: self.rows * self.pitch].reshape(self.rows, self.pitch)
        return rows[:, : self.length]


class Port(NamedTuple):
    name: str
    mode: str
    type: Type
    fields: dict[str, Any]


class Netlist:
    def __init__(self, description: dict[str, Any]) -> None:
        self.top = _op(description["top"])
        self.name: str = self.top.attributes["sym_name"]
        self.types = [_type(text) for text in description["types"]]
        # Each is a source line, then the calls that led to it.
        self.positions: list[list[Position]] = description["positions"]
        self.limits: dict[str, int] = description["limits"]
        self.definitions = {result: op for op in self.top.walk() for result in op.results}
        ports = [each["hls.port"] for each in self.top.attributes.get("arg_attrs", [])]
        self.ports = {
            value: Port(port["name"], port["mode"], self.types[value], port)
            for value, port in zip(self.top.blocks[0].arguments, ports, strict=True)
        }
        # Of the arrays that are ports or ROMs, by name.
        arrays = [(port.name, port.type, port.fields.get("layout")) for port in self.ports.values()]
        arrays += [
            (op.attributes["name"], self.types[op.results[0]], op.attributes.get("hls.layout"))
            for op in self.ops("hls.buffer")
        ]
        self.layouts = {name: Layout(kind.lanes, *sizes) for name, kind, sizes in arrays if sizes}

    def words(self, port: Port) -> int:
        if port.name in self.layouts:
            return self.layouts[port.name].words
        return port.type.shape[0] if port.type.shape else 1

    def ops(self, name: str) -> list[Op]:
        return [op for op in self.top.walk() if op.name == name]

    def constant(self, value: int) -> int | None:
        op = self.definitions.get(value)
        return op.attributes["value"] if op and op.name == "arith.constant" else None

    def trips(self, loop: Op) -> int | None:
        """None if only a run can tell."""
        if loop.name != "scf.for":
            return None
        start, stop, step = map(self.constant, loop.operands[:3])
        return None if start is None or stop is None or not step else len(range(start, stop, step))

    def storage(self, memory: int) -> str:
        """The mode of a port, or the storage of a buffer. Nothing for a word."""
        if memory in self.ports:
            return self.ports[memory].mode
        op = self.definitions.get(memory)
        return str(op.attributes["storage"]) if op and op.name == "hls.buffer" else ""
