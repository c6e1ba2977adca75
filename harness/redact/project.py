"""Tells a password that is just a word from a word that the project lives by."""

import os
from collections.abc import Collection
from pathlib import Path

from harness.git import git
from harness.policy.decide import Policy
from harness.redact.formats import SOURCE_SUFFIXES

_GREP = ("grep", "--no-color", "--no-line-number", "--no-column", "-zIFo", "-f", "-")
# Logs and stray copies are where a secret leaks to, so they vouch for nothing.
_SOURCE = ("--no-index", "--exclude-standard", "--", *(f"*.{suffix}" for suffix in SOURCE_SUFFIXES))
_COMMITTED = ("HEAD", "--", ":!*.log", ":!*.log.*", ":!*.out", ":!log/", ":!logs/")


def words_in_use(root: Path, policy: Policy, words: Collection[str]) -> set[str]:
    """Those of `words` that stand in source code or in a committed file, which the model may read."""
    in_source = _found(root, policy, words, _SOURCE)
    return in_source | _found(root, policy, set(words) - in_source, _COMMITTED)


def _found(root: Path, policy: Policy, words: Collection[str], where: tuple[str, ...]) -> set[str]:
    if not words:
        return set()
    listed = os.fsdecode(git(root, *_GREP, *where, input="\n".join(words).encode()).stdout)
    hits = {line.removeprefix("HEAD:").partition("\0")[::2] for line in listed.split("\n") if "\0" in line}
    denied = set(policy.read_denied_among({path for path, _ in hits}))
    matches = {match for path, match in hits if path not in denied}
    # Where two words overlap, git shows only the longer.
    return {word for word in words if any(word in match for match in matches)}
