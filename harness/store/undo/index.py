"""What git's index knows about the working tree."""

import os
import re
import shutil
import tempfile
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.git import fields, git, git_directories

_UNFILTERED = ":(attr:!filter !ident !working-tree-encoding)"
_EXACT = "-c", "core.trustctime=true", "-c", "core.checkStat=default", "-c", "core.ignoreStat=false"
_ENTRY = r"\0H 100\d+ ([0-9a-f]{40}) 0\t([^\0]+)"  # a letter other than H means that git was told not to look
_BATCH_BYTES = 1 << 20


def unchanged_in_index(root: Path, among: Container[str]) -> Iterator[dict[str, str]]:
    """In batches, the digests of the regular files that git finds unchanged, and stores without a filter."""
    listing, modified = _ask_git(root)
    start = 0
    while start < len(listing):
        end = listing.find(b"\0", start + _BATCH_BYTES) + 1 or len(listing)
        entries = re.findall(_ENTRY, "\0" + os.fsdecode(listing[start:end]))
        yield {path: digest for digest, path in entries if path in among and path not in modified}
        start = end


def _ask_git(root: Path) -> tuple[bytes, set[str]]:
    """Both answers are about one copy of the index, or a file staged in between would pass for its old version."""
    found = git_directories(root)
    if not (found and (found[0] / "index").is_file()):
        return b"", set()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as pool:
        copy = {"GIT_INDEX_FILE": str(shutil.copy2(found[0] / "index", scratch))}
        listed = pool.submit(git, root, "ls-files", "-z", "-v", "--stage", _UNFILTERED, env=copy)
        compared = git(root, *_EXACT, "diff-files", "-z", "--name-only", env=copy)
        return b"" if compared.returncode else listed.result().stdout, set(fields(compared.stdout))
