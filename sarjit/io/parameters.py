"""The parameters of a job: a TOML or JSON file, or a mapping. Units are SI."""

import contextlib
import difflib
import json
import math
import numbers
import os
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.errors import InputError, naming
from sarjit.imaging import STRIPMAP_CHAINS, Radar
from sarjit.imaging.spotlight_options import BACKPROJECTION, POLAR_FORMAT

Parameters = dict[str, Any]
Source = str | os.PathLike[str] | Mapping[str, Any] | Radar | None

SIDECAR_VERSION = 1
# What a sidecar reports beside the parameters, and is passed over when it is read as parameters.
SIDECAR_REPORTS = "sidecar_version", "software", "inputs", "product", "shape", "grid", "estimates"
# Far above a sidecar with a time for each pulse, and below most echo files given by mistake.
MAX_BYTES = 2**26
_HERE = Path()

STRIPMAP_ALGORITHMS = tuple(STRIPMAP_CHAINS)
SPOTLIGHT_ALGORITHMS = POLAR_FORMAT, BACKPROJECTION
SAMPLE_TYPES = "int8", "uint8", "int16", "uint16", "int32", "float16", "float32", "float64"


class _Unfit(Exception):
    """Says what a value should have been."""


def _number(value: Any) -> float:
    with contextlib.suppress(ValueError, OverflowError):
        is_number = isinstance(value, str | numbers.Real) and not isinstance(value, bool)
        if is_number and math.isfinite(float(value)):
            return float(value)
    raise _Unfit("a finite number in SI units, such as 5.3e9")


def _whole(least: int) -> Callable[[Any], int]:
    def convert(value: Any) -> int:
        with contextlib.suppress(_Unfit):
            if (number := _number(value)).is_integer() and least <= number < 2**31:
                return int(number)
        raise _Unfit(f"a whole number from {least} to {2**31 - 1}")

    return convert


def _flag(value: Any) -> bool:
    if str(value).strip().lower() not in ("true", "false"):
        raise _Unfit("true or false")
    return str(value).strip().lower() == "true"


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise _Unfit("text in quotes")
    return value.strip()


def _capitals(value: Any) -> str:
    return _text(value).upper()


def _choice(*names: str) -> Callable[[Any], str]:
    def convert(value: Any) -> str:
        if (name := str(value).strip().lower().replace("_", "-").replace(" ", "-")) not in names:
            raise _Unfit(f"one of {', '.join(names)}")
        return name

    return convert


def _one_or_several(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: tuple(map(convert, value)) if _is_list(value) else convert(value)


def _run(value: Any) -> tuple[int, ...]:
    if not _is_list(value) or len(value) != 2:
        raise _Unfit("[first, stop], counted from 0")
    return tuple(map(_whole(0), value))


def _window(value: Any) -> Any:
    if not _is_list(value) or not len(value):
        return _text(value).lower()
    name, *shape = value
    return _text(name).lower(), *(int(x) if x.is_integer() else x for x in map(_number, shape))


def _table(value: Any) -> Any:
    if isinstance(value, str | os.PathLike):
        return Path(value).expanduser()
    try:
        return np.asarray(value, float)
    except (ValueError, TypeError):
        raise _Unfit("a list of numbers, or the name of a file that holds them") from None


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim > 0)


KEYS: dict[str, Callable[[Any], Any]] = {
    "algorithm": _choice(*STRIPMAP_ALGORITHMS, *SPOTLIGHT_ALGORITHMS),
    "window": _window,
    # Stripmap
    **dict.fromkeys(Radar._fields, _number),
    "doppler_bandwidth": _number,
    "refine_velocity": _flag,
    "block_lines": _whole(1),
    "margin": _whole(0),
    "pulses": _run,
    "pulse_times": _table,
    "attenuation": _table,
    "attenuation_offset": _whole(0),
    # Spotlight
    "size": _one_or_several(_whole(1)),
    "spacing": _one_or_several(_number),
    "centre": _one_or_several(_number),
    "heading": _number,
    "apodise": _flag,
    "autofocus": _flag,
    "heights": _table,
    # Readers
    "variable": _text,
    "transposed": _flag,
    "sample_type": _choice(*SAMPLE_TYPES),
    "byte_order": _choice("little", "big"),
    "samples": _whole(1),
    "file_header": _whole(0),
    "line_header": _whole(0),
    "band": _capitals,
    "polarisation": _capitals,
    "channel": _text,
}
SPELLINGS = {"polarization": "polarisation", "center": "centre", "apodize": "apodise"}


def load(source: Source) -> Parameters:
    """The parameters under their proper keys, each of its proper type. None leaves one out."""
    if source is None:
        return {}
    if isinstance(source, Mapping | Radar):
        return _checked((source._asdict() if isinstance(source, Radar) else source).items(), _HERE)
    path = Path(source)
    with naming(path):
        return _checked(_parse(path), path.parent)


def is_sidecar(path: Path) -> bool:
    return any(key == "sidecar_version" for key, _ in _parse(path))


class _Pairs(list[tuple[str, Any]]):
    """A JSON object, with any key that it repeats."""


def _parse(path: Path) -> Iterable[tuple[str, Any]]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError("too large to be a parameter file")
    # A comment may be in any code page, since nothing reads it.
    text = content.decode(json.detect_encoding(content), "replace")
    text = re.sub(r"\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        parsed = json.loads(text, object_pairs_hook=_Pairs) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1].strip()
        language = "JSON" if is_json else "TOML"
        raise InputError(f"not valid {language}: {error}, in {line[:60]!r}") from None
    if not isinstance(parsed, _Pairs | dict):
        raise InputError('expected keys with values, as in {"prf": 1256.98}')
    return parsed.items() if isinstance(parsed, dict) else parsed


def _flattened(pairs: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, Any]]:
    """A heading such as [radar] means nothing, and a key that starts with _ is a comment."""
    for key, value in pairs:
        if str(key).startswith("_"):
            continue
        if _proper(key) not in KEYS and isinstance(value, _Pairs | Mapping):
            yield from _flattened(value.items() if isinstance(value, Mapping) else value)
        else:
            yield key, value


def _proper(key: str) -> str:
    if key in KEYS:
        return key
    name = re.sub(r"[-\s]+", "_", str(key).strip().lower())
    return SPELLINGS.get(name, name)


def _checked(pairs: Iterable[tuple[str, Any]], folder: Path) -> Parameters:
    if (version := dict(pairs).get("sidecar_version")) is not None:
        if version != SIDECAR_VERSION:
            raise InputError(f"sidecar version {version} is not {SIDECAR_VERSION}: upgrade sarjit")
        pairs = [(key, value) for key, value in pairs if key not in SIDECAR_REPORTS]
    parameters: Parameters = {}
    for written, value in _flattened(pairs):
        if (key := _proper(written)) not in KEYS:
            close = difflib.get_close_matches(key, KEYS, n=1)
            hint = f"did you mean {close[0]}?" if close else f"expected {', '.join(Radar._fields)}…"
            raise InputError(f"unknown parameter {written!r}: {hint}")
        if key in parameters:
            raise InputError(f"the parameter {key} is given twice")
        try:
            parameters[key] = None if value is None else KEYS[key](value)
        except _Unfit as wanted:
            raise InputError(f"{key} must be {wanted}, not {value!r:.60}") from None
        if isinstance(parameters[key], Path):
            parameters[key] = (folder / parameters[key]).resolve()
    return {key: value for key, value in parameters.items() if value is not None}
