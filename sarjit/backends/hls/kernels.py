"""From a kernel and a call to a folder that holds its design."""

import dataclasses
import inspect
import json
import math
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit import lowering
from sarjit.backends import COMPILING, internal_error
from sarjit.backends.hardware import directory, names
from sarjit.backends.hls import budget, interface, project, report, testbench
from sarjit.backends.hls.design import Design
from sarjit.backends.hls.interface import Call
from sarjit.backends.hls.model import Model
from sarjit.backends.hls.options import Options
from sarjit.errors import InputError
from sarjit.examples import Example, map_arrays, spec_of
from sarjit.typing import Array

# Up to this many elements in all ports, a design gets vectors unasked. Python must compute them.
VECTOR_ELEMENTS = 1 << 22


def _separate(
    function: Callable[..., Any], keywords: dict[str, Any]
) -> tuple[Options, dict[str, Any]]:
    """A keyword is the function's if that has a parameter of the name."""
    spec = inspect.getfullargspec(function)
    own = {*spec.args, *spec.kwonlyargs}
    known = [field.name for field in dataclasses.fields(Options)]
    settings = {key: value for key, value in keywords.items() if key in known and key not in own}
    rest = {key: value for key, value in keywords.items() if key not in settings}
    options = rest.pop("options") if isinstance(rest.get("options"), Options) else Options()
    if unknown := [key for key in rest if key not in own and not spec.varkw]:
        raise TypeError(f"{unknown[0]!r} is neither a parameter nor an option: {', '.join(known)}")
    return dataclasses.replace(options, **settings), rest


def _chosen_call(
    function: Callable[..., Any], call: Call, last: Example | None, options: Options
) -> Call:
    """The one that is given, or the kernel's last if that has no arguments."""
    if not any(call) and last:
        if options.fixed:
            raise InputError("to fix scalars, pass emit_hls the arguments that have their values")
        call = last.call
    try:
        inspect.signature(function).bind(*call[0], **call[1])
    except TypeError as error:
        raise TypeError(
            f"emit_hls needs the kernel's arguments, or a call before it: {error}"
        ) from None
    return call


def _with_contents(call: Call) -> Call:
    """Noise takes the place of arrays that are only a shape and a dtype."""
    generator = np.random.default_rng(0)

    def contents(array: Any) -> Array:
        if not hasattr(array, "__array__"):
            return spec_of(array).noise(generator)
        return np.array(array, np.dtype(array.dtype).newbyteorder("="), order="C")

    filled: Call = map_arrays(contents, call)
    return filled


def emit_kernel(
    function: Callable[..., Any],
    folder: str | os.PathLike[str],
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    last: Example | None,
) -> Design:
    options, keywords = _separate(function, keywords)
    call = _chosen_call(function, (arguments, keywords), last, options)
    shapes = interface.blank(call)
    with COMPILING:
        program = lowering.lower(function, *shapes, for_hardware=True)
    parameters = interface.parameters_of(program, function, shapes, options)
    mlir = interface.annotated(
        program, names.identifier(function.__name__, "top"), parameters, options
    )
    try:
        emitted = budget.fit(mlir, options)
    except RuntimeError as fault:
        raise internal_error(
            f"emission failed: {fault}", dataclasses.replace(program, mlir=mlir)
        ) from None

    netlist = emitted.netlist
    model, layouts = Model(netlist, options.clock), netlist.layouts
    roms = {
        p.name: layouts[p.name].pack(p.value)
        for p in parameters
        if p.mode == "rom" and p.name in layouts
    }
    files = project.files(emitted, options, roms)
    files["testbench.cpp"] = testbench.source(netlist)

    note = "There are no test vectors. To get them, emit with `vectors=True`."
    elements = sum(math.prod(p.spec.shape) for p in parameters if p.spec)
    if options.vectors or (options.vectors is None and elements <= VECTOR_ELEMENTS):
        try:
            files |= testbench.vectors(program, function, _with_contents(call), parameters, netlist)
            note = "`make csim` compares the design with Python's results, which are in vectors/."
        except Exception as error:
            if options.vectors:
                raise
            note = (
                f"There are no test vectors, since making them raised {names.comment(repr(error))}."
            )

    figures = report.report(model, options, parameters)
    files["report.json"] = json.dumps(figures, indent=1) + "\n"
    files["README.md"] = report.readme(figures, program.signature, note)
    return Design(directory.write(folder, files), figures, function, program, parameters, model)
