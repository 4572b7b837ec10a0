"""`scan`: a method over a stream, in compiled code."""

import collections
import functools
import itertools
import os
import sys
import types
import warnings
import weakref
from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from sarjit import cache as disk
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.scalars import supported
from sarjit.backends import COMPILING, InternalError
from sarjit.dispatcher import jit
from sarjit.lowering.stream import tree
from sarjit.lowering.stream.firing import Channel
from sarjit.stateful import settling
from sarjit.typing import Array

if TYPE_CHECKING:
    from sarjit.backends.cpu.stream import Scan
    from sarjit.backends.cpu.stream.binding import Binding

# Integer attributes and the bounds of the state are compiled in. After this many variants for one
# form of object, those that have differed are left open, which is slower but compiles no more.
MOST_SPECIALISED = 4
# The forms of object and item whose machine code stays loaded.
MOST_FORMS = 256
# How many items of a scan are kept, for the testbench of its hardware.
EXAMPLE_ITEMS = 256
# Objects whose addresses are alike modulo this prime take turns, at some cost to each scan.
REPLAY_PLACES = 4093
# It takes about this many replays to win back the time that binding an object takes.
BREAK_EVEN = 64
# While state is unsettled its calls are Python's. A proof that they need not be takes about as long
# as the first number of them, and the second is worth a warning.
CALLS_BEFORE_PROOF, MOST_PYTHON_CALLS = 255, 10_000


class History:
    """What is known of an object that has been scanned."""

    def __init__(self, instance: Any) -> None:
        self.first: Any = None  # a copy of it from before its first item
        # A replay holds the object's parts, and must not keep it alive through one of them.
        self.can_replay = sum(part is instance for _, part in tree.walk(instance)) == 1
        self.function: Any = None  # of the last scan
        self.example: Array | None = None
        self.compiled: Scan | None = None
        self.binding: Binding | None = None
        self.wasted = 0  # how many scans in a row have not led to enough replays
        self.python_calls = 0  # since the state was last settled


# By identity, so that an object holds nothing of ours, and is copied and pickled as before.
HISTORIES: dict[int, History] = {}
_BINDINGS: list["Binding | None"] = [None] * REPLAY_PLACES

# Those with `__slots__` that no weak reference can watch, kept until nothing else holds them.
_UNWATCHED: collections.deque[Any] = collections.deque()
# Each with the contents of the object that it was compiled for.
_VARIANTS: collections.OrderedDict[Hashable, list[tuple["Scan", Any]]] = collections.OrderedDict()


def _no_replay(method: Any, items: Any, /) -> Array | None:
    return None


# Until a binding needs the machine code.
_replay: Callable[[Any, Any], Array | None] = _no_replay


def scan(method: Callable[[Any], Any], items: Any, /) -> Array:
    """Call a bound method on each of `items`, and give an array of what it returns.

    An item is an element of the array, or a row if it has more axes. A call that returns None adds
    nothing. The object is left as the same calls in Python would leave it.
    """
    if (results := _replay(method, items)) is not None:
        return results
    try:
        return _scan_guarded(method, items)
    except CompileError as error:
        # It shows the user's own lines, which the compiler's frames would bury.
        error.__traceback__ = None
        raise


def scan_python(method: Callable[[Any], Any], items: Any, /) -> Array:
    """What `scan` gives, from the plain method. This is its specification."""
    return _stacked(_python_results(method, as_stream(items)))


def _python_results(method: Callable[[Any], Any], stream: Array) -> list[Any]:
    return [tree.clone(result) for item in stream if (result := method(item.copy())) is not None]


def _stacked(results: list[Any]) -> Array:
    """A number of Python's takes the type that the other calls give in its place."""
    if results and all(isinstance(result, tuple | list) and result for result in results):
        return np.stack([_stacked([*column]) for column in zip(*results, strict=True)], axis=1)
    kinds = {type(result): result for result in results if np.isscalar(result)}.values()
    return np.array(results, np.result_type(*kinds) if kinds else None)


def as_stream(items: Any) -> Array:
    stream = np.asarray(items)
    if stream.ndim == 0:
        raise TypeError(f"a stream is an array or a list of items, not a {type(items).__name__}")
    if isinstance(items, np.ma.MaskedArray):
        raise TypeError("a stream cannot be a masked array: pass items.filled()")
    # A copy, so that the stream shares no memory with the state.
    return np.array(stream, supported(stream.dtype), order="C")


def source_of(stream: Array) -> Channel:
    return Channel("x", stream.dtype, stream.shape[1:], "input")


def require_bound(method: Any) -> None:
    is_bound = isinstance(method, types.MethodType) and tree.is_instance(method.__self__)
    if not (is_bound and isinstance(method.__func__, types.FunctionType)):
        raise TypeError(f"scan takes a method of an instance, such as fir.step, not {method!r}")


def is_disabled() -> bool:
    return os.environ.get("SARJIT_DISABLE", "") not in ("", "0")


def _scan_guarded(method: Any, items: Any) -> Array:
    key = id(getattr(method, "__self__", None))
    history, results = HISTORIES.get(key), None
    if history and history.binding:
        if _BINDINGS[key % REPLAY_PLACES] is not history.binding:
            _install(key, history.binding)
            if (results := _replay(method, items)) is not None:
                return results
        history.wasted *= history.binding.replays < BREAK_EVEN
        history.binding = _BINDINGS[key % REPLAY_PLACES] = None
    function, compiled = getattr(method, "__func__", None), history and history.compiled
    if history and compiled and function is history.function and history.first is not None:
        run = functools.partial(compiled.run, function, method.__self__)
        if (results := run(items)) is None:
            results = run(as_stream(items))
    if history is None or results is None:
        require_bound(method)
        history = history or _begin_history(method.__self__)
        results = _scan_anew(method, as_stream(items), history)
    history.wasted += 1
    is_due = history.wasted < BREAK_EVEN or history.wasted % (4 * BREAK_EVEN) == 0
    if is_due and history.compiled and history.can_replay and history.first is not None:
        history.binding = history.compiled.bind(method)
    return results


