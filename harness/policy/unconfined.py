"""What must be looked at before a read-only command is called harmless where there is no sandbox."""

import os
import re
from collections.abc import Callable
from pathlib import Path

_MOST_ENTRIES = 20_000
_RUNS_A_PROGRAM = re.compile(
    rb"^\s*(\[(filter|include|gpg)|(\[.*\]\s*)?(fsmonitor|textconv|external|command|promisor|partialclone)\b)",
    re.IGNORECASE | re.MULTILINE,
)


def barred_below(folder: str, readable: Callable[[str], bool]) -> str | None:
    """A path under `folder` that may not be read, or `folder` itself if it is too large to tell."""
    seen = 0
    for parent, folders, files in os.walk(folder):
        if ".git" in folders:
            folders.remove(".git")
        seen += len(folders) + len(files)
        if seen > _MOST_ENTRIES:
            return folder
        for name in (*files, *folders):
            if not readable(path := os.path.join(parent, name)):
                return path
    return None


def git_may_run_programs(cwd: str) -> bool:
    """Whether the repository that git finds from `cwd` could make even `git status` start a program."""
    start = Path(os.path.realpath(cwd))
    for folder in (start, *start.parents):
        git = folder / ".git"
        try:
            if git.is_file():
                git = folder / git.read_text(errors="replace").removeprefix("gitdir:").strip()
            if git.is_dir():
                shared = git / (git / "commondir").read_text().strip() if (git / "commondir").exists() else git
                configs = [shared / "config", git / "config.worktree", *shared.glob("modules/*/config")]
                return (shared / "hooks/post-index-change").exists() or any(
                    _RUNS_A_PROGRAM.search(config.read_bytes()) for config in configs if config.is_file()
                )
        except (OSError, ValueError):
            return True
        # A bare repository is made of ordinary files, which the agent may have written.
        if (folder / "HEAD").exists():
            return True
    return False
