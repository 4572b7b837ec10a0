"""Tells the user what a long job is doing. A short job says nothing."""

import sys
import threading
import time

QUIET_SECONDS = 2.0
REFRESH_SECONDS = 0.25


class Progress:
    """Call it with the name of each stage, inside a `with`.

    A terminal gets one line with a running clock, which is erased at the end. A log gets a line for
    each stage. A thread does the printing, as a stage may be one long call of a kernel.
    """

    def __init__(self) -> None:
        self._stage = ""
        self._start = time.monotonic()
        self._finished = threading.Event()
        self._printer = threading.Thread(target=self._print, daemon=True)

    def __call__(self, stage: str) -> None:
        self._stage = stage

    def __enter__(self) -> "Progress":
        self._printer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._printer.join()

    def _print(self) -> None:
        if self._finished.wait(QUIET_SECONDS):
            return
        live, shown = sys.stderr.isatty(), ""
        while True:
            line = f"[{time.monotonic() - self._start:4.0f} s] {self._stage}"
            if live:
                print(f"\r{line}\x1b[K", end="\r", file=sys.stderr, flush=True)
            elif self._stage != shown:
                shown = self._stage
                print(line, file=sys.stderr, flush=True)
            if self._finished.wait(REFRESH_SECONDS):
                break
        if live:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
