"""Makes one firing of several calls in a row.

Where a counter keeps one result in each of its periods, as in a decimator, it is a constant in each
of those calls, so that what is computed only to be dropped falls away. And calls that read the same
samples from a delay line can share the loads.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sarjit.backends.cpu.stream.kernel import Homes
from sarjit.backends.cpu.stream.plan import WIDEST_IN_LANES
from sarjit.backends.cpu.stream.rewriting import all_values
from sarjit.backends.cpu.stream.rings import Cycle, over_one_period
from sarjit.lowering.stream.builder import Builder
from sarjit.lowering.stream.firing import Check, Firing, Register, Value, in_order

# The values of a firing, times its period. Compile time grows with it.
MOST_REPEATED = 50_000


@dataclasses.dataclass(frozen=True)
class Period:
    firing: Firing
    homes: Homes
    cycle: Cycle  # of the single firing


def find_period(single: Firing, builder: Builder, homes: Homes) -> Period | None:
    """None if there is none, or if it saves little. The firing must have no loop."""
    if not single.writes or any(memory.stores for memory in single.memories):
        return None
    enable, values = single.writes[0].enable, all_values(single)
    counters = [value.detail for value in in_order([enable]) if value.name == "sar.state"]
    tables = over_one_period(counters[0], values) if counters else {}
    if enable not in tables or np.count_nonzero(tables[enable]) != 1:
        return None
    counter, counts = counters[0], tables[counters[0].value]
    reals = len(counts) * len(single.reads[0].values)
    if len(counts) * len(values) > MOST_REPEATED or not 0 < reals <= WIDEST_IN_LANES:
        return None
    firing, homes = repeated(single, builder, homes, [{counter: count} for count in counts])
    if 2 * _operations(firing) > len(counts) * _operations(single):
        return None
    return Period(firing, homes, Cycle(counter, counts))


def _operations(firing: Firing) -> int:
    return sum(bool(value.operands) for value in all_values(firing))


def repeated(
    single: Firing, builder: Builder, homes: Homes, calls: Sequence[Mapping[Register, Any]]
) -> tuple[Firing, Homes]:
    """Each call is what some registers are known to hold in it, which must settle if it writes."""
    copies = {
        r: Register(r.path, r.owner, r.initial) for r in single.registers if r not in calls[0]
    }
    for old, new in copies.items():
        new.value = new.next = builder.leaf("sar.state", old.value.dtype, new, old.value.bounds)
    (read,), (write,), values = single.reads, single.writes, all_values(single)
    firing = dataclasses.replace(single, registers=[*copies.values()], checks=[])
    inputs: list[Value] = []
    results: list[Value] = []
    for known in calls:
        now = {old.value: new.next for old, new in copies.items()}
        now |= {register.value: builder.constant(held) for register, held in known.items()}
        for real in read.values:
            now[real] = builder.leaf("sar.input", real.dtype, (read.channel, len(inputs)))
            inputs.append(now[real])
        for value in values:
            if value.operands:
                given = (now[each] for each in value.operands)
                now[value] = builder.op(value.name, *given, dtype=value.dtype, detail=value.detail)
            now.setdefault(value, value)
        for old, new in copies.items():
            new.next = now[old.next]
        for check in single.checks:
            firing.checks.append(
                Check(now[check.ok], check.failure, (*map(now.__getitem__, check.details),))
            )
        if now[write.enable] is builder.true:
            results += [now[each] for each in write.values]
    firing.reads = [dataclasses.replace(read, values=tuple(inputs))]
    firing.writes = [dataclasses.replace(write, enable=builder.true, values=tuple(results))]
    return firing, homes | {new: homes[old] for old, new in copies.items()}
