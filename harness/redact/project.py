"""Tells a password that is just a word from a word that the project lives by."""

import os
from collections.abc import Collection
from pathlib import Path

from harness.git import git
from harness.policy.decide import Policy

# What programs print is where a secret leaks to, so it vouches for nothing.
_PRINTED = (":!*.log", ":!*.log.*", ":!*.out", ":!log/", ":!logs/")


def words_in_use(root: Path, policy: Policy, words: Collection[str]) -> set[str]:
    """Those of `words` that stand in a committed file which the model may read."""
    asked = ("grep", "--no-color", "--no-line-number", "--no-column", "-zIFo", "-f", "-", "HEAD", "--", *_PRINTED)
    listed = os.fsdecode(git(root, *asked, input="\n".join(words).encode()).stdout)
    hits = {line.removeprefix("HEAD:").partition("\0")[::2] for line in listed.split("\n") if "\0" in line}
    denied = set(policy.read_denied_among({path for path, _ in hits}))
    found = {match for path, match in hits if path not in denied}
    # Where two words overlap, git shows only the longer.
    return {word for word in words if any(word in match for match in found)}
