"""`sarjit emit-hls`"""

import argparse
import inspect
import re
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.cli import Commands
from sarjit.errors import InputError
from sarjit.examples import ArraySpec

ALGORITHMS = "chirp-scaling", "range-doppler", "omega-k", "polar-format"
OPTIONS = "part", "clock", "budget", "samples_per_cycle", "interface", "fixed", "vectors"
# The spotlight collection that test vectors are made for: X band, 3 degrees of a circle.
FREQUENCIES, APERTURE, GROUND_RANGE, HEIGHT = (9.3e9, 9.9e9), 0.05, 7e3, 7e3


def _pair(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d{1,9})\s*(?:[x, ]\s*(\d{1,9})\s*)?", text, re.I)):
        raise argparse.ArgumentTypeError(f"{text!r} is not lines and samples, as in 4096x8192")
    return int(found[1]), int(found[2] or found[1])


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("emit-hls", help="write a Vitis HLS design for an imaging chain")
    add = parser.add_argument
    add("algorithm", type=lambda name: name.lower().replace("_", "-"), choices=ALGORITHMS)
    add("-o", "--output", required=True, type=Path, metavar="FOLDER")
    add("--shape", required=True, type=_pair, metavar="LINESxSAMPLES", help="of complex64 echoes")
    add(
        "--params",
        type=Path,
        metavar="FILE",
        help="a stripmap radar, as for `sarjit focus`, which decides the padding and the test "
        "vectors (default: that of `sarjit demo`)",
    )
    add("--pad", type=_pair, metavar="LINESxSAMPLES", help="zeros added while focusing")
    add("--taps", type=int, help="of the interpolator")
    add("--part", help="default: xcvu13p")
    add("--clock", type=float, help="in MHz or Hz (default: 250)")
    add("--budget", type=float, metavar="SHARE", help="of the part's resources (default: 0.8)")
    add("--samples-per-cycle", type=int, metavar="N", help="default: what the budget allows")
    add("--interface", choices=["axi", "stream", "memory"], help="for arrays (default: axi)")
    add("--fixed", action="store_true", help="make the radar constants, not registers")
    add(
        "--vectors",
        action=argparse.BooleanOptionalAction,
        help="give the testbench Python's results (default: if the design is small)",
    )
    parser.set_defaults(run=run)


def _stripmap(options: argparse.Namespace) -> tuple[Any, list[Any], dict[str, Any]]:
    from sarjit import demo, imaging
    from sarjit.io import parameters

    if options.fixed and not options.params:
        raise InputError("--fixed needs --params, for the values to fix")
    given = parameters.load(options.params or demo.RADAR)
    if missing := [field for field in imaging.Radar._fields if given.get(field) is None]:
        raise InputError(f"{options.params} must give {', '.join(missing)}")
    radar = imaging.Radar(*(given[field] for field in imaging.Radar._fields))
    weighting = {key: x for key, x in given.items() if key in ("window", "doppler_bandwidth")}
    return imaging.STRIPMAP_CHAINS[options.algorithm], [radar], weighting


def _spotlight(options: argparse.Namespace) -> tuple[Any, list[Any], dict[str, Any]]:
    from sarjit.imaging import polar_format

    if options.params:
        raise InputError("polar-format takes no --params: its frequencies and track are ports")
    pulses, count = options.shape
    angles = np.linspace(-APERTURE / 2, APERTURE / 2, pulses)
    track = GROUND_RANGE * np.cos(angles), GROUND_RANGE * np.sin(angles), np.full(pulses, HEIGHT)
    return polar_format, [np.linspace(*FREQUENCIES, count), np.column_stack(track)], {}


def run(options: argparse.Namespace) -> None:
    chosen = _spotlight if options.algorithm == "polar-format" else _stripmap
    kernel, arguments, keywords = chosen(options)
    given = {key: value for key, value in vars(options).items() if value is not None}
    keywords |= {key: given[key] for key in ("pad", "taps") if key in given}
    if unknown := keywords.keys() - inspect.signature(kernel).parameters.keys():
        raise InputError(f"{options.algorithm} takes no {' or '.join(sorted(unknown))}")
    keywords |= {key: given[key] for key in OPTIONS if key in given}
    echoes = ArraySpec(options.shape, np.complex64)
    report = kernel.emit_hls(options.output, echoes, *arguments, **keywords).report
    resources = ", ".join(f"{count} {name.upper()}" for name, count in report["resources"].items())
    print(f"Wrote {report['top']} to {options.output}")
    print(f"Modelled: {report['cycles']:.3g} cycles ({report['seconds']:.3g} s), {resources}")
