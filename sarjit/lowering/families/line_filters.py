"""The functions of `scipy.signal` that work along one axis."""

import itertools
import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.control import loop
from sarjit.ast_frontend.shapes import unravel
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    Array,
    Index,
    Int,
    Number,
    as_array,
    axis_of,
    bounds,
    call,
    check,
    declare,
    fold,
    generate,
    greatest,
    inexact,
    is_static,
    one_line,
    replaced,
    require_option,
    result_type,
    same,
    size,
)
from sarjit.lowering.families.convolution import summed
from sarjit.lowering.families.layout import cut, pad
from sarjit.lowering.stores import store_at

# From this length, a filter with delays and no feedback is a convolution. On a shorter line, the
# sums that overhang its ends cost more than the lanes save.
SHORTEST_SUMMED = 256


@declare("scipy.signal.hilbert", composed=True)
def hilbert(x: Any, N: Any = None, axis: Any = -1) -> Any:
    lines = np.moveaxis(np.asarray(x), axis, -1)
    n = lines.shape[-1] if N is None else N
    if np.iscomplexobj(lines) or n <= 0:
        raise ValueError("x must be real, and N must be positive")
    spectrum = np.fft.fft(lines, n)
    bins = np.arange(n)
    gain = (bins > 0) * (2 * bins < n) + (2 * bins <= n).astype(spectrum.real.dtype)
    return np.moveaxis(np.fft.ifft(spectrum * gain), -1, axis)


