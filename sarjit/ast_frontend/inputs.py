"""Turns what the host program reads into values of the kernel, each behind a guard."""

import dataclasses
import enum
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.adoption import adopted
from sarjit.ast_frontend.arrays import Array, Base
from sarjit.ast_frontend.bits import unsigned
from sarjit.ast_frontend.errors import CompileError, NotStatic
from sarjit.ast_frontend.graph import DType, Node, Tensor
from sarjit.ast_frontend.host import HostValue, is_plain, literal
from sarjit.ast_frontend.library import name_of
from sarjit.ast_frontend.objects import Deferred, Extension, HostObject, Member
from sarjit.ast_frontend.scalars import (
    FLOAT64,
    INT64,
    Scalar,
    cast,
    dtype_of,
    is_number,
    is_weak,
    make_complex,
    real_dtype,
    supported,
)
from sarjit.ast_frontend.shapes import Walk, along, may_repeat, order_of_strides
from sarjit.ast_frontend.stage import Parameter, call, stage

# A longer tuple or list of numbers is passed as one array, not as a parameter for each item.
LONGEST_UNPACKED = 64


@dataclasses.dataclass(frozen=True)
class Input:
    host: HostValue  # the caller's array
    buffer: HostValue  # an array that starts at the first element of the base
    array: Array
    is_copy: bool = False  # the buffer is an aligned copy in native byte order


def admit(host: HostValue) -> Any:
    """The kernel's value for a host expression."""
    current = stage()
    if host.key not in current.admitted:
        current.admitted[host.key] = _classify(host, current.host.example(host))
    return current.admitted[host.key]


class Bytes(Extension):
    """`bytes` that the kernel makes. A part of the caller's can also serve as a constant."""

    def __init__(self, data: Array, host: HostValue | None = None) -> None:
        super().__init__()
        self._data, self._host = dataclasses.replace(data, readonly=True), host
        self.exported = Deferred("{}.tobytes()", (data,))

    def sliced(self, key: slice, ends: HostValue | None) -> "Bytes":
        return Bytes(self._data[key], self._host and ends and HostValue("{}[{}]", self._host, ends))

    def __bool__(self) -> bool:
        return bool(self._data.size != 0)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(bytes, name):
            raise AttributeError(name)
        if self._host is None:
            remedy = "Read numbers from them with struct.unpack, int.from_bytes or np.frombuffer."
            raise NotStatic(f"bytes that depend on data have no {name!r} in a kernel", remedy)
        return call("builtins.getattr", admit(self._host), name)


def constant_bytes(value: Any) -> Any:
    """A part of the caller's `bytes` as a constant, if it is short. Any other value stays."""
    return admit(value._host) if isinstance(value, Bytes) and value._host else value


def bytes_in(value: Any) -> Array | None:
    """The contents of `bytes` that are data, and not a constant."""
    if isinstance(value, Bytes):
        return value._data
    if not (isinstance(value, HostObject) and type(value.example) is bytes):
        return None
    array: Array = admit(HostValue("np.frombuffer({}, np.uint8)", value.host))
    return array


def admit_default(host: HostValue) -> Any:
    """An integer default is part of the code, so that `taps=8` can unroll a loop."""
    program = stage().host
    return program.specialise(host) if type(program.example(host)) in (int, bool) else admit(host)


def _classify(host: HostValue, example: Any) -> Any:
    current = stage()
    program = current.host
    if type(example) is tuple and len(example) <= LONGEST_UNPACKED:
        program.require(f"type({{0}}) is tuple and len({{0}}) == {len(example)}", host)
        return tuple(admit(host.item(k)) for k in range(len(example)))
    if type(example) is bytes and len(example) > LONGEST_UNPACKED:
        program.require("type({}) is bytes", host)
        return HostObject(host)
    if is_plain(example) and type(example) is not tuple:
        too_wide = type(example) is int and not -(1 << 63) <= example < 1 << 63
        fixed = not host.varies or too_wide or host.key in current.lessons.pinned
        return program.specialise(host) if fixed or not is_number(example) else _scalar(host)
    if isinstance(example, np.str_):
        return program.specialise(HostValue("str({})", host))
    if isinstance(example, np.ndarray) and example.dtype.names is None:
        return _array(host, example)
    if name := name_of(example):
        program.require("{} is {}", host, library_value(name))
        return example
    program.require("type({}).__name__ == {}", host, HostValue(literal(type(example).__name__)))
    if isinstance(example, enum.Enum) and not isinstance(example, enum.Flag):
        return _member(host, example)
    return adopted(host, admit) or HostObject(host)


