"""The files under a directory, and which of them have changed: walked once, then kept up to date.

A small tree is scanned each time. A large one is watched, or also scanned where the kernel cannot watch it.
"""

import os
import stat
import threading
import time
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.inotify import Watcher

WATCH_ABOVE = 80  # entries; fewer are scanned in less time than watching them takes
_SWEEP_UP_TO = 15_000
_TICK_NS = 20_000_000
UNSETTLED = 0


def stamp(status: os.stat_result, now_ns: int) -> int:
    """Differs after any change to a file. UNSETTLED if a change within the clock's present tick could go unseen."""
    changed = status.st_ctime_ns
    if abs(now_ns - changed) < (_TICK_NS if changed % 10_000_000 else 100 * _TICK_NS):
        return UNSETTLED
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, changed))


def in_git_directory(path: str) -> bool:
    return path.startswith(".git/") or "/.git/" in path


class _Outgrown(Exception):
    pass


class Cursor:
    """One reader's place in a tree's changes."""

    def __init__(self, tree: "Tree", everything: bool) -> None:
        self._tree, self._everything = tree, everything
        self.pending: set[str] | None = None

    def changes(self) -> set[str]:
        """The paths created, changed or removed since the last call; at first, all of them.

        No change is missed, but a path may be named that has not changed.
        """
        with self._tree.lock:
            self._tree.refresh()
            paths = self._tree.entries() if self.pending is None else self.pending
            self.pending = set()
            return {path.rstrip("/") for path in paths} if self._everything else set(_files_among(paths))


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.lock = threading.RLock()
        # Directories are spelled "a/b/", and the root "". Each maps paths to stamps or, if watched, to inodes.
        self._listings: dict[str, dict[str, int]] = {}
        self._base = os.path.join(root, "")
        self._watcher: Watcher | None = None
        self._may_watch = True
        self._cursors: list[Cursor] = []
        self._files: frozenset[str] | None = None
        self._changed: set[str] = set()
        self._now = self._looked = self._count = 0

    def files(self) -> Collection[str]:
        """The relative paths of all that is not a directory, ignored files too, but not the inside of any .git."""
        with self.lock:
            self.refresh()
            if self._files is None:
                self._files = frozenset(_files_among(self.entries()))
            return self._files

    def cursor(self, *, everything: bool = False) -> Cursor:
        """Follows the paths that `files` gives or, with `everything`, also directories and the inside of .git."""
        with self.lock:
            self._cursors.append(Cursor(self, everything))
            return self._cursors[-1]

    def entries(self) -> Iterator[str]:
        for listing in self._listings.values():
            yield from listing

    def close(self) -> None:
        with self.lock:
            self._may_watch = False
            self._stop_watching()

    def refresh(self) -> None:
        self._looked, self._now = self._now, time.time_ns()
        try:
            if self._watcher:
                self._follow_events(self._watcher)
            else:
                self._count = 0
                self._scan("")
        except _Outgrown:
            self._watch_afresh()
        except BaseException:
            self._stop_watching()  # an interrupt has dropped events; the next scan finds every stamp different
            raise
        for cursor in self._cursors:
            if cursor.pending is not None:
                cursor.pending |= self._changed
        self._changed = set()

    def _stop_watching(self) -> None:
        watcher, self._watcher = self._watcher, None
        if watcher:
            watcher.close()

    def _watch_afresh(self) -> None:
        from harness.inotify import Unwatchable, Watcher

        self._stop_watching()
        self._forget("")
        try:
            self._watcher = Watcher(self._base)
            self._scan("")
        except Unwatchable:
            self.close()
            self._scan("")
        except BaseException:
            self._stop_watching()
            raise

    def _scan(self, top: str) -> list[str]:
        """Returns the directories that it went through."""
        directories = [top]
        for directory in directories:
            if self._watcher:
                self._watcher.add(directory)
            old, new = self._listings.get(directory, {}), self._list(directory)
            for path in old.keys() - new.keys():
                self._remove(directory, path)
            if new.keys() - old.keys():
                self._files = None
            if any(cursor.pending is not None for cursor in self._cursors):
                self._changed.update(path for path, mark in new.items() if mark == UNSETTLED or old.get(path) != mark)
            self._listings[directory] = new
            directories += [path for path in new if path[-1] == "/"]
        return directories

    def _list(self, directory: str) -> dict[str, int]:
        listing = {}
        try:
            with os.scandir(self._base + directory) as entries:
                for entry in entries:
                    path = directory + entry.name + ("/" if entry.is_dir(follow_symlinks=False) else "")
                    listing[path] = entry.inode() if self._watcher else self._stamp(entry)
        except PermissionError:
            # Its files are out of sight but still there, and whoever hides them must go on doing so.
            return self._listings.get(directory, {})
        except OSError:
            return {}
        return listing

    def _stamp(self, entry: os.DirEntry[str]) -> int:
        self._count += 1
        if self._may_watch and self._count > WATCH_ABOVE:
            raise _Outgrown
        try:
            status = entry.stat(follow_symlinks=False)
        except OSError:
            return UNSETTLED
        return status.st_mode if stat.S_ISDIR(status.st_mode) else stamp(status, self._now)

    def _remove(self, directory: str, path: str) -> None:
        if path in self._listings.get(directory, {}):
            self._changed.add(path)
            self._files = None
            self._forget(path)
            del self._listings[directory][path]

    def _forget(self, top: str) -> None:
        waiting = [top] if top in self._listings else []
        while waiting:
            directory = waiting.pop()
            self._changed.update(self._listings.get(directory, ()))
            self._files = None
            waiting += [path for path in self._listings.pop(directory, ()) if path[-1] == "/"]
            if self._watcher:
                self._watcher.remove(directory)

    def _follow_events(self, watcher: "Watcher") -> None:
        from harness.inotify import REPLACED, WRITTEN, EventsLost, Unwatchable, hides_a_name

        try:
            happened = watcher.read()
            if not happened:
                return
            # A write is announced only under the name that it went through, and a hard link is another name.
            written = {
                (directory, directory + name): inode
                for (directory, name), mask in happened.items()
                if mask & WRITTEN and (inode := self._listings.get(directory, {}).get(directory + name))
            }
            # Old names go first, so that a directory that has moved is not known under two.
            for (directory, name), mask in happened.items():
                if mask & REPLACED:
                    self._remove(directory, directory + name + "/")
            shared: set[int] = set()
            for directory, name in [key for key in happened if key[0] in self._listings]:
                shared.update(self._look_at(directory, directory + name))
        except (EventsLost, Unwatchable):
            raise _Outgrown from None
        for (directory, path), inode in written.items():
            if self._listings.get(directory, {}).get(path) != inode:
                shared.add(inode)
        for listing in self._listings.values() if shared else ():
            if not shared.isdisjoint(listing.values()):
                self._changed.update(path for path, inode in listing.items() if inode in shared)
        doubt = any(hides_a_name(mask) and not in_git_directory(directory) for (directory, _), mask in happened.items())
        if doubt and sum(map(len, self._listings.values())) <= _SWEEP_UP_TO:
            self._changed.update(filter(self._changed_lately, self.entries()))

    def _look_at(self, directory: str, path: str) -> list[int]:
        """Brings one entry up to date. Returns the inodes that may have changed under other names."""
        try:
            status = os.lstat(self._base + path)
        except PermissionError:
            self._changed.add(path)
            return []
        except OSError:
            self._remove(directory, path)
            return []
        is_directory = stat.S_ISDIR(status.st_mode)
        self._remove(directory, path if is_directory else path + "/")
        path += "/" if is_directory else ""
        listing = self._listings.setdefault(directory, {})
        is_new = path not in listing
        if is_new:
            self._files = None
        listing[path] = status.st_ino
        self._changed.add(path)
        if not is_directory:
            return [status.st_ino] if status.st_nlink > 1 else []
        scanned = self._scan(path)  # also after a chmod, which may have brought its files into sight
        return [inode for below in scanned if is_new for inode in self._listings[below].values()]

    def _changed_lately(self, path: str) -> bool:
        try:
            return os.lstat(self._base + path).st_ctime_ns > self._looked - _TICK_NS
        except OSError:
            return False


def _files_among(paths: Iterable[str]) -> Iterator[str]:
    return (path for path in paths if path[-1] != "/" and not in_git_directory(path))
