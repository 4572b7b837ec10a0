"""Set-up values: those that derive only from shapes, scalars and constants.

The kernel computes them like any other. Each also remembers a host expression, which is evaluated
only if a shape, an axis or a mode needs the value, or a function without a declaration does.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.errors import CompileError, NotStatic
from sarjit.ast_frontend.host import HostValue, is_plain, literal
from sarjit.ast_frontend.inputs import LONGEST_UNPACKED, admit, library_value
from sarjit.ast_frontend.library import name_of, public_name
from sarjit.ast_frontend.objects import (
    Container,
    Deferred,
    DictValue,
    HostObject,
    ListValue,
    Record,
    Unread,
    ViewValue,
)
from sarjit.ast_frontend.scalars import Scalar, Staged, dtype_of, is_weak
from sarjit.ast_frontend.shapes import is_static
from sarjit.ast_frontend.stage import stage

# The elements in a set-up array, unless the inputs' lines are longer. More would let NumPy do
# work that belongs in the kernel.
LONGEST_LINE = 1 << 16
# How much longer than an input's line a set-up array may be, for oversampling.
OVERSAMPLING = 16
# Longer chains are forgotten, since evaluating one recurses.
DEEPEST_EXPRESSION = 120


def host_of(value: Any) -> HostValue | None:
    """The host expression of a set-up value or a constant, and None for anything else."""
    if isinstance(value, Staged):
        return value.host
    if is_plain(value):
        return HostValue(literal(value))
    if isinstance(value, HostObject):
        return None if _holds_array(value.example) else value.host
    if isinstance(value, ViewValue):
        value = value.exported
    if isinstance(value, Container):
        value = value.remade() or value
    if isinstance(value, Deferred):
        return compose(value.template, value.operands)
    if isinstance(value, ListValue | DictValue) and not isinstance(value, Record):
        if isinstance(value.value, dict) and Unread in map(type, value.value.values()):
            return None
        value = list(value.value) if isinstance(value.value, tuple) else value.contents
    if isinstance(value, tuple | list):
        items = "{}, " * len(value)
        return compose(f"[{items}]" if isinstance(value, list) else f"({items})", value)
    if isinstance(value, dict):
        return compose("dict({})", [list(value.items())])
    if isinstance(value, slice):
        return compose("slice({}, {}, {})", (value.start, value.stop, value.step))
    name = name_of(value)
    return library_value(name) if name else None


def _holds_array(example: Any) -> bool:
    if type(example) is bytes:
        return len(example) > LONGEST_UNPACKED
    if isinstance(example, tuple | list | Mapping):
        return any(map(_holds_array, example.values() if isinstance(example, Mapping) else example))
    return hasattr(example, "__array__") and not isinstance(example, np.generic | type)


def compose(template: str, operands: Sequence[Any]) -> HostValue | None:
    if any(isinstance(operand, Staged) and operand.host is None for operand in operands):
        return None
    hosts = [host for operand in operands if (host := host_of(operand))]
    if len(hosts) < len(operands):
        return None
    value = HostValue(template, *hosts)
    return value if value.depth <= DEEPEST_EXPRESSION else None


def call_template(count: int, keywords: Mapping[str, Any]) -> str:
    """The parentheses of a call. Keywords that are not identifiers cannot be spelled."""
    if not all(map(str.isidentifier, keywords)):
        raise TypeError("a keyword must be an identifier")
    return "(" + ", ".join(["{}"] * count + [f"{name}={{}}" for name in keywords]) + ")"


def host_call(name: str, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> HostValue | None:
    owner, _, method = name.rpartition(".")
    if owner == "numpy.ndarray":  # whose methods are declared for NumPy's scalars too
        template = f"{{}}.{method}" + call_template(len(arguments) - 1, keywords)
    else:
        template = f"resolve({name!a})" + call_template(len(arguments), keywords)
    return compose(template, [*arguments, *keywords.values()])


def remember(value: Any, host: HostValue) -> Any:
    """`value`, knowing its host expression. A scalar that cannot vary becomes a constant."""
    current = stage()
    if isinstance(value, Scalar):
        if not host.varies or host.key in current.lessons.pinned:
            known = current.host.specialise(host)
            return known if is_weak(value) else dtype_of(value).type(known)
        value.node.host = value.node.host or host
        return Scalar(value.node, value.weak, host)
    if isinstance(value, Array):
        if value.host is None and is_static(value.shape) and value.size <= _longest_line():
            value.setup = host, value.base.value
    elif type(value) in (tuple, list):
        return type(value)(remember(item, host.item(k)) for k, item in enumerate(value))
    return value


def _longest_line() -> int:
    lines = (max(source.array.shape, default=0) for source in stage().inputs)
    return max(LONGEST_LINE, OVERSAMPLING * max(lines, default=0))


def run_on_host(host: HostValue, name: str) -> Any:
    """The result of a set-up call, which the real function computes before each launch."""
    example = stage().host.example(host)
    if example is None:
        remedy = "Call it outside the kernel, or use an expression that returns its result."
        raise CompileError(f"{public_name(name)} is not supported in a kernel", remedy)
    parts = example if isinstance(example, tuple | list) else [example]
    largest = max((math.prod(p.shape) for p in parts if isinstance(p, np.ndarray)), default=0)
    if largest > _longest_line():
        raise CompileError(
            f"{public_name(name)} is not supported, and its result is too large for set-up code",
            "Call it outside the kernel and pass the result in.",
        )
    is_short_list = type(example) is list and len(example) <= LONGEST_UNPACKED
    if is_short_list or (isinstance(example, tuple | list) and largest):
        stage().host.specialise(HostValue("len({})", host))
        parts = tuple(_fresh(admit(host.item(k)), host.item(k)) for k in range(len(example)))
        return ListValue(parts) if isinstance(example, list) else parts
    return _fresh(admit(host), host)


def on_times(template: str, operands: Sequence[Any]) -> Any:
    """An expression in dates or durations, which only the host can hold."""
    has_array = any(isinstance(operand, Array) for operand in operands)
    if has_array or (host := compose(template, operands)) is None:
        message = "dates and durations cannot be combined with arrays or data"
        raise NotStatic(message, "Convert them to seconds first.")
    return run_on_host(host, "datetime")


def _fresh(value: Any, host: HostValue) -> Any:
    # The host's array serves every run of this line, and may serve every call.
    return remember(value.copy(), host) if isinstance(value, Array) else value


def defer(template: str, *operands: Any) -> Any:
    """A string that Python formats: at once if it can, or else when it is printed or raised."""
    host = compose(template, operands)
    if host and not host.varies:
        return stage().host.example(host)
    # A later store must not change what was formatted.
    frozen = [o.copy() if isinstance(o, Array) else o for o in operands]
    return Deferred(template, tuple(frozen))
