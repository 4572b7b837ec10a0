"""A generator and the loop that walks it take turns, as they do in Python."""

import contextlib
import itertools

import numpy as np
import pytest

import sarjit

from .agreement import agrees, raises_alike, random


def blocks(count, size, overlap=0):
    start = 0
    while start < count:
        stop = min(start + size, count)
        yield slice(start, stop)
        if stop == count:
            return
        start = stop - overlap


def tiles(shape, size):
    for row in range(0, shape[0], size):
        for column in range(0, shape[1], size):
            yield np.s_[row : row + size, column : column + size]


def above(x, level):
    for k, value in enumerate(x):
        if value > level:
            yield k, value


def halves(value):
    while True:
        yield value
        value = value / 2


def by_blocks(x):
    out = np.zeros_like(x)
    for k, rows in enumerate(blocks(len(x), 16, 4), 1):
        for columns in blocks(x.shape[1], 7):
            part = x[rows, columns]
            out[rows, columns] += k * (part - part.mean())
    return out, [x[tile].max() for tile in tiles(x.shape, 3)], list(blocks(len(x), 2))


def test_blocks_and_tiles():
    agrees(by_blocks, random((50, 20)))


class Pairs:
    def __init__(self, x):
        self.x = x

    def __iter__(self):
        for k in range(len(self.x) - 1):
            yield self.x[k] + self.x[k + 1]


def test_an_object_whose_iter_is_a_generator():
    def running(given, x):
        for k, total in enumerate(Pairs(x)):
            x[k + 1] = total
        return list(given), [total for total in given if total > 0]

    agrees(running, Pairs(random(30)), random(30))


def takes_turns(x):
    def running():
        total = np.zeros(2)
        for k in range(len(x) - 1):
            total += x[k]
            yield k, total

    for k, total in running():
        x[k + 1] -= total[0] / 2
        total[1] = 0
    return [total[1] for _, total in running()]


def test_each_side_sees_what_the_other_has_just_stored():
    agrees(takes_turns, random(40))


def leaves_early(x, level):
    log = np.zeros(3)

    def logged():
        try:
            for pair in above(x, 0):
                log[0] += 1
                yield pair
            log[1] = 1
        finally:
            log[2] = 1

    for k, value in logged():
        if value < 0.2:
            continue
        if value > level:
            break
        if k > 30 and level > 5:
            return -k, log
    else:
        k = -1
    return k, log


@pytest.mark.parametrize("level", [1.0, 4.0, 6.0])
def test_break_continue_return_and_else(level):
    agrees(leaves_early, random(40), level)


def test_an_endless_generator_gives_only_what_is_asked():
    def first_small(x):
        for steps, value in zip(range(99), halves(x.max()), strict=False):
            if value < 1e-3:
                return steps, list(itertools.islice(halves(x[0]), 1, 40, 3))
        return None

    agrees(first_small, random(20))
    with pytest.raises(sarjit.CompileError, match="endless"):
        sarjit.jit(lambda x: list(halves(x[0])))(random(2))


def collected(x):
    def both():
        yield from above(x, 1)
        yield from above(-x, 1)

    def looks():
        for k in range(3):
            yield np.fft.fft(x[k::3], 8)

    first, *_ = looks()
    return list(both()), sum(v for _, v in both()), np.stack(list(looks())), first


def test_other_consumers_and_yield_from():
    agrees(collected, random(30))


def test_an_error_in_a_generator_is_raised():
    raises_alike(lambda x: [x[k + 25] for k, _ in above(x, 0)], random(30))


@contextlib.contextmanager
def counted(log):
    log[0] += 1
    try:
        yield log[0]
    finally:
        log[1] += 1


def test_a_context_manager():
    def first_negative(x, log):
        for value in x:
            with counted(log) as count:
                if value < 0:
                    return count
        return None

    agrees(first_negative, random(30) + 1, np.zeros(2))


def test_a_context_manager_that_does_not_yield():
    @contextlib.contextmanager
    def if_positive(value):
        if value > 0:
            yield

    def first(x):
        with if_positive(x[0]):
            return x[1]

    agrees(first, np.ones(2))
    raises_alike(first, np.zeros(2))


def refills(x, log):
    buffer = np.zeros(2)
    for value in x:
        log[0] += 1
        buffer[:] = value
        yield buffer
    log[1] += 1


@pytest.mark.parametrize("count", [0, 3, 12])
def test_zip_and_map_take_what_python_takes(count):
    def taken(x, y):
        logs = np.zeros((3, 2))
        first = [a[0] * b for a, b in zip(refills(x, logs[0]), y, strict=False)]
        middle = [a * b[0] * c for a, b, c in zip(x, refills(x, logs[1]), y, strict=False)]
        return first, middle, list(map(np.sum, refills(x, logs[2]))), logs

    agrees(taken, random(12), random(count))


def twice(x):
    found = above(x, 0)
    return [k for k, _ in found], [k for k, _ in found]


def catches(x):
    try:
        yield x
    except IndexError:
        x[0] = 0


def receives(x):
    x[0] = yield


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (twice, "used up"),
        (lambda x: sum(refills(x, np.zeros(2))), "changes what it has yielded"),
        (lambda x: sum(refills(np.tile(x, 9), np.zeros(2))), "changes what it has yielded"),
        (lambda x: list(zip(*[map(abs, x)] * 2, strict=False)), "one iterator"),
        (lambda x: [sum(each) for each in [iter(x)] * 2], "used up"),
        (lambda x: (lambda items: sum(items) / max(items))(map(abs, x)), "used up"),
        (halves, "cannot leave"),
        (lambda x: next(k for k, _ in enumerate(halves(x)) if x[k] > 0), "endless"),
        (lambda x: list(catches(x)), "within try"),
        (lambda x: list(receives(x)), "value of a yield"),
        (lambda x: next(above(x, 0)), "next of"),
    ],
)
def test_refusals(function, words):
    with pytest.raises(sarjit.CompileError, match=words):
        sarjit.jit(function)(random(4))


def test_a_generator_cannot_raise_stop_iteration():
    def checked(x):
        for value in x:
            if value < 0:
                raise StopIteration
            yield value

    def total(x):
        found = 0.0
        for value in checked(x):
            if value > 5:
                raise StopIteration
            found += value
        return found

    kernel = sarjit.jit(total)
    assert type(raises_alike(kernel, np.array([1.0, -1.0])).__cause__) is StopIteration
    raises_alike(kernel, np.array([1.0, 9.0]))
    raises_alike(lambda m: sum(next(v for v in row if v > 0) for row in m), -np.eye(2))
