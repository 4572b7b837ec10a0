"""What a replay needs to know of one object, so that it can skip the host program.

The guards are functions of what the host program looks up. So once they have passed, it is enough
that each look-up finds the very same object again. A binding is a table of those look-ups, with
objects by their addresses, and what keeps the objects alive.
"""

import collections
import ctypes
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.ast_frontend.host import HostValue, is_plain
from sarjit.backends import native
from sarjit.backends.cpu.objects import ARRAY_BASE, HEADER, TYPE
from sarjit.backends.cpu.stream.launcher import LEADING_ARGUMENTS
from sarjit.lowering.stream.interpret import Interpreted
from sarjit.lowering.stream.leaves import CASE, Leaf
from sarjit.lowering.stream.state import Slot
from sarjit.lowering.stream.tree import is_instance
from sarjit.typing import Array

# The attributes of a function that the C API reads without a look-up.
FUNCTION_GETTERS = {"__code__": "PyFunction_GetCode", "__defaults__": "PyFunction_GetDefaults"}

_PLAIN: Any = object, types.SimpleNamespace  # whose attributes are got and set in the usual way
_READ_ONLY = ("__globals__", "__closure__")
_IMMUTABLE = (tuple, complex, np.generic, property)
# Besides the user's instances, those whose attributes are the same objects until they are changed.
_WATCHABLE = (type, types.FunctionType, types.ModuleType, types.CellType)
# `tp_version_tag`, which Python renews whenever a class, or a base of it, is changed.
_VERSION_TAG = type.__dictoffset__ + 15 * tuple.__itemsize__
# `ma_version_tag` of PEP 509, after the header: no two states of any dicts have the same.
DICT_VERSION = tuple.__itemsize__
# `Py_TPFLAGS_MANAGED_DICT`, and where an instance of such a class has its dict, before its header.
_HAS_MANAGED_DICT, _MANAGED_DICT = 1 << 4, -3 * tuple.__itemsize__
# How often a line must have run for Python to have specialised it.
_HOT = 100

_code_of = native.python_function("PyCFunction_GetFunction", ctypes.c_void_p, ctypes.py_object)


class Binding(NamedTuple):
    table: Array  # in the order in which `replay` reads it
    kept: Any

    @property
    def replays(self) -> int:
        return int(self.table[0])


class Number(NamedTuple):
    """An attribute that is read at each scan."""

    owner: Any
    key: str
    leaf: int
    cases: tuple[Any, ...]  # its type, and for a blend the constants or the type that it may be
    is_state: bool


def binding_source(call: Interpreted) -> str | None:
    """An expression for the last arguments of `bind`, if this host program can be replayed."""
    if not all(_is_simple(*each) for each in call.slots.values()):
        return None
    name, slots = call.host.name, {host.key: slot for slot, host in call.slots.values()}
    wires, unshared, numbers, unwatched = [], [], [], set()
    for k, leaf in enumerate(call.leaves):
        is_converted = leaf.is_state and leaf.wire.key not in slots
        place = leaf.wire.operands[0] if is_converted else leaf.wire
        wires.append(name(place))
        if CASE in leaf.path or not (leaf.is_state or _is_setting(call, leaf)):
            continue
        form = slots[place.key].form if leaf.is_state else None
        if form is None or form.kind == "number":
            cases = f"({form.type_name if form else f'type({name(place)})'},)"
            cases = name(call.leaves[k + 1].wire.operands[1]) if form and form.cases else cases
            owner, key = name(place.operands[0]), _attribute(place)
            numbers.append(f"({owner}, {key!a}, {k}, {cases}, {leaf.is_state})")
            unwatched.add(place.key)
        elif not slots[place.key].in_place:
            unshared.append(name(place))
    if (watched := _watched(call, unwatched)) is None:
        return None
    return ", ".join(f"[{', '.join(group)}]" for group in (wires, *watched, unshared, numbers))


def _is_simple(slot: Slot, host: HostValue) -> bool:
    form = slot.form
    is_real = form.kind == "number" and form.dtype.kind in ("biuf" if form.weak else "iuf")
    is_real &= all(_is_passed_as(kind, text, form.dtype) for kind, text in form.cases)
    return not form.optional and (form.kind == "array" or (is_real and bool(_attribute(host))))


def _is_passed_as(kind: type, constant: str | None, common: np.dtype[Any]) -> bool:
    """Whether the launcher can unbox a case of a blend both as itself and as the common number."""
    return kind in (bool, int, float) if constant else kind is float and common.kind == "f"


def _is_setting(call: Interpreted, leaf: Leaf) -> bool:
    """Whether it is an attribute, such as a gain, of which the host knows only the type."""
    host, wire = call.host, leaf.wire
    if type(host.example(wire)) not in (int, float) or not _attribute(wire):
        return False
    uses = [*(each.operands for each in host.looked_up), *(each for _, each in host.conditions)]
    is_only_typed = sum(wire.key == each.key for operands in uses for each in operands) == 1
    owner = host.example(wire.operands[0])
    return is_only_typed and is_instance(owner) and _home(owner, wire.template[3:]) is not None


