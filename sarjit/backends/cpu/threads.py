"""How many threads a kernel may use when it is not told."""

import contextlib
import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path

# A quota and its period: in one file in cgroup v2, and in two in v1.
QUOTA_FILES = (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us"))


@functools.cache
def default_threads() -> int:
    """The least of the CPU affinity, the cgroup quotas and OMP_NUM_THREADS."""
    limits = [len(os.sched_getaffinity(0)), *cgroup_quotas()]
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost):
        limits.append(int(outermost))
    return min(limits)


# A pool's workers are often given limits of their own.
os.register_at_fork(after_in_child=default_threads.cache_clear)


def cgroup_quotas(root: Path = Path("/")) -> Iterator[int]:
    """The limit in CPUs, rounded up, of each control group that holds this process and has one."""
    memberships = []
    with contextlib.suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        group = Path(name.lstrip("/"))
        for ancestor in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / controllers / ancestor
            for files in QUOTA_FILES:
                # A group without a limit lacks the files, or says "max" or -1.
                with contextlib.suppress(OSError, ValueError):
                    words = " ".join((folder / file).read_text() for file in files).split()
                    quota, period = map(int, words)
                    if quota > 0:
                        yield math.ceil(quota / period)
