"""Loops that add to elements which data chooses, and get threads with a tally for each."""

import numpy as np
import pytest

import sarjit
from tests.language.agreement import agrees, raises_alike, random

N = 40_003
PLACES, TERMS = random(N, int), random(N, int, seed=1).astype(float)


def counts_and_sums(places, terms):
    counts, sums = np.ones((2, 10), np.int16), np.full(30, -0.0, complex)
    for k in range(len(places)):
        if terms[k] != 2:
            counts[int(terms[k] > 0), places[k]] += 1
            sums[places[k]] -= terms[k] * 1j
    return counts, sums


def spread(places, terms):
    grid = np.zeros(30)
    for k in range(len(places) // 20):
        for tap in range(20):
            grid[places[k] + tap] += terms[k + tap]
    return grid


def sized_by_data(places, terms):
    return np.bincount(abs(places) * int(terms[0]), terms)


def running_counts(places, terms):
    counts = np.zeros(10)
    for k in range(len(places)):
        counts[places[k]] += terms[k] if counts[places[k]] < 50 else -3
    return counts


def from_a_neighbour(places, terms):
    counts = np.zeros(11)
    for k in range(len(places)):
        counts[places[k]] = counts[places[k] + 1] + terms[k]
    return counts


def with_resets(places, terms):
    counts = np.zeros(10)
    for k in range(len(places)):
        counts[places[k]] += terms[k]
        if terms[k] == places[k] == 9:
            counts[places[k - 1]] = 0
    return counts


def that_trade_places(places, terms):
    first, second = np.zeros(10), np.zeros(10)
    for k in range(len(places)):
        first[places[k]] += terms[k]
        first, second = second, first
    return first + 2 * second


def after_the_last_place(places, terms):
    last, counts = 0, np.zeros(10)
    for k in range(len(places)):
        counts[places[k]] += terms[last]
        last = k
    return counts


@pytest.mark.parametrize("function", [counts_and_sums, spread, sized_by_data])
def test_tallies_are_shared(function):
    assert "shared among threads" in agrees(function, PLACES, TERMS * TERMS).explain(PLACES, TERMS)


@pytest.mark.parametrize(
    "function",
    [running_counts, from_a_neighbour, with_resets, that_trade_places, after_the_last_place],
)
def test_what_does_more_than_add_stays_in_order(function):
    agrees(function, PLACES, TERMS)


def test_a_tally_that_data_makes_too_large_to_copy():
    agrees(sized_by_data, PLACES, np.full(N, 5000.0))


def test_rounding_does_not_depend_on_the_threads():
    one, three = (sarjit.jit(spread, threads=count)(PLACES, random(N)) for count in (1, 3))
    np.testing.assert_array_equal(one, three)


@pytest.mark.parametrize("first", [0, N // 2, N - 2])
def test_the_first_bad_index_is_named(first):
    places = PLACES.copy()
    places[first], places[first + 1 :] = 10, 11
    assert "index 10 " in str(raises_alike(counts_and_sums, places, TERMS * 0))


def test_a_memory_limit_has_no_room_for_tallies():
    def wide(places, terms):
        grid = np.zeros(2000)
        for k in range(len(places)):
            grid[places[k]] += np.floor(np.exp(terms[k]))
        return grid

    assert "shared among threads" in sarjit.jit(wide).explain(PLACES, TERMS)
    kernel = agrees(sarjit.jit(wide, memory_limit=40_000), PLACES, TERMS)
    assert "shared among threads" not in kernel.explain(PLACES, TERMS)
