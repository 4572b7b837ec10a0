"""NISAR Level-0B (RRSD), which also carries repackaged ALOS PALSAR and UAVSAR echoes."""

import datetime
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.io.arrays import as_complex, as_pairs, fetch_hdf5
from sarjit.io.echoes import Echoes, Lines, Orbit
from sarjit.io.sources import reading
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

INSTRUMENTS = "science/LSAR", "science/SSAR"


def is_nisar(path: Path) -> bool:
    with reading(path), require("h5py", "io").File(path) as file:
        return any(f"{instrument}/identification" in file for instrument in INSTRUMENTS)


def read(path: Path, parameters: Mapping[str, Any]) -> Echoes:
    with reading(path), require("h5py", "io").File(path) as file:
        root = next(file[name] for name in INSTRUMENTS if name in file)
        identity = root["identification"]
        if "RRSD" not in root:
            kind = _text(identity["productType"][()])
            raise InputError(f"{path} is a NISAR {kind} product, not raw echoes (L0B, RRSD)")
        if "diagnosticModeFlag" in identity and identity["diagnosticModeFlag"][()] in (1, 2):
            raise InputError(f"{path} was taken in a diagnostic mode, which is not supported")
        band, polarisation, samples = _channel(path, root["RRSD/swaths"], parameters)
        pulses = samples.parent.parent
        times, epoch = pulses["UTCtime"][()], _epoch(pulses["UTCtime"])
        if times.shape != samples.shape[:1] or 0 in samples.shape:
            raise InputError(f"{path} has {len(times)} pulse times for {len(samples)} pulses")

        table = samples.parent["BFPQLUT"][()] if _is_coded(samples.dtype) else None
        windows = [
            pulses[f"validSamplesSubSwath{k + 1}"][()]
            for k in range(int(pulses["numberOfSubSwaths"][()]))
        ]
        decode = functools.partial(_decode, path, samples.name, table, windows)
        chunk = (samples.chunks or (1,))[0]
        return Echoes(
            Lines(samples.shape, np.dtype(np.complex64), decode, chunk, is_direct=True),
            parameters={
                "band": band,
                "polarisation": polarisation,
                "carrier": float(pulses["centerFrequency"][()]),
                "sample_rate": C / 2 / float(pulses["slantRangeSpacing"][()]),
                "chirp_rate": float(pulses["chirpSlope"][()]),
                "pulse_length": float(pulses["chirpDuration"][()]),
                "near_range": float(pulses["slantRange"][0]),
            },
            product={
                "mission": _text(identity["missionId"][()]),
                "mode": "stripmap",
                "look_side": _text(identity["lookDirection"][()]).lower(),
            },
            times=times,
            epoch=epoch,
            orbit=_orbit(root["RRSD/lowRateTelemetry/orbit"], epoch),
        )


def _channel(path: Path, swaths: Any, parameters: Mapping[str, Any]) -> tuple[str, str, Any]:
    """The one asked for. By default it is in the first band, and co-polarised if any is."""
    channels = {
        (band.removeprefix("frequency"), tx[2:] + rx[2:]): swaths[band][tx][rx][tx[2:] + rx[2:]]
        for band in swaths
        if band.startswith("frequency")
        for tx in swaths[band]
        if tx.startswith("tx")
        for rx in swaths[band][tx]
        if rx.startswith("rx") and tx[2:] + rx[2:] in swaths[band][tx][rx]
    }
    for band, pair in sorted(channels, key=lambda c: (c[0], c[1][0] != c[1][1], c[1])):
        if parameters.get("band", band) == band and parameters.get("polarisation", pair) == pair:
            return band, pair, channels[band, pair]
    held = ", ".join(f"band {band} {pair}" for band, pair in channels) or "none"
    raise InputError(f"{path} has no such band and polarisation: it has {held}")


def _is_coded(dtype: np.dtype[Any]) -> bool:
    return dtype.names is not None and dtype[0].kind == "u"


def _decode(
    path: Path, name: str, table: Array | None, windows: list[Array], first: int, stop: int
) -> Array:
    """Samples outside the valid windows, where the radar was transmitting, are zero."""
    stored = fetch_hdf5(path, name, np.s_[first:stop])
    with reading(path):
        samples = as_complex(stored if table is None else _looked_up(table, as_pairs(stored)))
        samples = samples.astype(np.complex64, copy=False)
        spans = [window[first:stop].clip(0).tolist() for window in windows]
        for line, *valid in zip(samples, *spans, strict=True):
            done = 0
            for start, end in sorted(valid):
                line[done:start], done = 0, max(done, end)
            line[done:] = 0
    return samples


def _looked_up(table: Array, codes: Array) -> Array:
    """A line at a time, since NumPy first widens the codes to 64 bits."""
    values = np.empty(codes.shape, np.float32)
    for k, line in enumerate(codes):
        values[k] = table.take(line)
    return values


def _orbit(group: Any, epoch: datetime.datetime) -> Orbit:
    times = group["time"][()] + (_epoch(group["time"]) - epoch).total_seconds()
    return Orbit(times, group["position"][()], group["velocity"][()])


def _epoch(times: Any) -> datetime.datetime:
    since = _text(times.attrs["units"]).removeprefix("seconds since").strip()
    return datetime.datetime.fromisoformat(since).replace(tzinfo=None)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)
