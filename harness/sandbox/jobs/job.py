"""The commands that still have processes, and what each was started with."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from harness.effects import Access
from harness.paths import nearest
from harness.sandbox.mounts import Kind, Mount, Plan, same
from harness.sandbox.plan.restrictions import Restrictions, is_named

_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")


@dataclass(eq=False)
class Job:
    access: Access
    restrictions: Restrictions
    granted: list[str]  # the denied files that it may read
    mount_points: set[str]
    is_server: bool = False
    is_stopped: bool = False
    label: str = field(default_factory=lambda: os.urandom(8).hex())
    ask: Callable[[str, int], bool] | None = None  # only while its caller waits
    answers: dict[tuple[str, int], bool] = field(default_factory=dict)
    _asking: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._hidden = set(self.restrictions.hidden)
        self._inodes = {path: inode for path in self._hidden | self.restrictions.locked if (inode := _inode(path))}
        self._sealed = set(self._inodes)  # since before it started

    def lacks(self, newer: "Job", plan: Plan) -> list[Mount]:
        """What it needs to be as bound as `newer` is by `plan`. Saving a file anew takes its mount away."""
        mounts = []
        for path, inode in newer._inodes.items():
            needs_mask = path in newer._hidden and not is_named(path, self.granted)
            cover = nearest(path, self._hidden if needs_mask else self._inodes)
            is_held = cover is not None and self._inodes.get(cover) == (inode if cover == path else _inode(cover))
            if not is_held and (mount := plan.mounts.get(path)):
                mounts.append(mount if needs_mask or mount.kind == Kind.COPY else same(Kind.READ, path))
        return mounts

    def gained(self, mounts: list[Mount], newer: "Job") -> None:
        for mount in mounts:
            self._inodes[mount.path] = newer._inodes[mount.path]
            self._sealed.discard(mount.path)
            (self._hidden.add if mount.kind == Kind.MASK else self._hidden.discard)(mount.path)

    def is_in_place(self, path: str) -> bool:
        return os.path.realpath(path) == path and self._inodes[path] == _inode(path)

    def may_have_made(self, path: str) -> bool:
        return not nearest(os.path.dirname(path), self._sealed)

    def was_given(self, host: str, port: int) -> bool:
        """By a grant, or by the user's answer."""
        if self.answers.get((host, port)):
            return True
        if host == "localhost":
            return port in self.local_ports()
        return any(fnmatchcase(name, each.lower()) for each in self.access.net for name in (host, f"{host}:{port}"))

    def local_ports(self) -> list[int]:
        found = (re.fullmatch(r"\[?(.*?)\]?:(\d+)", address) for address in self.access.net)
        return [int(each[2]) for each in found if each and each[1] in _LOOPBACK]

    def asks_for(self, host: str, port: int) -> bool:
        """Asks once, however many connections wait for the answer."""
        with self._asking:
            if (host, port) not in self.answers and (ask := self.ask):
                self.answers[host, port] = ask(host, port)
            return self.answers.get((host, port), False)


def plain_host(host: str) -> str:
    return "localhost" if host in _LOOPBACK else host


def _inode(path: str) -> int:
    with suppress(OSError):
        return os.lstat(path).st_ino
    return 0
