"""Keeps the baseline up to date, and lays each change at the door of the task that made it, or of nobody."""

import json
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.git import git_directories
from harness.paths import parents
from harness.store.ignored import own_directories
from harness.store.originals import Originals
from harness.store.undo.baseline import Baseline, Owner, nobody
from harness.store.undo.history import History, State, Step
from harness.tree import Cursor, Tree
from harness.workspace import Workspace

_BEAT_S = 0.1
_BEAT_LASTS_NS = 200_000_000
_CLOCK_SLACK_NS = 10_000_000  # file times lag the clock by up to a tick
_RUNNING_UNTIL = "UPDATE tasks SET running_until = ? WHERE id = ?"


class _Call(NamedTuple):
    task: int
    only: set[str] | None  # the paths that it can change, if they are known
    span: tuple[int, int] | None = None  # when it ran, if not in this process

    def covers(self, root: Path, path: str) -> bool:
        return (self.only is None or path in self.only) and (not self.span or _changed_between(root, path, *self.span))


class Recorder:
    def __init__(self, workspace: Workspace, tree: Tree, history: History, originals: Originals | None) -> None:
        self._tree, self._history, self._database = tree, history, history.database
        self.baseline = Baseline(workspace, history, originals)
        self._originals = originals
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
                if self._originals and not self._complete:
                    changes = {path for path in changes if path not in self._originals}
                self._pending = self._pending | changes if self._pending else changes
            if self._pending or not self._complete:
                self.baseline.update(self._pending, self._blame(own), complete=not self._complete, by_agent=bool(own))
                self._database.query("UPDATE tasks SET running_until = NULL WHERE running_until < ?", started)
            self._pending, self._complete = set(), True

    def settle_unfinished(self) -> None:
        """Finds what calls have changed that were cut short, or are running in another process."""
        if self._database.query("SELECT 1 FROM tasks WHERE running_until"):
            self.catch_up()

    def look(self, paths: Collection[str]) -> dict[str, State]:
        """The present state of `paths`, with no walk of the tree."""
        self.baseline.update(paths, self._blame(), by_agent=True)
        return self.baseline.states(paths)

    @contextmanager
    def recording(self, task: int, only: set[str] | None, edits: Iterable[str]) -> Iterator[None]:
        """Whatever changes inside is `task`'s, or `only` some paths. `edits` are kept even if they are large."""
        self.catch_up()
        self.baseline.keep(edits)
        call = _Call(task, only)
        with self._running(call, lambda: self.catch_up(call)):
            yield

    @contextmanager
    def recording_only(self, task: int, paths: set[str], edits: Iterable[str] = ()) -> Iterator[None]:
        """Looks at nothing but `paths`, so it need not wait for the rest of the baseline."""

        def owner(path: str) -> int:
            del before[path]
            return task

        def take_in() -> None:
            self.baseline.update(paths, owner, by_agent=True)
            with self._database.transaction():
                for path, now in self.baseline.states(before).items():
                    if now != before[path]:  # another thread or run took the change in first
                        self._history.add_change(task, os.fsencode(path), Step(before[path], now), 0)

        self.baseline.update(paths, self._blame(), by_agent=True)
        self.baseline.keep(edits)
        before = self.baseline.states(paths)
        with self._running(_Call(task, paths), take_in):
            yield

    @contextmanager
    def _running(self, call: _Call, take_in: Callable[[], None]) -> Iterator[None]:
        """Until its changes are taken in, leaves word of how long the call has run, should this process be killed."""

        def keep_beating() -> None:
            with suppress(HarnessError):
                while not finished.wait(_BEAT_S):
                    self._database.query(_RUNNING_UNTIL, time.time_ns() + _BEAT_LASTS_NS, call.task)

        only, now = None if call.only is None else json.dumps(list(call.only)), time.time_ns()
        sql = "UPDATE tasks SET running_only = ?, running_since = ?, running_until = ? WHERE id = ?"
        self._database.query(sql, only, now - _CLOCK_SLACK_NS, now + _BEAT_LASTS_NS, call.task)
        finished, heart = threading.Event(), threading.Thread(target=keep_beating, daemon=True)
        heart.start()
        try:
            yield
        finally:
            finished.set()
            heart.join()
            take_in()
            self._database.query(_RUNNING_UNTIL, None, call.task)

    def close(self) -> None:
        """Also stops a catch-up that another thread is in."""
        self.baseline.stopping = True
        with self._lock:
            self.baseline.stopping = False
            if self._git_tree:
                self._git_tree.close()

    def _start(self) -> dict[str, Cursor]:
        self._cursors = {"": self._tree.cursor()}
        # A linked worktree or a submodule keeps its refs and objects elsewhere, and commands can change them.
        found = git_directories(self._tree.root)
        if found and not found[1].is_relative_to(self._tree.root):
            self._git_tree = Tree(found[1])
            self._cursors[f"{found[1]}/"] = self._git_tree.cursor()
        return self._cursors

    def _blame(self, own: _Call | None = None) -> Owner:
        """Chooses between `own` and the calls that are running in another process, or were cut short."""
        rows = self._database.query(
            "SELECT id, running_only, running_since, running_until FROM tasks"
            " WHERE running_until AND id IS NOT ? ORDER BY id DESC",
            own and own.task,
        )
        calls = [_Call(task, only and set(json.loads(only)), (since, until)) for task, only, since, until in rows]
        if not (own or calls):
            return nobody
        # A call that names its paths is a surer guess than one that may change anything.
        calls = sorted([own, *calls] if own else calls, key=lambda call: call.only is None)
        return lambda path: next((call.task for call in calls if call.covers(self._tree.root, path)), None)


def _changed_between(root: Path, path: str, since: int, until: int) -> bool:
    # A file keeps its own time when its directory moves. A removal has no time, and bringing it back harms nothing.
    for name in (path, *parents(path)):
        try:
            changed = os.lstat(root / name).st_ctime_ns
        except OSError:
            return True
        if changed >= since:
            return changed <= until
    return False
