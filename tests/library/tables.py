"""Tables of expressions, each compiled and compared with what the real functions give.

A table is text: expressions are separated by `;` or a new line, and use `DATA` and `NAMES`.
"""

import ast
import bisect
import cmath
import collections
import copy
import dataclasses
import functools
import hashlib
import heapq
import itertools
import linecache
import math
import operator
import struct
import types
import warnings
from typing import NamedTuple

import numpy as np
import pytest
import scipy
from scipy import fftpack, integrate, interpolate, linalg, ndimage, optimize, signal, special, stats
from scipy.spatial.transform import Rotation

import sarjit

from ..language.agreement import assert_same, raises_alike, random

with warnings.catch_warnings(action="ignore"):
    import numpy.matlib


def changed(array, action):
    array = array.copy()
    action(array)
    return array


def also(container, action):
    """The result of an action, and the container as it is afterwards."""
    return action(container), container


def quietly(x):
    with np.errstate(all="ignore"), warnings.catch_warnings(), scipy.fft.set_workers(1):
        warnings.simplefilter("ignore")
        warnings.filterwarnings("ignore")
        warnings.warn("a division by zero follows", stacklevel=1)
        return x / 0


class Pair(NamedTuple):
    first: float
    second: float


@dataclasses.dataclass
class Box:
    value: float


@dataclasses.dataclass
class Timed(Box):
    @functools.cached_property
    def ticks(self):
        return np.full(2, self.value)


NAMES = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        *(cmath, copy, dataclasses, functools, itertools, math, operator, types, warnings, sarjit),
        *(
            scipy,
            fftpack,
            integrate,
            interpolate,
            linalg,
            ndimage,
            optimize,
            signal,
            special,
            stats,
        ),
    )
} | {"np": np, "la": np.linalg, "inf": math.inf, "nan": math.nan}
NAMES |= {each.__name__: each for each in (changed, also, quietly, Pair, Box, Timed, Rotation)}
NAMES |= {"bisect": bisect, "struct": struct}
NAMES |= {"collections": collections, "heapq": heapq, "Polynomial": np.polynomial.Polynomial}

DATA = {
    "x": random(9),
    "y": random(9, seed=1),
    "w": random(4, seed=2),
    "long": random(150, seed=3),
    "m": random((5, 7), seed=4),
    "cube": random((3, 4, 5), seed=5),
    "square": random((4, 4), seed=6) + 3 * np.eye(4),
    "f": random(9, "f4", 7),
    "fm": random((5, 7), "f4", 8),
    "z": random(9, "c16", 9),
    "zm": random((5, 7), "c8", 10),
    "i": random(9, "i8", 11),
    "im": random((5, 7), "i2", 12),
    "u": random(9, "u1", 13),
    "b": random(9, "?", 14),
    "even": np.linspace(-2, 2, 9),
    "uneven": np.array([-1.5, -1.25, -0.5, -0.375, 0.0, 0.25, 1.0, 1.25, 2.0]),
    "odd": np.array([1.0, np.nan, -0.0, np.inf, -2.0, 0.0, -np.nan, -np.inf, 1.0]),
    "holes": np.where(random((5, 7), seed=15) > 0.8, np.nan, random((5, 7), seed=16)),
    "one": random(1, seed=17),
    "none": np.zeros(0),
    "s": 0.3,
    "c": 0.3 - 0.4j,
    "n": 3,
}


def expressions(table):
    return [each.strip() for line in table.splitlines() for each in line.split(";") if each.strip()]


def function_of(cases, data=DATA, **helpers):
    """A function that returns the value of each expression, and its arguments."""
    used = {n.id for case in cases for n in ast.walk(ast.parse(case)) if isinstance(n, ast.Name)}
    names = [name for name in data if name in used]
    body = "".join(f"        {case},\n" for case in cases)
    source = f"def cases({', '.join(names)}):\n    return (\n{body}    )\n"
    filename = f"<table {hashlib.sha256(source.encode()).hexdigest()[:8]}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = NAMES | helpers
    exec(compile(source, filename, "exec"), namespace)
    return namespace["cases"], [copy.copy(data[name]) for name in names]


def check_values(table, **helpers):
    cases = expressions(table)
    function, arguments = function_of(cases, **helpers)
    with warnings.catch_warnings(action="ignore"):
        expected = function(*copy.deepcopy(arguments))
        actual = sarjit.jit(function, cache=False)(*arguments)
    for each in zip(actual, expected, cases, strict=True):
        assert_same(*each)


def check_fault(case):
    function, arguments = function_of([case])
    with warnings.catch_warnings(action="ignore"):
        raises_alike(sarjit.jit(function, cache=False), *arguments)


def check_refusal(case, named):
    """The real function accepts the call, and the compiler says what it does not."""
    function, arguments = function_of([case])
    function(*arguments)
    with pytest.raises(sarjit.CompileError) as refusal:
        sarjit.jit(function, cache=False)(*arguments)
    assert named in refusal.value.message and refusal.value.remedy
