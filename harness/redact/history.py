"""Denied files as they were ever committed, stashed or staged, even if they are now deleted."""

import hashlib
import io
import json
import os
import re
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from subprocess import CompletedProcess

from harness.dirs import cache_dir, private
from harness.errors import HarnessError
from harness.git import git, git_directories
from harness.policy.decide import Policy
from harness.redact.reading import reading_order

Blobs = dict[str, str]  # id -> path from the workspace's root

_RAW = ("--raw", "-z", "--no-abbrev", "--no-renames", "--diff-filter=d")
_TIPS = ("rev-list", "--no-walk", "--ignore-missing", "--all", "--reflog", "FETCH_HEAD", "--")
_CHANGES = ("diff-tree", "--stdin", "--no-commit-id", "--root", "-r", "-c", *_RAW)
_MOST_BYTES = 2**25  # from one repository
_STRETCH = 2500  # commits for one git process
_MOST_WALKERS = 8


def committed_versions(root: Path, policy: Policy) -> Iterator[tuple[str, bytes]]:
    """In the workspace's repository, its submodules, and the clones directly inside it."""
    folders = {root, *(marker.parent for marker in root.glob("*/.git"))}
    if (listing := root / ".gitmodules").is_file():
        folders.update(root / path for path in re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", listing.read_text("latin-1")))
    for folder in {Path(os.path.realpath(folder)) for folder in folders}:
        if folder.is_relative_to(root) and (directories := git_directories(folder)):
            yield from _Repository(root, folder, directories[1], policy).versions()


class _Repository:
    def __init__(self, root: Path, folder: Path, git_directory: Path, policy: Policy) -> None:
        self._root, self._folder, self._git_directory, self._policy = root, folder, git_directory, policy
        self._prefix = "" if folder == root else f"{folder.relative_to(root)}/"
        self._judged: set[str] = set()
        self._denied: set[str] = set()

    def versions(self) -> list[tuple[str, bytes]]:
        paths = self._in_history() | self._denied_blobs(self._git("diff", "--cached", *_RAW).stdout)
        if not paths:
            return []
        listed = map(str.split, self._git("cat-file", "--batch-check", lines=paths).stdout.decode().splitlines())
        # Others are missing: a submodule's commit, or pruned since.
        sizes = {words[0]: int(words[2]) for words in listed if words[1] == "blob"}
        wanted, room = [], _MOST_BYTES
        for blob in reading_order({blob: (paths[blob], size) for blob, size in sizes.items()}):
            if sizes[blob] <= room:
                wanted.append(blob)
                room -= sizes[blob]
        batch = io.BytesIO(self._git("cat-file", "--batch=", lines=wanted).stdout)
        return [(paths[blob], batch.read(sizes[blob] + 2)[1:-1]) for blob in wanted]  # each between two line ends

    def _in_history(self) -> Blobs:
        """A long history takes seconds to walk, so each commit is walked once for one set of rules."""
        cache, key = cache_dir() / "history" / f"{_digest((self._root, self._folder))}.json", self._cache_key()
        walked: list[str] = []
        blobs: Blobs = {}
        with suppress(OSError, ValueError, KeyError):
            walked, blobs = json.loads(cache.read_text())[key]
        tips = sorted(set(self._git(*_TIPS).stdout.decode().split()))
        if set(tips) <= set(walked):
            return blobs
        listed = self._git("rev-list", "--ignore-missing", "--stdin", lines=tips + [f"^{tip}" for tip in walked])
        commits = listed.stdout.decode().split()
        walks = _side_by_side(self._walk, [commits[at : at + _STRETCH] for at in range(0, len(commits), _STRETCH)])
        for found, _ in walks:
            blobs |= found
        if listed.returncode == 0 and all(is_whole for _, is_whole in walks):
            with suppress(OSError):
                private(cache.parent)
                cache.write_text(json.dumps({key: [tips, blobs]}))
        return blobs

    def _cache_key(self) -> str:
        """A shallow clone that is deepened has more history under the same tips."""
        rules = [replace(rule, line=0) for rule in self._policy.rules if rule.tool == "Read"]
        shallow = self._git_directory / "shallow"
        return _digest((rules, shallow.is_file() and shallow.read_bytes()))

    def _walk(self, commits: Sequence[str]) -> tuple[Blobs, bool]:
        """What `commits` added, and whether git could read them all."""
        changes = self._git(*_CHANGES, lines=commits)
        return self._denied_blobs(changes.stdout), changes.returncode == 0

    def _denied_blobs(self, raw: bytes) -> Blobs:
        fields = os.fsdecode(raw).split("\0")
        prefix, new = self._prefix, set(fields[1::2]) - self._judged
        self._denied.update([path[len(prefix) :] for path in self._policy.read_denied_among(prefix + n for n in new)])
        self._judged.update(new)  # last, since other walkers go by it
        changes = zip(fields[::2], fields[1::2], strict=False)
        return {header.split()[-2]: prefix + name for header, name in changes if name in self._denied}

    def _git(self, *args: str, lines: Collection[str] = ()) -> "CompletedProcess[bytes]":
        text = "\n".join([*lines, ""]).encode()
        # Or git would write to the pipe once for each commit.
        return git(self._root, "-C", str(self._folder), *args, input=text, env={"GIT_FLUSH": "0"})


def _side_by_side(
    walk: Callable[[list[str]], tuple[Blobs, bool]], stretches: list[list[str]]
) -> list[tuple[Blobs, bool]]:
    """An executor's threads would finish the whole walk before they let Ctrl-C end the program."""
    waiting, done = enumerate(stretches), {}

    def work() -> None:
        with suppress(HarnessError, OSError):  # met again below, where it is raised
            for number, stretch in waiting:
                done[number] = walk(stretch)

    count = min(len(stretches), os.cpu_count() or 1, _MOST_WALKERS)
    walkers = [threading.Thread(target=work, daemon=True) for _ in range(count)]
    for walker in walkers:
        walker.start()
    for walker in walkers:
        walker.join()
    return [done.get(number) or walk(stretch) for number, stretch in enumerate(stretches)]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:32]
