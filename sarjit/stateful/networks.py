"""Stages joined by FIFOs, and the scheduler that says what they do."""

import collections
import contextlib
import functools
import itertools
import re
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.lowering.stream import tree
from sarjit.lowering.stream.firing import Channel, Design, Firing, MemoryPort
from sarjit.stateful import ports, settling
from sarjit.stateful.classes import Folder, at_reset, emit, lower
from sarjit.stateful.ports import PORT_DEPTH, Fifo, Input, Memory, Output, Reader, Server, Writer
from sarjit.stateful.scans import is_disabled, scan
from sarjit.typing import Array

# The most that is kept of a run's arrays, for the testbench of the hardware.
EXAMPLE_BYTES = 1 << 20


class Deadlock(RuntimeError):
    """No stage of a network can go on, and its work is not done."""


class _Scheduler:
    def __init__(self, stages: list[Any]) -> None:
        self.stages = stages
        self.ended = np.zeros(len(stages), bool)

    def round(self, _: Any) -> bool:
        """Offer each stage one call, the last first. Gives whether any took place."""
        moved = False
        for k, stage in list(enumerate(self.stages))[::-1]:
            if not self.ended[k]:
                fired, ended = ports.attempt(stage.step)
                self.ended[k] = ended
                moved = moved | fired
        return moved


