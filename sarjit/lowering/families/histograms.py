"""Counting values in bins."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import (
    INT64,
    Array,
    CompileError,
    Int,
    Number,
    as_array,
    assume,
    branch,
    call,
    cast,
    check,
    constant,
    declare,
    elementwise,
    inexact,
    is_number,
    is_static,
    negate,
    one_line,
    require_option,
    result_type,
    same,
    select,
    size,
)
from sarjit.lowering.families.searching import by_cells, interval, repays_cells

# Whether NumPy's bins="auto" keeps outliers from making a vast number of bins.
_LIMITS_BINS = np.lib.NumpyVersion(np.__version__) >= "2.3.0"


@declare("numpy.bincount", composed=True)
def bincount(x: Any, /, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.asarray(x).astype(np.int64, casting="same_kind", copy=False)
    if x.ndim != 1 or minlength < 0 or np.any(x < 0):
        raise ValueError("bincount needs one axis, and no negative element or minlength")
    count = max(int(x.max(initial=-1)) + 1, minlength)
    if weights is None or (_is_empty(x) and _is_empty(np.asarray(weights))):
        return _totals(x, 1, count, np.int64)
    if np.shape(weights) != x.shape:
        raise ValueError("The weights and list don't have the same length.")
    weights = np.asarray(weights).astype(np.float64, casting="safe", copy=False)
    return _totals(x, weights, count, np.float64)


@declare("sarjit.is_empty", spelling="")
def _is_empty(a: Any) -> bool:
    return same(a.size, 0)


@declare("sarjit.totals", spelling="", composed=True)
def _totals(places: Any, amounts: Any, count: Any, dtype: Any) -> Any:
    totals = np.zeros(count, dtype)
    np.add.at(totals, places, amounts)
    return totals


@declare("numpy.histogram_bin_edges")
def histogram_bin_edges(a: Any, bins: Any = 10, range: Any = None, weights: Any = None) -> Array:
    a = as_array(a)
    if a.dtype.kind == "c":
        raise CompileError("a histogram of complex numbers is not supported", "Pass real values.")
    if isinstance(bins, str):
        rule = require_option("bins", bins, "auto", "fd", "rice", "scott", "sqrt", "sturges")
        if weights is not None:
            raise TypeError("the number of bins cannot be estimated for weighted data")
        bins = call("sarjit.estimated_bins", call("numpy.ravel", a), rule, range)
    if not is_number(bins):
        edges = one_line(bins)
        falls = call("numpy.any", edges[:-1] > edges[1:])
        check(negate(falls), ValueError, "`bins` must increase monotonically, when an array")
        return edges
    check(size(bins) > 0, ValueError, "`bins` must be positive, when an integer")
    low, high = _outer_edges(a) if range is None else range
    is_valid = (low <= high) & call("numpy.isfinite", low) & call("numpy.isfinite", high)
    check(is_valid, ValueError, "the range of a histogram must be finite and rising")
    dtype, margin = inexact(result_type(low, high, a)), select(low == high, 0.5, 0.0)
    edges = as_array(call("numpy.linspace", low - margin, high + margin, bins + 1, dtype=dtype))
    rises = call("numpy.all", edges[:-1] < edges[1:])
    check(rises, ValueError, "Too many bins for data range.")
    return edges


@declare("sarjit.estimated_bins", spelling="", composed=True)
def _estimated_bins(a: Any, rule: str, limits: Any) -> Any:
    """A ratio is often whole but for rounding, so each is found in NumPy's precision and order."""
    a = a.astype(np.uint8) if a.dtype == bool else a
    if limits is not None:
        margin = 0.5 * (limits[0] == limits[1])
        low, high = limits[0] - margin, limits[1] + margin
        a = a[(a >= low) & (a <= high)]
    n, is_float = a.size, a.dtype.kind == "f"
    if n == 0:
        return 1
    spread = a.max() - a.min() if is_float else np.float64(a.max()) - np.float64(a.min())
    if not 0 < spread < math.inf:
        return 1
    span = spread if limits is None else high - low

    def count(width: Any) -> Any:
        """It is 0 for no width."""
        return float(span / (width if is_float else np.maximum(width, 1))) if width else 0.0

    by_root, by_sturges = spread / np.sqrt(n), spread / (np.log2(n) + 1)
    if rule in ("fd", "auto"):
        lower, upper = np.percentile(a, [25, 75])
        bins = count(2 * (upper - lower) * n ** (-1 / 3))
        if rule == "auto":
            bins = min(bins or math.inf, count(by_root / 2)) if _LIMITS_BINS else bins
            bins = max(bins, count(by_sturges))
    elif rule == "scott":
        bins = count((24 * math.sqrt(math.pi) / n) ** (1 / 3) * a.std())
    else:
        bins = count({"sqrt": by_root, "rice": spread / (2 * n ** (1 / 3))}.get(rule, by_sturges))
    return max(math.ceil(bins), 1)


