import warnings

import pytest

import sarjit
from sarjit import cache, cli, extras


@sarjit.jit
def unsupported(x):
    return input(x)


def fail(error):
    raise error


@pytest.mark.parametrize(
    ("fault", "status", "line"),
    [
        (lambda: extras.require("no_such_library", "io"), 1, "pip install "),
        (lambda: unsupported(1), 1, "test_cli.py:11: "),
        (lambda: open("/no/such/file"), 1, "/no/such/file: No such file"),  # noqa: SIM115
        (lambda: fail(MemoryError()), 1, "not enough memory"),
        (lambda: fail(KeyboardInterrupt()), 130, "interrupted"),
    ],
)
def test_a_users_fault_is_one_line_in_any_subcommand(fault, status, line, monkeypatch, capsys):
    monkeypatch.setattr(cache, "entries", fault)
    with pytest.raises(SystemExit) as stop:
        cli.main(["cache"])
    (shown,) = capsys.readouterr().err.splitlines()
    assert stop.value.code == status and line in shown


def test_a_bug_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(cache, "entries", lambda: fail(ValueError("a bug")))
    with pytest.raises(ValueError, match="a bug"):
        cli.main(["cache"])


def test_a_warning_is_one_line(monkeypatch, capsys):
    monkeypatch.setattr(cache, "entries", lambda: warnings.warn("not\nsure", stacklevel=1) or [])
    cli.main(["cache"])
    assert capsys.readouterr().err == "sarjit: warning: not sure\n"
