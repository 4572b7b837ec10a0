"""Stream classes against SciPy and Numba, on blocks of several lengths. All keep their state.

The loops in Numba may fuse and reorder, which a scan may not, and allocate only their results.
Only a scan shares a long block among threads. OMP_NUM_THREADS=1 compares them on one.
"""

import numba
import numpy as np
import pytest
import scipy.fft
import scipy.signal

import sarjit
from sarjit import streaming
from tests.streams import stream_classes

# Calls on short blocks are timed in batches of about this many samples.
BATCH_SAMPLES = 1 << 14
# The loops in Numba put this many samples at a time after their history, to stay in the cache.
PART = 1200

loop = numba.njit(fastmath=True, error_model="numpy")
inlined = numba.njit(inline="always")
unsigned = np.uint64  # an index that Numba need not test for its sign


@pytest.fixture
def compare(measure, name):
    """Checks the named case against ours, over two blocks, and then times it."""

    def run(group, block, cases, tolerance):
        ours, case = cases["sarjit"], cases[name]
        if case is not ours:
            expected, results = ([each(block), each(block)][1] for each in (ours, case))
            assert abs(results - 1.0 * expected).max() <= tolerance
        calls = range(max(1, BATCH_SAMPLES // block.size))

        def batch():
            for _ in calls:
                case(block)

        measure(f"{group}, {len(calls)} x {len(block)}", name, batch)

    return run


def each_of(*names):
    return pytest.mark.parametrize("name", ["sarjit", *names])


def scanning(instance):
    return lambda block: sarjit.scan(instance.step, block)


def noise(length, dtype):
    reals = np.random.default_rng(0).standard_normal(2 * length, np.float32)
    return reals.view(dtype)[:length]


@inlined
def copy(target, source, count):
    for k in range(count):
        target[k] = source[k]


@loop
def fir_by_sample(x, backwards, line, factor):
    """Numba vectorises each sum."""
    y, last = np.empty(len(x) // factor, x.dtype), len(backwards) - 1
    for start in range(0, len(y), PART // factor):
        part = y[start : start + PART // factor]
        copy(line[last:], x[start * factor :], len(part) * factor)
        for n in range(len(part)):
            total = x.dtype.type(0)
            for k in range(len(backwards)):
                total += backwards[k] * line[unsigned(n * factor + k)]
            part[n] = total
        copy(line, line[len(part) * factor :], last)
    return y


@loop
def fir_by_tap(x, backwards, line):
    """With the loops exchanged by hand, Numba vectorises across samples."""
    y, last = np.zeros_like(x), len(backwards) - 1
    for start in range(0, len(x), PART):
        part = y[start : start + PART]
        copy(line[last:], x[start:], len(part))
        for k in range(len(backwards)):
            window, tap = line[k:], backwards[k]
            for n in range(len(part)):
                part[n] += tap * window[n]
        copy(line, line[len(part) :], last)
    return y


@inlined
def saturated(total):
    return min(max((total + (1 << 14)) >> 15, -32768), 32767)


@loop
def fixed_fir(x, backwards, line):
    y, last = np.empty_like(x), len(backwards) - 1
    for start in range(0, len(x), PART):
        part = y[start : start + PART]
        copy(line[last:], x[start:], len(part))
        for n in range(len(part)):
            total = 0
            for k in range(len(backwards)):
                total += np.int64(backwards[k]) * line[unsigned(n + k)]
            part[n] = saturated(total)
        copy(line, line[len(part) :], last)
    return y


def with_history(function, taps, factor=None):
    backwards, line = taps[::-1].copy(), np.zeros(len(taps) + PART, taps.dtype)
    if factor:
        return lambda block: function(block, backwards, line, factor)
    return lambda block: function(block, backwards, line)


def lfilter(taps):
    state, one = [np.zeros(len(taps) - 1, taps.dtype)], np.ones(1, taps.dtype)

    def run(block):
        y, state[0] = scipy.signal.lfilter(taps, one, block, zi=state[0])
        return y

    return run


def upfirdn(taps, down=1):
    lead = -(-len(taps) // down)
    history = np.zeros(lead * down, taps.dtype)

    def run(block):
        joined = np.concatenate((history, block))
        history[:] = joined[len(block) :]
        return scipy.signal.upfirdn(taps, joined, down=down)[lead : lead + len(block) // down]

    return run


@pytest.mark.parametrize("length", [16, 64, 256, 1 << 20])
@pytest.mark.parametrize(("count", "dtype"), [(16, "f4"), (64, "f4"), (33, "c8")])
@each_of("sarjit ring", "lfilter", "upfirdn", "numba", "numba by tap")
def test_fir(compare, count, dtype, length):
    taps, ring = noise(count, dtype), stream_classes.RingFir(count)
    ring.taps, ring.ring = taps, np.zeros_like(taps)
    cases = {
        "sarjit": scanning(streaming.Fir(taps)),
        "sarjit ring": scanning(ring),
        "lfilter": lfilter(taps),
        "upfirdn": upfirdn(taps),
        "numba": with_history(fir_by_sample, taps, 1),
        "numba by tap": with_history(fir_by_tap, taps),
    }
    compare(f"FIR of {count} {taps.dtype}", noise(length, dtype), cases, tolerance=1e-3)


@pytest.mark.parametrize("length", [16, 64, 256, 1 << 20])
@each_of("lfilter", "numba")
def test_fixed_fir(compare, length):
    taps = streaming.to_fixed(scipy.signal.firwin(64, 0.2))
    cases = {
        "sarjit": scanning(streaming.FixedFir(taps)),
        "lfilter": lfilter(np.float32(taps / 32768)),
        "numba": with_history(fixed_fir, taps),
    }
    block = np.random.default_rng(0).integers(-9999, 9999, length, np.int16)
    compare("Q15 FIR of 64 taps", block, cases, tolerance=0.6)


@pytest.mark.parametrize("results", [4, 16, 64, 1 << 18])
@pytest.mark.parametrize(("count", "factor"), [(64, 4), (120, 10)])
@each_of("upfirdn", "numba")
def test_decimator(compare, count, factor, results):
    taps = noise(count, "f4")
    cases = {
        "sarjit": scanning(streaming.Decimator(taps, factor)),
        "upfirdn": upfirdn(taps, factor),
        "numba": with_history(fir_by_sample, taps, factor),
    }
    compare(f"{count} taps by {factor}", noise(results * factor, "f4"), cases, tolerance=1e-3)


@loop
def channelize(x, backwards, twiddles, line, turn):
    channels, new, kept = twiddles.shape[1], 2 * x.shape[1], 2 * (len(backwards) - x.shape[1])
    y, rows = np.empty((len(x), channels, 2), np.int16), x.reshape(len(x), new)
    v = line[kept + new :]
    for n in range(len(x)):
        copy(line, line[new:], kept)
        copy(line[kept:], rows[n], new)
        for m in range(channels):
            real = imag = 0
            for k in range(channels - 1 - m, len(backwards), channels):
                real += np.int64(backwards[unsigned(k)]) * line[unsigned(2 * k)]
                imag += np.int64(backwards[unsigned(k)]) * line[unsigned(2 * k + 1)]
            place = m + turn[0] - channels * (m + turn[0] >= channels)
            v[unsigned(place)], v[unsigned(channels + place)] = saturated(real), saturated(imag)
        for k in range(channels):
            real = imag = 0
            for m in range(channels):
                c, s = np.int64(twiddles[0, k, m]), np.int64(twiddles[1, k, m])
                real += c * v[m] - s * v[unsigned(channels + m)]
                imag += c * v[unsigned(channels + m)] + s * v[m]
            y[n, k, 0], y[n, k, 1] = saturated(real), saturated(imag)
        turn[0] = (turn[0] + channels - x.shape[1]) % channels
    return y


def numba_channelizer(taps, channels):
    k, backwards = np.arange(channels), taps[::-1].copy()
    twiddles = streaming.to_cint16(np.exp(2j * np.pi * np.outer(k, k) / channels))
    twiddles = twiddles.transpose(2, 0, 1).copy()
    line, turn = np.zeros(2 * (len(taps) + channels), np.int16), np.zeros(1, int)
    return lambda block: channelize(block, backwards, twiddles, line, turn)


def scipy_channelizer(taps, channels, hop):
    """In complex64, with an FFT. At a ratio P/Q, a phase hops by Q of the P steps between taps."""
    step = np.gcd(channels, hop)
    lead, phases = -(-len(taps) // hop), np.float32(taps.reshape(-1, channels).T / 32768)
    history, count = np.zeros(lead * hop + channels, np.complex64), [0]
    spread = np.zeros((channels, len(taps) // step), np.float32)
    spread[:, :: channels // step] = phases

    def run(block):
        x, blocks = block.astype(np.float32).view(np.complex64).ravel(), len(block)
        joined = np.concatenate((history, x))
        history[:] = joined[len(x) :]
        parts = (joined[channels + hop - 1 - m :: step] for m in range(channels))
        pairs = zip(spread, parts, strict=True)
        v = [scipy.signal.upfirdn(h, part, down=hop // step) for h, part in pairs]
        v = np.stack([each[lead : lead + blocks] for each in v], axis=1)
        turns = (channels - hop) * (count[0] + np.arange(blocks))
        count[0] += blocks
        places = (np.arange(channels) - turns[:, None]) % channels
        y = scipy.fft.ifft(np.take_along_axis(v, places, 1), norm="forward")
        return y.view(np.float32).reshape(-1, channels, 2)

    return run


@pytest.mark.parametrize("blocks", [1, 4, 8, 16, 64, 1 << 14])
@pytest.mark.parametrize(("channels", "hop"), [(16, 14), (32, 32), (64, 64)])
@each_of("upfirdn", "numba")
def test_channelizer(compare, channels, hop, blocks):
    taps = streaming.to_fixed(scipy.signal.firwin(8 * channels, 1 / channels))
    cases = {
        "sarjit": scanning(streaming.Channelizer(taps, channels, (channels, hop))),
        "upfirdn": scipy_channelizer(taps, channels, hop),
        "numba": numba_channelizer(taps, channels),
    }
    block = np.random.default_rng(0).integers(-9999, 9999, (blocks, hop, 2), np.int16)
    compare(f"{channels} channels", block, cases, tolerance=12 * channels // 16)
