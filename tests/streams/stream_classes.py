"""Stream classes in the styles that people write. None is in the library."""

import collections
import dataclasses
import enum
import math

import numpy as np

import sarjit
from sarjit.streaming import cmul, quantize, to_cint16

MASK = (1 << 28) - 1


@sarjit.jitclass
class Cic:
    """Python's integers and masks, in lists, with nothing to return on most calls."""

    def __init__(self, order=3, rate=5):
        self.rate = rate
        self.sums = [0] * order
        self.combs = [0] * order
        self.count = 0

    def step(self, x):
        value = int(x)
        for k in range(len(self.sums)):
            self.sums[k] = value = (self.sums[k] + value) & MASK
        self.count += 1
        if self.count < self.rate:
            return None
        self.count = 0
        for k in range(len(self.combs)):
            value, self.combs[k] = (value - self.combs[k]) & MASK, value
        return value - (MASK + 1) if value > MASK // 2 else value


class Integrator:
    total = np.int32(0)

    def __call__(self, x):
        self.total += x
        return self.total


@dataclasses.dataclass
class Comb:
    last: int = 0

    def step(self, x):
        y, self.last = x - self.last, x
        return y


@sarjit.jitclass
class NestedCic:
    def __init__(self):
        self.integrators = [Integrator() for _ in range(2)]
        self.combs = (Comb(), Comb())
        self.seen = 0

    def step(self, x):
        for integrator in self.integrators:
            x = integrator(x)
        self.seen += 1
        if self.seen % 3 == 0:
            for comb in self.combs:
                x = comb.step(x)
            return x


@sarjit.jitclass
class Oscillator:
    def __init__(self, increment):
        self.table = to_cint16(np.exp(2j * np.pi * np.arange(64) / 64))
        self.increment, self.phase = increment, 0

    def step(self):
        self.phase = (self.phase + self.increment) & 0xFFFF
        return self.table[self.phase >> 10]


@sarjit.jitclass
class Mixer:
    def __init__(self, increment=4711):
        self.oscillator = Oscillator(increment)

    def step(self, x):
        return quantize(cmul(x, self.oscillator.step()), 15, rounding="half_even")


@sarjit.jitclass
class FloatMixer:
    def __init__(self, frequency=0.37):
        self.frequency, self.phase = frequency, 0.0

    def step(self, x):
        self.phase += self.frequency
        while self.phase > math.pi:
            self.phase -= 2 * math.pi
        return x * complex(math.cos(self.phase), math.sin(self.phase))


def taps(count, dtype=np.float32):
    return (np.random.default_rng(count).standard_normal(count) * 50).astype(dtype)


@sarjit.jitclass
class ShiftFir:
    def __init__(self, count=20):
        self.taps, self.delay = taps(count)[::-1], np.zeros(count, np.float32)

    def step(self, x):
        for k in range(len(self.delay) - 1, 0, -1):
            self.delay[k] = self.delay[k - 1]
        self.delay[0] = x
        total = 0
        for k in range(len(self.taps)):
            total += self.taps[k] * self.delay[k]
        return total


@sarjit.jitclass
class RingFir:
    def __init__(self, count=19):
        self.count, self.place = count, 0
        self.taps, self.ring = taps(count), np.zeros(count, np.float32)

    def step(self, x):
        self.ring[self.place] = x
        total = np.float32(0)
        for k in range(self.count):
            total += self.taps[k] * self.ring[(self.place - k) % self.count]
        self.place = (self.place + 1) % self.count
        return total


class CountingFir(RingFir):
    def step(self, x):
        self.ring[self.place % self.count] = x
        self.place += 1
        return sum(
            h * self.ring[(self.place - 1 - k) % self.count] for k, h in enumerate(self.taps)
        )


class DoubledFir(RingFir):
    def __init__(self):
        super().__init__(8)
        self.ring = np.zeros(16, np.float32)

    def step(self, x):
        self.place = (self.place - 1) % 8
        self.ring[self.place] = self.ring[self.place + 8] = x
        return sum(self.taps * self.ring[self.place : self.place + 8])


@sarjit.jitclass
class TransposedFir:
    def __init__(self):
        self.taps, self.sums = taps(7), np.zeros(7, np.float32)

    def step(self, x):
        self.sums = np.append(self.sums[1:], np.float32(0)) + self.taps * x
        return self.sums[0]


@sarjit.jitclass
class ListFir:
    def __init__(self, count=18):
        self.taps, self.delay = taps(count, int).tolist(), [0] * count

    def step(self, x):
        self.delay = [int(x), *self.delay[:-1]]
        return max(
            -32768, min(32767, sum(h * d for h, d in zip(self.taps, self.delay, strict=True)) >> 6)
        )


@sarjit.jitclass
class ListRing:
    def __init__(self):
        self.ring, self.place, self.total = [0] * 24, 0, 0

    def step(self, x):
        self.total += int(x) - self.ring[self.place]
        self.ring[self.place] = int(x)
        self.place = 0 if self.place == 23 else self.place + 1
        return self.total // 24


@sarjit.jitclass
class Median:
    def __init__(self):
        self.window = collections.deque([np.float32(0)] * 5, maxlen=5)

    def step(self, x):
        self.window.append(x)
        return sorted(self.window)[2]


