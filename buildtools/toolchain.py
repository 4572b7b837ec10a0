"""The pinned LLVM and MLIR toolchain, fetched from conda-forge into a per-user cache.

Run as a module, this prints the toolchain's folder.
"""

import asyncio
import contextlib
import fcntl
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

LLVM = "21.1.8"
GLIBC = "2.28"
PACKAGES = (
    *(f"{name}=={LLVM}" for name in ("mlir", "llvmdev", "clangxx", "lld", "llvm-openmp")),
    f"sysroot_linux-64=={GLIBC}",
    "libstdcxx-devel_linux-64<17",  # the newest headers that this clang is known to parse
    "sleef==3.9.0",
    "zlib",
    "zstd-static",
    "ccache",
    "cmake",
    "ninja",
)
# Their code ends up in the wheel, so their licences go with it.
BUNDLED = ("mlir", "llvmdev", "llvm-openmp", "sleef", "zlib", "zstd-static")

CACHE = platformdirs.user_cache_path("sarjit-build")
PREFIX = CACHE / f"llvm-{LLVM}-{hashlib.sha256(repr(PACKAGES + BUNDLED).encode()).hexdigest()[:8]}"
LICENCES = PREFIX / "bundled-licenses"
COMPLETE = PREFIX / "complete"


@contextlib.contextmanager
def locked(path):
    """Wait until no other process holds the lock file `path`, and hold it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file


def ensure():
    """Return the toolchain's folder, fetching it first if it is missing or incomplete."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise SystemExit(f"sarjit builds on x86-64 Linux only, not on {platform.platform()}")
    # Packages have their folder written into them, so it cannot be filled aside and renamed.
    with locked(CACHE / "fetch.lock") as lock:
        if not COMPLETE.exists():
            print(f"Fetching LLVM {LLVM} into {PREFIX}", file=sys.stderr, flush=True)
            shutil.rmtree(PREFIX, ignore_errors=True)
            # The child shares the lock, so one that outlives us still keeps others out.
            subprocess.run(
                [sys.executable, __file__, "fetch"], check=True, pass_fds=[lock.fileno()]
            )
            COMPLETE.touch()
    return PREFIX


async def fetch():
    import rattler

    records = await rattler.solve(
        ["conda-forge"], PACKAGES, virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(records, PREFIX, show_progress=False)
    for path in (PREFIX / "conda-meta").glob("*.json"):
        record = json.loads(path.read_text())
        if record["name"] in BUNDLED:
            source = Path(record["extracted_package_dir"], "info", "licenses")
            shutil.copytree(source, LICENCES / record["name"])
    shutil.copytree(PREFIX / "share/licenses/libstdc++", LICENCES / "libstdc++")


if __name__ == "__main__":
    if sys.argv[1:] == ["fetch"]:
        asyncio.run(fetch())
        os._exit(0)  # rattler's threads can crash the interpreter while it shuts down
    print(ensure())
