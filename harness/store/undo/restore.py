"""Carries out a plan. Every path is reached one name at a time, so that no link can lead a write elsewhere."""

import errno
import os
import shutil
import stat
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.store.undo.history import State
from harness.store.undo.plan import Plan

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


class Restorer:
    def __init__(self, root: Path, plan: Plan) -> None:
        self._root, self._plan, self._contents = root, plan, plan.history.contents
        self._was = plan.found
        self._failures: dict[str, str] = {}

    def run(self) -> dict[str, str]:
        """Returns why each path that could not be restored could not."""
        with self._plan.history.database.transaction():
            self._contents.fetch(target.digest for target in self._plan.targets.values())
        paths = sorted(self._plan.targets)
        self._each(self._unlock, [path for path in paths if self._was[path].is_directory])
        self._each(self._move, list(self._plan.moves))
        self._each(self._clear, paths[::-1])
        self._each(self._create, paths)
        self._each(self._set_mode, paths[::-1])
        return self._failures

    def _each(self, action: Callable[[str, State], None], paths: list[str]) -> None:
        for path in paths:
            try:
                if path not in self._failures:
                    action(path, self._plan.targets[path])
            except OSError as error:
                blocked = error.errno in (errno.ELOOP, errno.ENOTDIR)
                self._failures[path] = "a link or a file is in its way" if blocked else error.strerror or str(error)
                if path in self._plan.moves:
                    self._failures[self._plan.moves[path]] = f"it could not be moved back to {path}"

    @contextmanager
    def _parent(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        *directories, name = path.lstrip("/").split("/")
        fd = os.open("/" if path[0] == "/" else self._root, _DIRECTORY)
        try:
            for directory in directories:
                if create:
                    with suppress(FileExistsError):
                        os.mkdir(directory, dir_fd=fd)
                fd, above = os.open(directory, _DIRECTORY, dir_fd=fd), fd
                os.close(above)
            with _writable(fd):
                yield fd, name
        finally:
            os.close(fd)

    def _chmod(self, path: str, mode: int) -> None:
        with self._parent(path) as (parent, name):
            try:
                os.chmod(name, stat.S_IMODE(mode), dir_fd=parent, follow_symlinks=False)
            except (NotImplementedError, ValueError):  # how Python says that it is a link
                raise OSError(errno.ELOOP, "") from None

    def _unlock(self, path: str, target: State) -> None:
        if self._was[path].mode & stat.S_IRWXU != stat.S_IRWXU:
            self._chmod(path, self._was[path].mode | stat.S_IRWXU)

    def _move(self, path: str, target: State) -> None:
        with self._parent(self._plan.moves[path]) as (source, old), self._parent(path, create=True) as (parent, new):
            _require_vacant(parent, new, os.lstat(old, dir_fd=source))
            os.rename(old, new, src_dir_fd=source, dst_dir_fd=parent)

    def _clear(self, path: str, target: State) -> None:
        was = self._was[path]
        if not was.mode or (target.mode and target.is_directory == was.is_directory):
            return
        with suppress(FileNotFoundError), self._parent(path) as (parent, name):
            try:
                (os.rmdir if was.is_directory else os.unlink)(name, dir_fd=parent)
            except OSError as error:
                if target.mode or error.errno != errno.ENOTEMPTY:  # else it holds someone else's files, and stays
                    raise

    def _create(self, path: str, target: State) -> None:
        if target.is_directory:
            with self._parent(path, create=True) as (parent, name), suppress(FileExistsError):
                # Its own mode at once: were this undo cut short, the next would take any other for the user's choice.
                mode = stat.S_IMODE(target.mode) | stat.S_IRWXU
                os.mkdir(name, mode, dir_fd=parent)
                _adopt(parent, name, os.fstat(parent))
                self._chmod(path, mode)
        elif target.mode and target.kept:
            with self._parent(path, create=True) as (parent, name):
                if not self._was[path].digest:
                    _require_vacant(parent, name)
                self._replace(parent, name, target)

    def _replace(self, parent: int, name: str, target: State) -> None:
        draft = f".harness-undo-{zlib.crc32(os.fsencode(name)):08x}"
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=parent)  # left by an undo that was killed
        try:
            with self._contents.open(target.digest) as content:
                if stat.S_ISLNK(target.mode):
                    os.symlink(content.read(), draft, dir_fd=parent)
                else:
                    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=parent), "wb") as file:
                        shutil.copyfileobj(content, file)
                        os.fchmod(file.fileno(), stat.S_IMODE(target.mode))
            _adopt(parent, draft, os.fstat(parent))
            os.replace(draft, name, src_dir_fd=parent, dst_dir_fd=parent)
        except BaseException:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=parent)
            raise

    def _set_mode(self, path: str, target: State) -> None:
        if target.is_directory or not target.kept:
            self._chmod(path, target.mode)


def _require_vacant(parent: int, name: str, mover: os.stat_result | None = None) -> None:
    """Where letter case does not count, a name that is not listed may still be that of the user's file."""
    with suppress(FileNotFoundError):
        there = os.lstat(name, dir_fd=parent)
        if not (mover and os.path.samestat(there, mover)):
            raise FileExistsError(errno.EEXIST, "something else has taken its place")


@contextmanager
def _writable(directory: int) -> Iterator[None]:
    """A file in a read-only directory can be changed, but not replaced."""
    status = os.fstat(directory)
    if status.st_mode & stat.S_IWUSR or status.st_uid != os.geteuid():
        yield
        return
    os.chmod(directory, status.st_mode | stat.S_IWUSR)
    try:
        yield
    finally:
        os.chmod(directory, status.st_mode)


def _adopt(parent: int, name: str, owner: os.stat_result) -> None:
    """Root, as in a container, must not take over the files of whoever owns the directory."""
    if os.geteuid() == 0 != owner.st_uid:
        with suppress(OSError):
            os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
