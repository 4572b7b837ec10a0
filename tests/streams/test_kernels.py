"""Each way in which the CPU runs a scan, against the plain class."""

import signal

import numpy as np
import pytest

import sarjit
from sarjit import streaming
from sarjit.backends import cpu
from sarjit.backends.cpu import levels, loader, stream
from sarjit.backends.cpu.stream import choosing, launcher, teams
from sarjit.stateful import scan_python, scans
from tests.streams import stream_classes as styles
from tests.streams.helpers import in_blocks, noise, state_of


@pytest.fixture
def modules(monkeypatch):
    """The LLVM IR of each scan that is compiled, starting from none."""
    texts = []

    def write_scan(*given):
        compiled = choosing.write_scan(*given)
        texts.append("\n".join(compiled.modules + compiled.finished))
        return compiled

    monkeypatch.setattr(scans, "_VARIANTS", type(scans._VARIANTS)())
    monkeypatch.setattr(stream, "write_scan", write_scan)
    return texts


def check(make, items, cuts=(1, 2, 5, 30, 97)):
    plain, fast = make(), make()
    assert in_blocks(fast.step, items, cuts).tobytes() == scan_python(plain.step, items).tobytes()
    assert state_of(fast) == state_of(plain)


class Mirror:
    def __init__(self, first):
        self.last = first.copy()

    def step(self, x):
        before, self.last = self.last, x.copy()
        return np.concatenate((before[::-1], x[:1]))


@pytest.mark.parametrize(
    ("dtype", "width"), [("?", 19), ("i1", 16), ("i2", 7), ("i2", 67), ("f4", 10), ("f8", 3)]
)
def test_items_of_any_width_go_to_lanes_and_back(dtype, width, level, modules, monkeypatch):
    monkeypatch.setattr(choosing, "FEWEST_PACKED", 999)
    items = (noise(np.int16, shape=(width,)) % (2 if dtype == "?" else 99)).astype(dtype)
    check(lambda: Mirror(items[-1]), items)


class OldestFirst:
    def __init__(self):
        self.taps, self.line = styles.taps(21), np.zeros(21, np.float32)

    def step(self, x):
        self.line[:-1] = self.line[1:]
        self.line[-1] = x
        return sum(self.taps * self.line)


@pytest.mark.parametrize(
    ("make", "dtype"),
    [
        (OldestFirst, np.float32),
        (lambda: streaming.Fir(styles.taps(19)), np.complex128),
        (lambda: streaming.Decimator(OldestFirst(), 2), np.float32),
        (lambda: streaming.Decimator(styles.taps(40), 4), np.float32),
        (lambda: streaming.Decimator(styles.taps(90), 10), np.float32),
    ],
)
def test_staggered_calls_keep_the_order_of_each_sum(make, dtype, level, modules):
    items = noise(dtype, 3000)
    items[500:700] = -0.0
    check(make, items)


class NoChannels(OldestFirst):
    def step(self, x):
        return np.zeros(0, np.float32) * OldestFirst.step(self, x)


def test_a_result_with_no_elements_has_no_sums_to_stagger(level, modules):
    check(NoChannels, noise(np.float32))


class Symmetric(OldestFirst):
    def step(self, x):
        self.line[1:] = self.line[:-1]
        self.line[0] = x
        return sum(self.taps[:10] * (self.line[:10] + self.line[:10:-1]))


@pytest.mark.parametrize(("kind", "staggers"), [(OldestFirst, True), (Symmetric, False)])
def test_calls_are_only_staggered_if_that_frees_registers(kind, staggers, modules, monkeypatch):
    answers, gains = [], choosing.gains_from_stagger
    monkeypatch.setenv("SARJIT_ISA", "portable")
    monkeypatch.setattr(
        choosing, "gains_from_stagger", lambda *given: answers.append(gains(*given)) or answers[-1]
    )
    check(kind, noise(np.float32))
    assert answers == [staggers]


class Bank:
    """A filter in each lane, whose taps a counter chooses."""

    def __init__(self, taps, dtype):
        self.taps, self.turn = taps, 3
        self.lines = np.zeros(taps.shape, dtype)

    def step(self, x):
        self.lines[:, 1:] = self.lines[:, :-1]
        self.lines[:, 0] = x
        taps = np.where(self.turn == 4, self.taps, np.where(self.turn < 4, self.taps[::-1], 7))
        self.turn = 5 if self.turn == 2 else self.turn - 1
        return sum(taps[:, k].astype(np.int64) * self.lines[:, k] for k in range(taps.shape[1]))


