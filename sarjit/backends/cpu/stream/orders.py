"""Orders for the values of a loop in lanes. LLVM mostly keeps them, so they decide what spills."""

import collections
import itertools
from collections.abc import Callable, Container, Sequence

from sarjit.lowering.stream.firing import Value, in_order

Needs = Callable[[Value], Sequence[Value]]


def abreast(roots: Sequence[Value], needs: Needs) -> list[Value]:
    """Each as late as it can be. Sums that share their terms then advance together."""
    values = in_order(roots, needs)
    depths = dict.fromkeys(values, 0)
    for value in values[::-1]:
        for operand in needs(value):
            depths[operand] = max(depths[operand], depths[value] + 1)
    return sorted(values, key=lambda value: -depths[value])


def staggered(roots: Sequence[Value], needs: Needs, invariant: Container[object]) -> list[Value]:
    """One root leads, and the others use each of its samples at once, so that none has to wait.

    That only works if the leader is the first to need them, so the roots are tried from each end.
    """
    varying = _without(needs, invariant)
    orders = (_eager(in_order(each, varying), varying) for each in (roots, roots[::-1]))
    return in_order(min(orders, key=lambda order: _most_live(order, varying)), needs)


def gains_from_stagger(roots: Sequence[Value], invariant: Container[object]) -> bool:
    """Whether so few values are then live at once that each could have twice the vectors."""
    varying = _without(lambda value: value.operands, invariant)
    orders = staggered(roots, varying, ()), abreast(roots, varying)
    with_stagger, without = (_most_live(order, varying) for order in orders)
    return 2 * with_stagger <= without


def _without(needs: Needs, invariant: Container[object]) -> Needs:
    return lambda value: [operand for operand in needs(value) if operand not in invariant]


def _eager(values: list[Value], needs: Needs) -> list[Value]:
    """Those that need nothing keep their order, and the rest come as early as they can."""
    ready = {value: k for k, value in enumerate(values)}
    for value in filter(needs, values):
        ready[value] = max(ready[operand] for operand in needs(value))
    return sorted(values, key=ready.__getitem__)


def _most_live(order: list[Value], needs: Needs) -> int:
    last_use = {operand: value for value in order for operand in needs(value)}
    freed = collections.Counter(last_use.values())
    return max(itertools.accumulate(1 - freed[value] for value in order), default=0)
