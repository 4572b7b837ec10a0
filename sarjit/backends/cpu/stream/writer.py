"""Writes LLVM IR for the values of a firing, as scalars or as vectors."""

import collections
import struct
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.ast_frontend.graph import DType
from sarjit.backends.cpu.functions import FunctionWriter
from sarjit.lowering.stream.firing import Loop, Value

# The functions of `math` that are exact, and so the same in a vector as in the C library.
EXACT_MATH = ("absf", "sqrt", "floor", "ceil", "trunc", "roundeven", "copysign")

_BINARY = {
    **{"addi": "add", "subi": "sub", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor"},
    **{"divsi": "sdiv", "divui": "udiv", "remsi": "srem", "remui": "urem"},
    **{"shli": "shl", "shrsi": "ashr", "shrui": "lshr"},
    **{"addf": "fadd", "subf": "fsub", "mulf": "fmul", "divf": "fdiv", "remf": "frem"},
    "negf": "fneg",
}
_CASTS = {
    **{"extsi": "sext", "extui": "zext", "trunci": "trunc", "extf": "fpext", "truncf": "fptrunc"},
    **{name: name for name in ("bitcast", "sitofp", "uitofp", "fptosi")},
}
_INTEGER_TESTS = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
_FLOAT_TESTS = {1: "oeq", 2: "ogt", 3: "oge", 4: "olt", 5: "ole", 13: "une"}
_C_NAMES = {"absf": "fabs", "powf": "pow"}


def vector(element: str, lanes: int) -> str:
    """No lanes means a scalar."""
    return f"<{lanes} x {element}>" if lanes else element


def stored_type(dtype: DType, lanes: int = 0) -> str:
    floats = {4: "float", 8: "double"}
    return vector(floats[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}", lanes)


def type_of(dtype: DType, lanes: int = 0) -> str:
    return vector("i1", lanes) if dtype.kind == "b" else stored_type(dtype, lanes)


def literal(number: Any, lanes: int = 0) -> str:
    if number.dtype.kind == "f":
        text = "0x" + struct.pack(">d", number).hex()
    else:
        text = str(number.view(f"i{number.itemsize}"))
    return f"splat ({type_of(number.dtype)} {text})" if lanes else text


def listed(texts: Iterable[str], dtype: DType) -> str:
    """A vector of constants."""
    return f"<{', '.join(f'{type_of(dtype)} {text}' for text in texts)}>"


def constants(numbers: Sequence[int], dtype: DType) -> str:
    """A vector of integers, which wrap."""
    wrapped = np.array([number % (1 << 64) for number in numbers], np.uint64).astype(dtype)
    return listed(map(literal, wrapped), dtype)


class Lane(NamedTuple):
    vector: str
    size: int
    place: int


def _lanes_of(vectors: list[str], size: int) -> list[Lane]:
    return [Lane(vector, size, k) for vector in vectors for k in range(size)]


class Writer(FunctionWriter):
    def address(self, base: str, dtype: DType, *offsets: int | str, width: int = 0) -> str:
        """The offsets count elements, or items of `width` elements."""
        step = f"[{width} x {stored_type(dtype)}]" if width else stored_type(dtype)
        for offset in filter(None, offsets):
            base = self.let(f"getelementptr {step}, ptr {base}, i64 {offset}")
        return base

    def load(self, address: str, dtype: DType, lanes: int = 0) -> str:
        type = stored_type(dtype, lanes)
        loaded = self.let(f"load {type}, ptr {address}, align {dtype.itemsize}")
        return (
            self.let(f"icmp ne {type} {loaded}, zeroinitializer") if dtype.kind == "b" else loaded
        )

    def store(self, value: str, address: str, dtype: DType, lanes: int = 0) -> None:
        type = stored_type(dtype, lanes)
        if dtype.kind == "b":
            value = self.let(f"zext {type_of(dtype, lanes)} {value} to {type}")
        self.do(f"store {type} {value}, ptr {address}, align {dtype.itemsize}")

    def shuffle(self, type: str, picks: Sequence[int], a: str, b: str = "poison") -> str:
        mask = f"<{len(picks)} x i32> <{', '.join(f'i32 {pick}' for pick in picks)}>"
        return self.let(f"shufflevector {type} {a}, {type} {b}, {mask}")

    def splat(self, value: str, dtype: DType, lanes: int) -> str:
        one = type_of(dtype, 1)
        single = self.let(f"insertelement {one} poison, {type_of(dtype)} {value}, i32 0")
        return self.let(
            f"shufflevector {one} {single}, {one} poison, <{lanes} x i32> zeroinitializer"
        )

    def gather(self, lanes: Sequence[Lane | str], dtype: DType) -> str:
        """A vector of lanes of others, and of literals."""
        size = len(lanes)
        sources: dict[tuple[str, int], dict[int, int]] = collections.defaultdict(dict)
        for k, lane in enumerate(lanes):
            if isinstance(lane, Lane):
                sources[lane.vector, lane.size][k] = lane.place
        result = listed((lane if isinstance(lane, str) else "poison" for lane in lanes), dtype)
        for (source, length), picks in sources.items():
            if length == size and picks == dict(enumerate(range(size))):
                return source
            if length != size:
                moved = [picks.get(k, 0) for k in range(size)]
                source = self.shuffle(type_of(dtype, length), moved, source)
                picks = {k: k for k in picks}
            merged = [size + picks[k] if k in picks else k for k in range(size)]
            result = self.shuffle(type_of(dtype, size), merged, result, source)
        return result

    def _cut(self, lanes: Sequence[Lane], dtype: DType) -> list[str]:
        size = lanes[0].size
        return [self.gather(lanes[k : k + size], dtype) for k in range(0, len(lanes), size)]

    def interleave(self, vectors: list[str], dtype: DType, size: int) -> list[str]:
        """By halves while they can be, which takes fewer shuffles than all at once."""
        parts = [[vector] for vector in vectors]
        if len(vectors) % 2 == 0:
            parts = [self.interleave(vectors[k::2], dtype, size) for k in range(2)]
        strands = zip(*(_lanes_of(part, size) for part in parts), strict=True)
        return self._cut([lane for lanes in strands for lane in lanes], dtype)

    def deinterleave(self, vectors: list[str], dtype: DType, size: int) -> list[str]:
        lanes, count = _lanes_of(vectors, size), len(vectors)
        if count % 2:
            return [self.gather(lanes[k::count], dtype) for k in range(count)]
        halves = (self.deinterleave(self._cut(lanes[k::2], dtype), dtype, size) for k in range(2))
        return [vector for pair in zip(*halves, strict=True) for vector in pair]

    def compute(self, value: Value, operands: Sequence[str], lanes: int) -> str:
        """An op that needs nothing but its operands."""
        dialect, name = value.name.split(".")
        if name == "constant":
            return literal(value.constant, lanes)
        result, type = (type_of(each.dtype, lanes) for each in (value, value.operands[0]))
        listed = ", ".join(operands)
        if dialect == "math":
            name, size = _C_NAMES.get(name, name), value.dtype.itemsize
            exact = f"llvm.{name}.{f'v{lanes}' if lanes else ''}f{8 * size}"
            function = exact if value.name[5:] in EXACT_MATH else name + "f" * (size == 4)
            return self.call(result, function, *((type, operand) for operand in operands))
        if name in _BINARY:
            return self.let(f"{_BINARY[name]} {type} {listed}")
        if name in _CASTS:
            return self.let(f"{_CASTS[name]} {type} {listed} to {result}")
        if name in ("cmpi", "cmpf"):
            test = (_INTEGER_TESTS if name == "cmpi" else _FLOAT_TESTS)[value.detail]
            return self.let(f"{name[-1]}cmp {test} {type} {listed}")
        if name == "select":
            return self._select(lanes, result, *operands)
        if name == "mux":
            return self._mux(lanes, result, operands[0], list(operands[1:]))
        return self._fits(value, lanes, *operands)

    def _select(self, lanes: int, type: str, condition: str, a: str, b: str) -> str:
        return self.let(f"select {vector('i1', lanes)} {condition}, {type} {a}, {type} {b}")

    def _mux(self, lanes: int, type: str, index: str, options: list[str]) -> str:
        wide = vector("i64", lanes)
        while len(options) > 1:
            odd = self.let(f"trunc {wide} {index} to {vector('i1', lanes)}")
            pairs = zip(options[1::2], options[::2], strict=False)
            chosen = [self._select(lanes, type, odd, *pair) for pair in pairs]
            options = chosen + options[2 * len(chosen) :]
            index = self.let(f"lshr {wide} {index}, {'splat (i64 1)' if lanes else 1}")
        return options[0]

    def _fits(self, value: Value, lanes: int, a: str, b: str) -> str:
        type, flags = vector("i64", lanes), vector("i1", lanes)
        if value.detail == "arith.shli":
            most = literal(value.operands[0].dtype.type(63), lanes)
            count = self._select(lanes, type, self.let(f"icmp ult {type} {b}, {most}"), b, most)
            back = self.let(f"ashr {type} {self.let(f'shl {type} {a}, {count}')}, {count}")
            return self.let(f"icmp eq {type} {back}, {a}")
        name = f"llvm.s{value.detail[6:9]}.with.overflow.{f'v{lanes}' if lanes else ''}i64"
        pair = self.call(f"{{{type}, {flags}}}", name, (type, a), (type, b))
        overflows = self.let(f"extractvalue {{{type}, {flags}}} {pair}, 1")
        return self.let(f"icmp eq {flags} {overflows}, zeroinitializer")

    def loop(
        self, loop: Loop, names: dict[Value, Any], first: Sequence[str], run: Any
    ) -> list[str]:
        """What the loop leaves. `run` adds the values of its body to `names`."""
        types = [type_of(value.dtype) for value in loop.carried]
        slots = [self.variable(*pair) for pair in zip(types, first, strict=False)]
        with self.repeated() as only_while:
            for value, type, slot in zip(loop.carried, types, slots, strict=True):
                names[value] = self.get(slot, type)
            run()
            only_while(names[loop.condition])
            for value, type, slot in zip(loop.next, types, slots, strict=True):
                self.put(slot, names[value], type)
        return [names[value] for value in loop.carried]
