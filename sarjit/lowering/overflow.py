"""Python's integers would grow where a kernel's wrap, so a kernel raises instead.

A check on each index and counter would cost a loop its lanes and threads. Nearly all of them are
dropped again once the whole graph shows how large each integer can become.
"""

import dataclasses
import operator

from sarjit.ast_frontend.graph import Block, Node, Op, Tensor
from sarjit.ast_frontend.scalars import (
    FLOAT64,
    INT64,
    MAX_COUNT,
    Number,
    Scalar,
    assume,
    bounds,
    cast,
    check,
    full_range,
    negate,
    node_of,
    within,
)
from sarjit.ast_frontend.stage import Stage, call, stage

LEAST, GREATEST = full_range(INT64)
# An integer input below this is guarded to stay so, if that saves a check in a loop. The product of
# two still fits. A larger one compiles the kernel once more, with its checks.
SMALL = 1 << 31
# How far back a value is followed. Giving up only keeps a check.
DEEPEST = 64
# Rounding the factors and their product can take 3072 from one that does not fit.
LARGEST_ESTIMATE = 2.0**63 - 4096

_MESSAGE = "an integer does not fit in 64 bits"
_LOOPS = ("scf.for", "scf.while")
_SUMS = ("arith.addi", "arith.subi")
_CHOICES = ("arith.select", "arith.minsi", "arith.maxsi")
_SHRINKING = ("arith.divsi", "arith.floordivsi", "arith.remsi", "arith.shrsi")


