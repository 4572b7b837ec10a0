"""The LLVM IR that stands between Python and a scan. A short block has time for little else.

`launch(items, left, fail, *leaves)` checks each array, and gives None if one is not what the code
was compiled for. Otherwise it gives the results, and puts each number of the state in the list
`left`. If a check fails it calls `fail`, with the check's number and two details, to raise. Its
`self` is what `launcher_self` gives.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sarjit.ast_frontend.graph import DType
from sarjit.ast_frontend.scalars import INT64
from sarjit.backends.cpu import loader
from sarjit.backends.cpu.objects import (
    ALIGNED,
    ARRAY_DATA,
    ARRAY_DTYPE,
    ARRAY_FLAGS,
    ARRAY_NDIM,
    ARRAY_SHAPE,
    DTYPE_BYTE_ORDER,
    DTYPE_ITEM_SIZE,
    DTYPE_KIND,
    ROW_MAJOR,
    WRITEABLE,
)
from sarjit.backends.cpu.stream.builtins import BuiltinWriter
from sarjit.backends.cpu.stream.kernel import ALIGNMENT, INTERRUPTED, OUT_OF_BOUNDS
from sarjit.backends.cpu.stream.writer import stored_type
from sarjit.backends.machine import default_threads

# A scan of fewer items keeps the GIL, since winning it back can take longer than the scan.
FEWEST_WITHOUT_GIL = 2048
# With more pairs of arrays than this, the object's own are only checked for overlap when compiled.
MOST_PAIRS = 256
# Bytes of scratch. More comes from the heap, since a thread may have a small stack.
LARGEST_ON_STACK = 64 << 10
# Until their number is known, this many bytes of results wait on the stack, which saves an array.
STAGED_BYTES = 4 << 10

ITEMS, LEFT, FAIL, LEADING_ARGUMENTS = range(4)


class Argument(NamedTuple):
    dtype: DType
    shape: tuple[int | None, ...] | None  # None for a number, and within it for any length
    is_state: bool = False
    contents: bytes | None = None  # if the code was compiled for them


def launcher_self(result: DType) -> tuple[Any, ...]:
    count_threads = functools.partial(loader.start_and_count, default_threads)
    return np.ndarray, result, count_threads


class _Launcher(BuiltinWriter):
    def array(self, given: str, expected: Argument) -> tuple[str, str, str]:
        """Where its data starts and ends, and its length."""
        shape, dtype = expected.shape or (), self.field("ptr", given, ARRAY_DTYPE)
        flags = ROW_MAJOR | ALIGNED | WRITEABLE * expected.is_state
        present = self.let(f"and i32 {self.field('i32', given, ARRAY_FLAGS)}, {flags}")
        self.miss_if(f"icmp ne i32 {present}, {flags}")
        self.miss_if(f"icmp ne i32 {self.field('i32', given, ARRAY_NDIM)}, {len(shape)}")
        self.miss_if(
            f"icmp ne i8 {self.field('i8', dtype, DTYPE_KIND)}, {ord(expected.dtype.kind)}"
        )
        self.miss_if(f"icmp eq i8 {self.field('i8', dtype, DTYPE_BYTE_ORDER)}, {ord('>')}")
        size = length = str(expected.dtype.itemsize)
        self.miss_if(f"icmp ne i64 {self.field('i64', dtype, DTYPE_ITEM_SIZE)}, {size}")
        sizes = self.field("ptr", given, ARRAY_SHAPE)
        for axis, fixed in enumerate(shape):
            actual = self.load(self.address(sizes, INT64, axis), INT64)
            if fixed is None:
                length = actual
            else:
                self.miss_if(f"icmp ne i64 {actual}, {fixed}")
            size = self.let(f"mul i64 {size}, {actual}")
        data = self.field("ptr", given, ARRAY_DATA)
        if expected.contents:
            compared = ("ptr", data), ("ptr", self.table(expected.contents)), ("i64", size)
            self.miss_if(f"icmp ne i32 {self.call('i32', 'memcmp', *compared)}, 0")
        return data, self.let(f"getelementptr i8, ptr {data}, i64 {size}"), length

    def unboxed(self, given: str, dtype: DType) -> str:
        if dtype.kind == "f":
            wide, value = "double", self.python("double", "PyFloat_AsDouble", given)
        else:
            wide, value = "i64", self.python("i64", "PyLong_AsUnsignedLongLongMask", given)
        if dtype.itemsize < 8:
            narrow = "fptrunc" if dtype.kind == "f" else "trunc"
            value = self.let(f"{narrow} {wide} {value} to {stored_type(dtype)}")
        return self.variable(stored_type(dtype), value)

    def boxed(self, slot: str, dtype: DType) -> str:
        type, wide = stored_type(dtype), "double" if dtype.kind == "f" else "i64"
        value = self.get(slot, type)
        if dtype.itemsize < 8:
            widen = {"f": "fpext", "i": "sext"}.get(dtype.kind, "zext")
            value = self.let(f"{widen} {type} {value} to {wide}")
        makers = {"f": "PyFloat_FromDouble", "u": "PyLong_FromUnsignedLongLong"}
        return self.call("ptr", makers.get(dtype.kind, "PyLong_FromLongLong"), (wide, value))

    def new_results(self, count: str, item_shape: Sequence[Any]) -> str:
        made = self.new_array(self.item("%self", 1), [count, *item_shape])
        with self.when(self.let(f"icmp eq ptr {made}, null"), returns=True):
            self.do("ret ptr null")
        return made

    def shorten(self, results: str, count: str, item_shape: Sequence[Any]) -> None:
        shape = self.variable("{ptr, i32}")
        self.put(shape, self.packed("i64", [count, *item_shape]))
        self.put(self.word(shape, 1), str(1 + len(item_shape)), "i32")
        zero = "i32", "0"
        none = self.call("ptr", "PyArray_Resize", ("ptr", results), ("ptr", shape), zero, zero)
        with self.when(self.let(f"icmp eq ptr {none}, null"), returns=True):
            self.python("void", "Py_DecRef", results)
            self.do("ret ptr null")
        self.python("void", "Py_DecRef", none)

    def room(self, count: str, item_shape: Sequence[Any], most_staged: int) -> tuple[str, str]:
        """An array for the results and its data, or for a few of them null and the stack."""
        results = self.variable("ptr", "null")
        data = self.variable("ptr", self.variable(f"[{STAGED_BYTES} x i8]", align=ALIGNMENT))
        with self.when(self.let(f"icmp sgt i64 {count}, {most_staged}")):
            made = self.new_results(count, item_shape)
            self.put(results, made)
            self.put(data, self.field("ptr", made, ARRAY_DATA))
        return self.get(results), self.get(data)

    def threads(self, count: str, fewest: int | None) -> str:
        """Where their number is. Python is only asked if this many items could use them."""
        threads = self.variable("i64", "1")
        with self.when(self.let(f"icmp sge i64 {count}, {fewest}") if fewest else "false"):
            counted = self.python("ptr", "PyObject_CallNoArgs", self.item("%self", 2))
            with self.when(self.let(f"icmp eq ptr {counted}, null"), returns=True):
                self.do("ret ptr null")
            self.put(threads, self.python("i64", "PyLong_AsLongLong", counted), "i64")
            self.python("void", "Py_DecRef", counted)
        return threads

    def scratch(self, size: int, results: str) -> str:
        if size <= LARGEST_ON_STACK:
            return self.variable(f"[{size} x i8]", align=ALIGNMENT)
        block = self.call("ptr", "aligned_alloc", ("i64", str(ALIGNMENT)), ("i64", str(size)))
        with self.when(self.let(f"icmp eq ptr {block}, null"), returns=True):
            self.python("void", "Py_DecRef", results)
            self.do(f"ret ptr {self.python('ptr', 'PyErr_NoMemory')}")
        return block

    def fail(self, *slots: str) -> None:
        given = [self.boxed(slot, INT64) for slot in slots]
        self.call_object(self.argument(FAIL), *given)
        for number in given:
            self.python("void", "Py_DecRef", number)

    def inputs(self, stream: Argument, leaves: Sequence[Argument]) -> tuple[str, str, list[str]]:
        """The number of items, where they are, and where each leaf is."""
        items = self.argument(ITEMS)
        self.miss_if(f"icmp ne ptr {self.type_of(items)}, {self.item('%self', 0)}")
        *span, count = self.array(items, stream)
        spans, places = [(span, False)], []
        for k, leaf in enumerate(leaves, LEADING_ARGUMENTS):
            if leaf.shape is None:
                places.append(self.unboxed(self.argument(k), leaf.dtype))
            else:
                *span, _ = self.array(self.argument(k), leaf)
                spans.append((span, leaf.is_state))
                places.append(span[0])
        pairs = [(a, b) for (a, p), (b, q) in itertools.combinations(spans, 2) if p or q]
        for a, b in (pair for pair in pairs if len(pairs) <= MOST_PAIRS or pair[0] is spans[0][0]):
            below = [self.let(f"icmp ult ptr {x[0]}, {y[1]}") for x, y in ((a, b), (b, a))]
            self.miss_if(f"and i1 {', '.join(below)}")
        return count, spans[0][0][0], places


def launcher_ir(
    stream: Argument,
    result: Argument,
    leaves: Sequence[Argument],
    scratch_bytes: int,
    drops: bool,
    period: int,
    fewest_threaded: int | None,
) -> str:
    """A result without a shape is never produced.

    With `drops`, some calls may give none, and at most one gives any in `period` calls in a row.
    """
    code, item_shape = _Launcher(), [size or 0 for size in result.shape or ()]
    count, items, places = code.inputs(stream, leaves)
    threads = code.threads(count, fewest_threaded)
    room = "0" if result.shape is None else count
    if period > 1:
        # One more is for part of a period, and another for a result that is stored but not kept.
        room = code.let(f"add i64 {code.let(f'udiv i64 {count}, {period}')}, 2")
    item_bytes = result.dtype.itemsize * math.prod(item_shape)
    results, data = code.room(room, item_shape, STAGED_BYTES // max(item_bytes, 1) if drops else -1)
    scratch = code.scratch(scratch_bytes, results)
    details, thread = code.variable("[2 x i64]"), code.variable("ptr", "null")
    is_long = code.let(f"icmp sge i64 {count}, {FEWEST_WITHOUT_GIL}")
    with code.when(is_long):
        code.put(thread, code.python("ptr", "PyEval_SaveThread"))
    passed = [("ptr", each) for each in (items, data, scratch, details, *places, threads)]
    status = code.call("i64", "scan", ("i64", count), *passed)
    if scratch_bytes > LARGEST_ON_STACK:
        code.python("void", "free", scratch)
    with code.when(is_long):
        code.python("void", "PyEval_RestoreThread", code.get(thread))
    with code.when(code.let(f"icmp slt i64 {status}, 0"), returns=True):
        code.python("void", "Py_DecRef", results)
        code.miss_if(f"icmp eq i64 {status}, {OUT_OF_BOUNDS}")
        with code.when(code.let(f"icmp ne i64 {status}, {INTERRUPTED}")):
            failure = code.variable("i64", code.let(f"sub i64 0, {status}"))
            code.fail(failure, details, code.address(details, INT64, 1))
        code.do("ret ptr null")
    kept = code.variable("ptr", results)
    is_staged = code.let(f"icmp eq ptr {results}, null")
    if period > 1:
        # Little is left over, so the array is cut where it lies.
        is_copied = is_staged
        with code.unless(is_staged):
            code.shorten(results, status, item_shape)
    else:
        is_copied = code.let(f"or i1 {is_staged}, {code.let(f'icmp slt i64 {status}, {room}')}")
    with code.when(is_copied):
        fewer = code.new_results(status, item_shape)
        size = code.let(f"mul i64 {status}, {item_bytes}")
        code.move(code.field("ptr", fewer, ARRAY_DATA), data, size)
        code.python("void", "Py_DecRef", results)
        code.put(kept, fewer)
    pairs = zip(places, leaves, strict=True)
    numbers = [(place, leaf.dtype) for place, leaf in pairs if leaf.is_state and leaf.shape is None]
    for k, number in enumerate(numbers):
        given = ("ptr", code.argument(LEFT)), ("i64", str(k)), ("ptr", code.boxed(*number))
        code.call("i32", "PyList_SetItem", *given)
    code.do(f"ret ptr {code.get(kept)}")
    return code.builtin()
