"""Stand-ins for hidden files, made so that git takes each for the unchanged original and never stages it."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import count
from pathlib import Path

from harness.paths import nearest
from harness.sandbox.files import read_regular
from harness.sandbox.git.index import Indexes, Repository, Tracked, is_changed
from harness.sandbox.git.settings import without_credentials
from harness.sandbox.mounts import Kind, Mount
from harness.sandbox.places import Places
from harness.workspace import Workspace

NOTICE = b"# Hidden by a Read rule: the real content is not available to commands.\n"
# Whatever git reads in a mask, it gets what the index already has. For an untracked mask that fails, as it should.
_FILTER = '\n[filter "harness-mask"]\n\tclean = git cat-file blob :0:%f\n\tsmudge = cat\n\trequired = true\n'
# A mask can have the size and the time that the index remembers, but not the inode.
_BY_SIZE_AND_TIME = "[core]\n\tcheckStat = minimal\n\ttrustctime = false\n"
_IGNORES = ".config/git/ignore"


class Masks:
    def __init__(self, workspace: Workspace, places: Places) -> None:
        self._places = places
        self._numbers = count()
        self._made: dict[object, str] = {}
        self._indexes = Indexes(workspace)

    def plain(self, path: str) -> Mount:
        is_directory = os.path.isdir(path)
        return Mount(Kind.MASK, path, self._stand_in(path, {}) if is_directory else self._file_with(NOTICE))

    def in_workspace(
        self, hidden: Iterable[str], ignored: Iterable[str], configs: set[str], may_cover: Callable[[str], bool]
    ) -> list[Mount]:
        """The masks, and the copies of git's settings that go with them. `configs` are copied in any case."""
        groups, others = self._indexes.by_repository(hidden), self._indexes.by_repository(ignored)
        loose = groups.pop(None, [])
        mounts = [*map(self.plain, loose), *self._ignored_everywhere(loose)]
        additions = dict.fromkeys(configs, "")
        for repository in filter(None, groups | others):
            paths = groups.get(repository, [])
            tracked = self._indexes.tracked(repository, paths)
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
        groups = self._indexes.by_repository(locked)
        for repository in filter(None, groups):
            tracked = self._indexes.tracked(repository, groups[repository])
            for path, entry in (each for inside in tracked.values() for each in inside.items()):
                if not nearest(path, hidden) and is_changed(path, entry):
                    Path(place := self._new_place()).write_bytes(self._indexes.content(repository, entry))
                    _stamp(place, entry)
                    yield Mount(Kind.COPY, path, place)

    def _ignored_everywhere(self, paths: list[str]) -> list[Mount]:
        """For `git init && git add -A`, where there is no repository yet."""
        if not paths:
            return []
        names = sorted({f"**/{_pattern(os.path.basename(path))}" for path in paths})
        text = "\n".join([self._places.users_ignores, *names, ""])
        return [Mount(Kind.COPY, f"{self._places.home}/{_IGNORES}", self._file_with(os.fsencode(text)))]

    def _stand_in(self, path: str, inside: dict[str, Tracked]) -> str:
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

    def _info(self, repository: Repository, paths: list[str], ignored: list[str]) -> list[Mount]:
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


def _imitate(original: str, entry: Tracked, place: str) -> None:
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


def _stamp(place: str, entry: Tracked) -> None:
    if not os.path.islink(place):
        os.chmod(place, 0o755 if entry.mode & 0o100 else 0o644)
    os.utime(place, ns=(entry.mtime_ns, entry.mtime_ns), follow_symlinks=False)


@cache
def _pattern(path: str) -> str:
    """Matches just `path`, or as good as, in the syntax of both exclude and attributes files."""
    return re.sub(r"\s", "?", re.sub(r"([\\*?\[])", r"\\\1", path))
