"""Loops and comprehensions: when they unroll, and what is tried when their types do not settle."""

import ast
import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from sarjit.ast_frontend.control import (
    Trial,
    branch,
    counter_below,
    for_each_type,
    loop,
    loop_while,
    trial,
)
from sarjit.ast_frontend.errors import CompileError, NotStatic
from sarjit.ast_frontend.expressions import located
from sarjit.ast_frontend.generators import Consumer, Generator, stops_as_errors
from sarjit.ast_frontend.graph import Block, Tensor, TooLarge
from sarjit.ast_frontend.handlers import Handlers
from sarjit.ast_frontend.liveness import bound_names, own_nodes, read_names
from sarjit.ast_frontend.objects import DictValue, ListValue, Series
from sarjit.ast_frontend.protocols import MOST_ITEMS, dict_key, iterate, iterator_of
from sarjit.ast_frontend.scalars import Int, Number, Scalar, refuse_unless, same, select
from sarjit.ast_frontend.scopes import Scope
from sarjit.ast_frontend.stage import call, stage
from sarjit.ast_frontend.state import ANY, Cell
from sarjit.ast_frontend.statements import Jump

# An unrolled loop fuses with its neighbours, and costs compile time in proportion.
SHORT_LOOP = 16
# A loop that stores along an axis can become a threaded sweep, and one that may end early would
# nest its iterations, so those only unroll if this short.
TINY_LOOP = 4
# The operations that unrolling by choice may add for one loop.
UNROLL_BUDGET = 2500
# A solver of this many operations fuses with nothing, so even a tiny loop round one stays a loop.
LARGE_SOLVER = 500
# Unless an array has more elements than this, and may need all the threads or be split in slabs.
MOST_SOLVED = 1 << 20
# When shapes change from one iteration to the next, up to this many unroll and keep them static.
MEDIUM_LOOP = 32
# How many iterations may be taken out of a loop to settle its types, as for `s = 0; s = s + row`.
MOST_PEELED = 2
# A `while` over constants, as in the search for a power of two, is run for this long.
MOST_CONSTANT_ITERATIONS = 256
# Attempts multiply in nested loops, so the search ends once this many operations are thrown away.
MOST_WASTED = 15_000

Attempt = Callable[[], None]


def _first_that_compiles(attempts: Sequence[Attempt]) -> None:
    failures, graph = [], stage().graph
    for attempt in attempts:
        size, wasted = graph.size, graph.wasted
        try:
            with trial() as outcome:
                attempt()
        except NotStatic as failure:
            failures.append(failure)
            graph.wasted = wasted + graph.size - size
            if graph.wasted > MOST_WASTED:
                raise TooLarge(located(failures[0], graph.position)) from None
        else:
            return outcome.keep()
    raise failures[0]


