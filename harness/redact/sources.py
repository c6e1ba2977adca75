"""Where secrets are learned from: the environment, denied files, and their versions in git."""

import glob
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress

from harness.effects import Decision
from harness.policy.decide import Policy
from harness.policy.paths import outside_pattern
from harness.redact.history import committed_versions
from harness.redact.redactor import Redactor
from harness.redact.values import is_secret_variable
from harness.workspace import Workspace

_FILE_LIMIT = 2**25  # of a larger denied file, only the start is learned
# A denied folder may hold gigabytes of data, so small files come first, and effort (in bytes skimmed) is bounded.
_EFFORT = 2**26
_PARSE_COST, _OPEN_COST = 48, 2**11
_PARSED = 2**18  # of one file; the rest is skimmed for lines that name a secret
_FEW_FILES = 200
_CLUES = (b"secret", b"token", b"passw", b"key", b"credential")
_CREDENTIAL_FILE = re.compile(
    r"(?:\.env[^/]*|\.(?:pem|key|ppk)|/id_\w+|/\.\w+rc|(?:pass|secret|token|credential)[^/]*)$", re.IGNORECASE
)


class SecretSources:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._learned: dict[str, tuple[int, int]] = {}
        self._many: Iterable[str] = ()
        self._effort = 0
        for name, value in os.environ.items():
            if is_secret_variable(name, value):
                redactor.learn_value(name, value)

    def learn_files(self, paths: Iterable[str]) -> None:
        """Learn those that are new or changed. Old values stay secret."""
        if paths is self._many:  # The sandbox hands over the same tuple until one of its files changes.
            return
        if isinstance(paths, tuple) and len(paths) > _FEW_FILES:
            self._many = paths
        changed = {path: version for path, version in _versions(paths) if self._learned.get(path) != version}
        self._effort = _EFFORT
        for path in filter(self._is_worth_reading, sorted(changed, key=lambda path: changed[path][1])):
            # What harness cannot read, the commands that it starts cannot either.
            with suppress(OSError), open(path, "rb") as file:
                self._learn(path, file.read(min(changed[path][1], _FILE_LIMIT)))
        self._learned |= changed

    def learn_versions(self, versions: Iterable[tuple[str, bytes]]) -> None:
        self._effort = _EFFORT
        for path, content in sorted(versions, key=lambda version: len(version[1])):
            if self._is_worth_reading(path):
                self._learn(path, content)

    def _is_worth_reading(self, path: str) -> bool:
        return self._effort > 0 or bool(_CREDENTIAL_FILE.search(f"/{path}"))

    def _learn(self, path: str, content: bytes) -> None:
        head = content if len(content) <= _PARSED else content[: content.rfind(b"\n", 0, _PARSED) + 1 or _PARSED]
        telling = _lines_with_clues(content[len(head) :])
        self._redactor.learn_file(path, head + telling)
        self._effort -= _OPEN_COST + len(content) + _PARSE_COST * (len(head) + len(telling))


def _versions(paths: Iterable[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    for path in paths:
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode):
                yield from _versions(os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
            elif stat.S_ISREG(status.st_mode):
                yield path, (status.st_ctime_ns, status.st_size)


def _lines_with_clues(content: bytes) -> bytes:
    if b"\0" in content:
        return b""
    lowered, lines = content.lower(), []
    for clue in _CLUES:
        end, room = 0, _PARSED // len(_CLUES)
        while room > 0 and (found := lowered.find(clue, end)) >= 0:
            before, after = content[max(0, found - 200) : found], content[found : found + 2000].partition(b"\n")[0]
            lines.append(before.rpartition(b"\n")[2] + after + b"\n")
            end, room = found + len(after), room - len(lines[-1])
    return b"".join(lines)


def unlisted_files(workspace: Workspace, policy: Policy) -> list[tuple[str, bytes]]:
    """Denied files that no walk of the tree finds: old versions in git, and credentials outside the workspace."""
    found = list(committed_versions(workspace.real_root, policy))
    for path in _outside_credentials(workspace, policy):
        with suppress(OSError):
            if os.path.isfile(path) and policy.read_denied(path):
                with open(path, "rb") as file:
                    found.append((path, file.read(_PARSED)))
    return found


def _outside_credentials(workspace: Workspace, policy: Policy) -> Iterator[str]:
    """Only what rules name outright, and the top of such a folder, since ~/.kube and its like hold large caches."""
    for rule in policy.rules:
        if (rule.tool, rule.decision, rule.negated) == ("Read", Decision.DENY, False):
            path = (outside_pattern(rule.pattern or "", str(workspace.real_root)) or "").removesuffix("**")
            if os.path.isdir(path):
                yield from filter(_CREDENTIAL_FILE.search, glob.iglob(f"{glob.escape(path)}/*", include_hidden=True))
            elif path and path != "/etc/shadow":  # hashes, which no program prints
                yield path
