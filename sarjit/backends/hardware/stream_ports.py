"""The streams at the edge of a stateful design, and the arrays that simulations pass to them."""

import dataclasses
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.backends.hardware.stream_names import Names, wrap_message
from sarjit.lowering.stream.firing import Channel, Design, Firing, MemoryPort
from sarjit.typing import Array

# An item whose rows are this wide travels as one stream for each row.
LANE_BITS = 128
# Vitis has no wider stream, so a wider item is split too.
WIDEST_BITS = 4096
# The cycles for each element given, after which a simulation is taken never to end.
PATIENCE = 1000


def item_bytes(channel: Channel) -> int:
    return channel.dtype.itemsize * math.prod(channel.shape)


def can_end(firing: Firing) -> bool:
    return firing.ends.constant is None or bool(firing.ends.constant)


def title(port: MemoryPort) -> str:
    return f"{port.memory}_{'write' if port.done else 'read'}"


@dataclasses.dataclass(frozen=True)
class Port:
    """A channel that crosses the edge. Each lane is a stream with an equal part of every item."""

    channel: Channel
    lanes: tuple[str, ...]

    @property
    def lane_bytes(self) -> int:
        return item_bytes(self.channel) // len(self.lanes)

    def items(self, items: Any) -> Array:
        channel, given = self.channel, np.asarray(items)
        if given.ndim == 0 or (len(given) and given.shape[1:] != channel.shape):
            message = f"{channel.name} takes items of shape {channel.shape}"
            raise ValueError(f"{message}, but was given an array of shape {given.shape}")
        if given.dtype.kind == "c" != channel.dtype.kind:
            raise ValueError(f"{channel.name} takes {channel.dtype}, not complex numbers")
        with np.errstate(all="ignore"):
            exact = np.ascontiguousarray(given, channel.dtype)
        if channel.dtype.kind in "biu" and given.size and not np.array_equal(exact, given):
            raise ValueError(f"{channel.name} takes {channel.dtype}, which cannot hold these items")
        return exact.reshape(-1, *channel.shape)

    def pack(self, items: Any) -> dict[str, bytes]:
        data = self.items(items).reshape(-1).view(np.uint8)
        parts = data.reshape(-1, len(self.lanes), self.lane_bytes)
        return {lane: parts[:, k].tobytes() for k, lane in enumerate(self.lanes)}

    def unpack(self, lanes: list[bytes]) -> Array:
        parts = [np.frombuffer(lane, np.uint8).reshape(-1, self.lane_bytes) for lane in lanes]
        return np.hstack(parts).view(self.channel.dtype).reshape(-1, *self.channel.shape)


@dataclasses.dataclass(frozen=True)
class OuterMemory:
    name: str
    dtype: np.dtype[Any]


class Interface:
    """`lanes` overrides the number of streams, for the channels that it names."""

    def __init__(self, design: Design, lanes: Mapping[str, int] | None = None) -> None:
        self.design, self.names = design, Names()
        self.is_method = design.name in design.stages
        outer = [channel for channel in design.channels if channel.kind != "fifo"]
        counts = {channel.name: usual_lanes(channel) for channel in outer}
        if unknown := sorted(set(lanes or ()) - set(counts)):
            raise ValueError(f"lanes names {unknown}, but the streams are {sorted(counts)}")
        counts |= lanes or {}
        ports = [self.port(channel, channel.name, counts[channel.name]) for channel in outer]
        self.inputs = [port for port in ports if port.channel.kind == "input"]
        self.outputs = [port for port in ports if port.channel.kind == "output"]
        dtypes = {port.memory: port.data.dtype for port in design.ports}
        self.memories = {k: OuterMemory(self.names.fresh(k), dtype) for k, dtype in dtypes.items()}

    def port(self, channel: Channel, name: str, count: int = 1) -> Port:
        if count < 1 or math.prod(channel.shape) % count:
            raise ValueError(f"{name} has items of shape {channel.shape}, not {count} equal parts")
        if 8 * item_bytes(channel) > WIDEST_BITS * count:
            raise ValueError(f"{name} needs more lanes: a stream has up to {WIDEST_BITS} bits")
        wanted = [name] if count == 1 else [f"{name}{k}" for k in range(count)]
        return Port(channel, tuple(map(self.names.fresh, wanted)))

    def bind(self, xs: Any, named: Mapping[str, Any]) -> dict[str, Any]:
        """The array for each input and memory. `xs` stands for the only input."""
        expected = [*(port.channel.name for port in self.inputs), *self.memories]
        arrays = {expected[0]: xs} if xs is not None and len(self.inputs) == 1 else {}
        if sorted([*arrays, *named]) != sorted(expected) or (xs is not None and not arrays):
            raise TypeError(f"this design takes one array for each of: {', '.join(expected)}")
        for name, outer in self.memories.items():
            memory, dtype = named[name], outer.dtype
            if not isinstance(memory, np.ndarray) or memory.ndim != 1 or memory.dtype != dtype:
                raise TypeError(f"the memory {name} must be a one-dimensional array of {dtype}")
        return arrays | dict(named)

    def pack(self, arrays: Mapping[str, Any]) -> dict[str, bytes]:
        """The bytes of each lane and each memory that these arrays are for."""
        ports = (port for port in self.inputs + self.outputs if port.channel.name in arrays)
        files = {k: v for port in ports for k, v in port.pack(arrays[port.channel.name]).items()}
        return files | {memory.name: arrays[k].tobytes() for k, memory in self.memories.items()}

    def expected(self, arrays: Mapping[str, Any]) -> dict[str, Array]:
        """Each output and each memory, after the plain Python has run on copies of these arrays."""
        given = {p.channel.name: p.items(arrays[p.channel.name]) for p in self.inputs}
        memories = {name: arrays[name].copy() for name in self.memories}
        with np.errstate(all="ignore"):
            return self.design.reference(**given, **memories) | memories

    def _require_unwrapped(self, arrays: Mapping[str, Any], found: Mapping[str, Array]) -> None:
        try:
            expected = self.expected(arrays)
        except OverflowError:
            expected = {}
        except Exception:  # where Python raises, hardware carries on with some value
            return
        if not (expected and all(np.array_equal(found[k], expected[k], True) for k in found)):
            raise OverflowError(f"the results are not Python's. {wrap_message(self.design.wraps)}")

    def unpack(self, folder: Path, arrays: Mapping[str, Any]) -> Any:
        """What `scan` or `run` gives, from the files of a simulation. Updates the memories."""

        def read(name: str) -> bytes:
            return (folder / f"{name}.out").read_bytes()

        outputs = {
            port.channel.name: port.unpack([*map(read, port.lanes)]) for port in self.outputs
        }
        words = {k: np.frombuffer(read(each.name), each.dtype) for k, each in self.memories.items()}
        if self.design.wraps and (outputs or words):
            self._require_unwrapped(arrays, outputs | words)
        for name, contents in words.items():
            # One that is only read may be a read-only array.
            if contents.tobytes() != arrays[name].tobytes():
                arrays[name][:] = contents
        return outputs.get("y", np.array([])) if self.is_method else outputs


def usual_lanes(channel: Channel) -> int:
    bits, elements = 8 * item_bytes(channel), math.prod(channel.shape)
    rows = channel.shape[0] if len(channel.shape) > 1 else 1
    least = rows if bits >= LANE_BITS * rows > 0 else 1
    counts = range(least, elements + 1, least)
    return next((n for n in counts if elements % n == 0 and bits <= WIDEST_BITS * n), 1)