def _install(key: int, binding: "Binding") -> None:
    global _replay
    if _replay is _no_replay:
        from sarjit.backends.cpu.stream import replayer

        with COMPILING:
            _replay = replayer(_BINDINGS, _fetch)
    _BINDINGS[key % REPLAY_PLACES] = binding


def _scan_anew(method: Any, stream: Array, history: History) -> Array:
    instance, function = method.__self__, method.__func__
    example = stream if history.example is None else history.example
    is_like = (example.dtype, example.shape[1:]) == (stream.dtype, stream.shape[1:])
    if function is not history.function or not is_like:
        history.function, history.compiled = function, None
    if history.first is None or history.compiled is None:
        history.example = stream[:EXAMPLE_ITEMS].copy()
    if not is_disabled():
        latest = [history.compiled] if history.compiled else []
        variants = itertools.chain(latest, _variants(method, stream))
        history.compiled = next(each for each in variants if each.accepts(method))
    if history.first is None and len(stream):
        history.first = tree.clone(instance)
    if is_disabled() or not history.compiled:
        return scan_python(method, stream)
    first, rest = _first_calls(method, stream, history, history.compiled)
    if rest is None:
        return first
    for compiled in itertools.chain([history.compiled], _variants(method, stream)):
        if (results := compiled.run(function, instance, rest, converted=True)) is not None:
            break
    history.compiled = compiled
    return np.concatenate((first, results)) if len(first) else results


def _first_calls(
    method: Any, stream: Array, history: History, compiled: "Scan"
) -> tuple[Array, Array | None]:
    """Python's results while the state is unsettled, and the items that can then be compiled."""
    instance, forms, results = method.__self__, compiled.forms, []
    is_unsettled = any(settling.unsettled(instance, forms))
    while is_unsettled and len(stream):
        # To look takes as long as the state is large, so it is done ever more seldom.
        items, stream = np.split(stream, [1 + history.python_calls])
        with np.errstate(all="ignore"):
            results += _python_results(method, items)
        before, history.python_calls = history.python_calls, history.python_calls + len(items)
        is_unsettled = any(settling.unsettled(instance, forms))
        if is_unsettled and before < CALLS_BEFORE_PROOF <= history.python_calls:
            is_unsettled = not settling.is_hidden(method, source_of(stream), forms)
        if is_unsettled and before < MOST_PYTHON_CALLS <= history.python_calls:
            cause, remedy = settling.advice(instance, forms)
            warnings.warn(f"{cause}, so the scan runs as Python until then. {remedy}", stacklevel=5)
    history.python_calls *= is_unsettled
    output = compiled.output
    dtype, shape = (output.dtype, output.shape) if output else (float, ())
    first = np.array(results, dtype) if results else np.empty((0, *shape), dtype)
    return first, None if is_unsettled else stream


def _begin_history(instance: Any) -> History:
    history = HISTORIES[id(instance)] = History(instance)
    try:
        weakref.finalize(instance, _forget, id(instance)).atexit = False
    except TypeError:
        with COMPILING:
            # Looking at two for each that is added keeps up with those that are dropped.
            for _ in range(min(2, len(_UNWATCHED))):
                if sys.getrefcount(_UNWATCHED[0]) > 2:
                    _UNWATCHED.rotate(-1)
                else:
                    _forget(id(_UNWATCHED[0]))
                    _UNWATCHED.popleft()
            _UNWATCHED.append(instance)
    return history


def _forget(key: int) -> None:
    HISTORIES.pop(key, None)
    _BINDINGS[key % REPLAY_PLACES] = None


def _variants(method: Any, stream: Array) -> Iterator["Scan"]:
    """Those that may suit, and at last a new one, which must."""
    instance, function = method.__self__, method.__func__
    contents = tree.contents(instance)
    forms = tuple((path, form) for path, (form, _) in contents.items())
    key = function, stream.dtype, stream.shape[1:], forms, os.environ.get("SARJIT_ISA")
    with COMPILING:
        variants = _VARIANTS[key] = _VARIANTS.pop(key, [])
        if len(_VARIANTS) > MOST_FORMS:
            _VARIANTS.popitem(last=False)
    yield from (compiled for compiled, _ in variants[::-1])
    # What a class calls loose is changed between scans as a matter of course.
    parts = tree.walk(instance)
    varying = {(*p, name) for p, part in parts for name in getattr(part, "__sarjit_loose__", ())}
    if len(variants) >= MOST_SPECIALISED:
        varying |= {p for p in contents if any(then[p] != contents[p] for _, then in variants)}
    with COMPILING:
        from sarjit.backends.cpu.stream import compile_scan

        fixes_globals = len(variants) < 2 * MOST_SPECIALISED
        compiled = compile_scan(method, source_of(stream), varying, fixes_globals, _fetch, jit)
        variants[:] = [*variants[1 - 4 * MOST_SPECIALISED :], (compiled, contents)]
    yield compiled
    raise InternalError(f"{method!r} was compiled for a scan that its guards then refused")


def _fetch(sources: tuple[str, ...], build: Callable[[], bytes]) -> bytes:
    return disk.fetch(disk.digest(disk.build_identity(), sources), "scan", build)
