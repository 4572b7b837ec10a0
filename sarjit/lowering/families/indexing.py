"""Reading and storing by index: slices, integer arrays and boolean masks."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend.control import loop
from sarjit.ast_frontend.scalars import MAX_COUNT, UINT64, full_range, node_of
from sarjit.ast_frontend.setup import compose
from sarjit.ast_frontend.shapes import ravel, unravel
from sarjit.lowering.api import (
    BOOL,
    INT64,
    Array,
    CompileError,
    Index,
    Int,
    Number,
    Scalar,
    Shape,
    Walk,
    along,
    as_array,
    assume,
    at,
    axis_of,
    bounds,
    branch,
    broadcast,
    broadcast_to,
    call,
    cast,
    check,
    clamp,
    declare,
    dtype_of,
    elementwise,
    fix_if_short,
    flat_or_axis,
    generate,
    greatest,
    integer,
    is_number,
    is_static,
    operand,
    replaced,
    same,
    scalarised,
    select,
    shape_of,
    size,
    stage,
    storage_order,
    weaken,
)
from sarjit.lowering.arithmetic import terms, terms_of_sum
from sarjit.lowering.families.positions import (
    count_true,
    flatnonzero,
    for_each_piece,
    has_pieces,
    picking,
)
from sarjit.lowering.masks import Twin, note_twin, twin_of
from sarjit.lowering.stores import as_item, assign, delivered, store, store_at, stored_value

_NOT_AN_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
    "boolean arrays are valid indices"
)


def _fix_short_window(i: Int) -> None:
    """In `x[j + b]` or `x[j * k + b]` for `b` in `range(k)`, a small `k` is a window's shape."""
    moving = [node for node in terms(i) if node and not node.host]
    if len(moving) > 1:
        innermost = max(moving, key=lambda node: (node.op is None, node.birth))
        if stop := stage().range_stops.get(innermost):
            fix_if_short(stop)


def checked_index(i: Number, n: Int, axis: int) -> Int:
    """An index from 0 to below `n`, from one that may count from the end."""
    i = weaken(cast(i, INT64)) if isinstance(i, Scalar) else int(i)
    _fix_short_window(i)
    may_wrap = bounds(i)[0] < 0
    ok = (i >= -n) & (i < n) if may_wrap else i < n
    if bounds(n)[1] <= 0:
        # An element's region is never run if there turn out to be no indices.
        ok = Scalar(node_of(False)) if stage().in_element else False
    check(ok, IndexError, f"index {{0}} is out of bounds for axis {axis} with size {{1}}", i, n)
    return assume(select(ok, select(i < 0, i + n, i) if may_wrap else i, 0), 0, bounds(n)[1] - 1)


def _clipped(end: Any) -> Int:
    """An end or the step of a slice, which may be beyond what an index can be."""
    if is_number(end) and dtype_of(end) == UINT64:
        end = call("numpy.minimum", end, full_range(INT64)[1])
    return integer(end)


