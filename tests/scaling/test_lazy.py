import gc
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import sarjit
from sarjit.imaging import chirp_scaling, omega_k, range_doppler
from sarjit.scaling import files, launcher
from tests.clusters import local_cluster
from tests.scaling.split_cases import CASES, RADAR, SHAPE, assert_matches, raster, scrambled

dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")

PAD = 10, 0  # which makes slabs even, and so halves what there is to compile


def chunked():
    return da.from_array(raster(), (40, -1))


@sarjit.jit
def spectrum(x):
    return np.fft.fft(np.fft.fft(x, axis=1), axis=0)


@pytest.mark.parametrize("name", CASES)
def test_a_kernel_gives_as_a_graph_what_numpy_gives(name, launches):
    function, arguments = CASES[name]
    (result,) = dask.compute(sarjit.jit(function)(chunked(), *arguments))
    assert_matches(result, function(raster(), *arguments))
    assert max(launches) > 0


@pytest.mark.parametrize("most_tiles", [0, 4096], ids=["Dask's rechunk", "tiles"])
@pytest.mark.parametrize("name", CASES)
def test_chunks_may_be_uneven_on_both_axes(name, most_tiles, monkeypatch):
    monkeypatch.setattr("sarjit.scaling.tiles.MOST_TILES", most_tiles)
    function, arguments = CASES[name]
    x = da.from_array(raster(), ((50, 0, 1, 99), (70, 100, 30)))
    (result,) = dask.compute(sarjit.jit(function)(x, *arguments))
    assert_matches(result, function(raster(), *arguments))


