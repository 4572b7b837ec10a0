"""Runs each pass of sar-opt alone. Pass `--param toolchain=PREFIX`, for FileCheck."""

from pathlib import Path

import lit.formats

config, lit_config = globals()["config"], globals()["lit_config"]
here = Path(__file__).parent
checkout = here.parents[1]

config.name = "sar-opt"
config.suffixes = [".mlir"]
config.test_format = lit.formats.ShTest()
config.test_source_root = str(here)
config.test_exec_root = str(checkout / "build" / "lit")
config.environment["PATH"] = (
    f"{checkout / 'sarjit/_native'}:{Path(lit_config.params['toolchain']) / 'libexec/llvm'}"
)
# The checkout's path may hold spaces.
config.substitutions.append(("%s", "'%s'"))
