"""What joins the stages of a network. The same code runs in Python and is compiled for the CPU."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.scalars import supported
from sarjit.lowering.stream import tree
from sarjit.lowering.stream.firing import END
from sarjit.typing import Array

# How many items the CPU moves between a network and its caller at a time.
PORT_DEPTH = 1024
# The bursts that a memory port accepts before it has served the first.
OUTSTANDING_BURSTS = 4


class _Blocked(BaseException):
    """Not an `Exception`, so that no handler of a stage's catches it."""


def wait(ready: Any, fifo: "Fifo") -> None:
    """Give up the present attempt unless `ready`."""
    if not ready:
        raise _Blocked(fifo)


def obstacle(step: Callable[[], Any]) -> "Fifo | None":
    """The FIFO that a call would wait for."""
    undo = tree.undoer(step.__self__)  # type: ignore[attr-defined]
    try:
        step()
    except _Blocked as blocked:
        fifo: Fifo = blocked.args[0]
        return fifo
    finally:
        undo()
    return None


def attempt(step: Callable[[], Any]) -> tuple[bool, bool]:
    """Make a call, and undo it if it has to wait. Gives whether it took place, and if it ended."""
    undo = tree.undoer(step.__self__)  # type: ignore[attr-defined]
    try:
        result = step()
    except _Blocked:
        undo()
        return False, False
    if result is not None and result is not END:
        raise TypeError(f"a stage returns None or END, not {result!r}")
    return True, result is END


class Fifo:
    """A queue from one stage to another, of up to `depth` numbers, or arrays of `shape`."""

    __sarjit_loose__ = ("head", "count", "items")
    __sarjit_lasting__ = ("items",)

    def __init__(self, dtype: Any, shape: int | tuple[int, ...] = (), depth: int = 2) -> None:
        if operator.index(depth) < 1:
            raise ValueError(f"a FIFO holds at least one item, not {depth}")
        self.dtype, self.depth = supported(dtype), int(depth)
        self.shape = np.empty(shape, bool).shape
        # With spare places, a write that is undone has overwritten nothing.
        self.items = np.zeros((1 << (2 * self.depth - 1).bit_length(), *self.shape), self.dtype)
        self.head = self.count = 0

    def read(self) -> Any:
        """The oldest item. The stage waits until there is one."""
        wait(self.count > 0, self)
        item = self.items[self.head].copy()
        self.head = (self.head + 1) % len(self.items)
        self.count -= 1
        return item

    def write(self, item: Any) -> None:
        """Add an item, converted as by a store to an array. The stage waits until there is room."""
        wait(self.count < self.depth, self)
        self.items[(self.head + self.count) % len(self.items)] = item
        self.count += 1

    def take(self) -> Array:
        """Remove all the items."""
        taken = self.items.take(self.head + np.arange(self.count), axis=0, mode="wrap")
        self.head = self.count = 0
        return taken


class Input(Fifo):
    """A stream into a network."""

    def __init__(self, dtype: Any, shape: int | tuple[int, ...] = ()) -> None:
        super().__init__(dtype, shape, PORT_DEPTH)

    def items_of(self, given: Any, name: str) -> Array:
        """An array of items, which conversion to this port's type must not change."""
        array = np.asarray(given)
        if len(array) and array.shape[1:] != self.shape:
            raise ValueError(f"an item of {name} has the shape {self.shape}, not {array.shape[1:]}")
        rounds = self.dtype.kind in "fc" and np.can_cast(array.dtype, self.dtype, "same_kind")
        is_real = array.dtype.kind in "biuf"
        with np.errstate(invalid="ignore"):
            if not (rounds or (is_real and np.array_equal(array.astype(self.dtype), array))):
                raise ValueError(f"{name} takes {self.dtype}, which cannot hold these items")
        return array.astype(self.dtype, copy=False).reshape(-1, *self.shape)

    def give(self, items: Array) -> Array:
        """Add as many as there is room for, and give back the rest."""
        room = self.depth - self.count
        held = np.concatenate([self.take(), items[:room]])
        self.items[: len(held)], self.count = held, len(held)
        return items[room:]


class Output(Fifo):
    """A stream out of a network."""

    def __init__(self, dtype: Any, shape: int | tuple[int, ...] = ()) -> None:
        super().__init__(dtype, shape, PORT_DEPTH)


class _Port:
    def __init__(self, dtype: Any) -> None:
        self.requests = Fifo(np.uint32, 2, OUTSTANDING_BURSTS)
        self.data = Fifo(dtype)

    def request(self, address: Any, count: Any) -> None:
        """Ask for a burst of `count` words, at least one, from the word numbered `address`."""
        self.requests.write((np.uint32(address), np.uint32(count)))


class Reader(_Port):
    def read(self) -> Any:
        """The next word of the bursts that have been requested."""
        return self.data.read()


class Writer(_Port):
    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.done = Fifo(bool, (), OUTSTANDING_BURSTS)

    def write(self, word: Any) -> None:
        """The next word of the bursts that have been requested."""
        self.data.write(word)

    def wait(self) -> None:
        """Wait until the oldest burst has been stored. Each burst must be waited for once."""
        self.done.read()


class Memory:
    """Words outside a network, which its stages move in bursts, through ports."""

    def __init__(self, dtype: Any = np.uint32) -> None:
        self.dtype = supported(dtype)
        self.ports: list[Reader | Writer] = []

    def reader(self) -> Reader:
        self.ports.append(port := Reader(self.dtype))
        return port

    def writer(self) -> Writer:
        self.ports.append(port := Writer(self.dtype))
        return port


class Server:
    """The stage that stands for the memory at the far end of a port."""

    __sarjit_loose__ = __sarjit_lasting__ = ("words",)

    def __init__(self, port: Any) -> None:
        self.port, self.stores = port, isinstance(port, Writer)
        self.words = np.zeros(0, port.data.dtype)
        self.address = self.left = 0

    def step(self) -> None:
        if self.left == 0:
            request = self.port.requests.read()
            self.address, self.left = int(request[0]), int(request[1])
            if self.left == 0:
                raise ValueError(f"an empty burst was requested at word {self.address}")
            if self.address + self.left > len(self.words):
                raise IndexError(f"a burst of {self.left} at word {self.address} leaves the memory")
        if self.stores:
            word = self.port.data.read()
            if self.left == 1:
                self.port.done.write(True)
            self.words[self.address] = word
        else:
            self.port.data.write(self.words[self.address])
        self.address += 1
        self.left -= 1
