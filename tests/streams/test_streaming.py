from fractions import Fraction

import numpy as np
import pytest

import sarjit
from sarjit import streaming
from sarjit.stateful import scan_python
from sarjit.streaming import JobFir, beats
from tests.outside import SHARED

both_ways = pytest.mark.parametrize("scan", [scan_python, sarjit.scan])


def integers(*shape, limit=32768):
    return np.random.default_rng(shape).integers(-limit, limit, shape).astype(np.int16)


def rounded(exact):
    return np.clip(np.floor(exact / 32768 + 0.5), -32768, 32767)


class Quantizer:
    def step(self, x):
        modes = ("floor", "zero", "half_up", "half_away", "half_even")
        fits = ("saturate", "wrap")
        return np.array(
            [[streaming.quantize(x, 2, 4, mode, fit) for mode in modes] for fit in fits]
        )


@both_ways
def test_rounding_and_overflow(scan):
    values = np.arange(-50, 50)
    x = values / 4
    exact = np.stack(
        [np.floor(x), np.trunc(x), np.floor(x + 0.5), np.trunc(x + np.sign(x) / 2), np.rint(x)], 1
    )
    results = scan(Quantizer().step, values)
    assert results.dtype == np.int8
    assert np.array_equal(results[:, 0], np.clip(exact, -8, 7))
    assert np.array_equal(results[:, 1], (exact + 8) % 16 - 8)


def test_complex_int16():
    a, b = integers(50, 2), np.full((50, 2), -32768, np.int16)
    product = streaming.from_cint16(a, 0).astype(complex) * streaming.from_cint16(b, 0)
    assert np.array_equal(streaming.cmul(a, b) @ [1, 1j], product)
    assert streaming.to_cint16([1 - 1j, 0.5j]).tolist() == [[32767, -32768], [0, 16384]]


@both_ways
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_fir_and_decimator(scan, dtype):
    taps, x = integers(21, limit=99).astype(np.float32), integers(200, 2, limit=99) @ [1, 1j]
    x = (x if dtype == np.complex64 else x.real).astype(dtype)
    expected = np.convolve(x, taps)[: len(x)]
    y = scan(streaming.Fir(taps).step, x)
    assert y.dtype == dtype and np.array_equal(y, expected)
    assert np.array_equal(scan(streaming.Decimator(taps, 3).step, x), expected[::3])


@both_ways
def test_fixed_fir(scan):
    taps, x = integers(12), integers(200, 2)
    exact = np.stack([np.convolve(part.astype(int), taps)[:200] for part in x.T], 1)
    assert np.array_equal(scan(streaming.FixedFir(taps, shape=2).step, x), rounded(exact))


def amd_case(name):
    """A kernel, its input in beats, and what AMD's made of that."""
    folder = SHARED / "data" / "channelizer"
    if not folder.is_dir():
        pytest.skip(f"no vectors in {folder}; SARJIT_SHARED names another folder")
    kernel = {
        "permute_fb_i": beats.InputPermutation,
        "permute_fb_o": beats.OutputPermutation,
        "cyclic_shift": beats.CyclicShift,
        "chain": lambda: beats.Channelizer(np.loadtxt(folder / "prototype_taps_q15.txt").ravel()),
    }[name]()
    ends = ("x", "y") if name == "chain" else ("in", "out")
    x, y = (np.load(folder / f"{name}_{end}.npy") for end in ends)
    if name == "chain":
        x, y = beats.pack_strided(x.reshape(-1, 14, 2)[:, ::-1]), beats.pack_pairs(y)
    return kernel, x, y


@both_ways
@pytest.mark.parametrize("name", ["permute_fb_i", "permute_fb_o", "cyclic_shift", "chain"])
def test_amds_vectors(scan, name):
    kernel, x, y = amd_case(name)
    assert np.array_equal(
        np.concatenate([scan(kernel.step, part) for part in np.split(x, [37])]), y
    )


