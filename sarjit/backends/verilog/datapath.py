"""The arithmetic and the state of one firing, as wires and registers in its stages."""

from collections.abc import Callable, Mapping

from sarjit.backends.hardware.stream_names import (
    attribute_name,
    flattened,
    shown_position,
    variable_names,
)
from sarjit.backends.verilog.circuit import Circuit, Instance, Wire, constant, named
from sarjit.backends.verilog.schedule import Schedule
from sarjit.backends.verilog.widths import (
    MODULAR,
    RIGHT_SHIFTS,
    Widths,
    bounds,
    fixed,
    full_width,
    index_width,
    is_signed,
)
from sarjit.lowering.stream.firing import Channel, Firing, Memory, Path, Value
from sarjit.lowering.stream.ranges import CASTS, RELATIONS

# What a pipeline register is called when the user has not named its value.
_STEMS = {"addi": "sum", "subi": "difference", "muli": "product", "cmpi": "test", "load": "word"}
_DIVISIONS = {"divsi": "div", "divui": "div", "remsi": "mod", "remui": "mod"}


class Datapath:
    """`advance` moves every value on by a stage. `items` is what each channel offers the first."""

    def __init__(
        self,
        circuit: Circuit,
        firing: Firing,
        widths: Widths,
        schedule: Schedule,
        advance: Wire,
        items: Mapping[Channel, Wire],
    ) -> None:
        self._circuit, self._widths, self._schedule = circuit, widths, schedule
        self._advance, self._items = advance, items
        self._instances = _hierarchy(firing, circuit.instance)
        self._copies: dict[Value, list[Wire]] = {}  # in the value's own stage, and each after it
        self._arrays: dict[Memory, Wire] = {}
        for memory in firing.memories:
            if memory.stores and memory in widths:
                self._enter(memory.owner)
                name, length = attribute_name(memory), len(memory.initial)
                self._arrays[memory] = circuit.memory(name, length, widths[memory])
        names = variable_names(firing)
        for value in schedule.values:
            if fixed(value) is None:
                is_stored = value.name in ("sar.state", "sar.load")
                self._enter(value.detail.owner if is_stored else value.owner, value)
                self._copies[value] = [named(self._build(value), names.get(value, ""))]
        self._enter(())

    def _enter(self, owner: Path, value: Value | None = None) -> None:
        self._circuit.instance = self._instances[owner]
        self._circuit.position = shown_position(value.position) if value else None

    def at(self, value: Value, stage: int, width: int) -> Wire:
        """The value as the firing in that stage has it, cut or extended to `width`."""
        circuit = self._circuit
        if (number := fixed(value)) is not None:
            return constant(number, width)
        if value.name in CASTS and (width <= self._widths[value] or _keeps_value(value)):
            return self.at(value.operands[0], stage, width)
        copies, start = self._copies[value], self._schedule.start[value]
        if copies[0].constant is not None:
            stage = start
        while start + len(copies) <= stage:
            source = copies[0]
            stem = source.name or _STEMS.get(value.name.partition(".")[2], "t")
            copy = circuit.register(f"{stem}_s{start + len(copies)}", source.width)
            copy.instance, copy.position = source.instance, source.position
            copies.append(circuit.connect(copy, copies[-1], self._advance))
        return circuit.resize(copies[stage - start], width, is_signed(value))

    def _build(self, value: Value) -> Wire:
        circuit, name, operands = self._circuit, value.name, value.operands
        width, stage = self._widths[value], self._schedule.start[value]

        def take(k: int, bits: int = width) -> Wire:
            return self.at(operands[k], stage, bits)

        if name == "sar.state":
            return circuit.register(attribute_name(value.detail), width, int(value.detail.initial))
        if name == "sar.input":
            channel, element = value.detail
            bits = circuit.slice(self._items[channel], 8 * value.dtype.itemsize * element, width)
            return named(bits, f"{channel.name}_{element}" if channel.shape else channel.name)
        if name == "sar.load":
            memory = value.detail
            index = take(0, index_width(len(memory.initial)))
            if not memory.stores:
                word = circuit.table(attribute_name(memory), index, memory.initial.tolist(), width)
                return circuit.connect(circuit.later(f"{attribute_name(memory)}_word", width), word)
            return circuit.resize(
                circuit.load(self._arrays[memory], index), width, is_signed(memory)
            )
        if name == "sar.mux":
            choices = [take(k) for k in range(1, len(operands))]
            return circuit.choose(take(0, index_width(len(choices))), choices)
        if name == "arith.select":
            return circuit.select(take(0, 1), take(1), take(2))
        if name in CASTS:
            return take(0)
        if name == "arith.andi" and ~(fixed(operands[1]) or 0) % (1 << width) == 0:
            return take(0)
        if name in MODULAR:
            return circuit.operate(name.removeprefix("arith.")[:-1], take(0), take(1))
        if name == "arith.shli" or name in RIGHT_SHIFTS:
            return self._shift(value, width, take)
        signed, exact = is_signed(*operands), full_width(*operands)
        sign = "s" if signed else "u"
        if name == "arith.cmpi":
            predicate = sign * (value.detail > 1) + RELATIONS[value.detail]
            return circuit.compare(predicate, take(0, exact), take(1, exact))
        # One more bit holds the quotient of the least number and -1.
        exact += signed
        operation = _DIVISIONS[name.removeprefix("arith.")] + sign
        return circuit.resize(
            circuit.operate(operation, take(0, exact), take(1, exact)), width, signed
        )

    def _shift(self, value: Value, width: int, take: Callable[[int, int], Wire]) -> Wire:
        circuit, (shifted, count) = self._circuit, value.operands
        amount, signed = fixed(count), is_signed(shifted)
        if amount is None:
            exact = max(width, self._widths[shifted], self._widths[count])
            operation = "shl" if value.name == "arith.shli" else "shrs" if signed else "shru"
            return circuit.slice(
                circuit.operate(operation, take(0, exact), take(1, exact)), 0, width
            )
        if value.name in RIGHT_SHIFTS:
            return circuit.slice(take(0, width + amount), amount, width)
        if amount >= width:
            return constant(0, width)
        return circuit.join([constant(0, amount)] * (amount > 0) + [take(0, width - amount)])

    def update_state(self, leaving: list[Wire]) -> Wire:
        """Write the state as firings leave their stages. Gives whether a memory is refilling."""
        circuit, written = self._circuit, self._schedule.written
        for value in [value for value in self._copies if value.name == "sar.state"]:
            self._update_register(value, leaving[written[value]])
        clearing = [
            self._update_memory(memory, leaving[written[memory]]) for memory in self._arrays
        ]
        self._enter(())
        return circuit.any(*clearing)

    def _update_register(self, state: Value, enable: Wire) -> None:
        circuit, stage, update = self._circuit, self._schedule.written[state], state.detail.next
        self._enter(state.detail.owner)
        # A choice between a new value and the old one is what a register's enable is for.
        while (
            update.name == "arith.select" and state in update.operands[1:] and fixed(update) is None
        ):
            condition, if_true, if_false = update.operands
            chosen = self.at(condition, stage, 1)
            enable = circuit.all(enable, chosen if if_false is state else circuit.invert(chosen))
            update = if_true if if_false is state else if_false
        register = self._copies[state][0]
        register.position = shown_position(update.position)
        circuit.connect(register, self.at(update, stage, register.width), enable)

    def _update_memory(self, memory: Memory, leaving: Wire) -> Wire:
        """A memory has no reset, so its first port refills it, one word in each cycle."""
        circuit, array, stage = self._circuit, self._arrays[memory], self._schedule.written[memory]
        address = index_width(len(memory.initial))
        self._enter(memory.owner, memory.stores[0].value)
        ports = [
            (
                circuit.all(leaving, self.at(store.enable, stage, 1)),
                self.at(store.index, stage, address),
                self.at(store.value, stage, array.width),
            )
            for store in memory.stores
        ]
        clearing = circuit.later(f"{array.name}_clearing")
        cleared = circuit.counter(f"{array.name}_cleared", address + 1, clearing)
        circuit.connect(
            clearing, circuit.compare("ne", cleared, constant(len(memory.initial), address + 1))
        )
        initial = circuit.table(
            f"{array.name}_initial", cleared, memory.initial.tolist(), array.width
        )
        enable, index, data = ports[0]
        ports[0] = (
            circuit.any(clearing, enable),
            circuit.select(clearing, circuit.slice(cleared, 0, address), index),
            circuit.select(clearing, initial, data),
        )
        circuit.store(array, ports)
        return clearing


def _keeps_value(cast: Value) -> bool:
    return bounds(cast) == bounds(cast.operands[0])


def _hierarchy(firing: Firing, root: Instance) -> dict[Path, Instance]:
    instances: dict[Path, Instance] = {(): root}
    for path in sorted(firing.instances.keys() - {()}, key=len):
        depth = max(k for k in range(len(path)) if path[:k] in instances)
        name = flattened(path[depth:])
        instances[path] = Instance(name, firing.instances[path], instances[path[:depth]])
    return instances
