"""Which repository a file belongs to, and what that repository's index remembers of it."""

import os
import re
import stat
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.git import git, git_directories
from harness.paths import nearest, within
from harness.sandbox.files import read_regular, status_of
from harness.workspace import Workspace

_MOST_NAMES = 100
_INDEX_ENTRY = rb"(?s)(\d+) (\w+) \d\t([^\0]*)\0.*?mtime: (\d+):(\d+).*?size: (\d+)[^\n]*\n"


class Tracked(NamedTuple):
    mode: int
    blob: str
    mtime_ns: int
    size: int


class Repository(NamedTuple):
    top: str
    own: str
    common: str


Entries = dict[str, dict[str, Tracked]]  # for each path that was asked for, the files at or under it


class Indexes:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = str(workspace.root)
        self._known: dict[Repository, tuple[object, Entries]] = {}

    def by_repository(self, paths: Iterable[str]) -> dict[Repository | None, list[str]]:
        @cache
        def repository_at(top: str) -> Repository | None:
            if not within(top, self._root):
                return None
            found = os.path.lexists(f"{top}/.git") and git_directories(Path(top))
            return Repository(top, *map(str, found)) if found else repository_at(top.rpartition("/")[0])

        groups: dict[Repository | None, list[str]] = {}
        for path in sorted(paths):
            groups.setdefault(repository_at(path.rpartition("/")[0]), []).append(path)
        return groups

    def tracked(self, repository: Repository, paths: list[str]) -> Entries:
        index = status_of(f"{repository.own}/index", self._root)
        if not (paths and index and stat.S_ISREG(index.st_mode)):
            return {}
        key = index.st_ino, index.st_ctime_ns, paths
        if repository not in self._known or self._known[repository][0] != key:
            self._known[repository] = key, self._read(repository, paths)
        return self._known[repository][1]

    def content(self, repository: Repository, entry: Tracked) -> bytes:
        return git(self._workspace.real_root, "-C", repository.top, "cat-file", "blob", entry.blob).stdout

    def _read(self, repository: Repository, paths: list[str]) -> Entries:
        named = paths if len(paths) < _MOST_NAMES else []  # git compares each entry with each name that it is given
        asked = ("-C", repository.top, "--literal-pathspecs", "ls-files", "-z", "--stage", "--debug", "--", *named)
        listed = git(self._workspace.real_root, *asked).stdout
        wanted, found = set(paths), Entries()
        for mode, blob, name, seconds, nanoseconds, size in re.findall(_INDEX_ENTRY, listed):
            path = f"{repository.top}/{os.fsdecode(name)}"
            if (top := nearest(path, wanted)) and "/../" not in path:
                mtime_ns = int(seconds) * 10**9 + int(nanoseconds)
                found.setdefault(top, {})[path] = Tracked(int(mode, 8), blob.decode(), mtime_ns, int(size))
        return found


def is_changed(path: str, entry: Tracked) -> bool:
    if not (stat.S_ISREG(entry.mode) and os.path.isfile(path) and os.path.realpath(path) == path):
        return False
    real = os.stat(path)
    if real.st_size != entry.size or real.st_mtime_ns == entry.mtime_ns:
        return real.st_size != entry.size
    # In a copied repository every file has a new time, and git itself will find them unchanged.
    from hashlib import sha1

    return sha1(b"blob %d\0" % real.st_size + os.fsencode(read_regular(path))).hexdigest() != entry.blob
