"""Hands an object's attributes to the frontend, and finds out which of them a method changes.

At first nothing is state: integers are constants, and floats and arrays are parameters. What a call
changes becomes a `Slot`, and the method is interpreted again, until the slots stay as they are.
"""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Collection
from typing import Any

import numpy as np

from sarjit.ast_frontend.arrays import Array
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import Node
from sarjit.ast_frontend.host import HostValue, is_plain, literal
from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.objects import (
    DictValue,
    HostObject,
    Record,
    Unread,
)
from sarjit.ast_frontend.stage import stage
from sarjit.lowering.families.python_collections import DequeValue
from sarjit.lowering.stream.firing import Path
from sarjit.lowering.stream.forms import Form, admitting, following, form_of
from sarjit.lowering.stream.leaves import Leave, Leaves
from sarjit.lowering.stream.tree import children, class_defaults, is_instance, show, walk


@dataclasses.dataclass(frozen=True)
class Slot:
    form: Form
    in_place: bool  # the array or list is changed, and never replaced


class State(Leaves):
    def __init__(
        self,
        instance: Any,
        slots: dict[Path, Slot],
        varying: Collection[Path],
        stand_ins: dict[int, Any],
    ) -> None:
        """`varying` integers are parameters. `stand_ins` are for objects, by identity."""
        super().__init__()
        self.updates: list[str] = []  # for the host. `s` holds each number of the state
        self.loose: set[int] = set()  # the keys of the host values that vary
        self.owners: dict[Record, Path] = {}
        self._slots, self._varying, self._stand_ins = slots, varying, stand_ins
        self._root = self._program.assume(HostValue("instance", varies=True), instance)
        self._first_paths = {id(part): path for path, part in [*walk(instance)][::-1]}
        self._values: dict[Path, Any] = {}
        self._leaving: dict[Path, Leave] = {}
        self.instance = self._value(())
        for path in slots:
            for length in range(len(path)):
                self._value(path[: length + 1])

    def host_of(self, path: Path) -> HostValue:
        if not path:
            return self._root
        parent, key = self.host_of(path[:-1]), path[-1]
        owner = self._program.example(parent)
        if not is_instance(owner):
            return parent.item(key)
        if hasattr(owner, str(key)):
            return parent.attribute(str(key))
        return HostValue("getattr({}, {}, None)", parent, HostValue(literal(key)))

    def _value(self, path: Path) -> Any:
        if path not in self._values:
            graph = stage().graph
            with graph.inside(graph.constants):
                self._values[path] = self._entered(path, self.host_of(path))
        return self._values[path]

    def _entered(self, path: Path, host: HostValue) -> Any:
        program, slot = self._program, self._slots.get(path)
        example = program.example(host)
        if slot:
            value, self._leaving[path] = self._enter(slot.form, path, host, slot.in_place)
            return value
        if id(example) in self._stand_ins:
            return self._stand_ins[id(example)]
        inner = children(example)
        if inner is None and type(example) not in (np.ndarray, np.memmap):
            return self._constant(path, host, example)
        first = self._first_paths.get(id(example), path)
        above = [self._slots.get(first[:length]) for length in range(1, len(first) + 1)]
        if first != path and not any(above[:-1]) and all(s.in_place for s in above if s):
            program.require("{} is {}", host, self.host_of(first))
            for length in range(len(first)):
                self._value(first[:length])
            return self._value(first)
        if inner is None:
            return self._enter_array(form_of(example, path), path, host, in_place=None)[0]
        if type(example) is dict or is_instance(example):
            return self._record(path, host, inner)
        self._require_sequence(host)
        return self._sequence(path, example, [self._value((*path, key)) for key in inner])

    def _constant(self, path: Path, host: HostValue, example: Any) -> Any:
        if type(example) is tuple and is_plain(example):
            seen = self._program.slot(host)
            known = HostValue(literal(example))
            test = f"{{0}} is {seen}[0] or is_remembered({{0}}, {{1}}, {seen})"
            self._program.require(test, host, known)
            return example
        if path in self._varying:
            self.loose.add(host.key)
        elif isinstance(example, int | np.integer | np.bool) and is_plain(example):
            stage().lessons.pinned.add(host.key)
            if isinstance(example, np.generic):
                kind = f"np.{type(example).__name__}"
                self._program.require(f"type({{0}}) is {kind} and {{0}} == {example}", host)
                return example
        return admit(host)

    def _record(self, path: Path, host: HostValue, inner: dict[Any, Any]) -> DictValue:
        program, example = self._program, self._program.example(host)
        keys = [*inner, *(each[-1] for each in self._slots if each[:-1] == path)]
        if type(example) is dict:
            program.require("type({}) is dict", host)
            program.specialise(HostValue("tuple({})", host))
            record = DictValue({})
        else:
            record = Record(HostValue("type({})", host), {})
            self._require_class(record.kind)
            self.owners[record] = path
            keys += class_defaults(example)
        record.birth = 0
        record.value = {key: Unread(functools.partial(self._value, (*path, key))) for key in keys}
        self._originals[path] = record.value
        return record

    def _finals(self) -> tuple[dict[Path, Any], set[Path]]:
        """What each changed part and each slot holds now, and the paths that were assigned to."""
        finals = {path: self._values[path] for path in self._slots}
        assigned: dict[Path, Any] = {}
        for path, original in [*self._originals.items()]:
            value = self._values.get(path)
            if isinstance(value, DictValue):
                if original.keys() - value.held.keys():
                    raise CompileError(f"a call deletes from {show(path)}", "Assign a value.")
                for key, held in value.held.items():
                    if held is not original.get(key) and held is not self._values.get(
                        (*path, key), ()
                    ):
                        assigned[*path, key] = held
            elif value is not None and getattr(value, "base", value).value is not original:
                finals[path] = value
        return finals | assigned, set(assigned)

    def next_slots(self, keeps_first: bool) -> dict[Path, Slot]:
        finals, assigned = self._finals()
        slots = {}
        for path, final in finals.items():
            if not any(path[:length] in finals for length in range(len(path))):
                old, host = self._slots.get(path), self.host_of(path)
                before = old.form if old else form_of(self._example(host, path), path)
                in_place = path not in assigned and (old is None or old.in_place)
                form = following(before, form_of(final, path), path)
                is_loose = any(each[: len(path)] == path for each in self._varying)
                form = admitting(form, self._example(host, path), is_loose, keeps_first)
                slots[path] = Slot(form, in_place)
        return slots

    def _example(self, host: HostValue, path: Path) -> Any:
        try:
            return self._program.example(host)
        except KeyError:
            raise CompileError(f"a call adds {show(path)}", "Put it there in __init__.") from None

    def leave(self) -> None:
        """Give each leaf of the state its final node. The slots must have settled."""
        finals, _ = self._finals()
        self._require_apart(finals)
        for path, slot in self._slots.items():
            text, host = self._leaving[path](finals[path]), self.host_of(path)
            name, parent = self._program.name(host), self._program.name(self.host_of(path[:-1]))
            if not slot.in_place and is_instance(self._program.example(self.host_of(path[:-1]))):
                self.updates.append(f"{parent}.{path[-1]} = {text}")
            elif not slot.in_place:
                self.updates.append(f"{parent}[{literal(path[-1])}] = {text}")
            elif isinstance(self._values[path], DequeValue):
                self.updates += [f"{name}.clear()", f"{name}.extend({text})"]
            elif text != name:
                self.updates.append(
                    f"{name}[{'...' if slot.form.kind == 'array' else ':'}] = {text}"
                )

    def _require_apart(self, finals: dict[Path, Any]) -> None:
        """Each piece of state has one name, between calls and within one."""
        program = self._program
        entered = {path: value for path, value in self._values.items() if isinstance(value, Array)}
        stored = [
            p for p, array in entered.items() if array.base.value is not self._originals.get(p)
        ]
        stored = [path for path in stored if path in self._slots]
        arrays = {p: value for p, value in (entered | finals).items() if isinstance(value, Array)}
        for path, array in arrays.items():
            sharing = (p for p, other in arrays.items() if other.base is array.base and p != path)
            if stored and array is not entered.get(path) and (other := next(sharing, None)):
                raise _shared(other, path)
        for path, other in itertools.product(stored, entered):
            pair = (program.example(self.host_of(each)) for each in (path, other))
            if entered[path] is not entered[other] and np.may_share_memory(*pair):
                raise _shared(path, other)
        changing = {path[:length] for path in self._slots for length in range(len(path) + 1)}
        outside = (each for each in stage().admitted.values() if isinstance(each, HostObject))
        for each in outside:
            path = self._first_paths.get(id(each.example), ("",))
            if path in changing and children(each.example) is not None:
                raise CompileError(
                    f"{show(path)} is also reached through a global, a closure or a bound method",
                    "Reach it through attributes alone.",
                )
        kinds = collections.defaultdict(list)
        for path, original in self._originals.items():
            if not isinstance(original, Node) and path in self._values:
                kinds[type(program.example(self.host_of(path)))].append(path)
        for paths in kinds.values():
            if len(paths) > 1 and not changing.isdisjoint(paths):
                ids = "id({}), " * len(paths)
                program.require(f"len({{{{{ids}}}}}) == {len(paths)}", *map(self.host_of, paths))


def _shared(one: Path, other: Path) -> CompileError:
    message = f"{show(one)} and {show(other)} share memory, and the method stores to it"
    return CompileError(message, "Give each its own array, with .copy().")
