"""Filters that take one sample at a time. Each starts with zeros in its history."""

import operator
from typing import Any

import numpy as np

from sarjit.stateful import Emitting, jitclass
from sarjit.streaming.fixed import checked_taps, integer_taps, quantize


@jitclass
class Fir(Emitting):
    """y[n] = taps[0] x[n] + taps[1] x[n - 1] + ..., summed in that order, in their common type."""

    def __init__(self, taps: Any) -> None:
        taps = checked_taps(taps)
        # Integers are summed exactly.
        self.taps = taps if taps.dtype.kind in "fc" else taps.astype(np.int64)
        self.history = np.zeros(len(taps), np.int8)

    def step(self, x: Any) -> Any:
        self.history = np.concatenate(([x], self.history[:-1]))
        return sum(tap * sample for tap, sample in zip(self.taps, self.history, strict=True))


@jitclass
class FixedFir(Emitting):
    """A FIR filter with int16 taps, whose exact sum goes through `quantize`.

    An item is an integer, or an array of `shape` whose elements are filtered apart: 2 for cint16.
    """

    def __init__(
        self,
        taps: Any,
        shift: int = 15,
        shape: int | tuple[int, ...] = (),
        *,
        bits: int = 16,
        rounding: str = "half_up",
        overflow: str = "saturate",
    ) -> None:
        self.taps = integer_taps(taps)
        self.format = operator.index(shift), operator.index(bits), rounding, overflow
        quantize(0, *self.format)
        self.history = np.zeros((*np.empty(shape).shape, len(self.taps)), np.int8)

    def step(self, x: Any) -> Any:
        self.history = np.concatenate((np.expand_dims(x, -1), self.history[..., :-1]), axis=-1)
        return quantize((self.history * self.taps.astype(np.int64)).sum(axis=-1), *self.format)


@jitclass
class Decimator(Emitting):
    """The first result of a filter, and every `factor`th after it. Taps stand for their `Fir`."""

    def __init__(self, filter: Any, factor: int) -> None:
        if operator.index(factor) < 1:
            raise ValueError(f"a factor is at least 1, not {factor}")
        self.filter = filter if hasattr(filter, "step") else Fir(filter)
        self.factor, self.phase = int(factor), 0

    def step(self, x: Any) -> Any:
        y, is_kept = self.filter.step(x), self.phase == 0
        self.phase = (self.phase + 1) % self.factor
        return y if is_kept else None
