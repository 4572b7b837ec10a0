"""Runs an emitted folder as its user does."""

import os
import subprocess

import pytest


@pytest.fixture(autouse=True)
def quick_strict_builds(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-O0 -Werror")


def make_csim(folder, **settings):
    return subprocess.run(
        ["make", "csim"], cwd=folder, env=os.environ | settings, capture_output=True, text=True
    )
