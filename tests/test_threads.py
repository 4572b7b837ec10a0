"""The private OpenMP runtime: how many threads it uses, and how it lives with its neighbours."""

import importlib.util
import os
import textwrap

import pytest

from sarjit.backends import machine

FOCUS = """
import os
import numpy as np
import sarjit

x = np.random.default_rng(0).standard_normal((512, 1024)).view(complex)
expected = np.fft.fft2(x)

@sarjit.jit(threads=3)
def spectrum(x):
    return np.fft.fft2(x)

def thread_count():
    return len(os.listdir("/proc/self/task"))

def use_sarjit():
    np.testing.assert_allclose(spectrum(x), expected, atol=1e-9)
"""

# Each defines `use_neighbour`, which checks the result of a parallel region.
NEIGHBOURS = {
    "mkl_fft": """
        import mkl_fft
        use_neighbour = lambda: np.testing.assert_allclose(mkl_fft.fft2(x), expected, atol=1e-9)
    """,
    "numba": """
        import numba
        add = numba.njit([(numba.typeof(x),)], parallel=True)(lambda x: x + 1)
        use_neighbour = lambda: np.testing.assert_array_equal(add(x), x + 1)
    """,
    "torch": """
        import torch
        use_neighbour = lambda: np.testing.assert_allclose(torch.from_numpy(x).exp(), np.exp(x))
    """,
}
TWO_THREADS = {"OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2", "MKL_DYNAMIC": "false"}
TWO_THREADS |= {"NUMBA_NUM_THREADS": "2", "NUMBA_THREADING_LAYER": "omp"}


@pytest.fixture
def run(run_script):
    return lambda *parts, **env: run_script(FOCUS + "\n".join(map(textwrap.dedent, parts)), **env)


@pytest.mark.parametrize("sarjit_first", [True, False])
@pytest.mark.parametrize("name", NEIGHBOURS)
def test_other_openmp_runtimes_work_in_either_order(run, name, sarjit_first):
    if not importlib.util.find_spec(name):
        pytest.skip(f"needs {name}")
    # Had the two a runtime in common, the second would find its threads started already.
    turn = "before = thread_count(); use_{0}(); print('{0}', thread_count() - before)"
    ours, theirs = turn.format("sarjit"), turn.format("neighbour")
    first = [ours, NEIGHBOURS[name], theirs] if sarjit_first else [NEIGHBOURS[name], theirs, ours]
    started = run(*first, ours, theirs, **TWO_THREADS).splitlines()
    assert sorted(started[:2]) + started[2:] == [
        "neighbour 1",
        "sarjit 2",
        "sarjit 0",
        "neighbour 0",
    ]


def test_a_call_changes_neither_the_environment_nor_the_global_symbols(run):
    script = """
        import ctypes, subprocess
        before = subprocess.check_output("env")
        use_sarjit()
        print(subprocess.check_output("env") == before, hasattr(ctypes.CDLL(None), "omp_get_wtime"))
    """
    assert run(script) == "True False"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_works_after_a_call_and_idle_threads_sleep(run, method):
    script = f"""
        import multiprocessing, time

        def idle_seconds(_):
            time.sleep(0.2)  # for NumPy's own threads to settle
            spectrum(x)
            start = time.process_time()
            time.sleep(0.2)
            return time.process_time() - start

        if __name__ == "__main__":
            use_sarjit()
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                np.testing.assert_array_equal(pool.apply(spectrum, [x]), spectrum(x))
                print(max(idle_seconds(0), pool.apply(idle_seconds, [0])))
    """
    assert float(run(script)) < 0.05


@pytest.mark.parametrize(
    ("variable", "quotas", "expected"),
    [("", [], 8), ("3", [], 3), ("2,4", [], 2), ("64", [], 8), ("many", [], 8), ("0", [6, 5], 5)],
)
def test_the_default_is_the_tightest_limit(monkeypatch, variable, quotas, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)))
    monkeypatch.setattr(machine, "cgroup_quotas", lambda: quotas)
    monkeypatch.setenv("OMP_NUM_THREADS", variable)
    assert machine.default_threads.__wrapped__() == expected


@pytest.mark.skipif(machine.default_threads() < 2, reason="one thread is the default already")
def test_a_call_in_a_forked_worker_follows_its_own_default(run):
    script = """
        import multiprocessing

        def threads_after_a_call():
            os.environ["OMP_NUM_THREADS"] = "1"
            kernel(x)
            return thread_count()

        kernel = sarjit.jit(lambda x: np.fft.fft2(x).sum())
        kernel(x)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply(threads_after_a_call))
    """
    assert run(script) == "1"


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, [2]),
        ("0::/a/b", {"a/b/cpu.max": "max 100000\n", "a/cpu.max": "400000 100000\n"}, [4]),
        ("3:cpu:/a", {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, [1]),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, []),
    ],
)
def test_cgroup_quotas(tmp_path, membership, files, expected):
    assert list(machine.cgroup_quotas(with_cgroups(tmp_path, membership, files))) == expected


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/b/memory.max": "max\n", "a/memory.max": "1048576\n"}),
        ("4:memory:/a", {"memory/memory.limit_in_bytes": "1048576\n"}),
    ],
)
def test_cgroup_memory(tmp_path, membership, files):
    assert machine.memory_bytes(with_cgroups(tmp_path, membership, files)) == 2**20


def with_cgroups(root, membership, files):
    tree = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": membership, **tree}.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
