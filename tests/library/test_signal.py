"""The vocabulary, both eager and compiled, against independent definitions."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal

import sarjit
from sarjit.signal import primitives

from ..language.agreement import assert_same, random
from .tables import check_fault, expressions, function_of

C = 299792458.0
PAD_MODES = {"zero": "constant", "edge": "edge", "reflect": "reflect"}
ACCURACY = {"f4": 4e-7, "c8": 4e-7, "f8": 2e-13, "c16": 2e-13}


@pytest.fixture(params=["eager", "compiled"])
def run(request):
    if request.param == "eager":
        return lambda function, *arguments: function(*arguments)
    return lambda function, *arguments: sarjit.jit(function)(*arguments)


def weight(kernel, distance, taps=8, window="hann"):
    d = np.abs(distance)
    if kernel == "nearest":
        return (distance >= -0.5) & (distance < 0.5)
    if kernel == "linear":
        return np.maximum(1 - d, 0)
    if kernel == "cubic":
        return np.where(d < 1, 1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * (d - 1) * (d - 2) ** 2) * (d < 2)
    x = np.minimum(2 * d / taps, 1)
    if window in ("hann", "hamming"):
        pedestal = 0.5 if window == "hann" else 0.54
        taper = pedestal + (1 - pedestal) * np.cos(np.pi * x)
    else:
        taper = np.i0(window[1] * np.sqrt(1 - x * x)) / np.i0(window[1])
    return np.sinc(d) * taper * (x < 1)


def matrix(n, positions, kernel, boundary="zero", **options):
    """The weight of each sample for each position, from the kernel on an extended line."""
    extension = np.pad(np.eye(n), ((60, 60), (0, 0)), PAD_MODES[boundary])
    return weight(kernel, positions[..., None] - np.arange(-60, n + 60), **options) @ extension


def assert_near(actual, expected, dtype):
    assert (actual.shape, actual.dtype) == (expected.shape, dtype)
    assert np.abs(actual - expected).max() <= ACCURACY[dtype] * np.abs(expected).max()


@pytest.mark.parametrize(
    "dtype, kernel, boundary, options",
    [
        ("c8", "sinc", "zero", {}),
        ("c16", "sinc", "reflect", {}),
        ("f4", "sinc", "edge", {"taps": 5, "window": "hamming"}),
        ("f8", "sinc", "zero", {"taps": 24, "window": ("kaiser", 6.5)}),
        ("c8", "cubic", "reflect", {}),
        ("f8", "linear", "edge", {}),
        ("c16", "nearest", "zero", {}),
        ("f4", "nearest", "reflect", {}),
    ],
)
def test_interp1d_weighs_samples_by_its_kernel(run, dtype, kernel, boundary, options):
    data = random((3, 37), dtype)
    reach = 1.4 if boundary == "edge" else 45
    positions = np.random.default_rng(0).uniform(-reach, 36 + reach, (3, 300))
    positions[0, :37] = np.arange(37)

    def resample(data, positions, options):
        return sarjit.interp1d(data, positions, kernel=kernel, boundary=boundary, **options)

    expected = np.einsum("lpn,ln->lp", matrix(37, positions, kernel, boundary, **options), data)
    assert_near(run(resample, data, positions, options), expected, dtype)


def test_interp1d_at_each_level(level):
    data, positions = random((5, 200), "c8"), np.arange(200) * 1.01 - 3.3
    actual = sarjit.jit(lambda data, positions: sarjit.interp1d(data, positions))(data, positions)
    assert_near(actual, data @ matrix(200, positions, "sinc").T, "c8")


def test_interp1d_on_other_axes_and_sizes(run):
    def resample(cube, positions):
        return (
            sarjit.interp1d(cube, positions, 1, "linear"),
            sarjit.interp1d(cube, positions[:, None, None], 0, "cubic"),
            sarjit.interp1d(cube[0, 0].astype(np.int8), positions, kernel="linear"),
            sarjit.interp1d(cube[0, 0, :1], positions, kernel="linear", boundary="reflect"),
            sarjit.interp1d(cube[0, 0, :0], positions, kernel="linear"),
            sarjit.interp1d(cube, positions[:0], kernel="linear"),
        )

    cube, positions = random((4, 6, 5)) * 9, np.linspace(-1.5, 6, 11)
    expected = (
        np.einsum("pj,ijk->ipk", matrix(6, positions, "linear"), cube),
        np.einsum("pi,ijk->pjk", matrix(4, positions, "cubic"), cube),
        matrix(5, positions, "linear") @ cube[0, 0].astype(np.int8),
        np.full(11, cube[0, 0, 0]),
        np.zeros(11),
        np.zeros((4, 6, 0)),
    )
    assert_same(run(resample, cube, positions), expected)


@pytest.mark.filterwarnings("error")
def test_wild_positions_are_safe(run):
    def resample(data, positions):
        return [sarjit.interp1d(data, positions, boundary=b) for b in ("zero", "edge", "reflect")]

    data = random(9, "c8")
    zero, edge, reflect = run(resample, data, np.array([np.nan, -np.inf, -1e300, 3e9, np.inf]))
    assert not zero.any()
    assert_near(edge, data[[0, 0, 0, -1, -1]], "c8")
    assert_near(reflect[[0, 1, 3, 4]], data[[0, 0, 0, 0]], "c8")
    assert np.isfinite(reflect[2])


def test_numpy_gives_the_same_a_block_at_a_time(monkeypatch):
    image, places = random((9, 12), "f4"), random((9, 12), seed=1) * 4 + 4
    image[2, 3] = np.nan

    def results():
        return [
            *(sarjit.interp1d(image, places, axis) for axis in (0, 1)),
            *(sarjit.interp1d(image, places[0], 0), sarjit.interp1d(image[:1], places)),
            *(sarjit.interp1d(image[0], places.ravel()), sarjit.median_filter(image, 3)),
            *(sarjit.gather2d(image, places, places[0]), sarjit.gather2d(image, 2.5, places.T)),
        ]

    whole = results()
    monkeypatch.setattr(primitives, "BLOCK_ELEMENTS", 25)
    monkeypatch.setattr(primitives, "FEW_ELEMENTS", 0)
    monkeypatch.setattr("sarjit.scaling.threads.THREAD_BYTES", 1)
    for actual, expected in zip(results(), whole, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_the_taps_of_a_turned_resampling_are_summed_before_they_are_stored():
    def image(data, positions):
        first, total = np.floor(2 * positions).astype(int), 0
        for tap in range(4):
            index = np.clip(first + tap, 0, len(data) - 1)
            total = total + np.sin(positions - index) * np.take_along_axis(data.T, index, 1)
        return np.fft.fft2(np.fft.ifftshift(total.T))

    arguments, kernel = (random((64, 256), "c16"), 30 * random((256, 256), "f8")), sarjit.jit(image)
    np.testing.assert_allclose(kernel(*arguments), image(*arguments), atol=1e-9)
    assert " 1 MiB of temporaries" in str(kernel.explain(*arguments))


@pytest.mark.parametrize("shape", [(256, 512), (301, 399)])
def test_resampling_a_centred_spectrum_takes_three_sweeps(shape):
    def stolt(raw, stretch):
        spectrum = np.fft.fftshift(np.fft.fft2(raw)) * np.exp(1j * stretch)
        mapped = sarjit.interp1d(spectrum, (1 + stretch / 9) * np.arange(raw.shape[1]))
        return np.fft.ifft2(np.fft.ifftshift(mapped))

    arguments, kernel = (random(shape, "c16"), random((shape[0], 1), "f8")), sarjit.jit(stolt)
    np.testing.assert_allclose(kernel(*arguments), stolt(*arguments), atol=1e-11)
    assert str(kernel.explain(*arguments)).startswith("3 sweeps")


def test_interp1d_joins_the_sweep_of_its_ffts():
    def migrate(data, stretch):
        spectrum = np.fft.fft(data)
        return np.fft.ifft(sarjit.interp1d(spectrum, stretch * np.arange(data.shape[1])))

    plan = str(sarjit.jit(migrate).explain(random((512, 512), "c8"), np.ones((512, 1))))
    assert plan.startswith("1 sweep\n") and " 0 B of temporaries" in plan


@pytest.mark.parametrize("kernel, boundary", [("linear", "zero"), ("sinc", "reflect")])
def test_gather2d_is_separable(run, kernel, boundary):
    def warp(image, rows, columns):
        return sarjit.gather2d(image, rows, columns, kernel, 4, boundary)

    image, rows, columns = random((9, 12), "c8"), random((7, 1)) * 4 + 4, random((7, 20)) * 6 + 6
    down = matrix(9, rows[:, 0], kernel, boundary, taps=4)
    expected = np.einsum(
        "ai,abj,ij->ab", down, matrix(12, columns, kernel, boundary, taps=4), image
    )
    assert_near(run(warp, image, rows, columns), expected, "c8")


@pytest.mark.parametrize("doppler", [0.0, 900.0])
def test_stolt_makes_the_phase_of_a_target_linear(run, doppler):
    carrier, velocity, distance = 1.3e9, 250.0, 20.0
    fa, fr = doppler + np.linspace(-200, 200, 16), np.linspace(-1e8, 1e8, 256)
    wavenumber = np.sqrt((carrier + fr) ** 2 - (C * fa[:, None] / (2 * velocity)) ** 2)
    spectrum = np.exp(-4j * np.pi * distance / C * wavenumber)
    mapped = run(sarjit.stolt_interp, spectrum, fa, fr, carrier, velocity, doppler, 16)
    cosine = np.sqrt(1 - (C * doppler / (2 * velocity * carrier)) ** 2)
    expected = np.exp(-4j * np.pi * distance / C * (carrier * cosine + fr / cosine))
    assert np.abs(mapped - expected)[:, 90:-90].max() < 2e-3


def test_matched_filter_is_a_correlation(run):
    def compress(data, replica):
        return (
            sarjit.matched_filter(data, replica),
            sarjit.matched_filter(data.real, replica, axis=0),
            sarjit.matched_filter(data, replica, circular=True),
        )

    data, replica = random((5, 23), "c8"), random(7, "c16", 1)
    along, across, circular = run(compress, data, replica)

    def correlated(lines):
        return np.array([np.correlate(line, replica, "full")[6:] for line in lines])

    assert_near(along, correlated(data), "c8")
    assert_near(across, correlated(data.real.T).T, "c8")
    assert_near(circular, correlated(np.tile(data, 2))[:, :23], "c8")


def test_dechirp_turns_a_delay_into_a_tone(run):
    rate, sample_rate, delay = 2e12, 1e8, 4e-7
    t = (np.arange(300) - 150) / sample_rate
    echo = np.exp(1j * np.pi * rate * (t - delay) ** 2).astype("c8")
    tone = np.exp(-2j * np.pi * rate * delay * (t - delay / 2))
    assert_near(run(sarjit.dechirp, echo, rate, sample_rate), tone, "c8")
    column = run(sarjit.dechirp, echo[:, None], rate, sample_rate, 0, 190.0)
    assert_near(column, np.ones((300, 1)), "c8")


def test_taylor_is_the_usual_window(run):
    cases = (32, 4, 30.0), (9, 6, 42.5), (1, 4, 30.0), (0, 4, 30.0), (5, 1, 20.0)
    actual = run(lambda: [sarjit.taylor(*case) for case in cases])
    assert_same(actual, [scipy.signal.windows.taylor(*case) for case in cases])


def test_decibels(run):
    def convert(z, power):
        return (
            *(sarjit.amplitude_to_db(z), sarjit.amplitude_to_db(z, -30), sarjit.power_to_db(100)),
            *(sarjit.power_to_db(power, floor=-5.0), sarjit.amplitude_to_db(np.int8(-128))),
            *(sarjit.db_to_power(power), sarjit.db_to_amplitude(-20)),
        )

    expected = (
        *(np.array([20, -40], "f4"), np.array([20, -30], "f4"), np.float64(20)),
        *(np.array([-5.0, 10]), 20 * np.log10(128.0), np.array([1.0, 10]), np.float64(0.1)),
    )
    assert_same(run(convert, np.array([6 + 8j, 0.01], "c8"), np.array([0, 10], "u1")), expected)


def test_multilook_averages_whole_blocks(run):
    image = random((9, 14), "c8")
    actual = run(lambda a: [sarjit.multilook(a, n) for n in ((2, 3), 1, (10, 2))], image)
    assert_same(actual, [image[:8, :12].reshape(4, 2, 4, 3).mean((1, 3)), image, image[:0, :7]])


def test_rank_filters_agree_with_scipy(run):
    def filtered(module, image, line):
        return (
            *(module.median_filter(image, 3), module.median_filter(image, (2, 5))),
            *(module.rank_filter(image, -2, (3, 1)), module.rank_filter(line, 3, 7)),
            *(module.median_filter(image, 13), module.median_filter(line[:0], 3)),
        )

    image, line = random((17, 40), "f4"), random(30, "i2")
    actual = run(lambda image, line: filtered(sarjit, image, line), image, line)
    assert_same(actual, filtered(scipy.ndimage, image, line))


def test_nan_ranks_last(run):
    line = np.array([3, np.nan, np.nan, np.nan, 1, 2, 5])
    ranked = run(lambda line: [sarjit.rank_filter(line, rank, 3) for rank in (0, 1, -1)], line)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(line, 1, "symmetric"), 3)
    np.testing.assert_array_equal(ranked, np.sort(windows).T)


FAULTS = """
    sarjit.interp1d(x, y, kernel="spline"); sarjit.interp1d(x, y, boundary="wrap")
    sarjit.interp1d(x, y, taps=1); sarjit.interp1d(x, y, window="box"); sarjit.interp1d(x, m)
    sarjit.interp1d(x, z); sarjit.interp1d(m, square); sarjit.interp1d(m, x, 2)
    sarjit.interp1d(none, x, boundary="edge"); sarjit.gather2d(x, y, y)
    sarjit.stolt_interp(zm, x, y, 1e9, 1e2); sarjit.matched_filter(z, m)
    sarjit.matched_filter(w, z, circular=True); sarjit.taylor(8, 4, -s); sarjit.power_to_db(z)
    sarjit.multilook(m, (2, 2, 2)); sarjit.multilook(m, 0); sarjit.rank_filter(m, 9, n)
    sarjit.median_filter(zm, 3)
"""


@pytest.mark.parametrize("case", expressions(FAULTS))
def test_bad_arguments_are_refused_eagerly_and_compiled(case):
    function, arguments = function_of([case])
    with pytest.raises((ValueError, TypeError, IndexError)):
        function(*arguments)
    check_fault(case)