def direct_channelizer(x, taps, channels, hop):
    padded = np.concatenate([np.zeros(len(taps)), x @ [1, 1j]])
    m = np.arange(channels)
    turns = np.exp(2j * np.pi * m / channels) * 32768
    twiddles = np.minimum(np.rint(turns.real), 32767) + 1j * np.minimum(np.rint(turns.imag), 32767)
    for n in range(len(x) // hop):
        latest = padded[hop * n + hop :][: len(taps)][::-1]
        v = (taps * latest).reshape(-1, channels).sum(axis=0)
        y = twiddles[np.outer(m, m + (channels - hop) * n) % channels] @ (
            rounded(v.real) + 1j * rounded(v.imag)
        )
        yield np.stack([rounded(y.real), rounded(y.imag)], -1)


@both_ways
@pytest.mark.parametrize(
    ("channels", "ratio"), [(8, 4 / 3), (32, 1), (5, Fraction(5, 2)), (128, 2)]
)
def test_channelizer_against_the_direct_formula(scan, channels, ratio):
    taps = integers(channels * 3, limit=8000)
    bank = streaming.Channelizer(taps, channels, ratio)
    x = integers(bank.hop * 45, 2)
    expected = [*direct_channelizer(x, taps, channels, bank.hop)]
    parts = np.split(x.reshape(45, -1, 2), [1, 3, 40, 42, 43])
    assert np.array_equal(np.concatenate([scan(bank.step, part) for part in parts]), expected)


class Matrix:
    def __init__(self):
        self.weights = np.random.default_rng(0).choice([-32767, -1, 0, 777, 32767], (9, 13))
        self.weights[:4, 5], self.weights[4:, 8] = 32768, -32768

    def step(self, x):
        return self.weights @ x + 5


def test_products_of_int16_are_exact_at_the_ends_of_their_range():
    matrix = Matrix()
    for x in np.where(matrix.weights > 0, -32768, 32767).astype(np.int16):
        for row in x, ~x:
            assert np.array_equal(sarjit.scan(matrix.step, row[None])[0], matrix.step(row))


def test_a_tone_comes_out_of_its_own_channel_at_rest():
    taps = streaming.to_fixed(np.hanning(64) * np.sinc((np.arange(64) - 31.5) / 8) / 8)
    x = streaming.to_cint16(0.5 * np.exp(2j * np.pi * 3 / 8 * np.arange(240)))
    y = scan_python(streaming.Channelizer(taps, 8, (4, 3)).step, x.reshape(-1, 6, 2))
    y = streaming.from_cint16(y[12:])
    assert np.ptp(y[:, 3].real) < 1e-3 and abs(abs(y[:, 3]) - 0.5).max() < 0.01
    assert abs(np.delete(y, 3, axis=1)).max() < 0.01


def test_bad_parameters_are_named():
    with pytest.raises(ValueError, match="cannot be oversampled"):
        streaming.Channelizer([1] * 16, 16, (3, 2))
    with pytest.raises(ValueError, match="use to_fixed"):
        streaming.FixedFir([0.5, 0.5])
    with pytest.raises(ValueError, match="cint16"):
        sarjit.scan(streaming.Channelizer([1] * 8, 4).step, np.zeros((3, 4, 2)))


def jobs_and_answers(sizes, fixed):
    """Commands, memory, and the responses and memory that should come of them."""
    rng = np.random.default_rng(1)
    numbers = integers(4096).astype(np.int32) if fixed else rng.standard_normal(4096, np.float32)
    after, commands, responses = numbers.copy(), [], []
    for k, size in enumerate(sizes):
        if size is None:
            commands.append(JobFir.end())
            continue
        (rows, columns), first = size, 600 * k
        commands.append(JobFir.job(300 + k, first + 8, first, first + 300, rows, columns))
        is_good = rows > 0 and 8 <= columns <= 1024
        responses.append([300 + k, JobFir.OK if is_good else JobFir.BAD_SIZE])
        if is_good:
            x = numbers[first + 8 :][: rows * columns].reshape(rows, columns)
            x = x.astype(np.int64) if fixed else x
            y = sum(numbers[first + t] * x[:, 7 - t : columns - t] for t in range(8)).ravel()
            after[first + 300 :][: y.size] = rounded(y) if fixed else y
    return commands, numbers.view(np.uint32), responses, after.view(np.uint32)


JOB = (4, 64)


@pytest.mark.parametrize(
    ("runner", "fixed"), [("run", False), ("run", True), ("run_python", False)]
)
def test_job_fir(runner, fixed):
    run = getattr(JobFir(fixed=fixed), runner)
    scenarios = [
        [JOB, None],
        [JOB, JOB, None],
        [JOB, JOB, JOB, None],
        [JOB, (2, 48), (3, 32), (1, 8), None],
        [(2, 16), (4, 4096), (0, 64), (1, 7), (2, 16), None, (1, 20), None],
    ]
    for sizes in scenarios:
        commands, memory, responses, after = jobs_and_answers(sizes, fixed)
        assert run(commands=commands, memory=memory)["responses"].tolist() == responses
        assert np.array_equal(memory, after)


def test_job_fir_as_hardware_has_the_same_reference():
    commands, memory, responses, after = jobs_and_answers([(1, 12), None, (2, 9), None], True)
    design = JobFir(fixed=True).design()
    assert [*design.stages] == ["load", "compute", "store", "respond"]
    assert design.reference(commands=commands, memory=memory)["responses"].tolist() == responses
    assert np.array_equal(memory, after)


def test_unpacking_beats_undoes_packing():
    blocks = integers(4, 6, 2)
    assert np.array_equal(beats.unpack_pairs(beats.pack_pairs(blocks)), blocks)
    assert np.array_equal(beats.unpack_strided(beats.pack_strided(blocks)), blocks)
