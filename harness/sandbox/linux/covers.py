"""Mounts added to a command that has already started. Unlike bubblewrap's own, thousands of them take no time."""

import ctypes
import os
import struct
from collections.abc import Iterable
from contextlib import suppress

from harness.sandbox.linux.namespaces import LIBC, enter, inside
from harness.sandbox.mounts import PINS, Kind, Mount, Pins

_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442  # Linux 5.12, on every machine
_CLONE, _EMPTY_PATH, _RECURSIVE = 0x1, 0x1000, 0x8000
_BOTH_BY_DESCRIPTOR = 0x4 | 0x40
_READ_ONLY = struct.pack("4Q", 1, 0, 0, 0)


def cover(keeper: int, process: str, mounts: Iterable[Mount], pins: Pins) -> bool:
    """Adds read-only `mounts` and `pins`, as a plan has them, for the process whose /proc directory is `process`."""

    def errand() -> bool:
        enter(theirs)
        for top, directories in pins.items():
            _attach(_clone(top), PINS)
            for directory in sorted(directories):
                _attach(_clone(place := PINS + directory[len(top) :]), place)
        for mount in mounts:
            # A file that is only locked is taken from the command's own view, where no link can lead to more.
            enter(theirs if mount.kind == Kind.READ else ours)
            tree = _clone(mount.path if mount.kind == Kind.READ else mount.source)
            _call(_MOUNT_SETATTR, tree, b"", _EMPTY_PATH | _RECURSIVE, _READ_ONLY, len(_READ_ONLY))
            enter(theirs)
            _attach(tree, mount.path)
        return True

    with suppress(OSError), open(f"/proc/{keeper}/ns/mnt") as keepers, open(f"{process}/ns/mnt") as commands:
        ours, theirs = keepers.fileno(), commands.fileno()
        return inside(keeper, "mnt", errand)
    return False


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
    if (result := LIBC.syscall(*(ctypes.c_long(each) if isinstance(each, int) else each for each in arguments))) < 0:
        raise OSError
    return int(result)
