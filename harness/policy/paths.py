"""Matching paths against the Read or Edit rules of one list."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cached_property

from harness.config.schema import BUILT_IN, Rule
from harness.effects import Decision
from harness.paths import below
from harness.policy.built_in import only_looks_secret
from harness.workspace import Workspace

_WILD = re.compile(r"\[.*\]|\\.|[*?/]")
_MOST_SEARCHED = 100  # with more patterns, a set of all the names is quicker


class _Pattern:
    """One gitignore pattern, and the folder that it is anchored at."""

    def __init__(self, rule: Rule, base: str, text: str, fold: bool) -> None:
        self.rule, self._fold = rule, fold
        # Built-in names hold outside the workspace too, but say nothing about the folders that it lies in.
        self._anywhere = rule.file == BUILT_IN and not (rule.pattern or "").startswith(("~", "/"))
        self.base, self.text = (base.lower(), text.lower()) if fold else (base, text)
        # Every match holds this text, so most paths need neither pathspec nor a regex.
        self.needle: str = max(_WILD.split(self.text), key=len).strip()
        self.is_whole_name = self.needle in self.text.split("/")

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

        return re.compile(GitIgnoreBasicPattern.pattern_to_regex(self.text)[0] or "(?!)", re.DOTALL)

    def matches(self, path: str, is_dir: bool, contents: bool) -> bool:
        """With `contents`, `a/**` stands for the folder `a` too."""
        path = path.lower() if self._fold else path
        relative = below(path, self.base)
        if relative is None and self._anywhere and below(self.base, path) is None:
            relative = path.lstrip("/")
        if not relative:
            return relative == "" and contents and self.text in ("**", "/**")
        slash = is_dir and (contents or not self.text.endswith("/**"))
        return bool(self._regex.search(relative + "/" * slash))


class PathRules:
    """In a dry run, paths in the view are matched as the real tree's, which `~/` and `//` patterns may name."""

    def __init__(self, rules: Iterable[Rule], workspace: Workspace, fold: bool) -> None:
        root = str(workspace.real_root)
        self._workspace, self._root, self._view, self._fold = workspace, root, str(workspace.root), fold
        self._patterns = [_Pattern(rule, base, text, fold) for rule in rules for base, text in _anchors(rule, root)]
        self._files_with_exceptions = {each.rule.file for each in self._patterns if each.rule.negated}

    def match(self, path: str, is_dir: bool = False) -> Rule | None:
        """The rule that covers the normalised, absolute `path`; a written one rather than a built-in."""
        if self._view != self._root and below(path, self._view) is not None:
            path = self._root + path[len(self._view) :]
        return self._match(self._patterns, path, is_dir)

    def among(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths`, relative to the root, that a rule covers."""
        paths = list(paths)
        text = "\0".join(paths)
        root, text = (self._root.lower(), text.lower()) if self._fold else (self._root, text)
        patterns = [each for each in self._patterns if below(root, each.base) is not None or below(each.base, root)]
        patterns = _present(patterns, root, text)
        needles = {each.needle for each in patterns if not each.rule.negated}
        if not needles:
            return []
        if "" not in needles and not any(each.needle in root and each.base != root for each in patterns):
            paths = [paths[index] for index in sorted({i for needle in needles for i in _holding(text, needle)})]
        return [path for path in paths if self._match(patterns, os.path.join(self._root, path), False)]

    def _match(self, patterns: Sequence[_Pattern], path: str, is_dir: bool) -> Rule | None:
        folded = path.lower() if self._fold else path
        near = [each for each in patterns if each.needle in folded]
        if not near:
            return None
        written = [each for each in near if each.rule.file != BUILT_IN]
        built_in = [each for each in near if each.rule.file == BUILT_IN]
        if any(each.rule.negated and each.rule.lifts_built_in and each.matches(path, is_dir, True) for each in written):
            built_in = []
        # As in git, nothing is reopened inside a folder that is covered.
        folders = [path[: slash.start()] for slash in re.finditer("/", path)][1:]
        steps = [*((folder, True, False) for folder in folders), (path, is_dir, True)]
        return self._first(written, steps) or self._first(built_in, steps)

    def _first(self, patterns: Sequence[_Pattern], steps: Sequence[tuple[str, bool, bool]]) -> Rule | None:
        for path, is_dir, whole in steps if patterns else ():
            last: dict[str, Rule] = {}
            for each in patterns:
                rule = each.rule
                contents = whole and (rule.file == BUILT_IN or rule.file not in self._files_with_exceptions)
                if each.matches(path, is_dir, contents or (whole and rule.decision is Decision.ALLOW)):
                    last[rule.file] = rule
            for rule in last.values():
                counts = not rule.negated and (whole or rule.decision is not Decision.ALLOW)
                if counts and not (
                    rule.file == BUILT_IN and only_looks_secret(rule, self._workspace.in_view(path), is_dir)
                ):
                    return rule
        return None


def _present(patterns: list[_Pattern], root: str, text: str) -> list[_Pattern]:
    """Those whose needle is in `root` or in the NUL-separated paths of `text`."""
    slashed = "/" + text.replace("\0", "/")
    # Most built-in needles are hidden names, of which a tree has few.
    start = "" if len(patterns) > _MOST_SEARCHED else "."
    names = set(re.findall(r"/(\.[^/]*)", slashed) if start else slashed.split("/"))
    return [
        each
        for each in patterns
        if each.needle in root
        or each.needle in (names if each.is_whole_name and each.needle.startswith(start) else text)
    ]


def _holding(text: str, needle: str) -> Iterable[int]:
    """The indexes of the NUL-separated paths in `text` that hold `needle`."""
    index = start = 0
    while (found := text.find(needle, start)) >= 0:
        index += text.count("\0", start, found)
        yield index
        if (start := text.find("\0", found)) < 0:
            return


def outside_pattern(pattern: str, root: str) -> str | None:
    """`pattern` as an absolute one, if it reaches outside the workspace."""
    if pattern.startswith("//"):
        return pattern[1:]
    if pattern == "~" or pattern.startswith("~/"):
        return os.path.expanduser(pattern)
    if pattern.startswith("../"):
        return os.path.normpath(os.path.join(root, pattern)) + "/" * pattern.endswith("/")
    return None


def split_fixed(pattern: str) -> tuple[str, str]:
    """An absolute pattern as its leading folder, which has no wildcard, and the rest."""
    fixed = re.split(r"[*?\[\\]", pattern.rstrip("/"))[0].rpartition("/")[0]
    return fixed or "/", pattern[len(fixed) :]


def _anchors(rule: Rule, root: str) -> set[tuple[str, str]]:
    """The (folder, gitignore pattern) pairs that `rule` means."""
    pattern = rule.pattern
    if pattern is None:
        return {(root if rule.decision is Decision.ALLOW else "/", "**")}
    if absolute := outside_pattern(pattern, root):
        folder, rest = split_fixed(absolute)
        anchors = {(folder, rest), (os.path.realpath(folder), rest)}
        if rule.decision is not Decision.ALLOW and os.path.islink(absolute.rstrip("/")):
            anchors.add(split_fixed(os.path.realpath(absolute)))
        return anchors
    bare = pattern.removeprefix("./")
    if bare in ("", "."):
        return {(root, "**")}
    if (rule.decision is Decision.ALLOW) != rule.negated:
        return {(root, pattern if bare == pattern else f"/{bare}")}
    return {(root, f"**/{bare}" if re.fullmatch(r"[^/]+/\*\*", bare) else bare)}
