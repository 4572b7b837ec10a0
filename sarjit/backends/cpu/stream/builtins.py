"""Python's built-in functions, written in LLVM IR."""

from collections.abc import Callable
from typing import Any

from sarjit.backends.cpu import loader, thunk
from sarjit.backends.cpu.stream.writer import Writer

_DEFINITION = rf"""
@method_name = private constant [5 x i8] c"scan\00"
; 128 is METH_FASTCALL.
@{thunk.NAME} = constant {{ptr, ptr, i32, ptr}} {{ptr @method_name, ptr @method, i32 128, ptr null}}
"""
NONE = "@_Py_NoneStruct"

# Python's stable binary interface: every object has a header, which ends with its type.
HEADER = object.__basicsize__
TYPE = HEADER - tuple.__itemsize__
# NumPy 2's binary interface: the fields of an ndarray and of a dtype, after the header.
ARRAY_DATA, ARRAY_NDIM, ARRAY_SHAPE, ARRAY_BASE, ARRAY_DTYPE, ARRAY_FLAGS = 0, 8, 16, 32, 40, 48
DTYPE_KIND, DTYPE_BYTE_ORDER, DTYPE_ITEM_SIZE = 8, 10, 24


def builtin(code: Any, *objects: Any) -> Callable[..., Any]:
    """The function in linked `code`, with a tuple that starts with these objects as its `self`."""
    owner = (*objects, code)
    # The cycle collector must not unload the code, since it goes on to read the definition there.
    loader.untrack(owner)
    function: Callable[..., Any] = loader.new_builtin(code[thunk.NAME], owner, None)
    return function


class BuiltinWriter(Writer):
    def builtin(self) -> str:
        self.globals[_DEFINITION] = None
        return self.function("ptr @method(ptr %self, ptr %arguments, i64 %given)")

    def python(self, result: str, name: str, *objects: str) -> str:
        return self.call(result, name, *(("ptr", each) for each in objects))

    def field(self, type: str, owner: str, offset: int) -> str:
        """What lies `offset` bytes after the header."""
        return self.get(self.let(f"getelementptr i8, ptr {owner}, i64 {HEADER + offset}"), type)

    def type_of(self, owner: str) -> str:
        return self.field("ptr", owner, TYPE - HEADER)

    def length(self, items: str) -> str:
        return self.field("i64", items, 0)

    def item(self, items: str, k: int | str) -> str:
        """Of a tuple."""
        first = self.let(f"getelementptr i8, ptr {items}, i64 {tuple.__basicsize__}")
        return self.get(self.word(first, k))

    def argument(self, k: int) -> str:
        return self.get(self.word("%arguments", k))

    def miss_if(self, test: str) -> None:
        """Give None, and forget any exception."""
        self.globals[f"{NONE} = external global i8"] = None
        with self.when(self.rarely(self.let(test)), returns=True):
            self.python("void", "PyErr_Clear")
            self.python("void", "Py_IncRef", NONE)
            self.do(f"ret ptr {NONE}")