@sarjit.jitclass
class Power:
    def __init__(self):
        self.window = np.zeros(21, np.float32)

    def step(self, x):
        self.window = np.roll(self.window, 1)
        self.window[0] = x * x
        return self.window.sum(), self.window.max()


@sarjit.jitclass
class Biquad:
    __slots__ = ("__weakref__", "a", "b", "x", "y")

    def __init__(self):
        self.a, self.b = (-1.2, 0.5), (0.1, 0.2, 0.1)
        self.x = self.y = (0.0, 0.0)

    def step(self, x):
        y = self.b[0] * x + self.b[1] * self.x[0] + self.b[2] * self.x[1]
        y = y - self.a[0] * self.y[0] - self.a[1] * self.y[1]
        self.x, self.y = (x, self.x[0]), (y, self.y[0])
        return y * 2


@sarjit.jitclass
class Spinner:
    def __init__(self):
        self.angle = np.float64(1)

    def step(self, x):
        for _ in range(200):
            self.angle = np.sin(self.angle + x)

    def halve(self, x):
        while x > 1:
            x /= 2
        return x


class Edges:
    """State that starts as None, in a dict, and not at all."""

    def __init__(self):
        self.previous = None
        self.counts = {"up": 0, "down": 0}

    def step(self, x):
        previous, self.previous = self.previous, x
        self.is_positive = x > 0
        if previous is None or x == previous:
            return None
        self.counts["up"] += int(x > previous)
        self.counts["down"] += int(x < previous)
        return x > previous


class Phase(enum.Enum):
    IDLE = enum.auto()
    OPEN = enum.auto()
    CLOSING = enum.auto()


@sarjit.jitclass
class Gate:
    """State machines in an enum and in a string, with results of two types."""

    def __init__(self):
        self.phase, self.side = Phase.IDLE, "none"

    def step(self, x):
        if self.phase == Phase.IDLE:
            if abs(x) > 2000:
                self.phase, self.side = Phase.OPEN, "above" if x > 0 else "below"
        elif self.phase is Phase.OPEN:
            self.phase = Phase.OPEN if abs(x) > 900 else Phase.CLOSING
            return x if self.side == "above" else -np.int32(x)
        else:
            self.phase = Phase.IDLE


@sarjit.jitclass
class Noise:
    def __init__(self):
        self.seed, self.register = 1, np.uint16(0xACE1)

    def step(self, x):
        self.seed = (self.seed * 6364136223846793005 + 1442695040888963407) & (2**48 - 1)
        bit = (self.register ^ (self.register >> 2) ^ (self.register >> 3)) & 1
        self.register = (self.register >> 1) | (bit << 15)
        return (self.seed >> 40) ^ int(self.register) ^ int(x)


@sarjit.jitclass
class Histogram:
    def __init__(self):
        self.bins = np.zeros((2, 32), np.int32)

    def step(self, x):
        self.bins[int(x < 0), abs(int(x)) % 32] += 1
        for bit in range(16):
            if (int(x) >> bit) & 1:
                break
        return self.bins[0, bit]


@sarjit.jitclass
class Collatz:
    def __init__(self):
        self.longest = 0

    def step(self, x):
        n, steps = abs(int(x)) + 1, 0
        while n != 1:
            n, steps = n // 2 if n % 2 == 0 else 3 * n + 1, steps + 1
        self.longest = max(self.longest, steps)
        return steps


@sarjit.jitclass
class Canceller:
    """An item is a whole pulse."""

    def __init__(self):
        self.last, self.pulses = np.zeros(700, np.complex64), 0

    def step(self, pulse):
        moving, self.last = pulse - self.last, pulse
        self.pulses += 1
        return moving if self.pulses > 1 else None


@sarjit.jitclass
class Framer:
    def __init__(self):
        self.frame, self.filled = np.zeros(6, np.complex64), 0

    def step(self, x):
        self.frame[self.filled] = x
        self.filled += 1
        if self.filled == len(self.frame):
            self.filled = 0
            return self.frame


@sarjit.jitclass
class Taps2d:
    """Two delay lines of one real of the item, and a deep one of every real."""

    def __init__(self):
        self.taps = taps(90).reshape(9, 10)
        self.rows, self.echo = np.zeros((9, 10), np.float32), np.zeros(3, np.float32)

    def step(self, x):
        self.rows[1:], self.echo[1:] = self.rows[:-1], self.echo[:-1]
        self.rows[0], self.echo[0] = x, x[2]
        return sum((self.taps * self.rows).ravel()) + self.echo[2]


class Beams:
    """A recurrence in each channel, a product with a matrix, and a counter within an array."""

    def __init__(self):
        self.weights, self.level = taps(7 * 11).reshape(7, 11), np.zeros(11, np.float32)
        self.gain, self.counts = 0.25, np.array([5, 0, 9])

    def step(self, x):
        self.level += self.gain * (np.where(x > 0, x, -x / 2) - self.level)
        self.counts[1] = (self.counts[1] + 1) % 2
        self.counts[2] += int(x[0] > 0)
        if self.counts[1]:
            return (self.weights * self.level).sum(axis=1)
