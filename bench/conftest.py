"""The options of the benchmarks, and the table of ratios that ends a run."""

import pytest

SECONDS = pytest.StashKey[dict[str, float]]()
NOTES = pytest.StashKey[list[str]]()


def pytest_addoption(parser):
    parser.addoption("--size", type=int, default=16384, help="lines and samples of the raster")
    parser.addoption("--rounds", type=int, default=3, help="timed calls of each case")


def pytest_configure(config):
    config.stash[SECONDS], config.stash[NOTES] = {}, []


@pytest.fixture(scope="session")
def size(pytestconfig):
    return pytestconfig.getoption("size")


@pytest.fixture
def measure(benchmark, pytestconfig):
    """Times `call` after one call to warm it up, and returns its result."""

    def run(name, call):
        rounds = pytestconfig.getoption("rounds")
        result = benchmark.pedantic(call, rounds=rounds, warmup_rounds=1)
        if benchmark.stats:
            pytestconfig.stash[SECONDS][name] = benchmark.stats["min"]
        return result

    return run


@pytest.fixture
def note(pytestconfig):
    """Adds a line under the table."""
    return pytestconfig.stash[NOTES].append


def pytest_terminal_summary(terminalreporter, config):
    seconds, size = config.stash[SECONDS], config.getoption("size")
    terminalreporter.section(f"chirp scaling, {size} x {size} complex64")
    peers = [name for name in seconds if not name.startswith("sarjit")]
    baseline = min(peers, key=seconds.get, default=None)
    for name in sorted(seconds, key=seconds.get):
        ratio = f"{seconds[baseline] / seconds[name]:6.2f} x {baseline}" if baseline else ""
        terminalreporter.line(f"{name:20} {seconds[name]:8.3f} s {ratio}")
    for line in config.stash[NOTES]:
        terminalreporter.line(line)
