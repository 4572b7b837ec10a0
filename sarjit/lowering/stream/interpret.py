"""Interprets one call of a method, with the frontend that `jit` uses."""

import bisect
import dataclasses
import typing
from collections.abc import Callable, Collection
from typing import Any

from sarjit.ast_frontend.arrays import Array, generate
from sarjit.ast_frontend.blends import blend, converted, others_of
from sarjit.ast_frontend.calls import dispatch
from sarjit.ast_frontend.control import branch, trial
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.expressions import located
from sarjit.ast_frontend.graph import Block, Node, Tensor
from sarjit.ast_frontend.host import HostValue
from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.objects import (
    Extension,
    Maybe,
    Method,
    Record,
    describe,
    options_of,
)
from sarjit.ast_frontend.protocols import plain, truth
from sarjit.ast_frontend.scalars import BOOL, Number, Scalar, is_number, node_of
from sarjit.ast_frontend.shapes import is_static, order_of_strides
from sarjit.ast_frontend.source import definition
from sarjit.ast_frontend.stage import Lessons, PathEnds, Restart, Stage, stage
from sarjit.ast_frontend.state import now
from sarjit.lowering.api import Index, as_array, cast, declare, result_type, scalarised, select
from sarjit.lowering.attempts import until_learnt
from sarjit.lowering.printer import prune
from sarjit.lowering.stores import assign
from sarjit.lowering.stream.declarations import stream_declarations
from sarjit.lowering.stream.firing import END, Channel, Path
from sarjit.lowering.stream.forms import Form
from sarjit.lowering.stream.leaves import Leaf
from sarjit.lowering.stream.state import Slot, State
from sarjit.lowering.stream.support import NotedHostProgram, host_names
from sarjit.lowering.stream.tree import show


@dataclasses.dataclass
class Interpreted:
    """`body` yields whether the call ends its stage, and then each leaf of the state."""

    body: Block
    leaves: list[Leaf]
    slots: dict[Path, tuple[Slot, HostValue]]
    instances: dict[Path, type]
    kinds: list[Any]
    owner_of: Callable[[Node], Path]
    output: Channel | None
    host: NotedHostProgram
    updates: list[str]
    failures: list[str]
    types_show: bool  # whether a kernel, which gives a number one type, could differ

    @property
    def forms(self) -> dict[Path, Form]:
        return {path: slot.form for path, (slot, _) in self.slots.items()}


class Port(Extension):
    """One end of a channel."""

    def __init__(self, channel: Channel) -> None:
        super().__init__()
        self.birth, self._channel = 0, channel
        self.dtype, self.shape, self.depth = channel.dtype, channel.shape, channel.depth

    def read(self) -> Any:
        type = Tensor(self.dtype, self.shape)
        (tensor,) = stage().graph.add("sar.read", [], [type], channel=self._channel)
        return scalarised(Array.of(tensor, self.shape))

    def write(self, item: Any) -> None:
        target = generate(self.shape, self.dtype, lambda _: 0)
        assign(target, converted(item, self.dtype) if others_of(item) else item)
        stage().graph.add("sar.write", [target.tensor()], channel=self._channel)


@declare("sarjit.stateful.ports.wait", raw=True, spelling="")
def wait(ready: Any, fifo: Any) -> None:
    stage().graph.add("sar.wait", [node_of(truth(ready))])


@declare("sarjit.stateful.ports.attempt", raw=True, spelling="")
def attempt(step: Any) -> tuple[Number, Number]:
    current = stage()
    with trial(certain=False) as tried:
        ends = _ends(current.dispatch(step, (), {}))
    current.graph.splice(tried.block)
    fired = Scalar(current.graph.add("sar.attempted", [], [BOOL])[0], weak=True)
    if tried.ended:
        return False, False
    branch(fired, lambda: current.journal.apply(tried.changes), lambda: None)
    return fired, fired & ends


def _opened(result: Any) -> tuple[Number, Any]:
    """Whether there is a result, and what it then is."""
    return (result.present, result.value) if isinstance(result, Maybe) else (True, result)


def _ends(result: Any) -> Number:
    flag, value = _opened(result)
    if value is not None and not (isinstance(value, str) and value == END):
        remedy = "Write results to a port."
        raise CompileError(f"a stage returns None or END, not {describe(value)}", remedy)
    return value is not None and flag


def _deliver(result: Any) -> Channel | None:
    """Write what a scanned method returns, if it is not None."""
    flag, value = _opened(result)
    if value is None:
        return None
    options = options_of(value)
    results = [(chosen, _as_item(each)) for chosen, each in options]
    shapes = {item.shape for _, item in results if is_static(item.shape)}
    if len(shapes) > 1 or not all(is_static(item.shape) for _, item in results):
        remedy = "Return a fixed size, or write single items to a port of a network."
        raise CompileError("data decides the size of what this method returns", remedy)
    typed = (blend(each, ()) if is_number(each) else _as_item(each) for _, each in options)
    channel = Channel("y", result_type(*typed), shapes.pop(), "output")

    def element(index: Index) -> Number:
        number = None
        for chosen, item in results:
            found = cast(item.load(index), channel.dtype)
            number = found if number is None else select(chosen, found, number)
        return number

    item = generate(channel.shape, channel.dtype, element)
    branch(flag, lambda: Port(channel).write(item), lambda: None)
    return channel


def _in_common_types(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_in_common_types, value))
    return blend(value, ())


def _as_item(result: Any) -> Array:
    value = _in_common_types(plain(result))
    if not (isinstance(value, Array | tuple | list) or is_number(value)):
        remedy = "Return a number, an array, a tuple of numbers, or None."
        raise CompileError(f"a stream cannot carry {describe(result)}", remedy)
    item = as_array(value)
    if doubt := getattr(value, "doubt", None) or item.doubt:
        raise doubt
    return item


