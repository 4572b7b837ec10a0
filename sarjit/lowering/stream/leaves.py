"""Takes state of each form apart into what machine code is given, and puts it together again."""

import collections
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from sarjit.ast_frontend import blends
from sarjit.ast_frontend.arrays import Array, Base
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.graph import DType, Node, Tensor
from sarjit.ast_frontend.host import HostValue, literal
from sarjit.ast_frontend.inputs import admit
from sarjit.ast_frontend.objects import (
    Either,
    ListValue,
    Maybe,
)
from sarjit.ast_frontend.protocols import items
from sarjit.ast_frontend.rows import Field, Item, Rows
from sarjit.ast_frontend.scalars import (
    BOOL,
    INT64,
    Scalar,
    cast,
    full_range,
    make_complex,
    node_of,
    real_dtype,
    select,
    supported,
)
from sarjit.ast_frontend.stage import stage
from sarjit.lowering.api import as_array
from sarjit.lowering.families.python_collections import DequeValue
from sarjit.lowering.stream.firing import Path
from sarjit.lowering.stream.forms import Form, choices, form_of
from sarjit.lowering.stream.tree import show

# In the paths of the leaves that say which case a blend is of, and what it then is.
CASE = "python_type"


@dataclasses.dataclass(eq=False)
class Leaf:
    """A real number or a row-major array that the machine code is given."""

    path: Path
    node: Node
    wire: HostValue
    is_state: bool = False
    final: Node | None = None
    is_attribute: bool = True  # and not a global, say


# Takes what a slot holds after the call. Gives the source text that rebuilds it on the host.
Leave = Callable[[Any], str]


