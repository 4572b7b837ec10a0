"""Arrays: a mutable base, whose current version is a tensor, seen through an index map."""

import contextlib
import dataclasses
import functools
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from sarjit.ast_frontend.bits import byte_swapped, joined, split
from sarjit.ast_frontend.errors import NotStatic
from sarjit.ast_frontend.graph import Block, DType, Node, Tensor
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.scalars import (
    INT64,
    MAX_COUNT,
    Int,
    Number,
    Scalar,
    Staged,
    assume,
    bounds,
    cast,
    is_imaginary,
    node_of,
    number,
    part,
    real_dtype,
    same,
    select,
    supported,
)
from sarjit.ast_frontend.shapes import (
    Index,
    Shape,
    Walk,
    along,
    is_static,
    nominal,
    order_of_strides,
    regroup,
    row_major,
    tensor_type,
)
from sarjit.ast_frontend.stage import call, stage
from sarjit.ast_frontend.state import Cell, now

Element = Callable[[Index], Number]


@dataclasses.dataclass(frozen=True)
class Stale:
    """The version of a base that may or may not have been stored to through another name."""

    conditions: tuple[HostValue, ...]  # set-up conditions that decide it

    def error(self) -> NotStatic:
        stage().pin(*self.conditions)
        return NotStatic(
            "whether a store changed this value depends on the path taken: a branch or a loop "
            "has bound a second name to it, or put it in a list, and one of the two has changed",
            "Use a .copy() there, or keep the data in one array and store into that.",
        )


class Base(Cell):
    """The memory of an array. Its value is the tensor that it holds now."""

    def __init__(self, version: Node, shape: Shape, strides: tuple[int, ...] | None = None) -> None:
        super().__init__(version)
        self.type: Tensor = version.type
        self.dtype = self.type.dtype
        self.shape = shape
        self.strides = row_major(shape) if strides is None else strides
        self.is_input = False
        self.is_swapped = False  # NumPy has its bytes the other way round, but a kernel never does
        self.has_repeats = False  # some input within it has elements that share a place
        # What a store outdates: bases that on some path are this memory, and lists that copied it.
        # One that nothing can read any more drops out, or a run of branches would collect them all.
        self.aliases = weakref.WeakKeyDictionary[Cell, tuple[HostValue, ...]]()
        # For those that are inputs, where it is known: whether this is the path taken.
        self.inputs: dict[Base, Number] = {}
        self.doubt: NotStatic | None = None
        # For an array made of a list: the dtype of the vector that NumPy makes of an empty one.
        self.dtype_if_empty: DType | None = None

    @property
    def version(self) -> Node:
        if isinstance(self.value, Stale):
            raise self.value.error()
        version: Node = self.value
        return version

    def load(self, place: Index) -> Number:
        return load(self.version, place)

    def update(self, version: Node) -> None:
        journal = stage().journal
        for alias, conditions in self.aliases.items():
            if not (isinstance(alias, Base) and alias.is_input):
                journal.set(alias, Stale(conditions))
            elif alias in self.inputs:
                stage().pin(*conditions)
                kept = functools.partial(getattr, alias, "version")
                journal.set(alias, either(self.inputs[alias], lambda: version, kept))
            else:
                raise Stale(conditions).error()
        journal.set(self, version)


def either(condition: Number, then: Callable[[], Node], otherwise: Callable[[], Node]) -> Node:
    """One of two tensors of the same type."""
    graph, blocks = stage().graph, []
    for side in (then, otherwise):
        with graph.inside() as block:
            graph.add("scf.yield", [tensor := side()])
        blocks.append(block)
    return graph.add("scf.if", [node_of(condition)], [tensor.type], blocks)[0]


@dataclasses.dataclass(frozen=True, eq=False)
class Reshaped:
    """An array's elements in row-major order, under a shape that no affine map can reach."""

    array: "Array"
    shape: Shape
    strides: tuple[int, ...]

    def inward(self, index: Index) -> Index:
        return regroup(index, self.shape, self.array.shape)

    def outward(self, index: Index) -> Index:
        return regroup(index, self.array.shape, self.shape)