class Network:
    """Stages, upstream first, each with a method `step()`. The keywords name what is outside.

    A call of `step` takes place as a whole, once each FIFO that it reads has an item and each that
    it writes has room. A stage that returns END waits until all have, and then all start again.
    """

    def __init__(self, stages: Iterable[Any], /, **outside: Input | Output | Memory) -> None:
        self.stages = _named(list(stages))
        self.outside = outside
        for name, port in outside.items():
            if not isinstance(port, Input | Output | Memory):
                raise TypeError(
                    f"{name} is a {type(port).__name__}, not an Input, Output or Memory"
                )
        self._servers = {
            f"{name}_{'write' if isinstance(port, Writer) else 'read'}{k}": (name, Server(port))
            for name, memory in self._those(Memory).items()
            for k, port in enumerate(memory.ports)
        }
        self._fifos = self._named_fifos()
        servers = [server for _, server in self._servers.values()]
        self._scheduler = _Scheduler([*self.stages.values(), *servers])
        self._first = tree.clone(self.stages)
        self._example: dict[str, Array] = {}

    def _those(self, kind: type) -> dict[str, Any]:
        return {name: port for name, port in self.outside.items() if isinstance(port, kind)}

    def _named_fifos(self) -> dict[str, Fifo]:
        names = {port: name for name, port in self._those(Fifo).items()}
        for prefix, (_, server) in self._servers.items():
            names |= {fifo: f"{prefix}_{role}" for role, fifo in vars(server.port).items()}
        for path, part in tree.walk(self.stages):
            is_outside = isinstance(part, Input | Output | Reader | Writer)
            if is_outside and getattr(part, "data", part) not in names:
                raise ValueError(
                    f"{tree.show(path[1:])} of {path[0]} leads outside the network: "
                    "give its Input, Output or Memory to Network as a keyword"
                )
            if isinstance(part, Fifo) and part not in names:
                name = "_".join(map(str, path))
                while name in names.values():
                    name += "_"
                names[part] = name
        return {name: fifo for fifo, name in names.items()}

    def run(self, **arrays: Any) -> dict[str, Array]:
        """Feed each input its array, in compiled code, and give what each output has written.

        A memory's array is changed in place. The stages keep their state for the next run.
        """
        if is_disabled():
            return self.run_python(**arrays)
        ticks = np.zeros(PORT_DEPTH, bool)
        return self._run(arrays, lambda: bool(scan(self._scheduler.round, ticks)[0]))

    def run_python(self, **arrays: Any) -> dict[str, Array]:
        """What `run` does, in plain Python. This is its specification."""

        def advance() -> bool:
            rounds = map(self._scheduler.round, range(PORT_DEPTH))
            return bool([*itertools.takewhile(bool, rounds)])

        return self._run(arrays, advance)

    def _run(self, arrays: dict[str, Any], advance: Callable[[], bool]) -> dict[str, Array]:
        pending = self._checked(arrays)
        given = arrays | pending
        if sum(array.nbytes for array in given.values()) <= EXAMPLE_BYTES:
            self._example = {name: array.copy() for name, array in given.items()}
        outputs = {name: [port.take()] for name, port in self._those(Output).items()}
        inputs, ended = self._those(Input), self._scheduler.ended
        for memory, server in self._servers.values():
            server.words = arrays[memory]

        def unread() -> int:
            return sum(len(pending[name]) + port.count for name, port in inputs.items())

        at_start = None
        while True:
            pending = {name: inputs[name].give(items) for name, items in pending.items()}
            moved = advance()
            for name, pieces in outputs.items():
                pieces.append(self.outside[name].take())  # type: ignore[union-attr]
            if moved:
                continue
            if not ended[: len(self.stages)].all():
                break
            ended[:] = False
            if unread() in (0, at_start):
                break
            at_start = unread()
        self._require_progress(unread())
        return {name: np.concatenate(pieces) for name, pieces in outputs.items()}

    def _checked(self, arrays: dict[str, Any]) -> dict[str, Array]:
        """The items for each input."""
        inputs, memories = self._those(Input), self._those(Memory)
        if not memories.keys() <= arrays.keys() <= inputs.keys() | memories.keys():
            raise TypeError(f"run takes the keywords {[*inputs, *memories]}, not {[*arrays]}")
        for name, memory in memories.items():
            words = arrays[name]
            if not (
                isinstance(words, np.ndarray) and (words.ndim, words.dtype) == (1, memory.dtype)
            ):
                raise TypeError(f"{name} must be a {memory.dtype} array with one axis")
        return {name: port.items_of(arrays.get(name, ()), name) for name, port in inputs.items()}

    def _require_progress(self, unread: int) -> None:
        if not unread and all(fifo.count < fifo.depth for fifo in self._fifos.values()):
            return
        names = {fifo: name for name, fifo in self._fifos.items()}
        stages = zip([*self.stages, *self._servers], self._scheduler.stages, strict=True)
        states = []
        for (name, stage), ended in zip(stages, self._scheduler.ended, strict=True):
            fifo = None if ended else ports.obstacle(stage.step)
            waits = f"waits to {'write to' if fifo.count else 'read'} {names[fifo]}" if fifo else ""
            states.append(f"{name} {waits or 'has ended'}")
        if unread or any("waits to write" in state for state in states):
            raise Deadlock(f"with {unread} items of input unread, {'; '.join(states)}")

    def design(self) -> Design:
        """The network for hardware. It resets to the state that its stages had when it was made."""
        kinds: dict[type, Any] = {Input: "input", Output: "output"}
        channels = {
            name: Channel(
                name,
                fifo.dtype,
                fifo.shape,
                kinds.get(type(fifo), "fifo"),
                fifo.depth if type(fifo) not in kinds else 2,
            )
            for name, fifo in self._fifos.items()
        }
        names = {fifo: name for name, fifo in self._fifos.items()}
        places = {
            path: channels[names[p]] for path, p in tree.walk(self.stages) if isinstance(p, Fifo)
        }

        def lowered(stages: dict[str, Any]) -> tuple[dict[str, Firing], settling.Forms]:
            parts = dict(tree.walk(stages))
            ends = {id(parts[path]): channel for path, channel in places.items()}
            each = {name: lower(stage.step, None, ends) for name, stage in stages.items()}
            _require_own_state(stages, {name: state for name, (_, state) in each.items()})
            state = {(name, *p): f for name, (_, forms) in each.items() for p, f in forms.items()}
            return {name: firing for name, (firing, _) in each.items()}, state

        reset, firings, forms = at_reset(self.stages, self._first, lowered)
        memory_ports = [
            MemoryPort(
                memory,
                channels[f"{name}_requests"],
                channels[f"{name}_data"],
                channels.get(f"{name}_done"),
            )
            for name, (memory, _) in self._servers.items()
        ]
        _require_two_ends(firings, [*channels.values()], memory_ports)
        model = tree.clone((self.stages, self.outside), {(0, *p): v for p, v in reset.items()})
        _require_harmless(model, forms, self._example)
        return Design(
            type(self).__name__,
            firings,
            [*channels.values()],
            memory_ports,
            functools.partial(_run_copy, model),
            self._example,
        )

    def emit_hls(self, folder: Folder, **options: Any) -> Any:
        """Write a Vitis HLS project, with a dataflow process for each stage."""
        return emit("hls_streams", self.design(), folder, **options)

    def emit_verilog(self, folder: Folder, **options: Any) -> Any:
        """Write SystemVerilog, with a module for each stage."""
        return emit("verilog", self.design(), folder, **options)


