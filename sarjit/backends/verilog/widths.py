"""How many bits each value needs: those that its bounds leave open, and that something reads."""

from collections.abc import Sized

from sarjit.ast_frontend.graph import Bounds
from sarjit.ast_frontend.scalars import full_range
from sarjit.lowering.stream.firing import Firing, Memory, Value
from sarjit.lowering.stream.ranges import CASTS

RIGHT_SHIFTS = ("arith.shrsi", "arith.shrui")
# The low bits of these depend on only the low bits of their operands.
MODULAR = ("arith.addi", "arith.subi", "arith.muli", "arith.andi", "arith.ori", "arith.xori")
EVERY_BIT = 64
# Up to this many words, a memory or table is better made of look-up tables than of a block RAM.
SHALLOW_WORDS = 256

Widths = dict[Value | Memory, int]


def bounds(holder: Value | Memory) -> Bounds:
    if isinstance(holder, Memory):
        if not holder.stores:
            return int(holder.initial.min()), int(holder.initial.max())
        return holder.bounds or full_range(holder.initial.dtype)
    if holder.constant is not None:
        return int(holder.constant), int(holder.constant)
    return holder.bounds or full_range(holder.dtype)


def fixed(value: Value) -> int | None:
    """The one number that the value can be, if there is only one."""
    low, high = bounds(value)
    return low if low == high else None


def is_signed(*holders: Value | Memory) -> bool:
    return any(bounds(holder)[0] < 0 for holder in holders)


def full_width(*holders: Value | Memory) -> int:
    """The bits that hold any of these exactly, in two's complement if one can be negative."""
    ends = [end for holder in holders for end in bounds(holder)]
    return max(1, max(max(end, ~end).bit_length() for end in ends) + is_signed(*holders))


def index_width(count: int) -> int:
    return max(1, (count - 1).bit_length())


def is_deep(words: Sized) -> bool:
    """Whether these are for a block RAM, which must have its address straight from a register."""
    return len(words) > SHALLOW_WORDS


def needs(holder: Value | Memory, width: int) -> list[tuple[Value | Memory, int]]:
    """What the low `width` bits are made from, in this firing or the last, and how much of each."""
    if isinstance(holder, Memory):
        address = index_width(len(holder.initial))
        uses = (((s.enable, 1), (s.index, address), (s.value, width)) for s in holder.stores)
        return [pair for pairs in uses for pair in pairs]
    name, operands = holder.name, holder.operands
    if fixed(holder) is not None:
        return []
    if name == "sar.state":
        return [(holder.detail.next, width)]
    if name == "sar.load":
        return [(operands[0], index_width(len(holder.detail.initial))), (holder.detail, width)]
    if name in MODULAR or name in CASTS:
        return [(operand, width) for operand in operands]
    if name in ("arith.select", "sar.mux"):
        choices = operands[1:]
        return [(operands[0], index_width(len(choices))), *((each, width) for each in choices)]
    if name == "arith.shli":
        return [(operands[0], max(1, width - bounds(operands[1])[0])), (operands[1], EVERY_BIT)]
    if name in RIGHT_SHIFTS and (amount := fixed(operands[1])) is not None:
        return [(operands[0], width + amount), (operands[1], EVERY_BIT)]
    return [(operand, EVERY_BIT) for operand in operands]


def handshake(firing: Firing) -> list[Value]:
    """The values that decide whether this firing and the next can take place."""
    return [*(read.enable for read in firing.reads), firing.ends]


def results(firing: Firing) -> list[Value]:
    return [value for write in firing.writes for value in (write.enable, *write.values)]


def infer_widths(firing: Firing) -> Widths:
    """The width of everything that can be observed at a port. The rest is left out."""
    widths: Widths = {}
    pending: list[tuple[Value | Memory, int]]
    pending = [(value, EVERY_BIT) for value in handshake(firing) + results(firing)]
    while pending:
        holder, wanted = pending.pop()
        width = min(wanted, full_width(holder))
        if width > widths.get(holder, 0):
            widths[holder] = width
            pending += needs(holder, width)
    return widths
