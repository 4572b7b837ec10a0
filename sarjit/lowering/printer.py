"""Prints the graph as MLIR in generic form."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import Position
from sarjit.ast_frontend.graph import Block, Node, Op, Tensor
from sarjit.ast_frontend.stage import Parameter
from sarjit.lowering.program import ENTRY

_EFFECTS = {"sar.check", "sar.callback", "sar.read", "sar.write", "sar.wait", "sar.attempted"}
_TERMINATORS = {"sar.yield", "scf.yield", "scf.condition", "func.return"}


def prune(block: Block, used: set[Node]) -> None:
    """Drop the ops that nothing needs, and add to `used` every node that the others read."""
    kept = []
    for op in reversed(block.ops):
        if op.name in _TERMINATORS or not used.isdisjoint(op.results) or _has_effects(op):
            kept.append(op)
            used.update(op.operands)
            for region in op.regions:
                prune(region, used)
    block.ops = kept[::-1]


def _has_effects(op: Op) -> bool:
    return any(inner.name in _EFFECTS for inner in op.walk())


@functools.lru_cache(maxsize=1024)
def type_text(type: Any) -> str:
    if isinstance(type, Tensor):
        sizes = "".join("?x" if size is None else f"{size}x" for size in type.shape)
        return f"tensor<{sizes}{type_text(type.dtype)}>"
    if type.kind == "c":
        return f"complex<f{4 * type.itemsize}>"
    return "i1" if type.kind == "b" else f"{'f' if type.kind == 'f' else 'i'}{8 * type.itemsize}"


def _types(nodes: Iterable[Node]) -> str:
    return "(" + ", ".join(type_text(node.type) for node in nodes) + ")"


@functools.lru_cache(maxsize=256)
def quoted(text: str) -> str:
    encoded = text.encode(errors="backslashreplace")
    escaped = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in encoded)
    return '"' + "".join(escaped) + '"'


def attribute_text(value: Any) -> str:
    if isinstance(value, str):
        return quoted(value)
    if not isinstance(value, np.generic):
        return f"{value} : i64"
    if isinstance(value, np.bool):
        return str(value).lower()
    if isinstance(value, np.integer):
        text = str(value.view(f"i{value.itemsize}"))
    elif np.isfinite(value):
        text = np.format_float_scientific(value.item(), trim="0")
    else:
        text = f"0x{value.view(f'u{value.itemsize}'):X}"
    return f"{text} : {type_text(value.dtype)}"


def _attributes(op: Op, template: str, inherent: bool) -> str:
    """A name with a dialect's prefix is a note on the op, and no part of its definition."""
    texts = [
        name if value is True else f"{name} = {attribute_text(value)}"
        for name, value in op.attributes.items()
        if value is not False and ("." not in name) == inherent
    ]
    return template.format(", ".join(texts)) if texts else ""


def location_text(position: Position | None) -> str:
    if position is None:
        return "unknown"
    own = f"{quoted(position.file)}:{position.line}:{position.column + 1}"
    return f"callsite({own} at {location_text(position.caller)})" if position.caller else own


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Node, str] = {}
        self.lines: list[str] = []

    def define(self, node: Node) -> str:
        self.names[node] = f"%{len(self.names)}"
        return self.names[node]

    def block(self, block: Block, indent: str) -> None:
        if block.arguments:
            arguments = (f"{self.define(node)}: {type_text(node.type)}" for node in block.arguments)
            self.lines.append(f"{indent}^bb0({', '.join(arguments)}):")
        for op in block.ops:
            self.op(op, indent + "  ")

    def op(self, op: Op, indent: str) -> None:
        results = ", ".join(map(self.define, op.results))
        operands = ", ".join(self.names[node] for node in op.operands)
        text = f'{indent}{results}{" = " if results else ""}"{op.name}"({operands})'
        text += _attributes(op, " <{{{}}}>", inherent=True)
        for k, region in enumerate(op.regions):
            self.lines.append(text + (", {" if k else " ({"))
            self.block(region, indent)
            text = indent + "}"
        text += ")" if op.regions else ""
        text += _attributes(op, " {{{}}}", inherent=False)
        types = f"{_types(op.operands)} -> {_types(op.results)}"
        self.lines.append(f"{text} : {types} loc({location_text(op.position)})")


def _argument_attributes(parameter: Parameter) -> str:
    if parameter.strides:
        return f"{{sar.strides = array<i64: {', '.join(map(str, parameter.strides))}>}}"
    return "{sar.small}" if parameter.is_small else "{}"


def print_function(
    body: Block, parameters: Sequence[Parameter], writes: Sequence[int | None]
) -> str:
    """`body` ends in a return. `writes` gives the argument, if any, that each result replaces."""
    printer = _Printer()
    body.arguments = [parameter.node for parameter in parameters]
    printer.block(body, "")
    arguments = [_argument_attributes(parameter) for parameter in parameters]
    results = ["{}" if k is None else f"{{sar.writes = {k} : i64}}" for k in writes]
    properties = [
        f'sym_name = "{ENTRY}"',
        f"function_type = {_types(body.arguments)} -> {_types(body.ops[-1].operands)}",
        *(
            f"{name} = [{', '.join(attributes)}]"
            for name, attributes in (("arg_attrs", arguments), ("res_attrs", results))
            if set(attributes) - {"{}"}
        ),
    ]
    head = f'"func.func"() <{{{", ".join(properties)}}}> ({{'
    tail = f"}}) : () -> () loc({location_text(body.ops[-1].position)})"
    return "\n".join([head, *printer.lines, tail, ""])
