"""The state of one compilation, which staged values and declarations reach through `stage()`."""

import contextvars
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

from sarjit.ast_frontend.graph import Graph, Node
from sarjit.ast_frontend.host import HostProgram, HostValue
from sarjit.ast_frontend.state import Journal


@dataclasses.dataclass(frozen=True)
class Declaration:
    """How one library function is compiled. `sarjit.lowering.api.declare` explains the fields."""

    name: str
    implementation: Callable[..., Any]
    composed: bool = False
    folds: bool = False
    raw: bool = False
    spelling: str | None = None
    set_up_first: bool = False


@dataclasses.dataclass
class Lessons:
    """What earlier attempts at this compilation found out too late to act on."""

    pinned: set[int] = dataclasses.field(default_factory=set)  # keys of values to specialise on
    overlaps: list[list[HostValue]] = dataclasses.field(default_factory=list)
    changed: dict[int, Any] = dataclasses.field(default_factory=dict)  # the caller's objects
    mixed: set[str] = dataclasses.field(default_factory=set)  # variables whose type data decides
    # The strings and enums that data puts in lists, each with the expression that gives it.
    labels: dict[Any, HostValue] = dataclasses.field(default_factory=dict)
    unlike_items: bool = False  # data indexes a list whose numbers differ in type
    unrolls_ragged: bool = False  # the items of some list need static lengths
    unrolls_solvers: bool = False  # what follows a tiny loop needs each of its results apart


class Restart(Exception):
    """Begin the compilation again, with a new lesson."""


class PathEnds(Exception):
    """The code being interpreted has failed the call, so nothing after it runs."""


@dataclasses.dataclass
class Parameter:
    """An argument of the kernel, and the expression that supplies it."""

    node: Node
    host: HostValue
    strides: tuple[int, ...] | None = None
    is_small: bool = False  # an integer that a guard keeps within 32 bits


@dataclasses.dataclass
class Failure:
    """What a `sar.check` raises."""

    text: str  # the source of the exception
    kind: type[BaseException] | None
    oldest_change: int  # the journal's, when the check was made


class Stage:
    def __init__(
        self,
        declarations: Mapping[str, Declaration],
        host: HostProgram,
        lessons: Lessons,
        dispatch: Callable[[Any, tuple[Any, ...], dict[str, Any]], Any],
    ) -> None:
        self.declarations = declarations
        self.host = host
        self.lessons = lessons
        self.dispatch = dispatch
        self.graph = Graph()
        self.journal = Journal()
        self.parameters: list[Parameter] = []
        self.admitted: dict[int, Any] = {}  # by the key of the host value
        self.members: dict[type, dict[str, Any]] = {}  # of each enum, those that have been read
        self.adopted: dict[int, Any] = {}  # an `Adopted` for each changed object, by identity
        self.inputs: list[Any] = []  # one `Input` for each array that the kernel can reach
        self.namespaces: dict[int, HostValue] = {}  # the globals of helpers, by identity
        self.failures: list[Failure] = []  # one for each `sar.check`, from id 1
        self.callbacks: list[str] = []  # source of the action of each `sar.callback`
        self.calls: list[Any] = []  # the definitions being interpreted
        self.least_steps: dict[Any, int] = {}  # for each helper that has been foreseen
        self.loop_depth = 0
        self.range_stops: dict[Node, Node] = {}  # by counter, where the start is a constant
        self.has_doubt = False  # the dtype of some value depends on the path taken
        self.has_ragged = False  # some list holds arrays whose lengths are known only at run time
        self.rolls_solvers = False  # a tiny loop may stay one, to save compiling its body again
        self.tried_rolling_solver = False
        self.follows_while = False  # one that may never end, in this iteration of a loop
        # For the condition of each check against overflow: the operator, and its operands.
        self.overflows: dict[Node, tuple[str, Node, Node]] = {}
        self.keeps_types = False  # numbers of unlike types join as blends
        self.blended_kinds = "biufc"  # those of the common type, for which they do
        self.returns_any_type = False  # the host makes the result, so data may decide its type
        self.narrows_int = False  # some Python int has taken a type that wraps sooner
        self.types_show = False  # some call has been compiled for each case of a blend
        self.stops_at: str | None = None  # the text of a fault that is left until run time
        self.in_element = False  # within the region of a map or a scatter

    def pin(self, *values: HostValue) -> None:
        """Start again with these values as constants, unless that has been tried."""
        if not self.lessons.pinned.issuperset(value.key for value in values):
            self.lessons.pinned.update(value.key for value in values)
            raise Restart


CURRENT: contextvars.ContextVar[Stage] = contextvars.ContextVar("stage")
stage = CURRENT.get


def call(name: str, /, *arguments: Any, **keywords: Any) -> Any:
    """Apply the declaration of a library function, such as `numpy.sum`."""
    current = stage()
    return current.dispatch(current.declarations[name], arguments, keywords)
