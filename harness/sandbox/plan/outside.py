"""Paths outside the workspace that a rule, a grant or an approval opens, less what the rules deny in them."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from harness.effects import Decision
from harness.sandbox.files import is_socket, read_regular
from harness.sandbox.mounts import Kind

if TYPE_CHECKING:
    from harness.policy.decide import Policy

APPROVAL_LIMIT = 20_000  # entries that are checked for the sake of one command


class TooLarge(Exception):
    pass


class _Listing(NamedTuple):
    stamp: int
    size: int
    directories: list[str]
    restricted: list[tuple[Kind, str]]


class Outside:
    def __init__(self, policy: "Policy") -> None:
        self.policy = policy
        self._listings: dict[tuple[str, bool], _Listing] = {}

    @cached_property
    def denied(self) -> list[str]:
        return self.policy.outside_paths("Read", Decision.DENY)

    def restricted_in(self, top: str, *, writable: bool, limit: int | None = None) -> list[tuple[Kind, str]]:
        """What must be hidden (MASK) or locked (READ) under `top`. Only changed directories are read again."""
        found, waiting, size = [], [top], 0
        while waiting:
            listing = self._list(waiting.pop(), writable)
            found += listing.restricted
            waiting += listing.directories
            if limit and (size := size + listing.size) > limit:
                raise TooLarge
        return found

    def top_level_only(self, top: str, *, writable: bool) -> list[tuple[Kind, str]]:
        listing = self._list(top, writable)
        return listing.restricted + [(Kind.MASK, path) for path in listing.directories]

    def at_top_level(self, top: str) -> list[tuple[Kind, str]]:
        return self._list(top, False).restricted

    def _list(self, directory: str, writable: bool) -> _Listing:
        try:
            stamp = os.stat(directory).st_ctime_ns
            if (known := self._listings.get((directory, writable))) and known.stamp == stamp:
                return known
            with os.scandir(directory) as scan:
                entries = [entry for entry in scan if not entry.is_symlink()]
        except PermissionError:
            return _Listing(0, 0, [], [(Kind.MASK, directory)])
        except OSError:
            return _Listing(0, 0, [], [])
        restricted = dict(self._judge(entries, writable))
        directories = [each.path for each in entries if each.is_dir() and restricted.get(each.path) != Kind.MASK]
        listing = _Listing(stamp, len(entries), directories, [(kind, path) for path, kind in restricted.items()])
        self._listings[directory, writable] = listing
        return listing

    def _judge(self, entries: list[os.DirEntry[str]], writable: bool) -> Iterator[tuple[str, Kind]]:
        policy = self.policy
        for entry in entries:
            path, is_dir = entry.path, entry.is_dir()
            if not (is_dir or entry.is_file()) or policy.read_denied(path, is_dir):
                yield path, Kind.MASK
            elif writable and (policy.edit_denied(path, is_dir) or policy.edit_guarded(path, is_dir)):
                yield path, Kind.READ


def host_sockets(root: str, likely: Iterable[str]) -> list[str]:
    """Where the host's programs listen. A read-only mount does not stop a connection."""
    rows = (line.split(None, 7) for line in read_regular("/proc/net/unix", 1 << 24).splitlines()[1:])
    bound = {os.path.normpath(os.path.join(root, row[7])) for row in rows if len(row) == 8 and row[7][0] != "@"}
    return [path for path in bound.union(likely) if is_socket(path)]
