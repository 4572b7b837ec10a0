import asyncio
import errno
import inspect
import os
import shutil
import tempfile
import threading
from pathlib import Path

import numpy as np
import pytest

import sarjit
from sarjit.imaging import STRIPMAP_CHAINS
from sarjit.scaling import files, room
from sarjit.scaling.launcher import Launcher
from sarjit.scaling.sizes import in_bytes
from tests.scaling.split_cases import CASES, RADAR, SHAPE, assert_matches, raster, scrambled

LIMIT = 100_000  # the raster has 240,000 bytes


@sarjit.jit(memory_limit=LIMIT)
def spectrum(x):
    return np.fft.fft(np.fft.fft(x, axis=0), axis=1)


def flipped(x):
    return x[::-1] * 2


def open_scratch():
    links = [link for link in Path("/proc/self/fd").iterdir() if link.is_symlink()]
    return sorted(target for target in map(os.readlink, links) if "/#" in target)


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_gives_in_slabs_what_numpy_gives(name, mapped, launches):
    function, arguments = CASES[name]
    result = sarjit.jit(function, memory_limit=LIMIT)(mapped(raster()), *arguments)
    assert_matches(result, function(raster(), *arguments))
    assert max(launches) > 2


@pytest.mark.parametrize("name", STRIPMAP_CHAINS)
def test_the_chains_go_from_file_to_file(name, mapped, launches):
    chain, out = STRIPMAP_CHAINS[name], mapped(raster(seed=1), "r+")
    options = {"pad": (10, 24)} | ({} if name == "chirp-scaling" else {"taps": 4})
    limited = sarjit.jit(chain, memory_limit="200 kB")
    assert limited(mapped(raster()), RADAR, **options, out=out) is out
    assert_matches(np.load(out.filename), chain.py_func(raster(), RADAR, **options))
    assert max(launches) > 2


def records(x):
    lines = np.zeros(len(x), [("header", "u1", 3), ("samples", ">c8", x.shape[1])])
    lines["samples"] = x
    return lines


