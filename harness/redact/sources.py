"""Where secrets are learned from: the environment, denied files, and their versions in git."""

import hashlib
import json
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from harness.dirs import cache_dir, private
from harness.git import git
from harness.policy.decide import Policy
from harness.redact.redactor import Redactor
from harness.redact.values import is_secret_variable
from harness.workspace import Workspace

FILE_LIMIT = 2**20  # of a larger denied file, only the start is learned
_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d")


class SecretSources:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._learned: dict[str, tuple[int, int]] = {}
        for name, value in os.environ.items():
            if is_secret_variable(name, value):
                redactor.learn_value(name, value)

    def learn_files(self, paths: Iterable[str]) -> None:
        """Learn those that are new or changed. Old values stay secret."""
        for path in paths:
            with suppress(OSError):  # What harness cannot read, the commands that it starts cannot either.
                status = os.stat(path)
                version = status.st_ctime_ns, status.st_size
                if stat.S_ISDIR(status.st_mode):
                    self.learn_files(os.path.join(top, name) for top, _, names in os.walk(path) for name in names)
                elif stat.S_ISREG(status.st_mode) and self._learned.get(path) != version:
                    with open(path, "rb") as file:
                        self._redactor.learn_file(path, file.read(FILE_LIMIT))
                    self._learned[path] = version

    def learn_versions(self, versions: Iterable[tuple[str, bytes]]) -> None:
        for path, content in versions:
            self._redactor.learn_file(path, content)


def committed_versions(workspace: Workspace, policy: Policy) -> list[tuple[str, bytes]]:
    """Each denied file as it was ever committed, stashed or staged, even if it is now deleted."""
    root = workspace.real_root
    if not (root / ".git").exists():
        return []
    blobs = _in_history(workspace, policy) | _denied_blobs(git(root, "diff", "--cached", *_RAW).stdout, policy)
    if not blobs:
        return []
    batch = git(root, "cat-file", "--batch", input="".join(f"{blob}\n" for blob in blobs).encode()).stdout
    versions, position = [], 0
    for path in blobs.values():
        header_end = batch.index(b"\n", position)
        header, position = batch[position:header_end].split(), header_end + 1
        if header[-1].isdigit():  # else "missing": a submodule, or pruned since
            size = int(header[-1])
            versions.append((path, batch[position : position + min(size, FILE_LIMIT)]))
            position += size + 1
    return versions


def _in_history(workspace: Workspace, policy: Policy) -> dict[str, str]:
    """Blob -> path. A long history takes seconds to walk, so each commit is walked once for one set of rules."""
    root = workspace.real_root
    rules = hashlib.sha256(repr([rule for rule in policy.rules if rule.tool == "Read"]).encode()).hexdigest()
    cache = cache_dir() / "history" / f"{workspace.key}.json"
    known = _load(cache, rules)
    tips = sorted(set(git(root, "rev-list", "--no-walk", "--all", "--reflog").stdout.decode().split()))
    blobs = dict(zip(known["blobs"], known["paths"], strict=True))
    if set(tips) <= set(known["tips"]):
        return blobs
    span = "".join([f"{tip}\n" for tip in tips] + [f"^{tip}\n" for tip in known["tips"]])
    log = git(root, "log", "--ignore-missing", "--stdin", "--root", "-c", "--format=", *_RAW, input=span.encode())
    blobs |= _denied_blobs(log.stdout, policy)
    if log.returncode == 0:
        with suppress(OSError):
            private(cache.parent)
            cache.write_text(json.dumps({rules: {"tips": tips, "blobs": [*blobs], "paths": [*blobs.values()]}}))
    return blobs


def _load(cache: Path, rules: str) -> dict[str, list[str]]:
    try:
        known: dict[str, list[str]] = json.loads(cache.read_text())[rules]
    except (OSError, ValueError, KeyError):
        return {"tips": [], "blobs": [], "paths": []}
    return known


def _denied_blobs(raw: bytes, policy: Policy) -> dict[str, str]:
    fields = [field for field in os.fsdecode(raw).split("\0") if field.strip("\n")]
    headers, paths = fields[::2], fields[1::2]
    denied = set(policy.read_denied_among(list(set(paths))))
    return {header.split()[-2]: path for header, path in zip(headers, paths, strict=True) if path in denied}
