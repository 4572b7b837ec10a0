"""Runs the frontend's graph on scalars: loops unroll, and branches become selects."""

import contextlib
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import Block, Node, Op, Tensor
from sarjit.ast_frontend.scalars import BOOL, real_dtype
from sarjit.lowering.stream.builder import MOST_VALUES, too_large
from sarjit.lowering.stream.elements import Dense, Elements, Stored, paired, parts
from sarjit.lowering.stream.firing import Channel, Check, Loop, Path, Transfer, Value, in_order

# A loop that data can end is unrolled if it is then seen to end within this many iterations.
MOST_UNSURE_ITERATIONS = 64
# The ops of the graph that may be run for one firing. Most only compute indices, and fold away.
MOST_STEPS = 15 * MOST_VALUES

Step = Callable[[list[Any]], list[Any]]


class Flattener(Elements):
    def __init__(self, owner_of: Callable[[Node], Path], in_registers: set[Path]) -> None:
        super().__init__()
        self.known: dict[Node, Any] = {}
        self.checks: list[Check] = []
        self.reads: list[Transfer] = []
        self.writes: list[Transfer] = []
        self._owner_of = owner_of
        self._in_registers = in_registers
        self._reached = self.true  # whether the code being run lies on the path taken
        self._unblocked = self.true  # whether each wait of the present attempt has passed
        self._items: dict[Channel, tuple[Value, ...]] = {}
        self._maps: dict[Hashable, Dense] = {}
        self._captures: dict[Op, list[Node]] = {}
        self._steps = 0

    def run(self, block: Block, arguments: Sequence[Any] = ()) -> list[Any]:
        """What the block's terminator passes on."""
        known = self.known
        known.update(zip(block.arguments, arguments, strict=True))
        self._steps += len(block.ops)
        if self._steps > MOST_STEPS:
            raise too_large(self.position)
        for op in block.ops[:-1]:
            self._at(op)
            operands = [known[node] for node in op.operands]
            special = _SPECIAL.get(op.name)
            if special is None:
                known[op.results[0]] = self._scalar(op, operands)
            else:
                known.update(zip(op.results, special(self, op, *operands), strict=True))
        return [known[node] for node in block.ops[-1].operands]

    def _at(self, op: Op) -> None:
        self.position = op.position
        if op.results:
            self.owner = self._owner_of(op.results[0])

    def _refusal(self, message: str, remedy: str) -> CompileError:
        return CompileError(message, remedy, self.position)

    def _scalar(self, op: Op, operands: list[Any]) -> Any:
        name, dtype = op.name, op.results[0].type
        if name == "arith.select":
            return self.merged(*operands)
        if name == "arith.constant":
            return self.constant(op.attributes["value"])
        if op.attributes.get("in_half_turns"):
            operands = [
                self.op("arith.mulf", x, self.constant(x.dtype.type(np.pi))) for x in operands
            ]
        if dtype.kind == "c" or name.startswith("complex."):
            return self.complex_op(name, operands, dtype)
        if name == "math.fma":
            return self.op("arith.addf", self.op("arith.mulf", *operands[:2]), operands[2])
        if name in ("arith.minsi", "arith.maxsi"):
            return self.combined(name[6:9], *operands)
        return self.op(
            name, *operands, dtype=dtype, detail=next(iter(op.attributes.values()), None)
        )

    def _sizes(self, values: Sequence[Value]) -> list[int]:
        if any(value.constant is None for value in values):
            raise self._refusal(
                "data decides the size of this array or list, which must be fixed in a stream",
                "Keep the largest size, and use a mask or a count.",
            )
        sizes = [max(int(value.constant), 0) for value in values]
        if math.prod(sizes) > MOST_VALUES:
            raise too_large(self.position)
        return sizes

    def _each(self, block: Block, shape: Sequence[int]) -> list[list[Any]]:
        indices = itertools.product(*([*map(self.integer, range(size))] for size in shape))
        return [self.run(block, index) for index in indices]

    def _map(self, op: Op, *dynamic: Value) -> list[Any]:
        if op not in self._captures:
            inner = list(op.walk())
            made = {node for each in inner for node in each.results}
            made |= {node for each in inner for block in each.regions for node in block.arguments}
            self._captures[op] = list({n for each in inner for n in each.operands} - made)
        # A map in a loop is often the same in each iteration.
        key = (op, self._reached, *(self.known[node] for node in self._captures[op]))
        if key not in self._maps:
            given = iter(dynamic)
            fixed = op.results[0].type.shape
            shape = self._sizes([next(given) if n is None else self.integer(n) for n in fixed])
            self._maps[key] = Dense(tuple(shape), [e for (e,) in self._each(op.regions[0], shape)])
        return [self._maps[key]]

    def _load(self, op: Op, array: Any, *index: Value) -> list[Any]:
        empty = 0 in array.shape
        return [self.number(0, op.results[0].type) if empty else self.element(array, index)]

    def _store(self, op: Op, array: Any, *operands: Any) -> list[Any]:
        is_scatter = op.name == "sar.scatter"
        writes = self._each(op.regions[0], self._sizes(operands)) if is_scatter else [operands]
        self._at(op)
        return [array if 0 in array.shape else self.with_stores(array, writes, self._in_registers)]

    def _dim(self, op: Op, array: Any) -> list[Any]:
        return [self.integer(array.shape[op.attributes["axis"]])]

    def _along(self, op: Op, array: Any, *_window: Value) -> list[Any]:
        array, axis, dtype = self.dense(array), op.attributes["axis"], op.results[0].type.dtype
        kind, size = op.attributes.get("kind", ""), array.shape[axis]
        stride = math.prod(array.shape[axis + 1 :])

        def results(line: list[Any]) -> list[Any]:
            if op.name == "sar.reduce":
                return [self.reduced(kind, line, dtype, contiguous=stride == 1)]
            if op.name == "sar.scan":
                return list(itertools.accumulate(line, lambda a, b: self.combined(kind, a, b)))
            if op.name == "sar.fft":
                return self.transformed(line, op.attributes["sign"], dtype)
            return [pair[op.name == "sar.argsort"] for pair in self.ordered(line)]

        elements: list[Any] = []
        for outer in range(math.prod(array.shape[:axis])):
            plane = array.elements[outer * size * stride : (outer + 1) * size * stride]
            lines = [results(plane[inner::stride]) for inner in range(stride)]
            elements += itertools.chain(*zip(*lines, strict=True))
        kept = () if op.name == "sar.reduce" else (size,)
        return [Dense((*array.shape[:axis], *kept, *array.shape[axis + 1 :]), elements)]

    @contextlib.contextmanager
    def _only_if(self, condition: Value) -> Iterator[None]:
        outer, self._reached = self._reached, self.both(self._reached, condition)
        try:
            yield
        finally:
            self._reached = outer

    def _all_merged(self, condition: Value, a: Sequence[Any], b: Sequence[Any]) -> list[Any]:
        if any(getattr(x, "shape", 0) != getattr(y, "shape", 0) for x, y in zip(a, b, strict=True)):
            self._sizes([condition])
        return [self.merged(condition, *pair) for pair in zip(a, b, strict=True)]

    def _if(self, op: Op, condition: Value) -> list[Any]:
        if condition.constant is not None:
            return self.run(op.regions[not condition.constant])
        sides = []
        for block, taken in zip(op.regions, (condition, self.negate(condition)), strict=True):
            with self._only_if(taken):
                sides.append(self.run(block))
        self._at(op)
        return self._all_merged(condition, *sides)

    def _for(self, op: Op, first: Value, end: Value, step: Value, *initial: Any) -> list[Any]:
        def iteration(carried: list[Any]) -> list[Any]:
            return [self.op("arith.addi", carried[0], step), *self.run(op.regions[0], carried)]

        def test(carried: list[Any]) -> list[Any]:
            return [self.compare("lt", carried[0], end)]

        return self._repeat(op, op.regions[0].arguments, test, iteration, [first, *initial])[1:]

    def _while(self, op: Op, *initial: Any) -> list[Any]:
        test, body = op.regions
        steps = (lambda carried: self.run(test, carried)), lambda carried: self.run(body, carried)
        return self._repeat(op, body.arguments, *steps, list(initial))

    def _repeat(
        self, op: Op, nodes: list[Node], test: Step, iteration: Step, initial: list[Any]
    ) -> list[Any]:
        exits, carried = [], initial
        marks = len(self.checks), len(self.reads), len(self.writes), self._unblocked
        with contextlib.ExitStack() as nested:
            while (going := test(carried)[0]) is not self.false:
                if going is not self.true:
                    exits.append((going, carried))
                    nested.enter_context(self._only_if(going))
                if len(exits) > MOST_UNSURE_ITERATIONS:
                    break
                carried = iteration(carried)
        self._at(op)
        if going is self.false:
            for went_on, left_with in exits[::-1]:
                carried = self._all_merged(went_on, carried, left_with)
            return carried
        if marks[1:] != (len(self.reads), len(self.writes), self._unblocked):
            raise self._refusal(
                "a loop that data ends cannot read or write a port",
                "Move one item in each call, and keep the count in an attribute.",
            )
        del self.checks[marks[0] :]
        return self._rolled(op, [node.type for node in nodes], test, iteration, initial)

    def _rolled(
        self, op: Op, types: list[Any], test: Step, iteration: Step, initial: list[Any]
    ) -> list[Any]:
        def packed(values: Sequence[Value]) -> list[Any]:
            rest, result = iter(values), []
            for type, example in zip(types, initial, strict=True):
                dtype = type.dtype if isinstance(type, Tensor) else type
                elements = paired([next(rest) for _ in self.reals(example)], dtype)
                result.append(Dense(example.shape, elements) if dtype is not type else elements[0])
            return result

        first = [value for each in initial for value in self.reals(each)]
        carried = [self.leaf("sar.carried", value.dtype, None) for value in first]
        outer, self.checks = self.checks, []
        going = self.both(self._reached, self._unblocked, test(packed(carried))[0])
        with self._only_if(going):
            after = iteration(packed(carried))
        self._at(op)
        self._all_merged(going, after, initial)
        following = [value for each in after for value in self.reals(each)]
        # A failed check ends the loop, and is made again on what the loop leaves.
        inner, self.checks, count = self.checks, outer, len(first)
        for check in inner:
            for value in (check.ok, *check.details):
                first.append(self.integer(1, value.dtype))
                carried.append(self.leaf("sar.carried", value.dtype, None))
                following.append(value)
            going = self.both(going, carried[-1 - len(check.details)])
        varying = dict.fromkeys(carried)
        for value in in_order([going, *following]):
            if any(operand in varying for operand in value.operands):
                varying[value] = None
        read = (going, *following, *(each for value in varying for each in value.operands))
        outside = {value: None for value in read if value not in varying}
        loop = Loop(carried, going, following, list(varying)[len(carried) :])
        whole = self.op("scf.while", *first, *outside, dtype=BOOL, detail=loop)
        last = [
            self.op("sar.result", whole, dtype=v.dtype, detail=k) for k, v in enumerate(carried)
        ]
        rest = iter(last[count:])
        self.checks += [
            Check(next(rest), check.failure, tuple(next(rest) for _ in check.details))
            for check in inner
        ]
        return packed(last)

    def reals(self, whole: Any) -> list[Value]:
        """The scalars of an element or of an array."""
        elements = self.dense(whole).elements if isinstance(whole, Dense | Stored) else [whole]
        return [value for element in elements for value in parts(element)]

    def _check(self, op: Op, ok: Value, *details: Value) -> list[Any]:
        ok = self.either(self.negate(self.both(self._reached, self._unblocked)), ok)
        if ok is not self.true:
            self.checks.append(Check(ok, op.attributes["id"], details))
        return []

    def _callback(self, op: Op, *_: Any) -> list[Any]:
        if self._reached is self.false:
            return []
        raise self._refusal(
            "a stream method cannot print, log, or show more than two integers in an exception",
            "Keep the value in an attribute, and report it after the scan.",
        )

    def _wait(self, op: Op, ready: Value) -> list[Any]:
        self._unblocked = self.both(self._unblocked, self.either(self.negate(self._reached), ready))
        return []

    def _attempted(self, op: Op) -> list[Any]:
        passed, self._unblocked = self._unblocked, self.true
        return [passed]

    def _read(self, op: Op) -> list[Any]:
        channel = op.attributes["channel"]
        if channel not in self._items:
            count = math.prod(channel.shape) * (1 + (channel.dtype.kind == "c"))
            real = real_dtype(channel.dtype)
            self._sizes([self.integer(count)])
            leaves = (self.leaf("sar.input", real, (channel, k)) for k in range(count))
            self._items[channel] = tuple(leaves)
        self.reads.append(Transfer(channel, self._reached, self._items[channel], op.position))
        return [Dense(channel.shape, paired(self._items[channel], np.dtype(channel.dtype)))]

    def _write(self, op: Op, item: Any) -> list[Any]:
        values = tuple(self.reals(item))
        self.writes.append(Transfer(op.attributes["channel"], self._reached, values, op.position))
        return []


_SPECIAL: dict[str, Callable[..., list[Any]]] = {
    **{f"scf.{name}": getattr(Flattener, f"_{name}") for name in ("if", "for", "while")},
    **{f"sar.{n}": getattr(Flattener, f"_{n}") for n in ("map", "load", "store", "dim", "check")},
    **{f"sar.{n}": getattr(Flattener, f"_{n}") for n in ("read", "write", "wait", "attempted")},
    "sar.callback": Flattener._callback,
    **{f"sar.{name}": Flattener._along for name in ("reduce", "scan", "sort", "argsort", "fft")},
    "sar.scatter": Flattener._store,
}
