"""Rearranging elements into a fresh array: shifts, padding, repeats and triangles."""

import functools
from typing import Any

import numpy as np

from sarjit.ast_frontend.protocols import items
from sarjit.lowering.api import (
    Array,
    CompileError,
    Index,
    Int,
    Number,
    as_array,
    assume,
    attainable,
    axis_of,
    bounds,
    branch,
    call,
    cast,
    check,
    clamp,
    declare,
    dtype_of,
    generate,
    is_number,
    replaced,
    require_option,
    same,
    select,
    storage_order,
    valid_shape,
    weaken,
)
from sarjit.lowering.families.panels import run
from sarjit.lowering.stores import as_item, convert

# An element is repeated this much at once. Shorter runs then need no loop, but store in vain.
CHUNK_BYTES = 64
# The default of an option of `np.pad`, since None is a value that NumPy stores as NaN.
_NOT_GIVEN = object()


def as_list(value: Any) -> list[Any]:
    """One item or several, as a list."""
    is_single = is_number(value) or (isinstance(value, Array) and not value.ndim)
    return [value] if is_single else items(tuple(value) if isinstance(value, list) else value)


@declare("sarjit.cut", spelling="")
def cut(a: Array, axis: Any, start: Any, stop: Any) -> Any:
    """`a[start:stop]`, on any axis."""
    return a[(*[slice(None)] * axis_of(axis, a.ndim), slice(start, stop))]


@declare("numpy.roll")
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = as_array(a)
    if axis is None:
        return call("numpy.reshape", roll(call("numpy.ravel", a), shift, 0), a.shape)
    shifts, axes = as_list(shift), as_list(axis)
    count = max(len(shifts), len(axes))
    totals: list[Int] = [0] * a.ndim
    axes, shifts = (each * count if len(each) == 1 else each for each in (axes, shifts))
    for each, amount in zip(axes, shifts, strict=True):
        totals[axis_of(each, a.ndim)] += call("builtins.int", amount)
    periods = [select(n == 0, 1, n) for n in a.shape]
    offsets = [-(total % n) % n for total, n in zip(totals, periods, strict=True)]

    def source(i: Int, offset: Int, n: Int) -> Int:
        moved = i + offset
        if same(offset, 0):
            return i
        return assume(select(moved < n, moved, moved - n), 0, bounds(n)[1])

    return generate(
        a.shape,
        a.dtype,
        lambda i: a.load(tuple(map(source, i, offsets, a.shape))),
        storage_order(a),
    )


def _pairs(value: Any, ndim: int) -> list[list[Any]]:
    """A (before, after) for each axis, from any of the forms that `np.pad` takes."""
    rows = [as_list(row) for row in as_list(value)]
    if all(map(is_number, as_list(value))):
        rows = [[row[0] for row in rows]]
    if len(rows) not in (1, ndim) or any(len(row) not in (1, 2) for row in rows):
        raise ValueError(f"the padding must be one or {ndim} pairs")
    return [[row[0], row[-1]] for row in (rows * ndim)[:ndim]]


def folded(mode: str, i: Int, n: Int) -> Int:
    """The sample that a position outside an axis repeats."""
    if mode == "edge":
        return clamp(i, 0, n - 1)
    if mode == "wrap":
        return i % n
    last = 2 * n - 1 if mode == "symmetric" else 2 * n - 2
    phase = i % select(last == 0, 1, last + (mode == "symmetric"))
    return select(phase < n, phase, last - phase)


@declare("numpy.trim_zeros", composed=True, set_up_first=True)
def trim_zeros(filt: Any, trim: Any = "fb") -> Any:
    """Of a vector, or a list of constants."""
    line, ends = np.asarray(filt), require_option("trim", trim.lower(), "fb", "bf", "f", "b")
    require_option("np.ndim(filt)", line.ndim, 1)
    start, stop = 0, len(line)
    while start < stop and "f" in ends and line[start] == 0:
        start += 1
    while start < stop and "b" in ends and line[stop - 1] == 0:
        stop -= 1
    return filt[start:stop]


def _option_of(owner: str, name: str, value: Any, mode: str) -> Any:
    if value is not _NOT_GIVEN and mode != owner:
        raise ValueError(f"unsupported keyword arguments for mode {mode!r}: {{{name!r}}}")
    if value is None:
        raise CompileError(f"{name}=None is not supported", "Give a number, such as np.nan.")
    return 0 if value is _NOT_GIVEN else value


def _fill_values(given: Any, a: Array) -> list[list[Number]]:
    """NumPy stores one value or one pair as its own numbers, and any more as Python's."""
    pairs, rows = _pairs(given, a.ndim), as_list(given)
    common = np.result_type(bool, *(dtype_of(value) for pair in pairs for value in pair))
    keeps_type = len(rows) == 1 or all(map(is_number, rows)) or common == a.dtype

    def stored(value: Number) -> Number:
        return convert(as_item(value, a.dtype) if keeps_type else weaken(value), a.dtype)

    return [[stored(cast(value, common)) for value in pair] for pair in pairs]


