"""Which names a function binds, and which of them can still be read at each point."""

import ast
import functools
from collections.abc import Iterator, Sequence

from sarjit.ast_frontend.source import Definition

Names = frozenset[str]
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def own_nodes(*roots: ast.AST) -> Iterator[ast.AST]:
    """The nodes under `roots`, leaving out the insides of nested functions."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Definition):
            pending += ast.iter_child_nodes(node)


def body_of(definition: Definition) -> list[ast.stmt]:
    if isinstance(definition, ast.Lambda):
        return [ast.copy_location(ast.Return(definition.body), definition.body)]
    return definition.body


def bound_names(*roots: ast.AST) -> Names:
    names: set[str] = set()
    private: set[ast.AST] = set()
    for node in own_nodes(*roots):
        if isinstance(node, ast.comprehension):
            private.update(ast.walk(node.target))
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.update([] if node in private else [node.id])
        elif isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler):
            names.update([node.name] if node.name else [])
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return frozenset(names)


def read_names(node: ast.AST | None) -> Names:
    if node is None:
        return frozenset()
    if isinstance(node, ast.Name):
        return frozenset([node.id] if isinstance(node.ctx, ast.Load) else [])
    names = frozenset().union(*map(read_names, ast.iter_child_nodes(node)))
    if isinstance(node, _COMPREHENSIONS):
        hidden = bound_names(*(generator.target for generator in node.generators))
        return (names - hidden) | read_names(node.generators[0].iter)
    return names


class Liveness:
    def __init__(self, definition: Definition) -> None:
        self.body = body_of(definition)
        nodes = list(own_nodes(*self.body))
        parameters = {node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)}
        shared = {
            n for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for n in node.names
        }
        self.globals = {n for node in nodes if isinstance(node, ast.Global) for n in node.names}
        self.locals: Names = (bound_names(*self.body) | parameters) - shared
        # A nested function may read these whenever it is called.
        self.captured: Names = frozenset().union(
            *(
                read_names(n) - liveness(n).locals | _nonlocals(n)
                for n in nodes
                if isinstance(n, Definition)
            )
        )
        # A `finally` may read these after any jump.
        finals = (s for node in nodes if isinstance(node, ast.Try) for s in node.finalbody)
        self.captured = self.captured.union(*map(read_names, finals))
        self.after: dict[ast.stmt, Names] = {}
        self.at_head: dict[ast.stmt, Names] = {}
        self._block(self.body, frozenset(), frozenset(), frozenset())

    def _block(self, block: Sequence[ast.stmt], live: Names, head: Names, exit: Names) -> Names:
        """The names live before `block`, given those after it, at `continue` and at `break`."""
        for statement in reversed(block):
            self.after[statement] = live
            live = self._statement(statement, live, head, exit)
        return live

    def _statement(self, node: ast.stmt, live: Names, head: Names, exit: Names) -> Names:
        match node:
            case ast.If():
                sides = (self._block(side, live, head, exit) for side in (node.body, node.orelse))
                return read_names(node.test).union(*sides)
            case ast.For() | ast.While():
                return self._loop(node, live, self._block(node.orelse, live, head, exit))
            case ast.With():
                return self._block(node.body, live, head, exit).union(*map(read_names, node.items))
            case ast.Try():
                return self._try(node, live, head, exit)
            case ast.Return() | ast.Raise():
                return read_names(node)
            case ast.Break():
                return exit
            case ast.Continue():
                return head
            case ast.AugAssign():
                return live | read_names(node) | bound_names(node.target)
            case ast.Assign():
                return (live - bound_names(*node.targets)) | read_names(node)
            case ast.AnnAssign(value=ast.expr()):
                return (live - bound_names(node.target)) | read_names(node)
            case ast.FunctionDef():
                return (live - {node.name}) | read_names(node)
        return live | read_names(node)

    def _try(self, node: ast.Try, live: Names, head: Names, exit: Names) -> Names:
        live = self._block(node.finalbody, live, head, exit)
        handling = frozenset().union(
            *(self._block(each.body, live, head, exit) for each in node.handlers)
        )
        live = self._block(node.orelse, live, head, exit)
        for statement in reversed(node.body):
            live = self._block([statement], live, head, exit) | handling
        return live

    def _loop(self, node: ast.For | ast.While, after: Names, finished: Names) -> Names:
        is_for = isinstance(node, ast.For)
        each_time = node.target if isinstance(node, ast.For) else node.test
        assigned = bound_names(each_time) if is_for else frozenset()
        head = self.at_head.get(node, frozenset()) | finished | after | read_names(each_time)
        while (grown := head | (self._block(node.body, head, head, after) - assigned)) != head:
            head = grown
        self.at_head[node] = head
        return head | read_names(getattr(node, "iter", None))


def _nonlocals(definition: Definition) -> Names:
    nodes = ast.walk(definition)
    return frozenset(
        name for node in nodes if isinstance(node, ast.Nonlocal) for name in node.names
    )


liveness = functools.lru_cache(maxsize=1024)(Liveness)
