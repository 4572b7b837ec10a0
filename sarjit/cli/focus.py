"""`sarjit focus`"""

import argparse
from pathlib import Path

from sarjit.cli import Commands


def add_to(commands: Commands) -> None:
    parser = commands.add_parser("focus", help="form an image from raw echoes or a phase history")
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="several are joined in azimuth"
    )
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        action="append",
        type=Path,
        metavar="OUT",
        help=".npy, .tif or .zarr (complex, with a .json beside it), .png, or .sicd; "
        "may be repeated",
    )
    parser.add_argument(
        "--params",
        type=Path,
        metavar="FILE",
        help="TOML or JSON in SI units; `sarjit info INPUT` says which keys are needed",
    )
    parser.add_argument(
        "--algorithm",
        metavar="NAME",
        help="chirp-scaling (the default), range-doppler or omega-k for stripmap; "
        "polar-format or backprojection for spotlight",
    )
    parser.add_argument(
        "--memory-limit",
        metavar="SIZE",
        help="such as 2GiB: a larger job runs in slabs, through a scratch file. "
        "By default, what is free",
    )
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster that sees the same files"
    )
    parser.add_argument(
        "--block-lines",
        type=int,
        metavar="N",
        help="focus a strip in overlapping blocks of N lines; a very long one is by default",
    )
    parser.add_argument("-q", "--quiet", action="store_true", help="print only warnings and errors")
    parser.set_defaults(run=run)


def run(options: argparse.Namespace) -> None:
    from sarjit.io import focus
    from sarjit.io.progress import Progress

    job = options.inputs, options.output, options.params, options.algorithm
    scale = {key: getattr(options, key) for key in ("memory_limit", "scheduler", "block_lines")}
    if options.quiet:
        focus(*job, keep=False, **scale)
        return
    with Progress() as progress:
        image, sidecar = focus(*job, progress=progress, keep=False, **scale)
    centroid = f", Doppler centroid {sidecar['doppler']:z.0f} Hz" if "doppler" in sidecar else ""
    print(
        f"Wrote {', '.join(map(str, options.output))}: {image.shape[0]} x {image.shape[1]} pixels "
        f"by {sidecar['algorithm']}{centroid}"
    )
