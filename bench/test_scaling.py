"""Chirp scaling from file to file in a quarter of its size, and on a cluster of two processes."""

import os
import time
import timeit
import uuid

import numpy as np
import pytest

import sarjit
from bench.processes import in_new_process, most_resident
from sarjit import imaging
from sarjit.demo import RADAR
from tests.clusters import local_cluster
from tests.images import error
from tests.signals import noise

NO_PAD = 0, 0
BLOCK_LINES = 256
# Beyond this, the time in memory is scaled from that of this size, by the count of pixels.
LARGEST_IN_MEMORY = 16384
# The input is read, two planes are written and read, and the output is written.
DISK_ROUND_TRIPS = 3
# On a virtual machine, memory that has just been freed is quicker to fill than any other.
SETTLING_SECONDS = 4


def seconds_in_memory(size):
    raw = np.tile(noise((BLOCK_LINES, size)), (size // BLOCK_LINES, 1))
    return min(timeit.repeat(lambda: imaging.chirp_scaling(raw, RADAR, NO_PAD), number=1, repeat=3))


def settle(path):
    """Puts a file on the disk, and takes it out of the system's cache."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def write_and_read(path, size):
    """Makes the input, and gives the seconds to move it to the disk and back."""
    block, start = noise((BLOCK_LINES, size)), time.perf_counter()
    header = {"descr": "<c8", "fortran_order": False, "shape": (size, size)}
    with path.open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for _ in range(size // BLOCK_LINES):
            file.write(block.data)
    settle(path)
    with path.open("rb", buffering=0) as file:
        while file.readinto(block.data):
            pass
    seconds = time.perf_counter() - start
    settle(path)
    return seconds


def focus_file(source, target, limit):
    """The seconds, and the most that the process has had resident."""
    start, raw = time.perf_counter(), np.load(source, mmap_mode="r")
    out = np.lib.format.open_memmap(target, "w+", raw.dtype, raw.shape)
    sarjit.jit(imaging.chirp_scaling, memory_limit=limit)(raw, RADAR, NO_PAD, out=out)
    out.flush()
    return time.perf_counter() - start, most_resident()


def test_slabs(size, tmp_path, note):
    if size < LARGEST_IN_MEMORY:
        pytest.skip("the interpreter alone is larger than the limit")
    in_memory = seconds_in_memory(LARGEST_IN_MEMORY) * (size / LARGEST_IN_MEMORY) ** 2
    sarjit.release_memory()

    source, target, limit = tmp_path / "raw.npy", tmp_path / "image.npy", 2 * size**2
    try:
        time.sleep(SETTLING_SECONDS)
        disk = DISK_ROUND_TRIPS * write_and_read(source, size)
        time.sleep(SETTLING_SECONDS)
        seconds, peak = in_new_process(focus_file, source, target, limit)
        # The echoes repeat, so the image does, and one period of it is a job of its own.
        expected = imaging.chirp_scaling.py_func(noise((BLOCK_LINES, size)), RADAR, NO_PAD)
        assert error(np.array(np.load(target, mmap_mode="r")[-BLOCK_LINES:]), expected) < 1e-5
    finally:
        source.unlink(missing_ok=True)
        target.unlink(missing_ok=True)
    note(
        f"slabs {size}²: {seconds:.1f} s, and {peak >> 20} MiB resident of {limit >> 20}; "
        f"in memory {in_memory:.2f} s, disk {disk:.1f} s, bound {2 * in_memory + disk:.1f} s"
    )
    assert peak <= limit


def with_dask_fft(raw, p, stripmap):
    """The workload's chirp scaling, step for step."""
    import dask.array as da

    def turned(s, axis):
        lines = raw.chunksize[0]
        return s.rechunk((lines, -1) if axis else (-1, lines), method="tasks")

    def phasor(phase):
        return da.exp(1j * phase).astype(raw.dtype)

    c, (fa, fr, t) = stripmap.C, stripmap.axes(raw.shape, p)
    d, d_ref = stripmap.migration(fa, p), stripmap.migration(p.doppler, p)
    r = t * c / 2 * d_ref
    r_ref = r[len(r) // 2]
    km, delay = stripmap.coupled_chirp_rate(fa, r_ref, p), stripmap.beam_centre_delay(r_ref, p)
    fa, d, km = (da.from_array(column, (raw.chunksize[0], 1)) for column in (fa, d, km))

    s = turned(da.fft.fft(turned(raw, 0), axis=0), 1)
    s *= phasor(np.pi * km * (d_ref / d - 1) * (t - 2 * r_ref / (c * d)) ** 2)
    s = da.fft.fft(s, axis=1)
    s *= phasor(np.pi * (d / (km * d_ref) * fr**2 + 4 / c * (1 / d - 1 / d_ref) * r_ref * fr))
    s = da.fft.ifft(s, axis=1)
    residual = 4 * np.pi * km / c**2 * (1 - d / d_ref) * ((r - r_ref) / d) ** 2
    s *= phasor(4 * np.pi * p.carrier / c * r * d - residual - 2 * np.pi * fa * delay)
    return da.fft.ifft(turned(s, 0), axis=0)


@pytest.fixture(scope="module")
def client():
    with local_cluster() as cluster, cluster.get_client() as connected:
        yield connected


@pytest.mark.parametrize("name", ["sarjit", "dask.array.fft"])
def test_cluster(size, name, client, measure, workload):
    """Input and image are on the workers. The time includes building the graph."""
    if not 2048 <= size <= 8192:
        pytest.skip("below this, both time the scheduler; above it, the peer takes minutes")
    import dask.array as da
    from distributed import wait

    stripmap = workload("stripmap")
    kernel, p = sarjit.jit(stripmap.chirp_scaling), stripmap.Radar(*RADAR)
    first = da.from_array(noise((BLOCK_LINES, size)))
    raw = da.tile(first, (size // BLOCK_LINES, 1)).rechunk((size // 4, -1)).persist()

    def run():
        # Under a new name, or the cluster would hand back the last image.
        echoes = raw.map_blocks(np.asarray, name=f"echoes-{uuid.uuid4().hex}")
        image = kernel(echoes, p) if name == "sarjit" else with_dask_fft(echoes, p, stripmap)
        wait(image := image.persist())
        return image

    image = measure(f"chirp scaling on two workers, {size}²", name, run)
    expected = stripmap.chirp_scaling(noise((BLOCK_LINES, size)), p)
    assert error(image[:BLOCK_LINES].compute(), expected) < 1e-5
