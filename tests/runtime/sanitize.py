"""Runs tests on a runtime built with AddressSanitizer and UBSan.

python -m tests.runtime.sanitize [arguments of pytest]
"""

import os
import shutil
import subprocess
import sys

import pytest

from buildtools import toolchain
from buildtools.native import ROOT
from sarjit.backends import native

FOLDER = ROOT / "build" / "sanitized"
FLAGS = "-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -shared-libsan"
TESTS = [
    *("tests/runtime", "tests/cpu", "tests/library/test_ordering.py"),
    *("tests/test_fft.py", "tests/test_interrupts.py"),
]


def build(prefix):
    cmake, compiler = prefix / "bin/cmake", prefix / "bin/clang++"
    settings = {"BUILD_TYPE": "Sanitized", "CXX_COMPILER": compiler, "CXX_FLAGS": FLAGS}
    definitions = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    environment = os.environ | {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}"}
    configure = ["-S", ROOT / "runtime", "-B", FOLDER, "-GNinja", *definitions]
    for arguments in configure, ["--build", FOLDER]:
        subprocess.run([cmake, *arguments], env=environment, check=True)
    others = shutil.ignore_patterns(native.RUNTIME)
    shutil.copytree(native.FOLDER, FOLDER, ignore=others, dirs_exist_ok=True)


def main():
    # The sanitizer must be loaded before all else, and not into the processes that tests start.
    if "libclang_rt.asan" in os.environ.pop("LD_PRELOAD", ""):
        native.FOLDER = FOLDER
        return pytest.main(["--capture=sys", *(sys.argv[1:] or TESTS)])
    prefix = toolchain.ensure()
    build(prefix)
    (sanitizer,) = prefix.glob("lib/clang/*/lib/linux/libclang_rt.asan-x86_64.so")
    # Python does not free all that it has at exit, and tests ask for more memory than there is.
    options = "detect_leaks=0:allocator_may_return_null=1"
    environment = os.environ | {"LD_PRELOAD": str(sanitizer), "ASAN_OPTIONS": options}
    return subprocess.run(sys.orig_argv, executable=sys.executable, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
