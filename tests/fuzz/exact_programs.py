"""Random programs whose results must equal NumPy's bit for bit."""

import textwrap

from tests.fuzz.programs import Program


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
