"""Stand-ins for hidden files, made so that git takes each for the unchanged original and never stages it."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from harness.git import git, git_directories
from harness.sandbox.files import read_regular, status_of
from harness.sandbox.mounts import Kind, Mount, nearest, within
from harness.sandbox.places import Places
from harness.workspace import Workspace

NOTICE = b"# Hidden by a Read rule: the real content is not available to commands.\n"
# Whatever git reads in a mask, it gets what the index already has. For an untracked mask that fails, as it should.
_FILTER = '\n[filter "harness-mask"]\n\tclean = git cat-file blob :0:%f\n\tsmudge = cat\n\trequired = true\n'
# A mask can have the size and the time that the index remembers, but not the inode.
_BY_SIZE_AND_TIME = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
_MOST_NAMES = 100
_IGNORES = ".config/git/ignore"
_INDEX_ENTRY = rb"(?s)(\d+) (\w+) \d\t([^\0]*)\0.*?mtime: (\d+):(\d+).*?size: (\d+)[^\n]*\n"
_SECRET_SETTING = r"(?im)^[ \t]*(extraheader|password|smtppass|token|oauth-?token)[ \t]*=.*\n?"


class _Tracked(NamedTuple):
    mode: int
    blob: str
    mtime_ns: int
    size: int


class _Repository(NamedTuple):
    top: str
    own: str
    common: str


class Masks:
    def __init__(self, workspace: Workspace, places: Places) -> None:
        self._workspace = workspace
        self._root = str(workspace.root)
        self._places = places
        self._numbers = count()
        self._made: dict[object, str] = {}
        self._indexes: dict[_Repository, tuple[object, dict[str, dict[str, _Tracked]]]] = {}

    def plain(self, path: str) -> Mount:
        is_directory = os.path.isdir(path)
        return Mount(Kind.MASK, path, self._stand_in(path, {}) if is_directory else self._file_with(NOTICE))

    def in_workspace(
        self, hidden: Iterable[str], ignored: Iterable[str], configs: set[str], may_cover: Callable[[str], bool]
    ) -> list[Mount]:
        """The masks, and the copies of git's settings that go with them. `configs` are copied in any case."""
        groups, others = self._by_repository(hidden), self._by_repository(ignored)
        loose = groups.pop(None, [])
        mounts = [*map(self.plain, loose), *self._ignored_everywhere(loose)]
        additions = dict.fromkeys(configs, "")
        for repository in filter(None, groups | others):
            paths = groups.get(repository, [])
            tracked = self._tracked(repository, paths)
            mounts += [Mount(Kind.MASK, path, self._stand_in(path, tracked.get(path, {}))) for path in paths]
            config = f"{repository.common}/config"
            if may_cover(config) and os.path.isfile(config) and not os.path.islink(config):
                additions[config] = _FILTER + (_BY_SIZE_AND_TIME if tracked or repository in others else "")
                mounts += self._info(repository, paths, others.get(repository, []))
        for path, addition in additions.items():
            original = read_regular(path)
            if (edited := without_credentials(original) + addition) != original:
                mounts.append(Mount(Kind.COPY, path, self._file_with(os.fsencode(edited))))
        return mounts

    def as_in_the_index(self, locked: Iterable[str], hidden: set[str]) -> Iterator[Mount]:
        """Stand-ins for the files in `locked` that the user has changed, which a stash would try to reset."""
        groups = self._by_repository(locked)
        for repository in filter(None, groups):
            tracked = self._tracked(repository, groups[repository])
            for path, entry in (each for inside in tracked.values() for each in inside.items()):
                if not nearest(path, hidden) and _is_changed(path, entry):
                    asked = ("-C", repository.top, "cat-file", "blob", entry.blob)
                    Path(place := self._new_place()).write_bytes(git(self._workspace.real_root, *asked).stdout)
                    _stamp(place, entry)
                    yield Mount(Kind.COPY, path, place)

    def _ignored_everywhere(self, paths: list[str]) -> list[Mount]:
        """For `git init && git add -A`, where there is no repository yet."""
        if not paths:
            return []
        names = sorted({f"**/{_pattern(os.path.basename(path))}" for path in paths})
        text = "\n".join([self._places.users_ignores, *names, ""])
        return [Mount(Kind.COPY, f"{self._places.home}/{_IGNORES}", self._file_with(os.fsencode(text)))]

    def _by_repository(self, paths: Iterable[str]) -> dict[_Repository | None, list[str]]:
        @cache
        def repository_at(top: str) -> _Repository | None:
            if not within(top, self._root):
                return None
            found = os.path.lexists(f"{top}/.git") and git_directories(Path(top))
            return _Repository(top, *map(str, found)) if found else repository_at(top.rpartition("/")[0])

        groups: dict[_Repository | None, list[str]] = {}
        for path in sorted(paths):
            groups.setdefault(repository_at(path.rpartition("/")[0]), []).append(path)
        return groups

    def _tracked(self, repository: _Repository, paths: list[str]) -> dict[str, dict[str, _Tracked]]:
        """For each of `paths`, what the index has at or under it."""
        index = status_of(f"{repository.own}/index", self._root)
        if not (paths and index and stat.S_ISREG(index.st_mode)):
            return {}
        key = index.st_ino, index.st_ctime_ns, paths
        if repository not in self._indexes or self._indexes[repository][0] != key:
            # Git compares each entry with each name that it is given.
            named = paths if len(paths) < _MOST_NAMES else []
            asked = ("-C", repository.top, "--literal-pathspecs", "ls-files", "-z", "--stage", "--debug", "--", *named)
            wanted, found = set(paths), dict[str, dict[str, _Tracked]]()
            for mode, blob, name, s, ns, size in re.findall(
                _INDEX_ENTRY, git(self._workspace.real_root, *asked).stdout
            ):
                path = f"{repository.top}/{os.fsdecode(name)}"
                if (top := nearest(path, wanted)) and "/../" not in path:
                    entry = _Tracked(int(mode, 8), blob.decode(), int(s) * 10**9 + int(ns), int(size))
                    found.setdefault(top, {})[path] = entry
            self._indexes[repository] = key, found
        return self._indexes[repository][1]

    def _stand_in(self, path: str, inside: dict[str, _Tracked]) -> str:
        is_directory = os.path.isdir(path)
        if not inside and not is_directory:
            return self._file_with(NOTICE)
        key = frozenset(inside.items()), path if inside else None
        if key not in self._made:
            place = self._new_place()
            if is_directory:
                os.mkdir(place)
            # Links go last, so that nothing is written through one.
            for name, entry in sorted(inside.items(), key=lambda item: (stat.S_ISLNK(item[1].mode), -len(item[0]))):
                with suppress(FileExistsError, FileNotFoundError, NotADirectoryError):
                    _imitate(name, entry, place + name[len(path) :])
            self._made[key] = place
        return self._made[key]

    def _info(self, repository: _Repository, paths: list[str], ignored: list[str]) -> list[Mount]:
        info = f"{repository.common}/info"
        if os.path.islink(info):
            return []
        patterns = [(_pattern(path[len(repository.top) :]), os.path.isdir(path)) for path in paths]
        additions = {
            "exclude": [_pattern(path[len(repository.top) :]) for path in (*paths, *ignored)],
            "attributes": [f"{pattern}{'/**' * is_dir} filter=harness-mask -text" for pattern, is_dir in patterns],
            "sparse-checkout": [],
        }
        mounts = [Mount(Kind.SCRATCH, info, "")]
        for name, lines in additions.items():
            path = f"{info}/{name}"
            if text := "\n".join(["" if os.path.islink(path) else read_regular(path), *lines]):
                mounts.append(Mount(Kind.COPY, path, self._file_with(os.fsencode(text + "\n"))))
        return mounts

    def _file_with(self, content: bytes) -> str:
        if content not in self._made:
            self._made[content] = self._new_place()
            Path(self._made[content]).write_bytes(content)
        return self._made[content]

    def _new_place(self) -> str:
        return f"{self._places.masks}/{next(self._numbers)}"


