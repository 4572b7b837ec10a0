"""What is known of an input without reading its samples."""

import datetime
from typing import Any

import numpy as np

from sarjit import imaging
from sarjit.imaging import Radar
from sarjit.io import formats
from sarjit.io.echoes import Echoes
from sarjit.io.parameters import Parameters, Source, load
from sarjit.io.sources import Paths, as_paths
from sarjit.signal.resampling import SPEED_OF_LIGHT as C


def describe(inputs: Paths, params: Source = None) -> dict[str, Any]:
    """The format, the size and the geometry, and which parameters have yet to be given."""
    parameters = load(params)
    data, kind = formats.read_with_format(as_paths(inputs), parameters)
    facts: dict[str, Any] = {"format": kind.name}
    if not isinstance(data, Echoes):
        return facts | data.summary()
    facts |= {"pulses": len(data.lines), "samples": data.lines.shape[1]}
    facts |= {"precision": data.lines.dtype.name, **provenance(data)}
    known = known_parameters(data, parameters)
    facts |= {key: known[key] for key in (*Radar._fields, *data.parameters) if key in known}
    if data.times is not None and len(data.times) > 1:
        intervals = np.diff(data.times)
        facts["pulse_interval"] = f"{intervals.min():.6g} to {intervals.max():.6g}"
    if data.attenuation is not None:
        facts["attenuation"] = f"{data.attenuation.min():g} to {data.attenuation.max():g} dB"
    if data.orbit:
        facts["state_vectors"] = len(data.orbit.times)
    if missing := missing_parameters(known):
        facts["missing"] = missing
    return facts


def known_parameters(echoes: Echoes, given: Parameters) -> Parameters:
    """Those given, then those that the input states, then those that follow from it."""
    known = echoes.parameters | given
    times, orbit = echoes.times, echoes.orbit
    if "prf" not in known and times is not None and len(times) > 1:
        # The mean of the usual intervals: rounding averages out, and missing pulses do not count.
        intervals = np.diff(times)
        known["prf"] = float(1 / intervals[intervals < 1.5 * np.median(intervals)].mean())
    if "velocity" not in known and times is not None and orbit and len(orbit.times) > 1:
        middle = echoes.lines.shape[1] / 2 / known["sample_rate"] - known["pulse_length"] / 2
        known["velocity"] = imaging.effective_velocity(
            *orbit,
            time=float(times[len(times) // 2]),
            slant_range=known["near_range"] + middle * C / 2,
            look=echoes.product["look_side"],
        )
    return known


def missing_parameters(known: Parameters) -> list[str]:
    return [key for key in Radar._fields if key not in known and key != "doppler"]


def provenance(echoes: Echoes) -> dict[str, Any]:
    """What the input says of itself, with the date and time of its first pulse."""
    if echoes.times is None or echoes.epoch is None:
        return echoes.product
    start = echoes.epoch + datetime.timedelta(seconds=float(echoes.times[0]))
    return echoes.product | {"first_pulse": start.isoformat()}
