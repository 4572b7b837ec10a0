"""The memory of large results, which the runtime keeps for a while."""

import numpy as np

import sarjit


def test_a_result_is_recycled_only_when_its_last_view_has_gone():
    kernel, x = sarjit.jit(lambda x, k: x + k), np.zeros((300, 1000))
    kept = kernel(x, 1.0)[5:, ::2]
    addresses = {kernel(x, 2.0).ctypes.data for _ in range(5)}
    assert (kept == 1).all()
    assert len(addresses) < 5


def test_a_later_call_leaves_small_results_alone():
    kernel, x = sarjit.jit(lambda x, k: x + k), np.zeros(3)
    assert [result[0] for result in [kernel(x, k) for k in (1.0, 2.0)]] == [1, 2]


def test_a_large_result_owns_its_data():
    result = sarjit.jit(lambda k: np.arange(100_000) * k)(2)
    assert result.base is None
    result.resize(150_000, refcheck=False)
    assert np.array_equal(result, np.pad(np.arange(100_000) * 2, (0, 50_000)))


def test_large_results_whose_size_is_from_data_are_whole_and_apart():
    def select(x, least):
        rows, columns = np.nonzero(x >= least)
        kept = x[x[:, 0] >= least]
        print(kept)
        return rows, columns, kept, kept + 1

    kernel, x = sarjit.jit(select), np.arange(300_000.0).reshape(300, 1000)
    results = {least: kernel(x, least) for least in (5000.0, 9000.0, 5001.0, 1e9)}
    sarjit.release_memory()
    for least, result in results.items():
        np.testing.assert_equal(result, select(x, least))
    rows = results[5000.0][0]
    rows.resize(400_000, refcheck=False)
    assert np.array_equal(rows[:295_000], np.arange(5000, 300_000) // 1000)


def test_a_result_whose_size_is_from_data_is_held_once(run_script):
    source = """
        import resource
        import numpy as np, sarjit

        ramp = sarjit.jit(lambda x: np.arange(x[0]) * 2.0)
        ramp(np.array([9]))
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for _ in range(3):
            last = ramp(np.array([25_000_000]))[-1]
        print(last, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 300_000)
    """
    assert run_script(source) == "49999998.0 True"


def test_memory_that_is_kept_goes_back_when_idle(run_script):
    source = """
        import resource, time
        import numpy as np, sarjit

        def resident():
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()

        ramp = sarjit.jit(lambda k: np.arange(50_000_000) * k)
        ramp(2.0)
        kept = resident()
        deadline = time.monotonic() + 20
        while resident() > kept - 300e6 and time.monotonic() < deadline:
            time.sleep(0.2)
        print(resident() <= kept - 300e6, ramp(2.0)[-1])
    """
    assert run_script(source) == "True 99999998.0"
