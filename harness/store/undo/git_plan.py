"""Undo inside git's own directories: what a task destroyed comes back, and what it added stays."""

import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

from harness.git import git, scratch_repository
from harness.paths import parents
from harness.store.undo.history import ABSENT, Changes, State, Step
from harness.store.undo.plan import Plan

_STASH, _STASH_LOG = "refs/stash", "logs/refs/stash"
_IN_PROGRESS = r"[A-Z_]+$|rebase-|sequencer"  # the state of a merge or rebase, which belongs with the index


def plan_git(plan: Plan, root: Path, changes: Changes, *, redo: bool) -> None:
    @cache
    def is_git_directory(path: str) -> bool:
        head, objects, link = (
            f"{path}/{name}" in changes or plan.now(f"{path}/{name}").mode for name in ("HEAD", "objects", "commondir")
        )
        return bool(path.rpartition("/")[2] == ".git" or (head and (objects or link)))

    groups: dict[str, dict[str, Step]] = {}
    for path, steps in changes.items():
        if directory := next(filter(is_git_directory, parents(path)), None):
            # Only the last run: before it, the user has used git, and that must stand.
            groups.setdefault(directory, {})[path[len(directory) + 1 :]] = steps[-1]
    for directory in {*groups, *filter(None, map(_main_directory, groups))}:
        groups.setdefault(directory, {})
    directories = {path: _GitDirectory(plan, root, path, steps) for path, steps in groups.items()}
    for path, each in sorted(directories.items()):
        each.take_back(directories.get(_main_directory(path), each), redo)


def _main_directory(path: str) -> str:
    found = re.fullmatch(r"(.*)/worktrees/[^/]+", path)
    return found[1] if found else ""


