"""Logs, streams and clocks."""

import datetime
import gc
import logging
import sys
import time

import pytest

import sarjit

from .agreement import agrees, random

X = random(20)
LOG = logging.getLogger("radar")


def talkative(x):
    for log in (LOG, logging, logging.getLogger("other")):
        log.debug("%d samples", len(x))
        log.info("first %.3f", x[0])
        log.warning(f"peak {x.max():.3f}")
        log.error("error")
        log.critical("critical")
    sys.stdout.write(f"{x.min():.3f}")
    sys.stdout.flush()
    gc.collect()


def test_logs_follow_the_level_at_each_call(caplog, capsys):
    kernel = sarjit.jit(talkative)
    for level, count in ((logging.WARNING, 9), (logging.DEBUG, 15)):
        caplog.clear()
        with caplog.at_level(level):
            agrees(kernel, X)
        assert caplog.record_tuples[:count] == caplog.record_tuples[count:]
        assert capsys.readouterr().out == f"{X.min():.3f}" * 2


def readings():
    return time.time(), time.perf_counter(), time.monotonic(), time.process_time()


def test_clocks_are_read_during_each_call():
    kernel = sarjit.jit(readings)
    for _ in range(2):
        for before, during, after in zip(readings(), kernel(), readings(), strict=True):
            assert before <= during <= after


def timed(x, verbose):
    start = datetime.datetime.now()
    for k in range(len(x)):
        tic = time.perf_counter()
        x[k] *= 2
        if verbose:
            print(f"{round((time.perf_counter() - tic) / 3600)} h")
    if verbose:
        print(f"{(datetime.datetime.now() - start).total_seconds() // 3600} h")


@pytest.mark.parametrize("verbose", [True, False])
def test_a_time_costs_nothing_unless_it_is_shown(verbose, capsys):
    kernel = agrees(timed, X, verbose)
    assert capsys.readouterr().out == ("0 h\n" * 20 + "0.0 h\n") * 2 * verbose
    assert ("sar.callback" in kernel.to_mlir(X, verbose)) == verbose


class Stopwatch:
    def __init__(self, label):
        self.label = label

    def __enter__(self):
        self.start = time.time()
        return self

    def __exit__(self, *error):
        print(self.label, int((time.time() - self.start) / 3600))


def in_a_stopwatch(x):
    with Stopwatch("outer") as watch, Stopwatch("inner"):
        print(watch.label)
        if x[0] > 0:
            return x * 2
    return x * 3


def test_a_context_manager_exits_after_a_return_too(capsys):
    agrees(agrees(in_a_stopwatch, X), -X)
    assert capsys.readouterr().out == "outer\ninner 0\nouter 0\n" * 4