class Leaves:
    def __init__(self) -> None:
        self.leaves: list[Leaf] = []
        self.kinds: list[Any] = []  # the classes and the cases that the host program names
        self._program = stage().host
        self._originals: dict[Path, Any] = {}  # what each array and container held at first
        self._numbers = 0

    def _require_class(self, kind: HostValue) -> None:
        self._program.require(f"{{}} is kinds[{len(self.kinds)}]", kind)
        self.kinds.append(self._program.example(kind))

    def _require_sequence(self, host: HostValue) -> None:
        example = self._program.example(host)
        is_deque = isinstance(example, collections.deque)
        kind = "resolve('collections.deque')" if is_deque else type(example).__name__
        limit = f" and {{0}}.maxlen == {example.maxlen}" if is_deque else ""
        self._program.require(
            f"type({{0}}) is {kind} and len({{0}}) == {len(example)}{limit}", host
        )

    def _sequence(self, path: Path, example: Any, contents: Any) -> Any:
        contents = contents if isinstance(contents, Rows) else tuple(contents)
        if isinstance(example, tuple):
            return contents
        is_deque = isinstance(example, collections.deque)
        made = DequeValue(contents, example.maxlen) if is_deque else ListValue(contents)
        made.birth, self._originals[path] = 0, contents
        return made

    def _leaf(self, path: Path, type: DType | Tensor, wire: HostValue, is_state: bool) -> Leaf:
        self.leaves.append(Leaf(path, Node(type), wire, is_state))
        self.leaves[-1].node.birth = 0
        self._program.name(wire)
        return self.leaves[-1]

    def _enter(self, form: Form, path: Path, host: HostValue, in_place: bool) -> tuple[Any, Leave]:
        if form.kind == "none":
            self._program.require("{} is None", host)
            return None, lambda _: "None"
        if form.optional:
            return self._enter_optional(dataclasses.replace(form, optional=False), path, host)
        if form.cases:
            return self._enter_blend(form, path, host)
        if form.kind == "number":
            return self._enter_number(form, path, host)
        if form.kind == "choice":
            return self._enter_choice(form.options, path, host)
        if form.kind == "array":
            return self._enter_array(form, path, host, in_place)
        self._require_sequence(host)
        if form.kind == "rows":
            return self._enter_rows(form, path, host)
        pairs = [self._enter(f, (*path, k), host.item(k), False) for k, f in enumerate(form.items)]

        def leave(value: Any) -> str:
            texts = (pair[1](item) for pair, item in zip(pairs, items(value), strict=True))
            return ("[{}]" if form.container is list else "({})").format(", ".join(texts) + ",")

        return self._sequence(path, self._program.example(host), [p[0] for p in pairs]), leave

    def _enter_optional(self, form: Form, path: Path, host: HostValue) -> tuple[Any, Leave]:
        zero = f"np.zeros({form.shape}, {literal(form.dtype)})"
        filled = f"({zero if form.kind == 'array' else form.type_name + '(0)'})"
        value, leave_value = self._enter(
            form, path, HostValue(f"({filled} if {{0}} is None else {{0}})", host), False
        )
        flag = Form("number", weak=True)
        present, leave_flag = self._enter(
            flag, (*path, "present"), HostValue("({} is not None)", host), False
        )

        def leave(final: Any) -> str:
            if not isinstance(final, Maybe):
                final = Maybe(value if final is None else final, final is not None, None)
            return f"({leave_value(final.value)} if {leave_flag(final.present)} else None)"

        return Maybe(value, present, None), leave

    def _enter_choice(self, options: Any, path: Path, host: HostValue) -> tuple[Any, Leave]:
        listed = HostValue(literal(options))
        if type(options[0]) is not str:
            self._require_class(HostValue("type({})", host))
            listed = HostValue("tuple(type({}))", host)
        stage().lessons.mixed.add("")
        place = HostValue("{}.index({})", listed, host)
        index, leave_index = self._enter_number(Form("number", INT64, weak=True), path, place)

        def leave(value: Any) -> str:
            final = 0
            for flag, each in choices(value):
                final = select(flag, options.index(each), final)
            return f"{self._program.name(listed)}[{leave_index(final)}]"

        pairs = ((index == k, admit(listed.item(k))) for k in range(len(options)))
        return Either(tuple(pairs)), leave

    def _enter_blend(self, form: Form, path: Path, host: HostValue) -> tuple[Any, Leave]:
        """Its leaves are the common number, the number of its case, and each case's value."""
        known = (blends.constant_of(case) if case[1] else case[0] for case in form.cases)
        listed = HostValue(f"kinds[{len(self.kinds)}]", varies=True)
        self.kinds.append((form.number_type, *known))
        self._program.assume(listed, self.kinds[-1])
        place = HostValue("case_number({}, {})", host, listed)

        def enter(kind: type, at: Path) -> tuple[Any, Leave]:
            own = Form("number", np.dtype(kind), weak=not issubclass(kind, np.generic))
            return self._enter_number(own, at, HostValue(f"as_type({{}}, {own.type_name})", host))

        common, leave_common = enter(form.number_type, path)
        index, leave_index = self._enter_number(
            Form("number", INT64, weak=True), (*path, CASE), place
        )
        cases = dict(enumerate(form.cases, 1))
        values = {k: enter(kind, (*path, CASE, k)) for k, (kind, text) in cases.items() if not text}

        def leave(value: Any) -> str:
            final, texts = 0, [leave_common(blends.converted(value, form.dtype))]
            for k, case in cases.items():
                flag, number = blends.as_case(value, case)
                final = select(flag, k, final)
                texts.append(values[k][1](number) if k in values else f"{listed.template}[{k}]")
            return f"({', '.join(texts)})[{leave_index(final)}]"

        others = (
            (index == k, values[k][0] if k in values else blends.constant_of(case))
            for k, case in cases.items()
        )
        return blends.blend(common, others), leave

    def _require_number(self, form: Form, path: Path, example: Any) -> str:
        """A test of `{0}`: it has the type that it settles on, or may be `converted` to it."""
        test = f"type({{0}}) is {form.type_name}"
        test += " and -(1 << 63) <= {0} < 1 << 63" * (form.type_name == "int")
        low, high = full_range(form.dtype) if form.dtype.kind in "biu" else (None, None)
        is_real = form.dtype.kind == "c" or not np.iscomplexobj(example)
        if not is_real or (low is not None and not (low <= example <= high and example % 1 == 0)):
            raise CompileError(
                f"{show(path)} holds {example}, and a call makes it a {form.type_name}",
                "Start it in __init__ with the type that it keeps, in at most 64 bits.",
            )
        if form_of(example, path) == Form("number", form.dtype, weak=form.weak):
            return test
        return f"{test} or converted and identical({{0}}, {literal(example)})"

    def _enter_number(self, form: Form, path: Path, host: HostValue) -> tuple[Any, Leave]:
        example, dtype = self._program.example(host), form.dtype
        self._program.require(self._require_number(form, path, example), host)
        if dtype.kind == "c":
            wires = {(*path, part): host.attribute(part) for part in ("real", "imag")}
        else:
            as_it_is = dtype.kind == "f" or (
                dtype != BOOL and isinstance(example, int | np.integer)
            )
            wires = {path: host if as_it_is else HostValue("int({})", host)}
        leaves = [self._leaf(at, real_dtype(dtype), wire, True) for at, wire in wires.items()]
        results = ", ".join(f"s[{self._numbers + k}]" for k in range(len(leaves)))
        self._numbers += len(leaves)

        def leave(value: Any) -> str:
            value = cast(value, dtype)
            for leaf, part in zip(leaves, (value.real, value.imag), strict=False):
                leaf.final = node_of(part)
            number = f"complex({results})" if dtype.kind == "c" else results
            return number if form.weak and dtype != BOOL else f"{form.type_name}({number})"

        scalars = [Scalar(leaf.node) for leaf in leaves]
        node = (make_complex(*scalars) if dtype.kind == "c" else scalars[0]).node
        node.birth = 0
        return Scalar(node, form.weak), leave

    def _enter_array(
        self, form: Form, path: Path, host: HostValue, in_place: bool | None
    ) -> tuple[Any, Leave]:
        """With `in_place` None, it is not state. The launcher checks the layout of what it gets."""
        program, example = self._program, self._program.example(host)
        program.require(
            f"type({{}}) is {'ndarray' if type(example) is np.ndarray else 'np.memmap'}", host
        )
        is_ready = (
            example.flags.c_contiguous and example.flags.aligned and example.dtype == form.dtype
        )
        wire = host
        if not is_ready or in_place is False:
            first = "converted and " * (supported(example.dtype) != form.dtype)
            dtypes = (HostValue(literal(each.dtype)) for each in (form, example))
            program.require(f"{{0}}.dtype == {{1}} or {first}{{0}}.dtype == {{2}}", host, *dtypes)
            wire = HostValue("{}.astype({}, 'C')", host, HostValue(literal(form.dtype)))
        leaf = self._leaf(
            path, Tensor(supported(form.dtype), form.shape), wire, in_place is not None
        )
        array = Array.whole(Base(leaf.node, form.shape))
        array.birth = array.base.birth = 0
        array.readonly = in_place is not False and not example.flags.writeable
        self._originals[path] = leaf.node

        def leave(value: Array) -> str:
            leaf.final = value.tensor()
            return program.name(wire)

        return array, leave

    def _enter_rows(self, form: Form, path: Path, host: HostValue) -> tuple[Any, Leave]:
        program, example = self._program, self._program.example(host)
        for item in {repr(item): item for item in example}.values():
            self._require_number(form, path, item)
        kinds = {form.type_name, *(form_of(item, path).type_name for item in example)}
        allowed = (
            HostValue("{" + ", ".join(sorted(each)) + "}") for each in (kinds, [form.type_name])
        )
        program.require("({1} if converted else {2}).issuperset(map(type, {0}))", host, *allowed)
        wire = HostValue("np.array({}, {})", host, HostValue(literal(form.dtype)))
        leaf = self._leaf(path, Tensor(form.dtype, form.shape), wire, True)

        def leave(value: ListValue) -> str:
            rows = value.contents
            array = rows.columns()[0] if isinstance(rows, Rows) else as_array(list(rows))
            leaf.final = (array if array.dtype == form.dtype else array.copy(form.dtype)).tensor()
            return ("{}.tolist()" if form.weak else "list({})").format(program.name(wire))

        item = Item((Field(form.dtype, (), form.weak),), None)
        return self._sequence(path, example, Rows(item, (leaf.node,), form.shape[0])), leave
