"""Differences as a patch that `git apply` takes. It is valid UTF-8: a file that is not goes in as binary."""

import os
import stat
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from harness.errors import HarnessError
from harness.git import git, git_alone, scratch_repository


class Version(NamedTuple):
    mode: int  # as from stat
    data: bytes


Pairs = Mapping[str, tuple[Version | None, Version | None]]


def make_patch(root: Path, pairs: Pairs, *, binary: bool) -> str:
    """From each path's first version to its second. Without `binary`, such files are only named."""
    opaque = {path: pair for path, pair in pairs.items() if not all(map(_is_utf8, pair))}
    text = {path: pair for path, pair in pairs.items() if path not in opaque}
    return _diff(root, text, "", binary) + _diff(root, opaque, "* -diff\n", binary)


def as_git_reads(root: Path, path: str, version: Version) -> Version:
    """Before `git apply` checks a file against a binary patch, it converts the line ends as the repository asks."""
    if b"\r\n" not in version.data or b"\0" in version.data or _is_utf8(version):
        return version
    stored, raw = (
        git(root, "hash-object", how, "--stdin", input=version.data).stdout
        for how in (f"--path={path}", "--no-filters")
    )
    return version if stored == raw else version._replace(data=version.data.replace(b"\r\n", b"\n"))


def _is_utf8(version: Version | None) -> bool:
    try:
        return version is None or "\0" not in version.data.decode()
    except UnicodeDecodeError:
        return False


def _diff(root: Path, pairs: Pairs, attributes: str, binary: bool) -> str:
    if not pairs:
        return ""
    stream = []
    for side in (0, 1):
        stream.append(b"commit refs/heads/side%d\ncommitter harness <> 0 +0000\ndata 0\n" % side)
        for path, pair in pairs.items():
            if version := pair[side]:
                name = b"".join(b"\\%03o" % byte for byte in os.fsencode(path))
                header = b'M %o inline "%b"\ndata %d\n' % (_git_mode(version.mode), name, len(version.data))
                stream += [header, version.data, b"\n"]
    with scratch_repository() as scratch:
        (scratch / "info/attributes").write_text(attributes or "* diff\n")
        fast = "-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0"
        done = git_alone(root, scratch, *fast, "fast-import", "--quiet", "--depth=0", input=b"".join(stream))
        if not done.returncode:
            done = git_alone(root, scratch, "diff-tree", "--binary" if binary else "--patch", "side0", "side1")
    if done.returncode:
        raise HarnessError(f"git could not make the patch: {os.fsdecode(done.stderr).strip()}")
    return done.stdout.decode(errors="surrogateescape")


def _git_mode(mode: int) -> int:
    return stat.S_IFLNK if stat.S_ISLNK(mode) else stat.S_IFREG | (0o755 if mode & stat.S_IXUSR else 0o644)
