"""A method that works on long arrays is compiled as a kernel, and called for each item."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import Op
from sarjit.backends.cpu.stream.plan import WIDEST_IN_LANES
from sarjit.lowering.stream.firing import Channel
from sarjit.lowering.stream.interpret import Interpreted

# A call that makes arrays of more elements in all would be slow to compile as scalars, and has
# enough work to be worth a kernel's launch.
MOST_ELEMENTS = 100_000

_REORDERED = ("sar.reduce", "sar.scan", "scf.for", "math.fma", "sar.phasor")


def suits_kernel(call: Interpreted, source: Channel) -> bool:
    ops = [op for top in call.body.ops for op in top.walk()]
    maps = [op for op in ops if op.name == "sar.map"]
    elements = sum(math.prod(size or 1 for size in op.results[0].type.shape) for op in maps)
    if elements <= MOST_ELEMENTS and math.prod(source.shape) <= WIDEST_IN_LANES:
        return False
    if call.types_show or any(f.kind not in ("number", "array") for f in call.forms.values()):
        return False
    on_arrays = {inner for op in maps for inner in op.walk()}
    return not any(op.name == "sar.attempted" or _may_change(op, op in on_arrays) for op in ops)


def by_kernel(kernel: Any, source: Channel, output: Channel | None) -> Callable[..., Any]:
    dtype, shape = (output.dtype, output.shape) if output else (float, ())

    def run(_: Any, instance: Any, items: Any, converted: bool = False) -> Any:
        form = type(items) is np.ndarray and items.ndim and (items.dtype, items.shape[1:])
        if form != (source.dtype, source.shape):
            return None
        results, count = np.empty((len(items), *shape), dtype), 0
        for item in items:
            # The state may keep the item, and the caller may reuse the stream.
            if (result := kernel(instance, item.copy())) is not None:
                results[count], count = result, count + 1
        return results[:count]

    return run


def _may_change(op: Op, is_on_arrays: bool) -> bool:
    """Whether a kernel could round otherwise than Python. NumPy fuses complex arrays' products."""
    if all(getattr(node.type, "dtype", node.type).kind in "biu" for node in op.results):
        return False
    adds_element = any(node.op and node.op.name == "sar.load" for node in op.operands)
    is_sum = op.name in ("arith.addf", "complex.add") and adds_element
    return op.name in _REORDERED or (not is_on_arrays and (is_sum or op.name == "complex.mul"))
