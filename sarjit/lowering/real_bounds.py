"""How large a float can be, so that an index made from it needs no check and few bits.

Rounding keeps order, so the ends of a result are what the same op gives for the operands' ends.
"""

import itertools
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import Node
from sarjit.ast_frontend.scalars import Scalar, bounds

Interval = tuple[float, float]

ANYTHING = -math.inf, math.inf
# How far back a value is followed. Giving up only keeps a check.
DEEPEST = 8

_RISING: dict[str, Any] = {
    "math.floor": np.floor,
    "math.ceil": np.ceil,
    "math.roundeven": np.rint,
    "arith.extf": np.float64,
    "arith.truncf": np.float32,
}
_BINARY: dict[str, Any] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
}
# Predicates of arith.cmpf.
_ABOVE, _BELOW, _UNEQUAL = (2, 3), (4, 5), 13


def real_bounds(node: Node, depth: int = DEEPEST) -> Interval:
    """The least and the greatest that a float can be, unless it is NaN."""
    if node.constant is not None:
        return ANYTHING if np.isnan(node.constant) else (float(node.constant),) * 2
    if not (depth and (op := node.op)):
        return ANYTHING
    if op.name in ("complex.abs", "math.exp", "math.sqrt"):
        return 0.0, math.inf
    if op.name in ("arith.sitofp", "arith.uitofp"):
        low, high = np.array(bounds(Scalar(op.operands[0])), op.operands[0].type).astype(node.type)
        return float(low), float(high)
    if op.name in ("arith.select", "scf.if"):
        condition, *sides = op.operands
        sides += [block.ops[-1].operands[op.results.index(node)] for block in op.regions]
        ends = [_where(condition, k == 0, side, depth - 1) for k, side in enumerate(sides)]
        return min(low for low, _ in ends), max(high for _, high in ends)
    if op.name not in (*_RISING, *_BINARY, "math.absf"):
        return ANYTHING
    inputs = [np.array(real_bounds(each, depth - 1), each.type) for each in op.operands]
    if op.name == "math.absf":
        return float(max(inputs[0][0], -inputs[0][1], 0)), float(abs(inputs[0]).max())
    if op.name == "arith.divf" and inputs[1][0] <= 0 <= inputs[1][1]:
        return ANYTHING
    with np.errstate(all="ignore"):
        function = _RISING.get(op.name) or _BINARY[op.name]
        corners = [float(function(*corner)) for corner in itertools.product(*inputs)]
    if op.name == "arith.mulf":
        # Beside zero times infinity lie zero and what the other corners give.
        corners = [0.0 if math.isnan(corner) else corner for corner in corners]
        if op.operands[0] is op.operands[1]:
            return 0.0, max(corners)
    return ANYTHING if any(map(math.isnan, corners)) else (min(corners), max(corners))


def _where(condition: Node, truth: bool, node: Node, depth: int) -> Interval:
    """The bounds of `node` where a condition, which may compare it with a constant, is `truth`."""
    low, high = real_bounds(node, depth)
    test = condition.op
    if test and test.name == "arith.ori" and _tests_for_nan(test.operands[1], node):
        test = test.operands[0].op
    if not test or test.name != "arith.cmpf" or node not in test.operands:
        return low, high
    is_left, predicate = test.operands[0] is node, test.attributes["predicate"]
    limit = test.operands[is_left].constant
    if limit is None or np.isnan(limit) or predicate not in _ABOVE + _BELOW:
        return low, high
    clamped = min(max(float(limit), low), high)
    return (clamped, high) if ((predicate in _ABOVE) == is_left) == truth else (low, clamped)


def _tests_for_nan(condition: Node, node: Node) -> bool:
    test = condition.op
    if not test or test.name != "arith.cmpf":
        return False
    return test.attributes["predicate"] == _UNEQUAL and all(x is node for x in test.operands)