def check_overflow(name: str, a: Number, b: Number) -> None:
    """For the operator of this name. One that takes a single operand has it as both."""
    if name == "lshift" and not isinstance(b, Scalar) and 0 <= b < 63:
        name, b = "mul", 1 << int(b)
    if name in ("add", "sub"):
        fits = _sum_fits(name, cast(a, INT64), cast(b, INT64))
    elif name in ("mul", "pow", "lshift"):
        fits = _product_fits(name, a, b)
    elif name in ("neg", "abs", "floordiv") and not within(a, -GREATEST, GREATEST):
        fits = (a != LEAST) | (name == "floordiv" and b != -1)
        name, b = "mul", 1
    else:
        return
    if isinstance(fits, Scalar) and name in ("add", "sub", "mul"):
        stage().overflows[fits.node] = name, node_of(cast(a, INT64)), node_of(cast(b, INT64))
        # A bound on an operand would prove this very check needless, so only the result gets one.
        fits.node.implies = [], []
    check(fits, OverflowError, _MESSAGE)
    if name == "mul" and isinstance(fits, Scalar) and not stage().in_element:
        for factor in (int(each) for each in (a, b) if not isinstance(each, Scalar) and each > 1):
            product = cast(a, INT64) * cast(b, INT64)
            assume(product, -(-LEAST // factor * factor), GREATEST // factor * factor)


def check_total(total: Number, estimate: Number) -> None:
    """A sum that has wrapped is far from the same sum in floating point."""
    check(abs(estimate - total) < 2.0**62, OverflowError, _MESSAGE)


def count_steps(low: Number, high: Number, stride: Number) -> Number:
    """How many of `low`, `low + stride` and so on lie below `high`, for a positive stride."""
    if isinstance(distance := high - low, Scalar):
        check_overflow("sub", high, low)
    return (call("builtins.max", distance, 0) - 1) // stride + 1


def _sum_fits(name: str, a: Number, b: Number) -> Number:
    combine = getattr(operator, name)
    if all(LEAST <= combine(x, y) <= GREATEST for x in bounds(a) for y in bounds(b)):
        return True
    result = combine(a, b)
    return (a ^ result) & (b ^ result if name == "add" else a ^ b) >= 0


def _product_fits(name: str, a: Number, b: Number) -> Number:
    left, right = (max(map(abs, bounds(value))) for value in (a, b))
    if left <= 1 and name == "pow":
        return True
    if (name == "mul" or right < 64) and getattr(operator, name)(left, right) <= GREATEST:
        return True
    if name == "mul" and not (isinstance(a, Scalar) and isinstance(b, Scalar)):
        value, factor = (a, int(b)) if isinstance(a, Scalar) else (b, int(a))
        if factor > 0:
            return (value >= -(-LEAST // factor)) & (value <= GREATEST // factor)
    x, y = cast(a, FLOAT64), cast(b, FLOAT64)
    estimate = x * y if name == "mul" else x**y if name == "pow" else x * call("numpy.exp2", y)
    return negate(abs(estimate) >= LARGEST_ESTIMATE)


def drop_needless_checks(current: Stage) -> None:
    if not current.overflows:
        return
    reaches = _Reaches(current)
    for block in reaches.around:
        block.ops = [op for op in block.ops if not _is_needless(op, block, reaches, current)]


def _is_int64(node: Node) -> bool:
    return not isinstance(node.type, Tensor) and node.type == INT64


def _is_needless(op: Op, block: Block, reaches: "_Reaches", current: Stage) -> bool:
    if op.name != "sar.check" or op.operands[0] not in current.overflows:
        return False
    name, a, b = current.overflows[op.operands[0]]
    reach = reaches.of(a) * reaches.of(b) if name == "mul" else reaches.of(a) + reaches.of(b)
    if reach.most > GREATEST or (reach.inputs and not reaches.around[block]):
        return False
    for parameter in current.parameters:
        if parameter.node in reach.inputs:
            current.host.require(f"-{SMALL} < {{}} < {SMALL}", parameter.host)
            parameter.is_small = True
    return True


@dataclasses.dataclass(frozen=True)
class _Reach:
    """The greatest magnitude of an integer, provided that some inputs are small."""

    most: int
    inputs: frozenset[Node] = frozenset()

    def __add__(self, other: "_Reach") -> "_Reach":
        return _Reach(self.most + other.most, self.inputs | other.inputs)

    def __mul__(self, other: "_Reach") -> "_Reach":
        return _Reach(self.most * other.most, self.inputs | other.inputs)

    def __or__(self, other: "_Reach") -> "_Reach":
        return _Reach(max(self.most, other.most), self.inputs | other.inputs)

    def capped(self, most: int) -> "_Reach":
        return self if self.most < most else _Reach(most)


class _Reaches:
    def __init__(self, current: Stage) -> None:
        self.homes: dict[Node, Block] = {}
        self.around: dict[Block, tuple[Op, ...]] = {}  # the ops that repeat it
        self._sources: dict[Node, list[Node]] = {}  # what a choice or a carried value can be
        self._carried: set[Node] = set()  # values that a loop carries, and their sums and choices
        self._found = {
            parameter.node: _Reach(SMALL, frozenset([parameter.node]))
            for parameter in current.parameters
            if _is_int64(parameter.node) and abs(current.host.example(parameter.host)) < SMALL
        }
        self._survey(current.graph.body, ())

    def of(self, node: Node, depth: int = 0) -> _Reach:
        if node not in self._found:
            known = self._found[node] = _Reach(self._known(node))
            if known.most > SMALL and _is_int64(node) and depth < DEEPEST:
                self._found[node] = self._derived(node, depth + 1).capped(known.most)
        return self._found[node]

    def _known(self, node: Node) -> int:
        fact = self.homes[node].known.get(("bounds", node)) if node in self.homes else None
        return max(map(abs, fact or node.bounds or full_range(node.type)))

    def _derived(self, node: Node, depth: int) -> _Reach:
        if node in self._sources:
            return self._accumulated(node, depth)
        if node.op and node.op.name in (*_SUMS, "arith.muli", *_SHRINKING):
            a, b = (self.of(operand, depth) for operand in node.op.operands)
            return a + b if node.op.name in _SUMS else a if node.op.name in _SHRINKING else a * b
        return _Reach(-LEAST)

    def _accumulated(self, node: Node, depth: int) -> _Reach:
        """The most that it starts from, plus each step as often as that step can be taken."""
        start = growth = _Reach(0)
        pending, seen = list(self._sources[node]), {node}
        while pending:
            if (each := pending.pop()) in seen:
                continue
            seen.add(each)
            if each not in self._carried:
                start |= self.of(each, depth)
            elif each in self._sources:
                pending += self._sources[each]
            elif each.op:
                total, step = sorted(each.op.operands, key=lambda n: n not in self._carried)
                growth += self.of(step, depth) * self._runs(self.homes[each], depth)
                pending.append(total)
        return start + growth

    def _runs(self, block: Block, depth: int) -> _Reach:
        runs = _Reach(1)
        for op in self.around[block]:
            if op.name in _LOOPS:
                runs *= self.of(op.operands[1], depth) if op.name == "scf.for" else _Reach(-LEAST)
        return runs.capped(MAX_COUNT)

    def _survey(self, block: Block, around: tuple[Op, ...]) -> None:
        self.around[block] = around
        for op in block.ops:
            self.homes |= dict.fromkeys(op.results, block)
            for region in op.regions:
                self.homes |= dict.fromkeys(region.arguments, region)
            self._note_sources(op)
            for region in op.regions:
                self._survey(region, around if op.name == "scf.if" else (*around, op))
            if op.name in (*_SUMS, *_CHOICES, "scf.if"):
                for result in op.results:
                    if not self._carried.isdisjoint(self._sources.get(result, op.operands)):
                        self._carried.add(result)

    def _note_sources(self, op: Op) -> None:
        if op.name in _CHOICES:
            self._sources[op.results[0]] = list(op.operands[-2:])
        elif op.name == "scf.if":
            for k, result in enumerate(op.results):
                self._sources[result] = [side.ops[-1].operands[k] for side in op.regions]
        elif op.name in _LOOPS:
            # Every list of carried values ends with them, in the same order.
            for k in range(-len(op.results), 0):
                for node in op.results[k], *(region.arguments[k] for region in op.regions):
                    self._sources[node] = [op.operands[k], op.regions[-1].ops[-1].operands[k]]
                    if _is_int64(node) and self._known(node) > MAX_COUNT:
                        self._carried.add(node)
            if op.name == "scf.for":
                self._sources[op.regions[0].arguments[0]] = [op.operands[1]]
