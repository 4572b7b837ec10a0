"""Scalar arithmetic on operands of one dtype, with NumPy's meaning.

Integer results keep their bounds and their form as a sum, which is what removes index checks and
makes the length of `x[i - 2 : i + 3]` a constant.
"""

import operator
from collections.abc import Callable
from typing import Any

from sarjit.ast_frontend.graph import Facts, Node
from sarjit.ast_frontend.scalars import (
    BOOL,
    INT64,
    Number,
    Scalar,
    assume,
    bounds,
    cast,
    dtype_of,
    emit,
    full_range,
    implied,
    is_imaginary,
    is_zero,
    make_complex,
    negate,
    node_of,
    same,
    select,
    within,
)
from sarjit.lowering import FOR_HARDWARE

Terms = dict[Node | None, int]

# Longer sums are treated as opaque values, which keeps compile time linear.
MOST_TERMS = 8

_SIGNED = {"eq": 0, "ne": 1, "lt": 2, "le": 3, "gt": 4, "ge": 5}
_UNSIGNED = {"eq": 0, "ne": 1, "lt": 6, "le": 7, "gt": 8, "ge": 9}
_FLOAT = {"eq": 1, "gt": 2, "ge": 3, "lt": 4, "le": 5, "ne": 13}
# The relation that holds when one fails, and the one that holds with the operands swapped.
OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


def kind(value: Number) -> str:
    return dtype_of(value).kind


def like(example: Number, constant: Any) -> Number:
    return dtype_of(example).type(constant)


def is_real(z: Number) -> bool:
    """Whether a complex number is known to have been made from a real one."""
    return node_of(z).parts is not None and is_zero(z.imag)


def terms(value: Number) -> Terms:
    if not isinstance(value, Scalar):
        return {None: int(value)}
    return value.node.terms or {value.node: 1}


def _integer(name: str, a: Number, b: Number, function: Callable[[int, int], int]) -> Number:
    """An op that is monotonic in each operand, so that its extremes are at the corners."""
    corners = [function(x, y) for x in bounds(a) for y in bounds(b)]
    return assume(emit(name, a, b), min(corners), max(corners))


def terms_of_sum(weighted: list[tuple[Number, int]]) -> Terms:
    total: Terms = {}
    for value, weight in weighted:
        for node, factor in terms(value).items():
            total[node] = total.get(node, 0) + weight * factor
    return {node: factor for node, factor in total.items() if factor}


def _linear(weighted: list[tuple[Number, int]], build: Callable[[], Number]) -> Number:
    if dtype_of(weighted[0][0]) != INT64:
        return build()
    total = terms_of_sum(weighted)
    if set(total) <= {None}:
        return INT64.type((total.get(None, 0) + (1 << 63)) % (1 << 64) - (1 << 63))
    if list(total.values()) == [1]:
        return Scalar(next(node for node in total if node))
    result = build()
    if len(total) <= MOST_TERMS and all(abs(factor) < 1 << 62 for factor in total.values()):
        result.node.terms = total
    return result


def _are_apart(a: Number, b: Number) -> bool:
    """Whether working on the parts keeps something that is known about them."""
    return bool(node_of(a).parts and node_of(b).parts) or (is_imaginary(a) and is_imaginary(b))


def _by_parts(function: Callable[..., Number], a: Number, b: Number) -> Number:
    parts = function(a.real, b.real), function(a.imag, b.imag)
    return make_complex(*parts, imaginary=is_imaginary(a) and is_imaginary(b))


def add(a: Number, b: Number) -> Number:
    if kind(a) == "c":
        return _by_parts(operator.add, a, b) if _are_apart(a, b) else emit("complex.add", a, b)
    if kind(a) in "fb":
        return emit("arith.addf", a, b) if kind(a) == "f" else bitwise_or(a, b)
    if is_zero(a) or is_zero(b):
        return b if is_zero(a) else a
    return _linear([(a, 1), (b, 1)], lambda: _integer("arith.addi", a, b, operator.add))


def subtract(a: Number, b: Number) -> Number:
    if kind(a) == "c":
        return _by_parts(operator.sub, a, b) if _are_apart(a, b) else emit("complex.sub", a, b)
    if kind(a) == "f":
        return emit("arith.subf", a, b)
    if is_zero(b):
        return a
    return _linear([(a, 1), (b, -1)], lambda: _integer("arith.subi", a, b, operator.sub))


def negative(a: Number) -> Number:
    if kind(a) == "c":
        if node_of(a).parts or is_imaginary(a):
            return make_complex(-a.real, -a.imag, imaginary=is_imaginary(a))
        return emit("complex.neg", a)
    return emit("arith.negf", a) if kind(a) == "f" else subtract(like(a, 0), a)


def scale(z: Number, factor: Number, promotes: bool = False) -> Number:
    if is_imaginary(z):
        return make_complex(z.real * factor, z.imag * factor, imaginary=True)
    is_positive = not isinstance(factor, Scalar) and factor > 0
    promotes = promotes and not is_positive and not FOR_HARDWARE.get()
    return emit("sar.scale", z, factor, promotes=promotes)


