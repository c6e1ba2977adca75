"""Linux's change notifications, for directories."""

import ctypes
import errno
import os
import struct
from collections.abc import Iterator

_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVED_FROM, _MOVED_TO, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0x40, 0x80, 0x100, 0x200
_DELETE_SELF, _MOVE_SELF, _UNMOUNT, _OVERFLOW = 0x400, 0x800, 0x2000, 0x4000
_ONLY_DIRECTORY, _DONT_FOLLOW, _IS_DIRECTORY = 0x1000000, 0x2000000, 0x40000000
REPLACED = _CREATE | _DELETE | _MOVED_FROM | _MOVED_TO
_GONE = _DELETE_SELF | _MOVE_SELF
WRITTEN = _MODIFY | _ATTRIB | _CLOSE_WRITE  # a write through mmap shows only as the close
_WANTED = WRITTEN | REPLACED | _GONE | _ONLY_DIRECTORY | _DONT_FOLLOW
_HEADER = struct.Struct("iIII")
# NFS, 9p, FUSE and virtiofs, three kinds of SMB, Ceph, VirtualBox: another machine's changes are not announced.
_SHARED_FILE_SYSTEMS = {0x6969, 0x1021997, 0x65735546, 0x517B, 0xFF534D42, 0xFE534D42, 0xC36400, 0x786F4256}

Events = dict[tuple[str, str], int]  # the mask of all that has happened to each (directory, name)


def hides_a_name(mask: int) -> bool:
    """Whether a file may have come and gone here without its inode being seen."""
    arrivals = mask & (_CREATE | _MOVED_TO)
    return bool(arrivals and mask & (_DELETE | _IS_DIRECTORY)) or arrivals == _CREATE | _MOVED_TO


class Unwatchable(Exception):
    """The kernel cannot tell of every change here, or has just failed to."""


class Watcher:
    def __init__(self, root: str) -> None:
        self._root = root
        self._libc = ctypes.CDLL(None, use_errno=True)
        if not hasattr(self._libc, "inotify_init1") or self._file_system() in _SHARED_FILE_SYSTEMS:
            raise Unwatchable
        self._fd: int = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        if self._fd < 0:
            raise Unwatchable
        self._directories: dict[int, str] = {}
        self._watches: dict[str, int] = {}

    def _file_system(self) -> int:
        result = (ctypes.c_ulong * 32)()
        self._libc.statfs(os.fsencode(self._root), result)
        return int(result[0]) & 0xFFFFFFFF

    def add(self, directory: str) -> None:
        watch = self._libc.inotify_add_watch(self._fd, os.fsencode(os.path.join(self._root, directory)), _WANTED)
        if watch >= 0:
            self._directories[watch], self._watches[directory] = directory, watch
        elif not directory or ctypes.get_errno() in (errno.ENOSPC, errno.ENOMEM):
            raise Unwatchable

    def remove(self, directory: str) -> None:
        watch = self._watches.pop(directory, -1)
        # After a rename, the watch may already stand for the new name.
        if self._directories.get(watch) == directory:
            del self._directories[watch]
            self._libc.inotify_rm_watch(self._fd, watch)

    def read(self) -> Events:
        """What has happened since the last call."""
        happened: Events = {}
        for watch, mask, name in self._events():
            directory = self._directories.get(watch)
            if mask & (_OVERFLOW | _UNMOUNT) or (directory == "" and mask & _GONE):
                raise Unwatchable
            if directory is not None and name:
                happened[directory, name] = happened.get((directory, name), 0) | mask
        return happened

    def _events(self) -> Iterator[tuple[int, int, str]]:
        size = 1 << 16
        while True:
            try:
                data = os.read(self._fd, size)
            except BlockingIOError:
                return
            offset = 0
            while offset < len(data):
                watch, mask, _, length = _HEADER.unpack_from(data, offset)
                offset += _HEADER.size + length
                yield watch, mask, os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
            if len(data) < size // 2:  # drained; a busy writer must not keep this loop going
                return

    def close(self) -> None:
        os.close(self._fd)
