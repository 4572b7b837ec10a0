"""The distributions of `scipy.stats` that model clutter and set thresholds."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare
from sarjit.lowering.families.special_functions import special


def _if_positive(parameter: Any) -> Any:
    return np.where(np.greater(parameter, 0), parameter, np.nan)


def _standard(x: Any, loc: Any, scale: Any) -> Any:
    return (np.asarray(x, float) - loc) / _if_positive(scale)


@declare("scipy.stats.norm.pdf", composed=True, set_up_first=True)
def normal_density(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return np.exp(-(_standard(x, loc, scale) ** 2) / 2) / math.sqrt(math.tau) / scale


@declare("scipy.stats.norm.logpdf", composed=True, set_up_first=True)
def normal_log_density(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return -(_standard(x, loc, scale) ** 2) / 2 - math.log(math.tau) / 2 - np.log(scale)


@declare("scipy.stats.norm.cdf", composed=True, set_up_first=True)
def normal_below(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return special("ndtr", _standard(x, loc, scale))


@declare("scipy.stats.norm.sf", composed=True, set_up_first=True)
def normal_above(x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return special("ndtr", -_standard(x, loc, scale))


@declare("scipy.stats.norm.ppf", composed=True, set_up_first=True)
def normal_quantile(q: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return special("ndtri", q) * _if_positive(scale) + loc


@declare("scipy.stats.norm.isf", composed=True, set_up_first=True)
def normal_threshold(q: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return loc - normal_quantile(q, 0, scale)


def _gamma_share(function: str, x: Any, a: Any, loc: Any, scale: Any) -> Any:
    return special(function, _if_positive(a), np.maximum(_standard(x, loc, scale), 0))


def _gamma_quantile(function: str, q: Any, a: Any, loc: Any, scale: Any) -> Any:
    return special(function, _if_positive(a), q) * _if_positive(scale) + loc


def _declare_gamma_shares(method: str, function: str) -> None:
    @declare(f"scipy.stats.gamma.{method}", composed=True, set_up_first=True)
    def of_gamma(x: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return _gamma_share(function, x, a, loc, scale)

    @declare(f"scipy.stats.chi2.{method}", composed=True, set_up_first=True)
    def of_chi_squared(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return _gamma_share(function, x, np.divide(df, 2), loc, np.multiply(scale, 2))


def _declare_gamma_quantiles(method: str, function: str) -> None:
    @declare(f"scipy.stats.gamma.{method}", composed=True, set_up_first=True)
    def of_gamma(q: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return _gamma_quantile(function, q, a, loc, scale)

    @declare(f"scipy.stats.chi2.{method}", composed=True, set_up_first=True)
    def of_chi_squared(q: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return _gamma_quantile(function, q, np.divide(df, 2), loc, np.multiply(scale, 2))


_declare_gamma_shares("cdf", "gammainc")
_declare_gamma_shares("sf", "gammaincc")
_declare_gamma_quantiles("ppf", "gammaincinv")
_declare_gamma_quantiles("isf", "gammainccinv")


def _gamma_exponent(x: Any, a: Any, loc: Any, scale: Any) -> Any:
    y, a = _standard(x, loc, scale), _if_positive(a)
    power = np.where(a == 1, 0, (a - 1) * np.log(np.abs(y)))
    return np.where(y + 0 * a < 0, -np.inf, power - y - special("gammaln", a))


@declare("scipy.stats.gamma.pdf", composed=True, set_up_first=True)
def gamma_density(x: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return np.exp(_gamma_exponent(x, a, loc, scale)) / scale


@declare("scipy.stats.gamma.logpdf", composed=True, set_up_first=True)
def gamma_log_density(x: Any, a: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return _gamma_exponent(x, a, loc, scale) - np.log(scale)


@declare("scipy.stats.chi2.pdf", composed=True, set_up_first=True)
def chi_squared_density(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return gamma_density(x, np.divide(df, 2), loc, np.multiply(scale, 2))


@declare("scipy.stats.rice.pdf", composed=True, set_up_first=True)
def rice_density(x: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Any:
    y = np.maximum(_standard(x, loc, scale), 0)
    b = np.where(np.less(b, 0), np.nan, b)
    return y * np.exp(-((y - b) ** 2) / 2) * special("i0e", y * b) / scale


def beta_share(is_above: Any, a: Any, b: Any, part: Any, rest: Any) -> Any:
    """The tail of a beta variable beyond part / (part + rest), of which neither loses digits."""
    x, y = 1 / (1 + rest / part), 1 / (1 + part / rest)
    a, b = _if_positive(a), _if_positive(b)
    return special("betainc", b, a, y, x) if is_above else special("betainc", a, b, x, y)


def _declare_tails(method: str, is_above: bool) -> None:
    non_central = "non_central_above" if is_above else "non_central_below"

    @declare(f"scipy.stats.ncx2.{method}", composed=True, set_up_first=True)
    def of_non_central(x: Any, df: Any, nc: Any, loc: Any = 0, scale: Any = 1) -> Any:
        """Marcum's Q. An `nc` over 2e10 gives NaN."""
        y = np.maximum(_standard(x, loc, scale), 0)
        return special(non_central, np.divide(df, 2), np.divide(nc, 2), y / 2)

    @declare(f"scipy.stats.rice.{method}", composed=True, set_up_first=True)
    def of_rice(x: Any, b: Any, loc: Any = 0, scale: Any = 1) -> Any:
        y, b = np.maximum(_standard(x, loc, scale), 0), np.asarray(b, float)
        return special(non_central, 1, b * abs(b) / 2, y * y / 2)

    @declare(f"scipy.stats.f.{method}", composed=True, set_up_first=True)
    def of_ratio(x: Any, dfn: Any, dfd: Any, loc: Any = 0, scale: Any = 1) -> Any:
        y = np.maximum(_standard(x, loc, scale), 0)
        return beta_share(is_above, np.divide(dfn, 2), np.divide(dfd, 2), y * dfn, np.float64(dfd))

    @declare(f"scipy.stats.t.{method}", composed=True, set_up_first=True)
    def of_student(x: Any, df: Any, loc: Any = 0, scale: Any = 1) -> Any:
        y = _standard(x, loc, scale)
        tail = beta_share(True, 0.5, np.divide(df, 2), y * y, np.float64(df)) / 2
        tail = np.where(np.isposinf(df), special("ndtr", -abs(y)), tail)
        return np.where((y > 0) == is_above, tail, 1 - tail)[()]


