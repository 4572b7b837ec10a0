"""State that starts with another type than it keeps, as after `self.y = 0.1` and `self.y += x`.

Compiled code has only the type that is kept, in which a call may round or wrap otherwise. So the
first calls of a scan are Python's. Hardware has no such calls. It carries both types of a number,
and for anything else a twin whose state has been converted shows if the first type matters.
"""

import itertools
import operator
import types
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.scalars import supported
from sarjit.backends import COMPILING
from sarjit.lowering.stream import tree
from sarjit.lowering.stream.firing import Channel, Path
from sarjit.typing import Array

if TYPE_CHECKING:
    from sarjit.lowering.stream.forms import Form

Forms = Mapping[Path, "Form"]

# The calls for which hardware's state is tried beside its twin. Each is as slow as Python.
TRIAL_CALLS = 256


def unsettled(value: Any, forms: Forms) -> Iterator[tuple[Path, Any, type]]:
    """The path of each such number or array, what it holds, and the type that it will have."""
    for path, form in forms.items():
        yield from _unsettled(tree.part_at(value, path), path, form)


def _unsettled(part: Any, path: Path, form: "Form") -> Iterator[tuple[Path, Any, type]]:
    kind = form.number_type
    if isinstance(part, tree.SEQUENCES):
        for k, item in enumerate(part):
            yield from _unsettled(item, (*path, k), form.items[k] if form.items else form)
    elif part is not None and form.kind != "choice" and not form.cases:
        held = supported(part.dtype).type if isinstance(part, np.ndarray) else type(part)
        if held is not kind:
            yield path, part, kind


def converted(value: Any, forms: Forms) -> dict[Path, Any]:
    return {
        path: part.astype(kind) if isinstance(part, np.ndarray) else kind(part)
        for path, part, kind in unsettled(value, forms)
    }


def advice(value: Any, forms: Forms) -> tuple[str, str]:
    path, part, kind = next(unsettled(value, forms))
    first = getattr(part, "dtype", type(part).__name__)
    name = f"np.{kind.__name__}" if issubclass(kind, np.generic) else kind.__name__
    return (
        f"{tree.show(path)} starts as {first} and becomes {name}, which can change the results",
        f"Start it in __init__ as {name}.",
    )


def _partly_filled(size: int, first: Any, kind: type) -> Any:
    """Stands for a list of `first`, any of which may have been replaced by a number of `kind`."""

    class PartlyFilled:
        def __init__(self) -> None:
            self.numbers: Array = np.zeros(size, kind)
            self.is_first = np.ones(size, bool)
            self.latest, self.stored = kind(0), size  # the last number stored, and where

        def __len__(self) -> int:
            return size

        def __getitem__(self, key: int) -> Any:
            place = operator.index(key)
            if place == self.stored:
                return self.latest
            return first if self.is_first[place] else kind(self.numbers[place])

        def __setitem__(self, key: int, number: Any) -> None:
            self.stored = operator.index(key)
            self.numbers[self.stored] = self.latest = number

        def __iter__(self) -> Iterator[Any]:
            return (self[k] for k in range(size))

    return PartlyFilled()


def is_hidden(method: Any, source: Channel, forms: Forms) -> bool:
    """Whether only what filled some lists is unsettled, and it is proved that no call can tell.

    The zeros of a histogram may never be replaced.
    """
    from sarjit.lowering.stream.interpret import interpret

    instance, lists = method.__self__, {}
    fills = {(p[:-1], repr(part)): (part, kind) for p, part, kind in unsettled(instance, forms)}
    for (path, _), (first, kind) in fills.items():
        if path not in forms or forms[path].kind != "rows" or path in lists:
            return False
        lists[path] = _partly_filled(forms[path].shape[0], first, kind)
    try:
        with COMPILING:
            call = interpret(types.MethodType(method.__func__, tree.clone(instance, lists)), source)
    except CompileError:
        return False
    stored = {(*path, "latest"): forms[path].number_type for path in lists}
    found = call.forms
    are_typed = all(
        p in found and (found[p].number_type, found[p].cases) == (k, ()) for p, k in stored.items()
    )
    is_rest_alike = all(found.get(path) == forms[path] for path in forms.keys() - lists.keys())
    return are_typed and is_rest_alike and not call.types_show


def _are_equal(result: Any, found: Any) -> bool:
    if result is None or found is None:
        return result is found
    found = np.asarray(found)
    return np.array_equal(np.asarray(result, found.dtype), found, equal_nan=True)


def _twin_agrees(method: Any, forms: Forms, items: Iterator[Any]) -> bool:
    """On as many of the items as it takes a copy of the instance to settle."""
    plain = tree.clone(method.__self__)
    twin = tree.clone(plain, converted(plain, forms))
    for item in itertools.takewhile(lambda _: any(unsettled(plain, forms)), items):
        try:
            result = method.__func__(plain, item.copy())
        except Exception:
            return True  # The method does not take such items.
        if not _are_equal(result, method.__func__(twin, item.copy())):
            return False
    ends = [tree.contents(tree.clone(each, converted(each, forms))) for each in (plain, twin)]
    return ends[0] == ends[1]


@np.errstate(all="ignore")
def require_harmless(method: Any, forms: Forms, example: Array) -> None:
    """It is tried on the example, and from reset again and again on noise."""
    if not any(unsettled(method.__self__, forms)):
        return
    rng, shape = np.random.default_rng(0), (TRIAL_CALLS, *example.shape[1:])
    noise = rng.uniform(-1, 1, shape) * 2.0 ** rng.integers(16, size=shape)
    items = iter(
        [*noise.astype(np.int64 if example.dtype.kind in "iu" else float).astype(example.dtype)]
    )
    try:
        agrees = _twin_agrees(method, forms, iter(example))
        while agrees and operator.length_hint(items):
            agrees = _twin_agrees(method, forms, items)
    except (ArithmeticError, LookupError, ValueError):
        agrees = False
    if not agrees:
        raise CompileError(*advice(method.__self__, forms))
