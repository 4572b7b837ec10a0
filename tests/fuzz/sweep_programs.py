"""Random programs of FFTs and phases, whose results must be close to NumPy's."""

import numpy as np

from tests.fuzz.programs import Program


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
