"""What a command sees: the plan that bubblewrap and Seatbelt each carry out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from harness.paths import nearest, parents

PINS = "/.harness-pins/tree"  # where pins are added to a running command, under a directory that it cannot enter
Pins = dict[str, list[str]]


class Kind(Enum):
    READ = "read-only"
    WRITE = "writable"
    MASK = "hidden"  # a harmless stand-in takes the place of the real thing
    COPY = "edited copy"  # read-only, and made for the sandbox from the real thing
    BORROWED = "borrowed"  # a directory of the real tree in a dry run: writes are kept apart, or else refused
    SCRATCH = "scratch"  # starts empty, and is forgotten after the command
    LINK = "link"


class Mount(NamedTuple):
    kind: Kind
    path: str
    source: str

    @property
    def is_the_hosts(self) -> bool:
        """Whether it shows the host's own files of that name."""
        return self.source == self.path and self.kind in (Kind.READ, Kind.WRITE)


@dataclass(frozen=True)
class Plan:
    mounts: dict[str, Mount]  # by path; a deeper mount lies over a shallower one
    cwd: str
    ports: set[int] = field(default_factory=set)  # those of the host's loopback that the command may reach
    links: list[Mount] = field(default_factory=list)  # each is laid over a mounted file, where the kernel can

    def ordered(self) -> list[Mount]:
        return sorted(self.mounts.values(), key=lambda mount: mount.path.split("/"))

    def mount_of(self, path: str) -> Mount | None:
        found = nearest(path, self.mounts)
        return self.mounts[found] if found else None

    def around(self, path: str) -> Mount | None:
        """The mount that a mount at `path` lies on."""
        return self.mount_of(path.rpartition("/")[0])

    def shows(self, path: str) -> bool:
        """Whether a command that opens `path` gets the host's file of that name."""
        mount = self.mount_of(path)
        return mount is not None and mount.is_the_hosts

    def pins(self, paths: Iterable[str] | None = None) -> Pins:
        """For each writable mount, the directories in it whose renaming would carry a deeper mount's path away."""
        pins: dict[str, set[str]] = {}
        for path in self.mounts if paths is None else paths:
            outer = self.around(path)
            if outer and outer.kind == Kind.WRITE:
                pins.setdefault(outer.path, set()).update(up for up in parents(path) if len(up) > len(outer.path))
        return {path: sorted(inner, reverse=True) for path, inner in pins.items() if inner}


def same(kind: Kind, path: str) -> Mount:
    return Mount(kind, path, path)


def by_path(mounts: Iterable[Mount]) -> dict[str, Mount]:
    return {mount.path: mount for mount in mounts}
