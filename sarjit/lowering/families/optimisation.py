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
# A parameter keeps the scale of its steepest slope so far, up to this many times its present one.
# Beyond that the least damping would stall it.
LONGEST_SCALE = 1e4
# A root is sought this often, each time with the equations weighed where the last search ended.
SEARCHES = 3
# The steps that a fit may take for each parameter, and one more, unless it is told a number.
STEPS_EACH = 200

_UNBOUNDED = -math.inf, math.inf
_SETTLED, _UNSETTLED = "The solution converged.", "The solution did not converge."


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


def _extra(args: Any) -> Any:
    return args if isinstance(args, tuple) else (args,)


@declare("scipy.optimize.brentq", "scipy.optimize.bisect", composed=True, spelling="")
def bracketed_root(
    f: Any, a: Any, b: Any, args: Any = (), xtol: Any = 2e-12, rtol: Any = 4 * EPSILON
) -> Any:
    """Of several roots in the interval, it may find another than SciPy."""

    def height(x: Any) -> Any:
        value = float(f(x, *_extra(args)))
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
    *, bounds: Any = _UNBOUNDED, method: Any = None, maxfev: Any = 0,
) -> Any:  # fmt: skip
    """Levenberg and Marquardt's method, whatever `method` is, with a vector for any `sigma`. From a
    poor start it may reach another minimum than SciPy, or none. `maxfev` counts steps."""
    require_option("method", method, None, "lm", "trf", "dogbox")
    x, y = np.asarray(xdata, float), np.asarray(ydata, float)
    start = _inside(bounds, _positional_count(f) - 1) if p0 is None else _parameters(p0)
    spread = np.ones(()) if sigma is None else np.asarray(sigma, float)
    require_option("np.ndim(ydata)", y.ndim, 1)
    require_option("np.ndim(sigma)", spread.ndim, 0, 1)
    if not (y.size and np.isfinite(x).all() and np.isfinite(y).all()):
        raise ValueError("ydata must not be empty, and no data may be infinite or NaN")
    limits = _limits(bounds, start, method)
    # The default is told apart at once, which spares it the compilation of a pseudo-inverse.
    is_lm = method in (None, "lm") and (bounds is _UNBOUNDED or np.isinf(limits).all())
    if len(y) < len(start) and is_lm:
        raise TypeError("there must be at least as many points as parameters")
    height = np.linalg.norm(y / spread)
    best, errors, slopes, _, has_settled = _least(
        lambda p: (f(x, *p) - y) / spread, start, _sizes(start), maxfev, limits, height
    )
    if not has_settled:
        raise RuntimeError("Optimal parameters not found: the fit has taken maxfev steps")
    normal, freedom = slopes @ slopes.T, len(y) - len(best)
    is_absolute = constant(absolute_sigma)
    is_known = np.linalg.slogdet(normal)[1] > -np.inf if is_lm else np.isfinite(normal).all()
    if not (is_known and (freedom > 0 or is_absolute)):
        return best, np.full(normal.shape, np.inf)
    if is_lm:
        covariance = np.linalg.inv(normal)
    else:
        inverse = np.linalg.pinv(slopes.T, EPSILON * max(slopes.shape))
        covariance = inverse @ inverse.T
    return best, covariance * (1 if is_absolute else errors @ errors / freedom)


@declare("scipy.optimize.least_squares", composed=True, spelling="")
def least_squares(
    fun: Any, x0: Any, jac: Any = None, bounds: Any = _UNBOUNDED, method: Any = "trf",
    ftol: Any = None, xtol: Any = None, gtol: Any = None, x_scale: Any = None,
    loss: Any = "linear", f_scale: Any = 1.0, *, max_nfev: Any = None, args: Any = (),
    kwargs: Any = None,
) -> Any:  # fmt: skip
    """As `curve_fit`. It takes its own differences and scales, and goes on to a relative step of
    1e-9 whatever the tolerances are. `status` is 3 or 0, and `nfev` counts steps."""
    require_option("method", method, "lm", "trf", "dogbox")
    require_option("loss", loss, "linear", "soft_l1", "huber", "cauchy", "arctan")
    if np.ndim(x0) > 1 or (method == "lm" and loss != "linear"):
        raise ValueError("x0 must have at most 1 dimension, and 'lm' takes only a linear loss")
    residuals, start = _vector_function(fun, tuple(args), kwargs), _parameters(x0)
    limits = _limits(bounds, start, method)
    sizes = _sizes(start) if method == "lm" else np.ones(len(start))

    def softened(p: Any) -> Any:
        errors = residuals(p)
        if loss == "linear":
            return errors
        return np.copysign(f_scale * np.sqrt(_loss(loss, (errors / f_scale) ** 2)[0]), errors)

    x, errors, _, steps, success = _least(softened, start, sizes, max_nfev, limits)
    if not np.isfinite(errors).all():
        raise ValueError("Residuals are not finite in the initial point.")
    plain = residuals(x)
    slopes = _slopes(residuals, x, plain, sizes, limits[1])
    _, first, second = _loss(loss, (plain / f_scale) ** 2)
    gradient = slopes @ (first * plain)
    active = (x >= limits[1]).astype(int) - (x <= limits[0])
    return result(
        message=_SETTLED if success else _UNSETTLED, success=success, status=3 * success, fun=plain,
        x=x, cost=errors @ errors / 2, jac=(slopes * np.sqrt(np.maximum(second, EPSILON))).T,
        grad=gradient, optimality=np.abs(gradient * (active == 0)).max(), active_mask=active,
        nfev=steps,
    )  # fmt: skip