@dataclasses.dataclass(frozen=True, eq=False)
class Retyped:
    """An array's bytes as another dtype. If the two differ in size, so do their last axes."""

    array: "Array"
    dtype: DType
    is_swapped: bool = False  # the highest byte comes first. Such a view is never stored to

    @functools.cached_property
    def shape(self) -> Shape:
        old, new, shape = self.array.dtype.itemsize, self.dtype.itemsize, self.array.shape
        if old == new:
            return shape
        return (*shape[:-1], shape[-1] * (old // new) if old > new else shape[-1] // (new // old))

    @property
    def strides(self) -> tuple[int, ...]:
        strides = tuple(stride // self.dtype.itemsize for stride in self.array.byte_strides)
        return strides if self.array.dtype.itemsize == self.dtype.itemsize else (*strides[:-1], 1)

    @property
    def has_exact_strides(self) -> bool:
        """False for the caller's arrays that are swapped, or whose strides split an element."""
        array, size = self.array, self.dtype.itemsize
        strides = array.byte_strides
        if array.dtype.itemsize != size:
            strides = (*strides[:-1], int(strides[-1] < 0))
        return (
            array.has_exact_strides
            and not self.is_swapped
            and not any(stride % size for stride in strides)
        )

    def load(self, place: Index) -> Number:
        value = reread(self.array.load, self.array.dtype, self.dtype, place)
        return byte_swapped(value) if self.is_swapped else value


def reread(element: Element, old: DType, new: DType, index: Index) -> Number:
    """The element at `index` when an array of `old`, given by `element`, is viewed as `new`."""
    if old.itemsize == new.itemsize:
        return joined([element(index)], new)
    *outer, i = index
    if old.itemsize < new.itemsize:
        count = new.itemsize // old.itemsize
        return joined([element((*outer, i * count + k)) for k in range(count)], new)
    count = old.itemsize // new.itemsize
    return one_of(split(element((*outer, i // count)), new), i % count)


def one_of(numbers: Sequence[Number], k: Int) -> Number:
    chosen = numbers[-1]
    for place, each in enumerate(numbers[:-1]):
        chosen = select(k == place, each, chosen)
    return chosen


Memory = Base | Retyped


@dataclasses.dataclass(eq=False)
class Array(Staged):
    source: Memory | Reshaped
    shape: Shape
    walks: tuple[Walk, ...]  # one for each axis of the source
    part: int | None = None  # 0 for the real parts of complex memory, 1 for the imaginary
    readonly: bool | str = False  # a string names a view that only NumPy could store to

    def __post_init__(self) -> None:
        self.birth = now()
        source = self.source
        self.memory: Memory = source.array.memory if isinstance(source, Reshaped) else source
        self.base: Base = source if isinstance(source, Base) else source.array.base
        stored = self.memory.dtype
        self.dtype: DType = stored if self.part is None else real_dtype(stored)
        # A set-up array has an expression on the host, for as long as the base holds this version.
        self.setup: tuple[HostValue, Node] | None = None
        # If this stands in for a list of numbers during a call, whether those are Python's own.
        self.lists_weak: bool | None = None

    @staticmethod
    def whole(source: Memory | Reshaped) -> "Array":
        part = source.array.part if isinstance(source, Reshaped) else None
        return Array(source, source.shape, tuple(map(along, range(len(source.shape)))), part)

    @staticmethod
    def of(tensor: Node, shape: Shape, order: Sequence[int] | None = None) -> "Array":
        """A fresh array of `shape`, whose axes `tensor` holds in `order`."""
        order = range(len(shape)) if order is None else order
        base = Base(tensor, tuple(shape[axis] for axis in order))
        return Array(base, shape, tuple(map(along, order)))

    @property
    def host(self) -> HostValue | None:
        return self.setup[0] if self.setup and self.setup[1] is self.base.value else None

    @property
    def doubt(self) -> NotStatic | None:  # type: ignore[override]
        return self.base.doubt

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Int:
        return math.prod(self.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements of its memory, as NumPy would have them. Nominal where sizes are dynamic."""
        strides = [0] * self.ndim
        for walk, stride in zip(self.walks, self.source.strides, strict=True):
            for axis, step in walk.steps:
                strides[axis] += nominal(step) * stride
        return tuple(strides)

    @property
    def byte_strides(self) -> tuple[int, ...]:
        return tuple(stride * self.memory.dtype.itemsize for stride in self.strides)

    @property
    def has_exact_strides(self) -> bool:
        steps = [step for walk in self.walks for _, step in walk.steps]
        inner = self.source.array if isinstance(self.source, Reshaped) else self.source
        is_exact = isinstance(inner, Base) or inner.has_exact_strides
        return is_exact and is_static([*steps, *self.source.shape[1:]])

    @property
    def permutation(self) -> tuple[int, ...] | None:
        """The view's axis for each axis of the base, if it is the whole base at most transposed."""
        return self._source_axes() if self.source is self.base else None

    def _source_axes(self) -> tuple[int, ...] | None:
        order = []
        for walk, size in zip(self.walks, self.source.shape, strict=True):
            if len(walk.steps) != 1 or not (same(walk.start, 0) and same(walk.steps[0][1], 1)):
                return None
            order.append(walk.steps[0][0])
            if not same(self.shape[order[-1]], size):
                return None
        is_whole = self.part is None and sorted(order) == list(range(self.ndim))
        return tuple(order) if is_whole else None

    def view(self, shape: Sequence[Int], walks: Sequence[Walk]) -> "Array":
        """A view of `shape`, given a walk along each axis of this array."""
        composed = tuple(walk.through(walks) for walk in self.walks)
        return dataclasses.replace(self, shape=tuple(shape), walks=composed)

    def transpose(self, axes: Sequence[int]) -> "Array":
        walks = [along(list(axes).index(axis)) for axis in range(self.ndim)]
        return self.view([self.shape[axis] for axis in axes], walks)

    def retyped(self, dtype: DType) -> "Array":
        # Each layer of views would multiply the work of reading an element.
        inner = self
        if isinstance(self.source, Retyped) and self._source_axes() == tuple(range(self.ndim)):
            inner = self.source.array
        view = inner if inner.dtype == dtype else Array.whole(Retyped(inner, dtype))
        return dataclasses.replace(view, readonly=self.readonly)

    def row(self, k: Int) -> Any:
        """The element or the view at position `k` of the first axis, which must be in range."""
        if self.ndim == 1:
            return self.load((k,))
        return self.view(self.shape[1:], [Walk(k), *map(along, range(self.ndim - 1))])

    def locate(self, index: Index) -> Index:
        """The place in its memory of the element at `index`."""
        place = tuple(walk.at(index) for walk in self.walks)
        if isinstance(self.source, Reshaped):
            return self.source.array.locate(self.source.inward(place))
        return place

    def load(self, index: Sequence[Int]) -> Number:
        """The element at `index`, which must be in range: it is neither wrapped nor checked."""
        value = self.memory.load(self.locate(tuple(index)))
        return value if self.part is None else part(value, self.part)

    def tensor(self, order: Sequence[int] | None = None) -> Node:
        """The elements as they are now, with the axes in `order`."""
        order = tuple(range(self.ndim) if order is None else order)
        source = self if self.permutation == order else self.copy(order=order)
        return source.base.version

    def copy(self, dtype: Any = None, order: Sequence[int] | None = None) -> "Array":
        """A fresh array, by default of the same dtype and with the same order of axes in memory."""
        order = storage_order(self) if order is None else order
        return generate(self.shape, self.dtype if dtype is None else dtype, self.load, order)

    def __getitem__(self, key: Any) -> Any:
        return call("operator.getitem", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        call("operator.setitem", self, key, value)

    def __matmul__(self, other: Any) -> Any:
        return call("operator.matmul", self, other)


def index_nodes(index: Sequence[Int]) -> list[Node]:
    return [node_of(cast(i, INT64)) for i in index]


def load(tensor: Node, index: Index) -> Number:
    if tensor.constant is not None:
        return tensor.constant
    if 0 in tensor.type.shape:
        return tensor.type.dtype.type(0)
    node = stage().graph.pure("sar.load", [tensor, *index_nodes(index)], tensor.type.dtype)
    node.bounds, node.imaginary = tensor.bounds, tensor.imaginary
    return number(node)


def dimension(tensor: Node, axis: int) -> Scalar:
    node = stage().graph.pure("sar.dim", [tensor], INT64, axis=axis)
    node.bounds = 0, MAX_COUNT
    return Scalar(node, weak=True)


def storage_order(*arrays: Array) -> tuple[int, ...]:
    """The axes from outermost to innermost, for arrays of one shape: NumPy's 'K' order."""
    return order_of_strides(arrays[0].shape, [array.strides for array in arrays])


@contextlib.contextmanager
def element_region(shape: Shape, order: Sequence[int]) -> Iterator[tuple[Block, Index]]:
    """The region of a map or scatter, whose arguments run over the axes of `shape` in `order`."""
    current = stage()
    if current.in_element:
        raise RuntimeError("an array was made while computing one element of another")
    current.in_element = True
    try:
        with current.graph.inside() as block:
            index = {axis: Scalar(block.argument(INT64), weak=True) for axis in order}
            for axis, i in index.items():
                assume(i, 0, min(max(bounds(shape[axis])[1] - 1, 0), MAX_COUNT))
            yield block, tuple(index[axis] for axis in range(len(shape)))
    finally:
        current.in_element = False


def generate(
    shape: Sequence[Int],
    dtype: Any,
    element: Element,
    order: Sequence[int] | None = None,
    *,
    unset: bool = False,
) -> Array:
    """A fresh array whose element at each index is `element(index)`, cast to `dtype`.

    `element` works on scalars, and loads from any array. `order` lays out the axes in memory.
    If the array is `unset`, any other elements would do as well.
    """
    shape, dtype = tuple(shape), supported(dtype)
    order = range(len(shape)) if order is None else order
    if math.prod(n for n in shape if not isinstance(n, Scalar)) * dtype.itemsize >= 1 << 63:
        raise ValueError("array is too big; `arr.size * arr.dtype.itemsize` is too large")
    graph = stage().graph
    with element_region(shape, order) as (block, index):
        empty = any(same(size, 0) for size in shape)
        value = cast(0 if empty else element(index), dtype)
        graph.add("sar.yield", [node_of(value)])
        limits = bounds(value) if np.issubdtype(dtype, np.integer) else None
    stored = [shape[axis] for axis in order]
    sizes = index_nodes([size for size in stored if isinstance(size, Scalar)])
    # Sharing equal maps is what lets `y[x > 0] = x[x > 0]` be seen to use one mask.
    type = tensor_type(dtype, stored)
    key = (type, unset, *sizes, block.contents({}))

    def new_map() -> Node:
        (tensor,) = graph.add("sar.map", sizes, [type], [block], **{"sar.unset": unset})
        if not unset:
            tensor.constant = node_of(value).constant
            tensor.bounds, tensor.imaginary = limits, is_imaginary(value)
        return tensor

    return Array.of(graph.once(key, new_map), shape, order)


def scatter(
    tensor: Node,
    shape: Shape,
    write: Callable[[Index], tuple[Number, Index]],
    *,
    unique: bool,
    order: Sequence[int] | None = None,
) -> Node:
    """A new version of `tensor`. At each index of `shape`, `write` gives a value and its place."""
    graph, dtype = stage().graph, tensor.type.dtype
    if any(same(size, 0) for size in shape):
        return tensor
    if not shape:
        value, place = write(())
        operands = [tensor, node_of(cast(value, dtype)), *index_nodes(place)]
        return graph.add("sar.store", operands, [tensor.type])[0]
    order = range(len(shape)) if order is None else order
    with element_region(shape, order) as (block, index):
        value, place = write(index)
        graph.add("sar.yield", [node_of(cast(value, dtype)), *index_nodes(place)])
    operands = [tensor, *index_nodes([shape[axis] for axis in order])]
    return graph.add("sar.scatter", operands, [tensor.type], [block], unique=unique)[0]
