"""Runs other programs: sar-opt, C++ compilers, simulators and synthesis tools."""

import os
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

# Enough of a failure's output to show its diagnostic, which may go on to quote a whole function.
SHOWN_CHARACTERS = 2000
COMPILERS = "c++", "g++", "clang++"


class ToolError(RuntimeError):
    """A compiler, a simulation or Vitis is missing or has failed."""


def run(*command: str | Path, folder: Path | None = None, stdin: str = "", **variables: str) -> str:
    """What the command prints, with these `variables` in its environment."""
    done = subprocess.run(
        command,
        input=stdin,
        cwd=folder,
        env=os.environ | variables,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        # A compiler's first complaint is the one that matters, and a log's last.
        report = f"{done.stdout[-SHOWN_CHARACTERS:]}{done.stderr[:SHOWN_CHARACTERS]}".strip()
        ending = signal.strsignal(-done.returncode) if done.returncode < 0 else "an error"
        raise ToolError(f"`{shlex.join(map(str, command))}` ended with {ending}\n{report}")
    return done.stdout


def compiler() -> list[str]:
    """The command in CXX, or else the first C++ compiler on the PATH."""
    found = next(filter(shutil.which, COMPILERS), "c++")
    command = shlex.split(os.environ.get("CXX", "")) or [found]
    if not shutil.which(command[0]):
        raise ToolError(f"simulation needs a C++ compiler, and {command[0]} is not one. Set CXX")
    return command
