"""A kernel that takes one item at a time, with SIMD lanes across the elements of a call.

It starts from rows of results and of state. Like operations in a row become one operation on a
vector, whose operands are rows in turn. What some vector already holds is shuffled into place.
"""

import collections
import itertools
from collections.abc import Generator, Hashable, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import INT64, full_range
from sarjit.backends.cpu.stream.integers import INT32, SUMS, linear_form
from sarjit.backends.cpu.stream.kernel import SERIAL_WORK, Homes, Kernel, Place, runs
from sarjit.backends.cpu.stream.plan import first_failure, is_scalar_only
from sarjit.backends.cpu.stream.rewriting import all_values
from sarjit.backends.cpu.stream.writer import Lane, listed, literal, type_of
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Firing, Value
from sarjit.lowering.stream.ranges import lies_in
from sarjit.typing import Array

Row = tuple[Value, ...]
# Yields each row that it needs, and is sent its vector. Sums nest too deeply for recursion.
Steps = Generator[Row, str, Any]

# Selects on a condition that at least this many share are kept apart from those on others.
FEWEST_ON_CONDITION = 4
# Sums of fewer products gain less from taking them in pairs than it takes to widen the result.
FEWEST_PAIRED = 4

INT16 = np.dtype(np.int16)


class Packs(Kernel):
    """The firing must have a result and no loop, and store to no memory."""

    def __init__(self, firing: Firing, builder: Builder, homes: Homes, vector_bytes: int) -> None:
        super().__init__(homes)
        self.firing, self.builder, self.vector_bytes = firing, builder, vector_bytes
        self.width = vector_bytes // 2  # a row of the narrowest usual samples fills a vector
        self.cost = 0  # of an item, in instructions
        self._lanes: dict[Value, Lane] = {}
        self._vectors: dict[Hashable, str] = {}
        self._runs: dict[Place, list[Place]] = {}  # the run that each is loaded in
        values = all_values(firing)
        selects = (value for value in values if value.name == "arith.select")
        self._conditions = collections.Counter(select.operands[0] for select in selects)
        self._siblings = self._by_origin(values)
        self._write()

    def _kind(self, value: Value) -> Hashable:
        """Values of one kind can be the lanes of one operation."""
        if is_scalar_only(value):
            return value
        if _is_sum(value):
            return SUMS, value.dtype
        first = value.operands[0]
        is_shared = value.name == "arith.select" and self._conditions[first] >= FEWEST_ON_CONDITION
        return (
            value.name,
            value.dtype,
            value.detail,
            len(value.operands),
            is_shared and first,
            first.dtype,
        )

    def _by_origin(self, values: list[Value]) -> dict[Value, list[Value]]:
        """For each value, the row of independent ones that the same source text makes."""
        heights: dict[Value, int] = {}
        rows: dict[Hashable, list[Value]] = {}
        siblings = {}
        for value in values:
            heights[value] = 1 + max(map(heights.__getitem__, value.operands), default=0)
            if value.operands:
                origin = self._kind(value), value.position, heights[value]
                if len(rows.setdefault(origin, [])) == self.width:
                    rows[origin] = []
                rows[origin].append(value)
                siblings[value] = rows[origin]
        return siblings

    def _write(self) -> None:
        code, firing = self.code, self.firing
        (write,), reals = firing.writes, firing.reads[0].values
        produced, state = code.variable("i64", "0"), self._state()
        with code.counting("%count", 1) as index:
            if reals:
                self._item = code.address("%items", reals[0].dtype, index, width=len(reals))
            rows = {
                k: write.values[k : k + self.width] for k in range(0, len(write.values), self.width)
            }
            # All is computed before anything is stored.
            for row in (*rows.values(), *state.values()):
                self._vector(row)
            enable = self._scalar(write.enable)
            if failure := first_failure(firing, self.builder):
                self.fail_if(*map(self._scalar, failure))
            with code.when(enable):
                count, dtype = code.get(produced, "i64"), write.values[0].dtype
                result = code.address("%results", dtype, count, width=len(write.values))
                self._store({(result, k): row for k, row in rows.items()})
                code.add(produced, 1)
            self._store(state)
            self.poll(SERIAL_WORK * self.cost)
        code.do(f"ret i64 {code.get(produced, 'i64')}")

    def _state(self) -> dict[Place, Row]:
        """What a call leaves. It is loaded as it is stored, or else the next call would stall."""
        by_type: dict[Any, dict[Place, Value]] = collections.defaultdict(dict)
        for register in self.firing.registers:
            by_type[register.value.dtype][self.homes[register]] = register.next
        rows = {}
        for dtype, nexts in by_type.items():
            for run in runs(nexts, self.vector_bytes // dtype.itemsize):
                rows[run[0]] = tuple(map(nexts.__getitem__, run))
                self._runs |= dict.fromkeys(run, run)
        return rows

    def _store(self, rows: dict[Place, Row]) -> None:
        for (base, offset), row in rows.items():
            address = self.code.address(base, row[0].dtype, offset)
            self.code.store(self._vectors[row], address, row[0].dtype, len(row))
            self._count(row)

    def _count(self, row: Row) -> None:
        self.cost += -(-len(row) * row[0].dtype.itemsize // self.vector_bytes)

    def _scalar(self, value: Value) -> str:
        vector = self._vector((value,))
        return self.code.let(f"extractelement {type_of(value.dtype, 1)} {vector}, i32 0")

    def _vector(self, row: Row) -> str:
        pending: list[Steps] = [self._gathered(row)]
        answer: Any = None
        while pending:
            try:
                pending.append(self._gathered(pending[-1].send(answer)))
                answer = None
            except StopIteration as done:
                pending.pop()
                answer = done.value
        return str(answer)

    def _gathered(self, row: Row) -> Steps:
        if row not in self._vectors:
            kinds = collections.defaultdict(list)
            for value in dict.fromkeys(row):
                if value.constant is None and not self._is_at_hand(value):
                    kinds[self._kind(value)].append(value)
            for alike in kinds.values():
                yield from self._compute(alike)
            self._vectors[row] = self._shuffled(row)
        return self._vectors[row]

    def _is_at_hand(self, value: Value) -> bool:
        """Whether a vector holds it, if need be after a load."""
        if value in self._lanes:
            return True
        if value.name == "sar.state":
            base, offset = self.homes[value.detail]
            first, size = self._runs[base, offset][0][1], len(self._runs[base, offset])
        else:
            if value.name == "sar.input":
                base, offset, size = self._item, value.detail[1], len(self.firing.reads[0].values)
            elif value.name == "sar.load" and value.operands[0].constant is not None:
                base, size = self.base(value.detail), value.detail.initial.size
                offset = int(value.operands[0].constant)
            else:
                return False
            longest = self.vector_bytes // value.dtype.itemsize
            first = offset - offset % longest
            size = min(longest, size - first)
        if (key := (base, first, value.dtype)) not in self._vectors:
            address = self.code.address(base, value.dtype, first)
            self._vectors[key] = self.code.load(address, value.dtype, size)
            self.cost += 1
        self._lanes[value] = Lane(self._vectors[key], size, offset - first)
        return True

    def _compute(self, alike: list[Value]) -> Steps:
        code, row = self.code, tuple(value for value in alike if value not in self._lanes)
        if len(row) == 1:
            # One that goes to every lane, as in a product with a matrix, is seldom the only one.
            row = tuple(v for v in self._siblings.get(row[0], row) if v not in self._lanes)
        if not row:
            return
        first, operands = row[0], []
        if _is_sum(first):
            vector = yield from self._summed(row)
        else:
            for column in zip(*(value.operands for value in row), strict=True):
                operands.append((yield column))
            vector = (
                self._singly(first)
                if is_scalar_only(first)
                else code.compute(first, operands, len(row))
            )
            self._count(row)
        self._lanes |= {value: Lane(vector, len(row), k) for k, value in enumerate(row)}

    def _singly(self, value: Value) -> str:
        code, operands = self.code, [*map(self._scalar, value.operands)]
        if value.name == "sar.load":
            address = code.address(self.base(value.detail), value.dtype, *operands)
            return code.load(address, value.dtype, 1)
        return code.splat(code.compute(value, operands, 0), value.dtype, 1)

    def _summed(self, row: Row) -> Steps:
        """Terms that are zero have been left out, so sums of integers are lined up anew."""
        builder, dtype = self.builder, row[0].dtype
        forms = [linear_form(total, lambda v: v not in self._lanes) for total in row]
        offsets = [
            sum(int(v.constant) * form.pop(v) for v in [*form] if v.constant is not None)
            for form in forms
        ]
        terms, longest = (
            tuple({term: None for form in forms for term in form}),
            max(map(len, forms)),
        )
        is_matrix = len(terms) <= 2 * longest
        padded = ([*form, *[builder.integer(0, dtype)] * longest][:longest] for form in forms)
        columns = [(v,) * len(row) for v in terms] if is_matrix else [*zip(*padded, strict=True)]
        factors = [[f.get(v, 0) for f, v in zip(forms, each, strict=True)] for each in columns]
        is_narrow = dtype == INT64 and all(lies_in(v.bounds, full_range(INT16)) for v in terms)
        if pairs := is_narrow and _in_pairs(factors):
            terms, *columns = (tuple(builder.cast(v, INT16) for v in c) for c in (terms, *columns))
        for k in range(0, len(terms) * is_matrix, self.width):
            yield terms[k : k + self.width]
        total, type = _constants(offsets, dtype), type_of(dtype, len(row))
        if pairs:
            return self.code.let(
                f"add {type} {total}, {(yield from self._paired(columns, *pairs))}"
            )
        for column, numbers in zip(columns, factors, strict=True):
            vector = yield column
            if set(numbers) != {1}:
                vector = self.code.let(f"mul {type} {vector}, {_constants(numbers, dtype)}")
                self._count(row)
            total = self.code.let(f"add {type} {total}, {vector}")
            self._count(row)
        return total

    def _paired(self, columns: list[Row], factors: Array, signs: Array) -> Steps:
        """A sum of products of int16, two at a time, which is one instruction.

        The sum wraps in 32 bits. A second one, of the upper halves, tells how often it has.
        """
        code, size = self.code, len(columns[0])
        narrow, both, wide = type_of(INT32, size), type_of(INT32, 2 * size), type_of(INT64, size)
        wrapped = upper = "zeroinitializer"
        for k, (numbers, sign) in enumerate(zip(factors, signs, strict=True)):
            pairs = zip(columns[2 * k], columns[min(2 * k + 1, len(columns) - 1)], strict=True)
            terms = code.let(f"sext {type_of(INT16, 2 * size)} {(yield sum(pairs, ()))} to {both}")
            products = code.let(
                f"mul {both} {terms}, {_constants(numbers.ravel().tolist(), INT32)}"
            )
            a, b = (code.shuffle(both, range(first, 2 * size, 2), products) for first in range(2))
            pair = code.let(f"add {narrow} {a}, {b}")
            pair = code.let(f"mul {narrow} {pair}, {_constants(sign.tolist(), INT32)}")
            wrapped = code.let(f"add {narrow} {wrapped}, {pair}")
            upper = code.let(
                f"add {narrow} {upper}, {code.let(f'ashr {narrow} {pair}, splat (i32 16)')}"
            )
            self.cost += 4 * -(-size * INT32.itemsize // self.vector_bytes)
        lower = code.let(
            f"sub {narrow} {wrapped}, {code.let(f'shl {narrow} {upper}, splat (i32 16)')}"
        )
        upper = code.let(
            f"shl {wide} {code.let(f'sext {narrow} {upper} to {wide}')}, splat (i64 16)"
        )
        return code.let(f"add {wide} {upper}, {code.let(f'zext {narrow} {lower} to {wide}')}")

    def _shuffled(self, row: Row) -> str:
        lanes = [self._lanes[v] if v.constant is None else literal(v.constant) for v in row]
        vector = self.code.gather(lanes, row[0].dtype)
        for _ in {lane.vector for lane in lanes if isinstance(lane, Lane)} - {vector}:
            self._count(row)
        return vector


def _in_pairs(factors: list[list[int]]) -> tuple[Array, Array] | None:
    """As int16, by pair of columns and by lane, and a sign for each pair, since 32768 is common."""
    low, high = full_range(INT16)
    if not FEWEST_PAIRED <= len(factors) <= high or max(map(abs, itertools.chain(*factors))) > -low:
        return None
    table = np.pad(factors, ((0, len(factors) % 2), (0, 0)))
    pairs = np.stack([table[::2], table[1::2]], axis=-1)
    signs = np.where(pairs.max(axis=-1) > high, -1, 1)
    return None if np.all(abs(pairs) == -low, axis=-1).any() else (pairs * signs[..., None], signs)


def _is_sum(value: Value) -> bool:
    return value.name in SUMS and value.dtype.kind != "b"


def _constants(numbers: Sequence[int], dtype: np.dtype[Any]) -> str:
    wrapped = np.array([number % (1 << 64) for number in numbers], np.uint64).astype(dtype)
    return listed(map(literal, wrapped), dtype)
