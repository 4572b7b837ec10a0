"""How a function's result leaves the kernel, and is put together again on the host."""

import collections
import dataclasses
import math
from typing import Any

from sarjit.ast_frontend.adoption import host_of_adopted
from sarjit.ast_frontend.arrays import Array, Base, Retyped, generate
from sarjit.ast_frontend.blends import blend, is_lossless, others_of
from sarjit.ast_frontend.export import Exporter, Slots
from sarjit.ast_frontend.graph import Node, Tensor
from sarjit.ast_frontend.host import HostValue, literal
from sarjit.ast_frontend.objects import Either
from sarjit.ast_frontend.scalars import Scalar, same, weaken
from sarjit.ast_frontend.shapes import is_static
from sarjit.ast_frontend.stage import stage
from sarjit.lowering import FOR_HARDWARE

# From this many bytes a result is worth aligning and recycling, which cost about 0.3 microseconds.
LARGE_RESULT = 1 << 16


class _Final(Exporter):
    def text(self, value: Any) -> str:
        """At the end of the call, an object that the kernel changed is the caller's again."""
        host = host_of_adopted(value)
        return stage().host.name(host) if host else super().text(value)


class _Census(_Final):
    """Finds the arrays in a value, and refuses a dtype that depends on the path taken."""

    def __init__(self) -> None:
        self.arrays: dict[int, Array] = {}

    def scalar(self, value: Scalar) -> str:
        return self._visible(value)

    def array(self, value: Array) -> str:
        self.arrays[id(value)] = value
        return self._visible(value)

    def _visible(self, value: Scalar | Array) -> str:
        if value.doubt:
            raise value.doubt
        return ""


def _is_large(tensor: Tensor) -> bool:
    return math.prod(size or 0 for size in tensor.shape) * tensor.dtype.itemsize >= LARGE_RESULT


def _is_filled_start(view: Array) -> bool:
    """Whether it is the first rows, as many as data decides, of a base that a loop has filled.

    The host can shorten that sooner than the kernel can hand over a copy.
    """
    base, op = view.base, view.base.version.op
    if FOR_HARDWARE.get() or not (op and op.name in ("scf.for", "scf.while")):
        return False
    if not is_static(base.shape) or is_static(view.shape) or base.inputs:
        return False
    longest = dataclasses.replace(view, shape=(*base.shape[:1], *view.shape[1:]))
    return longest.permutation == tuple(range(view.ndim)) and base.dtype_if_empty is None


def _is_large_and_zero(base: Base) -> bool:
    """The system's new pages are zero already, and cost nothing until they are touched."""
    filling = base.version.constant
    is_zero = filling is not None and not any(filling.tobytes())
    return is_zero and _is_large(base.type) and not FOR_HARDWARE.get()


class Results(_Final):
    def __init__(self, value: Any) -> None:
        self.tensors: list[Node] = []  # the kernel's results, named r0, r1... on the host
        self.numbers: list[str] = []  # the statements that read those which hold a scalar
        self.has_dynamic = False
        census = _Census()
        with stage().graph.inside():
            census.text(value)
        self._views = collections.Counter(array.base for array in census.arrays.values())
        self._names: dict[Base, str] = {}
        self._zeros: list[str] = []
        self.expression = self.text(value)

    def scalar(self, value: Scalar) -> str:
        if others := others_of(value):
            stage().types_show |= not is_lossless(value)
            return self.text(Either((*others, (True, blend(value, ())))))
        name = self._buffer(generate((), value.dtype, lambda _: value).base)
        number = f"n{len(self.numbers)}"
        self.numbers.append(f"{number} = {name}.item()" if value.weak else f"{number} = {name}[()]")
        return number

    def array(self, value: Array) -> str:
        current = stage()
        for source in current.inputs:
            if source.array is value:
                return current.host.name(source.host)
        base = value.base
        if base.is_input and value.has_exact_strides:
            buffer = next(source.buffer for source in current.inputs if source.array.base is base)
            return self._view(current.host.name(buffer), value)
        if value.permutation is None or base.is_input:
            if self._views[base] > 1 and value.has_exact_strides:
                return self._view(self._buffer(base), value)
            if _is_filled_start(value):
                return self._first_rows(base, value.shape[0])
            value = value.copy()
        order = value.permutation or ()
        axes = tuple(order.index(axis) for axis in range(value.ndim))
        name = self._buffer(value.base)
        if axes != tuple(range(value.ndim)):
            name = f"{name}.transpose{axes}"
        for other, flag in value.base.inputs.items():
            # On some paths this is an input, which the kernel has kept up to date.
            name = f"({self._as_input(other, value)} if {self.text(flag)} else {name})"
        if (dtype := value.base.dtype_if_empty) is not None:
            return f"({name} if len({name}) else empty(0, {literal(dtype)}))"
        return name

    def _first_rows(self, base: Base, count: Scalar) -> str:
        name, rows = self._buffer(base), self.text(weaken(count))
        return f"trimmed({name}, {rows})" if _is_large(base.type) else f"{name}[:{rows}]"

    def _as_input(self, base: Base, value: Array) -> str:
        arrays = (each.array for each in stage().inputs if each.array.base is base)
        itself = next((a for a in arrays if a.permutation == value.permutation), None)
        return self.array(dataclasses.replace(value, source=base) if itself is None else itself)

    def _buffer(self, base: Base) -> str:
        if base not in self._names:
            if _is_large_and_zero(base):
                self._names[base] = name = f"z{len(self._names)}"
                self._zeros.append(f"{name} = zeros({base.shape}, dtype={literal(base.dtype)})")
            elif is_static(base.shape):
                self._names[base] = f"r{len(self.tensors)}"
                self.tensors.append(base.version)
            else:
                key, slots = len(self._names), Slots()
                slots.send(f"dynamic.__setitem__({key}, {slots.array(Array.whole(base))})")
                self._names[base], self.has_dynamic = f"dynamic[{key}]", True
        return self._names[base]

    def _view(self, owner: str, array: Array) -> str:
        """`owner` starts at the first element of the base."""
        memory = array.memory
        if isinstance(memory, Retyped):
            owner = f"{self._view(owner, memory.array)}.view({literal(memory.dtype)})"
        place = array.locate((0,) * array.ndim) if not same(array.size, 0) else ()
        offset = sum(i * stride for i, stride in zip(place, memory.strides, strict=False))
        layout = self.text((offset * memory.dtype.itemsize, array.shape, array.byte_strides))
        text = f"view({owner}, *{layout})"
        return text if array.part is None else f"{text}.{('real', 'imag')[array.part]}"

    def allocations(self, inputs: list[str]) -> list[str]:
        """The statements that make the buffers. `out` can be one unless it overlaps `inputs`."""
        lines = list(self._zeros)
        for k, tensor in enumerate(self.tensors):
            shape, dtype = tensor.type.shape, tensor.type.dtype
            layout = f"{shape}, {stage().host.name(HostValue(literal(dtype)))}"
            fresh = f"{'allocate' if _is_large(tensor.type) else 'empty'}({layout})"
            if self.expression == f"r{k}":
                fits = f"can_hold({', '.join(['out', layout, *inputs])})"
                fresh = f"out if out is not None and {fits} else {fresh}"
            lines.append(f"r{k} = {fresh}")
        return lines
