"""The normal distribution of several variables, by which trackers weigh their hypotheses."""

import math
from typing import Any

import numpy as np

from sarjit.lowering.api import declare

# As in SciPy: a variance under this share of the greatest counts as 0, and a point is out of reach
# if it lies this many times that bound along such axes.
NO_VARIANCE, OUT_OF_REACH = 1e6 * float(np.finfo(float).eps), 1e3


def _parameters(mean: Any, cov: Any) -> Any:
    cov = np.asarray(1 if cov is None else cov, float)
    mean = np.zeros(len(cov) if cov.ndim > 1 else 1) if mean is None else np.asarray(mean, float)
    n = mean.size
    if n == 1:
        return mean.reshape(1), cov.reshape(1, 1)
    cov = cov * np.eye(n) if cov.ndim == 0 else np.diag(cov) if cov.ndim == 1 else cov
    if mean.ndim != 1 or cov.shape != (n, n):
        raise ValueError("mean must be a vector, and cov have a row and a column for each element")
    return mean, cov


def _offsets(x: Any, mean: Any) -> Any:
    x = np.asarray(x, float)
    return (x[:, None] if x.ndim == len(mean) == 1 else x) - mean


@declare("scipy.stats.multivariate_normal.logpdf", composed=True, set_up_first=True)
def log_density(x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
    """`cov` is a number or an array."""
    mean, cov = _parameters(mean, cov)
    if not np.isfinite(cov).all():
        raise ValueError("array must not contain infs or NaNs")
    variances, axes = np.linalg.eigh(cov)
    least = NO_VARIANCE * abs(variances).max()
    if variances[0] < -least:
        raise ValueError("The input matrix must be symmetric positive semidefinite.")
    varies = variances > least
    if not (allow_singular or varies[0]):
        raise np.linalg.LinAlgError("the covariance must be positive definite")
    squares = (_offsets(x, mean) @ axes) ** 2
    logs = np.where(varies, np.log(math.tau * variances), 0).sum()
    found = (logs + (squares * np.where(varies, 1 / variances, 0)).sum(-1)) / -2
    if allow_singular:
        is_near = np.sqrt(np.where(varies, 0, squares).sum(-1)) < OUT_OF_REACH * least
        found = np.where(varies[0] | is_near, found, -np.inf)
    return np.squeeze(found)[()]


@declare("scipy.stats.multivariate_normal.pdf", composed=True, set_up_first=True)
def density(x: Any, mean: Any = None, cov: Any = 1, allow_singular: Any = False) -> Any:
    """`cov` is a number or an array."""
    return np.exp(log_density(x, mean, cov, allow_singular))


class Factored:
    """One that SciPy has frozen, with the factors of its covariance that it found then."""

    def __init__(self, real: Any) -> None:
        self._real = real

    def logpdf(self, x: Any) -> Any:
        real = self._real
        factors, offsets = real.cov_object._psd, _offsets(x, real.mean)
        logs = factors.rank * math.log(math.tau) + factors.log_pdet
        found = (logs + ((offsets @ factors.U) ** 2).sum(-1)) / -2
        if factors.V.size:
            is_near = np.linalg.norm(offsets @ factors.V, axis=-1) < factors.eps
            found = np.where(is_near, found, -np.inf)
        return np.squeeze(found)[()]

    def pdf(self, x: Any) -> Any:
        return np.exp(self.logpdf(x))
