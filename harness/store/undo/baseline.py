"""The last known state of every path, content included. It outlives the session, so only differences are read."""

import os
import re
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.git import fields, git, git_directories
from harness.store.ignored import is_gits
from harness.store.locks import locked
from harness.store.undo import limits
from harness.store.undo.contents import MIRRORED, NOT_KEPT, object_name
from harness.store.undo.history import History, State, Step
from harness.store.undo.spelling import ignores_case
from harness.tree import UNSETTLED, stamp
from harness.workspace import Workspace

# Past either, git's objects are mirrored and stand for the files that its index finds unchanged.
BULK_FILES = 2000
BULK_BYTES = 64 * limits.MIB
COPIED_OBJECT_BYTES = 256 * limits.MIB
_FILE_COST = 32 * 1024  # copying a small file takes as long as this many bytes
_BATCH = 500

Owner = Callable[[str], int | None]  # the task to blame for a change to a path


def nobody(path: str) -> None:
    return None


class Stopped(Exception):
    """The update was called off. What it has saved need not be done again."""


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
    files: dict[str, int] = field(default_factory=dict)  # with their sizes
    others: list[str] = field(default_factory=list)
    not_kept: set[str] = field(default_factory=set)  # the digests of large files, which may have moved
    digests: dict[str, str] = field(default_factory=dict)  # what git's objects hold
    left_out: set[str] = field(default_factory=set)
    touches_mirrored: bool = False
    replaced: int = 0  # the bytes held for the files that differ
    directories: dict[str, bool] = field(default_factory=dict)
    listings: dict[str, set[str]] = field(default_factory=dict)


