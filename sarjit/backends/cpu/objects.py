"""Writes LLVM IR that works on Python's objects and NumPy's arrays."""

from collections.abc import Sequence

from sarjit.backends.cpu.functions import FunctionWriter

NONE = "@_Py_NoneStruct"

# Python's stable binary interface: every object has a header, which ends with its type.
HEADER = object.__basicsize__
TYPE = HEADER - tuple.__itemsize__
# NumPy 2's binary interface: the fields of an ndarray and of a dtype, after the header.
ARRAY_DATA, ARRAY_NDIM, ARRAY_SHAPE, ARRAY_STRIDES = 0, 8, 16, 24
ARRAY_BASE, ARRAY_DTYPE, ARRAY_FLAGS = 32, 40, 48
DTYPE_KIND, DTYPE_BYTE_ORDER, DTYPE_ITEM_SIZE = 8, 10, 24

ROW_MAJOR, ALIGNED, WRITEABLE = 0x1, 0x100, 0x400

# How a built-in function takes its arguments.
FASTCALL, KEYWORDS = 0x80, 0x2


def method_definition(symbol: str, name: str, function: str, flags: int = FASTCALL) -> str:
    """A `PyMethodDef`. Its documentation is only the signature that `inspect` asks for."""
    name_text = string(f"{symbol}.name", name)
    doc_text = string(f"{symbol}.doc", f"{name}(*arguments, **keywords)\n--\n\n")
    fields = f"ptr @{symbol}.name, ptr @{function}, i32 {flags}, ptr @{symbol}.doc"
    return f"{name_text}{doc_text}@{symbol} = constant {{ptr, ptr, i32, ptr}} {{{fields}}}\n"


def string(symbol: str, text: str) -> str:
    data = text.encode() + b"\0"
    escaped = data.hex("\\")
    return f'@{symbol} = constant [{len(data)} x i8] c"\\{escaped}"\n'


class ObjectWriter(FunctionWriter):
    def external(self, symbol: str) -> str:
        self.globals[f"{symbol} = external global i8"] = None
        return symbol

    def python(self, result: str, name: str, *objects: str) -> str:
        return self.call(result, name, *(("ptr", each) for each in objects))

    def field(self, type: str, owner: str, offset: int) -> str:
        """What lies `offset` bytes after the header."""
        return self.get(self.moved(owner, HEADER + offset), type)

    def type_of(self, owner: str) -> str:
        return self.field("ptr", owner, TYPE - HEADER)

    def length(self, items: str) -> str:
        return self.field("i64", items, 0)

    def item(self, items: str, k: int | str) -> str:
        """Of a tuple."""
        return self.get(self.word(self.moved(items, tuple.__basicsize__), k))

    def argument(self, k: int | str) -> str:
        return self.get(self.word("%arguments", k))

    def packed(self, type: str, values: Sequence[object]) -> str:
        """An array of words on the stack."""
        first = self.variable(f"[{len(values)} x {type}]")
        for k, value in enumerate(values):
            self.put(self.word(first, k), str(value), type)
        return first

    def new_array(self, dtype: str, shape: Sequence[object]) -> str:
        """What `np.empty` gives, or null."""
        self.python("void", "Py_IncRef", dtype)
        kind = ("ptr", self.external("@PyArray_Type")), ("ptr", dtype)
        sizes = ("i32", str(len(shape))), ("ptr", self.packed("i64", shape))
        null = "ptr", "null"
        return self.call(
            "ptr", "PyArray_NewFromDescr", *kind, *sizes, null, null, ("i32", "0"), null
        )

    def call_object(self, function: str, *arguments: str) -> str:
        given = ("ptr", self.packed("ptr", arguments)), ("i64", str(len(arguments)))
        return self.call("ptr", "PyObject_Vectorcall", ("ptr", function), *given, ("ptr", "null"))
