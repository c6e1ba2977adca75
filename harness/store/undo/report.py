"""What an undo or a redo did, or would do, in words."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from harness.paths import parents
from harness.store.ignored import in_cache, is_gits
from harness.store.undo.limits import summarize

if TYPE_CHECKING:
    from harness.store.undo.plan import Plan

CHANGED_SINCE = "it has changed since, so it is left as it is"
_LISTED = 30


@dataclass(frozen=True)
class Report:
    verb: str  # "undo" or "redo"
    prompt: str | None = None  # the task's; None if there was no task to act on
    done: bool = False
    restored: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    merged: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)
    conflicts: dict[str, str] = field(default_factory=dict)  # each path that was left as it is, and why
    notes: list[str] = field(default_factory=list)

    @property
    def complete(self) -> bool:
        return not (self.conflicts or self.lost)

    def describe(self) -> str:
        """Not yet safe for a terminal. It holds names, and no file's content."""
        if self.prompt is None:
            return f"Nothing to {self.verb}."
        did = {"undo": "Undid", "redo": "Redid"}[self.verb] + ("" if self.complete else " in part")
        lines = [f"{did if self.done else f'To {self.verb}'}: {one_line(self.prompt)}"]
        for label, paths, remark in (
            ("restored" if self.done else "restore", self.restored, ""),
            ("removed" if self.done else "remove", self.removed, ""),
            ("merged" if self.done else "merge", self.merged, ": your own edits are kept"),
            ("skipped" if self.done else "skip", self.lost, ": too large to keep, so it cannot be brought back"),
        ):
            names = summarize(paths) if len(paths) > _LISTED else paths
            lines += [f"  {label:9}{name}{remark}" for name in names[:_LISTED]]
            if len(names) > _LISTED:
                lines.append(f"  {label:9}and {len(names) - _LISTED:,} more")
        lines += [f"  conflict {path}: {why}" for path, why in self.conflicts.items()]
        return "\n".join(lines + self.notes)


def report_of(verb: str, prompt: str, plan: "Plan", failures: dict[str, str] | None = None) -> Report:
    """`failures` is None for a plan that has not been carried out."""
    conflicts = dict.fromkeys(plan.conflicts, CHANGED_SINCE) | plan.spared | (failures or {})
    paths = {path for path in plan.targets if path not in conflicts and not in_cache(path)}
    folders = {above for path in plan.targets for above in parents(path)}
    restored: set[str] = set()
    removed: set[str] = set()
    for path in paths - folders - plan.merged:
        target = plan.targets[path]
        if not is_gits(path):
            name = path + "/" * (target if target.mode else plan.found[path]).is_directory
            (restored if target.mode else removed).add(name)
        elif path.endswith(("/HEAD", "/index", "/config")) or target.mode:
            top, found, _ = path.partition(".git/")
            (restored if target.mode else removed).add(f"{top}.git/" if found else "the git directory")
    lists = sorted(restored), sorted(removed - restored), sorted(plan.merged & paths), sorted(plan.lost)
    return Report(verb, prompt, failures is not None, *lists, conflicts, plan.notes)


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else line[: width - 3] + "..."
