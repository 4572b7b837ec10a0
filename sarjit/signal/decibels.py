"""Decibels. Single precision stays single."""

from typing import Any

import numpy as np


def power_to_db(power: Any, floor: float | None = None) -> Any:
    """10 log10(power), and no less than `floor` dB if that is given."""
    if np.iscomplexobj(power):
        raise TypeError("a power must be real: amplitude_to_db takes complex samples")
    if floor is None:
        return 10 * np.log10(_real(power))
    return 10 * np.log10(np.maximum(_real(power), 10 ** (floor / 10)))


def amplitude_to_db(amplitude: Any, floor: float | None = None) -> Any:
    """20 log10 |amplitude|, and no less than `floor` dB if that is given."""
    magnitude = np.abs(amplitude if np.iscomplexobj(amplitude) else _real(amplitude))
    return 2 * power_to_db(magnitude, None if floor is None else floor / 2)


def db_to_power(db: Any) -> Any:
    """10 ** (db / 10)."""
    return 10 ** (_real(db) / 10)


def db_to_amplitude(db: Any) -> Any:
    """10 ** (db / 20)."""
    return 10 ** (_real(db) / 20)


def _real(values: Any) -> Any:
    return np.multiply(values, 1.0)
