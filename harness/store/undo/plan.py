"""Works out how to take changes back without losing what anyone else has done since. Changes no file."""

import os
import stat
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path

from harness.store.ignored import in_cache, installed_in, is_gits
from harness.store.undo.history import History, State, Step
from harness.store.undo.limits import TOTAL_BYTES
from harness.store.undo.merge import merge

_HEIR_BYTES = 64 * 1024  # a larger file may be an archive or a part of one that was not kept


@dataclass
class Plan:
    history: History
    look: Callable[[Collection[str]], dict[str, State]]  # at what is there now
    seen: dict[str, State] = field(default_factory=dict)
    found: dict[str, State] = field(default_factory=dict)  # the present state of each target
    targets: dict[str, State] = field(default_factory=dict)
    moves: dict[str, str] = field(default_factory=dict)  # where a file too large to keep goes, and where it is
    merged: set[str] = field(default_factory=set)
    conflicts: dict[str, State] = field(default_factory=dict)  # and what the path was before
    lost: set[str] = field(default_factory=set)
    spared: dict[str, str] = field(default_factory=dict)  # what is better not taken back, and why
    notes: list[str] = field(default_factory=list)

    def now(self, path: str) -> State:
        if path not in self.seen:
            self.seen |= self.look([path])
        return self.seen[path]

    def aim(self, path: str, target: State) -> None:
        if target != (now := self.now(path)):
            self.found[path], self.targets[path] = now, target

    def take_back(self, path: str, steps: list[Step], *, as_text: bool = True) -> None:
        state = self.now(path)
        if state == steps[0].before:
            return
        for step in reversed(steps):
            earlier = _without(step, state)
            if earlier is None and as_text and (earlier := self._merge(step, state)):
                self.merged.add(path)
            if earlier is None:
                if not in_cache(path):
                    self.conflicts[path] = steps[0].before
                return
            state = earlier
        self.aim(path, state)

    def read(self, state: State) -> bytes:
        if not (state.digest and state.kept):
            return b""
        with self.history.database.transaction():
            self.history.contents.fetch([state.digest])
        return self.history.contents.read(state.digest)

    def store(self, data: bytes, mode: int = stat.S_IFREG | 0o644) -> State:
        with self.history.database.transaction():
            return State(mode, self.history.contents.add(data))

    def settle_large_files(self, root: Path) -> None:
        """A file that was not kept can come back only if it has merely moved."""
        leaving = {was.digest: path for path, was in self.found.items() if was.digest != self.targets[path].digest}
        for path, target in self.targets.items():
            if not target.kept and target.digest != self.found[path].digest:
                if target.digest in leaving and not self.found[path].digest:
                    self.moves[path] = leaving.pop(target.digest)
                else:
                    self.lost.add(path)
        self.spared = self._to_spare(root)
        for path in (*self.lost, *self.spared):
            del self.targets[path], self.found[path]

    def _to_spare(self, root: Path) -> dict[str, str]:
        replaced = self.large_files_replaced()
        if not all(map(installed_in(root), self.lost)):
            made = {path for path, target in self.targets.items() if self.found[path].digest and not target.mode}
            made.difference_update(self.moves.values())
            heirs = [path for path in made if not is_gits(path) and os.lstat(root / path).st_size > _HEIR_BYTES]
            return dict.fromkeys(sorted(replaced + heirs), "it may be all that is left of a skipped file, so it stays")
        if sum(os.lstat(root / path).st_size for path in replaced) > TOTAL_BYTES:
            return dict.fromkeys(sorted(replaced), "it is too large to keep for a redo, so it stays")
        return {}

    def large_files_replaced(self) -> list[str]:
        moved = set(self.moves.values())
        return [path for path, was in self.found.items() if not (was.kept or path in moved) and self.targets[path].kept]

    def _merge(self, step: Step, now: State) -> State | None:
        versions = step.after, now, step.before
        if not all(stat.S_ISREG(version.mode) and version.kept for version in versions):
            return None
        merged = merge(self.history.root, *map(self.read, versions))
        return None if merged is None else self.store(merged, _mode_without(step, now))


def _mode_without(step: Step, now: State) -> int:
    return step.before.mode if now.mode == step.after.mode else now.mode


def _without(step: Step, now: State) -> State | None:
    """`now` as it would be without `step`, if that takes no merging of text."""
    before, after = step
    if now in (before, after):
        return before
    if stat.S_IFMT(now.mode) != stat.S_IFMT(after.mode):
        return now if now.digest == before.digest and now.mode else None
    if stat.S_IFMT(before.mode) != stat.S_IFMT(after.mode):
        return before if now.digest == after.digest else None
    if now.digest in (before.digest, after.digest):
        return State(_mode_without(step, now), before.digest)
    return State(_mode_without(step, now), now.digest) if before.digest == after.digest else None
