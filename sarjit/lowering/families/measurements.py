"""SciPy's statistics of a whole image or window, as speckle filters and autofocus use them."""

import math
import statistics
from typing import Any

import numpy as np

from sarjit.lowering.api import constant, declare, require_option
from sarjit.lowering.families.quantiles import weighted_percentile

NORMAL_QUARTILE = statistics.NormalDist().inv_cdf(0.75)


@declare("scipy.stats.variation", composed=True)
def variation(a: Any, axis: Any = 0, *, ddof: Any = 0, keepdims: Any = False) -> Any:
    return np.std(a, axis, ddof=ddof, keepdims=keepdims) / np.mean(a, axis, keepdims=keepdims)


@declare("scipy.stats.entropy", composed=True)
def entropy(pk: Any, qk: Any = None, base: Any = None, axis: Any = 0) -> Any:
    if base is not None and base <= 0:
        raise ValueError("`base` must be a positive number or `None`.")
    if qk is not None:
        pk, qk = np.stack(np.broadcast_arrays(pk, qk))
    shares = np.asarray(pk) / np.sum(pk, axis, keepdims=True)
    ratios = shares if qk is None else shares / (qk / np.sum(qk, axis, keepdims=True))
    terms = shares * np.log(np.where(shares == 0, 1, ratios))
    total = np.sum(np.where((shares < 0) | (ratios < 0), np.inf, terms), axis)
    return (-total if qk is None else total) / (1 if base is None else math.log(base))


def _moments(a: Any, axis: Any, power: int, bias: Any, nan_policy: Any) -> Any:
    """The central moment of this power over that of the deviation, or NaN if nothing varies."""
    a, average = np.asarray(a), _average(a, nan_policy)
    mean = average(a, axis, keepdims=True)
    squares = (a - mean) ** 2
    variance = average(squares, axis)
    moment = average(squares * (squares if power == 4 else a - mean), axis)
    moment = moment / variance ** (power / 2)
    if not constant(bias):
        n = np.sum(a == a, axis).astype(mean.dtype)
        if power == 3:
            unbiased = moment * np.sqrt(n * (n - 1)) / (n - 2)
        else:
            unbiased = ((n + 1) * moment - 3 * (n - 1)) * (n - 1) / ((n - 2) * (n - 3)) + 3
        moment = np.where(n >= power, unbiased, moment)
    is_flat = variance <= (np.finfo(mean.dtype).eps * mean.reshape(variance.shape)) ** 2
    return np.where(is_flat, np.nan, moment)[()]


@declare("scipy.stats.skew", composed=True)
def skew(a: Any, axis: Any = 0, bias: Any = True, nan_policy: Any = "propagate") -> Any:
    return _moments(a, axis, 3, bias, nan_policy)


@declare("scipy.stats.kurtosis", composed=True)
def kurtosis(
    a: Any, axis: Any = 0, fisher: Any = True, bias: Any = True, nan_policy: Any = "propagate"
) -> Any:
    return _moments(a, axis, 4, bias, nan_policy) - (3 if fisher else 0)


@declare("scipy.stats.sem", composed=True)
def sem(a: Any, axis: Any = 0, ddof: Any = 1) -> Any:
    return np.std(a, axis, ddof=ddof) / math.sqrt(np.size(a, axis))


def _average(a: Any, nan_policy: Any) -> Any:
    return np.nanmean if _omits(a, nan_policy) else np.mean


def _omits(a: Any, nan_policy: Any) -> Any:
    if nan_policy not in ("propagate", "omit", "raise"):
        raise ValueError("nan_policy must be 'propagate', 'omit' or 'raise'")
    if nan_policy == "raise" and np.isnan(a).any():
        raise ValueError("The input contains nan values")
    return nan_policy == "omit"


@declare("scipy.stats.zscore", composed=True)
def zscore(a: Any, axis: Any = 0, ddof: Any = 0, nan_policy: Any = "propagate") -> Any:
    average, deviation = (np.nanmean, np.nanstd) if _omits(a, nan_policy) else (np.mean, np.std)
    mean, spread = average(a, axis, keepdims=True), deviation(a, axis, ddof=ddof, keepdims=True)
    is_flat = spread <= np.abs(np.finfo(spread.dtype).eps * mean)
    return np.where(is_flat, np.nan, (a - mean) / spread)


@declare("scipy.stats.median_abs_deviation", composed=True)
def median_abs_deviation(
    x: Any, axis: Any = 0, *, scale: Any = 1.0, nan_policy: Any = "propagate"
) -> Any:
    median = np.nanmedian if _omits(x, nan_policy) else np.median
    return median(np.abs(x - median(x, axis, keepdims=True)), axis) / _unit(scale, 1)


def _unit(scale: Any, quartiles: int) -> Any:
    if isinstance(scale, str) and scale.lower() != "normal":
        raise ValueError("scale must be a number or 'normal'")
    return quartiles * NORMAL_QUARTILE if isinstance(scale, str) else scale


@declare("scipy.stats.iqr", composed=True, set_up_first=True)
def iqr(
    x: Any, axis: Any = None, rng: Any = (25, 75), scale: Any = 1.0, nan_policy: Any = "propagate"
) -> Any:
    omits = _omits(x, nan_policy)
    if np.size(x):
        low, high = weighted_percentile(x, rng, axis, omits)
    else:
        low = high = np.nanmean(x, axis)
    return (abs(high - low) / _unit(scale, 2)).astype(np.result_type(np.asarray(x), 1.0))


