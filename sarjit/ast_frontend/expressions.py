"""Evaluates the expressions of one call of one function."""

import ast
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.attributes import attribute, inherited
from sarjit.ast_frontend.control import branch, settled
from sarjit.ast_frontend.errors import CompileError, Position, faulty_program, is_program_error
from sarjit.ast_frontend.graph import MAX_NESTING, TooLarge
from sarjit.ast_frontend.objects import DictValue, ListValue
from sarjit.ast_frontend.protocols import dict_key, entries, items, truth
from sarjit.ast_frontend.scalars import Number, fail_unless
from sarjit.ast_frontend.scopes import Closure, Scope
from sarjit.ast_frontend.setup import defer
from sarjit.ast_frontend.source import Definition, Source
from sarjit.ast_frontend.stage import PathEnds, Restart, call, stage

OPERATORS: dict[Any, str] = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Mod: "mod"},
    **{ast.FloorDiv: "floordiv", ast.Pow: "pow", ast.MatMult: "matmul", ast.BitXor: "xor"},
    **{ast.BitAnd: "and_", ast.BitOr: "or_", ast.LShift: "lshift", ast.RShift: "rshift"},
    **{ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Not: "not_"},
    **{ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"},
    **{ast.Is: "is_", ast.IsNot: "is_not"},
}

_UNSUPPORTED_SYNTAX = {
    ast.TryStar: ("except*", "Use a plain except."),
    ast.ClassDef: ("a class definition", "Define the class outside the kernel."),
    ast.Match: ("a pattern of a sequence, a mapping or a class", "Use if and elif."),
}


def located(error: Exception, position: Position | None) -> Exception:
    """What to raise in place of an exception from the code at `position`."""
    if isinstance(error, CompileError):
        error.position = error.position or position
        return error
    if isinstance(error, TooLarge):
        located(error.args[0], position)
    if isinstance(error, PathEnds | Restart | TooLarge):
        return error
    if isinstance(error, RecursionError):
        message = "expressions, statements or calls are nested too deeply"
        return TooLarge(CompileError(message, "Replace recursion with a loop.", position))
    remedy = "Write it with plain arrays and numbers, and report this as a gap in sarjit."
    result = CompileError(f"this cannot be compiled: {error!r}", remedy, position)
    if is_program_error(error):
        result = faulty_program(type(error), str(error), position)
    result.__cause__ = error
    return result


