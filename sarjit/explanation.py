"""The text that `Kernel.explain` returns."""

import linecache
import re

# A step of a sweep: its name in a word or two, then a file and a line.
POSITION = re.compile(r"^ +[a-z]+(?: [a-z]+)? +(.+):(\d+)$", re.MULTILINE)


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
