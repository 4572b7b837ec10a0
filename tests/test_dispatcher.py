import copy
import functools
import gc
import inspect
import os
import pickle
import pydoc
import re
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sarjit
from sarjit import variants
from sarjit.backends import native

X = np.arange(12.0).reshape(3, 4)
GAIN = 2.0


def scale(x, gain=2.0, *, offset=0.0):
    """Scale and shift."""
    return x * gain + offset


@sarjit.jit
def negate(x):
    return -x


class Amplifier:
    def __init__(self, gain):
        self.gain = gain

    @sarjit.jit(threads=1)
    def apply(self, x):
        return x * self.gain


def test_a_kernel_looks_like_its_function():
    kernel = sarjit.jit(scale)
    assert kernel.py_func is scale
    assert (kernel.__name__, kernel.__doc__) == ("scale", "Scale and shift.")
    assert inspect.signature(kernel) == inspect.signature(scale)
    assert "scale(x, gain=2.0, *, offset=0.0)" in pydoc.plain(pydoc.render_doc(kernel))
    assert kernel.signatures == []


def test_keywords_and_defaults():
    kernel = sarjit.jit(scale)
    assert_array_equal(kernel(X), X * 2)
    assert_array_equal(kernel(X, 3.0, offset=1.0), X * 3 + 1)
    assert_array_equal(kernel(offset=5.0, x=X, gain=4.0), X * 4 + 5)
    assert_array_equal(kernel(gain=5.0, x=X, offset=4.0), X * 5 + 4)
    with pytest.raises(TypeError, match="volume"):
        kernel(X, volume=11)


def test_keywords_keep_their_order():
    kernel = sarjit.jit(lambda **terms: [value * 2 for value in terms.values()])
    assert (kernel(a=1, b=2), kernel(b=2, a=1)) == ([2, 4], [4, 2])


def test_methods_read_their_instance_at_each_call():
    amplifier = Amplifier(3.0)
    assert_array_equal(amplifier.apply(X), X * 3)
    amplifier.gain = 5.0
    assert_array_equal(amplifier.apply(X), X * 5)
    assert len(Amplifier.apply.signatures) == 1


def test_each_shape_dtype_and_layout_compiles_once(compilations):
    kernel = sarjit.jit(scale)
    arrays = [X, X[:2], X.astype(np.float32), np.asfortranarray(X), X[::-1]]
    for gain in 1.5, -7.0:
        for x in arrays:
            assert_array_equal(kernel(x, gain), scale(x, gain), strict=True)
    assert len(compilations) == len(kernel.signatures) == len(arrays)


def test_globals_are_not_frozen(monkeypatch):
    kernel = sarjit.jit(lambda x: x * GAIN)
    assert_array_equal(kernel(X), X * 2)
    monkeypatch.setitem(globals(), "GAIN", 7.0)
    assert_array_equal(kernel(X), X * 7)


def test_a_failed_check_raises_and_leaves_the_kernel_usable(compilations):
    kernel = sarjit.jit(lambda x, i: x[i[0]] * 2)
    with pytest.raises(IndexError, match="41"):
        kernel(X, np.array([41]))
    assert_array_equal(kernel(X, np.array([-1])), X[-1] * 2)
    assert len(compilations) == 1


@pytest.mark.parametrize("disabled", ["0", "1"])
class TestOut:
    @pytest.fixture(autouse=True)
    def mode(self, disabled, monkeypatch):
        monkeypatch.setenv("SARJIT_DISABLE", disabled)

    @pytest.mark.parametrize("out", [np.empty((3, 4)), np.empty((4, 3)).T, np.empty((3, 4), "f4")])
    def test_it_receives_the_result(self, out):
        out[...] = np.nan
        assert negate(X, out=out) is out
        assert_array_equal(out, -X)

    def test_it_may_overlap_an_argument(self):
        x = np.arange(4096.0)
        sarjit.jit(lambda x: x[::-1] + 1)(x, out=x)
        assert_array_equal(x, np.arange(4096.0)[::-1] + 1)

    @pytest.mark.parametrize(
        ("out", "error", "message"),
        [
            (np.empty((2, 3, 4)), ValueError, "shape"),
            (np.empty((3, 4), int), TypeError, "cast"),
            (np.broadcast_to(0.0, (3, 4)), ValueError, "read-only"),
            ([], TypeError, "must be an array"),
        ],
    )
    def test_an_unfit_one_is_refused(self, out, error, message):
        with pytest.raises(error, match=message):
            negate(X, out=out)

    def test_several_results_are_refused(self):
        with pytest.raises(TypeError, match="one array"):
            sarjit.jit(lambda x: (x + 1, x + 2))(X[0], out=np.empty((2, 4)))

    def test_a_function_may_have_its_own(self):
        out = np.ones((3, 4))
        assert_array_equal(sarjit.jit(lambda x, out: x + out)(X, out=out), X + 1)
        assert (out == 1).all()


def test_disabled_kernels_run_as_python(monkeypatch):
    monkeypatch.setenv("SARJIT_DISABLE", "1")
    kernel = sarjit.jit(lambda x: os.path.join("a", str(x.size)))
    assert kernel(X) == "a/12"
    assert kernel.signatures == []


