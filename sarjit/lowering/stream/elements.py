"""Complex numbers and arrays, as the real scalars that they are made of."""

import cmath
import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import DType
from sarjit.ast_frontend.scalars import BOOL, full_range, real_dtype
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Memory, Path, Store, Value
from sarjit.typing import Array

# A real scalar, or the two parts of a complex one.
Element = Any

# A choice among at least this many constants is a table, and not a tree of selects.
SMALLEST_TABLE = 9
# How NumPy sums a line: this many running sums of reals, over blocks of at most this many.
_RUNNING_SUMS, _SUMMED_BLOCK = 8, 128


@dataclasses.dataclass(eq=False)
class Dense:
    """An array with a value for each element. `origin` names the state that it is a version of."""

    shape: tuple[int, ...]
    elements: list[Element]
    origin: Path | None = None


@dataclasses.dataclass(eq=False)
class Stored:
    """A memory, and the stores that this version of it has had."""

    shape: tuple[int, ...]
    memory: Memory
    is_complex: bool
    stores: tuple[Store, ...] = ()


class BelongsInMemory(Exception):
    """Data decides where the state with this path is stored to."""


def parts(element: Element) -> tuple[Value, ...]:
    return element if isinstance(element, tuple) else (element,)


def paired(values: Sequence[Any], dtype: DType) -> list[Element]:
    return list(zip(values[::2], values[1::2], strict=True) if dtype.kind == "c" else values)


def flat_reals(array: Any) -> Array:
    flat = np.array(array, array.dtype.newbyteorder("=")).ravel()
    return flat.view(real_dtype(flat.dtype))


def table(path: Path, owner: Path, contents: Array, fixed: bool) -> Memory:
    """A memory whose bounds are those of its contents if these are `fixed`."""
    memory = Memory(path, owner, contents)
    if contents.dtype.kind != "f":
        narrow = fixed and contents.size
        memory.bounds = (int(contents.min()), int(contents.max())) if narrow else None
        memory.bounds = memory.bounds or full_range(contents.dtype)
    return memory


