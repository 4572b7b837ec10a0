"""Loops that stay scalar: what leaves their common path must still mean what it did."""

import math

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random


def chase(table, places):
    out, state = np.empty(len(places)), 0.0
    for k in range(len(places)):
        out[k] = state = state / 2 + table[int(places[k])]
    return out


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
def test_an_index_may_count_from_the_end(dtype):
    table, places = random(7), np.resize(np.arange(-7, 7), 45).astype(dtype)
    kernel = agrees(chase, table, places)
    for fault in (7, -8, -(2.0**63), *([np.nan, np.inf, 2.0**63] if dtype != "i8" else [])):
        places[38] = fault
        if abs(fault) == 2.0**63:  # beyond what a kernel's integers hold
            with pytest.raises((OverflowError, IndexError)):
                kernel(table, places)
        else:
            raises_alike(kernel, table, places)


def edges(x):
    y, n = np.zeros(len(x)), len(x)
    for k in range(n):
        y[k] = x[k] + y[k - 1] / 2
        if k - 3 >= 0:
            y[k] -= y[k - 3] / 4
        if k <= 1 or k + 2 > n - 1:
            y[k] += 1
        if k < n // 2 or k > n + 5:
            y[k] *= 0.75
    return y


@pytest.mark.parametrize("length", [0, 31, 32, 101])
def test_the_edges_of_a_recurrence(length):
    agrees(edges, random(length))


def test_a_recurrence_fails_at_its_far_edge():
    def ahead(x):
        for k in range(len(x)):
            x[k] = x[k + 2] + x[k - 1]

    assert "index 64 " in str(raises_alike(ahead, random(64)))


def keep(x, room, start):
    out, count = np.zeros(room, np.int8), start
    for value in x:
        if value > 0:
            out[count] = int(value) if room > 200 else 1
            count += 1
    return out[:count]


def run_lengths(x, room, start):
    out, count, run = np.zeros(room, np.int8), start, 0
    for value in x:
        if value <= 0:
            run += 1
        else:
            out[count] = run
            count, run = count + 1, 0
    return out[:count]


@pytest.mark.parametrize("function", [keep, run_lengths])
def test_only_an_item_that_is_appended_is_checked(level, function):
    x = np.concatenate([random(150, int), np.full(200, -300)])
    count = int((x > 0).sum())
    for start in 0, -5:
        kernel = agrees(function, x, count + start, start)
    raises_alike(kernel, x, count - 6, -5)
    x[-1] = 300
    assert isinstance(raises_alike(kernel, x, 300, 0), OverflowError)


@pytest.mark.parametrize("kept", [0, 3, 30_000, 40_000])
def test_the_filled_rows_of_a_large_result(kept):
    def pairs(x):
        found, count = np.empty((len(x), 2)), 0
        for k in range(len(x)):
            if x[k] > 0:
                found[count] = k, x[k]
                count += 1
        return found[:count]

    x = kept - np.arange(40_000.0)
    assert agrees(pairs, x)(x).flags.owndata


