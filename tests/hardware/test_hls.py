import re
import warnings

import numpy as np
import pytest

import sarjit
from sarjit import streaming
from sarjit.backends.hls import ToolError
from sarjit.stateful import scan_python
from tests.csim import make_csim
from tests.hardware import designs
from tests.hardware.designs import integers
from tests.streams import stream_classes as styles
from tests.streams.test_streaming import JOB, jobs_and_answers


def test_classes_of_many_styles(tmp_path):
    x, part = integers(300, 2), designs.Assortment()
    y = scan_python(designs.Assortment().step, x)
    design = part.emit_hls(tmp_path / "it's a $(folder)", items=x)
    results = design.csim(x)
    assert results.dtype == y.dtype and np.array_equal(results, y)
    assert np.array_equal(design.csim(x), y) and len(design.csim(x[:0])) == 0
    for pragma in ("ap_ctrl_none", "axis port=x_in", "axis port=y_out", "PIPELINE II=1"):
        assert pragma in design.source
    assert re.search(r"static int32_t begin_0_sums_state\[3\]", design.source)
    assert "ARRAY_PARTITION variable=begin_0_sums_state" in design.source
    state = re.findall(r"static \w+ (\w+_state)", design.source)
    assert state == re.findall(r"RESET variable=(\w+)", design.source)
    assert re.search(r"// stream_classes.py:\d+  self.sums\[k\] = value =", design.source)


@pytest.mark.filterwarnings("ignore")
def test_random_arithmetic(tmp_path):
    kind, x = designs.random_class(tmp_path, seed=1), integers(150, 4, dtype=np.int64)
    assert np.array_equal(kind().emit_hls(tmp_path, items=x).csim(x), scan_python(kind().step, x))


@sarjit.jitclass
class Floats:
    def __init__(self):
        self.parts = styles.RingFir(), styles.ShiftFir(), styles.Median()
        self.framer, self.biquad = styles.Framer(), styles.Biquad()

    def step(self, z):
        total = sum(part.step(z.real) for part in self.parts)
        return self.framer.step(total + 1j * np.float32(self.biquad.step(float(z.imag))))


def test_floats_keep_every_bit(tmp_path):
    z = np.random.default_rng(0).standard_normal(240, np.float32).view(np.complex64)
    expected = scan_python(Floats().step, z)
    assert Floats().emit_hls(tmp_path, items=z).csim(z).tobytes() == expected.tobytes()


def test_job_fir(tmp_path):
    network = streaming.JobFir()
    commands, memory, _, _ = jobs_and_answers([(1, 12), None, (2, 9), None], fixed=False)
    network.run_python(commands=commands, memory=memory)
    design = network.emit_hls(tmp_path)
    scenarios = [[JOB] * n + [None] for n in (1, 2, 3)]
    scenarios += [[JOB, (2, 48), (3, 32), None], [JOB, (4, 4096), JOB, None, JOB, None]]
    for sizes in scenarios:
        commands, memory, responses, after = jobs_and_answers(sizes, fixed=False)
        assert design.csim(commands=commands, memory=memory)["responses"].tolist() == responses
        assert np.array_equal(memory, after)
    with pytest.raises(ValueError, match="end it with END"):
        design.csim(commands=commands[:1], memory=memory)
    with pytest.raises(IndexError, match="leaves the memory"):
        design.csim(commands=commands, memory=memory[:100])
    for pragma in ("ap_ctrl_hs", "DATAFLOW", "m_axi port=memory_read", "m_axi port=memory_write"):
        assert pragma in design.source
    assert "cosim_design" in (tmp_path / "run_hls.tcl").read_text()

    assert "responses: 4 elements" in (passed := make_csim(tmp_path)).stdout
    assert passed.returncode == 0
    (tmp_path / "vectors/memory.expected").write_bytes(bytes(memory.nbytes))
    assert "FAIL" in (failed := make_csim(tmp_path)).stdout and failed.returncode


def test_varying_rates_and_feedback(tmp_path):
    network, inputs, expected = designs.looped_network()
    design = network.emit_hls(tmp_path)
    assert {name: items.tolist() for name, items in design.csim(**inputs).items()} == expected
    assert "ap_ctrl_none" in design.source and "DATAFLOW" in design.source


class Fetch:
    def __init__(self, reader, words, ends):
        self.reader, self.words, self.ends, self.has_asked = reader, words, ends, False

    def step(self):
        self.has_asked = not self.has_asked
        if self.has_asked:
            return self.reader.request(0, 1)
        self.words.write(self.reader.read())
        return sarjit.END if self.ends else None


def test_what_a_batch_cannot_do_is_named(tmp_path):
    def emit(ends):
        memory, words = sarjit.Memory(), sarjit.Output(np.uint32)
        stages = [Fetch(memory.reader(), words, ends)]
        return sarjit.Network(stages, memory=memory, words=words).emit_hls(tmp_path)

    with pytest.raises(sarjit.CompileError, match="Fetch never returns END"):
        emit(ends=False)
    with pytest.raises(ToolError, match="feedback"):
        emit(ends=True).csim(memory=np.zeros(1, np.uint32))


@sarjit.jitclass
class Congruence:
    def __init__(self):
        self.seed, self.calls, self.flags = 1, 0, 0

    def step(self, x):
        self.calls += 1
        self.flags ^= 5
        self.seed = self.seed * int(x) % 1_000_000_007
        return self.seed + self.flags * self.flags


def test_an_integer_that_outgrows_64_bits_is_never_silent(tmp_path):
    x, line = np.full(4, 1 << 20), Congruence.step.__code__.co_firstlineno + 3
    with warnings.catch_warnings(action="error"):
        Congruence().emit_hls(tmp_path, items=x.astype(np.int32))
    with pytest.warns(RuntimeWarning, match=rf"test_hls.py:{line}: an integer can outgrow"):
        design = Congruence().emit_hls(tmp_path, items=x)
    assert np.array_equal(design.csim(x), scan_python(Congruence().step, x))
    with pytest.raises(OverflowError, match="not Python's"):
        design.csim(x << 20)
