"""Sums of products. Each is a map and a reduction, and the products are never stored."""

import functools
import math
import operator
import string
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from sarjit.lowering import FOR_HARDWARE
from sarjit.lowering.api import (
    BOOL,
    Array,
    CompileError,
    Index,
    Int,
    Number,
    along,
    as_array,
    axes_of,
    bounds,
    branch,
    broadcast_shapes,
    call,
    cast,
    check,
    constant,
    declare,
    generate,
    inexact,
    is_number,
    is_static,
    least,
    real_dtype,
    replaced,
    result_type,
    same,
    scalarised,
    shape_of,
    storage_order,
)
from sarjit.lowering.families.multiply_add import multiply_add
from sarjit.lowering.families.reductions import squared_magnitude
from sarjit.lowering.stores import delivered

Labels = Sequence[Hashable]
Term = tuple[Array, Labels]
Sizes = dict[Hashable, Int]

# Booleans are multiplied a word at a time, where each is used often enough to repay its packing.
# That is dearer where the terms of a sum are neighbours in memory.
WORD, WORD_BITS, FEWEST_USES, FEWEST_USES_ALONG = np.dtype(np.uint32), 32, 3, 16
# A few terms are tried first, since in dense data they settle every sum, and then more, for as long
# as success would save this factor.
FEWEST_TRIED, TRIED_GROWTH, LEAST_SAVING = 64, 8, 4
# Sums this short are written out, with a point in each lane, where a tile would be mostly empty.
SHORT_SUMS, MANY_POINTS, FEW_COORDINATES = {"f": 7, "c": 4}, 256, 10


def _contracted(terms: Sequence[Term], output: Labels, dtype: Any = None) -> Array:
    """The product of arrays with labelled axes, summed over the labels that are not in `output`."""
    dtype = result_type(*(array for array, _ in terms)) if dtype is None else np.dtype(dtype)
    sizes: Sizes = {}
    for array, labels in terms:
        for label, n in zip(labels, array.shape, strict=True):
            (sizes[label],) = broadcast_shapes((sizes.get(label, 1),), (n,))
    summed = [label for label in sizes if label not in output]
    if all(set(output) - set(labels) for _, labels in terms):
        # The sums over the last label are stored, and those of a matrix product may be many.
        summed.sort(key=lambda label: bounds(sizes[label])[1])
    if len(terms) == 2 and _is_short_sum(output, summed, sizes, dtype):
        return _written_out(terms, output, summed[0], sizes, dtype)

    def summed_over(counts: Sizes) -> Array:
        if dtype == BOOL and _is_worth_packing(terms, summed, sizes):
            return _by_words(terms, output, summed[0], counts)
        if dtype == BOOL and (few := _few_columns(terms, output, summed, sizes)):
            return _by_columns(*few, output, summed[0], counts, sizes)
        domain = {label: counts[label] for label in (*output, *summed)}
        products = _combined(terms, domain, sizes, dtype, operator.mul)
        return as_array(call("numpy.sum", products, tuple(range(len(output), len(domain))), dtype))

    def searched(tried: int) -> Array:
        if tried * LEAST_SAVING > sizes[summed[-1]]:
            return summed_over(sizes)
        early = summed_over(sizes | {summed[-1]: tried})
        later = functools.partial(searched, tried * TRIED_GROWTH)
        return as_array(branch(call("numpy.all", early), lambda: early, later))

    is_search = dtype == BOOL and output and summed and is_static(list(sizes.values()))
    return searched(FEWEST_TRIED) if is_search and not FOR_HARDWARE.get() else summed_over(sizes)


