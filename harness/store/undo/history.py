"""One workspace's tasks, and each path's state before and after each task's calls."""

import os
import shutil
import stat
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from harness.dirs import private, state_dir
from harness.locks import locked
from harness.store.database import Database
from harness.store.undo.contents import NOT_KEPT, Contents
from harness.store.undo.limits import MIB, TOTAL_BYTES
from harness.text import encodable

KEPT_TASKS = 50
KEPT_SECONDS = 30 * 24 * 3600
_GARBAGE_BYTES = 64 * MIB
_SCHEMA = (
    """
    CREATE TABLE files (
        path BLOB PRIMARY KEY, mode INTEGER, digest TEXT, stamp INTEGER, identity INTEGER, bytes INTEGER) WITHOUT ROWID;
    CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB);
    CREATE TABLE tasks (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, prompt TEXT, time REAL, undone REAL,
        reverses INTEGER REFERENCES tasks ON DELETE CASCADE, running_since INTEGER, running_until INTEGER,
        running_only TEXT);
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT, task INTEGER REFERENCES tasks ON DELETE CASCADE, path BLOB,
        old_mode INTEGER, old_digest TEXT, new_mode INTEGER, new_digest TEXT, bytes INTEGER);
    CREATE INDEX changes_by_task ON changes (task, path);
    CREATE TABLE garbage (bytes INTEGER);
    INSERT INTO garbage VALUES (0)
    """,
)


class State(NamedTuple):
    mode: int  # as from stat; 0 where nothing is
    digest: str  # of a file's bytes or a link's target

    @property
    def kept(self) -> bool:
        return not self.digest.startswith(NOT_KEPT)

    @property
    def is_directory(self) -> bool:
        return stat.S_ISDIR(self.mode)


ABSENT = State(0, "")


class Step(NamedTuple):
    """A run of changes to one path with nobody else's in between."""

    before: State
    after: State


Changes = dict[str, list[Step]]


class Task(NamedTuple):
    id: int
    session: str
    prompt: str


def history_directory(workspace_key: str) -> Path:
    return state_dir() / "checkpoints" / workspace_key