def _watched(call: Interpreted, unwatched: Collection[int]) -> tuple[list[str], ...] | None:
    """Attributes, items, absent names and sequences. None if a guard looks inside anything else."""
    host, name = call.host, call.host.name
    copies = {leaf.wire.key for leaf in call.leaves if leaf.is_state}
    copies |= {leaf.wire.operands[1].key for leaf in call.leaves if leaf.path[-1] == CASE}
    attributes, items, absent, sequences = [], [], [], []
    for value in [each for each in host.looked_up if each.key not in unwatched]:
        owner, *rest = map(name, value.operands)
        if value.template == "{}[{}]":
            items.append(f"({owner}, {rest[0]}, {name(value)})")
        elif attribute := _attribute(value):
            attributes.append(f"({owner}, {attribute!a}, {name(value)})")
        elif not (value.key in copies or is_plain(tuple(map(host.example, value.operands)))):
            return None
        if isinstance(host.example(value), list | collections.deque):
            sequences.append(name(value))
    for condition, operands in host.conditions:
        first, *rest = map(name, operands)
        if condition == "{} not in {}":
            absent.append(f"({rest[0]}, {first})")
        elif ".__code__" in condition:
            attributes.append(f"({first}, '__code__', {first}.__code__)")
    return attributes, items, absent, sequences


def _attribute(value: HostValue) -> str | None:
    if value.template == "type({})":
        return "__class__"
    name = value.template.removeprefix("{}.")
    return name if name.isidentifier() else None


def _version(kind: type) -> int:
    hasattr(kind, "_")  # which gives it one
    return ctypes.c_uint.from_address(id(kind) + _VERSION_TAG).value


@functools.cache
def _has_versions() -> bool:
    """No function of the C API gives a class's version, so the field is tried before it is used."""
    base = type("Base", (), {})
    kind = type("Kind", (base,), {})
    versions = [0, _version(kind)]
    for changed in kind, base, kind:
        changed.member = len(versions)  # type: ignore[attr-defined]
        versions.append(_version(kind))
    return len(set(versions)) == len(versions) and _version(kind) == versions[-1]


@functools.cache
def dicts_have_versions() -> bool:
    """From Python 3.13 an instance's dict need not be told of a store. Until then it is tried."""
    if sys.version_info >= (3, 13):
        return False
    instance, versions = type("Kind", (), {})(), {0}
    entries = vars(instance)
    for k in range(_HOT):
        instance.member = k
        versions.add(ctypes.c_uint64.from_address(id(entries) + HEADER + DICT_VERSION).value)
    return len(versions) > _HOT


def _dict_address(instance: Any) -> int | None:
    """Where it points to its dict, which is quicker to read than to ask for."""
    if not type(instance).__flags__ & _HAS_MANAGED_DICT or not dicts_have_versions():
        return None
    address, expected = id(instance) + _MANAGED_DICT, id(vars(instance))
    return address if ctypes.c_void_p.from_address(address).value == expected else None


def _home(owner: Any, key: str) -> type | None:
    """Where an instance's attribute is, while its class keeps its version: in a dict or a slot."""
    kind: Any = type(owner)
    if kind.__getattribute__ not in (plain.__getattribute__ for plain in _PLAIN):
        return None
    member = inspect.getattr_static(kind, key, None)
    if type(member) is types.MemberDescriptorType:
        return type(member)
    return dict if is_plain(member) and key in getattr(owner, "__dict__", ()) else None


