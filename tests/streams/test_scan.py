import copy
import gc
import pickle
import signal
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import sarjit
from sarjit import streaming
from sarjit.backends.cpu.stream import binding, choosing, replay
from sarjit.backends.cpu.stream.plan import Plan
from sarjit.stateful import design_of, scan_python, scans
from tests.streams import stream_classes as styles
from tests.streams.helpers import in_blocks, noise, state_of


@pytest.fixture
def compiled(monkeypatch):
    """The methods that are compiled, starting from none."""
    from sarjit.backends.cpu import stream

    methods, compile_scan = [], stream.compile_scan
    monkeypatch.setattr(scans, "_VARIANTS", type(scans._VARIANTS)())
    monkeypatch.setattr(
        stream, "compile_scan", lambda *given: methods.append(given[0]) or compile_scan(*given)
    )
    return methods


CASES = {
    styles.Cic: noise(np.int16),
    styles.NestedCic: noise(np.int32),
    styles.Mixer: noise(np.int16, shape=(2,)),
    styles.FloatMixer: noise(np.complex64),
    styles.ShiftFir: noise(np.float32, 2500),
    styles.RingFir: noise(np.float32, 2500),
    styles.CountingFir: noise(np.float32),
    styles.DoubledFir: noise(np.float32),
    styles.TransposedFir: noise(np.float32),
    styles.ListFir: noise(np.int64),
    styles.ListRing: noise(np.int16),
    styles.Median: noise(np.float32),
    styles.Power: noise(np.float32),
    styles.Biquad: noise(np.float64),
    styles.Edges: noise(np.int16) // 2000,
    styles.Gate: noise(np.int16),
    styles.Noise: noise(np.int16),
    styles.Histogram: noise(np.int16),
    styles.Collatz: noise(np.int16),
    styles.Canceller: noise(np.complex64, shape=(700,)),
    styles.Framer: noise(np.complex64),
    styles.Beams: noise(np.float32, shape=(11,)),
}


@pytest.mark.parametrize("kind", CASES)
def test_a_class_gives_pythons_bits_and_state_however_the_stream_is_split(kind, compiled):
    items, plain, whole, split = CASES[kind], kind(), kind(), kind()
    expected = scan_python(plain.step, items)
    for results in sarjit.scan(whole.step, items), in_blocks(split.step, items):
        assert results.dtype == expected.dtype and results.tobytes() == expected.tobytes()
    assert state_of(whole) == state_of(split) == state_of(plain)
    assert len(compiled) == 1


@pytest.mark.parametrize("kind", [styles.RingFir, styles.CountingFir, styles.DoubledFir])
def test_a_ring_runs_in_lanes_and_may_be_changed_between_scans(kind, compiled, monkeypatch):
    plans, items, plain, fast = [], noise(np.float32), kind(), kind()
    monkeypatch.setattr(choosing, "Plan", lambda *given: plans.append(Plan(*given)) or plans[-1])
    for _ in range(2):
        assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
        plain.ring[:8] = fast.ring[:8] = 7
        plain.place = fast.place = -3 if kind is styles.CountingFir else 3
    products = [value for value in plans[0].loop_of if value.name == "arith.mulf"]
    assert len(products) == len(fast.taps) and plans[0].serial.isdisjoint(products)


@pytest.mark.parametrize(
    ("make", "dtype", "shape"),
    [
        (lambda: streaming.Fir(styles.taps(37)), np.complex64, ()),
        (lambda: streaming.Decimator(styles.RingFir(), 3), np.float32, ()),
        (lambda: streaming.Decimator(styles.taps(9), 10), np.float64, ()),
        (styles.Taps2d, np.float32, (10,)),
        (lambda: streaming.Channelizer(styles.taps(24, np.int16) * 99, 6, 2), np.int16, (3, 2)),
    ],
)
def test_the_kernels_for_each_length_of_block_take_over_from_one_another(make, dtype, shape):
    lengths = [*range(20), 30, 32, 33, 60, 64, 67, 127, 130, 257, 2100]
    items, plain, fast = noise(dtype, sum(lengths), shape), make(), make()
    results = in_blocks(fast.step, items, np.cumsum(lengths))
    assert results.tobytes() == scan_python(plain.step, items).tobytes()
    assert state_of(fast) == state_of(plain)


