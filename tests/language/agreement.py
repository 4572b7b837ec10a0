"""Compares a kernel with the plain function that specifies it."""

import collections
import copy
import dataclasses
import warnings

import numpy as np
import pytest

import sarjit

# In units of the dtype's epsilon, relative to each element or to the peak.
ULPS = 16


def random(shape, dtype=np.float64, seed=0):
    generator = np.random.default_rng(seed)
    kind = np.dtype(dtype).kind
    if kind in "iu":
        return generator.integers(-9 if kind == "i" else 0, 10, shape).astype(dtype)
    values = generator.standard_normal(shape)
    if kind == "c":
        values = values + 1j * generator.standard_normal(shape)
    return values > 0 if kind == "b" else values.astype(dtype)


def assert_same(actual, expected, where="result", pointwise=False):
    assert type(actual) is type(expected), f"{where}: {actual!r} for {expected!r}"
    if dataclasses.is_dataclass(expected):
        assert_same(vars(actual), vars(expected), where, pointwise)
    elif isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key in expected:
            assert_same(actual[key], expected[key], f"{where}[{key!r}]", pointwise)
    elif isinstance(expected, tuple | list | collections.deque):
        assert len(actual) == len(expected), where
        for k, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{where}[{k}]", pointwise)
    elif isinstance(expected, np.ndarray | np.generic | float | complex):
        _assert_close(np.asarray(actual), np.asarray(expected), where, pointwise)
    elif expected is None or isinstance(expected, int | str | np.dtype | slice | set | frozenset):
        assert actual == expected, where


def _assert_close(actual, expected, where, pointwise):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype), where
    if np.array_equal(actual, expected):  # as most arguments are, and far quicker to tell
        return
    if expected.dtype.kind not in "fc":
        return np.testing.assert_array_equal(actual, expected, err_msg=where)
    tolerance = ULPS * np.finfo(expected.dtype).eps
    peak = 0 if pointwise else np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual, expected, tolerance, tolerance * peak, err_msg=where)


def agrees(function, *arguments, pointwise=False, **keywords):
    """Asserts the same result and the same changes to the arguments, and returns the kernel."""
    kernel = function if hasattr(function, "py_func") else sarjit.jit(function)
    reference = copy.deepcopy(arguments)
    with warnings.catch_warnings(action="ignore"):
        expected = kernel.py_func(*reference, **keywords)
    arguments = copy.deepcopy(arguments)
    assert_same(kernel(*arguments, **keywords), expected, pointwise=pointwise)
    assert_same(arguments, reference, "arguments")
    return kernel


def raises_alike(function, *arguments):
    """Asserts that the kernel raises what the plain function does, and returns the exception."""
    kernel = function if hasattr(function, "py_func") else sarjit.jit(function)
    with pytest.raises(Exception) as expected:
        kernel.py_func(*copy.deepcopy(arguments))
    public = next(c for c in expected.type.__mro__ if not c.__module__.startswith("numpy._"))
    with pytest.raises(public) as actual:
        kernel(*copy.deepcopy(arguments))
    return actual.value
