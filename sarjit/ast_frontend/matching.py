"""Rewrites `match` statements as the chains of `if` that they stand for."""

import ast

# No variable of the user's can have this name. A `match` in a case may reuse it, as the tests of
# the outer one are over by then.
SUBJECT = "the subject of match"
_UNSUPPORTED = ast.MatchSequence | ast.MatchMapping | ast.MatchClass


def rewrite_matches(tree: ast.AST) -> None:
    """In place. One that takes its subject apart is left, to be refused if a kernel reaches it."""
    for parent in ast.walk(tree):
        for field in "body", "orelse", "finalbody":
            if isinstance(block := getattr(parent, field, None), list):
                block[:] = [each for statement in block for each in _rewritten(statement)]


def _rewritten(node: ast.stmt) -> list[ast.stmt]:
    if not isinstance(node, ast.Match):
        return [node]
    if any(isinstance(n, _UNSUPPORTED) for case in node.cases for n in ast.walk(case.pattern)):
        return [node]
    chain: list[ast.stmt] = []
    for case in reversed(node.cases):
        test = _condition(case.pattern)
        test = ast.BoolOp(ast.And(), [test, case.guard]) if case.guard else test
        chain = [ast.copy_location(ast.If(test, case.body, chain), case.pattern)]
    keep = ast.Assign([ast.Name(SUBJECT, ast.Store())], node.subject)
    return [*map(ast.fix_missing_locations, [ast.copy_location(keep, node.subject), *chain])]


def _condition(pattern: ast.pattern | None) -> ast.expr:
    subject = ast.Name(SUBJECT, ast.Load())
    match pattern:
        case ast.MatchValue():
            return ast.Compare(subject, [ast.Eq()], [pattern.value])
        case ast.MatchSingleton():
            return ast.Compare(subject, [ast.Is()], [ast.Constant(pattern.value)])
        case ast.MatchOr():
            return ast.BoolOp(ast.Or(), [*map(_condition, pattern.patterns)])
        case ast.MatchAs(name=str(name)):
            # A tuple that is not empty is true, whatever it holds.
            capture = ast.Tuple([ast.NamedExpr(ast.Name(name, ast.Store()), subject)], ast.Load())
            return ast.BoolOp(ast.And(), [_condition(pattern.pattern), capture])
    return ast.Constant(True)