def without_credentials(git_config: str) -> str:
    return re.sub(r"(?i)(https?://)[^/\s@]+@", r"\1", re.sub(_SECRET_SETTING, "", git_config))


def _imitate(original: str, entry: _Tracked, place: str) -> None:
    real = os.lstat(original)
    os.makedirs(os.path.dirname(place), exist_ok=True)
    if stat.S_ISDIR(real.st_mode):
        os.makedirs(place, exist_ok=True)
        return
    if stat.S_ISLNK(real.st_mode):
        os.symlink(os.readlink(original), place)
    else:
        size = entry.size or real.st_size  # git notes a size of 0 when it wants to look again
        with open(place, "xb") as file:
            file.write(NOTICE.ljust(min(size, 1 << 16), b"\n"))
            file.truncate(size)
    _stamp(place, entry)


def _stamp(place: str, entry: _Tracked) -> None:
    if not os.path.islink(place):
        os.chmod(place, 0o755 if entry.mode & 0o100 else 0o644)
    os.utime(place, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)


def _is_changed(path: str, entry: _Tracked) -> bool:
    if not (stat.S_ISREG(entry.mode) and os.path.isfile(path) and os.path.realpath(path) == path):
        return False
    real = os.stat(path)
    if real.st_size != entry.size or real.st_mtime_ns == entry.mtime_ns:
        return real.st_size != entry.size
    # In a copied repository every file has a new time, and git itself will find them unchanged.
    from hashlib import sha1

    return sha1(b"blob %d\0" % real.st_size + os.fsencode(read_regular(path))).hexdigest() != entry.blob


@cache
def _pattern(path: str) -> str:
    """Matches just `path`, or as good as, in the syntax of both exclude and attributes files."""
    return re.sub(r"\s", "?", re.sub(r"([\\*?\[])", r"\\\1", path))
