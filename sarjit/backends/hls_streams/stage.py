"""One stage as the body of an HLS function: static state, and a firing in each call or turn."""

import collections
import contextlib
import itertools
import operator
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.graph import Bounds, DType
from sarjit.ast_frontend.scalars import BOOL, INT64, full_range
from sarjit.backends.hardware.names import identifier
from sarjit.backends.hardware.stream_names import flattened, shown_position, variable_names
from sarjit.backends.hls_streams.writer import EXACT, Result, Writer
from sarjit.lowering.printer import type_text
from sarjit.lowering.stream.firing import (
    Channel,
    Firing,
    Memory,
    Path,
    Register,
    Transfer,
    Value,
    in_order,
)

# A memory up to this size is partitioned into registers, and so has any number of ports.
MOST_PARTITIONED = 64

_ARITHMETIC = {"arith.addi": operator.add, "arith.subi": operator.sub, "arith.muli": operator.mul}

Streams = Mapping[Channel, Sequence[Result]]  # the lanes of each channel


def carried_dtype(dtype: DType) -> DType:
    """Of the elements of a stream's words, which are real and whole bytes."""
    return np.dtype(np.uint8) if dtype == BOOL else np.zeros((), dtype).real.dtype


def _narrowest(dtype: DType, bounds: Iterable[Bounds | None]) -> DType:
    if dtype != INT64:
        return dtype
    ends = [end for each in bounds for end in each or full_range(dtype)]
    return np.result_type(np.int8, *(np.min_scalar_type(min(end, ~end)) for end in ends))


def _cannot_overflow(value: Value) -> bool:
    """C++ holds even an unsigned integer in a signed type."""
    if value.name not in _ARITHMETIC or value.dtype == BOOL:
        return False
    ends = [each.bounds or full_range(each.dtype) for each in value.operands]
    results = itertools.starmap(_ARITHMETIC[value.name], itertools.product(*ends))
    limit = 1 << 8 * value.dtype.itemsize - 1
    return all(-limit <= number < limit for number in itertools.chain(results, *ends))


