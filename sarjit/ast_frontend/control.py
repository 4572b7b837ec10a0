"""Branches and loops on run-time values, for statements and for declarations alike."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Collection, Iterator
from typing import Any, ParamSpec

from sarjit.ast_frontend.errors import (
    PROGRAM_ERRORS,
    CompileError,
    FaultyProgram,
    faulty_program,
    is_program_error,
)
from sarjit.ast_frontend.graph import Block
from sarjit.ast_frontend.joins import Join
from sarjit.ast_frontend.objects import Undecided
from sarjit.ast_frontend.rows import Growing, Rows
from sarjit.ast_frontend.scalars import (
    BOOL,
    INT64,
    MAX_COUNT,
    Int,
    Number,
    Scalar,
    assume,
    assume_truth,
    bounds,
    cast,
    exception_name,
    fail_unless,
    negate,
    node_of,
    same,
)
from sarjit.ast_frontend.stage import PathEnds, stage
from sarjit.ast_frontend.state import ANY, Cell, Changes, now

# Each level doubles the time, since a body is interpreted twice to settle what it carries.
MAX_LOOP_DEPTH = 10

Cells = Collection[Cell]
P = ParamSpec("P")


@dataclasses.dataclass
class Trial:
    """Code that has been interpreted, but is not yet part of the program."""

    block: Block
    changes: Changes
    ended: bool = False  # it always fails the call

    def keep(self) -> None:
        stage().graph.splice(self.block)
        stage().journal.apply(self.changes)
        if self.ended:
            raise PathEnds

    def close(self, join: Join, path: int) -> None:
        """End the block by passing on what `join` carries."""
        current = stage()
        with current.graph.inside(self.block), current.journal.trial():
            current.journal.apply(self.changes)
            current.graph.add("scf.yield", join.nodes(path))


@contextlib.contextmanager
def trial(certain: bool = True) -> Iterator[Trial]:
    """Unless the code is `certain` to be reached, a fault in it is only raised at run time."""
    current = stage()
    graph = current.graph
    with graph.inside() as block, current.journal.trial() as changes:
        attempt = Trial(block, changes)
        try:
            yield attempt
        except PathEnds:
            attempt.ended = True
        except (FaultyProgram, *PROGRAM_ERRORS) as error:
            if certain or not (isinstance(error, FaultyProgram) or is_program_error(error)):
                raise
            fault = error if isinstance(error, FaultyProgram) else None
            fault = fault or faulty_program(type(error), str(error), graph.position)
            outer, graph.position = graph.position, fault.position
            fail_unless(False, f"{exception_name(fault.kind)}({fault.message!a})", kind=fault.kind)
            graph.position, attempt.ended = outer, True


def settled(condition: Number) -> Number:
    """A boolean as a constant, if it is known here or is to be specialised on."""
    if isinstance(condition, Scalar):
        low, high = bounds(condition)
        if low == high:
            return bool(low)
        # Trying both sides of each test would make a recursion take exponential time.
        current = stage()
        recurses = len(set(current.calls)) < len(current.calls)
        if condition.host and (recurses or condition.host.key in current.lessons.pinned):
            return bool(condition)
    return condition


def branch(
    condition: Number,
    then: Callable[[], Any],
    otherwise: Callable[[], Any],
    unused: Callable[[], Cells] = tuple,
) -> Any:
    """The result of `then()` if the boolean holds, or else of `otherwise()`. Only one of them runs.

    `unused` is asked at the end of each side for the cells that nothing will read.
    """
    condition = settled(condition)
    if isinstance(condition, Scalar):
        try:
            return _branch(condition, (then, otherwise), unused)
        except CompileError as error:
            if condition.host is None:
                if not isinstance(error, Growing) or not error.make_room():
                    raise
                return branch(condition, then, otherwise, unused)
    return then() if condition else otherwise()


def for_each_type(operation: Callable[P, Any]) -> Callable[P, Any]:
    """Where an operand has one of several types, apply `operation` in a branch for each."""

    @functools.wraps(operation)
    def apply(*operands: P.args, **keywords: P.kwargs) -> Any:
        if not stage().lessons.mixed or stage().in_element:
            return operation(*operands, **keywords)
        start = now()
        try:
            with trial() as attempt:
                result = operation(*operands, **keywords)
        except Undecided as undecided:
            if undecided.flag.node.birth > start:
                raise
            again = functools.partial(apply, *operands, **keywords)
            return branch(undecided.flag, again, again)
        attempt.keep()
        return result

    return apply


def _branch(condition: Scalar, bodies: Any, unused: Callable[[], Cells]) -> Any:
    current = stage()
    result = Cell(ANY)
    start = now()
    sides, dead = [], []
    for truth, body in zip((True, False), bodies, strict=True):
        with trial(certain=False) as side:
            assume_truth(condition, truth)
            current.journal.set(result, body())
        with current.journal.trial():
            current.journal.apply(side.changes)
            dead.append(unused())
        sides.append(side)
    if any(side.ended for side in sides) and not current.in_element:
        _fail_or_continue(condition, sides)
        return result.value
    ops = (inner for side in sides for op in side.block.ops for inner in op.walk())
    if condition.host and any(op.name == "sar.callback" for op in ops):
        # Even when it is off, `if verbose: print(...)` would keep a loop from running in parallel.
        raise CompileError("a set-up value decides whether this calls back")
    cells = {cell: None for side in sides for cell in side.changes if cell.birth < start}
    paths = [
        {c: ANY if c in gone or side.ended else side.changes.get(c, c.value) for c in cells}
        for side, gone in zip(sides, dead, strict=True)
    ]
    join = Join(paths, start, strict=condition.host is not None, condition=condition)
    for path, side in enumerate(sides):
        side.close(join, path)
    blocks = [side.block for side in sides]
    join.assign(current.graph.add("scf.if", [condition.node], join.types, blocks))
    return result.value


def _fail_or_continue(condition: Scalar, sides: list[Trial]) -> None:
    """One side fails the call, so the other needs no region."""
    graph = stage().graph
    failing = 0 if sides[0].ended else 1
    if condition.host and stage().host.example(condition.host) == (failing == 0):
        # Set-up code further on would be evaluated for values that this side exists to refuse.
        raise CompileError("the call being compiled fails here")
    ok = negate(condition) if failing == 0 else condition
    *others, last = sides[failing].block.ops
    if others or last.name != "sar.check":
        blocks = [Block(None), sides[failing].block]
        for block in blocks:
            with graph.inside(block):
                graph.add("scf.yield", [])
        graph.add("scf.if", [ok.node], [], blocks)
    else:
        graph.block.ops.append(dataclasses.replace(last, operands=[ok.node, *last.operands[1:]]))
    sides[1 - failing].keep()


def _iterate(
    body: Callable[[Block], None], counted: bool, certain: bool, unused: Cells, strict: bool
) -> tuple[Join, Block]:
    """Interpret a loop's body until the carried values are general enough for every iteration."""
    current = stage()
    start = now()
    paths: list[Changes] = [{}]
    join = Join(paths, start, strict)
    current.graph.limit(current.loop_depth + 1, MAX_LOOP_DEPTH, "nested loops")
    current.loop_depth += 1
    follows_while = current.follows_while
    try:
        while True:
            current.follows_while = follows_while
            with trial(certain) as iteration:
                if counted:
                    iteration.block.argument(INT64)
                join.assign([iteration.block.argument(type) for type in join.types])
                head = join.current()
                body(iteration.block)
            if iteration.ended:
                iteration.changes = head
            # A store also outdates arrays that earlier passes left behind, which do not count.
            changes = iteration.changes.items()
            paths.append({c: v for c, v in changes if c.birth < start and c not in unused})
            previous, join = join, Join(paths, start, strict)
            if join.signature() == previous.signature():
                iteration.close(join, -1)
                return join, iteration.block
    finally:
        current.loop_depth -= 1
        current.follows_while &= current.loop_depth > 0


