"""Turns what the host program reads into values of the kernel, each behind a guard."""

import dataclasses
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from sarjit.ast_frontend.adoption import adopted
from sarjit.ast_frontend.arrays import Array, Base, Walk, along, order_of_strides
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import DType, Node, Tensor
from sarjit.ast_frontend.host import HostValue, is_plain, literal
from sarjit.ast_frontend.library import name_of
from sarjit.ast_frontend.objects import HostObject
from sarjit.ast_frontend.scalars import (
    FLOAT64,
    INT64,
    Scalar,
    cast,
    dtype_of,
    is_number,
    is_weak,
    make_complex,
    supported,
)
from sarjit.ast_frontend.stage import Parameter, stage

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
    return adopted(host, admit) or HostObject(host)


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
    group = next((g for g in current.lessons.overlaps if host.key in [m.key for m in g]), None)
    is_copy = not (example.flags.aligned and example.dtype.isnative)
    is_copy |= any(stride % dtype.itemsize for stride in example.strides)
    if group:
        buffer, array = _overlapping(host, group, is_copy)
    else:
        buffer = HostValue("native({})", host) if is_copy else host
        array = _laid_out(buffer, dtype)
    array.readonly = not example.flags.writeable
    array.birth = 0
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


def _overlapping(host: HostValue, group: list[HostValue], is_copy: bool) -> tuple[HostValue, Array]:
    """One of several arrays that share memory, as a view of a base that spans them all."""
    current = stage()
    example, members = current.host.example(host), [current.host.example(m) for m in group]
    dtype = supported(example.dtype)
    low, high = (f(byte_bounds(member)[k] for member in members) for k, f in enumerate((min, max)))
    offset, misaligned = divmod(example.ctypes.data - low, dtype.itemsize)
    if is_copy or misaligned or any(member.dtype != example.dtype for member in members):
        raise CompileError(
            "an array that the kernel stores to overlaps an input of another dtype or alignment",
            "Pass a copy of one of them.",
        )
    alike = len({(member.ctypes.data, member.shape, member.strides) for member in members}) == 1
    span = HostValue("span(" + "{}, " * len(group) + ")", *group)
    buffer = group[0] if alike else span
    size = (high - low) // dtype.itemsize
    current.host.require(f"len({{1}}) == {size} and distance({{0}}, {{1}}) == {offset}", host, span)
    shared = next((i.array for i in current.inputs if i.buffer.key == buffer.key), None)
    if alike:
        return buffer, _laid_out(buffer, dtype) if shared is None else dataclasses.replace(shared)
    base = _base(buffer, dtype, (size,)) if shared is None else shared.base
    steps = tuple(enumerate(stride // dtype.itemsize for stride in example.strides))
    return buffer, Array(base, example.shape, (Walk(offset, steps),))
