"""Chooses what of a workspace a dry run copies, what it borrows, and what it does without."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.errors import UsageError
from harness.policy.decide import Policy
from harness.store.dry_run.copier import Copier
from harness.store.dry_run.repositories import copy_repository
from harness.store.ignored import CACHES, holds_dependencies, ignored_paths, is_virtualenv, own_directories

BORROW_FILES = 2000
BORROW_BYTES = 50 << 20
MOST_ENTRIES = 2_000_000
_BLOCK_BYTES = 4096
_CURE = "Have git ignore what is not source, or name a part of the tree with --workspace."


class View:
    def __init__(self, origin: Path, root: Path, copier: Copier) -> None:
        self._origin, self._root, self._copier = origin, root, copier
        self.ignored: set[str] = set()
        self.borrowed: list[str] = []
        self.entries = 0
        self._room = shutil.disk_usage(root.parent).free * 9 // 10
        self._waiting = [("", False)]  # directories, and whether each is ignored
        self._left_out = own_directories(origin)

    def lay_out(self, policy: Policy | None) -> None:
        """Makes the directories, and hands the files to the copier."""
        self._root.mkdir()
        for directory, ignored in self._waiting:
            self._add_contents(directory, ignored=ignored)
        if policy:
            self._expose_guarded(policy)

    def _expose_guarded(self, policy: Policy) -> None:
        """Copies what the rules guard in borrowed directories, for it to be judged and redacted as in a real run."""
        found = {path: entry for top in self.borrowed for path, entry in _files_below(self._origin, top)}
        links = [path for path, entry in found.items() if entry.is_symlink() and not policy.readable(entry.path)]
        for path in {*policy.read_denied_among(found)[:BORROW_FILES], *links}:
            (self._root / path).parent.mkdir(parents=True, exist_ok=True)
            self._add_entry(found[path], path, ignored=True)

    def _add_contents(self, directory: str, *, ignored: bool) -> None:
        try:
            entries = list(os.scandir(f"{self._origin}/{directory}"))
        except OSError:  # out of sight in the real tree too, or just removed
            return
        is_repository = any(entry.name == ".git" for entry in entries)
        if is_repository:
            copy_repository(self._origin, self._root, directory)
        if not directory or (is_repository and not ignored):
            self.ignored.update(directory + path for path in ignored_paths(self._origin, self._origin / directory))
        for entry in entries:
            path = directory + entry.name
            if entry.name != ".git" and path + "/" not in self._left_out:
                self._add_entry(entry, path, ignored or path in self.ignored)

    def _add_entry(self, entry: os.DirEntry[str], path: str, ignored: bool) -> None:
        try:
            status = entry.stat(follow_symlinks=False)
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode):
            if not (ignored and entry.name in CACHES):  # they would name the real tree's files
                self._add_directory(entry, path, status, ignored)
        elif stat.S_ISLNK(status.st_mode):
            self._count(0)
            with suppress(FileNotFoundError):  # just removed
                self._copier.add_link(path)
        elif stat.S_ISREG(status.st_mode):
            if ignored and status.st_size > BORROW_BYTES:
                (self._root / path).touch()
                self.borrowed.append(path)
            else:
                self._count(status.st_size)
                self._copier.add_file(path, status)

    def _add_directory(self, entry: os.DirEntry[str], path: str, status: os.stat_result, ignored: bool) -> None:
        self._count(0)
        if is_virtualenv(entry.path) or (ignored and _worth_borrowing(Path(entry.path), top=path in self.ignored)):
            (self._root / path).mkdir()
            self.borrowed.append(path)
            self.ignored.add(path)
        else:
            self._copier.add_directory(path, status)
            self._waiting.append((path + "/", ignored))

    def _count(self, size: int) -> None:
        """No file is copied before the walk has ended, so a refusal comes early."""
        self.entries += 1
        self._room -= 2 * size + _BLOCK_BYTES
        if self.entries > MOST_ENTRIES:
            raise UsageError(f"A dry run copies at most {MOST_ENTRIES:,} files, and this workspace has more. {_CURE}")
        if self._room < 0:
            raise UsageError(
                "A dry run needs twice the size of the files that it copies, and the cache's disk has less free. "
                f"{_CURE} Or set XDG_CACHE_HOME to a larger disk."
            )


def _worth_borrowing(directory: Path, *, top: bool) -> bool:
    if holds_dependencies(directory):
        return True
    sizes = list(islice(_sizes(directory), BORROW_FILES + 1)) if top else []
    return len(sizes) > BORROW_FILES or sum(size for size in sizes if size <= BORROW_BYTES) > BORROW_BYTES


def _files_below(root: Path, top: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    directories = [top]
    for directory in directories:
        with suppress(OSError), os.scandir(f"{root}/{directory}") as entries:
            for entry in entries:
                if not entry.is_dir(follow_symlinks=False):
                    yield f"{directory}/{entry.name}", entry
                elif entry.name != ".git":
                    directories.append(f"{directory}/{entry.name}")


def _sizes(directory: Path) -> Iterator[int]:
    for _, entry in _files_below(directory.parent, directory.name):
        with suppress(OSError):
            yield entry.stat(follow_symlinks=False).st_size
