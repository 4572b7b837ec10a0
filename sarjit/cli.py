"""The `sarjit` command."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sarjit import __version__, cache


def run_demo(options: argparse.Namespace) -> None:
    from sarjit import demo

    demo.run(options.output)


def run_cache(options: argparse.Namespace) -> None:
    if options.action == "clear":
        cache.clear()
    sizes = [status.st_size for _, status in cache.entries()]
    used = f"{sum(sizes) / 2**20:.1f} of {cache.MAX_BYTES // 2**20} MiB"
    print(f"{cache.folder()}: {len(sizes)} kernel{'s' * (len(sizes) != 1)}, {used}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        "sarjit", description="A just-in-time compiler for synthetic-aperture radar."
    )
    parser.add_argument("--version", action="version", version=f"sarjit {__version__}")
    commands = parser.add_subparsers(required=True, metavar="command")

    demo = commands.add_parser("demo", help="focus a simulated scene, and time it beside NumPy")
    demo.add_argument(
        "-o", "--output", type=Path, default="sarjit-demo.png", help="default: %(default)s"
    )
    demo.set_defaults(run=run_demo)

    kernels = commands.add_parser("cache", help="show or clear the cache of compiled kernels")
    kernels.add_argument("action", nargs="?", choices=["show", "clear"], default="show")
    kernels.set_defaults(run=run_cache)

    options = parser.parse_args(arguments)
    try:
        options.run(options)
    except OSError as error:
        parser.exit(1, f"sarjit: {error}\n")