class Stage:
    def __init__(self, writer: Writer, firing: Firing, streams: Streams) -> None:
        self._writer, self._firing, self._streams = writer, firing, streams
        self._hints = {v: identifier(name, "v") for v, name in variable_names(firing).items()}
        self._reads = {read.channel: read for read in firing.reads}
        self._results: dict[Value, Result] = {}
        self._items: dict[Channel, list[Result]] = {}  # the word that each lane has given
        self._places: dict[Register, tuple[Result, ...]] = {}
        self._memories = {memory: self._declare_memory(memory) for memory in firing.memories}
        self._declare_registers()

    def _declare_memory(self, memory: Memory) -> Result:
        initial = memory.initial.astype(_narrowest(memory.initial.dtype, [memory.bounds]))
        storage = "ram" if len(initial) > MOST_PARTITIONED else "registers"
        name = identifier(flattened(memory.path), "state" if memory.stores else "table")
        return self._writer.buffer(name, storage if memory.stores else "rom", initial)

    def _declare_registers(self) -> None:
        arrays: dict[tuple[Path, DType], list[Register]] = collections.defaultdict(list)
        for register in self._firing.registers:
            is_element = isinstance(register.path[-1], int)
            arrays[register.path[: -1 if is_element else None], register.value.dtype].append(
                register
            )
        for (path, dtype), registers in arrays.items():
            dtype = _narrowest(dtype, (register.value.bounds for register in registers))
            indices: list[Any] = [register.path[len(path) :] for register in registers]
            initial = np.zeros([k + 1 for k in max(indices)], dtype)
            for register, index in zip(registers, indices, strict=True):
                initial[index] = register.initial
            array = self._writer.buffer(identifier(flattened(path), "state"), "registers", initial)
            for register, index in zip(registers, indices, strict=True):
                self._places[register] = array, *map(self._writer.index, index)

    def run_batch(self) -> None:
        """Fire, waiting for each read, until a firing ends."""
        with self._writer.repeat():
            self._fire()
            self._writer.op("scf.condition", self._writer.negate(self._results[self._firing.ends]))

    def run_free(self) -> None:
        """Fire once, if no read would have to wait."""
        writer, reads = self._writer, self._firing.reads
        tested = in_order(read.enable for read in reads)
        deciding = {value.detail[0] for value in tested if value.name == "sar.input"}
        flags, ready = {}, writer.constant(np.True_)
        available = {read: self._has_item(read.channel) for read in reads}
        for read in reads:
            if read.channel in deciding:
                flags[read], available[read] = self._look_ahead(read.channel, available[read])
        self._compute(read.enable for read in reads)
        for read in reads:
            unwanted = writer.negate(self._results[read.enable])
            ready = writer.logic("and", ready, writer.logic("or", unwanted, available[read]))
        for read, flag in flags.items():
            used = writer.logic("and", ready, self._results[read.enable])
            writer.op("sar.assign", flag, writer.logic("and", available[read], writer.negate(used)))
        with writer.when(ready):
            self._fire()

    def _has_item(self, channel: Channel) -> Result:
        writer = self._writer
        empty = writer.constant(np.False_)
        for lane in self._streams[channel]:
            empty = writer.logic("or", empty, writer.op("hls.empty", lane, type="i1"))
        return writer.negate(empty)

    def _look_ahead(self, channel: Channel, offered: Result) -> tuple[Result, Result]:
        """An item that decides what else is read is held until its firing can take place.

        Gives the flag that tells the next call that it is held, and whether there is one now.
        """
        writer, lanes = self._writer, self._streams[channel]
        flag = writer.buffer(identifier(channel.name, "held"), "registers", np.zeros((), bool))
        held, reals = writer.load(flag), self._reads[channel].values
        zeros = np.zeros(len(reals), carried_dtype(channel.dtype))
        saved = writer.buffer(identifier(channel.name, "item"), "registers", zeros)
        with writer.when(writer.logic("and", offered, writer.negate(held))):
            words = [writer.read(lane) for lane in lanes]
            for k in range(len(reals)):
                writer.op("sar.assign", saved, self._element(words, k, len(reals)), writer.index(k))
        self._items[channel] = [saved]
        return flag, writer.logic("or", held, offered)

    def _element(self, words: list[Result], k: int, count: int, hint: str = "") -> Result:
        lane, place = divmod(k, count // len(words))
        if "<" not in words[lane].type:
            return words[lane]
        return self._writer.load(words[lane], self._writer.index(place), hint=hint)

    def _fire(self) -> None:
        writer, firing, results = self._writer, self._firing, self._results
        for read in firing.reads:
            self._compute([read.enable])
            self._take(read)
        self._compute(firing.effects())
        for write in firing.writes:
            writer.position = shown_position(write.position)
            carried = type_text(carried_dtype(write.channel.dtype))
            parts = [writer.convert(results[value], carried) for value in write.values]
            lanes = self._streams[write.channel]
            count = len(parts) // len(lanes)
            for k, lane in enumerate(lanes):
                word = writer.pack(parts[k * count : (k + 1) * count]) if count > 1 else parts[k]
                writer.op("hls.write", lane, word, *self._condition(write.enable))
        writer.position = None
        for register, (array, *index) in self._places.items():
            self._assign(array, register.next, *index)
        for memory, array in self._memories.items():
            for store in memory.stores:
                always = store.enable.constant
                with contextlib.nullcontext() if always else writer.when(results[store.enable]):
                    self._assign(array, store.value, results[store.index])

    def _assign(self, array: Result, value: Value, *index: Result) -> None:
        narrowed = self._writer.convert(self._results[value], array.element)
        self._writer.op("sar.assign", array, narrowed, *index)

    def _condition(self, enable: Value) -> list[Result]:
        return [] if enable.constant else [self._results[enable]]

    def _take(self, read: Transfer) -> None:
        if read.channel not in self._items:
            self._writer.position = shown_position(read.position)
            lanes, condition = self._streams[read.channel], self._condition(read.enable)
            self._items[read.channel] = [self._writer.read(lane, *condition) for lane in lanes]

    def _compute(self, roots: Iterable[Value]) -> None:
        def missing(value: Value) -> Sequence[Value]:
            if value.name == "sar.input" and value.detail[0] not in self._items:
                return [self._reads[value.detail[0]].enable]
            return () if value in self._results else value.operands

        for value in in_order(roots, missing):
            if value not in self._results:
                self._writer.position = shown_position(value.position)
                self._results[value] = self._result(value)

    def _result(self, value: Value) -> Result:
        writer, name, type = self._writer, value.name, type_text(value.dtype)
        operands, hint = (
            [self._results[each] for each in value.operands],
            self._hints.get(value, ""),
        )
        if name == "arith.constant":
            return writer.constant(value.detail)
        if name == "sar.state":
            return writer.convert(writer.load(*self._places[value.detail], hint=hint), type)
        if name == "sar.load":
            return writer.convert(
                writer.load(self._memories[value.detail], *operands, hint=hint), type
            )
        if name == "sar.mux":
            return writer.load(writer.pack(operands[1:]), operands[0], hint=hint)
        if name == "sar.input":
            channel, k = value.detail
            read = self._reads[channel]
            self._take(read)
            return writer.convert(self._element(self._items[channel], k, len(read.values)), type)
        if name == "arith.bitcast" and operands[0].type == type:
            return operands[0]
        properties = f"predicate = {value.detail}" if name in ("arith.cmpi", "arith.cmpf") else ""
        if _cannot_overflow(value):
            properties = EXACT
        return writer.op(name, *operands, type=type, properties=properties, hint=hint)
