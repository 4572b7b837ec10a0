"""What each operator and each memory costs. All of the model's hardware figures are here.

Sources, by the letter in each row:

R  Vitis HLS's own synthesis reports and operator bindings, as public repositories keep them, for
   various parts and clocks. They give the latency or the DSPs of these instances:
       fadd_32ns_32ns_32_9_full_dsp   8 cycles; 2 DSPs     fmul_32ns_32ns_32_5_max_dsp   4; 3 DSPs
       dadd_64ns_64ns_64_8_full_dsp   7 cycles; 3 DSPs     dmul_64ns_64ns_64_8_max_dsp   7; 11 DSPs
       ddiv_64ns_64ns_64_31_no_dsp    30 cycles            dsqrt_64ns_64ns_64_30_no_dsp  29 cycles
       sitodp_32ns_64_6_no_dsp        5 cycles             sin_or_cos_double_s           62; 85 DSPs
       fdiv_32ns_32ns_32_16_no_dsp    15 cycles            fsqrt_32ns_32ns_32_16_no_dsp  15 cycles
       mul_32s_32s_32_3               2 cycles; 3 DSPs
   The DSPs of dmul and of the sine are from a Zynq-7000, whose multiplier is the narrower. The
   sine also has 8 BRAM18. It ran at 100 MHz and was not pipelined, so one that takes a number in
   every cycle may cost more.
L  The latency is from such a binding, and any DSPs are our estimate:
       fexp_32ns_32ns_32_13_full_dsp  12 cycles            dexp_64ns_64ns_64_30_full_dsp 29 cycles
       fcmp_32ns_32ns_1_3_no_dsp      2 cycles             mul_64s_64s_64_5              4 cycles
       sdiv_64ns_64ns_64_68_seq       67 cycles
   Logarithms are taken to cost as much as exponentials, and rounding as a comparison.
E  An estimate of ours, by analogy with those. No report has confirmed it.

Latencies are taken to hold at 250 MHz, and to grow in proportion to a faster clock. The figures
for bursts, loops and regions are estimates too.
"""

import math
from typing import NamedTuple

from sarjit.backends.hls.options import Resources

REFERENCE_CLOCK = 250e6
# Cycles that a memory controller loses for each burst, in opening a row and turning the bus.
BURST_OVERHEAD = 4
# Cycles to enter and leave a loop, and to start a dataflow region and see it end.
LOOP_OVERHEAD, REGION_OVERHEAD = 2, 4


class Cost(NamedTuple):
    latency: float  # cycles. Logic that takes a fraction of one is chained
    dsp: int = 0
    bram36: float = 0
    source: str = "E"


OPERATORS = {
    "add f32": Cost(8, 2, source="R"),
    "multiply f32": Cost(4, 3, source="R"),
    "add f64": Cost(7, 3, source="R"),
    "multiply f64": Cost(7, 11, source="R"),
    "divide f64": Cost(30, source="R"),
    "square root f64": Cost(29, source="R"),
    "sine f64": Cost(62, 85, 4, source="R"),
    "convert": Cost(5, source="R"),
    "divide f32": Cost(15, source="R"),
    "square root f32": Cost(15, source="R"),
    "sine f32": Cost(36, 18),
    "exponential f32": Cost(12, 13, source="L"),
    "exponential f64": Cost(29, 61, source="L"),
    "other function f32": Cost(64, 36),
    "other function f64": Cost(120, 170, 8),
    "remainder": Cost(120),
    "compare or round": Cost(2, source="L"),
    "multiply i16": Cost(1, 1),
    "multiply i32": Cost(2, 3, source="R"),
    "multiply i64": Cost(4, 10, source="L"),
    "multiply by constant": Cost(1, 1),
    "divide by constant": Cost(6, 4),
    "divide integers": Cost(67, source="L"),
    "add integers": Cost(0.3),
    "logic": Cost(0.1),
    "wire": Cost(0),
    "read RAM": Cost(2),
    "write RAM": Cost(1),
    "FIFO": Cost(1),
}

_BY_PRECISION = {
    **dict.fromkeys(["addf", "subf"], "add"),
    "mulf": "multiply",
    "divf": "divide",
    "sqrt": "square root",
    **dict.fromkeys(["sin", "cos"], "sine"),
    **dict.fromkeys(["exp", "exp2", "expm1", "log", "log2", "log10", "log1p"], "exponential"),
}
_FIXED = {
    "remf": "remainder",
    **dict.fromkeys(["sitofp", "uitofp", "fptosi", "fptoui"], "convert"),
    **dict.fromkeys(["cmpf", "extf", "truncf", "maximumf", "minimumf"], "compare or round"),
    **dict.fromkeys(["floor", "ceil", "trunc", "round", "roundeven"], "compare or round"),
    **dict.fromkeys(["addi", "subi", "cmpi", "minsi", "maxsi", "minui", "maxui"], "add integers"),
    **dict.fromkeys(["select", "andi", "ori", "xori", "shli", "shrsi", "shrui"], "logic"),
    **dict.fromkeys(["absf", "copysign"], "wire"),
}


def operator_of(name: str, element: str, constant: int | None) -> str:
    """The row for an op that gives an `element`, and whose last operand may be a `constant`."""
    dialect, _, op = name.partition(".")
    if op in _BY_PRECISION:
        return f"{_BY_PRECISION[op]} {element}"
    if op in _FIXED:
        return _FIXED[op]
    if dialect == "math":
        return f"other function {element}"
    if op != "muli" and "div" not in op and "rem" not in op:
        return "wire"
    if constant is not None:
        kind = "multiply" if op == "muli" else "divide"
        return "logic" if abs(constant).bit_count() <= 1 else f"{kind} by constant"
    width = next(bits for bits in (16, 32, 64) if int(element[1:]) <= bits)
    return f"multiply i{width}" if op == "muli" else "divide integers"


def latency_of(operator: str, clock: float) -> float:
    latency = OPERATORS[operator].latency
    return latency if latency <= 1 else math.ceil(latency * max(clock / REFERENCE_CLOCK, 1))


class Memory(NamedTuple):
    bits: int
    depth: int
    copies: int = 1
    # UltraRAM cannot be initialised, and Vitis makes no FIFO of it unasked.
    may_be_uram: bool = True


# The shapes of half a BRAM36, and of a URAM, as (bits, depth).
_BRAM18_SHAPES = (36, 512), (18, 1024), (9, 2048), (4, 4096), (2, 8192), (1, 16384)
_URAM_SHAPE = 72, 4096


def blocks_for(memory: Memory, deepest_lutram: int, uram_depth: int) -> Resources:
    def count(bits: int, depth: int) -> int:
        return memory.copies * math.ceil(memory.bits / bits) * math.ceil(memory.depth / depth)

    if memory.depth <= deepest_lutram:
        return Resources(0, 0, 0)
    if memory.may_be_uram and memory.depth >= uram_depth:
        return Resources(0, count(*_URAM_SHAPE), 0)
    return Resources(min(count(*shape) for shape in _BRAM18_SHAPES) / 2, 0, 0)
