"""The last known state of every path, content included. It outlives the session, so only differences are read."""

import os
import stat
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.git import fields, git, git_directories
from harness.store import limits
from harness.store.contents import LINKED, NOT_KEPT, object_name
from harness.store.history import ABSENT, History, State, Step
from harness.store.ignored import is_gits
from harness.tree import UNSETTLED, stamp

# Past either, git's objects are linked and its index is believed. Below, copying is as quick and safer.
BULK_FILES = 2000
BULK_BYTES = 64 * limits.MIB
_BATCH = 500

Owner = Callable[[str], int | None]  # the task to blame for a change to a path


class _Row(NamedTuple):
    mode: int = 0
    digest: str = ""
    stamp: int = UNSETTLED
    identity: int = 0  # survives a rename or a chmod
    bytes: int = 0  # of our own copy

    @property
    def state(self) -> State:
        return State(self.mode, self.digest)


@dataclass
class _Round:
    """One update: which paths differ, and how their content is to be kept."""

    started: int = field(default_factory=time.time_ns)
    sizes: dict[str, int] = field(default_factory=dict)  # -1 for what is not a regular file
    not_kept: set[str] = field(default_factory=set)  # the digests of large files, which may have moved
    digests: dict[str, str] = field(default_factory=dict)  # what git's objects hold
    left_out: set[str] = field(default_factory=set)
    directories: dict[str, bool] = field(default_factory=dict)


