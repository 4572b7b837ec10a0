"""Source past a limit is refused at once, and source just within it compiles."""

import numpy as np
import pytest

import sarjit
from sarjit.ast_frontend import arrays, expressions, graph

X = np.ones(64)


def helpers(count):
    chain = (f"def h{k + 1}(x): return h{k}(x) + 1" for k in range(count))
    return ["def h0(x): return x[0]", *chain, f"f = h{count}"]


def early_returns(count):
    return [
        "def f(x):",
        *(f" if x[0] > {count - k}: return {k}" for k in range(count)),
        " return 0",
    ]


def nested_loops(count):
    loops = (f"{' ' * k}for _ in range(int(x[{k}])):" for k in range(1, count + 1))
    return ["def f(x):", *loops, f"{' ' * count} x[0] += 1"]


def doubling_calls(count):
    chain = (f"def h{k + 1}(x): return h{k}(h{k}(x))" for k in range(count))
    return ["def h0(x): return x[:]", *chain, f"f = h{count}"]


def recursive_calls(count):
    return [f"def f(x, n={count}): return f(f(x, n - 1), n - 1) if n else x"]


def unrolled_loops(count):
    loops = (f"{' ' * k}for _ in range(4):" for k in range(1, count + 1))
    return ["def f(x):", *loops, f"{' ' * count} x = x[:]"]


@pytest.mark.parametrize(
    ("lines", "limit"),
    [
        (helpers(200), "500 levels of nesting"),
        (early_returns(600), "500 levels of nesting"),
        (nested_loops(15), "10 nested loops"),
        (recursive_calls(20), "5000 statements"),
        (["def f(x):", *[" x = x"] * 25_000], "25000 lines"),
    ],
)
def test_source_past_a_limit_is_refused(written, monkeypatch, lines, limit):
    monkeypatch.setattr(graph, "MAX_STEPS", 5000)
    with pytest.raises(sarjit.CompileError, match=limit):
        sarjit.jit(written(lines))(X)


@pytest.mark.parametrize("lines", [doubling_calls(18), unrolled_loops(9)])
def test_work_that_is_certain_to_pass_the_limit_is_not_begun(written, monkeypatch, lines):
    monkeypatch.delattr(expressions.Expressions, "at")
    with pytest.raises(sarjit.CompileError, match=r"generated.py:\d+: .* 500000 statements"):
        sarjit.jit(written(lines))(X)


@pytest.mark.parametrize(
    "body",
    [
        [" if x.ndim == 1: return x", " return h40(x)"],
        [" return x if x.ndim == 1 else h40(x)"],
        [" h40 = abs", " return h40(x)"],
        [" for _ in range(0): h40(x)", " return x"],
    ],
)
def test_work_that_may_be_skipped_does_not_count(written, body):
    assert sarjit.jit(written([*doubling_calls(40), "def f(x):", *body]))(X).sum() == X.sum()


def test_a_run_of_branches_forgets_the_arrays_that_it_has_replaced(written, monkeypatch):
    counts, update = [], arrays.Base.update

    def counted(base, version):
        counts.append(len(base.aliases))
        update(base, version)

    monkeypatch.setattr(arrays.Base, "update", counted)
    steps = (f" if x[{k}] > 0: x = x + 1" for k in range(40))
    sarjit.jit(written(["def f(x):", " x = -x", *steps, " x[0] = 0", " return x"])).to_mlir(X)
    assert max(counts) < 5


def test_a_long_run_of_nested_conditions_on_scalars_compiles(written):
    steps = (f" if p > {k}:\n  if p < {2 * k}: x = x + 1" for k in range(64))
    function = written(["def f(x, p):", *steps, " return x"])
    assert (sarjit.jit(function)(X, 20.5) == function(X, 20.5)).all()


@pytest.mark.parametrize("lines", [helpers(100), early_returns(400)])
def test_deep_source_compiles_even_from_a_deep_stack(written, lines):
    function = written(lines)

    def descend(levels):
        return descend(levels - 1) if levels else sarjit.jit(function)(X)

    assert descend(800) == function(X)
