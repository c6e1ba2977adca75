"""A throwaway view of the workspace, and the patch that would do to the real one what was done there."""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import cache
from pathlib import Path
from typing import Self

from harness.dirs import cache_dir, private
from harness.errors import UsageError
from harness.git import git_directories
from harness.paths import parents
from harness.policy.decide import Policy
from harness.scratch import scratch_directory
from harness.store.dry_run.copier import Copier
from harness.store.dry_run.view import View
from harness.store.ignored import ignored_among, is_virtualenv
from harness.store.patch import Version, as_git_reads, make_patch
from harness.store.undo.checkpoints import Checkpoints
from harness.tree import Tree
from harness.workspace import Workspace

LARGE_VIEW = 5000  # entries; the user is told that such a copy is being made, and does not wait for its removal


class DryRun:
    """Its `workspace`, `tree` and `checkpoints` are the view's."""

    def __init__(
        self, workspace: Workspace, policy: Policy | None = None, notify: Callable[[str], None] = lambda text: None
    ) -> None:
        """`policy` is the real workspace's. `notify` is told if the copy will take a while."""
        self._real, self._policy, self._notify = workspace, policy, notify
        self._changed: set[str] = set()
        self._is_large = False

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._make_view(stack)
            self.tree = stack.enter_context(closing(Tree(self.workspace.root)))
            self._cursor = self.tree.cursor()
            self._cursor.changes()
            self.checkpoints = stack.enter_context(closing(Checkpoints(self.workspace, self.tree, self._originals)))
            self.checkpoints.prepare()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def patch(self, exclude: Callable[[str], bool] = lambda path: False) -> str:
        """From the tree as it was copied to the view as it is, without ignored files or those to `exclude`."""
        self._gather_changes()
        files, pairs = self.tree.files(), {}
        for path in sorted(self._without_ignored({path for path in self._changed if path in files or self._was(path)})):
            before, after = self._before(path), self._after(path) if path in files else None
            if before != after and not exclude(path):
                pairs[path] = before and self._as_in_the_real_tree(path, before), after
        return make_patch(self._real.root, pairs, binary=True)

    def _make_view(self, stack: ExitStack) -> None:
        origin = self._real.root
        scratch = stack.enter_context(scratch_directory(_place_outside(origin), is_large=lambda: self._is_large))
        root = scratch / "tree" / (origin.name or "root")
        root.parent.mkdir()
        copier = Copier(origin, root, stack)
        view = View(origin, root, copier)
        view.lay_out(self._policy)
        self._is_large = view.entries > LARGE_VIEW
        if self._is_large:
            self._notify(f"Copying {view.entries:,} files and folders for the dry run.")
        self._originals, self._real_targets, self._ignored = copier.finish(), copier.real_targets, view.ignored
        cwd = root / self._real.cwd.relative_to(origin)
        cwd.mkdir(parents=True, exist_ok=True)
        self.workspace = Workspace(root, cwd, origin, tuple(sorted(view.borrowed)))

    def _gather_changes(self) -> None:
        self.tree.refresh(sweep=True)
        while new := self._cursor.changes():
            self._changed |= new
            if not [path for path in new if _open_up(f"{self.workspace.root}/{path}")]:
                return

    def _was(self, path: str) -> bool:
        """Whether a file or a link was copied to `path`."""
        original = self._originals.get(path)
        return original is not None and not stat.S_ISDIR(original.mode)

    def _without_ignored(self, paths: set[str]) -> set[str]:
        @cache
        def is_left_out(path: str) -> bool:
            if path in self._ignored or path.rpartition("/")[2].lower() == ".git":
                return True
            return path not in self._originals and is_virtualenv(f"{self.workspace.root}/{path}")

        paths = {path for path in paths if not any(map(is_left_out, (path, *parents(path))))}
        new = [path for path in paths if not self._was(path)]
        return paths - ignored_among(self._real.root, self.workspace.root, new, self._git_excludes()) if new else paths

    def _git_excludes(self) -> bytes:
        with suppress(OSError):
            if found := git_directories(self._real.root):
                return (found[1] / "info/exclude").read_bytes()
        return b""

    def _before(self, path: str) -> Version | None:
        original = self._originals.get(path)
        return Version(original.mode, original.read()) if original and self._was(path) else None

    def _as_in_the_real_tree(self, path: str, copied: Version) -> Version:
        if stat.S_ISLNK(copied.mode):
            return copied._replace(data=os.fsencode(self._real_targets[path]))
        return as_git_reads(self._real.root, path, copied)

    def _after(self, path: str) -> Version | None:
        file = self.workspace.root / path
        try:
            mode = file.lstat().st_mode
        except OSError:  # just removed, or its path is too long for git too
            return None
        if stat.S_ISLNK(mode):
            return Version(mode, os.fsencode(os.readlink(file)))
        if not stat.S_ISREG(mode):
            return None
        if not os.access(file, os.R_OK):
            file.chmod(mode | stat.S_IRUSR)
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as content:
            return Version(mode, content.read())


def _place_outside(origin: Path) -> Path:
    places = cache_dir() / "dry-runs", Path(tempfile.gettempdir(), f"harness-dry-runs-{os.getuid()}")
    place = next((place for place in places if not place.resolve().is_relative_to(origin)), None)
    if place is None or private(place).lstat().st_uid != os.geteuid():
        raise UsageError(f"A dry run needs a directory of your own outside {origin}. Set XDG_CACHE_HOME to one.")
    return place


def _open_up(path: str) -> bool:
    """Whether `path` was a closed directory, whose files now come into sight."""
    is_closed = os.path.isdir(path) and not os.access(path, os.R_OK | os.X_OK) and os.path.realpath(path) == path
    if is_closed:
        Path(path).chmod(0o700)
    return is_closed