LAYOUTS = {
    "columns first": (np.asfortranarray, lambda m: m),
    "big-endian, with line headers": (records, lambda m: m["samples"]),
    "backwards": (lambda x: x[::-1, ::-1], lambda m: m[::-1, ::-1]),
    "part of a file": (lambda x: np.pad(x, 70), lambda m: np.asarray(m)[70:-70, 70:-70]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_that_fit_in_memory_may_have_any_layout(layout, mapped):
    stored, viewed = LAYOUTS[layout]
    kernel, file = sarjit.jit(flipped, cache=False), viewed(mapped(stored(raster())))
    for _ in range(2):
        assert_matches(kernel(file), flipped(raster()))
    assert len(kernel.signatures) == 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_may_have_any_layout(layout, mapped):
    stored, viewed = LAYOUTS[layout]
    file = mapped(stored(np.zeros(SHAPE, np.complex64)), "r+")
    spectrum(viewed(mapped(stored(raster()))), out=viewed(file))
    assert_matches(viewed(file).astype(np.complex64), spectrum.py_func(raster()))
    assert (
        file.tobytes() == stored(np.array(viewed(file), np.complex64)).astype(file.dtype).tobytes()
    )


def test_a_file_is_read_as_it_was_mapped_after_another_takes_its_name(mapped):
    x = mapped(raster())
    os.replace(mapped(raster(seed=1)).filename, x.filename)
    assert isinstance(files.store_of(x), files.Mapped)
    assert_matches(spectrum(x), spectrum.py_func(raster()))


def test_zarr_goes_in_and_out(tmp_path):
    zarr = pytest.importorskip("zarr")
    x = zarr.create_array(tmp_path / "in.zarr", data=raster(), chunks=(50, 200))
    out = zarr.create_array(tmp_path / "out.zarr", shape=SHAPE, dtype="c16", chunks=(64, 64))
    assert spectrum(x, out=out) is out
    assert_matches(out[...].astype(np.complex64), spectrum.py_func(raster()))
    spectrum(x, out=x)
    assert_matches(x[...], spectrum.py_func(raster()))


@pytest.mark.parametrize("limit", [LIMIT, None])
@pytest.mark.parametrize("mode", ["r", "c"])
def test_the_output_may_be_the_file_of_the_input_by_any_name(limit, mode, mapped, tmp_path):
    x = mapped(raster(), mode)
    os.link(x.filename, link := tmp_path / "link.npy")
    sarjit.jit(flipped, memory_limit=limit)(x, out=np.load(link, mmap_mode="r+"))
    assert np.array_equal(np.load(link), raster()[::-1] * 2)


def test_the_output_may_be_a_link_to_the_input_in_hdf5(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "x.h5", "w") as file:
        file["x"] = raster()
        file["link"] = file["x"]
        sarjit.jit(flipped, memory_limit=LIMIT)(file["x"], out=file["link"])
        assert np.array_equal(file["x"], raster()[::-1] * 2)


def test_a_wrong_output_is_refused_before_the_work(mapped, launches):
    with pytest.raises(ValueError, match="out has shape"):
        spectrum(raster(), out=mapped(raster()[1:], "r+"))
    with pytest.raises(TypeError, match="out has dtype"):
        spectrum(raster(), out=mapped(raster().real, "r+"))
    assert not launches


@pytest.mark.parametrize("kind", ["file", "new file", "Zarr", "Zarr among other files"])
def test_an_interrupt_in_the_last_pass_leaves_the_output_as_it_was(
    kind, mapped, monkeypatch, tmp_path
):
    if kind == "file":
        out = mapped(raster(seed=1), "r+")
    elif kind == "new file":
        out = np.memmap(tmp_path / "new", np.complex64, "w+", shape=SHAPE)
    else:
        zarr = pytest.importorskip("zarr")
        out = zarr.create_array(tmp_path / "x.zarr", data=raster(seed=1), chunks=(4, SHAPE[1]))
        if kind != "Zarr":
            (tmp_path / "x.zarr/notes.txt").touch()
    expected = raster(seed=1) * (kind != "new file")
    before, launch = (open_scratch(), sorted(tmp_path.rglob("*"))), Launcher.__call__

    def interrupted(self, work, slab, *arrays):
        if slab == 3:
            raise KeyboardInterrupt
        launch(self, work, slab, *arrays)

    monkeypatch.setattr(Launcher, "__call__", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sarjit.jit(flipped, memory_limit=LIMIT)(raster(), out=out)
    assert np.array_equal(out[...], expected)
    assert (open_scratch(), sorted(tmp_path.rglob("*"))) == before


def test_zarr_writes_nothing_after_a_full_disk(monkeypatch, tmp_path):
    zarr = pytest.importorskip("zarr")
    out = zarr.create_array(tmp_path / "x.zarr", data=raster(seed=1), chunks=(50, 50))
    store, pending = zarr.storage.LocalStore.set, []

    async def slowly(self, key, value):
        if key == "c/0/0":
            raise OSError(errno.ENOSPC, "No space left")
        pending.append(key)
        await asyncio.sleep(0.05)
        await store(self, key, value)
        pending.remove(key)

    monkeypatch.setattr(zarr.storage.LocalStore, "set", slowly)
    with pytest.raises(OSError, match="No space left"):
        sarjit.jit(flipped)(raster(), out=out)
    assert (pending, os.listdir(tmp_path)) == ([], ["x.zarr"])
    assert np.array_equal(out[...], raster(seed=1))


def test_a_small_output_with_no_space_on_the_disk_raises(mapped, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left")

    out = mapped(raster(seed=1), "r+")
    os.truncate(out.filename, 40_000)  # a store to the rest now kills, as on a full disk
    monkeypatch.setattr(os, "posix_fallocate", full)
    with pytest.raises(OSError, match="No space left"):
        sarjit.jit(flipped)(raster(), out=out)
    assert np.array_equal(out[:20], raster(seed=1)[:20])


def test_a_small_result_may_be_a_view_of_the_file_that_is_out(mapped):
    x = mapped(raster())
    sarjit.jit(lambda x: x[::-1])(x, out=np.load(x.filename, mmap_mode="r+"))
    assert np.array_equal(x, raster()[::-1])


def test_a_kernel_changes_its_arguments_and_prints(mapped, capsys, launches):
    @sarjit.jit(memory_limit=LIMIT)
    def swap(x, y, state):
        x[...], y[...] = y + 1, x.copy()
        state["calls"] += 1
        print(f"{x.real.max():.3f}")

    x, y, state = mapped(raster(), "r+"), raster(seed=1), {"calls": 1}
    swap(x, y, state)
    assert np.array_equal(x, raster(seed=1) + 1) and np.array_equal(y, raster())
    assert (state, capsys.readouterr().out) == ({"calls": 2}, f"{x.real.max():.3f}\n")
    assert max(launches) > 2


def test_a_failed_check_raises_as_in_memory():
    function, (order,) = CASES["gathered_then_transformed"]
    order = order.copy()
    order[-1, -1] = 777
    with pytest.raises(IndexError, match="777"):
        sarjit.jit(function, memory_limit=LIMIT)(raster(), order)


def test_a_call_that_fits_is_not_split(launches):
    spectrum(raster((20, 30)))
    assert not launches


def test_with_no_limit_a_call_is_split_only_while_memory_is_short(monkeypatch, mapped, launches):
    monkeypatch.setattr(room, "WATCHED_BYTES", 1000)
    kernel, x = sarjit.jit(spectrum, cache=False), raster((512, 512))
    expected = kernel(x)
    assert not launches
    monkeypatch.setattr(room, "free_bytes", lambda **_: 2_000_000)
    assert_matches(kernel(x), expected)
    assert max(launches) > 2

    # What cannot be split is left to the system, as long as only files have to be paged.
    places = np.random.default_rng(0).integers(0, 512, (2, 256, 256))
    assert_matches(sarjit.jit(scrambled, cache=False)(mapped(x), *places), scrambled(x, *places))


def test_a_refusal_names_the_line():
    places = np.random.default_rng(0).integers(0, SHAPE[0], (2, *SHAPE))
    with pytest.raises(sarjit.CompileError, match="cannot be split") as refused:
        sarjit.jit(scrambled, memory_limit=LIMIT)(raster(), *places)
    assert refused.value.lineno == inspect.getsourcelines(scrambled)[1] + 2
    assert "return y[rows, columns]" in str(refused.value)


def test_a_refused_store_through_a_reshape_says_so(mapped):
    def thinned(x):
        x.reshape(-1)[::2] = 0

    with pytest.raises(sarjit.CompileError, match="not to part of a reshape"):
        sarjit.jit(thinned, memory_limit=LIMIT)(mapped(raster(), "r+"))


@pytest.mark.parametrize("limit", [0, -1, "much", "2 GiBs", float("nan"), True])
def test_a_limit_must_be_a_size(limit):
    with pytest.raises(ValueError, match="memory limit"):
        sarjit.jit(spectrum, memory_limit=limit)


def test_sizes_may_be_written_out():
    sizes = ["2GiB", "2 g", "1.5 MB", "4096", 2e9, np.int64(7)]
    assert [*map(in_bytes, sizes)] == [2 << 30, 2 << 30, 1_500_000, 4096, 2 * 10**9, 7]


@pytest.mark.parametrize("fault", ["full disk", "interrupt"])
def test_a_fault_leaves_the_output_as_it_was_and_no_scratch(fault, mapped, monkeypatch, tmp_path):
    x, out = mapped(raster()), mapped(raster(seed=1), "r+")
    before, held, write = (open_scratch(), sorted(tmp_path.iterdir())), [], files.Plane.write

    def interrupted(*arguments):
        held.extend(open_scratch())
        if len(held) > 12:
            raise KeyboardInterrupt
        write(*arguments)

    if fault == "interrupt":
        monkeypatch.setattr(files.Plane, "write", interrupted)
    else:
        usage = shutil.disk_usage(tmp_path)._replace(free=1000)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises((KeyboardInterrupt, OSError)) as raised:
        spectrum(x, out=out)
    assert set(held) - set(before[0]) or raised.value.errno == errno.ENOSPC
    for thread in threading.enumerate():
        if thread.name.startswith("sarjit-reader"):
            thread.join()
    assert (open_scratch(), sorted(tmp_path.iterdir())) == before
    assert np.array_equal(x, raster()) and np.array_equal(out, raster(seed=1))


def test_scratch_is_kept_out_of_memory_unless_it_is_sent_there(monkeypatch):
    def folder():
        return Path(files.store_of(files.scratch((9,), np.dtype(int), "")).mapping.path).parent

    monkeypatch.setattr(tempfile, "tempdir", "/dev/shm")
    monkeypatch.delenv("SARJIT_SCRATCH_DIR", raising=False)
    assert folder() != Path("/dev/shm")
    monkeypatch.setenv("SARJIT_SCRATCH_DIR", "/dev/shm")
    assert folder() == Path("/dev/shm")


def test_resident_memory_keeps_to_the_limit(run_script, tmp_path):
    grown = run_script(
        """
        import re, sys
        from pathlib import Path
        import numpy as np
        import sarjit

        def resident(name):
            return int(re.search(name + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1])

        shape = 2048, 4096
        x, out = (np.memmap(f"{sys.argv[1]}/{name}", "c8", "w+", shape=shape) for name in "ab")
        x[0, 0] = 1
        kernel = sarjit.jit(lambda x: np.fft.fft2(x), memory_limit="24 MiB")
        kernel(np.array(x[:8, :8]))
        before = resident("VmRSS")
        Path("/proc/self/clear_refs").write_text("5")
        kernel(x, out=out)
        print(resident("VmHWM") - before)
        assert np.allclose(out[::97, ::89], 1)
        """,
        tmp_path,
    )
    assert int(grown) < 24 << 10