def counter_below(counter: Int, count: Int) -> Int:
    return assume(counter, 0, min(max(bounds(count)[1] - 1, 0), MAX_COUNT))


def loop(count: Int, body: Callable[[Int], Any], unused: Cells = (), strict: bool = False) -> None:
    """Run `body(k)` for k from 0 to below `count`. It may store to arrays and set cells."""
    least, greatest = bounds(count)
    if greatest <= 0:
        return
    count = least if least == greatest else count

    def iteration(block: Block) -> None:
        body(counter_below(Scalar(block.arguments[0], weak=True), count))

    try:
        join, block = _iterate(iteration, True, least > 0, unused, strict)
    except Growing as growing:
        if growing.rate and not isinstance(count, Scalar):
            with contextlib.suppress(Growing):
                with trial() as attempt:
                    _fill_steadily(growing, count, body, unused, strict)
                return attempt.keep()
        if not growing.make_room():
            raise
        return loop(count, body, unused, strict)
    operands = [node_of(cast(limit, INT64)) for limit in (0, count, 1)] + join.nodes(0)
    join.assign(stage().graph.add("scf.for", operands, join.types, [block]), int(least > 0))


def _fill_steadily(
    growing: Growing, count: int, body: Callable[[Int], Any], unused: Cells, strict: bool
) -> None:
    """A list that gains as many items in each iteration has a static length."""
    journal, cell, rate = stage().journal, growing.cell, growing.rate
    before = len(cell.value)
    if not Growing(cell, growing.item, capacity=before + rate * count).make_room():
        raise growing

    def set_length(length: Int) -> None:
        if isinstance(cell.value, Rows):
            journal.set(cell, dataclasses.replace(cell.value, count=length))

    def iteration(k: Int) -> None:
        set_length(before + rate * k)
        body(k)
        if not isinstance(cell.value, Rows) or not same(cell.value.count - rate * k, before + rate):
            raise Growing(cell, None)
        set_length(before)

    loop(count, iteration, unused, strict)
    set_length(before + rate * count)


