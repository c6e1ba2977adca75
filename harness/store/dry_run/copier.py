"""Copies files and links into a view, so that nothing done there can reach the real tree."""

import errno
import os
import signal
import stat
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from harness.store.originals import CHUNK_BYTES, Originals, Pack, chunks

FILES_A_PROCESS = 2000  # at least
_MOST_PROCESSES = 8


class Copier:
    """Paths are relative, and the same in the real tree and in the view. `stack` closes the originals."""

    def __init__(self, origin: Path, root: Path, stack: ExitStack) -> None:
        self._origin, self._root, self._stack = str(origin), str(root), stack
        self.real_targets: dict[str, str] = {}  # of the links
        self._pack = self._new_pack()
        self._modes: dict[str, int] = {}  # of the directories
        self._files: list[str] = []
        self._first_names: dict[tuple[int, int], str] = {}
        self._other_names: list[tuple[str, str]] = []

    def add_directory(self, path: str, status: os.stat_result) -> None:
        os.mkdir(f"{self._root}/{path}")
        self._modes[path] = stat.S_IMODE(status.st_mode)
        self._pack.add(path, status.st_mode)

    def add_link(self, path: str) -> None:
        source, copy = f"{self._origin}/{path}", f"{self._root}/{path}"
        self.real_targets[path] = os.readlink(source)
        os.symlink(target := os.fsencode(target_in_view(source, copy, self._origin, self._root)), copy)
        self._pack.add(path, os.lstat(copy).st_mode, len(target), [target])

    def add_file(self, path: str, status: os.stat_result) -> None:
        self._files.append(path)
        if (
            status.st_nlink > 1
            and (first := self._first_names.setdefault((status.st_dev, status.st_ino), path)) != path
        ):
            self._other_names.append((f"{self._root}/{first}", f"{self._root}/{path}"))

    def finish(self) -> Originals:
        packs = self._copy_in_shares(self._files)
        self._files = []
        # Two names of one file stay so, or the second name of a denied file could be read.
        for first, other in self._other_names:
            if os.path.exists(first) and os.path.exists(other):
                os.unlink(other)
                os.link(first, other)
        for path, mode in reversed(self._modes.items()):  # last, since some are read-only
            os.chmod(f"{self._root}/{path}", mode)
        return Originals(packs)

    def _new_pack(self) -> Pack:
        pack = Pack(Path(self._root).parent)
        self._stack.callback(pack.file.close)
        return pack

    def _copy_in_shares(self, files: list[str]) -> list[Pack]:
        """A process for each core. Threads would spend longer on handing over the interpreter than on copying."""
        count = max(1, min(_MOST_PROCESSES, os.cpu_count() or 1, len(files) // FILES_A_PROCESS))
        packs = [self._pack, *(self._new_pack() for _ in range(count - 1))]
        shares = [files[len(files) * n // count : len(files) * (n + 1) // count] for n in range(count)]
        with ExitStack() as children:
            for share, pack in zip(shares[1:], packs[1:], strict=True):
                children.enter_context(_in_a_child(partial(self._copy_files, share, pack)))
            self._copy_files(shares[0], self._pack)
        return packs

    def _copy_files(self, paths: list[str], pack: Pack) -> None:
        """On bare descriptors, since making file objects would take as long as copying a small file."""
        for path in paths:
            try:
                source = os.open(f"{self._origin}/{path}", os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            except OSError:  # out of sight in the real tree too, or just removed
                continue
            try:
                if stat.S_ISREG((status := os.fstat(source)).st_mode):
                    self._copy_file(source, path, status, pack)
            finally:
                os.close(source)
        pack.file.flush()

    def _copy_file(self, source: int, path: str, status: os.stat_result, pack: Pack) -> None:
        size, done, chunk = status.st_size, 0, b""
        copy = os.open(f"{self._root}/{path}", os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            while done < size and (chunk := os.pread(source, min(CHUNK_BYTES, size - done), done)):
                done += os.write(copy, chunk)
            pack.add(path, status.st_mode, done, [chunk] if len(chunk) == done else chunks(copy, done))
            os.chmod(copy, stat.S_IMODE(status.st_mode))
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))
        finally:
            os.close(copy)


@contextmanager
def _in_a_child(work: Callable[[], None]) -> Iterator[None]:
    # The child only reads and writes files, so it cannot trip over another thread's lock.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        code = errno.EINTR
        try:
            work()
            code = 0
        except OSError as error:
            code = error.errno or errno.EIO
        finally:
            os._exit(code)
    try:
        yield
    except BaseException:
        os.kill(child, signal.SIGKILL)
        raise
    finally:
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if code:
        raise OSError(code, os.strerror(code if code > 0 else errno.EINTR))


def target_in_view(link: str, copy: str, origin: str, root: str) -> str:
    """A link that leads into the real tree, by whatever way, leads into the view."""
    target = os.readlink(link)
    climbs_out = os.path.normpath(os.path.join(os.path.relpath(os.path.dirname(link), origin), target)).startswith("..")
    if not (os.path.isabs(target) or climbs_out):
        return target
    real = Path(os.path.realpath(link))
    if real.is_relative_to(origin):
        return os.path.relpath(root / real.relative_to(origin), os.path.dirname(copy))
    return target if os.path.isabs(target) else str(real)