def _loss(name: str, z: Any) -> Any:
    """What a squared residual counts for, the slope of that, and its curvature in the residual."""
    if name == "soft_l1":
        root = np.sqrt(1 + z)
        return 2 * z / (root + 1), 1 / root, 1 / root**3
    if name == "huber":
        return np.where(z > 1, 2 * np.sqrt(z) - 1, z), 1 / np.sqrt(np.maximum(z, 1)), 1.0 * (z <= 1)
    if name == "cauchy":
        return np.log1p(z), 1 / (1 + z), (1 - z) / (1 + z) ** 2
    if name == "arctan":
        return np.arctan(z), 1 / (1 + z * z), (1 - 3 * z * z) / (1 + z * z) ** 2
    return z, 1.0, 1.0


@declare("scipy.optimize.leastsq", composed=True, spelling="")
def leastsq(
    func: Any, x0: Any, args: Any = (), Dfun: Any = None, *, ftol: Any = None, xtol: Any = None,
    maxfev: Any = 0,
) -> Any:  # fmt: skip
    """As `least_squares`. The flag is 2, or 5 if it has not converged."""
    start, residuals = _parameters(x0), _vector_function(func, _extra(args))
    x, errors, _, _, has_settled = _least(residuals, start, _sizes(start), maxfev)
    if len(errors) < len(x):
        raise TypeError("there must be at least as many residuals as parameters")
    return x, 2 if has_settled else 5


@declare("scipy.optimize.root", composed=True, spelling="")
def root(
    fun: Any, x0: Any, args: Any = (), method: Any = "hybr", jac: Any = None, tol: Any = None
) -> Any:
    """As `least_squares`, so of several roots it may find another than SciPy. The result has `x`,
    `fun`, `success`, `status`, `message` and `nfev`."""
    require_option("method", method, "hybr")
    require_option("jac", None if callable(jac) else jac, None, False)
    return _root(_vector_function(fun, _extra(args)), _parameters(x0), 0)


@declare("scipy.optimize.fsolve", composed=True, spelling="")
def fsolve(
    func: Any, x0: Any, args: Any = (), fprime: Any = None, full_output: Any = False, *,
    xtol: Any = None, maxfev: Any = 0,
) -> Any:  # fmt: skip
    """As `root`. The full output has `fvec` and `nfev`."""
    found = _root(_vector_function(func, _extra(args)), _parameters(x0), maxfev)
    if constant(full_output):
        return found.x, {"nfev": found.nfev, "fvec": found.fun}, found.status, found.message
    return found.x


def _root(equations: Any, start: Any, most_steps: Any) -> Any:
    first, sizes = equations(start), _sizes(start)
    if len(first) != len(start):
        kind = TypeError if len(first) < len(start) else ValueError
        raise kind("there must be as many equations as unknowns")
    x, left, steps, searches, success = start, first, 0, SEARCHES, False
    while searches and not success:
        x, left, taken, has_settled, success = _searched(equations, x, left, sizes, most_steps)
        steps, searches = steps + taken, searches - 1 if has_settled else 0
    return result(
        message=_SETTLED if success else _UNSETTLED, success=success, status=1 if success else 5,
        fun=left, x=x, nfev=steps,
    )  # fmt: skip