def multiply(a: Number, b: Number) -> Number:
    if kind(a) == "c":
        if is_real(a) or is_real(b):
            z, factor = (a, b.real) if is_real(b) else (b, a.real)
            return scale(z, factor, promotes=True)
        return emit("complex.mul", a, b)
    if kind(a) == "b":
        return bitwise_and(a, b)
    if not isinstance(a, Scalar):
        a, b = b, a
    if same(b, 1):
        return a
    if kind(a) == "f":
        return emit("arith.mulf", a, b)

    def build() -> Number:
        return _integer("arith.muli", a, b, operator.mul)

    return build() if isinstance(b, Scalar) else _linear([(a, int(b))], build)


def divide(a: Number, b: Number) -> Number:
    if kind(a) != "c":
        return emit("arith.divf", a, b)
    if is_real(b):
        # NumPy multiplies by the reciprocal too, so a phase has the same rounding.
        return scale(a, 1 / b.real)
    # Smith's method, which neither overflows nor underflows before the result does.
    wide = abs(b.real) >= abs(b.imag)
    large, small = select(wide, b.real, b.imag), select(wide, b.imag, b.real)
    first, second = select(wide, a.real, a.imag), select(wide, a.imag, a.real)
    ratio = select(large == 0, 0, small / large)
    factor = 1 / select(large == 0, 0, large + small * ratio)
    imag = (second - first * ratio) * factor
    return make_complex((first + second * ratio) * factor, select(wide, imag, -imag))


def _is_safe_division(a: Number, b: Number) -> bool:
    return bounds(a)[0] >= 0 and bounds(b)[0] > 0


def safe_divisor(b: Number) -> Number:
    """1 in place of 0, and of the -1 that would overflow."""
    return select((b == 0) | (b == -1) if kind(b) == "i" else b == 0, 1, b)


def truncated_remainder(a: Number, b: Number) -> Number:
    """C's `fmod`."""
    if kind(a) == "f":
        return emit("arith.remf", a, b)
    return emit("arith.remsi" if kind(a) == "i" else "arith.remui", a, safe_divisor(b))


def _needs_correction(rest: Number, b: Number) -> Number:
    if kind(b) == "f":
        return (rest != 0) & ((rest < 0) != (b < 0))
    return rest < 0 if bounds(b)[0] > 0 else (rest != 0) & (rest ^ b < 0)


def remainder(a: Number, b: Number) -> Number:
    if kind(a) == "f":
        rest = truncated_remainder(a, b)
        moved = select(_needs_correction(rest, b), rest + b, rest)
        return select(rest == 0, emit("math.copysign", like(a, 0), b), moved)
    low, high = bounds(b)
    b = like(a, low) if low == high else b
    if low > 0 and within(a, 0, low - 1):
        return a
    if low == high > 0 and low & (low - 1) == 0:
        return bitwise_and(a, like(a, low - 1))
    if low == high > 0 and within(a, -low, 2 * low - 1):
        return assume(select(a < 0, a + b, select(a < b, a, a - b)), 0, low - 1)
    rest = truncated_remainder(a, b)
    if not _is_safe_division(a, b) and kind(a) == "i":
        rest = select(_needs_correction(rest, b), rest + b, rest)
    return assume(rest, 0, max(high - 1, 0)) if low >= 0 else rest


