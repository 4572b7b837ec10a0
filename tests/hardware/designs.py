"""Classes and networks that both hardware targets are tested on."""

import importlib.util
import random

import numpy as np

import sarjit
from tests.streams import stream_classes as styles


def integers(*shape, dtype=np.int16, seed=0):
    """Noise, a third of which is at the ends of the type or near zero."""
    rng, limits = np.random.default_rng(seed), np.iinfo(dtype)
    noise = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    edges = np.array([limits.min, limits.max, 0, 1, 2, -1 if limits.min else 3], dtype)
    return np.where(rng.random(shape) < 1 / 3, rng.choice(edges, shape), noise)


def check_stream(design, items, expected):
    """The Verilog is right at full rate, under back-pressure, and after a reset in mid-stream."""
    run = design.simulate(items)
    assert run.outputs.dtype == expected.dtype and np.array_equal(run.outputs, expected)
    slowed = design.simulate(items, back_pressure=0.4, seed=1)
    assert np.array_equal(slowed.outputs, expected) and slowed.cycles > run.cycles
    again = design.simulate(items, back_pressure=0.1, reset_after=run.cycles - 9, seed=2)
    assert np.array_equal(again.outputs, expected)
    return run.cycles


class module:
    """Every name here means something to Verilog or to C++, or is not ASCII."""

    def __init__(self):
        self.reg, self.wire, self.static, self.clk, self.größe, self.位相 = 1, 2, 3, 4, 5, 6
        self.NULL = np.arange(3, dtype=np.uint8)

    def step(self, input):
        int16_t = int(input) & 255  # */ `define \
        self.reg, self.wire, self.static = self.wire, self.static, self.clk ^ int16_t
        self.clk, self.größe, self.位相 = self.größe, self.位相, (self.reg + int16_t) & 1023
        self.NULL += np.uint8(int16_t)
        return self.reg + int(self.NULL[2])


class Delay:
    """A memory that does not start as zeros."""

    def __init__(self, length=100):
        self.line, self.place = np.arange(length, dtype=np.int16) - 7, 0

    def step(self, x):
        y, self.line[self.place] = self.line[self.place], x
        self.place = (self.place + 1) % len(self.line)
        return y


@sarjit.jitclass
class Assortment:
    """Unlike classes side by side, since each design costs a build."""

    def __init__(self):
        kinds = styles.Cic, styles.NestedCic, styles.ListFir, styles.ListRing, styles.Edges
        self.begin = [kind() for kind in (*kinds, styles.Histogram, module, Delay)]
        self.mixer = styles.Mixer()

    def step(self, x):
        results = np.full(len(self.begin) + 2, -99)
        for k, part in enumerate(self.begin):
            y = part.step(x[0])
            if y is not None:
                results[k] = y
        results[-2:] = self.mixer.step(x)
        if x[1] % 7:
            return results


INTEGER_TYPES = [f"np.{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FORMS = [
    *(f"{{a}} {sign} {{b}}" for sign in ("+", "-", "*", "&", "|", "^", "//", "%", "<<", ">>")),
    *(f"{{a}} {sign} {{k}}" for sign in ("+", "*", "&", "//", "%", "<<", ">>")),
    *(f"{{a}} if {{b}} {sign} {{c}} else {{c}}" for sign in ("<", "<=", "==", "!=")),
    *("{a} << ({b} & 7)", "{a} >> ({b} & 7)", "-{a}", "~{a}", "abs({a})", "max({a}, {b})"),
    *("{a} + {b} + {c} + {a}", "np.array([{a}, {b}, {c}])[{a} % 3]"),
]


def random_class(folder, seed, statements=120):
    """A method of random integer arithmetic on items of four int64, with state."""
    rng = random.Random(seed)
    state = {f"self.s{k}": rng.choice(INTEGER_TYPES) for k in range(6)}
    names, lines = [*state, *(f"x[{k}]" for k in range(4))], []
    for k in range(statements):
        kind = rng.choice(INTEGER_TYPES)
        operands = {key: f"{rng.choice(names)}.astype({kind})" for key in "abc"}
        lines.append(f"v{k} = {rng.choice(FORMS).format(**operands, k=rng.randint(1, 70))}")
        names.append(f"v{k}")
    lines += [f"{name} += {rng.choice(names[:40])}.astype({kind})" for name, kind in state.items()]
    results = (
        f"{name}.astype({rng.choice(INTEGER_TYPES)}).astype(np.int64)" for name in names[::2]
    )
    lines.append(f"return np.array([{', '.join(results)}])")
    source = [
        "import numpy as np, sarjit\n@sarjit.jitclass\nclass Random:\n    def __init__(self):",
        *(f"        {name} = {kind}({rng.randrange(100)})" for name, kind in state.items()),
        "    def step(self, x):",
        *(f"        {line}" for line in lines),
    ]
    path = folder / f"random_{seed}.py"
    path.write_text("\n".join(source))
    specification = importlib.util.spec_from_file_location(path.stem, path)
    specification.loader.exec_module(loaded := importlib.util.module_from_spec(specification))
    return loaded.Random


class Expand:
    """Writes a header, and then as many items as it says."""

    def __init__(self, counts, headers, items):
        self.counts, self.headers, self.items, self.left = counts, headers, items, np.uint8(0)

    def step(self):
        if self.left == 0:
            self.left = self.counts.read()
            self.headers.write(self.left)
        else:
            self.items.write(self.left)
            self.left -= 1


class Weigh:
    """What it has just read decides whether it reads more. It hears its own results, later."""

    def __init__(self, items, weights, echoes, results):
        self.items, self.weights, self.echoes, self.results = items, weights, echoes, results
        self.has_spoken, self.is_odd = False, np.arange(768) % 2

    def step(self):
        item = self.items.read()
        total = np.int32(item)
        if self.is_odd[3 * int(item)]:
            total *= self.weights.read()
        if self.has_spoken:
            total += self.echoes.read() >> 1
        self.has_spoken = True
        self.results.write(total)


class Echo:
    def __init__(self, results, echoes, totals):
        self.results, self.echoes, self.totals = results, echoes, totals

    def step(self):
        total = self.results.read()
        self.echoes.write(total)
        self.totals.write(total)


def looped_network():
    """A free-running network with varying rates and feedback, its inputs, and its outputs."""
    counts, weights = sarjit.Input(np.uint8), sarjit.Input(np.int16)
    headers, totals = sarjit.Output(np.uint8), sarjit.Output(np.int32)
    items, echoes, results = (
        sarjit.Fifo(np.uint8, depth=5),
        *(sarjit.Fifo(np.int32, depth=1) for _ in "ab"),
    )
    stages = [Expand(counts, headers, items), Weigh(items, weights, echoes, results)]
    stages.append(Echo(results, echoes, totals))
    network = sarjit.Network(stages, counts=counts, weights=weights, int=headers, totals=totals)
    sizes = [3, 0, 9, 1, 0, 0, 6]
    expanded = [item for size in sizes for item in range(size, 0, -1)]
    factors = integers(sum(item % 2 for item in expanded)).tolist()
    remaining, sums = iter(factors), [0]
    for item in expanded:
        sums.append(item * (next(remaining) if item % 2 else 1) + (sums[-1] >> 1))
    return network, {"counts": sizes, "weights": factors}, {"int": sizes, "totals": sums[1:]}
