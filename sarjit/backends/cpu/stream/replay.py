"""Repeats a scan without running its host program, which would take longer than a short block.

One function serves every class. It reads the table of a `Binding` from start to end.
"""

import contextlib
from collections.abc import Callable, Iterator

from sarjit.backends.cpu.objects import ARRAY_DATA, NONE
from sarjit.backends.cpu.stream.binding import DICT_VERSION, FUNCTION_GETTERS, dicts_have_versions
from sarjit.backends.cpu.stream.builtins import BuiltinWriter
from sarjit.backends.cpu.stream.launcher import ITEMS, LEFT

_NUMBER = ("ptr",) * 5
_ENTRY = "place", "ptr", "ptr", "ptr"


class _Replayer(BuiltinWriter):
    def __init__(self) -> None:
        super().__init__()
        self.cursor = self.variable("ptr", "%table")

    def take(self, *types: str) -> list[str]:
        """The next words. The type "place" gives the address of one."""
        first = self.get(self.cursor)
        *places, end = (self.word(first, k) for k in range(len(types) + 1))
        self.put(self.cursor, end)
        pairs = zip(types, places, strict=True)
        return [place if type == "place" else self.get(place, type) for type, place in pairs]

    @contextlib.contextmanager
    def each(self, *types: str) -> Iterator[list[str]]:
        with self.counting(self.take("i64")[0], 1):
            yield self.take(*types)

    def expect(self, found: str, expected: str, type: str = "ptr") -> None:
        self.miss_if(f"icmp ne {type} {found}, {expected}")

    def found(self, getter: str, owner: str, key: str) -> str:
        """It may only be compared, unless the owner keeps it alive."""
        value = self.python("ptr", getter, owner, key)
        self.miss_if(f"icmp eq ptr {value}, null")
        self.python("void", "Py_DecRef", value)
        return value

    def guard(self) -> None:
        """What may run code of the user's comes first."""
        for getter, expected in zip(("Self", "Function"), self.take("ptr", "ptr"), strict=True):
            self.expect(self.python("ptr", f"PyMethod_{getter}", "%method"), expected)
        for getter in "PyObject_GetAttr", "PyObject_GetItem":
            with self.each("ptr", "ptr", "ptr") as (owner, key, expected):
                self.expect(self.found(getter, owner, key), expected)
        with self.each("ptr", "i64") as (items, length):
            self.expect(self.python("i64", "PyObject_Size", items), length, "i64")
        with (
            self.each("ptr", "ptr", "place") as (names, key, seen),
            self.unless(self.is_unchanged(names, seen)),
        ):
            self.expect(self.python("i32", "PyDict_Contains", names, key), "0", "i32")
            self.note_version(names, seen)
        for type in "i64", "i32":
            with self.each("ptr", type) as (address, expected):
                self.expect(self.get(address, type), expected, type)
        for getter in FUNCTION_GETTERS.values():
            with self.each("ptr", "ptr") as (function, expected):
                self.expect(self.python("ptr", getter, function), expected)
        with self.each("ptr", "i64", "ptr") as (owner, is_dict, seen):
            holder = self.variable("ptr", owner)
            with self.when(self.let(f"icmp eq i64 {is_dict}, 0")):
                self.put(holder, self.dict_of(owner))
            self.guard_entries(self.get(holder), seen)

    def guard_entries(self, holder: str, seen: str) -> None:
        is_unchanged = self.is_unchanged(holder, seen)
        with self.when(is_unchanged):
            words = self.let(f"mul i64 {self.take('i64')[0]}, {len(_ENTRY)}")
            self.put(self.cursor, self.word(self.get(self.cursor), words))
        with self.unless(is_unchanged):
            with self.each(*_ENTRY) as (hint, key, expected, target):
                value = self.entry(holder, hint, key)
                with self.when(self.let(f"icmp ne ptr {value}, {expected}")):
                    self.expect(expected, "null")
                    self.put(target, value)
            self.note_version(holder, seen)

    def is_unchanged(self, holder: str, seen: str) -> str:
        """Whether a dict is as it was when its entries last passed, and filled their targets."""
        if not dicts_have_versions():
            return "false"
        version = self.field("i64", holder, DICT_VERSION)
        return self.let(f"icmp eq i64 {version}, {self.get(seen, 'i64')}")

    def note_version(self, holder: str, seen: str) -> None:
        self.put(seen, self.field("i64", holder, DICT_VERSION), "i64")

    def dict_of(self, instance: str) -> str:
        return self.found("PyObject_GenericGetDict", instance, "null")

    def entry(self, holder: str, hint: str, key: str) -> str:
        """Looking where an entry last was is several times quicker than looking up its key."""
        place, entry = self.variable("i64", self.get(hint, "i64")), self.variable("ptr", "null")
        value = self.variable("ptr")
        self.python("i32", "PyDict_Next", holder, place, entry, value)
        with self.when(self.let(f"icmp ne ptr {self.get(entry)}, {key}")):
            self.put(place, "0", "i64")
            with self.repeated() as only_while:
                only_while(self.let(f"icmp ne ptr {self.get(entry)}, {key}"))
                self.put(hint, self.get(place, "i64"), "i64")
                more = self.python("i32", "PyDict_Next", holder, place, entry, value)
                self.miss_if(f"icmp eq i32 {more}, 0")
        return self.get(value)

    def case_number(self, number: str, cases: str) -> str:
        """A constant is known by its identity, and any other case by its type."""
        found = self.variable("i64", "-1")
        with self.counting(self.length(cases), 1) as k:
            for expected in number, self.type_of(number):
                with self.when(self.let(f"icmp eq ptr {self.item(cases, k)}, {expected}")):
                    self.put(found, k, "i64")
        self.miss_if(f"icmp slt i64 {self.get(found, 'i64')}, 0")
        return self.get(found, "i64")

    def is_type(self, case: str, cases: str) -> str:
        return self.let(f"icmp eq ptr {self.type_of(case)}, {self.type_of(self.item(cases, 0))}")

    def is_blend(self, cases: str) -> str:
        return self.let(f"icmp sgt i64 {self.length(cases)}, 1")

    def has_value(self, cases: str) -> str:
        """Whether the last case is `float`, and so has a leaf."""
        last = self.item(cases, self.let(f"sub i64 {self.length(cases)}, 1"))
        return self.is_type(last, cases)

    def pass_numbers(self) -> None:
        self.globals["@PyLong_Type = external global i8"] = None
        overflows = self.variable("i32", "0")
        with self.each(*_NUMBER) as (owner, key, cases, seen, target):
            with self.when(self.let(f"icmp eq ptr {seen}, null")):
                self.put(target, self.found("PyObject_GetAttr", owner, key))
            number = self.get(target)
            case = self.case_number(number, cases)
            with self.when(self.let(f"icmp eq ptr {self.type_of(number)}, @PyLong_Type")):
                self.python("i64", "PyLong_AsLongLongAndOverflow", number, overflows)
                self.expect(self.get(overflows, "i32"), "0", "i32")
            with self.when(self.is_blend(cases)):
                # Small integers are kept alive by Python.
                boxed = self.call("ptr", "PyLong_FromLongLong", ("i64", case))
                self.python("void", "Py_DecRef", boxed)
                self.put(self.word(target, 1), boxed)
                with self.when(self.has_value(cases)):
                    self.put(self.word(target, 2), number)

    def launch(self) -> tuple[str, str]:
        """The results, and the list of the numbers that are left."""
        code, own, arguments = self.take("ptr", "ptr", "ptr")
        self.put(self.word(arguments, ITEMS), "%items")
        results = self.let(f"call ptr {code}(ptr {own}, ptr {arguments}, i64 0)")
        for nothing in ("null", NONE):
            with self.when(self.let(f"icmp eq ptr {results}, {nothing}"), returns=True):
                self.do(f"ret ptr {results}")
        return results, self.get(self.word(arguments, LEFT))

    def left(self, cases: str, following: Callable[[], str]) -> str:
        """A new reference to the number that an attribute is left with."""
        number, kind = self.variable("ptr", following()), self.variable("ptr", self.item(cases, 0))

        def choose(chosen: str) -> None:
            self.put(number, chosen)
            self.put(kind, self.type_of(chosen))

        with self.when(self.is_blend(cases)):
            k = self.python("i64", "PyLong_AsLongLong", following())
            case, is_other = self.item(cases, k), self.let(f"icmp ne i64 {k}, 0")
            with self.when(is_other):
                choose(case)
            with self.when(self.has_value(cases)):
                value = following()
                with self.when(self.let(f"and i1 {is_other}, {self.is_type(case, cases)}")):
                    choose(value)
        plain, wanted = self.get(number), self.get(kind)
        is_ready = self.let(f"icmp eq ptr {self.type_of(plain)}, {wanted}")
        with self.when(is_ready):
            self.python("void", "Py_IncRef", plain)
        with self.unless(is_ready):
            self.put(number, self.python("ptr", "PyObject_CallOneArg", wanted, plain))
        return self.get(number)

    def store_entry(self, holder: str, key: str, number: str, seen: str, target: str) -> None:
        """A dict that nothing else has changed need not be looked at by the next replay."""
        is_unchanged = self.is_unchanged(holder, seen)
        is_same = self.let(f"icmp eq ptr {self.get(target)}, {number}")
        with self.unless(self.let(f"and i1 {is_unchanged}, {is_same}")):
            self.python("i32", "PyDict_SetItem", holder, key, number)
        with self.when(is_unchanged):
            self.put(target, number)
            self.note_version(holder, seen)

    def store_numbers(self, results: str, left: str) -> None:
        counter = self.variable("i64", "0")

        def following() -> str:
            k = self.get(counter, "i64")
            self.add(counter, 1)
            return self.call("ptr", "PyList_GetItem", ("ptr", left), ("i64", k))

        with self.each(*_NUMBER) as (owner, key, cases, seen, target):
            number, is_slot = self.left(cases, following), self.let(f"icmp eq ptr {seen}, null")
            with self.when(self.let(f"icmp eq ptr {number}, null"), returns=True):
                self.python("void", "Py_DecRef", results)
                self.do("ret ptr null")
            with self.when(is_slot):
                self.python("i32", "PyObject_SetAttr", owner, key, number)
            with self.unless(is_slot):
                self.store_entry(self.dict_of(owner), key, number, seen, target)
            self.python("void", "Py_DecRef", number)


