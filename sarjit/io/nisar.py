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
from sarjit.io.hdf5 import fetcher, value_of
from sarjit.io.samples import as_complex, complex_type, decoded, parts_of
from sarjit.io.sources import reading
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

INSTRUMENTS = "science/LSAR", "science/SSAR"


def is_nisar(file: Any) -> bool:
    has_root = file.id.links.exists(b"science")  # which is much quicker to ask
    return has_root and any(f"{instrument}/identification" in file for instrument in INSTRUMENTS)


def read(path: Path, file: Any, parameters: Mapping[str, Any]) -> Echoes:
    with reading(path):
        root = next(file[name] for name in INSTRUMENTS if name in file)
        identity = root["identification"]
        if "RRSD" not in root:
            kind = _text(value_of(identity, "productType"))
            raise InputError(f"{path} is a NISAR {kind} product, not raw echoes (L0B, RRSD)")
        if "diagnosticModeFlag" in identity and value_of(identity, "diagnosticModeFlag") in (1, 2):
            raise InputError(f"{path} was taken in a diagnostic mode, which is not supported")
        band, pair, pulses = _channel(path, root["RRSD/swaths"], parameters)
        times, epoch = _times(pulses, "UTCtime")
        orbit = root["RRSD/lowRateTelemetry/orbit"]
        orbit_times, orbit_epoch = _times(orbit, "time")
        orbit_times = orbit_times + (orbit_epoch - epoch).total_seconds()
        return Echoes(
            _lines(path, pulses, pair, times),
            parameters={
                "band": band,
                "polarisation": pair,
                "carrier": float(value_of(pulses, "centerFrequency")),
                "sample_rate": C / 2 / float(value_of(pulses, "slantRangeSpacing")),
                "chirp_rate": float(value_of(pulses, "chirpSlope")),
                "pulse_length": float(value_of(pulses, "chirpDuration")),
                "near_range": float(value_of(pulses, "slantRange")[0]),
            },
            product={
                "mission": _text(value_of(identity, "missionId")),
                "mode": "stripmap",
                "look_side": _text(value_of(identity, "lookDirection")).lower(),
            },
            times=times,
            epoch=epoch,
            orbit=Orbit(orbit_times, value_of(orbit, "position"), value_of(orbit, "velocity")),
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
    samples = pulses[f"rx{pair[1]}/{pair}"]
    shape, dtype = samples.shape, samples.dtype
    if times.shape != shape[:1] or 0 in shape:
        raise InputError(f"{path} has {len(times)} pulse times for {len(samples)} pulses")
    if complex_type(samples) is None:
        raise InputError(f"the samples of {path} are {dtype}, not complex")
    is_coded = dtype.names is not None and dtype[0].kind == "u"
    table = value_of(pulses, f"rx{pair[1]}/BFPQLUT") if is_coded else None
    count = int(value_of(pulses, "numberOfSubSwaths"))
    windows = [value_of(pulses, f"validSamplesSubSwath{k + 1}") for k in range(count)]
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
    spans = np.stack(windows, axis=1).clip(0).reshape(len(samples), len(windows), 2)
    changes = np.flatnonzero((spans[1:] != spans[:-1]).any(axis=(1, 2))) + 1
    for first, stop in itertools.pairwise([0, *changes.tolist(), len(samples)]):
        lines, done = samples[first:stop], 0
        for start, end in sorted(spans[first].tolist()):
            lines[:, done:start], done = 0, max(done, end)
        lines[:, done:] = 0


def _times(group: Any, name: str) -> tuple[Array, datetime.datetime]:
    """In seconds, and since when."""
    since = _text(group[name].attrs["units"]).removeprefix("seconds since").strip()
    return value_of(group, name), datetime.datetime.fromisoformat(since).replace(tzinfo=None)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