def _by_words(terms: Sequence[Term], output: Labels, label: Hashable, counts: Sizes) -> Array:
    words = [(_packed(flags, axes.index(label), counts[label]), axes) for flags, axes in terms]
    sizes = counts | {label: -(-counts[label] // WORD_BITS)}
    domain = {each: sizes[each] for each in (*output, label)}
    shared = _combined(words, domain, sizes, WORD, operator.and_)
    return as_array(call("numpy.max", shared, -1) != 0)


def _few_columns(
    terms: Sequence[Term], output: Labels, summed: Labels, sizes: Sizes
) -> tuple[Term, Term, Hashable] | None:
    """Two terms, and a short axis of the result that only the second has, if there is one."""
    if len(terms) != 2 or len(summed) != 1 or FOR_HARDWARE.get():
        return None
    for large, small in terms, terms[::-1]:
        uses = math.prod(bounds(n)[1] for k, n in sizes.items() if k not in small[1])
        for label in output if uses >= FEWEST_USES_ALONG else ():
            n = sizes[label]
            is_own = label not in large[1] and small[1].count(label) == 1
            if is_own and is_static([n]) and 1 < n < FEWEST_USES_ALONG:
                return large, small, label
    return None


def _by_columns(
    large: Term,
    small: Term,
    column: Hashable,
    output: Labels,
    label: Hashable,
    counts: Sizes,
    sizes: Sizes,
) -> Array:
    """Each column is a bit of a word, so that one pass along a row settles them all."""
    flags, labels = small
    axis, word = labels.index(column), np.min_scalar_type((1 << sizes[column]) - 1)
    shape = [least(n, counts[each]) for each, n in zip(labels, flags.shape, strict=True)]
    bits = generate(shape, word, lambda i: cast(flags.load(i), word) << cast(i[axis], word))
    words = as_array(call("numpy.sum", bits, axis, word)).copy(), replaced(labels, axis)
    place = output.index(column)
    domain = {each: counts[each] for each in (*replaced(output, place), label)}
    chosen = _combined([large, words], domain, sizes, word, lambda flag, bits: -flag & bits)
    found = as_array(call("numpy.bitwise_or.reduce", chosen, -1)).copy()
    return generate(
        [sizes[each] for each in output],
        BOOL,
        lambda i: found.load(replaced(i, place)) >> cast(i[place], word) & 1 != 0,
    )


def _factors(terms: Sequence[Term], place: Sizes, sizes: Sizes, dtype: Any) -> Iterator[Number]:
    for array, labels in terms:
        walked = zip(labels, array.shape, strict=True)
        index = [place[k] if same(n, sizes[k]) else place[k] * (n != 1) for k, n in walked]
        yield cast(array.load(index), dtype)


def _is_short_sum(output: Labels, summed: Labels, sizes: Sizes, dtype: Any) -> bool:
    """Whether this is like many points times a small matrix, which fills no tile."""
    if len(summed) != 1 or FOR_HARDWARE.get():
        return False
    *sides, longest = sorted(bounds(sizes[label])[1] for label in output) or [0]
    count = sizes[summed[0]]
    is_short = is_static([count]) and 0 < count <= SHORT_SUMS.get(dtype.kind, 0)
    return is_short and longest >= MANY_POINTS and max(sides, default=0) <= FEW_COORDINATES


def _written_out(
    terms: Sequence[Term], output: Labels, label: Hashable, sizes: Sizes, dtype: Any
) -> Array:
    def element(index: Index) -> Number:
        total, place = cast(0, dtype), dict(zip(output, index, strict=True))
        for k in range(sizes[label]):
            a, b = _factors(terms, place | {label: k}, sizes, dtype)
            total = multiply_add(a, b, total)
        return total

    return generate([sizes[each] for each in output], dtype, element)


def _combined(terms: Sequence[Term], domain: Sizes, sizes: Sizes, dtype: Any, times: Any) -> Array:
    def element(index: Index) -> Number:
        place = dict(zip(domain, index, strict=True))
        return functools.reduce(times, _factors(terms, place, sizes, dtype))

    return generate(list(domain.values()), dtype, element)


def _is_worth_packing(terms: Sequence[Term], summed: Labels, sizes: Sizes) -> bool:
    """Whether this is a product of matrices, in which each element has many uses."""
    if len(terms) != 2 or len(summed) != 1 or FOR_HARDWARE.get():
        return False
    count = sizes[summed[0]]
    for array, labels in terms:
        if labels.count(summed[0]) != 1 or not same(array.shape[labels.index(summed[0])], count):
            return False
        fewest = FEWEST_USES_ALONG if labels[storage_order(array)[-1]] == summed[0] else FEWEST_USES
        if math.prod(bounds(n)[1] for k, n in sizes.items() if k not in labels) < fewest:
            return False
    return is_static([count]) and count >= WORD_BITS // 2


def _packed(flags: Array, axis: int, n: Int) -> Array:
    """The first `n`. Neighbours go to different words, so that lanes can read them together."""
    words = -(-n // WORD_BITS)

    def bit(index: Index) -> Number:
        k = least(index[axis] + index[-1] * words, n - 1)
        return cast(flags.load(replaced(index[:-1], axis, k)), WORD) << cast(index[-1], WORD)

    bits = generate((*replaced(flags.shape, axis, words), WORD_BITS), WORD, bit)
    return as_array(call("numpy.sum", bits, -1, WORD)).copy()


def _check_aligned(n: Int, m: Int) -> None:
    check(n == m, ValueError, "the summed axes are not aligned: their sizes are {0} and {1}", n, m)


@declare("numpy.tensordot")
def tensordot(a: Any, b: Any, axes: Any = 2) -> Array:
    a, b = as_array(a), as_array(b)
    if is_number(axes):
        axes = range(-constant(axes), 0), range(constant(axes))
    left, right = (axes_of(shape_of(each), x.ndim) for each, x in zip(axes, (a, b), strict=True))
    if len(left) != len(right):
        raise ValueError("shape-mismatch for sum")
    labels = list(range(a.ndim, a.ndim + b.ndim))
    for mine, theirs in zip(left, right, strict=True):
        _check_aligned(a.shape[mine], b.shape[theirs])
        labels[theirs] = mine
    output = [label for label in (*range(a.ndim), *labels) if label not in left]
    return _contracted([(a, range(a.ndim)), (b, labels)], output)


@declare("numpy.dot")
def dot(a: Any, b: Any, out: Any = None) -> Any:
    a, b = as_array(a), as_array(b)
    axes = (-1, max(b.ndim - 2, 0)) if a.ndim and b.ndim else 0
    return delivered(scalarised(tensordot(a, b, axes)), out)


@declare("numpy.inner")
def inner(a: Any, b: Any, /) -> Any:
    a, b = as_array(a), as_array(b)
    return scalarised(tensordot(a, b, (-1, -1) if a.ndim and b.ndim else 0))


@declare("numpy.vdot", composed=True)
def vdot(a: Any, b: Any, /) -> Any:
    return np.dot(np.ravel(a).conj(), np.ravel(b))


@declare("numpy.vecdot", composed=True)
def vecdot(x1: Any, x2: Any, /, *, axis: Any = -1) -> Any:
    rows, columns = np.moveaxis(x1, axis, -1).conj(), np.moveaxis(x2, axis, -1)
    return (rows[..., None, :] @ columns[..., None])[..., 0, 0][()]


@declare("numpy.matvec")
def matvec(x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, b = as_array(x1), as_array(x2)
    if a.ndim < 2 or not b.ndim:
        raise ValueError("an operand does not have enough dimensions")
    return delivered(matmul(a, b[..., None])[..., 0].copy(), out)


@declare("numpy.vecmat")
def vecmat(x1: Any, x2: Any, /, out: Any = None) -> Any:
    columns = call("numpy.matrix_transpose", x2)
    return matvec(columns, call("numpy.ndarray.conj", as_array(x1)), out)


@declare("numpy.outer", composed=True)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return np.multiply(np.ravel(a)[:, None], np.ravel(b), out=out)


@declare("numpy.matmul")
def matmul(x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, b = as_array(x1), as_array(x2)
    if not (a.ndim and b.ndim):
        raise ValueError("matmul: an operand does not have enough dimensions")
    _check_aligned(a.shape[-1], b.shape[max(b.ndim - 2, 0)])
    rows, columns = ["row"] * (a.ndim > 1), ["column"] * (b.ndim > 1)
    terms = [
        (a, [*range(-a.ndim, -2), *rows, "sum"]),
        (b, [*range(-b.ndim, -2), "sum", *columns]),
    ]
    output = [*range(-max(a.ndim, b.ndim), -2), *rows, *columns]
    return delivered(scalarised(_contracted(terms, output)), out)


def _labels(subscripts: str, ndim: int) -> list[Hashable]:
    """The axes of an ellipsis are numbered from its end, so that they broadcast."""
    before, dots, after = subscripts.partition("...")
    spare = ndim - len(before + after)
    if not set(before + after) <= set(string.ascii_letters) or spare < 0 or (spare and not dots):
        raise ValueError(f"the einsum subscripts {subscripts!r} do not fit {ndim} axes")
    return [*before, *range(-spare, 0), *after]


@declare("numpy.einsum")
def einsum(
    subscripts: Any, /, *operands: Any, out: Any = None, dtype: Any = None, optimize: Any = False
) -> Any:
    """Takes subscripts as a string. Operands are contracted in pairs, from the left."""
    if not isinstance(subscripts, str):
        raise CompileError("einsum with lists of axes is not supported", "Use a string.")
    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    if given.count(",") + 1 != len(operands):
        raise ValueError("einsum needs subscripts for each operand")
    arrays = [as_array(each) for each in operands]
    terms: list[Term] = [
        (a, _labels(s, a.ndim)) for a, s in zip(arrays, given.split(","), strict=True)
    ]
    seen = [label for _, labels in terms for label in labels]
    if not arrow:
        wanted = "..." + "".join(
            sorted(k for k in seen if isinstance(k, str) and seen.count(k) == 1)
        )
    spare = len({label for label in seen if isinstance(label, int)})
    output = _labels(wanted, len(wanted.replace("...", "")) + spare)
    if len(set(output)) < len(output) or not set(output) <= set(seen):
        raise ValueError("each output subscript of einsum must appear once, and in an input")
    for array, labels in terms:
        for label, n in zip(labels, array.shape, strict=True):
            _check_aligned(n, array.shape[labels.index(label)])
    common = result_type(*arrays) if dtype is None else np.dtype(dtype)
    if not all(np.can_cast(array.dtype, common) for array in arrays):
        raise TypeError(f"an operand of einsum cannot be safely cast to {common}")
    if len(terms) == 1 and set(output) == set(seen) and dtype is None and output:
        return delivered(_relabelled(*terms[0], output), out)
    while len(terms) > 2:
        needed = {*output, *(label for _, labels in terms[2:] for label in labels)}
        kept = [k for k in dict.fromkeys((*terms[0][1], *terms[1][1])) if k in needed]
        terms[:2] = [(_contracted(terms[:2], kept, common), kept)]
    return delivered(scalarised(_contracted(terms, output, common)), out)


def _relabelled(a: Array, labels: Labels, output: Labels) -> Array:
    """With nothing to sum, NumPy gives a view."""
    shape = [a.shape[labels.index(label)] for label in output]
    return a.view(shape, [along(output.index(label)) for label in labels])


@declare("numpy.kron", composed=True)
def kron(a: Any, b: Any) -> Any:
    ndim = max(np.ndim(a), np.ndim(b))
    a, b = np.array(a, copy=None, ndmin=ndim), np.array(b, copy=None, ndmin=ndim)
    if not ndim:
        return a * b
    spread = np.repeat(a, b.shape[-1], -1)
    tiled = np.tile(b, a.shape[-1])
    for axis in range(ndim - 1):
        spread, tiled = np.expand_dims(spread, 2 * axis + 1), np.expand_dims(tiled, 2 * axis)
    return (spread * tiled).reshape([n * m for n, m in zip(a.shape, b.shape, strict=True)])


@declare("numpy.cross", composed=True)
def cross(
    a: Any, b: Any, axisa: Any = -1, axisb: Any = -1, axisc: Any = -1, axis: Any = None
) -> Any:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(np.asarray(a), axisa, -1), np.moveaxis(np.asarray(b), axisb, -1)
    if a.shape[-1] not in (2, 3) or b.shape[-1] not in (2, 3):
        raise ValueError("incompatible dimensions for cross product (dimension must be 2 or 3)")
    if a.shape[-1] == b.shape[-1] == 2:
        return np.asarray(a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0])
    a, b = [np.pad(v, [(0, 0)] * (v.ndim - 1) + [(0, 3 - v.shape[-1])]) for v in (a, b)]
    product = np.roll(a, -1, -1) * np.roll(b, 1, -1) - np.roll(a, 1, -1) * np.roll(b, -1, -1)
    return np.moveaxis(product, -1, axisc)


def _vector_norm(x: Array, ord: Any, axes: Any, keepdims: Any) -> Any:
    if ord is None or ord == 2:
        return call("numpy.sqrt", call("numpy.sum", squared_magnitude(x), axes, keepdims=keepdims))
    if ord == math.inf:
        return call("numpy.max", abs(x), axes, keepdims=keepdims, initial=0)
    if ord == -math.inf:
        return call("numpy.min", abs(x), axes, keepdims=keepdims)
    terms = (x != 0).copy(real_dtype(x.dtype)) if ord == 0 else abs(x) ** float(ord)
    total = call("numpy.sum", terms, axes, keepdims=keepdims)
    return total if ord in (0, 1) else total ** (1 / float(ord))


def _matrix_norm(x: Array, ord: Any, axes: tuple[int, ...], keepdims: Any) -> Any:
    if ord in (2, -2, "nuc"):
        singular = call("numpy.linalg.svdvals", call("numpy.moveaxis", x, axes, (-2, -1)))
        size = _vector_norm(singular, 1 if ord == "nuc" else ord * math.inf, -1, False)
        return call("numpy.expand_dims", size, axes) if keepdims else size
    if ord not in (1, -1, math.inf, -math.inf):
        raise ValueError("Invalid norm order for matrices.")
    sums = call("numpy.sum", abs(x), axes[abs(ord) != 1], keepdims=True)
    return _vector_norm(sums, math.copysign(math.inf, ord), axes, keepdims)


@declare("numpy.linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, ord = as_array(x), constant(ord)
    x, axes = x.copy(inexact(x.dtype)), axes_of(axis, x.ndim)
    if (ord is None and (axis is None or len(axes) <= 2)) or (
        ord in ("fro", "f") and len(axes) == 2
    ):
        return _vector_norm(x, None, axes, keepdims)
    if len(axes) == 2:
        return _matrix_norm(x, ord, axes, keepdims)
    if len(axes) != 1 or isinstance(ord, str):
        raise ValueError(f"the norm {ord!r} is not defined for {len(axes)} axes")
    return _vector_norm(x, ord, axes, keepdims)


def _variables(m: Any, y: Any, rowvar: Any) -> Any:
    given = [np.array(each, ndmin=2) for each in (m, y) if each is not None]
    if given[0].ndim > 2 or given[-1].ndim > 2:
        raise ValueError("the observations have more than 2 dimensions")
    rows = [x if constant(rowvar) or (np.ndim(m) < 2 and x.shape[0] == 1) else x.T for x in given]
    return np.concatenate(rows, dtype=np.result_type(*rows, np.float64))


@declare("numpy.cov", composed=True)
def cov(m: Any, y: Any = None, rowvar: Any = True, bias: Any = False, ddof: Any = None) -> Any:
    x = _variables(m, y, rowvar)
    x = x - x.mean(axis=1, keepdims=True)
    lost = (0 if bias else 1) if ddof is None else ddof
    return np.squeeze(x @ x.T.conj() / np.float64(max(x.shape[1] - lost, 0)))


@declare("numpy.corrcoef", composed=True)
def corrcoef(x: Any, y: Any = None, rowvar: Any = True) -> Any:
    c = np.cov(x, y, rowvar)
    if c.ndim == 0:
        return c / c
    spread = np.sqrt(np.diag(c).real)
    c = c / spread[:, None] / spread
    limited = np.clip(c.real, -1, 1)
    return limited + 1j * np.clip(c.imag, -1, 1) if np.iscomplexobj(c) else limited