def _searched(equations: Any, start: Any, first: Any, sizes: Any, most_steps: Any) -> Any:
    # Equations come in any units, as a range in metres beside an ellipsoid in none.
    units = np.linalg.norm(_slopes(equations, start, first, sizes, np.inf), axis=0)
    units = np.where(units > 0, units, 1)
    x, errors, slopes, steps, has_settled = _least(
        lambda p: equations(p) / units, start, sizes, most_steps
    )
    # A minimum that is no root leaves more than a step within the tolerance would explain.
    reach = DIFFERENCE * np.maximum(np.abs(x), np.minimum(sizes, 1)) @ np.abs(slopes)
    is_root = bool(np.all((np.abs(errors) <= reach) & (reach < np.inf)))
    return x, errors * units, steps, has_settled, is_root


def _parameters(start: Any) -> Any:
    return np.ravel(start).astype(float, casting="same_kind")


def _sizes(start: Any) -> Any:
    return np.where(start == 0, 1, np.abs(start))


def _vector_function(function: Any, args: Any, kwargs: Any = None) -> Any:
    named = {} if kwargs is None else kwargs

    def values(p: Any) -> Any:
        given = np.asarray(function(p.copy(), *args, **named))
        # The rounding of single precision would hide a difference.
        require_option("the function's dtype", np.result_type(given, 1.0).name, "float64")
        return _parameters(given)

    return values


def _inside(bounds: Any, count: Any) -> Any:
    """A start for parameters of which only the bounds are known."""
    low, high = np.full(count, bounds[0], float), np.full(count, bounds[1], float)
    unless_low = np.where(high < np.inf, high - 1, 1)
    return np.where(low > -np.inf, np.where(high < np.inf, (low + high) / 2, low + 1), unless_low)


def _limits(bounds: Any, start: Any, method: Any) -> Any:
    low, high = [np.full(len(start), each, float) for each in bounds]
    if np.any((low >= high) | (start < low) | (start > high)):
        raise ValueError("each lower bound must be below its upper one, with the start between")
    if method == "lm" and np.isfinite([low, high]).any():
        raise ValueError("the method 'lm' takes no bounds")
    return low, high


def _slopes(residuals: Any, x: Any, errors: Any, floors: Any, high: Any) -> Any:
    """A row for each parameter, by a step relative to it or to its floor, which stays in bounds."""
    slopes, steps = np.empty((len(x), len(errors))), DIFFERENCE * np.maximum(np.abs(x), floors)
    moved = np.where(x + steps > high, x - steps, x + steps)
    # A `for` would unroll, and compile the function for each parameter.
    k = 0
    while k < len(x):
        nudged = np.where(np.arange(len(x)) == k, moved, x)
        slopes[k] = (residuals(nudged) - errors) / (moved[k] - x[k])
        k += 1
    return slopes


def _least(
    residuals: Any, best: Any, sizes: Any, most_steps: Any, limits: Any = _UNBOUNDED,
    height: Any = 0.0,
) -> Any:  # fmt: skip
    """The parameters with the least sum of squares, the residuals and slopes there, the steps
    taken, and whether they sufficed.

    `sizes` are typical of the parameters, and `height` of the model.
    """
    n, damping, errors, (low, high) = len(best), FIRST_DAMPING, residuals(best), limits
    slopes, scales = np.zeros((n, len(errors))), np.zeros(n)
    normal, rise = np.zeros((n, n)), np.zeros(n)
    steps, has_moved, has_settled = 0, True, False
    while not has_settled and steps < (most_steps or STEPS_EACH * (n + 1)):
        if has_moved:
            # Near 0, a step relative to the parameter would be lost in the rounding of the model.
            floors = np.where((height > 0) & (height < sizes * scales), height / scales, sizes)
            slopes = _slopes(residuals, best, errors, floors, high)
            normal, rise = slopes @ slopes.T, slopes @ errors
            lengths = np.sqrt(np.diagonal(normal))
            scales = np.clip(
                scales, lengths, np.where(lengths > 0, LONGEST_SCALE * lengths, np.inf)
            )
        units = np.where(scales > 0, scales, 1)
        # A parameter on a bound stays there while the way down leads outside.
        gains = np.where(rise > 0, best > low, best < high) / units
        step = np.linalg.solve(normal * np.outer(gains, gains) + damping * np.eye(n), rise * gains)
        has_settled = not np.linalg.norm(step) > SMALLEST_STEP * np.linalg.norm(best * units)
        moved = np.clip(best - step / units, low, high)
        tried = residuals(moved)
        if has_moved := bool(tried @ tried < errors @ errors):
            best, errors = moved, tried
        damping = max(damping / 5, 8 * EPSILON) if has_moved else damping * 4
        steps += 1
    return best, errors, slopes, steps, has_settled
