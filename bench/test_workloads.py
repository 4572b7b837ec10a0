"""Programs written for NumPy, compiled unchanged, on measured data."""

import time

import numpy as np
import pytest

import sarjit
from bench.signals import error
from sarjit import interp1d

STRIPMAP = "chirp_scaling", "range_doppler", "omega_k", "range_doppler_in_loops"
SPOTLIGHT = "backproject", "polar_format", "phase_gradient_autofocus"


def arguments_for(name, workload):
    real_data = workload("real_data")
    if name in STRIPMAP:
        raw, radar = real_data.radarsat()
        return raw, radar._asdict() if name.endswith("loops") else radar
    if name != "phase_gradient_autofocus":
        return *real_data.gotcha(), 512 if name == "backproject" else 1024, 0.2
    image = workload("spotlight").polar_format(*real_data.gotcha(), 1024, 0.2)
    return (real_data.blurred(image[256:768, 256:768]),)


def image_of(result):
    return result[0] if isinstance(result, tuple) else result


@pytest.mark.parametrize("runner", ["sarjit", "numpy"])
@pytest.mark.parametrize("name", STRIPMAP + SPOTLIGHT)
def test_workload(name, runner, measure, workload, note):
    function = getattr(workload("stripmap" if name in STRIPMAP else "spotlight"), name)
    arguments, kernel = arguments_for(name, workload), sarjit.jit(function, cache=False)
    start = time.perf_counter()
    compiled = image_of(kernel(*arguments))
    if runner == "sarjit":
        note(f"workload {name}: first call {time.perf_counter() - start:.2f} s")
        measure(f"workload {name}", runner, lambda: kernel(*arguments))
        expected = function(*arguments)
    else:
        expected = measure(f"workload {name}", runner, lambda: function(*arguments))
    assert error(compiled, image_of(expected)) < (1e-3 if name.endswith("autofocus") else 2e-6)


def range_doppler_in_arrays(raw, p, light):
    """The arithmetic of `range_doppler_in_loops`, in its double precision."""
    lines, samples = raw.shape
    wavelength, count = light / p.carrier, int(p.pulse_length * p.sample_rate)
    tau = 2 * p.near_range / light - p.pulse_length / 2 + np.arange(samples) / p.sample_rate
    replica = np.exp(
        1j * np.pi * p.chirp_rate * ((np.arange(count) - count // 2) / p.sample_rate) ** 2
    )
    matched = np.fft.fft(np.roll(np.pad(replica, (0, samples - count)), -(count // 2))).conj()
    data = np.fft.fft(np.fft.ifft(np.fft.fft(raw) * matched), axis=0)

    f = np.arange(lines)[:, None] * p.prf / lines
    f += p.prf * np.round((p.doppler - f) / p.prf)
    d, d_ref = (np.sqrt(1 - (wavelength * x / (2 * p.velocity)) ** 2) for x in (f, p.doppler))
    ranges = tau * light / 2 * d_ref
    delay = -wavelength * ranges[samples // 2] * p.doppler / (2 * p.velocity**2 * d_ref)
    positions = (tau * d_ref / d - tau[0]) * p.sample_rate
    data = interp1d(data, positions, kernel="linear") * (
        (positions >= 0) & (positions <= samples - 1)
    )
    data *= np.exp(1j * (4 * np.pi * ranges * d / wavelength - 2 * np.pi * f * delay))
    return np.fft.ifft(data, axis=0)


def test_loops_beside_whole_arrays(measure, relate, workload):
    raw, radar = workload("real_data").radarsat()
    stripmap, kernel = workload("stripmap"), sarjit.jit(range_doppler_in_arrays)
    group, name = "workload range_doppler_in_loops", "sarjit (whole arrays)"
    image = measure(group, name, lambda: kernel(raw, radar, stripmap.C))
    assert error(image, stripmap.range_doppler_in_loops(raw, radar._asdict())) < 2e-6
    relate("range_doppler_in_loops / whole arrays", (group, "sarjit"), (group, name))
