from pathlib import Path

import h5py
import numpy as np
import pytest

from sarjit import io
from sarjit.imaging import Radar
from tests.io import products
from tests.io.products import F_REF, C, save_nisar, sentinel1_packet, whole_numbers

RAW = whole_numbers((12, 20))
RADAR = Radar(1.25e9, 24e6, 2000.0, -1e12, 20e-6, 850e3, 7100.0, 0.0)
TIMES = 3 + np.arange(12) / RADAR.prf


def test_alos_gives_the_whole_geometry(data):
    facts = io.describe(next(data.glob("nisar/ALPSRP*")))
    assert (facts["pulses"], facts["samples"]) == (1000, 2200)
    assert "missing" not in facts and facts["first_pulse"] == "2011-01-13T02:34:27.825928"
    expected = {"sample_rate": 16e6, "prf": 2150.538, "near_range": 847166, "carrier": 1.27e9}
    assert {key: facts[key] for key in expected} == pytest.approx(expected, rel=1e-6)
    assert facts["velocity"] == pytest.approx(7203.8, abs=3)


def test_nisar_samples_are_looked_up_and_its_gaps_are_zero(data):
    path = data / "nisar/REE_L0B_ECHO_DATA.h5"
    with h5py.File(path) as file:
        channel = file["science/LSAR/RRSD/swaths/frequencyA/txH/rxH"]
        table, codes = channel["BFPQLUT"][()], channel["HH"][1]
    expected = table[codes["r"]] + 1j * table[codes["i"]]
    expected[2018:2174] = expected[5159:5315] = 0
    np.testing.assert_array_equal(io.read(path).lines[1:2][0], expected)


def test_a_nisar_channel_is_chosen_or_refused(refusal):
    save_nisar("x.h5", RAW, RADAR, TIMES, channels=("HV", "HH"))
    np.testing.assert_array_equal(io.read("x.h5").lines[:], 2 * RAW)
    np.testing.assert_array_equal(io.read("x.h5", {"polarization": "hv"}).lines[:], RAW)
    with pytest.raises(io.InputError, match="it has band A HH, band A HV"):
        io.read("x.h5", {"band": "B"})

    with h5py.File("x.h5", "r+") as file:
        file["science/LSAR/identification/diagnosticModeFlag"] = 2
    assert "diagnostic mode" in refusal("info x.h5")
    with h5py.File("x.h5", "r+") as file:
        file["science/LSAR"].move("RRSD", "RSLC")
        file["science/LSAR/identification/productType"][()] = b"RSLC"
    assert "RSLC product, not raw echoes" in refusal("info x.h5")


def test_nisar_samples_must_be_complex():
    save_nisar("x.h5", RAW, RADAR, TIMES)
    with h5py.File("x.h5", "r+") as file:
        channel = file["science/LSAR/RRSD/swaths/frequencyA/txH/rxH"]
        del channel["HH"]
        channel["HH"] = RAW.real
    with pytest.raises(io.InputError, match="float32, not complex"):
        io.read("x.h5")


def test_nisar_windows_may_change_from_pulse_to_pulse():
    starts = np.array([0, 0, 3, 3, 3, 0, 5, 5, 5, 5, 2, 2])
    save_nisar("x.h5", RAW, RADAR, TIMES)
    with h5py.File("x.h5", "r+") as file:
        file["science/LSAR/RRSD/swaths/frequencyA/txH/validSamplesSubSwath1"][:, 0] = starts
    expected = RAW * (np.arange(20) >= starts[:, None])
    np.testing.assert_array_equal(io.read("x.h5").lines[1:], expected[1:])


