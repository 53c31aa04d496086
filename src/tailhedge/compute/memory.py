"""Refusing a job that cannot fit in memory, before it starts."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import psutil

from tailhedge.errors import InputError, SpecError

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}
"""By controller, which has no name in version 2: the limit, the use, and the cache that can go."""
_RUNTIME_BYTES = 0.5e9
"""The address space that JAX's threads and compiler go on to reserve. They abort without it."""


def require_memory(needs: Mapping[str, float]) -> None:
    """`needs` gives bytes by the spec key that sets them. The error names the largest."""
    total, (free, where) = sum(needs.values()), min(_free())
    if free < 0:
        raise InputError(
            f"too little memory is free{where}; raise the limit by at least "
            f"{(total - free) / 1e9 + 0.1:,.1f} GB"
        )
    if total > free:
        raise SpecError(
            max(needs, key=needs.__getitem__),
            f"this size needs about {total / 1e9:,.1f} GB of memory and {free / 1e9:,.1f} GB "
            f"is free{where}; choose a smaller one" + ", or raise the limit" * bool(where),
        )


def _free() -> Iterator[tuple[float, str]]:
    """The bytes that each limit on this process leaves, with the words that name the limit."""
    yield psutil.virtual_memory().available, ""
    if sys.platform != "linux":
        return
    process = psutil.Process()
    used = process.memory_info()
    for flag, kind, taken in (
        ("v", psutil.RLIMIT_AS, used.vms),
        ("d", psutil.RLIMIT_DATA, used.data),
    ):
        if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
            yield limit - taken - _RUNTIME_BYTES, f" under ulimit -{flag}"
    for free in _free_in_cgroups():
        yield free, " under the memory limit of this container (its cgroup)"


def _free_in_cgroups() -> Iterator[int]:
    """The limit of each group above the process binds too. A container sees its own as the root."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        *counters, cache = _CGROUP_FILES[controller]
        group = Path(name.lstrip("/"))
        for folder in (_CGROUPS / controller / each for each in (group, *group.parents)):
            # A group with no limit has no such files, or says "max".
            with contextlib.suppress(OSError, ValueError):
                limit, used = (int((folder / file).read_text()) for file in counters)
                yield limit - used + _cached(folder / "memory.stat", cache)


def _cached(statistics: Path, name: str) -> int:
    """Some sandboxes give a limit and no statistics."""
    words = statistics.read_text().split() if statistics.exists() else []
    return int(words[words.index(name) + 1]) if name in words else 0