def test_a_call_computes_nothing_and_has_a_rechunk_between_sweeps(launches):
    result = spectrum(da.from_array(raster(), (SHAPE[0] // 2, -1)))  # too few chunks to be joined
    assert isinstance(result, da.Array) and not launches
    layers = [dask.utils.key_split(name) for name in result.dask.layers]
    assert [name for name in layers if name.startswith(("sweep", "rechunk"))].count("sweep") == 2
    assert sum(name.startswith("rechunk") for name in layers) == 1


def test_tasks_take_one_thread_and_compile_once(compilations, monkeypatch):
    threads, launch = set(), launcher.Launcher.__call__
    monkeypatch.setattr(
        launcher.Launcher, "__call__", lambda s, *rest: (threads.add(s.threads), launch(s, *rest))
    )
    result = sarjit.jit(lambda x: x * 3 + 11, cache=False)(chunked()[:120])
    compilations.clear(), threads.clear()
    result.compute(), result.compute()
    assert (threads, len(compilations)) == ({1}, 1)


def test_a_failed_check_raises_when_the_result_is_computed():
    @sarjit.jit
    def checked(x):
        for line in x:
            assert line[0] != 5, "a five"
        return x + 1

    x = raster()
    x[-1, 0] = 5
    result = checked(da.from_array(x, (40, -1)))
    with pytest.raises(AssertionError, match="a five"):
        result[0].compute()


def test_a_refusal_names_the_line():
    places = np.random.default_rng(0).integers(0, SHAPE[0], (2, *SHAPE))
    with pytest.raises(sarjit.CompileError, match=r"(?s)cannot be split.*y\[rows, columns\]"):
        sarjit.jit(scrambled)(chunked(), *places)
    result = sarjit.jit(scrambled)(chunked().rechunk(-1), *places)
    assert_matches(result, scrambled(raster(), *places))


def test_a_refused_mask_is_not_blamed_on_a_loop():
    with pytest.raises(sarjit.CompileError, match="size of this array depends on data"):
        sarjit.jit(lambda x: x[x.real > 0])(chunked())


def test_arrays_are_found_in_containers_which_keep_the_kernels_changes():
    @sarjit.jit
    def step(state):
        state["power"], state["calls"] = abs(state["raw"]) ** 2, state["calls"] + 1
        return state["raw"]

    raw = chunked()
    state = {"raw": raw, "calls": 0}
    assert step(state) is state["raw"] is raw
    assert state["calls"] == 1
    assert_matches(state["power"], abs(raster()) ** 2)


def test_a_lazy_array_is_neither_stored_to_nor_viewed():
    with pytest.raises(ValueError, match="read-only"):
        sarjit.jit(lambda x: np.negative(x, out=x))(chunked())
    with pytest.raises(sarjit.CompileError, match="copy"):
        sarjit.jit(lambda x: x[1:])(chunked())


def test_out_is_filled_at_once(mapped):
    out = mapped(raster(seed=1), "r+")
    assert spectrum(chunked(), out=out) is out
    assert_matches(out, spectrum.py_func(raster()))


def test_a_result_with_no_room_reaches_its_own_input_through_scratch(mapped, monkeypatch):
    shapes, scratch = [], files.scratch
    monkeypatch.setattr(files, "scratch", lambda *a: (shapes.append(a[0]), scratch(*a))[1])
    file = mapped(raster(), "r+")
    blocks = [dask.delayed(lambda k=k: np.array(file[k : k + 10]))() for k in range(0, 150, 10)]
    x = da.concatenate([da.from_delayed(block, (10, SHAPE[1]), file.dtype) for block in blocks])
    sarjit.jit(lambda x: x[::-1] * 2, memory_limit=200_000)(x, out=file)
    assert np.array_equal(file, raster()[::-1] * 2)
    assert shapes[0] == SHAPE


def stored_files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(params=["folder", "remote", "remote, format 2"])
def zarr_out(request, tmp_path):
    """fsspec's own file system stands for a remote one, which workers can reach."""
    zarr = pytest.importorskip("zarr")
    store = tmp_path if request.param == "folder" else f"local://{tmp_path}"
    layout = {"chunks": (37, 50), "zarr_format": 2 if "2" in request.param else 3}
    options = {} if store == tmp_path else {"storage_options": {"auto_mkdir": True}}
    return zarr.create_array(
        store, name="x", data=raster(), attributes={"kept": True}, **layout, **options
    )


def test_a_zarr_output_is_replaced_only_by_a_whole_result(zarr_out, tmp_path):
    double, before = sarjit.jit(lambda x: x[::-1] * 2), stored_files(tmp_path)

    def failing(block, block_id=None):
        if block_id[0] == 1:
            time.sleep(0.2)
            raise OSError("unreadable")
        return block

    with pytest.raises(OSError, match="unreadable"):
        double(chunked().map_blocks(failing, meta=raster()[:0, :0]), out=zarr_out)
    assert stored_files(tmp_path) == before
    double(da.from_zarr(zarr_out), out=zarr_out)
    assert np.array_equal(zarr_out[...], raster()[::-1] * 2)
    assert stored_files(tmp_path).keys() == before.keys()
    double(da.zeros_like(chunked()), out=zarr_out)
    assert not zarr_out[...].any()
    assert stored_files(tmp_path).items() < before.items()


@pytest.mark.parametrize("zarr_out", ["remote"], indirect=True)
@pytest.mark.parametrize("fault", ["one copy", "the connection", "no copies"])
def test_a_remote_store_may_fail_as_the_draft_moves_in(fault, zarr_out, tmp_path, monkeypatch):
    system, before = type(zarr_out.store.fs.sync_fs), stored_files(tmp_path)
    copy, failed = system.cp_file, []

    def flaky(self, source, target, **options):
        if fault == "no copies":
            raise NotImplementedError
        if source.endswith("/new/c/2/0") or (failed and fault == "the connection"):
            failed.append(source)
            raise ConnectionError
        copy(self, source, target, **options)

    monkeypatch.setattr(system, "cp_file", flaky)
    if fault == "no copies":
        spectrum(chunked(), out=zarr_out)
        return assert_matches(zarr_out[...], spectrum.py_func(raster()))
    with pytest.raises(ConnectionError) as raised:
        spectrum(chunked(), out=zarr_out)
    if fault == "one copy":
        assert stored_files(tmp_path) == before
    else:
        kept = stored_files(Path(raised.value.__notes__[0].split()[-1]))
        assert {*kept.values()} == {v for path, v in before.items() if path.suffix != ".json"}


def test_ctrl_c_on_a_cluster_logs_nothing_and_keeps_the_output(tmp_path, caplog):
    distributed, zarr = pytest.importorskip("distributed"), pytest.importorskip("zarr")

    def interrupting(block, block_id=None):
        if not block_id[0]:
            time.sleep(0.1)
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            distributed.Event("interrupted").wait(60)
        return block

    out = zarr.create_array(tmp_path / "x.zarr", data=raster(seed=1))
    with local_cluster(n_workers=1, processes=False) as cluster, cluster.get_client():
        with pytest.raises(KeyboardInterrupt):
            spectrum(chunked().map_blocks(interrupting, meta=raster()[:0, :0]), out=out)
        distributed.Event("interrupted").set()
    gc.collect()
    assert "AllExit" not in caplog.text
    assert np.array_equal(out[...], raster(seed=1))


def test_small_chunks_become_one_even_slab_for_each_thread(monkeypatch):
    monkeypatch.setattr("sarjit.scaling.lazy._threads", lambda: 2)
    padded = sarjit.jit(lambda x: np.pad(x, ((0, 20), (0, 30))))
    assert padded(chunked()[:149]).chunks == ((85, 84), (230,))


def test_chunks_are_joined_only_for_a_rechunk(monkeypatch):
    monkeypatch.setattr("sarjit.scaling.lazy._threads", lambda: 2)
    monkeypatch.setattr("sarjit.scaling.lazy.WORTHY_CHUNK", 1000)
    x = chunked()[:149]
    assert sarjit.jit(lambda x: np.fft.fft(x))(x).chunks == x.chunks
    assert sarjit.jit(lambda x: x + 1)(x.rechunk((30, 70))).chunksize == (30, SHAPE[1])
    assert spectrum(x).npartitions == 2
    profile = sarjit.jit(lambda x: abs(x).mean(axis=0))(x)
    assert profile.npartitions == 1  # from a sum for each chunk of rows, not a slab of columns
    assert_matches(profile.compute(), abs(raster()[:149]).mean(axis=0))


def test_a_data_array_is_its_array():
    xarray = pytest.importorskip("xarray")
    labelled = xarray.DataArray(raster(), dims=("azimuth", "range"))
    for x, kind in (labelled, np.ndarray), (labelled.chunk(azimuth=40), da.Array):
        result = spectrum(x)
        assert type(result) is kind
        assert_matches(result, spectrum.py_func(raster()))
    assert spectrum.explain(labelled.chunk()).startswith("2 sweeps")


def test_the_chains_match_on_a_cluster_that_loses_a_worker():
    distributed = pytest.importorskip("distributed")
    # A worker may spend all of this time in calling the dead one.
    patience = dask.config.set({"distributed.comm.timeouts.connect": "5s"})
    with patience, local_cluster() as cluster, cluster.get_client() as client:
        for chain in omega_k, range_doppler:
            expected = chain.py_func(raster(), RADAR, PAD, 4)
            assert_matches(chain(chunked(), RADAR, PAD, 4).compute(), expected)

        # The last block waits, so that a worker holds part of the first sweep when it dies.
        def held_back(block, block_id=None):
            if block_id[1] == 3:
                distributed.Event("reached").set()
                distributed.Event("killed").wait()
            return block

        columns = chunked().rechunk((-1, 50)).map_blocks(held_back, meta=raster()[:0, :0])
        image = client.compute(chirp_scaling(columns, RADAR, PAD))
        distributed.Event("reached").wait(60)
        holder, _ = max(client.has_what().items(), key=lambda item: len(item[1]))
        os.kill(client.run(os.getpid)[holder], signal.SIGKILL)
        distributed.Event("killed").set()
        assert_matches(image.result(60), chirp_scaling.py_func(raster(), RADAR, PAD))
