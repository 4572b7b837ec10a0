"""Sets, queues, heaps, and lists of records that a loop fills."""

import collections
import dataclasses
import enum
import heapq
from typing import NamedTuple

import numpy as np
import pytest

import sarjit

from .agreement import agrees, raises_alike, random

KNOWN = {"HH", "HV", "VV"}


def channels(given, pairs):
    missing = KNOWN - set(given)
    if missing:
        raise KeyError(sorted(missing))
    dates = seen = {date for pair in pairs for date in pair}
    dates |= {9}
    dates.add(0)
    return list(seen), given.keys() - KNOWN, frozenset(dates), len(seen & {1, 2}), seen >= {1}


def test_sets():
    given = dict.fromkeys(("HH", "HV", "VV", "VH"), random(2))
    kernel = agrees(channels, given, [(3, 1), (2, 3)])
    kernel(given, [(3, 1), (2, 3)])[1].clear()
    agrees(kernel, given, [(3, 1), (2, 3)])
    agrees(kernel, given, [(5, 1), (7, 3)])
    raises_alike(kernel, {"HH": 1}, [])
    with pytest.raises(sarjit.CompileError, match=r"np\.unique"):
        sarjit.jit(lambda x: len(set(x)))(np.arange(3))


def neighbours(i, j, shape):
    for di, dj in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        if 0 <= i + di < shape[0] and 0 <= j + dj < shape[1]:
            yield i + di, j + dj


def flood(open_cells):
    steps = np.full(open_cells.shape, -1)
    steps[0, 0] = 0
    queue = collections.deque([(0, 0)])
    while queue and steps[-1, -1] < 0:
        i, j = queue.popleft()
        for a, b in neighbours(i, j, steps.shape):
            if open_cells[a, b] and steps[a, b] < 0:
                steps[a, b] = steps[i, j] + 1
                queue.append((a, b))
    return steps, queue


def recent_means(x, memory):
    recent, means = collections.deque(maxlen=memory), []
    for row in x:
        recent.append(row * 2)
        if row[0] > 1 and len(recent) > 1:
            recent.pop()
        means.append(np.mean(recent, axis=0) + recent[0] - recent[-1])
    return np.array(means), recent


def test_queues():
    agrees(flood, random((30, 40)) > -1)
    agrees(recent_means, random((90, 3)), 5)


def test_a_list_that_is_popped_at_both_ends_and_within():
    def shuffled(x):
        held = [v for v in x if v > 0]
        for value in x:
            held.append(value)
            held[1] = held.pop(0) + held.pop(2 if value > 0 else -1)
            held.append(-value)
        return held, held[1:3], sum(held), np.array(held)

    agrees(shuffled, random(60))


def by_quality(quality):
    order, done = [], np.zeros(quality.shape, bool)
    heap = [(-quality[2, 2], 2, 2), (-quality[0, 0], 0, 0)]
    heapq.heapify(heap)
    while heap:
        _, i, j = heapq.heappop(heap)
        if not done[i, j]:
            done[i, j] = True
            order.append((i, j))
            for a, b in neighbours(i, j, done.shape):
                heapq.heappush(heap, (-quality[a, b], a, b))
    return order


def test_a_heap():
    agrees(by_quality, random((9, 11)).round(1))


class Peak(NamedTuple):
    place: int
    height: float


@dataclasses.dataclass
class Ship:
    box: tuple[slice, slice]
    peak: Peak
    kind: str = "ship"


def detections(x):
    ships, rows, report = [], [], collections.defaultdict(list)
    for k, line in enumerate(x):
        if line.max() > 1:
            ships.append(Ship(np.s_[k : k + 1, 2:], Peak(k, line.max())))
            rows.append({"line": k, "ends": [line[0], line[-1]], "note": None})
        report["least"].append(line.min())
    peaks = [ship.peak for ship in ships if x[ship.box].sum() > 0]
    strongest = max(ships, key=lambda ship: ship.peak.height)
    return ships, sorted(rows, key=lambda row: row["ends"][0]), np.array(peaks), strongest, report


def test_lists_of_records():
    agrees(detections, random((40, 5)))


def test_unzipping_a_list_that_data_has_filled():
    def apart(x):
        places, values = zip(*[(k, v) for k, v in enumerate(x) if v > 0], strict=True)
        return (
            places,
            np.array(values),
            values[-1],
            max(places),
            list(zip(*[(1, 2), (3, 4)], strict=True)),
        )

    agrees(apart, random(40))
    raises_alike(apart, -np.ones(40))


