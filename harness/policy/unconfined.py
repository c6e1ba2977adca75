"""What must be looked at before a read-only command is called harmless where there is no sandbox."""

import os
import re
from pathlib import Path

from harness.effects import Run

_RUNS_A_PROGRAM = re.compile(
    rb"^\s*(\[(filter|include|gpg)|(\[.*\]\s*)?(fsmonitor|textconv|external|command|promisor|partialclone)\b)",
    re.IGNORECASE | re.MULTILINE,
)


def needs_a_sandbox(run: Run) -> bool:
    from harness.shell.rustup import may_download_toolchain

    name = os.path.basename(run.argv[0]).rstrip("0123456789.")
    if name == "git":
        return _git_may_run_programs(run.cwd)
    if may_download_toolchain(run):
        return True
    # The project's files tell these what to download, where to report, and which checkouts to ask git about.
    return name in ("npm", "pip", "go") and run.argv[1:] not in (("--version",), ("-v",), ("-V",))


def _git_may_run_programs(cwd: str) -> bool:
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
