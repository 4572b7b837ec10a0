"""Seeded random methods over integer state, which try the bounds, the plan and the narrowing."""

import random

import numpy as np
import pytest

from sarjit.stateful import scan_python
from tests.streams.helpers import RANDOM_CLASSES, in_blocks, random_class

TEMPLATE = """
import numpy as np
class Random:
    def __init__(s):
        s.a, s.b, s.c, s.n = {first}
        s.line, s.ring = np.arange(5), np.arange({size}, dtype=np.int16)
    def step(s, item):
        x = int(item)
        u = v = 1
{body}
        s.n = {counter}
        if {kept}:
            return {results}
"""
COUNTERS = ["(s.n + 1) % {0}", "(s.n - 1) % {0}", "0 if s.n == {0} - 1 else s.n + 1"]


def source(rng):
    size = rng.choice([3, 4, 7])

    def number():
        return str(rng.choice([0, 1, 2, 3, 7, -5, 255, 1000, -32768, 40000]))

    def leaf():
        ring = f"int(s.ring[(s.n - {rng.randrange(size)}) % {size}])"
        line = f"int(s.line[{rng.randrange(5)}])"
        return rng.choice(["x", "x", "u", "v", "s.a", "s.b", "s.c", "s.n", ring, line, number()])

    def test():
        return f"{expression(rng.randrange(2))} {rng.choice(['<', '>=', '==', '!='])} {leaf()}"

    def expression(depth):
        if not depth:
            return leaf()
        a, b, k = expression(depth - 1), expression(depth - 1), rng.randrange(1, 9)
        forms = [f"{a} + {b}", f"{a} - {b}", f"{a} * {number()} + {b}", f"{a} ^ {b}", f"{a} | {b}"]
        forms += [f"{a} >> {k}", f"{a} // {k}", f"{a} % {k}", f"{a} & {b}", f"abs({a})"]
        return f"({rng.choice([*forms, f'min({a}, {b})', f'{a} if {leaf()} < {b} else {b}'])})"

    def statement():
        limited = rng.choice(["{} & 0xFFFFF", "max(-9999, min(70000, {}))", "{} % 1001 - 500"])
        value = limited.format(expression(rng.randrange(3)))
        target = rng.choice(["u", "v", "s.a", "s.b", "s.c"])
        return rng.choice(
            [
                *[f"{target} = {value}"] * 3,
                f"if {test()}: {target} = {value}",
                f"s.line[1:] = s.line[:-1]; s.line[0] = {value}",
                f"s.ring[s.n] = ({value}) & 0x3FFF",
                "s.a, s.b = x, s.a",
            ]
        )

    return TEMPLATE.format(
        first=(rng.randrange(9), 0, -1, rng.randrange(size)),
        size=size,
        body="\n".join(f"        {statement()}" for _ in range(rng.randrange(2, 9))),
        counter=rng.choice(COUNTERS).format(size),
        kept=rng.choice(["True", "True", "s.n", "x > 0"]),
        results=", ".join(["u", "v", "s.a", *(expression(1) for _ in range(rng.choice([0, 9])))]),
    )


@pytest.mark.parametrize("seed", range(RANDOM_CLASSES))
def test_a_random_class_agrees_with_python(seed, tmp_path):
    kind = random_class(source(random.Random(seed)), tmp_path)
    items = (
        np.random.default_rng(seed).choice([-32768, 32767, *range(-9, 9)], 1200).astype(np.int16)
    )
    plain, fast = kind(), kind()
    assert np.array_equal(in_blocks(fast.step, items), scan_python(plain.step, items))
    assert repr(vars(fast)) == repr(vars(plain))