@pytest.mark.parametrize(
    ("lanes", "ages", "choices", "dtype"),
    [
        (19, 9, [-99, 0, 1, 50], np.int16),
        (16, 4, [-32767, 0, 32767], np.int16),
        (16, 6, [-32768, -32768, 5], np.int16),
        (12, 5, [-3, 2, 9], np.float32),
    ],
)
def test_a_bank_of_filters_across_its_lanes(lanes, ages, choices, dtype, level, modules):
    rng = np.random.default_rng(0)
    taps = rng.choice(choices, (lanes, ages)).astype(np.int16)
    items = rng.choice([-32768, -32768, 32767, 1], (60, lanes)).astype(dtype)
    check(lambda: Bank(taps, dtype), items, cuts=range(1, 30))
    assert "@packs" in modules[0]


class Cascade:
    """Its state reaches back through both filters."""

    def __init__(self):
        self.first, self.second = styles.RingFir(), styles.TransposedFir()

    def step(self, x):
        return self.second.step(abs(self.first.step(x)))


class Stateless:
    def step(self, x):
        return x * x, -x


class Halving:
    """No item has a part in its loop, which a gain of infinity would make endless."""

    def __init__(self):
        self.gain = 7.0

    def step(self, x):
        gain = self.gain
        while gain > 1:
            gain /= 2
        return gain * x


@pytest.mark.parametrize(
    ("make", "dtype", "is_shared"),
    [
        (Cascade, np.float32, True),
        (Stateless, np.float32, True),
        (lambda: streaming.FixedFir([9999, -5, 77]), np.int16, True),
        (lambda: streaming.Decimator(styles.taps(9), 3), np.float32, True),
        (styles.Biquad, np.float64, False),
        (Halving, np.float64, False),
    ],
)
def test_threads_change_no_bit_of_a_long_block(make, dtype, is_shared, modules, monkeypatch):
    asked, threads = [], iter([3, 1, 2])
    monkeypatch.setattr(launcher, "default_threads", lambda: asked.append(1) or next(threads))
    monkeypatch.setattr(teams, "TASK_COST", 1)
    monkeypatch.setattr(teams, "ITEMS_TO_REPEATED", 1)
    monkeypatch.setattr("sarjit.backends.cpu.stream.lanes.LONGEST_CHUNK", 64)
    check(make, noise(dtype, 21_000), cuts=(100, 7001, 14_000))
    assert len(asked) == 3 * is_shared


def test_a_signal_stops_threads_between_rounds(modules, monkeypatch):
    fir, items = streaming.Fir(styles.taps(300)), np.resize(noise(np.float32), 1 << 23)
    monkeypatch.setattr(launcher, "default_threads", lambda: 2)
    expected = sarjit.scan(fir.step, items)[-999:]
    items[-1] = 5
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.005)
    with pytest.raises(KeyboardInterrupt):
        sarjit.scan(fir.step, items)
    signal.signal(signal.SIGVTALRM, before)
    assert fir.history[0] != 5
    assert np.array_equal(sarjit.scan(fir.step, items[:-1])[-998:], expected[:-1])


def test_threads_start_again_in_a_child(run_script):
    script = """
        import os
        import numpy as np
        import sarjit.streaming

        def filtered():
            fir = sarjit.streaming.Fir(np.arange(16, dtype=np.float32))
            return sarjit.scan(fir.step, np.arange(1 << 20, dtype=np.float32))

        expected = filtered()
        if (child := os.fork()) == 0:
            os._exit(int(not np.array_equal(filtered(), expected)))
        print(os.waitpid(child, 0)[1])
    """
    assert run_script(script).strip() == "0"


@pytest.mark.parametrize("level", levels.LEVELS, ids=lambda level: level.name)
def test_each_level_compiles_on_any_machine(level, modules, monkeypatch):
    class Built(Exception):
        pass

    def link(level, artifact):
        raise Built(level)

    monkeypatch.setattr(cpu, "chosen_level", lambda: level)
    monkeypatch.setattr(loader, "link", link)
    bank = Bank(np.arange(160, dtype=np.int16).reshape(32, 5), np.int16)
    decimator = streaming.Decimator(styles.taps(20), 4)
    for instance, items in (bank, noise(np.int16, 1, (32,))), (decimator, noise(np.float32)):
        with pytest.raises(Built, match=level.name):
            sarjit.scan(instance.step, items)
