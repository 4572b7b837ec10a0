"""Makes integer arithmetic cheaper in lanes. It is exact, so no result can change."""

import collections
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import INT64, full_range
from sarjit.backends.cpu.stream.rewriting import all_values, rewrite
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Firing, Value, in_order
from sarjit.lowering.stream.ranges import lies_in
from sarjit.lowering.stream.recurrences import groups, is_recurrence

INT32 = np.dtype(np.int32)

SUMS = ("arith.addi", "arith.subi")
_SHIFTS = ("arith.shli", "arith.shrsi")
_NARROWED = (
    *SUMS,
    *_SHIFTS,
    *(f"arith.{n}" for n in ["muli", "andi", "ori", "xori", "select", "cmpi"]),
)

Renewed = Callable[[Value], Value]


def cheapen(firing: Firing, builder: Builder) -> None:
    rewrite(firing, builder, _Sums(firing, builder))
    rewrite(firing, builder, functools.partial(_narrowed, builder, _wide(all_values(firing))))


def _wide(values: list[Value]) -> set[Value]:
    """The operations on 64 bits that are on no recurrence."""
    serial = {part for group in groups(values) if is_recurrence(group) for part in group}
    return {v for v in values if v.operands and v.operands[-1].dtype == INT64} - serial


def linear_form(total: Value, can_open: Callable[[Value], bool]) -> dict[Value, int]:
    """The terms of a sum, each with its factor. Sums within it are opened if they can be."""

    def summed(value: Value) -> tuple[Value, ...]:
        return value.operands if value is total or (value.name in SUMS and can_open(value)) else ()

    factors: dict[Value, int] = collections.defaultdict(int, {total: 1})
    terms: dict[Value, int] = collections.defaultdict(int)
    values = in_order([total], summed)
    for value in filter(summed, values[::-1]):
        factors[value.operands[0]] += factors[value]
        factors[value.operands[1]] += factors[value] * (1 if value.name == "arith.addi" else -1)
    for value in itertools.filterfalse(summed, values):
        if value.name == "arith.muli" and value.operands[1].constant is not None:
            terms[value.operands[0]] += factors[value] * int(value.operands[1].constant)
        else:
            terms[value] += factors[value]
    return terms


def _is_narrow(*values: Value) -> bool:
    return all(lies_in(value.bounds, full_range(INT32)) for value in values)


def _narrowed(builder: Builder, wide: set[Value], value: Value, renewed: Renewed) -> Value | None:
    """What fits in 32 bits is computed in them, which doubles the lanes."""
    if value not in wide or value.name not in _NARROWED:
        return None
    operands = [*map(renewed, value.operands)]
    if value.name in _SHIFTS and not lies_in(operands[1].bounds, (0, 31)):
        return None
    if not _is_narrow(value, *operands):
        return None
    operands = [builder.cast(v, INT32) if v.dtype == INT64 else v for v in operands]
    dtype = INT32 if value.dtype == INT64 else value.dtype
    narrow = builder.op(value.name, *operands, dtype=dtype, detail=value.detail)
    return builder.cast(narrow, value.dtype)


class _Sums:
    """Terms with one constant factor share a product, and partial sums stay narrow if they can."""

    def __init__(self, firing: Firing, builder: Builder) -> None:
        self.builder = builder
        values = all_values(firing)
        uses = collections.Counter(each for value in values for each in value.operands)
        uses.update([*firing.effects(), *firing.tested()])
        self.sums = {value for value in _wide(values) if value.name in SUMS}
        self.inner = {v for s in self.sums for v in s.operands if v in self.sums and uses[v] == 1}
        self.rank = {value: k for k, value in enumerate(values)}

    def _joined(self, a: Any, b: Any) -> tuple[Value, bool]:
        """Each is a value, and whether it is to be added rather than subtracted."""
        return self.builder.op(SUMS[a[1] != b[1]], a[0], b[0]), a[1]

    def __call__(self, value: Value, renewed: Renewed) -> Value | None:
        builder = self.builder
        if value in self.inner:
            return value
        if value not in self.sums:
            return None
        by_factor = collections.defaultdict(list)
        terms = linear_form(value, self.inner.__contains__)
        for term, factor in sorted(terms.items(), key=lambda t: self.rank[t[0]]):
            by_factor[abs(factor)].append((renewed(term), factor > 0))
        partial = [(builder.integer(0), True)]
        for factor, alike in by_factor.items():
            inner, is_added = functools.reduce(self._joined, alike)
            wrapped = (factor + (1 << 63)) % (1 << 64) - (1 << 63)
            product = builder.op("arith.muli", inner, builder.integer(wrapped)), is_added
            joined = self._joined(partial[-1], product)
            partial[-1:] = [joined] if _is_narrow(joined[0]) else [partial[-1], product]
        return functools.reduce(self._joined, partial)[0]
