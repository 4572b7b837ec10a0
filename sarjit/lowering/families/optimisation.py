"""Roots and fits of a user's function, which is compiled too. They agree with SciPy's to within its
tolerances, but take other steps."""

import math
from typing import Any

import numpy as np

from sarjit.ast_frontend.inputs import library_value
from sarjit.ast_frontend.objects import Deferred, DictValue, HostObject, Record
from sarjit.ast_frontend.scopes import Closure
from sarjit.ast_frontend.setup import compose
from sarjit.lowering.api import CompileError, constant, declare, raw, require_option, stage

EPSILON = float(np.finfo(float).eps)
# The relative step of a forward difference that balances its truncation against rounding.
DIFFERENCE = math.sqrt(EPSILON)
# A fit ends at a relative step this small. Rounding hides a smaller one's effect on the squares.
SMALLEST_STEP = 1e-9
# The first damping of a fit. More is safer from a poor start, and slower from a good one.
FIRST_DAMPING = 1e-3


class Result(Record):
    is_keyed = True

    def __bool__(self) -> bool:
        return bool(self.held)

    def remade(self) -> Deferred:
        return Deferred("{}({})", (HostObject(self.kind), DictValue(self.contents)))


@raw("scipy.optimize.OptimizeResult")
def result(**fields: Any) -> Record:
    """The result of the minimisers that compile from SciPy's source."""
    return Result(library_value("scipy.optimize.OptimizeResult"), fields)


@declare("scipy.optimize.brentq", "scipy.optimize.bisect", composed=True, spelling="")
def bracketed_root(
    f: Any, a: Any, b: Any, args: Any = (), xtol: Any = 2e-12, rtol: Any = 4 * EPSILON
) -> Any:
    """Of several roots in the interval, it may find another than SciPy."""

    def height(x: Any) -> Any:
        value = float(f(x, *(args if isinstance(args, tuple) else (args,))))
        if math.isnan(value):
            raise ValueError("The function value is NaN; solver cannot continue.")
        return value

    if xtol <= 0 or rtol < 4 * EPSILON:
        raise ValueError("xtol or rtol is too small")
    far, near = float(a), float(b)
    at_far, at_near = height(far), height(near)
    if at_far == 0:
        return far
    if at_near != 0 and (at_far < 0) == (at_near < 0):
        raise ValueError("f(a) and f(b) must have different signs")
    if at_near != 0 and not math.isfinite(far - near):
        raise ValueError("the interval must be finite")
    # False position. An end that stays put counts for half, and a slow stretch ends in a bisection.
    widths = math.inf, math.inf, math.inf
    while at_near != 0 and (width := abs(far - near)) > (margin := xtol + rtol * abs(near)):
        share, least = at_near / (at_near - at_far), margin / width / 2
        share = (
            min(max(share, least), 1 - least) if 0 < share < 1 and 2 * width < widths[0] else 0.5
        )
        x = near + share * (far - near)
        at_x = height(x)
        far, at_far = (far, at_far / 2) if (at_x < 0) == (at_near < 0) else (near, at_near)
        near, at_near, widths = x, at_x, (*widths[1:], width)
    return near


@raw("sarjit.positional_count")
def _positional_count(function: Any) -> Any:
    if isinstance(function, Closure):
        return len(function.definition.args.posonlyargs + function.definition.args.args)
    count = compose("getattr(getattr({}, '__code__', 0), 'co_argcount', 0)", [function])
    if count is None or hasattr(function.example, "__self__") or not stage().host.example(count):
        raise CompileError("curve_fit cannot count the parameters of this function", "Pass p0.")
    return stage().host.specialise(count)


@declare("scipy.optimize.curve_fit", composed=True, spelling="")
def curve_fit(
    f: Any, xdata: Any, ydata: Any, p0: Any = None, sigma: Any = None, absolute_sigma: Any = False,
    *, maxfev: Any = 0,
) -> Any:  # fmt: skip
    """Levenberg and Marquardt's method, with a vector for any `sigma`. From a poor start it may
    reach another minimum than SciPy, or none. `maxfev` counts steps."""
    x, y = np.asarray(xdata, float), np.asarray(ydata, float)
    start = np.ones(_positional_count(f) - 1) if p0 is None else np.atleast_1d(p0).astype(float)
    spread = np.ones(()) if sigma is None else np.asarray(sigma, float)
    require_option("np.ndim(ydata)", y.ndim, 1)
    require_option("np.ndim(sigma)", spread.ndim, 0, 1)
    if not (y.size and np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("ydata must not be empty, and no data may be infinite or NaN")
    if len(y) < len(start):
        raise TypeError("there must be at least as many points as parameters")
    most = maxfev or 200 * (len(start) + 1)
    best, squares, slopes = _least(lambda p: (f(x, *p) - y) / spread, start, y / spread, most)
    normal, freedom = slopes @ slopes.T, len(y) - len(best)
    is_absolute = constant(absolute_sigma)
    if not np.linalg.slogdet(normal)[1] > -np.inf or not (freedom or is_absolute):
        return best, np.full(normal.shape, np.inf)
    return best, np.linalg.inv(normal) * (1 if is_absolute else squares / freedom)


def _least(residuals: Any, best: Any, targets: Any, most_steps: Any) -> Any:
    """The parameters with the least sum of squares, that sum, and the slopes there."""
    n, damping, errors = len(best), FIRST_DAMPING, residuals(best)
    slopes, scales, has_moved = np.zeros((n, len(targets))), np.zeros(n), True
    sizes, height = np.where(best == 0, 1, np.abs(best)), np.linalg.norm(targets)
    for _ in range(most_steps):
        for k in range(n if has_moved else 0):
            # Near 0, a step relative to the parameter would be lost in the rounding of the model.
            floor = height / scales[k] if 0 < height < sizes[k] * scales[k] else sizes[k]
            nudged = best + DIFFERENCE * max(abs(best[k]), floor) * (np.arange(n) == k)
            slopes[k] = (residuals(nudged) - errors) / (nudged[k] - best[k])
        scales = np.maximum(scales, np.linalg.norm(slopes, axis=1))
        units = np.where(scales > 0, scales, 1)
        scaled = slopes / units[:, None]
        step = np.linalg.solve(scaled @ scaled.T + damping * np.eye(n), scaled @ errors)
        if not np.linalg.norm(step) > SMALLEST_STEP * np.linalg.norm(best * units):
            return best, errors @ errors, slopes
        tried = residuals(best - step / units)
        if has_moved := bool(tried @ tried < errors @ errors):
            best, errors = best - step / units, tried
        damping = max(damping / 5, 8 * EPSILON) if has_moved else damping * 4
    raise RuntimeError("Optimal parameters not found: the fit has taken maxfev steps")