def _own_jumps(statements: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that leave a loop with this body."""
    for node in statements:
        if isinstance(node, ast.Break | ast.Return):
            yield node
        elif isinstance(node, ast.For | ast.While):
            yield from (n for n in own_nodes(*node.body) if isinstance(n, ast.Return))
            yield from _own_jumps(node.orelse)
        elif isinstance(node, ast.If | ast.With):
            yield from _own_jumps([*node.body, *getattr(node, "orelse", ())])
        elif isinstance(node, ast.Try):
            handling = (each for handler in node.handlers for each in handler.body)
            yield from _own_jumps([*node.body, *handling, *node.orelse, *node.finalbody])


def _stores_by_counter(node: ast.For) -> bool:
    counters = bound_names(node.target)
    stores = (n for n in own_nodes(*node.body) if isinstance(n, ast.Subscript))
    return any(isinstance(n.ctx, ast.Store) and counters & read_names(n) for n in stores)


def _is_large_solver(iteration: Trial) -> bool:
    def iterates(block: Block) -> bool:
        branches = (b for op in block.ops if op.name.startswith("scf.") for b in op.regions)
        return any(op.name == "scf.while" for op in block.ops) or any(map(iterates, branches))

    ops = [inner for op in iteration.block.ops for inner in op.walk()]
    if len(ops) <= LARGE_SOLVER or not iterates(iteration.block):
        return False
    shapes = (node.type.shape for op in ops for node in op.operands if type(node.type) is Tensor)
    return all(math.prod(filter(None, shape)) <= MOST_SOLVED for shape in shapes)


def _count_checks(code: Trial) -> int:
    """Leaves out those of sums and products, nearly all of which are dropped later."""
    checks = (inner for op in code.block.ops for inner in op.walk() if inner.name == "sar.check")
    return sum(check.operands[0] not in stage().overflows for check in checks)


class Frame(Handlers):
    """One call of one function."""

    consumer: Consumer | None = None  # takes what a generator yields

    def visit_Yield(self, node: ast.Yield) -> Number:
        if self.consumer is None:
            raise CompileError("a lambda that yields is not supported", "Use def.")
        return self.consumer(node.value and self.visit(node.value))

    def visit_For(self, node: ast.For) -> None:
        self._walk(node, self.visit(node.iter))

    @for_each_type
    def _walk(self, node: ast.For, iterable: Any) -> None:
        leaves, unused = any(_own_jumps(node.body)), self.unused(self.names.at_head[node])

        def body(item: Any) -> None:
            self.assign(node.target, item)
            self._body(node)

        iterable = self.at(node.iter, lambda _: iterator_of(iterable))
        if isinstance(iterable, Generator):
            self.at(node.iter, lambda _: self._consume(iterable, body, unused, leaves))
            return self._finish(node)
        series = self.at(node.iter, lambda _: iterate(iterable))
        iteration = functools.partial(self._step, series, body, leaves)
        short = TINY_LOOP if leaves or _stores_by_counter(node) else SHORT_LOOP
        self._repeat(series, iteration, short, unused, leaves)
        self._finish(node)

    def _consume(
        self, generator: Generator, body: Callable[[Any], None], unused: set[Cell], leaves: bool
    ) -> None:
        def take(item: Any) -> Number:
            self.set_jump(Jump.NONE)
            body(item)
            # The generator's loops know nothing of these, and would carry them.
            self.journal.apply(dict.fromkeys(unused, ANY))
            return self.jump.value != 0

        generator.feed(take, may_stop=leaves)

    def _step(self, series: Series, body: Callable[[Any], None], leaves: bool, k: Int) -> None:
        """The count of a loop is fixed as it starts, so its lists must keep their lengths."""
        lengths = [iterate(each).count for each in series.lists]
        body(series.item(k))
        has_left = leaves and self.jump.value != 0
        for each, before in zip(series.lists, lengths, strict=True):
            if has_left is not True and not same(before, after := iterate(each).count):
                refuse_unless(
                    has_left | (before == after),
                    "a list cannot change its length while a loop walks over it",
                    "Use a while loop, or build a second list.",
                )

    def _body(self, node: ast.For | ast.While) -> None:
        self.loops.append(node)
        try:
            self.block(node.body)
        finally:
            self.loops.pop()
        jump = self.jump.value
        leaves = any(_own_jumps(node.body))
        self.set_jump(select(jump == int(Jump.CONTINUE), 0, jump) if leaves else Jump.NONE)

    def _finish(self, node: ast.For | ast.While) -> None:
        """Run the `else` of a loop, and end a `break`."""
        returns = any(isinstance(jump, ast.Return) for jump in _own_jumps(node.body))
        jump, live = self.jump.value, self.names.after[node]
        self.set_jump(select(jump == int(Jump.BREAK), 0, jump) if returns else Jump.NONE)

        def completed() -> None:
            self.set_jump(Jump.NONE)
            self.block(node.orelse)

        if node.orelse:
            branch(jump == 0, completed, lambda: None, lambda: self.unused(live))

    def _repeat(
        self,
        series: Series,
        iteration: Callable[[Int], None],
        short: int,
        unused: set[Cell],
        leaves: bool,
    ) -> None:
        count = series.count
        # A count in a global or a closure, as opposed to an argument, is part of the code.
        if isinstance(count, Scalar) and count.host and not count.host.from_argument:
            count = count.__index__() if short and count <= short else count
        is_short = not isinstance(count, Scalar) and (count <= short or not series.rolled)

        def unrolled() -> None:
            if count.__index__() > MOST_ITEMS:
                raise NotStatic("too many iterations to unroll")
            self._unroll(range(count), iteration, unused)

        def rolled(peeled: int, strict: bool = True) -> Attempt:
            return lambda: self._roll(0, peeled, count, iteration, unused, leaves, strict)

        as_loop = rolled(0) if series.rolled else None
        if is_short and self._unroll_within_budget(count, iteration, unused, as_loop):
            return
        attempts = [
            *map(rolled, range(MOST_PEELED + 1)),
            rolled(0, False),
            rolled(1, False),
            unrolled,
        ]
        if not isinstance(count, Scalar) and count <= MEDIUM_LOOP:
            attempts = [*attempts[:2], unrolled]
        _first_that_compiles(attempts)

    def _unroll_within_budget(
        self,
        count: int,
        iteration: Callable[[Int], None],
        unused: set[Cell],
        as_loop: Attempt | None,
    ) -> bool:
        size = self.graph.size
        with trial() as first:
            self._unroll(range(min(count, 1)), iteration, unused)
        if as_loop and count > TINY_LOOP and (self.graph.size - size) * count > UNROLL_BUDGET:
            return False
        if as_loop and count > 1 and stage().rolls_solvers and _is_large_solver(first):
            # An attempt that is not kept may still leave arrays marked as aliases.
            stage().tried_rolling_solver = True
            with contextlib.suppress(CompileError):
                with trial() as whole:
                    _first_that_compiles([as_loop])
                # Otherwise the counter may fail where a constant would not, as in `2**-k`.
                if _count_checks(whole) <= _count_checks(first):
                    whole.keep()
                    return True
        first.keep()
        self._unroll(range(1, count), iteration, unused)
        return True

    def _unroll(self, steps: range, iteration: Callable[[Int], None], unused: set[Cell]) -> None:
        for k in steps:
            self.unless_jumped(functools.partial(iteration, k), lambda: unused)

    def _roll(
        self,
        first: int,
        peeled: int,
        count: Int,
        iteration: Callable[[Int], None],
        unused: set[Cell],
        leaves: bool,
        strict: bool,
    ) -> None:
        """Iterations from `first` on, of which those before `peeled` come before the loop."""
        if first < peeled:

            def peel() -> None:
                iteration(first)
                rest = (first + 1, peeled, count, iteration, unused, leaves, strict)
                self.unless_jumped(lambda: self._roll(*rest), lambda: unused)

            branch(count > first, peel, lambda: None, lambda: unused)
        elif leaves:
            counter = Cell(first)

            def step() -> Number:
                k = counter_below(counter.value, count)
                self.set_jump(Jump.NONE)
                iteration(k)
                self.journal.set(counter, k + 1)
                return (self.jump.value == 0) & (k + 1 < count)

            loop_while(count > first, step, unused, strict)
        else:
            loop(count - first, lambda k: iteration(k + first), unused, strict)

    def visit_While(self, node: ast.While) -> None:
        unused = self.unused(self.names.at_head[node])

        def step() -> Number:
            self.set_jump(Jump.NONE)
            self._body(node)
            return branch(self.jump.value == 0, lambda: self.test(node.test), lambda: False)

        def rolled(going: Number, peeled: int, strict: bool) -> None:
            if peeled:
                branch(
                    going, lambda: rolled(step(), peeled - 1, strict), lambda: None, lambda: unused
                )
            else:
                loop_while(going, step, unused, strict)

        def unrolled(going: Number) -> None:
            for _ in range(MOST_CONSTANT_ITERATIONS):
                if not going:
                    return
                going = step()
            raise NotStatic("too many iterations to unroll")

        going = self.test(node.test)
        if not self._run_over_constants(going, step):
            attempts = [functools.partial(rolled, going, k, True) for k in range(MOST_PEELED + 1)]
            attempts.append(functools.partial(unrolled, going))
            attempts += [functools.partial(rolled, going, k, False) for k in (0, 1)]
            _first_that_compiles(attempts)
            stage().follows_while = stage().loop_depth > 0
        self._finish(node)

    def _run_over_constants(self, going: Number, step: Callable[[], Number]) -> bool:
        with contextlib.suppress(NotStatic):
            with trial() as run:
                for _ in range(MOST_CONSTANT_ITERATIONS):
                    if isinstance(going, Scalar) or run.block.ops or not going:
                        break
                    going = step()
            if not (isinstance(going, Scalar) or going or run.block.ops):
                run.keep()
                return True
        return False

    def _comprehend(self, generators: Sequence[ast.comprehension], emit: Callable[[], Any]) -> None:
        first = self.visit(generators[0].iter)
        outer = self.scope
        self.scope = Scope(bound_names(*(g.target for g in generators)), outer.function, outer)
        try:
            self._generate(generators, first, emit)
        finally:
            self.scope = outer

    @for_each_type
    def _generate(
        self, generators: Sequence[ast.comprehension], iterable: Any, emit: Callable[[], Any]
    ) -> None:
        generator, *inner = generators
        targets = bound_names(*(each.target for each in generators))
        unused = {self.scope.variables[name] for name in targets}

        def filtered(conditions: Sequence[ast.expr]) -> None:
            if conditions:
                test = self.test(conditions[0])
                branch(test, lambda: filtered(conditions[1:]), lambda: None, lambda: unused)
            elif inner:
                self._generate(inner, self.visit(inner[0].iter), emit)
            else:
                emit()

        def body(item: Any) -> None:
            self.assign(generator.target, item)
            filtered(generator.ifs)

        if isinstance(source := iterator_of(iterable), Generator):
            return self._consume(source, body, unused, leaves=False)
        series = iterate(source)
        iteration = functools.partial(self._step, series, body, False)
        self._repeat(series, iteration, SHORT_LOOP, unused, leaves=False)

    def visit_ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp) -> Any:
        result = ListValue(())
        self._comprehend(
            node.generators, lambda: call("builtins.list.append", result, self.visit(node.elt))
        )
        return result

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> Any:
        with stops_as_errors():
            result = self.visit_ListComp(node)
        result.is_iterator = True
        return result

    def visit_SetComp(self, node: ast.SetComp) -> Any:
        return call("builtins.set", self.visit_ListComp(node))

    def visit_DictComp(self, node: ast.DictComp) -> Any:
        result = DictValue({})
        self._comprehend(
            node.generators,
            lambda: result.store(dict_key(self.visit(node.key)), self.visit(node.value)),
        )
        return result