def test_nisar_files_join_by_time_on_one_range_grid(refusal):
    def pulse(start):
        return np.tile(np.exp(-((np.arange(40) + start - 20) ** 2) / 18), (8, 1)) * (1 + 1j)

    later = RADAR._replace(near_range=RADAR.near_range + 2.3 * C / 2 / RADAR.sample_rate)
    save_nisar("a.h5", pulse(0), RADAR, TIMES[:8])
    save_nisar("b.h5", pulse(2.3), later, TIMES[4:] - 2, epoch="2024-05-01T00:00:02")
    joined = io.read(["b.h5", "a.h5"])
    np.testing.assert_allclose(joined.times, TIMES - 2, atol=1e-12)
    np.testing.assert_allclose(joined.lines[:, :40], pulse(0)[[0] * 12], atol=1e-5)
    assert joined.parameters["near_range"] == RADAR.near_range

    save_nisar("c.h5", RAW, RADAR._replace(chirp_rate=1e12), TIMES + 1)
    assert "differ in chirp_rate" in refusal("info a.h5 c.h5")


def test_a_measured_sentinel1_packet(data, refusal):
    path = data / "sentinel1/000408-echo.dat"
    echoes, decoded = io.read(path), np.load(path.with_suffix(".npz"))["udf"]
    np.testing.assert_allclose(echoes.lines[:][0], decoded, atol=1e-4)
    radar = echoes.parameters
    assert radar["chirp_rate"] * radar["pulse_length"] == pytest.approx(59.4e6, rel=1e-3)
    assert radar["sample_rate"] == pytest.approx(66.728e6, rel=1e-4)
    assert radar["near_range"] == pytest.approx(799.9e3, abs=100)
    assert radar["prf"] == pytest.approx(1924.956, abs=1e-3)
    assert radar["polarisation"] == "VV"

    Path("cut.dat").write_bytes(path.read_bytes()[:-100])
    assert "cut.dat is truncated" in refusal("info cut.dat")


def save_packets(name, counts, **settings):
    packets = [sentinel1_packet(RAW[count % 12], count, **settings) for count in counts]
    with open(name, "ab") as file:
        file.write(b"".join(packets))


def test_sentinel1_slices_keep_their_times_gains_and_windows():
    # 16 samples last 9 cycles of the reference clock.
    save_packets("a.dat", range(4), signal=1)
    save_packets("a.dat", [*range(4, 70), *range(72, 130)])
    save_packets("b.dat", range(120, 130))
    save_packets("b.dat", range(130, 200), window=5271 + 9, gain=16)
    counts = np.r_[4:70, 72:200]
    echoes = io.read(["b.dat", "a.dat"])

    interval = products.PRI_CODE / F_REF
    np.testing.assert_allclose(np.diff(echoes.times), np.diff(counts) * interval, atol=1e-12)
    np.testing.assert_array_equal(echoes.attenuation, np.where(counts < 130, 6, 8))
    lines = echoes.lines[:]
    np.testing.assert_array_equal(
        lines[counts < 130], np.pad(RAW, ((0, 0), (0, 16)))[counts[:124] % 12]
    )
    np.testing.assert_array_equal(lines[counts >= 130, 16:], RAW[counts[124:] % 12])


def test_sentinel1_gives_the_whole_geometry():
    save_packets("x.dat", range(256))
    facts = io.describe("x.dat")
    assert "missing" not in facts
    assert facts["prf"] == pytest.approx(F_REF / products.PRI_CODE, rel=1e-12)
    # Over a sphere, the effective speed is the geometric mean of the satellite's and the beam's.
    radius, r = products.EARTH_RADIUS + products.HEIGHT, facts["near_range"]
    ground = (radius**2 + products.EARTH_RADIUS**2 - r**2) / (2 * radius**2)
    assert facts["velocity"] == pytest.approx(products.SPEED * ground**0.5, rel=2e-4)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"mode": 8}, "Interferometric Wide Swath (TOPS): only stripmap"),
        ({"mode": 32}, "Extra Wide Swath (TOPS)"),
        ({"mode": 9}, "Wave Mode"),
        ({"signal": 1}, "no echo packets"),
        ({"channel": 1}, "differ in polarisation"),
    ],
)
def test_other_sentinel1_data_is_refused(settings, cause, refusal):
    save_packets("a.dat", range(4))
    save_packets("b.dat", range(4, 8), **settings)
    assert cause in refusal("focus a.dat b.dat -o x.npy")
