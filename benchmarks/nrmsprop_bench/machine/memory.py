"""Refusing work that would not fit, before the system kills it."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

from nrmsprop_bench.errors import require

_OWN_CGROUPS = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# By controller, for cgroup v2 and v1: the limit, the use, and the part of it that can be dropped.
_CGROUP_NAMES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(size: int, what: object, advice: str = "") -> None:
    available = max(0, min(_room()))
    require(
        size <= 0.8 * available,  # The rest of the program needs room too.
        f"{what} would take {size / 1e9:,.1f} GB of memory, "
        f"and {available / 1e9:,.1f} GB is available. {advice}".strip(),
    )


def _room() -> Iterator[int]:
    """The bytes left under each limit: the machine's, `ulimit -v`, and each cgroup's."""
    yield psutil.virtual_memory().available
    if sys.platform != "linux":
        return
    process = psutil.Process()
    if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
        yield limit - process.memory_info().vms
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _CGROUP_NAMES:
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):  # Slurm puts the limit on the job, not on its task.
                yield from _cgroup_room(_CGROUP_ROOT / controller / group, controller)


def _cgroup_room(folder: Path, controller: str) -> Iterator[int]:
    limit, used, droppable = _CGROUP_NAMES[controller]
    if (folder / limit).exists() and (most := (folder / limit).read_text().strip()) != "max":
        counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        yield int(most) - int((folder / used).read_text()) + int(counts.get(droppable, 0))