def _outer_edges(a: Array) -> Any:
    return branch(
        a.size > 0,
        lambda: (call("numpy.min", a), call("numpy.max", a)),
        lambda: (0, 1) if is_static(a.shape) else (a.dtype.type(0), a.dtype.type(1)),
    )


@declare("sarjit.bin_of", spelling="")
def _bin_of(edges: Any, a: Any, bins: Any) -> Any:
    """The bin of each value, or the number of bins for a value that is in none."""
    count = edges.shape[0] - 1
    find = by_cells(edges) if not is_number(bins) and repays_cells(edges, a.size) else None

    def place(x: Number) -> Int:
        inside = (x >= edges.load([0])) & (x <= edges.load([count]))
        if find:
            return select(inside, assume(cast(find(x), INT64), 0, count - 1), count)
        return branch(inside & (count > 0), lambda: interval(edges, x, "right"), lambda: count)

    return elementwise(place, INT64, a)


@declare("numpy.histogram", composed=True)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    edges = np.histogram_bin_edges(a, bins, range, weights)
    if weights is not None and np.shape(weights) != np.shape(a):
        raise ValueError("weights should have the same shape as a.")
    amounts = np.int64(1) if weights is None else np.ravel(weights)
    wide = np.result_type(amounts, np.float64 if amounts.dtype.kind in "fc" else amounts)
    totals = _totals(_bin_of(edges, np.ravel(a), bins), amounts, len(edges), wide)
    counts = totals[:-1].astype(amounts.dtype)
    if constant(density):
        return counts / np.diff(edges).astype(np.float64) / counts.sum(), edges
    return counts, edges


@declare("numpy.histogramdd", composed=True)
def histogramdd(
    sample: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if isinstance(sample, np.ndarray):
        sample = sample.T if sample.ndim == 2 else sample[None]
    lines = np.atleast_2d(np.asarray(sample))
    bins = [bins] * len(lines) if np.isscalar(bins) else bins
    limits = [None] * len(lines) if range is None else range
    edges, places = [], 0
    for line, count, ends in zip(lines, tuple(bins), limits, strict=True):
        if isinstance(count, str):
            raise TypeError("the bins of each axis must be a number or edges")
        # Here a range alone decides the type of its edges.
        edges.append(np.histogram_bin_edges(line if ends is None else False, count, ends))
        places = places * len(edges[-1]) + _bin_of(edges[-1], line, count)
    if weights is not None and np.shape(weights) != np.shape(places):
        raise ValueError("The weights and list don't have the same length.")
    amounts = 1.0 if weights is None else np.asarray(weights).astype(float, casting="safe")
    shape = tuple([len(each) for each in edges])
    totals = _totals(places, amounts, math.prod(shape), np.float64).reshape(shape)
    counts = totals[(slice(-1),) * len(shape)].copy()
    if constant(density):
        counts /= counts.sum() * math.prod(np.ix_(*[np.diff(each).astype(float) for each in edges]))
    return counts, edges


@declare("numpy.histogram2d", composed=True)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None
) -> Any:
    if len(x) != len(y):
        raise ValueError("x and y must have the same length.")
    if not np.isscalar(bins) and len(bins) > 2:
        bins = [np.asarray(bins)] * 2
    counts, edges = histogramdd([x, y], bins, range, density, weights)
    return counts, edges[0], edges[1]


