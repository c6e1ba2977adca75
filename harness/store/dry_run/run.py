"""A throwaway view of the workspace, and the patch that would do to the real one what was done there."""

import os
import stat
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from harness.dirs import cache_dir, private
from harness.errors import UsageError
from harness.git import git_directories
from harness.policy.decide import Policy
from harness.programs import program_environment, require_program
from harness.store.dry_run.view import View, mark_of
from harness.store.ignored import ignored_among, is_virtualenv
from harness.store.locks import locked
from harness.store.patch import Version, as_git_reads, make_patch
from harness.workspace import Workspace


class DryRun:
    workspace: Workspace

    def __init__(self, workspace: Workspace, policy: Policy | None = None) -> None:
        """`policy` is the real workspace's."""
        self._real, self._policy = workspace, policy

    def __enter__(self) -> Self:
        origin = self._real.root
        with ExitStack() as stack:
            root = _new_directory(origin, stack) / "tree" / (origin.name or "root")
            root.parent.mkdir()
            self._originals = stack.enter_context(tempfile.TemporaryFile(dir=root.parent))
            self._view = View(origin, root, self._originals)
            self._view.copy()
            if self._policy:
                self._view.expose_guarded(self._policy)
            cwd = root / self._real.cwd.relative_to(origin)
            cwd.mkdir(parents=True, exist_ok=True)
            self.workspace = Workspace(root, cwd, origin, tuple(sorted(self._view.borrowed)))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def patch(self, exclude: Callable[[str], bool] = lambda path: False) -> str:
        """From the tree as it was copied to the view as it is, without ignored files or those to `exclude`."""
        known, present, changed = self._view.files, set(), set()
        for path, status in self._walk():
            present.add(path)
            if path not in known or known[path].mark != mark_of(status):
                changed.add(path)
        new = changed - known.keys()
        changed -= ignored_among(self._real.root, self.workspace.root, new, self._git_excludes()) if new else set()
        pairs = {}
        for path in sorted(changed | (known.keys() - present)):
            before, after = self._before(path), self._after(path) if path in present else None
            if before != after and not exclude(path):
                pairs[path] = before and as_git_reads(self._real.root, path, before), after
        return make_patch(self._real.root, pairs, binary=True)

    def _walk(self) -> Iterator[tuple[str, os.stat_result]]:
        """The view's files and links, but for what was ignored and any new virtualenv."""
        directories = [""]
        for directory in directories:
            for entry in _entries(f"{self.workspace.root}/{directory}"):
                path = directory + entry.name
                if entry.name.lower() == ".git" or path in self._view.ignored:
                    continue
                if entry.is_dir(follow_symlinks=False):
                    if path in self._view.directories or not is_virtualenv(entry.path):
                        directories.append(path + "/")
                elif entry.is_symlink() or entry.is_file():
                    with suppress(OSError):
                        yield path, entry.stat(follow_symlinks=False)

    def _git_excludes(self) -> bytes:
        with suppress(OSError):
            if found := git_directories(self._real.root):
                return (found[1] / "info/exclude").read_bytes()
        return b""

    def _before(self, path: str) -> Version | None:
        if original := self._view.files.get(path):
            self._originals.seek(original.offset)
            return Version(original.mode, self._originals.read(original.size))
        return None

    def _after(self, path: str) -> Version | None:
        file = self.workspace.root / path
        mode = file.lstat().st_mode
        if stat.S_ISLNK(mode):
            return Version(mode, os.fsencode(os.readlink(file)))
        if not os.access(file, os.R_OK):
            file.chmod(mode | stat.S_IRUSR)
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as content:
            return Version(mode, content.read())


def _entries(directory: str) -> list[os.DirEntry[str]]:
    try:
        if not os.access(directory, os.R_OK | os.X_OK):
            os.chmod(directory, 0o700)
        return list(os.scandir(directory))
    except OSError:  # just removed, or its path is too long for git too
        return []


def _new_directory(origin: Path, stack: ExitStack) -> Path:
    """A directory that is locked while this process lives. Unlocked ones are a killed run's, and are removed."""
    places = cache_dir() / "dry-runs", Path(tempfile.gettempdir(), f"harness-dry-runs-{os.getuid()}")
    place = next((place for place in places if not place.resolve().is_relative_to(origin)), None)
    if place is None or private(place).lstat().st_uid != os.geteuid():
        raise UsageError(f"A dry run needs a directory of your own outside {origin}. Set XDG_CACHE_HOME to one.")
    with locked(place):  # or a sweep could take the new directory before it is locked
        directory = Path(tempfile.mkdtemp(dir=place)).resolve()
        stack.enter_context(locked(directory))
        stack.callback(_remove, directory, origin)
        others = list(place.iterdir())
    for other in others:
        with suppress(OSError), locked(other, wait=False):
            _remove(other, origin)
    return directory


def _remove(directory: Path, origin: Path) -> None:
    """With rm, which unlike rmtree copes with any depth. What it leaves is read-only, like Go's module cache."""
    for name, option in ("rm", "-rf"), ("chmod", "-R u+rwx"), ("rm", "-rf"):
        if directory.exists():
            argv = [require_program(name, origin), *option.split(), str(directory)]
            subprocess.run(argv, stderr=subprocess.DEVNULL, env=program_environment(origin))
