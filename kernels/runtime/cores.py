"""How many cores this process may use."""

import functools
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


@functools.cache
def thread_count() -> int:
    """Return `MFIF_NUM_THREADS`, or else the cores that this process's affinity and CPU quota allow."""
    setting = os.environ.get("MFIF_NUM_THREADS")
    if not setting:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        return min([cores, *map(math.ceil, _quotas(Path("/")))])
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"MFIF_NUM_THREADS is {setting!r}; set it to a whole number from 1 up")
    return int(setting)


def _quotas(root: Path) -> Iterator[float]:
    """Yield the CPU quotas, in cores, of this process's Linux control groups and of those that hold them."""
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        # Version 2 has one hierarchy, and version 1 one for each controller. A container may see only its own
        # group, at the top.
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        group = PurePosixPath(name.lstrip("/"))
        for folder in group, *group.parents:
            place = root / "sys/fs/cgroup" / ("cpu" if controllers else "") / folder
            numbers = " ".join(_text(place / file) for file in files).split()
            if len(numbers) == 2 and all(map(str.isdecimal, numbers)):  # No quota is "max" or "-1".
                yield int(numbers[0]) / int(numbers[1])


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="surrogateescape")
    except OSError:
        return ""


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=thread_count.cache_clear)
