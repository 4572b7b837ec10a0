"""Polynomials, in falling and in rising powers, and their fits."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.objects import Deferred
from sarjit.lowering.api import (
    Array,
    CompileError,
    Extension,
    call,
    check,
    constant,
    declare,
    inexact,
    one_line,
    raw,
    require_option,
)


@declare("numpy.vander", composed=True)
def vander(x: Any, N: Any = None, increasing: Any = False) -> Any:
    x = np.asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    factors = np.where(np.arange(len(x) if N is None else N) > 0, x[:, None], 1)
    powers = np.cumprod(factors, axis=1, dtype=np.result_type(x, np.int64))
    return powers if constant(increasing) else powers[:, ::-1].copy()


@declare("numpy.polyfit", composed=True)
def polyfit(
    x: Any, y: Any, deg: Any, rcond: Any = None, full: Any = False, w: Any = None, cov: Any = False
) -> Any:
    """Gives no warning of a poorly conditioned fit."""
    x, y = np.asarray(x) + 0.0, np.asarray(y) + 0.0
    if deg < 0:
        raise ValueError("expected deg >= 0")
    if x.ndim != 1 or x.size == 0 or y.ndim not in (1, 2) or len(x) != len(y):
        raise TypeError("expected a non-empty vector x, and a 1D or 2D array y of the same length")
    powers = np.vander(x, int(deg) + 1)
    if w is not None:
        if np.shape(w) != x.shape:
            raise TypeError("expected w and y to have the same length")
        powers, y = powers * np.asarray(w)[:, None], (y.T * np.asarray(w)).T.astype(y.dtype)
    lengths = np.linalg.norm(powers, axis=0)
    rcond = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    powers = powers / lengths
    scaled, residuals, rank, singular_values = np.linalg.lstsq(powers, y, rcond)
    coefficients = (scaled.T / lengths).T
    if constant(full):
        return coefficients, residuals, rank, singular_values, rcond
    if not constant(cov):
        return coefficients
    spread = np.linalg.inv(powers.T @ powers) / np.outer(lengths, lengths)
    freedom = len(x) - len(lengths)
    if cov != "unscaled" and freedom <= 0:
        raise ValueError("there must be more points than terms to scale the covariance")
    variance = 1 if cov == "unscaled" else residuals / freedom
    return coefficients, (spread if y.ndim == 1 else spread[:, :, None]) * variance


@raw("sarjit.coefficients_of")
def _coefficients_of(p: Any) -> Any:
    return p._coefficients if isinstance(p, Poly1d) else p


@declare("numpy.polyval", composed=True)
def polyval(p: Any, x: Any) -> Any:
    require_option("callable(x)", callable(x), False)
    x = np.asarray(x)
    value = np.zeros_like(x)[()]
    for coefficient in np.asarray(_coefficients_of(p)):
        value = value * x + coefficient
    return value


@declare("numpy.polyder", composed=True)
def polyder(p: Any, m: Any = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    p = np.asarray(p)
    for _ in range(constant(m)):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@declare("numpy.polyint", composed=True)
def polyint(p: Any, m: Any = 1, k: Any = None) -> Any:
    p, starts = np.asarray(p), np.zeros(1) if k is None else np.atleast_1d(k)
    if m < 0 or (len(starts) != 1 and len(starts) < m):
        raise ValueError("m must not be negative, and k must have one value or m of them")
    for j in range(constant(m)):
        p = np.append(p / np.arange(len(p), 0, -1), starts[j % len(starts)])
    return p


@declare("sarjit.without_leading_zeros", composed=True, spelling="")
def _without_leading_zeros(p: Any) -> Any:
    p = p if len(p) else np.zeros(1, p.dtype)
    return p[np.argmax(np.append(p[:-1] != 0, True)) :]


class Poly1d(Extension):
    def __init__(self, coefficients: Array) -> None:
        super().__init__()
        self._coefficients = coefficients
        self.exported = Deferred("np.poly1d({})", (coefficients,))

    def passed_to(self, function: str) -> Any:
        """`np.polyder` and its kin would give another poly1d."""
        return self._coefficients if function == "numpy.roots" else self

    def __call__(self, x: Any) -> Any:
        return call("numpy.polyval", self._coefficients, x)

    def deriv(self, m: Any = 1) -> "Poly1d":
        return Poly1d(call("numpy.polyder", self._coefficients, m))

    def integ(self, m: Any = 1, k: Any = 0) -> "Poly1d":
        return Poly1d(call("numpy.polyint", self._coefficients, m, k))

    def __getattr__(self, name: str) -> Any:
        if name in ("c", "coef", "coeffs", "coefficients"):
            return call("sarjit.without_leading_zeros", self._coefficients)
        if name in ("r", "roots"):
            return call("numpy.roots", self._coefficients)
        if name not in dir(np.poly1d) or name.startswith("_"):
            raise AttributeError(name)
        remedy = "Keep the coefficients in an array, and use np.polyval."
        raise CompileError(f"the attribute {name!r} of a poly1d is not supported", remedy)


@declare("numpy.poly1d", spelling="")
def poly1d(c_or_r: Any) -> Poly1d:
    """It can be called, and has `coeffs`, `roots`, `deriv` and `integ`."""
    coefficients = call("numpy.atleast_1d", c_or_r)
    if coefficients.ndim > 1:
        raise ValueError("Polynomial must be 1d only.")
    return Poly1d(coefficients.copy())


@declare("numpy.poly1d.__call__", composed=True, spelling="")
def call_poly1d(polynomial: Any, val: Any) -> Any:
    """One that the caller has made."""
    return np.polyval(polynomial.coeffs, val)


@declare("numpy.polynomial.polynomial.polyval", composed=True)
def rising_polyval(x: Any, c: Any) -> Any:
    c, x = np.atleast_1d(c) + 0.0, np.asarray(x) if isinstance(x, (tuple, list)) else x
    c = c.reshape(c.shape + (1,) * np.ndim(x))
    value = c[-1] + x * 0
    for coefficient in c[-2::-1]:
        value = coefficient + value * x
    return value


@declare("numpy.polynomial.polynomial.polyfit", composed=True)
def rising_polyfit(x: Any, y: Any, deg: Any, rcond: Any = None, *, w: Any = None) -> Any:
    return np.polyfit(x, y, deg, rcond, w=w)[::-1].copy()


@declare("numpy.polynomial.polynomial.polyval2d", composed=True)
def rising_polyval2d(x: Any, y: Any, c: Any) -> Any:
    if np.shape(x) != np.shape(y):
        raise ValueError("x, y are incompatible")
    value = 0.0
    for column in np.asarray(c).T[::-1]:
        value = rising_polyval(x, column) + value * np.asarray(y)
    return value


def _mapping(domain: Any, window: Any) -> Any:
    """The offset and the scale that take one interval to another."""
    length = domain[1] - domain[0]
    offset = (domain[1] * window[0] - domain[0] * window[1]) / length
    return offset, (window[1] - window[0]) / length


@declare("numpy.polynomial.Polynomial.__call__", composed=True, spelling="")
def call_polynomial(polynomial: Any, arg: Any) -> Any:
    offset, scale = _mapping(polynomial.domain, polynomial.window)
    return rising_polyval(offset + scale * np.asanyarray(arg)[()], polynomial.coef)


@declare("numpy.polynomial.Chebyshev.__call__", composed=True, spelling="")
def call_chebyshev(polynomial: Any, arg: Any) -> Any:
    offset, scale = _mapping(polynomial.domain, polynomial.window)
    return np.polynomial.chebyshev.chebval(offset + scale * np.asanyarray(arg)[()], polynomial.coef)


@declare("sarjit.derived_terms", composed=True, spelling="")
def _derived_terms(polynomial: Any, m: Any, kind: str) -> Any:
    coef, scale = polynomial.coef, _mapping(polynomial.domain, polynomial.window)[1]
    if kind == "Chebyshev":
        return np.polynomial.chebyshev.chebder(coef, constant(m), scale)
    terms = np.polyder(coef[::-1], m)[::-1] * scale**m if constant(m) < len(coef) else coef[:1] * 0
    return terms.astype(coef.dtype)


@declare("sarjit.unscaled_terms", composed=True, spelling="")
def _unscaled_terms(polynomial: Any) -> Any:
    offset, scale = _mapping(polynomial.domain, polynomial.window)
    terms = np.zeros(len(polynomial.coef), np.result_type(polynomial.coef, np.float64))
    for coefficient in polynomial.coef[::-1]:
        terms = offset * terms + np.append(coefficient, scale * terms[:-1])
    return terms


class Polynomial(Extension):
    """A series of the class `kind` of `np.polynomial`."""

    def __init__(self, kind: str, coef: Any, domain: Any, window: Any) -> None:
        super().__init__()
        self._kind, self.coef, self.domain, self.window = kind, coef, domain, window
        self.exported = Deferred(f"np.polynomial.{kind}(*{{}})", ((coef, domain, window),))

    def __call__(self, arg: Any) -> Any:
        return call(f"numpy.polynomial.{self._kind}.__call__", self, arg)

    def deriv(self, m: Any = 1) -> "Polynomial":
        terms = call("sarjit.derived_terms", self, m, self._kind)
        return Polynomial(self._kind, terms, self.domain, self.window)

    def convert(self) -> Any:
        if self._kind != "Polynomial":
            return self.__getattr__("convert")
        return polynomial(call("sarjit.unscaled_terms", self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.polynomial.Polynomial, name):
            raise AttributeError(name)
        remedy = "Keep the coefficients in an array, and use np.polynomial.polynomial.polyfit."
        raise CompileError(f"the attribute {name!r} of a {self._kind} is not supported", remedy)


@declare("numpy.polynomial.Polynomial", spelling="", set_up_first=True)
def polynomial(coef: Any, domain: Any = None, window: Any = None) -> Any:
    """One made from data has `coef`, `deriv` and a `convert` that keeps zeros at the end."""
    return _series("Polynomial", coef, domain, window)


@declare("numpy.polynomial.Chebyshev", spelling="", set_up_first=True)
def chebyshev(coef: Any, domain: Any = None, window: Any = None) -> Any:
    """One made from data has `coef` and `deriv`."""
    return _series("Chebyshev", coef, domain, window)


def _series(kind: str, coef: Any, domain: Any, window: Any) -> Polynomial:
    ends = [(-1.0, 1.0) if each is None else each for each in (domain, window)]
    arrays = [one_line(call("numpy.atleast_1d", each)) for each in (coef, *ends)]
    check(arrays[0].size > 0, ValueError, "Coefficient array is empty")
    check((arrays[1].size == 2) & (arrays[2].size == 2), ValueError, "an interval needs two ends")
    return Polynomial(kind, *(each.copy(inexact(each.dtype)) for each in arrays))


@declare("numpy.polynomial.Polynomial.fit", composed=True)
def fit(x: Any, y: Any, deg: Any, *, w: Any = None) -> Any:
    scaled, domain = _in_window(x)
    return polynomial(rising_polyfit(scaled, y, deg, w=w), domain)


@declare("numpy.polynomial.Chebyshev.fit", composed=True)
def chebyshev_fit(x: Any, y: Any, deg: Any, *, w: Any = None) -> Any:
    scaled, domain = _in_window(x)
    return chebyshev(np.polynomial.chebyshev.chebfit(scaled, y, deg, w=w), domain)


def _in_window(x: Any) -> Any:
    """The points, moved to span -1 to 1, and their own ends."""
    x = np.asarray(x) + 0.0
    margin = int(x.min() == x.max())
    domain = np.array([x.min() - margin, x.max() + margin])
    offset, scale = _mapping(domain, np.array([-1.0, 1.0]))
    return offset + scale * x, domain
