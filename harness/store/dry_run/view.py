"""Copies a workspace, so that nothing done in the copy can reach the original."""

import os
import re
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from harness.git import git, git_directories
from harness.policy.decide import Policy
from harness.store.ignored import CACHES, holds_dependencies, ignored_paths, is_virtualenv, own_directories
from harness.store.undo.limits import MIB

BORROW_FILES = 2000
BORROW_BYTES = 50 * MIB
_NOT_COPIED_OF_GIT = {"objects", "worktrees", "modules", "lfs", "commondir", "gitdir", "locked"}


class Original(NamedTuple):
    """A file or link as it was copied."""

    mode: int
    mark: int  # of the copy
    offset: int  # of its bytes among the originals
    size: int


def mark_of(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


class View:
    """`originals` gets the bytes of every file that a patch could be about, since the user may go on editing."""

    def __init__(self, origin: Path, root: Path, originals: BinaryIO) -> None:
        self._origin, self._root, self._originals = origin, root, originals
        self.files: dict[str, Original] = {}
        self.directories: dict[str, int] = {}  # those that were copied, with their modes
        self.ignored: set[str] = set()
        self.borrowed: list[str] = []
        self._waiting = [("", False)]  # directories, and whether each is ignored
        self._first_names: dict[tuple[int, int], str] = {}
        self._left_out = own_directories(origin)
        found = git_directories(origin)
        self._own_places = [origin, *(found or ())]

    def copy(self) -> None:
        self._root.mkdir()
        for directory, ignored in self._waiting:
            self._copy_directory(directory, ignored=ignored)
        for path, mode in reversed(self.directories.items()):  # last, since some are read-only
            os.chmod(self._root / path, mode)

    def expose_guarded(self, policy: Policy) -> None:
        """Copies what the rules guard in borrowed directories, for it to be judged and redacted as in a real run."""
        found = {path: entry for top in self.borrowed for path, entry in _files_below(self._origin, top)}
        links = [path for path, entry in found.items() if entry.is_symlink() and not policy.readable(entry.path)]
        for path in {*policy.read_denied_among(found)[:BORROW_FILES], *links}:
            (self._root / path).parent.mkdir(parents=True, exist_ok=True)
            self._copy_entry(found[path], path, ignored=True)

    def _copy_directory(self, directory: str, *, ignored: bool) -> None:
        here = self._origin / directory
        try:
            entries = list(os.scandir(here))
        except OSError:  # out of sight in the real tree too, or just removed
            return
        is_repository = any(entry.name == ".git" for entry in entries)
        if is_repository:
            self._copy_repository(directory)
        if not directory or (is_repository and not ignored):
            self.ignored.update(directory + path for path in ignored_paths(self._origin, here))
        for entry in entries:
            path = directory + entry.name
            if entry.name != ".git" and path + "/" not in self._left_out:
                self._copy_entry(entry, path, ignored or path in self.ignored)

    def _copy_entry(self, entry: os.DirEntry[str], path: str, ignored: bool) -> None:
        copy = f"{self._root}/{path}"
        try:
            status = entry.stat(follow_symlinks=False)
        except OSError:
            return
        if stat.S_ISDIR(status.st_mode):
            if ignored and entry.name in CACHES:
                return  # they would name the real tree's files
            os.mkdir(copy)
            if is_virtualenv(entry.path) or (ignored and _worth_borrowing(Path(entry.path), top=path in self.ignored)):
                self.borrowed.append(path)
                self.ignored.add(path)
            else:
                self.directories[path] = stat.S_IMODE(status.st_mode)
                self._waiting.append((path + "/", ignored))
        elif stat.S_ISLNK(status.st_mode):
            self._copy_link(entry.path, copy)
            if not ignored:
                start = self._originals.tell()
                size = self._originals.write(os.fsencode(os.readlink(entry.path)))
                self.files[path] = Original(status.st_mode, mark_of(os.lstat(copy)), start, size)
        elif stat.S_ISREG(status.st_mode):
            if ignored and status.st_size > BORROW_BYTES:
                Path(copy).touch()
                self.borrowed.append(path)
            else:
                self._copy_file(entry.path, path, status, remember=not ignored)

    def _copy_file(self, source: str, path: str, status: os.stat_result, *, remember: bool) -> None:
        copy, start = f"{self._root}/{path}", self._originals.tell()
        try:
            reading = os.open(source, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return
        try:
            self._copy_bytes(reading, copy, status, remember=remember)
        finally:
            os.close(reading)
        # Two names of one file stay so, or the second name of a denied file could be read.
        if (
            status.st_nlink > 1
            and (first := self._first_names.setdefault((status.st_dev, status.st_ino), copy)) != copy
        ):
            os.unlink(copy)
            os.link(first, copy)
        if remember:
            self.files[path] = Original(status.st_mode, mark_of(os.lstat(copy)), start, self._originals.tell() - start)

    def _copy_bytes(self, reading: int, copy: str, status: os.stat_result, *, remember: bool) -> None:
        """On bare descriptors, since making file objects would take as long as copying a small file."""
        writing, done = os.open(copy, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), 0
        try:
            while done < status.st_size and (chunk := os.pread(reading, min(MIB, status.st_size - done), done)):
                written = os.write(writing, chunk)
                done += written
                if remember:
                    self._originals.write(chunk[:written])
            os.chmod(writing, stat.S_IMODE(status.st_mode))
            os.utime(writing, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(writing)

    def _copy_link(self, source: str, copy: str) -> None:
        """A link that leads into the real tree, by whatever way, leads into the view."""
        target, directory = os.readlink(source), os.path.dirname(source)
        climbs_out = os.path.normpath(os.path.join(os.path.relpath(directory, self._origin), target)).startswith("..")
        if os.path.isabs(target) or climbs_out:
            real = Path(os.path.realpath(source))
            if real.is_relative_to(self._origin):
                target = os.path.relpath(self._root / real.relative_to(self._origin), os.path.dirname(copy))
            elif climbs_out:
                target = str(real)
        os.symlink(target, copy)

    def _copy_repository(self, directory: str) -> None:
        """Gives the view a git directory of its own, even where the original has only a pointer to one."""
        found = git_directories(self._origin / directory)
        if not found or not all(any(map(place.is_relative_to, self._own_places)) for place in found):
            return
        own, common = found
        copy = self._root / directory / ".git"
        for entry in os.scandir(common):
            # A linked worktree has its own HEAD, index and merge state.
            per_worktree = entry.name.isupper() or entry.name.startswith(("index", "rebase-", "sequencer"))
            if entry.name not in _NOT_COPIED_OF_GIT and not (per_worktree and own != common):
                self._copy_git_entry(entry, copy)
        for entry in os.scandir(own) if own != common else ():
            if entry.name not in {*_NOT_COPIED_OF_GIT, "reftable"}:
                self._copy_git_entry(entry, copy)
        # New objects go into the view. The others are read through a link that the sandbox mounts read-only.
        lent = self._root.parent / f"objects-{len(list(self._root.parent.glob('objects-*')))}"
        lent.symlink_to(common / "objects")
        (copy / "objects/info").mkdir(parents=True)
        (copy / "objects/pack").mkdir()
        (copy / "objects/info/alternates").write_bytes(os.fsencode(f"{lent}\n"))
        for config in (copy / "config", copy / "config.worktree"):
            if config.is_file() and re.search(rb"(?im)worktree|bare\s*(=\s*[^f\s]|$)", config.read_bytes()):
                for key in ("core.worktree", "core.bare"):
                    git(self._origin, "-C", "/", "config", "--file", str(config), "--unset-all", key)
        if own != common and (own / "reftable").exists():
            self._copy_head(own, copy)

    def _copy_head(self, source: Path, copy: Path) -> None:
        """For the reftable format, in which HEAD is not a file."""
        for command, value in (("update-ref", "--no-deref"), "rev-parse"), (("symbolic-ref",), "symbolic-ref"):
            done = git(self._origin, f"--git-dir={source}", value, "HEAD")
            if not done.returncode:
                git(self._origin, f"--git-dir={copy}", *command, "HEAD", os.fsdecode(done.stdout).strip())

    def _copy_git_entry(self, entry: os.DirEntry[str], directory: Path) -> None:
        copy = directory / entry.name
        directory.mkdir(parents=True, exist_ok=True)
        if entry.is_dir(follow_symlinks=False):
            copy.mkdir(exist_ok=True)
            for inner in os.scandir(entry):
                self._copy_git_entry(inner, copy)
        elif entry.is_symlink():
            if not entry.name.startswith("config") and not os.path.lexists(copy):
                self._copy_link(entry.path, str(copy))
        elif entry.is_file() and not entry.name.endswith(".lock"):
            copy.unlink(missing_ok=True)
            shutil.copy2(entry, copy)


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
