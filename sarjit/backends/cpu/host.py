"""Compiles a host program to LLVM IR, since Python would take longer than a small kernel.

The code does what the program's `call` does, step for step. The guards of arrays, and small
results, use NumPy's structures directly.

`CALL` is a `Call`. `ENTER` takes a `Gate` and then the arguments of a kernel, and is the whole of a
call that passes the guards. Their `self` is the launcher's, followed by the objects that the
Python text at `OBJECTS` makes in the namespace of the program.
"""

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sarjit.backends.cpu import thunk
from sarjit.backends.cpu.expressions import ExpressionWriter, UnsuitedError, constant_of
from sarjit.backends.cpu.objects import (
    ALIGNED,
    ARRAY_DATA,
    ARRAY_DTYPE,
    ARRAY_FLAGS,
    ARRAY_NDIM,
    ARRAY_SHAPE,
    ARRAY_STRIDES,
    DTYPE_ITEM_SIZE,
    FASTCALL,
    HEADER,
    KEYWORDS,
    NONE,
    WRITEABLE,
    method_definition,
    string,
)
from sarjit.lowering.host_support import QUICK_COPY

# A longer program takes more time to compile and to load than many calls would save.
MOST_LINES = 150

_BOXES = {
    np.dtype(bool): ("PyBool_FromLong", "i64"),
    np.dtype(int): ("PyLong_FromLongLong", "i64"),
    np.dtype(float): ("PyFloat_FromDouble", "double"),
    np.dtype(complex): ("PyComplex_FromDoubles", "double", "double"),
}
_HANDOVER = "lambda s: dynamic.__setitem__(_, received(s, 0, _, _, keep))"
_FUNCTION_GETTERS = {"__code__": "PyFunction_GetCode", "__globals__": "PyFunction_GetGlobals"}


@functools.cache
def _parsed(pattern: str) -> ast.expr:
    return ast.parse(pattern, mode="eval").body


def _match(pattern: str, node: ast.expr) -> list[Any]:
    """What stands in the place of each `_`, or nothing if the rest differs."""
    found = []

    def fits(expected: Any, actual: Any) -> bool:
        if isinstance(expected, ast.Name) and expected.id == "_":
            found.append(actual)
            return not isinstance(actual, ast.Starred)
        if type(expected) is not type(actual):
            return False
        if isinstance(expected, list):
            return len(expected) == len(actual) and all(map(fits, expected, actual))
        if isinstance(expected, ast.AST):
            return all(fits(getattr(expected, f), getattr(actual, f)) for f in expected._fields)
        return bool(expected == actual)

    return found if fits(_parsed(pattern), node) else []


