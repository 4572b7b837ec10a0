"""Sizes in bytes, from text and as text."""

import re

from sarjit.errors import InputError

_SIZE = re.compile(r"(\d+\.?\d*(?:E\+?\d+)?) *([KMGT]?)(I?B?)")


def in_bytes(size: int | str) -> int:
    """A size, which may be text such as "2 GiB" or "500MB"."""
    amount = 0.0
    if match := _SIZE.fullmatch(str(size).strip().upper()):
        base = 1000.0 if match[3] == "B" else 1024.0
        amount = float(match[1]) * base ** " KMGT".index(match[2] or " ")
    if not 1 <= amount < 2**62:
        raise InputError(
            f"a memory limit is a number of bytes or a size like '2 GiB', not {size!r}"
        )
    return int(amount)


def readable(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
