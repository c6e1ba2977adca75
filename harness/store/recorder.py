"""Keeps the baseline up to date, and lays each change at the door of the task that made it, or of nobody."""

import os
import threading
import time
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.errors import HarnessError
from harness.git import git_directories
from harness.store.baseline import Baseline, Owner
from harness.store.history import History, Step
from harness.store.ignored import ancestors, own_directories
from harness.tree import Cursor, Tree
from harness.workspace import Workspace

_BEAT_S = 0.1
_BEAT_LASTS_NS = 200_000_000
_CLOCK_SLACK_NS = 10_000_000  # file times lag the clock by up to a tick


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

    def catch_up(self, task: int | None = None, only: Container[str] | None = None) -> None:
        """Takes in every change. If `task` is given they are its own: all, or `only` those to some paths."""
        with self._lock:
            started = time.time_ns()
            for prefix, cursor in (self._cursors or self._start()).items():
                changes = cursor.changes()
                if prefix or self._own:
                    changes = {prefix + path for path in changes if not f"{prefix}{path}/".startswith(self._own)}
                self._pending |= changes
            if self._pending or not self._complete:
                others = self._unfinished_call(other_than=task)

                def owner(path: str) -> int | None:
                    return task if task and (only is None or path in only) else others(path)

                self.baseline.update(self._pending, owner, complete=not self._complete, by_agent=bool(task))
                self._database.query("UPDATE tasks SET running_until = NULL WHERE running_until < ?", started)
            self._pending, self._complete = set(), True

    @contextmanager
    def recording(self, task: int, only: Container[str] | None = None) -> Iterator[None]:
        """Whatever changes inside is `task`'s, or `only` some paths."""
        self.catch_up()
        try:
            with self._heartbeat(task):
                yield
        finally:
            self.catch_up(task, only)
            self._database.query("UPDATE tasks SET running_until = NULL WHERE id = ?", task)

    @contextmanager
    def recording_only(self, task: int, paths: set[str]) -> Iterator[None]:
        """Looks at nothing but `paths`, so it need not wait for the rest of the baseline."""
        self.baseline.update(paths, self._unfinished_call(), by_agent=True)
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
    def _heartbeat(self, task: int) -> Iterator[None]:
        """Leaves word of how long the call has run, should this process be killed."""

        def beat() -> None:
            sql = "UPDATE tasks SET running_since = ?, running_until = ? WHERE id = ?"
            self._database.query(sql, since, time.time_ns() + _BEAT_LASTS_NS, task)

        def keep_beating() -> None:
            with suppress(HarnessError):
                while not finished.wait(_BEAT_S):
                    beat()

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

    def _unfinished_call(self, other_than: int | None = None) -> Owner:
        """Blames a call that is running in another process, or was cut short, for what changed in its time."""
        sql = "SELECT id, running_since, running_until FROM tasks WHERE running_until AND id IS NOT ? ORDER BY id DESC"
        calls = self._database.query(sql, other_than)

        def owner(path: str) -> int | None:
            for task, since, until in calls:
                if _changed_between(self._tree.root, path, since, until):
                    return int(task)
            return None

        return owner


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
