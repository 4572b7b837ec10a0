"""A kernel as steps that each need a slab of lines at a time, as `sar-opt --sar-split` gives them.

Values are numbered, and a scalar is an array with no axes.
"""

import abc
import dataclasses
import functools
import json
import linecache
from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeVar

import numpy as np

from sarjit.ast_frontend.errors import CompileError, Position
from sarjit.backends import native, run_stage
from sarjit.lowering.program import Program
from sarjit.scaling.arguments import as_tensor
from sarjit.scaling.sizes import readable
from sarjit.typing import Array

T = TypeVar("T")
Span = tuple[int, int]  # the first index, and how many
Shape = tuple[int, ...]

_DTYPES = {"i1": "?", "complex<f32>": "c8", "complex<f64>": "c16"}
_REFUSALS = {
    "reach": (
        "each line of the result may need any part of {} here",
        "Resample or reorder along one axis at a time.",
    ),
    "line": ("even one line needs {} here", "Work on shorter lines."),
    "whole": (
        "this needs {} at once",
        "Work along one axis of a raster at a time. Store to slices of the raster itself, not to "
        "part of a reshape of it.",
    ),
    "loop": (
        "the iterations of this loop share {}",
        "Give each iteration a line of its own, or use whole-array operations.",
    ),
    "unsized": (
        "the size of this array depends on data",
        "Keep its shape fixed, as np.where does.",
    ),
}


class Budget(NamedTuple):
    """The options of the pass, which mlir_passes/split/Passes.td describes."""

    slab_bytes: int
    step_bytes: int
    piece_bytes: int
    alignment: int = 1
    slabs: int = 0


class Type(NamedTuple):
    shape: Shape
    dtype: np.dtype[Any]  # signed, for any integer


class Read(NamedTuple):
    """The piece of a value that each slab is given."""

    value: int
    box: list[Span]
    shape: Shape  # of the piece, which a window may not fill
    axis: int | None  # where `windows` take the place of `box`
    windows: list[Span]  # one for each slab. What runs past the end goes on from the start
    in_step: bool  # the piece has as many lines as the slab
    carried_from: int | None  # after the first slab, it is this result of the one before

    def shape_for(self, lines: int) -> Shape:
        return tuple(replaced(self.shape, self.axis if self.in_step else None, lines))

    def runs(self, slab: int) -> list[Span]:
        """The window of a slab, in two parts if it wraps round."""
        assert self.axis is not None
        (first, count), (_, size) = self.windows[slab], self.box[self.axis]
        excess = first + count - size
        return [(first, count - excess), (0, excess)] if excess > 0 else [(first, count)]


class Write(NamedTuple):
    value: int
    type: Type
    axis: int | None  # along which slabs lie end to end. With none, the last gives all of it
    lines: int  # from each slab, or what is left

    def span(self, slab: int) -> Span:
        assert self.axis is not None
        return slab * self.lines, min(self.lines, self.type.shape[self.axis] - slab * self.lines)

    def shape_for(self, slab: int) -> Shape:
        lines = 0 if self.axis is None else self.span(slab)[1]
        return tuple(replaced(self.type.shape, self.axis, lines))