def test_each_instruction_set(level):
    items = noise(np.float32)
    expected = scan_python(styles.Power().step, items)
    assert np.array_equal(in_blocks(styles.Power().step, items), expected)


def test_python_and_compiled_calls_take_turns_and_copies_go_their_own_way():
    items, fir = noise(np.float32), styles.RingFir()
    expected = scan_python(styles.RingFir().step, items)
    head = [*sarjit.scan(fir.step, items[:50]), fir.step(items[50])]
    for each in copy.deepcopy(fir), pickle.loads(pickle.dumps(fir)), fir:
        assert np.array_equal([*head, *sarjit.scan(each.step, items[51:])], expected)


def test_nothing_is_frozen_and_retuning_stops_compiling(compiled, monkeypatch):
    items, plain, fast = noise(np.int16, 40, (2,)), styles.Mixer(), styles.Mixer()
    for increment in range(100, 120):
        for mixer in plain, fast:
            mixer.oscillator.increment = increment
            mixer.oscillator.table[increment % 64] += 1
        assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
    assert len(compiled) == scans.MOST_SPECIALISED + 1
    plain, fast, items = styles.Cic(), styles.Cic(), noise(np.int16)
    for mask, count in (styles.MASK, 0), (255, 0), (255, -7):
        monkeypatch.setattr(styles, "MASK", mask)
        plain.count = fast.count = count
        assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))


def test_a_repeated_scan_sees_each_change(monkeypatch):
    items, plain, fast = noise(np.float32), styles.Power(), styles.Power()
    for _ in range(3):
        held, before = fast.window, fast.window.copy()
        assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
        assert np.array_equal(held, before) and held is not fast.window
    items, plain, fast = noise(np.int16, 40, (2,)), styles.Mixer(), styles.Mixer()
    changes = [
        lambda mixer: setattr(mixer.oscillator, "phase", 1 << 20),
        lambda mixer: setattr(mixer, "oscillator", styles.Oscillator(4711)),
        lambda mixer: vars(mixer.oscillator).update(table=-vars(mixer.oscillator).pop("table")),
        lambda mixer: setattr(mixer.oscillator, "increment", 99),
        lambda _: monkeypatch.setattr(styles.Oscillator, "increment", property(lambda _: 5), False),
        lambda _: monkeypatch.setattr(styles, "cmul", lambda a, b: a * b.astype(int)),
        lambda _: monkeypatch.setattr(styles.Oscillator, "step", lambda self: self.table[3]),
    ]
    for change in changes:
        for _ in range(2):
            assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
        assert scans.HISTORIES[id(fast)].binding
        change(plain), change(fast)
    assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
    gone = weakref.ref(fast)
    del fast
    gc.collect()
    assert gone() is None


def test_a_replay_sees_a_builtin_being_shadowed(monkeypatch):
    fir, items = streaming.Fir([1.0, 2.0]), np.ones(4)
    for _ in range(3):
        assert sarjit.scan(fir.step, items)[-1] == 3
    assert scans.HISTORIES[id(fir)].binding.replays
    monkeypatch.setattr(streaming.filters, "sum", max, raising=False)
    assert sarjit.scan(fir.step, items)[-1] == 2