def _member(host: HostValue, example: enum.Enum) -> Member:
    """One value for each member, by whatever names the kernel reaches it."""
    program = stage().host
    known: dict[str, Member] = stage().members.setdefault(type(example), {})
    if first := next(iter(known.values()), None):
        program.require("type({}) is type({})", host, first.host)
    if is_plain(example.value) and example == example.value:
        program.specialise(host.attribute("_value_"))
    return known.setdefault(program.specialise(host.attribute("_name_")), Member(host))


def library_value(name: str) -> HostValue:
    return HostValue(f"resolve({name!a})")


def _parameter(type: DType | Tensor, host: HostValue, strides: Any = None) -> Node:
    node = Node(type)
    node.birth = 0
    stage().parameters.append(Parameter(node, host, strides))
    return node


def _scalar(host: HostValue) -> Scalar:
    current = stage()
    example = current.host.example(host)
    dtype, weak = supported(dtype_of(example)), is_weak(example)
    kind = type(example).__name__ if weak else f"np.{type(example).__name__}"
    limits = f" and {-(1 << 63)} <= {{0}} < {1 << 63}" if type(example) is int else ""
    current.host.require(f"type({{0}}) is {kind}{limits}", host)

    def passed(wire: DType, template: str) -> Scalar:
        as_it_is = type(example) in (int, float)
        return Scalar(_parameter(wire, host if as_it_is else HostValue(template, host)))

    with current.graph.inside(current.graph.constants):
        if dtype.kind == "c":
            value = make_complex(*(passed(FLOAT64, f"float({{}}.{p})") for p in ("real", "imag")))
        elif dtype.kind == "f":
            value = passed(FLOAT64, "float({})")
        else:
            value = passed(INT64, "int({}.astype(np.int64))" if dtype.kind == "u" else "int({})")
        node = cast(value, dtype).node
    node.birth, node.host = 0, host
    return Scalar(node, weak, host)


def _array(host: HostValue, example: Any) -> Array:
    current = stage()
    if type(example) not in (np.ndarray, np.memmap):
        raise CompileError(
            f"{type(example).__name__} is not supported, since its arithmetic is not ndarray's",
            "Pass np.asarray of it.",
        )
    dtype = supported(example.dtype)
    _guard_layout(host, example)
    group = next((g for g in current.lessons.overlaps if host.key in [m.key for m in g]), [])
    members = map(current.host.example, group)
    layouts = {(each.ctypes.data, each.shape, each.strides, each.dtype) for each in members}
    repeats = may_repeat(example.shape, example.strides)
    if len(layouts) > 1 or (group and repeats):
        is_copy, (buffer, array) = False, _overlapping(host, group)
        array.base.has_repeats |= repeats
    else:
        first = group[0] if group else host
        is_copy = not (example.flags.aligned and example.dtype.isnative)
        is_copy |= any(stride % dtype.itemsize for stride in example.strides)
        buffer = HostValue("native({})", first) if is_copy else first
        if host.key != first.key:
            current.host.require("{}.ctypes.data == {}.ctypes.data", host, first)
        twin = _sharing(buffer) if group else None
        array = _laid_out(buffer, dtype) if twin is None else dataclasses.replace(twin)
    array.readonly = not example.flags.writeable
    array.birth = 0
    array.base.is_swapped |= not example.dtype.isnative
    if array.readonly:
        current.host.require("not {}.flags.writeable", host)
    current.inputs.append(Input(host, buffer, array, is_copy))
    return array


