"""Denied files as they were ever committed, stashed or staged, even if they are now deleted."""

import hashlib
import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from harness.dirs import cache_dir, private
from harness.git import git
from harness.policy.decide import Policy

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d")
_MOST_BYTES = 2**25  # from one repository, smallest versions first


def committed_versions(root: Path, policy: Policy) -> Iterator[tuple[str, bytes]]:
    """In the workspace's repository, its submodules, and the clones directly inside it."""
    folders = {root, *(marker.parent for marker in root.glob("*/.git"))}
    if (listing := root / ".gitmodules").is_file():
        folders.update(root / path for path in re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", listing.read_text("latin-1")))
    for folder in {Path(os.path.realpath(folder)) for folder in folders}:
        if folder.is_relative_to(root) and os.path.exists(folder / ".git"):
            yield from _Repository(root, folder, policy).versions()


class _Repository:
    def __init__(self, root: Path, folder: Path, policy: Policy) -> None:
        self._root, self._folder, self._policy = root, folder, policy

    def versions(self) -> list[tuple[str, bytes]]:
        paths = self._in_history() | self._denied_blobs(self._git("diff", "--cached", *_RAW))
        if not paths:
            return []
        listed = map(str.split, self._git("cat-file", "--batch-check", lines=[*paths]).decode().splitlines())
        # Others are missing: a submodule's commit, or pruned since.
        sizes = {words[0]: int(words[2]) for words in listed if words[1] == "blob"}
        room = _MOST_BYTES
        wanted = [blob for blob in sorted(sizes, key=sizes.__getitem__) if (room := room - sizes[blob]) >= 0]
        batch = io.BytesIO(self._git("cat-file", "--batch=", lines=wanted))
        return [(paths[blob], batch.read(sizes[blob] + 2)[1:-1]) for blob in wanted]  # each between two line ends

    def _in_history(self) -> dict[str, str]:
        """Blob -> path. A long history takes seconds to walk, so each commit is walked once for one set of rules."""
        rules = _digest([rule for rule in self._policy.rules if rule.tool == "Read"])
        cache = cache_dir() / "history" / f"{_digest((self._root, self._folder))}.json"
        walked: list[str] = []
        blobs: dict[str, str] = {}
        with suppress(OSError, ValueError, KeyError):
            walked, blobs = json.loads(cache.read_text())[rules]
        tips = sorted(set(self._git("rev-list", "--no-walk", "--all", "--reflog").decode().split()))
        if set(tips) <= set(walked):
            return blobs
        span = "".join([f"{tip}\n" for tip in tips] + [f"^{tip}\n" for tip in walked]).encode()
        arguments = ("log", "--ignore-missing", "--stdin", "--root", "-c", "--format=", *_RAW)
        log = git(self._root, "-C", str(self._folder), *arguments, input=span)
        blobs |= self._denied_blobs(log.stdout)
        if log.returncode == 0:
            with suppress(OSError):
                private(cache.parent)
                cache.write_text(json.dumps({rules: [tips, blobs]}))
        return blobs

    def _denied_blobs(self, raw: bytes) -> dict[str, str]:
        fields = [field for field in os.fsdecode(raw).split("\0") if field.strip("\n")]
        prefix = "" if self._folder == self._root else f"{self._folder.relative_to(self._root)}/"
        headers, paths = fields[::2], [prefix + path for path in fields[1::2]]
        denied = set(self._policy.read_denied_among(list(set(paths))))
        return {header.split()[-2]: path for header, path in zip(headers, paths, strict=True) if path in denied}

    def _git(self, *args: str, lines: Sequence[str] = ()) -> bytes:
        return git(self._root, "-C", str(self._folder), *args, input="\n".join(lines).encode()).stdout


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
