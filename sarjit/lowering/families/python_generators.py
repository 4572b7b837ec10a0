"""The tools of `itertools` that are generators, and so take no more items than are asked for."""

import operator
from collections.abc import Iterator
from typing import Any

from sarjit.lowering.api import declare


@declare("itertools.count", composed=True, spelling="")
def count(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    while True:
        yield start
        start = start + step


@declare("itertools.islice", composed=True, spelling="")
def islice(iterable: Any, /, *limits: Any) -> Iterator[Any]:
    chosen = slice(*limits)
    start, stop, step = chosen.start or 0, chosen.stop, 1 if chosen.step is None else chosen.step
    if start < 0 or step < 1 or (stop is not None and stop < 0):
        raise ValueError("the limits of islice must not be negative, nor its step zero")
    if stop != 0:
        for k, item in enumerate(iterable):
            if k >= start and (k - start) % step == 0 and (stop is None or k < stop):
                yield item
            if stop is not None and k + 1 >= max(start, stop):
                break


@declare("itertools.accumulate", composed=True, spelling="")
def accumulate(iterable: Any, func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    total = initial
    if total is not None:
        yield total
    for item in iterable:
        total = item if total is None else (func or operator.add)(total, item)
        yield total


@declare("itertools.chain.from_iterable", composed=True, spelling="")
def from_iterable(iterable: Any, /) -> Iterator[Any]:
    for each in iterable:
        yield from each


@declare("sarjit.numbered", composed=True, spelling="")
def _numbered(generator: Any, number: Any) -> Iterator[Any]:
    for item in generator:
        yield number, item
        number += 1


@declare("sarjit.zipped", composed=True, spelling="")
def _zipped(before: Any, generator: Any, after: Any) -> Iterator[Any]:
    """The others are sequences of tuples, or None. As in Python, they are asked from the left."""
    if before is None or len(before):
        for k, item in enumerate(generator):
            if after is not None and k == len(after):
                break
            yield (
                *(() if before is None else before[k]),
                item,
                *(() if after is None else after[k]),
            )
            if before is not None and k + 1 == len(before):
                break