def _guard_layout(host: HostValue, example: Any) -> None:
    kind = "ndarray" if type(example) is np.ndarray else "np.memmap"
    aligned = "" if example.flags.aligned else "not "
    stage().host.require(
        f"type({{0}}) is {kind} and {{0}}.shape == {example.shape} and {{0}}.dtype == {{1}} "
        f"and {{0}}.strides == {example.strides} and {aligned}{{0}}.flags.aligned",
        host,
        HostValue(literal(example.dtype)),
    )


def _base(buffer: HostValue, dtype: DType, shape: Any, strides: Any = None) -> Base:
    base = Base(_parameter(Tensor(dtype, shape), buffer, strides), shape, strides)
    base.birth, base.is_input = 0, True
    return base


def _laid_out(buffer: HostValue, dtype: DType) -> Array:
    """The base takes the axes in their order in memory, so an F-ordered array is a transpose."""
    example = stage().host.example(buffer)
    strides = [stride // dtype.itemsize for stride in example.strides]
    order = order_of_strides(example.shape, [strides])
    stored = example.transpose(order)
    steps = None if stored.flags.c_contiguous else tuple(strides[axis] for axis in order)
    return Array(_base(buffer, dtype, stored.shape, steps), example.shape, tuple(map(along, order)))


def _sharing(buffer: HostValue) -> Array | None:
    return next((each.array for each in stage().inputs if each.buffer.key == buffer.key), None)


def _overlapping(host: HostValue, group: list[HostValue]) -> tuple[HostValue, Array]:
    """One of several arrays that share memory, as a view of a base that spans them all."""
    program = stage().host
    example, unit = program.example(host), _unit([program.example(member) for member in group])
    span = HostValue(f"span({unit.str!r}" + ", {}" * len(group) + ")", *group)
    size = len(whole := program.example(span))
    start = example.ctypes.data - whole.ctypes.data
    layout = f"len({{1}}) == {size} and {{0}}.ctypes.data - {{1}}.ctypes.data == {start}"
    program.require(f"{layout} and {{1}}.flags.aligned", host, span)
    base = _base(span, unit, (size,)) if (shared := _sharing(span)) is None else shared.base
    dtype, shape = supported(example.dtype), example.shape
    offset, *steps = (each // unit.itemsize for each in (start, *example.strides))
    if dtype == unit:
        return span, Array(base, shape, (Walk(offset, tuple(enumerate(steps))),))
    # Two more axes go over the parts of a complex number, and over the units of each part.
    real = real_dtype(dtype) if unit.itemsize < dtype.itemsize else dtype
    count = real.itemsize // unit.itemsize
    first, step = (offset, 1) if example.dtype.isnative else (offset + count - 1, -1)
    walk = Walk(first, tuple(enumerate([*steps, count, step])))
    units = Array(base, (*shape, dtype.itemsize // real.itemsize, count), (walk,))
    return span, _packed(_packed(units, real), dtype)


def _packed(pieces: Array, dtype: DType) -> Array:
    """The pieces along the last axis as one number."""
    whole = pieces if pieces.dtype == dtype else pieces.retyped(dtype)
    return whole.view(whole.shape[:-1], [*map(along, range(whole.ndim - 1)), Walk()])


def _unit(arrays: list[Any]) -> DType:
    """The widest dtype of which the elements of all these arrays are made."""
    places = [(a.ctypes.data - arrays[0].ctypes.data, *a.strides) for a in arrays]
    sizes = [a.itemsize if a.dtype.isnative and a.flags.aligned else 1 for a in arrays]
    size = math.gcd(*sizes, *(each for place in places for each in place))
    dtypes = [supported(array.dtype) for array in arrays]
    fitting = (dtype for dtype in [*dtypes, *map(real_dtype, dtypes)] if dtype.itemsize == size)
    return next((dtype for dtype in fitting if dtype.kind != "b"), None) or unsigned(size)
