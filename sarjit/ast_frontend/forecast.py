"""How much a call is certain to interpret, so that too much is refused before it is begun."""

import ast
import contextlib
import inspect
from collections.abc import Iterator, Sequence
from types import FunctionType

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.library import name_of
from sarjit.ast_frontend.liveness import liveness, own_nodes
from sarjit.ast_frontend.loops import TINY_LOOP
from sarjit.ast_frontend.source import definition
from sarjit.ast_frontend.stage import stage

_JUMPS = ast.Return | ast.Break | ast.Continue | ast.Raise


def least_steps(function: FunctionType) -> int:
    """A lower bound on the statements and expressions of one call, with those of its helpers."""
    known = stage().least_steps
    if function not in known:
        known[function] = 0  # a recursive call may be the last
        with contextlib.suppress(CompileError):  # raised again, with its position, if it is reached
            known[function] = _Forecast(function).steps
    return known[function]


class _Forecast:
    def __init__(self, function: FunctionType) -> None:
        names = liveness(definition(function)[1])
        self._globals = function.__globals__
        self._locals = names.locals.union(function.__code__.co_freevars, names.globals)
        # The body of a generator may never run.
        self.steps = 0 if inspect.isgeneratorfunction(function) else self._block(names.body)

    def _block(self, statements: Sequence[ast.stmt]) -> int:
        steps = 0
        for statement in statements:
            if isinstance(statement, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
                steps += 1 + sum(1 + self._callee(node) for node in _evaluated(statement.value))
                if isinstance(statement, ast.Return):
                    break
            elif any(isinstance(node, _JUMPS) for node in own_nodes(statement)):
                break
            elif isinstance(statement, ast.For) and (trips := self._unrolled_trips(statement)):
                steps += trips * self._block(statement.body)
        return steps

    def _callee(self, node: ast.expr) -> int:
        match node:
            case ast.Call(ast.Name(name)) if name not in self._locals:
                callee = self._globals.get(name)
                if type(callee) is FunctionType and not name_of(callee):
                    return least_steps(callee)
        return 0

    def _unrolled_trips(self, loop: ast.For) -> int:
        match loop.iter:
            case ast.Call(ast.Name("range"), [ast.Constant(int(count))]) if count <= TINY_LOOP:
                return 0 if "range" in self._locals or "range" in self._globals else count
        return 0


def _evaluated(root: ast.expr | None) -> Iterator[ast.expr]:
    """Parts of an expression that no condition or empty loop can skip."""
    pending = [root]
    while pending:
        match node := pending.pop():
            case ast.Call():
                pending += node.args
            case ast.BinOp():
                pending += node.left, node.right
            case ast.Tuple() | ast.List():
                pending += node.elts
        if node and not isinstance(node, ast.Starred):
            yield node