class _Owners:
    """Which instance's method was being interpreted when each node was made."""

    def __init__(self, paths: dict[Record, Path]) -> None:
        self.paths = paths
        self._times: list[int] = [0]
        self._owners: list[Path] = [()]

    def dispatch(self, callee: Any, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        instance = callee.instance if isinstance(callee, Method) else callee
        if not isinstance(instance, Record) or instance not in self.paths:
            return dispatch(callee, arguments, keywords)
        outer = self._owners[-1]
        self._switch(self.paths[instance])
        try:
            return dispatch(callee, arguments, keywords)
        finally:
            self._switch(outer)

    def _switch(self, owner: Path) -> None:
        self._times.append(now())
        self._owners.append(owner)

    def of(self, node: Node) -> Path:
        return self._owners[bisect.bisect(self._times, node.birth) - 1]


def interpret(
    method: Any,
    source: Channel | None,
    *,
    ports: dict[int, Channel] | None = None,
    varying: Collection[Path] = (),
    fixes_globals: bool = True,
    keeps_first: bool = False,
) -> Interpreted:
    """One call on an item of `source`, or with no argument. `ports` are objects, by identity.

    With `keeps_first`, a number that only starts with another type is a blend of the two.
    """
    function = method.__func__
    text, node = definition(function)
    position = text.position(node, function.__code__.co_name, None)
    stand_ins = {key: Port(channel) for key, channel in (ports or {}).items()}
    tried: list[dict[Path, Slot]] = [{}]

    def new_stage(lessons: Lessons) -> Stage:
        return Stage(stream_declarations(), NotedHostProgram(host_names()), lessons, dispatch)

    def attempt(current: Stage) -> Interpreted:
        current.graph.position, current.keeps_types = position, True
        try:
            state = State(method.__self__, tried[-1], varying, stand_ins)
            owners = _Owners(state.owners)
            current.dispatch = owners.dispatch
            ends, output = _call(function, state, source)
            current.graph.position = position
            pinned = _integers_outside(state) if fixes_globals else []
            _settle(state.next_slots(keeps_first), tried, pinned)
            return _finish(state, tried[-1], owners, ends, output)
        except Exception as error:
            raise located(error, position) from error.__cause__

    return until_learnt(new_stage, attempt)


def _call(function: Any, state: State, source: Channel | None) -> tuple[Number, Channel | None]:
    current = stage()
    callee = admit(current.host.assume(HostValue("function", varies=True), function))
    arguments = [state.instance] if source is None else [state.instance, Port(source).read()]
    try:
        result = current.dispatch(callee, tuple(arguments), {})
    except PathEnds:
        return False, None
    inputs = (each.array.base for each in current.inputs)
    if current.adopted or any(base.version.op for base in inputs):
        raise CompileError(
            "this method changes a global, or an object that is not held by its attributes",
            "Keep state in attributes: numbers, arrays, lists, dicts and your own objects.",
        )
    return (_ends(result), None) if source is None else (False, _deliver(result))


def _settle(
    slots: dict[Path, Slot], tried: list[dict[Path, Slot]], pinned: list[HostValue]
) -> None:
    """Start again, unless the slots have settled and these integers are constants."""
    stage().lessons.pinned.update(host.key for host in pinned)
    if slots != tried[-1]:
        if slots in tried:
            path = next(path for path in slots if slots[path] != tried[-1].get(path))
            message = f"the type of {show(path)} keeps changing from one call to the next"
            raise CompileError(message, "Convert it to one type where it is assigned.")
        tried.append(slots)
    elif not pinned:
        return
    raise Restart


def _integers_outside(state: State) -> list[HostValue]:
    """Integer globals, and the like, which are parameters so far."""
    current = stage()
    scalars = (value for value in current.admitted.values() if isinstance(value, Scalar))
    hosts = (value.host for value in scalars if value.dtype.kind in "biu" and value.host)
    return [host for host in hosts if host.key not in current.lessons.pinned | state.loose]


def _finish(
    state: State, slots: dict[Path, Slot], owners: _Owners, ends: Number, output: Channel | None
) -> Interpreted:
    current = stage()
    state.leave()
    finals = [leaf.final for leaf in state.leaves if leaf.final]
    current.graph.add("func.return", [node_of(ends), *finals])
    body = Block(None)
    body.ops = current.graph.constants.ops + current.graph.body.ops
    used: set[Node] = set()
    prune(body, used)
    leaves = state.leaves + [_leaf_of(k, p.node, p.host) for k, p in enumerate(current.parameters)]
    return Interpreted(
        body,
        [leaf for leaf in leaves if leaf.final or leaf.node in used or leaf.node.type.shape],
        {path: (slot, state.host_of(path)) for path, slot in slots.items()},
        {path: current.host.example(record.kind) for record, path in state.owners.items()},
        state.kinds,
        owners.of,
        output,
        typing.cast(NotedHostProgram, current.host),
        state.updates,
        [failure.text for failure in current.failures],
        current.types_show,
    )


def _leaf_of(number: int, node: Node, host: HostValue) -> Leaf:
    """For a parameter of the frontend's own, which takes an array's axes in their memory order."""
    example = stage().host.example(host)
    if isinstance(node.type, Tensor) and not example.flags.c_contiguous:
        order = order_of_strides(example.shape, [example.strides])
        host = HostValue(f"{{}}.transpose({order}).copy()", host)
    return Leaf(("constant", number), node, host, is_attribute=False)