CLAMPS = {
    "min": lambda x: min(abs(x) * 2, 7),
    "min, mirrored": lambda x: min(7.0, abs(x) * 2),
    "min alone": lambda x: min(x, 7.0),
    "max alone": lambda x: max(x, 0.0),
    "one too far": lambda x: min(abs(x), 8.0),
    "minimum": lambda x: np.minimum(x * x, 7.5),
    "fmin": lambda x: np.fmin(abs(x), np.nan),
    "clip": lambda x: math.floor(np.clip(x, -3.5, 3) * 2 - 1),
    "clip too far": lambda x: math.floor(np.clip(x, -3.6, 3) * 2 - 1),
    "quotient": lambda x: 7 / (1 + abs(x)),
    "pole": lambda x: 1 / np.clip(x, -1, 1),
    "branch": lambda x: 3.0 if x > 3 else x,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("clamp", CLAMPS.values(), ids=CLAMPS)
def test_a_clamped_float_as_an_index(clamp):
    @sarjit.jit
    def look_up(table, x):
        out = np.empty(len(x))
        for k in range(len(x)):
            out[k] = table[int(clamp(x[k]))]
        return out

    table = random(8)
    for odd in 1, 0, -0.0, 0.01, 3.9, -3.9, 8, -9, 1e12, -1e12, np.inf, -np.inf, np.nan:
        x = np.linspace(0.5, 2, 21)
        x[13] = odd
        try:
            look_up.py_func(table, x)
        except (IndexError, ValueError, OverflowError):
            raises_alike(look_up, table, x)
        else:
            agrees(look_up, table, x)


def test_a_root_is_checked_unless_its_operand_is_a_sum_of_squares():
    agrees(lambda x: math.sqrt(x[0] * x[0] + x[1] ** 2), np.array([-3.0, 4]))
    raises_alike(lambda x: math.sqrt(x[0] * x[0] - x[1] ** 2), np.array([-3.0, 4]))
    raises_alike(lambda x: math.sqrt(x[0] * x[1]), np.array([-3.0, 4]))


@pytest.mark.parametrize("dtype", ["u1", "f4", "c8", "f8", "c16"])
def test_small_tables(level, dtype):
    def decode(codes, few, more):
        return few[codes % 3], more[codes], more[codes // 25 - 1]

    agrees(decode, random(75, int), random(3, dtype), random(16, dtype)[:10].copy())


def test_quotients_of_integers_wide_and_narrow(level):
    x = np.arange(70) * 977
    x[[20, 40, 41, 60]] = -1, 1 << 31, (1 << 31) - 1, -(1 << 62)
    agrees(lambda x: (x // 25, x % 25, x.view(np.uint64) // 7, np.fmod(x, 3)), x)


def test_a_row_is_computed_from_others_in_place():
    def recur(x):
        for i in range(len(x) - 1):
            x[i] = x[i - 1] / 2 - x[i + 1, ::-1]
            x[i, 1:] = x[i, :-1] + x[0, 1:]
        x[1, :-1] = x[0, 1:] * x[2, :-1]

    agrees(recur, random((20, 70)))


def test_long_rows_of_a_triangle():
    def lags(x, count):
        out = np.zeros((len(x), 20))
        for i in range(len(x)):
            for lag in range(20):
                for j in range(count - lag):
                    out[i, lag] += x[i, j] * x[i, j + lag]
        return out

    agrees(lambda x: lags(x, 400), random((18, 400)))
    raises_alike(lambda x: lags(x, 401), random((18, 400)))


def oscillator(x, places):
    out, phase = np.ones((2, len(x) + 1), complex), 0.0
    for k in range(len(x)):
        phase = phase / 2 + math.log(abs(x[k]))
        out[1, k + 1] = complex(math.cos(phase), math.sin(phase)) * x[places[k]]
    return out, phase


def with_feedback(x, places):
    out, phase = np.zeros(len(x)), 0.0
    for k in range(len(x)):
        phase = math.sin(phase) / 2 + np.exp(x[places[k]]) + out[k - 1] / 4
        out[k] = np.cos(phase)
        x[k] = np.tanh(out[k])
    return out


def over_one_another(x, places):
    out, last, phase = np.zeros(len(x)), np.zeros(len(x)), 0.0
    for k in range(len(x)):
        phase += x[k]
        out[k // 2], last[places[k]] = np.cos(phase), np.sin(phase)
    return out, last


@pytest.mark.parametrize("function", [oscillator, with_feedback, over_one_another])
def test_functions_beside_a_recurrence(function):
    x, places = random(99), random(99, int)
    kernel = agrees(function, x, places)
    places[70] = 1 << 40
    raises_alike(kernel, x, places)
    x[50] = 0
    raises_alike(kernel, x, places)


@pytest.mark.parametrize("shift", [0, 3, 4, -40, -41, -47])
def test_indices_that_step_evenly_are_checked(shift):
    @sarjit.jit
    def sheared(x, shift, rows):
        out = np.zeros((3, 30))
        for i in range(rows):
            for j in range(30):
                out[i, j] = x[j - 3 * i + 7 + shift]
        return out

    for rows in 0, 1, 3:
        is_inside = rows == 0 or (shift + 10 - 3 * rows >= -40 and shift < 4)
        (agrees if is_inside else raises_alike)(sheared, random(40), shift, rows)


def test_an_index_may_be_out_of_range_between_the_ends():
    def arch(x):
        out = np.zeros(41)
        for j in range(41):
            out[j] = x[j * (40 - j)]
        return out

    raises_alike(arch, random(400))


def unpack(words, step):
    out = np.zeros(9 * len(words), np.int16)
    for k in range(len(words)):
        out[step * k] = (int(words[k]) << 4 | int(words[k]) >> 4) ^ 77
        for j in range(8):
            out[step * k + j + 1] = words[k] >> j & 1
    return out


def test_iterations_that_each_fill_a_stretch_get_threads():
    words = random(9000, np.uint8) * 25
    assert "shared" in agrees(lambda words: unpack(words, 9), words).explain(words)
    assert "shared" not in agrees(lambda words: unpack(words, 8), words).explain(words)


@pytest.mark.parametrize(("first", "step"), [(0, 1), (1, 1), (0, 2), (-1, 1), (-3, -1)])
@pytest.mark.parametrize("spare", [0, -1])
def test_a_count_may_just_fill_its_list(first, step, spare):
    def listing(x):
        found, count = np.zeros(x.size * abs(step) + spare), first
        for i in range(x.shape[0]):
            for j in range(x.shape[1]):
                if x[i, j] > 0:
                    found[count] = x[i, j]
                    count += step
        return found, count

    x = np.arange(1.0, 121).reshape(3, 40)
    kernel = agrees(listing, np.where(x % 3, x, 0))
    last = first + step * (x.size - 1)
    size = x.size * abs(step) + spare
    (agrees if -size <= last < size else raises_alike)(kernel, x)


def test_a_length_that_starts_again_may_still_run_off_the_end():
    def runs(x):
        histogram, length = np.zeros(40, np.int64), 0
        for value in x:
            length = length + 1 if value > 0 else 5
            histogram[length] += 1
        return histogram

    kernel = agrees(runs, np.arange(40.0) - 5)
    raises_alike(kernel, np.arange(40.0) - 4)


@pytest.mark.parametrize(("samples", "is_split"), [(1 << 21, True), ((1 << 21) + 1, False)])
def test_a_long_recurrence_takes_no_arrays_to_buy_speed(samples, is_split):
    def oscillator(steps):
        phase, wave = 0.0, np.empty(len(steps))
        for k in range(len(steps)):
            phase += math.exp(steps[k])
            wave[k] = math.cos(phase)
        return wave

    explained = str(sarjit.jit(oscillator).explain(np.zeros(samples)))
    assert ("sweep 1" in explained) == is_split
    assert (", 0 B of temporaries" in explained) != is_split


@pytest.mark.parametrize("length", [32, 33, 39])
def test_a_generator_runs_its_odd_steps_too(length):
    def generate(state):
        out = np.empty(length, np.int64)
        for k in range(length):
            out[k] = state = (state * 75 + 74) % 65537
        return out, state

    agrees(generate, 12)


def mixed_columns(x, step):
    a = x.copy()
    for k in range(0, a.shape[1] - 1, step):
        for j in range(len(a)):
            a[j, k], a[j, k + 1] = a[j, k] + 0.5 * a[j, k + 1], a[j, k + 1] - 0.5 * a[j, k]
    return a


def test_only_columns_that_are_mixed_in_turn_stay_scalar():
    x = random((300, 70))
    assert agrees(lambda x: mixed_columns(x, 1), x).explain(x).count("loop, in order") == 2
    assert "loop, in order" not in agrees(lambda x: mixed_columns(x, 2), x).explain(x)


@pytest.mark.parametrize("taps", [1, 3, 12, 17, 25])
def test_a_delay_line_whose_length_is_in_a_closure(taps):
    def filtered(x, h):
        line, out = np.zeros(taps), np.empty(len(x))
        for n in range(len(x)):
            for k in range(taps - 1, 0, -1):
                line[k] = line[k - 1]
            line[0] = x[n]
            out[n] = line @ h
        return out, line

    agrees(filtered, random(100), random(taps))


def test_columns_that_are_read_from_another_plane_are_raised():
    def smoothed(a):
        for k in range(1, a.shape[2]):
            for j in range(a.shape[1]):
                a[1, j, k] = a[0, j, k - 1] + a[0, j, k]

    a = random((2, 300, 70))
    assert "loop, in order" not in agrees(smoothed, a).explain(a)


def test_a_column_of_elementary_functions_keeps_its_lanes():
    def driven(a):
        for k in range(1, a.shape[1]):
            for j in range(len(a)):
                a[j, k] += 0.5 * np.sin(a[j, k - 1])

    a = random((300, 70))
    assert agrees(driven, a).explain(a).count("loop, in order") == 1