def test_a_change_to_a_listed_record_is_never_lost():
    def renumbered(x):
        rows = [{"ends": [v, v]} for v in x if v > 0]
        rows[0]["ends"][1] = 0.0
        return rows

    def through_another_name(x):
        rows = [{"value": v} for v in x if v > 0]
        first = rows[0]
        rows[0]["value"] = 0.0
        return first

    for function in renumbered, through_another_name:
        with pytest.raises(sarjit.CompileError, match="put it in a list"):
            sarjit.jit(function)(random(40))


def test_a_union_in_place_reaches_the_caller_or_is_refused():
    def widened(given, more):
        given |= more
        return type(collections.defaultdict(int) | more) is collections.defaultdict

    given = {"a": 1}
    assert sarjit.jit(widened)(given, {"b": 2})
    assert given == {"a": 1, "b": 2}
    with pytest.raises(sarjit.CompileError, match="did not make"):
        sarjit.jit(widened)({1}, {2})


def test_an_unzipped_column_is_no_index_of_one_axis():
    def picked(x):
        places, _ = zip(*[(k % 2, v) for k, v in enumerate(x.ravel()) if v > 0], strict=True)
        return x[places]

    with pytest.raises(sarjit.CompileError, match="cannot index"):
        sarjit.jit(picked)(random((5, 8)))


def test_sorted_tuples_keep_large_integers_apart():
    agrees(lambda x: sorted([(2**60 + k % 7, v) for k, v in enumerate(x)]), random(40))


def test_the_keys_of_a_dict_compare_as_a_set_and_keep_their_order():
    def compared(given):
        keys, made = given.keys(), {"VV": 1, "HH": 2}.keys()
        alike = keys == {"HH", "VV"}, keys == made, keys != set(made), keys >= {"VV": 0}.keys()
        return alike, list(made), sorted(made), "-".join(keys), [*reversed(made)], set(made) == ()

    agrees(compared, {"HH": 1, "VV": 2})


def test_the_items_of_a_dict_compare_in_any_order():
    def compared(x):
        given, other = {"a": 1, "b": x[0]}, {"b": x[1], "a": 1}
        part = {"b": x[1]}.items()
        mine, theirs = given.items(), other.items()
        return mine == theirs, part != mine, part < mine, mine >= {("a", 1)}, mine == tuple(mine)

    kernel = agrees(compared, np.array([2.0, 2.0]))
    agrees(kernel, np.array([2.0, 3.0]))


def test_the_views_of_a_dict_follow_it():
    def viewed(x):
        d = {"a": x[0]}
        keys, values, pairs = d.keys(), d.values(), d.items()
        d["b"] = x[1]
        for key, value in pairs:
            d["b"] += value * len(key)
        return keys, values, pairs, len(keys), max(values), bool({}.items()), x[0] in values

    actual = agrees(viewed, np.array([2.0, 3.0]))(np.array([2.0, 3.0]))
    assert actual[2] == {"a": 2.0, "b": 10.0}.items()


def test_a_dict_keeps_its_size_while_it_is_walked():
    def pruned(x, walk):
        d = {"a": x[0], "b": x[1], "c": x[1]}
        for key, _ in walk(d.items()):
            if key == "a":
                del d[key]
        return d, d.keys().isdisjoint("ax")

    kernel = agrees(pruned, random(2), list)
    with pytest.raises(sarjit.CompileError, match="cannot change its size"):
        kernel(random(2), lambda pairs: pairs)


def test_a_list_keeps_its_length_while_it_is_walked():
    def flooded(x, limit):
        state, total = {"queue": [v for v in x if v > 0]}, x[0]
        for k, value in enumerate(state["queue"]):
            total += k * value
            if value > limit:
                state["queue"].append(x[0])
                if k == 0:
                    break
        return total, state

    x = np.array([2.0, -1.0, 5.0])
    kernel = agrees(flooded, x, 9.0)
    agrees(kernel, x, 1.0)
    with pytest.raises(sarjit.CompileError, match="cannot change its length"):
        kernel(x, 3.0)


class Pol(enum.Enum):
    HH = "hh"
    HV = "hv"
    VV = "vv"


