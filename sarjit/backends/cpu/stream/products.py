"""Sums of products of int16, which one instruction takes two at a time."""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from sarjit.ast_frontend.scalars import INT64, full_range
from sarjit.backends.cpu.stream.integers import INT32
from sarjit.backends.cpu.stream.writer import Writer, constants, type_of
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Value
from sarjit.lowering.stream.ranges import lies_in

Row = tuple[Value, ...]

# Sums of fewer products gain less from taking them in pairs than it takes to widen the result.
FEWEST_PAIRED = 4

INT16 = np.dtype(np.int16)
LOW, HIGH = full_range(INT16)


class Pair(NamedTuple):
    """Two products for each lane, side by side. Their sum fits in 32 bits."""

    left: Row
    right: Row
    signs: list[int]  # of each lane's sum, so that a factor can be 32768, which is common


def in_pairs(builder: Builder, columns: Sequence[Row], factors: list[list[int]]) -> list[Pair]:
    """Sums of terms with constant factors, a column at a time. Empty unless all is int16."""
    if not FEWEST_PAIRED <= len(columns) <= HIGH or columns[0][0].dtype != INT64:
        return []
    if len(columns) % 2:
        columns, factors = [*columns, columns[-1]], [*factors, [0] * len(factors[0])]
    make = _with_constants if _are_narrow(itertools.chain(*columns)) else _of_products
    pairs = []
    for k in range(0, len(columns), 2):
        terms = [*itertools.chain(*zip(*columns[k : k + 2], strict=True))]
        numbers = [*itertools.chain(*zip(*factors[k : k + 2], strict=True))]
        if (pair := make(builder, terms, numbers)) is None:
            return []
        pairs.append(pair)
    return pairs


def _with_constants(builder: Builder, terms: list[Value], factors: list[int]) -> Pair | None:
    numbers, signs = [], []
    for a, b in zip(factors[::2], factors[1::2], strict=True):
        if max(abs(a), abs(b)) > -LOW or abs(a) == abs(b) == -LOW:
            return None
        signs.append(-1 if max(a, b) > HIGH else 1)
        numbers += [builder.integer(signs[-1] * number, INT16) for number in (a, b)]
    return Pair(_narrowed(builder, terms), tuple(numbers), signs)


def _of_products(builder: Builder, terms: list[Value], factors: list[int]) -> Pair | None:
    operands = []
    for term, factor in zip(terms, factors, strict=True):
        is_product = term.name == "arith.muli" and _are_narrow(term.operands)
        if factor and not (
            factor == 1 and is_product and lies_in(term.bounds, (LOW * HIGH, -LOW * HIGH))
        ):
            return None
        operands.append(term.operands if factor else (builder.integer(0),) * 2)
    left, right = (_narrowed(builder, each) for each in zip(*operands, strict=True))
    return Pair(left, right, [1] * (len(terms) // 2))


def _are_narrow(values: Iterable[Value]) -> bool:
    return all(lies_in(value.bounds, (LOW, HIGH)) for value in values)


def _narrowed(builder: Builder, values: Iterable[Value]) -> Row:
    return tuple(builder.cast(value, INT16) for value in values)


class PairedSum:
    """It wraps in 32 bits. A second sum, of the upper halves, tells how often it has."""

    def __init__(self, code: Writer, lanes: int) -> None:
        self.code, self.lanes = code, lanes
        self._narrow, self._wide = type_of(INT32, lanes), type_of(INT64, lanes)
        self._wrapped = self._upper = "zeroinitializer"

    def add(self, left: str, right: str, signs: Sequence[int]) -> None:
        code, narrow, size = self.code, self._narrow, 2 * self.lanes
        both = type_of(INT32, size)
        a, b = (code.let(f"sext {type_of(INT16, size)} {each} to {both}") for each in (left, right))
        products = code.let(f"mul {both} {a}, {b}")
        a, b = (code.shuffle(both, range(first, size, 2), products) for first in range(2))
        pair = code.let(f"add {narrow} {a}, {b}")
        pair = code.let(f"mul {narrow} {pair}, {constants(signs, INT32)}")
        upper = code.let(f"ashr {narrow} {pair}, splat (i32 16)")
        self._wrapped = code.let(f"add {narrow} {self._wrapped}, {pair}")
        self._upper = code.let(f"add {narrow} {self._upper}, {upper}")

    def total(self, may_wrap: bool) -> str:
        """As int64."""
        code, narrow, wide = self.code, self._narrow, self._wide
        if not may_wrap:
            return code.let(f"sext {narrow} {self._wrapped} to {wide}")
        lower = code.let(f"shl {narrow} {self._upper}, splat (i32 16)")
        lower = code.let(f"sub {narrow} {self._wrapped}, {lower}")
        upper = code.let(f"sext {narrow} {self._upper} to {wide}")
        upper = code.let(f"shl {wide} {upper}, splat (i64 16)")
        return code.let(f"add {wide} {upper}, {code.let(f'zext {narrow} {lower} to {wide}')}")