def _binned(lines: Any, values: Any, statistic: Any, bins: Any, limits: Any) -> Any:
    """The statistic of each bin, the edges, and each point's bin among those with a rim around."""
    require_option("statistic", statistic, "count", "sum", "mean", "std", "min", "max", "median")
    edges: Any = []
    places: Any = 0
    for line, count, ends in zip(lines, bins, limits, strict=True):
        if np.ndim(line) != 1 or (np.isscalar(count) and not np.isfinite(line).all()):
            raise ValueError("the coordinates must be vectors, and finite unless edges are given")
        dtype = np.result_type(np.asarray(lines), 1.0)
        ends = (float(np.min(line)), float(np.max(line))) if ends is None else ends
        cuts = np.histogram_bin_edges(False, count, ends).astype(dtype)
        if not np.diff(cuts).min() > 0:
            raise ValueError("The smallest edge difference is numerically 0.")
        # SciPy counts in the last bin what lies just past its edge, to six digits of a bin.
        digits = int(-np.log10(np.diff(cuts).min())) + 6
        is_last = np.round(line * 10.0**digits) == np.round(cuts[-1] * 10.0**digits)
        place = np.searchsorted(cuts, line, "right")
        places = places * (len(cuts) + 1) + place - (is_last & (place == len(cuts)))
        edges = [*edges, cuts]
    shape = tuple([len(each) + 1 for each in edges])
    if statistic == "count":
        values = places
    require_option("np.ndim(values)", np.ndim(values), 1)
    if len(values) != len(places):
        raise AttributeError("there must be a value for each point")
    found = _statistic(statistic, places, np.asarray(values), math.prod(shape))
    return found.reshape(shape)[(slice(1, -1),) * len(shape)], edges, places


def _statistic(name: str, places: Any, values: Any, count: Any) -> Any:
    given, values = values.dtype, values.astype(np.result_type(values, float))
    members = _totals(places, 1, count, np.int64)
    if name == "count":
        return members.astype(float)
    if name in ("sum", "mean", "std"):
        sums = _totals(places, values, count, values.dtype)
        if name != "std":
            return sums if name == "sum" else sums / members
        squares = np.abs(values - (sums / members)[places]) ** 2
        return np.sqrt(_totals(places, squares, count, np.float64) / members)
    require_option("np.iscomplexobj(values)", np.iscomplexobj(values), False)
    if name == "median":
        ranked, starts = values[np.lexsort((values, places))], np.cumsum(members) - members
        ranked = np.append(ranked, np.nan)
        middle = (ranked[starts + (members - 1) // 2] + ranked[starts + members // 2]) / 2
        found = middle.astype(np.result_type(given, 1.0)).astype(float)
    elif name == "min":
        found = np.full(count, np.nan)
        np.fmin.at(found, places, values)
    else:
        found = np.full(count, -np.inf)
        np.maximum.at(found, places, values)
    return np.where(members > 0, found, np.nan)


@declare("scipy.stats.binned_statistic", composed=True, spelling="", set_up_first=True)
def binned_statistic(
    x: Any, values: Any, statistic: Any = "mean", bins: Any = 10, range: Any = None
) -> Any:
    """A statistic that is named, of one vector of values."""
    from scipy.stats._binned_statistic import BinnedStatisticResult

    ends = None if range is None else np.ravel(range).astype(float)
    found, edges, places = _binned([np.asarray(x)], values, statistic, [bins], [ends])
    return BinnedStatisticResult(found, edges[0], places)


@declare("scipy.stats.binned_statistic_2d", composed=True, spelling="", set_up_first=True)
def binned_statistic_2d(
    x: Any, y: Any, values: Any, statistic: Any = "mean", bins: Any = 10, range: Any = None
) -> Any:
    """As `binned_statistic`."""
    from scipy.stats._binned_statistic import BinnedStatistic2dResult

    bins = [bins] * 2 if np.isscalar(bins) or len(bins) > 2 else bins
    limits = [None] * 2 if range is None else np.asarray(range, float)
    found, edges, places = _binned([np.asarray(x), np.asarray(y)], values, statistic, bins, limits)
    return BinnedStatistic2dResult(found, edges[0], edges[1], places)
