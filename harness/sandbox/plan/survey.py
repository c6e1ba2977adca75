"""Which of the workspace's files the rules restrict, kept up to date from the tree's changes."""

import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable
from typing import TYPE_CHECKING

from harness.config.schema import BUILT_IN
from harness.paths import nearest
from harness.sandbox.files import is_socket, open_up, status_of
from harness.tree import Tree, in_git_directory

if TYPE_CHECKING:
    from harness.policy.decide import Policy

Inode = tuple[int, int]
ANY_NAME = "\x01" * 50  # a file that no rule singles out: what holds for it holds for its whole directory


class _Files:
    """Relative paths, by directory."""

    def __init__(self, paths: Collection[str]) -> None:
        self._paths = paths
        self._by_folder: defaultdict[str, list[str]] = defaultdict(list)
        may_be_links = []  # to a directory, by having no suffix
        for path in paths:
            folder, _, name = path.rpartition("/")
            self._by_folder[folder].append(path)
            if "." not in name[1:]:
                may_be_links.append(path)
        self.probes = [f"{path}/{ANY_NAME}" for path in (*self._by_folder, *may_be_links) if path]

    def split(self, folders: Container[str]) -> tuple[list[str], list[str]]:
        """Those directly in `folders`, and the others."""
        inside: list[str] = []
        others: list[str] = []
        for folder, paths in self._by_folder.items():
            (inside if folder in folders else others).extend(paths)
        return inside, others

    def at_or_under(self, tops: set[str]) -> list[str]:
        folders = (folder for folder in self._by_folder if nearest(folder, tops)) if tops else ()
        under = [path for folder in folders for path in self._by_folder[folder]]
        return under + [top for top in tops if top in self._paths]


