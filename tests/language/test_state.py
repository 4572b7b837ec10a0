"""Changes to the caller's dicts and objects, and variables whose type depends on data."""

import copy
import dataclasses
import sys
import types

import numpy as np
import pytest

import sarjit

from .agreement import agrees, assert_same, random

X = random(20)


def derive(x, p):
    p["size"] *= 2
    p["nested"]["window"] = np.hanning(p["size"])
    del p["old"]
    for value in x:
        if value > 0:
            p["hits"] += 1
    return np.zeros(p["size"]), p.setdefault("gain", 2.0), "old" in p


def test_a_dict_is_changed_as_python_would():
    kernel = sarjit.jit(derive)
    for size in (3, 4):
        agrees(kernel, X, {"size": size, "old": None, "hits": 1, "nested": {}})


def store_then_read(a, b):
    a["gain"] = 2.0
    return b["gain"]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_one_dict_under_two_names(order):
    kernel = sarjit.jit(store_then_read)
    for shared in order:
        a = {"gain": 1.0}
        agrees(kernel, a, a if shared else dict(a))


@dataclasses.dataclass
class Stage:
    frames: int = 0

    def step(self, x):
        self.frames += 1
        return x


@dataclasses.dataclass
class Canceller(Stage):
    clutter: np.ndarray | None = None
    hits: np.ndarray | None = None

    def step(self, x):
        x = super().step(x)
        self.clutter = x / 2 if self.clutter is None else (self.clutter + x) / 2
        self.hits = np.flatnonzero(x > self.clutter + 0.5)
        return self


def test_an_object_keeps_its_state_and_does_not_recompile_for_what_is_only_written():
    kernel, ours, theirs = sarjit.jit(Canceller.step), Canceller(), Canceller()
    for seed in range(5):
        assert kernel(ours, random(20, seed=seed)) is ours
        theirs.step(random(20, seed=seed))
        np.testing.assert_equal(vars(ours), vars(theirs))
    assert len(kernel.signatures) == 2


def copies(stage):
    deep, shallow = copy.deepcopy(stage), copy.copy(stage)
    deep.clutter[0], shallow.clutter[1] = 5, 6
    shallow.frames = 7
    return deep, shallow


def test_copies_of_an_object():
    agrees(copies, Canceller(1, X))


def two_dtypes(x):
    y = x.astype(np.float32) if x[0] > 0 else x
    y[1] = 3
    return y * 2, y.sum(), np.concatenate((y, y))


def two_precisions(x):
    gain = np.float32(x[1]) if x[0] > 0 else x[1]
    return np.ones(2, np.float32) * gain


def total_until_small(x):
    total = 0
    for k in range(30):
        step = x * 0.5**k
        if step[0] < 0.01:
            break
        total += step
    return total


def appends_to_a_list_then_an_array(x):
    found = []
    for value in x:
        if value > x[0] + 1 > 1:
            found = np.append(found, value)
    return found, len(found)


def nothing_or_places(x):
    if x[0] < 0:
        return []
    return np.argwhere(x > 1)


def labels(x):
    for k in range(len(x)):
        label = "high" if x[k] > 0 else "low"
        if label.upper() == "HIGH":
            x[k] = 0
    return label


@pytest.mark.parametrize(
    "function",
    [
        two_dtypes,
        two_precisions,
        total_until_small,
        appends_to_a_list_then_an_array,
        nothing_or_places,
        labels,
    ],
)
def test_data_decides_a_type(function):
    assert len(agrees(agrees(function, X), -X).signatures) == 1


def distinct_levels(x):
    levels, places = [], []
    for k, value in enumerate(x):
        if value > 0 and int(4 * value) not in levels:
            levels.append(int(4 * value))
            places.append((k, value))
    found = np.array(levels), np.asarray(places), np.array(levels, np.int8)
    while len(levels) > 1:
        x[levels.pop(0)] = places.pop()[1]
    return found, levels


def test_a_list_whose_length_data_decides_even_if_it_stays_empty():
    agrees(agrees(distinct_levels, X), -np.abs(X))


def nested_lists(x):
    table = [[x[i % 20] * j for j in range(70)] for i in range(5000)]
    counts = [[i + j for j in range(30)] for i in range(40)]
    return np.array(table), table[3][4] + sum(table[-1]), table[:2], counts


def test_long_lists_of_long_lists_stay_loops():
    agrees(nested_lists, X)


GLOBALS = """
import numpy as np
hits, gain = 0, 2.0
def prepare(x):
    global window
    window = np.hanning(len(x)) * gain
def count(x):
    global hits
    prepare(x)
    for value in x * window:
        if value > 0:
            hits += 1
    return x * window, hits
def through_the_module(x):
    import stateful
    count(x)
    return stateful.hits
def through_an_import(x):
    count(x)
    from stateful import hits
    return hits
"""


@pytest.fixture
def stateful(tmp_path, monkeypatch):
    (path := tmp_path / "stateful.py").write_text(GLOBALS)
    module = types.ModuleType("stateful")
    exec(compile(GLOBALS, path, "exec"), vars(module))
    monkeypatch.setitem(sys.modules, "stateful", module)
    return module


def test_globals_are_assigned_as_python_would(stateful):
    kernel, hits = sarjit.jit(stateful.count), 0
    for gain in (2.0, -1.0, 3.0):
        stateful.gain, window = gain, np.hanning(len(X)) * gain
        hits += int(np.sum(X * window > 0))
        assert_same(kernel(X), (X * window, hits))
        assert_same((stateful.window, stateful.hits), (window, hits))


@pytest.mark.parametrize("name", ["through_the_module", "through_an_import"])
def test_the_old_value_of_an_assigned_global_is_never_read(stateful, name):
    with pytest.raises(sarjit.CompileError, match="through its module"):
        sarjit.jit(getattr(stateful, name))(X)
