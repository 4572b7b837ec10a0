"""The host program: the Python that reads a call's inputs and guards what the kernel assumed.

It is recorded while the function is interpreted, and runs before each launch with the names of
`sarjit.lowering.host_support` in scope.
"""

import functools
import keyword
import math
from collections.abc import Mapping
from typing import Any

import numpy as np


class HostValue:
    """A Python expression over the call's function and arguments. `{}` stands for an operand."""

    def __init__(self, template: str, *operands: "HostValue", varies: bool = False) -> None:
        self.template = template
        self.operands = operands
        self.varies: bool = varies or any(operand.varies for operand in operands)
        inherited = any(operand.from_argument for operand in operands)
        self.from_argument: bool = inherited or template in ("arguments", "keywords")
        self.depth: int = 1 + max((operand.depth for operand in operands), default=0)
        self.key: int = hash((template, *(operand.key for operand in operands)))

    def text(self, *operands: str) -> str:
        return self.template.format(*operands) if self.operands else self.template

    def attribute(self, name: str) -> "HostValue":
        if name.isidentifier() and name.isascii() and not keyword.iskeyword(name):
            return HostValue("{}." + name, self)
        return HostValue("getattr({}, {})", self, HostValue(literal(name)))

    def item(self, key: Any) -> "HostValue":
        return HostValue("{}[{}]", self, HostValue(literal(key)))


CHOICE = "{1} if {0} else {2}"
_QUOTIENTS = "{} // {}", "{} / {}"


def literal(value: Any) -> str:
    """Source text for a plain constant, which can stand as an operand."""
    if isinstance(value, np.generic):
        return f"np.{value.dtype.name}({literal(value.item())})"
    if isinstance(value, np.dtype):
        return f"np.dtype({value.str!a})"
    if isinstance(value, complex):
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    if isinstance(value, tuple):
        return "(" + "".join(f"{literal(item)}, " for item in value).rstrip() + ")"
    if isinstance(value, slice):
        return f"slice{literal((value.start, value.stop, value.step))}"
    return f"({value!a})" if type(value) in (int, float) else ascii(value)


def is_plain(value: Any) -> bool:
    """Whether `literal` can spell a value."""
    if type(value) is tuple:
        return all(map(is_plain, value))
    if type(value) is slice:
        return is_plain((value.start, value.stop, value.step))
    if isinstance(value, np.timedelta64):  # NumPy counts it as an integer
        return False
    return type(value) in _PLAIN_TYPES or isinstance(value, np.number | np.bool | np.dtype)


_PLAIN_TYPES = {type(None), type(...), bool, int, float, complex, str, bytes, range}


class HostProgram:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self.prologue: list[str] = []  # runs once, when the program is bound
        self.steps: list[str] = []  # run at each call
        self._namespace = dict(namespace)
        self._names: dict[int, str] = {}
        self._examples: dict[int, Any] = {}
        self._guards: set[str] = set()

    def example(self, value: HostValue) -> Any:
        """What the expression gives for the call being compiled."""
        if value.key not in self._examples:
            if value.template == CHOICE:
                self._examples[value.key] = self.example(self._chosen(value))
            else:
                self._evaluate(value)
        return self._examples[value.key]

    def assume(self, value: HostValue, example: Any) -> HostValue:
        self._examples[value.key] = example
        return value

    def _chosen(self, choice: HostValue) -> HostValue:
        # Only one side may be evaluated, since the other could raise.
        condition, *sides = choice.operands
        return sides[not self.specialise(HostValue("bool({})", condition))]

    def _evaluate(self, value: HostValue) -> None:
        local = {f"_{k}": self.example(operand) for k, operand in enumerate(value.operands)}
        try:
            self._examples[value.key] = eval(value.text(*local), self._namespace, local)
        except Exception as error:
            if value.varies:
                text = value.text(*map(self.name, value.operands))
                self.require(f"raises(lambda: {text}) == {type(error).__name__!a}")
            raise

    def name(self, value: HostValue) -> str:
        """A variable that holds the value from here on."""
        if not value.operands and (value.template.isidentifier() or value.template[0] in "('\""):
            return value.template
        if value.template == CHOICE:
            return self.name(self._chosen(value))
        if value.key not in self._names:
            self.example(value)
            text = value.text(*map(self.name, value.operands))
            name = self._names[value.key] = f"{'v' if value.varies else 'c'}{len(self._names)}"
            (self.steps if value.varies else self.prologue).append(f"{name} = {text}")
        return self._names[value.key]

    def require(self, condition: str, *operands: HostValue) -> None:
        """Make the program miss unless the condition holds."""
        if operands and not any(operand.varies for operand in operands):
            return
        text = condition.format(*map(self.name, operands)) if operands else condition
        if text not in self._guards:
            self._guards.add(text)
            self.steps.append(f"if not ({text}): return MISS")

    def specialise(self, value: HostValue) -> Any:
        """The example, which must be plain, guarded so that every call has the same."""
        example = self.example(value)
        expected = HostValue(literal(example))
        if example is None or type(example) is bool:
            self.require(f"{{}} is {example}", value)
        elif type(example) in (int, str):
            self.require(
                f"type({{0}}) is {type(example).__name__} and {{0}} == {{1}}", value, expected
            )
        else:
            self.require("identical({}, {})", value, expected)
        return example

    def small_divisors(self, value: HostValue) -> list[HostValue]:
        """The integers that `value` divides by, where any other would give another value."""
        pending, parts = [value], {}
        while pending:
            part = pending.pop()
            if part.varies and part.key not in parts and part.template != CHOICE:
                parts[part.key] = part
                pending += part.operands
        quotients = (part for part in parts.values() if part.template in _QUOTIENTS)
        return [
            divisor
            for quotient in quotients
            if (divisor := quotient.operands[1]).varies
            and is_plain(example := self.example(divisor))
            and isinstance(example, int | np.integer)
            and isinstance(times := self.example(quotient), int | float | np.integer | np.floating)
            and is_plain(times)
            and abs(float(times)) > abs(int(example))
            and all(self._changes(value, divisor, int(example) + step) for step in (-1, 1))
        ]

    def _changes(self, value: HostValue, part: HostValue, other: Any) -> bool:
        """Whether `value` would differ from its example if `part` were `other`."""
        changed = {part.key: other}

        @functools.cache
        def evaluate(each: HostValue) -> Any:
            if each.key not in changed and each.template != CHOICE:
                local = {f"_{k}": evaluate(operand) for k, operand in enumerate(each.operands)}
                if any(operand.key in changed for operand in each.operands):
                    changed[each.key] = eval(each.text(*local), self._namespace, local)
            return changed[each.key] if each.key in changed else self.example(each)

        try:
            return bool(evaluate(value) != self.example(value))
        except Exception:
            return True

    def slot(self, value: HostValue) -> str:
        """A list of one item, in which the guard of `value` remembers what it last accepted."""
        name = f"seen_{self.name(value)}"
        if f"{name} = [None]" not in self.prologue:
            self.prologue.append(f"{name} = [None]")
        return name
