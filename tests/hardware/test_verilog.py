import re
import warnings

import numpy as np
import pytest

import sarjit
from sarjit import streaming
from sarjit.backends.verilog import RecurrenceWarning, tools
from sarjit.stateful import scan_python
from tests.hardware import designs
from tests.hardware.designs import check_stream, integers
from tests.streams import stream_classes as styles
from tests.streams.test_streaming import JOB, jobs_and_answers


def test_classes_of_many_styles(tmp_path):
    x, part = integers(400, 2), designs.Assortment()
    x[-1] = 1
    y = sarjit.scan(part.step, x)
    assert np.array_equal(y, scan_python(designs.Assortment().step, x))
    design = part.emit_verilog(tmp_path)
    assert check_stream(design, x, y) == len(x) + design.latency["Assortment"]
    assert design.simulate(x[:0]).outputs.shape == (0, y.shape[1])
    with pytest.raises(ValueError, match="int16, which cannot hold"):
        design.simulate([[1, 40000]])
    with pytest.raises(ValueError, match=r"items of shape \(2,\)"):
        design.simulate(x[:, 0])


@pytest.mark.filterwarnings("ignore")
def test_random_arithmetic(tmp_path):
    kind, x = designs.random_class(tmp_path, seed=0), integers(150, 4, dtype=np.int64)
    check_stream(kind().emit_verilog(tmp_path, items=x), x, scan_python(kind().step, x))


def test_job_fir(tmp_path):
    design = streaming.JobFir(fixed=True).emit_verilog(tmp_path)

    def cycles(sizes, **conditions):
        commands, memory, responses, after = jobs_and_answers(sizes, fixed=True)
        run = design.simulate(commands=commands, memory=memory, **conditions)
        assert run.outputs["responses"].tolist() == responses and np.array_equal(memory, after)
        return run.cycles

    one, two, three, six = (cycles([JOB] * n + [None], memory_latency=32) for n in (1, 2, 3, 6))
    period = three - two
    assert two - one == period == (six - three) / 3
    assert 264 <= period <= 300 < one
    assert cycles([JOB, None], memory_latency=42) == one + 20
    mixed = [JOB, (2, 48), (4, 4096), (0, 64), (1, 8), None, (3, 32), None]
    assert (
        cycles(mixed, memory_stalls=0.5, back_pressure=0.5, reset_after=400)
        > 2 * cycles(mixed) - 400
    )
    commands, memory, _, _ = jobs_and_answers([JOB, None], fixed=True)
    with pytest.raises(RuntimeError, match="words 8:264 of memory, which has 100"):
        design.simulate(commands=commands, memory=memory[:100])
    with pytest.raises(RuntimeError, match="still busy"):
        design.simulate(commands=commands, memory=memory, max_cycles=50)
    with pytest.raises(TypeError, match="one array for each of: commands, memory"):
        design.simulate(commands=commands)


def test_varying_rates_and_feedback(tmp_path):
    network, inputs, expected = designs.looped_network()
    design = network.emit_verilog(tmp_path)
    # A table that decides a read is looked up at once, however deep it is.
    assert design.latency["weigh"] == 1
    for pressure in (0, 0.3, 0.9):
        run = design.simulate(**inputs, back_pressure=pressure)
        assert {name: items.tolist() for name, items in run.outputs.items()} == expected
    starved = design.simulate(counts=[9] * 5, weights=[])
    assert starved.unread == {"counts": 4, "weights": 0} and not len(starved.outputs["totals"])


@sarjit.jitclass
class Logistic:
    def __init__(self):
        self.level = np.int16(12345)

    def step(self, x):
        product = (int(self.level) * (32767 - int(self.level))) >> 15
        self.level = np.int16((product * int(x) >> 13) & 32767) | 1
        return self.level


def test_a_slow_recurrence_is_reported_and_still_right(tmp_path):
    x, first = integers(100), Logistic.step.__code__.co_firstlineno
    with pytest.warns(RecurrenceWarning, match=r"test_verilog.py:\d+: .* Logistic.level .* II=2"):
        design = Logistic().emit_verilog(tmp_path, items=x)
    (recurrence,) = design.recurrences
    assert recurrence.ii == design.ii == 2 and recurrence.line in (first + 1, first + 2)
    cycles = check_stream(design, x, scan_python(Logistic().step, x))
    assert cycles == 2 * len(x) - 1 + design.latency["Logistic"]
    with warnings.catch_warnings(action="error"):
        assert Logistic().emit_verilog(tmp_path, items=x, clock=100).ii == 1


@sarjit.jitclass
class Sums:
    def __init__(self):
        self.integrators = [styles.Integrator() for _ in range(3)]
        self.echo = designs.Delay(1024)

    def step(self, x):
        power = np.int32(x) * self.echo.step(x)
        for integrator in self.integrators:
            power = integrator(power)
        return power


def test_the_verilog_has_the_shape_and_the_names_of_the_source(tmp_path):
    design = Sums().emit_verilog(tmp_path, items=integers(0), clock=50)
    source = (tmp_path / "Sums.sv").read_text()
    assert re.findall(r"^module (\w+)", source, re.MULTILINE)[0] == "Delay"
    assert len(re.findall(r"^  Integrator\w* integrators_\d ", source, re.MULTILINE)) == 3
    assert source.count("module Integrator") < 3
    assert re.search(r"reg +\[9:0\] +place;", source) and re.search(
        r"\[15:0\] line\[0:1023\]", source
    )
    assert re.search(
        rf"power\w* .*test_verilog.py:{Sums.step.__code__.co_firstlineno + 1}\b", source
    )
    used = design.resources()
    assert used.dsps == 1 and 3 * 32 <= used.flip_flops < 200 and 3 * 32 <= used.luts < 400
    assert used.block_rams


@sarjit.jitclass
class Tally:
    def __init__(self):
        self.counts = np.zeros(1024, np.uint16)
        self.weights = np.uint16(np.arange(1000) ** 1.5)

    def step(self, x):
        place = (int(x) >> 6) + 512
        self.counts[place] += self.weights[min(place, 999)]
        return self.counts[place]


@pytest.mark.filterwarnings("ignore:overflow")
def test_deep_memories_and_tables_are_block_ram(tmp_path):
    x = integers(1200)
    design = Tally().emit_verilog(tmp_path, items=x)
    assert check_stream(design, x, scan_python(Tally().step, x)) == len(x) + design.latency["Tally"]
    used = design.resources()
    assert used.block_rams == 2 and used.luts < 200


def test_floats_are_refused_at_their_line(tmp_path):
    with pytest.raises(sarjit.CompileError, match="no floating point") as refusal:
        styles.Biquad().emit_verilog(tmp_path / "out", items=integers(0))
    assert refusal.value.lineno == styles.Biquad.step.__code__.co_firstlineno + 1
    assert not (tmp_path / "out").exists()


def test_a_file_of_the_users_is_kept(tmp_path):
    (tmp_path / "Cic.sv").write_text("mine")
    with pytest.raises(FileExistsError, match=r"Cic\.sv"):
        styles.Cic().emit_verilog(tmp_path, items=integers(0))
    assert (tmp_path / "Cic.sv").read_text() == "mine"


def test_a_missing_tool_says_how_to_get_it(tmp_path, monkeypatch):
    design = styles.Cic().emit_verilog(tmp_path, items=integers(0))
    monkeypatch.setattr(tools, "PINNED", tmp_path)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="conda-forge verilator"):
        design.simulate([1])
    with pytest.raises(FileNotFoundError, match="conda-forge yosys"):
        design.resources()
