"""The text that `Kernel.explain` returns."""

import linecache
import re

POSITION = re.compile(r"^[ \t]*(.+):(\d+)$", re.MULTILINE)


class Explanation(str):
    """A string that a REPL or a notebook shows as it would print."""

    @classmethod
    def with_source(cls, plan: str) -> "Explanation":
        """The plan, with the source text after each `file:line`."""

        def quoted(position: re.Match[str]) -> str:
            source = linecache.getline(position[1], int(position[2])).strip()
            return f"{position[0]}  {source}".rstrip()

        return cls(POSITION.sub(quoted, plan.rstrip()))

    def __repr__(self) -> str:
        return str(self)
