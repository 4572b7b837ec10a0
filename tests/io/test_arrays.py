import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io

from sarjit import io
from sarjit.io import echoes, matlab
from tests.io.products import pairs, records, save_matlab73, whole_numbers

RAW = whole_numbers((12, 20))


def save_hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        file.create_group("radar").update(datasets)


def save_binary(path, dtype, file_header=0, line_header=0):
    lines = [b"L" * line_header + line.tobytes() for line in pairs(RAW, dtype)]
    path.write_bytes(b"F" * file_header + b"".join(lines))


FORMS = {
    "complex64.npy": (lambda p: np.save(p, RAW), {}),
    "complex128.npy": (lambda p: np.save(p, RAW.astype(complex)), {}),
    "big-endian.npy": (lambda p: np.save(p, RAW.astype(">c8")), {}),
    "fortran.npy": (lambda p: np.save(p, np.asfortranarray(RAW)), {}),
    "fortran_pairs.npy": (lambda p: np.save(p, np.asfortranarray(pairs(RAW, "f4"))), {}),
    "floats.npy": (lambda p: np.save(p, pairs(RAW, "f4")), {}),
    "pairs.npy": (lambda p: np.save(p, pairs(RAW, "i2")), {}),
    "records.npy": (lambda p: np.save(p, records(RAW, ">i2", "IQ")), {}),
    "swapped.npy": (lambda p: np.save(p, records(1j * RAW.conj(), "f4", "QI")), {}),
    "transposed.npy": (lambda p: np.save(p, RAW.T.copy()), {"transposed": True}),
    "five.mat": (lambda p: scipy.io.savemat(p, {"x": RAW, "prf": 1, "chirp": RAW[0]}), {}),
    "named.mat": (lambda p: scipy.io.savemat(p, {"x": -RAW, "y": RAW}), {"variable": "y"}),
    "long_name.mat": (lambda p: scipy.io.savemat(p, {"gain": RAW.real, "echoes_hh": RAW}), {}),
    "pairs.mat": (lambda p: scipy.io.savemat(p, {"iq": pairs(RAW, "i2"), "z": 1j}), {}),
    "field.mat": (lambda p: scipy.io.savemat(p, {"x": -RAW, "s": {"x": RAW}}), {"variable": "s.x"}),
    "struct.mat": (lambda p: scipy.io.savemat(p, {"data": {"raw": RAW, "prf": 1}}), {}),
    "zipped.mat": (lambda p: scipy.io.savemat(p, {"x": RAW}, do_compression=True), {}),
    "seven.mat": (lambda p: save_matlab73(p, x=RAW), {}),
    "turned.mat": (lambda p: save_matlab73(p, x=RAW.T), {"transposed": True}),
    "complex.h5": (lambda p: save_hdf5(p, x=RAW, note=b"text", gain=RAW.real), {}),
    "halves.h5": (lambda p: save_hdf5(p, x=records(RAW, "f2")), {}),
    "named.h5": (lambda p: save_hdf5(p, x=-RAW, y=pairs(RAW, "i1")), {"variable": "/radar/y"}),
    "bytes.iq": (lambda p: save_binary(p, "i1"), {"sample_type": "int8", "samples": 20}),
    "floats.iq": (
        lambda p: save_binary(p, "f4", 0, 3),
        {"sample_type": "float32", "samples": 20, "line_header": 3},
    ),
    "headers.iq": (
        lambda p: save_binary(p, ">i2", 7, 5),
        {"sample_type": "int16", "samples": 20, "byte_order": "big"}
        | {"file_header": 7, "line_header": 5},
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_lines(name, monkeypatch):
    monkeypatch.setattr(echoes, "BLOCK_SAMPLES", 100)
    save, parameters = FORMS[name]
    save(Path(name))
    lines = io.read(name, parameters).lines
    assert lines.shape == RAW.shape
    assert lines[:].dtype.isnative and lines[:].flags.forc
    np.testing.assert_array_equal(lines[:], RAW)
    np.testing.assert_array_equal(lines[3:9, 2:5], RAW[3:9, 2:5])


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize("kept", [0.02, 0.3, 0.97])
def test_a_truncated_file_is_refused(name, kept):
    save, parameters = FORMS[name]
    save(path := Path(name))
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(io.InputError, match=f"{name} is truncated"):
        io.read(name, parameters).lines[:]


@pytest.mark.parametrize("name", [name for name in FORMS if not name.startswith("complex")])
def test_changing_what_was_read_changes_no_later_read(name):
    save, parameters = FORMS[name]
    save(Path(name))
    lines = io.read(name, parameters).lines
    for part in np.s_[2:5, :, :, 1:]:
        lines[part][...] = 0
        np.testing.assert_array_equal(lines[:7], RAW[:7])


def test_scipys_own_matlab_files_are_listed_as_it_lists_them():
    """Many versions of MATLAB wrote them, in both byte orders."""
    paths = Path(scipy.io.matlab.__file__).parent.glob("tests/data/test*_[5-7].*.mat")
    if not (paths := [path for path in paths if path.read_bytes().startswith(b"MATLAB 5.0")]):
        pytest.skip("this SciPy comes without its test data")
    for path in paths:
        with path.open("rb") as file:
            listed = [variable.name for variable in matlab._variables(file) if variable.name]
        assert listed == [name for name, *_ in scipy.io.whosmat(path) if name[:2] != "__"]


def test_matlab_version_4():
    scipy.io.savemat("x.mat", {"prf": 1e3, "note": "old", "raw": RAW}, format="4")
    lines = io.read("x.mat").lines
    for _ in range(2):
        np.testing.assert_array_equal(lines[:], RAW, strict=True)
    Path("x.mat").write_bytes(Path("x.mat").read_bytes()[:-9])
    with pytest.raises(io.InputError, match="truncated"):
        io.read("x.mat")


def test_an_archive_and_octaves_text_are_named():
    np.savez("x.npz", RAW)
    Path("x.mat").write_text("# Created by Octave 8.4.0\n# name: raw\n")
    for name, words in ("x.npz", "ZIP archive"), ("x.mat", "-v7"):
        with pytest.raises(io.InputError, match=words):
            io.read(name)


def test_a_plain_npy_is_mapped_and_keeps_its_precision():
    np.save("x.npy", RAW.astype(complex))
    lines = io.read("x.npy").lines[2:]
    assert isinstance(lines, np.memmap) and lines.dtype == np.complex128


def test_lines_are_read_only_by_slices():
    np.save("x.npy", pairs(RAW, "i2"))
    with pytest.raises(TypeError, match=r"as in lines\[:\]"):
        np.asarray(io.read("x.npy").lines)


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


def test_nothing_is_unpickled(refusal):
    np.save("objects.npy", np.array([[Trap()]]))
    Path("pickle.npy").write_bytes(pickle.dumps(Trap()))
    np.save("x.npy", RAW)
    Path("p.toml").write_text('attenuation = "objects.npy"')
    assert "pickled" in refusal("info objects.npy")
    assert "pickled" in refusal("info x.npy --params p.toml")
    assert "does not start as NumPy" in refusal("info pickle.npy")


@pytest.mark.parametrize(
    "array", [RAW.real, RAW.real.T, RAW[0], RAW[None], RAW[:0], np.array("text")]
)
def test_an_array_that_is_not_echoes_is_refused_with_its_shape(array, refusal):
    np.save("x.npy", array)
    assert str(array.shape) in refusal("info x.npy")


def test_an_ambiguous_or_unknown_file_says_what_to_give(refusal):
    scipy.io.savemat("two.mat", {"hh": RAW, "hv": RAW})
    scipy.io.savemat("none.mat", {"prf": 1.0})
    save_binary(Path("x.iq"), "i1")
    assert "hh (12, 20), hv (12, 20): choose one with the parameter variable" in refusal(
        "info two.mat"
    )
    assert "no complex matrix, only prf" in refusal("info none.mat")
    scipy.io.savemat("real.mat", {"raw": RAW.real, "chirp": RAW[0]})
    assert "only raw (12, 20), chirp (1, 20)" in refusal("info real.mat")
    Path("cut.mat").write_bytes(Path("real.mat").read_bytes()[:131])
    assert "truncated or damaged: it has 131 of" in refusal("info cut.mat")
    assert "sample_type and samples" in refusal("info x.iq")
    assert "absent.npy: No such file" in refusal("info absent.npy")
    with pytest.raises(io.InputError, match="no variable vv, only hh"):
        io.read("two.mat", {"variable": "vv"})
    with pytest.raises(io.InputError, match="takes no band or size"):
        io.read("two.mat", {"band": "A", "size": 4})


def test_files_join_in_azimuth_and_a_subset_keeps_its_times_and_gains(refusal):
    np.save("a.npy", RAW[:5])
    np.save("b.npy", RAW[5:].astype(complex))
    np.savetxt("agc.txt", np.arange(30))
    parameters = {"pulses": [3, 9], "pulse_times": np.arange(12) ** 2}
    parameters |= {"attenuation": "agc.txt", "attenuation_offset": 10}
    joined = io.read(["a.npy", "b.npy"], parameters)
    np.testing.assert_array_equal(joined.lines[:], RAW[3:9])
    np.testing.assert_array_equal(joined.times, np.arange(3, 9) ** 2)
    np.testing.assert_array_equal(joined.attenuation, np.arange(13, 19))

    np.save("c.npy", RAW[:, 1:])
    scipy.io.savemat("d.mat", {"x": RAW})
    assert "samples to a line (20 and 19)" in refusal("info a.npy c.npy")
    assert "a.npy is NumPy, but d.mat is MATLAB" in refusal("info a.npy d.mat")
    assert "twice" in refusal("info a.npy ./a.npy")


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [
        ({"attenuation": [0] * 13}, "13 values, for 12 pulses: attenuation_offset"),
        ({"attenuation": [0] * 13, "attenuation_offset": 2}, "13 values"),
        ({"attenuation": [np.nan] * 12}, "attenuation must hold finite"),
        ({"attenuation": np.ones((6, 2))}, "one number for each pulse"),
        ({"attenuation_offset": 2}, "attenuation is missing"),
        ({"pulse_times": range(11)}, "11 values, for 12 pulses"),
        ({"pulse_times": [*range(11), 3]}, "do not increase at pulse 11"),
        ({"pulses": [4, 13]}, r"within \[0, 12\]"),
    ],
)
def test_tables_must_fit_the_pulses(parameters, cause):
    np.save("x.npy", RAW)
    with pytest.raises(io.InputError, match=cause):
        io.read("x.npy", parameters)