@declare("scipy.stats.rankdata", composed=True, set_up_first=True)
def rankdata(a: Any, method: Any = "average", *, axis: Any = None) -> Any:
    """The method "average"."""
    require_option("method", method, "average")
    lines = np.ravel(a) if axis is None else np.moveaxis(np.asarray(a), axis, -1)
    order, n = np.argsort(lines), lines.shape[-1]
    ranked, places = np.take_along_axis(lines, order, -1), np.arange(n)
    starts = np.where(ranked != np.roll(ranked, 1, -1), places, 0)
    ends = np.where(ranked != np.roll(ranked, -1, -1), places, n - 1)[..., ::-1]
    spans = np.maximum.accumulate(starts, -1) + np.minimum.accumulate(ends, -1)[..., ::-1]
    ranks = np.empty(lines.shape)
    np.put_along_axis(ranks, order, spans / 2 + 1, -1)
    ranks = np.where(np.isnan(lines).any(-1, keepdims=True), np.nan, ranks)
    return ranks if axis is None else np.moveaxis(ranks, -1, axis)


@declare("scipy.stats.gmean", composed=True, set_up_first=True)
def gmean(a: Any, axis: Any = 0) -> Any:
    """Of bools or bytes it is float32, where SciPy gives float16."""
    a = np.asarray(a)
    return np.exp(np.mean(np.log(a.astype(np.result_type(a, np.float32))), axis))


@declare("scipy.stats.trim_mean", composed=True, set_up_first=True)
def trim_mean(a: Any, proportiontocut: Any, axis: Any = 0) -> Any:
    lines = np.sort(np.ravel(a) if axis is None else np.moveaxis(np.asarray(a), axis, -1))
    count = lines.shape[-1]
    cut = int(proportiontocut * count)
    if not 0 <= cut <= count - cut:
        raise ValueError("proportiontocut must lie between 0 and a half")
    mean = lines[..., cut : count - cut].mean(-1)
    return np.where(np.isnan(lines).any(-1), np.nan, mean)[()]


@declare("scipy.stats.mode", composed=True, spelling="", set_up_first=True)
def mode(a: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
    """Of an array that is not empty, along one axis or with `axis=None`."""
    from scipy.stats._stats_py import ModeResult

    if axis is not None and np.ndim(a) != 1:
        lines = np.sort(np.moveaxis(a, axis, 0), axis=0)
        places = np.arange(len(lines)).reshape(-1, *[1] * (lines.ndim - 1))
        before = np.roll(lines, 1, axis=0)
        is_same = (lines == before) | ((lines != lines) & (before != before))
        runs = places + 1 - np.maximum.accumulate(np.where(is_same, 0, places), axis=0)
        found = np.take_along_axis(lines, runs.argmax(axis=0)[None], 0)[0], runs.max(axis=0)
        return ModeResult(*[np.expand_dims(x, axis) if constant(keepdims) else x for x in found])
    # One line has no neighbours to share lanes with, so it is quicker to list its runs.
    values, counts = np.unique(a, return_counts=True)
    k, shape = counts.argmax(), (1,) * np.ndim(a) if constant(keepdims) else ()
    return ModeResult(np.reshape(values[k], shape)[()], np.reshape(counts[k], shape)[()])


def _resultant(samples: Any, period: Any, axis: Any, nan_policy: Any) -> Any:
    """The mean sine and cosine."""
    angles, average = np.asarray(samples) * (math.tau / period), _average(samples, nan_policy)
    return average(np.sin(angles), axis), average(np.cos(angles), axis)


@declare("scipy.stats.circmean", composed=True)
def circmean(
    samples: Any, high: Any = math.tau, low: Any = 0, axis: Any = None,
    nan_policy: Any = "propagate",
) -> Any:  # fmt: skip
    mean = np.arctan2(*_resultant(samples, high - low, axis, nan_policy))
    return (mean * ((high - low) / math.tau) - low) % (high - low) + low


@declare("scipy.stats.circvar", composed=True)
def circvar(
    samples: Any, high: Any = math.tau, low: Any = 0, axis: Any = None,
    nan_policy: Any = "propagate",
) -> Any:  # fmt: skip
    return 1 - np.minimum(np.hypot(*_resultant(samples, high - low, axis, nan_policy)), 1)


@declare("scipy.stats.circstd", composed=True)
def circstd(
    samples: Any, high: Any = math.tau, low: Any = 0, axis: Any = None,
    nan_policy: Any = "propagate",
) -> Any:  # fmt: skip
    length = np.hypot(*_resultant(samples, high - low, axis, nan_policy))
    return np.sqrt(-2 * np.log(np.minimum(length, 1)) + 0.0) * ((high - low) / math.tau)


@declare("scipy.special.xlogy", composed=True)
def xlogy(x: Any, y: Any, /) -> Any:
    x, y = np.asarray(x), np.asarray(y)
    dtype = np.result_type(
        x, y, np.float32 if x.dtype == y.dtype and x.dtype.kind in "fc" else float
    )
    x, y = x.astype(dtype), y.astype(dtype)
    return np.where((x == 0) & ~np.isnan(y), 0, x * np.log(y))[()]


@declare("scipy.special.entr", composed=True)
def entr(x: Any, /) -> Any:
    x = np.asarray(x).astype(np.result_type(np.asarray(x), np.float32))
    return np.where(x < 0, -np.inf, 0 - xlogy(x, x))[()]