class Baseline:
    """Paths are relative to the root, or absolute for a git directory outside it."""

    def __init__(self, root: Path, history: History) -> None:
        self._root, self._base = root, os.path.join(root, "")
        self._history, self._database, self._contents = history, history.database, history.contents
        self._room: int | None = None

    def state(self, path: str) -> State:
        return self._row(path).state

    def below(self, directory: str) -> dict[str, State]:
        sql = "SELECT path, mode, digest FROM files WHERE path > ? AND path < ?"
        rows = self._database.query(sql, os.fsencode(directory + "/"), os.fsencode(directory + "0"))
        return {os.fsdecode(path): State(mode, digest) for path, mode, digest in rows}

    def not_kept(self) -> list[str]:
        rows = self._database.query("SELECT path FROM files WHERE digest >= ?", NOT_KEPT)
        return [os.fsdecode(path) for (path,) in rows]

    def update(self, paths: set[str], owner: Owner, *, complete: bool = False, by_agent: bool = False) -> None:
        """Takes in the present state of `paths`. If they are `complete`, whatever else is known has gone."""
        round = _Round()
        for path, row in self._all_rows(paths) if complete else ((path, self._row(path)) for path in paths):
            self._compare(path, row, round)
        if not round.sizes:
            return
        files = {path: size for path, size in round.sizes.items() if size >= 0}
        if len(files) > BULK_FILES or sum(files.values()) > BULK_BYTES:
            self._borrow_from_git(files, round)
        if self._room is None or self._room < sum(files.values()):
            self._room = limits.TOTAL_BYTES - int(self._database.query("SELECT total(bytes) FROM files")[0][0])
        round.left_out = limits.too_large(self._root, files, self._room, spare_ignored=not by_agent)
        self._save_all(round, owner)
        self._history.collect_if_due()

    def keep(self, paths: Collection[str]) -> None:
        """Copies files whatever their size, so that an undo can be redone and undone again."""
        round = _Round()
        with self._database.transaction():
            for path in paths:
                old = self._row(path)
                self._save(path, round, lambda path: None)
                if (new := self._row(path)).identity == old.identity:
                    self._history.rename_content(os.fsencode(path), old.digest, new.digest)

    def _row(self, path: str) -> _Row:
        sql = "SELECT mode, digest, stamp, identity, bytes FROM files WHERE path = ?"
        rows = self._database.query(sql, os.fsencode(path))
        return _Row(*rows[0]) if rows else _Row()

    def _all_rows(self, present: set[str]) -> Iterator[tuple[str, _Row]]:
        unseen, last = set(present), b""
        while rows := self._database.query("SELECT * FROM files WHERE path > ? ORDER BY path LIMIT 5000", last):
            last = rows[-1][0]
            for row in rows:
                path = os.fsdecode(row[0])
                unseen.discard(path)
                if not (row[2].startswith(LINKED) and path in present):
                    yield path, _Row._make(row[1:])
        nothing = _Row()
        yield from ((path, nothing) for path in unseen)

    def _status(self, path: str, round: _Round) -> os.stat_result | None:
        """None for what is missing, lies behind a link, or is a socket or the like."""
        parent = path.rpartition("/")[0]
        if parent and parent not in round.directories:
            above = self._status(parent, round)
            round.directories[parent] = above is not None and stat.S_ISDIR(above.st_mode)
        if parent and not round.directories[parent]:
            return None
        try:
            status = os.lstat(self._absolute(path))
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else None

    def _absolute(self, path: str) -> str:
        return path if path[0] == "/" else self._base + path

    def _compare(self, path: str, row: _Row, round: _Round) -> None:
        try:
            status = self._status(path, round)
        except OSError:  # out of sight, which is not the same as gone
            return
        if status is None or stat.S_ISDIR(status.st_mode):
            same = row.mode == (status.st_mode if status else 0)
        else:
            same = row.stamp != UNSETTLED and row.stamp == stamp(status, round.started)
        if not same:
            round.sizes[path] = status.st_size if status and stat.S_ISREG(status.st_mode) else -1
            if row.digest.startswith(NOT_KEPT):
                round.not_kept.add(row.digest)

    def _borrow_from_git(self, files: dict[str, int], round: _Round) -> None:
        """Moves from `files` to the round's digests what needs no copy."""
        for path in list(files):
            name = is_gits(path) and object_name(path)
            if name and self._contents.link_object(self._absolute(path), name):
                round.digests[path] = LINKED + name
                del files[path]
        if len(files) < BULK_FILES // 10 or not git_directories(self._root):
            return
        clean = _clean_in_index(self._root, files)
        held = self._contents.sizes_in_git(set(clean.values()))
        for path, digest in clean.items():
            if held.get(digest) == files[path]:  # differs if git converts line ends
                round.digests[path] = digest
                del files[path]

    def _save_all(self, round: _Round, owner: Owner) -> None:
        paths = sorted(round.sizes)
        for start in range(0, len(paths), _BATCH):
            with self._database.transaction():
                replaced = sum(self._save(path, round, owner) for path in paths[start : start + _BATCH])
                self._history.add_garbage(replaced)

    def _save(self, path: str, round: _Round, owner: Owner) -> int:
        """Returns how many stored bytes this may have made useless."""
        old, key = self._row(path), os.fsencode(path)
        try:
            new = self._read(path, old, round)
        except PermissionError:
            return 0
        if new.mode:
            self._database.query("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", key, *new)
        else:
            self._database.query("DELETE FROM files WHERE path = ?", key)
        self._room = self._room and self._room + old.bytes - new.bytes
        if new.state != old.state and (task := owner(path)):
            self._history.add_change(task, key, Step(old.state, new.state), max(old.bytes, new.bytes))
        if old.digest in ("", new.digest):
            return 0
        return BULK_BYTES if old.digest.endswith(".pack") else old.bytes + 100

    def _read(self, path: str, old: _Row, round: _Round) -> _Row:
        now, status = time.time_ns(), self._status(path, round)
        if status is None or stat.S_ISDIR(status.st_mode):
            return _Row(status.st_mode) if status else _Row(*ABSENT)
        identity = hash((status.st_ino, status.st_size, status.st_mtime_ns))
        marks, unkept = (stamp(status, now), identity), f"{NOT_KEPT}{identity}"
        digest = round.digests.get(path, "")
        # The index speaks only for a file that has not changed since before git was asked.
        if digest.startswith(LINKED) or (digest and status.st_ctime_ns < round.started):
            return _Row(status.st_mode, digest, *marks)
        wanted = path not in round.left_out and unkept not in round.not_kept
        if wanted and (digest := self._copy(self._absolute(path), status)):
            return _Row(status.st_mode, digest, *marks, status.st_size)
        if old.identity == identity:
            return _Row(status.st_mode, old.digest, *marks, old.bytes)
        return _Row(status.st_mode, unkept, *marks)

    def _copy(self, file: str, status: os.stat_result) -> str:
        try:
            if stat.S_ISLNK(status.st_mode):
                return self._contents.add(os.fsencode(os.readlink(file)))
            fd = os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return ""
        try:
            opened = os.fstat(fd)
            return self._contents.add_file(fd, opened.st_size) if stat.S_ISREG(opened.st_mode) else ""
        finally:
            os.close(fd)


def _clean_in_index(root: Path, among: Collection[str]) -> dict[str, str]:
    """The digests of the regular files that git finds unchanged, and stores without a filter."""
    plain = ":(attr:!filter !ident !working-tree-encoding)"
    exact = ("-c", "core.trustctime=true", "-c", "core.checkStat=default", "-c", "core.ignoreStat=false")
    modified = git(root, *exact, "diff-files", "-z", "--name-only")
    dirty, clean = set(fields(modified.stdout)), {}
    for entry in () if modified.returncode else fields(git(root, "ls-files", "-z", "-v", "--stage", plain).stdout):
        # "H 100644 <digest> 0\t<path>"; another letter means that git was told not to look.
        if entry.startswith("H 100") and entry[49:52] == " 0\t" and entry[52:] in among and entry[52:] not in dirty:
            clean[entry[52:]] = entry[9:49]
    return clean