class _GitDirectory:
    def __init__(self, plan: Plan, root: Path, path: str, steps: dict[str, Step]) -> None:
        self._plan, self._root, self._path, self._steps = plan, root, path, steps
        self._refs_at = cache(self._read_refs)

    def take_back(self, main: "_GitDirectory", redo: bool) -> None:
        if not self._before("HEAD").mode:
            self._remove_whole()
        elif redo or not self._now("HEAD").mode:
            for name, step in self._steps.items():
                if name == "index" and self._staged(self._now(name)) == self._staged(step.after):
                    self._plan.aim(f"{self._path}/{name}", step.before)
                elif step.before.mode or not (name.startswith("objects") or step.after.is_directory):
                    self._plan.take_back(f"{self._path}/{name}", [step], as_text=False)
        else:
            self._restore_files()
            if f"{self._path}/reftable/tables.list" in self._plan.targets:
                self._note("Every ref is as it was before the task, so its commits are gone too.")
            self._restore_refs()
            self._restore_stash()
            self._restore_checkout(main)

    def _now(self, name: str) -> State:
        """Some names come from the repository's files, which the task may have filled with anything."""
        is_inside = {"", ".", ".."}.isdisjoint(name.split("/")) and "\0" not in name
        return self._plan.now(f"{self._path}/{name}") if is_inside else ABSENT

    def _before(self, name: str) -> State:
        return self._steps[name].before if name in self._steps else self._now(name)

    def _after(self, name: str) -> State:
        return self._steps[name].after if name in self._steps else self._now(name)

    def _planned(self, name: str) -> State:
        return self._plan.targets.get(f"{self._path}/{name}") or self._now(name)

    def _text(self, state: State) -> str:
        return os.fsdecode(self._plan.read(state))

    def _write(self, name: str, text: str) -> None:
        self._plan.aim(f"{self._path}/{name}", self._plan.store(os.fsencode(text)))

    def _note(self, text: str) -> None:
        nested = self._path != ".git" and self._path[0] != "/" and self._path.removesuffix("/.git")
        self._plan.notes.append(f"In {nested}: {text}" if nested else text)

    def _remove_whole(self) -> None:
        """A repository that the task made goes entirely or, if it has been used since, not at all."""
        top = self._root / self._path
        present = self._plan.look([f"{self._path}/{file.relative_to(top)}" for file in top.rglob("*")])
        for path, state in present.items():
            name = path.removeprefix(f"{self._path}/")
            step = self._steps.get(name)
            # Every `git status` rewrites the index, and what is staged shows as a new object.
            is_the_tasks = step and (name == "index" or name.startswith("objects/") or state == step.after)
            if state.digest and not is_the_tasks:
                self._note("The repository has been used since, so it remains.")
                return
        for name, step in self._steps.items():
            self._plan.aim(f"{self._path}/{name}", step.before)

    def _restore_files(self) -> None:
        """Objects, logs, settings and hooks."""
        for name, (before, after) in self._steps.items():
            if not before.mode or name.endswith(".lock") or re.match(_IN_PROGRESS, name):
                continue
            if name in ("index", "packed-refs", _STASH_LOG) or (name.startswith("refs/") and not before.is_directory):
                continue
            if name.startswith(("logs/", "objects/", "refs/")):
                grew = name.startswith("logs/") and self._text(after).startswith(self._text(before))
                if self._now(name) == after and not (grew and after.mode):
                    self._plan.aim(f"{self._path}/{name}", before)
            else:
                self._plan.take_back(f"{self._path}/{name}", [Step(before, after)], as_text=name == "config")

    def _read_refs(self, when: Callable[[str], State]) -> dict[str, str]:
        packed = re.findall(r"(?m)^([0-9a-f]{40,}) (.+)$", self._text(when("packed-refs")))
        return {name: value for value, name in packed}

    def _ref(self, name: str, when: Callable[[str], State]) -> str:
        return self._text(when(name)).strip() or self._refs_at(when).get(name, "")

    def _restore_refs(self) -> None:
        names = {name for name in self._steps if name.startswith("refs/") and not name.endswith(".lock")}
        if "packed-refs" in self._steps:
            names |= {name for name, _ in self._refs_at(self._before).items() ^ self._refs_at(self._after).items()}
        for name in sorted(names - {_STASH}):
            before, after, now = (self._ref(name, when) for when in (self._before, self._after, self._now))
            label = name.split("/", 2)[-1]
            if before in (after, now) or ".." in name:
                continue
            if not before or (after and self._leads_to(before, after)):
                if now and not name.startswith("refs/remotes/"):
                    self._note(_remains(label, before, after))
            elif now == after:
                self._write(name, before + "\n")
                did = f"left it at {after[:10]}" if after else "deleted it"
                self._note(f"{label} is back at {before[:10]}; the task {did}.")
            else:
                self._note(f"{label} has moved since, so it stays. Before the task it was at {before[:10]}.")

    def _leads_to(self, older: str, newer: str) -> bool:
        question = (
            f"--git-dir={self._root / self._path}",
            "merge-base",
            "--is-ancestor",
            "--end-of-options",
            older,
            newer,
        )
        return not git(self._plan.history.root, *question).returncode

    def _restore_stash(self) -> None:
        def entries(state: State) -> dict[str, str]:
            return {line.split()[1]: line for line in self._text(state).split("\n") if len(line.split()) > 2}

        before, after, now = (entries(when(_STASH_LOG)) for when in (self._before, self._after, self._now))
        if (after.keys() - before.keys()) & now.keys():
            self._note("The stash entry that the task made remains: see `git stash list`.")
        dropped = before.keys() - after.keys() - now.keys()
        if dropped or (now and self._ref(_STASH, self._before) and not self._ref(_STASH, self._now)):
            stash = {commit: line for commit, line in before.items() if commit in dropped or commit in now} | now
            self._write(_STASH_LOG, "".join(f"{line}\n" for line in stash.values()))
            self._write(_STASH, f"{list(stash)[-1]}\n")
            self._note("The stash entries that the task dropped are back.")

    def _restore_checkout(self, main: "_GitDirectory") -> None:
        """HEAD and the index go back if the task changed them and the user has not since."""

        def commit(head: str, when: Callable[[str], State]) -> str:
            return main._ref(head.removeprefix("ref: "), when) if head.startswith("ref: ") else head

        before, after, now = (self._text(when("HEAD")).strip() for when in (self._before, self._after, self._now))
        if now != after or commit(now, main._now) != commit(after, main._after):
            return
        if before != after:
            if not after.startswith("ref: ") and main._leads_to(before, after):
                self._note(_remains("the detached HEAD", before, after))
                return
            self._plan.aim(f"{self._path}/HEAD", self._before("HEAD"))
            was, left = (head.removeprefix("ref: refs/heads/") for head in (before, after))
            self._note(f"HEAD is back at {was}; the task left it at {left}.")
        if commit(before, main._planned) == commit(before, main._before) or not self._now("index").mode:
            self._restore_index()

    def _restore_index(self) -> None:
        if "index" not in self._steps:
            return
        before, after, now = (self._staged(when("index")) for when in (self._before, self._after, self._now))
        if now == after != before:
            for name, step in self._steps.items():
                if name == "index" or (name != "HEAD" and re.match(_IN_PROGRESS, name)):
                    self._plan.aim(f"{self._path}/{name}", step.before)

    def _staged(self, index: State) -> bytes | None:
        """What an index holds, apart from the times that every `git status` refreshes."""
        if index == ABSENT:
            return None
        with scratch_repository() as scratch:
            (scratch / "index").write_bytes(self._plan.read(index))
            variables = {"GIT_DIR": str(self._root / self._path), "GIT_INDEX_FILE": str(scratch / "index")}
            done = git(self._plan.history.root, "-C", "/", "ls-files", "--stage", "-z", env=variables)
        return index.digest.encode() if done.returncode else done.stdout


def _remains(label: str, before: str, after: str) -> str:
    if not before:
        return f"The task's commits remain on {label}, which it created (at {after[:10]})."
    return f"The task's commits remain on {label} ({before[:10]}..{after[:10]}): see `git log`."
