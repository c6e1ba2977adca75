"""Records what each task changes, call by call, and takes it back."""

import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from harness.dirs import private
from harness.effects import Effect
from harness.paths import parents
from harness.store.ignored import in_cache, installed_in, is_gits
from harness.store.originals import Originals
from harness.store.undo import limits
from harness.store.undo.baseline import Stopped
from harness.store.undo.history import Changes, History, State, Task, history_directory
from harness.store.undo.recorder import Recorder
from harness.store.undo.report import CHANGED_SINCE, Report, report_of
from harness.store.undo.scope import files_at_risk, named_edits
from harness.store.undo.spelling import listed_spelling
from harness.tree import Tree
from harness.workspace import Workspace

if TYPE_CHECKING:
    from harness.store.patch import Version
    from harness.store.undo.plan import Plan


class Checkpoints:
    def __init__(self, workspace: Workspace, tree: Tree, originals: Originals | None = None) -> None:
        """In a dry run, `originals` save reading the whole view. Then `prepare` must come before any change."""
        self._root = root = workspace.root
        # A dry run's checkpoints lie beside its view, and go with it.
        directory = root.parent / f"{root.name}.checkpoints" if workspace.origin else history_directory(workspace.key)
        self._history = History(directory, workspace.real_root, throwaway=bool(workspace.origin))
        self._recorder = Recorder(workspace, tree, self._history, originals)
        self._baseline = self._recorder.baseline
        self._label = "", ""
        self._task = 0

    def prepare(self) -> None:
        """Does ahead of time what the first command would wait for. It may run in a thread, which `close` stops."""
        with suppress(Stopped):
            self._recorder.catch_up()

    def begin_task(self, session_id: str, prompt: str) -> None:
        self._label, self._task = (session_id, prompt), 0

    @contextmanager
    def recording(self, paths: Iterable[str] | None = None, effects: Sequence[Effect] = ()) -> Iterator[list[str]]:
        """Around a file tool's change to `paths`, or a command with these `effects`, or anything else.

        On exit, the list holds the files that the call changed.
        """
        if not self._history.is_open(self._task):
            self._task = self._history.add_task(*self._label)
            self._history.prune()
        changed: list[str] = []
        mark = self._history.last_change()
        if paths is not None:
            inside = self._inside(paths)
            call = self._recorder.recording_only(self._task, inside, edits=inside)
        else:
            named = named_edits(effects)
            only = None if named is None else self._inside(named)
            call = self._recorder.recording(self._task, only, self._inside(files_at_risk(effects)))
        try:
            with call:
                yield changed
        finally:
            changed += filter(_is_work, self._history.files_changed_since(mark, self._task))

    def too_large(self) -> list[str]:
        """What undo could not bring back, for a person to read."""
        self.prepare()
        names = limits.summarize(self._baseline.not_kept())
        shut = {
            name for name in names if os.path.isfile(self._root / name) and not os.access(self._root / name, os.R_OK)
        }
        return [f"{name} (not readable)" if name in shut else name for name in names]

    def diff(self, hide: Callable[[str], bool] = lambda path: False) -> str:
        """What the last task that still stands did to the files. Those to `hide` are named without their lines."""
        from harness.store.patch import make_patch

        installed = installed_in(self._root)
        for task in self._history.tasks(undone=False):
            changes = self._history.changes(task.id)
            shown = (path for path in changes if _is_work(path) and not installed(path))
            ends = {path: (changes[path][0].before, changes[path][-1].after) for path in shown}
            if ends:
                with self._history.database.transaction():
                    self._history.contents.fetch(state.digest for pair in ends.values() for state in pair)
                pairs = {
                    path: (self._version(old, hide(path)), self._version(new, hide(path)))
                    for path, (old, new) in ends.items()
                }
                return make_patch(self._history.root, pairs, binary=False)
        return ""

    def undo(self, confirm: Callable[[Report], bool] | None = None) -> Report:
        """Takes back the last task that still stands. `confirm` is first shown what that would do."""
        return self._take_back(confirm, redo=False)

    def redo(self, confirm: Callable[[Report], bool] | None = None) -> Report:
        return self._take_back(confirm, redo=True)

    def close(self) -> None:
        self._recorder.close()
        self._history.close()

    def _inside(self, paths: Iterable[str]) -> set[str]:
        """Those of `paths` that are in the workspace, and the directories that may be made for them."""
        absolute = (self._root / os.path.normpath(path) for path in paths)
        relative = [str(path.relative_to(self._root)) for path in absolute if self._root in path.parents]
        if self._baseline.ignores_case:
            relative = [listed_spelling(self._root, path) for path in relative]
        return {name for path in relative for name in (path, *parents(path))}

    def _version(self, state: State, hidden: bool) -> "Version | None":
        from harness.store.patch import Version

        if not state.digest:
            return None
        if hidden or not state.kept:
            return Version(state.mode, b"\0" + state.digest.encode())  # binary, and so only named
        return Version(state.mode, self._history.contents.read(state.digest))

    def _take_back(self, confirm: Callable[[Report], bool] | None, *, redo: bool) -> Report:
        verb = "redo" if redo else "undo"
        if not self._history.database.path.exists():
            return Report(verb)
        self._recorder.settle_unfinished()
        for task in self._history.tasks(undone=redo):
            changes = self._history.changes(task.id, of_undo=redo)
            plan = self._plan(changes, redo)
            # A task that only looked, and so refreshed caches or git's index, is passed over.
            if redo or plan.notes or any(map(_is_work, changes)) or not all(map(in_cache, plan.targets)):
                break
        else:
            return Report(verb)
        if confirm:
            if not confirm(preview := report_of(verb, task.prompt, plan)):
                return preview
            plan = self._plan(changes, redo)
        return self._carry_out(verb, task, plan)

    def _plan(self, changes: Changes, redo: bool) -> "Plan":
        from harness.store.undo.git_plan import plan_git
        from harness.store.undo.plan import Plan

        plan = Plan(self._history, self._recorder.look, self._recorder.look(changes))
        changes = _without_uncovered(changes)
        for path, steps in changes.items():
            if not is_gits(path):
                plan.take_back(path, steps)
        plan_git(plan, self._root, {path: steps for path, steps in changes.items() if is_gits(path)}, redo=redo)
        plan.settle_large_files(self._root)
        return plan

    def _carry_out(self, verb: str, task: Task, plan: "Plan") -> Report:
        from harness.store.undo.restore import Restorer

        self._baseline.keep(plan.large_files_replaced())
        touched = {*plan.targets, *(above for path in plan.targets if path[0] != "/" for above in parents(path))}
        with self._recorder.recording_only(self._history.add_task(task.session, verb, reverses=task.id), touched):
            failures = Restorer(self._root, plan).run()
        self._baseline.keep(path for path, target in plan.targets.items() if target.kept and path not in failures)
        self._history.set_undone(task.id, verb == "undo")
        for path, wanted in plan.conflicts.items():
            if wanted.digest and wanted.kept:
                copy = self._history.directory / "conflicts" / str(task.id) / path.lstrip("/")
                private(copy.parent)
                copy.write_bytes(plan.read(wanted))
                compare = shlex.join(["diff", str(copy), str(self._root / path)])
                failures[path] = f"{CHANGED_SINCE}. To see how it differs from what {verb} would give: {compare}"
        return report_of(verb, task.prompt, plan, failures)


def _without_uncovered(changes: Changes) -> Changes:
    """What seems new in a directory that could not be read before may only have come into sight."""
    shut = {path for path, (first, *_) in changes.items() if first.before.is_directory and ~first.before.mode & 0o500}
    return {path: steps for path, steps in changes.items() if steps[0].before.mode or shut.isdisjoint(parents(path))}


def _is_work(path: str) -> bool:
    return not (is_gits(path + "/") or in_cache(path))
