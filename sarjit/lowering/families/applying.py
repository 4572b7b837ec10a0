"""Functions that apply a user's function, or gather what a loop makes. Each is a plain loop."""

from typing import Any

import numpy as np

from sarjit.lowering.api import declare


@declare("numpy.apply_along_axis", composed=True)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(arr, axis, -1)
    outer = lines.shape[:-1]
    results = np.array([func1d(lines[index], *args, **kwargs) for index in np.ndindex(outer)])
    results = results.reshape(outer + results.shape[1:])
    inner = range(len(outer), results.ndim)
    return np.moveaxis(results, inner, [axis % lines.ndim + k for k in range(len(inner))])


@declare("numpy.vectorize", composed=True, spelling="")
def vectorize(pyfunc: Any, otypes: Any = None) -> Any:
    def vectorized(*arguments: Any) -> Any:
        arrays = np.broadcast_arrays(*arguments)
        shape = arrays[0].shape
        results = [
            pyfunc(*[array[index].item() for array in arrays]) for index in np.ndindex(shape)
        ]
        return np.array(results, None if otypes is None else otypes[0]).reshape(shape)

    return vectorized


@declare("numpy.fromfunction", composed=True)
def fromfunction(function: Any, shape: Any, *, dtype: Any = float) -> Any:
    return function(*np.meshgrid(*[np.arange(n, dtype=dtype) for n in shape], indexing="ij"))


@declare("numpy.fromiter", composed=True)
def fromiter(iter: Any, dtype: Any, count: Any = -1) -> Any:
    values = np.array(list(iter), dtype)
    if count > len(values):
        raise ValueError("iterator too short")
    return values if count < 0 else values[:count]


@declare("numpy.piecewise", composed=True)
def piecewise(x: Any, condlist: Any, funclist: Any) -> Any:
    is_single = np.ndim(x) > 0 and np.ndim(condlist[0]) == 0
    conditions = [np.asarray(condlist)] if is_single else list(condlist)
    if len(funclist) == len(conditions) + 1:
        conditions.append(~np.any(conditions, axis=0))
    result = np.zeros_like(x)
    for condition, piece in zip(conditions, funclist, strict=True):
        result[condition] = piece(x[condition]) if callable(piece) else piece
    return result
