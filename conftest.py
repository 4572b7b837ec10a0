"""Fixtures that the tests and the benchmarks share."""

import importlib
import signal

import pytest

from tests.outside import SHARED

# A shell starts a background job with Ctrl-C ignored, which every child process would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def fresh_disk_cache(tmp_path_factory):
    """Compile everything anew, and leave the user's cache alone."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SARJIT_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("SARJIT_DISABLE", raising=False)
        yield


@pytest.fixture
def workload(monkeypatch):
    """Imports one of the NumPy programs that are kept outside the project, by its name."""
    if not (SHARED / "workloads").is_dir():
        pytest.skip(f"no workloads in {SHARED}; SARJIT_SHARED names another folder")
    monkeypatch.syspath_prepend(SHARED / "workloads")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    return importlib.import_module