def sliced(key: slice, n: Int) -> tuple[Int, Int, Int]:
    """The first index, the step and the count of a slice."""
    start, stop = (None if end is None else _clipped(end) for end in (key.start, key.stop))
    step = 1 if key.step is None else size(_clipped(key.step))
    check(step != 0, ValueError, "slice step cannot be zero")
    if same(n, 0):
        return 0, 1, 0
    host = compose("len(range({})[{}])", [n, slice(start, stop, step)])
    # A window of fixed length moves without recompiling. Any other set-up end decides the shape.
    moves = isinstance(start, Scalar) and isinstance(stop, Scalar) and is_static([stop - start])
    if not moves:
        start, stop = (size(e) if isinstance(e, Scalar) and e.host else e for e in (start, stop))
    if is_static([start, stop, step, n]):
        places = range(n)[start:stop:step]
        return places.start, places.step if len(places) > 1 else 1, len(places)
    forward, step = step > 0, clamp(step, -MAX_COUNT, MAX_COUNT)
    low, high = select(forward, 0, -1), select(forward, n, n - 1)

    def place(end: Int, default: Int) -> Int:
        return default if end is None else clamp(select(end < 0, end + n, end), low, high)

    first, last = place(start, select(forward, low, high)), place(stop, select(forward, high, low))
    if host and moves:
        return first, step, stage().host.specialise(host)
    distance = select(forward, last - first, first - last)
    count = greatest((distance + (abs(step) - 1)) // abs(step), 0)
    if start is None and stop is None and is_static([step]) and abs(step) == 1:
        count = n
    elif same(step, 1):
        count = _shared_count(start, stop, n, count)
    return first, step, assume(size(count), 0, bounds(n)[1]) if not same(count, n) else n


def _shared_count(start: Int | None, stop: Int | None, n: Int, count: Int) -> Int:
    """One value for slices that are equally long, as `x[k:]` and `x[:-k]` are.

    Their elements then pair up without the chance that one of them is stretched.
    """
    first, from_end = (0 if end is None else end for end in (start, stop))
    are_trims = bounds(first)[0] >= 0 and (stop is None or bounds(stop)[1] < 0)
    # Sums with equal terms can still be 2⁶⁴ apart.
    if not are_trims or bounds(first)[1] - bounds(from_end)[0] > 2**63:
        return count
    length = terms_of_sum([(n, 1), (from_end, 1), (first, -1)])
    return stage().graph.once(("count", frozenset(length.items())), lambda: count)


def _entry(item: Any) -> Any:
    if item is None or item is ... or isinstance(item, slice):
        return item
    if not (is_number(item) or isinstance(item, Array | list | tuple | range)):
        raise IndexError(_NOT_AN_INDEX)
    entry = call("numpy.zeros", 0, int) if isinstance(item, list) and not item else operand(item)
    kind = dtype_of(entry).kind
    if kind not in "biuO":
        raise IndexError(_NOT_AN_INDEX)
    if kind == "b" and (is_number(entry) or not entry.ndim):
        raise CompileError("a single boolean cannot be an index in a kernel", "Use an if.")
    return scalarised(entry) if isinstance(entry, Array) else entry


def _broadcast_indices(*arrays: Array) -> tuple[Shape, list[Array]]:
    try:
        return broadcast(*arrays)
    except ValueError as error:
        raise IndexError(f"shape mismatch between index arrays: {error}") from None


def _axes_taken(entry: Any) -> int:
    if isinstance(entry, Array) and entry.dtype == BOOL:
        return entry.ndim
    return int(entry is not None and entry is not ...)


@dataclasses.dataclass
class Selection:
    """The view that the basic indices give, and the index arrays for some of its axes."""

    view: Array
    arrays: list[tuple[int, Array]]  # by the first axis of the view that each applies to
    position: int  # where the axes of the index arrays go in the result
    is_element: bool

    @staticmethod
    def of(array: Array, key: Any) -> "Selection":
        entries = [_entry(item) for item in (key if isinstance(key, tuple) else [key])]
        ellipses = [k for k, entry in enumerate(entries) if entry is ...]
        spare = array.ndim - sum(map(_axes_taken, entries))
        if spare < 0:
            raise IndexError(f"too many indices for array: array is {array.ndim}-dimensional")
        if len(ellipses) > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        advanced = [k for k, e in enumerate(entries) if isinstance(e, Array) or is_number(e)]
        shape: list[Int] = []
        walks: list[Walk] = []
        arrays, position = [], 0
        for k, entry in enumerate(entries if ellipses else [*entries, ...]):
            if advanced and k == advanced[0] and advanced[-1] - k + 1 == len(advanced):
                position = len(shape)
            if isinstance(entry, Array):
                arrays.append((len(shape), entry))
            if entry is None:
                shape.append(1)
            elif is_number(entry):
                entry = integer(entry) if dtype_of(entry) == np.uint64 else entry
                walks.append(Walk(checked_index(entry, array.shape[len(walks)], len(walks))))
            else:
                for _ in range(spare if entry is ... else _axes_taken(entry)):
                    whole = entry if isinstance(entry, slice) else slice(None)
                    start, step, count = sliced(whole, array.shape[len(walks)])
                    walks.append(along(len(shape), start, step))
                    shape.append(count)
        return Selection(array.view(shape, walks), arrays, position, not shape and not ellipses)

    def check_mask(self, first: int, mask: Array) -> None:
        for axis, count in enumerate(mask.shape, first):
            message = "boolean index did not match indexed array: the sizes are {0} and {1}"
            check(count == self.view.shape[axis], IndexError, message, self.view.shape[axis], count)

    def gather(self) -> tuple[Shape, Callable[[Index], Index]]:
        """The shape that is selected, and the index in the view of each of its elements."""
        indices: dict[int, Array] = {}
        for first, entry in self.arrays:
            if entry.dtype == BOOL:
                self.check_mask(first, entry)
            indices.update(enumerate(picking(entry) if entry.dtype == BOOL else [entry], first))
        common, stretched = _broadcast_indices(*indices.values())
        others = [axis for axis in range(self.view.ndim) if axis not in indices]
        kept = [self.view.shape[axis] for axis in others]
        start, end = self.position, self.position + len(common)
        for axis in indices:
            if isinstance(self.view.shape[axis], Scalar):
                has_room = (self.view.shape[axis] > 0) | (stretched[0].size == 0)
                check(has_room, IndexError, "cannot index an empty axis")
        # Where nothing is selected, no element would check its indices.
        if any(bounds(n)[0] == 0 for n in kept):
            for axis, entry in zip(indices, stretched, strict=True):
                checked = functools.partial(checked_index, n=self.view.shape[axis], axis=axis)
                elementwise(checked, INT64, entry)

        def place(index: Index) -> Index:
            found = dict(zip(others, (*index[:start], *index[end:]), strict=True))
            for axis, entry in zip(indices, stretched, strict=True):
                found[axis] = checked_index(
                    entry.load(index[start:end]), self.view.shape[axis], axis
                )
            return tuple(found[axis] for axis in range(self.view.ndim))

        return (*kept[:start], *common, *kept[start:]), place

    def goes_by_pieces(self, mask: Array) -> bool:
        is_alone = len(self.arrays) == 1 and is_static(self.view.shape)
        return is_alone and has_pieces(mask) and mask.shape == self.view.shape

    def read(self) -> Any:
        if not self.arrays:
            return self.view.load(()) if self.is_element else self.view
        mask = self.arrays[0][1]
        is_whole_mask = mask.dtype == BOOL and mask.ndim == self.view.ndim
        if is_whole_mask and self.goes_by_pieces(mask):
            picked = _read_pieces(self.view, mask)
        else:
            shape, place = self.gather()
            picked = generate(shape, self.view.dtype, lambda index: self.view.load(place(index)))
        if is_whole_mask:
            note_twin(picked, Twin(mask.copy(), self.view.copy()))
        return picked

    def write(self, value: Any) -> None:
        view = self.view
        if not self.arrays:
            return assign(view, as_item(value, view.dtype))
        (first, mask), *others = self.arrays
        is_one_mask = mask.dtype == BOOL and not others
        twin = twin_of(value) if is_one_mask and mask.ndim == view.ndim else None
        if (is_one_mask and is_number(value)) or (twin and twin.has_mask(mask.copy())):
            self.check_mask(first, mask)
            new = stored_value(twin.whole if twin else value, view, view.shape)

            def element(index: Index) -> Number:
                chosen = mask.load(index[first : first + mask.ndim])
                return select(chosen, cast(at(new, index), view.dtype), view.load(index))

            return store(view, element)
        if is_one_mask and self.goes_by_pieces(mask):
            return _write_pieces(view, mask, value)
        shape, place = self.gather()
        value = stored_value(value, view, shape)
        store_at(view, shape, lambda index: (at(value, index), place(index)), unique=is_one_mask)


def _read_pieces(a: Array, mask: Array) -> Array:
    picked = generate((count_true(mask),), a.dtype, lambda _: 0, unset=True)

    def move(start: Int, count: Int, place: Callable[[Int], Index]) -> None:
        store_at(picked, (count,), lambda i: (a.load(place(i[0])), (start + i[0],)), unique=True)

    for_each_piece(a, mask, move)
    return picked


def _write_pieces(a: Array, mask: Array, value: Any) -> None:
    # The copy keeps what one run stores from being read by the next.
    new = as_array(stored_value(value, a, (count_true(mask),))).copy()

    def move(start: Int, count: Int, place: Callable[[Int], Index]) -> None:
        store_at(a, (count,), lambda i: (new.load((start + i[0],)), place(i[0])), unique=True)

    for_each_piece(a, mask, move)


def _in_mode(indices: Any, n: Int, mode: str) -> Any:
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    indices = call("numpy.astype", operand(indices), INT64, casting="same_kind", copy=False)
    if mode == "clip":
        return call("numpy.clip", indices, 0, n - 1)
    if mode == "raise":
        return indices
    # Vectors cannot divide, and most indices need no wrapping.
    return elementwise(
        lambda i: branch((i >= 0) & (i < n), lambda: i, lambda: i % n), INT64, indices
    )


@declare("numpy.take")
def take(a: Any, indices: Any, axis: Any = None, out: Any = None, mode: str = "raise") -> Any:
    a, axis = flat_or_axis(a, axis)
    if any(same(n, 0) for n in a.shape[:axis]):
        # NumPy looks at the indices once for each element of the axes before theirs.
        shape = (*a.shape[:axis], *as_array(indices).shape, *a.shape[axis + 1 :])
        return delivered(generate(shape, a.dtype, lambda _: 0), out)
    taken = a[(*[slice(None)] * axis, _in_mode(indices, a.shape[axis], mode))]
    return delivered(
        taken.copy() if isinstance(taken, Array) and taken.base is a.base else taken, out
    )


@declare("numpy.put", spelling="")
def put(a: Array, ind: Any, v: Any, mode: str = "raise") -> None:
    places, values = call("numpy.ravel", _in_mode(ind, a.size, mode)), call("numpy.ravel", v)
    call("attribute.flat", a)[places] = values[call("numpy.arange", places.size) % values.size]


def _along_axis(a: Array, indices: Array, axis: int) -> tuple[Shape, Callable[[Index], Index]]:
    if indices.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if indices.ndim != a.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    outline = a.view(replaced(a.shape, axis, 1), [*map(along, range(a.ndim))])
    shape, (_, indices) = _broadcast_indices(outline, indices)

    def place(index: Index) -> Index:
        others = [
            i if same(n, m) else i * (n != 1) for i, n, m in zip(index, a.shape, shape, strict=True)
        ]
        return replaced(others, axis, checked_index(indices.load(index), a.shape[axis], axis))

    return shape, place


@declare("numpy.take_along_axis")
def take_along_axis(arr: Any, indices: Any, axis: Any = -1) -> Array:
    a, axis = flat_or_axis(arr, axis)
    shape, place = _along_axis(a, as_array(indices), axis)
    # Following the layout of `a` keeps the lines of a transposed array as lines of its base.
    return generate(shape, a.dtype, lambda index: a.load(place(index)), storage_order(a))


@declare("numpy.put_along_axis", spelling="")
def put_along_axis(arr: Array, indices: Any, values: Any, axis: Any) -> None:
    a = call("attribute.flat", arr) if axis is None else arr
    shape, place = _along_axis(a, as_array(indices), axis_of(axis or 0, a.ndim))
    values = stored_value(values, a, shape)
    store_at(a, shape, lambda index: (at(values, index), place(index)), unique=False)


@declare("numpy.compress")
def compress(condition: Any, a: Any, axis: Any = None) -> Any:
    return take(a, flatnonzero(condition), axis)


declare("numpy.ndarray.compress")(lambda a, condition, axis=None: compress(condition, a, axis))


@declare("numpy.extract")
def extract(condition: Any, arr: Any) -> Any:
    return take(arr, flatnonzero(condition))


def _unbuffered(name: str, a: Array, indices: Any, b: Any, /) -> None:
    """`np.add.at` and its kin, in which a repeated index counts each time."""
    selection = Selection.of(a, indices)
    view = selection.view
    shape, place = selection.gather() if selection.arrays else (view.shape, lambda index: index)
    b = b if is_number(b) else broadcast_to(as_array(b), shape)

    def update(flat: Int) -> None:
        index = unravel(flat, shape)
        where = place(index)
        value = call(f"numpy.{name}", view.load(where), at(b, index))
        store_at(view, (), lambda _: (value, where), unique=True)

    loop(math.prod(shape), update)


for _name in ("add", "subtract", "multiply", "maximum", "minimum", "fmax", "fmin"):
    declare(f"numpy.{_name}.at", spelling="")(functools.partial(_unbuffered, _name))


@declare("numpy.unravel_index")
def unravel_index(indices: Any, shape: Any) -> Any:
    shape = shape_of(shape)
    total = math.prod(shape)

    def coordinate(axis: int, flat: Number) -> Number:
        ok = (flat >= 0) & (flat < total)
        check(ok, ValueError, "index {0} is out of bounds for array with size {1}", flat, total)
        return unravel(select(ok, cast(flat, INT64), 0), shape)[axis]

    return tuple(
        elementwise(functools.partial(coordinate, k), INT64, indices) for k in range(len(shape))
    )


@declare("numpy.ravel_multi_index")
def ravel_multi_index(multi_index: Any, dims: Any) -> Any:
    shape = shape_of(dims)

    def flat(*index: Number) -> Number:
        for i, n in zip(index, shape, strict=True):
            check((i >= 0) & (i < n), ValueError, "invalid entry in coordinates array")
        return ravel(tuple(cast(i, INT64) for i in index), shape)

    return elementwise(flat, INT64, *(multi_index[k] for k in range(len(shape))))
