"""Writes functions in LLVM IR."""

import contextlib
import hashlib
from collections.abc import Iterator
from typing import Any


class FunctionWriter:
    """The body of one function. Variables are stack slots, which LLVM turns into registers."""

    def __init__(self) -> None:
        self.globals: dict[str, None] = {}
        self._slots: list[str] = []
        self._lines: list[str] = []
        self._declared: set[str] = set()
        self._count = 0

    def function(self, head: str) -> str:
        """What has been written, with the globals that are new to it. Another may follow."""
        new = [each for each in self.globals if each not in self._declared]
        text = "\n".join([*new, f"define {head} {{", *self._slots, *self._lines, "}", ""])
        self._declared, self._slots, self._lines = set(self.globals), [], []
        return text

    def _fresh(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def do(self, instruction: str) -> None:
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        name = f"%{self._fresh()}"
        self.do(f"{name} = {instruction}")
        return name

    def variable(self, type: str, first: str | None = None, align: int = 8) -> str:
        name = f"%{self._fresh()}"
        self._slots.append(f"{name} = alloca {type}, align {align}")
        if first is not None:
            self.put(name, first, type)
        return name

    def get(self, address: str, type: str = "ptr") -> str:
        return self.let(f"load {type}, ptr {address}")

    def put(self, address: str, value: str, type: str = "ptr") -> None:
        self.do(f"store {type} {value}, ptr {address}")

    def add(self, counter: str, step: int | str) -> str:
        """Add to an int64 variable, and give what it then holds."""
        total = self.let(f"add nsw i64 {self.get(counter, 'i64')}, {step}")
        self.put(counter, total, "i64")
        return total

    def rarely(self, condition: str) -> str:
        return self.call("i1", "llvm.expect.i1", ("i1", condition), ("i1", "false"))

    def call(self, result: str, name: str, *arguments: tuple[str, str]) -> str:
        self.globals[f"declare {result} @{name}({', '.join(t for t, _ in arguments)})"] = None
        text = f"call {result} @{name}({', '.join(map(' '.join, arguments))})"
        if result != "void":
            return self.let(text)
        self.do(text)
        return ""

    def forget_loads(self) -> None:
        """LLVM may not reuse an earlier load for a later one. It takes no instruction."""
        self.do('fence syncscope("singlethread") acquire')

    def table(self, data: bytes) -> str:
        name, text = f"@table{hashlib.sha256(data).hexdigest()[:16]}", data.hex("\\")
        self.globals[f'{name} = private constant [{len(data)} x i8] c"\\{text}", align 8'] = None
        return name

    def move(self, target: str, source: str, size: int | str) -> None:
        arguments = ("ptr", target), ("ptr", source), ("i64", str(size)), ("i1", "false")
        self.call("void", "llvm.memmove.p0.p0.i64", *arguments)

    @contextlib.contextmanager
    def when(self, condition: str, returns: bool = False) -> Iterator[None]:
        inside, after = self._fresh(), self._fresh()
        self.do(f"br i1 {condition}, label %{inside}, label %{after}\n{inside}:")
        yield
        self.do(f"{after}:" if returns else f"br label %{after}\n{after}:")

    def unless(self, condition: str) -> contextlib.AbstractContextManager[None]:
        return self.when(self.let(f"xor i1 {condition}, true"))

    def jump_if(self, test: str, label: str) -> None:
        condition, after = self.let(test), self._fresh()
        self.do(f"br i1 {condition}, label %{label}, label %{after}\n{after}:")

    @contextlib.contextmanager
    def skippable(self) -> Iterator[str]:
        """Gives a label that follows the block."""
        after = self._fresh()
        yield after
        self.do(f"br label %{after}\n{after}:")

    def leave_for(self, label: str) -> None:
        self.do(f"br label %{label}\n{self._fresh()}:")

    def return_if(self, test: str, status: int | str) -> None:
        with self.when(self.let(test), returns=True):
            self.do(f"ret i64 {status}")

    @contextlib.contextmanager
    def repeated(self) -> Iterator[Any]:
        """Gives a function that leaves the loop unless its condition holds."""
        head, inside, after = self._fresh(), self._fresh(), self._fresh()
        self.do(f"br label %{head}\n{head}:")
        yield lambda going: self.do(f"br i1 {going}, label %{inside}, label %{after}\n{inside}:")
        self.do(f"br label %{head}\n{after}:")

    @contextlib.contextmanager
    def counting(self, end: str, step: int) -> Iterator[str]:
        counter = self.variable("i64", "0")
        with self.repeated() as only_while:
            index = self.get(counter, "i64")
            only_while(self.let(f"icmp slt i64 {index}, {end}"))
            yield index
            self.add(counter, step)

    def moved(self, address: str, offset: int | str) -> str:
        return self.let(f"getelementptr i8, ptr {address}, i64 {offset}")

    def word(self, first: str, k: int | str) -> str:
        """The address of one in an array of pointers."""
        return self.let(f"getelementptr ptr, ptr {first}, i64 {k}")