def floor_divide(a: Number, b: Number) -> Number:
    if kind(a) == "f":
        rest = truncated_remainder(a, b)
        exact = (a - rest) / b
        exact = select(_needs_correction(rest, b), exact - 1, exact)
        whole = emit("math.floor", exact)
        whole = select(exact - whole > 0.5, whole + 1, whole)
        return select(b == 0, a / b, select(exact == 0, emit("math.copysign", exact, a / b), whole))
    low, high = bounds(b)
    b = like(a, low) if low == high else b
    if low == high > 0 and low & (low - 1) == 0:
        return right_shift(a, like(a, low.bit_length() - 1))
    name = "arith.divsi" if kind(a) == "i" else "arith.divui"
    if _is_safe_division(a, b):
        return _integer(name, a, b, operator.floordiv)
    quotient = emit(name, a, safe_divisor(b))
    if kind(a) == "i":
        rest = truncated_remainder(a, b)
        if low != high:  # a product is cheaper than a second division
            rest = emit("arith.subi", a, emit("arith.muli", quotient, b))
        quotient = select(_needs_correction(rest, b), quotient - 1, quotient)
        quotient = select(b == -1, -a, quotient)
    if low > 0:
        corners = [x // y for x in bounds(a) for y in (low, high)]
        return assume(quotient, min(corners), max(corners))
    return select(b == 0, 0, quotient)


def bitwise_and(a: Number, b: Number) -> Number:
    if kind(a) == "b":
        return _logical("arith.andi", a, b, decided_by=False)
    limits = [bounds(value)[1] for value in (a, b) if bounds(value)[0] >= 0]
    result = emit("arith.andi", a, b)
    return assume(result, 0, min(limits)) if limits else result


def bitwise_or(a: Number, b: Number) -> Number:
    if kind(a) == "b":
        return _logical("arith.ori", a, b, decided_by=True)
    return _merged_bits("arith.ori", a, b)


def bitwise_xor(a: Number, b: Number) -> Number:
    return _merged_bits("arith.xori", a, b)


def _merged_bits(name: str, a: Number, b: Number) -> Number:
    ends, result = (*bounds(a), *bounds(b)), emit(name, a, b)
    return assume(result, 0, (1 << max(ends).bit_length()) - 1) if min(ends) >= 0 else result


def _logical(name: str, a: Number, b: Number, decided_by: bool) -> Number:
    for one, other in ((a, b), (b, a)):
        if not isinstance(one, Scalar):
            return one if one == decided_by else other
    result = emit(name, a, b)
    facts = implied(a.node, not decided_by) + implied(b.node, not decided_by)
    result.node.implies = (facts, []) if decided_by else ([], facts)
    return result


def _shift(name: str, a: Number, b: Number, function: Callable[[int, int], int]) -> Number:
    bits = 8 * dtype_of(a).itemsize
    if is_zero(b):
        return a
    if within(b, 0, bits - 1):
        return _integer(name, a, b, function)
    fits = (b >= 0) & (b < bits)
    shifted = emit(name, a, select(fits, b, bits - 1))
    return shifted if name == "arith.shrsi" else select(fits, shifted, 0)


def left_shift(a: Number, b: Number) -> Number:
    return _shift("arith.shli", a, b, operator.lshift)


def right_shift(a: Number, b: Number) -> Number:
    return _shift("arith.shrsi" if kind(a) == "i" else "arith.shrui", a, b, operator.rshift)


def invert(a: Number) -> Number:
    return negate(a) if kind(a) == "b" else emit("arith.xori", a, ~like(a, 0))


def compare(relation: str, a: Number, b: Number) -> Number:
    if kind(a) == "c":
        if relation in ("eq", "ne"):
            equal = (a.real == b.real) & (a.imag == b.imag)
            return equal if relation == "eq" else negate(equal)
        ordered = compare(relation[0] + "t", a.real, b.real) & ~is_nan(a) & ~is_nan(b)
        return ordered | (a.real == b.real) & compare(relation, a.imag, b.imag)
    if kind(a) == "f":
        return emit("arith.cmpf", a, b, dtype=BOOL, predicate=_FLOAT[relation])
    if kind(a) == "u" and kind(b) == "i":
        return compare(MIRRORED[relation], b, a)
    if kind(a) == "i" and kind(b) == "u":
        below = relation in ("lt", "le", "ne")
        return select(a < 0, BOOL.type(below), compare(relation, cast(a, dtype_of(b)), b))
    known = _decided(relation, a, b)
    if known is not None:
        return BOOL.type(known)
    predicates = _SIGNED if kind(a) == "i" else _UNSIGNED
    result = emit("arith.cmpi", a, b, dtype=BOOL, predicate=predicates[relation])
    # Facts from an inner block would not hold everywhere that a shared node is used.
    if result.node.implies is None:
        result.node.implies = _facts(OPPOSITE[relation], a, b), _facts(relation, a, b)
    return result


def _decided(relation: str, a: Number, b: Number) -> bool | None:
    (low_a, high_a), (low_b, high_b) = bounds(a), bounds(b)
    low, high = (0, 0) if same(a, b) else (low_a - high_b, high_a - low_b)
    differences = {low, high, min(max(0, low), high)}
    outcomes = {bool(getattr(operator, relation)(difference, 0)) for difference in differences}
    return outcomes.pop() if len(outcomes) == 1 else None


def _facts(relation: str, a: Number, b: Number) -> Facts:
    facts: Facts = []
    for value, other, towards in ((a, b, relation), (b, a, MIRRORED[relation])):
        if isinstance(value, Scalar):
            (least, greatest), (low, high) = full_range(value.dtype), bounds(other)
            own_low, own_high = bounds(value)
            limits = {
                "eq": (low, high),
                "ne": (own_low + (low == high == own_low), own_high - (low == high == own_high)),
                "lt": (least, high - 1),
                "le": (least, high),
                "gt": (low + 1, greatest),
                "ge": (low, greatest),
            }
            facts.append((value.node, *limits[towards]))
    return facts


def is_nan(a: Number) -> Number:
    return a != a if kind(a) in "fc" else BOOL.type(False)


def extreme(relation: str, a: Number, b: Number, keep_nan: bool = True) -> Number:
    """The maximum for "ge", and the minimum for "le"."""
    return select(compare(relation, a, b) | is_nan(a if keep_nan else b), a, b)


def absolute(a: Number) -> Number:
    if kind(a) == "c":
        return emit("complex.abs", a, dtype=dtype_of(a.real))
    if kind(a) == "f":
        return emit("math.absf", a)
    if bounds(a)[0] >= 0:
        return a
    return assume(select(a < 0, -a, a), 0, max(map(abs, bounds(a))))


def conjugate(a: Number) -> Number:
    if is_imaginary(a):
        return make_complex(a.real, -a.imag, imaginary=True)
    return emit("complex.conj", a) if kind(a) == "c" else a
