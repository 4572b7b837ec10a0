"""Python's built-in functions, written in LLVM IR."""

from sarjit.backends.cpu import thunk
from sarjit.backends.cpu.objects import NONE, ObjectWriter, method_definition
from sarjit.backends.cpu.stream.writer import Writer


class BuiltinWriter(Writer, ObjectWriter):
    def builtin(self) -> str:
        self.globals[method_definition(thunk.NAME, "scan", "method")] = None
        return self.function("ptr @method(ptr %self, ptr %arguments, i64 %given)")

    def miss_if(self, test: str) -> None:
        """Give None, and forget any exception."""
        with self.when(self.rarely(self.let(test)), returns=True):
            self.python("void", "PyErr_Clear")
            self.python("void", "Py_IncRef", self.external(NONE))
            self.do(f"ret ptr {NONE}")
