"""Writes random NumPy programs, running each statement as it goes to learn shapes and dtypes."""

import copy
import textwrap

import numpy as np

import sarjit

SIZES = (0, 1, 1, 2, 3, 3, 5, 7, 8, 16, 17, 33, 48)
# These reach threads, tile movers, FFTs along a line and lines that are cut into segments.
LONG_SIZES = (64, 100, 256, 300, 521, 4099, 6144, 20000)
MOST_ELEMENTS = 300_000


class Program:
    """A function `program`, of the arguments that were made for it, which returns its variables."""

    dtypes = ()
    statements = ()

    def __init__(self, random):
        self.random = random
        self.rng = np.random.default_rng(random.getrandbits(32))
        self.lines = []
        self.names = 0
        self.arguments = {}
        shape = self.shape()
        for name in "abc"[: random.randint(1, 3)]:
            self.arguments[name] = self.array(shape if random.random() < 0.7 else self.shape())
        self.arguments |= {"k": random.randint(-3, 5), "w": random.choice([0.5, -1.25, 3.0])}
        self.peak = 1.0
        self.replay([])
        for _ in range(random.randint(1, 9)):
            self.attempt(random.choice(self.statements))
        self.finish()
        variables = [name for name in self.scope if name.startswith("v")]
        self.results = variables[-1:] + [name for name in variables[:-1] if random.random() < 0.2]

    @property
    def source(self):
        body = "\n".join([*self.lines, f"return [{', '.join(self.results)}]"])
        header = (
            f"import numpy as np\nimport sarjit\n\n\ndef program({', '.join(self.arguments)}):\n"
        )
        return header + textwrap.indent(body, "    ") + "\n"

    def fresh_arguments(self):
        return [
            value[1](value[0].copy()) if isinstance(value, tuple) else value
            for value in self.arguments.values()
        ]

    def shape(self):
        while True:
            sizes = LONG_SIZES + SIZES if self.random.random() < 0.3 else SIZES
            shape = [self.random.choice(sizes) for _ in range(self.random.choice([1, 2, 2, 2, 3]))]
            if np.prod(shape) <= MOST_ELEMENTS // 2:
                return tuple(shape)

    def array(self, shape):
        """The memory of an argument, and how to view it."""
        dtype = np.dtype(self.random.choice(self.dtypes))
        stored, view = self.random.choice(
            [
                *[(shape, lambda x: x)] * 5,
                (shape[::-1], lambda x: x.T),
                (shape, lambda x: x[::-1]),
                ((*shape[:-1], 2 * shape[-1]), lambda x: x[..., ::2]),
            ]
        )
        parts = self.rng.integers(-20, 20, (2, *stored)) / (4 if dtype.kind in "fc" else 1)
        values = parts[0] + 1j * parts[1] if dtype.kind == "c" else parts[0].astype(int)
        return (parts[0] if dtype.kind == "f" else values).astype(dtype), view

    def replay(self, lines):
        self.scope = dict(zip(self.arguments, self.fresh_arguments(), strict=True))
        with np.errstate(all="raise", under="ignore"):
            exec("\n".join(lines), {"np": np, "sarjit": sarjit}, self.scope)

    def attempt(self, statement):
        """Keeps the statement if NumPy runs it cleanly."""
        before = copy.copy(self.scope)
        try:
            text = textwrap.dedent(statement(self))
            self.replay([*self.lines, text])
            arrays = [np.asarray(value) for value in self.scope.values()]
            if all(x.size <= MOST_ELEMENTS and x.ndim <= 4 and self.allows(x) for x in arrays):
                self.lines.append(text.strip("\n"))
                self.peak = max(self.peak, *(float(abs(x * 1.0).max(initial=0)) for x in arrays))
                return
        except (ArithmeticError, IndexError, TypeError, ValueError, np.exceptions.ComplexWarning):
            pass
        self.scope = before

    def finish(self):
        """May add a statement that NumPy has not run."""

    def allows(self, array):
        return array.dtype != np.float16 and np.isfinite(array).all()

    def new(self):
        self.names += 1
        return f"v{self.names}"

    def pick(self, like=None, least_rank=1):
        """A variable that holds an array, more often a recent one, and that array."""
        found = [
            (name, value)
            for name, value in self.scope.items()
            if isinstance(value, np.ndarray) and value.ndim >= least_rank
            if like is None or value.shape == like.shape
        ]
        if not found:
            raise IndexError
        return found[-1] if self.random.random() < 0.6 else self.random.choice(found)

    def one_of(self, *choices):
        return self.random.choice(choices)

    def axis(self, array):
        return self.random.randrange(-array.ndim, array.ndim)

    def cut(self, size):
        start, stop = (self.one_of("", "", self.random.randint(-size - 1, size + 1)) for _ in "ab")
        return self.one_of(":", ":", "1:", ":-1", "::-1", "::2", f"{start}:{stop}", f"{start}::-3")

    def key(self, array):
        parts = [
            self.cut(size) if self.random.random() < 0.8 else str(self.random.randint(-size, size))
            for size in array.shape
        ]
        return ", ".join(parts)

    def along(self, array, axis, text):
        """An expression of one axis, shaped to broadcast along `axis` of `array`."""
        return f"({text})[:{', None' * (array.ndim - 1 - axis % array.ndim)}]"

    def line(self, array, axis, index):
        """The key of a slab of `array` at `index` on `axis`."""
        return ", ".join([":"] * (axis % array.ndim) + [index])

    def view(self):
        x, array = self.pick()
        order = tuple(self.random.sample(range(array.ndim), array.ndim))
        form = self.one_of(
            f"{x}[{self.key(array)}]",
            f"{x}[{self.key(array)}]",
            f"{x}.T",
            f"{x}.transpose{order}",
            f"{x}[None]",
            f"np.flip({x}, {self.axis(array)})",
            f"{x}.real",
        )
        return f"{self.new()} = {form}"

    def rearrange(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        axis = self.axis(array)
        n = array.shape[axis]
        widths = [(self.one_of(0, 0, 3), self.one_of(0, 1, n)) for _ in array.shape]
        form = self.one_of(
            f"np.roll({x}, {self.one_of('k', 1, -5)}, {axis})",
            f"np.fft.fftshift({x})",
            f"np.fft.ifftshift({x}, axes={axis})",
            f"np.concatenate([{x}, {y}], {axis})",
            f"np.stack([{x}, {y}], {axis})",
            f"np.pad({x}, {widths}, {self.one_of('constant', 'constant', 'edge', 'wrap')!r})",
            f"np.take({x}, np.arange({self.one_of(n, 5)}) * 3 % {max(n, 1)}, {axis})",
            f"{x}.T.copy()",
            f"{x}.copy().reshape({array.shape[::-1]})",
            f"{x}.flatten()",
            f"np.repeat({x}, 2, {axis})",
            f"np.zeros_like({x})",
        )
        return f"{self.new()} = {form}"

    def store(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        key = self.key(array)
        axis = self.axis(array)
        later, earlier = self.line(array, axis, "1:"), self.line(array, axis, ":-1")
        return self.one_of(
            f"{x}[{key}] = {self.one_of('k', 'w', 0)}",
            f"{x}[{key}] {self.one_of('=', '+=', '-=')} {y}[{key}]",
            f"{x}[{later}] {self.one_of('=', '+=')} {y}[{earlier}]",
            f"{x}[{earlier}] = {y}[{later}] * 2",
            f"{x}[...] = {y}[::-1]",
            f"{x} {self.one_of('+=', '-=')} {y}",
        )

    def line_loop(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        axis = self.axis(array)
        n, new = array.shape[axis], self.new()
        here, before = self.line(array, axis, "i"), self.line(array, axis, "i - 1")
        work = self.line_work(f"{y}[{here}]", array.ndim - 1)
        return self.one_of(
            f"""
            {new} = np.zeros({x}.shape, {self.wide_type(array)})
            for i in range({n}):
                {new}[{here}] = {work}
            """,
            f"""
            for i in range({self.one_of(0, 1)}, {n}, {self.one_of(1, 1, 2)}):
                {x}[{here}] = {work}
            """,
            f"""
            for i in range(1, {n}):
                {x}[{here}] = {y}[{before}]
            """,
            f"""
            {new} = np.zeros({np.delete(array.shape, axis).tolist()}, {self.wide_type(array)})
            for i in range({n}):
                {new} += {self.summand(work)}
            """,
        )

    def rebinding_loop(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        first, second = self.new(), self.new()
        return f"""
            {first}, {second} = {x}.copy(), {y}.astype({x}.dtype)
            for _ in range({self.one_of("k", 20)}):
                {first}, {second} = {second}, {self.one_of(first, f"np.roll({first}, 1, 0)")}
            """