@declare("scipy.signal.resample", composed=True)
def resample(x: Any, num: Any, t: Any = None, axis: Any = 0, window: Any = None) -> Any:
    lines = np.moveaxis(np.asarray(x), axis, -1)
    n, num, spectrum = lines.shape[-1], len(np.empty(num)), np.fft.fft(lines)
    if window is not None:
        weights = _spectral_window(window, n)
        if not np.iscomplexobj(lines):
            require_option("np.iscomplexobj(window)", np.iscomplexobj(weights), False)
        weighted = spectrum * weights
        spectrum = weighted if np.iscomplexobj(lines) else weighted.astype(spectrum.dtype)
    kept, step = min(n, num), n / num
    low, high = spectrum[..., : (kept + 1) // 2], spectrum[..., n - (kept - 1) // 2 :]
    gap = np.zeros((*lines.shape[:-1], num - kept), spectrum.dtype)
    if kept % 2 == 0:
        # The bin at half the lower rate stands for both signs of its frequency.
        middle = spectrum[..., kept // 2, None]
        if num > n:
            gap = np.concatenate([middle / 2, gap[..., 1:], middle / 2], axis=-1)
        else:
            gap = middle + spectrum[..., n - kept // 2, None] if num < n else middle.copy()
    result = np.fft.ifft(np.concatenate([low, gap, high], axis=-1)) / step
    result = np.moveaxis(result if np.iscomplexobj(lines) else result.real.copy(), -1, axis)
    return result if t is None else (result, t[0] + (t[1] - t[0]) * step * np.arange(num))


def _spectral_window(window: Any, n: Any) -> Any:
    from scipy.signal import get_window

    if callable(window):
        return window(np.fft.fftfreq(n))
    if not isinstance(window, np.ndarray):
        return np.fft.fftshift(get_window(window, n))
    if window.shape != (n,):
        raise ValueError("window must have the same length as data")
    return window


@declare("scipy.signal.detrend", composed=True)
def detrend(data: Any, axis: Any = -1, type: Any = "linear") -> Any:
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError("Trend type must be 'linear' or 'constant'.")
    lines = np.moveaxis(np.asarray(data), axis, -1)
    lines = lines - lines.mean(axis=-1, keepdims=True)
    n = lines.shape[-1]
    if type[0] == "l" and n > 1:
        ramp = (np.arange(n) - (n - 1) / 2) / np.sqrt((n * n - 1.0) * n / 12)
        ramp = ramp.astype(lines.real.dtype)
        lines = lines - np.sum(lines * ramp, axis=-1, keepdims=True) * ramp
    return np.moveaxis(lines, -1, axis)


@declare("scipy.signal.lfilter")
def lfilter(b: Any, a: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    """With feedback, it runs on one thread."""
    b, a, x = (
        one_line(call("numpy.atleast_1d", b)),
        one_line(call("numpy.atleast_1d", a)),
        as_array(x),
    )
    axis = axis_of(axis, x.ndim)
    dtype = inexact(result_type(b, a, x, *([] if zi is None else [as_array(zi)])))
    check((a.size > 0) & (b.size > 0), ValueError, "the coefficients cannot be empty")
    first = a.copy(dtype).load([0])
    if zi is not None and as_array(zi).ndim != x.ndim:
        raise ValueError("zi must have as many axes as x")
    is_long = is_static([b.size]) and bounds(x.shape[axis])[1] >= SHORTEST_SUMMED
    if same(a.size, 1) and (zi is None or (is_long and not FOR_HARDWARE.get())):
        return _without_feedback(b / first, x.copy(dtype), axis, zi)
    check(first != 0, ValueError, "the first coefficient of the denominator cannot be 0")
    order = size(greatest(b.size, a.size) - 1)
    b, a = (call("numpy.pad", each, (0, order + 1 - each.size)) / first for each in (b, a))
    delays = replaced(x.shape, axis, order)
    state = call("numpy.broadcast_to", 0 if zi is None else zi, delays).copy(dtype)
    if is_static([order]):
        y = _recursion([(b, a, state)], x, axis)
    else:
        y = call("sarjit.recursion_of_any_order", b, a, state, x, axis)
    return y if zi is None else (y, state)


def _without_feedback(b: Array, x: Array, axis: int, zi: Any) -> Any:
    """The delays add to the start of the convolution, and the new ones are what overhangs `x`."""
    check(x.size > 0, ValueError, "x cannot be empty")
    kernel, n = call("numpy.reshape", b, replaced([1] * x.ndim, axis, b.size)), x.shape[axis]
    if zi is None:
        return summed(x, kernel, ([0] * x.ndim, x.shape))
    full = summed(x, kernel, ([0] * x.ndim, replaced(x.shape, axis, n + b.size - 1)))
    delays = call("numpy.broadcast_to", zi, replaced(x.shape, axis, b.size - 1))
    full = full + pad(delays, replaced([(0, 0)] * x.ndim, axis, (0, n)))
    return cut(full, axis, 0, n).copy(), cut(full, axis, n, n + b.size - 1).copy()


def _recursion(sections: list[tuple[Array, Array, Array]], x: Array, axis: int) -> Array:
    """A cascade of (b, a, state) in transposed direct form II, whose latencies overlap.

    The delays are scalars, and end up in each `state`.
    """
    y, lines = generate(x.shape, sections[0][2].dtype, lambda _: 0), replaced(x.shape, axis, 1)
    taps = [[(b.load([k]), a.load([k])) for k in range(b.size)] for b, a, _ in sections]
    slots = [(state, j) for *_, state in sections for j in range(state.shape[axis])]

    def put(target: Array, index: Index, value: Number) -> None:
        store_at(target, (), lambda _: (value, index), unique=True)

    def run(number: Int) -> None:
        line = unravel(number, lines)

        def step(k: Int, delays: tuple[Number, ...]) -> tuple[Number, ...]:
            value, old, new = x.load(replaced(line, axis, k)), iter(delays), []
            for (gain, _), *others in taps:
                first, *later = *itertools.islice(old, len(others)), 0
                sample, value = value, first + gain * value
                new += [d + sample * b - value * a for d, (b, a) in zip(later, others, strict=True)]
            put(y, replaced(line, axis, k), value)
            return tuple(new)

        initial = tuple(state.load(replaced(line, axis, j)) for state, j in slots)
        for (state, j), delay in zip(slots, fold(x.shape[axis], initial, step), strict=True):
            put(state, replaced(line, axis, j), delay)

    loop(math.prod(lines), run)
    return y


@declare("sarjit.recursion_of_any_order", composed=True, spelling="")
def _recursion_of_any_order(b: Any, a: Any, state: Any, x: Any, axis: Any) -> Any:
    """As `_recursion`, with the delays in memory, since data decides how many there are."""
    y = np.empty(x.shape, state.dtype)
    samples, values, states = [np.moveaxis(each, axis, -1) for each in (x, y, state)]
    for line in np.ndindex(samples.shape[:-1]):
        delays = np.append(states[line], np.zeros(1, state.dtype))
        for k, sample in enumerate(samples[line]):
            values[line][k] = value = delays[0] + b[0] * sample
            for j in range(1, len(delays)):
                delays[j - 1] = delays[j] + sample * b[j] - value * a[j]
        states[line] = delays[:-1]
    return y


def edge_length(padtype: Any, padlen: Any, default: Any) -> Any:
    return 0 if padtype is None else default if padlen is None else max(padlen, 0)


def extended(lines: Any, edge: Any, padtype: Any = "odd") -> Any:
    n = lines.shape[-1]
    if n <= edge:
        raise ValueError("The length of the input vector x must be greater than padlen")
    if padtype not in ("odd", "even", "constant", None):
        raise ValueError("padtype must be 'even', 'odd', 'constant', or None.")
    if padtype != "odd":
        widths = [(0, 0)] * (lines.ndim - 1) + [(edge, edge)]
        return np.pad(lines, widths, "reflect" if padtype == "even" else "edge")
    before = 2 * lines[..., :1] - lines[..., 1 : edge + 1][..., ::-1]
    after = 2 * lines[..., -1:] - lines[..., n - 1 - edge : n - 1][..., ::-1]
    return np.concatenate([before, lines, after], axis=-1)


@declare("scipy.signal.filtfilt", composed=True)
def filtfilt(
    b: Any, a: Any, x: Any, axis: Any = -1, padtype: Any = "odd", padlen: Any = None
) -> Any:
    """With feedback, it runs on one thread."""
    b, a, lines = np.atleast_1d(b), np.atleast_1d(a), np.moveaxis(np.asarray(x), axis, -1)
    taps, n = max(len(a), len(b)), lines.shape[-1]
    edge = edge_length(padtype, padlen, 3 * taps)
    lines = extended(lines, edge, padtype)
    # What the delays hold after a step has settled.
    flows = np.pad(b, (0, taps - len(b))) - b.sum() / a.sum() * np.pad(a, (0, taps - len(a)))
    settled = np.cumsum(flows[:0:-1])[::-1] / a[0]
    for _ in range(2):
        lines = lfilter(b, a, lines, -1, settled * lines[..., :1])[0][..., ::-1]
    return np.moveaxis(lines[..., edge : edge + n], -1, axis)


@declare("scipy.signal.sosfilt")
def sosfilt(sos: Any, x: Any, axis: Any = -1, zi: Any = None) -> Any:
    """It runs on one thread."""
    sos = call("numpy.atleast_2d", sos)
    check(sos.ndim == 2 and sos.shape[1] == 6, ValueError, "sos must have the shape (sections, 6)")
    check(call("numpy.all", sos[:, 3] == 1), ValueError, "sos[:, 3] should be all ones")
    x = as_array(x)
    axis = axis_of(axis, x.ndim)
    dtype = inexact(result_type(sos, x, *([] if zi is None else [as_array(zi)])))
    sos, shape = sos.copy(dtype), (sos.shape[0], *replaced(x.shape, axis, 2))
    given = as_array(call("numpy.zeros", shape, dtype) if zi is None else zi)
    fits = given.ndim == len(shape) and call("operator.eq", given.shape, shape)
    check(fits, ValueError, "zi must have two delays for each section and each line")
    states = [given[k].copy(dtype) for k in range(sos.shape[0])]
    y = _recursion([(sos[k, :3], sos[k, 3:], state) for k, state in enumerate(states)], x, axis)
    return y if zi is None else (y, call("numpy.stack", states))
