import importlib.util
import linecache
import subprocess
import sys

import numpy as np
import pytest

import sarjit
from sarjit.lowering import lower

X = np.ones(3)


def load(path, text):
    path.write_text(text)
    specification = importlib.util.spec_from_file_location("edited", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


def test_lambdas_that_share_a_line_or_span_several():
    plus, times = (lambda x: x + 2), (lambda x: (lambda y: y * 3)(x))
    spread = lambda x: (  # noqa: E731
        x - 5
    )  # fmt: skip
    assert [sarjit.jit(f)(4.0) for f in (plus, times, spread)] == [6, 12, -1]


def test_a_function_that_is_nested_indented_and_decorated():
    class Holder:
        if True:

            @staticmethod
            @sarjit.jit(
                threads=1,
            )
            def halve(x):
                """A line
that is indented less."""  # fmt: skip
                return x / 2

    assert Holder.halve(3.0) == 1.5


def test_a_command_line_has_source():
    command = [sys.executable, "-c", "import sarjit; print(sarjit.jit(lambda x: x + 2)(1))"]
    assert subprocess.check_output(command, text=True) == "3\n"


def test_saving_the_file_before_the_first_call_changes_nothing(tmp_path):
    path = tmp_path / 'a "quoted" é.py'
    module = load(path, "def f(x):\n    return x + 1\n")
    kernel = sarjit.jit(module.f)
    path.write_text("def f(x):\n    return x - 100\n")
    linecache.clearcache()
    assert kernel(1.0) == 2


def test_an_edit_of_a_sign_is_noticed(tmp_path):
    kernel = sarjit.jit(load(tmp_path / "edited.py", "def f(x):\n    return -x\n").f)
    sarjit.jit(load(tmp_path / "edited.py", "def f(x):\n    return ~x  # edited\n").f)
    assert kernel(1) == -1


def test_an_edit_that_lost_the_loaded_text_is_refused(tmp_path):
    module = load(tmp_path / "edited.py", "def f(x):\n    return x + 1\n")
    (tmp_path / "edited.py").write_text("def f(x):\n    return x - 1\n")
    with pytest.raises(sarjit.CompileError, match="has changed since"):
        lower(module.f, (X,))


def test_a_notebook_cell_has_source_and_plain_exec_has_none(monkeypatch):
    text = "import numpy as np\ndef f(x):\n    assert x > 0\n    return np.sqrt(x)\n"
    namespace = {}
    exec(compile(text, "<cell 1>", "exec"), namespace)
    with pytest.raises(sarjit.CompileError, match="not available"):
        lower(namespace["f"], (4.0,))
    monkeypatch.setitem(linecache.cache, "<cell 1>", (0, None, text.splitlines(True), "<cell 1>"))
    assert sarjit.jit(namespace["f"])(4.0) == 2


def test_a_lambda_that_only_makes_another_is_not_taken_for_it():
    scaler, x = lambda k: lambda x: x * k, np.arange(3.0)
    np.testing.assert_array_equal(sarjit.jit(lambda x: scaler(3)(x) + scaler(x)(2))(x), 5 * x)
    np.testing.assert_array_equal(sarjit.jit(scaler(2))(x), 2 * x)
