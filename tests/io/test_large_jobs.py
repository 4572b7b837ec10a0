import errno
import json
import os
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from sarjit import io
from sarjit.scaling import room
from sarjit.scaling.launcher import Launcher
from tests.clusters import local_cluster
from tests.images import error
from tests.io.jobs import echoes, run, save_parameters

zarr = pytest.importorskip("zarr")
LIMITED = "--params p.toml --memory-limit 1MiB"


@pytest.fixture
def image():
    """That of raw.npy, focused in memory."""
    np.save("raw.npy", echoes())
    save_parameters()
    return io.focus("raw.npy", ["memory.png", "memory.npy"], "p.toml").image


@pytest.fixture
def slabs(monkeypatch):
    """Makes even these small jobs heed their limit, and lists the slabs that they launch."""
    numbers, launch = [], Launcher.__call__
    monkeypatch.setattr(room, "WATCHED_BYTES", 1000)
    monkeypatch.setattr(Launcher, "__call__", lambda *a: (numbers.append(a[2]), launch(*a)))
    return numbers


@pytest.fixture
def stored(image):
    """As Zarr, which is always read in slabs."""
    zarr.open_group("raw.zarr", mode="w").create_array("a/raw", data=echoes(), chunks=(100, 320))


def test_every_output_is_written_under_a_limit(image, stored, slabs):
    run(f"focus raw.zarr {LIMITED} -o x.tif -o x.png -o x.zarr -o x.npy")
    assert max(slabs) > 2
    assert error(np.load("x.npy"), image) < 2e-6
    assert np.array_equal(tifffile.imread("x.tif"), np.load("x.npy"))
    assert np.array_equal(zarr.open_array("x.zarr")[...], np.load("x.npy"))
    assert dict(zarr.open_array("x.zarr").attrs) == json.loads(Path("x.json").read_text())
    pictures = [np.asarray(Image.open(name), int) for name in ("x.png", "memory.png")]
    assert abs(pictures[0] - pictures[1]).max() <= 1


def test_a_tiff_is_focused_into(image, stored, slabs):
    run(f"focus raw.zarr {LIMITED} -o x.tif")
    assert max(slabs) > 2
    assert error(tifffile.imread("x.tif"), image) < 2e-6


def test_blocks_and_a_margin_go_from_zarr_to_zarr(stored):
    save_parameters(margin=40)
    raw = np.tile(echoes(), (6, 1))
    zarr.create_array("long.zarr", data=raw, chunks=(100, 320))
    whole = io.focus("long.zarr", "x.zarr", "p.toml").image[...]
    joined, sidecar = io.focus("long.zarr", "x.zarr", "p.toml", memory_limit=5e7, block_lines=800)
    assert (joined.shape, sidecar["block_lines"]) == ((len(raw) + 80, 320), 800)
    assert 0 < error(joined[...], whole) < 1e-4
    assert not list(Path().glob(".sarjit*"))


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left")])
def test_a_fault_in_the_last_sweep_changes_no_file(stored, fault, refusal, monkeypatch):
    run("focus raw.npy --params p.toml -o x.npy -o x.zarr")
    write = os.pwritev

    def failing(descriptor, *rest):
        if ".part" in os.readlink(f"/proc/self/fd/{descriptor}") and rest[1] > 500_000:
            raise fault
        return write(descriptor, *rest)

    monkeypatch.setattr(os, "pwritev", failing)
    line = refusal(f"focus raw.zarr {LIMITED} -o x.npy -o x.zarr")
    assert line in ("sarjit: interrupted", "sarjit: x.npy: No space left")


def test_what_cannot_be_meant_is_refused(stored, refusal):
    command = "focus raw.npy --params p.toml"
    assert "not just a Zarr array" in refusal(f"{command} -o raw.zarr")
    assert "'lots'" in refusal(f"{command} -o x.npy --memory-limit lots")
    assert "block_lines" in refusal(f"{command} -o x.npy --block-lines 0")


def test_a_scheduler_focuses_to_zarr_and_to_a_file(image):
    with local_cluster(n_workers=1, processes=False) as cluster:
        for output in "x.zarr", "x.npy":
            run(
                f"focus raw.npy --params p.toml -o {output} --scheduler {cluster.scheduler_address}"
            )
        assert any("sweep" in name for name in cluster.scheduler.task_prefixes)
    assert error(zarr.open_array("x.zarr")[...], image) < 2e-6
    assert error(np.load("x.npy"), image) < 2e-6
