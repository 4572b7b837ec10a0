"""Estimates, and the one call that makes them, on simulated and on measured echoes."""

import itertools

import numpy as np
import pytest

from sarjit.errors import InputError
from sarjit.imaging import (
    STRIPMAP_CHAINS,
    UnsureEstimateWarning,
    chirp_scaling,
    effective_velocity,
    estimate_bias,
    estimate_doppler,
    estimate_doppler_bandwidth,
    focus_stripmap,
    image_grid,
    refine_velocity,
    resample_pulses,
)
from sarjit.signal.resampling import SPEED_OF_LIGHT as C
from tests.images import error
from tests.imaging.radars import C_BAND, coherence, echoes, squinted
from tests.signals import noise

pytestmark = pytest.mark.filterwarnings("error")

SHAPE, BAND = (1024, 512), 900.0
PIXELS = (500.3, 230.6), (540.0, 280.2), (470.5, 300.0)
RADAR = squinted(C_BAND, -1.6)
UNKNOWN = RADAR._replace(doppler=None)


def speckle(seed):
    """Echoes with a Doppler spectrum about -200 Hz, and no features."""
    offset = np.fft.fftfreq(SHAPE[0], 1 / RADAR.prf)[:, None] + 200
    beam = np.cos(np.pi * offset / RADAR.prf)
    return np.fft.ifft(noise(SHAPE, seed=seed) * abs(beam), axis=0, norm="ortho").astype("c8")


@pytest.fixture(scope="module")
def raw():
    return echoes(SHAPE, RADAR, PIXELS, BAND)


def test_english_bay_focuses_alike_by_each_chain_with_no_doppler_given(workload):
    raw, radar = workload("real_data").radarsat(doppler=None)
    results = [focus_stripmap(raw, radar, name) for name in STRIPMAP_CHAINS]
    assert results[0].radar.doppler == pytest.approx(-7011, abs=100)
    images = [result.image[result.grid.valid] for result in results]
    assert images[0].size > 1e6
    for a, b in itertools.combinations(images, 2):
        assert coherence(a, b).real > 0.995


def test_small_blocks_of_measured_echoes_give_the_ambiguity(workload):
    raw, radar = workload("real_data").radarsat()
    for top, left in itertools.product((0, 1024, 2048), (0, 1024)):
        own = radar._replace(near_range=radar.near_range + left * C / (2 * radar.sample_rate))
        found = estimate_doppler(raw[top : top + 1024, left : left + 1024], own)
        assert found.sure
        assert found.value == pytest.approx(-7011, abs=200)


@pytest.mark.parametrize("squint", [0, 0.2, -1.6, 4, 12])
def test_the_centroid_of_a_simulated_scene_is_found(squint):
    radar = squinted(C_BAND, squint)
    found = estimate_doppler(echoes(SHAPE, radar, PIXELS, BAND) + (3 - 2j), UNKNOWN)
    assert found.sure
    assert found.value == pytest.approx(radar.doppler, abs=10)


def test_a_scene_too_faint_for_its_looks_is_found_by_its_sharpness(raw):
    turn = np.exp(2j * np.pi * (RADAR.doppler + 200) / RADAR.prf * np.arange(SHAPE[0]))
    found = estimate_doppler(raw + 40 * speckle(1) * turn[:, None].astype("c8"), UNKNOWN)
    assert found.sure
    assert found.value == pytest.approx(RADAR.doppler, abs=10)


def test_an_unsure_estimate_says_so():
    with pytest.warns(UnsureEstimateWarning, match="doppler is unsure.*too few features"):
        result = focus_stripmap(speckle(2), UNKNOWN)
    assert result.radar.doppler == pytest.approx(-200, abs=10)
    assert not result.estimates["doppler"].sure
    assert not refine_velocity(speckle(2), result.radar).sure
    for nothing in noise(SHAPE), np.zeros(SHAPE, np.complex64), np.ones(SHAPE, np.complex64):
        assert not estimate_doppler(nothing, UNKNOWN).sure


@pytest.mark.parametrize("factor", [0.93, 1.0, 1.021])
def test_the_velocity_is_refined(raw, factor):
    found = refine_velocity(raw + noise(SHAPE), RADAR._replace(velocity=factor * RADAR.velocity))
    assert found.sure
    assert found.value == pytest.approx(RADAR.velocity, abs=2)


@pytest.mark.parametrize("band", [400.0, 1000.0])
def test_the_doppler_bandwidth_is_that_of_the_beam(band):
    radar = squinted(C_BAND, 4)
    found = estimate_doppler_bandwidth(echoes(SHAPE, radar, PIXELS, band), radar)
    assert found.value == pytest.approx(band, rel=0.02)


@pytest.mark.parametrize("middle", [127.5, 32767.5])
def test_the_offset_of_unsigned_samples_hides_nothing(raw, middle):
    stored = 2 * raw + 4 * noise(SHAPE) + middle * (1 + 1j)
    found = estimate_doppler(stored, UNKNOWN)
    assert found.sure and found.value == pytest.approx(RADAR.doppler, abs=50)
    with pytest.warns(UnsureEstimateWarning, match="other sign"):
        focus_stripmap(20 * raw + middle, RADAR._replace(chirp_rate=-RADAR.chirp_rate))


