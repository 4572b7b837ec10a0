"""A kernel that takes one item at a time, with SIMD lanes across the elements of a call.

It starts from rows of results and of state. Like operations in a row become one operation on a
vector, whose operands are rows in turn. What some vector already holds is shuffled into place.
"""

import collections
from collections.abc import Generator, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from sarjit.backends.cpu.stream.integers import SUMS, linear_form
from sarjit.backends.cpu.stream.kernel import SERIAL_WORK, Homes, Kernel, Place, runs
from sarjit.backends.cpu.stream.plan import first_failure, is_scalar_only
from sarjit.backends.cpu.stream.rewriting import all_values
from sarjit.backends.cpu.stream.writer import Lane, listed, literal, type_of
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Firing, Value

Row = tuple[Value, ...]
# Yields each row that it needs, and is sent its vector. Sums nest too deeply for recursion.
Steps = Generator[Row, str, Any]

# Selects on a condition that at least this many share are kept apart from those on others.
FEWEST_ON_CONDITION = 4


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
        code, dtype = self.code, row[0].dtype
        forms = [linear_form(total, lambda v: v not in self._lanes) for total in row]
        constants = [
            sum(
                int(term.constant) * form.pop(term) for term in [*form] if term.constant is not None
            )
            for form in forms
        ]
        every, longest = [*{term: None for form in forms for term in form}], max(map(len, forms))
        columns: list[Iterable[Value | None]]
        if len(every) <= 2 * longest:
            for k in range(0, len(every), self.width):
                yield tuple(every[k : k + self.width])
            columns = [[term] * len(row) for term in every]
        else:
            columns = [
                *zip(*([*form, *[None] * (longest - len(form))] for form in forms), strict=True)
            ]
        total, type = _constants(constants, dtype), type_of(dtype, len(row))
        for column in columns:
            factors = [form.get(term, 0) for form, term in zip(forms, column, strict=True)]  # type: ignore[arg-type]
            vector = yield tuple(term or self.builder.integer(0, dtype) for term in column)
            if set(factors) != {1}:
                vector = code.let(f"mul {type} {vector}, {_constants(factors, dtype)}")
                self._count(row)
            total = code.let(f"add {type} {total}, {vector}")
            self._count(row)
        return total

    def _shuffled(self, row: Row) -> str:
        lanes = [self._lanes[v] if v.constant is None else literal(v.constant) for v in row]
        vector = self.code.gather(lanes, row[0].dtype)
        for _ in {lane.vector for lane in lanes if isinstance(lane, Lane)} - {vector}:
            self._count(row)
        return vector


def _is_sum(value: Value) -> bool:
    return value.name in SUMS and value.dtype.kind != "b"


def _constants(numbers: Sequence[int], dtype: np.dtype[Any]) -> str:
    wrapped = np.array([number % (1 << 64) for number in numbers], np.uint64).astype(dtype)
    return listed(map(literal, wrapped), dtype)
