"""Executes the statements of one call of one function, other than its loops."""

import ast
import enum
import functools
import importlib.util
import sys
from collections.abc import Callable, Sequence
from typing import Any

from sarjit.ast_frontend.adoption import require_unassigned
from sarjit.ast_frontend.attributes import attribute, set_attribute
from sarjit.ast_frontend.control import branch, for_each_type
from sarjit.ast_frontend.errors import PROGRAM_ERRORS, CompileError
from sarjit.ast_frontend.export import throw
from sarjit.ast_frontend.expressions import OPERATORS, Expressions
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.joins import KERNEL_RESULT
from sarjit.ast_frontend.liveness import Liveness, Names
from sarjit.ast_frontend.objects import Deferred, ListValue, tracked
from sarjit.ast_frontend.protocols import items, iterate
from sarjit.ast_frontend.scalars import Number, Scalar, check
from sarjit.ast_frontend.scopes import Scope
from sarjit.ast_frontend.setup import host_of
from sarjit.ast_frontend.source import Source
from sarjit.ast_frontend.stage import call, stage
from sarjit.ast_frontend.state import ANY, UNBOUND, Cell


class Jump(enum.IntEnum):
    NONE = 0
    CONTINUE = 1
    BREAK = 2
    RETURN = 3


class Statements(Expressions):
    def __init__(self, name: str, source: Source | None, scope: Scope, names: Liveness) -> None:
        super().__init__(name, source, scope)
        self.names = names
        self.variables = scope.variables
        self.loops: list[ast.stmt] = []
        # The jump under way, which becomes a run-time value when only some paths take it.
        self.jump = Cell(0)
        self.result = Cell(ANY, "the result" if stage().calls else KERNEL_RESULT)

    def run(self) -> Any:
        self.block(self.names.body)
        self.unless_jumped(lambda: self._return(None), lambda: self.unused(frozenset()))
        return self.result.value

    def set_jump(self, jump: Number) -> None:
        self.journal.set(self.jump, int(jump) if isinstance(jump, Jump) else jump)

    def unused(self, live: Names) -> set[Cell]:
        """The variables that nothing reads, if `live` are read unless there is a jump."""
        jump = self.jump.value
        targets = {Jump.NONE: live}
        if self.loops:
            targets[Jump.CONTINUE] = self.names.at_head[self.loops[-1]]
            targets[Jump.BREAK] = self.names.after[self.loops[-1]]
        reached = (names for to, names in targets.items() if isinstance(jump, Scalar) or jump == to)
        needed = self.names.captured.union(*reached)
        return {cell for name, cell in self.variables.items() if name not in needed}

    def unless_jumped(self, action: Callable[[], Any], unused: Callable[[], set[Cell]]) -> None:
        def proceed() -> None:
            self.set_jump(Jump.NONE)
            action()

        branch(self.jump.value == 0, proceed, lambda: None, unused)

    def block(self, statements: Sequence[ast.stmt]) -> None:
        for k, statement in enumerate(statements):
            if not isinstance(statement, ast.If):
                self.visit(statement)
            elif self.at(statement, functools.partial(self._if, rest=statements[k + 1 :])):
                return
            if isinstance(self.jump.value, Scalar) and (rest := statements[k + 1 :]):
                unused = functools.partial(self.unused, self.names.after[rest[-1]])
                return self.unless_jumped(functools.partial(self.block, rest), unused)
            if isinstance(self.jump.value, Scalar) or self.jump.value:
                return

    def _if(self, node: ast.If, rest: Sequence[ast.stmt]) -> bool:
        """True if the `rest` of the block was taken into the side that does not jump away."""
        condition = self.test(node.test)
        sides = [node.body, node.orelse]
        jumps = [
            bool(s) and isinstance(s[-1], ast.Return | ast.Break | ast.Continue) for s in sides
        ]
        absorbs = isinstance(condition, Scalar) and any(jumps)
        if absorbs:
            sides = [
                side if jumped else [*side, *rest]
                for side, jumped in zip(sides, jumps, strict=True)
            ]
        live = self.names.after[rest[-1] if absorbs and rest else node]
        branch(
            condition,
            lambda: self.block(sides[0]),
            lambda: self.block(sides[1]),
            lambda: self.unused(live),
        )
        return absorbs

    def assign(self, target: ast.expr, value: Any) -> None:
        self.at(target, lambda _: self._assign(target, value))

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name():
                value = tracked(value)
                is_global = target.id in self.names.globals
                (self.scope.write_global if is_global else self.scope.write)(target.id, value)
            case ast.Subscript():
                call("operator.setitem", self.visit(target.value), self.visit(target.slice), value)
            case ast.Attribute():
                set_attribute(self.visit(target.value), target.attr, value)
            case ast.Tuple() | ast.List():
                self._unpack(target.elts, value)

    @for_each_type
    def _unpack(self, targets: Sequence[ast.expr], value: Any) -> None:
        star = next((k for k, t in enumerate(targets) if isinstance(t, ast.Starred)), None)
        if star is None:
            series = iterate(value)
            message = f"expected {len(targets)} values to unpack, got {{0}}"
            check(series.count == len(targets), ValueError, message, series.count)
            values = [series.item(k) for k in range(len(targets))]
        else:
            values = items(value)
            end = len(values) - (len(targets) - star - 1)
            check(end >= star, ValueError, "not enough values to unpack")
            values[star:end] = [ListValue(tuple(values[star:end]))]
        for target, item in zip(targets, values, strict=True):
            self.assign(target.value if isinstance(target, ast.Starred) else target, item)

    def visit_Assign(self, node: ast.Assign) -> None:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.visit(node.value))

    def visit_AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Any) -> Any:
            name = OPERATORS[type(node.op)].rstrip("_")
            return call(f"operator.i{name}", old, self.visit(node.value))

        match target := node.target:
            case ast.Name():
                old = self.visit(target)
                if (new := updated(old)) is not old:
                    self.assign(target, new)
            case ast.Attribute():
                owner = self.visit(target.value)
                set_attribute(owner, target.attr, updated(attribute(owner, target.attr)))
            case ast.Subscript():
                owner, key = self.visit(target.value), self.visit(target.slice)
                call("sarjit.update_item", owner, key, updated)

    def visit_Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                pop = attribute(self.visit(target.value), "pop")
                stage().dispatch(pop, (self.visit(target.slice),), {})
            elif isinstance(target, ast.Name):
                self.assign(target, UNBOUND)
            else:
                raise CompileError("only a variable or an item can be deleted", "Assign None.")

    def visit_Expr(self, node: ast.Expr) -> None:
        self.visit(node.value)

    def visit_Pass(self, node: ast.stmt) -> None:
        pass

    visit_Global = visit_Nonlocal = visit_Pass

    def _return(self, value: Any) -> None:
        self.journal.set(self.result, value)
        self.set_jump(Jump.RETURN)

    def visit_Return(self, node: ast.Return) -> None:
        self._return(node.value and self.visit(node.value))

    def visit_Break(self, node: ast.Break) -> None:
        self.set_jump(Jump.BREAK)

    def visit_Continue(self, node: ast.Continue) -> None:
        self.set_jump(Jump.CONTINUE)

    def visit_Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            raise CompileError("a bare raise is not supported in a kernel", "Name the exception.")
        exception = self.visit(node.exc)
        if not isinstance(exception, Deferred):
            exception = stage().dispatch(exception, (), {})
        host = host_of(exception)
        if self.source is None and host and not host.varies:
            error = stage().host.example(host)
            if isinstance(error, (*PROGRAM_ERRORS, CompileError, NotImplementedError)):
                raise error
        raise throw(exception, *([self.visit(node.cause)] if node.cause else []))

    def visit_Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            message = (self.visit(node.msg),) if node.msg else ()
            raise throw(Deferred("{}(*{})", (AssertionError, message)))

        if __debug__:
            branch(self.test(node.test), lambda: None, fail)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> None:
        function = self.closure(node)
        for decorator in reversed(node.decorator_list):
            function = stage().dispatch(self.visit(decorator), (function,), {})
        self.scope.write(node.name, function)

    def visit_Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = self._imported(alias.name)
            top = alias.name.partition(".")[0]
            self.scope.write(
                alias.asname or top, admit(module if alias.asname else self._imported(top))
            )

    def visit_ImportFrom(self, node: ast.ImportFrom) -> None:
        function = stage().host.example(self.scope.function)
        relative = "." * node.level + (node.module or "")
        module = importlib.util.resolve_name(relative, function.__globals__.get("__package__"))
        for alias in node.names:
            require_unassigned(sys.modules.get(module), alias.name)
            self.scope.write(
                alias.asname or alias.name, admit(self._imported(f"{module}.{alias.name}"))
            )

    def _imported(self, name: str) -> HostValue:
        # What a module of the user's holds can change from one call to the next.
        module = HostValue(f"imported({name!a})", varies=True)
        stage().host.name(module)
        return module