@pytest.mark.parametrize(
    ("function", "threads", "error"),
    [(np.sin, None, TypeError), (scale, 0, ValueError), (scale, 1.5, TypeError)],
)
def test_bad_arguments_of_jit_are_refused(function, threads, error):
    with pytest.raises(error):
        sarjit.jit(function, threads=threads)


def test_a_global_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(negate)) is negate
    assert copy.deepcopy(negate) is negate


def test_unpickled_copies_compile_once(compilations):
    pickled = pickle.dumps(sarjit.jit(scale, cache=False))
    for _ in range(3):
        assert_array_equal(pickle.loads(pickled)(X), X * 2)
    assert len(compilations) == 1


def test_a_decorated_kernel_pickles_by_value():
    cloudpickle = pytest.importorskip("cloudpickle")
    kernel = sarjit.jit(scale)
    decorated = functools.wraps(kernel)(lambda x: kernel(x) + 1)
    for _ in "cold", "warm":
        assert_array_equal(pickle.loads(cloudpickle.dumps(decorated))(X), X * 2 + 1)
        decorated(X)


def test_racing_threads_compile_once_and_get_their_own_results(compilations):
    kernel = sarjit.jit(scale, cache=False)
    x = np.arange(512.0 * 512).reshape(512, 512)
    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(lambda gain: (kernel(x, gain) == x * gain).all(), np.arange(48.0)))
    assert len(compilations) == 1


def test_the_gil_is_released_during_a_call():
    @sarjit.jit(threads=1)
    def iterate(x, count):
        for _ in range(count):
            x = np.sin(x) + 1
        return x

    iterate(X[0], 1000)
    with ThreadPoolExecutor(1) as pool:
        moments = [time.perf_counter()]
        call = pool.submit(iterate, X[0], 5_000_000)
        while not call.done():
            time.sleep(0.001)
            moments.append(time.perf_counter())
    assert np.diff(moments).max() < (moments[-1] - moments[0]) / 2


def test_the_plain_function_cannot_be_replaced():
    kernel = sarjit.jit(scale)
    with pytest.raises(AttributeError):
        kernel.py_func = np.negative
    assert kernel.py_func is scale


def test_a_call_keeps_neither_arguments_nor_results_alive():
    x = X.copy()
    references = [weakref.ref(x), weakref.ref(sarjit.jit(scale)(x))]
    del x
    gc.collect()
    assert [reference() for reference in references] == [None, None]


def test_memory_that_is_kept_between_calls_can_be_released():
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    x = np.ones((2048, 2048), complex)
    assert sarjit.jit(lambda x: abs(np.fft.fft2(x)).max())(x) == x.size
    before = resident()
    sarjit.release_memory()
    assert before - resident() > x.nbytes / 2


def test_the_least_recently_used_variant_is_dropped(compilations, monkeypatch):
    monkeypatch.setattr(variants, "MAX_VARIANTS", 2)
    kernel = sarjit.jit(scale, cache=False)
    for n in 1, 2, 1, 3, 1:
        assert_array_equal(kernel(X[:n]), X[:n] * 2)
    assert (len(compilations), len(kernel.signatures)) == (3, 2)


def test_to_mlir_gives_the_frontends_ir(compilations):
    assert "tensor<3x4xf64>" in sarjit.jit(scale).to_mlir(X)
    assert compilations == []


def test_a_failure_of_sar_opt_names_a_reproducer(cache_folder, tmp_path, monkeypatch):
    sar_opt = native.sar_opt
    monkeypatch.setattr(native, "sar_opt", lambda mlir, *_: sar_opt(mlir, "--no-such-pass"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    kernel = sarjit.jit(scale)
    with pytest.raises(sarjit.InternalError, match="no-such-pass") as raised:
        kernel(X)
    assert Path(re.search(r"is in (.*)", str(raised.value))[1]).read_text() == kernel.to_mlir(X)


def test_a_crash_of_sar_opt_is_an_exception(cache_folder, tmp_path, monkeypatch):
    crashing, path = tmp_path / "sar-opt", native.path
    crashing.write_text("#!/bin/sh\nulimit -c 0; echo Assertion failed >&2; kill -ABRT $$\n")
    crashing.chmod(0o700)
    monkeypatch.setattr(native, "path", lambda name: crashing if name == "sar-opt" else path(name))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(sarjit.InternalError, match=r"(?s)Aborted.*Assertion failed.*\.mlir"):
        sarjit.jit(scale)(X)


def test_awkward_names_and_strings_stay_text(capsys):
    key = 'a"{0}\\\n'

    @sarjit.jit
    def größe(é, p):
        print(f"{{}} '{é[0]}'", p[key])
        if é[0] > 5:
            raise ValueError('{0} "%s" \\ ü')
        return {"}{'": é * p[key]}

    assert größe(np.ones(1), {key: 2.0}) == {"}{'": 2}
    assert capsys.readouterr().out == "{} '1.0' 2.0\n"
    with pytest.raises(ValueError, match=re.escape('{0} "%s" \\ ü')):
        größe(np.full(1, 9.0), {key: 2.0})
