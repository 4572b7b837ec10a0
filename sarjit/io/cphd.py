"""Compensated Phase History Data, NGA.STND.0068, versions 1.0 and 1.1."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sarjit.errors import InputError, naming
from sarjit.extras import require
from sarjit.imaging.phase_history import Acquisition, PhaseHistory, onto_common_band
from sarjit.io.extents import Extent
from sarjit.io.samples import copy_samples, decoded, parts_of
from sarjit.io.sources import reading
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from sarjit.typing import Array

SUPPORTED = {
    "CollectionID/CollectType": ("MONOSTATIC",),
    "CollectionID/RadarMode/ModeType": ("SPOTLIGHT", "DYNAMIC STRIPMAP"),
    "Global/DomainType": ("FX",),
    "Global/SGN": ("-1", "+1", "1"),
}
GEOMETRY = "TxTime", "RcvTime", "TxPos", "RcvPos", "SRPPos", "SC0", "SCSS", "FX1", "FX2"


def read(path: str | os.PathLike[str], channel: str | None = None) -> PhaseHistory:
    """One channel, by default the reference channel, in east, north and up from the scene's centre.

    Vectors that are marked as holding no signal are left out.
    """
    with reading(path := Path(path)), path.open("rb") as file:
        return read_open(path, file, channel)


def read_open(path: Path, file: BinaryIO, channel: str | None) -> PhaseHistory:
    cphd, wgs84 = require("sarkit.cphd", "cphd"), require("sarkit.wgs84", "cphd")
    with reading(path), naming(path):
        start = _signal_start(cphd, file)
        reader = cphd.Reader(file)
        xml = reader.metadata.xmltree
        _check_mode(xml)
        channel, layout = _channel(xml, channel)
        offset = start + int(_text(layout, "SignalArrayByteOffset"))
        shape = int(_text(layout, "NumVectors")), int(_text(layout, "NumSamples"))
        dtype = cphd.binary_format_string_to_dtype(_text(xml, "Data/SignalArrayFormat"))
        signal = Extent(path, offset, shape, dtype.newbyteorder(">"))
        return _history(wgs84, xml, channel, signal, reader.read_pvps(channel))


def _text(node: Any, path: str) -> str:
    text = node.findtext(_anywhere(path))
    if text is None:
        raise InputError(f"its XML lacks {path}")
    return str(text).strip()


def _anywhere(path: str) -> str:
    """The path in any version's namespace."""
    return "{*}" + path.replace("/", "/{*}")


def _signal_start(cphd: Any, file: BinaryIO) -> int:
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    kind = file.readline(32).decode(errors="replace").strip()
    if not kind.startswith("CPHD/1."):
        raise InputError(f"it starts with {kind!r}, and only CPHD/1.0 and 1.1 are supported")
    file.seek(0)
    _, header = cphd.read_file_header(file)
    start = int(header["SIGNAL_BLOCK_BYTE_OFFSET"])
    if size < (needed := start + int(header["SIGNAL_BLOCK_SIZE"])):
        raise InputError(f"it is truncated, at {size} of {needed} bytes")
    file.seek(0)
    return start


def _check_mode(xml: Any) -> None:
    for path, allowed in SUPPORTED.items():
        if (value := _text(xml, path)) not in allowed:
            name = path.rpartition("/")[2]
            raise InputError(f"{name} {value} is not supported, only {' or '.join(allowed)}")
    if xml.find(_anywhere("Data/SignalCompressionID")) is not None:
        raise InputError("a compressed signal array is not supported")


def _channel(xml: Any, wanted: str | None) -> tuple[str, Any]:
    """Its name, and the node that lays it out."""
    nodes = {_text(node, "Identifier"): node for node in xml.findall(_anywhere("Data/Channel"))}
    channel = _text(xml, "Channel/RefChId") if wanted is None else str(wanted)
    if channel not in nodes:
        raise InputError(f"it has no channel {channel}, only {', '.join(nodes)}")
    return channel, nodes[channel]


def _samples(signal: Extent, vectors: Array, is_conjugate: bool) -> Array:
    def decode(lines: Array, stored: Array, rows: slice) -> None:
        copy_samples(lines, stored)
        if "AmpSF" in (vectors.dtype.names or ()):
            parts_of(lines)[...] *= vectors["AmpSF"][rows, None, None].astype(np.float32)
        if is_conjugate:
            np.conjugate(lines, out=lines)

    # A vector that holds no signal may hold anything.
    with np.errstate(all="ignore"):
        return decoded(signal, np.dtype(np.complex64), decode)


def _history(wgs84: Any, xml: Any, channel: str, signal: Extent, vectors: Array) -> PhaseHistory:
    samples = _samples(signal, vectors, int(_text(xml, "Global/SGN")) > 0)
    if "SIGNAL" in (vectors.dtype.names or ()) and not vectors["SIGNAL"].all():
        samples, vectors = samples[vectors["SIGNAL"] != 0], vectors[vectors["SIGNAL"] != 0]
    if len(vectors) < 2:
        raise InputError(f"channel {channel} has fewer than two vectors with a signal")
    pvp = {name: vectors[name].astype(np.float64) for name in GEOMETRY}
    for name, values in pvp.items():
        if not np.isfinite(values).all():
            raise InputError(f"the per-vector parameter {name} is not finite")

    samples, frequencies = onto_common_band(
        samples, pvp["SC0"], pvp["SCSS"], pvp["FX1"], pvp["FX2"]
    )

    points, antenna = pvp["SRPPos"], (pvp["TxPos"] + pvp["RcvPos"]) / 2
    origin = points[len(points) // 2]
    drift, window = np.linalg.norm(points - origin, axis=1).max(), C / (2 * abs(pvp["SCSS"]).max())
    if drift > window / 2:
        raise InputError(
            f"its reference point moves {drift:.0f} m, out of a scene {window:.0f} m wide: "
            "a strip is not supported"
        )
    place = wgs84.cartesian_to_geodetic(origin)
    axes = np.array([wgs84.east(place), wgs84.north(place), wgs84.up(place)])
    local = (antenna - origin) @ axes.T
    if not (local[:, 2] > 0).all():
        raise InputError("impossible geometry: the antenna is below the horizon of the scene")
    acquisition = _acquisition(xml, channel, origin, axes, (pvp["TxTime"] + pvp["RcvTime"]) / 2)
    reference = np.linalg.norm(antenna - points, axis=1)
    return PhaseHistory(samples, frequencies, local, reference, acquisition)


def _acquisition(xml: Any, channel: str, origin: Array, axes: Array, times: Array) -> Acquisition:
    start = datetime.fromisoformat(_text(xml, "Global/Timeline/CollectionStart"))
    described = xml.findall(_anywhere("Channel/Parameters"))
    parameters = {_text(node, "Identifier"): node for node in described}[channel]
    return Acquisition(
        origin,
        axes,
        start if start.tzinfo else start.replace(tzinfo=UTC),
        times,
        collector=_text(xml, "CollectionID/CollectorName"),
        name=_text(xml, "CollectionID/CoreName"),
        mode=_text(xml, "CollectionID/RadarMode/ModeType"),
        classification=_text(xml, "CollectionID/Classification"),
        channel=channel,
        polarisation=(
            _text(parameters, "Polarization/TxPol"),
            _text(parameters, "Polarization/RcvPol"),
        ),
    )
