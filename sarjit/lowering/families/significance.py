"""SciPy's statistics that come with the chance of their being an accident."""

from typing import Any

import numpy as np

from sarjit.lowering.api import Extension, constant, declare
from sarjit.lowering.families.distributions import beta_share
from sarjit.lowering.families.reflections import scale_of


class Statistics(Extension):
    """Like SciPy's results, it has names for more than the `contents` that it unpacks as."""

    def __init__(self, count: int, **fields: Any) -> None:
        super().__init__()
        self.contents = tuple(fields.values())[:count]
        vars(self).update(fields)


@declare("sarjit.statistics", spelling="")
def _statistics(count: int, **fields: Any) -> Statistics:
    return Statistics(count, **fields)


def _chance_of_correlation(r: Any, freedom: Any) -> Any:
    """Student's two-sided tail."""
    return beta_share(True, 0.5, freedom / 2, r * r, (1 - r) * (1 + r))


@declare("scipy.stats.linregress", composed=True, spelling="")
def linregress(x: Any, y: Any) -> Any:
    """Three or more points in one dimension."""
    x, y = np.asarray(x), np.asarray(y)
    if x.ndim != 1 or x.shape != y.shape or len(x) < 3:
        raise ValueError("in a kernel, x and y must be vectors of one length, which is at least 3")
    if x.max() == x.min():
        raise ValueError("Cannot calculate a linear regression if all x values are identical")
    if np.iscomplexobj(x) or np.iscomplexobj(y):
        raise TypeError("in a kernel, x and y must be real")
    x, y = x.astype(np.float64), y.astype(np.float64)
    across, up = x - x.mean(), y - y.mean()
    xx, xy, yy = np.mean(across * across), np.mean(across * up), np.mean(up * up)
    slope, r = xy / xx, np.clip(xy / np.sqrt(xx * yy), -1, 1)
    error = np.sqrt((1 - r * r) * yy / xx / (len(x) - 2))
    intercept, chance = y.mean() - slope * x.mean(), _chance_of_correlation(r, len(x) - 2)
    errors = {"stderr": error, "intercept_stderr": error * np.sqrt(xx + x.mean() ** 2)}
    return _statistics(5, slope=slope, intercept=intercept, rvalue=r, pvalue=chance, **errors)


@declare("scipy.stats.pearsonr", composed=True, spelling="", set_up_first=True)
def pearsonr(x: Any, y: Any) -> Any:
    """Three or more points in one dimension."""
    x, y = np.asarray(x), np.asarray(y)
    if x.ndim != 1 or x.shape != y.shape or len(x) < 3 or np.iscomplexobj(x + y):
        raise ValueError("in a kernel, x and y must be real vectors of one length, at least 3")
    real = np.result_type(x, y, 1.0).type
    varies = np.any(x != x[0]) and np.any(y != y[0])
    x, y = x * (1 / scale_of(x * 1.0)), y * (1 / scale_of(y * 1.0))
    r = np.corrcoef(x, y)[0, 1] if varies else np.float64(np.nan)
    chance = real(_chance_of_correlation(r, len(x) - 2))
    return _statistics(2, statistic=real(r), pvalue=chance, correlation=real(r))


@declare("scipy.stats.ttest_ind", composed=True, spelling="")
def ttest_ind(a: Any, b: Any, *, axis: Any = 0, equal_var: Any = True) -> Any:
    """The result has `statistic`, `pvalue` and `df`."""
    real = np.result_type(np.asarray(a), np.asarray(b), 1.0)
    if real.kind == "c":
        raise TypeError("in a kernel, the samples must be real")
    a, b = np.asarray(a, float), np.asarray(b, float)
    m, n = np.size(a, axis), np.size(b, axis)
    first, second = a.var(axis), b.var(axis)
    if constant(equal_var):
        freedom = 0 * (first + second) + (m + n - 2)
        variance = (m * first + n * second) / freedom * (m + n) / (m * n)
    else:
        is_known = ~np.isnan(first + second)
        first, second = first / (m - 1), second / (n - 1)
        variance = first + second
        freedom = variance**2 / (first**2 / (m - 1) + second**2 / (n - 1))
        freedom = np.where(np.isnan(freedom) & is_known, 1, freedom)
    t = (a.mean(axis) - b.mean(axis)) / np.sqrt(variance)
    chance = beta_share(True, 0.5, freedom / 2, t * t, freedom)
    t, chance, freedom = [each.astype(real)[()] for each in (t, chance, freedom)]
    return _statistics(2, statistic=t, pvalue=chance, df=freedom)
