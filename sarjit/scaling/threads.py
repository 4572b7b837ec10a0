"""Shares work among the cores that libraries do on one, without the interpreter's lock."""

import contextvars
import itertools
import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

from sarjit.backends.machine import default_threads

T = TypeVar("T")
U = TypeVar("U")

# A thread takes as long to start as a core takes to copy about this much.
THREAD_BYTES = 2 << 20


def in_parallel(function: Callable[[T], U], items: Sequence[T], size: int) -> list[U]:
    """`list(map(function, items))`, which is about as much work as to copy `size` bytes.

    Each thread takes one run of the items, so that no two touch the same new pages.
    """
    if (threads := min(default_threads(), len(items), size // THREAD_BYTES)) < 2:
        return [*map(function, items)]
    from concurrent.futures import ThreadPoolExecutor  # which is slow to import

    edges = [len(items) * k // threads for k in range(threads + 1)]
    first, *others = itertools.starmap(slice, itertools.pairwise(edges))
    abandoned = threading.Event()

    def run(part: slice) -> list[U]:
        return [function(item) for item in items[part] if not abandoned.is_set()]

    with ThreadPoolExecutor(len(others), "sarjit-helper") as pool:
        try:
            # The context holds `np.errstate`.
            coming = [pool.submit(contextvars.copy_context().run, run, part) for part in others]
            return run(first) + [result for future in coming for result in future.result()]
        finally:
            abandoned.set()