class Expressions:
    """With no `source` the code is sarjit's own, and all of it points at the user's call."""

    def __init__(self, name: str, source: Source | None, scope: Scope) -> None:
        self.name = name
        self.source = source
        self.scope = scope
        self.graph = stage().graph
        self.journal = stage().journal
        self.caller = self.graph.position

    def at(self, node: ast.AST, action: Callable[[Any], Any]) -> Any:
        """Run `action(node)`, stamping the node's position on every op and every error."""
        graph, outer = self.graph, self.graph.position
        if self.source:
            graph.position = self.source.position(node, self.name, self.caller)
        graph.steps, graph.nesting = graph.steps + 1, graph.nesting + 1
        try:
            graph.expect_steps(0)
            graph.limit(graph.nesting, MAX_NESTING, "levels of nesting")
            return action(node)
        except Exception as error:
            replacement, current = located(error, graph.position), stage()
            may_stop = current.stops_at and self.source and not current.in_element
            if may_stop and current.stops_at == str(replacement):
                fail_unless(False, "CompileError('')")
                raise PathEnds from None
            raise replacement from replacement.__cause__
        finally:
            graph.position, graph.nesting = outer, graph.nesting - 1

    def visit(self, node: ast.AST) -> Any:
        return self.at(node, getattr(self, f"visit_{type(node).__name__}", self._unsupported))

    def _unsupported(self, node: ast.AST) -> None:
        what, remedy = _UNSUPPORTED_SYNTAX.get(type(node), (f"{type(node).__name__} syntax", ""))
        raise CompileError(f"{what} is not supported in a kernel", remedy)

    def test(self, node: ast.expr) -> Number:
        """The truth of an expression, whose operands need then have no type in common."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, self.test)
        return settled(self.at(node, lambda _: truth(self.visit(node))))

    def _short_circuit(
        self, op: ast.boolop, nodes: Sequence[ast.expr], evaluate: Callable[[Any], Any]
    ) -> Any:
        first = evaluate(nodes[0])
        if len(nodes) == 1:
            return first
        # As a condition, `data or True` is then a constant, which can end a recursion.
        known = isinstance(op, ast.Or) if evaluate == self.test else first
        sides = [lambda: self._short_circuit(op, nodes[1:], evaluate), lambda: known]
        then, otherwise = sides if isinstance(op, ast.And) else sides[::-1]
        return branch(truth(first), then, otherwise)

    def spread(self, nodes: Sequence[ast.expr]) -> tuple[Any, ...]:
        values = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values += items(self.visit(node.value))
            else:
                values.append(self.visit(node))
        return tuple(values)

    def closure(self, node: Definition) -> Closure:
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        pairs = [
            *zip(
                positional[len(positional) - len(arguments.defaults) :],
                arguments.defaults,
                strict=True,
            ),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.visit(default) for parameter, default in pairs if default}
        return Closure(node, self.source, self.scope, defaults)

    def visit_Constant(self, node: ast.Constant) -> Any:
        return node.value

    def visit_Name(self, node: ast.Name) -> Any:
        return self.scope.read(node.id)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        value = self.visit(node.value)
        self.scope.write(node.target.id, value)
        return value

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        owner = node.value
        if isinstance(owner, ast.Call) and getattr(owner.func, "id", None) == "super":
            kind, instance = self.spread(owner.args) or self._class_and_self()
            return inherited(kind, instance, node.attr)
        found = attribute(self.visit(owner), node.attr)
        # sarjit's own code works on the numbers, which a kernel holds in native order.
        is_own_dtype = self.source is None and isinstance(found, np.dtype)
        return found.newbyteorder("=") if is_own_dtype else found

    def _class_and_self(self) -> tuple[Any, Any]:
        first = stage().host.example(self.scope.function).__code__.co_varnames[0]
        return self.scope.read("__class__"), self.scope.read(first)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        return call("operator.getitem", self.visit(node.value), self.visit(node.slice))

    def visit_Slice(self, node: ast.Slice) -> Any:
        return slice(*(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Tuple(self, node: ast.Tuple) -> Any:
        return self.spread(node.elts)

    def visit_List(self, node: ast.List) -> Any:
        return ListValue(self.spread(node.elts))

    def visit_Set(self, node: ast.Set) -> Any:
        return call("builtins.set", self.spread(node.elts))

    def visit_Dict(self, node: ast.Dict) -> Any:
        contents: dict[Any, Any] = {}
        for key, value in zip(node.keys, node.values, strict=True):
            if key is None:
                contents.update(entries(self.visit(value)))
            else:
                fixed = dict_key(self.visit(key))
                contents[fixed] = self.visit(value)
        return DictValue(contents)

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return self.closure(node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        operand = (self.test if isinstance(node.op, ast.Not) else self.visit)(node.operand)
        return call(f"operator.{OPERATORS[type(node.op)]}", operand)

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        # A long sum nests to the left, which is walked without recursion.
        chain = [node]
        while isinstance(chain[-1].left, ast.BinOp):
            chain.append(chain[-1].left)
        value = self.visit(chain[-1].left)

        def apply(link: ast.BinOp) -> Any:
            return call(f"operator.{OPERATORS[type(link.op)]}", value, self.visit(link.right))

        for link in reversed(chain):
            value = self.at(link, apply)
        return value

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._short_circuit(node.op, node.values, self.visit)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        condition = self.test(node.test)
        return branch(condition, lambda: self.visit(node.body), lambda: self.visit(node.orelse))

    def visit_Compare(self, node: ast.Compare) -> Any:
        return self._compare(self.visit(node.left), node.ops, node.comparators)

    def _compare(self, left: Any, ops: Sequence[ast.cmpop], operands: Sequence[ast.expr]) -> Any:
        op, operand = ops[0], operands[0]
        if isinstance(op, ast.In | ast.NotIn):
            if isinstance(operand, ast.Set):
                # A set holds only constants, and these members may be data.
                right: Any = tuple(self.spread(operand.elts))
                result = call("sarjit.has_key", right, left)
            else:
                right = self.visit(operand)
                result = call("operator.contains", right, left)
            result = result if isinstance(op, ast.In) else call("operator.not_", result)
        else:
            right = self.visit(operand)
            result = call(f"operator.{OPERATORS[type(op)]}", left, right)
        if len(ops) == 1:
            return result
        return branch(
            truth(result), lambda: self._compare(right, ops[1:], operands[1:]), lambda: result
        )

    def visit_Call(self, node: ast.Call) -> Any:
        callee = self.visit(node.func)
        match node.args:
            case [ast.Starred(rows)] if callee is zip:
                return call("sarjit.unzip", self.visit(rows), **self._keywords(node))
        return stage().dispatch(callee, self.spread(node.args), self._keywords(node))

    def _keywords(self, node: ast.Call) -> dict[str, Any]:
        keywords: dict[str, Any] = {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            for name, item in ({keyword.arg: value} if keyword.arg else entries(value)).items():
                if name in keywords:
                    raise TypeError(f"got multiple values for keyword argument {name!r}")
                keywords[name] = item
        return keywords

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        return defer("''.join({})", tuple(map(self.visit, node.values)))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> Any:
        value = self.visit(node.value)
        operand = {"s": "str({})", "r": "repr({})", "a": "ascii({})"}.get(
            chr(max(node.conversion, 0)), "{}"
        )
        specification = self.visit(node.format_spec) if node.format_spec else ""
        return defer(f"format({operand}, {{}})", value, specification)