def _run_copy(model: tuple[Any, Any], /, **arrays: Any) -> dict[str, Array]:
    stages, outside = tree.clone(model)
    network = Network(stages.values(), **outside)
    for fifo in network._fifos.values():
        fifo.take()
    return network.run_python(**arrays)


def _require_harmless(model: tuple[Any, Any], forms: settling.Forms, example: Any) -> None:
    """Registers have one type, so the example must not tell the state from its converted twin."""
    changes = {(0, *path): part for path, part in settling.converted(model[0], forms).items()}
    runs = []
    for each in (model, tree.clone(model, changes)) if changes and example else ():
        arrays = tree.clone(example)
        with contextlib.suppress(Deadlock), np.errstate(all="ignore"):
            runs.append(tree.contents((_run_copy(each, **arrays), arrays)))
    if runs[:1] != runs[1:]:
        raise CompileError(*settling.advice(model[0], forms))


def _named(stages: list[Any]) -> dict[str, Any]:
    for stage in stages:
        if not (tree.is_instance(stage) and callable(getattr(stage, "step", None))):
            raise TypeError(f"a stage is an instance with a method step(), which {stage!r} is not")
    if not stages or len(set(map(id, stages))) < len(stages):
        raise ValueError("a network needs at least one stage, and each only once")
    kinds = [re.sub(r"(?<=[a-z])(?=[A-Z])", "_", type(stage).__name__).lower() for stage in stages]
    counts = collections.Counter(kinds)
    names = (kind + f"_{k}" * (counts[kind] > 1) for k, kind in enumerate(kinds))
    return dict(zip(names, stages, strict=True))


def _require_own_state(stages: dict[str, Any], state: dict[str, settling.Forms]) -> None:
    parts = {name: dict(tree.walk(stage)) for name, stage in stages.items()}
    for (name, paths), other in itertools.product(state.items(), stages):
        theirs = {id(part) for part in parts[other].values()} if other != name else set()
        for path in paths:
            held = parts[name].get(path)
            is_mutable = isinstance(held, np.ndarray | list)
            if id(parts[name][path[:-1]]) in theirs or (is_mutable and id(held) in theirs):
                message = f"{name} changes {tree.show(path)}, which {other} holds too"
                raise CompileError(message, "Stages can only share FIFOs and ports.")


def _require_two_ends(
    firings: dict[str, Firing], channels: list[Channel], memory_ports: list[MemoryPort]
) -> None:
    drained = {c for p in memory_ports for c in (p.requests, p.done and p.data)}
    filled = {port.done or port.data for port in memory_ports}
    for channel, (side, verb) in itertools.product(
        channels, (("reads", "read"), ("writes", "written"))
    ):
        uses = {n: t for n, f in firings.items() for t in getattr(f, side) if t.channel is channel}
        outer = ("output", drained) if side == "reads" else ("input", filled)
        expected = int(channel.kind != outer[0] and channel not in outer[1])
        if len(uses) != expected:
            raise CompileError(
                f"{channel.name} is {verb} by {' and '.join(uses) or 'no stage'}",
                "A FIFO has one writer and one reader.",
                next((use.position for use in uses.values()), None),
            )