class History:
    def __init__(self, directory: Path, root: Path, *, throwaway: bool = False) -> None:
        self.directory, self.root = directory, root
        self.database = Database(directory / "checkpoints.db", _SCHEMA, throwaway=throwaway)
        self.contents = Contents(self.database, root)

    def add_task(self, session: str, prompt: str, reverses: int | None = None) -> int:
        sql = "INSERT INTO tasks (session, prompt, time, reverses) VALUES (?, ?, ?, ?)"
        return self.database.insert(sql, session, encodable(prompt[:1000]), time.time(), reverses)

    def is_open(self, task: int) -> bool:
        return bool(self.database.query("SELECT 1 FROM tasks WHERE id = ? AND undone IS NULL", task))

    def tasks(self, *, undone: bool) -> list[Task]:
        """The last to change something, or the last to be undone, first."""
        rows = self.database.query(
            "SELECT id, session, prompt, (SELECT max(id) FROM changes WHERE task = tasks.id) AS last FROM tasks"
            " WHERE reverses IS NULL AND last AND (undone IS NOT NULL) = ? ORDER BY undone DESC, last DESC",
            undone,
        )
        return [Task(*row[:3]) for row in rows]

    def set_undone(self, task: int, undone: bool) -> None:
        with self.database.transaction():
            self.database.query("UPDATE tasks SET undone = ? WHERE id = ?", time.time() if undone else None, task)
            if not undone:
                self.database.query("DELETE FROM tasks WHERE reverses = ?", task)

    def changes(self, task: int, *, of_undo: bool = False) -> Changes:
        rows = self.database.query(
            "SELECT path, old_mode, old_digest, new_mode, new_digest FROM changes"
            f" WHERE task IN (SELECT id FROM tasks WHERE {'reverses' if of_undo else 'id'} = ?) ORDER BY id",
            task,
        )
        changes: Changes = {}
        for path, *states in rows:
            if states[:2] != states[2:]:
                changes.setdefault(os.fsdecode(path), []).append(Step(State(*states[:2]), State(*states[2:])))
        return changes

    def add_change(self, task: int, path: bytes, step: Step, size: int) -> None:
        """Joins `step` to the task's last one for that path, if it goes on from there or is the same again."""
        before = step.before
        last = "SELECT * FROM changes WHERE task = ? AND path = ? ORDER BY id DESC LIMIT 1"
        for id, _, _, *states, _ in self.database.query(last, task, path):
            if State(*states[2:]) == before or states == [*step.before, *step.after]:
                before = State(*states[:2])
                self.database.query("DELETE FROM changes WHERE id = ?", id)
        sql = "INSERT INTO changes SELECT NULL, id, ?, ?, ?, ?, ?, ? FROM tasks WHERE id = ?"
        self.database.query(sql, path, *before, *step.after, size, task)

    def rename_content(self, path: bytes, old: str, new: str) -> None:
        for column in ("old_digest", "new_digest"):
            sql = f"UPDATE changes SET {column} = ? WHERE task IN (SELECT id FROM tasks) AND path = ? AND {column} = ?"
            self.database.query(sql, new, path, old)

    def last_change(self) -> int:
        return int(self.database.query("SELECT coalesce(max(id), 0) FROM changes")[0][0])

    def files_changed_since(self, change: int, task: int) -> list[str]:
        rows = self.database.query(
            "SELECT path FROM changes WHERE id > ? AND +task = ? AND (old_digest != '' OR new_digest != '')",
            change,
            task,
        )
        return sorted({os.fsdecode(path) for (path,) in rows})

    def prune(self) -> None:
        """Drops the oldest tasks once there are too many, and the versions that nothing names."""
        with self.database.transaction():
            rows = self.database.query(
                "SELECT id, time, (SELECT sum(bytes + 100) FROM changes WHERE task = tasks.id) FROM tasks"
                " WHERE reverses IS NULL ORDER BY id DESC"
            )
            count = total = freed = 0
            for id, started, size in rows:
                count, total = count + bool(size), total + (size or 0)
                surplus = size and count > 1 and (count > KEPT_TASKS or total > TOTAL_BYTES)
                if surplus or time.time() - started > (KEPT_SECONDS if size else KEPT_SECONDS / 30):
                    self.database.query("DELETE FROM tasks WHERE id = ?", id)
                    freed += size or 0
            self.add_garbage(freed)
        self.collect_if_due()
        _sweep_other_workspaces(self.directory)

    def add_garbage(self, size: int) -> None:
        if size:
            self.database.query("UPDATE garbage SET bytes = bytes + ?", size)

    def collect_if_due(self) -> None:
        if self.database.query("SELECT 1 FROM garbage WHERE bytes > ?", _GARBAGE_BYTES):
            with suppress(BlockingIOError):
                self.collect(routine=True)

    def collect(self, *, routine: bool) -> None:
        """A `routine` collection gives way to a run that is busy here, and also drops git's objects."""
        with locked(self.directory, wait=not routine), self.database.transaction():
            rows = self.database.query(
                "SELECT digest FROM files UNION ALL SELECT old_digest FROM changes"
                " UNION ALL SELECT new_digest FROM changes"
            )
            used = {digest for (digest,) in rows}
            self.contents.drop_copies(used)
            if routine:
                self.contents.drop_objects(used)
                self.database.query("UPDATE garbage SET bytes = 0")
        shutil.rmtree(self.directory / "conflicts", ignore_errors=True)
        self.database.shrink()

    def close(self) -> None:
        self.database.close()


def forget_sessions(workspace_key: str, root: Path, sessions: Iterable[str]) -> None:
    with closing(History(history_directory(workspace_key), root)) as history:
        if history.database.path.exists():
            history.database.query("PRAGMA secure_delete = ON")
            with history.database.transaction():
                history.database.many("DELETE FROM tasks WHERE session = ?", [(id,) for id in sessions])
            history.collect(routine=False)


def _sweep_other_workspaces(in_use: Path) -> None:
    """Removes the checkpoints of workspaces that have not been worked in for as long as tasks are kept."""
    private(in_use).touch()
    for directory in history_directory("").glob("*"):
        with suppress(OSError):
            if time.time() - directory.stat().st_mtime > KEPT_SECONDS:
                shutil.rmtree(directory)
