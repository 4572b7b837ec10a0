"""The queues and dicts of `collections`, the heaps of `heapq`, and the searches of `bisect`."""

import collections
import operator
from typing import Any

import numpy as np

from sarjit.ast_frontend.inputs import LONGEST_UNPACKED
from sarjit.ast_frontend.objects import Deferred, DictValue, ListValue
from sarjit.lowering.api import call, declare, raw, stage
from sarjit.lowering.families.python_containers import dict_, edited


class DequeValue(ListValue):
    python_type = collections.deque

    def __init__(self, contents: Any, maxlen: int | None = None) -> None:
        super().__init__(contents)
        self.variety = self.maxlen = maxlen

    def remade(self) -> Deferred:
        listed = ListValue(self.contents)
        return Deferred("resolve('collections.deque')({}, {})", (listed, self.maxlen))


@raw("collections.deque")
def deque(iterable: Any = (), maxlen: Any = None) -> DequeValue:
    """`appendleft` and `rotate` need a length that data does not decide."""
    limit = None if maxlen is None else collections.deque(maxlen=operator.index(maxlen)).maxlen
    queue = DequeValue((), limit)
    call("collections.deque.extend", queue, iterable)
    return queue


@raw("sarjit.list_method")
def _as_a_list(name: str, queue: Any, *arguments: Any) -> Any:
    return call(f"builtins.list.{name}", queue, *arguments)


@declare("collections.deque.append", composed=True, spelling="")
def append(queue: Any, item: Any, /) -> None:
    if queue.maxlen != 0:
        if len(queue) == queue.maxlen:
            queue.popleft()
        _as_a_list("append", queue, item)


@declare("collections.deque.extend", composed=True, spelling="")
def extend(queue: Any, iterable: Any, /) -> None:
    for item in iterable:
        queue.append(item)


@raw("collections.deque.appendleft")
def append_left(queue: Any, item: Any, /) -> None:
    with edited(queue) as contents:
        contents[:] = [item, *contents][: queue.maxlen]


@raw("collections.deque.rotate")
def rotate(queue: Any, steps: Any = 1, /) -> None:
    with edited(queue) as contents:
        split = -operator.index(steps) % max(len(contents), 1)
        contents[:] = contents[split:] + contents[:split]


raw("collections.deque.popleft")(lambda queue: _as_a_list("pop", queue, 0))
raw("collections.deque.pop")(lambda queue, *place: _as_a_list("pop", queue, *place))
raw("collections.deque.clear")(lambda queue: _as_a_list("clear", queue))
raw("collections.deque.reverse")(lambda queue: _as_a_list("reverse", queue))


class OrderedDictValue(DictValue):
    python_type = collections.OrderedDict

    def remade(self) -> Deferred:
        return Deferred("resolve('collections.OrderedDict')({})", (DictValue(self.contents),))


class DefaultDictValue(DictValue):
    python_type = collections.defaultdict

    def __init__(self, contents: Any, factory: Any) -> None:
        super().__init__(contents)
        self.variety = self._factory = factory

    def entry(self, key: Any) -> Any:
        if key not in self.held and self._factory is not None:
            self.store(key, stage().dispatch(self._factory, (), {}))
        return super().entry(key)

    def remade(self) -> Deferred:
        operands = self._factory, DictValue(self.contents)
        return Deferred("resolve('collections.defaultdict')({}, {})", operands)


@raw("collections.OrderedDict")
def ordered_dict(source: Any = (), /, **keywords: Any) -> DictValue:
    return OrderedDictValue(dict_(source, **keywords).value)


@raw("collections.defaultdict")
def default_dict(default_factory: Any = None, source: Any = (), /, **keywords: Any) -> DictValue:
    return DefaultDictValue(dict_(source, **keywords).value, default_factory)


# The heap is rearranged by the same steps as Python's, so equal items leave it in the same order.
def _rise(heap: Any, item: Any, place: Any, top: Any) -> None:
    while place > top and item < heap[(place - 1) >> 1]:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place] = item


def _sink(heap: Any, item: Any, top: Any) -> None:
    """The hole at `top` goes all the way down, and the item then rises from there."""
    place = top
    while 2 * place + 1 < len(heap):
        child = 2 * place + 1
        if child + 1 < len(heap) and not heap[child] < heap[child + 1]:
            child += 1
        heap[place] = heap[child]
        place = child
    _rise(heap, item, place, top)


@declare("heapq.heappush", composed=True, spelling="")
def heappush(heap: Any, item: Any, /) -> None:
    heap.append(item)
    _rise(heap, item, len(heap) - 1, 0)


@declare("heapq.heappop", composed=True, spelling="")
def heappop(heap: Any, /) -> Any:
    least, last = heap[0], heap.pop()
    if heap:
        _sink(heap, last, 0)
    return least


@declare("heapq.heapify", composed=True, spelling="")
def heapify(heap: Any, /) -> None:
    for top in reversed(range(len(heap) // 2)):
        _sink(heap, heap[top], top)


@raw("sarjit.is_short")
def _is_short(length: Any) -> bool:
    return isinstance(length, int) and 0 < length <= LONGEST_UNPACKED


def _place(a: Any, lo: Any, hi: Any, is_before: Any) -> Any:
    if lo < 0:
        raise ValueError("lo must be non-negative")
    low, high = int(lo), len(a) if hi is None or hi == -1 else int(hi)
    # Data cannot pick among items of several types, as in [0, 0.5], but can among their answers.
    is_listed = isinstance(a, (list, tuple)) and _is_short(len(a))
    answers: Any = np.array([is_before(item) for item in a]) if is_listed else None
    while low < high:
        middle = (low + high) // 2
        goes_on = answers[middle] if is_listed else is_before(a[middle])
        low, high = (middle + 1, high) if goes_on else (low, middle)
    return low


@declare("bisect.bisect_left", composed=True, spelling="")
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    return _place(a, lo, hi, lambda item: item < x)


@declare("bisect.bisect_right", composed=True, spelling="")
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None) -> Any:
    """Which is also `bisect.bisect`."""
    return _place(a, lo, hi, lambda item: not x < item)
