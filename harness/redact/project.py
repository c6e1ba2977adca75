"""Tells a password that is just a word from a word that the project lives by."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from harness.git import git
from harness.policy.decide import Policy
from harness.redact.formats import SOURCE_SUFFIXES
from harness.redact.redactor import stands_in

_GREP = ("grep", "--no-color", "--no-line-number", "--no-column", "-zIF", "-f", "-")
# JSON, XML and HTML only by name, since test reports and error pages come in those too.
_DESCRIPTIVE = """
    *.yml *.yaml *.toml *.ini *.cfg *.conf *.gradle *.tf *.sh *.md *.rst *.erb *.haml *.css *.scss *.svelte
    *package.json *composer.json *config*.json *pom.xml *templates/*.html index.html
    *Dockerfile* *Gemfile *Gemfile.lock *Makefile *Procfile *Pipfile *requirements*.txt *go.mod
"""
# Logs and builds are where a secret leaks to, and other people's code holds every word, so they vouch for nothing.
_FOREIGN = "log logs node_modules site-packages vendor .next .nuxt dist build"
_EXCLUDED = (":!*.log", ":!*.log.*", ":!*.out", *(f":(exclude,glob)**/{folder}/**" for folder in _FOREIGN.split()))
_ON_DISK = ("--no-index", "--exclude-standard", "--")
_COMMITTED = ("HEAD", "--")
# Where to search, and whether a file there may be a stray copy of the settings.
_PLACES = (
    ((*_ON_DISK, *(f"*.{suffix}" for suffix in SOURCE_SUFFIXES)), False),
    (_COMMITTED, False),
    ((*_ON_DISK, *_DESCRIPTIVE.split()), True),
    ((*_ON_DISK, "*.example", "*.sample", "*.template"), False),
)


def words_in_use(root: Path, policy: Policy, names: Mapping[str, str]) -> set[str]:
    """Takes each word with its setting's name, and gives those that stand in a project file that the model may read."""
    used: set[str] = set()
    for where, may_be_a_copy in _PLACES:
        # Joined words hardly turn up in notes or data by chance, so there they are a leak.
        words = {word for word in names.keys() - used if where != _COMMITTED or word.isalnum()}
        lines = _lines_with(root, policy, words, where) if words else set()
        for word in words:
            holding = (line for line in lines if word in line and stands_in(word, line))
            if any(not (may_be_a_copy and _is_set(names[word], word, line)) for line in holding):
                used.add(word)
    return used


def _is_set(name: str, word: str, line: str) -> bool:
    """Under its name in any style, or as the `value` that follows a `name` in a manifest."""
    spelled = r"[\W_]?".join(re.findall(r"[^\W_]+", name))
    return bool(re.search(rf"(?i)(?:{spelled}|\bvalue)(?![a-z])", line.partition(word)[0]))


def _lines_with(root: Path, policy: Policy, words: set[str], where: tuple[str, ...]) -> set[str]:
    listed = os.fsdecode(git(root, *_GREP, *where, *_EXCLUDED, input="\n".join(words).encode()).stdout)
    hits = {line.removeprefix("HEAD:").partition("\0")[::2] for line in listed.split("\n") if "\0" in line}
    denied = set(policy.read_denied_among({path for path, _ in hits}))
    return {line for path, line in hits if path not in denied}