class _Table:
    """A record is a tuple of words, and a group is the number of its records and then each."""

    def __init__(self) -> None:
        self.kept: dict[int, Any] = {}
        self.words: list[tuple[int, ...]] = []  # an address, and what is there
        self.classes: dict[type, None] = {}
        self.entries: dict[tuple[int, ...], list[tuple[int, ...]]] = collections.defaultdict(list)
        self.seen: dict[int, Any] = {}  # for each owner of entries, the version that last passed
        self.by_getter: dict[str, list[tuple[int, ...]]] = collections.defaultdict(list)

    def at(self, *objects: Any) -> tuple[int, ...]:
        self.kept |= {id(each): each for each in objects}
        return tuple(map(id, objects))

    def watch_class(self, owner: Any) -> None:
        self.words.append((self.at(owner)[0] + TYPE, id(type(owner))))
        self.classes[type(owner)] = None

    def watch_entry(self, owner: Any, key: Any, expected: int = 0, target: int = 0) -> None:
        """Of a dict or of an instance's own. Its object is `expected`, or is put in `target`."""
        keys = [*(owner if type(owner) is dict else vars(owner))]
        place = keys.index(key)
        record = place, *self.at(keys[place]), expected, target
        (holder,), is_dict = self.at(owner), type(owner) is dict
        if not is_dict and (address := _dict_address(owner)):
            # The dict is not kept, since it could keep the instance. This word shows that it lives.
            holder, is_dict = id(vars(owner)), True
            self.words.append((address, holder))
        self.entries[holder, is_dict, self._seen(owner)].append(record)

    def _seen(self, owner: Any) -> int:
        return ctypes.addressof(self.seen.setdefault(id(owner), ctypes.c_uint64()))

    def watch_attribute(self, owner: Any, key: str, value: Any) -> None:
        if key == "__class__":
            self.words.append((self.at(owner)[0] + TYPE, *self.at(value)))
        elif type(owner) is types.FunctionType and key in FUNCTION_GETTERS and value is not None:
            self.by_getter[key].append(self.at(owner, value))
        elif type(owner) is type and _is_in_class(owner, key, value):
            self.classes[owner] = None
        elif is_instance(owner) and _home(owner, key) is dict:
            self.watch_class(owner)
            self.watch_entry(owner, key, *self.at(value))
        elif key not in _READ_ONLY:
            self.by_getter["attribute"].append(self.at(owner, key, value))

    def watch_item(self, owner: Any, key: Any, value: Any) -> None:
        if type(owner) is dict:
            self.watch_entry(owner, key, *self.at(value))
        elif type(owner) is not tuple:
            self.by_getter["item"].append(self.at(owner, key, value))

    def number(self, number: Number, target: int) -> tuple[int, ...]:
        self.watch_class(number.owner)
        seen = 0  # of a slot
        if _home(number.owner, number.key) is dict:
            self.watch_entry(number.owner, number.key, target=target)
            seen = self._seen(number.owner)
        return *self.at(number.owner, number.key, number.cases), seen, target


def _is_in_class(kind: type, key: str, value: Any) -> bool:
    is_inert = is_plain(value) or type(value) is types.FunctionType
    return is_inert and inspect.getattr_static(kind, key, None) is value


def _group(records: Iterable[tuple[int, ...]]) -> list[int]:
    distinct = dict.fromkeys(records)
    return [len(distinct), *(word for record in distinct for word in record)]


def _is_held(number: Number) -> bool:
    """Whether it is read and stored with no code of the user's."""
    kind: Any = type(number.owner)
    is_settable = not number.is_state or kind.__setattr__ in (plain.__setattr__ for plain in _PLAIN)
    return is_settable and _home(number.owner, number.key) is not None


def bind(launch: Any, method: Any, leading: Sequence[Any], *found: Any) -> Binding | None:
    """`leading` are the launcher's arguments between the items and the leaves."""
    wires, attributes, items, absent, sequences, unshared, numbers = found
    numbers, table, instance = [Number(*each) for each in numbers], _Table(), method.__self__
    attributes = [each for each in attributes if not isinstance(each[0], _IMMUTABLE)]
    if not (
        _has_versions()
        and all(is_instance(owner) or isinstance(owner, _WATCHABLE) for owner, *_ in attributes)
        and all(value is not instance for *_, value in (*attributes, *items))
        and all(map(_is_held, numbers))
    ):
        return None
    arguments = np.array([0, *table.at(*leading, *wires)], np.intp)
    for each in attributes:
        table.watch_attribute(*each)
    for each in items:
        table.watch_item(*each)
    # The method would replace these. If only their owners and this table hold them, nobody can
    # tell that they are stored to instead.
    for address in table.at(*unshared):
        table.words += [(address, 2), (address + HEADER + ARRAY_BASE, 0)]
    targets = arguments.ctypes.data + arguments.itemsize * (
        LEADING_ARGUMENTS + np.arange(len(wires))
    )
    records = [table.number(number, int(targets[number.leaf])) for number in numbers]
    versions = [(table.at(kind)[0] + _VERSION_TAG, _version(kind)) for kind in table.classes]
    words = [
        0,
        *table.at(instance, method.__func__),
        *_group(table.by_getter["attribute"]),
        *_group(table.by_getter["item"]),
        *_group((*table.at(each), len(each)) for each in sequences),
        *_group((*table.at(*each), 0) for each in absent),
        *_group(table.words),
        *_group(versions),
        *(word for key in FUNCTION_GETTERS for word in _group(table.by_getter[key])),
        *_group((*owner, *_group(entries)) for owner, entries in table.entries.items()),
        *_group(records),
        *(_code_of(launch), *table.at(launch.__self__), arguments.ctypes.data),
        *_group(itertools.compress(records, (number.is_state for number in numbers))),
    ]
    del table.kept[id(instance)]  # whose end is also the binding's
    is_versioned = all(version for _, version in versions)
    kept = launch, arguments, table.kept, table.seen
    return Binding(np.array(words, np.intp), kept) if is_versioned else None
