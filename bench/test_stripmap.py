"""The stripmap chains on square rasters, allocating their result.

Beside their peers they are unpadded, with 8 sinc taps. Their defaults are timed beside that.
"""

import numpy as np
import pytest

import sarjit
from bench import expert
from bench.signals import CHAINS, error, fold, plain_options
from sarjit import imaging
from tests.signals import noise

# The phases reach 5e7 rad, which float64 holds to 1e-8.
TOLERANCES = {"complex64": 2e-6, "complex128": 1e-7}


@pytest.fixture(scope="module", params=TOLERANCES)
def raw(request, size):
    return noise((size, size), request.param)


@pytest.fixture
def slow_peer(raw, pytestconfig):
    if len(raw) > 4096 and not pytestconfig.getoption("slow_peers"):
        pytest.skip("takes minutes; --slow-peers runs it")


def group(chain, size, dtype):
    return f"{chain} {size} {dtype}"


def focus(measure, chain, name, function, raw, reference=None):
    options = {} if reference else plain_options(chain)
    case = group(chain, len(raw), raw.dtype), name
    image = measure(*case, lambda: function(raw, expert.RADAR, **options))
    expected = (reference or getattr(imaging, chain).py_func)(fold(raw), expert.RADAR, **options)
    assert image.dtype == raw.dtype
    assert error(fold(image), expected) < TOLERANCES[raw.dtype.name]


@pytest.mark.parametrize("chain", CHAINS)
def test_library(chain, raw, size, measure, relate):
    focus(measure, chain, "sarjit", getattr(imaging, chain), raw)
    case = group(chain, size, raw.dtype), "sarjit"
    if chain != "chirp_scaling":
        relate(
            f"{case[0]} / chirp_scaling", case, (group("chirp_scaling", size, raw.dtype), "sarjit")
        )
    if raw.dtype == np.complex128:
        relate(f"{case[0]} / complex64", case, (group(chain, size, "complex64"), "sarjit"))


@pytest.fixture(scope="module")
def scene(size):
    """Squinted echoes of a target in the middle and of clutter, with a bias."""
    radar = expert.RADAR._replace(pulse_length=5e-6, chirp_rate=-5.6e12, doppler=-4000.0)
    target = imaging.image_grid((size, size), radar).position(size // 2, size // 2)
    white = noise((size + 1, size), np.complex64)
    raw = white[1:] + np.exp(2j * np.pi * radar.doppler / radar.prf).astype("c8") * white[:-1]
    raw += imaging.simulate(raw.shape, radar, [(*target, 4.0)])
    raw += 0.1
    return raw, radar


def assert_focused(image):
    middle = len(image) // 2
    assert abs(image[middle, middle]) > 0.99 * abs(image[middle - 99 : middle + 99]).max()


@pytest.mark.parametrize("window", [None, "hamming"])
@pytest.mark.parametrize("chain", CHAINS)
def test_defaults(chain, window, scene, size, measure, relate):
    name = "sarjit (padded, weighted)" if window else "sarjit (padded)"
    case = group(f"{chain} defaults", size, "complex64"), name
    assert_focused(measure(*case, lambda: getattr(imaging, chain)(*scene, window=window)))
    relate(f"{chain} {size}, {name} / unpadded", case, (group(chain, size, "complex64"), "sarjit"))


def test_one_call(scene, size, measure, relate):
    case = group("chirp_scaling defaults", size, "complex64"), "sarjit (focus_stripmap)"
    assert_focused(measure(*case, lambda: imaging.focus_stripmap(*scene)).image)
    relate(f"focus_stripmap {size} / its kernel", case, (case[0], "sarjit (padded)"))


def test_doppler_estimate(scene, size, measure):
    found = measure(f"estimate_doppler {size}", "sarjit", lambda: imaging.estimate_doppler(*scene))
    assert found.sure
    assert found.value == pytest.approx(scene[1].doppler, abs=100)


def test_unchanged_workload(raw, measure, workload):
    kernel = sarjit.jit(workload("stripmap").chirp_scaling)
    focus(measure, "chirp_scaling", "sarjit (workload)", kernel, raw, kernel.py_func)


def test_one_thread(raw, size, measure, relate):
    name, alone = group("chirp_scaling", size, raw.dtype), "sarjit (one thread)"
    focus(measure, "chirp_scaling", alone, sarjit.jit(imaging.chirp_scaling, threads=1), raw)
    relate(f"{name}, one thread / all", (name, alone), (name, "sarjit"))


@pytest.mark.parametrize("library", expert.LIBRARIES)
def test_expert(library, raw, size, measure):
    chain = expert.Expert(library, size, raw.dtype)
    image = measure(group("chirp_scaling", size, raw.dtype), f"{library}+numba", lambda: chain(raw))
    assert error(fold(chain.plane), chain.reference(fold(raw))) < TOLERANCES[raw.dtype.name]
    assert error(image[::61], abs(chain.plane[::61])) < 2e-6


@pytest.mark.usefixtures("slow_peer")
@pytest.mark.parametrize("chain", CHAINS)
def test_numpy(chain, raw, measure):
    focus(measure, chain, "numpy", getattr(imaging, chain).py_func, raw)


@pytest.mark.usefixtures("slow_peer")
def test_jax(raw, size, measure):
    import jax

    jax.config.update("jax_enable_x64", True)
    chain = expert.Expert("mkl", size, raw.dtype)
    compiled = jax.jit(lambda raw, phases: chain.on_arrays(jax.numpy, raw, phases))
    name = group("chirp_scaling", size, raw.dtype)
    image = measure(name, "jax", lambda: compiled(raw, chain.phases).block_until_ready())
    assert error(fold(np.asarray(image)), chain.reference(fold(raw))) < TOLERANCES[raw.dtype.name]
