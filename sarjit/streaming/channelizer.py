"""An oversampled polyphase channelizer in cint16, and its five parts. An item is one block.

With M channels at the ratio P/Q, block n brings D = M Q / P new samples, and gives

    v[n, m] = quantize(sum over j of taps[m + M j] x[D n + D - 1 - m - M j])
    y[n, k] = quantize(sum over m of v[n, m] W[k (m + (M - D) n) mod M])

where W[i] is exp(2 pi j i / M) in Q15, and `quantize` shifts by 15, rounds half up and saturates.
Channel k is the band around k / M cycles per sample.
"""

import math
import operator
from fractions import Fraction
from typing import Any

import numpy as np

from sarjit.stateful import Emitting, jitclass
from sarjit.streaming.fixed import integer_taps, quantize, to_cint16

Ratio = Fraction | tuple[int, int] | float

# A float stands for the nearest ratio with a denominator up to this, if they agree to rounding.
LARGEST_DENOMINATOR = 1 << 16


def hop_of(channels: int, oversampling: Ratio) -> int:
    """The new samples in a block."""
    ratio = Fraction(*oversampling) if isinstance(oversampling, tuple) else Fraction(oversampling)
    nearest = ratio.limit_denominator(LARGEST_DENOMINATOR)
    ratio = nearest if math.isclose(nearest, ratio, rel_tol=1e-12) else ratio
    if operator.index(channels) < 1 or ratio < 1 or (channels / ratio).denominator != 1:
        raise ValueError(
            f"{channels} channels cannot be oversampled by {oversampling}: "
            "the ratio is at least 1, and the channels over it are a whole number"
        )
    return int(channels / ratio)


class _Rotation:
    """Rolls the first axis of block n by `n * stride` places, in the stages of a barrel shifter."""

    def __init__(self, channels: int, stride: int) -> None:
        self.channels, self.period = int(channels), channels // math.gcd(channels, stride)
        self.shifts = tuple(stride << bit for bit in range((self.period - 1).bit_length()))
        self.phase = 0

    def step(self, block: Any) -> Any:
        if len(block) != self.channels:
            raise ValueError("a block has one sample for each channel")
        for bit, shift in enumerate(self.shifts):
            block = np.where((self.phase >> bit) & 1, np.roll(block, shift, axis=0), block)
        self.phase = (self.phase + 1) % self.period
        return block


@jitclass
class InputPermutation(Emitting):
    """From D new samples, latest first, to the M latest, each in the lane that it always has."""

    def __init__(self, channels: int, oversampling: Ratio = 1) -> None:
        self.hop = hop_of(channels, oversampling)
        self.overlap = np.zeros((channels - self.hop, 2), np.int16)
        self.rotation = _Rotation(channels, channels - self.hop)

    def step(self, block: Any) -> Any:
        if block.shape != (self.hop, 2) or block.dtype != np.int16:
            raise ValueError(f"a block is {self.hop} cint16 samples: an int16 array of that by 2")
        latest = np.concatenate((block, self.overlap))
        self.overlap[:] = latest[: len(self.overlap)]
        return self.rotation.step(latest)


@jitclass
class FilterBank(Emitting):
    """A FIR filter in each lane. The samples stay in their lanes, and the taps go round."""

    def __init__(self, taps: Any, channels: int, oversampling: Ratio = 1) -> None:
        taps, hop = integer_taps(taps), hop_of(channels, oversampling)
        ages = -(-len(taps) // hop)
        by_age = np.pad(taps, (0, ages * hop - len(taps))).reshape(ages, hop)
        # A sample is counted in the block that brought it, and not where it is repeated.
        by_age = np.pad(by_age, ((0, 0), (0, channels - hop)))
        self.taps = np.stack([np.roll(row, age * hop) for age, row in enumerate(by_age)], axis=1)
        self.rotation = _Rotation(channels, channels - hop)
        self.history = np.zeros((channels, 2, ages), np.int16)

    def step(self, block: Any) -> Any:
        self.history[..., 1:] = self.history[..., :-1]
        self.history[..., 0] = block
        taps = self.rotation.step(self.taps).astype(np.int64)
        return quantize((taps[:, None] * self.history).sum(axis=-1), 15)


@jitclass
class OutputPermutation(_Rotation, Emitting):
    """From lanes back to the order of the filter's phases."""

    def __init__(self, channels: int, oversampling: Ratio = 1) -> None:
        super().__init__(channels, hop_of(channels, oversampling) - channels)


@jitclass
class CyclicShift(_Rotation, Emitting):
    """Undoes the turn that oversampling gives each channel from one block to the next."""

    def __init__(self, channels: int, oversampling: Ratio = 1) -> None:
        super().__init__(channels, channels - hop_of(channels, oversampling))


@jitclass
class InverseDft(Emitting):
    """The unnormalised inverse DFT, from exact sums. In Q15 the twiddle +1 is 32767."""

    def __init__(self, channels: int) -> None:
        self.twiddles = to_cint16(np.exp(2j * np.pi * np.arange(channels) / channels))

    def step(self, block: Any) -> Any:
        k = np.arange(len(self.twiddles))
        w = self.twiddles[np.outer(k, k) % len(k)].astype(np.int64)
        real = w[..., 0] @ block[:, 0] - w[..., 1] @ block[:, 1]
        imag = w[..., 0] @ block[:, 1] + w[..., 1] @ block[:, 0]
        return quantize(np.stack([real, imag], axis=-1), 15)


@jitclass
class Channelizer(Emitting):
    """From `hop` cint16 samples, in the order of time, to one for each channel. Taps are Q15."""

    def __init__(self, taps: Any, channels: int, oversampling: Ratio = 1) -> None:
        self.hop = hop_of(channels, oversampling)
        self.permute_in = InputPermutation(channels, oversampling)
        self.bank = FilterBank(taps, channels, oversampling)
        self.permute_out = OutputPermutation(channels, oversampling)
        self.shift = CyclicShift(channels, oversampling)
        self.dft = InverseDft(channels)

    def step(self, block: Any) -> Any:
        filtered = self.bank.step(self.permute_in.step(block[::-1]))
        return self.dft.step(self.shift.step(self.permute_out.step(filtered)))
