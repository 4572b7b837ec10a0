"""The model against a cycle-stepped replay of the C++, and the replay against faults."""

import numpy as np
import pytest

import sarjit
from sarjit.backends.hls import ArraySpec, DeadlockError, costs, leaves, simulation
from sarjit.backends.hls.model import _times

from .programs import CASES, echoes, gathers, real, reductions


@sarjit.jit
def focus(x):
    s = np.fft.fft(x, axis=0)
    s = np.fft.fft(s - s.mean(axis=1, keepdims=True), axis=1)
    return np.fft.ifft(sarjit.interp1d(s, np.arange(x.shape[1]) * 0.9, taps=4), axis=1) + s


ECHOES = echoes(22, 96)


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    folder = tmp_path_factory.mktemp("design")
    return focus.emit_hls(folder, ECHOES, samples_per_cycle=4, strip=16, vectors=False)


def assert_agrees(design, *arguments):
    run = design.simulate(*arguments)
    modelled = {sweep["name"]: sweep["cycles"] for sweep in design.report["sweeps"]}
    assert dict(run.sweeps) == pytest.approx(modelled, rel=0.1, abs=2)
    assert run.cycles == pytest.approx(design.report["cycles"], rel=0.1)


def test_the_model_agrees_with_the_simulation(design):
    assert_agrees(design, ECHOES)


@pytest.mark.parametrize("function", [gathers, reductions])
def test_it_agrees_where_tables_sorts_and_full_fifos_hold_things_up(function, tmp_path):
    arguments = CASES[function]
    assert_agrees(sarjit.jit(function).emit_hls(tmp_path, *arguments, vectors=False), *arguments)


def test_a_real_transform_needs_no_more_multipliers_than_a_complex_one(tmp_path):
    def multipliers(transform):
        kernel = sarjit.jit(lambda x: transform(x)[:, :257].copy())
        design = kernel.emit_hls(tmp_path, real(4, 512), samples_per_cycle=2, vectors=False)
        return design.report["resources"]["dsp"]

    assert multipliers(np.fft.rfft) <= multipliers(np.fft.fft)


def test_a_window_is_a_table(tmp_path):
    @sarjit.jit
    def weighted(x, beta):
        return x * np.hamming(len(x))[:, None] * np.kaiser(x.shape[1], beta)

    x = real(4, 32)
    design = weighted.emit_hls(tmp_path, x, 2.5, samples_per_cycle=1)
    assert design.report["resources"]["dsp"] < 50  # one float64 cosine takes over 150
    assert list(design.report["fixed"]) == ["beta"]
    assert np.allclose(design.csim(x, 2.5), weighted.py_func(x, 2.5))


def test_a_long_loop_counts_only_where_it_runs(tmp_path):
    def edges(line, x):
        taps = np.ones(150, np.float32)
        x = np.fft.fft(x, axis=0) if line[0] < 99 else np.fft.fft(x, axis=1)
        return np.convolve(line, taps), np.convolve(line, taps, "valid"), x

    arguments = real(170), echoes(16, 16)
    design = sarjit.jit(edges).emit_hls(tmp_path, *arguments, vectors=False)
    report, run = design.report, design.simulate(*arguments)
    assert report["cycles"] == pytest.approx(run.cycles, rel=0.05)
    assert report["cycles"] < sum(sweep["cycles"] for sweep in report["sweeps"])


@pytest.mark.parametrize("stalls", [0.1, 0.5])
def test_random_stalls_delay_but_never_deadlock(design, stalls):
    run = design.simulate(ECHOES, stalls=stalls, seed=3)
    depths = {name: n for sweep in design.report["sweeps"] for name, n in sweep["fifos"].items()}
    assert run.cycles > 1.05 * design.report["cycles"]
    assert all(0 < run.fullest[name] <= depth for name, depth in depths.items())


def test_a_shallow_fifo_deadlocks(design):
    fifos = design.report["sweeps"][-1]["fifos"]
    bypass = max(fifos, key=fifos.get)
    with pytest.raises(DeadlockError, match=f"waits to write {bypass}"):
        design.simulate(ECHOES, depths={bypass: 2})


def test_the_model_has_each_leafs_turns_and_timing(design):
    trace = design._run(((ECHOES,), {}), "-DSAR_TRACE")[1]
    seen = set()
    for _, runners, _ in simulation._runs(trace, design._model, {}):
        for runner in (r for r in runners if leaves.LEAF_LOOP in r.process.loops):
            process = runner.process
            seen.add(process.name)
            assert len(runner.steps) == process.cycles - process.loops[leaves.LEAF_LOOP].latency
            for side, timings in ("reads", process.reads), ("writes", process.writes):
                (timing,) = timings.values()
                turns = [k for k, step in enumerate(runner.steps) if getattr(step, side)]
                # A line's last word leaves a regrouping early if it is not full.
                slack = 4 * (process.name == "regroup")
                np.testing.assert_allclose(turns, _times(timing, np.arange(timing.items)), 0, slack)
    assert len(seen) == 10


def test_costs_follow_the_emitted_operators(tmp_path):
    def report(function, **options):
        x = ArraySpec((64, 1024), np.float64)
        return sarjit.jit(function).emit_hls(tmp_path, x, vectors=False, **options).report

    narrow, wide = (report(lambda x: np.sin(x) * x, samples_per_cycle=n) for n in (1, 4))
    each = costs.OPERATORS["sine f64"].dsp + costs.OPERATORS["multiply f64"].dsp
    assert [r["resources"]["dsp"] for r in (narrow, wide)] == [each, 4 * each]
    assert narrow["cycles"] == pytest.approx(64 * 1024, rel=0.01)
    assert wide["cycles"] == pytest.approx(64 * 1024 / 4, rel=0.03)
    assert wide["dram"] == {"bytes_read": 2**19, "bytes_written": 2**19, "bursts": 2 * 64 * 2}

    # A running sum feeds its adder back, so it cannot start a word in every cycle.
    running = report(lambda x: np.cumsum(x, axis=1))
    assert running["sweeps"][0]["interval"] >= costs.OPERATORS["add f64"].latency
    assert f"II={running['sweeps'][0]['interval']}" in (tmp_path / "design.cpp").read_text()


def test_a_recurrence_waits_for_its_arithmetic_and_not_for_dram(tmp_path):
    @sarjit.jit
    def smooth(x):
        y = np.zeros_like(x)
        for k in range(1, len(x)):
            y[k] = x[k] + np.float32(0.9) * y[k - 1]
        return y

    loop = costs.OPERATORS["add f32"].latency + costs.OPERATORS["multiply f32"].latency
    report = smooth.emit_hls(tmp_path, ArraySpec((100_000,), np.float32), vectors=False).report
    assert report["between_sweeps"]["cycles"] == pytest.approx(100_000 * loop, rel=0.01)


def test_planes_in_dram_are_reused_by_lifetime(tmp_path):
    def turns(x):
        for axis in (0, 1, 0, 1, 0):
            x = np.abs(np.cumsum(x, axis=axis))[1:, 1:]
        return x

    report = sarjit.jit(turns).emit_hls(tmp_path, real(64, 64), vectors=False).report
    workspace = sum(port["bytes"] for port in report["ports"] if "workspace" in port["name"])
    assert 0 < workspace <= 2 * 64 * 64 * 4