_declare_tails("cdf", False)
_declare_tails("sf", True)


def _weibull(method: str, x: Any, c: Any, loc: Any, scale: Any) -> Any:
    c = _if_positive(c).astype(float)
    if method in ("ppf", "isf"):
        q = np.where(np.greater_equal(x, 0) & np.less_equal(x, 1), np.asarray(x, float), np.nan)
        hazard = 0 - (np.log1p(-q) if method == "ppf" else np.log(q))
        return hazard ** (1 / c) * _if_positive(scale) + loc
    y = _standard(x, loc, scale) + 0 * c
    hazard = np.maximum(y, 0) ** c
    if method == "pdf":
        return np.where(y < 0, 0, c * y ** (c - 1) * np.exp(-hazard) / scale)[()]
    return 0 - np.expm1(-hazard) if method == "cdf" else np.exp(-hazard)


def _log_normal(method: str, x: Any, s: Any, loc: Any, scale: Any) -> Any:
    if method in ("ppf", "isf"):
        deviation = normal_quantile(x, 0, s) * (1 if method == "ppf" else -1)
        return np.exp(deviation) * _if_positive(scale) + loc
    y = np.maximum(_standard(x, loc, scale), 0)
    if method == "pdf":
        return normal_density(np.log(y), 0, s) / np.where(y == 0, 1, y) / scale
    return normal_below(np.log(y) * (1 if method == "cdf" else -1), 0, s)


def _declare_clutter(method: str) -> None:
    @declare(f"scipy.stats.expon.{method}", composed=True, set_up_first=True)
    def of_exponential(x: Any, /, loc: Any = 0, scale: Any = 1) -> Any:
        return _weibull(method, x, 1, loc, scale)

    @declare(f"scipy.stats.rayleigh.{method}", composed=True, set_up_first=True)
    def of_rayleigh(x: Any, /, loc: Any = 0, scale: Any = 1) -> Any:
        # Of these densities, SciPy gives only this one its limit at infinity.
        x = np.where(np.isinf(x), -np.inf, x) if method == "pdf" else x
        return _weibull(method, x, 2, loc, np.asarray(scale, float) * math.sqrt(2))

    @declare(f"scipy.stats.weibull_min.{method}", composed=True, set_up_first=True)
    def of_weibull(x: Any, /, c: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return _weibull(method, x, c, loc, scale)

    @declare(f"scipy.stats.lognorm.{method}", composed=True, set_up_first=True)
    def of_log_normal(x: Any, /, s: Any, loc: Any = 0, scale: Any = 1) -> Any:
        return _log_normal(method, x, s, loc, scale)


for _method in ("pdf", "cdf", "sf", "ppf", "isf"):
    _declare_clutter(_method)
