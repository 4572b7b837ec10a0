"""Sentinel-1 Level-0 measurement files, in stripmap mode."""

import dataclasses
import datetime
import functools
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from sarjit.errors import InputError
from sarjit.extras import require
from sarjit.io.echoes import Echoes, Lines, Orbit, join, merged_orbit
from sarjit.io.sources import reading
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

SYNC_MARKER = bytes.fromhex("352ef853")
SYNC_OFFSET = 12
PRIMARY_HEADER_BYTES = 6
# The decimation filter drops its transient from the start of the sampling window.
DROPPED_REFERENCE_CYCLES = 40
TIME_TAG_STEP = 2**-16  # s
GPS_EPOCH = datetime.datetime(1980, 1, 6)


def read(paths: Sequence[Path]) -> Echoes:
    """The echo packets of one or more slices. Noise and calibration packets are left out."""
    library = require("sentinel1decoder", "sentinel1")
    runs: list[tuple[Path, Any, Any]] = []
    orbits = []
    for path in paths:
        decoder = library.Level0Decoder(str(path))
        # The library uses parts of pandas that are deprecated, which no user can help.
        with reading(path), warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            _check_packets(path)
            packets = decoder.decode_metadata()
            orbits.append(_orbit(library.utilities.read_subcommed_data(packets)))
        for mode in packets["ECC Number"].unique():
            if not mode.name.startswith("STRIPMAP"):
                tops = " (TOPS)" if mode.name.endswith("WIDE_SWATH") else ""
                raise InputError(f"{path} has the mode {mode}{tops}: only stripmap is supported")
        echoes = packets[
            (packets["Signal Type"] == library.SignalType.ECHO) & ~packets["Error Flag"]
        ]
        if echoes.empty:
            raise InputError(f"{path} holds no echo packets, only noise or calibration")
        # Within a chunk, the pulses are consecutive and have one receive window.
        runs += [(path, decoder, run) for _, run in echoes.groupby(level=0)]

    runs.sort(key=lambda run: _tags(run[2], 0)[0])
    second = int(runs[0][2]["Coarse Time"].iloc[0])
    orbit = merged_orbit(orbits)
    orbit = orbit and orbit._replace(times=orbit.times - second)
    parts = [
        _echoes(library, *run, times, GPS_EPOCH + datetime.timedelta(seconds=second), orbit)
        for run, times in zip(runs, _times([run for *_, run in runs], second), strict=True)
    ]
    strip = join(parts, [path for path, *_ in runs])
    interval = np.median(np.concatenate([run["PRI"] for *_, run in runs]))
    return dataclasses.replace(strip, parameters=strip.parameters | {"prf": float(1 / interval)})


def _check_packets(path: Path) -> None:
    size, start = path.stat().st_size, 0
    with path.open("rb") as file:
        while start < size:
            file.seek(start)
            header = file.read(SYNC_OFFSET + len(SYNC_MARKER))
            end = start + PRIMARY_HEADER_BYTES + int.from_bytes(header[4:6]) + 1
            if end > size or header[SYNC_OFFSET:] != SYNC_MARKER:
                raise InputError(f"{path} is truncated or damaged in the packet at byte {start}")
            start = end


def _tags(run: Any, second: int) -> Any:
    return (run["Coarse Time"].to_numpy(float) - second) + run["Fine Time"].to_numpy(float)


def _times(runs: Sequence[Any], second: int) -> list[Array]:
    """Of transmission. Pulses are counted where they can be, as a tag is good only to 15 µs."""
    times: list[Array] = []
    start = count = interval = 0.0
    for run in runs:
        counts, tag = run["PRI Count"].to_numpy(float), _tags(run, second)[0]
        counted = start + (counts[0] - count) * interval
        start = counted if abs(counted - tag) < 2 * TIME_TAG_STEP else tag
        count, interval = counts[0], float(run["PRI"].iloc[0])
        times.append(start + (counts - count) * interval)
    # An echo comes back `rank` pulses after its own.
    flight = float(runs[0]["Rank"].iloc[0] * runs[0]["PRI"].iloc[0])
    return [run_times - flight for run_times in times]


def _echoes(
    library: Any,
    path: Path,
    decoder: Any,
    run: Any,
    times: Array,
    epoch: datetime.datetime,
    orbit: Orbit | None,
) -> Echoes:
    header = run.iloc[0]
    dropped = DROPPED_REFERENCE_CYCLES / library.constants.F_REF
    delay = header["Rank"] * header["PRI"] + header["SWST"] + dropped
    shape = len(run), 2 * int(header["Number of Quads"])
    decode = functools.partial(_decode, path, decoder, run)
    return Echoes(
        Lines(shape, np.dtype(np.complex64), decode, is_direct=True),
        parameters={
            # The names run like TX_V_RX_VH and RXH_POL_CHANNEL.
            "polarisation": header["Polarisation"].name[3] + header["Rx Channel ID"].name[2],
            "carrier": library.constants.TX_FREQ_HZ,
            "sample_rate": float(header["Range Decimation"].sample_rate_hz),
            "chirp_rate": float(header["Tx Ramp Rate"]),
            "pulse_length": float(header["Tx Pulse Length"]),
            "near_range": float(delay) * C / 2,
        },
        product={
            "mission": "Sentinel-1",
            "mode": str(header["ECC Number"]),
            "look_side": "right",
            "time_scale": "GPS",
        },
        times=times,
        epoch=epoch,
        attenuation=-run["Rx Gain"].to_numpy(float),
        orbit=orbit,
    )


def _decode(path: Path, decoder: Any, run: Any, first: int, stop: int) -> Any:
    with reading(path):
        return decoder.decode_packets(run.iloc[first:stop])


def _orbit(vectors: Any) -> Orbit | None:
    """One state vector is spread over the headers of each 64 packets."""
    if vectors.empty:
        return None
    positions, velocities = (
        vectors[[f"{axis}-axis {name} ECEF" for axis in "XYZ"]].to_numpy(float)
        for name in ("position", "velocity")
    )
    return Orbit(vectors["POD Solution Data Timestamp"].to_numpy(float), positions, velocities)