class Baseline:
    """Paths are relative to the root, or absolute for a git directory outside it."""

    def __init__(self, workspace: Workspace, history: History) -> None:
        self._workspace, self._base = workspace, os.path.join(workspace.root, "")
        self._history, self._database, self._contents = history, history.database, history.contents
        self.ignores_case = ignores_case(workspace.root)
        self.stopping = False

    def state(self, path: str) -> State:
        return self._rows([path])[path].state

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
        for batch in self._all_rows(paths) if complete else map(self._rows, self._batches(paths)):
            for path, row in batch.items():
                self._compare(path, row, round)
        if not (round.files or round.others):
            return
        with locked(self._history.directory, shared=True):  # objects are mirrored before any row names them
            if round.touches_mirrored or len(round.files) > BULK_FILES or sum(round.files.values()) > BULK_BYTES:
                self._borrow_from_git(round)
            room = self._room(round)
            round.left_out = limits.too_large(self._workspace, round.files, room, spare_ignored=not by_agent)
            for names in self._batches([*round.files, *round.digests, *round.others]):
                with self._database.transaction():
                    self._save(names, round, owner)
        self._history.collect_if_due()

    def keep(self, paths: Iterable[str]) -> None:
        """Copies those of `paths` that were too large to keep."""
        for names in self._batches(path for path in paths if not self.state(path).kept):
            with self._database.transaction():
                rows = self._rows(names)
                self._save(names, _Round(), nobody)
                for path, new in self._rows(names).items():
                    if new.identity == rows[path].identity:
                        self._history.rename_content(os.fsencode(path), rows[path].digest, new.digest)

    def _room(self, round: _Round) -> int:
        # Everyday changes are kept however full the store is.
        if sum(round.files.values()) <= BULK_BYTES:
            return BULK_BYTES
        held = int(self._database.query("SELECT total(bytes) FROM files")[0][0]) - round.replaced
        return max(BULK_BYTES, min(limits.TOTAL_BYTES - held, shutil.disk_usage(self._history.directory).free // 2))

    def _batches(self, paths: Iterable[str]) -> Iterator[list[str]]:
        ordered = sorted(paths)
        for start in range(0, len(ordered), _BATCH):
            self._go_on()
            yield ordered[start : start + _BATCH]

    def _go_on(self) -> None:
        if self.stopping:
            raise Stopped

    def _rows(self, paths: list[str]) -> dict[str, _Row]:
        sql = f"SELECT * FROM files WHERE path IN ({','.join('?' * len(paths))})"
        rows = self._database.query(sql, *map(os.fsencode, paths))
        return dict.fromkeys(paths, _Row()) | {os.fsdecode(row[0]): _Row._make(row[1:]) for row in rows}

    def _all_rows(self, present: set[str]) -> Iterator[dict[str, _Row]]:
        unseen, last = set(present), b""
        while found := self._database.query("SELECT * FROM files WHERE path > ? ORDER BY path LIMIT ?", last, _BATCH):
            self._go_on()
            last, rows = found[-1][0], {os.fsdecode(row[0]): _Row._make(row[1:]) for row in found}
            unseen.difference_update(rows)
            yield {path: row for path, row in rows.items() if not (row.digest.startswith(MIRRORED) and path in present)}
        yield from (dict.fromkeys(names, _Row()) for names in self._batches(unseen))

    def _status(self, path: str, round: _Round) -> os.stat_result | None:
        """None for what is missing, lies behind a link, or is a socket or the like."""
        parent, _, name = path.rpartition("/")
        if parent and parent not in round.directories:
            above = self._status(parent, round)
            round.directories[parent] = above is not None and stat.S_ISDIR(above.st_mode)
        if parent and not round.directories[parent]:
            return None
        try:
            status = os.lstat(self._absolute(path))
            if self.ignores_case and path[0] != "/" and name not in self._listing(parent, round):
                return None
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status if stat.S_IFMT(status.st_mode) in (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK) else None

    def _listing(self, directory: str, round: _Round) -> set[str]:
        if directory not in round.listings:
            round.listings[directory] = set(os.listdir(self._base + directory))
        return round.listings[directory]

    def _absolute(self, path: str) -> str:
        return path if path[0] == "/" else self._base + path

    def _compare(self, path: str, row: _Row, round: _Round) -> None:
        try:
            status = self._status(path, round)
        except OSError:  # out of sight, which is not the same as gone
            return
        if status is None or stat.S_ISDIR(status.st_mode):
            if row.mode == (status.st_mode if status else 0):
                return
        elif row.stamp != UNSETTLED and row.stamp == stamp(status, round.started):
            return
        if status and stat.S_ISREG(status.st_mode):
            round.files[path] = status.st_size
        else:
            round.others.append(path)
        round.replaced += row.bytes
        round.touches_mirrored |= row.digest.startswith(MIRRORED)
        if row.digest.startswith(NOT_KEPT):
            round.not_kept.add(row.digest)

    def _borrow_from_git(self, round: _Round) -> None:
        """Moves from the round's files to its digests what needs no copy."""
        objects = {path: name for path in filter(is_gits, round.files) if (name := object_name(path))}
        # A copy also survives a write in place, which a link does not.
        copy = sum(max(round.files[path], _FILE_COST) for path in objects) <= COPIED_OBJECT_BYTES
        for path, name in objects.items():
            self._go_on()
            if self._contents.mirror_object(self._absolute(path), name, copy=copy):
                round.digests[path] = MIRRORED + name
                del round.files[path]
        if len(round.files) < BULK_FILES // 10 or self._workspace.origin or not git_directories(self._workspace.root):
            return
        clean = _clean_in_index(self._workspace.root, round.files)
        for path, size in zip(list(clean), self._contents.sizes_in_git(clean.values()), strict=False):
            if size == round.files[path]:  # differs if git converts line ends
                round.digests[path] = clean.pop(path)
                del round.files[path]

    def _save(self, paths: list[str], round: _Round, owner: Owner) -> None:
        present, gone, garbage = [], [], 0
        for path, old in self._rows(paths).items():
            try:
                new, key = self._read(path, old, round), os.fsencode(path)
            except PermissionError:
                continue
            if new.mode:
                present.append((key, *new))
            else:
                gone.append((key,))
            if new[:2] != old[:2] and (task := owner(path)):
                self._history.add_change(task, key, Step(old.state, new.state), max(old.bytes, new.bytes))
            if old.digest not in ("", new.digest):
                garbage += BULK_BYTES if old.digest.endswith(".pack") else old.bytes + 100
        self._database.many("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)", present)
        self._database.many("DELETE FROM files WHERE path = ?", gone)
        self._history.add_garbage(garbage)

    def _read(self, path: str, old: _Row, round: _Round) -> _Row:
        now, status = time.time_ns(), self._status(path, round)
        if status is None or stat.S_ISDIR(status.st_mode):
            return _Row(status.st_mode if status else 0)
        identity = hash((status.st_ino, status.st_size, status.st_mtime_ns))
        marks, unkept = (stamp(status, now), identity), f"{NOT_KEPT}{identity}"
        digest = round.digests.get(path, "")
        # The index speaks only for a file that has not changed since before git was asked.
        if digest.startswith(MIRRORED) or (digest and status.st_ctime_ns < round.started):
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
    listing = b"" if modified.returncode else git(root, "ls-files", "-z", "-v", "--stage", plain).stdout
    # A letter other than H means that git was told not to look.
    for entry in re.finditer(rb"(?<![^\0])H 100\d+ ([0-9a-f]{40}) 0\t([^\0]+)", listing):
        if (path := os.fsdecode(entry[2])) in among and path not in dirty:
            clean[path] = entry[1].decode()
    return clean
