"""Opening and replacing the very file that was judged, whatever has happened to its path since."""

import codecs
import errno
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from harness.errors import NO_OTHER_ROUTE, ToolError
from harness.events import Json
from harness.tools.base import Tool, ToolContext

# O_PATH needs no permission to list a directory, only to pass through it.
_DIRECTORY = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_LONGEST_PATH = 4000
_KEPT_ATTRIBUTES = ("user.", "system.", "security.selinux")  # not signatures or privileges of the old content


@dataclass(frozen=True)
class Target:
    name: str  # as the model is told it
    path: str  # as the rules judged it, with no links
    source: str  # where its bytes are: `path`, except for what a dry run borrows


class PathTool(Tool):
    """A tool whose subject is a path."""

    runs_in_dry_run = True

    def subject(self, args: Json) -> str:
        path: str = args.get("path") or "."
        if "\0" in path or "\n" in path or len(path) > _LONGEST_PATH:
            raise ToolError("path must be the name of a file, such as src/app.py.")
        return path

    def target(self, args: Json, context: ToolContext) -> Target:
        workspace = context.workspace
        given, path = next(iter(context.resolved.items()))
        source = path
        if workspace.origin and any(Path(path).is_relative_to(workspace.root / part) for part in workspace.borrowed):
            # The links in a borrowed tree were not there to be judged.
            source = os.path.realpath(workspace.origin / Path(path).relative_to(workspace.root))
            if (led_to := workspace.in_view(source)) != path and not context.policy.readable(led_to):
                raise ToolError(f"{self.subject(args)} is a link to a file that a dry run may not read.")
        # Outside, a path keeps its given name: that of the session's private /tmp would mean nothing.
        outside = not any(Path(spelling).is_relative_to(workspace.root) for spelling in (given, path))
        return Target(workspace.display(given if outside else path), path, source)


@contextmanager
def explained(target: Target) -> Iterator[None]:
    """Turns the system's errors into the model's."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENOTDIR):
            advice = "a part of its path is not a folder, or has just become a link. Check the path with glob"
        elif error.errno in (errno.ENOSPC, errno.EDQUOT):
            advice = "the disk is full, and nothing was written. Tell the user to free some space"
        else:
            advice = f"{error.strerror}. Nothing was changed. Use another file, or tell the user"
        raise ToolError(f"{target.name}: {advice}.") from None


@contextmanager
def open_directory(path: str, *, create: bool = False) -> Iterator[int]:
    """Walks down to the absolute `path` a name at a time, following no link."""
    directory = os.open("/", _DIRECTORY)
    try:
        for name in filter(None, path.split("/")):
            if create and not _status(name, directory):
                os.mkdir(name, dir_fd=directory)
            parent, directory = directory, os.open(name, _DIRECTORY, dir_fd=directory)
            os.close(parent)
        yield directory
    finally:
        os.close(directory)


def _status(name: str, directory: int) -> os.stat_result | None:
    try:
        return os.stat(name, dir_fd=directory, follow_symlinks=False)
    except FileNotFoundError:
        return None


def open_file(target: Target, context: ToolContext) -> BinaryIO:
    """A regular file that is not a denied one under another name."""
    parent, name = os.path.split(target.source)
    with open_directory(parent) as directory:
        # Looked at first, since merely opening a pipe or a device has effects.
        _require_regular(os.stat(name or ".", dir_fd=directory, follow_symlinks=False), target)
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=directory)
    try:
        status = os.fstat(descriptor)
        _require_regular(status, target)
        if status.st_nlink > 1 and any(_is_file(status, denied) for denied in context.denied_files()):
            raise ToolError(f"{target.name} is a hard link to a file that the rules deny. {NO_OTHER_ROUTE}")
    except BaseException:
        os.close(descriptor)
        raise
    return os.fdopen(descriptor, "rb")


def _require_regular(status: os.stat_result, target: Target) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError(f'{target.name} is a folder. Name a file; glob(pattern="{target.name}/**") lists them.')
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
        kind = "a named pipe (FIFO)" if stat.S_ISFIFO(status.st_mode) else "a device or a socket"
        raise ToolError(f"{target.name} is {kind}, not a regular file. Use another file.")


def _is_file(status: os.stat_result, path: str) -> bool:
    try:
        return os.path.samestat(status, os.stat(path))
    except OSError:
        return False


def require_text(file: BinaryIO, target: Target) -> None:
    head = os.pread(file.fileno(), 8192, 0)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        encoding = "UTF-32" if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)) else "UTF-16"
        raise ToolError(
            f"{target.name} is {encoding} text, and this tool takes UTF-8. "
            f"Search it with grep, or convert it with bash: iconv -f {encoding} -t UTF-8"
        )
    if b"\0" in head:
        size = os.fstat(file.fileno()).st_size
        raise ToolError(f"{target.name} is a binary file of {size} bytes, not text. Use another file.")


def replace_file(target: Target, pieces: Iterable[bytes | memoryview], before: os.stat_result | None) -> None:
    """Writes all of `pieces` or nothing, and only if the file is still as it was `before`."""
    parent, name = os.path.split(target.path)
    temporary = f".harness-{os.urandom(6).hex()}.tmp"
    with open_directory(parent, create=True) as directory:
        if before and not os.access(name, os.W_OK, dir_fd=directory):
            raise ToolError(f"{target.name} is read-only, so nothing was written. Tell the user.")
        try:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(temporary, flags, 0o600 if before else 0o666, dir_fd=directory), "wb") as file:
                file.writelines(pieces)
                file.flush()
                if before:
                    _copy_metadata(target.path, before, file.fileno())
                os.fsync(file.fileno())
            if _version(_status(name, directory)) != _version(before):
                raise ToolError(f"{target.name} changed just now, so nothing was written. Read it, then try again.")
            os.replace(temporary, name, src_dir_fd=directory, dst_dir_fd=directory)
        except BaseException:
            with suppress(OSError):
                os.unlink(temporary, dir_fd=directory)
            raise


def _copy_metadata(path: str, before: os.stat_result, descriptor: int) -> None:
    for owner, group in ((-1, before.st_gid), (before.st_uid, -1)):
        with suppress(OSError):  # any member may keep the group, but only root may give a file away
            os.fchown(descriptor, owner, group)
    if sys.platform == "linux":
        # Access control lists are among these: without its list, a file's mode would open it to its whole group.
        with suppress(OSError):
            for name in os.listxattr(path, follow_symlinks=False):
                if name.startswith(_KEPT_ATTRIBUTES):
                    with suppress(OSError):
                        os.setxattr(descriptor, name, os.getxattr(path, name, follow_symlinks=False))
    os.fchmod(descriptor, stat.S_IMODE(before.st_mode))


def _version(status: os.stat_result | None) -> tuple[int, ...] | None:
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status else None
