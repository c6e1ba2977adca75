"""The git directories that commands can write, and the parts of them that git would later run unconfined."""

import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from harness.git import git_directories
from harness.paths import nearest, within
from harness.sandbox.files import read_regular, status_of
from harness.sandbox.git.settings import settings_in
from harness.workspace import Workspace

_CONFIGS = ("config", "config.worktree")
_POINTERS = ("commondir", "objects/info/alternates")
_SENSITIVE = ("hooks", "gitdir", *_CONFIGS, *_POINTERS)
# What `git init`, `clone`, `worktree add` and `submodule add` write, none of which names a program.
_HARMLESS_KEY = (
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|sparsecheckout(cone)?|worktree)|extensions\.(objectformat|refstorage|worktreeconfig)|user\.(name|email)"
    r"|remote\..+\.(url|fetch|tagopt|promisor|partialclonefilter)|branch\..+\.(remote|merge|rebase)"
    r"|submodule\..+\.(url|active)|submodule\.active|commit\.gpgsign|init\.defaultbranch"
)

Stamps = dict[str, tuple[int, int]]


class Repositories:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = str(workspace.root)
        # Read once, before any command has run.
        self.own, self.common = _vouched_for(workspace)
        self.settled: set[str] = set()  # the user's: mounts protect these. The rest are checked after each command.
        self._every: set[str] = set()
        self._stamps: Stamps = {}

    @property
    def elsewhere(self) -> str | None:
        """The git directory of a linked worktree or a submodule, which lies outside the workspace."""
        return self.common if self.common and not within(self.common, self._root) else None

    def protected(self) -> Iterator[str]:
        for directory in self.settled:
            yield from (path for name in _SENSITIVE if os.path.lexists(path := f"{directory}/{name}"))

    def hook_targets(self) -> Iterator[str]:
        """Scripts in the working tree that hooks are links to."""
        for directory in self.settled:
            yield from (os.path.realpath(path) for path in _hooks(directory) if os.path.islink(path))

    def review(self, candidates: Iterable[str], *, suspect: bool) -> list[str]:
        """Catch up. If commands may have made the changes, returns the new or changed parts that could run code."""
        every = set(filter(self._is_git_directory, [*candidates, *self._beyond_the_tree()]))
        self.settled = (self.settled & every) | (set() if suspect else every - self._every)
        self._every = every
        before, self._stamps = self._stamps, dict(self._look())
        changed = [path for path, stamp in self._stamps.items() if before.get(path) != stamp]
        # What a mount held can only have been changed by the user.
        held = {path for path in before if os.path.dirname(path) in self.settled and not os.path.islink(path)}
        return [path for path in changed if suspect and not nearest(path, held) and not self._is_harmless(path)]

    def is_harmless_pointer(self, path: str) -> bool:
        """Whether `path` is the `.git` file of a worktree or submodule whose directory is watched here."""
        target = read_regular(path).removeprefix("gitdir:").strip()
        return path.endswith("/.git") and self._leads_to(os.path.dirname(path), target) in self._every

    def _beyond_the_tree(self) -> Iterator[str]:
        waiting = [self.elsewhere] if self.elsewhere else []
        while waiting:
            yield (directory := waiting.pop())
            is_git = self._is_git_directory(directory)
            for inner in (f"{directory}/worktrees", f"{directory}/modules") if is_git else (directory,):
                with suppress(OSError), os.scandir(inner) as entries:
                    waiting += [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]

    def _is_git_directory(self, path: str) -> bool:
        def has(name: str) -> bool:
            return status_of(f"{path}/{name}", self._root) is not None

        looks_so = path.endswith("/.git") or (has("HEAD") and (has("commondir") or (has("objects") and has("refs"))))
        return looks_so and os.path.isdir(path) and os.path.realpath(path) == path

    def _look(self) -> Iterator[tuple[str, tuple[int, int]]]:
        for directory in self._every:
            for path in (*(f"{directory}/{name}" for name in _SENSITIVE), *_hooks(directory)):
                if status := status_of(path, self._root):
                    yield path, (status.st_ino, 0 if stat.S_ISDIR(status.st_mode) else status.st_ctime_ns)

    def _is_harmless(self, path: str) -> bool:
        directory, name = os.path.split(path)
        if os.path.islink(path) or directory.endswith("/hooks"):
            return False
        if name in _CONFIGS:
            return os.path.isfile(path) and self._has_harmless_settings(path)
        if name == "commondir":
            return self._leads_to(directory, read_regular(path).strip()) in self._every
        if name == "alternates":
            lines = read_regular(path).splitlines()
            return all(os.path.dirname(self._leads_to(f"{directory}/..", line)) in self._every for line in lines)
        return True

    def _has_harmless_settings(self, path: str) -> bool:
        if (settings := settings_in(self._workspace.real_root, path)) is None:
            return False
        trees = [self._leads_to(os.path.dirname(path), value) for key, value in settings if key == "core.worktree"]
        names_no_program = all(re.fullmatch(_HARMLESS_KEY, key) and "::" not in value for key, value in settings)
        return names_no_program and all(within(tree, self._root) for tree in trees)

    def _leads_to(self, start: str, target: str) -> str:
        path = os.path.normpath(os.path.join(start, target))
        if self._workspace.origin and within(path, str(self._workspace.origin)):
            path = self._root + path.removeprefix(str(self._workspace.origin))
        return path if "\0" not in path and os.path.realpath(path) == path else ""


def _hooks(directory: str) -> list[str]:
    try:
        return [
            f"{directory}/hooks/{name}" for name in os.listdir(f"{directory}/hooks") if not name.endswith(".sample")
        ]
    except OSError:
        return []


def _vouched_for(workspace: Workspace) -> tuple[str | None, str | None]:
    """The workspace's git directories, unless its `.git` merely points at some other project's."""
    if not (found := git_directories(workspace.root)):
        return None, None
    own, common = map(str, found)
    root = str(workspace.root)
    if within(common, root):
        return own, common
    if own != common:
        back = os.path.join(own, read_regular(f"{own}/gitdir").strip())
        vouched = os.path.dirname(own) == f"{common}/worktrees" and os.path.realpath(back) == f"{root}/.git"
    else:
        tree = re.search(r"^\s*worktree\s*=\s*(.+?)\s*$", read_regular(f"{own}/config"), re.MULTILINE)
        # With --separate-git-dir nothing points back, but no other working tree lies around it either.
        vouched = os.path.realpath(os.path.join(own, tree[1])) == root if tree else not own.endswith("/.git")
    return (own, common) if vouched else (None, None)