class Survey:
    """All paths are absolute."""

    def __init__(self, root: str, policy: "Policy", tree: Tree) -> None:
        self.root = root
        self.policy = policy
        self.hidden: set[str] = set()  # may not be read
        self.frozen: set[str] = set()  # may be read, but not edited
        self.guarded: set[str] = set()  # edited only with approval
        self.sockets: list[str] = []  # there before any command ran; a container's are in no table of the host's
        self.git_candidates: set[str] = set()  # directories that are, or may become, a repository's
        self.appeared: set[str] = set()  # newly frozen or guarded; whoever reads this clears it
        self.status: dict[str, os.stat_result] = {}  # of the restricted files
        self.version = 0
        self._tree = tree
        self._cursor = tree.cursor()
        self._linked: dict[str, Inode] | None = None
        self._run_by_git: set[str] = set()  # relative
        self._is_first = True

    def rejudge(self, policy: "Policy") -> None:
        is_due = _file_rules(self.policy) != _file_rules(policy) and not self._is_first
        if is_due:
            self.update()
        self.policy = policy
        if is_due:
            self._judge_again(self._tree.files())

    def guard_also(self, paths: Iterable[str]) -> None:
        """Files and directories that git's config tells it to run or include."""
        ours = (path for path in paths if path.startswith(f"{self.root}/") and "/.git/" not in f"{path}/")
        if starts := tuple(path[len(self.root) + 1 :] for path in ours):
            self._run_by_git.update(starts)
            self._judge_again({path for path in self._tree.files() if path.startswith(starts)})

    def update(self) -> None:
        entries = self._cursor.changes()
        files = self._tree.files() if self._is_first else self._inspect(entries)
        # One pass, since at first these are all the paths in the tree.
        notable = [path for path in entries if "HEAD" in path or ".git" in path or "sock" in path or "PGSQL" in path]
        marks = [self._absolute(path) for path in notable if os.path.basename(path) in ("HEAD", ".git")]
        self.git_candidates.update(path.removesuffix("/HEAD") for path in marks)
        if files:
            self._judge(files)
        if self._is_first:
            self._is_first = False
            likely = (self._absolute(path) for path in notable if "sock" in path or ".s.PGSQL" in path)
            self.sockets = list(filter(is_socket, likely))
            self.appeared.clear()

    def files(self) -> Collection[str]:
        return self._tree.files()

    def is_opened(self, path: str, approved: Collection[str]) -> bool:
        """Approving a directory opens its files only if the directory is what the rule asks about."""
        above = nearest(path, approved)
        return above == path or bool(above and path in self.guarded and self.policy.edit_guarded(f"{above}/{ANY_NAME}"))

    def other_names(self, paths: Iterable[str]) -> set[str]:
        """The hard links to any of `paths`."""
        statuses = (self.status.get(path) or status_of(path, self.root) for path in paths)
        inodes = {_inode(status) for status in statuses if _has_other_names(status) and status}
        if not inodes:
            return set()
        if self._linked is None:
            every = {path: status_of(path, self.root) for path in map(self._absolute, self._tree.files())}
            self._linked = {path: _inode(each) for path, each in every.items() if each and _has_other_names(each)}
        return {path for path, inode in self._linked.items() if inode in inodes}

    def _absolute(self, relative: str) -> str:
        return f"{self.root}/{relative}"

    def _inspect(self, entries: set[str]) -> set[str]:
        """Follows what no name shows: new hard links, and directories closed to hide their files. Returns the files."""
        files, waiting = set(), list(entries)
        while waiting:
            path = self._absolute(relative := waiting.pop())
            status = status_of(path, self.root)
            if self._linked is not None:
                self._linked.pop(path, None)
            if status and stat.S_ISDIR(status.st_mode):
                if status.st_mode & 0o500 != 0o500:
                    open_up(path, self.root)
                    revealed = self._cursor.changes() - entries
                    entries |= revealed
                    waiting += revealed
                if path not in self.status:
                    continue
            if in_git_directory(relative):
                continue
            files.add(relative)
            if status and _has_other_names(status):
                self.version += 1
                if self._linked is not None:
                    self._linked[path] = _inode(status)
        return files

    def _judge_again(self, files: Collection[str]) -> None:
        """By new rules, under which nothing counts as having appeared."""
        appeared = set(self.appeared)
        self._judge(files)
        self.appeared &= appeared
        self.version += 1

    def _judge(self, changed: Collection[str]) -> None:
        policy, files = self.policy, _Files(changed)
        asked = self._matching(policy.edit_guarded_among, files)
        asked.update(map(self._absolute, files.at_or_under(self._run_by_git)))
        start = len(self.root) + 1
        groups: dict[str, set[str] | None] = {path: None for path in self.status if path[start:] in changed}
        # Packages ship editor settings and hooks that nothing runs, and installers must be free to replace them.
        groups |= {path: self.guarded for path in asked if not self._is_installed(path)}
        groups |= dict.fromkeys(self._matching(policy.edit_denied_among, files), self.frozen)
        hidden = self._matching(policy.read_denied_among, files)
        groups |= {path: None if self.is_published(path) else self.hidden for path in hidden}
        for path, group in groups.items():
            self._record(path, group)

    def is_published(self, path: str) -> bool:
        """The CA bundle without which pip does not work, and the sample keys that packages ship for their tests."""
        if not (self._is_installed(path) and path.endswith((".pem", ".key"))):
            return False
        rule = self.policy.read_denied(path)
        return path.endswith("/certifi/cacert.pem") or (rule is not None and rule.file == BUILT_IN)

    def _is_installed(self, path: str) -> bool:
        inner = path.removeprefix(self.root)
        return "/node_modules/" in inner or "/site-packages/" in inner

    def _matching(self, among: Callable[[Collection[str]], Iterable[str]], files: _Files) -> set[str]:
        whole = {path.removesuffix(f"/{ANY_NAME}") for path in among(files.probes)}
        links = {path for path in map(self._absolute, whole) if os.path.islink(path) and not os.path.isfile(path)}
        # One match can stand for the thousands of files in a directory, unless a rule makes exceptions.
        if any(rule.negated and rule.file != BUILT_IN for rule in self.policy.rules):
            whole = set()
        covered, others = files.split(whole)
        return links | set(map(self._absolute, [*covered, *among(others)]))

    def _record(self, path: str, group: set[str] | None) -> None:
        before, status = self.status.pop(path, None), status_of(path, self.root)
        was_in_group = group is not None and path in group
        for each in (self.hidden, self.frozen, self.guarded):
            each.discard(path)
        if status is None or group is None or stat.S_ISDIR(status.st_mode):
            self.appeared.discard(path)
            self.version += before is not None
            return
        group.add(path)
        self.status[path] = status
        # A new secret is simply hidden. A link by such a name would lead a grant to any file at all.
        if before is None and (group is not self.hidden or stat.S_ISLNK(status.st_mode)):
            self.appeared.add(path)
        self.version += not (was_in_group and before and _shape(before) == _shape(status))


def _file_rules(policy: "Policy") -> list[object]:
    return [rule for rule in policy.rules if rule.tool in ("Read", "Edit")]


def _inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def _shape(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_nlink, status.st_ctime_ns


def _has_other_names(status: os.stat_result | None) -> bool:
    return status is not None and status.st_nlink > 1 and not stat.S_ISDIR(status.st_mode)
