"""Where secrets are learned from: scrubbed variables, denied files, and their versions in git."""

import glob
import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from harness.effects import Decision
from harness.errors import HarnessError
from harness.git import git_directories
from harness.policy.decide import Policy
from harness.policy.paths import outside_pattern
from harness.redact.history import committed_versions
from harness.redact.reading import CREDENTIAL_FILE, FILE_LIMIT, PARSED, Effort, reading_order
from harness.redact.redactor import Redactor
from harness.redact.values import is_secret_variable
from harness.workspace import Workspace

_FEW_FILES = 200
_LONG_WAIT = 2  # seconds
Version = tuple[int, int]  # a file's time of change, and its size


class SecretSources:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._learned: dict[str, Version] = {}
        self._many: Iterable[str] = ()
        for name, value in os.environ.items():
            if is_secret_variable(name, value):
                redactor.learn_value(name, value)

    def learn_files(self, paths: Iterable[str]) -> None:
        """Learn those that are new or changed. Old values stay secret."""
        if paths is self._many:  # The sandbox hands over the same tuple until one of its files changes.
            return
        changed = {path: version for path, version in _versions(paths) if self._learned.get(path) != version}
        effort = Effort()
        for path in filter(effort.allows, reading_order({path: (path, size) for path, (_, size) in changed.items()})):
            # What harness cannot read, the commands that it starts cannot either.
            with suppress(OSError), open(path, "rb") as file:
                content = file.read(min(changed[path][1], FILE_LIMIT))
                self._redactor.learn_file(path, effort.part_to_parse(path, content))
        self._learned |= changed
        if isinstance(paths, tuple) and len(paths) > _FEW_FILES:
            self._many = paths

    def learn_versions(self, versions: Iterable[tuple[str, bytes]]) -> None:
        effort = Effort()
        for path, content in versions:
            if effort.allows(path):
                self._redactor.learn_file(path, effort.part_to_parse(path, content))


class Unlisted:
    """Denied files that no walk of the tree finds: old versions in git, and credentials outside the workspace."""

    def __init__(self, workspace: Workspace, policy: Policy) -> None:
        self._root, self._policy = workspace.real_root, policy
        directories = git_directories(self._root)
        self._fetch_marks = [str(directory / "FETCH_HEAD") for directory in directories or ()]
        self._taken_at: object = None
        self._found: list[tuple[str, bytes]] | None = None
        self._found_at = self._last_fetch()
        # Mostly waits for git, so it runs beside the rest of start-up.
        self._search = threading.Thread(target=self._search_ahead, daemon=True)
        self._search.start()

    def take(self, on_long_wait: Callable[[], None]) -> list[tuple[str, bytes]]:
        """All of them at first, and again once a fetch may have brought more history."""
        self._search.join(_LONG_WAIT)
        if self._search.is_alive():
            on_long_wait()
            self._search.join()
        if (fetch := self._last_fetch()) == self._taken_at:
            return []
        found = self._find() if self._found is None or fetch != self._found_at else self._found
        self._found, self._taken_at = None, fetch
        return found

    def _last_fetch(self) -> list[tuple[str, Version]]:
        return list(_versions(self._fetch_marks))

    def _search_ahead(self) -> None:
        with suppress(HarnessError, OSError):  # met again in `take`, where it is raised
            self._found = self._find()

    def _find(self) -> list[tuple[str, bytes]]:
        found = []
        for path in _outside_credentials(str(self._root), self._policy):
            with suppress(OSError):
                if os.path.isfile(path) and self._policy.read_denied(path):
                    with open(path, "rb") as file:
                        found.append((path, file.read(PARSED)))
        return [*found, *committed_versions(self._root, self._policy)]


def _versions(paths: Iterable[str]) -> Iterator[tuple[str, Version]]:
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                yield from _versions(os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
            elif stat.S_ISREG(status.st_mode):
                yield path, (status.st_ctime_ns, status.st_size)


def _outside_credentials(root: str, policy: Policy) -> Iterator[str]:
    """Only what rules name outright, and the top of such a folder, since ~/.kube and its like hold large caches."""
    for rule in policy.rules:
        if (rule.tool, rule.decision, rule.negated) == ("Read", Decision.DENY, False):
            path = (outside_pattern(rule.pattern or "", root) or "").removesuffix("**")
            if os.path.isdir(path):
                yield from filter(CREDENTIAL_FILE.search, glob.iglob(f"{glob.escape(path)}/*", include_hidden=True))
            elif path and path != "/etc/shadow":  # hashes, which no program prints
                yield path
