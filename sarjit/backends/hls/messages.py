"""What a design leaves for the host where the CPU would call back: results whose size depends on
the data, and exceptions that quote values. mlir_passes/hls/FixSizes.cpp gives their format."""

import ast
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sarjit.backends.hls.netlist import Netlist, Port
from sarjit.lowering.program import Program
from sarjit.typing import Array

_PURPOSES = {"dynamic.__setitem__": "results", "throw": "raises"}


def purposes(program: Program) -> dict[str, list[int]]:
    """The numbers of the callbacks that a message can stand for, by what they are for."""
    found: dict[str, list[int]] = {purpose: [] for purpose in _PURPOSES.values()}
    for node in ast.walk(ast.parse(program.host)):
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "callback_of":
            for number, action in enumerate(node.args):
                function = ast.unparse(action).partition(": ")[2].partition("(")[0]
                found.get(_PURPOSES.get(function, ""), []).append(number)
    return found


def ports_of(netlist: Netlist) -> list[Port]:
    return [port for port in netlist.ports.values() if "callback" in port.fields]


def blank(port: Port) -> Array:
    return np.zeros(port.fields["shape"], port.type.dtype)


def deliver(
    netlist: Netlist, contents: Mapping[str, Array], callback: Callable[[int, int], Any]
) -> None:
    """Make the calls that the design left messages for, given the `contents` of their ports."""
    ports = ports_of(netlist)
    for message in ports:
        number, slots = message.fields["callback"], contents[message.name].copy()
        if "slot" in message.fields or not slots[0]:
            continue
        arrays = []
        for port in ports:
            if port.fields["callback"] == number and (slot := port.fields.get("slot")):
                array = contents[port.name]
                sizes = slots[slot + 1 : slot + 1 + array.ndim]
                arrays.append(np.array(array[tuple(map(slice, sizes))], order="C"))
                slots[slot] = arrays[-1].ctypes.data
        callback(number, slots[1:].ctypes.data)