class Elements(Builder):
    def __init__(self) -> None:
        super().__init__()
        self.tables: dict[tuple[Value, ...], Memory] = {}
        self.fixed: set[Memory] = set()  # those whose contents are constants

    def merged(self, condition: Value, a: Any, b: Any) -> Any:
        """A select between two elements or two arrays."""
        if a is b or condition.constant is not None:
            return a if condition is self.true else b
        if isinstance(a, Value):
            return self.select(condition, a, b)
        if isinstance(a, tuple):
            return tuple(self.select(condition, *pair) for pair in zip(a, b, strict=True))
        if isinstance(a, Stored) and isinstance(b, Stored) and a.memory is b.memory:
            pairs = enumerate(zip(a.stores, b.stores, strict=False))
            shared = next(
                (k for k, (x, y) in pairs if x is not y), min(len(a.stores), len(b.stores))
            )
            stores = list(a.stores[:shared])
            for side, taken in ((a, condition), (b, self.negate(condition))):
                for store in side.stores[shared:]:
                    stores.append(Store(self.both(taken, store.enable), store.index, store.value))
            return dataclasses.replace(a, stores=tuple(stores))
        a, b = self.dense(a), self.dense(b)
        chosen = [
            self.merged(condition, *pair) for pair in zip(a.elements, b.elements, strict=True)
        ]
        return Dense(a.shape, chosen, a.origin if a.origin == b.origin else None)

    def dense(self, array: Dense | Stored) -> Dense:
        if isinstance(array, Dense):
            return array
        places = map(self.integer, range(math.prod(array.shape)))
        return Dense(array.shape, [self._fetched(array, place) for place in places])

    def element(self, array: Dense | Stored, index: Sequence[Value]) -> Element:
        if isinstance(array, Stored):
            return self._fetched(array, self._place(array.shape, index))
        if all(i.name == "arith.constant" for i in index):
            # This is nearly every load, so it is worth a short way.
            place = 0
            for size, i in zip(array.shape, index, strict=True):
                place = place * size + int(i.detail) % size
            return array.elements[place]

        def within(first: int, axis: int) -> Element:
            if axis == len(index):
                return array.elements[first]
            size = array.shape[axis]
            i = self.confined(index[axis], size)
            low, high = i.bounds or (0, size - 1)
            return self._among(
                i, [within(first * size + k, axis + 1) for k in range(low, high + 1)]
            )

        return within(0, 0)

    def _among(self, index: Any, options: Sequence[Element]) -> Element:
        """The first option stands for the least that the index can be."""
        if len(options) == 1 or len(set(options)) == 1:
            return options[0]
        if isinstance(options[0], tuple):
            return tuple(self._among(index, column) for column in zip(*options, strict=True))
        index = self.op("arith.subi", index, self.integer(index.bounds[0]))
        if len(options) < SMALLEST_TABLE or any(each.constant is None for each in options):
            return self.op("sar.mux", index, *options)
        if (key := tuple(options)) not in self.tables:
            contents = np.array([each.constant for each in options])
            path = (*self.owner, "table", len(self.tables))
            self.tables[key] = table(path, self.owner, contents, fixed=True)
        return self.load(self.tables[key], index)

    def _place(self, shape: tuple[int, ...], index: Sequence[Value]) -> Value:
        place = self.integer(0)
        for size, i in zip(shape, index, strict=True):
            place = self.op("arith.muli", place, self.integer(size))
            place = self.op("arith.addi", place, self.confined(i, size))
        return place

    def _words(self, array: Stored, place: Value) -> list[Value]:
        if not array.is_complex:
            return [place]
        first = self.op("arith.muli", place, self.integer(2))
        return [first, self.op("arith.addi", first, self.integer(1))]

    def _fetched(self, array: Stored, place: Value) -> Element:
        found = []
        for part, index in enumerate(self._words(array, place)):
            is_known = array.memory in self.fixed and index.constant is not None
            word = array.memory.initial[index.constant] if is_known else None
            value = self.constant(word) if is_known else self.load(array.memory, index)
            for store in array.stores[part :: 1 + array.is_complex]:
                hit = self.both(store.enable, self.compare("eq", store.index, index))
                value = self.select(hit, store.value, value)
            found.append(value)
        return tuple(found) if array.is_complex else found[0]

    def with_stores(
        self, array: Any, writes: Sequence[Sequence[Any]], in_registers: set[Path]
    ) -> Dense | Stored:
        """A new version of an array. Each write is an element, then its index."""
        stores = list(getattr(array, "stores", ()))
        elements = list(getattr(array, "elements", ()))
        for element, *index in writes:
            place = self._place(array.shape, index)
            if isinstance(array, Stored):
                words = zip(self._words(array, place), parts(element), strict=True)
                stores += [Store(self.true, word, value) for word, value in words]
                continue
            low, high = place.bounds or (0, len(elements) - 1)
            if low < high and array.origin is not None and array.origin not in in_registers:
                raise BelongsInMemory(array.origin)
            for k in range(low, high + 1):
                hit = self.compare("eq", place, self.integer(k))
                elements[k] = self.merged(hit, element, elements[k])
        if isinstance(array, Stored):
            return dataclasses.replace(array, stores=tuple(stores))
        return Dense(array.shape, elements, array.origin)

    def complex_op(self, name: str, operands: Sequence[Element], dtype: DType) -> Element:
        a, b, real = operands[0], operands[-1], real_dtype(dtype)
        if name in ("complex.add", "complex.sub"):
            return tuple(self.op(f"arith.{name[-3:]}f", *pair) for pair in zip(a, b, strict=True))
        if name == "complex.mul":
            rr, ri, ir, ii = (self.op("arith.mulf", x, y) for x in a for y in b)
            return self.op("arith.subf", rr, ii), self.op("arith.addf", ri, ir)
        if name == "sar.scale":
            return tuple(self.op("arith.mulf", part, b) for part in a)
        if name in ("sar.cast", "sar.phasor"):
            pair = a if name == "sar.cast" else (self.op("math.cos", a), self.op("math.sin", a))
            resize = "arith.extf" if real.itemsize == 8 else "arith.truncf"
            return tuple(v if v.dtype == real else self.op(resize, v, dtype=real) for v in pair)
        simple: dict[str, Callable[[], Element]] = {
            "complex.create": lambda: (a, b),
            "complex.re": lambda: a[0],
            "complex.im": lambda: a[1],
            "complex.neg": lambda: tuple(self.op("arith.negf", part) for part in a),
            "complex.conj": lambda: (a[0], self.op("arith.negf", a[1])),
            "complex.abs": lambda: self.op("math.hypot", *a),
        }
        return simple[name]()

    def number(self, number: Any, dtype: DType) -> Element:
        return paired([*map(self.constant, flat_reals(dtype.type(number)))], dtype)[0]

    def combined(self, kind: str, a: Element, b: Element) -> Element:
        if isinstance(a, tuple):
            return self.complex_op(f"complex.{kind}", (a, b), a[0].dtype)
        if kind in ("add", "mul"):
            return self.op(f"arith.{kind}{'f' if a.dtype.kind == 'f' else 'i'}", a, b)
        if a.dtype == BOOL:
            return self.either(a, b) if "max" in kind else self.both(a, b)
        wins = self.compare("ge" if "max" in kind else "le", a, b)
        return self.select(self.either(wins, self.compare("ne", a, a)), a, b)

    def reduced(self, kind: str, line: list[Element], dtype: DType, contiguous: bool) -> Element:
        """Floats are summed in NumPy's order, so that the result is the same to the bit."""
        if not line:
            return self.number(kind in ("mul", "umin"), dtype)
        if kind == "add" and dtype.kind in "fc":
            line = [self.number(0, dtype), *([self._pairwise(line)] if contiguous else line)]
        return functools.reduce(functools.partial(self.combined, kind), line)

    def _pairwise(self, line: list[Element]) -> Element:
        add = functools.partial(self.combined, "add")
        width, count = len(parts(line[0])), len(line)
        lanes = _RUNNING_SUMS // width
        if count * width > _SUMMED_BLOCK:
            half = count // 2 - count // 2 % lanes
            return add(self._pairwise(line[:half]), self._pairwise(line[half:]))
        whole = count - count % lanes
        sums = [functools.reduce(add, line[k:whole:lanes]) for k in range(min(lanes, whole))]
        while len(sums) > 1:
            sums = list(map(add, sums[::2], sums[1::2]))
        return functools.reduce(add, [*sums, *line[whole:]])

    def ordered(self, line: list[Value]) -> list[tuple[Value, Value]]:
        """Each key with its place, in stable order, by odd-even transposition."""
        pairs = [(key, self.integer(k)) for k, key in enumerate(line)]
        for step in range(len(line)):
            for k in range(step % 2, len(line) - 1, 2):
                a, b = pairs[k : k + 2]
                swap = self.compare("gt", a[0], b[0])
                pairs[k : k + 2] = self.merged(swap, b, a), self.merged(swap, a, b)
        return pairs

    def transformed(self, line: list[Element], sign: int, dtype: DType) -> list[Element]:
        """The DFT, by decimation in time on the least factor of the length."""
        count = len(line)
        if count < 2:
            return line
        radix = next(factor for factor in range(2, count + 1) if count % factor == 0)
        spectra = [self.transformed(line[k::radix], sign, dtype) for k in range(radix)]

        def term(k: int, j: int) -> Element:
            value = spectra[j][k % (count // radix)]
            turn = self.number(cmath.exp(sign * 2j * math.pi * (j * k % count) / count), dtype)
            return self.combined("mul", value, turn) if j * k % count else value

        add = functools.partial(self.combined, "add")
        return [functools.reduce(add, (term(k, j) for j in range(radix))) for k in range(count)]
