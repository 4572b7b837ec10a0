"""The top function in the `hls` dialect: ports, FIFOs, and processes for stages and bursts."""

import collections
import contextlib
import dataclasses
import graphlib
from collections.abc import Iterator

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import DType
from sarjit.backends.hardware.names import identifier
from sarjit.backends.hardware.stream_ports import Interface, Port, can_end, title, usual_lanes
from sarjit.backends.hls_streams.stage import Stage, carried_dtype
from sarjit.backends.hls_streams.writer import EXACT, Result, Writer
from sarjit.lowering.printer import type_text
from sarjit.lowering.stream.firing import Channel, Design, Firing, MemoryPort

Process = str | MemoryPort  # the name of a stage, or a port


@dataclasses.dataclass(frozen=True)
class Top:
    ir: str
    name: str
    is_batch: bool
    has_feedback: bool


def argument_name(port: Port, lane: str) -> str:
    return f"{lane}_{'in' if port.channel.kind == 'input' else 'out'}"


def word_of(port: Port) -> tuple[DType, int]:
    """The elements that each lane moves at once, and how many."""
    dtype = carried_dtype(port.channel.dtype)
    return dtype, port.lane_bytes // dtype.itemsize


def _stream_type(port: Port) -> str:
    dtype, count = word_of(port)
    element = type_text(dtype)
    return f"!hls.stream<{f'tensor<{count}x{element}>' if count > 1 else element}>"


def _is_batch(design: Design) -> bool:
    endless = [firing.name for firing in design.stages.values() if not can_end(firing)]
    if endless and (design.ports or len(endless) < len(design.stages)):
        cause = "uses a memory" if design.ports else "has a stage that returns END"
        raise CompileError(
            f"{endless[0]} never returns END, but a network that {cause} runs in batches, "
            "and HLS ends a batch only when every stage has",
            "Pass the end of a batch on to each stage, and return sarjit.END there.",
        )
    return not endless


def _ends(design: Design) -> tuple[dict[Channel, Process], dict[Channel, Process]]:
    """The process that writes each channel, and the one that reads it."""
    writers: dict[Channel, Process] = {}
    readers: dict[Channel, Process] = {}
    for name, firing in design.stages.items():
        writers |= {write.channel: name for write in firing.writes}
        readers |= {read.channel: name for read in firing.reads}
    for port in design.ports:
        readers[port.requests] = (readers if port.done else writers)[port.data] = port
        writers |= {port.done: port} if port.done else {}
    return writers, readers


def _upstream_first(design: Design) -> tuple[list[Process], set[Channel]]:
    """The processes, and the channels that run against that order."""
    writers, readers = _ends(design)
    inner = [channel for channel in readers if channel in writers]
    processes: list[Process] = [*design.stages, *design.ports]
    sources: dict[Process, list[Process]] = {each: [] for each in processes}
    for channel in inner:
        sources[readers[channel]].append(writers[channel])
    try:
        order = list(graphlib.TopologicalSorter(sources).static_order())
    except graphlib.CycleError:
        order = processes
    return order, {c for c in inner if order.index(readers[c]) <= order.index(writers[c])}