def test_replays_go_on_past_new_settings_moved_entries_and_a_shared_place():
    items = noise(np.float32, 4, (11,))
    pairs = [(styles.Beams(), styles.Beams()) for _ in range(2)]
    for turn in range(5):
        for plain, fast in pairs:
            for each in plain, fast:
                del each.gain
                each.gain = turn / 7
            assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
        places = [id(fast) % scans.REPLAY_PLACES for _, fast in pairs]
        scans._BINDINGS[places[0]] = scans._BINDINGS[places[1]]
    assert [scans.HISTORIES[id(fast)].binding.replays for _, fast in pairs] == [4, 4]


@pytest.mark.parametrize("has_versions", [True, False])
def test_a_replay_sees_stores_from_hot_code_and_a_new_dict(has_versions, monkeypatch):
    if not has_versions:
        monkeypatch.setattr(replay, "dicts_have_versions", bool)
    monkeypatch.setattr(scans, "_replay", scans._no_replay)
    items = noise(np.float32, 5)
    plain, fast = (streaming.Decimator(styles.taps(9), 3) for _ in range(2))
    for turn in range(130):
        for each in plain, fast:
            if turn % 3 == 0:
                each.phase = turn % 2
            if turn % 50 == 49:
                each.filter.taps = -each.filter.taps
            if turn % 70 == 69:
                each.__dict__ = vars(each) | {"phase": (each.phase + 1) % 3}
        assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
    assert scans.HISTORIES[id(fast)].binding.replays


def test_there_is_no_replay_unless_classes_are_seen_to_have_versions(monkeypatch):
    assert binding._has_versions()
    monkeypatch.setattr(binding, "_VERSION_TAG", binding._VERSION_TAG - 8)
    monkeypatch.setattr(binding, "_has_versions", binding._has_versions.__wrapped__)
    fir = styles.RingFir()
    sarjit.scan(fir.step, noise(np.float32))
    assert scans.HISTORIES[id(fir)].binding is None


def test_any_layout_of_the_stream():
    items = noise(np.float32)
    expected = scan_python(styles.ShiftFir().step, items)
    for given in items.astype(">f4"), np.repeat(items, 2)[::2], list(items):
        fir = styles.ShiftFir()
        sarjit.scan(fir.step, items[:0])
        assert np.array_equal(sarjit.scan(fir.step, given), expected)


@pytest.mark.parametrize(("name", "items"), [("halve", [np.inf]), ("step", np.ones(1 << 22))])
def test_a_signal_stops_a_long_scan_and_a_loop_that_never_ends(name, items):
    method = getattr(styles.Spinner(), name)
    sarjit.scan(method, np.ones(9))
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    start = time.process_time()
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        sarjit.scan(method, items)
    signal.signal(signal.SIGVTALRM, before)
    assert time.process_time() - start < 2


def test_threads_scan_objects_of_one_class():
    items = noise(np.float32, 5000)
    expected = scan_python(styles.Biquad().step, items)
    with ThreadPoolExecutor(4) as pool:
        for results in pool.map(lambda _: in_blocks(styles.Biquad().step, items), range(8)):
            assert np.array_equal(results, expected)


class Slotted:
    __slots__ = ("_total",)

    def __init__(self):
        self._total = np.int16(0)

    @property
    def total(self):
        return self._total

    @total.setter
    def total(self, value):
        self._total = value & 255

    def step(self, x):
        self.total += x
        return self.total


def test_slots_and_setters_and_a_reset_that_an_empty_scan_does_not_fix():
    items, slotted = noise(np.int16), Slotted()
    sarjit.scan(slotted.step, items[:0])
    slotted.total = np.int16(7)
    results = sarjit.scan(slotted.step, items)
    assert np.array_equal(results, (7 + np.cumsum(items)) & 255)
    assert np.array_equal(design_of(slotted.step, items).reference(x=items)["y"], results)
    assert np.array_equal(scans.HISTORIES[id(slotted)].example, items[: scans.EXAMPLE_ITEMS])
    for _ in range(20):
        sarjit.scan(Slotted().step, items)
    assert len(scans._UNWATCHED) < 5


