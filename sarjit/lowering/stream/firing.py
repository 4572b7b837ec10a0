"""What every target of a stateful class is made from.

A firing is one call of a method, with its loops unrolled, its arrays taken apart and its branches
turned into selects. All of its values are computed from the state as the call found it, and all of
its effects take place together at the end.
"""

import dataclasses
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Final, Literal

from sarjit.ast_frontend.errors import Position
from sarjit.ast_frontend.graph import Bounds, DType
from sarjit.typing import Array

# The attributes and indices that lead from the object to a part of it: ("combs", 2, "last").
Path = tuple[str | int, ...]

# What a stage of a network returns to end its batch.
END: Final = "END"


@dataclasses.dataclass(eq=False, slots=True)
class Value:
    """A real scalar, and the op that makes it. No op can trap, whatever its operands.

    `name` is a scalar op of `arith` or `math`, or one of these:

    sar.state   what the `Register` in `detail` holds
    sar.input   one element of the item that a `Transfer` reads; `detail` is (channel, element)
    sar.load    the element of the `Memory` in `detail` at the operand, which is in range
    sar.mux     the operand after the first that the first one counts to, which is in range

    Only for the CPU, it can also be one of these:

    sar.fits    whether the op in `detail` gives the exact result for its operands
    scf.while   runs the `Loop` in `detail`, from its first operands; the rest are what it reads
    sar.carried what that loop carries, as an iteration finds it
    sar.result  the last of what the loop in its operand carries, at the place in `detail`

    The `detail` of a constant is its NumPy scalar, and that of a comparison is MLIR's predicate.
    """

    name: str
    operands: tuple["Value", ...]
    dtype: DType
    detail: Any = None
    bounds: Bounds | None = None  # of an integer or a boolean, in every firing
    position: Position | None = None
    owner: Path = ()  # the instance whose method computes it

    @property
    def constant(self) -> Any:
        return self.detail if self.name == "arith.constant" else None

    def __repr__(self) -> str:
        return f"<{self.name} {self.dtype} {self.bounds or ''}>"


@dataclasses.dataclass(frozen=True, eq=False)
class Loop:
    carried: list[Value]
    condition: Value
    next: list[Value]
    body: list[Value]  # all that depends on what is carried, each after its operands


@dataclasses.dataclass(eq=False)
class Register:
    """One scalar of the state. Those of an array's elements end their paths with a flat index."""

    path: Path
    owner: Path
    initial: Any  # a NumPy scalar
    value: Value = dataclasses.field(init=False)
    next: Value = dataclasses.field(init=False)


@dataclasses.dataclass(frozen=True, eq=False)
class Store:
    enable: Value
    index: Value
    value: Value


@dataclasses.dataclass(eq=False)
class Memory:
    """An array that data indexes. Without stores it is a table. A later store wins."""

    path: Path
    owner: Path
    initial: Array  # flat and real
    bounds: Bounds | None = None
    stores: list[Store] = dataclasses.field(default_factory=list)


@dataclasses.dataclass(frozen=True, eq=False)
class Channel:
    """A FIFO. An item travels as its elements in row-major order, real part before imaginary."""

    name: str
    dtype: DType
    shape: tuple[int, ...]
    kind: Literal["input", "output", "fifo"]
    depth: int = 2


@dataclasses.dataclass(frozen=True, eq=False)
class Transfer:
    """The one item that a firing reads from a channel, or writes to it, if `enable` holds."""

    channel: Channel
    enable: Value
    values: tuple[Value, ...]
    position: Position | None


@dataclasses.dataclass(frozen=True, eq=False)
class Check:
    """Python would raise unless `ok`. Hardware carries on."""

    ok: Value
    failure: int
    details: tuple[Value, ...]


@dataclasses.dataclass(eq=False)
class Firing:
    """It takes place, as a whole, when each enabled read has an item and each write has room."""

    name: str  # of the class
    method: str
    registers: list[Register]
    memories: list[Memory]
    reads: list[Transfer]
    writes: list[Transfer]
    ends: Value  # whether it returns END, after which the stage waits for the next start
    checks: list[Check] = dataclasses.field(default_factory=list)
    instances: dict[Path, str] = dataclasses.field(default_factory=dict)  # the class of each owner
    # For hardware: the tests, which it leaves out, of whether Python's integers fit in 64 bits.
    wraps: list[Value] = dataclasses.field(default_factory=list)

    def effects(self) -> list[Value]:
        """The values that it is run for, apart from its checks."""
        stores = [store for memory in self.memories for store in memory.stores]
        return [
            *(register.next for register in self.registers),
            *(value for store in stores for value in (store.enable, store.index, store.value)),
            *(read.enable for read in self.reads),
            *(value for write in self.writes for value in (write.enable, *write.values)),
            self.ends,
        ]

    def tested(self) -> list[Value]:
        return [value for check in self.checks for value in (check.ok, *check.details)]

    @property
    def values(self) -> list[Value]:
        """All that the effects need, each after its operands."""
        return in_order(self.effects())


@dataclasses.dataclass(frozen=True, eq=False)
class MemoryPort:
    """Bursts to or from a memory outside the design. Bursts are served in order.

    A request is uint32 [first word, number of words], and is never empty. A writer gives one
    boolean on `done` when a burst's last word has been stored.
    """

    memory: str
    requests: Channel
    data: Channel
    done: Channel | None  # None for a reader


@dataclasses.dataclass(frozen=True, eq=False)
class Design:
    """Stages and what joins them. A method under `scan` is one stage from "x" to "y"."""

    name: str
    stages: dict[str, Firing]
    channels: list[Channel]
    ports: list[MemoryPort]
    # Runs the plain Python from reset, on an array for each input and each memory, by name. It
    # changes the memories in place, and gives an array for each output.
    reference: Callable[..., dict[str, Array]]
    # Arrays that it has been run on, for a testbench. There may be none.
    example: dict[str, Array] = dataclasses.field(default_factory=dict)

    @property
    def wraps(self) -> list[Value]:
        return [test for firing in self.stages.values() for test in firing.wraps]


def in_order(
    roots: Iterable[Value], operands: Callable[[Value], Sequence[Value]] = lambda v: v.operands
) -> list[Value]:
    """The roots and all that they are computed from, each after its operands."""
    done: dict[Value, None] = {}
    pending = [(root, False) for root in roots][::-1]
    while pending:
        value, expanded = pending.pop()
        if expanded:
            done[value] = None
        elif value not in done:
            pending.append((value, True))
            pending += [(each, False) for each in operands(value)[::-1] if each not in done]
    return list(done)
