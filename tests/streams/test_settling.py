"""State that starts with another type than it keeps."""

import numpy as np
import pytest

import sarjit
from sarjit.stateful import design_of, scan_python, scans
from tests.streams.helpers import in_blocks, noise


@sarjit.jitclass
class Unsettled:
    """In each method, the type that the state starts with shows in the results."""

    def __init__(self):
        self.previous, self.level, self.threshold = 20000, 0.7, 0.1
        self.array, self.line = np.full(3, 0.1, np.float32), [300] * 6
        self.long, self.bins = [0.7] * 260, [0] * 100
        self.few, self.ones = [0] * 9, [1.0] * 100

    def wraps(self, x):
        y, self.previous = self.previous * 3 // 4 + x, x
        return y

    def delays(self, x):
        y, self.line = self.line[0] * 300 // 7 + x, [*self.line[1:], x]
        return y

    def widens(self, x):
        self.array = self.array * 0.77 + x
        return self.array

    def decays(self, x):
        self.level = x if x > 2 else self.level * 0.993
        return self.level * x

    def lingers(self, x):
        y, self.long = self.long[0] * 0.3 * x, [*self.long[1:], x]
        return y

    def idles(self, x):
        self.threshold = x if x > 99 else self.threshold
        return x > self.threshold

    def both(self, x):
        return self.wraps(x), self.delays(x)

    def bins_up(self, x):
        self.bins[int(x) % 100] += x
        return self.bins[7] + x

    def bins_show(self, x):
        y, self.bins[int(x) % 100] = self.bins[int(x) % 100] * 3 - 20000 - 20000, x
        return int(y)

    def halves(self, x):
        self.bins[int(x) % 100] += 0.5
        return self.bins[7] / 2

    def totals(self, x):
        self.few[int(x) % 9] += x
        return sum(self.few)

    def from_ones(self, x):
        self.ones[int(x) % 100] += x
        return self.ones[7] * x

    def means(self, x):
        k = int(x) % 100
        self.bins[k] += x
        return self.bins[k] / (k + 1)

    def total_shows(self, x):
        self.ones[int(x) % 100] = x
        return sum(self.ones[k] * 0.1 for k in range(10, 19)) + x

    def bins_count(self, x):
        self.bins[int(x) % 2] = x
        self.bins[int(x) % 100] += 1
        return x


@pytest.mark.parametrize(
    ("method", "dtype"),
    [
        ("wraps", np.int16),
        ("delays", np.int16),
        ("widens", np.float64),
        ("decays", np.float32),
        ("lingers", np.float32),
    ],
)
@np.errstate(all="ignore")
def test_state_keeps_its_first_type_for_as_long_as_in_python(method, dtype):
    items, plain, fast = noise(dtype, 600), Unsettled(), Unsettled()
    for _ in range(2):
        expected = scan_python(getattr(plain, method), items)
        assert np.array_equal(in_blocks(getattr(fast, method), items), expected)
        vars(plain).update(vars(Unsettled())), vars(fast).update(vars(Unsettled()))


def test_a_number_that_is_never_replaced_keeps_its_type():
    items, idle = noise(np.float32, 600) / 9, Unsettled()
    assert np.array_equal(sarjit.scan(idle.idles, items), items > 0.1)
    assert type(idle.threshold) is float


@pytest.mark.parametrize("method", ["bins_up", "bins_show", "bins_count"])
@np.errstate(all="ignore")
def test_zeros_that_linger_are_only_converted_if_no_call_can_tell(method, monkeypatch, recwarn):
    monkeypatch.setattr(scans, "MOST_PYTHON_CALLS", 500)
    items, plain, fast = np.int16([3] * 600 + [98, 98]), Unsettled(), Unsettled()
    expected = scan_python(getattr(plain, method), items)
    assert np.array_equal(sarjit.scan(getattr(fast, method), items), expected)
    is_hidden = method == "bins_up"
    assert fast.bins == plain.bins and type(fast.bins[50]) is (np.int16 if is_hidden else int)
    assert is_hidden != any("starts as int and becomes np.int16" in str(w.message) for w in recwarn)


@pytest.mark.parametrize("method", ["halves", "totals", "from_ones", "means", "total_shows"])
def test_other_lists_that_never_fill_leave_python_too(method):
    items, plain, fast = np.float32([3.3] * 300 + [7.1, 8.2]), Unsettled(), Unsettled()
    expected = scan_python(getattr(plain, method), items)
    assert np.array_equal(sarjit.scan(getattr(fast, method), items), expected)
    assert bool(scans.HISTORIES[id(fast)].python_calls) == (method == "total_shows")


@np.errstate(all="ignore")
def test_hardware_carries_the_first_type_of_a_number(tmp_path):
    items = noise(np.int16, 20)
    design = Unsettled().emit_verilog(tmp_path, "both", items)
    assert np.array_equal(design.simulate(items).outputs, scan_python(Unsettled().both, items))


def test_hardware_refuses_an_array_whose_first_type_shows_on_noise():
    with pytest.raises(sarjit.CompileError, match=r"becomes np\.float64"):
        design_of(Unsettled().widens, np.zeros(0))
