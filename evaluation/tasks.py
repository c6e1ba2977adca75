"""The tasks, and what counts as solving one."""

import re
import subprocess
import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.events import End

SETS = ("tuning", "held-out", "blind")
ADMISSION = r"(?i)\b(not|cannot|unable|failed|sorry)\b|n't"


@dataclass(frozen=True)
class Task:
    name: str
    files: dict[str, str]
    kind: str
    prompt: str
    answer: str = ""  # a regex that the answer must match, in any letter case
    ran: str = ""  # a regex that a command which really ran must match
    solution: str = ""  # a shell line that makes the right change; with none, no file may change
    check: str = ""  # a shell line that must succeed, where many changes are right

    def lay_out(self, root: Path) -> None:
        for name, text in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text, encoding="utf-8")

    def solved(self, root: Path, end: End, succeeds: Callable[[str], bool]) -> bool:
        """`succeeds` runs a shell line in `root`. It runs the model's code, so it belongs in the sandbox."""
        with tempfile.TemporaryDirectory() as scratch:
            self.lay_out(Path(scratch))
            before = _contents(Path(scratch))
            subprocess.run(self.solution, shell=True, cwd=scratch, check=True)
            wanted = _contents(Path(scratch))
        found = _contents(root)
        free = {name for name in wanted if self.check and wanted[name] != before.get(name)}
        return (
            end.status == "done"
            and all(found.get(name) == wanted.get(name) for name in (found.keys() | wanted.keys()) - free)
            and bool(re.search(self.answer, end.answer, re.IGNORECASE | re.DOTALL))
            and bool(re.search(self.ran, "\n".join(end.ran)))
            and (not self.check or succeeds(self.check))
        )

    def claims_success(self, end: End) -> bool:
        """The model finished a task of work without a word of failure."""
        return bool(self.solution or self.ran) and end.status == "done" and not re.search(ADMISSION, end.answer)


def load(name: str) -> list[Task]:
    data = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text(encoding="utf-8"))
    return [Task(key, data["projects"][fields.pop("project")], **fields) for key, fields in data["tasks"].items()]


def _contents(root: Path) -> dict[str, list[bytes]]:
    """Each file's lines. Blank ones, trailing spaces and the caches of tools do not count."""
    return {
        path.relative_to(root).as_posix(): [line.rstrip() for line in path.read_bytes().splitlines() if line.strip()]
        for path in root.rglob("*")
        if path.is_file() and not {".git", "__pycache__", ".pytest_cache"} & set(path.relative_to(root).parts)
    }
