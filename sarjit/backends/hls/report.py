"""report.json, and the README that says the same to a person."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sarjit.backends.hardware import names
from sarjit.backends.hls import costs
from sarjit.backends.hls.emitter import quotation
from sarjit.backends.hls.interface import Parameter
from sarjit.backends.hls.model import Model, Region
from sarjit.backends.hls.netlist import Netlist, Op, Port, cpp_type
from sarjit.backends.hls.options import Options, Resources

VERSION = 1
TRAFFIC = "bytes_read", "bytes_written", "bursts"
SWEEP_COLUMNS = "name", "lines", "samples_per_cycle", "dram_gigabytes_per_second", "cycles"


def _assumptions(netlist: Netlist) -> list[str]:
    limits = netlist.limits
    return [
        "Every figure is modelled from the emitted loops. None comes from Vitis or from hardware.",
        "Each loop meets the interval in its pragma at this clock. Sweeps run one after another.",
        "Each AXI master moves one beat of up to 512 bits a cycle in each direction, and the "
        "memory behind it keeps up: see each sweep's dram_gigabytes_per_second. DRAM's own "
        "bandwidth, banks and refresh are not modelled.",
        f"A burst has at most {limits['longest_burst']} beats, and costs {costs.BURST_OVERHEAD} "
        f"cycles more. A loop waits {limits['memory_latency']} cycles for its first read, and "
        "for its last write.",
        "A store of one element is a burst of one beat, with byte strobes.",
        "AXI-Stream ports never stall.",
        "A loop in open_loops has a length that only a run can tell, and counts as one turn. A "
        "branch that data decides counts as its longer side, and a varying size as its largest.",
        "Operators cost what `operators` says, and are shared only outside pipelines or across "
        "their interval. sarjit/backends/hls/costs.py cites the sources.",
        f"RAMs and FIFOs up to {limits['deepest_lutram']} deep use look-up tables. Those, "
        "flip-flops, routing and crossings between dies are not modelled.",
        "A deeper RAM takes the fewest blocks that hold it: its depth is not rounded up to a power "
        "of two.",
    ]


def _counts(resources: Resources) -> dict[str, int]:
    return {name: math.ceil(count) for name, count in resources._asdict().items()}


def _source(netlist: Netlist, op: Op) -> list[str]:
    return [quotation(position) for position in netlist.positions[op.position][:1]]


def _sweep(region: Region, model: Model, clock: float) -> dict[str, Any]:
    netlist, attributes = model.netlist, region.op.attributes
    steps = [op for op in region.op.blocks[0].ops if op.name != "hls.fifo"]
    moved = region.traffic["bytes_read"] + region.traffic["bytes_written"]
    kept = [op.attributes for op in region.op.walk() if op.attributes.get("storage") == "banks"]
    return {
        "name": attributes["name"],
        "source": list(dict.fromkeys(line for op in steps for line in _source(netlist, op))),
        "starts": model.starts(region),
        "lines": attributes["hls.lines"],
        "samples_per_cycle": attributes["hls.lanes"],
        "strip": attributes["hls.strip"] or None,
        "interval": max(
            -(-n.interval // n.words) for p in region.processes for n in p.loops.values()
        ),
        "slowest_process": max(region.processes, key=lambda process: process.cycles).name,
        "cycles": region.cycles,
        "dram": {key: region.traffic[key] for key in TRAFFIC},
        "dram_gigabytes_per_second": round(moved * clock / region.cycles / 1e9, 2),
        "resources": _counts(model.resources([region.hardware])),
        "caches": [buffer["name"] for buffer in kept],
        "fifos": {
            fifo.attributes["name"]: fifo.attributes["depth"] for fifo in region.fifos.values()
        },
    }


def _port(port: Port, netlist: Netlist, parameter: Parameter | None) -> dict[str, Any]:
    name, mode, kind, fields = port
    entry = {"name": name, "mode": mode, "element": cpp_type(kind.dtype), "lanes": kind.lanes}
    entry["bytes"] = netlist.words(port) * kind.word_bits // 8
    entry |= {key: fields[key] for key in ("bundle", "direction", "shape") if key in fields}
    if parameter:
        entry["python"] = parameter.source
        entry |= {"shape": list(parameter.spec.shape)} if parameter.spec else {}
    if layout := netlist.layouts.get(name):
        entry |= {"row": layout.length, "pitch": layout.pitch}
    return entry


def report(model: Model, options: Options, parameters: Sequence[Parameter]) -> dict[str, Any]:
    netlist, traffic = model.netlist, Counter(model.control.traffic)
    for region in model.regions:
        traffic.update({key: model.starts(region) * n for key, n in region.traffic.items()})
    used = sorted({name for process in model.processes for name in +process.operators})
    by_name = {parameter.name: parameter for parameter in parameters}
    return {
        "version": VERSION,
        "modelled": True,
        "top": netlist.name,
        "part": options.full_part,
        "clock": float(options.clock),
        "cycles": model.cycles,
        "seconds": model.cycles / float(options.clock),
        "resources": _counts(model.resources()),
        "budget": _counts(options.limits()),
        "dram": {key: traffic[key] for key in TRAFFIC},
        "sweeps": [_sweep(region, model, options.clock) for region in model.regions],
        "between_sweeps": {
            "cycles": math.ceil(model.control.cycles),
            "resources": _counts(model.resources([model.shared])),
        },
        "open_loops": [
            line for p in model.processes for op in p.open_loops for line in _source(netlist, op)
        ],
        "ports": [_port(port, netlist, by_name.get(port.name)) for port in netlist.ports.values()],
        "fixed": {
            p.source: repr(p.value)
            for p in parameters
            if p.mode == "fixed" and p.source != "set_up"
        }
        | {path: repr(value) for p in parameters for path, value in p.made_from},
        "assumptions": _assumptions(netlist),
        "operators": {
            name: costs.OPERATORS[name]
            ._replace(latency=costs.latency_of(name, options.clock))
            ._asdict()
            for name in used
        },
    }


def _table(*rows: Sequence[Any]) -> str:
    lines = [
        "| " + " | ".join(names.comment(str(c)).replace("|", "\\|") for c in row) + " |"
        for row in rows
    ]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def readme(figures: Mapping[str, Any], signature: str, vectors: str) -> str:
    sweeps = _table(
        ["sweep", "lines", "samples a cycle", "DRAM GB/s", "cycles", "BRAM36", "URAM", "DSP"],
        *(
            [*(s[key] for key in SWEEP_COLUMNS), *s["resources"].values()]
            for s in figures["sweeps"]
        ),
        ["whole design (modelled)", "", "", "", figures["cycles"], *figures["resources"].values()],
        ["budget", "", "", "", "", *figures["budget"].values()],
    )
    columns = "name", "python", "mode", "element", "lanes", "shape", "row", "pitch", "bytes"
    ports = _table(columns, *([port.get(key, "") for key in columns] for port in figures["ports"]))
    fixed = ", ".join(f"{name} = {value}" for name, value in figures["fixed"].items())
    return f"""\
# {figures["top"]}

A Vitis HLS design for {figures["part"]} at {figures["clock"] / 1e6:g} MHz, which sarjit emitted for
`{names.comment(signature)}`.

    make csim     # needs only a C++ compiler
    make synth    # needs Vitis, as does `make cosim`

{vectors}

## Modelled figures

These come from sarjit's model of the loops in design.cpp, not from Vitis. report.json has its
assumptions. sarjit's authors have not run its designs through Vitis. The cycles hold only if DRAM
gives each sweep its GB/s, reads and writes together. One DDR4-2400 channel peaks at 19.2.

{sweeps}

## Ports

{ports}

An array is row-major, in words of `lanes` elements. It is cut into rows of `row` elements, which
start `pitch` elements apart. Ports must not overlap. A workspace needs no contents.
After a run, `status[0]` is 0, or the number of the check at which Python would have raised.
A message is a result of varying size, or the values that an exception quotes: 1 if it was sent,
then each number, or for each array 0 and its sizes. That array is in the corner of its own port.
`design.registers(...)` gives the scalars for a call, and refuses those that would change a size.

Fixed at emission: {names.comment(fixed) or "no scalar argument"}.
"""
