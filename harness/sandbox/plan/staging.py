"""Approved edits outside the workspace. The command works on a copy, and the result is carried out afterwards.

A mount of the file could be neither made, replaced nor removed, and one of its directory would open all the rest.
"""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from harness.paths import parents
from harness.sandbox.files import put
from harness.sandbox.mounts import Kind, Mount, Plan
from harness.scratch import remove_tree

_LARGEST_COPY = 16 << 20
_STAGE = "stage-"


@dataclass(frozen=True)
class Staged:
    path: str
    copy: str
    before: tuple[int, ...] | None  # of the copy; None if the path is new

    def deliver(self) -> None:
        if os.path.realpath(os.path.dirname(self.copy)) != os.path.dirname(self.copy):
            return
        now = _mark(self.copy)
        if now is None:
            if self.before:
                with suppress(FileNotFoundError):
                    os.unlink(self.path)
            return
        is_due = now != self.before if self.before else not os.path.lexists(self.path)
        if stat.S_ISDIR(now[0]):
            if is_due and not self.before:
                shutil.copytree(self.copy, self.path, symlinks=True)
            remove_tree(self.copy)
            return
        if is_due and stat.S_ISREG(now[0]):
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            with open(os.open(self.copy, os.O_RDONLY | os.O_NOFOLLOW), "rb") as new, open(self.path, "wb") as old:
                shutil.copyfileobj(new, old)
            os.chmod(self.path, now[0] & 0o777)
        os.unlink(self.copy)


def stage(plan: Plan, path: str, scratch: str, *, alone: bool) -> Staged | None:
    """None where `path` is better left to a mount: a directory, a large file, or one whose directory is in sight."""
    parent = next((up for up in parents(path) if os.path.isdir(up)), None)
    original = _mark(path)
    if not parent or os.path.realpath(path) != path or plan.shows(parent):
        return None
    if original and not (stat.S_ISREG(original[0]) and original[1] <= _LARGEST_COPY):
        return None
    mount = plan.mount_of(parent)
    # Processes that are already running share the private home, and could write in the copy.
    if mount is None or not (alone or parent == "/tmp" or mount.source.startswith(f"{scratch}/{_STAGE}")):
        mount = plan.mounts[parent] = Mount(Kind.WRITE, parent, tempfile.mkdtemp(prefix=_STAGE, dir=scratch))
    copy = mount.source + path[len(mount.path) :]
    if mount.kind != Kind.WRITE or os.path.lexists(copy):
        return None
    if original:
        with open(path, "rb") as file:
            put(mount.source, path[len(mount.path) + 1 :], os.fsdecode(file.read()), original[0] & 0o777)
        plan.mounts.pop(path, None)
    elif parent != mount.path:
        put(mount.source, parent[len(mount.path) + 1 :], None)
    return Staged(path, copy, _mark(copy))


def _mark(path: str) -> tuple[int, ...] | None:
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_mode, status.st_size, status.st_ino, status.st_ctime_ns
