"""Tables of real numbers, which a parameter lists or keeps in a file of their own."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.io import arrays, matlab
from sarjit.typing import Array

# A spreadsheet's errors, such as #DIV/0! and #N/A, only look like comments.
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A).*")


def table(value: Any, key: str) -> Array:
    """The numbers in a list, or in the .npy, .mat or text file that `value` names."""
    if isinstance(value, Path):
        read = {".npy": arrays.map_npy, ".mat": _matlab_table}.get(value.suffix.lower())
        value = (read or _text_table)(value)
    if value.dtype.kind not in "iuf" or not np.isfinite(value).all():
        raise InputError(f"{key} must hold finite real numbers")
    return np.asarray(value, float)


def _matlab_table(path: Path) -> Array:
    found = {name: x for name, x in matlab.arrays_in(path).items() if x.size > 1}
    if len(found) != 1:
        raise InputError(f"{path} must hold one array, not {', '.join(found) or 'none'}")
    return found.popitem()[1]


def _text_table(path: Path) -> Array:
    text = COMMENT.sub("", path.read_text("utf-8-sig", "replace"))
    if not (lines := [*filter(None, (line.rstrip(" \t,;") for line in text.splitlines()))]):
        raise InputError(f"{path} holds no numbers")
    # Beside semicolons a comma would be a decimal one, which is then refused.
    marks = ";," if path.suffix.lower() == ".csv" else ";"
    separator = next((mark for mark in marks if mark in text), None)
    try:
        return np.loadtxt(lines, delimiter=separator, comments=None, quotechar='"')
    except ValueError as error:
        raise InputError(f"{path} must hold only numbers: {error}") from None
