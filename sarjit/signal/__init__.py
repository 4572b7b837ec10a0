"""The signal vocabulary: plain NumPy functions, which run eagerly and compile like any helper."""

from sarjit.signal.decibels import amplitude_to_db, db_to_amplitude, db_to_power, power_to_db
from sarjit.signal.filters import median_filter, multilook, rank_filter
from sarjit.signal.pulses import dechirp, matched_filter, taylor
from sarjit.signal.resampling import gather2d, interp1d, stolt_interp

__all__ = [
    "amplitude_to_db",
    "db_to_amplitude",
    "db_to_power",
    "dechirp",
    "gather2d",
    "interp1d",
    "matched_filter",
    "median_filter",
    "multilook",
    "power_to_db",
    "rank_filter",
    "stolt_interp",
    "taylor",
]
