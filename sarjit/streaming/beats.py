"""The channelizer on the streams of AMD's design, whose 128-bit words hold four cint16.

An item is a beat: int16 [stream, slot, real or imaginary]. Beat t has, at stream s and slot j,

    strided   block 2 t + j // 2, element s + streams (j % 2)
    tiles     block 4 (t // 2) + j, element 2 s + t % 2
    pairs     block 2 t + j // 2, element 2 s + j % 2

The sender reverses each block of samples. The latencies are AMD's, and zeros come out until then.
"""

from typing import Any

import numpy as np

from sarjit.stateful import Emitting, jitclass
from sarjit.streaming import channelizer
from sarjit.streaming.channelizer import Ratio, hop_of

# Of each of the two permutations, in blocks.
LATENCY = 8


def pack_strided(blocks: Any) -> Any:
    """Beats of an even number of blocks."""
    count, size, _ = blocks.shape
    return blocks.reshape(count // 2, 4, size // 2, 2).transpose(0, 2, 1, 3)


def unpack_strided(beats: Any) -> Any:
    count, streams, _, _ = beats.shape
    return beats.transpose(0, 2, 1, 3).reshape(2 * count, 2 * streams, 2)


def pack_pairs(blocks: Any) -> Any:
    count, size, _ = blocks.shape
    halves = blocks.reshape(count // 2, 2, size // 2, 2, 2).transpose(0, 2, 1, 3, 4)
    return halves.reshape(count // 2, size // 2, 4, 2)


def unpack_pairs(beats: Any) -> Any:
    count, streams, _, _ = beats.shape
    halves = beats.reshape(count, streams, 2, 2, 2).transpose(0, 2, 1, 3, 4)
    return halves.reshape(2 * count, 2 * streams, 2)


def _zeros(count: int, channels: int, oversampling: Ratio) -> Any:
    if channels % 2 or hop_of(channels, oversampling) % 2:
        raise ValueError("beats need an even number of channels, and of new samples in a block")
    return np.zeros((count, channels, 2), np.int16)


def _push(history: Any, latest: Any) -> None:
    history[: -len(latest)] = history[len(latest) :]
    history[-len(latest) :] = latest


def _through(part: Any, blocks: Any) -> Any:
    return np.stack([part.step(blocks[0]), part.step(blocks[1])])


@jitclass
class InputPermutation(Emitting):
    """Strided to tiles."""

    def __init__(self, channels: int = 16, oversampling: Ratio = (8, 7)) -> None:
        self.part = channelizer.InputPermutation(channels, oversampling)
        self.blocks = _zeros(LATENCY + 4, channels, oversampling)
        self.is_odd = False

    def step(self, beat: Any) -> Any:
        _push(self.blocks, _through(self.part, unpack_strided(beat[None])))
        tiles = np.where(self.is_odd, self.blocks[:4, 1::2], self.blocks[2:6, ::2])
        self.is_odd = not self.is_odd
        return tiles.transpose(1, 0, 2)


@jitclass
class OutputPermutation(Emitting):
    """Tiles to strided."""

    def __init__(self, channels: int = 16, oversampling: Ratio = (8, 7)) -> None:
        self.part = channelizer.OutputPermutation(channels, oversampling)
        self.part.phase = -LATENCY % self.part.period
        self.beats = _zeros(LATENCY + 4, channels, oversampling).reshape(-1, channels // 2, 4, 2)
        self.is_odd = False

    def step(self, beat: Any) -> Any:
        _push(self.beats, beat[None])
        halves = np.where(self.is_odd, self.beats[:2, :, 2:], self.beats[1:3, :, :2])
        self.is_odd = not self.is_odd
        blocks = halves.transpose(2, 1, 0, 3).reshape(2, -1, 2)
        return pack_strided(_through(self.part, blocks))[0]


@jitclass
class CyclicShift(Emitting):
    """Strided to pairs."""

    def __init__(self, channels: int = 16, oversampling: Ratio = (8, 7)) -> None:
        self.part = channelizer.CyclicShift(channels, oversampling)

    def step(self, beat: Any) -> Any:
        return pack_pairs(_through(self.part, unpack_strided(beat[None])))[0]


@jitclass
class Channelizer(Emitting):
    """Strided to pairs, with the latency of both permutations."""

    def __init__(self, taps: Any, channels: int = 16, oversampling: Ratio = (8, 7)) -> None:
        self.part = channelizer.Channelizer(taps, channels, oversampling)
        self.blocks = _zeros(2 * LATENCY + 2, channels, oversampling)

    def step(self, beat: Any) -> Any:
        _push(self.blocks, _through(self.part, unpack_strided(beat[None])[:, ::-1]))
        return pack_pairs(self.blocks[:2])[0]
