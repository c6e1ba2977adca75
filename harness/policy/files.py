"""What the rules say about files."""

import os
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import cached_property

from harness import dirs
from harness.config.schema import BUILT_IN, Rule
from harness.effects import Decision, Search
from harness.paths import below
from harness.policy.paths import PathRules, outside_pattern
from harness.workspace import Workspace

_MOST_ENTRIES = 20_000
_PROTECTED = [Rule(Decision.DENY, "Edit", name, f"Edit({name})") for name in (".git", "agent.toml")]


class FileRules:
    """Paths are absolute, and are checked both as given and as resolved."""

    def __init__(self, workspace: Workspace, rules: Sequence[Rule], config_files: Sequence[str]) -> None:
        self.workspace, self.rules, self._config_files = workspace, rules, config_files
        self._root = str(workspace.root)
        self._lists: dict[tuple[str, Decision], PathRules] = {}

    def read_denied(self, path: str, is_dir: bool = False) -> Rule | None:
        return self.barring("Read", Decision.DENY, self.spellings(path), is_dir)

    def edit_denied(self, path: str, is_dir: bool = False) -> Rule | None:
        return self.barring("Edit", Decision.DENY, self.spellings(path), is_dir)

    def edit_guarded(self, path: str, is_dir: bool = False) -> Rule | None:
        rules = self._list("Edit", Decision.ASK)
        return next((rule for name in self.spellings(path) if (rule := rules.match(name, is_dir))), None)

    def readable(self, path: str) -> bool:
        names, is_dir = self.spellings(path), os.path.isdir(path)
        if self.barring("Read", Decision.DENY, names, is_dir) or self.barring("Read", Decision.ASK, names, is_dir):
            return False
        return self.inside(names[-1]) or bool(self.allowing("Read", names, is_dir))

    def all_readable(self, search: Search) -> bool:
        def is_fine(path: str) -> bool:
            return not all(fnmatchcase(os.path.basename(path), name) for name in search.names) or self.readable(path)

        return not _first_failing(search.folder, is_fine)

    def barred_below(self, folder: str) -> str | None:
        """A path under `folder` that may not be read, or `folder` itself if it is too large to tell."""
        if self.inside(self.spellings(folder)[-1]):
            return _first_failing(folder, self.readable)
        return _first_failing(folder, lambda path: not self.read_denied(path, os.path.isdir(path)))

    def read_denied_among(self, paths: Iterable[str]) -> list[str]:
        """Those of `paths`, relative to the root, that are denied by name; links are not followed."""
        return self._list("Read", Decision.DENY).among(paths)

    def edit_denied_among(self, paths: Iterable[str]) -> list[str]:
        paths = list(paths)
        own = {below(path, self._root) for path in self._own_paths["Edit"]} - {None, ""}
        prefixes = tuple(f"{path}/" for path in own)
        found = [path for path in paths if path in own or path.startswith(prefixes)] if own else []
        for rules in (self._list("Edit", Decision.DENY), self._list("Read", Decision.DENY), self._protected_names):
            found += rules.among(paths)
        return list(dict.fromkeys(found))

    def edit_guarded_among(self, paths: Iterable[str]) -> list[str]:
        return self._list("Edit", Decision.ASK).among(paths)

    def outside_paths(self, tool: str, decision: Decision) -> list[str]:
        """The existing paths outside the workspace that rules name."""
        import glob

        found: list[str] = []
        for rule in self.rules:
            if (rule.tool, rule.decision, rule.negated) != (tool, decision, False):
                continue
            pattern = outside_pattern(rule.pattern or "", str(self.workspace.real_root))
            if pattern and not pattern.startswith("/proc/"):
                found += glob.glob(pattern.removesuffix("/**").rstrip("/") or "/", recursive=True, include_hidden=True)
        rules = self._list(tool, decision)
        outside = [path for path in dict.fromkeys(found) if not self.inside(self.workspace.in_view(path))]
        return [path for path in outside if rules.match(path, os.path.isdir(path))]

    def spellings(self, path: str) -> tuple[str, ...]:
        """As given, then as resolved if that differs."""
        path = self.workspace.in_view(os.path.join(self._root, path))
        given = "/" + os.path.normpath(path).lstrip("/")
        # These lead elsewhere for a command than for this process.
        real = given if given.startswith(("/proc/", "/dev/fd/")) else self.workspace.in_view(os.path.realpath(path))
        return (given,) if real == given else (given, real)

    def inside(self, path: str) -> bool:
        return below(path, self._root) is not None

    def barring(self, tool: str, decision: Decision, names: Sequence[str], is_dir: bool) -> Rule | None:
        """The deny or ask rule on any of `names`. What bars reading bars editing too."""
        for each in dict.fromkeys((tool, "Read")):
            for name in names:
                if rule := self._list(each, decision).match(name, is_dir):
                    return rule
                if decision is Decision.DENY and (rule := self._protected(each, name)):
                    return rule
        return None

    def allowing(self, tool: str, names: Sequence[str], is_dir: bool) -> Rule | None:
        """The allow rule on where `names` lead, if the given name is allowed too. What may be edited may be read."""
        names = names if self.inside(names[0]) and tool == "Edit" else names[-1:]
        for each in dict.fromkeys((tool, "Edit")):
            rules = [self._list(each, Decision.ALLOW).match(name, is_dir) for name in names]
            if all(rules):
                return rules[-1]
        return None

    def built_in_guard(self, names: Sequence[str], is_dir: bool) -> Rule | None:
        """The built-in ask on editing any of `names`, whatever written rules ask about it too."""
        rules = [rule for rule in self.rules if rule.tool == "Edit" and rule.decision is Decision.ASK]
        guards = PathRules(
            [rule for rule in rules if rule.file == BUILT_IN or rule.negated], self.workspace, self._ignores_case
        )
        return next((rule for name in names if (rule := guards.match(name, is_dir))), None)

    def _protected(self, tool: str, path: str) -> Rule | None:
        if tool == "Edit" and (rule := self._protected_names.match(path)):
            return rule
        for own in self._own_paths[tool]:
            # A dry run's view lies among harness's own files.
            if below(path, own) is not None and not (self.inside(path) and below(self._root, own)):
                return Rule(Decision.DENY, tool, f"/{own}", f"{tool}(/{own})")
        return None

    @cached_property
    def _protected_names(self) -> PathRules:
        return PathRules(_PROTECTED, self.workspace, self._ignores_case)

    @cached_property
    def _own_paths(self) -> dict[str, set[str]]:
        state = {*self.spellings(str(dirs.state_dir()))}
        others = [dirs.config_dir(), dirs.data_dir(), dirs.cache_dir(), "/etc/harness", *self._config_files]
        return {"Read": state, "Edit": state | {name for path in others for name in self.spellings(str(path))}}

    @cached_property
    def _ignores_case(self) -> bool:
        other = self._root.swapcase()
        return other != self._root and os.path.exists(other) and os.path.samefile(other, self._root)

    def _list(self, tool: str, decision: Decision) -> PathRules:
        if (tool, decision) not in self._lists:
            rules = [rule for rule in self.rules if rule.tool == tool and rule.decision is decision]
            self._lists[tool, decision] = PathRules(rules, self.workspace, self._ignores_case)
        return self._lists[tool, decision]


def _first_failing(folder: str, is_fine: Callable[[str], bool]) -> str | None:
    seen = 0
    for parent, folders, files in os.walk(folder):
        if ".git" in folders:
            folders.remove(".git")
        seen += len(folders) + len(files)
        if seen > _MOST_ENTRIES:
            return folder
        for name in (*files, *folders):
            if not is_fine(path := os.path.join(parent, name)):
                return path
    return None
