"""The dotted names of library objects, found without importing anything."""

import datetime
import functools
import sys
from types import ModuleType
from typing import Any

import numpy as np

from sarjit.ast_frontend.stage import stage

# Packages whose functions are declared or run as set-up before their source is tried.
_PURE = {"numpy", "scipy", "math", "cmath", "builtins", "operator", "_operator", "statistics"}
_OTHER = {"itertools", "functools", "_functools", "dataclasses", "copy", "types", "warnings"}
_OTHER |= {"random", "time", "os", "posix", "io", "_io", "logging", "matplotlib"}

# Within the pure packages, what has effects or gives a new answer each time.
_IMPURE_PACKAGES = (
    "numpy.random",
    "numpy.testing",
    "numpy.ctypeslib",
    "scipy.io",
    "scipy.datasets",
)
_IMPURE_PREFIXES = ("load", "save", "set", "get", "fromfile", "genfromtxt", "memmap", "open", "put")
_PURE_GETTERS = ("get_window", "getdomain", "setdiff1d", "setxor1d")
_PURE_BUILTINS = {"bin", "chr", "hex", "oct", "ord", "sorted", "sum", "min", "max", "pow", "round"}
_PURE_BUILTINS |= {"int", "float", "complex", "bool", "len", "abs", "callable", "issubclass"}
# How the names of classes whose methods only compute start, and those of the exceptions.
_FORMULAS = (
    *("numpy.polynomial.", "scipy.interpolate.", "scipy.spatial.transform."),
    *("scipy.stats._distn", "scipy.stats._continuous_distns", "scipy.stats._discrete_distns"),
    *("scipy.signal._short_time_fft", "scipy.stats._multivariate.multivariate_normal"),
)
_NOT_FORMULAS = ("rvs", "random", "set_", "add_", "extend", "insert", "scale_to")
_TIMES = datetime.datetime, datetime.date, datetime.timedelta, np.datetime64, np.timedelta64
# The methods of those classes, and the strings of `np.datetime64`, that read the clock.
CLOCKS = "now", "today", "utcnow"


def name_of(value: Any) -> str | None:
    """The name by which `resolve` finds a library's module, class or function again."""
    declarations = stage().declarations
    if found := _index(id(declarations), len(declarations), len(sys.modules)).get(id(value)):
        return found
    if isinstance(value, ModuleType):
        candidates = [value.__name__]
    elif isinstance(value, np.ufunc):
        candidates = [f"{module}.{value.__name__}" for module in ("numpy", "scipy.special")]
    elif callable(value) and isinstance(getattr(value, "__name__", None), str):
        candidates = [f"{getattr(value, '__module__', None)}.{value.__name__}"]
    else:
        return None
    known = (name for name in candidates if name.partition(".")[0] in _PURE | _OTHER)
    return next((name for name in known if _loaded(name) is value), None)


def public_name(name: str) -> str:
    return ".".join(part for part in name.split(".") if not part.startswith(("_", "builtins")))


def is_pure(name: str) -> bool:
    package, _, last = name.rpartition(".")
    if package == "builtins":
        return last in _PURE_BUILTINS
    has_effects = last.startswith(_IMPURE_PREFIXES) and last not in _PURE_GETTERS
    has_effects = has_effects or name.startswith(_IMPURE_PACKAGES) or "rand" in last
    return name.partition(".")[0] in _PURE and not has_effects


def is_formula(kind: type, method: str) -> bool:
    """Whether this method of a library's object may run as set-up, as `norm.ppf` may."""
    name = f"{kind.__module__}.{kind.__name__}"
    return name.startswith(_FORMULAS) and not method.startswith(_NOT_FORMULAS)


def distribution_of(kind: type) -> str | None:
    """The name of the object, such as `scipy.stats.norm`, whose class this is."""
    is_one = kind.__module__.startswith("scipy.stats.") and kind.__name__.endswith("_gen")
    return f"scipy.stats.{kind.__name__.removesuffix('_gen')}" if is_one else None


def is_time(kind: Any) -> bool:
    """Whether this is a class of dates or durations, whose arithmetic is set-up."""
    return any(kind is each for each in _TIMES)


def works_on_times(function: Any) -> bool:
    """Whether this is such a class, or a method of one that does not read the clock."""
    owner = getattr(function, "__self__", function)
    return (is_time(owner) or is_time(type(owner))) and function.__name__ not in CLOCKS


@functools.lru_cache(maxsize=1)
def _index(*_what_outdates_it: int) -> dict[int, str]:
    """The name of each declared function, and of its declaration, by identity."""
    index: dict[int, str] = {}
    for name, declaration in stage().declarations.items():
        index.setdefault(id(declaration.implementation), name)
        if (value := _loaded(name)) is not None:
            index.setdefault(id(value), name)
    return index


def _loaded(name: str) -> Any:
    if name in sys.modules or "." not in name:
        return sys.modules.get(name)
    parent, _, last = name.rpartition(".")
    # Reading the dictionary sets off neither lazy imports nor deprecation warnings.
    return getattr(_loaded(parent), "__dict__", {}).get(last)
