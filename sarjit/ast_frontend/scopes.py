"""What a name means: a local variable, a closure cell, a global or a builtin."""

import builtins
from typing import Any

from sarjit.ast_frontend.adoption import adopted, begin_changing
from sarjit.ast_frontend.errors import CompileError
from sarjit.ast_frontend.host import HostValue, literal
from sarjit.ast_frontend.inputs import admit, library_value
from sarjit.ast_frontend.liveness import Names
from sarjit.ast_frontend.objects import Extension, HostObject, Maybe, definite, read_entry
from sarjit.ast_frontend.source import Definition, Source
from sarjit.ast_frontend.stage import stage
from sarjit.ast_frontend.state import UNBOUND, Cell


class Scope:
    """The variables of one call or comprehension, inside the real Python function `function`."""

    def __init__(self, names: Names, function: HostValue, parent: "Scope | None" = None) -> None:
        self.variables = {name: Cell(UNBOUND, name) for name in sorted(names)}
        self.function = function
        self.parent = parent

    def _cell(self, name: str) -> Cell | None:
        return self.variables.get(name) or (self.parent._cell(name) if self.parent else None)

    def read(self, name: str) -> Any:
        cell = self._cell(name)
        if cell is None:
            return self._read_outside(name)
        value = cell.value
        if value is UNBOUND:
            raise UnboundLocalError(f"local variable {name!r} has no value")
        unsure = isinstance(value, Maybe) and value.absent is UNBOUND
        return definite(value, name) if unsure else value

    def write(self, name: str, value: Any) -> None:
        cell = self._cell(name)
        if cell is None:
            raise CompileError(
                f"a kernel cannot assign to {name!r}, which lives outside it",
                f"Return the new value, or store into an array with {name}[...] = value.",
            )
        stage().journal.set(cell, value)

    def write_global(self, name: str, value: Any) -> None:
        if value is UNBOUND:
            raise CompileError(f"a kernel cannot delete the global {name!r}", "Assign None.")
        namespace = self._globals()
        (adopted(namespace, admit) or begin_changing(HostObject(namespace))).store(name, value)

    def _read_outside(self, name: str) -> Any:
        program = stage().host
        function = program.example(self.function)
        if name in function.__code__.co_freevars:
            cells = self.function.attribute("__closure__")
            cell = cells.item(function.__code__.co_freevars.index(name))
            return admit(cell.attribute("cell_contents"))
        namespace = self._globals()
        if (changing := adopted(namespace, admit)) and name in changing.held:
            return read_entry(changing.held[name])
        if name in function.__globals__:
            return admit(namespace.item(name))
        program.require("{} not in {}", HostValue(literal(name)), namespace)
        if not hasattr(builtins, name):
            raise NameError(f"name {name!r} is not defined")
        return admit(library_value(f"builtins.{name}"))

    def _globals(self) -> HostValue:
        # Helpers of one module share an expression, and so one parameter for each global.
        current = stage()
        own = self.function.attribute("__globals__")
        if not own.varies:
            return own
        shared = current.namespaces.setdefault(id(current.host.example(own)), own)
        if shared.key != own.key:
            current.host.require("{} is {}", own, shared)
        return shared


class Closure(Extension):
    """A function defined inside the kernel."""

    def __init__(
        self, definition: Definition, source: Source | None, scope: Scope, defaults: dict[str, Any]
    ) -> None:
        super().__init__()
        self.definition = definition
        self.source = source
        self.scope = scope
        self.defaults = defaults
