"""`try` and `with`. A kernel never unwinds, so it has to foresee the errors that it catches.

A statement that fails at compile time leads straight to the handler. One that can fail at run time
has its checks tested ahead of it. What is left, such as a check inside a loop, ends the call with
an error that says so.
"""

import ast
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

from sarjit.ast_frontend.attributes import attribute
from sarjit.ast_frontend.control import Trial, branch, trial
from sarjit.ast_frontend.errors import CompileError, FaultyProgram
from sarjit.ast_frontend.export import throw
from sarjit.ast_frontend.generators import Managed
from sarjit.ast_frontend.graph import Op, Tensor
from sarjit.ast_frontend.host import HostValue, literal
from sarjit.ast_frontend.liveness import own_nodes, read_names
from sarjit.ast_frontend.objects import Deferred, Extension, describe
from sarjit.ast_frontend.protocols import has_method
from sarjit.ast_frontend.scalars import Int, exception_name, number
from sarjit.ast_frontend.setup import compose
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import UNBOUND, now
from sarjit.ast_frontend.statements import Jump, Statements

_NONE = -1  # in place of the number of a handler


class Inert(Extension):
    """A context manager that has no effect on a kernel, such as `np.errstate`."""

    def entered(self) -> Any:
        raise CompileError("this with statement gives no value in a kernel", "Leave out the as.")


@dataclasses.dataclass(frozen=True)
class Handler:
    node: ast.ExceptHandler
    kinds: HostValue

    def catches(self, kind: type[BaseException]) -> bool:
        test = HostValue("issubclass({}, {})", HostValue(exception_name(kind)), self.kinds)
        return bool(stage().host.specialise(test))

    @property
    def needs_exception(self) -> bool:
        nodes = own_nodes(*self.node.body)
        again = any(isinstance(node, ast.Raise) and node.exc is None for node in nodes)
        return again or self.node.name in read_names(self.node)

    @property
    def raises_again(self) -> bool:
        *others, last = self.node.body
        if not isinstance(last, ast.Raise) or not all(isinstance(n, ast.Expr) for n in others):
            return False
        return last.exc is None or (
            isinstance(last.exc, ast.Name) and last.exc.id == self.node.name
        )


def _handler_for(kind: type[BaseException] | None, handlers: Sequence[Handler]) -> int:
    return next((k for k, each in enumerate(handlers) if kind and each.catches(kind)), _NONE)


def _first_failure(ops: Sequence[Op], caught: dict[Op, int]) -> Int:
    """The number of the handler that these ops lead to. Nothing runs past a check that fails."""
    for k, op in enumerate(ops):
        if op in caught:
            rest = functools.partial(_first_failure, ops[k + 1 :], caught)
            return branch(number(op.operands[0]), rest, functools.partial(caught.get, op))
        stage().graph.block.ops.append(op)
    return _NONE


def _foreseen(attempt: Trial, handlers: Sequence[Handler], start: int) -> Int:
    """The number of the handler that a statement will lead to, if that can be told ahead of it."""
    ops, caught = attempt.block.ops, {}
    end, catches_all = 0, _handler_for(Exception, handlers) != _NONE
    for k, op in enumerate(ops):
        if op.name == "sar.check":
            failure = stage().failures[op.attributes["id"] - 1]
            which = _handler_for(failure.kind, handlers)
            if failure.oldest_change < start:
                break
            if which != _NONE and not handlers[which].needs_exception:
                caught[op], end = which, k + 1
        elif any(inner.name == "sar.callback" for inner in op.walk()):
            break
        elif catches_all and any(isinstance(node.type, Tensor) for node in op.results):
            # The test repeats the work, which is too dear where the handler is only a safety net.
            break
    return _first_failure(ops[:end], caught)


