import numpy as np
import pytest

import sarjit

both_ways = pytest.mark.parametrize("runner", ["run", "run_python"])


@sarjit.jitclass
class Expand:
    """Writes each [count, value] that many times, and passes on the 0 that ends a batch."""

    def __init__(self, runs, samples):
        self.runs, self.samples = runs, samples
        self.left = self.value = 0

    def step(self):
        if self.left == 0:
            run = self.runs.read()
            self.left, self.value = int(run[0]), int(run[1])
            if self.left == 0:
                self.samples.write(-1)
                return sarjit.END
        self.left -= 1
        self.samples.write(self.value)


@sarjit.jitclass
class Total:
    def __init__(self, samples, totals):
        self.samples, self.totals = samples, totals
        self.calls = self.total = 0

    def step(self):
        self.calls += 1
        sample = self.samples.read()
        if sample < 0:
            self.totals.write((self.total, self.calls))
            self.total = 0
            return sarjit.END
        self.total += int(sample)


def decoder():
    runs, totals = sarjit.Input(np.int16, 2), sarjit.Output(np.int64, 2)
    samples = sarjit.Fifo(np.int16, depth=1)
    stages = [Expand(runs, samples), Total(samples, totals)]
    return sarjit.Network(stages, runs=runs, totals=totals)


@both_ways
def test_varying_rates_batches_and_calls_that_are_undone(runner):
    runs, run = [[3, 10], [1500, 1], [0, 0], [2, 7], [1, 1], [0, 0]], getattr(decoder(), runner)
    assert run(runs=runs[:4])["totals"].tolist() == [[1530, 1504]]
    assert run(runs=runs[4:])["totals"].tolist() == [[15, 1508]]
    assert run()["totals"].shape == (0, 2)


class Split:
    def __init__(self, source, first, second):
        self.source, self.first, self.second = source, first, second

    def step(self):
        x = self.source.read()
        if x > 0:
            self.first.write(x)
        else:
            self.second.write(x)


class Add:
    def __init__(self, first, second, sums):
        self.first, self.second, self.sums = first, second, sums

    def step(self):
        self.sums.write(self.first.read() + self.second.read())


def pairing(twice=False):
    x, y = sarjit.Input(np.int32), sarjit.Output(np.int32)
    first, second = sarjit.Fifo(np.int32), sarjit.Fifo(np.int32)
    stages = [Split(x, first, second), Add(first, first if twice else second, y)]
    return sarjit.Network(stages, x=x, y=y)


@both_ways
def test_fifos_are_bounded_and_a_deadlock_says_who_waits(runner):
    assert getattr(pairing(), runner)(x=[5, 7, -1, -2] * 600)["y"].tolist() == [4, 5] * 600
    with pytest.raises(
        sarjit.Deadlock, match="split waits to write to split_first; add waits to r"
    ):
        getattr(pairing(), runner)(x=[1, 2, 3, -1])


def test_hardware_moves_one_item_on_a_fifo_with_one_reader():
    assert pairing(twice=True).run(x=[1, 2, 3, 4])["y"].tolist() == [3, 7]
    with pytest.raises(sarjit.CompileError, match="may move two items"):
        pairing(twice=True).design()
    x, y, z = sarjit.Input(np.int32), sarjit.Output(np.int32), sarjit.Output(np.int32)
    with pytest.raises(sarjit.CompileError, match="x is read by split_0 and split_1"):
        sarjit.Network([Split(x, y, z), Split(x, y, z)], x=x, y=y, z=z).design()
    assert [len(stage.writes) for stage in decoder().design().stages.values()] == [1, 1]


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="cannot hold"):
        decoder().run(runs=[[1, 70000]])
    with pytest.raises(TypeError, match="keywords"):
        decoder().run(samples=[1])
    with pytest.raises(ValueError, match="leads outside"):
        sarjit.Network([Total(sarjit.Input(int), sarjit.Fifo(int))])


@both_ways
def test_a_burst_outside_the_memory_stores_nothing(runner):
    from sarjit.streaming import JobFir

    memory = np.arange(4096, dtype=np.uint32)
    with pytest.raises(IndexError, match="leaves the memory"):
        getattr(JobFir(), runner)(commands=[JobFir.job(1, 8, 0, 4090, 1, 20)], memory=memory)
    assert np.array_equal(memory, np.arange(4096))


class Difference:
    def __init__(self, source, sink):
        self.source, self.sink, self.previous = source, sink, 20000

    def step(self):
        x = self.source.read()
        self.sink.write(np.sum(x - self.previous * 3 // 4))
        self.previous = x


def test_state_keeps_its_first_type_until_it_is_replaced_which_an_array_in_hardware_cannot():
    x, y = sarjit.Input(np.int16), sarjit.Output(np.int16)
    assert sarjit.Network([Difference(x, y)], x=x, y=y).run(x=[4, 8])["y"].tolist() == [-14996, 5]
    x = sarjit.Input(np.int16, 1)
    stage = Difference(x, y)
    stage.previous = np.array([20000])
    network = sarjit.Network([stage], x=x, y=y)
    network.run_python(x=[[4], [8]])
    with pytest.raises(sarjit.CompileError, match="previous starts as int64"):
        network.design()
