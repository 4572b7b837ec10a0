"""Python's integers are right, or raise OverflowError. They never wrap."""

import math

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike

GREATEST = 2**63 - 1


def counts_up(x, start):
    for value in x:
        if value > 0:
            start += 1
    return start


def counts_down_while(x, start):
    start, k = -start, 0
    while k < len(x):
        start, k = start - 1, k + 1
    return start


def steps(x, step):
    total = 0
    for _ in range(len(x)):
        for _ in range(len(x)):
            total += step
    return total


def sums_data(x, scale):
    total = 0
    for value in x * scale:
        total += int(value)
    return total


def fibonacci(x, count):
    a, b = 0, 1
    for _ in range(min(count, 200)):
        a, b = b, a + b
    return a


def offsets(x, offset):
    out = np.zeros(len(x))
    for i in range(len(x)):
        out[i] = i + offset
    return out


def builtin_sum(x, term):
    return sum(term for _ in x)


def negates(x, value):
    return -(-value - 1)


def divides(x, value):
    return (-value - 1) // -1


@pytest.mark.parametrize(
    "function",
    [
        *(counts_up, counts_down_while, steps, sums_data, fibonacci, offsets, builtin_sum),
        *(negates, divides),
    ],
)
def test_an_integer_is_right_or_raises(function):
    kernel, x = sarjit.jit(function), np.ones(40, np.int64)
    for fitting in 3, 80:
        np.testing.assert_array_equal(kernel(x, fitting), function(x, fitting))
    with pytest.raises(OverflowError):
        kernel(x, GREATEST)