@declare("numpy.pad")
def pad(
    array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = _NOT_GIVEN,
    end_values: Any = _NOT_GIVEN,
) -> Array:  # fmt: skip
    a = as_array(array)
    computed = "linear_ramp", "maximum", "mean", "median", "minimum"
    copied = "constant", "empty", "edge", "wrap", "reflect", "symmetric"
    require_option("mode", mode, *copied, *computed)
    fills = _option_of("constant", "constant_values", constant_values, mode)
    end_values = _option_of("linear_ramp", "end_values", end_values, mode)
    widths = [(*valid_shape(pair[0]), *valid_shape(pair[1])) for pair in _pairs(pad_width, a.ndim)]
    if mode in computed:
        a = a.copy()
        for axis, (pair, ends) in enumerate(zip(widths, _pairs(end_values, a.ndim), strict=True)):
            if not (same(pair[0], 0) and same(pair[1], 0)):
                a = call("sarjit.computed_padding", a, axis, pair, mode, tuple(ends))
        return a
    shape = [before + n + after for (before, after), n in zip(widths, a.shape, strict=True)]
    padded = [axis for axis in range(a.ndim) if not same(shape[axis], a.shape[axis])]
    values = _fill_values(fills, a)
    repeats = mode not in ("constant", "empty")
    for axis in padded if repeats else ():
        check(a.shape[axis] > 0, ValueError, f"can't extend empty axis {axis} in the mode {mode!r}")

    def element(index: Index) -> Number:
        inner = [i - before for i, (before, _) in zip(index, widths, strict=True)]

        def border() -> Number:
            if repeats:
                places = enumerate(zip(inner, a.shape, strict=True))
                return a.load([folded(mode, i, n) if k in padded else i for k, (i, n) in places])
            value = values[0][0] if values else 0
            for axis in padded:
                value = select(inner[axis] >= a.shape[axis], values[axis][1], value)
                value = select(inner[axis] < 0, values[axis][0], value)
            return value

        inside = True
        for axis in padded:
            inside = inside & (inner[axis] >= 0) & (inner[axis] < a.shape[axis])
        return branch(inside, lambda: a.load(inner), border)

    return generate(shape, a.dtype, element, storage_order(a))


@declare("sarjit.computed_padding", composed=True, spelling="")
def _computed_padding(a: Any, axis: Any, widths: Any, mode: Any, ends: Any) -> Any:
    lines = np.moveaxis(a, axis, 0)
    if not len(lines):
        raise ValueError("can't extend an empty axis in this mode")
    if mode == "linear_ramp":
        before = np.linspace(ends[0], lines[0], widths[0], endpoint=False, dtype=a.dtype)
        after = np.linspace(ends[1], lines[-1], widths[1], endpoint=False, dtype=a.dtype)[::-1]
    else:
        statistic = getattr(np, {"maximum": "max", "minimum": "min"}.get(mode, mode))
        level = statistic(lines, 0, keepdims=True)
        level = (np.round(level) if a.dtype.kind in "iu" else level).astype(a.dtype)
        before, after = [np.repeat(level, width, 0) for width in widths]
    return np.concatenate([np.moveaxis(each, 0, axis) for each in (before, lines, after)], axis)


@declare("numpy.tile")
def tile(A: Any, reps: Any) -> Array:
    counts = valid_shape(reps)
    a = call("numpy.array", A, copy=False, ndmin=len(counts))
    counts = (1,) * (a.ndim - len(counts)) + counts
    attainable((*a.shape, *counts))

    def element(index: Index) -> Number:
        places = zip(index, a.shape, counts, strict=True)
        return a.load([i if same(count, 1) else i % n for i, n, count in places])

    return generate([n * count for n, count in zip(a.shape, counts, strict=True)], a.dtype, element)


@declare("numpy.repeat")
def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    a = call("numpy.ravel", a) if axis is None else call("numpy.atleast_1d", a)
    axis = axis_of(axis or 0, a.ndim)
    if isinstance(repeats, Array) and not np.can_cast(repeats.dtype, np.int64):
        raise TypeError(f"counts of {repeats.dtype} cannot be cast safely to int64")
    if not is_number(repeats) and not same(as_array(repeats).size, 1):
        counts = call("numpy.broadcast_to", repeats, (a.shape[axis],))
        check(call("numpy.all", counts >= 0), ValueError, "repeats may not contain negative values")
        if a.ndim == 1:
            return call("sarjit.repeated_line", a, counts)
        positions = call("sarjit.repeated_line", call("numpy.arange", counts.size), counts)
        return call("numpy.take", a, positions, axis)
    (count,) = valid_shape(repeats)
    attainable((*a.shape, count))
    shape = replaced(a.shape, axis, a.shape[axis] * count)
    return generate(shape, a.dtype, lambda i: a.load(replaced(i, axis, i[axis] // count)))


@declare("sarjit.repeated_line", composed=True, spelling="")
def _repeated_line(line: Any, counts: Any) -> Any:
    result, start, chunk = np.empty(np.sum(counts), line.dtype), 0, CHUNK_BYTES // line.itemsize
    for k in range(len(counts)):
        end = start + int(counts[k])
        if end <= len(result) - chunk:
            # What passes the end of a run is overwritten by the next.
            run(result, 0, start, chunk)[...] = line[k]
            for place in range(start + chunk, end, chunk):
                run(result, 0, place, chunk)[...] = line[k]
        else:
            for place in range(start, end):
                result[place] = line[k]
        start = end
    return result


@declare("numpy.resize", composed=True)
def resize(a: Any, new_shape: Any) -> Any:
    result = np.zeros_like(a, shape=new_shape)
    if np.size(a):
        result[...] = np.ravel(a)[np.arange(result.size) % np.size(a)].reshape(new_shape)
    return result


def _triangle(lower: bool, m: Any, k: Any = 0) -> Any:
    m = as_array(m)
    shape = m.shape * 2 if m.ndim == 1 else m.shape[-2:]
    kept = generate(shape, bool, lambda i: i[1] - i[0] <= k if lower else i[1] - i[0] >= k)
    return call("numpy.where", kept, m, m.dtype.type(0))


declare("numpy.tril")(functools.partial(_triangle, True))
declare("numpy.triu")(functools.partial(_triangle, False))