def _name(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ""


class _Host(ExpressionWriter):
    """Knows the forms that the steps of a host program take."""

    def __init__(self, module: ast.Module) -> None:
        *prologue, call = module.body
        assert isinstance(call, ast.FunctionDef)
        self.dtypes = {
            name: np.dtype(found[0].value)
            for name, value in _assignments(prologue)
            if (found := _match("np.dtype(_)", value))
        }
        assignments = dict(_assignments(ast.walk(call)))
        super().__init__(["function", "keywords", "out"], {"arguments", *assignments}, "raised")
        self.layouts: dict[str, dict[str, tuple[int, ...]]] = {}  # of what is known to be an array
        self.numbers: dict[str, tuple[str, ast.expr]] = {}  # results on the stack, and their dtypes
        # The arrays of one number that are read into variables n0, n1... serve nothing else.
        self.on_stack = {
            _name(found[0])
            for name, value in assignments.items()
            if name[:1] == "n" and (found := _match("_.item()", value) or _match("_[()]", value))
        }
        self.handovers: list[list[Any]] = []  # the key, dtype and dimensions of each
        self.python_receiver = ""
        self.result = self.variable("ptr", "null")
        self.run(call.body)

    def run(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            match statement:
                case ast.Try(steps):
                    self.on_error = "failed"
                    self.run(steps)
                    self.on_error = "raised"
                case ast.If(ast.UnaryOp(ast.Not(), guard), [ast.Return()]):
                    self.guard(guard)
                case ast.If(test, [ast.Raise(ast.expr() as error)]):
                    with self.skippable() as otherwise:
                        self.require(test, otherwise)
                        made = self.by_python(error)
                        self.python("void", "PyErr_SetObject", self.type_of(made), made)
                        self.leave_for("raised")
                case ast.Assign([ast.Name(name)], value) if name in self.on_stack:
                    self.numbers[name] = self.stand_in(), _match("empty((), _)", value)[0]
                case ast.Assign([ast.Name(name)], value):
                    self.locals[name] = self.value(value)
                    self.unready.discard(name)
                case ast.Return(ast.expr() as value):
                    self.put(self.result, self.value(value))
                case _:
                    raise UnsuitedError

    def value(self, node: ast.expr) -> str:
        if found := _match("arguments[_]", node):
            return self.get(self.word("%arguments", int(constant_of(found[0]))))
        if found := _match("type(_)", node):
            return self.type_of(self.value(*found))
        if (found := _match("empty(_, _)", node)) and _name(found[1]) in self.dtypes:
            return self.hold(self.new_array(self.value(found[1]), constant_of(found[0])))
        if (found := _match("_.dtype", node)) and _name(found[0]) in self.layouts:
            return self.field("ptr", self.value(*found), ARRAY_DTYPE)
        for pattern, is_weak in ("_.item()", True), ("_[()]", False):
            if (found := _match(pattern, node)) and _name(found[0]) in self.numbers:
                return self.hold(self.boxed(*self.numbers[_name(found[0])], is_weak))
        if isinstance(node, ast.Call) and _name(node.func) == "launch":
            return self.launch(node.args)
        if isinstance(node, ast.Call) and _name(node.func) == "callback_of":
            return self.callback(node)
        return super().value(node)

    def callback(self, node: ast.Call) -> str:
        """One that only takes over arrays whose sizes data decides needs no Python."""
        handovers = [_match(_HANDOVER, action) for action in node.args]
        if not all(handovers):
            return super().value(node)
        self.handovers = [[constant_of(each) for each in found] for found in handovers]
        self.python_receiver = f"lambda dynamic, *given: {ast.unparse(node)}(*given)"
        owner = ("ptr", self.tuple_of(["%self", self.locals["dynamic"]]))
        made = self.call("ptr", "PyCFunction_NewEx", ("ptr", "@receiver"), owner, ("ptr", "null"))
        return self.hold(made)

    def attribute(self, owner: str, name: str) -> str:
        if name not in _FUNCTION_GETTERS:
            return super().attribute(owner, name)
        result, kind = self.variable("ptr"), self.external("@PyFunction_Type")
        with self.skippable() as done:
            with self.when(self.let(f"icmp eq ptr {self.type_of(owner)}, {kind}")):
                self.put(result, self.python("ptr", _FUNCTION_GETTERS[name], owner))
                self.leave_for(done)
            self.put(result, super().attribute(owner, name))
        return self.get(result)

    def guard(self, node: ast.expr) -> None:
        """What it establishes holds from here on."""
        if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
            for part in node.values:
                self.guard(part)
        elif found := _match("len(arguments) == _", node):
            self.jump_if(f"icmp ne i64 %count, {int(constant_of(*found))}", "missed")
        elif not self.guard_sizes(node):
            self.require(node, "missed")
            if (found := _match("type(_) is ndarray", node)) and _name(*found):
                self.layouts[_name(*found)] = {}

    def guard_sizes(self, node: ast.expr) -> bool:
        for name, offset in ("shape", ARRAY_SHAPE), ("strides", ARRAY_STRIDES):
            found = _match(f"_.{name} == _", node)
            if found and _name(found[0]) in self.layouts and type(constant_of(found[1])) is tuple:
                array, sizes = self.value(found[0]), constant_of(found[1])
                ndim, first = self.field("i32", array, ARRAY_NDIM), self.field("ptr", array, offset)
                self.jump_if(f"icmp ne i32 {ndim}, {len(sizes)}", "missed")
                for axis, size in enumerate(sizes):
                    actual = self.get(self.word(first, axis), "i64")
                    self.jump_if(f"icmp ne i64 {actual}, {size}", "missed")
                self.layouts[_name(found[0])][name] = sizes
                return True
        return False

    def require(self, node: ast.expr, otherwise: str) -> None:
        for name, bit in ("aligned", ALIGNED), ("writeable", WRITEABLE):
            if (found := _match(f"_.flags.{name}", node)) and _name(*found) in self.layouts:
                flags = self.field("i32", self.value(*found), ARRAY_FLAGS)
                self.jump_if(f"icmp eq i32 {self.let(f'and i32 {flags}, {bit}')}, 0", otherwise)
                return
        pair = _match("may_share_memory(_, _)", node)
        if pair and all(self.has_elements(_name(each)) for each in pair):
            spans = [self.span(each) for each in pair]
            for (low, _), (_, high) in spans, spans[::-1]:
                self.jump_if(f"icmp uge ptr {low}, {high}", otherwise)
        else:
            super().require(node, otherwise)

    def has_elements(self, name: str) -> bool:
        layout = self.layouts.get(name, {})
        return len(layout) == 2 and all(layout["shape"])

    def span(self, node: ast.Name) -> tuple[str, str]:
        """The first byte of an array, and the one after its last."""
        array, layout = self.value(node), self.layouts[node.id]
        reaches = [(n - 1) * step for n, step in zip(*layout.values(), strict=True)]
        data = self.field("ptr", array, ARRAY_DATA)
        low, last = (self.moved(data, sum(pick(r, 0) for r in reaches)) for pick in (min, max))
        dtype = self.field("ptr", array, ARRAY_DTYPE)
        return low, self.moved(last, self.field("i64", dtype, DTYPE_ITEM_SIZE))

    def stand_in(self) -> str:
        """For an array of one number. The launcher reads nothing of it but the pointer to data."""
        array = self.variable(f"[{HEADER + ARRAY_DATA + 8} x i8]")
        number = self.variable("[2 x i64]", "zeroinitializer", align=16)
        self.put(self.moved(array, HEADER + ARRAY_DATA), number)
        return array

    def boxed(self, array: str, dtype: ast.expr, is_weak: bool) -> str:
        data = self.field("ptr", array, ARRAY_DATA)
        if not is_weak:
            return self.python("ptr", "PyArray_Scalar", data, self.value(dtype), "null")
        if self.dtypes[_name(dtype)] not in _BOXES:
            raise UnsuitedError
        maker, *types = _BOXES[self.dtypes[_name(dtype)]]
        parts = [(type, self.get(self.word(data, k), type)) for k, type in enumerate(types)]
        return self.call("ptr", maker, *parts)

    def launch(self, given: Sequence[ast.expr]) -> str:
        passed = [self.numbers.get(_name(each), [""])[0] or self.value(each) for each in given]
        arguments = ("ptr", "%self"), ("ptr", self.packed("ptr", passed)), ("i64", str(len(given)))
        return self.hold(self.call("ptr", thunk.METHOD, *arguments))

    def finished(self) -> str:
        """An exception among the guards is a miss, unless it is such as Ctrl-C."""
        self.do("br label %raised\nfailed:")
        kind = self.get(self.external("@PyExc_Exception"))
        is_caught = self.python("i32", "PyErr_ExceptionMatches", kind)
        self.jump_if(f"icmp eq i32 {is_caught}, 0", "raised")
        self.python("void", "PyErr_Clear")
        self.do("br label %missed\nmissed:")
        self.put(self.result, self.constant("MISS"))
        self.do("br label %raised\nraised:")
        result = self.get(self.result)
        self.python("void", "Py_IncRef", result)
        self.release()
        self.do(f"ret ptr {result}")
        head = "ptr %self, ptr %function, ptr %arguments, i64 %count, ptr %keywords, ptr %out"
        return self.function(f"private ptr @host({head})")

    def call_host(self, *arguments: tuple[str, str]) -> str:
        return self.let(f"call ptr @host(ptr %self, {', '.join(map(' '.join, arguments))})")

    def calling(self) -> str:
        function, arguments, keywords, out = (self.get(self.word("%given", k)) for k in range(4))
        items = ("ptr", self.moved(arguments, tuple.__basicsize__)), ("i64", self.length(arguments))
        self.do(
            f"ret ptr {self.call_host(('ptr', function), *items, ('ptr', keywords), ('ptr', out))}"
        )
        self.globals[method_definition(thunk.CALL, "call", "call")] = None
        return self.function("private ptr @call(ptr %self, ptr %given)")

    def entering(self) -> str:
        gate, items, count = self.get("%given"), self.word("%given", 1), self.let("sub i64 %n, 1")
        function, otherwise, environment, switch, note, mark = (
            self.item(gate, k) for k in range(6)
        )
        with self.skippable() as refused:
            is_off = self.python("i32", "PyDict_Contains", environment, switch)
            self.jump_if(f"icmp ne i32 {is_off}, 0", refused)
            keywords = self.keywords(self.word(items, count))
            rest = ("i64", count), ("ptr", keywords), ("ptr", self.external(NONE))
            result = self.call_host(("ptr", function), ("ptr", items), *rest)
            self.python("void", "Py_DecRef", keywords)
            with self.when(self.let(f"icmp ne ptr {result}, {self.constant('MISS')}"), True):
                self.python("void", "Py_IncRef", mark)
                self.call("i32", "PyList_SetItem", ("ptr", note), ("i64", "0"), ("ptr", mark))
                self.do(f"ret ptr {result}")
            self.python("void", "Py_DecRef", result)
        given = ("ptr", otherwise), ("ptr", items), ("i64", count), ("ptr", "%names")
        self.do(f"ret ptr {self.call('ptr', 'PyObject_Vectorcall', *given)}")
        self.globals[method_definition(thunk.ENTER, "enter", "enter", FASTCALL | KEYWORDS)] = None
        head = "ptr %self, ptr %given, i64 %n, ptr %names"
        return self.function(f"private ptr @enter({head})")

    def keywords(self, values: str) -> str:
        """A new reference to a dict of them, which is shared if it is empty."""
        keywords = self.variable("ptr", self.constant("{}"))
        with self.when(self.let("icmp eq ptr %names, null")):
            self.python("void", "Py_IncRef", self.get(keywords))
        with self.when(self.let("icmp ne ptr %names, null")):
            self.put(keywords, made := self.python("ptr", "PyDict_New"))
            with self.when(self.let(f"icmp eq ptr {made}, null"), returns=True):
                self.do("ret ptr null")
            with self.counting(self.length("%names"), 1) as k:
                entry = self.item("%names", k), self.get(self.word(values, k))
                status = self.python("i32", "PyDict_SetItem", made, *entry)
                with self.when(self.let(f"icmp ne i32 {status}, 0"), returns=True):
                    self.python("void", "Py_DecRef", made)
                    self.do("ret ptr null")
        return self.get(keywords)

    def receiving(self) -> str:
        """As `callback_of` with `received`, to which it leaves a large array."""
        self.do("%self = load ptr, ptr " + self.moved("%owner", tuple.__basicsize__))
        dynamic, given = self.item("%owner", 1), [self.get(self.word("%given", k)) for k in (0, 1)]
        action, slots = (self.python("ptr", "PyLong_AsVoidPtr", each) for each in given)
        for k, (key, dtype, ndim) in enumerate(self.handovers):
            with self.skippable() as otherwise:
                self.jump_if(f"icmp ne ptr {action}, inttoptr (i64 {k} to ptr)", otherwise)
                shape = [self.get(self.word(slots, 1 + axis), "i64") for axis in range(ndim)]
                size = str(np.dtype(dtype).itemsize)
                for length in shape:
                    size = self.let(f"mul i64 {size}, {length}")
                self.jump_if(f"icmp uge i64 {size}, {QUICK_COPY}", otherwise)
                array = self.new_array(self.constant(f"np.dtype({dtype!r})"), shape)
                with self.when(self.let(f"icmp ne ptr {array}, null")):
                    self.move(self.field("ptr", array, ARRAY_DATA), self.get(slots), size)
                    self.python("i32", "PyDict_SetItem", dynamic, self.constant(repr(key)), array)
                self.do(f"ret ptr {array}\n{self._fresh()}:")
        self.do(f"ret ptr {self.call_object(self.constant(self.python_receiver), dynamic, *given)}")
        self.globals[method_definition("receiver", "receive", "receive")] = None
        return self.function("private ptr @receive(ptr %owner, ptr %given)")


def _assignments(nodes: Any) -> Iterator[tuple[str, ast.expr]]:
    return ((_name(n.targets[0]), n.value) for n in nodes if isinstance(n, ast.Assign))


def host_ir(source: str) -> str | None:
    """None unless the program is worth compiling."""
    if not 0 < source.count("\n") <= MOST_LINES:
        return None
    try:
        code = _Host(ast.parse(source))
    except UnsuitedError:
        return None
    functions = [code.finished(), code.calling(), code.entering()]
    if code.handovers:
        functions.append(code.receiving())
    return "\n".join([*functions, string(thunk.OBJECTS, f"({', '.join(code.objects)},)")])
