"""Writes LLVM IR for Python expressions, by Python's C API, or failing that as calls of lambdas."""

import ast
from collections.abc import Sequence
from typing import Any

from sarjit.backends.cpu.objects import NONE, ObjectWriter

# A lambda takes longer than the same expression in a function, so many would lose the gain.
MOST_LAMBDAS = 16

_COMPARISONS = {ast.Lt: 0, ast.LtE: 1, ast.Eq: 2, ast.NotEq: 3, ast.Gt: 4, ast.GtE: 5}


class UnsuitedError(Exception):
    """The program is better left to Python."""


def constant_of(node: ast.expr) -> Any:
    """Its value if that is spelt out and cannot change, or else None."""
    try:
        hash(value := ast.literal_eval(node))
    except (TypeError, ValueError):
        return None
    return value


class ExpressionWriter(ObjectWriter):
    """New references are held until `release`. Objects that never change are items of `%self`."""

    def __init__(self, parameters: Sequence[str], unready: set[str], on_error: str) -> None:
        super().__init__()
        self.objects: dict[str, int] = {}  # the Python that makes each, and its place, from 1
        self.locals = {name: f"%{name}" for name in parameters}
        self.unready = unready  # the names that are neither locals yet nor globals
        self.on_error = on_error  # the label to go to with an exception
        self._held = self._lambdas = 0

    def constant(self, text: str) -> str:
        return self.item("%self", self.objects.setdefault(text, 1 + len(self.objects)))

    def hold(self, new: str) -> str:
        self.put(self.word("%held", self._held), new)
        self._held += 1
        self.jump_if(f"icmp eq ptr {new}, null", self.on_error)
        return new

    def release(self) -> None:
        """Comes last. Only those on the path that was taken are not null."""
        held = f"[{self._held} x ptr]"
        self._slots += [f"%held = alloca {held}", f"store {held} zeroinitializer, ptr %held"]
        with self.counting(str(self._held), 1) as k, self.skippable() as empty:
            reference = self.get(self.word("%held", k))
            self.jump_if(f"icmp eq ptr {reference}, null", empty)
            self.python("void", "Py_DecRef", reference)

    def made(self, maker: str, *objects: str) -> str:
        return self.hold(self.python("ptr", maker, *objects))

    def values(self, *nodes: ast.expr | None) -> list[str]:
        return [self.value(node) if node else self.external(NONE) for node in nodes]

    def value(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name) if name not in self.unready:
                return self.locals.get(name) or self.constant(name)
            case ast.Constant(None):
                return self.external(NONE)
            case _ if constant_of(node) is not None:
                return self.constant(ast.unparse(node))
            case ast.Attribute(ast.Name("np")):
                return self.constant(ast.unparse(node))
            case ast.Attribute(owner, name):
                return self.attribute(self.value(owner), name)
            case ast.Subscript(owner, key):
                return self.made("PyObject_GetItem", *self.values(owner, key))
            case ast.Slice(start, stop, step):
                return self.made("PySlice_New", *self.values(start, stop, step))
            case ast.Call(callee, given, []) if ast.Starred not in map(type, given):
                return self.hold(self.call_object(*self.values(callee, *given)))
            case ast.Tuple(items) if ast.Starred not in map(type, items):
                return self.tuple_of(self.values(*items))
            case ast.Dict([]):
                return self.made("PyDict_New")
            case ast.IfExp(test, chosen, other):
                return self.choice(test, chosen, other)
        return self.by_python(node)

    def attribute(self, owner: str, name: str) -> str:
        return self.made("PyObject_GetAttr", owner, self.constant(repr(name)))

    def tuple_of(self, items: Sequence[str]) -> str:
        self.globals["declare ptr @PyTuple_Pack(i64, ...)"] = None
        given = "".join(f", ptr {item}" for item in items)
        return self.hold(self.let(f"call ptr (i64, ...) @PyTuple_Pack(i64 {len(items)}{given})"))

    def by_python(self, node: ast.expr) -> str:
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        self._lambdas += 1
        if names & self.unready or self._lambdas > MOST_LAMBDAS:
            raise UnsuitedError
        used = sorted(names & self.locals.keys())
        function = self.constant(f"lambda {', '.join(used)}: {ast.unparse(node)}")
        return self.hold(self.call_object(function, *(self.locals[name] for name in used)))

    def choice(self, test: ast.expr, chosen: ast.expr, other: ast.expr) -> str:
        result = self.variable("ptr")
        with self.skippable() as done:
            with self.skippable() as otherwise:
                self.require(test, otherwise)
                self.put(result, self.value(chosen))
                self.leave_for(done)
            self.put(result, self.value(other))
        return self.get(result)

    def expect(self, wanted: bool, otherwise: str, test: str, *arguments: tuple[str, str]) -> None:
        answer = self.call("i32", test, *arguments)
        self.jump_if(f"icmp slt i32 {answer}, 0", self.on_error)
        self.jump_if(f"icmp ne i32 {answer}, {int(wanted)}", otherwise)

    def compare(self, left: str, op: ast.cmpop, right: str, otherwise: str) -> None:
        if isinstance(op, ast.Is | ast.IsNot):
            test = "ne" if isinstance(op, ast.Is) else "eq"
            self.jump_if(f"icmp {test} ptr {left}, {right}", otherwise)
        elif isinstance(op, ast.In | ast.NotIn):
            pair = ("ptr", right), ("ptr", left)
            self.expect(isinstance(op, ast.In), otherwise, "PySequence_Contains", *pair)
        else:
            # This takes an object to equal itself. Floats, which may not, are guarded otherwise.
            operands = ("ptr", left), ("ptr", right), ("i32", str(_COMPARISONS[type(op)]))
            self.expect(True, otherwise, "PyObject_RichCompareBool", *operands)

    def require(self, node: ast.expr, otherwise: str) -> None:
        """Go to the label unless the condition holds."""
        match node:
            case ast.BoolOp(ast.And(), parts):
                for part in parts:
                    self.require(part, otherwise)
            case ast.BoolOp(ast.Or(), parts):
                with self.skippable() as holds:
                    for part in parts:
                        self.refuse(part, holds)
                    self.leave_for(otherwise)
            case ast.UnaryOp(ast.Not(), opposite):
                self.refuse(opposite, otherwise)
            case ast.Compare(first, ops, others):
                left = self.value(first)
                for op, other in zip(ops, others, strict=True):
                    right = self.value(other)
                    self.compare(left, op, right, otherwise)
                    left = right
            case _:
                self.expect(True, otherwise, "PyObject_IsTrue", ("ptr", self.value(node)))

    def refuse(self, node: ast.expr, label: str) -> None:
        """Go to the label if the condition holds."""
        with self.skippable() as otherwise:
            self.require(node, otherwise)
            self.leave_for(label)
