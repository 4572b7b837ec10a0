"""Everything that a program can change lives in cells, so that a region can be tried and undone."""

import contextlib
import enum
import itertools
from collections.abc import Iterator
from typing import Any

_clock = itertools.count(1)


def now() -> int:
    """A rising stamp, which tells what was made inside a region from what was there before."""
    return next(_clock)


class Missing(enum.Enum):
    UNBOUND = enum.auto()  # a variable that has not been assigned
    ANY = enum.auto()  # a value that nothing will read


UNBOUND = Missing.UNBOUND
ANY = Missing.ANY


class Cell:
    def __init__(self, value: Any, name: str = "") -> None:
        self.value = value
        self.name = name
        self.birth = now()


Changes = dict[Cell, Any]


class Journal:
    def __init__(self) -> None:
        self._trials: list[tuple[int, Changes]] = []
        self.oldest_change = 0  # the birth of the oldest cell set within the innermost `watch`

    def set(self, cell: Cell, value: Any) -> None:
        if value is not cell.value:
            self.oldest_change = min(self.oldest_change, cell.birth)
        if self._trials:
            start, saved = self._trials[-1]
            if cell.birth < start:
                saved.setdefault(cell, cell.value)
        cell.value = value

    def apply(self, changes: Changes) -> None:
        for cell, value in changes.items():
            self.set(cell, value)

    @contextlib.contextmanager
    def watch(self) -> Iterator[None]:
        outer, self.oldest_change = self.oldest_change, now()
        try:
            yield
        finally:
            self.oldest_change = min(outer, self.oldest_change)

    @contextlib.contextmanager
    def trial(self) -> Iterator[Changes]:
        """Undo every change to older cells on leaving, and report the values that they had."""
        saved: Changes = {}
        changes: Changes = {}
        self._trials.append((now(), saved))
        try:
            yield changes
        finally:
            self._trials.pop()
            for cell, value in saved.items():
                changes[cell], cell.value = cell.value, value
