import ctypes
import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from sarjit.backends.cpu import loader

from .native_runtime import OK, OUT_OF_MEMORY, Call, invoke

MIB = 1 << 20


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def touched(address, size, value=1):
    ctypes.memset(address, value, size)
    return address


def test_live_blocks_are_aligned_and_never_overlap():
    rng = np.random.default_rng(0)
    live = {}
    with Call() as call:
        for _ in range(1500):
            if live and rng.random() < 0.4:
                address = list(live)[rng.integers(len(live))]
                call.free(address)
                del live[address]
                continue
            size = int(2 ** rng.uniform(0, 22)) - 1
            address = call.alloc(size)
            assert address and address % 64 == 0
            end = address + max(size, 1)
            assert all(end <= start or stop <= address for start, stop in live.items())
            live[address] = end
            touched(end - 1, min(size, 1))
    assert call.result[0] == OK


@pytest.mark.parametrize("function", ["alloc", "scratch"])
@pytest.mark.parametrize("size", [-1, 1 << 55, 2**63 - 1])
def test_an_impossible_size_fails_the_call(function, size):
    with Call() as call:
        assert getattr(call, function)(size) == 0
    assert call.result[:2] == (OUT_OF_MEMORY, size)


def test_foreign_memory_is_not_freed():
    argument = np.ones(MIB)
    with Call() as outer, Call() as inner:
        block = outer.alloc(MIB)
        for address in (argument, 0, block):
            inner.free(address)
        assert inner.alloc(MIB) not in (block, argument.ctypes.data)
    assert argument.all()


def test_pages_are_kept_between_calls_until_released():
    invoke("release")
    with Call() as call:
        touched(call.alloc(64 * MIB), 64 * MIB, 7)
        touched(call.scratch(16 * MIB), 16 * MIB, 8)
    with Call() as call:
        for size in (20 * MIB, 60 * MIB):
            block = call.alloc(size)
            assert ctypes.string_at(block + size - 1, 1) == b"\7"
            call.free(block)
        assert ctypes.string_at(call.scratch(MIB), 1) == b"\10"
    before = resident_bytes()
    invoke("release")
    assert before - resident_bytes() > 76 * MIB


def test_blocks_that_cannot_be_reused_do_not_pile_up():
    invoke("release")
    before = resident_bytes()
    with Call() as call:
        for size in range(40 * MIB, 101 * MIB, 20 * MIB):
            call.free(touched(call.alloc(size), size))
        assert resident_bytes() - before < 125 * MIB


def test_scratch_belongs_to_one_thread_of_one_call():
    with Call() as outer, Call() as inner, ThreadPoolExecutor(1) as pool:
        own = touched(outer.scratch(100), 100, 5)
        others = [pool.submit(outer.scratch, 100).result(), inner.scratch(8 * MIB)]
        assert len({own, *others}) == 3
        assert all(address % 64 == 0 for address in (own, *others))
        invoke("release")
        assert ctypes.string_at(own, 100) == b"\5" * 100
        touched(outer.scratch(8 * MIB), 8 * MIB)


def test_scratch_outlives_its_thread_only_as_long_as_its_call():
    invoke("release")
    with Call() as call:
        with ThreadPoolExecutor(1) as pool:
            scratch = touched(pool.submit(call.scratch, 8 * MIB).result(), 8 * MIB, 3)
            task = Path(f"/proc/self/task/{pool.submit(threading.get_native_id).result()}")
        while task.exists():  # Python joins a thread before the system has ended it.
            time.sleep(0.001)
        assert ctypes.string_at(scratch, 1) == b"\3"
        before = resident_bytes()
    assert before - resident_bytes() > 7 * MIB


def test_kept_memory_has_a_limit():
    invoke("release")
    before = resident_bytes()
    invoke("keep_at_most", 8 * MIB)
    try:
        with Call() as call:
            touched(call.alloc(64 * MIB), 64 * MIB)
        assert resident_bytes() - before < 12 * MIB
    finally:
        loader.runtime.__wrapped__()
