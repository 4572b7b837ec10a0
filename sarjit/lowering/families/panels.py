"""What the blocked forms of linear algebra share: padded lines, and indices that need no check."""

from typing import Any

import numpy as np

from sarjit.ast_frontend.control import trial
from sarjit.ast_frontend.scalars import node_of
from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    INT64,
    Int,
    Scalar,
    Walk,
    along,
    assume,
    bounds,
    cast,
    declare,
    generate,
    is_static,
    raw,
    replaced,
    same,
    stage,
)
from sarjit.lowering.stores import store_at

# Lines are padded to a multiple of this, since a store under a mask costs as much as ten others.
VECTOR = 8


@declare("sarjit.is_small", spelling="")
def is_small(size: Int, most: int) -> bool:
    """Whether to take the form for small matrices, as hardware does at any size."""
    return FOR_HARDWARE.get() or (is_static([size]) and size <= most)


@declare("sarjit.known_shape", spelling="")
def known_shape(a: Any) -> Any:
    """The shape of a matrix, or zeros if data decides it."""
    return a.shape if is_static(a.shape) else (0, 0)


@declare("sarjit.rolled", spelling="")
def rolled(count: Int) -> Int:
    """A bound that keeps a loop whole, so that it compiles once and threads may share it."""
    if isinstance(count, Scalar) or count <= 1 or FOR_HARDWARE.get():
        return count
    hidden = stage().graph.pure("arith.maxsi", [node_of(cast(count, INT64))] * 2, INT64)
    return assume(Scalar(hidden, weak=True), 0, count)


@raw("sarjit.unchecked")
def unchecked(function: Any, *arguments: Any) -> Any:
    """For a function that cannot fail. With no checks, it is left out if its result is not used."""
    with trial() as attempt:
        result = stage().dispatch(function, arguments, {})
    inner = [block for op in attempt.block.ops for each in op.walk() for block in each.regions]
    for block in attempt.block, *inner:
        block.ops = [op for op in block.ops if op.name != "sar.check"]
    attempt.keep()
    return result


def shared_out(size: Any, most: Any) -> Any:
    """A number of equal parts, 1 or even so that threads finish together, and their size."""
    count = 1 if size <= most // 2 else -(-size // (2 * most)) * 2
    return count, -(-size // count)


@declare("sarjit.whole_vectors", spelling="")
def whole_vectors(count: Int) -> Int:
    return count if same(count, 1) else (count + VECTOR - 1) // VECTOR * VECTOR


def uncrowded(count: Any) -> Any:
    """An odd number of vectors, so that rows of this length fall in different sets of a cache."""
    return (whole_vectors(count) // VECTOR | 1) * VECTOR


def padded(rows: Any, dtype: Any) -> Any:
    width = rows.shape[1]
    return np.pad(rows.astype(dtype, "C"), ((0, 0), (0, whole_vectors(width) - width)))


@declare("sarjit.run", spelling="")
def run(a: Any, axis: int, start: Int, count: Int) -> Any:
    """A slice that is known to be in range, so that its length stays what was asked for."""
    walks = [along(each, start if each == axis else 0) for each in range(a.ndim)]
    return a.view(replaced(a.shape, axis, assume(count, 0, bounds(a.shape[axis])[1])), walks)


def block(a: Any, top: Any, height: Any, left: Any, width: Any) -> Any:
    return run(run(a, 0, top, height), 1, left, width)


def swap_rows(rows: Any, p: Any, q: Any) -> None:
    for j in range(rows.shape[1]):
        rows[p, j], rows[q, j] = rows[q, j], rows[p, j]


@declare("sarjit.in_bands", spelling="")
def in_bands(a: Any, count: Int, height: int) -> Any:
    """A view of the rows as `count` bands."""
    walks = [Walk(0, ((0, height), (1, 1))), *(along(k + 1) for k in range(1, a.ndim))]
    return a.view((count, height, *a.shape[1:]), walks)


@declare("sarjit.picked_rows", spelling="")
def picked(rows: Any, order: Any) -> Any:
    """`rows[order]`, for an `order` that is in range."""
    shape = order.size, *rows.shape[1:]
    return generate(shape, rows.dtype, lambda i: rows.load((order.load(i[:1]), *i[1:])))


@declare("sarjit.put_rows", spelling="")
def put_rows(rows: Any, order: Any, new: Any) -> None:
    """`rows[order] = new`, for an `order` that is in range and has no repeats."""
    store_at(rows, new.shape, lambda i: (new.load(i), (order.load(i[:1]), *i[1:])), unique=True)