class Faulty:
    def __init__(self):
        self.table, self.product, self.seen = np.arange(4), 1, []
        self.head = self.table[:2]

    def looks_up(self, x):
        return self.table[x] // (3 - int(x))

    def multiplies(self, x):
        self.product *= int(x)

    def grows(self, x):
        self.seen.append(x)

    def prints(self, x):
        print(x)

    def slices(self, x):
        return self.table[:x].sum()

    def aliases(self, x):
        self.table[0] = x
        return self.head[0]

    def counts_globally(self, x):
        global CASES
        CASES = x


def test_a_fault_in_the_data_raises_as_in_python():
    faulty = Faulty()
    for _ in range(2):
        with pytest.raises(IndexError, match="index 7"):
            sarjit.scan(faulty.looks_up, np.array([0, 1] * 100 + [7, 9]))
        sarjit.scan(faulty.looks_up, [0])
    with pytest.raises(OverflowError):
        sarjit.scan(Faulty().multiplies, [1000] * 7)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("grows", "size of self.seen changes"),
        ("prints", "cannot print"),
        ("slices", "data decides the size"),
        ("aliases", "share memory"),
        ("counts_globally", "changes a global"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_its_line(method, message):
    with pytest.raises(sarjit.CompileError, match=message) as caught:
        sarjit.scan(getattr(Faulty(), method), [1, 2])
    assert caught.value.filename == __file__


def test_only_a_method_can_be_scanned():
    with pytest.raises(TypeError, match="method of an instance"):
        sarjit.scan(abs, [1])


def test_disabled(compiled, monkeypatch):
    monkeypatch.setenv("SARJIT_DISABLE", "1")
    assert len(sarjit.scan(styles.Cic().step, noise(np.int16))) == 60 and not compiled


def test_hardware_resets_to_the_state_before_the_first_scan_with_narrow_registers():
    items, cic = noise(np.int16), styles.Cic()
    results = sarjit.scan(cic.step, items[:203])
    design = design_of(cic.step, items)
    assert np.array_equal(design.reference(x=items[:203])["y"], results)
    registers = {r.path: (r.initial, r.value.bounds) for r in design.stages["Cic"].registers}
    assert registers["count",] == (0, (0, 4)) and registers["sums", 2] == (0, (0, styles.MASK))
    cic.rate = 9
    (firing,) = design_of(cic.step, items).stages.values()
    assert (0, 8) in [register.value.bounds for register in firing.registers]


def test_hardware_knows_its_instances_and_refuses_a_loop_that_data_ends():
    (firing,) = design_of(styles.Mixer().step, CASES[styles.Mixer]).stages.values()
    assert {value.owner for value in firing.values if value.operands} == {(), ("oscillator",)}
    with pytest.raises(sarjit.CompileError, match="how long this loop runs") as caught:
        design_of(styles.Collatz().step, CASES[styles.Collatz])
    assert "while n != 1" in str(caught.value)


@pytest.mark.parametrize(
    ("make", "items"),
    [
        (lambda: streaming.Decimator(styles.taps(20), 7), noise(np.complex64, 2500)),
        (lambda: streaming.Decimator(streaming.FixedFir([9999] * 9), 3), noise(np.int16, 2500)),
    ],
)
def test_whole_periods_compute_only_the_results_that_are_kept(make, items, compiled, monkeypatch):
    plans, plain, fast = [], make(), make()
    monkeypatch.setattr(choosing, "Plan", lambda *given: plans.append(Plan(*given)) or plans[-1])
    results = in_blocks(fast.step, items, cuts=(1, 514, 1027, 1030, 1800))
    assert np.array_equal(results, scan_python(plain.step, items))
    assert state_of(fast) == state_of(plain)
    single, period = (sum("mul" in value.name for value in plan.loop_of) for plan in plans)
    assert 0 < period <= single
    plain.phase = fast.phase = 99
    assert np.array_equal(sarjit.scan(fast.step, items), scan_python(plain.step, items))
