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


class ExactProgram(Program):
    """Uses only arithmetic that IEEE 754 fixes, so it may branch on anything."""

    dtypes = "? i1 u1 i2 u2 i4 u4 i8 i8 u8 f4 f4 f8 f8".split()  # noqa: SIM905

    def term(self, *leaves, depth=2):
        if not depth or self.random.random() < 0.2:
            return self.one_of(*leaves)
        p = self.term(*leaves, depth=depth - 1)
        q = self.one_of(self.term(*leaves, depth=depth - 1), "k", "w", "3", "0.5")
        return self.one_of(
            f"({p} {self.one_of('+', '-', '*', '+', '/', '//', '%', '<', '==', '&', '^')} {q})",
            f"({p} {self.one_of('+', '-', '*')} {q})",
            f"np.{self.one_of('minimum', 'maximum')}({p}, {q})",
            f"np.{self.one_of('abs', 'floor', 'sign', 'square')}({p})",
            f"np.sqrt(np.abs({p} * np.float32(1)))",
            f"np.clip({p}, 0, 9).astype(np.{self.one_of('int32', 'int64', 'float32', 'uint8')})",
        )

    def line_work(self, line, rank):
        return self.term(line, depth=1)

    def wide_type(self, array):
        return "np.int64" if array.dtype.kind != "f" else "np.float64"

    def summand(self, work):
        return f"np.floor({work}).astype(np.int32)"

    def elementwise(self):
        x, array = self.pick()
        axis = self.axis(array)
        ramp = self.along(array, axis, f"np.arange({array.shape[axis]})")
        leaves = x, self.pick(like=array)[0], self.one_of(x, ramp, self.pick()[0])
        term = self.term(*leaves)
        return f"{self.new()} = {self.one_of(term, term, f'np.where({x} > 1, {term}, {x})')}"

    def reduce(self):
        x, array = self.pick()
        axis = self.one_of(None, self.axis(array), self.axis(array))
        keep = self.one_of("", ", keepdims=True")
        whole = f"np.floor({x}).astype(np.int64)"
        form = self.one_of(
            f"{x}.{self.one_of('max', 'min', 'argmax', 'any', 'all')}(axis={axis}{keep})",
            f"{whole}.sum(axis={axis}{keep})",
            f"{x} - {x}.max(axis={axis}, keepdims=True)",
            f"np.cumsum({x}, {axis})",
            f"np.sort({x}, {axis})",
        )
        return f"{self.new()} = {form}"

    def select(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        axis = self.axis(array)
        places = f"np.abs({y}).astype(np.int64) % {max(array.shape[axis], 1)}"
        return self.one_of(
            f"{self.new()} = {x}[{y} > 1]",
            f"{x}[{y} > 1] = 1",
            f"{self.new()} = np.take_along_axis({x}, {places}, {axis})",
            f"{x}[np.arange(5) * 2 % len({x})] = {y}[np.arange(5) % len({y})]",
        )

    def scalar_loop(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        new, counters = self.new(), "ijmn"[: array.ndim]
        here = ", ".join(counters)
        term = self.term(f"{x}[{here}]", f"{y}[{here}]", depth=1)
        body = self.one_of(
            f"{x}[{here}] = {y}[{here}]",
            f"{new} += int({term} % 100)",
            f"if {term} > 1:\n    {x}[{here}] = 1",
            f"if {term} > 1:\n    {new} += 1\nelse:\n    {x}[{here}] = 0",
            f"if {term} > 3:\n    break\n{new} += i",
            f"if {term} > 1:\n    continue\n{new} = max({new}, i)",
            f"t = abs(int({term} % 100)) % 50\nwhile t > 1:\n    t //= 2\n    {new} += 1",
            f"t = 0\nfor s in range(i % 5):\n    t += s\n{x}[{here}] = t",
            f"{x}[{here}] = {y}[{here} - 1]",
        )
        for axis in reversed(range(array.ndim)):
            header = f"for {counters[axis]} in range({x}.shape[{axis}]):\n"
            body = header + textwrap.indent(body, "    ")
        return f"{new} = 0\n{body}"

    def carrying_loop(self):
        """A nest that carries extremes, their places, sums and elements. Its sums are exact."""
        x, array = self.pick(least_rank=2)
        new, rows, columns = self.new(), min(len(array), 70), min(array[0].size, 70)
        order, slot = (lambda: self.one_of(">", "<", ">=", "<=")), (lambda: self.one_of(0, 1, 2))
        at = self.one_of("i", "i", "0")
        steps = [
            f"if t[i, j] {order()} best:\n    best = t[i, j]",
            f"if best {order()} t[i, j]:\n    best, place = t[i, j], {self.one_of('j', 'i - j')}",
            f"if t[i, j] {order()} best:\n    best, place, total = t[i, j], j, t[i, 0]",
            f"if t[i, j] {order()} t[i, place % {columns}]:\n    place = j",
            f"if t[i, j] {order()} t[i, chosen]:\n    chosen = j",
            f"total += t[i, j] * t[j % {rows}, 0]",
            "count += int(t[i, j]) - j",
            f"{new}[{at}, {slot()}] += t[i, j]",
            f"if t[i, j] > 2:\n    {new}[{at}, {slot()}] -= j\n    {new}[{at}, {slot()}] += 1",
            f"if j != i:\n    {new}[i, {slot()}] = {new}[i, {slot()}] % 5\nelse:\n    count += 1",
            "for s in range(6):\n    if s > t[i, j]:\n        break\ncount += s",
            "s = 0\nwhile s < k and t[i, j] > s:\n    s += 1\ntotal += np.int8(s)",
        ]
        body = "\n".join(self.random.sample(steps, self.one_of(1, 1, 2, 3)))
        ends = self.one_of(columns, columns, f"min(i, {columns})", f"i, {columns}", f"1, {columns}")
        start = f"best, place, chosen, total, count = t[0, 0] * {slot()}, 0, 0, np.float64(0), k"
        keep = "[{}, 3] += best + 8 * place + 64 * chosen + 3 * total + count".format
        inner = f"for j in range({ends}):\n" + textwrap.indent(body, "    ")
        if self.random.random() < 0.5:
            inner = f"{start}\n{inner}\n{new}{keep('i')}"
        return "\n".join(
            [
                f"t = np.floor({x}.reshape(len({x}), -1)[:70, :70] * np.float64(1) % 7)",
                f"{new} = np.zeros(({rows}, 4))\n{start}",
                f"for i in range({rows}):\n" + textwrap.indent(inner, "    "),
                f"{new}{keep(0)}\nt = 0",
            ]
        )

    def product(self):
        """Of small whole numbers, so that any order of sums is exact."""
        (x, _), (y, _), kind = self.pick(), self.pick(), self.one_of("i2", "i8", "f4", "f8")
        p, q = (f"np.floor({z}[..., :200] * np.float32(1) % 5).astype('{kind}')" for z in (x, y))
        return f"{self.new()} = " + self.one_of(
            f"{p} @ {q}", f"{p} @ {q}.T * 2", f"{p}.T @ {q}", f"np.stack([{p}, {q} + 1], -1)"
        )

    def branch(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        new = self.new()
        test = self.one_of("k > 0", f"({x} > 2).any()", f"{y}.max() > w")
        return self.one_of(
            f"if {test}:\n    {x}[{self.key(array)}] = 1",
            f"if {test}:\n    {new} = {x} + {y}\nelse:\n    {new} = {x} * {y}",
            f"{new} = {x}.copy()\nif {test}:\n    {new} = {new}[::-1].copy()",
        )

    def ragged_list(self):
        x, array = self.pick()
        new, piece = self.new(), self.one_of(f"{x}[: i % 3]", f"{x}[i:][{x}[i:] > 1]")
        test = self.one_of("True", "i % 4 != 1", f"({x}[i % len({x})] > 0).any()")
        return f"""
            i, pieces = 0, [{x}[:1][{x}[:1] > 9]] if {"> 1" in piece} else [{x}[:1]]
            for i in range({self.one_of(3, 40)}):
                if {test}:
                    pieces.append({piece.replace("i:", f"i + {max(len(array) - 9, 0)} :")})
            {new}, pieces = np.concatenate(pieces), 0
        """

    def finish(self):
        """Sometimes indexes out of range, or nearly."""
        x, array = self.pick()
        n = len(array)
        if self.random.random() < 0.2:
            self.scope[new := self.new()] = None
            forms = (
                f"{new} = {x}[np.arange({n}) + k]",
                f"{new} = np.zeros_like({x})\nfor i in range({n}):\n    {new}[i] = {x}[i - k]",
                f"{new} = 0\nfor i in range({n}):\n    if k > 0:\n        {new} += {x}[i % k].size",
            )
            flat = f"{x}.ravel()[i % {max(array.size, 1)}]"
            faulty = [
                f"{new} += 7 // (int({flat} > 3) + i - {self.random.randrange(60)})",
                f"{new} += np.arange(9)[int({flat} < 0) + i // {self.random.randint(1, 9)}]",
                f"{new} += 256 >> ({self.random.randrange(60)} - i) // 4",
                f"if i + k == {self.random.randrange(60)}:\n        raise ValueError",
            ]
            body = "\n    ".join(self.random.sample(faulty, 3))
            mixed = f"{new} = np.int64(0)\nfor i in range(50):\n    {body}"
            self.lines.append(self.one_of(*forms, mixed, mixed))

    statements = (
        *(Program.view, Program.rearrange, Program.store, Program.store, Program.line_loop),
        *(Program.rebinding_loop, elementwise, elementwise, reduce, select, scalar_loop, branch),
        *(ragged_list, carrying_loop, product),
    )


class SweepProgram(Program):
    """FFTs, phases and sums. Each step is continuous, so rounding stays small beside the peak."""

    dtypes = ("c8", "c8", "c8", "c16", "f4")

    def line_work(self, line, rank):
        forms = [f"{line} * w", f"{line} * np.exp(0.1j * i)"]
        if rank:
            forms += [f"np.fft.ifft(np.fft.fft({line}) * w)", f"np.roll(np.fft.ifft({line}), i)"]
        return self.one_of(*forms)

    def wide_type(self, array):
        return self.one_of("np.complex64", "complex")

    def summand(self, work):
        return work

    def transform(self):
        x, array = self.pick()
        name, axis = self.one_of("fft", "ifft"), self.axis(array)
        form = self.one_of(
            *[f"np.fft.{name}({x}, axis={axis}, norm='ortho')"] * 4,
            f"np.fft.{name}({x}, {self.one_of(6, 32, 2 * array.shape[axis])}, {axis}, 'ortho')",
            f"np.fft.{name}2({x}, norm='ortho')",
            f"np.fft.{name}n({x}, norm='ortho')",
            f"np.fft.rfft({x}.real, axis={axis}, norm='ortho')",
            f"np.fft.irfft({x}, axis={axis}, norm='ortho')",
        )
        return f"{self.new()} = {form}"

    def multiply(self):
        x, array = self.pick()
        y, _ = self.pick(like=array)
        p, q = (
            self.along(array, axis, f"np.arange({array.shape[axis]})")
            for axis in (self.axis(array), self.axis(array))
        )
        turn = self.one_of(f"np.exp(0.3j * w * {p})", f"np.exp(1j * {p} * ({q} + w))")
        return self.one_of(
            f"{x} *= {turn}",
            f"{x} *= np.cos({q}) * {turn}",
            f"{self.new()} = {x} * {turn}",
            f"{self.new()} = {x} * np.cos({p}).astype(np.float32)",
            f"{self.new()} = {x} {self.one_of('+', '-')} {self.one_of(y, f'{y}.conj()', 'w')}",
            f"{self.new()} = np.abs({x})",
            f"{self.new()} = np.where({p} % 3 == 0, 0, {x})",
            f"{self.new()} = {x}.astype(np.{self.one_of('complex64', 'complex128')})",
        )

    def reduce(self):
        x, array = self.pick()
        axis = self.one_of(None, self.axis(array), self.axis(array))
        count = array.size if axis is None else array.shape[axis]
        form = self.one_of(
            f"{x}.astype(complex).sum(axis={axis}) / {count}",
            f"{x} - {x}.astype(complex).mean(axis={axis}, keepdims=True)",
            f"np.abs({x}).max(axis={axis})",
            f"np.cumsum({x}.astype(complex), {axis}) / {count}",
        )
        return f"{self.new()} = {form}"

    def resample(self):
        x, array = self.pick()
        axis, other = self.axis(array), self.axis(array)
        p, q = (self.along(array, a, f"np.arange({array.shape[a]})") for a in (axis, other))
        places = f"np.clip({p} + {q} // 3 - 1, 0, {array.shape[axis] - 1})"
        taken = f"np.take_along_axis({x}, np.broadcast_to({places}, {x}.shape), {axis})"
        return f"{self.new()} = {self.one_of(taken, f'{taken} * 0.5 + {x} * 0.25')}"

    def interpolate(self):
        x, array = self.pick()
        axis, other = self.axis(array), self.axis(array)
        n = array.shape[axis]
        count = self.one_of(n, n, n + 3, n // 2 + 1)
        positions = f"np.arange({count}) * {self.one_of(1, 0.97, 1.5, -0.5)} + w"
        if other % array.ndim != axis % array.ndim:
            drift = self.along(array, other, f"np.arange({array.shape[other]}) * 0.13")
            shape = np.where(np.arange(array.ndim) == axis % array.ndim, count, array.shape)
            positions = f"{self.along(array, axis, positions)} + {drift}"
            positions = f"np.broadcast_to({positions}, {shape.tolist()})"
        kernel = self.one_of("nearest", "linear", "cubic", "sinc")
        options = f"{kernel!r}, {self.one_of(4, 8)}, {self.one_of('zero', 'edge', 'reflect')!r}"
        return f"{self.new()} = sarjit.interp1d({x}, {positions}, {axis}, {options})"

    statements = (
        interpolate,
        *(Program.view, Program.rearrange, Program.rearrange, Program.store, Program.line_loop),
        *(Program.rebinding_loop, *[transform] * 5, multiply, multiply, multiply, reduce, resample),
    )


class ChainProgram(SweepProgram):
    """One raster of awkward size goes through every step in turn, as in a focusing chain."""

    dtypes = ("c8", "c8", "c16")
    sizes = (1, 2, 7, 12, 16, 17, 31, 32, 45, 63, 64, 97, 130, 243, 257, 509)

    def shape(self):
        return self.random.choice(self.sizes), self.random.choice(self.sizes)

    def pick(self, like=None, least_rank=1):
        if like is not None:
            return super().pick(like)
        name = f"v{max((int(n[1:]) for n in self.scope if n[0] == 'v'), default=0)}"
        return (name, self.scope[name]) if name in self.scope else ("a", self.scope["a"])

    def transform(self):
        x, array = self.pick()
        name = self.one_of("fft", "ifft")
        axis = f"({x}, axis={self.axis(array)}"
        return f"{self.new()} = np.fft.{name}{self.one_of(axis, axis, f'2({x}')}, norm='ortho')"

    def move(self):
        x, array = self.pick()
        axis = self.axis(array)
        form = self.one_of(
            f"np.fft.{self.one_of('fft', 'ifft')}shift({x}, {self.one_of(axis, None)})",
            f"np.roll({x}, {self.one_of('k', 3)}, {axis})",
            f"{x}.T",
            f"{x}.T.copy()",
            f"{x}[{self.one_of(':', '::-1', '::2', '1:')}, {self.one_of(':', '::-1', ':-1')}]",
            f"np.pad({x}, [(0, {self.one_of(0, 5)}), ({self.one_of(0, 2)}, 1)])",
        )
        return f"{self.new()} = {form}"

    statements = (*[transform] * 3, move, move, SweepProgram.multiply, SweepProgram.interpolate)