def test_bias_and_gain_are_removed(raw):
    assert estimate_bias(raw) == estimate_bias(noise(SHAPE)) == 0
    gain = np.where(np.arange(SHAPE[0]) < 400, 1.0, 2.5)
    result = focus_stripmap((raw / gain[:, None] + (0.5 - 1j)).astype("c8"), RADAR, gain=gain)
    assert result.settings["bias"] == pytest.approx([0.5, -1], abs=1e-2)
    assert result.grid == image_grid(SHAPE, RADAR)
    assert error(result.image, chirp_scaling(raw, RADAR)) < 1e-3


def uneven_times(kind):
    k = np.arange(SHAPE[0] - 1)
    intervals = {
        "change": np.where(k < 512, 0.95, 1.0505),
        "dither": 1 + 0.15 * ((k % 11) / 5 - 1),
        "missing": np.where(k % 150 == 99, 2.0, 1.0),
    }[kind]
    return np.append(0, np.cumsum(intervals)) / RADAR.prf


@pytest.mark.parametrize("kind", ["change", "dither", "missing"])
def test_uneven_pulses_give_the_echoes_of_even_ones(raw, kind):
    times = uneven_times(kind)
    uneven = echoes(SHAPE, RADAR, PIXELS, BAND, pulse_times=times)
    even = resample_pulses(uneven, 1e5 + times, RADAR)
    assert coherence(even[:1000], raw[:1000]).real > 0.998
    assert abs(coherence(uneven[:1000], raw[:1000])) < 0.7


@pytest.mark.parametrize("kind", ["change", "dither"])
def test_uneven_pulses_are_focused_with_no_doppler_given(raw, kind):
    times = uneven_times(kind)
    times *= (SHAPE[0] - 0.9) / (times[-1] * RADAR.prf)
    uneven = echoes(SHAPE, RADAR, PIXELS, BAND, pulse_times=times)
    result = focus_stripmap(uneven, UNKNOWN, pulse_times=times)
    assert result.radar.doppler == pytest.approx(RADAR.doppler, abs=15)
    even = focus_stripmap(raw, result.radar).image
    assert coherence(result.image, even).real > 0.998


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"doppler": RADAR.doppler / RADAR.prf}, "centre on"), ({"chirp_rate": 3e12}, "other sign")],
)
def test_a_value_that_the_echoes_contradict_is_doubted(raw, change, cause):
    with pytest.warns(UnsureEstimateWarning, match=cause):
        focus_stripmap(raw, RADAR._replace(**change))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("sampled", [1 << 23, 1 << 14], ids=["in the estimates", "in the image"])
def test_a_sample_that_is_not_finite_is_named(raw, monkeypatch, bad, sampled):
    monkeypatch.setattr("sarjit.imaging.estimation.MOST_SAMPLES", sampled)
    spoilt = raw.copy()
    spoilt[701, 33] = bad
    with pytest.raises(InputError, match="not finite at line 701, sample 33"):
        focus_stripmap(spoilt, RADAR)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithm": "polar-format"}, "one of chirp-scaling"),
        ({"pulse_times": np.arange(5.0)}, "one finite time for each"),
        ({"pulse_times": np.zeros(SHAPE[0])}, "must increase"),
        ({"pulse_times": np.arange(SHAPE[0]) * 0.8}, "other units"),
        ({"gain": np.ones(3)}, "gain must be"),
    ],
)
def test_a_bad_option_is_refused_by_name(raw, options, cause):
    with pytest.raises(InputError, match=cause):
        focus_stripmap(raw, RADAR, **options)


def orbit(t):
    """A circle over the poles, in axes that turn with the Earth."""
    angle, spin = 1.06e-3 * t + 0.7, 7.292115e-5 * t
    flat = np.cos(angle) * np.exp(-1j * spin)
    return 7.07e6 * np.stack([flat.real, flat.imag, np.sin(angle)], axis=-1)


def motion(t):
    return (orbit(t + 0.01) - orbit(t - 0.01)) / 0.02


@pytest.mark.parametrize(("look", "longitude"), [("right", 0.08), ("left", -0.08)])
def test_the_effective_velocity_fits_the_range_history(look, longitude):
    target = np.array([np.cos(0.7) * np.cos(longitude), np.cos(0.7) * np.sin(longitude), 0])
    target = 6378137.0 * target + [0, 0, 6356752.314 * np.sin(0.7)]
    t = np.linspace(-30, 30, 60001)
    squares = np.sum((orbit(t) - target) ** 2, axis=1)
    k = squares.argmin()
    expected = np.sqrt((squares[k - 500] + squares[k + 500] - 2 * squares[k]) / (2 * 0.5**2))
    times = np.arange(-300.0, 300, 60)
    state = times, orbit(times), motion(times), t[k]
    assert effective_velocity(*state, squares[k] ** 0.5, look) == pytest.approx(expected, abs=0.02)
    with pytest.raises(InputError, match="does not meet the ground"):
        effective_velocity(*state, squares[k] ** 0.5 / 1000, look)
    with pytest.raises(InputError, match="the orbit covers"):
        effective_velocity(*state[:3], 400.0, 850e3, look)
