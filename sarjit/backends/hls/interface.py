"""What each parameter of a program is in hardware, and the values that a call gives it."""

import contextlib
import dataclasses
import re
import struct
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from sarjit.backends.hardware import names
from sarjit.backends.hls import messages
from sarjit.backends.hls.options import INTERFACES, Options
from sarjit.backends.hls.origins import Origins
from sarjit.errors import InputError
from sarjit.examples import ArraySpec, map_arrays, spec_of
from sarjit.lowering.program import MISS, Launch, Program

Call = tuple[tuple[Any, ...], dict[str, Any]]


@dataclasses.dataclass(frozen=True)
class Parameter:
    name: str  # in C++
    source: str  # in Python
    mode: str  # of its port, or "rom" or "fixed"
    direction: str  # "in", "out" or "inout"
    spec: ArraySpec | None  # None for a scalar
    value: Any = None  # if it is part of the design
    made_from: tuple[tuple[str, Any], ...] = ()  # the scalar arguments that a ROM depends on

    def attribute(self) -> str:
        """Its entry in the IR's hls.arguments."""
        mode = "s_axilite" if self.mode == "fixed" else self.mode
        fields = f'name = "{self.name}", mode = "{mode}", direction = "{self.direction}"'
        if self.mode == "fixed":
            is_real = isinstance(self.value, float)
            bits = struct.pack(">d", self.value).hex()
            fields += f", value = 0x{bits} : f64" if is_real else f", value = {self.value} : i64"
        return f"{{{fields}}}"


def blank(call: Call) -> Call:
    """The call with arrays that are row-major and apart, as ports are, and that take no memory."""
    blanked: Call = map_arrays(lambda array: spec_of(array).blank(), call)
    return blanked


def run_host(
    program: Program, function: Callable[..., Any], call: Call, launch: Launch, **helpers: Any
) -> Any:
    """The function's result, with `launch` in the place of the machine code."""
    # A register that holds a float takes any real number, whatever its type in Python.
    host = re.sub(
        r"^( *)(?=if not \(type\((\w+)\) is float\))",
        r"\1if isinstance(\2, int | np.integer | np.floating): \2 = float(\2)\n\1",
        program.host,
        flags=re.M,
    )
    bound = dataclasses.replace(program, host=host).bind(
        lambda: launch, lambda shape, dtype: ArraySpec(shape, dtype).blank(), **helpers
    )
    result = bound(function, *call, None)
    if result is MISS:
        raise InputError(
            f"the design is for calls like {program.signature}, and for the sizes and modes that "
            "its scalars led to. These arguments differ, or the code has changed: emit it again"
        )
    return result


class _LaunchedError(Exception):
    pass


def launch_values(program: Program, function: Callable[..., Any], call: Call) -> tuple[Any, ...]:
    """What the machine code would be given."""

    def launch(_: Any, *values: Any) -> None:
        raise _LaunchedError(*values)

    try:
        run_host(program, function, call, launch)
    except _LaunchedError as launched:
        return launched.args
    raise AssertionError("a host program always launches")


def parameters_of(
    program: Program, function: Callable[..., Any], call: Call, options: Options
) -> list[Parameter]:
    origins, values = Origins(program, function, *call), launch_values(program, function, call)
    fixed = _named(options.fixed, origins.numbers.keys())
    # A register that a table was made from, or that decides a size, could only be set wrongly.
    for origin, value in zip(origins.parameters, values, strict=True):
        if isinstance(value, np.ndarray) and not origin.path:
            fixed |= origin.numbers

    written = set(map(int, re.findall(r"sar\.writes = (\d+)", program.mlir.partition("\n")[0])))
    taken: set[str] = set()
    parameters = []
    for number, (origin, value) in enumerate(zip(origins.parameters, values, strict=True)):
        variable = origins.variables[number]
        direction = "out" if variable.startswith("r") else "inout" if number in written else "in"
        spec = ArraySpec(value.shape, value.dtype) if isinstance(value, np.ndarray) else None
        is_fixed = not origin.path if spec else origin.numbers <= fixed
        is_fixed |= type(value) is int and _is_pinned(variable, program, function, call)
        is_constant = direction == "in" and is_fixed
        if is_constant:
            mode = "rom" if spec else "fixed"
        elif not spec or value.size == 1:
            mode = "s_axilite"
        elif options.interface == "stream" and (direction == "inout" or not value.size):
            mode = "m_axi"
        else:
            mode = INTERFACES[options.interface]
        source = origin.path or ("result" if direction == "out" else "set_up")
        name = names.unique(names.identifier(source, "rom" if mode == "rom" else direction), taken)
        kept = (value.copy() if spec else value) if is_constant else None
        paths = sorted(origin.numbers) if mode == "rom" else []
        made_from = tuple((path, origins.numbers[path]) for path in paths)
        parameters.append(Parameter(name, source, mode, direction, spec, kept, made_from))
    return parameters


def _is_pinned(variable: str, program: Program, function: Callable[..., Any], call: Call) -> bool:
    """Whether the guards refuse both neighbours of an integer. An offset, say, may move."""
    for step in 1, -1:
        host = re.sub(rf"^( *{variable} = )(.*)", rf"\1(\2) + {step}", program.host, flags=re.M)
        with contextlib.suppress(InputError):
            launch_values(dataclasses.replace(program, host=host), function, call)
            return False
    return True


def _named(fixed: bool | Collection[str], paths: Collection[str]) -> set[str]:
    if isinstance(fixed, bool):
        return set(paths) if fixed else set()
    named = set()
    for name in fixed:
        matches = {path for path in paths if f"{path}.".startswith((f"{name}.", f"{name}["))}
        if not matches:
            raise InputError(
                f"fixed names {name!r}, but the scalars are: {', '.join(paths) or 'none'}"
            )
        named |= matches
    return named


def annotated(program: Program, name: str, parameters: list[Parameter], options: Options) -> str:
    """The program's IR, with what the HLS passes must know of its interface."""
    arguments = ", ".join(parameter.attribute() for parameter in parameters)
    on_chip = ", hls.on_chip" * (options.interface == "memory")
    attributes = f'hls.name = "{name}", hls.arguments = [{arguments}]{on_chip}'
    for purpose, numbers in messages.purposes(program).items():
        attributes += f", hls.{purpose} = array<i64: {str(numbers)[1:-1]}>" * bool(numbers)
    return f"module attributes {{{attributes}}} {{\n{program.mlir}}}\n"
