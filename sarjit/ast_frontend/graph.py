"""The typed graph: operations in blocks, each with its source position."""

import contextlib
import dataclasses
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from sarjit.ast_frontend.errors import CompileError, Position
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.state import now

# Counts discarded attempts too. The longest real chains need a few thousand.
MAX_OPERATIONS = 250_000
# Statements and expressions interpreted, which need not add any operation.
MAX_STEPS = 500_000
# Of statements, expressions and calls together. A helper that calls a helper takes about four.
MAX_NESTING = 500

T = TypeVar("T")
DType = np.dtype[Any]
Bounds = tuple[int, int]  # both inclusive
Facts = list[tuple["Node", int, int]]  # integers and their bounds


@dataclasses.dataclass(frozen=True)
class Tensor:
    dtype: DType
    shape: tuple[int | None, ...]


class TooLarge(Exception):
    """Carries a `CompileError` past every handler that would try another strategy."""


class Node:
    """One SSA value, and what is known about it. The facts of a tensor hold for each element."""

    constant: Any = None
    bounds: Bounds | None = None
    imaginary = False  # its real part is zero
    parts: "tuple[Node, Node] | None" = None  # of a complex number
    terms: "dict[Node | None, int] | None" = None  # an integer as a sum of multiples; None is 1
    implies: "tuple[Facts, Facts] | None" = None  # what a condition tells if false, and if true
    host: HostValue | None = None
    op: "Op | None" = None

    def __init__(self, type: DType | Tensor) -> None:
        self.type: Any = type
        self.birth = now()


@dataclasses.dataclass(eq=False)
class Op:
    name: str
    operands: Sequence[Node]
    results: Sequence[Node]
    attributes: dict[str, Any]
    regions: Sequence["Block"]
    position: Position | None

    def walk(self) -> Iterator["Op"]:
        yield self
        for block in self.regions:
            for op in block.ops:
                yield from op.walk()


class Block:
    def __init__(self, parent: "Block | None") -> None:
        self.parent = parent
        self.arguments: list[Node] = []
        self.ops: list[Op] = []
        self.known: dict[Hashable, Any] = {}  # what holds here and in the blocks within

    def argument(self, type: DType | Tensor) -> Node:
        self.arguments.append(Node(type))
        return self.arguments[-1]

    def contents(self, local: dict[Node, int]) -> Hashable:
        """Equal for two blocks that compute the same. `local` numbers the nodes inside."""
        described = []
        local.update({node: len(local) + k for k, node in enumerate(self.arguments)})
        for op in self.ops:
            operands = tuple(local.get(node, node) for node in op.operands)
            regions = tuple(block.contents(local) for block in op.regions)
            local.update({node: len(local) + k for k, node in enumerate(op.results)})
            types = tuple(node.type for node in op.results)
            described.append((op.name, operands, regions, types, *op.attributes.values()))
        return tuple(described)

    def recall(self, key: Hashable) -> Any:
        block: Block | None = self
        while block:
            if key in block.known:
                return block.known[key]
            block = block.parent
        return None


class Graph:
    def __init__(self) -> None:
        self.constants = Block(None)
        self.body = Block(self.constants)
        self.block = self.body
        self.position: Position | None = None
        self.size = 0  # counts every op ever added
        self.wasted = 0  # counts those of attempts that failed
        self.steps = self.nesting = 0

    def limit(self, count: int, most: int, what: str) -> None:
        if count > most:
            message = f"the function expands to more than {most} {what}"
            raise TooLarge(CompileError(message, "Split it into several kernels.", self.position))

    def expect_steps(self, count: int) -> None:
        self.limit(self.steps + count, MAX_STEPS, "statements and expressions")

    def add(
        self,
        name: str,
        operands: Sequence[Node],
        types: Sequence[DType | Tensor] = (),
        regions: Sequence[Block] = (),
        **attributes: Any,
    ) -> list[Node]:
        self.size += 1
        self.limit(self.size, MAX_OPERATIONS, "operations")
        results = [Node(type) for type in types]
        op = Op(name, operands, results, attributes, regions, self.position)
        self.block.ops.append(op)
        for result in results:
            result.op = op
        return results

    def pure(
        self, name: str, operands: Sequence[Node], type: DType | Tensor, **attributes: Any
    ) -> Node:
        """The result of an op without effects, shared with any equal one in scope."""
        key = (name, *operands, type, *attributes.values())
        return self.once(key, lambda: self.add(name, operands, [type], **attributes)[0])

    def equate(self, result: Node, other: Node) -> None:
        """For the rest of this block, the pure op that gave `result` gives `other`."""
        if op := result.op:
            self.block.known[op.name, *op.operands, result.type, *op.attributes.values()] = other

    def once(self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gave for this key earlier in scope, or else gives now."""
        found: T | None = self.block.recall(key)
        if found is None:
            found = self.block.known[key] = build()
        return found

    def constant(self, value: Any) -> Node:
        """The node for a NumPy scalar."""
        key = (value.dtype, value.tobytes())
        if key not in self.constants.known:
            with self.inside(self.constants):
                if value.dtype.kind == "c":
                    parts = self.constant(value.real), self.constant(value.imag)
                    (node,) = self.add("complex.create", parts, [value.dtype])
                    node.parts, node.imaginary = parts, bool(value.real == 0)
                else:
                    (node,) = self.add("arith.constant", [], [value.dtype], value=value)
            node.constant, node.birth = value, 0
            if value.dtype.kind in "biu":
                node.bounds = int(value), int(value)
            self.constants.known[key] = node
        found: Node = self.constants.known[key]
        return found

    @contextlib.contextmanager
    def inside(self, block: Block | None = None) -> Iterator[Block]:
        """Add ops to `block`, or to a new one that sees the current one."""
        outer = self.block
        self.block = block or Block(outer)
        try:
            yield self.block
        finally:
            self.block = outer

    def splice(self, block: Block) -> None:
        self.block.ops += block.ops
        self.block.known.update(block.known)