class Echo(enum.IntEnum):
    RAIN = 1
    HAIL = 2


def test_the_members_of_an_enum_are_keys():
    def calibrated(channels, gains, chosen):
        scaled = {pol: channels[pol] * gains.get((pol, Echo.HAIL), 1) for pol in Pol}
        scaled[chosen] = scaled[Pol("vv")] + {Echo.RAIN: 5}[1]
        kinds = {echo: echo.name for echo in Echo}
        return scaled, {chosen, Pol["HH"]}, [type(key) is Echo for key in kinds], chosen == Pol.HV

    channels = {pol: random(3, seed=k) for k, pol in enumerate(Pol)}
    kernel = sarjit.jit(calibrated)
    for chosen, gains in (Pol.HH, {(Pol.HV, 2): 3}), (Pol.HV, {(Pol.HV, 2): 3}), (Pol.HV, {}):
        agrees(kernel, channels, gains, chosen)


def test_data_chooses_a_member_of_an_enum():
    def last(x):
        state, changes = Pol.HH, 0
        for value in x:
            if state == Pol.HH and value > 1:
                state = Pol.HV
            elif state is not Pol.HH and value < -1:
                state, changes = Pol.HH, changes + 1
        return state is Pol.HV, changes, {Pol.HH: 1, Pol.HV: 2}[state]

    agrees(last, random(99))


def test_adding_lists_whose_lengths_data_decides():
    agrees(lambda x: [0.5 * x[0]] + [v for v in x if v > 0] + [-v for v in x if v < -1], random(40))


@dataclasses.dataclass(order=True)
class Ranked:
    power: float
    place: int = dataclasses.field(compare=False)


def test_dataclasses_compare_by_their_fields():
    def strongest(x):
        found = [Ranked(value, k) for k, value in enumerate(x) if value > 0]
        first = Ranked(found[0].power, -1)
        return sorted(found, reverse=True), min(found), first == found[0], first != found[1]

    agrees(strongest, random(40).round(1))


@dataclasses.dataclass
class Timed(Ranked):
    time: float


def test_a_dataclass_inherits_its_order():
    def ordered(x):
        first, second = Timed(x[0], 0, x[1]), Timed(x[0], 1, x[2])
        return sorted([Timed(x[1], 2, x[0]), second, first]), first <= second, first == second

    agrees(ordered, np.array([1.0, 3.0, 2.0]))


def test_an_enum_is_not_looked_up_by_data():
    with pytest.raises(sarjit.CompileError, match="a member of Pol cannot be looked up"):
        sarjit.jit(lambda x: Pol(x[0]))(np.ones(1, int))


def test_lists_of_strings_and_enums_that_data_chooses():
    def classified(x):
        found, names, state = [], [], Pol.HH
        for k, value in enumerate(x):
            state = Pol.HV if value > 1 else Pol.VV if value < -1 else state
            if value > 0.5:
                found.append({"place": k, "size": "large" if value > 1 else "small", "pol": state})
                names.append("up")
            elif value < -1:
                found.append({"place": k, "size": "odd", "pol": Pol.HH})
                names.append("down")
        large = [each["place"] for each in found if each["size"] == "large"]
        ups = names.count("up"), "down" in names, names[-1], found[0]["pol"].value
        return sorted(found, key=lambda each: -each["place"]), names, large, ups

    agrees(classified, random(60))
    agrees(lambda x: np.array([Echo.HAIL if v > 0 else Echo.RAIN for v in x]), random(20))
    with pytest.raises(sarjit.CompileError):
        sarjit.jit(lambda x: np.array(["up" if v > 0 else "down" for v in x]))(random(60))


def test_labels_are_ordered_and_a_dataclass_equals_itself():
    @dataclasses.dataclass
    class Hit:
        power: float

    def kernel(x):
        labels, hit = ["land" if value > 0 else "sea" for value in x], Hit(x[0])
        return max(labels), labels[0] < labels[1], hit == hit

    x = np.array([np.nan, 1, -1])
    assert sarjit.jit(kernel)(x) == kernel(x)


def test_data_picks_one_of_a_few_named_tuples():
    def kernel(x):
        peaks = [Peak(k, row.max()) for k, row in enumerate(x)]
        place, height = peaks[x[:, 0].argmax()]
        return place, height, peaks[x[:, 1].argmin()]

    agrees(kernel, random((4, 5)))
