"""A kernel that takes one item at a time, with SIMD lanes across the elements of a call.

It starts from rows of results and of state. Like operations in a row become one operation on a
vector, whose operands are rows in turn. What some vector already holds is shuffled into place.
"""

import collections
from collections.abc import Generator, Hashable, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import INT64, full_range
from sarjit.backends.cpu.stream.integers import INT32, SUMS, linear_form
from sarjit.backends.cpu.stream.kernel import SERIAL_WORK, Homes, Kernel, Place, runs
from sarjit.backends.cpu.stream.plan import first_failure, is_scalar_only
from sarjit.backends.cpu.stream.products import Pair, PairedSum, Row, in_pairs
from sarjit.backends.cpu.stream.rewriting import all_values
from sarjit.backends.cpu.stream.rings import over_one_period
from sarjit.backends.cpu.stream.transposes import LARGE_VECTOR_BYTES, load_tile, tile_side
from sarjit.backends.cpu.stream.writer import Lane, constants, literal, type_of
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Firing, Value, in_order
from sarjit.lowering.stream.ranges import lies_in

# Yields each row that it needs, and is sent its vector. Sums nest too deeply for recursion.
Steps = Generator[Row, str, Any]

# Selects on a condition that at least this many share are kept apart from those on others.
FEWEST_ON_CONDITION = 4
# A column of the state that lies in this many vectors is transposed, with the columns after it.
FEWEST_TRANSPOSED = 4
# What only a counter decides is read from a table, if that needs at most this many rows.
LONGEST_TABLE = 64


class Packs(Kernel):
    """The firing must have a result and no loop, and store to no memory."""

    def __init__(self, firing: Firing, builder: Builder, homes: Homes, vector_bytes: int) -> None:
        super().__init__(homes)
        self.firing, self.builder, self.vector_bytes = firing, builder, vector_bytes
        self.width = vector_bytes // 2  # a row of the narrowest usual samples fills a vector
        self.cost = 0  # of an item, in instructions
        self._lanes: dict[Value, Lane] = {}
        self._columns: dict[Value, Lane] = {}  # of the state that has been transposed
        self._held = {homes[register]: register.value for register in firing.registers}
        self._vectors: dict[Hashable, str] = {}
        self._runs: dict[Place, list[Place]] = {}  # the run that each is loaded in
        values = all_values(firing)
        selects = (value for value in values if value.name == "arith.select")
        self._conditions = collections.Counter(select.operands[0] for select in selects)
        self._siblings = self._by_origin(values)
        self._tables = {state: over_one_period(state.detail, values) for state in self._choosers()}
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

    def _choosers(self) -> list[Value]:
        """The state with few values that has a part in choosing whole rows."""
        wide = [condition for condition, uses in self._conditions.items() if uses >= self.width]
        states = (value for value in in_order(wide) if value.name == "sar.state")
        return [v for v in states if v.bounds and 1 < v.bounds[1] - v.bounds[0] < LONGEST_TABLE]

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

    def _count(self, row: Row, times: int = 1) -> None:
        self.cost += times * -(-len(row) * row[0].dtype.itemsize // self.vector_bytes)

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
        if row not in self._vectors and not self._look_up(row):
            self._transpose(row)
            kinds = collections.defaultdict(list)
            for value in dict.fromkeys(row):
                if value.constant is None and not self._is_at_hand(value):
                    kinds[self._kind(value)].append(value)
            for alike in kinds.values():
                yield from self._compute(alike)
            self._vectors[row] = self._shuffled(row)
        return self._vectors[row]

    def _look_up(self, row: Row) -> bool:
        """Whether it is a row of a counter's table, which is then loaded."""
        varying = {value for value in row if value.constant is None}
        for counter, tables in self._tables.items():
            if len(varying) > 1 and varying <= tables.keys():
                code, dtype, counts = self.code, row[0].dtype, tables[counter]
                table = np.empty((len(counts), len(row)), dtype)
                for k, value in enumerate(row):
                    table[counts - counts.min(), k] = tables.get(value, value.constant)
                index = self._scalar(self.builder.cast(counter, INT64)), -int(counts.min())
                address = code.address(code.table(table.tobytes()), dtype, *index, width=len(row))
                self._vectors[row] = code.load(address, dtype, len(row))
                self._count(row)
                return True
        return False

    def _transpose(self, row: Row) -> None:
        """A delay line for each lane gives a column at a time, which is dear to gather alone."""
        states = tuple(v for v in row if v.name == "sar.state" and v not in self._columns)
        places = [self.homes[value.detail] for value in states]
        is_column = len({self._runs[place][0] for place in places}) >= FEWEST_TRANSPOSED
        if not is_column or self.vector_bytes == LARGE_VECTOR_BYTES:
            return
        dtype, lanes = row[0].dtype, 1 << (len(places) - 1).bit_length()
        side = tile_side(dtype, lanes)
        if not (starts := [*filter(None, (self._start(place, side) for place in places))]):
            return
        starts += starts[-1:] * (lanes - len(starts))
        addresses = [self.code.address(base, dtype, first) for base, first in starts]
        for k, vector in enumerate(load_tile(self.code, addresses, dtype)):
            for lane, (base, first) in enumerate(starts):
                self._columns.setdefault(self._held[base, first + k], Lane(vector, lanes, lane))
        self.cost += lanes
        self._count(states, side * (side.bit_length() - 1))

    def _start(self, place: Place, size: int) -> Place | None:
        """The last from which this many elements of the state take in a place."""
        base, offset = place
        for first in range(offset, offset - size, -1):
            if all((base, first + k) in self._held for k in range(size)):
                return base, first
        return None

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
        total, type = constants(offsets, dtype), type_of(dtype, len(row))
        if pairs := in_pairs(builder, columns, factors):
            terms = tuple({term: None for pair in pairs for term in pair.left})
        for k in range(0, len(terms) * is_matrix, self.width):
            yield terms[k : k + self.width]
        if pairs:
            low, high = full_range(INT32)
            fits = (
                lies_in(v.bounds, (low + k, high + k)) for v, k in zip(row, offsets, strict=True)
            )
            vector = yield from self._paired(pairs, may_wrap=not all(fits))
            return self.code.let(f"add {type} {total}, {vector}")
        for column, numbers in zip(columns, factors, strict=True):
            vector = yield column
            if set(numbers) != {1}:
                vector = self.code.let(f"mul {type} {vector}, {constants(numbers, dtype)}")
                self._count(row)
            total = self.code.let(f"add {type} {total}, {vector}")
            self._count(row)
        return total

    def _paired(self, pairs: list[Pair], may_wrap: bool) -> Steps:
        total = PairedSum(self.code, len(pairs[0].signs))
        for left, right, signs in pairs:
            for row in left, right:
                self._transpose(row[::2])
                self._transpose(row[1::2])
            total.add((yield left), (yield right), signs)
            self._count(left, 4 if may_wrap else 2)
        return total.total(may_wrap)

    def _shuffled(self, row: Row) -> str:
        lanes = [self._lanes[v] if v.constant is None else literal(v.constant) for v in row]
        turned = [self._columns.get(v, lane) for v, lane in zip(row, lanes, strict=True)]
        lanes = min(lanes, turned, key=lambda each: len(_sources(each)))
        vector = self.code.gather(lanes, row[0].dtype)
        for _ in _sources(lanes) - {vector}:
            self._count(row)
        return vector


def _sources(lanes: Sequence[Lane | str]) -> set[str]:
    return {lane.vector for lane in lanes if isinstance(lane, Lane)}


def _is_sum(value: Value) -> bool:
    return value.name in SUMS and value.dtype.kind != "b"