class _Printer:
    def __init__(self, interface: Interface, memory_words: int) -> None:
        self.interface, self.design, self.names = interface, interface.design, interface.names
        self.is_batch = _is_batch(self.design)
        self.order, self.feedback = _upstream_first(self.design)
        self.writer = writer = Writer()
        self.streams: dict[Channel, list[Result]] = {}
        self.arguments: dict[Result, str] = {}
        for port in (*interface.inputs, *interface.outputs):
            self.streams[port.channel] = lanes = [
                writer.fresh(_stream_type(port)) for _ in port.lanes
            ]
            for lane, name in zip(lanes, port.lanes, strict=True):
                self.arguments[lane] = f'name = "{argument_name(port, name)}", mode = "axis"'
        self.pointers: dict[MemoryPort, Result] = {}
        used: collections.Counter[str] = collections.Counter()
        for burst in self.design.ports:
            if burst.data.dtype.kind == "c":
                message = (
                    f"the memory {burst.memory} has complex words, and an AXI master's are real"
                )
                raise CompileError(message, "Move the two parts as words of their own.")
            element = type_text(carried_dtype(burst.data.dtype))
            self.pointers[burst] = pointer = writer.fresh(f"memref<{memory_words}x{element}>")
            # A bundle serves one reader and one writer.
            bundle = f"{interface.memories[burst.memory].name}_bus{used[title(burst)] or ''}"
            used[title(burst)] += 1
            name = f"{self.names.fresh(title(burst))}_port"
            self.arguments[pointer] = f'name = "{name}", mode = "m_axi", bundle = "{bundle}"'

    def top(self, name: str) -> str:
        writer = self.writer
        is_alone = len(self.order) == 1 and not self.feedback
        ports = (f"{{hls.port = {{{fields}}}}}" for fields in self.arguments.values())
        properties = [
            f'sym_name = "{name}"',
            f"function_type = ({', '.join(each.type for each in self.arguments)}) -> ()",
            f"arg_attrs = [{', '.join(ports)}]",
        ]
        attributes = f'hls.control = "{"ap_ctrl_hs" if self.is_batch else "ap_ctrl_none"}"'
        attributes += ", hls.pipeline" * (is_alone and not self.is_batch)
        with writer.region("func.func", properties=", ".join(properties), attributes=attributes):
            writer.lines.append(
                f"^bb0({', '.join(f'{a.name}: {a.type}' for a in self.arguments)}):"
            )
            if is_alone:
                self._stage(*self.design.stages.values())
            else:
                self._dataflow(name)
            writer.op("func.return")
        return "\n".join(writer.lines)

    def _dataflow(self, name: str) -> None:
        with self.writer.region("hls.dataflow", properties=f'name = "{name}_network"'):
            for channel in _ends(self.design)[0]:
                if channel not in self.streams:
                    port = self.interface.port(channel, channel.name, usual_lanes(channel))
                    self.streams[channel] = [self._fifo(port, lane) for lane in port.lanes]
            for process in self.order:
                if isinstance(process, str):
                    with self._process(identifier(process, "stage")):
                        self._stage(self.design.stages[process])
                else:
                    with self._process(identifier(title(process), "bursts")):
                        self._bursts(process)

    def _fifo(self, port: Port, lane: str) -> Result:
        properties = f'name = "{lane}_fifo", depth = {max(port.channel.depth, 2)}'
        properties += ", feedback" * (port.channel in self.feedback)
        return self.writer.op("hls.fifo", type=_stream_type(port), properties=properties)

    @contextlib.contextmanager
    def _process(self, name: str) -> Iterator[None]:
        self.writer.position = None
        properties, attributes = f'name = "{name}"', "" if self.is_batch else "hls.pipeline"
        with self.writer.region("hls.process", properties=properties, attributes=attributes):
            yield

    def _stage(self, firing: Firing) -> None:
        stage = Stage(self.writer, firing, self.streams)
        if not self.is_batch:
            return stage.run_free()
        stage.run_batch()
        # A request for no words ends the port's process.
        for port in self.design.ports:
            if any(write.channel is port.requests for write in firing.writes):
                nothing = self.writer.pack([self.writer.constant(np.uint32(0))] * 2)
                self.writer.op("hls.write", *self.streams[port.requests], nothing)

    def _bursts(self, port: MemoryPort) -> None:
        writer, pointer, (words,) = self.writer, self.pointers[port], self.streams[port.data]
        with writer.repeat():
            request = writer.read(*self.streams[port.requests])
            first, count = (
                writer.convert(
                    writer.load(request, writer.index(k), hint=hint), "i64", signed=False
                )
                for k, hint in enumerate(("first", "count"))
            )
            with writer.count(count) as k:
                address = writer.op("arith.addi", first, k, type="i64", properties=EXACT)
                if port.done:
                    writer.op("sar.assign", pointer, writer.read(words), address)
                else:
                    writer.op("hls.write", words, writer.load(pointer, address))
            more = writer.op(
                "arith.cmpi", count, writer.index(0), type="i1", properties="predicate = 1"
            )
            if port.done:
                writer.op("hls.write", *self.streams[port.done], writer.constant(np.uint8(1)), more)
            writer.op("scf.condition", more)


def print_top(interface: Interface, memory_words: int) -> Top:
    printer = _Printer(interface, memory_words)
    name = identifier(interface.design.name, "top")
    return Top(printer.top(name), name, printer.is_batch, bool(printer.feedback))
