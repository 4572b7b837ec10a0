"""NISAR Level-0B (RRSD), which also carries repackaged ALOS PALSAR and UAVSAR echoes."""

import datetime
import functools
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.io.echoes import Echoes, Lines, Orbit
from sarjit.io.extents import Fetch
from sarjit.io.hdf5 import Dataset, Node, fetcher
from sarjit.io.samples import as_complex, complex_type, decoded, parts_of
from sarjit.io.sources import reading
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

INSTRUMENTS = "LSAR", "SSAR"


def is_nisar(file: Any) -> bool:
    return "science" in Node(file.id) and any(
        f"science/{instrument}/identification" in file for instrument in INSTRUMENTS
    )


def read(path: Path, file: Any, parameters: Mapping[str, Any]) -> Echoes:
    with reading(path):
        science = Node(file.id)["science"]
        root = next(science[name] for name in INSTRUMENTS if name in science)
        identity = root["identification"]
        if "RRSD" not in root:
            kind = _text(identity["productType"].value())
            raise InputError(f"{path} is a NISAR {kind} product, not raw echoes (L0B, RRSD)")
        if "diagnosticModeFlag" in identity and identity["diagnosticModeFlag"].value() in (1, 2):
            raise InputError(f"{path} was taken in a diagnostic mode, which is not supported")
        band, pair, pulses = _channel(path, root["RRSD/swaths"], parameters)
        times, epoch = _times(pulses["UTCtime"])
        orbit = root["RRSD/lowRateTelemetry/orbit"]
        orbit_times, orbit_epoch = _times(orbit["time"])
        orbit_times = orbit_times + (orbit_epoch - epoch).total_seconds()
        return Echoes(
            _lines(path, pulses, pair, times),
            parameters={
                "band": band,
                "polarisation": pair,
                "carrier": float(pulses["centerFrequency"].value(float)),
                "sample_rate": C / 2 / float(pulses["slantRangeSpacing"].value(float)),
                "chirp_rate": float(pulses["chirpSlope"].value(float)),
                "pulse_length": float(pulses["chirpDuration"].value(float)),
                "near_range": float(pulses["slantRange"].value(float)[0]),
            },
            product={
                "mission": _text(identity["missionId"].value()),
                "mode": "stripmap",
                "look_side": _text(identity["lookDirection"].value()).lower(),
            },
            times=times,
            epoch=epoch,
            orbit=Orbit(
                orbit_times, orbit["position"].value(float), orbit["velocity"].value(float)
            ),
        )


def _channel(path: Path, swaths: Any, parameters: Mapping[str, Any]) -> tuple[str, str, Any]:
    """The band, the polarisation and the group of the pulses that were asked for.

    By default they are in the first band, and co-polarised if any are.
    """
    channels = {
        (band, tx + rx): pulses
        for band, transmitters in _groups(swaths, "frequency")
        for tx, pulses in _groups(transmitters, "tx")
        for rx, received in _groups(pulses, "rx")
        if tx + rx in received
    }
    for band, pair in sorted(channels, key=lambda c: (c[0], c[1][0] != c[1][1], c[1])):
        if parameters.get("band", band) == band and parameters.get("polarisation", pair) == pair:
            return band, pair, channels[band, pair]
    held = ", ".join(f"band {band} {pair}" for band, pair in channels) or "none"
    raise InputError(f"{path} has no such band and polarisation: it has {held}")


def _groups(parent: Any, prefix: str) -> list[tuple[str, Any]]:
    return [(name.removeprefix(prefix), parent[name]) for name in parent if name.startswith(prefix)]


def _lines(path: Path, pulses: Any, pair: str, times: Array) -> Lines:
    samples = Dataset(pulses[f"rx{pair[1]}/{pair}"].id)
    shape, dtype = samples.shape, samples.dtype
    if times.shape != shape[:1] or 0 in shape:
        raise InputError(f"{path} has {len(times)} pulse times for {shape[0]} pulses")
    if complex_type(samples) is None:
        raise InputError(f"the samples of {path} are {dtype}, not complex")
    is_coded = dtype.names is not None and dtype[0].kind == "u"
    table = pulses[f"rx{pair[1]}/BFPQLUT"].value() if is_coded else None
    count = int(pulses["numberOfSubSwaths"].value(int))
    windows = [pulses[f"validSamplesSubSwath{k + 1}"].value(int) for k in range(count)]
    decode = functools.partial(_decode, path, fetcher(path, samples), table, windows)
    return Lines(shape, np.dtype(np.complex64), decode, (samples.chunks or (1,))[0], is_direct=True)


def _decode(
    path: Path, fetch: Fetch, table: Array | None, windows: list[Array], first: int, stop: int
) -> Array:
    def look_up(lines: Array, codes: Array, _: slice) -> None:
        assert table is not None
        parts_of(lines)[...] = table.take(parts_of(codes))

    stored, dtype = fetch(np.s_[first:stop, :]), np.dtype(np.complex64)
    with reading(path):
        samples = as_complex(stored, dtype) if table is None else decoded(stored, dtype, look_up)
        _silence(samples, [window[first:stop] for window in windows])
    return samples


def _silence(samples: Array, windows: list[Array]) -> None:
    """Zeroes what is outside each line's valid windows, when the radar was transmitting."""
    spans = np.maximum(np.concatenate(windows, axis=1), 0).reshape(len(samples), len(windows), 2)
    changes = (spans[1:] != spans[:-1]).any(axis=(1, 2)).nonzero()[0] + 1
    for first, stop in itertools.pairwise([0, *changes.tolist(), len(samples)]):
        lines, done = samples[first:stop], 0
        for start, end in sorted(spans[first].tolist()):
            lines[:, done:start], done = 0, max(done, end)
        lines[:, done:] = 0


def _times(node: Node) -> tuple[Array, datetime.datetime]:
    """In seconds, and since when."""
    since = _text(node.attribute("units")).removeprefix("seconds since").strip()
    return node.value(float), datetime.datetime.fromisoformat(since).replace(tzinfo=None)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
