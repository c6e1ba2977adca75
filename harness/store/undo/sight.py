"""What is at a path right now, as a checkpoint counts it."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from harness.paths import parents

_KINDS = stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK


class Sight:
    """It remembers directories, so it serves for one look. Paths are relative to `root`, or absolute."""

    def __init__(self, root: Path, *, ignores_case: bool) -> None:
        self._base, self._ignores_case = os.path.join(root, ""), ignores_case
        self._is_directory = {"": True}
        self._listings: dict[str, set[str]] = {}

    def absolute(self, path: str) -> str:
        return path if path[0] == "/" else self._base + path

    def status(self, path: str) -> os.stat_result | None:
        """None for what is missing, lies behind a link, or is a socket or the like. Raises if it is out of sight."""
        parent, _, name = path.rpartition("/")
        if parent not in self._is_directory:
            self._look_down_to(parent)
        if not self._is_directory[parent]:
            return None
        try:
            status = os.lstat(self.absolute(path))
            if self._ignores_case and path[0] != "/" and name not in self._listing(parent):
                return None
        except (FileNotFoundError, NotADirectoryError):
            return None
        return status if stat.S_IFMT(status.st_mode) in _KINDS else None

    def sizes(self, paths: Iterable[str]) -> dict[str, int]:
        """Of the regular files among `paths` that are in sight."""
        sizes = {}
        for path in paths:
            with suppress(OSError):
                if (status := self.status(path)) and stat.S_ISREG(status.st_mode):
                    sizes[path] = status.st_size
        return sizes

    def _look_down_to(self, directory: str) -> None:
        for each in reversed([directory, *takewhile(lambda up: up not in self._is_directory, parents(directory))]):
            status = self.status(each)
            self._is_directory[each] = status is not None and stat.S_ISDIR(status.st_mode)

    def _listing(self, directory: str) -> set[str]:
        if directory not in self._listings:
            self._listings[directory] = set(os.listdir(self._base + directory))
        return self._listings[directory]
