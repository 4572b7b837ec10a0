"""Tells a small window that moves with a loop from a large slice that does."""

import collections
import math
from collections.abc import Sequence

from sarjit.ast_frontend.graph import Node, Tensor
from sarjit.ast_frontend.scalars import node_of
from sarjit.lowering.api import Array, Int, Scalar, bounds, stage
from sarjit.lowering.arithmetic import Terms

# A window with a side this long, or with this many elements, repays a sweep of its own.
LONG_WINDOW, LARGE_WINDOW = 1024, 16384
# One that data places does so sooner, since lanes cannot share the loads of its neighbours.
LARGE_CHIP = 128
# Wider bounds on a loop's counter are only those of its type.
LONGEST_KNOWN_LOOP = 2**31


def is_clipped_window(a: Array) -> bool:
    """Whether the shape changes in a loop and stays small, as that of `x[max(i - 2, 0) : i + 3]`.

    Making a tensor of such an array would cost more than the arithmetic.
    """
    counts = [count.node for count in a.shape if isinstance(count, Scalar)]
    if not counts or not stage().loop_depth:
        return False
    sides = [_typical(count) for count in a.shape]
    if _comes_from_data(counts):
        return math.prod(LARGE_CHIP if side is None else side for side in sides) < LARGE_CHIP
    known = [side or 1 for side in sides]
    return max(known) < LONG_WINDOW and math.prod(known) < LARGE_WINDOW


def _comes_from_data(nodes: list[Node]) -> bool:
    pending, seen = [*nodes], set(nodes)
    while pending:
        op = pending.pop().op
        found = {node for inner in (op.walk() if op else ()) for node in inner.operands} - seen
        if any(isinstance(node.type, Tensor) for node in found):
            return True
        seen |= found
        pending += found
    return False


def _typical(count: Int) -> int | None:
    """Half-way through the loops, or at the start of those with an unknown end."""
    total = 0
    for node, factor in _unclipped(node_of(count)).items():
        if node and node.op and factor:
            return None
        low, high = bounds(Scalar(node)) if node else (1, 1)
        total += factor * ((low + high) // 2 if high - low < LONGEST_KNOWN_LOOP else 0)
    return max(total, 0)


def _unclipped(node: Node, depth: int = 8) -> Terms:
    """What an integer is where no edge clips it, and no index counts from the end."""
    if node.constant is not None:
        return {None: int(node.constant)}
    if depth and node.terms:
        total: Terms = collections.defaultdict(int)
        for term, weight in node.terms.items():
            for part, factor in (_unclipped(term, depth - 1) if term else {None: 1}).items():
                total[part] += weight * factor
        return total
    if depth and (choices := _choices(node)):
        chosen, other = choices
        wraps = chosen.op and chosen.op.name == "arith.addi" and chosen.op.operands[0] is other
        return _unclipped(other if wraps or chosen.constant is not None else chosen, depth - 1)
    return {node: 1}


def _choices(node: Node) -> Sequence[Node]:
    if node.op and node.op.name == "scf.if":
        return [side.ops[-1].operands[node.op.results.index(node)] for side in node.op.regions]
    return node.op.operands[1:] if node.op and node.op.name == "arith.select" else ()
