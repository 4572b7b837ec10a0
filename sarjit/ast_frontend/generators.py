"""Generator functions. The body of the loop that walks one is compiled in place of each `yield`.

So the two take turns as they do in Python, and no item is stored.
"""

import ast
import contextlib
import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

from sarjit.ast_frontend.arrays import Array, Stale
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.layouts import containers_in, taken_apart
from sarjit.ast_frontend.liveness import own_nodes
from sarjit.ast_frontend.objects import Extension, ListValue, NamedIterator
from sarjit.ast_frontend.scalars import Number, check, negate
from sarjit.ast_frontend.source import Definition
from sarjit.ast_frontend.stage import call, stage
from sarjit.ast_frontend.state import Cell

# Takes an item, and says whether to stop.
Consumer = Callable[[Any], Number]

_ITEM = "<item>"
_ENDINGS = ast.Break | ast.Return | ast.Raise


@contextlib.contextmanager
def stops_as_errors() -> Iterator[set[int]]:
    """A generator cannot raise `StopIteration`. Add the failures that are not its own."""
    failures = stage().failures
    first, exempt = len(failures), set[int]()
    try:
        yield exempt
    finally:
        for k, failure in enumerate(failures[first:], first):
            if failure.kind and issubclass(failure.kind, StopIteration) and k not in exempt:
                error = "RuntimeError('generator raised StopIteration')"
                failure.text, failure.kind = f"caused({error}, {failure.text})", RuntimeError


class Generator(NamedIterator):
    """A call that has not begun. `run` interprets a definition with its arguments."""

    def __init__(self, node: Definition, run: Callable[[Definition, Consumer], Any]) -> None:
        super().__init__(ListValue(()))
        self._node, self._run = node, run

    def feed(self, consumer: Consumer, *, may_stop: bool, uses_up: bool = True) -> None:
        super().opened(uses_up=uses_up)
        current = stage()
        calls = current.calls

        def outside(item: Any) -> Number:
            # A second call of the function from the loop's body is no recursion.
            inner, current.calls, first = current.calls, calls, len(current.failures)
            try:
                return consumer(item)
            finally:
                current.calls = inner
                exempt.update(range(first, len(current.failures)))

        current.calls = list(calls)
        try:
            with stops_as_errors() as exempt:
                self._run(_rewritten(self._node, may_stop), outside)
        finally:
            current.calls = calls

    def opened(self, *, uses_up: bool = True) -> ListValue:
        """All the items at once, which is only right if each stays as it was yielded."""
        collected = ListValue(())
        witness = ListValue(())  # which a change to any item outdates

        def keep(item: Any) -> bool:
            call("builtins.list.append", collected, item)
            for leaf in taken_apart(item)[1]:
                if isinstance(leaf, Array):
                    leaf.base.aliases[witness] = ()
            for container in containers_in(item):
                container.aliases[witness] = ()
            return False

        self.feed(keep, may_stop=False, uses_up=uses_up)
        if isinstance(witness.value, Stale):
            message = "this needs all the items of a generator that changes what it has yielded"
            raise CompileError(message, "Walk it in a for loop, or yield a copy.")
        return collected


class Managed(Extension):
    """What `contextlib.contextmanager` makes of a generator."""

    def __init__(self, generator: Generator) -> None:
        super().__init__()
        self._generator = generator

    def around(self, body: Callable[[Any], None]) -> None:
        has_run = Cell(False)

        def once(value: Any) -> bool:
            check(negate(has_run.value), RuntimeError, "generator didn't stop")
            stage().journal.set(has_run, True)
            body(value)
            return False

        self._generator.feed(once, may_stop=False)
        check(has_run.value, RuntimeError, "generator didn't yield")


def _yields(*roots: ast.AST) -> bool:
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(*roots))


@functools.lru_cache(maxsize=1024)
def is_generator(node: Definition) -> bool:
    return isinstance(node, ast.FunctionDef) and _yields(*node.body)


@functools.lru_cache(maxsize=256)
def _rewritten(node: Definition, may_stop: bool) -> Definition:
    result = copy.deepcopy(node)
    _Yields(may_stop).generic_visit(result)
    return ast.fix_missing_locations(result)


class _Yields(ast.NodeTransformer):
    """Leaves each `yield` as a statement, or as the condition of a `return`."""

    def __init__(self, may_stop: bool) -> None:
        self._may_stop = may_stop

    def visit_FunctionDef(self, node: Definition) -> ast.AST:
        return node

    visit_Lambda = visit_FunctionDef

    def visit_Try(self, node: ast.Try) -> ast.AST:
        if node.handlers and _yields(*node.body):
            # The handlers would take the errors of the loop's body too.
            raise CompileError("a yield within try and except is not supported", "Yield after it.")
        return self.generic_visit(node)

    def visit_While(self, node: ast.While) -> ast.AST:
        self.generic_visit(node)
        goes_on = isinstance(node.test, ast.Constant) and node.test.value and _yields(node)
        if goes_on and not any(isinstance(each, _ENDINGS) for each in own_nodes(node)):
            message = "this needs all the items of an endless generator"
            raise CompileError(message, "Walk it in a for loop that breaks.")
        return node

    def visit_Expr(self, node: ast.Expr) -> Any:
        match node.value:
            case ast.YieldFrom(iterable):
                each = ast.Expr(ast.Yield(ast.Name(_ITEM, ast.Load())))
                loop = ast.For(ast.Name(_ITEM, ast.Store()), iterable, [self.visit(each)], [])
                return ast.copy_location(loop, node)
            case ast.Yield() if self._may_stop:
                return ast.copy_location(ast.If(node.value, [ast.Return()], []), node)
            case ast.Yield():
                return node
        return self.generic_visit(node)

    def visit_Yield(self, node: ast.expr) -> Any:
        raise CompileError("the value of a yield is not supported", "Make it a statement.")

    visit_YieldFrom = visit_Yield
