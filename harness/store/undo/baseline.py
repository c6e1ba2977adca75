"""The last known state of every path, content included. It outlives the session, so only differences are read."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from harness.locks import locked
from harness.store.ignored import is_gits
from harness.store.originals import Originals
from harness.store.undo import limits
from harness.store.undo.contents import MIRRORED, NOT_KEPT, object_name
from harness.store.undo.history import History, State, Step
from harness.store.undo.sight import Sight
from harness.store.undo.spelling import ignores_case
from harness.tree import UNSETTLED, stamp
from harness.workspace import Workspace

# Past either, git's objects are mirrored and stand for the files that its index finds unchanged.
BULK_FILES = 2000
BULK_BYTES = 64 * limits.MIB
COPIED_OBJECT_BYTES = 256 * limits.MIB
_FILE_COST = 32 * 1024  # copying a small file takes as long as this many bytes
_BATCH = 2000
_SAVE = "REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?)"
_DROP = "DELETE FROM files WHERE path = ?"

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


_NO_ROW = _Row()
_Reader = Callable[[str, os.stat_result | None, _Row], _Row | None]  # from a path, its status and its old row


@dataclass
class _Update:
    """Which paths differ, and how their content is to be kept."""

    sight: Sight
    owner: Owner = nobody
    started: int = field(default_factory=time.time_ns)
    files: set[str] = field(default_factory=set)  # and the new paths that have not been looked at
    others: list[str] = field(default_factory=list)
    not_kept: set[str] = field(default_factory=set)  # the digests of large files, which may have moved
    left_out: set[str] = field(default_factory=set)
    touches_mirrored: bool = False
    replaced: int = 0  # the bytes held for the files that differ

    def is_bulk(self) -> bool:
        return len(self.files) > BULK_FILES or sum(self.sight.sizes(self.files).values()) > BULK_BYTES


class Baseline:
    """Paths are relative to the root, or absolute for a git directory outside it.

    In a dry run, `originals` stand for the paths that have not been looked at yet.
    """

    def __init__(self, workspace: Workspace, history: History, originals: Originals | None) -> None:
        self._workspace, self._originals = workspace, originals
        self._history, self._database, self._contents = history, history.database, history.contents
        self._looked_at: set[str] = set()
        self.ignores_case = ignores_case(workspace.root)
        self.stopping = False

    def states(self, paths: Iterable[str]) -> dict[str, State]:
        return {path: row.state for batch in self._batches(paths) for path, row in self._rows(batch).items()}

    def not_kept(self) -> list[str]:
        rows = self._database.query("SELECT path FROM files WHERE digest >= ?", NOT_KEPT)
        return [os.fsdecode(path) for (path,) in rows]

    def update(self, paths: Collection[str], owner: Owner, *, complete: bool = False, by_agent: bool = False) -> None:
        """Takes in the present state of `paths`. If they are `complete`, whatever else is known has gone."""
        update = _Update(self._sight(), owner)
        if self._originals:
            self._start_from(self._originals, paths)
        for batch in self._batches(self._in_doubt(paths, update) if complete else paths):
            for path, row in self._rows(batch).items():
                self._compare(path, row, update)
        if not (update.files or update.others):
            return
        with locked(self._history.directory, shared=True):  # objects are mirrored before any row names them
            if update.touches_mirrored or update.is_bulk():
                self._mirror_objects(update)
                self._borrow_from_index(update)
            sizes = update.sight.sizes(update.files)
            room = self._room(sum(sizes.values()), update.replaced)
            update.left_out = limits.too_large(self._workspace, sizes, room, spare_ignored=not by_agent)
            self._save([*update.files, *update.others], partial(self._read, update), update)
        self._history.collect_if_due()

    def keep(self, paths: Iterable[str]) -> None:
        """Copies those of `paths` that were too large to keep."""

        def read(path: str, status: os.stat_result | None, old: _Row) -> _Row:
            new = self._read(update, path, status, old)
            if new.identity == old.identity:
                self._history.rename_content(os.fsencode(path), old.digest, new.digest)
            return new

        update = _Update(self._sight())
        self._save([path for path, state in self.states(paths).items() if not state.kept], read, update)

    def _sight(self) -> Sight:
        return Sight(self._workspace.root, ignores_case=self.ignores_case)

    def _room(self, wanted: int, replaced: int) -> int:
        # Everyday changes are kept however full the store is.
        if wanted <= BULK_BYTES:
            return BULK_BYTES
        held = int(self._database.query("SELECT total(bytes) FROM files")[0][0]) - replaced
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
        return dict.fromkeys(paths, _NO_ROW) | {os.fsdecode(row[0]): _Row._make(row[1:]) for row in rows}

    def _start_from(self, originals: Originals, paths: Collection[str]) -> None:
        with self._database.transaction():
            new = {
                path: original for path in paths if path not in self._looked_at and (original := originals.get(path))
            }
            for path, (mode, fd, size, offset) in new.items():
                digest = "" if stat.S_ISDIR(mode) else self._contents.add_file(fd, size, offset)
                self._database.query(_SAVE, os.fsencode(path), *_Row(mode, digest, bytes=size))
            self._looked_at.update(new)

    def _in_doubt(self, present: Collection[str], update: _Update) -> list[str]:
        """The known paths that one lstat does not show to be unchanged. The unknown go to the update's files."""
        sql = "SELECT path, stamp, digest GLOB ? FROM files WHERE path > ? ORDER BY path LIMIT ?"
        update.files, doubtful, last = set(present), [], b""
        while rows := self._database.query(sql, f"{MIRRORED}*", last, _BATCH):
            self._go_on()
            for last, mark, is_object in rows:
                path = os.fsdecode(last)
                try:
                    update.files.remove(path)
                    if is_object or (mark and mark == stamp(os.lstat(update.sight.absolute(path)), update.started)):
                        continue
                except (KeyError, OSError):
                    pass
                doubtful.append(path)
        return doubtful

    def _compare(self, path: str, row: _Row, update: _Update) -> None:
        try:
            status = update.sight.status(path)
        except OSError:  # out of sight, which is not the same as gone
            return
        if status is None or stat.S_ISDIR(status.st_mode):
            if row.mode == (status.st_mode if status else 0):
                return
        elif row.stamp != UNSETTLED and row.stamp == stamp(status, update.started):
            return
        if status and stat.S_ISREG(status.st_mode):
            update.files.add(path)
        else:
            update.others.append(path)
        update.replaced += row.bytes
        update.touches_mirrored |= row.digest.startswith(MIRRORED)
        if row.digest.startswith(NOT_KEPT):
            update.not_kept.add(row.digest)

    def _mirror_objects(self, update: _Update) -> None:
        objects = {path: name for path in update.files if "objects/" in path and (name := object_name(path))}
        sizes = update.sight.sizes(filter(is_gits, objects))
        # A copy also survives a write in place, which a link does not.
        copy = sum(max(size, _FILE_COST) for size in sizes.values()) <= COPIED_OBJECT_BYTES
        digests = {}
        for path in sizes:
            self._go_on()
            if self._contents.mirror_object(update.sight.absolute(path), objects[path], copy=copy):
                digests[path] = MIRRORED + objects[path]
        self._save_without_copy(digests, lambda path, status: True, update)

    def _borrow_from_index(self, update: _Update) -> None:
        def is_as_stored(path: str, status: os.stat_result) -> bool:
            # The sizes differ if git converts line ends. And its answer is only about the time before it was asked.
            return status.st_size == sizes.get(path) and status.st_ctime_ns < update.started

        if len(update.files) >= BULK_FILES // 10 and not self._workspace.origin:
            from harness.store.undo.index import unchanged_in_index

            for digests in unchanged_in_index(self._workspace.root, update.files):
                sizes = dict(zip(digests, self._contents.sizes_in_git(digests.values()), strict=False))
                self._save_without_copy(digests, is_as_stored, update)

    def _save_without_copy(
        self, digests: dict[str, str], is_right: Callable[[str, os.stat_result], bool], update: _Update
    ) -> None:
        """Takes from the update's files those that the mirror holds."""

        def read(path: str, status: os.stat_result | None, old: _Row) -> _Row | None:
            if not (status and stat.S_ISREG(status.st_mode) and is_right(path, status)):
                return None
            update.files.remove(path)
            return _Row(status.st_mode, digests[path], stamp(status, update.started), _identity(status))

        self._save(digests, read, update)

    def _save(self, paths: Iterable[str], read: _Reader, update: _Update) -> None:
        for batch in self._batches(paths):
            with self._database.transaction():
                rows = {}
                for path, old in self._rows(batch).items():
                    try:
                        status = update.sight.status(path)
                    except OSError:
                        continue
                    if new := read(path, status, old):
                        rows[os.fsencode(path)] = new
                        self._note_change(path, old, new, update.owner)
                self._database.many(_SAVE, [(key, *row) for key, row in rows.items() if row.mode])
                self._database.many(_DROP, [(key,) for key, row in rows.items() if not row.mode])

    def _note_change(self, path: str, old: _Row, new: _Row, owner: Owner) -> None:
        if old[:2] != new[:2] and (task := owner(path)):
            self._history.add_change(task, os.fsencode(path), Step(old.state, new.state), max(old.bytes, new.bytes))
        if old.digest not in ("", new.digest):
            self._history.add_garbage(BULK_BYTES if old.digest.endswith(".pack") else old.bytes + 100)

    def _read(self, update: _Update, path: str, status: os.stat_result | None, old: _Row) -> _Row:
        if status is None or stat.S_ISDIR(status.st_mode):
            return _Row(status.st_mode if status else 0)
        identity = _identity(status)
        marks, unkept = (stamp(status, time.time_ns()), identity), f"{NOT_KEPT}{identity}"
        wanted = path not in update.left_out and unkept not in update.not_kept
        if wanted and (digest := self._contents.add_path(update.sight.absolute(path), status.st_mode)):
            return _Row(status.st_mode, digest, *marks, status.st_size)
        if old.identity == identity:
            return _Row(status.st_mode, old.digest, *marks, old.bytes)
        return _Row(status.st_mode, unkept, *marks)


def _identity(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns))