def loop_while(
    first: Number, body: Callable[[], Number], unused: Cells = (), strict: bool = False
) -> None:
    """If `first` holds, run `body()` until it returns false."""
    current = stage()
    first = settled(first)
    certain = not isinstance(first, Scalar)
    if certain and not first:
        return
    going = Cell(cast(first, BOOL))

    def iteration(_: Block) -> None:
        current.journal.set(going, cast(body(), BOOL))

    try:
        join, block = _iterate(iteration, False, certain, unused, strict)
    except Growing as growing:
        if not growing.make_room():
            raise
        return loop_while(first, body, unused, strict)
    initial = join.nodes(0)
    with current.graph.inside() as test, current.journal.trial():
        carried = [test.argument(type) for type in join.types]
        join.assign(carried)
        current.graph.add("scf.condition", [node_of(going.value), *carried])
    join.assign(current.graph.add("scf.while", initial, join.types, [test, block]), int(certain))


def fold(count: Int, initial: Any, step: Callable[[Int, Any], Any]) -> Any:
    """`state = step(k, state)` for k below `count`. The state is a value or a tuple of them."""
    state = Cell(initial)
    loop(count, lambda k: stage().journal.set(state, step(k, state.value)))
    return state.value


def repeat(initial: Any, condition: Callable[[Any], Number], step: Callable[[Any], Any]) -> Any:
    """`state = step(state)` for as long as `condition(state)` holds."""
    state = Cell(initial)

    def body() -> Number:
        stage().journal.set(state, step(state.value))
        return condition(state.value)

    loop_while(condition(initial), body)
    return state.value
