"""Keeps the baseline up to date, and lays each change at the door of the task that made it, or of nobody."""

import json
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.git import git_directories
from harness.store.ignored import ancestors, own_directories
from harness.store.undo.baseline import Baseline, Owner
from harness.store.undo.history import History, Step
from harness.tree import Cursor, Tree
from harness.workspace import Workspace

_BEAT_S = 0.1
_BEAT_LASTS_NS = 200_000_000
_CLOCK_SLACK_NS = 10_000_000  # file times lag the clock by up to a tick


class _Call(NamedTuple):
    task: int
    only: set[str] | None  # the paths that it can change, if they are known
    span: tuple[int, int] | None = None  # when it ran, if not in this process

    def covers(self, root: Path, path: str) -> bool:
        return (self.only is None or path in self.only) and (not self.span or _changed_between(root, path, *self.span))


class Recorder:
    def __init__(self, workspace: Workspace, tree: Tree, history: History) -> None:
        self._tree, self._history, self._database = tree, history, history.database
        self.baseline = Baseline(workspace, history)
        self._cursors: dict[str, Cursor] = {}  # by the prefix of their paths
        self._git_tree: Tree | None = None
        self._pending: set[str] = set()
        self._complete = False
        self._own = own_directories(tree.root)
        self._lock = threading.RLock()

    def catch_up(self, own: _Call | None = None) -> None:
        """Takes in every change. `own` is the call that has just ended here."""
        with self._lock:
            started = time.time_ns()
            for prefix, cursor in (self._cursors or self._start()).items():
                changes = cursor.changes()
                if prefix or self._own:
                    changes = {prefix + path for path in changes if not f"{prefix}{path}/".startswith(self._own)}
                self._pending |= changes
            if self._pending or not self._complete:
                self.baseline.update(self._pending, self._blame(own), complete=not self._complete, by_agent=bool(own))
                self._database.query("UPDATE tasks SET running_until = NULL WHERE running_until < ?", started)
            self._pending, self._complete = set(), True

    @contextmanager
    def recording(self, task: int, only: set[str] | None = None, edits: Iterable[str] = ()) -> Iterator[None]:
        """Whatever changes inside is `task`'s, or `only` some paths. `edits` are kept even if they are large."""
        self.catch_up()
        self.baseline.keep(edits)
        call = _Call(task, only)
        try:
            with self._heartbeat(call):
                yield
        finally:
            self.catch_up(call)
            self._database.query("UPDATE tasks SET running_until = NULL WHERE id = ?", task)

    @contextmanager
    def recording_only(self, task: int, paths: set[str]) -> Iterator[None]:
        """Looks at nothing but `paths`, so it need not wait for the rest of the baseline."""
        self.baseline.update(paths, self._blame(), by_agent=True)
        self.baseline.keep(paths)
        before = {path: self.baseline.state(path) for path in paths}

        def owner(path: str) -> int:
            del before[path]
            return task

        try:
            yield
        finally:
            self.baseline.update(paths, owner, by_agent=True)
            for path, was in before.items():
                if (now := self.baseline.state(path)) != was:  # another thread or run took the change in first
                    with self._database.transaction():
                        self._history.add_change(task, os.fsencode(path), Step(was, now), 0)

    @contextmanager
    def _heartbeat(self, call: _Call) -> Iterator[None]:
        """Leaves word of how long the call has run, should this process be killed."""

        def beat() -> None:
            sql = "UPDATE tasks SET running_only = ?, running_since = ?, running_until = ? WHERE id = ?"
            self._database.query(sql, only, since, time.time_ns() + _BEAT_LASTS_NS, call.task)

        def keep_beating() -> None:
            with suppress(HarnessError):
                while not finished.wait(_BEAT_S):
                    beat()

        only = None if call.only is None else json.dumps(list(call.only))
        since, finished = time.time_ns() - _CLOCK_SLACK_NS, threading.Event()
        beat()
        heart = threading.Thread(target=keep_beating, daemon=True)
        heart.start()
        try:
            yield
        finally:
            finished.set()
            heart.join()

    def close(self) -> None:
        """Also stops a catch-up that another thread is in."""
        self.baseline.stopping = True
        with self._lock:
            self.baseline.stopping = False
            if self._git_tree:
                self._git_tree.close()

    def _start(self) -> dict[str, Cursor]:
        self._cursors = {"": self._tree.cursor(everything=True)}
        # A linked worktree or a submodule keeps its refs and objects elsewhere, and commands can change them.
        found = git_directories(self._tree.root)
        if found and not found[1].is_relative_to(self._tree.root):
            self._git_tree = Tree(found[1])
            self._cursors[f"{found[1]}/"] = self._git_tree.cursor(everything=True)
        return self._cursors

    def _blame(self, own: _Call | None = None) -> Owner:
        """Chooses between `own` and the calls that are running in another process, or were cut short."""
        rows = self._database.query(
            "SELECT id, running_only, running_since, running_until FROM tasks"
            " WHERE running_until AND id IS NOT ? ORDER BY id DESC",
            own and own.task,
        )
        calls = [_Call(task, only and set(json.loads(only)), (since, until)) for task, only, since, until in rows]
        # A call that names its paths is a surer guess than one that may change anything.
        calls = sorted([own, *calls] if own else calls, key=lambda call: call.only is None)
        return lambda path: next((call.task for call in calls if call.covers(self._tree.root, path)), None)


def _changed_between(root: Path, path: str, since: int, until: int) -> bool:
    # A file keeps its own time when its directory moves. A removal has no time, and bringing it back harms nothing.
    for name in (path, *ancestors(path)):
        try:
            changed = os.lstat(root / name).st_ctime_ns
        except OSError:
            return True
        if changed >= since:
            return changed <= until
    return False