@dataclasses.dataclass(frozen=True, eq=False)
class Work:
    """A kernel to launch for each slab of `count` of the `lines`."""

    lines: int
    count: int
    reads: list[Read]
    writes: list[Write]
    kernels: list[str]  # the IR for a full slab, and for a shorter last one
    guards: bool  # later steps are safe only if its checks pass
    calls_back: bool
    positions: list[tuple[str, int, int]]

    @property
    def slabs(self) -> range:
        return range(-(-self.lines // self.count))

    @property
    def needs(self) -> set[int]:
        return {read.value for read in self.reads}

    def lines_in(self, slab: int) -> int:
        return min(self.count, self.lines - slab * self.count)


class Region(NamedTuple):
    arguments: list[int]
    steps: list["Work | Control"]
    results: list[int]

    def all_work(self) -> list[Work]:
        nested = ([s] if isinstance(s, Work) else s.all_work() for s in self.steps)
        return [work for group in nested for work in group]


class Control(NamedTuple):
    """A branch or a loop, with the operands and regions that it has in MLIR's `scf`."""

    kind: Literal["if", "for", "while"]
    operands: list[int]
    regions: list[Region]
    results: list[int]

    @property
    def needs(self) -> set[int]:
        inner = [s.needs for region in self.regions for s in region.steps]
        return set(self.operands).union(*inner, *(region.results for region in self.regions))

    def all_work(self) -> list[Work]:
        return [work for region in self.regions for work in region.all_work()]


class Split(NamedTuple):
    body: Region
    types: list[Type]
    strides: list[list[int] | None]  # of each argument that is not row-major, in elements
    writes: list[int | None]  # for each result, the argument that it is the new contents of

    def tensors(self, parameters: Sequence[Any]) -> list[Any]:
        """The arguments among the parameters of a launch, as the steps see them."""
        given = zip(parameters, self.body.arguments, self.strides, strict=False)
        return [as_tensor(array, self.types[k].shape, steps) for array, k, steps in given]


class CannotSplit(CompileError, MemoryError):
    """A kernel needs more of an array at once than there is room for."""


def replaced(items: Sequence[T], axis: int | None, item: T) -> list[T]:
    return [item if k == axis else old for k, old in enumerate(items)]


@functools.lru_cache(maxsize=16)
def split(program: Program, budget: Budget, integers: tuple[int, ...], remedy: str) -> Split:
    """`integers` are the values of the i64 parameters. `remedy` ends the message of a refusal."""
    options = [f"{name.replace('_', '-')}={value}" for name, value in budget._asdict().items()]
    options += [f"integers={','.join(map(str, integers))}"] * bool(integers)
    flags = "--sar-prepare", f"--sar-split={' '.join(options)}", "-o", "/dev/null"
    text = run_stage("split", lambda mlir: native.sar_opt(mlir, *flags), program.mlir, program)
    fields = json.loads(text)
    if "refusal" in fields:
        reason, way_round = _REFUSALS[fields["refusal"]]
        reason = reason.format(readable(fields["bytes"]))
        raise refusal(reason, f"{way_round} {remedy}", fields["positions"])
    types = [Type(tuple(shape), _dtype(name)) for shape, name in fields["types"]]
    return Split(_region(fields["body"], types), types, fields["strides"], fields["writes"])


def refusal(reason: str, remedy: str, positions: Sequence[tuple[str, int, int]]) -> CannotSplit:
    position = None
    for file, line, column in reversed(positions):
        text = linecache.getline(file, line).rstrip()
        position = Position(file, line, column - 1, 1, text, "the kernel", position)
    return CannotSplit(f"the kernel cannot be split into slabs: {reason}", remedy, position)


def _dtype(name: str) -> np.dtype[Any]:
    return np.dtype(_DTYPES.get(name) or f"{name[0]}{int(name[1:]) // 8}")


def _region(fields: dict[str, Any], types: list[Type]) -> Region:
    def step(fields: dict[str, Any]) -> Work | Control:
        if "regions" in fields:
            fields["regions"] = [_region(region, types) for region in fields["regions"]]
            return Control(**fields)
        fields["reads"] = [Read(**read) for read in fields["reads"]]
        fields["writes"] = [Write(type=types[w["value"]], **w) for w in fields["writes"]]
        return Work(**fields)

    return Region(fields["arguments"], [*map(step, fields["steps"])], fields["results"])


class Runner(abc.ABC, Generic[T]):
    """Follows the branches and loops of a split kernel, whose values are each a `T`."""

    def __init__(self) -> None:
        self.values: dict[int, T] = {}

    @abc.abstractmethod
    def work(self, work: Work, dying: set[int]) -> None:
        """Give `values` what the step writes. Nothing after it needs those in `dying`."""

    @abc.abstractmethod
    def integer(self, value: T) -> int: ...

    @abc.abstractmethod
    def constant(self, array: Array) -> T: ...

    def run(self, region: Region, arguments: list[T]) -> list[T]:
        """The results of a region. It empties `arguments`, so as to be free to drop them."""
        outer = set(self.values)
        self.values.update(zip(region.arguments, arguments, strict=True))
        arguments.clear()
        last_use = {value: step for step in region.steps for value in step.needs}
        kept = outer | set(region.results)
        for step in region.steps:
            dying = {value for value in step.needs - kept if last_use[value] is step}
            if isinstance(step, Work):
                self.work(step, dying)
            else:
                self.values.update(zip(step.results, self._control(step), strict=True))
            self._drop(dying)
        results = [self.values[value] for value in region.results]
        self._drop(self.values.keys() - outer)
        return results

    def _drop(self, values: set[int]) -> None:
        for value in values:
            self.values.pop(value, None)

    def _control(self, step: Control) -> list[T]:
        state = [self.values[value] for value in step.operands]
        if step.kind == "if":
            sides = step.regions[0 if self.integer(state[0]) else 1 :]
            return self.run(sides[0], []) if sides else []
        if step.kind == "for":
            counters, state = range(*map(self.integer, state[:3])), state[3:]
            for counter in counters:
                state.insert(0, self.constant(np.array(counter, np.int64)))
                state = self.run(step.regions[0], state)
            return state
        while True:
            state = self.run(step.regions[0], state)
            if not self.integer(state.pop(0)):
                return state
            state = self.run(step.regions[1], state)
