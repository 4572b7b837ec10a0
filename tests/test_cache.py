import os
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sarjit
from sarjit import cache, cli
from sarjit.backends.cpu.levels import host_levels

X = np.arange(6.0)
KEY = "a" * 32

SCRIPT = """
    import sys
    import numpy as np
    import sarjit

    def helper(x):
        return x + {offset}

    @sarjit.jit
    def kernel(x):
        return helper(x) * 2

    started = []
    sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))
    print(kernel(np.arange(3)), len(started), "sarjit.lowering.driver" in sys.modules)
"""


def double(x):
    return x * 2


def call_anew(**options):
    assert_array_equal(sarjit.jit(double, **options)(X), X * 2)


def test_a_new_process_starts_neither_inference_nor_sar_opt(cache_folder, run_script):
    assert run_script(SCRIPT.format(offset=1)) == "[2 4 6] 1 True"
    assert run_script(SCRIPT.format(offset=1)) == "[2 4 6] 0 False"


def test_an_edited_helper_is_compiled_again(cache_folder, run_script):
    assert run_script(SCRIPT.format(offset=1)) == "[2 4 6] 1 True"
    assert run_script(SCRIPT.format(offset=5)) == "[10 12 14] 1 True"


def test_variants_that_differ_only_in_their_guards_are_all_kept(compilations):
    def repeated(x, n):
        return np.zeros((n, 1)) + x

    for n in 2, 3, 2, 3:
        assert_array_equal(sarjit.jit(repeated)(X, n), repeated(X, n), strict=True)
    assert len(compilations) == 2


def test_each_level_has_its_own_entry(compilations, monkeypatch):
    for level in host_levels() * 2:
        monkeypatch.setenv("SARJIT_ISA", level.name)
        call_anew()
    assert len(set(compilations)) == len(compilations) == len(host_levels())


def test_another_build_has_its_own_entry(compilations, monkeypatch):
    call_anew()
    monkeypatch.setattr(cache, "build_identity", lambda: "another")
    call_anew()
    assert len(compilations) == 2


def test_a_kernel_can_stay_out_of_the_cache(compilations, cache_folder):
    call_anew(cache=False)
    assert not cache_folder.exists()
    call_anew()
    call_anew(cache=False)
    assert len(compilations) == 3


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:-1] + bytes([data[-1] ^ 1])],
    ids=["emptied", "truncated", "altered"],
)
def test_a_damaged_entry_is_rebuilt(compilations, damage):
    call_anew()
    ((path, _),) = cache.entries()
    path.write_bytes(damage(path.read_bytes()))
    call_anew()
    call_anew()
    assert len(compilations) == 2


def test_fetch_builds_only_what_is_not_stored(cache_folder):
    key = cache.digest("key")
    assert cache.fetch(key, "only", lambda: b"first") == b"first"
    assert cache.fetch(key, "only", lambda: b"second") == b"first"


def test_an_entry_under_another_name_is_not_loaded(cache_folder):
    cache.store("a" * 31 + "b", "v", b"code")
    ((path, _),) = cache.entries()
    path.rename(path.with_stem(f"{KEY}-v"))
    assert list(cache.load(KEY)) == []


def test_the_cache_is_private(cache_folder):
    cache.store(KEY, "v", b"code")
    modes = [path.stat().st_mode & 0o777 for path in [cache_folder, *cache_folder.rglob("*")]]
    assert modes == [0o700, 0o700, 0o600]


@pytest.mark.parametrize("folder", [".", KEY[0]])
def test_a_folder_that_others_can_write_to_is_not_loaded_from(cache_folder, folder):
    cache.store(KEY, "v", b"code")
    assert list(cache.load(KEY)) == [("v", b"code")]
    (cache_folder / folder).chmod(0o777)
    with pytest.warns(RuntimeWarning, match="other users"):
        assert list(cache.load(KEY)) == []


def test_an_entry_that_others_can_write_to_is_not_loaded(cache_folder):
    cache.store(KEY, "v", b"code")
    cache.entries()[0][0].chmod(0o666)
    assert list(cache.load(KEY)) == []


def test_an_unwritable_cache_does_not_stop_a_call(cache_folder):
    cache_folder.write_text("a file where the folder should be")
    call_anew()


@pytest.mark.parametrize(("limit", "value"), [("MAX_BYTES", 16 * 3500), ("MAX_VARIANTS", 3)])
def test_the_least_recently_used_entry_is_evicted(cache_folder, monkeypatch, limit, value):
    monkeypatch.setattr(cache, limit, value)
    for age, name in enumerate("abc"):
        cache.store(KEY, name, bytes(1000))
        os.utime(cache.entries()[0][0], (age, age))
    cache.mark_used(KEY, "a")
    cache.store(KEY, "d", bytes(1000))
    assert {name for name, _ in cache.load(KEY)} == {"a", "c", "d"}


def test_readers_see_only_whole_entries_while_others_write_and_evict(cache_folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_VARIANTS", 2)

    def churn(n):
        cache.store(KEY, str(n % 5), str(n % 5).encode() * 50_000)
        return [contents == name.encode() * 50_000 for name, contents in cache.load(KEY)]

    with ThreadPoolExecutor(8) as pool:
        assert {whole for loads in pool.map(churn, range(200)) for whole in loads} == {True}


def test_an_entry_is_replaced_whole_under_a_reader(cache_folder):
    cache.store(KEY, "v", b"old")
    with cache.entries()[0][0].open("rb") as reader:
        cache.store(KEY, "v", b"new")
        assert reader.read().endswith(b"old")
    assert list(cache.load(KEY)) == [("v", b"new")]


def test_the_command_shows_and_clears_only_kernels(cache_folder, capsys):
    cache.store(KEY, "v", b"code")
    other = cache_folder / KEY[0] / "notes.txt"
    other.touch()
    cli.main(["cache"])
    assert f"{cache_folder}: 1 kernel" in capsys.readouterr().out
    cli.main(["cache", "clear"])
    assert "0 kernels" in capsys.readouterr().out
    assert other.exists()


def test_a_mocked_scipy_is_no_obstacle(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy", types.ModuleType("scipy"))
    assert cache.build_identity.__wrapped__()
