"""The files under a directory, and which of them have changed: walked once, then kept up to date.

A small tree is scanned each time. A large one is watched, or also scanned where the kernel cannot watch it.
"""

import os
import stat
import threading
import time
from collections.abc import Collection, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from harness.inotify import Events, Watcher

WATCH_ABOVE = 80  # entries; fewer are scanned in less time than watching them takes
SWEEP_UP_TO = 15_000  # entries; more are swept only on request
UNSETTLED = 0
_TICK_NS = 20_000_000


def stamp(status: os.stat_result, now_ns: int) -> int:
    """Differs after any change to a file. UNSETTLED if a change within the clock's present tick could go unseen."""
    changed = status.st_ctime_ns
    is_coarse = not changed % 10_000_000  # a file system that counts in hundredths or whole seconds
    if abs(now_ns - changed) < (100 * _TICK_NS if is_coarse else _TICK_NS):
        return UNSETTLED
    return hash((status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, changed))


def in_git_directory(path: str) -> bool:
    return path.startswith(".git/") or "/.git/" in path


class _StartAfresh(Exception):
    """The tree has grown too large to scan, or its watcher has lost track."""


class Cursor:
    """One reader's place in a tree's changes."""

    def __init__(self, tree: "Tree") -> None:
        self._tree = tree
        self.pending: set[str] | None = None

    def changes(self) -> set[str]:
        """The paths created, changed or removed since the last call; at first, all of them.

        That includes directories and the inside of .git. A path may be named that has not changed.
        """
        with self._tree.lock:
            self._tree.refresh()
            pending, self.pending = self.pending, set()
            return self._tree.paths() if pending is None else {path.rstrip("/") for path in pending}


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
        self._files: dict[str, int] | None = None
        self._changed: set[str] = set()
        self._now = self._scanned = self._unswept_since = 0

    def files(self) -> Collection[str]:
        """The relative paths of all that is not a directory, ignored files too, but not the inside of any .git."""
        with self.lock:
            self.refresh()
            if self._files is None:
                files: dict[str, int] = {}  # unlike a set it keeps the walk's order, which is faster to go through
                for directory, listing in self._listings.items():
                    files.update({} if in_git_directory(directory) else listing)
                for directory in self._listings:
                    files.pop(directory, None)
                self._files = files
            return self._files.keys()

    def paths(self) -> set[str]:
        """All that was there at the last refresh."""
        paths = set(self._entries())
        paths.difference_update(self._listings)
        paths.update(directory[:-1] for directory in self._listings if directory)
        return paths

    def cursor(self) -> Cursor:
        with self.lock:
            self._cursors.append(Cursor(self))
            return self._cursors[-1]

    def close(self) -> None:
        with self.lock:
            self._may_watch = False
            self._stop_watching()

    def refresh(self, *, sweep: bool = False) -> None:
        """A watcher misses a write through a hard link that is removed again. A `sweep` finds it by its time."""
        with self.lock:
            earlier, self._now = self._now, time.time_ns()
            try:
                if self._watcher:
                    self._follow(self._watcher, earlier)
                else:
                    self._scanned = 0
                    self._scan("")
            except _StartAfresh:
                self._watch_afresh()
            except BaseException:
                self._stop_watching()  # an interrupt has dropped events; the next scan finds every stamp different
                raise
            if self._unswept_since and (sweep or sum(map(len, self._listings.values())) <= SWEEP_UP_TO):
                self._changed.update(filter(self._changed_unswept, self._entries()))
                self._unswept_since = 0
            for cursor in self._cursors:
                if cursor.pending is not None:
                    cursor.pending |= self._changed
            self._changed = set()

    def _entries(self) -> Iterator[str]:
        return chain.from_iterable(self._listings.values())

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
        is_followed = any(cursor.pending is not None for cursor in self._cursors)
        for directory in directories:
            if self._watcher:
                self._watcher.add(directory)
            old, new = self._listings.get(directory, {}), self._list(directory)
            if old.keys() != new.keys():
                self._files = None
                for path in old.keys() - new.keys():
                    self._remove(directory, path)
            if is_followed:
                self._changed.update(path for path, mark in new.items() if mark == UNSETTLED or old.get(path) != mark)
            self._listings[directory] = new
            directories += [path for path in new if path[-1] == "/"]
        return directories

    def _list(self, directory: str) -> dict[str, int]:
        mark = os.DirEntry.inode if self._watcher else self._stamp
        try:
            with os.scandir(self._base + directory) as entries:
                return {
                    f"{directory}{entry.name}{'/' if entry.is_dir(follow_symlinks=False) else ''}": mark(entry)
                    for entry in entries
                }
        except PermissionError:
            # Its files are out of sight but still there, and whoever hides them must go on doing so.
            return self._listings.get(directory, {})
        except OSError:
            return {}

    def _stamp(self, entry: os.DirEntry[str]) -> int:
        self._scanned += 1
        if self._may_watch and self._scanned > WATCH_ABOVE:
            raise _StartAfresh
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

    def _follow(self, watcher: "Watcher", since: int) -> None:
        from harness.inotify import Unwatchable, hides_a_name

        try:
            events = watcher.read()
            inodes = self._take_in(events)
        except Unwatchable:
            raise _StartAfresh from None
        # A write is announced only under the name that it went through, and a hard link is another name.
        for listing in self._listings.values() if inodes else ():
            if not inodes.isdisjoint(listing.values()):
                self._changed.update(path for path, inode in listing.items() if inode in inodes)
        if any(hides_a_name(mask) and not in_git_directory(directory) for (directory, _), mask in events.items()):
            self._unswept_since = self._unswept_since or since

    def _take_in(self, events: "Events") -> set[int]:
        """Returns the inodes that may have changed under other names."""
        from harness.inotify import REPLACED, WRITTEN

        written = {place: self._inode(*place) for place, mask in events.items() if mask & WRITTEN}
        # Old names go first, so that a directory that has moved is not known under two.
        for (directory, name), mask in events.items():
            if mask & REPLACED:
                self._remove(directory, directory + name + "/")
        inodes: set[int] = set()
        for directory, name in [place for place in events if place[0] in self._listings]:
            inodes.update(self._look_at(directory, directory + name))
        return inodes | {inode for place, inode in written.items() if inode and inode != self._inode(*place)}

    def _inode(self, directory: str, name: str) -> int | None:
        return self._listings.get(directory, {}).get(directory + name)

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

    def _changed_unswept(self, path: str) -> bool:
        try:
            return os.lstat(self._base + path).st_ctime_ns > self._unswept_since - _TICK_NS
        except OSError:
            return False
