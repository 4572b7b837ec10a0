"""The options of the benchmarks, and the table of ratios that ends a run."""

import time
from collections import defaultdict

import pytest

import sarjit

SECONDS = pytest.StashKey[dict[str, dict[str, float]]]()
RELATIONS = pytest.StashKey[list[tuple[str, tuple[str, str], tuple[str, str]]]]()
NOTES = pytest.StashKey[list[str]]()

# The threads of MKL and Numba spin for this long after a call, on cores that the next case needs.
SETTLING_SECONDS = 0.25
# Each case runs for about this long, and at least for its rounds.
CASE_SECONDS = 0.4


def pytest_addoption(parser):
    parser.addoption("--sizes", default="512,1024,4096,16384", help="sides of the square rasters")
    parser.addoption("--rounds", type=int, default=3, help="the fewest timed calls of a case")
    parser.addoption("--slow-peers", action="store_true", help="run NumPy and JAX above 4096 too")


def pytest_configure(config):
    config.stash[SECONDS], config.stash[RELATIONS], config.stash[NOTES] = defaultdict(dict), [], []


def pytest_generate_tests(metafunc):
    if "size" in metafunc.fixturenames:
        sizes = [int(size) for size in metafunc.config.getoption("sizes").split(",")]
        metafunc.parametrize("size", sizes, scope="module")


@pytest.fixture
def measure(benchmark, pytestconfig):
    """Times `call` after one call to warm it up, and returns its result.

    A name that starts with "sarjit" is ours, and the others in its group are its peers.
    """

    def run(group, name, call):
        sarjit.release_memory()
        time.sleep(SETTLING_SECONDS)
        call()
        start = time.perf_counter()
        call()
        affordable = min(int(CASE_SECONDS / (time.perf_counter() - start)), 2000)
        benchmark.group = group
        result = benchmark.pedantic(call, rounds=max(pytestconfig.getoption("rounds"), affordable))
        if benchmark.stats:
            pytestconfig.stash[SECONDS][group][name] = benchmark.stats["min"]
        return result

    return run


@pytest.fixture
def relate(pytestconfig):
    """Prints the time of one (group, name) over that of another, if both have run."""
    return lambda *relation: pytestconfig.stash[RELATIONS].append(relation)


@pytest.fixture
def note(pytestconfig):
    """Adds a line under the table."""
    return pytestconfig.stash[NOTES].append


def readable(seconds):
    seconds = float(f"{seconds:.3g}")
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def pytest_terminal_summary(terminalreporter, config):
    groups = config.stash[SECONDS]
    terminalreporter.section("least times, and speed against the fastest peer")
    for group, seconds in groups.items():
        fastest = min(
            (t for name, t in seconds.items() if not name.startswith("sarjit")), default=0
        )
        cells = [
            f"{name} {readable(t)}"
            + f" ({fastest / t:.2f}x)" * (name.startswith("sarjit") and fastest > 0)
            for name, t in sorted(seconds.items(), key=lambda item: item[1])
        ]
        terminalreporter.line(f"{group:42} {', '.join(cells)}")
    for label, *cases in config.stash[RELATIONS]:
        if all(name in groups.get(group, ()) for group, name in cases):
            first, second = (groups[group][name] for group, name in cases)
            terminalreporter.line(f"{label}: {first / second:.2f}")
    for line in config.stash[NOTES]:
        terminalreporter.line(line)
