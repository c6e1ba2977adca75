"""Mounts added to a command that has already started. Unlike bubblewrap's own, thousands of them take no time."""

import ctypes
import os
import resource
import struct
from collections.abc import Iterable
from contextlib import suppress

from harness.sandbox.linux.namespaces import LIBC, enter, inside
from harness.sandbox.mounts import PINS, Kind, Mount, Pins

_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # Linux 5.12, on every machine
_CLONE, _EMPTY_PATH, _RECURSIVE = 0x1, 0x1000, 0x8000
_BOTH_BY_DESCRIPTOR = 0x4 | 0x40
_READ_ONLY = struct.pack("4Q", 1, 0, 0, 0)


def can_cover(keeper: int) -> bool:
    """False before Linux 5.12, and where a container forbids the newer system calls."""
    return inside(keeper, "mnt", lambda: _read_only(_clone("/dev/null")) >= 0)


def cover(keeper: int, process: str, mounts: Iterable[Mount], pins: Pins) -> bool:
    """Adds read-only `mounts` and `pins`, as a plan has them, for the process whose /proc directory is `process`."""
    outer_first = sorted(mounts, key=lambda mount: mount.path)

    def errand() -> bool:
        enter(theirs)
        _pin(pins)
        most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
        for start in range(0, len(outer_first), most_files // 2):
            _lay(outer_first[start : start + most_files // 2], ours, theirs)
        return True

    with suppress(OSError), open(f"/proc/{keeper}/ns/mnt") as keepers, open(f"{process}/ns/mnt") as commands:
        ours, theirs = keepers.fileno(), commands.fileno()
        return inside(keeper, "mnt", errand)
    return False


def _pin(pins: Pins) -> None:
    """A directory that is a mount point in any view, even one out of reach, cannot be renamed."""
    anything = os.open("/dev/shm", os.O_PATH)
    for top, deepest_first in pins.items():
        _attach(_clone(top), PINS)
        for directory in deepest_first:
            _attach(_call(_OPEN_TREE, anything, b"", _CLONE | _EMPTY_PATH), PINS + directory[len(top) :])


def _lay(mounts: list[Mount], ours: int, theirs: int) -> None:
    """All are cloned before any is attached, since each clone costs a look at every mount beside it."""
    enter(ours)
    trees = {mount: _clone(mount.source) for mount in mounts if mount.kind != Kind.READ}
    enter(theirs)
    # A file that is only locked is taken from the command's own view, where no link can lead to more.
    trees |= {mount: _clone(mount.path) for mount in mounts if mount.kind == Kind.READ}
    for mount in mounts:
        _attach(_read_only(trees[mount]), mount.path)


def _read_only(tree: int) -> int:
    _call(_MOUNT_SETATTR, tree, b"", _EMPTY_PATH | _RECURSIVE, _READ_ONLY, len(_READ_ONLY))
    return tree


def _clone(path: str) -> int:
    found = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    tree = _call(_OPEN_TREE, found, b"", _CLONE | _EMPTY_PATH | _RECURSIVE)
    os.close(found)
    return tree


def _attach(tree: int, path: str) -> None:
    place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    _call(_MOVE_MOUNT, tree, b"", place, b"", _BOTH_BY_DESCRIPTOR)
    os.close(place)
    os.close(tree)


def _call(*arguments: int | bytes) -> int:
    if (result := LIBC.syscall(*[ctypes.c_long(each) if isinstance(each, int) else each for each in arguments])) < 0:
        raise OSError
    return int(result)
