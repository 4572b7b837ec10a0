"""Worker pools and long sessions: one cache under fire, no litter, and bounded memory."""

import textwrap

import pytest

KERNELS = """
import os, signal, sys, time, warnings
from pathlib import Path
import numpy as np
import sarjit
from sarjit import cache, variants

warnings.simplefilter("ignore")

def spread(x, gain):
    return np.cumsum(x) * gain

def is_right(kernel, n):
    return np.array_equal(kernel(np.arange(n), 3), spread(np.arange(n), 3))

def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

def in_child(work, *arguments):
    if pid := os.fork():
        return pid
    try:
        os._exit(0 if work(*arguments) else 1)
    finally:
        os._exit(2)

def ending(pid):
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
"""


@pytest.fixture
def run(run_script, cache_folder):
    return lambda script: run_script(KERNELS + textwrap.dedent(script))


def test_eight_processes_share_a_cache_while_some_are_killed_and_eviction_runs(run, cache_folder):
    script = """
        assert is_right(sarjit.jit(spread), 1)
        ((_, first),) = cache.entries()
        cache.MAX_BYTES = len(cache.SHARDS) * first.st_size * 3 // 2  # one entry in each shard

        def die_half_way(partial, path):
            os.truncate(partial, os.path.getsize(partial) // 2)
            os.kill(os.getpid(), signal.SIGKILL)

        def work(number):
            sizes = [2, 3, *range(10 + 4 * number, 14 + 4 * number), 2, 3, 10, 11]
            for k, n in enumerate(sizes):
                if number < 3 and k == 2 + number:
                    os.replace = die_half_way
                if not is_right(sarjit.jit(spread), n):
                    return False
            return True

        print(*map(ending, [in_child(work, number) for number in range(8)]))
        print(all(is_right(sarjit.jit(spread), n) for n in (2, 3, 12, 17, 22)))
    """
    assert run(script).split() == ["-9"] * 3 + ["0"] * 5 + ["True"]
    assert 0 < len(list(cache_folder.glob("*/*"))) < 25


def test_a_disk_that_fills_during_a_write_does_not_stop_a_call(run, cache_folder):
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print(is_right(sarjit.jit(spread), 5))
    """
    assert run(script) == "True"
    assert not list(cache_folder.glob("*/*"))


def test_workers_that_never_exit_cleanly_leave_no_files(run):
    script = """
        kernel = sarjit.jit(lambda x: np.fft.fft(x), threads=2)
        work = lambda: kernel(np.ones((256, 256)))[0, 0] == 256
        work()
        child = in_child(work)
        print(ending(child), [*Path("/dev/shm").glob(f"__*_REGISTERED_LIB_{child}_*")])
    """
    assert run(script) == "0 []"


def test_a_fork_while_another_thread_is_in_a_kernel(run):
    script = """
        import threading
        kernel, done = sarjit.jit(lambda x: np.fft.fft2(x) * 2, threads=2), threading.Event()
        work = lambda: kernel(np.ones((256, 256)))[0, 0] == 2 * 256**2
        work()

        def keep_working():
            while not done.is_set():
                work()

        threading.Thread(target=keep_working).start()
        print({ending(in_child(lambda: signal.alarm(30) or work())) for _ in range(20)})
        done.set()
    """
    assert run(script) == "{0}"


def test_a_fork_while_another_thread_is_giving_memory_back(run):
    script = """
        import threading
        kernel = sarjit.jit(lambda k: np.arange(500_000) * k, threads=1)
        for _ in range(5):
            [kernel(2) for _ in range(20)]
            threading.Thread(target=sarjit.release_memory).start()
            assert ending(in_child(lambda: signal.alarm(10) or kernel(3)[1] == 3)) == 0
    """
    run(script)


def test_a_fork_while_another_thread_is_compiling(run):
    script = """
        import threading
        from sarjit.backends import native
        sar_opt, started = native.sar_opt, threading.Event()
        native.sar_opt = lambda *arguments: started.set() or sar_opt(*arguments)
        kernel = sarjit.jit(spread)
        threading.Thread(target=is_right, args=(kernel, 5)).start()
        started.wait()
        print(ending(in_child(lambda: signal.alarm(10) or is_right(kernel, 6))))
    """
    assert run(script) == "0"


def test_a_hundred_thousand_calls_leave_memory_as_it_was(run):
    script = """
        @sarjit.jit
        def peaks(x, places):
            spectrum = np.abs(np.fft.fft(x))
            return spectrum[spectrum > 1], x[places]

        def calls(count):
            x, good, bad = np.arange(64.0), np.array([1]), np.array([99])
            for k in range(count):
                try:
                    peaks(x, good if k % 4 else bad)
                except IndexError:
                    pass
            return resident_mib()

        print(-calls(1000) + calls(100_000))
    """
    assert float(run(script)) < 1


def test_new_shapes_stop_adding_memory(run):
    script = """
        variants.MAX_VARIANTS, kernel = 8, sarjit.jit(lambda x: x + 1, cache=False)

        def calls(sizes):
            for n in sizes:
                kernel(np.ones(n))
            return resident_mib()

        print(-calls(range(100, 120)) + calls(range(120, 160)))
    """
    assert float(run(script)) < 3