def replay_ir(places: int) -> tuple[str, str]:
    """`replay(method, items)` gives the results, or None if anything has changed.

    Its `self` holds a list, with an object's binding at its address modulo `places`.
    """
    inner = _Replayer()
    (replays,) = inner.take("place")
    inner.guard()
    inner.pass_numbers()
    results, left = inner.launch()
    inner.add(replays, 1)
    inner.store_numbers(results, left)
    inner.do(f"ret ptr {results}")

    code = BuiltinWriter()
    method, items = code.argument(0), code.argument(1)
    instance = code.python("ptr", "PyMethod_Self", method)
    code.miss_if(f"icmp eq ptr {instance}, null")
    address = code.let(f"ptrtoint ptr {instance} to i64")
    place = "i64", code.let(f"urem i64 {address}, {places}")
    binding = code.call("ptr", "PyList_GetItem", ("ptr", code.item("%self", 0)), place)
    code.miss_if(f"icmp eq ptr {binding}, {NONE}")
    # Another thread may take its place meanwhile.
    code.python("void", "Py_IncRef", binding)
    table = code.field("ptr", code.item(binding, 0), ARRAY_DATA)
    results = code.python("ptr", "replay", table, method, items)
    code.python("void", "Py_DecRef", binding)
    code.do(f"ret ptr {results}")
    return code.builtin(), inner.function("ptr @replay(ptr %table, ptr %method, ptr %items)")
