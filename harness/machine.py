"""What this machine is, and how much memory it has."""

import os
from contextlib import suppress
from pathlib import Path

CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/run/secrets/kubernetes.io")
CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def in_container() -> bool:
    return any(map(os.path.exists, CONTAINER_MARKS))


def memory_bytes() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def granted_memory() -> int:
    """What harness and the programs that it starts may use: in a container, less than the machine has."""
    limits = [memory_bytes()]
    for path in CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)
