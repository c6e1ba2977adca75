"""The commands that still have processes, and what each was started with."""

import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from harness.effects import Access
from harness.sandbox.mounts import nearest
from harness.sandbox.restrictions import Restrictions, is_named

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
        self._inodes = _inodes(self.restrictions)

    def is_bound_by(self, other: "Job") -> bool:
        """Whether its mounts still do all that a newer job's would. Saving a file anew takes its mount away."""
        hidden = self.restrictions.hidden
        for path in other._inodes:
            needs_mask = path in other.restrictions.hidden and not is_named(path, self.granted)
            cover = nearest(path, hidden if needs_mask else self._inodes)
            if cover is None or self._inodes.get(cover) != _inode(cover):
                return False
        return True

    def may_have_made(self, path: str) -> bool:
        return not nearest(os.path.dirname(path), self._inodes)

    def is_granted(self, host: str, port: int) -> bool:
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


def _inodes(restrictions: Restrictions) -> dict[str, int]:
    return {path: inode for path in restrictions.hidden | restrictions.locked if (inode := _inode(path))}


def _inode(path: str) -> int:
    with suppress(OSError):
        return os.lstat(path).st_ino
    return 0
