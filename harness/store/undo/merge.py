"""A three-way merge of lines. Unlike git's, it takes changes to neighbouring lines, so long as they do not overlap."""

import io
import re
from pathlib import Path
from typing import NamedTuple

from harness.git import git_alone, scratch_repository


class _Hunk(NamedTuple):
    start: int  # the lines of the base that it replaces
    end: int
    lines: tuple[bytes, ...]


def merge(root: Path, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """`base` with both sides' changes, or None if they conflict."""
    if any(b"\0" in version for version in (base, ours, theirs)):
        return None
    with scratch_repository() as scratch:
        (scratch / "base").write_bytes(base)
        mine, other = _hunks(root, scratch, ours), _hunks(root, scratch, theirs)
    if mine is None or other is None:
        return None
    lines, merged, last = io.BytesIO(base).readlines(), [], _Hunk(-1, 0, ())
    for hunk in sorted(mine | other):
        if hunk.start < last.end or hunk[:2] == last[:2]:
            return None
        merged += [*lines[last.end : hunk.start], *hunk.lines]
        last = hunk
    merged += lines[last.end :]
    return b"".join(merged) if all(line.endswith(b"\n") for line in merged[:-1]) else None


def _hunks(root: Path, scratch: Path, side: bytes) -> set[_Hunk] | None:
    (scratch / "side").write_bytes(side)
    done = git_alone(root, scratch, "diff", "--no-index", "--text", "--unified=0", "base", "side")
    if done.returncode and not done.stdout:
        return None
    lines, hunks = io.BytesIO(side).readlines(), set()
    for header in re.finditer(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", done.stdout):
        old, removed, new, added = map(int, header.groups(b"1"))
        start = old - 1 if removed else old  # an empty range is given by the line before it
        hunks.add(_Hunk(start, start + removed, tuple(lines[new - 1 : new - 1 + added])))
    return hunks
