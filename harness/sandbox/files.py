"""Touching, from outside, the places that commands can write, and so can have rigged."""

import os
import shutil
import stat
from contextlib import suppress

from harness.paths import parents, within


def status_of(path: str, root: str) -> os.stat_result | None:
    """`lstat`, undoing any `chmod` by which a command would keep `path` out of the next plan."""
    try:
        return os.lstat(path)
    except PermissionError:
        open_up(path, root)
        with suppress(OSError):
            return os.lstat(path)
    except OSError:
        pass
    return None


def open_up(path: str, root: str, bits: int = stat.S_IRUSR | stat.S_IXUSR) -> None:
    """Give the owner `bits` on each directory from `root` down to `path`."""
    for directory in reversed([up for up in (path, *parents(path)) if within(up, root)]):
        with suppress(OSError):
            mode = os.lstat(directory).st_mode
            if stat.S_ISDIR(mode) and mode & bits != bits:
                os.chmod(directory, stat.S_IMODE(mode) | bits)


def read_regular(path: str, limit: int = 1 << 20) -> str:
    """The start of a file; empty if it is missing, or is a FIFO that would never answer."""
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return os.fsdecode(file.read(limit)) if stat.S_ISREG(os.fstat(file.fileno()).st_mode) else ""
    except OSError:
        return ""


def is_socket(path: str) -> bool:
    with suppress(OSError):
        return stat.S_ISSOCK(os.stat(path).st_mode)
    return False


def put(root: str, relative: str, content: str | None, mode: int = 0o600) -> None:
    """Make a file, or with no content a directory, replacing any link on the way instead of following it."""
    *directories, name = relative.split("/") + ([""] if content is None else [])
    at = os.open(root, os.O_RDONLY)
    try:
        for directory in directories:
            with suppress(FileNotFoundError):
                if not stat.S_ISDIR(os.lstat(directory, dir_fd=at).st_mode):
                    os.unlink(directory, dir_fd=at)
            with suppress(FileExistsError):
                os.mkdir(directory, dir_fd=at)
            above, at = at, os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=at)
            os.close(above)
        if content is not None:
            with suppress(FileNotFoundError):
                is_directory = stat.S_ISDIR(os.lstat(name, dir_fd=at).st_mode)
                shutil.rmtree(name, dir_fd=at) if is_directory else os.unlink(name, dir_fd=at)
            with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, dir_fd=at), "wb") as file:
                os.fchmod(file.fileno(), mode)
                file.write(os.fsencode(content))
    finally:
        os.close(at)