@pytest.mark.parametrize(
    ("function", "fits", "overflows"),
    [
        (lambda a, b: a + b, (2**62, 2**62 - 1), (2**62, 2**62)),
        (lambda a, b: a - b, (-(2**62), 2**62), (2**62, -(2**62))),
        (lambda a, b: a * b, (2**31, 2**31), (2**32, 2**32)),
        (lambda a, b: a * b, (2**55, 103), (2**63 // 103 + 1, 103)),
        (lambda a, b: math.lcm(a, b), (-(2**40), 3 * 2**41), (2**40 + 1, 2**41)),
        (lambda a, b: math.gcd(a, b), (-(2**63), 6), (-(2**63), 0)),
        (lambda a, b: divmod(a, b), (-(2**63), 3), (-(2**63), -1)),
        (lambda a, b: [k for k, _ in enumerate((b, b), a)], (GREATEST - 1, 0), (GREATEST, 0)),
    ],
)
def test_arithmetic_on_arguments_reaches_the_last_bit(function, fits, overflows):
    kernel = agrees(function, *fits)
    with pytest.raises(OverflowError):
        kernel(*overflows)


def triples(x):
    power = 1
    for _ in range(len(x)):
        power *= 3
    return power


@pytest.mark.parametrize(
    "function",
    [triples, lambda x: int(x[0]) * 5, lambda x: int(x[0]) * 10**12, lambda x: -int(x[0])],
)
def test_a_check_does_not_prove_itself_needless(function):
    with pytest.raises(OverflowError):
        sarjit.jit(function)(np.full(40, -GREATEST - 1))


def test_rounding_and_bit_lengths_are_exact():
    def digits(x):
        return [(round(int(value), -2), int(value).bit_length()) for value in x]

    agrees(digits, np.array([-(2**63), GREATEST, 10**18 + 151, -350, -250, 250, 350, 0] * 3))


def test_large_integers_that_fit_are_right():
    assert sarjit.jit(steps)(np.ones(40), 2**50) == 1600 * 2**50


def one_below_the_peak(x, floor):
    peak = 0
    for value in x:
        if value > floor:
            peak = value
    return float(peak - 1)


def either(x, large):
    return x[0] if x[1] > 1 else large


@pytest.mark.parametrize("fill", [1, 9])
def test_an_integer_does_not_take_the_range_of_a_narrower_one_on_another_path(fill):
    agrees(one_below_the_peak, np.full(40, fill, np.uint8), 5)
    agrees(either, np.full(2, fill, np.int32), 2**40)
    agrees(either, np.full(2, fill, np.uint8), -1)


def walks(limits):
    total = 0
    for k in range(limits[0], limits[1], limits[2]):
        total += k % 7 + 1
        if total > 50:
            break
    return total


def test_a_range_with_far_ends_is_right_or_raises():
    kernel = sarjit.jit(walks)
    for limits in [0, GREATEST, 4], [0, -GREATEST, -4], [3, 9, GREATEST], [1, -GREATEST, 1]:
        assert kernel(np.array(limits)) == walks(limits)
    for limits in [0, 9, -GREATEST - 1], [9, 0, -GREATEST - 1]:
        assert kernel(np.array(limits)) == walks(limits)
    for limits in [-5, GREATEST, 1], [GREATEST, -GREATEST, 1]:
        for function in kernel, sarjit.jit(lambda n: np.arange(n[0], n[1], n[2])):
            with pytest.raises(OverflowError):
                function(np.array(limits))


@pytest.mark.parametrize("far", [GREATEST, -GREATEST - 1])
def test_the_farthest_steps_and_shifts(far):
    agrees(lambda x, n: (x[:: n[0]], np.roll(x, n[0])), np.arange(101), np.array([far]))


def test_indices_and_counters_need_no_check():
    @sarjit.jit
    def histogram(x, width, shift):
        out, hits = np.zeros(x.shape), 0
        for i in range(len(x) // width):
            for j in range(width):
                place, tries = int(x[i * width + j]), 0
                while x[place + 1] > tries:
                    tries += 1
                out[i * width + j - shift] = tries
                hits += 2
        return out, hits

    assert "OverflowError" not in histogram.to_mlir(np.zeros(1000), 10, 0)


def test_an_index_from_a_float_wraps_unless_it_is_a_magnitude():
    def picks(table, x):
        return [
            table[int(k)] for k in (abs(x[0]) * 2, abs(x[0]) * -2, abs(x[0]) + x[1], x[0] * x[0])
        ]

    arguments = np.arange(9), np.array([-1.6, -5])
    assert sarjit.jit(picks)(*arguments) == picks(*arguments) == [3, 6, 6, 2]


@pytest.mark.parametrize("dtype", ["i8", "u8", "f4"])
def test_a_numpy_number_has_to_fit_a_signed_element(dtype):
    def stored(signed, unsigned, x):
        unsigned[0] = np.int64(x[1])
        signed[0], signed[1] = x[0], x[1].astype(np.int64).astype(np.int8)

    targets = np.zeros(2, np.int8), np.zeros(2, np.uint8)
    agrees(stored, *targets, np.array([127, 300], dtype))
    raises_alike(stored, *targets, np.array([128, 0], dtype))
    raises_alike(stored, *targets, np.array([2**64 - 1 if dtype == "u8" else -129, 0], dtype))


def test_a_numpy_number_wraps_where_numpy_makes_an_array_of_it():
    def stored(x, as_list):
        out, square = np.zeros(2, np.int8), np.zeros((2, 2), np.int8)
        np.copyto(out, x[0])
        np.fill_diagonal(square, x[0])
        if as_list:
            out[:] = [x[0], x[1]]
        return out, square, np.array(x[0], np.int8)

    agrees(stored, np.array([300, 5]), False)
    raises_alike(stored, np.array([300, 5]), True)


def test_the_numbers_of_a_long_list_have_to_fit():
    narrowed = agrees(lambda values: np.array(values, np.uint8), list(range(256)))
    raises_alike(narrowed, list(range(1, 257)))


def test_the_length_of_an_object_is_a_python_int():
    class Sized:
        def __init__(self, count):
            self.count = count

        def __len__(self):
            return self.count

    def scaled(x):
        return len(Sized(x[0])) * 100

    agrees(scaled, np.array([2], np.int8))
    raises_alike(scaled, np.array([-2], np.int8))
    raises_alike(agrees(lambda x: bool(Sized(x[0])), np.array([0])), np.array([-2]))