class Handlers(Statements):
    handling: Deferred | None = None  # the exception that a bare `raise` means

    def visit_Try(self, node: ast.Try) -> None:
        handlers = [Handler(each, self._kinds(each)) for each in node.handlers]
        body = functools.partial(self._protect, node, node.body, handlers)
        if node.finalbody:
            self._then(body, lambda: self.block(node.finalbody))
        else:
            body()

    def visit_With(self, node: ast.With) -> None:
        self._within(node.items, node.body)

    def _within(self, items: Sequence[ast.withitem], body: Sequence[ast.stmt]) -> None:
        if not items:
            return self.block(body)
        manager, target = self.visit(items[0].context_expr), items[0].optional_vars

        def inside(value: Any) -> None:
            if target:
                self.assign(target, value)
            self._within(items[1:], body)

        if isinstance(manager, Inert):
            return inside(target and manager.entered())
        if isinstance(manager, Managed):
            return manager.around(inside)
        if not has_method(manager, "__enter__"):
            raise CompileError(
                f"a with statement on {describe(manager)} is not supported",
                "Move it to the caller.",
            )
        entered = stage().dispatch(attribute(manager, "__enter__"), (), {})
        if target:
            self.assign(target, entered)
        self._then(
            lambda: self._within(items[1:], body),
            lambda: stage().dispatch(attribute(manager, "__exit__"), (None, None, None), {}),
        )

    def _then(self, action: Callable[[], None], cleanup: Callable[[], Any]) -> None:
        """Run `cleanup` after `action`, even if that jumps."""
        # An outer handler would skip the cleanup, so to it this counts as half done.
        self.journal.oldest_change = 0
        action()
        jump = self.jump.value
        self.set_jump(Jump.NONE)
        cleanup()
        self.unless_jumped(lambda: self.set_jump(jump), set)

    def visit_Raise(self, node: ast.Raise) -> None:
        if node.exc is None and self.handling:
            raise throw(self.handling)
        super().visit_Raise(node)

    def _kinds(self, node: ast.ExceptHandler) -> HostValue:
        kinds = compose("{}", [self.visit(node.type) if node.type else BaseException])
        if kinds is None:
            raise CompileError("an except clause must name its exceptions", "Name their classes.")
        return kinds

    def _protect(self, node: ast.Try, body: Sequence[ast.stmt], handlers: list[Handler]) -> None:
        if not body or not handlers:
            return self.block([*body, *node.orelse])
        unused = functools.partial(self.unused, self.names.after[node])
        start, fault = now(), None
        checks, outer_change = len(stage().failures), self.journal.oldest_change
        with self.journal.watch():
            try:
                with trial() as attempt:
                    self._run_uncaught(body[0], handlers)
            except FaultyProgram as error:
                fault = error
            changed = self.journal.oldest_change < start
        if fault:
            return self._catch(fault, attempt, changed, handlers)
        which = _foreseen(attempt, handlers, start)
        # An outer `try` must neither undo earlier statements nor take what is meant for this one.
        for failure in stage().failures[checks:]:
            failure.oldest_change = min(failure.oldest_change, outer_change)
            if _handler_for(failure.kind, handlers) != _NONE:
                failure.kind = None

        def proceed() -> None:
            if type(which) is int:
                attempt.keep()
            else:
                self._run_uncaught(body[0], handlers)
            self.unless_jumped(lambda: self._protect(node, body[1:], handlers), unused)

        action: Callable[[], None] = proceed
        for k, handler in enumerate(handlers):
            handle = functools.partial(self.block, handler.node.body)
            if not handler.needs_exception:
                action = functools.partial(branch, which == k, handle, action, unused)
        action()

    def _run_uncaught(self, statement: ast.stmt, handlers: Sequence[Handler]) -> None:
        """Run a statement, and mark each of its errors that a handler was meant for."""
        current = stage()
        checks, callbacks = len(current.failures), len(current.callbacks)
        clauses = "".join(
            f"({current.host.name(each.kinds)}, {each.raises_again}), " for each in handlers
        )
        place = literal(str(self.graph.position))
        # No handler can be reached from within a loop.
        rolls_solvers, current.rolls_solvers = current.rolls_solvers, False
        try:
            self.block([statement])
        finally:
            current.rolls_solvers = rolls_solvers
            for failure in current.failures[checks:]:
                failure.text = f"uncaught({failure.text}, ({clauses}), {place})"
            current.callbacks[callbacks:] = [
                f"attempted(lambda: {action}, ({clauses}), {place})"
                for action in current.callbacks[callbacks:]
            ]

    def _catch(
        self, fault: FaultyProgram, attempt: Trial, changed: bool, handlers: Sequence[Handler]
    ) -> None:
        which = _handler_for(fault.kind, handlers)
        # A TypeError can also be the compiler's word for what it lacks, which must not be hidden.
        if which == _NONE or (fault.kind is TypeError and handlers[which].catches(Exception)):
            raise fault
        if changed:
            raise CompileError(
                f"a kernel cannot catch an error in a half-done statement: {fault.message}",
                "Put the try around just the operation that fails.",
                fault.position,
            )
        self.graph.splice(attempt.block)
        node, outer = handlers[which].node, self.handling
        self.handling = Deferred(f"{exception_name(fault.kind)}({{}})", fault.arguments)
        if node.name:
            self.scope.write(node.name, self.handling)
        try:
            self.block(node.body)
        finally:
            self.handling = outer
        if node.name:
            self.scope.write(node.name, UNBOUND)
